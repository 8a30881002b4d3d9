/*
 * The C side of the overlay, which replaces refs and hot calls with FFI versions that LuaJIT can compile. Its Lua side
 * is lua/kin/ffi/. "The binding" below means the C-API binding, and an "ordinary" ref is one of its userdata. shared.h
 * says what it means for a call to decline.
 */
#ifndef KIN_FFI_FFI_H
#define KIN_FFI_FFI_H

#include "ffi/shared.h"
#include "kin/unstable/link_records.h"
#include "lua/handles.h"
#include "lua/objects.h"
#include "lua/refs.h"
#include "lua/world_object.h"
#include "queries/query_object.h"
#include "queries/tier.h"

/* ---- Anchors and refs (cdata_refs.c) ---- */

/*
 * An anchor leads a cdata ref to its world. Nothing tells C when such a ref is freed, so an anchor lasts as long as the
 * lua_State and is reused for one world after another. A ref's stamp is the anchor's epoch when the ref was made or
 * last checked. The epoch only grows, so the stamp also shows which world the ref is from.
 */
typedef struct kin_ffi_anchor {
    /*
     * The count starts at the bit pattern of the double 2^52, so adding 1 to `count` also adds 1 to `stamp`. Lua reads
     * the double, because reading a 64-bit integer would allocate a cdata.
     */
    union {
        uint64_t count;
        double stamp;
    } epoch;
    uint32_t session;            /* grows when the world closes or a task starts or ends, which outdates all keys */
    int32_t number;              /* its index in native.ffi.objects */
    const uint64_t *assignments; /* points to the world's `access.assignments` */
    kin_lua_world *world;        /* NULL while the anchor is free */
    lua_State *stage;            /* see staged.c */
    double world_start;          /* the epoch at which `world` got this anchor */
    double era_start;            /* the epoch at which kin_ffi_stamp first saw the era below */
    uint32_t era;
    kin_ffi_layout guest_layout; /* a worker's traces read this, as the main thread changes the core's layout */
    struct kin_ffi_anchor *next_free;
    struct kin_ffi_anchors *pool;
} kin_ffi_anchor;

/* The overlay's state in one world. */
typedef struct kin_ffi_world {
    kin_ffi_anchor *anchor; /* NULL if the world does not use the overlay */
} kin_ffi_world;

static inline kin_ffi_world *kin_ffi_world_of(const kin_lua_world *world) {
    return KIN_LUA_STATE(world, ffi);
}

/*
 * These functions give a world an anchor, and take it back. A guest's anchor has an epoch of its own, which grows when
 * a task starts or ends.
 */
void kin_ffi_anchor_world(lua_State *L, kin_lua_world *world);
void kin_ffi_release_world(kin_lua_world *world);

/* Returns the address of the anchor's epoch. LuaJIT's objects lie below 2^47, so a double holds it exactly. */
static inline double kin_ffi_epoch_address(const kin_lua_world *world) {
    return (double)(uintptr_t)&kin_ffi_world_of(world)->anchor->epoch;
}

/* Returns the stamp for a new ref, after bringing the anchor's era up to date. The world must be open. */
static inline double kin_ffi_stamp(const kin_lua_world *world) {
    kin_ffi_anchor *anchor = kin_ffi_world_of(world)->anchor;
    uint32_t era = kin_layout_of(world->core)->era;
    if (anchor->era != era) {
        anchor->era = era;
        anchor->era_start = anchor->epoch.stamp;
    }
    return anchor->epoch.stamp;
}

/* Returns the world that had the anchor when its epoch was `stamp`, or NULL if that world is closed. */
static inline kin_lua_world *kin_ffi_world_since(const void *head, double stamp) {
    const kin_ffi_anchor *anchor = head;
    return stamp >= anchor->world_start ? anchor->world : NULL;
}

/* Tests whether no load has replaced the open world's entities since its epoch was `stamp`. */
static inline bool kin_ffi_is_of_this_era(const kin_lua_world *world, double stamp) {
    kin_ffi_stamp(world);
    return stamp >= kin_ffi_world_of(world)->anchor->era_start;
}

