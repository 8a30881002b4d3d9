/* Access to the systems' records, calls into the scheduler, and saving and restoring `self.saved`. */
#include "systems/system_record.h"

#include <string.h>

#include "kin/grid.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/parts.h"
#include "lua/push.h"
#include "lua/world_object.h"
#include "systems/system_steps.h"

int kin_lua_push_systems_slot(lua_State *L, kin_lua_world *world, int slot) {
    kin_lua_push_part_table(L, world, KIN_LUA_PART_systems);
    (void)lua_rawgeti(L, -1, slot);
    lua_remove(L, -2);
    return lua_gettop(L);
}

void kin_lua_push_on_error(lua_State *L, kin_lua_world *world) {
    if (kin_lua_systems_of(world)->has_handler)
        kin_lua_push_systems_slot(L, world, KIN_SLOT_ON_ERROR);
    else
        lua_pushnil(L);
}

int kin_lua_push_systems_table_and_handler(lua_State *L, kin_lua_world *world) {
    kin_lua_push_part_table(L, world, KIN_LUA_PART_systems);
    int table = lua_gettop(L);
    (lua_rawgeti)(L, table, KIN_SLOT_MESSAGE_HANDLER);
    return table;
}

int kin_lua_raw_field(lua_State *L, int table, const char *key) {
    table = lua_absindex(L, table);
    lua_pushstring(L, key);
    return lua_rawget(L, table);
}

void kin_lua_set_raw_field(lua_State *L, int table, const char *key) {
    table = lua_absindex(L, table);
    lua_pushstring(L, key);
    lua_insert(L, -2);
    lua_rawset(L, table);
}

void kin_lua_merge(lua_State *L, int from, int to) {
    from = lua_absindex(L, from);
    to = lua_absindex(L, to);
    for (lua_pushnil(L); lua_next(L, from);) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, to);
    }
}

/*
 * Pops the closure that runs a system (its runner) into a free index of the systems part's table, and stores the
 * system's options at the next index. Returns the runner's index.
 */
static int fill_slots(lua_State *L, kin_lua_world *world, int options) {
    kin_lua_systems *systems = kin_lua_systems_of(world);
    kin_lua_push_part_table(L, world, KIN_LUA_PART_systems);
    int slot = systems->free_slot ? systems->free_slot : KIN_SLOT_FIRST_DECLARATION + systems->slot_count;
    (void)lua_rawgeti(L, -1, slot);
    int next_free = (int)lua_tointeger(L, -1);
    lua_pushvalue(L, -3);
    lua_rawseti(L, -3, slot);
    lua_pushvalue(L, options);
    lua_rawseti(L, -3, slot + 1);
    lua_pop(L, 3);
    if (!systems->free_slot) systems->slot_count += 2;
    systems->free_slot = next_free;
    return slot;
}

kin_lua_system *kin_lua_new_system(lua_State *L, kin_lua_world *world, int name, int options, int record) {
    kin_lua_system *system = lua_newuserdatauv(L, sizeof *system, 0);
    *system = (kin_lua_system){.world = world};
    lua_rawseti(L, options, KIN_OPTION_SYSTEM);
    lua_pushvalue(L, record);
    lua_rawseti(L, options, KIN_OPTION_RECORD);
    lua_pushvalue(L, name);
    lua_rawseti(L, options, KIN_OPTION_NAME);
    kin_lua_push_system_runner(L, system, options, record);
    system->slot = fill_slots(L, world, options);
    return system;
}

void kin_lua_release_system(void *context) {
    kin_lua_system *system = context;
    kin_lua_systems *systems = kin_lua_systems_of(system->world);
    system->next_released = systems->released;
    systems->released = system;
}

static bool is_lua_system(const kin_world *core, const char *name) {
    return kin_system_context(core, name) && !kin_system_is_native(core, name) && !kin_grid_find(core, name);
}

/*
 * For each declaration that the core has released, frees its two indices in the systems part's table, and drops the
 * system's record if no Lua system of that name is left. It does not allocate.
 */
