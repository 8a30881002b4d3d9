/* What the files of bindings/lua share among themselves. */
#ifndef KIN_LUA_INTERNALS_H
#define KIN_LUA_INTERNALS_H

#include "lua/access.h"
#include "lua/query.h"
#include "lua/refs.h"
#include "lua/values.h"
#include "kin/link.h"

/* Of `each`, and of callbacks. LuaJIT sets no limit of its own, and would run out of C stack. */
enum {
    KIN_LUA_MAX_NESTING = 100
};

/* For the body of a metamethod that does little else, where a call would be a large share of the cost. */
#ifdef __GNUC__
#define KIN_LUA_ALWAYS_INLINE __attribute__((always_inline)) inline
#else
#define KIN_LUA_ALWAYS_INLINE inline
#endif

/* ---- The vault ---- */

/* The stack of a world's vault. It must stay short enough for a new LuaJIT thread, which has room for 35 values. */
typedef enum kin_lua_slot {
    KIN_VAULT_WORLD = 1,
    KIN_VAULT_ANCHOR, /* the user value of the world and of all that belongs to it */
    KIN_VAULT_GATEWAY,
    KIN_VAULT_REF_METATABLE,
    KIN_VAULT_HANDLES,     /* type, or minus field -> handle; handle -> name */
    KIN_VAULT_DECLARED,    /* a type's name -> its options */
    KIN_VAULT_OPTIONS,     /* type -> the same, filled on demand */
    KIN_VAULT_OBSERVERS,   /* number -> hooks */
    KIN_VAULT_OVERWRITTEN, /* the metatable of refs to records with objects, weakly */
    KIN_VAULT_SHARED_REFS, /* the refs that can be handed out again */
    KIN_VAULT_OBJECTS,     /* object -> value, or the next free object */
    KIN_VAULT_LOANS,       /* loan -> a scratch's table, weakly */
    KIN_VAULT_TABLES,      /* empty tables for deep copies */
    KIN_VAULT_SHAPES,      /* a query's arguments -> its shape */
    KIN_VAULT_WALKERS,     /* the threads that have run `each`, weakly */
    KIN_VAULT_FIELDS,      /* type -> the table behind `Type.field` */
    KIN_VAULT_UNDO,        /* during a batch: a type's name -> its former options, or false */
    KIN_VAULT_SPANS,       /* memory for the next large cursor */
    KIN_VAULT_LASTING,     /* the table of the last lasting scratch */
    KIN_VAULT_REASONS,     /* the names of the reasons, in order */
    KIN_VAULT_TOP = KIN_VAULT_REASONS + KIN_CLOSED
} kin_lua_slot;

/* None of these allocates. */
static inline void kin_lua_push_slot(lua_State *L, const kin_lua_world *world, int slot) {
    lua_pushvalue(world->vault, slot);
    lua_xmove(world->vault, L, 1);
}

static inline void kin_lua_push_item(lua_State *L, const kin_lua_world *world, kin_lua_slot slot, int key) {
    (lua_rawgeti)(world->vault, slot, key);
    lua_xmove(world->vault, L, 1);
}

static inline void kin_lua_pop_into_slot(lua_State *L, const kin_lua_world *world, kin_lua_slot slot) {
    lua_xmove(L, world->vault, 1);
    lua_replace(world->vault, slot);
}

/* Empties the table at this index of the vault's stack. */
void kin_lua_empty_slot(const kin_lua_world *world, int slot);

/* Pops a value into a table of the vault. It may raise, but runs no finalizer. */
void kin_lua_pop_into_item(lua_State *L, const kin_lua_world *world, kin_lua_slot slot, int key);

/* ---- The world's userdata ---- */

/* Finds handles by the address of their userdata or of their interned name, which one API call gives. */
typedef struct kin_lua_cached {
    const void *key;
    kin_type owner;    /* of a field's name; otherwise 0 */
    uint32_t revision; /* equals the store's while the field is no array and lies where the rest says */
    kin_lua_handle *handle;
    const kin_store *store; /* NULL for a type */
    uint32_t offset;        /* of the first cell, from the start of a block or of a buffer's records */
    uint32_t stride;        /* from one cell to the next */
    uint8_t scalar;
    bool buffered;
} kin_lua_cached;

typedef struct kin_lua_cache {
    kin_lua_cached *entries;
    uint32_t mask;
    uint32_t count;
    kin_lua_cached none; /* what `entries` points to while it is empty */
} kin_lua_cache;

typedef struct kin_lua_call {
    kin_lua_body body;
    void *context;
} kin_lua_call;

typedef struct kin_lua_overwritten kin_lua_overwritten;

