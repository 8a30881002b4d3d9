# Finds the Lua runtimes. Sets kin_runtimes to those to build for, and for each one KIN_<ID>_INCLUDE_DIR and
# KIN_<ID>_LIBRARY, where ID is kin_id_<runtime>. The library is optional: only programs that embed Lua link to it.

set(kin_id_lua5.4 LUA54)
set(kin_id_luajit LUAJIT)
# Each interpreter searches the folders of this name under its prefix.
set(kin_lua_version_lua5.4 5.4)
set(kin_lua_version_luajit 5.1)

find_path(KIN_LUA54_INCLUDE_DIR lua.h PATH_SUFFIXES lua5.4 lua54 lua-5.4 lua)
find_library(KIN_LUA54_LIBRARY NAMES lua5.4 lua54 lua-5.4 lua)
find_path(KIN_LUAJIT_INCLUDE_DIR luajit.h PATH_SUFFIXES luajit-2.1 luajit)
find_library(KIN_LUAJIT_LIBRARY NAMES luajit-5.1 luajit lua51)

# A static Lua needs these libraries after it on the linker's command line.
set(kin_lua_dependencies ${CMAKE_DL_LIBS})
if(UNIX)
  list(APPEND kin_lua_dependencies m)
endif()

# LuaRocks names the headers of the one Lua that it builds for, and needs only the Lua module.
if(KIN_ROCK_LUA_INCDIR)
  set(KIN_RUNTIMES auto)
  set(KIN_LUA54_INCLUDE_DIR ${KIN_ROCK_LUA_INCDIR})
  set(KIN_LUAJIT_INCLUDE_DIR ${KIN_ROCK_LUA_INCDIR})
  set(KIN_LUA54_LIBRARY "${KIN_ROCK_LUA_LIBRARY}")
  set(KIN_LUAJIT_LIBRARY "${KIN_ROCK_LUA_LIBRARY}")
endif()

set(found "")
if(EXISTS "${KIN_LUA54_INCLUDE_DIR}/lua.h")
  file(STRINGS "${KIN_LUA54_INCLUDE_DIR}/lua.h" is_lua54 REGEX "define[ \t]+LUA_VERSION_NUM[ \t]+504")
  if(is_lua54)
    list(APPEND found lua5.4)
  endif()
endif()
if(EXISTS "${KIN_LUAJIT_INCLUDE_DIR}/luajit.h")
  list(APPEND found luajit)
endif()

if(KIN_RUNTIMES STREQUAL "auto")
  set(kin_runtimes ${found})
elseif(KIN_RUNTIMES STREQUAL "none")
  set(kin_runtimes "")
else()
  set(kin_runtimes ${KIN_RUNTIMES})
endif()
foreach(runtime IN LISTS kin_runtimes)
  if(NOT DEFINED kin_id_${runtime})
    message(FATAL_ERROR "KIN_RUNTIMES holds '${runtime}'; it takes auto, none, lua5.4 and luajit")
  elseif(NOT runtime IN_LIST found)
    message(FATAL_ERROR "The headers of ${runtime} were not found; set KIN_${kin_id_${runtime}}_INCLUDE_DIR")
  endif()
endforeach()
message(STATUS "kin: Lua runtimes: ${kin_runtimes}")
