/*
 * Declarations that C and LuaJIT's FFI share. The C compiler reads them, and overlay.c hands their text to ffi.cdef.
 *
 * No call here may run Lua, since a trace cannot be re-entered. A call that would run Lua or raise an error declines:
 * it changes nothing and returns KIN_FFI_DECLINED, and the overlay then calls the C-API binding. Entities are passed as
 * doubles. So is a result that indexes a table: a trace assumes that an int's register has no upper bits set, which
 * the C compiler does not promise.
 */
#ifndef KIN_FFI_SHARED_H
#define KIN_FFI_SHARED_H

#include <stdint.h>

#ifndef KIN_FFI_SHARED
#define KIN_FFI_SHARED(name, ...) __VA_ARGS__
#endif

/* clang-format off */
KIN_FFI_SHARED(types,
    enum { KIN_FFI_DECLINED, KIN_FFI_FALSE, KIN_FFI_TRUE };
    enum { KIN_FFI_OK = 1, KIN_FFI_EXISTS, KIN_FFI_MISSING };
    /* refill returns these in place of a count. The cursor is then just past the last entity visited. */
    enum { KIN_FFI_END = 0, KIN_FFI_PAUSED = -1, KIN_FFI_GIVEN_UP = -2 };
    enum { KIN_FFI_MAX_ARGUMENTS = 16, KIN_FFI_BATCH_SIZE = 256 };

    /* A key's form says what its values are: a kin_scalar for a field that is not an array, or one of these. */
    enum { KIN_FFI_OBJECT = 16, KIN_FFI_LINK, KIN_FFI_TAG, KIN_FFI_ENUM, KIN_FFI_REF, KIN_FFI_OTHER };

    /*
     * These mirror the first members of kin_ffi_anchor, kin_layout, kin_store and kin_lua_access. They use signed
     * types, which traces handle best.
     */
    typedef struct kin_ffi_head {
        double epoch;
        int32_t session;
        int32_t number;
        const int64_t *assignments;
    } kin_ffi_head;

    typedef struct kin_ffi_layout {
        const int32_t *states;
        void *stores, *columns, *epoch;
        int32_t slot_count, type_count, column_count, guard, era;
    } kin_ffi_layout;

    typedef struct kin_ffi_store {
        const intptr_t *blocks;
        int32_t block_count, population, kind, revision;
    } kin_ffi_store;

    typedef struct kin_ffi_access {
        const void *guard;
        const uint8_t *permits;
        int32_t permit_count, current_count;
        const uint16_t *current_first; /* the first slot that the job's function is visiting, in 16-bit halves */
    } kin_ffi_access;

    /* This mirrors the first members of kin_lua_shared_array. */
    typedef struct kin_ffi_shared_array {
        void *cells;
        const int64_t *clock;
        int64_t stamp;
        int32_t length, scalar;
        uint8_t read_only;
    } kin_ffi_shared_array;

    /*
     * A key holds what calls need to know of a type, a field or just a world. Its `layout` and `store` may be read only
     * while the anchor's session equals the `session` of the world's own key. A key does not keep its world alive, so
     * the caller must.
     */
    typedef struct kin_ffi_key {
        union { const kin_ffi_head *anchor; intptr_t anchor_address; };
        const kin_ffi_layout *layout;
        const kin_ffi_store *store;
        const kin_ffi_store *pool; /* the records of a link type with fields */
        const kin_ffi_access *access;
        double tag;
        int32_t session, era, revision;
        int32_t form;
        int32_t offset; /* the byte offset of the type's or field's column in a block */
        int32_t reader; /* the index of the function that reads its values, in `readers` of kin.ffi.fields */
        int32_t asking_reader; /* like `reader`, for a worker's refs whose writes the binding must check */
        int32_t edge, asking_edge; /* the numbers of the ctypes of such a type's edge refs, or 0 */
        int32_t type, field;
        int32_t has_objects; /* whether the defaults of the type or its links include a Lua object */
        struct kin_lua_world *world;
    } kin_ffi_key;

    typedef struct kin_ffi_found {
        double number;
        intptr_t block;
        double source; /* this and `record` are of an edge */
        int32_t record;
    } kin_ffi_found;

    /* Rows of one span, and that still match while `*epoch` equals `stamp`. */
    typedef struct kin_ffi_batch {
        union { const double *epoch; intptr_t epoch_address; };
        double stamp;
        int32_t next;
        int32_t count;
        uint8_t reuses; /* whether `each` passes the same refs for all rows, where its function cannot keep them */
        /*
         * Points to the slot of the entity that a worker is visiting, which permit checks read. It is written in 16-bit
         * halves, because after a 32-bit store a trace would reload every 32-bit value.
         */
        uint16_t *current;
        uint16_t *position; /* where `each` notes the position of the row that it is running, for world:random */
        /* In a loop that tests a byte: a row still matches if it has `tested_value` at its index in `tested_cells`. */
        const uint8_t *tested_cells;
        uint8_t tested_value;
        kin_ffi_found found;
        intptr_t blocks[KIN_FFI_MAX_ARGUMENTS];
        double tags[KIN_FFI_MAX_ARGUMENTS];
        double entities[KIN_FFI_BATCH_SIZE];
    } kin_ffi_batch;

    /*
     * The address of the cells of an each_chunk column. `run` points to the first slot and the count of the run being
     * visited. `cells` is valid while those equal `first_slot` and `count`, and `*epoch` equals `stamp`.
     */
    typedef struct kin_ffi_location {
        const int32_t *run;
        const double *epoch;
        double stamp;
        intptr_t cells;
        int32_t first_slot;
        int32_t count;
    } kin_ffi_location;

    /*
     * The state of a loop over `count` items, each of two numbers, which were listed when the anchor's epoch was
     * `stamp`. `count` is -1 once the loop has ended. Lua passes it as a `state` or a `loop`.
     */
    typedef struct kin_ffi_loop {
        const kin_ffi_head *anchor;
        double stamp, next, count, capacity;
        /* Only a loop over links has these. `edge` is as in a key, and is -1 for any other loop. */
        const kin_ffi_store *pool;
        double holder, tag, edge;
        double items[];
    } kin_ffi_loop;

    /*
     * A plan lists the types and fields that a spawner sets. For the parameters `plan`, `column` and `buffer` below,
     * Lua passes a userdata, which the FFI converts to a pointer.
     */
    typedef struct kin_ffi_plan kin_ffi_plan;
)

