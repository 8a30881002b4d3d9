/*
 * Finds the innermost of a world's open walks. The world remembers the walk that was opened last, but an error abandons
 * a walk without telling the world. So that walk counts only if its address is still in its slot of a Lua stack.
 */
#include "lua/vault.h"
#include "lua/world_box.h"
#include "queries/walk.h"

/* Returns the light userdata in a stack slot of a function's frame, or NULL. */
static kin_lua_walk *pointer_at(lua_State *L, lua_Debug *frame, int slot) {
    if (!lua_getlocal(L, frame, slot)) return NULL;
    kin_lua_walk *found = lua_islightuserdata(L, -1) ? lua_touserdata(L, -1) : NULL;
    lua_pop(L, 1);
    return found;
}

/* A Lua function's unused registers may hold leftovers of any kind, so only the frames of C functions count. */
static bool is_c_frame(lua_State *L, lua_Debug *frame) {
    lua_getinfo(L, "S", frame);
    return frame->what[0] == 'C';
}

/*
 * Returns whether the remembered walk is open on the running thread. The search starts at the level where the last one
 * ended, since reaching a level takes time in proportion to its depth.
 */
static bool is_open_here(lua_State *L, kin_lua_box *box) {
    const kin_lua_open_walk *latest = &box->world.access.latest;
    for (int distance = 0, found_levels = 1; found_levels || distance <= box->walk_level; distance++) {
        found_levels = 0;
        for (int sign = 1; sign >= (distance ? -1 : 1); sign -= 2) {
            const int level = box->walk_level + sign * distance;
            lua_Debug frame;
            if (level < 0 || !lua_getstack(L, level, &frame)) continue;
            found_levels++;
            if (pointer_at(L, &frame, latest->slot) != latest->walk || !is_c_frame(L, &frame)) continue;
            box->walk_level = level;
            return true;
        }
    }
    return false;
}

static kin_lua_walk *innermost_on(lua_State *thread, const kin_lua_world *world) {
    if (lua_status(thread) != LUA_OK || !lua_checkstack(thread, 1)) return NULL;
    lua_Debug frame;
    for (int level = 0; lua_getstack(thread, level, &frame); level++) {
        if (!is_c_frame(thread, &frame)) continue;
        for (int slot = 1; lua_getlocal(thread, &frame, slot); slot++) {
            const bool is_marker = lua_tothread(thread, -1) == world->vault;
            lua_pop(thread, 1);
            kin_lua_walk *walk = is_marker ? pointer_at(thread, &frame, slot + KIN_LUA_WALK_ADDRESS) : NULL;
            if (walk) return walk;
        }
    }
    return NULL;
}

kin_lua_walk *kin_lua_innermost_walk(lua_State *L, kin_lua_world *world) {
    kin_lua_box *box = kin_lua_box_of(world);
    kin_lua_open_walk *latest = &world->access.latest;
    if (!latest->walk || world->guest || is_open_here(L, box)) return latest->walk;
    *latest = (kin_lua_open_walk){NULL, 0};
    kin_lua_push_slot(L, world, KIN_VAULT_WALKERS);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        kin_lua_walk *walk = innermost_on(lua_tothread(L, -2), world);
        if (walk && (!latest->walk || walk->serial > latest->walk->serial))
            *latest = (kin_lua_open_walk){walk, walk->base + KIN_LUA_WALK_ADDRESS};
    }
    lua_pop(L, 1);
    return latest->walk;
}
