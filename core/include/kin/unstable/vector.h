/*
 * The vector engine: what a function does to one entity, as a program of operations on columns. It processes up to
 * KIN_VECTOR_LANES slots at once, each of which is a lane. The engine never allocates, and no value can make it trap.
 * Not installed, and free to change.
 */
#ifndef KIN_UNSTABLE_VECTOR_H
#define KIN_UNSTABLE_VECTOR_H

#include "kin/unstable/cursor.h"
#include "kin/unstable/pure.h"
#include "kin/unstable/world_layout.h"

/* ---- Building ---- */

/*
 * A node is an expression that has a value in each lane. Building the same expression twice gives the same node, and so
 * does building two masks that are logically equivalent.
 */
typedef uint32_t kin_node;

enum {
    KIN_NODE_FALSE,
    KIN_NODE_TRUE
};

/* The type of a node. An F32 node is accepted wherever a float is, and is widened first. */
typedef enum kin_lane_type {
    KIN_LANE_MASK,
    KIN_LANE_F32,
    KIN_LANE_F64,
    KIN_LANE_I64
} kin_lane_type;

/* A value in one lane. A mask is stored as the integer 0 or 1. */
typedef union kin_lane_value {
    double real;
    int64_t integer;
} kin_lane_value;

/* Name, number of operands, type of the operands, type of the result. Integers wrap, and x / 0 is 0. */
#define KIN_VECTOR_OPS(X)                                                                                              \
    X(ADD, 2, F64, F64)                                                                                                \
    X(SUBTRACT, 2, F64, F64)                                                                                           \
    X(MULTIPLY, 2, F64, F64)                                                                                           \
    X(DIVIDE, 2, F64, F64)                                                                                             \
    X(MIN, 2, F64, F64) /* a < b ? a : b */                                                                            \
    X(MAX, 2, F64, F64) /* a > b ? a : b */                                                                            \
    X(NEGATE, 1, F64, F64)                                                                                             \
    X(ABS, 1, F64, F64)                                                                                                \
    X(SQRT, 1, F64, F64)                                                                                               \
    X(FLOOR, 1, F64, F64)                                                                                              \
    X(CEIL, 1, F64, F64)                                                                                               \
    X(NARROW, 1, F64, F32)                                                                                             \
    X(LESS, 2, F64, MASK)                                                                                              \
    X(LESS_EQUAL, 2, F64, MASK)                                                                                        \
    X(EQUAL, 2, F64, MASK)                                                                                             \
    X(SIN, 1, F64, F64) /* from here to EXPONENT: as in <math.h> */                                                    \
    X(COS, 1, F64, F64)                                                                                                \
    X(TAN, 1, F64, F64)                                                                                                \
    X(ASIN, 1, F64, F64)                                                                                               \
    X(ACOS, 1, F64, F64)                                                                                               \
    X(ATAN, 1, F64, F64)                                                                                               \
    X(SINH, 1, F64, F64)                                                                                               \
    X(COSH, 1, F64, F64)                                                                                               \
    X(TANH, 1, F64, F64)                                                                                               \
    X(EXP, 1, F64, F64)                                                                                                \
    X(LOG, 1, F64, F64)                                                                                                \
    X(LOG2, 1, F64, F64)                                                                                               \
    X(LOG10, 1, F64, F64)                                                                                              \
    X(ATAN2, 2, F64, F64)                                                                                              \
    X(POW, 2, F64, F64)                                                                                                \
    X(FMOD, 2, F64, F64)                                                                                               \
    X(LDEXP, 2, F64, F64)                                                                                              \
    X(MANTISSA, 1, F64, F64)                                                                                           \
    X(EXPONENT, 1, F64, F64)                                                                                           \
    X(TO_INTEGER, 1, F64, I64) /* truncates; INT64_MIN if it does not fit */                                           \
    X(TO_REAL, 1, I64, F64)                                                                                            \
    X(INT_ADD, 2, I64, I64)                                                                                            \
    X(INT_SUBTRACT, 2, I64, I64)                                                                                       \
    X(INT_MULTIPLY, 2, I64, I64)                                                                                       \
    X(INT_DIVIDE, 2, I64, I64)    /* rounds down */                                                                    \
    X(INT_MODULO, 2, I64, I64)    /* has the sign of b */                                                              \
    X(INT_REMAINDER, 2, I64, I64) /* has the sign of a */                                                              \
    X(INT_AND, 2, I64, I64)                                                                                            \
    X(INT_OR, 2, I64, I64)                                                                                             \
    X(INT_XOR, 2, I64, I64)                                                                                            \
    X(INT_SHIFT, 2, I64, I64)  /* left, or right if b is negative; zeroes come in */                                   \
    X(INT_WRAP32, 1, I64, I64) /* the low 32 bits, signed */                                                           \
    X(INT_LESS, 2, I64, MASK)                                                                                          \
    X(INT_EQUAL, 2, I64, MASK)

