/* Registers the overlay as a part of the binding, and builds native.ffi. On Lua 5.4 the part is empty. */
#define KIN_FFI_SHARED(name, ...) __VA_ARGS__ static const char declared_##name[] = #__VA_ARGS__;
#include "ffi/ffi.h"
#include "kin/unstable/permits.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/parts.h"
#include "lua/values.h"
#include "lua/vault.h"
#include "lua/world_object.h"

static const char table_key = 0;

static const kin_ffi_api api = {
    .time = kin_ffi_time,
    .random_float = kin_ffi_random_float,
    .random_integer = kin_ffi_random_integer,
    .renew = kin_ffi_renew,
    .destroy = kin_ffi_destroy,
    .resource = kin_ffi_resource,
    .set_number = kin_ffi_set_number,
    .add = kin_ffi_add,
    .remove = kin_ffi_remove,
    .link = kin_ffi_link,
    .related = kin_ffi_related,
    .targets = kin_ffi_targets,
    .spawn = kin_ffi_spawn,
    .spawn_staged = kin_ffi_spawn_staged,
    .set_staged = kin_ffi_set_staged,
    .assign_staged = kin_ffi_assign_staged,
    .assign_text = kin_ffi_assign_text,
    .still_valid = kin_ffi_still_valid,
    .list_call = kin_ffi_list_call,
    .buffer_call = kin_ffi_buffer_call,
    .refill = kin_ffi_refill,
    .fetch = kin_ffi_fetch,
    .locate_column = kin_ffi_locate_column,
    .record = kin_ffi_record,
    .record_number = kin_ffi_record_number,
    .column_id = kin_ffi_column_id,
    .find_text = kin_ffi_find_text,
    .find_number = kin_ffi_find_number,
    .find_near = kin_ffi_near,
    .find_within = kin_ffi_within,
    .find_nearest = kin_ffi_nearest,
    .skip_dead = kin_ffi_skip_dead,
    .find_edge = kin_ffi_find_edge,
    .list_edges = kin_ffi_list_edges,
    .skip_unlinked = kin_ffi_skip_unlinked,
    .edge_still_valid = kin_ffi_edge_still_valid,
    .relate_staged = kin_ffi_relate_staged,
};

static void set_constant(lua_State *L, const char *name, int64_t value) {
    kin_lua_push_integer(L, value);
    lua_setfield(L, -2, name);
}

/* Pushes the constants of the core's headers that the Lua side needs, with the scalars' names under their numbers. */
static void push_constants(lua_State *L) {
#define SET_CONSTANT(name) set_constant(L, #name, (int64_t)(name))
    lua_newtable(L);
    SET_CONSTANT(KIN_MAX_SLOTS);
    SET_CONSTANT(KIN_MAX_TYPES);
    SET_CONSTANT(KIN_CHUNK_BITS);
    SET_CONSTANT(KIN_CHUNK_SLOTS);
    SET_CONSTANT(KIN_ENTITY_LIMIT);
    SET_CONSTANT(KIN_STATE_DYING);
    SET_CONSTANT(KIN_STATE_SHIFT);
    SET_CONSTANT(KIN_BLOCK_HEADER);
    SET_CONSTANT(KIN_LUA_MAX_I64);
    SET_CONSTANT(KIN_MAY_READ_OTHERS);
    SET_CONSTANT(KIN_MAY_WRITE_OTHERS);
    SET_CONSTANT(KIN_MAY_READ_LINK_RECORDS);
    set_constant(L, "MAY_ASK_OTHERS", 1 << 2 * KIN_NO_ACCESS);
    SET_CONSTANT(KIN_U32);
    set_constant(L, "LIST_END", offsetof(kin_list, end));
    set_constant(L, "LIST_ITEMS", offsetof(kin_list, items));
    set_constant(L, "BUFFER_RECORDS", offsetof(kin_buffer, records));
    for (int scalar = KIN_F32; scalar <= KIN_ANY; scalar++) {
        lua_pushstring(L, kin_scalar_name((kin_scalar)scalar));
        lua_rawseti(L, -2, scalar);
    }
}

bool kin_ffi_push_callback(lua_State *L, const char *name) {
    int top = lua_gettop(L);
    bool found =
        lua_rawgetp(L, LUA_REGISTRYINDEX, &table_key) == LUA_TTABLE && lua_getfield(L, -1, name) == LUA_TFUNCTION;
    if (found) lua_replace(L, top + 1);
    lua_settop(L, top + found);
    return found;
}

