/* The vector engine against plain C, at every level that the processor runs. */
#include "kin/unstable/vector.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/test.h"

enum {
    COUNT = 700,
    CAPACITY = 1024
};
enum {
    F,
    G,
    D,
    E,
    I,
    J,
    SMALL,
    FLAG,
    NAME,
    ARRAY,
    FIELD_COUNT
};

/* COUNT entities in one chunk. `span` leaves some out, and `builder` is empty. */
typedef struct scene {
    kin_world *world;
    kin_type type;
    kin_field fields[FIELD_COUNT];
    kin_entity entities[COUNT];
    kin_span span;
    kin_test_random random;
    void *builder_memory, *program_memory;
    kin_vector_builder *builder;
    kin_vector_total totals[2];
    kin_lane_value inputs[2];
    kin_vector_run run;
} scene;

#define CELL(s, type, field, i)                                                                                        \
    (*(type *)kin_layout_cell(kin_layout_of((s)->world), (s)->entities[i],                                             \
                              &kin_layout_of((s)->world)->columns[(s)->fields[field]]))
#define FOR_LEVELS(level) for (kin_vector_level level = KIN_VECTOR_PORTABLE; level <= kin_vector_best_level(); level++)
#define FOR_ENTITIES(i) for (uint32_t i = 0; i < COUNT; i++)

static int set_up(void **state) {
    static const kin_field_desc fields[] = {
        {.name = "f", .scalar = KIN_F32},       {.name = "g", .scalar = KIN_F32},
        {.name = "d", .scalar = KIN_F64},       {.name = "e", .scalar = KIN_F64},
        {.name = "i", .scalar = KIN_I64},       {.name = "j", .scalar = KIN_I64},
        {.name = "small", .scalar = KIN_I8},    {.name = "flag", .scalar = KIN_BOOL},
        {.name = "name", .scalar = KIN_STRING}, {.name = "array", .scalar = KIN_F32, .length = 3}};
    scene *s = *state = calloc(1, sizeof *s);
    assert_int_equal(kin_world_new(NULL, &s->world), KIN_OK);
    assert_int_equal(
        kin_declare(s->world, &(kin_type_desc){.name = "T", .fields = fields, .field_count = FIELD_COUNT}, &s->type),
        KIN_OK);
    for (int i = 0; i < FIELD_COUNT; i++)
        s->fields[i] = kin_field_find(s->world, s->type, fields[i].name);
    assert_int_equal(kin_spawn_many(s->world, COUNT, &(kin_value){.type = s->type}, 1, 0, s->entities), KIN_OK);
    s->random = kin_test_random_new(7);
    s->span.chunk = kin_slot_chunk(kin_slot(s->entities[0]));
    FOR_ENTITIES(i) {
        assert_int_equal(kin_slot(s->entities[i]), s->span.chunk * KIN_CHUNK_SLOTS + i);
        /* The first block has gaps, the second is full, and the third has few lanes. */
        bool is_left_out =
            i < KIN_VECTOR_LANES ? i % 7 == 3 || (i > 100 && i < 140) : i >= 2 * KIN_VECTOR_LANES && i % 50 != 49;
        if (!is_left_out) s->span.mask[i / 64] |= UINT64_C(1) << i % 64;
    }
    s->builder_memory = malloc(kin_vector_builder_size(CAPACITY));
    s->builder = kin_vector_builder_open(s->builder_memory, CAPACITY);
    return 0;
}

static int tear_down(void **state) {
    scene *s = *state;
    kin_world_free(s->world);
    free(s->builder_memory);
    free(s->program_memory);
    free(s->run.scratch);
    free(s);
    return 0;
}

static bool matches(const scene *s, uint32_t i) {
    return kin_bit(s->span.mask, i);
}

static kin_vector_place place(const scene *s, int field) {
    const kin_column *column = &kin_layout_of(s->world)->columns[s->fields[field]];
    return (kin_vector_place){column->column, (uint16_t)column->size, (uint16_t)s->type, column->scalar};
}

