/* world:save, save_file, unload, load and load_file. */
#include "kin/unstable/platform.h"
#include "lua/arguments.h"
#include "lua/busy.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/handles.h"
#include "lua/objects.h"
#include "lua/parts.h"
#include "lua/scratch.h"
#include "lua/world_object.h"
#include "snapshot/transfer.h"
#include "systems/system_state.h"

#include <stdio.h>
#include <string.h>

enum {
    MESSAGE_SIZE = 2048
};

static void open_transfer(lua_State *L, kin_lua_world *world, kin_lua_transfer *transfer) {
    *transfer = (kin_lua_transfer){.world = world, .first = lua_gettop(L) + 1};
    lua_newtable(L);
    lua_newtable(L);
    lua_createtable(L, KIN_HELD_COUNT, 0);
}

static void push_result(lua_State *L, const kin_lua_transfer *transfer) {
    (void)lua_rawgeti(L, transfer->first + KIN_TRANSFER_HELD - 1, KIN_HELD_RESULT);
}

static const char *check_path(lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TSTRING || strlen(lua_tostring(L, index)) != lua_rawlen(L, index)) {
        kin_lua_expected(L, index, "a path");
    }
    return lua_tostring(L, index);
}

/* Returns nil and a message to Lua. The message is made printable, because it may quote a file's contents. */
static int fail(lua_State *L, const char *path, const char *problem) {
    char message[MESSAGE_SIZE];
    (void)snprintf(message, sizeof message, "%s%s%s", path ? path : "", path ? ": " : "", problem);
    kin_make_printable(message);
    lua_pushnil(L);
    lua_pushstring(L, message);
    return 2;
}

/* ---- Saving ---- */

static kin_save_desc read_scope(lua_State *L, int options) {
    static const char *const keys[] = {"cluster", "chunk", NULL};
    kin_lua_check_options(L, options, keys);
    int64_t cluster = kin_lua_integer_option(L, options, "cluster", 0, UINT32_MAX, -1);
    int64_t chunk = kin_lua_integer_option(L, options, "chunk", 1, KIN_MAX_CHUNKS, 0);
    if (cluster >= 0 && chunk) kin_lua_error(L, "give a cluster or a chunk, not both");
    if (chunk) return (kin_save_desc){.scope = KIN_SCOPE_CHUNK, .number = (uint32_t)chunk - 1};
    if (cluster >= 0) return (kin_save_desc){.scope = KIN_SCOPE_CLUSTER, .number = (uint32_t)cluster};
    return (kin_save_desc){.scope = KIN_SCOPE_WORLD};
}

/*
 * Completes the jobs before a save. The core would do so too, but only after `save` has read the systems' `self.saved`,
 * and completing a job can run hooks that change those tables. Completing the jobs here also gives their errors
 * tracebacks.
 */
static void complete_jobs(lua_State *L, kin_lua_world *world) {
    const kin_layout *layout = kin_layout_of(kin_lua_core(L, world));
    if (layout->hook_depth || layout->frozen || (layout->guard & KIN_GUARD_SEALED)) return;
    (void)lua_getfield(L, 1, "complete");
    lua_pushvalue(L, 1);
    lua_call(L, 1, 0);
}

static kin_object lend_saved_states(lua_State *L, kin_lua_world *world) {
    kin_lua_scratch scratch;
    kin_lua_scratch_open(L, world, &scratch);
    kin_lua_push_saved_states(L, world);
    lua_pushnil(L);
    if (!lua_next(L, -2)) return 0;
    lua_pop(L, 2);
    return kin_lua_lend(&scratch, lua_gettop(L));
}

static void keep_bytes(lua_State *L, void *context) {
    const kin_snapshot *snapshot = context;
    lua_pushlstring(L, (const char *)snapshot->bytes, snapshot->size);
    lua_rawseti(L, KIN_TRANSFER_HELD, KIN_HELD_RESULT);
}

static kin_status end_save(void *context, const kin_snapshot *snapshot) {
    const kin_lua_transfer *transfer = context;
    return kin_lua_protect(transfer->world, keep_bytes, (void *)snapshot, transfer->first, KIN_TRANSFER_SLOTS);
}

