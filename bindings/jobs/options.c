/* Reading and checking a job's options. */
#include "jobs/worker.h"
#include "lua/arguments.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/handles.h"
#include "lua/inherit.h"
#include "lua/world_object.h"

#include <string.h>

const char *const kin_lua_job_option_keys[] = {"args",  "name",   "parallel",       "reads",  "writes", "unsafe_writes",
                                               "after", "chunks", "min_per_thread", "strict", NULL};

/* Returns a bit for each option that is given. One pass over the table costs less than looking up every option. */
static unsigned find_options(lua_State *L, int table) {
    unsigned given = 0;
    if (!lua_istable(L, table)) return kin_lua_check_options(L, table, kin_lua_job_option_keys);
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        size_t length = 0, i = 0;
        const char *key = lua_type(L, -2) == LUA_TSTRING ? lua_tolstring(L, -2, &length) : "";
        while (kin_lua_job_option_keys[i] && strcmp(kin_lua_job_option_keys[i], key) != 0)
            i++;
        if (!kin_lua_job_option_keys[i] || strlen(key) != length)
            kin_lua_check_options(L, table, kin_lua_job_option_keys);
        given |= 1U << i;
    }
    for (unsigned i = 0; kin_lua_job_option_keys[i] && kin_lua_inherits(L, table); i++, lua_pop(L, 1))
        if (kin_lua_push_option(L, table, kin_lua_job_option_keys[i], LUA_TNONE)) given |= 1U << i;
    return given;
}

static bool is_true(lua_State *L, int table, const kin_lua_job_options *options, kin_lua_job_option which) {
    return kin_lua_has_job_option(options, which) &&
           kin_lua_boolean_option(L, table, kin_lua_job_option_keys[which], false);
}

void kin_lua_read_job_options(lua_State *L, int table, kin_lua_job_options *options) {
    options->given = find_options(L, table);
    options->parallel = is_true(L, table, options, KIN_JOB_PARALLEL);
    options->chunks = is_true(L, table, options, KIN_JOB_CHUNKS);
    options->strict = is_true(L, table, options, KIN_JOB_STRICT);
    options->min_per_thread = 0;
    options->name[0] = '\0';
    if (kin_lua_has_job_option(options, KIN_JOB_MIN_PER_THREAD)) {
        options->min_per_thread = (uint32_t)kin_lua_integer_option(
            L, table, kin_lua_job_option_keys[KIN_JOB_MIN_PER_THREAD], 1, UINT32_MAX, 0);
    }
    if (kin_lua_has_job_option(options, KIN_JOB_NAME)) {
        kin_lua_push_option(L, table, kin_lua_job_option_keys[KIN_JOB_NAME], LUA_TSTRING);
        const char *name = kin_lua_check_name(L, -1, "a job's name");
        memcpy(options->name, name, strlen(name) + 1);
        lua_pop(L, 1);
    }
}

size_t kin_lua_push_job_list(lua_State *L, int table, const kin_lua_job_options *options, kin_lua_job_option which) {
    if (!kin_lua_has_job_option(options, which)) {
        lua_pushnil(L);
        return 0;
    }
    kin_lua_push_option(L, table, kin_lua_job_option_keys[which], LUA_TNONE);
    if (which == KIN_JOB_UNSAFE_WRITES && lua_isboolean(L, -1)) return 0;
    if (!lua_istable(L, -1)) {
        lua_createtable(L, 1, 0);
        lua_insert(L, -2);
        lua_rawseti(L, -2, 1);
    }
    size_t length = lua_rawlen(L, -1), count = 0;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
        count++;
    if (count != length)
        kin_lua_error(L, "job '%s': `%s` takes an array with no holes", options->name, kin_lua_job_option_keys[which]);
    return length;
}

void kin_lua_check_job_lists(lua_State *L, kin_lua_world *world, int table, const kin_lua_job_options *options) {
    int list = lua_gettop(L) + 1, item = list + 1;
    for (kin_lua_job_option which = KIN_JOB_READS; which <= KIN_JOB_AFTER; which++, lua_settop(L, list - 1)) {
        size_t count = kin_lua_push_job_list(L, table, options, which);
        for (size_t i = 1; i <= count; i++, lua_settop(L, list)) {
            (void)lua_rawgeti(L, list, (int)i);
            if (which == KIN_JOB_AFTER)
                kin_lua_check(L, item, &kin_lua_job_class);
            else if (!kin_lua_test(L, item, &kin_lua_shared_array_class))
                kin_lua_check_type(L, world, item, KIN_LUA_ANY_KIND);
        }
    }
}

void kin_lua_spread_job_arguments(lua_State *L) {
    int args = lua_gettop(L), count = 0;
    for (lua_pushnil(L); lua_next(L, args); lua_pop(L, 1)) {
        bool is_count = lua_type(L, -2) == LUA_TSTRING && strcmp(lua_tostring(L, -2), "n") == 0;
        int last = (int)kin_lua_check_integer(L, args + 1 + is_count, is_count ? "`args.n`" : "an index of `args`",
                                              is_count ? 0 : 1, KIN_LUA_MAX_JOB_ARGUMENTS);
        if (last > count) count = last;
    }
    luaL_checkstack(L, count, NULL);
    for (int i = 1; i <= count; i++)
        (void)lua_rawgeti(L, args, i);
    lua_remove(L, args);
}