/* Starts a loop whose first `count` items have been filled in. */
static inline void kin_ffi_start_loop(kin_ffi_loop *loop, const kin_lua_world *world, size_t count) {
    loop->anchor = (const void *)kin_ffi_world_of(world)->anchor;
    loop->stamp = kin_ffi_stamp(world);
    loop->next = 0;
    loop->edge = -1;
    loop->count = (double)(int64_t)count;
}

/* Packs a type's id and its revision into one number, which the overlay calls a tag. */
static inline double kin_ffi_tag(const kin_lua_handle *type) {
    return (double)((int64_t)type->store->revision * (KIN_MAX_TYPES + 1) + type->type);
}

/* Returns the tag of an argument's type, or 0 for a variable. */
static inline double kin_ffi_argument_tag(const kin_lua_argument *argument) {
    return argument->type ? kin_ffi_tag(argument->type) : 0;
}

/* Converts a number to an entity, which may be 0 or dead. Returns false if the number cannot be an id. */
static inline bool kin_ffi_to_entity(double number, kin_entity *entity) {
    if (!(number >= 0 && number < (double)KIN_ENTITY_LIMIT)) return false;
    *entity = (kin_entity)(int64_t)number;
    return (double)(int64_t)*entity == number;
}

/*
 * The struct that lua/kin/ffi/refs.lua declares for each layout. A ref is valid while the anchor's epoch equals its
 * stamp. Its tag holds its type and that type's revision.
 */
typedef struct kin_ffi_ref {
    kin_block *block;
    kin_ffi_anchor *anchor;
    double stamp;
    double entity;
    double tag;
    union {
        /* Only a buffer's records and array views have these two. */
        struct {
            double position; /* from 0 */
            uint64_t assignments;
        };
        /* Only an edge ref has these. Its `block` is that of the record. */
        struct {
            uint32_t record;
            uint32_t from_term; /* whether a query's term has passed the ref */
            double target;
        };
    };
} kin_ffi_ref;

static inline kin_type kin_ffi_type_of(const kin_ffi_ref *ref) {
    return (kin_type)((int64_t)ref->tag & KIN_MAX_TYPES);
}

/* Checks a ref whose stamp is old, and gives it a new stamp if it is still valid. Returns whether it is. */
int kin_ffi_still_valid(const void *cdata);
int kin_ffi_edge_still_valid(const void *cdata);

/* Returns whether the ref's world is open, its tag is current, and the main thread may use it without waiting. */
bool kin_ffi_is_usable(const kin_ffi_ref *ref);

/*
 * Fills in the type, entity and era of `ref` from a cdata, and pushes its world, which the cdata does not keep alive.
 * Returns false if the world is closed.
 */
bool kin_ffi_to_holder(lua_State *L, const kin_ffi_ref *from, kin_lua_ref *ref);

/*
 * If the value at `index` is a cdata ref or view, replaces it by the ordinary userdata and fills in `ref`. Returns true
 * only for a ref: a view is replaced too, but gives false.
 */
bool kin_ffi_to_ref(lua_State *L, int index, kin_lua_ref *ref);

/* Tests whether the values of this kind of type are refs or views, which have a ctype for each layout. */
static inline bool kin_ffi_has_refs(kin_kind kind) {
    return kind == KIN_COMPONENT || kind == KIN_BUFFER || kind == KIN_LINKS;
}

/*
 * Pushes the kin.ffi.Layout of a component, a buffer or a list, or else of a link type's edges. It is described in
 * lua/kin/ffi/accessors.lua.
 */
void kin_ffi_push_layout(lua_State *L, const kin_lua_handle *type, bool of_edges);

extern const luaL_Reg kin_ffi_ref_functions[];

/* ---- Keys (keys.c) ---- */

/*
 * A block in which no slot has the type. It is used where a chunk has no block, so that a trace needs only one branch
 * for all entities that lack a type.
 */
extern const kin_block kin_ffi_empty_block;

/*
 * Fills in the key of a handle, or of the world alone if `handle` is NULL. Returns false if the world is closed, or the
 * type or field is gone.
 */
