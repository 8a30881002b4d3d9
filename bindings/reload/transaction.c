/* Makes a script's load all or nothing for everything that the core keeps: types, events, resources and systems. */
#include "kin/unstable/declaring.h"
#include "kin/unstable/system_changes.h"
#include "kin/unstable/transactions.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/parts.h"
#include "lua/world_object.h"
#include "methods/declarations.h"
#include "reload/support.h"
#include "systems/system_record.h"

enum {
    WORLD = 1,
    UNDO,
    DECLARE,
    SETTLE
};

/*
 * The Lua stack slots that are reserved in advance, so that `undo` can call functions without growing the stack. Lua
 * shrinks the stack after an error, but not below what a running function has reserved.
 */
enum {
    UNDO_SLOTS = 4 * LUA_MINSTACK
};

typedef struct transaction_ops {
    kin_status (*begin)(kin_world *world);
    void (*commit)(kin_world *world);
    void (*abort)(kin_world *world);
} transaction_ops;

/* The transaction of types is handled separately, since it is the only one whose commit can fail. */
static const transaction_ops TRANSACTIONS[] = {{kin_events_begin, kin_events_commit, kin_events_abort},
                                               {kin_resources_begin, kin_resources_commit, kin_resources_abort},
                                               {kin_systems_begin, kin_systems_commit, kin_systems_abort}};

enum {
    TRANSACTION_COUNT = sizeof TRANSACTIONS / sizeof *TRANSACTIONS
};

static void abort_transactions(kin_world *core, size_t count) {
    while (count-- > 0)
        TRANSACTIONS[count].abort(core);
}

/*
 * Restores a table from the undo item { table, its former contents } at stack index `entry`. This allocates only if the
 * failed load has removed a key from the table.
 */
static void restore_table(lua_State *L, int entry) {
    int table = entry + 1, before = entry + 2, key = entry + 3;
    (void)lua_rawgeti(L, entry, 1);
    (void)lua_rawgeti(L, entry, 2);
    for (lua_pushnil(L); lua_next(L, table); lua_settop(L, key)) {
        lua_pushvalue(L, key);
        lua_pushvalue(L, key);
        (void)lua_rawget(L, before);
        lua_rawset(L, table);
    }
    kin_lua_merge(L, before, table);
}

/* Applies the undo list in reverse order. This is written in C because in Lua even a call may need memory. */
static void undo(lua_State *L) {
    int top = lua_gettop(L);
    for (int i = (int)lua_rawlen(L, UNDO); i > 0; i--, lua_settop(L, top)) {
        if (lua_rawgeti(L, UNDO, i) == LUA_TTABLE)
            restore_table(L, top + 1);
        else
            (void)lua_pcall(L, 0, 0, 0);
    }
}

static void abort_all(kin_lua_world *world, size_t begun_count) {
    abort_transactions(world->core, begun_count);
    kin_lua_declare_abort(world);
}

static void begin_all(lua_State *L, kin_lua_world *world) {
    kin_lua_declare_begin(L, world);
    for (size_t i = 0; i < TRANSACTION_COUNT; i++) {
        kin_status status = TRANSACTIONS[i].begin(world->core);
        if (status == KIN_OK) continue;
        abort_all(world, i);
        kin_lua_raise(L, world, status, 0, 0);
    }
}

typedef struct commit {
    kin_lua_world *world;
    bool settled;
} commit;

static void call_settle(lua_State *L, void *context) {
    (void)context;
    lua_call(L, 0, 0);
}

static void on_settled(void *context) {
    commit *ending = context;
    ending->settled = true;
    for (size_t i = 0; i < TRANSACTION_COUNT; i++)
        TRANSACTIONS[i].commit(ending->world->core);
    kin_lua_protect(ending->world, call_settle, NULL, SETTLE, 1);
}

static int push_failure(lua_State *L, bool settled, const char *message) {
    lua_pushboolean(L, settled);
    lua_pushstring(L, message);
    return 2;
}

static int commit_all(lua_State *L, kin_lua_world *world) {
    commit ending = {world, false};
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, world, &frame);
    kin_status status = kin_systems_check(core);
    if (status == KIN_OK) {
        kin_declare_on_commit(core, on_settled, &ending);
        status = kin_lua_declare_commit(world);
    }
    char message[1024];
    (void)snprintf(message, sizeof message, "%s", kin_world_error(core, status));
    if (!ending.settled) abort_transactions(core, TRANSACTION_COUNT);
    if (world->declaring) kin_lua_declare_abort(world);
    if (ending.settled) kin_lua_scripts_ran(L, world);

    bool hook_failed = kin_lua_leave_quietly(&frame);
    if (!ending.settled) undo(L);
    if (!hook_failed) return push_failure(L, ending.settled, status == KIN_OK ? NULL : message);
    lua_pushboolean(L, ending.settled);
    kin_lua_push_frame_error(&frame);
    return 2;
}

int kin_lua_transact(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, WORLD);
    lua_settop(L, DECLARE);
    luaL_checktype(L, UNDO, LUA_TTABLE);
    luaL_checkstack(L, UNDO_SLOTS, NULL);
    begin_all(L, world);
    lua_pushvalue(L, DECLARE);
    world->busy++;
    int result = lua_pcall(L, 0, 1, 0);
    world->busy--;
    if (result == LUA_OK) return commit_all(L, world);
    abort_all(world, TRANSACTION_COUNT);
    undo(L);
    lua_pushboolean(L, false);
    lua_insert(L, -2);
    return 2;
}
