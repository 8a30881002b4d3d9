/* A planned program: its steps, and the kernels that run them. */
#ifndef KIN_VECTOR_PROGRAM_H
#define KIN_VECTOR_PROGRAM_H

#include <string.h>

#include "kin/unstable/link_records.h"
#include "kin/unstable/vector.h"

/* Kernels work on a group of lanes at a time, and skip the groups in which no lane is needed. */
enum {
    KIN_GROUP_LANES = 8,
    KIN_MASK_WORDS = KIN_VECTOR_LANES / 64
};

#define KIN_ALL_GROUPS UINT32_MAX

typedef union kin_mask {
    uint64_t words[KIN_MASK_WORDS];
    uint8_t groups[KIN_VECTOR_LANES / KIN_GROUP_LANES]; /* index it with KIN_GROUP */
} kin_mask;

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#define KIN_GROUP(group) ((group) ^ 7)
#else
#define KIN_GROUP(group) (group)
#endif

/* Runs its body with `lane` set to each lane of the mask, in order. */
#define KIN_FOR_LANES(lane, mask)                                                                                      \
    for (uint32_t word_ = 0; word_ < KIN_MASK_WORDS; word_++)                                                          \
        for (uint64_t bits_ = (mask)->words[word_], lane = 0;                                                          \
             bits_ && (lane = word_ * 64 + kin_lowest_bit(bits_), true); bits_ &= bits_ - 1)

/* The operations of steps and nodes besides those of kin_vector_op. Those before KIN_KERNEL_COUNT run as kernels. */
enum {
    KIN_OP_WIDEN = KIN_OP_COUNT,
    KIN_OP_MULTIPLY_ADD,      /* a + b * c, rounded twice */
    KIN_OP_MULTIPLY_SUBTRACT, /* a - b * c */
    KIN_OP_SELECT,            /* a in the lanes of the mask c, and otherwise b */
    KIN_OP_INT_SELECT,
    KIN_OP_NARROW_DOWN, /* to the nearest F32 that is not greater */
    KIN_OP_NARROW_UP,
    KIN_OP_RANDOM, /* the upper half of block a of the stream with the id b */
    KIN_OP_MULTIPLY_HIGH,
    /*
     * A load from a contiguous column of bools or narrow integers. For GET and PUT, a step's `form` is the column's
     * kin_scalar.
     */
    KIN_OP_GET,
    KIN_OP_PUT, /* a store to any contiguous column */
    KIN_KERNEL_COUNT,

    KIN_OP_CONSTANT = KIN_KERNEL_COUNT,
    KIN_OP_INPUT,
    KIN_OP_CHOOSE, /* the mask b in the lanes of a, and otherwise c */
    KIN_OP_WITHIN, /* the steps up to the next WITHIN are needed in the lanes of a */
    KIN_OP_ENTITY,
    KIN_OP_HAS,
    KIN_OP_IS_PENDING,
    KIN_OP_COLUMN, /* a load that reads the column in place */
    KIN_OP_HOLDER, /* reads in place the ids of the entities that hold an argument, from `run->holders` */
    KIN_OP_RECORD, /* the number of the record of the link from a to b */
    KIN_OP_LOAD,   /* loads an array's element, or another entity's cell */
    KIN_OP_CALL,   /* of a host's pure function, whose address is the step's value */
    KIN_OP_TEXT_IS,
    KIN_OP_OBJECT_IS_TRUE,
    KIN_OP_EXIT,
    KIN_OP_DRAWN, /* notes that the lanes of a draw a random number */
    KIN_OP_FOLD,  /* accumulates a into a total, in the lanes of b */
    KIN_OP_STORE, /* stores to an array's element; while building, to any place */
    KIN_OP_WRITE  /* only while building: a store of a in the lanes of b, after the write c */
};

/* The bits of a kernel's form, which say which of its operands and its result are F32. */
enum {
    KIN_FORM_A = 1,
    KIN_FORM_B = 2,
    KIN_FORM_C = 4,
    KIN_FORM_OUT = 8,
    KIN_FORM_COUNT = 16
};

/* The bytes that a uniform or a mask takes in the storage. */
enum {
    KIN_UNIFORM_SIZE = 64
};

/*
 * One instruction of a program. Each operand lies at an offset in an area. Area 0 is the storage, and each column that
 * is read in place is another area.
 */
typedef struct kin_step {
    uint8_t op;
    uint8_t form;
    uint8_t type; /* the lane type of the result, or of a fold's operand */
    uint8_t fold;
    /* Each operand's entry is ANDed with a lane's number to index that operand. It is 0 for a uniform operand. */
    uint8_t wrap[4];
    uint16_t areas[3];
    bool self;            /* whether the step concerns the lane's own entity, not the one in operand a */
    uint32_t operands[3]; /* offsets; an input step has the input's index here */
    uint32_t storage;     /* the offset of the result; for a column, its area */
    uint32_t idle;        /* how many following steps can be skipped while no lane is needed */
    kin_vector_place place;
    /*
     * Depending on `op`: an input's value when the program was built; the index of a total or exit; a holder's
     * `column << 32 | index`; or a text's `offset << 32 | length`.
     */
    kin_lane_value value;
} kin_step;

/*
 * The uniform steps come first, and the folds and stores last. After the steps come the constants, which are copied to
 * the start of the storage, and then the texts.
 */
struct kin_vector_program {
    uint32_t uniform_count;
    uint32_t first_effect;
    uint32_t step_count;
    uint32_t constants_size;
    uint32_t storage_size;
    uint32_t area_count;
    kin_step steps[];
};

