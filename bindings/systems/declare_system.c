/* world:system: reads and checks the options, and declares the system to the core. */
#include "claims/claims.h"
#include "jobs/worker.h"
#include "lua/arguments.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/handles.h"
#include "lua/world_object.h"
#include "queries/query_object.h"
#include "systems/system_record.h"

#include <math.h>
#include <string.h>

/* The stack layout of world:system. GIVEN is the caller's table of options, and OPTIONS the copy that kin keeps. */
enum {
    WORLD = 1,
    NAME,
    GIVEN,
    OPTIONS,
    QUERY
};

enum {
    MAX_STEPS = 1000000
};

static const char *const KEYS[] = {"query",    "each",  "update",   "init",      "destroy", "reload",
                                   "requires", "every", "fixed",    "max_steps", "phase",   "before",
                                   "after",    "job",   "parallel", "save",      NULL};

static bool has_option(lua_State *L, const char *key, int type) {
    bool present = kin_lua_push_option(L, OPTIONS, key, type);
    lua_pop(L, 1);
    return present;
}

/* Pushes the items of a list option, and returns how many. If `single` is set, a string counts as a list of one. */
static int push_list(lua_State *L, int options, const char *key, const char *of, bool single) {
    int type = kin_lua_raw_field(L, options, key), list = lua_gettop(L);
    if (type == LUA_TSTRING && single) return 1;
    if (type != LUA_TTABLE && type != LUA_TNIL)
        kin_lua_error(L, "'%s' must be a list of %s, not %s", key, of, kin_lua_describe(L, list));
    int count = 0;
    if (type == LUA_TTABLE)
        for (lua_pushnil(L); lua_next(L, list); lua_pop(L, 1))
            count++;
    if (!lua_checkstack(L, count + 2 * LUA_MINSTACK)) kin_lua_error(L, "'%s' is too long", key);
    for (int i = 1; i <= count; i++)
        if (lua_rawgeti(L, list, i) == LUA_TNIL)
            kin_lua_error(L, "'%s' must be a list of %s, but its item %d is nil", key, of, i);
    lua_remove(L, list);
    return count;
}

static const char *const *read_names(lua_State *L, int options, const char *key, bool of_phases, size_t *count) {
    int first = lua_gettop(L) + 1;
    *count = (size_t)push_list(L, options, key, of_phases ? "phase names" : "system names", true);
    const char **names = lua_newuserdatauv(L, *count * sizeof *names, 0);
    for (size_t i = 0; i < *count; i++)
        names[i] = kin_lua_check_name(L, first + (int)i, of_phases ? "a phase's name" : "a system's name");
    return names;
}

const char *const *kin_lua_read_system_names(lua_State *L, int options, const char *key, size_t *count) {
    return read_names(L, options, key, false, count);
}

const char *const *kin_lua_read_phase_names(lua_State *L, int options, const char *key, size_t *count) {
    return read_names(L, options, key, true, count);
}

/* Returns an array that it leaves on the stack. */
static const kin_type *read_required(lua_State *L, kin_lua_world *world, size_t *count) {
    int first = lua_gettop(L) + 1;
    *count = (size_t)push_list(L, OPTIONS, "requires", "types", false);
    kin_type *types = lua_newuserdatauv(L, *count * sizeof *types, 0);
    for (size_t i = 0; i < *count; i++)
        types[i] = kin_lua_check_type(L, world, first + (int)i, KIN_LUA_ANY_KIND)->type;
    return types;
}

uint32_t kin_lua_read_max_steps(lua_State *L, int options) {
    return (uint32_t)kin_lua_integer_option(L, options, "max_steps", 1, MAX_STEPS, 0);
}

double kin_lua_read_period(lua_State *L, int options, const char *key) {
    double seconds = 0;
    if (kin_lua_push_option(L, options, key, LUA_TNUMBER)) {
        seconds = lua_tonumber(L, -1);
        if (!isfinite(seconds) || seconds <= 0)
            kin_lua_error(L, "'%s' must be a positive number of seconds, not %s", key, kin_lua_describe(L, -1));
    }
    lua_pop(L, 1);
    return seconds;
}

