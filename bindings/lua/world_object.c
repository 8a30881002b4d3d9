/*
 * Creates, closes and collects a world's userdata. All of a world's Lua values are reachable from its user value, not
 * from the registry, so an unreachable world is collected whatever its hooks capture. The values lie on the stack of a
 * thread, the vault, which C can reach from a pointer to the world.
 */
#include "lua/world_object.h"

#include "lua/access.h"
#include "lua/arguments.h"
#include "lua/busy.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/handle_cache.h"
#include "lua/handles.h"
#include "lua/labelled_errors.h"
#include "lua/objects.h"
#include "lua/on_warning.h"
#include "lua/parts.h"
#include "lua/refs.h"
#include "lua/time_limit.h"
#include "lua/values.h"
#include "lua/vault.h"
#include "lua/world_box.h"

enum {
    MAX_THREADS = 1024,
    STATE_ALIGNMENT = 8
};

static const kin_lua_class sentinel_class;

/* The list of worlds is a userdata in the registry. Its user value has all the state's worlds as weak keys. */
static const kin_lua_class world_list_class;
static const char world_list_key = 0;

void kin_lua_open_world_list(lua_State *L) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &world_list_key) == LUA_TNIL) {
        kin_lua_push_weak_table(L, "k");
        kin_lua_new(L, &world_list_class, 1, NULL);
        lua_insert(L, -2);
        lua_setiuservalue(L, -2, 1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &world_list_key);
    }
    lua_pop(L, 1);
}

/* Adds the world on top to the state's list of worlds. */
static void add_to_world_list(lua_State *L) {
    kin_lua_open_world_list(L);
    (void)lua_rawgetp(L, LUA_REGISTRYINDEX, &world_list_key);
    lua_getiuservalue(L, -1, 1);
    lua_pushvalue(L, -3);
    lua_pushboolean(L, true);
    lua_rawset(L, -3);
    lua_pop(L, 2);
}

void kin_lua_empty_slot(const kin_lua_world *world, int slot) {
    lua_State *vault = world->vault;
    for (lua_pushnil(vault); lua_next(vault, slot);) {
        lua_pop(vault, 1);
        lua_pushvalue(vault, -1);
        lua_pushnil(vault);
        lua_rawset(vault, slot);
    }
}

void kin_lua_pop_into_item(lua_State *L, const kin_lua_world *world, kin_lua_slot slot, int key) {
    kin_lua_push_slot(L, world, slot);
    lua_insert(L, -2);
    lua_rawseti(L, -2, key);
    lua_pop(L, 1);
}

kin_lua_world *kin_lua_test_world(lua_State *L, int index) {
    return kin_lua_test(L, index, &kin_lua_world_class);
}

kin_lua_world *kin_lua_check_world(lua_State *L, int index) {
    kin_lua_world *world = kin_lua_check(L, index, &kin_lua_world_class);
    kin_lua_core(L, world);
    return world;
}

void kin_lua_push_world(lua_State *L, kin_lua_world *world) {
    kin_lua_push_slot(L, world, KIN_VAULT_WORLD);
}

static size_t aligned_state_size(const kin_lua_part *part) {
    return (part->state_size + STATE_ALIGNMENT - 1) / STATE_ALIGNMENT * STATE_ALIGNMENT;
}