/*
 * register_module(name): stores the calling module's main function in native.ffi.modules, from which it is copied to
 * the workers. It also makes errors skip that module's frames when they look for the caller's line.
 */
static int register_module(lua_State *L) {
    lua_Debug frame;
    if (!lua_isstring(L, 1) || !lua_getstack(L, 1, &frame)) return 0;
    lua_settop(L, 1);
    lua_getinfo(L, "f", &frame);
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 2);
    lua_rawset(L, lua_upvalueindex(1));
    lua_remove(L, 1);
    return kin_lua_hide_frames(L);
}

/*
 * The functions in native.ffi do not check their arguments, since only the overlay calls them. native.ffi.objects has
 * each world's table of objects, under its anchor's number, and native.ffi.methods its table of methods.
 */
void kin_ffi_open_glue(lua_State *L, int native) {
    static const luaL_Reg *const lists[] = {kin_ffi_ref_functions,  kin_ffi_call_functions,    kin_ffi_batch_functions,
                                            kin_ffi_view_functions, kin_ffi_command_functions, kin_ffi_key_functions,
                                            kin_ffi_grid_functions, kin_ffi_edge_functions};
    lua_newtable(L);
    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++)
        for (const luaL_Reg *entry = lists[i]; entry->name; entry++) {
            lua_pushcfunction(L, entry->func);
            lua_setfield(L, -2, entry->name);
        }
    lua_pushfstring(L, "%s %s", declared_types, declared_calls);
    lua_setfield(L, -2, "declarations");
    lua_pushlightuserdata(L, (void *)&api);
    lua_setfield(L, -2, "api");
    lua_pushlightuserdata(L, (void *)&kin_ffi_empty_block);
    lua_setfield(L, -2, "empty_block");
    push_constants(L);
    lua_setfield(L, -2, "constants");
    kin_ffi_open_stage(L);
    lua_setfield(L, -2, "staged");
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_setfield(L, -3, "modules");
    lua_pushcclosure(L, register_module, 1);
    lua_setfield(L, -2, "register_module");
    kin_lua_push_weak_table(L, "v");
    lua_setfield(L, -2, "objects");
    kin_lua_push_weak_table(L, "v");
    lua_setfield(L, -2, "methods");
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &table_key);
    lua_setfield(L, native, "ffi");
}

void kin_ffi_publish_slot(lua_State *L, kin_lua_world *world, int slot, const char *name) {
    (void)lua_rawgetp(L, LUA_REGISTRYINDEX, &table_key);
    (void)lua_getfield(L, -1, name);
    kin_lua_push_slot(L, world, slot);
    lua_rawseti(L, -2, kin_ffi_world_of(world)->anchor->number);
    lua_pop(L, 2);
}

static void open_module(lua_State *L, int native) {
    kin_ffi_open_glue(L, native);
    (void)lua_getfield(L, native, "methods");
    (void)lua_getfield(L, -1, "query");
    kin_ffi_replace_iter(L);
}

/*
 * Gives a new world an anchor if it can use the overlay. The callback `jit_status` exists only if the JIT was on when
 * kin was loaded. It is called because the JIT may have been turned off since.
 */
static void open_world(lua_State *L, kin_lua_world *world, int options) {
    (void)options;
    if (!world->compile || !kin_ffi_push_callback(L, "jit_status")) return;
    lua_call(L, 0, 1);
    if (!lua_toboolean(L, -1)) return;
    kin_ffi_anchor_world(L, world);
    kin_ffi_publish_slot(L, world, KIN_VAULT_OBJECTS, "objects");
    kin_ffi_publish_slot(L, world, KIN_VAULT_METHODS, "methods");
}

const kin_lua_part kin_lua_part_ffi = {
    .order = 20,
    .state_size = sizeof(kin_ffi_world),
    .extension = KIN_LUAJIT ? "kin.ffi" : NULL,
    .open_module = KIN_LUAJIT ? open_module : NULL,
    .open_world = KIN_LUAJIT ? open_world : NULL,
    .scripts_ran = KIN_LUAJIT ? kin_ffi_forget_loops : NULL,
    .free_world = KIN_LUAJIT ? kin_ffi_release_world : NULL,
    .to_ref = KIN_LUAJIT ? kin_ffi_to_ref : NULL,
    .read_array = KIN_LUAJIT ? kin_ffi_read_array : NULL,
    .fill_entities = KIN_LUAJIT ? kin_ffi_fill_entities : NULL,
};
