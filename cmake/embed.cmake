# Writes OUTPUT, a C file that holds each file under ROOT that matches PATTERN as bytes (compilers limit the length of
# strings), and lists them in ARRAY. A Lua file goes by its module's name.

file(GLOB_RECURSE paths RELATIVE ${ROOT} ${ROOT}/${PATTERN})
set(arrays "")
set(entries "")
set(index 0)
foreach(path IN LISTS paths)
  file(READ ${ROOT}/${path} hex HEX)
  string(REPEAT "." 48 line)
  string(REGEX REPLACE "(${line})" "\\1\n" hex "${hex}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${hex}")
  string(REGEX REPLACE "(/init)?\\.lua$" "" name ${path})
  string(REPLACE "/" "." name ${name})
  string(APPEND arrays "static const unsigned char text_${index}[] = {\n${bytes}0};\n")
  string(APPEND entries "    {\"${name}\", \"@${path}\", (const char *)text_${index}, sizeof text_${index} - 1},\n")
  math(EXPR index "${index} + 1")
endforeach()

file(WRITE ${OUTPUT} "/* Generated. */\n#include \"host/embedded.h\"\n\n${arrays}\n"
                     "const kin_embedded_module ${ARRAY}[] = {\n${entries}    {NULL, NULL, NULL, 0},\n};\n")