const kin_lua_query *kin_lua_push_query_option(lua_State *L, kin_lua_world *world, int options) {
    const int type = kin_lua_raw_field(L, options, "query"), index = lua_gettop(L);
    const kin_lua_query *query = kin_lua_test(L, index, &kin_lua_query_class);
    if (query && query->world != world) kin_lua_error(L, "the query belongs to another world");
    if (query || type == LUA_TNIL) return query;
    query = kin_lua_push_query(L, world, index + 1, push_list(L, options, "query", "terms", false));
    lua_replace(L, index);
    lua_settop(L, index);
    return query;
}

/* Leaves the query, or nil, at QUERY. */
static void read_query(lua_State *L, kin_lua_world *world) {
    if (!kin_lua_push_query_option(L, world, OPTIONS) && has_option(L, "each", LUA_TNONE))
        kin_lua_error(L, "'each' needs a 'query'");
}

void kin_lua_copy_options(lua_State *L, int from, int to, const char *const *keys) {
    kin_lua_merge(L, from, to);
    for (; *keys; keys++) {
        kin_lua_push_option(L, from, *keys, LUA_TNONE);
        lua_setfield(L, to, *keys);
    }
}

static void read_job_arguments(lua_State *L, int table) {
    kin_lua_push_option(L, table, "args", LUA_TNONE);
    if (lua_isnil(L, -1) || kin_lua_is_callable(L, -1)) return;
    if (!lua_istable(L, -1)) kin_lua_error(L, "'args' must be a table or a function, not %s", kin_lua_describe(L, -1));
    kin_lua_spread_job_arguments(L);
}

static void read_job(lua_State *L, kin_lua_world *world, const char *name) {
    bool parallel = kin_lua_boolean_option(L, OPTIONS, "parallel", false);
    bool given = kin_lua_push_option(L, OPTIONS, "job", LUA_TTABLE);
    int top = lua_gettop(L), table = top + 1;
    if (given || parallel) {
        if (!kin_lua_push_option(L, OPTIONS, "each", LUA_TNONE))
            kin_lua_error(L, "'%s' needs an 'each'", given ? "job" : "parallel");
        kin_lua_check_job_function(L, lua_gettop(L));
        lua_pop(L, 1);
        lua_newtable(L);
        if (given) kin_lua_copy_options(L, top, table, kin_lua_job_option_keys);
        kin_lua_job_options *options = lua_newuserdatauv(L, sizeof *options, 0);
        kin_lua_read_job_options(L, table, options);
        options->parallel |= parallel;
        const kin_lua_query *query = kin_lua_test(L, QUERY, &kin_lua_query_class);
        if (options->parallel && query && (query->query.traits & KIN_QUERY_ORDERED))
            kin_lua_error(L, "'%s' cannot be parallel, since its query has an order", name);
        if (!kin_lua_has_job_option(options, KIN_JOB_NAME)) memcpy(options->name, name, strlen(name) + 1);
        kin_lua_check_job_lists(L, world, table, options);
        lua_rawseti(L, OPTIONS, KIN_OPTION_JOB);
        lua_pushvalue(L, table);
        lua_rawseti(L, OPTIONS, KIN_OPTION_JOB_TABLE);
        read_job_arguments(L, table);
    }
    lua_settop(L, top - 1);
}

static void read_desc(lua_State *L, kin_lua_world *world, kin_system_desc *desc) {
    has_option(L, "each", LUA_TFUNCTION);
    has_option(L, "update", LUA_TFUNCTION);
    kin_lua_set_system_callbacks(L, OPTIONS, desc);
    read_query(L, world);
    const kin_lua_query *query = lua_touserdata(L, QUERY);
    if (query && query->query.baseline) desc->own_query = &query->query;
    read_job(L, world, desc->name);
    desc->transient = !kin_lua_boolean_option(L, OPTIONS, "save", true);
    desc->every = kin_lua_read_period(L, OPTIONS, "every");
    desc->fixed = kin_lua_read_period(L, OPTIONS, "fixed");
    desc->max_steps = kin_lua_read_max_steps(L, OPTIONS);
    if (kin_lua_push_option(L, OPTIONS, "phase", LUA_TSTRING)) desc->phase = kin_lua_check_name(L, -1, "a phase");
    desc->required = read_required(L, world, &desc->required_count);
    desc->before = kin_lua_read_system_names(L, OPTIONS, "before", &desc->before_count);
    desc->after = kin_lua_read_system_names(L, OPTIONS, "after", &desc->after_count);
}

