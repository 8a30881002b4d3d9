# The compiler settings of all of kin's targets. They are scoped to kin's folders, so a parent project keeps its own.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(MSVC)
  add_compile_options(/W3 /fp:precise /utf-8)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
else()
  # A fused multiply-add rounds once where Lua rounds twice, so results would depend on the processor.
  add_compile_options(-ffp-contract=off)
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wundef
                      -Wwrite-strings -Wpointer-arith -Wformat-security)
  if(KIN_WERROR)
    add_compile_options(-Werror)
  endif()
endif()

if(APPLE)
  add_compile_definitions(_DARWIN_C_SOURCE)
elseif(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_compile_definitions(_XOPEN_SOURCE=700 _FILE_OFFSET_BITS=64)
  # This saves a jump on each call into Lua's API.
  add_compile_options(-fno-plt)
elseif(EMSCRIPTEN)
  add_compile_definitions(_XOPEN_SOURCE=700)
  # Emscripten has no shared libraries of the usual kind. kin's own programs run under Node.js, with its files.
  set(KIN_SHARED_LIBS OFF)
  add_link_options(-sNODERAWFS -sALLOW_MEMORY_GROWTH -sTOTAL_STACK=8MB -sEXIT_RUNTIME -sWASM_ASYNC_COMPILATION=0)
endif()

if(KIN_SANITIZE)
  add_compile_options(-fsanitize=${KIN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${KIN_SANITIZE})
endif()
if(KIN_COVERAGE)
  add_compile_options(--coverage -fprofile-update=atomic)
  add_link_options(--coverage)
endif()

# Publishes the target kin_X as a library, which CMake knows as kin::X and the linker as `file_name`.
function(kin_name_library target file_name)
  string(REGEX REPLACE "^kin_" "" name ${target})
  add_library(kin::${name} ALIAS ${target})
  set_property(GLOBAL APPEND PROPERTY KIN_LIBRARIES ${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file_name} EXPORT_NAME ${name}
                        ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>)
  if(target MATCHES "_shared$")
    # Public structs grow between minor releases, so a program must not load the library of another.
    set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION}
                                               SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
    target_compile_definitions(${target} INTERFACE KIN_SHARED)
  elseif(MSVC)
    # With MSVC, a DLL's import library would otherwise take the static library's name.
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file_name}-static)
  endif()
endfunction()

# Writes flags/NAME, a response file with which the examples in the docs compile and link against this build.
function(kin_write_example_flags name)
  if(KIN_TESTS)
    # Each sanitizer gets its own flag, since a comma would end an argument of the generator expression.
    string(REPLACE "," ";" sanitizers "${KIN_SANITIZE}")
    list(TRANSFORM sanitizers PREPEND -fsanitize=)
    set(flags -I${PROJECT_SOURCE_DIR}/core/include ${ARGN} $<TARGET_FILE:kin_core> -lm -pthread
              ${sanitizers} $<$<BOOL:${KIN_COVERAGE}>:--coverage>)
    file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/flags/${name} CONTENT "\"$<JOIN:${flags},\" \">\"\n")
  endif()
endfunction()

# Gives each *_avx2.c and *_avx512.c among the arguments its instruction set. The core picks one at run time.
function(kin_set_simd_flags)
  if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    return()
  endif()
  if(MSVC)
    set(avx2 /arch:AVX2)
    set(avx512 /arch:AVX512)
  else()
    set(avx2 -mavx2)
    set(avx512 -mavx512f -mavx512dq -mavx512vl -mavx512bw)
  endif()
  foreach(source IN LISTS ARGN)
    if(source MATCHES "_(avx2|avx512)\\.c$")
      set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS ${${CMAKE_MATCH_1}})
    endif()
  endforeach()
endfunction()

# Compiles the given sources with -O3, except in Debug builds, and without errno for maths functions.
function(kin_set_hot_loop_flags)
  if(NOT MSVC)
    set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3> -fno-math-errno)
  endif()
endfunction()