/* Creates the anchor, vault and spare thread of the world whose userdata is on top. */
static void create_vault(lua_State *L, kin_lua_world *world) {
    luaL_checkstack(L, KIN_VAULT_TOP + 8, NULL);
    int self = lua_gettop(L);
    lua_createtable(L, KIN_LUA_PART_COUNT, 2);
    lua_pushvalue(L, -1);
    lua_setiuservalue(L, self, 1);
    world->spare = lua_newthread(L);
    lua_setfield(L, -2, "spare");
    lua_State *vault = lua_newthread(L);
    lua_setfield(L, -2, "vault");
    lua_pushvalue(L, self);
    lua_rawseti(L, -2, KIN_LUA_ANCHOR_WORLD);
    if (!lua_checkstack(vault, KIN_VAULT_TOP + 6)) kin_lua_error(L, "%s", kin_status_text(KIN_ERR_NOMEM));

    lua_pushvalue(L, self);
    lua_insert(L, -2);
    for (int slot = KIN_VAULT_ANCHOR + 1; slot <= KIN_VAULT_TOP; slot++) {
        if (slot >= KIN_VAULT_REASONS)
            lua_pushstring(L, kin_reason_name((kin_reason)(slot - KIN_VAULT_REASONS)));
        else if (slot == KIN_VAULT_LOANS || slot == KIN_VAULT_OVERWRITTEN)
            kin_lua_push_weak_table(L, "v");
        else if (slot == KIN_VAULT_WALKERS || slot == KIN_VAULT_CLASSES)
            kin_lua_push_weak_table(L, "k");
        else if (slot >= KIN_VAULT_HANDLES && slot <= KIN_VAULT_UNDO)
            lua_newtable(L);
        else
            lua_pushnil(L);
    }
    lua_xmove(L, vault, KIN_VAULT_TOP);
    world->vault = vault;
    kin_lua_prepare_gateway(L, world);

    /* Each world has its own metatable for refs, which keeps the world alive, so that refs need no user value. */
    kin_lua_push_new_metatable(L, &kin_lua_ref_class);
    lua_pushvalue(L, self);
    lua_rawseti(L, -2, 1);
    kin_lua_pop_into_slot(L, world, KIN_VAULT_REF_METATABLE);
}

/* Pushes a world that has no core yet. */
static kin_lua_world *push_empty_world(lua_State *L) {
    const kin_lua_part *const *parts = kin_lua_parts_of(L);
    size_t size = sizeof(kin_lua_box);
    for (const kin_lua_part *const *part = parts; *part; part++)
        size += aligned_state_size(*part);
    kin_lua_box *box = kin_lua_new(L, &kin_lua_world_class, size, NULL);
    kin_lua_world *world = &box->world;
    kin_lua_access_close(world);
    kin_lua_cache_clear(world);
    kin_lua_order_parts(parts, box->parts);
    create_vault(L, world);

    char *state = (char *)(box + 1);
    for (int id = 0; parts[id]; id++) {
        world->part_states[id] = state;
        state += aligned_state_size(parts[id]);
        lua_newtable(L);
        kin_lua_pop_into_item(L, world, KIN_VAULT_ANCHOR, id + 1);
    }
    return world;
}

static const kin_lua_part *const *parts_end(const kin_lua_world *world) {
    const kin_lua_part *const *end = kin_lua_box_of(world)->parts;
    while (*end)
        end++;
    return end;
}

/* Clears everything that points to the core, without calling the core. */
static void forget_core(kin_lua_world *world) {
    kin_lua_cache_clear(world);
    kin_lua_access_close(world);
    world->core = NULL;
    world->seal = 0;
    world->revision++;
}

void kin_lua_close_guest(kin_lua_world *world) {
    if (!world->core) return;
    for (const kin_lua_part *const *part = parts_end(world); part-- != kin_lua_box_of(world)->parts;)
        if ((*part)->free_guest) (*part)->free_guest(world);
    forget_core(world);
}

static int guest_gc(lua_State *L) {
    kin_lua_close_guest(lua_touserdata(L, 1));
    return 0;
}

kin_lua_world *kin_lua_push_guest(lua_State *L, kin_world *core, bool compile, int methods) {
    kin_lua_world *world = push_empty_world(L);
    int self = lua_gettop(L);
    /* In a borrowed state a guest lives beside real worlds, so it must not change the metatable that they share. */
    kin_lua_push_new_metatable(L, &kin_lua_world_class);
    lua_pushvalue(L, methods);
    lua_setfield(L, -2, "__index");
    lua_pushcfunction(L, guest_gc);
    lua_setfield(L, -2, "__gc");
    lua_pushnil(L);
    lua_setfield(L, -2, "__close");
    lua_setmetatable(L, self);

    world->guest = true;
    world->compile = compile;
    world->core = core;
    world->seal = kin_lua_seal_for(world);
    KIN_LUA_EACH_PART(world, part) {
        if (part->open_guest) part->open_guest(L, world);
        lua_settop(L, self);
    }
    return world;
}

