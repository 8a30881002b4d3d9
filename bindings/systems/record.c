/* Reaching systems' records, calling the scheduler, and what snapshots keep of the records. */
#include "systems/record.h"

#include "lua/values.h"

int kin_lua_push_systems_slot(lua_State *L, kin_lua_world *world, int slot) {
    kin_lua_push_part_table(L, world, KIN_LUA_PART_systems);
    (void)lua_rawgeti(L, -1, slot);
    lua_remove(L, -2);
    return lua_gettop(L);
}

void kin_lua_push_on_error(lua_State *L, kin_lua_world *world) {
    kin_lua_push_systems_slot(L, world, KIN_SLOT_ON_ERROR);
}

int kin_lua_push_system_record(lua_State *L, kin_lua_world *world, const char *name) {
    int records = kin_lua_push_systems_slot(L, world, KIN_SLOT_RECORDS);
    (void)lua_getfield(L, records, name);
    lua_replace(L, records);
    return records;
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

kin_world *kin_lua_session_enter(lua_State *L, kin_lua_world *world, kin_lua_session *session) {
    kin_world *core = kin_lua_enter(L, world, &session->frame);
    kin_lua_systems *systems = kin_lua_systems_of(world);
    session->outer = systems->session;
    systems->session = session;
    kin_lua_pin(world);
    return core;
}

/* A removed system's record is needed until the phase in which it ran has ended. */
static void drop_stale_records(lua_State *L, kin_lua_world *world) {
    kin_lua_systems *systems = kin_lua_systems_of(world);
    if (!systems->has_stale_records || world->declaring || kin_systems_running(world->core)) return;
    systems->has_stale_records = false;
    int records = kin_lua_push_systems_slot(L, world, KIN_SLOT_RECORDS);
    for (lua_pushnil(L); lua_next(L, records);) {
        lua_pop(L, 1);
        if (kin_system_find(world->core, lua_tostring(L, -1), NULL)) continue;
        lua_pushvalue(L, -1);
        lua_pushnil(L);
        lua_rawset(L, records);
    }
    lua_pop(L, 1);
}

kin_status kin_lua_session_finish(kin_lua_session *session, kin_status status) {
    kin_lua_world *world = session->frame.world;
    kin_lua_systems_of(world)->session = session->outer;
    kin_lua_unpin(world);
    kin_lua_finish(&session->frame, status, 0, 0);
    drop_stale_records(session->frame.L, world);
    return status;
}

void kin_lua_notify_systems(lua_State *L, kin_lua_world *world) {
    kin_lua_session session = {0};
    kin_lua_session_finish(&session, kin_systems_notify(kin_lua_session_enter(L, world, &session)));
}

static bool is_empty(lua_State *L, int table) {
    lua_pushnil(L);
    if (!lua_next(L, table)) return true;
    lua_pop(L, 2);
    return false;
}

/* Pushes the name and the record of the next Lua system from `*position` on; false at the end. */
static bool push_next_system(lua_State *L, kin_lua_world *world, size_t *position) {
    for (kin_system_info info; kin_system_at(kin_lua_core(L, world), (*position)++, &info); lua_pop(L, 2)) {
        kin_lua_push_text(L, (kin_text){info.name, strlen(info.name)});
        if (lua_istable(L, kin_lua_push_system_record(L, world, lua_tostring(L, -1)))) return true;
    }
    return false;
}

void kin_lua_push_saved_states(lua_State *L, kin_lua_world *world) {
    luaL_checkstack(L, 8, NULL);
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
    luaL_checkstack(L, 8, NULL);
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