typedef struct kin_lua_box {
    kin_lua_world world;
    kin_lua_cache cache;
    kin_lua_call call;                /* what the gateway is about to run */
    kin_entities found;               /* kept here so that an error cannot leak it */
    lua_State *main_thread;           /* once it is among the walkers */
    kin_lua_overwritten *overwritten; /* NULL until there is any */
    uint32_t shared_refs;             /* how many have been kept or turned away */
    size_t memory_limit;
    int free_object;
    int object_capacity;
    int spare_tables;
    int table_batch;
    uint32_t last_loan;
    uint32_t last_shape;
    uint32_t walk_depth;                               /* of `each`; an error leaves it too high */
    const kin_lua_part *parts[KIN_LUA_PART_COUNT + 1]; /* in order */
} kin_lua_box;

static inline kin_lua_box *kin_lua_box_of(const kin_lua_world *world) {
    return (kin_lua_box *)world;
}

extern const kin_lua_class kin_lua_world_class;

static inline uintptr_t kin_lua_seal_for(const void *address) {
    return ((uintptr_t)address ^ (uintptr_t)&kin_lua_world_class) * (uintptr_t)UINT64_C(0x9e3779b97f4a7c15);
}

/* The open world that a method was called on. Only such a world bears the seal, so no stale copy of one exists. */
static inline kin_lua_world *kin_lua_self(lua_State *L) {
    kin_lua_world *world = lua_touserdata(L, 1);
    if (world && lua_rawlen(L, 1) >= sizeof(kin_lua_box) && world->seal == kin_lua_seal_for(world)) return world;
    return kin_lua_check_world(L, 1);
}

/* ---- Handles ---- */

static inline kin_lua_cached *kin_lua_cache_probe(const kin_lua_cache *cache, const void *key, kin_type owner) {
    uint32_t at = (uint32_t)((((uint64_t)(uintptr_t)key + owner) * UINT64_C(0x9e3779b97f4a7c15)) >> 40);
    for (;; at++) {
        kin_lua_cached *entry = &cache->entries[at & cache->mask];
        if ((entry->key == key && entry->owner == owner) || !entry->key) return entry;
    }
}

/* Empty unless the value is cached, as all are in a closed world. It moves when a handle is looked up anew. */
static inline kin_lua_cached *kin_lua_cache_entry(lua_State *L, const kin_lua_world *world, int index, kin_type owner) {
    return kin_lua_cache_probe(&kin_lua_box_of(world)->cache, lua_topointer(L, index), owner);
}

/* NULL unless it is cached. A field that it gives may be gone. */
static inline kin_lua_handle *kin_lua_cached_handle(lua_State *L, const kin_lua_world *world, int index,
                                                    kin_type owner) {
    return kin_lua_cache_entry(L, world, index, owner)->handle;
}

/* Notes where a field lies now, and returns whether it still exists, is no array, and is not kept from jobs. */
bool kin_lua_cache_refresh(kin_lua_cached *entry);

static inline bool kin_lua_is_scalar_entry(kin_lua_cached *entry) {
    return entry->store && (entry->revision == entry->store->revision || kin_lua_cache_refresh(entry));
}

/* Tells whether it is a component's number, boolean or entity. */
static inline bool kin_lua_is_plain_entry(kin_lua_cached *entry) {
    return kin_lua_is_scalar_entry(entry) && entry->scalar <= KIN_ENTITY && !entry->buffered;
}

/* The entry's field of a component in place; NULL for anything else, for an array, and if anything is in the way. */
static inline void *kin_lua_cached_cell(kin_lua_cached *entry, kin_entity entity, kin_access access) {
    if (!kin_lua_is_scalar_entry(entry) || entry->buffered) return NULL;
    char *block = (char *)kin_lua_find_block(entry->handle, entity, access);
    return block ? block + entry->offset + (size_t)kin_slot_index(kin_slot(entity)) * entry->stride : NULL;
}

/* Returns the field of a ref that the entry names, in place; NULL for an array, and unless nothing stands in the way.
 */
static KIN_LUA_ALWAYS_INLINE void *kin_lua_find_ref_cell(const kin_lua_ref *ref, kin_lua_cached *entry,
                                                         kin_access access) {
    if (!kin_lua_is_scalar_entry(entry)) return NULL;
    char *block = (char *)kin_lua_find_block(ref->type, ref->entity, access);
    if (!block || !kin_lua_is_fresh(ref)) return NULL;
    uint32_t slot = kin_slot(ref->entity);
    if (!entry->buffered) return block + entry->offset + (size_t)kin_slot_index(slot) * entry->stride;
    kin_buffer *buffer = *kin_block_buffer((kin_block *)(void *)block, slot);
    if (ref->position >= buffer->count) return NULL;
    return (char *)buffer->records + entry->offset + (size_t)ref->position * entry->stride;
}

