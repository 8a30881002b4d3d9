/* world:set_resource and world:resource. Both take a name, a value and options. */
#include "events/event_methods.h"
#include "kin/resources.h"
#include "lua/arguments.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/objects.h"
#include "lua/push.h"
#include "lua/scratch.h"
#include "lua/world_object.h"

enum {
    NAME = 2,
    VALUE,
    OPTIONS
};

static kin_lua_world *check_arguments(lua_State *L) {
    static const char *const keys[] = {"save", NULL};
    kin_lua_world *world = kin_lua_check_world(L, 1);
    lua_settop(L, OPTIONS);
    kin_lua_check_name(L, NAME, "a resource's name");
    kin_lua_check_options(L, OPTIONS, keys);
    return world;
}

/* Sets or removes the resource. An existing resource keeps its `save` flag unless the options give one. */
static void store(lua_State *L, kin_lua_world *world) {
    const char *name = lua_tostring(L, NAME);
    const kin_resource *old = kin_resource_find(kin_lua_core(L, world), name);
    if (old && !old->object)
        kin_lua_error(L, "the resource '%s' holds bytes of C's, which a script can only read", name);
    kin_resource resource = {.name = name, .save = kin_lua_boolean_option(L, OPTIONS, "save", old && old->save)};
    kin_lua_scratch scratch;
    kin_lua_scratch_open(L, world, &scratch);
    resource.object = kin_lua_lend(&scratch, VALUE);

    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, world, &frame);
    kin_lua_finish(&frame, resource.object ? kin_resource_set(core, &resource) : kin_resource_remove(core, name), 0, 0);
}

int kin_lua_set_resource(lua_State *L) {
    store(L, check_arguments(L));
    return 0;
}

int kin_lua_resource(lua_State *L) {
    kin_lua_world *world = check_arguments(L);
    const kin_resource *found = kin_resource_find(kin_lua_core(L, world), lua_tostring(L, NAME));
    if (!found) {
        if (!lua_isnil(L, VALUE)) store(L, world);
        lua_pushvalue(L, VALUE);
    } else if (found->object) {
        kin_lua_push_object(L, world, found->object);
    } else {
        kin_lua_push_text(L, (kin_text){found->data, found->size});
    }
    return 1;
}