static kin_node load(scene *s, int field) {
    return kin_vector_load(s->builder, place(s, field), KIN_NODE_SELF);
}

static void store(scene *s, int field, kin_node value) {
    kin_vector_store(s->builder, place(s, field), value, KIN_NODE_TRUE);
}

static kin_node apply(scene *s, kin_vector_op op, kin_node a, kin_node b) {
    return kin_vector_apply(s->builder, op, a, b);
}

/* Plans what has been built, and empties the builder. */
static void plan(scene *s) {
    size_t size = kin_vector_plan(s->builder);
    assert_true(size > 0);
    free(s->program_memory);
    free(s->run.scratch);
    s->program_memory = malloc(size);
    const kin_vector_program *program = kin_vector_emit(s->builder, s->program_memory);
    s->run = (kin_vector_run){.program = program,
                              .layout = kin_layout_of(s->world),
                              .inputs = s->inputs,
                              .totals = s->totals,
                              .scratch = calloc(1, kin_vector_scratch_size(program))};
    s->builder = kin_vector_builder_open(s->builder_memory, CAPACITY);
}

static uint32_t run(scene *s, kin_vector_level level, uint32_t from) {
    s->run.level = level;
    kin_vector_start(&s->run);
    return kin_vector_span(&s->run, &s->span, from, KIN_CHUNK_SLOTS);
}

static double random_real(scene *s) {
    static const double extremes[] = {0.0,     -0.0,   INFINITY, -INFINITY, NAN,    -NAN, 0x1p51,
                                      -0x1p52, 0x1p63, -0x1p63,  1e300,     5e-324, 2,    -0.5};
    if (kin_test_random_below(&s->random, 12) == 0)
        return extremes[kin_test_random_below(&s->random, sizeof extremes / sizeof *extremes)];
    return (kin_test_random_unit(&s->random) - 0.5) * 100;
}

static int64_t random_integer(scene *s) {
    static const int64_t extremes[] = {0, -1, 1, 63, 64, -64, INT64_MIN, INT64_MAX, (INT64_C(1) << 53) + 1};
    if (kin_test_random_below(&s->random, 4) == 0)
        return extremes[kin_test_random_below(&s->random, sizeof extremes / sizeof *extremes)];
    return (int64_t)(kin_test_random_next(&s->random) >> kin_test_random_below(&s->random, 64)) ^
           -(int64_t)kin_test_random_below(&s->random, 2);
}

static void scramble(scene *s) {
    FOR_ENTITIES(i) {
        CELL(s, float, F, i) = (float)random_real(s);
        CELL(s, float, G, i) = (float)random_real(s);
        CELL(s, double, D, i) = random_real(s);
        CELL(s, double, E, i) = random_real(s);
        CELL(s, int64_t, I, i) = random_integer(s);
        CELL(s, int64_t, J, i) = random_integer(s);
    }
}

static double read_real(scene *s, int field, uint32_t i) {
    return field <= G ? CELL(s, float, field, i) : CELL(s, double, field, i);
}

/* Asserts that the cell holds, bit for bit, what storing `expected` would leave in it. */
static void assert_holds(scene *s, int field, uint32_t i, double expected) {
    if (isnan(expected)) expected = NAN;
    float narrow = (float)expected;
    if (field <= G)
        assert_memory_equal(&CELL(s, float, field, i), &narrow, sizeof narrow);
    else
        assert_memory_equal(&CELL(s, double, field, i), &expected, sizeof expected);
}

enum {
    MULTIPLY_ADD = KIN_OP_COUNT,
    MULTIPLY_SUBTRACT,
    SELECT
};