/* Pushes the value of a field that is no array. */
static inline void kin_lua_push_scalar(lua_State *L, kin_lua_world *world, kin_scalar scalar, const void *cell) {
    if (scalar <= KIN_ENTITY)
        kin_lua_push_plain(L, scalar, cell);
    else if (scalar == KIN_STRING)
        kin_lua_push_text(L, *(const kin_text *)cell);
    else
        kin_lua_push_object(L, world, *(const kin_object *)cell);
}

/* Writes such a field, in a block that was found for writing. It returns false where the long way must be taken. */
static inline bool kin_lua_store_scalar(lua_State *L, const kin_lua_handle *handle, kin_scalar scalar, void *cell,
                                        int index) {
    if (scalar <= KIN_ENTITY) return kin_lua_to_plain(L, index, scalar, cell);
    if (scalar == KIN_STRING) return kin_lua_store_text(L, handle, cell, index);
    return kin_lua_store_object(L, handle->world, cell, index);
}

static inline bool kin_lua_store_cached(lua_State *L, kin_lua_cached *entry, kin_entity entity, int index) {
    void *cell = kin_lua_cached_cell(entry, entity, KIN_WRITE);
    return cell && kin_lua_store_scalar(L, entry->handle, entry->scalar, cell, index);
}

extern const kin_lua_class kin_lua_handle_class;

void kin_lua_cache_clear(kin_lua_world *world);

/* Makes `Type.field` look the type's fields up again, or those of all types for 0. It does not allocate. */
void kin_lua_forget_fields(const kin_lua_world *world, kin_type type);

/* Valid until the next declaration. */
static inline const kin_column *kin_lua_column(const kin_lua_handle *field) {
    return &kin_layout_of(field->world->core)->columns[field->field];
}

static inline bool kin_lua_is_plain(const kin_column *column) {
    return column->scalar <= KIN_ENTITY && column->length == 0;
}

/* kin_lua_check_handle and kin_lua_check_type, with the usual case inline. */
static inline kin_lua_handle *kin_lua_handle_of(lua_State *L, kin_lua_world *world, int index,
                                                const kin_lua_cached *entry) {
    kin_lua_handle *handle = entry->handle;
    if (handle && (!handle->field || kin_lua_column(handle)->live)) return handle;
    return kin_lua_check_handle(L, world, index);
}

static inline kin_lua_handle *kin_lua_handle_at(lua_State *L, kin_lua_world *world, int index) {
    return kin_lua_handle_of(L, world, index, kin_lua_cache_entry(L, world, index, 0));
}

static inline kin_lua_handle *kin_lua_type_at(lua_State *L, kin_lua_world *world, int index, unsigned kinds) {
    kin_lua_handle *handle = kin_lua_cached_handle(L, world, index, 0);
    if (handle && !handle->field && (kinds >> handle->kind & 1)) return handle;
    return kin_lua_check_type(L, world, index, kinds);
}

/* The field itself, or the one that has taken its name; an error if there is none. */
kin_lua_handle *kin_lua_current_field(lua_State *L, const kin_lua_handle *field);

/* Raises unless the world is open and the type or field exists. */
const kin_type_info *kin_lua_type_info(lua_State *L, const kin_lua_handle *type);
const kin_field_info *kin_lua_field_info(lua_State *L, const kin_lua_handle *field);

/* Raises for the key at `key`, which names none of the record's fields. `entity` may be 0. */
_Noreturn void kin_lua_no_field(lua_State *L, int key, const char *owner, const kin_record_info *info,
                                kin_entity entity);

/* kin_lua_check_field, with an entity for the error. */
kin_lua_handle *kin_lua_check_field_of(lua_State *L, const kin_lua_handle *type, int key, kin_entity entity);

/* ---- Classes, errors and parts ---- */

/* Pushes the class's metatable, or a new one for it. */
void kin_lua_push_metatable(lua_State *L, const kin_lua_class *of);
void kin_lua_push_new_metatable(lua_State *L, const kin_lua_class *of);

/* The class's name, if the value has one. */
const char *kin_lua_class_name(lua_State *L, int index);

/* The end of an __index metamethod: returns the method that the key at index 2 names, or raises. */
int kin_lua_index_method(lua_State *L, const kin_lua_class *of);

/* `mode` is a __mode. */
void kin_lua_push_weak_table(lua_State *L, const char *mode);