/* Returns the bytes, or writes them to `path` unless that is NULL. */
static int save(lua_State *L, kin_lua_world *world, const kin_save_desc *desc, const char *path, bool unload) {
    complete_jobs(L, world);
    kin_lua_transfer transfer;
    open_transfer(L, world, &transfer);
    kin_snapshot_host host = {.begin_save = kin_lua_begin_save,
                              .survey = kin_lua_survey_object,
                              .encode = kin_lua_encode,
                              .end_save = path ? NULL : end_save,
                              .state = desc->scope == KIN_SCOPE_WORLD ? lend_saved_states(L, world) : 0,
                              .context = &transfer};
    kin_snapshot snapshot = {0};
    kin_file_error error;
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, world, &frame);
    kin_status status = (unload ? kin_unload_with : kin_save_with)(core, desc, &host, &snapshot);
    bool written = path && status == KIN_OK && kin_file_replace(path, snapshot.bytes, snapshot.size, &error);
    kin_snapshot_free(core, &snapshot);
    kin_lua_finish(&frame, status, 0, 0);
    if (path && !written) return fail(L, NULL, error.message);
    if (path) {
        lua_pushboolean(L, true);
    } else {
        push_result(L, &transfer);
    }
    return 1;
}

static int world_save(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    lua_settop(L, 2);
    kin_save_desc desc = read_scope(L, 2);
    return save(L, world, &desc, NULL, false);
}

/* The functions that redirect a world's files, in the part's table. Each takes a path, and may give nil and why. */
enum {
    PLACE_OF_SAVE = 1,
    READ_SAVE
};

/* redirect_files(world, place_of_save, read_save), for kin.love. */
static int redirect_files(lua_State *L) {
    kin_lua_push_part_table(L, kin_lua_check_world(L, 1), KIN_LUA_PART_snapshot);
    for (int i = PLACE_OF_SAVE; i <= READ_SAVE; i++) {
        lua_pushvalue(L, 1 + i);
        lua_rawseti(L, -2, i);
    }
    return 0;
}

/*
 * If the world's files are redirected, calls one of those functions with the path at index 2, and leaves its two
 * results on top. Returns whether it did.
 */
static bool call_redirection(lua_State *L, kin_lua_world *world, int which) {
    kin_lua_push_part_table(L, world, KIN_LUA_PART_snapshot);
    if (lua_rawgeti(L, -1, which) == LUA_TNIL) return false;
    lua_pushvalue(L, 2);
    lua_call(L, 1, 2);
    return true;
}

static int world_save_file(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    lua_settop(L, 3);
    const char *path = check_path(L, 2);
    kin_save_desc desc = read_scope(L, 3);
    if (call_redirection(L, world, PLACE_OF_SAVE)) {
        if (lua_isnil(L, -2)) return 2;
        path = check_path(L, lua_gettop(L) - 1);
    }
    return save(L, world, &desc, path, false);
}

static int world_unload(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    lua_settop(L, 2);
    kin_save_desc desc = read_scope(L, 2);
    if (desc.scope == KIN_SCOPE_WORLD) kin_lua_error(L, "expected { cluster = n } or { chunk = n }");
    kin_lua_check_idle(L, world);
    return save(L, world, &desc, NULL, true);
}

/* ---- Loading ---- */

/*
 * After a load with `as_new`, maps each entity's id in the snapshot to its new id. The map is the caller's `ids` table
 * if there is one, and otherwise a new table.
 */
static void make_id_map(lua_State *L, void *context) {
    const kin_load_desc *desc = ((const kin_lua_transfer *)context)->desc;
    if (lua_rawgeti(L, KIN_TRANSFER_HELD, KIN_HELD_RESULT) == LUA_TNIL)
        lua_createtable(L, 0, (int)desc->old_ids->count);
    for (size_t i = 0; i < desc->old_ids->count; i++) {
        kin_lua_push_entity(L, desc->old_ids->ids[i]);
        kin_lua_push_entity(L, desc->new_ids->ids[i]);
        lua_rawset(L, -3);
    }
    lua_rawseti(L, KIN_TRANSFER_HELD, KIN_HELD_RESULT);
}

static kin_status added(void *context) {
    return kin_lua_transfer_run(context, make_id_map);
}

static kin_status load_bytes(kin_lua_transfer *transfer, const char *bytes, size_t size, kin_load_desc desc) {
    kin_world *core = transfer->world->core;
    kin_entities old_ids = {0}, new_ids = {0};
    desc.old_ids = &old_ids;
    desc.new_ids = &new_ids;
    transfer->desc = &desc;
    kin_snapshot_host host = {.begin_load = kin_lua_begin_load,
                              .decode = kin_lua_decode,
                              .replaced = kin_lua_restore_after_load,
                              .added = added,
                              .lends = true,
                              .context = transfer};
    kin_status status = kin_load_with(core, bytes, size, &desc, &host);
    transfer->desc = NULL;
    kin_entities_free(core, &old_ids);
    kin_entities_free(core, &new_ids);
    return status;
}