static double expected_real(int op, double a, double b) {
    volatile double two = 2; /* volatile, or the compiler turns pow into a multiplication */
    switch (op) {
    case KIN_OP_ADD: return a + b;
    case KIN_OP_SUBTRACT: return a - b;
    case KIN_OP_MULTIPLY: return a * b;
    case KIN_OP_DIVIDE: return a / b;
    case KIN_OP_MIN: return a < b ? a : b;
    case KIN_OP_MAX: return a > b ? a : b;
    case KIN_OP_NEGATE: return -a;
    case KIN_OP_ABS: return fabs(a);
    case KIN_OP_SQRT: return sqrt(a);
    case KIN_OP_FLOOR: return floor(a);
    case KIN_OP_CEIL: return ceil(a);
    case KIN_OP_NARROW: return (float)a;
    case KIN_OP_LESS: return a < b;
    case KIN_OP_LESS_EQUAL: return a <= b;
    case KIN_OP_EQUAL: return a == b;
    case KIN_OP_POW: return pow(a, two);
    case KIN_OP_FMOD: return fmod(a, b);
    case MULTIPLY_ADD: return a + b * a;
    case MULTIPLY_SUBTRACT: return b - a * b;
    default: return a <= b ? b : a;
    }
}

static kin_node build_real(scene *s, int op, kin_node a, kin_node b) {
    if (op == MULTIPLY_ADD) return apply(s, KIN_OP_ADD, a, apply(s, KIN_OP_MULTIPLY, b, a));
    if (op == MULTIPLY_SUBTRACT) return apply(s, KIN_OP_SUBTRACT, b, apply(s, KIN_OP_MULTIPLY, a, b));
    if (op == SELECT) return kin_vector_select(s->builder, apply(s, KIN_OP_LESS_EQUAL, a, b), b, a);
    kin_node result = apply(s, (kin_vector_op)op, a, op == KIN_OP_POW ? kin_vector_real(s->builder, 2) : b);
    if (kin_vector_describe(s->builder, result).type != KIN_LANE_MASK) return result;
    return kin_vector_select(s->builder, result, kin_vector_real(s->builder, 1), kin_vector_real(s->builder, 0));
}

static void check_float_form(scene *s, int op, int first, int second, int out) {
    store(s, out, build_real(s, op, load(s, first), load(s, second)));
    plan(s);
    FOR_LEVELS(level) {
        double expected[COUNT], before[COUNT];
        scramble(s);
        FOR_ENTITIES(i) {
            expected[i] = expected_real(op, read_real(s, first, i), read_real(s, second, i));
            before[i] = read_real(s, out, i);
        }
        assert_int_equal(run(s, level, 0), KIN_CHUNK_SLOTS);
        FOR_ENTITIES(i) {
            if (matches(s, i))
                assert_holds(s, out, i, expected[i]);
            else
                assert_memory_equal(&(double){read_real(s, out, i)}, &before[i], sizeof(double));
        }
    }
}

static void float_operations_round_as_c_does(void **state) {
    for (int op = 0; op <= SELECT; op++) {
        if (op > KIN_OP_EQUAL && op < MULTIPLY_ADD && op != KIN_OP_POW && op != KIN_OP_FMOD) continue;
        for (int form = 0; form < 8; form++)
            check_float_form(*state, op, form & 1 ? F : D, form & 2 ? G : E, form & 4 ? F : E);
    }
}

/* The planner narrows a uniform operand to F32 where that cannot change the result. */
static void check_uniform_operand(scene *s, int op, double value, bool is_first) {
    kin_node uniform = kin_vector_real(s->builder, value), field = load(s, F);
    store(s, G, build_real(s, op, is_first ? uniform : field, is_first ? field : uniform));
    plan(s);
    FOR_LEVELS(level) {
        FOR_ENTITIES(i) {
            float nearby = i % 3 ? nextafterf((float)value, i % 3 == 1 ? INFINITY : -INFINITY) : (float)value;
            CELL(s, float, F, i) = i < 30 ? nearby : (float)random_real(s);
        }
        run(s, level, 0);
        FOR_ENTITIES(i) {
            double cell = CELL(s, float, F, i);
            if (matches(s, i))
                assert_holds(s, G, i, expected_real(op, is_first ? value : cell, is_first ? cell : value));
        }
    }
}

