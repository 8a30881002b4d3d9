/* Makes the cdata that `pointer()` returns. */
#include "lua/raw_pointer.h"

/* Pushes the ffi module. A job has no `require`, but its worker has already loaded the module. */
static void push_ffi(lua_State *L) {
    if (lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED") == LUA_TTABLE && lua_getfield(L, -1, "ffi") == LUA_TTABLE) return;
    lua_getglobal(L, "require");
    lua_pushliteral(L, "ffi");
    lua_call(L, 1, 1);
}

void kin_lua_push_raw_pointer(lua_State *L, kin_scalar scalar, void *cells, bool read_only) {
    static const char *const c_types[] = {"float",   "double",   "int8_t",   "int16_t", "int32_t", "int64_t",
                                          "uint8_t", "uint16_t", "uint32_t", "bool",    "uint64_t"};
    push_ffi(L);
    (void)lua_getfield(L, -1, "cast");
    lua_pushfstring(L, "%s%s *", read_only ? "const " : "", c_types[scalar]);
    lua_pushlightuserdata(L, cells);
    lua_call(L, 2, 1);
}