#define KIN_VECTOR_ENUMERATOR(name, arity, operands, result) KIN_OP_##name,
typedef enum kin_vector_op {
    KIN_VECTOR_OPS(KIN_VECTOR_ENUMERATOR) KIN_OP_COUNT
} kin_vector_op;
#undef KIN_VECTOR_ENUMERATOR

/*
 * One scalar of each entity: a field, an element of a fixed array, or a single link's target. The field of a link is a
 * scalar of each record instead. For such a place, the number of a record stands wherever an entity would, and the
 * lane's own record is the one that its slot numbers.
 */
typedef struct kin_vector_place {
    uint32_t offset; /* the offset of slot 0's value from the start of a block */
    uint16_t stride;
    uint16_t type;
    kin_scalar scalar;
} kin_vector_place;

typedef struct kin_vector_builder kin_vector_builder;

enum {
    KIN_VECTOR_MAX_INPUTS = 1024,
    KIN_VECTOR_MAX_TOTALS = 32
};

/* Returns the size in bytes of a builder for `capacity` nodes, which must be a power of two and at least 64. */
size_t kin_vector_builder_size(uint32_t capacity);

/*
 * Creates a builder in the caller's memory, which is aligned to 8. Once the builder is full, calls return
 * KIN_NODE_FALSE and kin_vector_plan fails, so callers need to check only the result of kin_vector_plan.
 */
kin_vector_builder *kin_vector_builder_open(void *memory, uint32_t capacity);
bool kin_vector_is_full(const kin_vector_builder *builder);

/* Returns the number of nodes requested plus the operations on masks, as a measure of the time spent building. */
uint32_t kin_vector_work(const kin_vector_builder *builder);

/*
 * Declares that the nodes built from now on are needed only in the lanes where `mask` is true. Their values in other
 * lanes are unspecified. At first, nodes are needed in all lanes.
 */
void kin_vector_within(kin_vector_builder *builder, kin_node mask);

kin_node kin_vector_real(kin_vector_builder *builder, double value);
kin_node kin_vector_integer(kin_vector_builder *builder, int64_t value);

/*
 * Builds a node for `inputs[index]` of the kin_vector_run, which is a mask, F64 or I64 that is the same in all lanes.
 * `sample` is the input's current value. `exact` promises that an integer's magnitude will never exceed 2^53.
 */
kin_node kin_vector_input(kin_vector_builder *builder, uint32_t index, kin_lane_type type, kin_lane_value sample,
                          bool exact);

/* Builds a node that applies `op`. `b` is ignored if `op` has one operand. */
kin_node kin_vector_apply(kin_vector_builder *builder, kin_vector_op op, kin_node a, kin_node b);

enum {
    KIN_VECTOR_MAX_ARITY = 3
};

/* Builds a node that calls a function with floats. The function must outlast the program. */
kin_node kin_vector_call(kin_vector_builder *builder, const kin_pure_function *function, const kin_node *arguments);

/* Builds a node that is `a` in the mask's lanes and `b` in the others. Both must be masks, floats or integers. */
kin_node kin_vector_select(kin_vector_builder *builder, kin_node mask, kin_node a, kin_node b);

kin_node kin_vector_and(kin_vector_builder *builder, kin_node a, kin_node b);
kin_node kin_vector_or(kin_vector_builder *builder, kin_node a, kin_node b);
kin_node kin_vector_not(kin_vector_builder *builder, kin_node a);

/*
 * Returns whether a lane can be in both masks, and true if unsure. It builds nothing, so it works after planning too.
 */
bool kin_vector_overlap(kin_vector_builder *builder, kin_node a, kin_node b);

/* Returns a simple mask that agrees with `mask` in the lanes of `care`. */
kin_node kin_vector_simplify(kin_vector_builder *builder, kin_node mask, kin_node care);

/*
 * Pass this as the `entity` parameter of the functions below to mean the lane's own entity. Any other `entity` must be
 * an I64 node, whose values need not be valid ids.
 */