static void a_double_beside_a_float_keeps_its_digits(void **state) {
    static const double values[] = {0.1, -0.7, 3, -0.0, 1e300, -1e300, 1e-300, -1e-300, INFINITY, NAN};
    for (int op = 0; op <= SELECT; op++) {
        if (op > KIN_OP_EQUAL && op < MULTIPLY_ADD) continue;
        for (size_t i = 0; i < 2 * sizeof values / sizeof *values; i++)
            check_uniform_operand(*state, op, values[i / 2], i % 2);
    }
}

static int64_t expected_integer(kin_vector_op op, int64_t a, int64_t b, double real) {
    const uint64_t x = (uint64_t)a, y = (uint64_t)b;
    const bool traps = b == 0 || b == -1;
    const int64_t rest = traps ? 0 : a % b, step = rest != 0 && (a < 0) != (b < 0);
    switch (op) {
    case KIN_OP_TO_INTEGER: return fabs(real) < 0x1p63 ? (int64_t)real : INT64_MIN;
    case KIN_OP_INT_ADD: return (int64_t)(x + y);
    case KIN_OP_INT_SUBTRACT: return (int64_t)(x - y);
    case KIN_OP_INT_MULTIPLY: return (int64_t)(x * y);
    case KIN_OP_INT_DIVIDE: return traps ? (int64_t)(x * y) : a / b - step;
    case KIN_OP_INT_MODULO: return rest + step * b;
    case KIN_OP_INT_REMAINDER: return rest;
    case KIN_OP_INT_AND: return a & b;
    case KIN_OP_INT_OR: return a | b;
    case KIN_OP_INT_XOR: return a ^ b;
    case KIN_OP_INT_SHIFT: return b <= -64 || b >= 64 ? 0 : (int64_t)(b < 0 ? x >> -b : x << b);
    case KIN_OP_INT_WRAP32: return (int32_t)(uint32_t)x;
    case KIN_OP_INT_LESS: return a < b ? a : b;
    default: return a == b ? a : b;
    }
}

static void integer_operations_wrap_and_never_trap(void **state) {
    scene *s = *state;
    for (kin_vector_op op = KIN_OP_TO_INTEGER; op < KIN_OP_COUNT; op++) {
        kin_node result = apply(s, op, load(s, op == KIN_OP_TO_INTEGER ? D : I), load(s, J));
        if (op >= KIN_OP_INT_LESS) result = kin_vector_select(s->builder, result, load(s, I), load(s, J));
        store(s, op == KIN_OP_TO_REAL ? D : J, result);
        plan(s);
        FOR_LEVELS(level) {
            int64_t expected[COUNT];
            scramble(s);
            FOR_ENTITIES(i) {
                int64_t old = CELL(s, int64_t, J, i);
                bool changes = matches(s, i) && op != KIN_OP_TO_REAL;
                expected[i] = changes ? expected_integer(op, CELL(s, int64_t, I, i), old, CELL(s, double, D, i)) : old;
            }
            run(s, level, 0);
            FOR_ENTITIES(i) {
                assert_int_equal(CELL(s, int64_t, J, i), expected[i]);
                if (op == KIN_OP_TO_REAL && matches(s, i)) assert_holds(s, D, i, (double)CELL(s, int64_t, I, i));
            }
        }
    }
}

static void remainders_are_exact_on_either_side_of_a_multiple(void **state) {
    static const double divisors[] = {1, -360, 0.1F, 0.1, 6.283185307179586, 0x1p-1060, 1e308};
    scene *s = *state;
    store(s, D, apply(s, KIN_OP_FMOD, load(s, D), load(s, E)));
    plan(s);
    FOR_LEVELS(level) {
        double expected[COUNT];
        FOR_ENTITIES(i) {
            double divisor = CELL(s, double, E, i) = divisors[i / 100];
            double multiple = divisor * (double)(random_integer(s) % (INT64_C(1) << i % 30));
            CELL(s, double, D, i) = i % 3 ? nextafter(multiple, i % 3 == 1 ? INFINITY : -INFINITY) : multiple;
            expected[i] = fmod(CELL(s, double, D, i), divisor);
        }
        run(s, level, 0);
        FOR_ENTITIES(i) if (matches(s, i)) assert_holds(s, D, i, expected[i]);
    }
}