bool kin_ffi_fill_key(kin_ffi_key *key, kin_lua_world *world, const kin_lua_handle *handle);

/*
 * Updates the era and session of a key that was filled in without a handle. Declines if the world is closed or its
 * layout has a guard bit set, as on the main thread while jobs run, and in a worker between jobs.
 */
int kin_ffi_renew(kin_ffi_key *key);

static inline const kin_store *kin_ffi_store_of(const kin_ffi_key *key) {
    return (const kin_store *)(const void *)key->store;
}

/*
 * Returns the key's core world. Returns NULL if the world is closed, if jobs are running, if the caller is itself a
 * job, or if the key's type has been declared again since the key was filled in.
 */
static inline kin_world *kin_ffi_core_for(const kin_ffi_key *key) {
    kin_world *core = key->world->core;
    bool usable = core && !*key->world->access.guard && kin_ffi_store_of(key)->revision == (uint32_t)key->revision;
    return usable ? core : NULL;
}

/* Tests whether a new link of the type copies a Lua object among the defaults of its fields, which may run Lua. */
static inline bool kin_ffi_links_hold_objects(const kin_store *store) {
    return store->pool && kin_lua_defaults_hold_objects(store->pool->record);
}

/* Returns the world at `index`, or NULL unless the value is an open world that uses the overlay. */
kin_lua_world *kin_ffi_to_world(lua_State *L, int index);

/* Returns the handle at `index`, or that of the type named there. Returns NULL unless it belongs to this world. */
const kin_lua_handle *kin_ffi_to_handle(lua_State *L, kin_lua_world *world, int index);

extern const luaL_Reg kin_ffi_key_functions[];

/* ---- Values that the FFI cannot pass (staged.c) ---- */

/* Makes the state's stage, which staged.c describes, and pushes the table through which Lua passes values to it. */
void kin_ffi_open_stage(lua_State *L);
lua_State *kin_ffi_stage_of(lua_State *L);

double kin_ffi_spawn_staged(kin_ffi_key *key);
int kin_ffi_set_staged(kin_ffi_key *key, double entity);
int kin_ffi_relate_staged(kin_ffi_key *key, double entity, double target);
int kin_ffi_assign_staged(const kin_ffi_head *anchor, void *cells, int at);
int kin_ffi_assign_text(const kin_ffi_head *anchor, void *cells, int at, const char *bytes, int length);

/*
 * Copies the first `end` items of a list, without its holes, into the staged table, whose array part must have room.
 * Returns false if no table is staged.
 */
bool kin_ffi_fill_staged(const kin_lua_world *world, const kin_entity *items, uint32_t end);

/* Inserts a record with the staged table's fields into the entity's buffer, at the 0-based `index`. */
int kin_ffi_insert_staged(kin_lua_world *world, kin_entity entity, kin_type buffer, size_t index);

/* ---- The methods of lists and buffers (lists.c) ---- */

double kin_ffi_list_call(const void *view, int call, double argument);
int kin_ffi_buffer_call(const void *view, int call, double position);

/* ---- Calls (world_calls.c) ---- */

int kin_ffi_destroy(kin_ffi_key *key, double entity);
double kin_ffi_resource(kin_ffi_key *key, const char *name, int length);
int kin_ffi_set_number(kin_ffi_key *key, double entity, double value);
int kin_ffi_add(kin_ffi_key *key, double entity);
int kin_ffi_remove(kin_ffi_key *key, double entity);
int kin_ffi_link(kin_ffi_key *key, double entity, double target, int how);
int kin_ffi_related(kin_ffi_key *key, double entity, double target);
int kin_ffi_targets(kin_ffi_key *key, double entity, int room);
double kin_ffi_spawn(kin_ffi_plan *plan, const double *arguments);

/* These do world:find. They return the entity, 0 if there is none, or -1 to decline. */
double kin_ffi_find_text(kin_ffi_key *key, const char *bytes, int length);
double kin_ffi_find_number(kin_ffi_key *key, double value);

extern const luaL_Reg kin_ffi_call_functions[];

/* ---- Grids (grid_calls.c) ---- */

