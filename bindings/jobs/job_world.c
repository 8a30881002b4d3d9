/* What `world` offers inside a job: the ordinary methods that read, and those that record a change for later. */
#include "commands/command_methods.h"
#include "events/event_methods.h"
#include "jobs/worker.h"
#include "lua/access.h"
#include "lua/arguments.h"
#include "lua/cached_access.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/handle_cache.h"
#include "lua/handles.h"
#include "lua/world_box.h"
#include "lua/world_object.h"
#include "methods/visibility_methods.h"
#include "methods/world_methods.h"
#include "time/time_methods.h"

static kin_lua_recorder check_recorder(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    kin_task *task = kin_lua_check_task(L, world);
    return (kin_lua_recorder){world, kin_task_changes(task), task};
}

/*
 * world:set in a job. If the type has records and the entity already has the type, the value is written at once. Any
 * other `set` is recorded as a command, because it may be a structural change.
 */
static int world_set(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    kin_entity entity = kin_lua_check_entity(L, 2);
    kin_lua_cached *entry = kin_lua_cache_entry(L, world, 3, 0);
    if (kin_lua_store_cached(L, entry, entity, 4)) return 0;

    const kin_lua_handle *handle = kin_lua_handle_of(L, world, 3, entry);
    kin_lua_check_reachable(L, handle);
    if (!kin_kind_has(handle->kind, KIN_HAS_RECORDS)) return kin_lua_record_set(L, check_recorder(L));
    bool is_there = kin_lua_check_block(L, handle, entity, KIN_WRITE) != NULL;
    if (!kin_alive(world->core, entity)) kin_lua_error(L, "entity " KIN_LUA_ID " is not alive", entity);
    if (!is_there) return kin_lua_record_set(L, check_recorder(L));
    kin_lua_store(L, handle, entity, 4);
    return 0;
}

static int world_send(lua_State *L) {
    kin_lua_recorder self = check_recorder(L);
    kin_lua_message message;
    kin_lua_check_message(L, self.world, NULL, &message);
    kin_lua_check_task_status(L, self.task, kin_task_send(self.task, message.event, message.record, message.size));
    return 0;
}

static int world_add(lua_State *L) {
    return kin_lua_record_add(L, check_recorder(L));
}

static int world_remove(lua_State *L) {
    return kin_lua_record_remove(L, check_recorder(L));
}

static int world_destroy(lua_State *L) {
    return kin_lua_record_destroy(L, check_recorder(L));
}

static int world_relate(lua_State *L) {
    return kin_lua_record_relate(L, check_recorder(L));
}

static int world_unrelate(lua_State *L) {
    return kin_lua_record_unrelate(L, check_recorder(L));
}

static const luaL_Reg recording_methods[] = {
    {"set", world_set},         {"send", world_send},     {"add", world_add},           {"remove", world_remove},
    {"destroy", world_destroy}, {"relate", world_relate}, {"unrelate", world_unrelate}, {NULL, NULL}};

static const luaL_Reg *const method_lists[] = {kin_lua_entity_reading_methods,
                                               kin_lua_link_reading_methods,
                                               kin_lua_find_methods,
                                               kin_lua_visibility_methods,
                                               kin_lua_time_methods,
                                               recording_methods,
                                               NULL};

static int refuse_method(lua_State *L) {
    if (lua_type(L, 2) != LUA_TSTRING) kin_lua_expected(L, 2, "the name of a method");
    kin_lua_guess guess = {.name = lua_tostring(L, 2)};
    for (const luaL_Reg *const *list = method_lists; *list; list++)
        for (const luaL_Reg *method = *list; method->name; method++)
            kin_lua_guess_offer(&guess, method->name);
    kin_lua_error(L,
                  "world:%s cannot be used in a job%s: use a command buffer or an event, or call it on the main "
                  "thread and pass its result in `args`",
                  guess.name, guess.distance <= 1 ? guess.hint : "");
}

void kin_lua_push_job_methods(lua_State *L) {
    lua_newtable(L);
    for (const luaL_Reg *const *list = method_lists; *list; list++)
        kin_lua_set_functions(L, "world:", *list);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, refuse_method);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, -2);
}