/* Detaches the Lua world from its core, and returns the core, or NULL if the world is closed. */
static kin_world *detach(kin_lua_world *world) {
    kin_world *core = world->core;
    if (!core) return NULL;
    kin_lua_box *box = kin_lua_box_of(world);
    for (const kin_lua_part *const *part = parts_end(world); part-- != box->parts;)
        if ((*part)->free_world) (*part)->free_world(world);
    kin_lua_time_limit_free(world);
    (void)kin_on_warning(core, NULL, NULL);
    kin_entities_free(core, &box->found);
    kin_world_set_object_ops(core, NULL);
    forget_core(world);
    return core;
}

/* Returns the key at `index` among all the parts' options for kin.world{}, or NULL after the last. */
static const char *part_option(lua_State *L, size_t index) {
    for (const kin_lua_part *const *part = kin_lua_parts_of(L); *part; part++)
        for (const char *const *key = (*part)->world_options; key && *key; key++)
            if (index-- == 0) return *key;
    return NULL;
}

/* Pushes the options at `index` once their keys are checked, or an empty table. */
static int push_options(lua_State *L, int index) {
    static const char *const keys[] = {"threads", "memory_limit", "compile", "on_warning", "time_limit", NULL};
    if (index && kin_lua_check_more_options(L, index, keys, part_option))
        lua_pushvalue(L, index);
    else
        lua_newtable(L);
    return lua_gettop(L);
}

static void open_parts(lua_State *L, void *context) {
    kin_lua_world *world = context;
    world->compile = kin_lua_boolean_option(L, 1, "compile", true);
    kin_lua_warnings_open(L, world, 1);
    kin_lua_time_limit_open(L, world, 1);
    KIN_LUA_EACH_PART(world, part) {
        if (part->open_world) part->open_world(L, world, 1);
        lua_settop(L, 1);
    }
}

/* Attaches a core to an empty world. On failure it pushes the error, detaches the core, and returns false. */
static bool attach(lua_State *L, kin_lua_world *world, kin_world *core, int options) {
    world->core = core;
    world->seal = kin_lua_seal_for(world);
    kin_lua_access_open(world);
    kin_lua_set_object_ops(world);
    kin_lua_frame frame;
    kin_lua_enter(L, world, &frame);
    kin_status status = kin_lua_protect(world, open_parts, world, options, 1);
    if (!kin_lua_leave_quietly(&frame) && status == KIN_OK) return true;
    detach(world);
    return false;
}

kin_lua_world *kin_lua_adopt_world(lua_State *L, kin_world *core, int options) {
    options = push_options(L, options);
    kin_lua_world *world = push_empty_world(L);
    add_to_world_list(L);
    if (!attach(L, world, core, options)) lua_error(L);
    lua_remove(L, options);
    return world;
}

static int new_world(lua_State *L) {
    const int64_t max_limit = SIZE_MAX < (uint64_t)KIN_LUA_MAX_I64 ? (int64_t)SIZE_MAX : KIN_LUA_MAX_I64;
    lua_settop(L, 1);
    int options = push_options(L, 1);
    kin_world_desc desc = {
        .threads = (uint32_t)kin_lua_integer_option(L, options, "threads", 1, MAX_THREADS, 0),
        .memory_limit = (size_t)kin_lua_integer_option(L, options, "memory_limit", 1, max_limit, 0),
    };
    kin_lua_world *world = push_empty_world(L);
    add_to_world_list(L);
    kin_lua_box_of(world)->memory_limit = desc.memory_limit;
    kin_world *core;
    kin_status status = kin_world_new(&desc, &core);
    if (status != KIN_OK) kin_lua_error(L, "%s", kin_status_text(status));
    if (attach(L, world, core, options)) return 1;
    kin_world_free(core);
    return lua_error(L);
}

static void close_part(lua_State *L, void *context) {
    const kin_lua_part *part = context;
    part->close_world(L, lua_touserdata(L, 1));
}