static inline const void *kin_step_operand(const kin_step *step, const char *const *areas, int which) {
    return areas[step->areas[which]] + step->operands[which];
}

/* Fills a uniform's group of lanes, or all of a mask, with a value. */
static inline void kin_vector_spread(void *out, kin_lane_type type, kin_lane_value value) {
    if (type == KIN_LANE_MASK) value.integer = -(value.integer & 1);
    if (type == KIN_LANE_F32) {
        const float pair[] = {(float)value.real, (float)value.real};
        memcpy(&value, pair, sizeof value);
    }
    for (size_t at = 0; at < KIN_UNIFORM_SIZE; at += sizeof value)
        memcpy((char *)out + at, &value, sizeof value);
}

typedef struct kin_kernel_call {
    void *out;
    const void *operands[3];
    uint8_t wrap[4];
    uint32_t groups; /* a bit for each group that has a needed lane, and maybe for others */
    kin_mask needed;
    uint64_t key; /* for KIN_OP_RANDOM */
} kin_kernel_call;

typedef void (*kin_kernel)(const kin_kernel_call *call);

/* The kernels by operation and form. The entry is NULL for an operation that runs lane by lane. */
typedef struct kin_kernels {
    kin_kernel table[KIN_KERNEL_COUNT][KIN_FORM_COUNT];
} kin_kernels;

/* The kernels for each instruction set, or NULL if the compiler does not build for that set. */
extern const kin_kernels *const kin_vector_kernels_portable;
extern const kin_kernels *const kin_vector_kernels_avx2;
extern const kin_kernels *const kin_vector_kernels_avx512;

/* Runs an operation one lane at a time, if it has no kernel or its kernel skips some lanes (lane_by_lane.c). */
void kin_vector_lane_by_lane(uint32_t op, const kin_kernel_call *call);

void kin_vector_run_call(const kin_step *step, const kin_kernel_call *call);

static inline void kin_kernels_call(const kin_kernels *kernels, uint32_t op, uint32_t form,
                                    const kin_kernel_call *call) {
    kin_kernel kernel = kernels->table[op][form];
    if (kernel)
        kernel(call);
    else
        kin_vector_lane_by_lane(op, call);
}

static inline bool kin_mask_is_full(const kin_mask *mask) {
    uint64_t all = UINT64_MAX;
    for (int i = 0; i < KIN_MASK_WORDS; i++)
        all &= mask->words[i];
    return all == UINT64_MAX;
}

static inline int64_t kin_vector_truncate(double value) {
    return value >= -0x1p63 && value < 0x1p63 ? (int64_t)value : INT64_MIN;
}

/* Returns whether a place's cells are contiguous, as all are except the elements of arrays. */
static inline bool kin_place_is_plain(const kin_vector_place *place) {
    static const uint8_t sizes[] = {
        [KIN_F32] = 4, [KIN_F64] = 8, [KIN_I8] = 1,  [KIN_I16] = 2,  [KIN_I32] = 4,   [KIN_I64] = 8,
        [KIN_U8] = 1,  [KIN_U16] = 2, [KIN_U32] = 4, [KIN_BOOL] = 1, [KIN_ENTITY] = 8};
    return place->stride == sizes[place->scalar];
}

/* ---- Steps that read or write the world (cells.c). `first_slot` is the slot of lane 0. ---- */

void kin_vector_run_entity(const kin_layout *layout, uint32_t first_slot, const kin_kernel_call *call);
void kin_vector_run_has(const kin_layout *layout, uint32_t first_slot, const kin_step *step,
                        const kin_kernel_call *call);
void kin_vector_run_is_pending(uint32_t first_slot, const kin_mask *active, const kin_kernel_call *call);
void kin_vector_run_record(const kin_layout *layout, const kin_step *step, const kin_kernel_call *call);
void kin_vector_run_load(const kin_layout *layout, uint32_t first_slot, const kin_step *step,
                         const kin_kernel_call *call);
void kin_vector_run_text_is(const kin_layout *layout, uint32_t first_slot, const kin_step *step,
                            const kin_kernel_call *call, const char *texts);
void kin_vector_run_object_is_true(const kin_vector_run *run, uint32_t first_slot, const kin_step *step,
                                   const kin_kernel_call *call);
void kin_vector_run_store(const kin_layout *layout, uint32_t first_slot, const kin_step *step,
                          const kin_kernel_call *call);

/* Returns the store that a place lies in. A link's target comes first in its blocks, and its fields are in a pool. */
static inline const kin_store *kin_place_store(const kin_layout *layout, const kin_vector_place *place) {
    const kin_store *store = layout->stores[place->type];
    return store->pool && place->offset > KIN_BLOCK_HEADER ? &store->pool->store : store;
}

/* Returns the slot's cell, or NULL if its chunk has no block of the type. */
static inline char *kin_place_cell(const kin_layout *layout, const kin_vector_place *place, uint32_t slot) {
    kin_block *block = kin_store_block(kin_place_store(layout, place), kin_slot_chunk(slot));
    return block ? (char *)block + place->offset + (size_t)kin_slot_index(slot) * place->stride : NULL;
}

/* Runs `count` KIN_OP_FOLD steps that all accumulate into `total`, for the `active` lanes (totals.c). */
void kin_vector_run_folds(kin_vector_total *total, const kin_step *steps, uint32_t count, const char *const *areas,
                          const kin_mask *active);

#endif
