/*
 * What C and LuaJIT's FFI both see. The compiler reads these declarations, and part.c hands their text to ffi.cdef.
 *
 * No call here can reach Lua, since a trace cannot be re-entered. Where one might, or where an error is due, it
 * changes nothing and answers KIN_FFI_DECLINED, and the overlay asks the C-API binding. Entities travel as doubles.
 */
#ifndef KIN_FFI_SHARED_H
#define KIN_FFI_SHARED_H

#include <stdint.h>

#ifndef KIN_FFI_SHARED
#define KIN_FFI_SHARED(...) __VA_ARGS__
#endif

/* clang-format off */
KIN_FFI_SHARED(
    enum { KIN_FFI_DECLINED, KIN_FFI_NIL, KIN_FFI_FALSE, KIN_FFI_TRUE, KIN_FFI_STALE };
    enum { KIN_FFI_OK = 1, KIN_FFI_EXISTS, KIN_FFI_MISSING };
    /* What refill returns in place of a count. The cursor then stands behind the last entity visited. */
    enum { KIN_FFI_END = 0, KIN_FFI_PAUSED = -1, KIN_FFI_GIVEN_UP = -2 };
    enum { KIN_FFI_MAX_ARGUMENTS = 16, KIN_FFI_BATCH_SIZE = 256, KIN_FFI_MAX_TARGETS = 256 };

    typedef struct kin_ffi_found {
        double number;
        intptr_t block;
    } kin_ffi_found;

    /* One serves all calls, a finalizer's too. So each call counts itself, and a reader can tell that it was alone. */
    typedef struct kin_ffi_ids {
        double calls;
        double items[KIN_FFI_MAX_TARGETS];
    } kin_ffi_ids;

    /* Matches that lie in one chunk, and that still match while `*epoch` equals `stamp`. */
    typedef struct kin_ffi_batch {
        union { const double *epoch; intptr_t epoch_address; };
        double stamp;
        int32_t next;
        int32_t count;
        kin_ffi_found found;
        intptr_t blocks[KIN_FFI_MAX_ARGUMENTS];
        double tags[KIN_FFI_MAX_ARGUMENTS];
        double entities[KIN_FFI_BATCH_SIZE];
    } kin_ffi_batch;

    /* Where an each_chunk column's cells are, while `run` holds `first_slot` and `count` and `*epoch` is `stamp`. */
    typedef struct kin_ffi_aim {
        const int32_t *run;
        const double *epoch;
        double stamp;
        intptr_t cells;
        int32_t first_slot;
        int32_t count;
    } kin_ffi_aim;

    /* A key stands for a type or a field, and a plan for a spawner's terms. They are userdata, as is each `void *`. */
    typedef struct kin_ffi_key kin_ffi_key;
    typedef struct kin_ffi_plan kin_ffi_plan;

    typedef struct kin_ffi_api {
        int (*alive)(void *world, double entity);
        int (*destroy)(void *world, double entity);
        int (*has)(kin_ffi_key *key, double entity);
        double (*get_number)(kin_ffi_key *key, double entity);
        int (*get_boolean)(kin_ffi_key *key, double entity);
        intptr_t (*get_block)(kin_ffi_key *key, double entity);
        int (*set_number)(kin_ffi_key *key, double entity, double value);
        int (*set_boolean)(kin_ffi_key *key, double entity, int value);
        int (*add)(kin_ffi_key *key, double entity);
        int (*remove)(kin_ffi_key *key, double entity);
        int (*link)(kin_ffi_key *key, double entity, double target, int how);
        int (*related)(kin_ffi_key *key, double entity, double target);
        int (*targets)(kin_ffi_key *key, double entity, kin_ffi_ids *targets);
        double (*spawn)(kin_ffi_plan *plan, const double *arguments);
        int (*still_valid)(const double *epoch, double stamp, intptr_t block, double entity, double tag);
        int (*refill)(kin_ffi_batch *batch, int visited);
        int (*fetch)(kin_ffi_batch *batch, int argument, double entity);
        int (*aim)(void *column, kin_ffi_aim *aim);
        int (*record)(void *buffer, int command, double entity, uint32_t type, double target);
        int (*record_number)(void *buffer, double entity, uint32_t field, double value);
        double (*column_id)(void *column, double position);
        int (*field_is_live)(void *handle);
        double (*list_length)(void *view);
        double (*list_at)(void *view, double position);
    } kin_ffi_api;

    /* The commands of `record`. */
    enum { KIN_FFI_DESTROY, KIN_FFI_ADD, KIN_FFI_REMOVE, KIN_FFI_RELATE, KIN_FFI_UNRELATE };

    /* The bits of `how`. With neither of the kinds, it takes both. */
    enum { KIN_FFI_UNLINK = 1, KIN_FFI_SINGLE = 2, KIN_FFI_LIST = 4 };
)
/* clang-format on */

#endif