/* The column of field I is reused as storage for narrower integer types. */
#define CHECK_NARROW(scalar, cell)                                                                                     \
    FOR_LEVELS(level) {                                                                                                \
        cell before[COUNT], *cells = &CELL(s, cell, I, 0);                                                             \
        kin_vector_place narrow = {place(s, I).offset, sizeof(cell), (uint16_t)s->type, scalar};                       \
        kin_node old = kin_vector_load(s->builder, narrow, KIN_NODE_SELF);                                             \
        kin_vector_store(s->builder, narrow, load(s, J), KIN_NODE_TRUE);                                               \
        store(s, D, apply(s, KIN_OP_TO_REAL, old, 0));                                                                 \
        plan(s);                                                                                                       \
        scramble(s);                                                                                                   \
        memcpy(before, cells, sizeof before);                                                                          \
        FOR_ENTITIES(i) CELL(s, int64_t, J, i) = (int64_t)(cell)random_integer(s);                                     \
        run(s, level, 0);                                                                                              \
        FOR_ENTITIES(i) {                                                                                              \
            assert_true((int64_t)cells[i] == (matches(s, i) ? CELL(s, int64_t, J, i) : (int64_t)before[i]));           \
            if (matches(s, i)) assert_holds(s, D, i, before[i]);                                                       \
        }                                                                                                              \
    }

static void narrow_integers_keep_their_sign_and_their_neighbours(void **state) {
    scene *s = *state;
    CHECK_NARROW(KIN_I8, int8_t)
    CHECK_NARROW(KIN_I16, int16_t)
    CHECK_NARROW(KIN_I32, int32_t)
    CHECK_NARROW(KIN_U8, uint8_t)
    CHECK_NARROW(KIN_U16, uint16_t)
    CHECK_NARROW(KIN_U32, uint32_t)
}

static void loads_see_earlier_stores_and_swaps_work(void **state) {
    scene *s = *state;
    kin_node f = load(s, F), g = load(s, G), flag = load(s, FLAG);
    kin_vector_place element = place(s, ARRAY);
    element.offset += sizeof(float);
    store(s, F, g);
    store(s, G, f);
    kin_vector_store(s->builder, element, kin_vector_real(s->builder, 0.1), flag);
    store(s, D, apply(s, KIN_OP_ADD, load(s, F), kin_vector_load(s->builder, element, KIN_NODE_SELF)));
    store(s, FLAG, kin_vector_not(s->builder, flag));
    store(s, SMALL, apply(s, KIN_OP_INT_SUBTRACT, load(s, SMALL), kin_vector_integer(s->builder, 100)));
    plan(s);
    FOR_LEVELS(level) {
        FOR_ENTITIES(i) {
            CELL(s, float, F, i) = (float)i;
            CELL(s, float, G, i) = 1;
            CELL(s, bool, FLAG, i) = i % 3 == 0;
            CELL(s, int8_t, SMALL, i) = -5;
            (&CELL(s, float, ARRAY, i))[1] = 4;
        }
        run(s, level, 0);
        FOR_ENTITIES(i) {
            assert_int_equal(CELL(s, bool, FLAG, i), (i % 3 == 0) != matches(s, i));
            assert_int_equal(CELL(s, int8_t, SMALL, i), matches(s, i) ? -105 : -5);
            if (!matches(s, i)) continue;
            assert_holds(s, F, i, 1);
            assert_holds(s, G, i, i);
            assert_holds(s, D, i, 1.0 + (i % 3 == 0 ? 0.1F : 4));
        }
    }
}

