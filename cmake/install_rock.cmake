# The install rules for LuaRocks: the Lua package for one runtime, and its annotations.

if(NOT kin_runtimes)
  message(FATAL_ERROR "kin needs Lua 5.4, Lua 5.5 or LuaJIT, but ${KIN_ROCK_LUA_INCDIR} holds the headers of none. "
                      "For LuaJIT, give luarocks an argument such as LUA_INCDIR=/usr/include/luajit-2.1")
endif()
install(TARGETS kin_native_${kin_runtimes} DESTINATION ${KIN_ROCK_LIBDIR}/kin)
if(TARGET kin_server_${kin_runtimes})
  install(TARGETS kin_server_${kin_runtimes} DESTINATION ${KIN_ROCK_LIBDIR}/kin)
endif()
install(DIRECTORY lua/kin DESTINATION ${KIN_ROCK_LUADIR})
install(DIRECTORY lua/types DESTINATION .)