/*
 * These take the numbers of the Lua method, and return how many entities they find, or -1 to decline. The first two
 * start the loop only if it has the capacity. kin_ffi_nearest puts what it finds in the loop's first item.
 */
int kin_ffi_near(void *grid, void *loop, double a, double b, double c, double d);
int kin_ffi_within(void *grid, void *loop, double a, double b, double c, double d, double e, double f);
int kin_ffi_nearest(void *userdata, void *found, double a, double b, double c, double d, double except);

/* Returns the index of the loop's next living entity, or its count at the end, or -1 if its world or job is gone. */
double kin_ffi_skip_dead(void *state);

extern const luaL_Reg kin_ffi_grid_functions[];

/* ---- The records of links (edge_calls.c) ---- */

/* Returns the number of the link's record, -1 if there is no such link, or -2 to decline. */
double kin_ffi_find_edge(kin_ffi_key *key, double entity, double target);

/*
 * Starts a loop whose items are the entity's targets and the numbers of their records. Returns the capacity that this
 * takes, and starts nothing if the loop has less. Returns -1 to decline.
 */
int kin_ffi_list_edges(kin_ffi_key *key, double entity, int edge, void *state);

/*
 * Returns the index of the loop's next target that is still linked, after renewing the number of its record. Returns
 * the loop's count at the end, or -1 to decline.
 */
double kin_ffi_skip_unlinked(void *state);

extern const luaL_Reg kin_ffi_edge_functions[];

/* ---- Command buffers (command_calls.c) ---- */

int kin_ffi_record(void *buffer, int command, double entity, uint32_t type, double target);
int kin_ffi_record_number(void *buffer, double entity, uint32_t field, double value);

extern const luaL_Reg kin_ffi_command_functions[];

/* ---- Batches (batches.c) ---- */

/*
 * A feed hands out a walk's rows in batches to a generated Lua loop. It pauses when jobs must be awaited. It gives up
 * if the world is closed, sealed or replaced by a load, or if an argument's type has been declared again.
 */
typedef struct kin_ffi_feed {
    const kin_lua_query *query;
    kin_rows *rows;
    const struct kin_lua_walk *walk;      /* of `each`; NULL for `iter` */
    double awaited;                       /* the stamp at which conflicting jobs were last awaited */
    int limit;                            /* the most rows in the next batch; small while the world keeps changing */
    int capacity;                         /* the allocated length of `batch.entities` */
    uint16_t indexes[KIN_FFI_BATCH_SIZE]; /* of the batch's rows in their span, if the rows are listed */
    kin_ffi_batch batch;
} kin_ffi_feed;

static inline kin_ffi_feed *kin_ffi_feed_of(kin_ffi_batch *batch) {
    return (kin_ffi_feed *)(void *)((char *)batch - offsetof(kin_ffi_feed, batch));
}

/* Tests whether the query's world uses the overlay, and a batch has room for the query's arguments. */
static inline bool kin_ffi_can_feed(const kin_lua_query *query) {
    return kin_ffi_world_of(query->world)->anchor && query->argument_count <= KIN_FFI_MAX_ARGUMENTS;
}

/* Returns the world's guard bits, or 0 in a worker, whose walk never waits for a job. */
static inline uint32_t kin_ffi_guard_of(const kin_lua_world *world) {
    return world->guest ? 0 : *world->access.guard;
}

void kin_ffi_feed_open(kin_ffi_feed *feed, const kin_lua_query *query, kin_rows *rows, int capacity);

/* Waits for the jobs that conflict with the query. It must not be called through the FFI. */
void kin_ffi_feed_await(kin_ffi_feed *feed);

/*
 * Advances past the `visited` rows of the batch, and fills it again. Returns the count of rows, or KIN_FFI_END,
 * KIN_FFI_PAUSED or KIN_FFI_GIVEN_UP.
 */
int kin_ffi_refill(kin_ffi_batch *batch, int visited);

/*
 * Looks up one of the query's arguments for an entity, and returns whether it is present. `batch->found.block` receives
 * the block that holds the value. `batch->found.number` receives a single link's target, an object's key in the world's
 * table of objects, or for any other kind the entity that holds the value. For an edge it receives the target.
 */
