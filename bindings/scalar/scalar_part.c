/* Registers the scalar tier as a part of the binding, with two functions for the specs. */
#include "lua/class.h"
#include "lua/parts.h"
#include "lua/world_object.h"
#include "scalar/vm_program.h"

/* native.scalar.record_after(world, visits): records paths sooner or later than usual, so that specs reach them. */
static int record_after(lua_State *L) {
    kin_vm_state *state = KIN_LUA_STATE(kin_lua_check_world(L, 1), scalar);
    const lua_Integer visits = luaL_checkinteger(L, 2);
    luaL_argcheck(L, visits >= 1 && visits <= UINT8_MAX, 2, "out of range");
    state->hot_visits = (uint8_t)visits;
    return 0;
}

/* native.scalar.path_count(world): how many paths the world's own thread has recorded. */
static int path_count(lua_State *L) {
    const kin_vm_state *state = KIN_LUA_STATE(kin_lua_check_world(L, 1), scalar);
    kin_lua_push_integer(L, (int64_t)state->path_count);
    return 1;
}

static void open_module(lua_State *L, int native) {
    static const luaL_Reg functions[] = {{"record_after", record_after}, {"path_count", path_count}, {NULL, NULL}};
    lua_newtable(L);
    kin_lua_set_functions(L, "scalar.", functions);
    lua_setfield(L, native, "scalar");
}

const kin_lua_part kin_lua_part_scalar = {
    .state_size = sizeof(kin_vm_state), .open_module = open_module, .scripts_ran = kin_vm_drop_cache};