/* Raises for misuse and for errors in hooks. A fault in the snapshot is returned as nil and a message. */
static int report_load(kin_lua_frame *frame, kin_status status, const char *path) {
    lua_State *L = frame->L;
    if (status == KIN_ERR_HOOK || status == KIN_ERR_BUSY || status == KIN_ERR_SEALED || status == KIN_ERR_FROZEN) {
        kin_lua_finish(frame, status, 0, 0);
    }
    if (!kin_lua_leave_quietly(frame)) return fail(L, path, kin_world_error(frame->world->core, status));
    kin_lua_push_frame_error(frame);
    if (lua_type(L, -1) == LUA_TSTRING) return fail(L, path, lua_tostring(L, -1));
    lua_pushnil(L);
    lua_insert(L, -2);
    return 2;
}

/* Reads the `keep` option into `desc`. The list's memory is a userdata that this leaves on the stack. */
static void read_kept_types(lua_State *L, kin_lua_world *world, int options, kin_load_desc *desc) {
    if (!kin_lua_push_option(L, options, "keep", LUA_TTABLE)) return;
    int list = lua_gettop(L);
    size_t count = lua_rawlen(L, list), keys = 0;
    for (lua_pushnil(L); lua_next(L, list); lua_pop(L, 1))
        keys++;
    if (keys != count) kin_lua_error(L, "'keep' takes a list of types");
    kin_type *types = lua_newuserdatauv(L, count * sizeof *types, 0);
    for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
        (void)lua_rawgeti(L, list, (int)i + 1);
        types[i] = kin_lua_check_type(L, world, lua_gettop(L), KIN_LUA_ANY_KIND & ~KIN_LUA_LINK_KINDS)->type;
    }
    desc->keep = types;
    desc->keep_count = count;
}

/* Loads the string at stack index `bytes`, or the file `path` if that is 0. Messages name `path`, unless it is NULL. */
static int load(lua_State *L, kin_lua_world *world, const char *path, int bytes) {
    static const char *const keys[] = {"as_new", "ids", "skip_unknown", "keep", "enabled", NULL};
    kin_lua_check_options(L, 3, keys);
    kin_load_desc desc = {.as_new = kin_lua_boolean_option(L, 3, "as_new", false),
                          .skip_unknown = kin_lua_boolean_option(L, 3, "skip_unknown", false),
                          .enabled = kin_lua_boolean_option(L, 3, "enabled", false)};
    read_kept_types(L, world, 3, &desc);
    if (desc.as_new && (desc.enabled || desc.keep_count))
        kin_lua_error(L, "'%s' cannot be combined with 'as_new'", desc.enabled ? "enabled" : "keep");
    kin_lua_check_idle(L, world);
    kin_lua_transfer transfer;
    open_transfer(L, world, &transfer);
    if (kin_lua_push_option(L, 3, "ids", LUA_TTABLE)) {
        if (!desc.as_new) kin_lua_error(L, "'ids' needs 'as_new'");
        lua_rawseti(L, transfer.first + KIN_TRANSFER_HELD - 1, KIN_HELD_RESULT);
    }
    kin_lua_core(L, world);

    kin_file_contents file = {0};
    kin_file_error error;
    if (!bytes && !kin_file_read(path, &file, &error)) return fail(L, NULL, error.message);
    kin_lua_frame frame;
    kin_lua_enter(L, world, &frame);
    kin_status status = !bytes ? load_bytes(&transfer, file.bytes, file.size, desc)
                               : load_bytes(&transfer, lua_tostring(L, bytes), lua_rawlen(L, bytes), desc);
    kin_file_contents_free(&file);
    if (status != KIN_OK) return report_load(&frame, status, path);
    kin_lua_leave(&frame);
    if (desc.as_new) {
        push_result(L, &transfer);
    } else {
        lua_pushboolean(L, true);
    }
    return 1;
}

static int world_load(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    lua_settop(L, 3);
    if (lua_type(L, 2) != LUA_TSTRING) kin_lua_expected(L, 2, "a snapshot, which is a string");
    return load(L, world, NULL, 2);
}

static int world_load_file(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    lua_settop(L, 3);
    const char *path = check_path(L, 2);
    if (!call_redirection(L, world, READ_SAVE)) return load(L, world, path, 0);
    return lua_type(L, -2) == LUA_TSTRING ? load(L, world, path, lua_gettop(L) - 1) : 2;
}

static const luaL_Reg world_methods[] = {
    {"save", world_save}, {"save_file", world_save_file}, {"unload", world_unload},
    {"load", world_load}, {"load_file", world_load_file}, {NULL, NULL},
};

static void open_module(lua_State *L, int native) {
    lua_pushcfunction(L, redirect_files);
    lua_setfield(L, native, "redirect_files");
}

const kin_lua_part kin_lua_part_snapshot = {.open_module = open_module, .world_methods = world_methods};