static void an_exit_leaves_its_entity_and_those_after_it(void **state) {
    scene *s = *state;
    store(s, D, kin_vector_real(s->builder, 1));
    kin_vector_fold(s->builder, 0, KIN_FOLD_ADD, kin_vector_integer(s->builder, 1), KIN_NODE_TRUE);
    kin_vector_exit(s->builder, load(s, FLAG), 0);
    plan(s);
    static const uint32_t exits[] = {0, 63, 64, 256, 511, 699, KIN_CHUNK_SLOTS};
    CELL(s, bool, FLAG, 3) = true; /* this entity is not in the span */
    for (size_t k = 0; exits[k] < COUNT; k++)
        CELL(s, bool, FLAG, exits[k]) = true;
    FOR_LEVELS(level) {
        FOR_ENTITIES(i) CELL(s, double, D, i) = 0;
        s->totals[0] = (kin_vector_total){0};
        for (uint32_t k = 0; k < sizeof exits / sizeof *exits; k++) {
            assert_int_equal(run(s, level, k ? exits[k - 1] + 1 : 0), exits[k]);
            int64_t done = 0;
            FOR_ENTITIES(i) {
                bool is_done = matches(s, i) && i < exits[k] && !CELL(s, bool, FLAG, i);
                assert_holds(s, D, i, is_done);
                done += is_done;
            }
            assert_int_equal(s->totals[0].value.integer, done);
        }
    }
}

static void an_entity_takes_the_first_exit_that_it_meets(void **state) {
    scene *s = *state;
    store(s, D, kin_vector_real(s->builder, 1));
    kin_vector_exit(s->builder, load(s, FLAG), 2);
    kin_vector_exit(s->builder, load(s, FLAG), 0);
    kin_vector_exit(s->builder, apply(s, KIN_OP_INT_LESS, load(s, I), kin_vector_integer(s->builder, 0)), 1);
    plan(s);
    uint64_t expected[3] = {0};
    FOR_ENTITIES(i) {
        CELL(s, bool, FLAG, i) = i % 10 == 0;
        CELL(s, int64_t, I, i) = i % 4 == 0 ? -1 : 0;
        if (matches(s, i) && (i % 10 == 0 || i % 4 == 0)) expected[i % 10 == 0 ? 2 : 1]++;
    }
    uint64_t counts[3] = {0};
    kin_vector_start(&s->run);
    kin_vector_survey(&s->run, &s->span, counts);
    assert_memory_equal(counts, expected, sizeof counts);
    FOR_ENTITIES(i) assert_holds(s, D, i, 0);

    assert_int_equal(run(s, KIN_VECTOR_PORTABLE, 1), 4);
    assert_int_equal(kin_vector_last_exit(&s->run), 1);
    assert_int_equal(run(s, KIN_VECTOR_PORTABLE, 17), 20);
    assert_int_equal(kin_vector_last_exit(&s->run), 2);
}

static void a_holder_is_read_by_slot_index(void **state) {
    scene *s = *state;
    for (uint32_t index = 0; index < 2; index++) {
        const kin_node holder = kin_vector_holder(s->builder, index);
        store(s, index ? E : D,
              kin_vector_select(s->builder, kin_vector_has(s->builder, s->type, holder),
                                kin_vector_load(s->builder, place(s, F), holder), kin_vector_real(s->builder, -1)));
    }
    plan(s);
    kin_entity ids[KIN_CHUNK_SLOTS] = {0};
    FOR_ENTITIES(i) {
        CELL(s, float, F, i) = (float)i;
        ids[i] = i % 3 ? s->entities[COUNT - 1 - i] : 0;
    }
    s->run.holders = (const kin_entity *const[]){ids, NULL};
    run(s, KIN_VECTOR_PORTABLE, 0);
    FOR_ENTITIES(i) {
        if (!matches(s, i)) continue;
        assert_holds(s, D, i, i % 3 ? (double)(COUNT - 1 - i) : -1);
        assert_holds(s, E, i, -1);
    }
}

