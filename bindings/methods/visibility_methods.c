/* The options `label` and `hides`, and the methods `label` and `hidden`. */
#include "methods/visibility_methods.h"

#include <string.h>

#include "kin/hiding.h"
#include "kin/label.h"
#include "lua/access.h"
#include "lua/arguments.h"
#include "lua/push.h"
#include "lua/world_box.h"

/* Returns the name of the link type on top, which is a handle or a name. */
static const char *keep_link_name(kin_lua_scratch *scratch) {
    lua_State *L = scratch->L;
    if (kin_lua_test_handle(L, -1))
        return kin_lua_check_type(L, scratch->world, lua_gettop(L), KIN_LUA_LINK_KINDS)->name;
    kin_lua_check_name(L, -1, "a link type in option 'hides'");
    return kin_lua_scratch_text(scratch, lua_gettop(L)).bytes;
}

static void read_hides(kin_lua_scratch *scratch, int index, kin_type_desc *desc) {
    lua_State *L = scratch->L;
    desc->hides = lua_toboolean(L, index);
    if (lua_isboolean(L, index)) return;
    const size_t count = kin_lua_array_length(L, index);
    if (count == SIZE_MAX)
        kin_lua_error(L, "option 'hides' takes a boolean or an array of link types, got %s",
                      kin_lua_describe(L, index));
    if (count > KIN_MAX_HIDING_LINKS)
        kin_lua_error(L, "option 'hides' takes at most %d link types", KIN_MAX_HIDING_LINKS);
    const char **names = kin_lua_scratch_take(scratch, count, sizeof *names);
    for (size_t i = 0; i < count; i++) {
        (lua_rawgeti)(L, index, (int)i + 1);
        names[i] = keep_link_name(scratch);
        lua_settop(L, index);
    }
    desc->hides_through = names;
    desc->hides_through_count = (uint32_t)count;
}

void kin_lua_read_visibility_options(kin_lua_scratch *scratch, int options, kin_type_desc *desc) {
    lua_State *L = scratch->L;
    const int top = lua_gettop(L);
    if (desc->kind == KIN_COMPONENT && kin_lua_push_option(L, options, "label", LUA_TNONE)) {
        kin_lua_check_name(L, -1, "option 'label'");
        desc->label = kin_lua_scratch_text(scratch, top + 1).bytes;
    }
    if (desc->kind == KIN_TAG && kin_lua_push_option(L, options, "hides", LUA_TNONE))
        read_hides(scratch, top + 1, desc);
    lua_settop(L, top);
}

static void push_name(lua_State *L, const char *name) {
    kin_lua_push_text(L, (kin_text){name, strlen(name)});
}

/* The type's description is fetched again after each allocation, since a finalizer may declare the type again. */
void kin_lua_describe_visibility(lua_State *L, const kin_lua_handle *type) {
    const kin_type_info *info = kin_lua_type_info(L, type);
    if (info->label) {
        push_name(L, info->label);
        lua_setfield(L, -2, "label");
    } else if (info->hides_through_count) {
        lua_newtable(L);
        for (uint32_t i = 0; i < (info = kin_lua_type_info(L, type))->hides_through_count; i++) {
            push_name(L, info->hides_through[i]);
            lua_rawseti(L, -2, (int)i + 1);
        }
        lua_setfield(L, -2, "hides");
    } else if (info->hides) {
        lua_pushboolean(L, true);
        lua_setfield(L, -2, "hides");
    }
}

static int world_label(lua_State *L) {
    const kin_lua_world *world = kin_lua_self(L);
    const kin_entity entity = kin_lua_check_entity(L, 2);
    kin_text label;
    if (world->guest) {
        kin_task *task = kin_lua_check_task(L, world);
        kin_lua_check_task_status(L, task, kin_task_label(task, entity, &label));
    } else {
        label = kin_label(world->core, entity);
    }
    if (label.length)
        kin_lua_push_text(L, label);
    else
        lua_pushnil(L);
    return 1;
}

static int world_hidden(lua_State *L) {
    const kin_lua_world *world = kin_lua_self(L);
    lua_pushboolean(L, kin_hidden(world->core, kin_lua_check_entity(L, 2)));
    return 1;
}

const luaL_Reg kin_lua_visibility_methods[] = {{"hidden", world_hidden}, {"label", world_label}, {NULL, NULL}};