int kin_lua_hide_frames(lua_State *L);
void kin_lua_stay_resident(void);

/* Sees to it that closing the state frees every world that is made from now on (world.c). */
void kin_lua_open_roll(lua_State *L);

/* Writes "OWNER.FIELD of entity N". `field` may be NULL, and `entity` 0. */
enum {
    KIN_LUA_SUBJECT_SIZE = 2 * KIN_MAX_NAME_LENGTH + 64
};
void kin_lua_name_subject(char *subject, const char *owner, const char *field, kin_entity entity);

/* Raises "OWNER.FIELD of entity N takes WHAT, got ...". */
_Noreturn void kin_lua_takes(lua_State *L, int index, const char *owner, const char *field, kin_entity entity,
                             const char *what);

/* kin_lua_check_options with a test for further keys; `more(i)` is the i-th of them, or NULL. */
bool kin_lua_check_more_options(lua_State *L, int index, const char *const *keys, const char *(*more)(size_t));

/* The length of a table that has the keys 1..n and no others; otherwise SIZE_MAX. */
size_t kin_lua_array_length(lua_State *L, int index);

_Noreturn void kin_lua_bad_position(lua_State *L, int index, size_t count, const kin_lua_handle *of, kin_entity entity);

/* A 1-based index up to `count` as a 0-based one. `of` may be NULL, and `entity` 0. */
static inline size_t kin_lua_check_position(lua_State *L, int index, size_t count, const kin_lua_handle *of,
                                            kin_entity entity) {
    int64_t position;
    if (kin_lua_to_integer(L, index, &position) && (uint64_t)position - 1 < count) return (size_t)position - 1;
    kin_lua_bad_position(L, index, count, of, entity);
}

/* kin_lua_finish for calls that answer an entity or target that is gone with a result, not an error. */
static inline kin_status kin_lua_finish_trying(kin_lua_frame *frame, kin_status status, kin_type type,
                                               kin_entity entity) {
    bool gone = status >= KIN_ERR_DEAD && status <= KIN_ERR_TARGET_NOT_LOADED;
    kin_lua_finish(frame, gone ? KIN_OK : status, type, entity);
    return status;
}

/* Such a status as scripts know it: "ok", "already_exists", "not_exists", "not_loaded" or "not_actual". */
void kin_lua_push_status(lua_State *L, kin_status status);

/* By id, ending with NULL. */
extern const kin_lua_part *const kin_lua_parts[KIN_LUA_PART_COUNT + 1];

/* The same by `order`. */
void kin_lua_order_parts(const kin_lua_part **parts);

