/*
 * Installs the overlay in a worker's Lua state. A worker has no search path for modules, so the main state sends it the
 * overlay's Lua modules packed into one Lua chunk.
 */
#include "ffi/ffi.h"
#include "lua/errors.h"
#include "lua/vault.h"
#include "lua/world_object.h"

bool kin_ffi_push_modules(lua_State *L) {
    if (!kin_ffi_push_callback(L, "pack_modules")) return false;
    lua_call(L, 0, 1);
    return true;
}

void kin_ffi_open_guest(lua_State *L, kin_lua_world *guest, const char *modules, size_t size) {
    const int methods = lua_gettop(L) - 1, array_metatable = methods + 1, native = methods + 3;
    if (luaL_loadbuffer(L, modules, size, "=(kin modules)") != LUA_OK) lua_error(L);
    lua_newtable(L);
    kin_ffi_open_glue(L, native);
    lua_pushcfunction(L, kin_lua_hide_frames);
    lua_setfield(L, native, "hide_frames");
    lua_pushboolean(L, true);
    lua_setfield(L, native, "in_worker");
    /* A job's globals have replaced the state's own by now, but the original table is still in package.loaded. */
    (void)lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    (void)lua_getfield(L, -1, "_G");
    lua_remove(L, -2);
    lua_pushvalue(L, methods);
    lua_pushvalue(L, array_metatable);
    lua_call(L, 4, 0);
    kin_ffi_anchor_world(L, guest);
    kin_ffi_publish_slot(L, guest, KIN_VAULT_METHODS, "methods");
    lua_settop(L, methods - 1);
}

void kin_ffi_change_task(kin_lua_world *guest, bool is_traced) {
    kin_ffi_anchor *anchor = kin_ffi_world_of(guest)->anchor;
    if (!anchor) return;
    anchor->epoch.count++;
    anchor->session++;
    anchor->guest_layout = (kin_ffi_layout){.guard = !is_traced};
    if (!is_traced) return;
    const kin_layout *layout = kin_layout_of(guest->core);
    anchor->guest_layout.states = (const int32_t *)layout->states;
    anchor->guest_layout.slot_count = (int32_t)layout->slot_count;
}