static void folds_go_in_entity_order(void **state) {
    scene *s = *state;
    kin_node scale = kin_vector_input(s->builder, 1, KIN_LANE_F64, (kin_lane_value){0}, false);
    kin_vector_fold(s->builder, 1, KIN_FOLD_ADD, apply(s, KIN_OP_MULTIPLY, load(s, D), scale), KIN_NODE_TRUE);
    kin_vector_fold(s->builder, 0, KIN_FOLD_TAKE_GREATER, load(s, I), KIN_NODE_TRUE);
    kin_vector_fold(s->builder, 1, KIN_FOLD_SUBTRACT, load(s, SMALL), load(s, FLAG));
    plan(s);
    double sum = 3;
    FOR_ENTITIES(i) {
        CELL(s, double, D, i) = 1.0 / (i + 1);
        CELL(s, int8_t, SMALL, i) = (int8_t)(i % 100);
        CELL(s, bool, FLAG, i) = i % 5 == 1;
        if (matches(s, i)) sum = sum + 1.0 / (i + 1) * 0.7 - (i % 5 == 1 ? i % 100 : 0);
    }
    CELL(s, int64_t, I, 501) = (INT64_C(1) << 53) + 1;
    s->inputs[1].real = 0.7;
    FOR_LEVELS(level) {
        s->totals[0] = (kin_vector_total){{.real = 0x1p53}, true};
        s->totals[1] = (kin_vector_total){{.integer = 3}, false};
        run(s, level, 0);
        assert_true(s->totals[1].is_real && s->totals[1].value.real == sum);
        assert_true(!s->totals[0].is_real && s->totals[0].value.integer == (INT64_C(1) << 53) + 1);
    }
}

static void lookups_take_any_id(void **state) {
    scene *s = *state;
    kin_node other = load(s, I), has = kin_vector_has(s->builder, s->type, other);
    kin_node is_orc = kin_vector_text_is(s->builder, place(s, NAME), other, (kin_text){"orc", 3});
    store(s, D,
          kin_vector_select(s->builder, has, kin_vector_load(s->builder, place(s, E), other),
                            kin_vector_real(s->builder, -1)));
    store(s, FLAG, kin_vector_and(s->builder, has, is_orc));
    store(s, J, kin_vector_entity(s->builder));
    plan(s);
    scramble(s);
    assert_int_equal(kin_set_field(s->world, s->entities[1], s->fields[NAME], &(kin_text){"orc", 3}, sizeof(kin_text)),
                     KIN_OK);
    assert_int_equal(kin_set_field(s->world, s->entities[3], s->fields[NAME], &(kin_text){"ore", 3}, sizeof(kin_text)),
                     KIN_OK);
    FOR_ENTITIES(i) {
        if (i % 2) CELL(s, int64_t, I, i) = (int64_t)s->entities[i % 10];
        if (i % 4 == 0) CELL(s, int64_t, I, i) = (int64_t)(s->entities[1] + KIN_MAX_SLOTS); /* a later version */
    }
    FOR_LEVELS(level) {
        run(s, level, 0);
        FOR_ENTITIES(i) {
            if (!matches(s, i)) continue;
            assert_holds(s, D, i, i % 2 ? CELL(s, double, E, i % 10) : -1);
            assert_int_equal(CELL(s, bool, FLAG, i), i % 10 == 1);
            assert_int_equal(CELL(s, int64_t, J, i), s->entities[i]);
        }
    }
}