int kin_ffi_fetch(kin_ffi_batch *batch, int argument, int position);

/*
 * Pushes an array that describes the query's arguments to lua/kin/ffi/loops.lua. Bit i of `reusable` is set if the
 * walk's function cannot keep argument i, so that one ref can serve all rows.
 */
void kin_ffi_push_arguments(lua_State *L, const kin_lua_query *query, uint64_t reusable);

/* Tests whether the query's arguments still have these tags, as kin_ffi_tag gives them. */
bool kin_ffi_tags_match(const kin_lua_query *query, const double *tags);

extern const luaL_Reg kin_ffi_batch_functions[];

/* ---- each (loops.c) and iter (iterators.c) ---- */

extern const kin_tier kin_ffi_tier;
void kin_ffi_forget_loops(lua_State *L, kin_lua_world *world);

/* Replaces `iter` by the overlay's version, in the table of methods on top of the stack. */
void kin_ffi_replace_iter(lua_State *L);

/* ---- Columns (views.c) ---- */

/* Tests whether the number is a whole one from 1 to `count`. */
static inline bool kin_ffi_is_position(double position, size_t count) {
    return position >= 1 && position <= (double)count && (double)(uint32_t)position == position;
}

int kin_ffi_locate_column(void *column, kin_ffi_location *location);
double kin_ffi_column_id(void *column, double position);

extern const luaL_Reg kin_ffi_view_functions[];

/* ---- spawn_many (arrays.c) ---- */

bool kin_ffi_read_array(lua_State *L, kin_lua_world *world, int table, kin_scalar scalar, void *cells, size_t count);
bool kin_ffi_fill_entities(lua_State *L, kin_lua_world *world, const kin_entity *ids, size_t count);

/* ---- Workers (guests.c) ---- */

/*
 * Pushes the text of a chunk that holds the overlay's Lua modules. Returns false, and pushes nothing, if the overlay is
 * not installed.
 */
bool kin_ffi_push_modules(lua_State *L);

/*
 * Installs the overlay in a worker's state, from the text that kin_ffi_push_modules gave. Pops two tables: the guest's
 * methods and, on top, the metatable of a kin.array.
 */
void kin_ffi_open_guest(lua_State *L, kin_lua_world *guest, const char *modules, size_t size);

/*
 * Invalidates a guest's refs and keys when a task starts or ends. Unless `is_traced` is true, the overlay's calls then
 * go to the binding until this function is called again.
 */
void kin_ffi_change_task(kin_lua_world *guest, bool is_traced);

/* ---- The part (overlay.c) ---- */

/*
 * Builds the table native.ffi, where `native` is a stack index, and keeps it in the registry for kin_ffi_push_callback.
 */
void kin_ffi_open_glue(lua_State *L, int native);

/* Stores a table of the world's vault in the table `name` of native.ffi, under the number of the world's anchor. */
void kin_ffi_publish_slot(lua_State *L, kin_lua_world *world, int slot, const char *name);

/* Pushes a function that the Lua side has put in native.ffi, or returns false and pushes nothing. */
bool kin_ffi_push_callback(lua_State *L, const char *name);

/* This is the `wrap` of kin_lua_push_pure. */
static inline bool kin_ffi_push_pure_wrapper(lua_State *L) {
    return KIN_LUAJIT && kin_ffi_push_callback(L, "wrap_pure");
}

/* ---- world:time and world:random (time_calls.c) ---- */

/* An address in the calling function's C frame. A sanitizer may move local variables off the stack. */
#ifdef _MSC_VER
#define KIN_FFI_FRAME_ADDRESS() ((uintptr_t)_AddressOfReturnAddress())
#else
#define KIN_FFI_FRAME_ADDRESS() ((uintptr_t)__builtin_frame_address(0))
#endif

double kin_ffi_time(kin_ffi_key *key);
double kin_ffi_random_float(kin_ffi_key *key);
double kin_ffi_random_integer(kin_ffi_key *key, double low, double high);

#endif