void kin_lua_close(lua_State *L, kin_lua_world *world) {
    if (!world->core) return;
    kin_lua_check_idle(L, world);
    if (world->pinned) kin_lua_error(L, "not allowed inside a system, a hook or each");
    kin_lua_push_world(L, world);
    int self = lua_gettop(L);
    world->closing = true;

    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, world, &frame);
    for (const kin_lua_part *const *part = parts_end(world); part-- != kin_lua_box_of(world)->parts;)
        if ((*part)->close_world) kin_lua_protect(world, close_part, (void *)*part, self, 1);
    kin_status status = kin_world_close(core);
    bool failed = kin_lua_leave_quietly(&frame);

    char note[KIN_LUA_NOTE_SIZE];
    if (failed) kin_lua_name_hook(note, world, frame.type, frame.hook);
    kin_world_free(detach(world));
    for (kin_lua_slot slot = KIN_VAULT_DECLARED; slot <= KIN_VAULT_OBJECTS; slot++)
        kin_lua_empty_slot(world, slot);
    kin_lua_forget_fields(world, 0);
    if (failed) {
        kin_lua_push_noted_error(L, frame.error, note);
        lua_error(L);
    }
    if (status != KIN_OK) kin_lua_error(L, "%s", kin_status_text(status));
    lua_pop(L, 1);
}

static int world_close(lua_State *L) {
    kin_lua_world *world = kin_lua_check(L, 1, &kin_lua_world_class);
    if (world->hosted && world->core) kin_lua_error(L, "the host closes this world");
    kin_lua_close(L, world);
    return 0;
}

/*
 * Frees an unreachable world, unless another finalizer has resurrected the world and is using it. Lua calls the world's
 * own __gc only once, so in that case a new userdata, the sentinel, is stored in the world's anchor. The sentinel's
 * __gc calls this function again when the world is next unreachable.
 */
static int collect(lua_State *L, kin_lua_world *world) {
    if (world->core && (world->pinned || kin_lua_is_busy(L, world))) {
        *(kin_lua_world **)kin_lua_new(L, &sentinel_class, sizeof(kin_lua_world *), world) = world;
        kin_lua_pop_into_item(L, world, KIN_VAULT_ANCHOR, 0);
        return 0;
    }
    kin_world_free(detach(world));
    return 0;
}

static int world_gc(lua_State *L) {
    return collect(L, lua_touserdata(L, 1));
}

static int sentinel_gc(lua_State *L) {
    return collect(L, *(kin_lua_world **)lua_touserdata(L, 1));
}

/*
 * The finalizer of the list of worlds. It runs only when the Lua state closes, and after the worlds' finalizers, since
 * Lua finalizes newer objects first. It frees the worlds that remain: one whose callback is closing the state and will
 * never return, and any that a finalizer has made during the close.
 */
static int world_list_gc(lua_State *L) {
    lua_getiuservalue(L, 1, 1);
    if (!lua_istable(L, -1)) return 0;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        kin_lua_world *world = kin_lua_test_world(L, -2);
        if (world && !world->guest) kin_world_free(detach(world));
    }
    return 0;
}

static int world_to_string(lua_State *L) {
    const kin_lua_world *world = lua_touserdata(L, 1);
    lua_pushfstring(L, world->core ? "kin world: %p" : "kin world (closed)", (const void *)world);
    return 1;
}

static const luaL_Reg world_metamethods[] = {
    {"__gc", world_gc}, {"__close", world_close}, {"__tostring", world_to_string}, {NULL, NULL}};
static const luaL_Reg sentinel_metamethods[] = {{"__gc", sentinel_gc}, {NULL, NULL}};
static const luaL_Reg world_list_metamethods[] = {{"__gc", world_list_gc}, {NULL, NULL}};

const kin_lua_class kin_lua_world_class = {.name = "world", .metamethods = world_metamethods};
static const kin_lua_class sentinel_class = {.name = "sentinel", .metamethods = sentinel_metamethods};
static const kin_lua_class world_list_class = {.name = "roll of worlds", .metamethods = world_list_metamethods};

const luaL_Reg kin_lua_world_functions[] = {{"world", new_world}, {NULL, NULL}};
const luaL_Reg kin_lua_world_methods[] = {{"close", world_close}, {NULL, NULL}};