/* Loops over the parts of a world, in order. */
#define KIN_LUA_EACH_PART(world, part)                                                                                 \
    for (const kin_lua_part *part, *const *part##_at = kin_lua_box_of(world)->parts; (part = *part##_at); part##_at++)

/* ---- The gateway and hooks ---- */

void kin_lua_prepare_gateway(lua_State *L, kin_lua_world *world);

/*
 * The thread that a callback runs on, with room for `count` more values; NULL if there is no room.
 *
 * Lua 5.4 may run a finalizer when a call has to grow the stack, so there the gateway's own room is made too. LuaJIT
 * does not, but before September 2023 it raises where it should return 0: there a frame must have the room already.
 */
static inline lua_State *kin_lua_callback_thread(const kin_lua_world *world, int count) {
    lua_State *L = world->frame ? world->frame->L : world->spare;
    return lua_checkstack(L, KIN_LUAJIT ? count : count + LUA_MINSTACK + 1) ? L : NULL;
}

/* Returns whether it was running. Inside a finalizer it is not. */
static inline bool kin_lua_stop_collector(lua_State *L) {
    if (lua_gc(L, LUA_GCISRUNNING, 0) != 1) return false;
    lua_gc(L, LUA_GCSTOP, 0);
    return true;
}

/* Pushes a function that runs `body` and returns all that it leaves. Call it before any finalizer can run. */
void kin_lua_push_gateway(lua_State *L, kin_lua_world *world, kin_lua_call call);

/* Calls the function below `count` arguments on a callback's thread, and keeps its error. `hook` may be NULL. */
kin_status kin_lua_invoke(kin_lua_world *world, lua_State *L, int count, kin_type type, const char *hook);

/* The halves of kin_lua_push_frame_error, for a world that is freed between them. */
enum {
    KIN_LUA_NOTE_SIZE = KIN_MAX_NAME_LENGTH + 64
};
void kin_lua_name_hook(char *note, const kin_lua_world *world, kin_type type, const char *hook);
void kin_lua_push_noted_error(lua_State *L, int error, const char *note);

/* The keys of the options that are functions. A type's or an observer's table has each at its position too. */
typedef enum kin_lua_hook {
    KIN_LUA_ON_ADD = 1,
    KIN_LUA_ON_DELETE,
    KIN_LUA_COPY_TO,
    KIN_LUA_ON_LOAD,
    KIN_LUA_ON_UNLOAD,
    KIN_LUA_MIGRATE,
    KIN_LUA_ENCODE,
    KIN_LUA_DECODE
} kin_lua_hook;

/* Pushes the table of a type's functions, and points `desc` at those that are there. */
void kin_lua_read_hooks(lua_State *L, kin_lua_world *world, int options, kin_type_desc *desc);

/* ---- Values ---- */

static inline void kin_lua_check_revision(lua_State *L, const kin_lua_world *world, uint32_t revision) {
    if (world->revision == revision) return;
    kin_lua_core(L, world);
    kin_lua_error(L, "a finalizer or an __index declared a type again during this call");
}

/* Keeps the value at `index` alive with the scratch, and returns its number there. */
int kin_lua_scratch_keep(kin_lua_scratch *scratch, int index);

/* The string at `index`, which lasts as long as the scratch. */
kin_text kin_lua_scratch_text(kin_lua_scratch *scratch, int index);

void kin_lua_set_object_ops(kin_lua_world *world);

/* An object that the core can borrow during a frame of the calling function. The value must not be nil. */
kin_object kin_lua_lend_argument(int index);

/* The first gives NULL if there is no such field, and the second raises. */
const kin_field_info *kin_lua_find_field(const kin_record_info *info, const char *name, size_t length);
const kin_field_info *kin_lua_field_at(const kin_lua_scratch *scratch, int key, const char *owner,
                                       const kin_record_info *info);

/* Raises for a buffer's field, where one value on an entity is meant. */
static inline void kin_lua_check_stored(lua_State *L, const kin_lua_handle *field) {
    if (field->kind == KIN_BUFFER)
        kin_lua_error(L, "%s.%s is a field of a buffer; reach it through the buffer's view", field->owner->name,
                      field->name);
}

/* Raises for what world:get and world:set cannot reach: that, and an object in a job. */
static inline void kin_lua_check_reachable(lua_State *L, const kin_lua_handle *handle) {
    if (handle->field) kin_lua_check_stored(L, handle);
    if (handle->kind == KIN_OBJECT && handle->world->guest)
        kin_lua_error(L, "%s is an object, and those stay on the main thread", handle->name);
}

/* Raises unless the type or field can be added without a value. `entity` may be 0. */
void kin_lua_check_defaulted(lua_State *L, const kin_lua_handle *handle, kin_entity entity);

/* Sets the ids in the table on top. It may raise, but runs no finalizer. */
void kin_lua_fill_entities(lua_State *L, const kin_entity *ids, size_t count);

/* kin_lua_add_values for kin_spawn_many. */
void kin_lua_add_many_values(kin_lua_scratch *scratch, kin_lua_values *values, int index, size_t count);

/* Room for any plain value. */
typedef union kin_lua_plain {
    float f32;
    double f64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
} kin_lua_plain;

/* An object type's one column lies where a single link's does. */
static inline kin_object *kin_lua_object_cell(const kin_block *block, uint32_t slot) {
    return kin_block_target(block, slot);
}

/* ---- Queries ---- */

/* Pushes a userdata that holds an open cursor. The query's terms must outlast it. */
kin_cursor *kin_lua_push_cursor(lua_State *L, kin_lua_world *world, const kin_query *query);

static inline kin_entity kin_lua_next_match(lua_State *L, const kin_lua_world *world, kin_cursor *cursor) {
    kin_lua_core(L, world);
    return kin_cursor_next(cursor);
}

/* ---- What scripts call ---- */

extern const luaL_Reg kin_lua_world_functions[], kin_lua_term_functions[], kin_lua_ref_functions[];
extern const luaL_Reg kin_lua_entity_functions[];
extern const luaL_Reg kin_lua_world_methods[], kin_lua_declare_methods[], kin_lua_observe_methods[];
extern const luaL_Reg kin_lua_entity_methods[], kin_lua_spawn_methods[], kin_lua_link_methods[];
extern const luaL_Reg kin_lua_entity_reading_methods[], kin_lua_link_reading_methods[]; /* jobs have these too */
extern const luaL_Reg kin_lua_inspect_methods[], kin_lua_world_query_methods[];
extern const luaL_Reg kin_lua_query_methods[], kin_lua_chunk_methods[];

#endif