static void drop_released(lua_State *L, kin_lua_world *world) {
    kin_lua_systems *systems = kin_lua_systems_of(world);
    int table = lua_gettop(L) + 1, records = table + 1, options = table + 2, name = table + 3;
    kin_lua_push_part_table(L, world, KIN_LUA_PART_systems);
    (void)lua_rawgeti(L, table, KIN_SLOT_RECORDS);
    for (kin_lua_system *system; (system = systems->released) != NULL; lua_settop(L, records)) {
        (void)lua_rawgeti(L, table, system->slot + 1);
        (void)lua_rawgeti(L, options, KIN_OPTION_NAME);
        lua_pushvalue(L, name);
        if (lua_rawget(L, records) != LUA_TNIL && !is_lua_system(world->core, lua_tostring(L, name))) {
            if (world->declaring) break; /* a failed load restores the system, which then needs its record */
            lua_pushvalue(L, name);
            lua_pushnil(L);
            lua_rawset(L, records);
        }
        systems->released = system->next_released;
        lua_pushinteger(L, systems->free_slot);
        lua_rawseti(L, table, system->slot);
        lua_pushboolean(L, false);
        lua_rawseti(L, table, system->slot + 1);
        systems->free_slot = system->slot;
    }
    lua_settop(L, table - 1);
}

int kin_lua_push_system_record(lua_State *L, kin_lua_world *world, const char *name) {
    /* C may have replaced or removed the system since Lua last called the scheduler. */
    if (kin_lua_systems_of(world)->released && world->core) drop_released(L, world);
    int records = kin_lua_push_systems_slot(L, world, KIN_SLOT_RECORDS);
    (void)lua_getfield(L, records, name);
    lua_replace(L, records);
    return records;
}

kin_world *kin_lua_session_enter(lua_State *L, kin_lua_world *world, kin_lua_session *session) {
    /* The parts' tables are read from the world's user value, which is quicker than going through the vault. */
    lua_getiuservalue(L, 1, 1);
    (lua_rawgeti)(L, -1, KIN_LUA_PART_systems + 1);
    session->table = lua_gettop(L);
    (lua_rawgeti)(L, session->table, KIN_SLOT_MESSAGE_HANDLER);
    kin_world *core = kin_lua_enter(L, world, &session->frame);
    kin_lua_systems *systems = kin_lua_systems_of(world);
    session->outer = systems->session;
    systems->session = session;
    kin_lua_pin(world);
    return core;
}

kin_status kin_lua_session_finish(kin_lua_session *session, kin_status status) {
    kin_lua_world *world = session->frame.world;
    kin_lua_systems_of(world)->session = session->outer;
    kin_lua_unpin(world);
    kin_lua_finish(&session->frame, status, 0, 0);
    if (kin_lua_systems_of(world)->released) drop_released(session->frame.L, world);
    return status;
}

void kin_lua_notify_systems(lua_State *L, kin_lua_world *world) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    int top = lua_gettop(L);
    kin_lua_session session = {0};
    kin_lua_session_finish(&session, kin_systems_notify(kin_lua_session_enter(L, world, &session)));
    lua_settop(L, top);
}

static bool is_empty(lua_State *L, int table) {
    lua_pushnil(L);
    if (!lua_next(L, table)) return true;
    lua_pop(L, 2);
    return false;
}

/* Pushes the name and the record of the next saved Lua system from `*position` on. Returns false if there is none. */
static bool push_next_system(lua_State *L, kin_lua_world *world, size_t *position) {
    for (kin_system_info info; kin_system_at(kin_lua_core(L, world), (*position)++, &info);) {
        if (info.transient) continue;
        kin_lua_push_text(L, (kin_text){info.name, strlen(info.name)});
        if (lua_istable(L, kin_lua_push_system_record(L, world, lua_tostring(L, -1)))) return true;
        lua_pop(L, 2);
    }
    return false;
}

void kin_lua_push_saved_states(lua_State *L, kin_lua_world *world) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    lua_newtable(L);
    int states = lua_gettop(L), name = states + 1, record = states + 2;
    for (size_t position = 0; push_next_system(L, world, &position); lua_settop(L, states)) {
        (void)lua_getfield(L, record, "self");
        int type = kin_lua_raw_field(L, -1, "saved");
        if (type != LUA_TTABLE && type != LUA_TNIL)
            kin_lua_error(L, "system '%s': self.saved must be a table, not %s", lua_tostring(L, name),
                          kin_lua_describe(L, -1));
        if (type == LUA_TTABLE && !is_empty(L, lua_gettop(L))) lua_setfield(L, states, lua_tostring(L, name));
    }
}

void kin_lua_restore_saved_states(lua_State *L, kin_lua_world *world, int index) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    index = lua_absindex(L, index);
    int top = lua_gettop(L), name = top + 1, record = top + 2, self = top + 3;
    for (size_t position = 0; push_next_system(L, world, &position); lua_settop(L, top)) {
        (void)lua_getfield(L, record, "self");
        if (!lua_istable(L, index) || kin_lua_raw_field(L, index, lua_tostring(L, name)) != LUA_TTABLE) lua_newtable(L);
        kin_lua_set_raw_field(L, self, "saved");
        lua_pushboolean(L, true);
        lua_setfield(L, record, "restored");
    }
}