#define KIN_NODE_SELF KIN_NODE_FALSE

kin_node kin_vector_entity(kin_vector_builder *builder);

/* Builds a node for the entity id that the array `holders[index]` of the kin_vector_run has for the lane's slot. */
kin_node kin_vector_holder(kin_vector_builder *builder, uint32_t index);

/* Builds a node for the number of the record of the edge whose targets are `holders[index]`. */
kin_node kin_vector_passed_record(kin_vector_builder *builder, uint32_t index);

/*
 * Builds a node for the number of a link's record, which is negative where there is no such link. The type must have
 * fields. Neither id may be KIN_NODE_SELF. A target of 0 stands for whichever target a single link has.
 */
kin_node kin_vector_find_record(kin_vector_builder *builder, kin_type type, kin_node holder, kin_node target);

/* Builds a mask of the lanes where the entity is alive and has the type. Type 0 tests only that it is alive. */
kin_node kin_vector_has(kin_vector_builder *builder, kin_type type, kin_node entity);

/*
 * Builds a node that loads a value: a mask for a bool, and I64 for integers and entities. The value means nothing where
 * the entity lacks the type. A load from the lane's own entity sees earlier stores. A load from another entity does not
 * see that entity's stores while it is pending (see kin_vector_is_pending).
 */
kin_node kin_vector_load(kin_vector_builder *builder, kin_vector_place place, kin_node entity);

/*
 * Builds a mask of the lanes where `entity` is pending. An entity is pending if it is the entity of this lane or of an
 * earlier one, and the program's stores to it have not been written to memory yet.
 */
kin_node kin_vector_is_pending(kin_vector_builder *builder, kin_node entity);

/* Builds a mask of the lanes where a string field holds this text, which is copied. */
kin_node kin_vector_text_is(kin_vector_builder *builder, kin_vector_place place, kin_node entity, kin_text text);

/*
 * Builds a mask of the lanes where the entity has an object in this place for which the `is_true` callback of the
 * kin_vector_run returns true.
 */
kin_node kin_vector_object_is_true(kin_vector_builder *builder, kin_vector_place place, kin_node entity);

/*
 * Adds a store in the mask's lanes, whose entities must have the type. An integer must be within the range of
 * `place.scalar`. Every NaN is stored with the bits of C's NAN.
 */
void kin_vector_store(kin_vector_builder *builder, kin_vector_place place, kin_node value, kin_node mask);
bool kin_vector_stores(const kin_vector_builder *builder, kin_vector_place place);

/*
 * Builds an I64 node for the upper 64 bits of the next block of each lane's random stream. The streams have the `key`
 * of the kin_vector_run and the ids in the node `id`. The lanes of kin_vector_within draw, and so move on in their
 * streams.
 */
kin_node kin_vector_draw(kin_vector_builder *builder, kin_node id);

/* Builds a node for `bits` * `span` / 2^64, unsigned and rounded down. `bits` is from kin_vector_draw. */
kin_node kin_vector_scale_bits(kin_vector_builder *builder, kin_node bits, kin_node span);

/*
 * Ways to fold a value into a total. As in Lua 5.4, integers stay integers until they are combined with a float. The
 * last four differ in how they treat ties and NaN.
 */
typedef enum kin_fold {
    KIN_FOLD_ADD,
    KIN_FOLD_SUBTRACT,
    KIN_FOLD_TAKE_LESS,    /* value < total ? value : total */
    KIN_FOLD_TAKE_GREATER, /* value > total ? value : total */
    KIN_FOLD_KEEP_LESS,    /* total < value ? total : value */
    KIN_FOLD_KEEP_GREATER  /* total > value ? total : value */
} kin_fold;

/*
 * Folds a float or an integer into `totals[total]` of the kin_vector_run, in the mask's lanes. Lanes are folded in
 * order, and the folds of one lane happen in the order of the calls of this function.
 */
void kin_vector_fold(kin_vector_builder *builder, uint32_t total, kin_fold fold, kin_node value, kin_node mask);

/*
 * Adds an exit: kin_vector_span stops at the first lane where `mask` is true, and leaves that entity unchanged. A lane
 * that is in several masks takes the exit that was added first. `number` is the caller's id for the exit.
 */
void kin_vector_exit(kin_vector_builder *builder, kin_node mask, uint32_t number);

