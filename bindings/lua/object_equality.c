/*
 * Compares Lua values for the core. Each instance has its own copy of a prefab's table, so tables are compared by their
 * contents. The core calls this in the middle of an operation, where no finalizer may run, so it makes no Lua object.
 */
#include "lua/object_equality.h"

#include "kin/prefab.h"
#include "lua/gateway.h"
#include "lua/objects.h"

/* Tables that are deeper or larger than this count as different. */
enum {
    MAX_DEPTH = 64,
    MAX_KEYS = 100000,
    SLOTS_OF_A_LEVEL = 4
};

typedef struct comparison {
    const void *path[MAX_DEPTH][2]; /* the pairs of tables that are being compared */
    int keys;
    bool is_equal;
} comparison;

static bool have_same_metatable(lua_State *L, int a, int b) {
    if (!lua_getmetatable(L, a)) lua_pushnil(L);
    if (!lua_getmetatable(L, b)) lua_pushnil(L);
    bool same = lua_rawequal(L, -1, -2);
    lua_pop(L, 2);
    return same;
}

static bool is_nan(lua_State *L, int index) {
    return lua_type(L, index) == LUA_TNUMBER && !lua_rawequal(L, index, index);
}

/* Compares the two values on top. It leaves the stack as it was only if they are equal. */
static bool are_equal(lua_State *L, comparison *self, int depth) {
    int a = lua_gettop(L) - 1, b = a + 1;
    if (lua_rawequal(L, a, b) || (is_nan(L, a) && is_nan(L, b))) return true;
    if (!lua_istable(L, a) || !lua_istable(L, b)) return false;
    for (int i = 0; i < depth; i++) {
        if (self->path[i][0] == lua_topointer(L, a)) return self->path[i][1] == lua_topointer(L, b);
    }
    if (depth == MAX_DEPTH || !lua_checkstack(L, SLOTS_OF_A_LEVEL) || !have_same_metatable(L, a, b)) return false;
    self->path[depth][0] = lua_topointer(L, a);
    self->path[depth][1] = lua_topointer(L, b);
    int count = 0;
    for (lua_pushnil(L); lua_next(L, a); lua_pop(L, 2), count++) {
        lua_pushvalue(L, -2);
        (void)lua_rawget(L, b);
        if (++self->keys > MAX_KEYS || !are_equal(L, self, depth + 1)) return false;
    }
    for (lua_pushnil(L); lua_next(L, b); lua_pop(L, 1)) {
        if (count-- == 0) return false;
    }
    return true;
}

static void compare(lua_State *L, void *context) {
    comparison *self = context;
    self->is_equal = are_equal(L, self, 0);
}

static bool objects_equal(void *context, kin_object a, kin_object b) {
    kin_lua_world *world = context;
    lua_State *L = kin_lua_callback_thread(world, 3);
    if (!L) return false;
    comparison self;
    self.keys = 0;
    self.is_equal = false;
    kin_lua_push_gateway(L, world, (kin_lua_call){compare, &self});
    kin_lua_push_object(L, world, a);
    kin_lua_push_object(L, world, b);
    if (lua_pcall(L, 2, 0, 0) != LUA_OK) lua_pop(L, 1);
    return self.is_equal;
}

void kin_lua_set_object_equality(kin_lua_world *world) {
    kin_world_set_object_equality(world->core, objects_equal);
}