static void push_new_record(lua_State *L) {
    lua_createtable(L, 0, 4);
    lua_createtable(L, 0, 4);
    lua_newtable(L);
    lua_setfield(L, -2, "saved");
    if (lua_getfield(L, WORLD, "commands") != LUA_TNIL) {
        lua_pushvalue(L, WORLD);
        lua_call(L, 1, 1);
    }
    lua_setfield(L, -2, "commands");
    lua_setfield(L, -2, "self");
    lua_pushvalue(L, OPTIONS);
    lua_setfield(L, -2, "options");
}

/*
 * Adds the system's declaration to the open transaction. On failure this releases `desc->context`; on success the core
 * releases it later.
 */
static kin_status stage(kin_world *core, const kin_system_desc *desc) {
    kin_status status = kin_system_declare_scripted(core, desc);
    if (status != KIN_OK) kin_lua_release_system(desc->context);
    return status;
}

/*
 * Declares a system outside a script, in a transaction of its own. The transaction postpones the system's `reload`
 * function until the caller has updated the system's Lua record and called kin_lua_notify_systems.
 */
static kin_status declare_alone(kin_world *core, const kin_system_desc *desc) {
    kin_status status = kin_systems_begin(core);
    if (status != KIN_OK) {
        kin_lua_release_system(desc->context);
        return status;
    }
    status = stage(core, desc);
    if (status == KIN_OK) status = kin_systems_check(core);
    if (status == KIN_OK)
        kin_systems_commit(core);
    else
        kin_systems_abort(core);
    return status;
}

int kin_lua_world_system(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, WORLD);
    lua_settop(L, GIVEN);
    kin_system_desc desc = {.name = kin_lua_check_name(L, NAME, "a system's name")};
    if (!kin_lua_check_options(L, GIVEN, KEYS)) kin_lua_expected(L, GIVEN, "a table that describes the system");
    lua_newtable(L);
    kin_lua_copy_options(L, GIVEN, OPTIONS, KEYS);
    read_desc(L, world, &desc);
    kin_lua_script_claim(L, world, "system", desc.name);

    luaL_checkstack(L, LUA_MINSTACK, NULL);
    int records = kin_lua_push_systems_slot(L, world, KIN_SLOT_RECORDS);
    int record = kin_lua_push_system_record(L, world, desc.name), self = record + 1;
    if (lua_isnil(L, record) || (!world->declaring && !kin_system_find(kin_lua_core(L, world), desc.name, NULL))) {
        push_new_record(L);
        lua_replace(L, record);
    }
    (void)lua_getfield(L, record, "self");
    for (int table = records; table <= self; table++)
        kin_lua_script_remember(L, world, table);
    if (kin_lua_raw_field(L, self, "saved") == LUA_TTABLE) kin_lua_script_remember(L, world, -1);

    kin_lua_system *system = desc.context = kin_lua_new_system(L, world, NAME, OPTIONS, record);
    system->timed = desc.every > 0 || desc.fixed > 0;
    kin_world *core = kin_lua_core(L, world);
    bool has_new_phase = desc.phase && !kin_phase_is_known(core, desc.phase);
    kin_status status = world->declaring ? stage(core, &desc) : declare_alone(core, &desc);
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
    lua_pushvalue(L, record);
    lua_setfield(L, records, desc.name);
    lua_pushvalue(L, OPTIONS);
    lua_setfield(L, record, "options");
    lua_pushvalue(L, QUERY);
    kin_lua_set_raw_field(L, self, "query");
    if (!world->declaring) kin_lua_notify_systems(L, world);
    if (has_new_phase) kin_lua_warn_of_similar_phase(L, world, desc.phase);
    lua_settop(L, self);
    return 1;
}