static void a_lane_can_tell_that_a_store_is_pending(void **state) {
    scene *s = *state;
    kin_vector_exit(s->builder, kin_vector_is_pending(s->builder, load(s, I)), 0);
    plan(s);
    /*
     * The targets are a later entity, one that does not match, one in an earlier block, and one that was already
     * visited.
     */
    static const uint32_t targets[][2] = {{5, 6}, {8, 3}, {260, 200}, {270, 260}};
    FOR_ENTITIES(i) CELL(s, int64_t, I, i) = (int64_t)s->entities[3];
    for (size_t k = 0; k < sizeof targets / sizeof *targets; k++)
        CELL(s, int64_t, I, targets[k][0]) = (int64_t)s->entities[targets[k][1]];
    assert_int_equal(run(s, KIN_VECTOR_PORTABLE, 0), 270);
    assert_int_equal(run(s, KIN_VECTOR_PORTABLE, 261), KIN_CHUNK_SLOTS);
}

static void equivalent_masks_are_one_node(void **state) {
    scene *s = *state;
    kin_vector_builder *b = s->builder;
    kin_node p = load(s, FLAG), q = apply(s, KIN_OP_LESS, load(s, F), load(s, G)), not_q = kin_vector_not(b, q);
    assert_int_equal(kin_vector_or(b, kin_vector_and(b, p, q), kin_vector_and(b, not_q, p)), p);
    assert_int_equal(kin_vector_and(b, q, not_q), KIN_NODE_FALSE);
    assert_int_equal(kin_vector_not(b, kin_vector_or(b, p, q)), kin_vector_and(b, kin_vector_not(b, p), not_q));
    assert_int_equal(kin_vector_simplify(b, kin_vector_and(b, p, q), p), q);
}

static void uniform_nodes_know_their_value_and_inputs(void **state) {
    scene *s = *state;
    kin_node input = kin_vector_input(s->builder, 1, KIN_LANE_I64, (kin_lane_value){.integer = 6}, true);
    kin_node three = apply(s, KIN_OP_TO_INTEGER, apply(s, KIN_OP_SQRT, kin_vector_real(s->builder, 10), 0), 0);
    kin_node product = apply(s, KIN_OP_INT_MULTIPLY, input, three);
    kin_vector_input(s->builder, 0, KIN_LANE_F64, (kin_lane_value){0}, false);
    assert_int_equal(three, kin_vector_integer(s->builder, 3));
    kin_node_info info = kin_vector_describe(s->builder, product);
    assert_true(info.uniform && !info.constant && info.sample.integer == 18);
    bool used[2] = {false, false};
    kin_vector_find_inputs(s->builder, product, used);
    assert_true(!used[0] && used[1]);
}

static void a_full_builder_fails_at_the_end(void **state) {
    scene *s = *state;
    s->builder = kin_vector_builder_open(s->builder_memory, 64);
    for (int i = 0; i < 100; i++) {
        kin_node less = apply(s, KIN_OP_LESS, load(s, F), kin_vector_real(s->builder, i));
        kin_vector_store(s->builder, place(s, F), apply(s, KIN_OP_SIN, load(s, F), 0), less);
        kin_vector_exit(s->builder, kin_vector_text_is(s->builder, place(s, NAME), KIN_NODE_SELF, (kin_text){"abc", 3}),
                        0);
    }
    assert_true(kin_vector_is_full(s->builder));
    assert_int_equal(kin_vector_plan(s->builder), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(float_operations_round_as_c_does),
        TEST(a_double_beside_a_float_keeps_its_digits),
        TEST(integer_operations_wrap_and_never_trap),
        TEST(remainders_are_exact_on_either_side_of_a_multiple),
        TEST(narrow_integers_keep_their_sign_and_their_neighbours),
        TEST(loads_see_earlier_stores_and_swaps_work),
        TEST(an_exit_leaves_its_entity_and_those_after_it),
        TEST(an_entity_takes_the_first_exit_that_it_meets),
        TEST(a_holder_is_read_by_slot_index),
        TEST(folds_go_in_entity_order),
        TEST(lookups_take_any_id),
        TEST(a_lane_can_tell_that_a_store_is_pending),
        TEST(equivalent_masks_are_one_node),
        TEST(uniform_nodes_know_their_value_and_inputs),
        TEST(a_full_builder_fails_at_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
