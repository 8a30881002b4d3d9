/*
 * Converts each field of some entities into a short array of the wanted type, and then interleaves those arrays. Both
 * steps are simple loops that compilers vectorise.
 */
#include "query/gather_columns.h"

#include <inttypes.h>
#include <string.h>

#include "query/current_field.h"
#include "types/record_values.h"

/* Calls X(scalar, C type) for each numeric scalar. */
#define EACH_NUMBER(X)                                                                                                 \
    X(KIN_F32, float)                                                                                                  \
    X(KIN_F64, double)                                                                                                 \
    X(KIN_I8, int8_t)                                                                                                  \
    X(KIN_I16, int16_t)                                                                                                \
    X(KIN_I32, int32_t)                                                                                                \
    X(KIN_I64, int64_t)                                                                                                \
    X(KIN_U8, uint8_t)                                                                                                 \
    X(KIN_U16, uint16_t)                                                                                               \
    X(KIN_U32, uint32_t)

/* Room for one number of any type for each entity. */
typedef union lane {
#define MEMBER(scalar, T) T of_##T[KIN_GATHER_ROWS];
    EACH_NUMBER(MEMBER)
#undef MEMBER
} lane;

enum {
    LANE_GROUP = 4 /* how many lanes are interleaved at once */
};

static const struct {
    double low, high; /* `high` is the first number that is too large */
} integer_ranges[] = {[KIN_I8] = {-0x1p7, 0x1p7},    [KIN_I16] = {-0x1p15, 0x1p15}, [KIN_I32] = {-0x1p31, 0x1p31},
                      [KIN_I64] = {-0x1p63, 0x1p63}, [KIN_U8] = {0, 0x1p8},         [KIN_U16] = {0, 0x1p16},
                      [KIN_U32] = {0, 0x1p32}};

static bool is_float(kin_scalar scalar) {
    return scalar == KIN_F32 || scalar == KIN_F64;
}

static uint32_t element_count(const kin_column *column) {
    return column->length ? column->length : 1;
}

static uint32_t slot_at(kin_gather_rows rows, uint32_t index) {
    return rows.slots ? rows.slots[index] : rows.first_slot + index;
}

kin_status kin_gatherer_init(kin_gatherer *self, kin_world *world, const kin_gather_desc *desc) {
    if (!kin_scalar_is_number(desc->scalar) || (desc->capacity && !desc->numbers))
        return kin_fail(world, KIN_ERR_ARGUMENT, "gathering needs an array of a numeric type");
    if (!desc->fields || desc->field_count == 0 || desc->field_count > KIN_MAX_GATHER_FIELDS)
        return kin_fail(world, KIN_ERR_ARGUMENT, "gathering takes 1 to %d fields", KIN_MAX_GATHER_FIELDS);
    self->world = world;
    self->column_count = desc->field_count;
    self->scalar = desc->scalar;
    self->width = 0;
    self->next = desc->numbers;
    for (uint32_t i = 0; i < desc->field_count; i++) {
        kin_status status = kin_current_column(world, desc->fields[i], &self->columns[i]);
        if (status != KIN_OK) return status;
        if (!kin_scalar_is_number(self->columns[i]->scalar))
            return kin_fail_column(world, self->columns[i], "is not a number or an enum, so it cannot be gathered");
        self->width += element_count(self->columns[i]);
        kin_await(world, self->columns[i]->type, KIN_READ);
    }
    return KIN_OK;
}

/* ---- Reading and converting ---- */

#define PICK(T)                                                                                                        \
    for (uint32_t i = 0; i < rows.count; i++) {                                                                        \
        const uint32_t slot = slot_at(rows, i);                                                                        \
        const char *cell = kin_block_cell(blocks[kin_slot_chunk(slot)], column, slot);                                 \
        memcpy((char *)room + i * sizeof(T), cell + element * sizeof(T), sizeof(T));                                   \
    }

/* Returns an array of each entity's element of the column: the column itself if possible, and otherwise `room`. */
static const void *read_cells(const kin_column *column, uint32_t element, kin_gather_rows rows, lane *restrict room) {
    kin_block *const *blocks = column->store->blocks;
    if (!rows.slots && !column->length)
        return kin_block_cell(blocks[kin_slot_chunk(rows.first_slot)], column, rows.first_slot);
    switch (column->size / element_count(column)) {
    case sizeof(uint8_t): PICK(uint8_t) break;
    case sizeof(uint16_t): PICK(uint16_t) break;
    case sizeof(uint32_t): PICK(uint32_t) break;
    default: PICK(uint64_t) break;
    }
    return room;
}

static void to_doubles(double *restrict to, const void *restrict from, kin_scalar scalar, uint32_t count) {
    switch (scalar) {
#define CASE(scalar, T)                                                                                                \
    case scalar:                                                                                                       \
        for (uint32_t i = 0; i < count; i++)                                                                           \
            to[i] = (double)((const T *)from)[i];                                                                      \
        break;
        EACH_NUMBER(CASE)
#undef CASE
    default: break;
    }
}

/* An i64 is rounded to a double first, as it is when Lua assigns it. For other types the compiler skips that step. */
static void to_floats(float *restrict to, const void *restrict from, kin_scalar scalar, uint32_t count) {
    switch (scalar) {
#define CASE(scalar, T)                                                                                                \
    case scalar:                                                                                                       \
        for (uint32_t i = 0; i < count; i++)                                                                           \
            to[i] = sizeof(T) < sizeof(double) ? (float)((const T *)from)[i] : (float)(double)((const T *)from)[i];    \
        break;
        EACH_NUMBER(CASE)
#undef CASE
    default: break;
    }
}