typedef struct kin_node_info {
    kin_lane_type type;
    bool uniform;          /* the same in all lanes */
    bool constant;         /* the same in all lanes and all runs */
    bool exact;            /* an integer whose magnitude never exceeds 2^53 */
    kin_lane_value sample; /* of a uniform node, given the inputs' samples */
} kin_node_info;

kin_node_info kin_vector_describe(const kin_vector_builder *builder, kin_node node);

/* Sets `used[index]` for each input that a uniform node depends on. */
void kin_vector_find_inputs(kin_vector_builder *builder, kin_node node, bool *used);

/*
 * A program holds no pointers into itself, so it can be copied. It is valid until a type that it names is declared
 * again.
 */
typedef struct kin_vector_program kin_vector_program;

/* Ends the building. Returns the program's size in bytes, or 0 if the builder is full. */
size_t kin_vector_plan(kin_vector_builder *builder);

/* After planning, sets `used[index]` for each input that the program reads. */
void kin_vector_find_planned_inputs(const kin_vector_builder *builder, bool *used);

#define KIN_VECTOR_DROPPED UINT32_MAX

/*
 * After planning, changes each input's index from `i` to `indices[i]`. If that is KIN_VECTOR_DROPPED, the program
 * always uses the `sample` that was given to kin_vector_input as the input's value.
 */
void kin_vector_renumber_inputs(kin_vector_builder *builder, const uint32_t *indices);

/* Writes the program into `memory`, which is aligned to 8 and has the size that kin_vector_plan returned. */
const kin_vector_program *kin_vector_emit(const kin_vector_builder *builder, void *memory);

/* ---- Running. Any thread may do this, with a scratch of its own. ---- */

/* The instruction sets that the kernels are built for. They all give the same results. */
typedef enum kin_vector_level {
    KIN_VECTOR_PORTABLE,
    KIN_VECTOR_AVX2,
    KIN_VECTOR_AVX512
} kin_vector_level;

/* Returns the highest level that the processor supports, along with all lower ones. This call is slow. */
kin_vector_level kin_vector_best_level(void);

typedef struct kin_vector_total {
    kin_lane_value value;
    bool is_real;
} kin_vector_total;

typedef struct kin_vector_run {
    const kin_vector_program *program;
    const kin_layout *layout;
    const kin_lane_value *inputs;
    kin_vector_total *totals;
    void *scratch; /* kin_vector_scratch_size bytes with any alignment, and any initialised content */
    kin_vector_level level;
    /*
     * The arrays that kin_vector_holder nodes read. Each is NULL, or has an entity id for every slot of the chunk that
     * is being run. They may change between spans.
     */
    const kin_entity *const *holders;
    size_t stride; /* that of the cursor; needed only by a program that was built with kin_vector_passed_record */
    /* Needed only by a program that was built with kin_vector_object_is_true. */
    bool (*is_true)(const void *context, kin_object object);
    const void *context;
    /* Needed only by a program that draws. `*has_drawn` is set once an entity that did not exit has drawn. */
    uint64_t key;
    bool *has_drawn;
} kin_vector_run;

size_t kin_vector_scratch_size(const kin_vector_program *program);

/* Returns whether the program reads the `holders` of its run. */
bool kin_vector_reads_holders(const kin_vector_program *program);

/* Computes the uniform nodes. Call it again after the inputs have changed, or another run has used the scratch. */
void kin_vector_start(const kin_vector_run *run);

/*
 * Runs the entities of a span whose index is at least `from` and below `to`, in order, up to the first that exits.
 * Returns that entity's index, or `to`. It may write the cells of entities that it does not run, storing the values
 * that they already have, so threads must not share a span. It computes KIN_VECTOR_LANES lanes at a time, and an exit
 * discards the results of the later lanes among those.
 */
uint32_t kin_vector_span(const kin_vector_run *run, const kin_span *span, uint32_t from, uint32_t to);

/* Returns the number of the exit at which kin_vector_span has just stopped. */
uint32_t kin_vector_last_exit(const kin_vector_run *run);

/*
 * Runs a span without changing anything, and adds 1 to `counts[number]` for each entity that would take the exit with
 * that `number`.
 */
void kin_vector_survey(const kin_vector_run *run, const kin_span *span, uint64_t *counts);

enum {
    KIN_VECTOR_LANES = 256
};

/* Returns whether the program stores to a field by which a row of the query other than the storing one may match. */
bool kin_vector_changes_matches(const kin_vector_program *program, const kin_query *query);

#endif
