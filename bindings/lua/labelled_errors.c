/* Finds the world that an error is about, and adds its entities' labels to the message. */
#include "lua/labelled_errors.h"

#include <string.h>

#include "kin/unstable/labelling.h"
#include "lua/access.h"

/* Returns the world of a ref, or of any userdata that has a world's anchor. Returns NULL for other values. */
static kin_lua_world *world_at(lua_State *L, int index) {
    if (!kin_lua_class_name(L, index)) return NULL;
    const kin_lua_ref *ref = kin_lua_test(L, index, &kin_lua_ref_class);
    if (ref) return ref->type ? ref->type->world : NULL;
    const int top = lua_gettop(L);
    lua_getiuservalue(L, index, 1);
    if (lua_istable(L, -1)) (lua_rawgeti)(L, -1, KIN_LUA_ANCHOR_WORLD);
    kin_lua_world *world = kin_lua_test_world(L, -1);
    lua_settop(L, top);
    return world;
}

/* A job's errors show only the labels that the job may read. */
static bool may_read(void *context, kin_type type, kin_entity entity) {
    const kin_lua_world *world = context;
    if (world->guest) return kin_lua_can_access(world, type, kin_slot(entity), KIN_READ);
    return kin_label_await(world->core, type, entity);
}

void kin_lua_label_message(lua_State *L, char *message, size_t size) {
    if (!strstr(message, "entity ")) return;
    kin_lua_world *world = NULL;
    for (int index = 1; !world && index <= lua_gettop(L); index++)
        world = world_at(L, index);
    if (world && world->core && (!world->guest || world->access.task))
        kin_label_message(world->core, message, size, may_read, world);
}