/* The text has two parts, since C compilers need not accept a string of more than 4,095 bytes. */
KIN_FFI_SHARED(calls,
    typedef struct kin_ffi_api {
        int (*renew)(kin_ffi_key *key);
        int (*destroy)(kin_ffi_key *key, double entity);
        double (*resource)(kin_ffi_key *key, const char *name, int length);
        int (*set_number)(kin_ffi_key *key, double entity, double value);
        int (*add)(kin_ffi_key *key, double entity);
        int (*remove)(kin_ffi_key *key, double entity);
        int (*link)(kin_ffi_key *key, double entity, double target, int how);
        int (*related)(kin_ffi_key *key, double entity, double target);
        int (*targets)(kin_ffi_key *key, double entity, int room);
        double (*spawn)(kin_ffi_plan *plan, const double *arguments);
        double (*spawn_staged)(kin_ffi_key *key);
        int (*set_staged)(kin_ffi_key *key, double entity);
        int (*assign_staged)(const kin_ffi_head *anchor, void *cells, int at);
        int (*assign_text)(const kin_ffi_head *anchor, void *cells, int at, const char *bytes, int length);
        int (*still_valid)(const void *ref);
        double (*list_call)(const void *view, int call, double argument);
        int (*buffer_call)(const void *view, int call, double position);
        int (*refill)(kin_ffi_batch *batch, int visited);
        int (*fetch)(kin_ffi_batch *batch, int argument, int position);
        int (*locate_column)(void *column, kin_ffi_location *location);
        int (*record)(void *buffer, int command, double entity, uint32_t type, double target);
        int (*record_number)(void *buffer, double entity, uint32_t field, double value);
        double (*column_id)(void *column, double position);
        double (*find_text)(kin_ffi_key *key, const char *bytes, int length);
        double (*find_number)(kin_ffi_key *key, double value);
        int (*find_near)(void *grid, void *loop, double a, double b, double c, double d);
        int (*find_within)(void *grid, void *loop, double a, double b, double c, double d, double e, double f);
        int (*find_nearest)(void *grid, void *loop, double a, double b, double c, double d, double except);
        double (*skip_dead)(void *state);
        double (*find_edge)(kin_ffi_key *key, double entity, double target);
        int (*list_edges)(kin_ffi_key *key, double entity, int edge, void *loop);
        double (*skip_unlinked)(void *state);
        int (*edge_still_valid)(const void *ref);
        int (*relate_staged)(kin_ffi_key *key, double entity, double target);
        double (*time)(kin_ffi_key *key);
        double (*random_float)(kin_ffi_key *key);
        double (*random_integer)(kin_ffi_key *key, double low, double high);
    } kin_ffi_api;

    /* The commands of `record`. */
    enum { KIN_FFI_DESTROY, KIN_FFI_ADD, KIN_FFI_REMOVE, KIN_FFI_RELATE, KIN_FFI_UNRELATE };

    /* The calls of `list_call`, and of `buffer_call`. Those that change something start at KIN_FFI_CLEAR. */
    enum {
        KIN_FFI_AT, KIN_FFI_INDEX_OF, KIN_FFI_COPY, KIN_FFI_CLEAR, KIN_FFI_APPEND, KIN_FFI_REMOVE_ORDERED,
        KIN_FFI_REMOVE_SWAP, KIN_FFI_REMOVE_ORDERED_AT, KIN_FFI_REMOVE_SWAP_AT, KIN_FFI_INSERT
    };

    /* The roles of a cdata: a component's ref, a list's or buffer's view, an edge ref, a record, or an array's view. */
    enum { KIN_FFI_IS_REF, KIN_FFI_IS_VIEW, KIN_FFI_IS_EDGE, KIN_FFI_IS_RECORD, KIN_FFI_IS_ARRAY };

    /*
     * The bits of `link`'s parameter `how`. KIN_FFI_SINGLE accepts only a single link, and KIN_FFI_LIST only a list.
     * With neither, the call accepts both.
     */
    enum { KIN_FFI_UNLINK = 1, KIN_FFI_SINGLE = 2, KIN_FFI_LIST = 4 };
)
/* clang-format on */

#endif