static void from_doubles(lane *restrict to, kin_scalar scalar, const double *restrict from, uint32_t count) {
    switch (scalar) {
#define CASE(scalar, T)                                                                                                \
    case scalar:                                                                                                       \
        for (uint32_t i = 0; i < count; i++)                                                                           \
            to->of_##T[i] = (T)from[i];                                                                                \
        break;
        EACH_NUMBER(CASE)
#undef CASE
    default: break;
    }
}

/* Does what read_cells does, and converts the numbers to `scalar`, in which they fit. */
static const void *read_as(kin_scalar scalar, const kin_column *column, uint32_t element, kin_gather_rows rows,
                           lane *room) {
    if (column->scalar == scalar) return read_cells(column, element, rows, room);
    lane picked, wide;
    const void *cells = read_cells(column, element, rows, &picked);
    if (scalar == KIN_F32) {
        to_floats(room->of_float, cells, column->scalar, rows.count);
    } else {
        to_doubles(scalar == KIN_F64 ? room->of_double : wide.of_double, cells, column->scalar, rows.count);
        if (scalar != KIN_F64) from_doubles(room, scalar, wide.of_double, rows.count);
    }
    return room;
}

/* ---- Checking ---- */

bool kin_gatherer_may_not_fit(const kin_gatherer *self, const kin_column *column) {
    if (is_float(self->scalar)) return false;
    return is_float(column->scalar) || integer_ranges[column->scalar].low < integer_ranges[self->scalar].low ||
           integer_ranges[column->scalar].high > integer_ranges[self->scalar].high;
}

kin_status kin_gatherer_check(const kin_gatherer *self, const kin_column *column, kin_gather_rows rows) {
    kin_world *world = self->world;
    const kin_type_info *info = kin_type_describe(world, column->type);
    for (uint32_t i = 0; i < rows.count; i++) {
        if (kin_store_find(column->store, slot_at(rows, i))) continue;
        return kin_fail(world, KIN_ERR_FIELD, "entity %" PRIu64 " matches, but has no %s to gather",
                        kin_layout_entity(&world->layout, slot_at(rows, i)), info->name);
    }
    if (!kin_gatherer_may_not_fit(self, column)) return KIN_OK;
    const double low = integer_ranges[self->scalar].low, high = integer_ranges[self->scalar].high;
    for (uint32_t element = 0; element < element_count(column); element++) {
        lane room;
        const double *values = read_as(KIN_F64, column, element, rows, &room);
        for (uint32_t i = 0; i < rows.count; i++) {
            if (values[i] >= low && values[i] < high && values[i] == (double)(int64_t)values[i]) continue;
            return kin_fail(world, KIN_ERR_RANGE, "%s.%s of entity %" PRIu64 " does not fit an array of %s", info->name,
                            info->record.fields[column->index].name,
                            kin_layout_entity(&world->layout, slot_at(rows, i)), kin_scalar_name(self->scalar));
        }
    }
    return KIN_OK;
}

/* ---- Interleaving ---- */

/* Writes the first `used` lanes side by side, with `stride` numbers from one entity to the next. */
static inline void interleave_lanes(char *restrict to, const void *const *lanes, uint32_t used, size_t stride,
                                    size_t size, size_t count) {
    const char *restrict a = lanes[0], *restrict b = lanes[1], *restrict c = lanes[2], *restrict d = lanes[3];
    for (size_t i = 0; i < count; i++) {
        memcpy(to + i * stride * size, a + i * size, size);
        if (used > 1) memcpy(to + (i * stride + 1) * size, b + i * size, size);
        if (used > 2) memcpy(to + (i * stride + 2) * size, c + i * size, size);
        if (used > 3) memcpy(to + (i * stride + 3) * size, d + i * size, size);
    }
}

/* Calls interleave_lanes with constants, from which the compiler makes a loop for each shape. */
static void interleave(char *to, const void *const *lanes, uint32_t used, size_t stride, size_t size, size_t count) {
    if (stride == 1) {
        memcpy(to, lanes[0], count * size);
    } else if (size == sizeof(float) && stride == 2) {
        interleave_lanes(to, lanes, 2, 2, sizeof(float), count);
    } else if (size == sizeof(float) && stride == 3) {
        interleave_lanes(to, lanes, 3, 3, sizeof(float), count);
    } else if (size == sizeof(float) && stride == 4) {
        interleave_lanes(to, lanes, 4, 4, sizeof(float), count);
    } else if (size == sizeof(float)) {
        interleave_lanes(to, lanes, used, stride, sizeof(float), count);
    } else if (size == sizeof(double)) {
        interleave_lanes(to, lanes, used, stride, sizeof(double), count);
    } else if (size == sizeof(uint16_t)) {
        interleave_lanes(to, lanes, used, stride, sizeof(uint16_t), count);
    } else {
        interleave_lanes(to, lanes, used, stride, sizeof(uint8_t), count);
    }
}

void kin_gatherer_copy(kin_gatherer *self, kin_gather_rows rows) {
    const size_t size = kin_scalar_size(self->scalar);
    lane rooms[LANE_GROUP];
    const void *lanes[LANE_GROUP] = {0};
    uint32_t used = 0;
    size_t done = 0;
    for (uint32_t i = 0; i < self->column_count; i++) {
        for (uint32_t element = 0; element < element_count(self->columns[i]); element++) {
            lanes[used] = read_as(self->scalar, self->columns[i], element, rows, &rooms[used]);
            if (++used < LANE_GROUP && done + used < self->width) continue;
            interleave(self->next + done * size, lanes, used, self->width, size, rows.count);
            done += used;
            used = 0;
        }
    }
    self->next += rows.count * self->width * size;
}
