/* Comparing two snapshots, for assert.deterministic and the inspector. */
#include "kin/unstable/compare.h"
#include "lua/arguments.h"
#include "lua/errors.h"
#include "reflect/reflect_functions.h"

enum {
    MAX_DIFFERENCES = 100000
};

/* Sets a field of the table on top, unless the text is NULL or empty. */
static void set_text(lua_State *L, const char *key, const char *text) {
    if (!text || !*text) return;
    lua_pushstring(L, text);
    lua_setfield(L, -2, key);
}

/* Sets a field of the table on top, unless the number is 0. */
static void set_number(lua_State *L, const char *key, uint64_t number) {
    if (!number) return;
    kin_lua_push_integer(L, (int64_t)number);
    lua_setfield(L, -2, key);
}

static void push_difference(lua_State *L, const kin_difference *found) {
    static const char *const kinds[] = {"entity", "type", "value", "entry"};
    lua_createtable(L, 0, 8);
    set_text(L, "kind", kinds[found->kind]);
    set_number(L, "entity", found->entity);
    set_text(L, "type", found->type);
    set_text(L, "topic", found->topic);
    set_text(L, "name", found->name);
    set_text(L, "field", found->field);
    set_number(L, "row", found->row);
    set_number(L, "target", found->target);
    set_text(L, "path", found->path);
    set_text(L, "before", found->texts[0]);
    set_text(L, "after", found->texts[1]);
}

/*
 * differences(world, before, after, limit, filter) returns an array of at most `limit` differences between two
 * snapshots, as tables with the members of a kin_difference, and then how many there are in all. Any open world will
 * do. `filter` may have the members of a kin_difference_filter.
 */
static int differences(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    size_t sizes[2];
    const char *bytes[2] = {luaL_checklstring(L, 2, &sizes[0]), luaL_checklstring(L, 3, &sizes[1])};
    const size_t limit = (size_t)kin_lua_check_integer(L, 4, "the limit", 0, MAX_DIFFERENCES);
    lua_settop(L, 5);
    const kin_difference_filter filter = {
        .entity = (kin_entity)kin_lua_integer_option(L, 5, "entity", 1, KIN_ENTITY_LIMIT - 1, 0),
        .offset = (size_t)kin_lua_integer_option(L, 5, "offset", 0, INT32_MAX, 0),
        .type = kin_lua_push_option(L, 5, "type", LUA_TSTRING) ? lua_tostring(L, -1) : NULL};
    kin_difference *found = lua_newuserdatauv(L, limit * sizeof *found, 0);

    kin_world *core = kin_lua_core(L, world);
    kin_image before, after = {0};
    size_t total = 0;
    kin_status status = kin_image_open(core, bytes[0], sizes[0], &before);
    if (status == KIN_OK) status = kin_image_open(core, bytes[1], sizes[1], &after);
    if (status == KIN_OK) status = kin_image_compare(core, &before, &after, filter, found, limit, &total);
    kin_image_close(core, &before);
    kin_image_close(core, &after);
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);

    const size_t rest = total > filter.offset ? total - filter.offset : 0, count = rest < limit ? rest : limit;
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        push_difference(L, &found[i]);
        lua_rawseti(L, -2, (int)i + 1);
    }
    kin_lua_push_integer(L, (int64_t)total);
    return 2;
}

const luaL_Reg kin_lua_reflect_compare_functions[] = {{"differences", differences}, {NULL, NULL}};
