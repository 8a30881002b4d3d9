/* Finds out whether a world is in use. Each open walk keeps the world's vault on its Lua stack as a marker. */
#include "lua/busy.h"

#include "lua/errors.h"
#include "lua/vault.h"
#include "lua/world_box.h"
#include "lua/world_object.h"

static bool frame_has_marker(lua_State *thread, lua_Debug *frame, const kin_lua_world *world) {
    bool found = false;
    lua_getinfo(thread, "S", frame);
    if (frame->what[0] != 'C') return false;
    for (int n = 1; !found && lua_getlocal(thread, frame, n); n++) {
        found = lua_tothread(thread, -1) == world->vault;
        lua_pop(thread, 1);
    }
    return found;
}

static uint32_t count_walks_on(lua_State *thread, const kin_lua_world *world) {
    if (lua_status(thread) != LUA_OK) return 0;
    if (!lua_checkstack(thread, 1)) return 1;
    uint32_t count = 0;
    lua_Debug frame;
    for (int level = 0; lua_getstack(thread, level, &frame); level++)
        count += frame_has_marker(thread, &frame, world);
    return count;
}

uint32_t kin_lua_count_walks(lua_State *L, kin_lua_box *box) {
    if (!box->walk_depth) return 0;
    box->walk_depth = 0;
    kin_lua_push_slot(L, &box->world, KIN_VAULT_WALKERS);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
        box->walk_depth += count_walks_on(lua_tothread(L, -2), &box->world);
    lua_pop(L, 1);
    return box->walk_depth;
}

bool kin_lua_is_busy(lua_State *L, kin_lua_world *world) {
    const kin_layout *layout = kin_layout_of(kin_lua_core(L, world));
    return world->busy || layout->hook_depth || layout->frozen || kin_lua_count_walks(L, kin_lua_box_of(world));
}

void kin_lua_check_idle(lua_State *L, kin_lua_world *world) {
    if (kin_lua_is_busy(L, world)) kin_lua_error(L, "not allowed inside a hook, each or another callback");
}
