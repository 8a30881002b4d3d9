/* Notes where a grid's entities are, by a counting sort into buckets. */
#include "grids/grid_state.h"
#include "kin/jobs.h"
#include "query/scan.h"
#include "storage/ageing.h"
#include "types/record_values.h"

#include <math.h>
#include <string.h>

/* A dense grid has at most this many buckets for each point, and a hashed one has the second number. */
enum {
    DENSE_BUCKETS = 4,
    HASHED_BUCKETS = 2,
    EXTRA_BUCKETS = 2 * KIN_GRID_SEGMENT_CELLS,
    BATCH_SIZE = 256
};

/* Reads the matches' positions, a batch at a time. */
typedef struct reader {
    const kin_column *columns[KIN_GRID_AXES];
    uint32_t dimensions;
    KIN_ARRAY(kin_span) spans;
    size_t position; /* counts batches; each span has KIN_CHUNK_SLOTS / BATCH_SIZE of them */
    uint32_t count;
    uint32_t slots[BATCH_SIZE];
    double at[KIN_GRID_AXES][BATCH_SIZE];
} reader;

const kin_column *kin_grid_coordinate_column(const kin_world *world, kin_field field) {
    const kin_column *column = kin_field_column(world, field);
    const bool is_number = kin_scalar_is_number((kin_scalar)column->scalar) && !column->length && !column->enumeration;
    return column->live == KIN_COLUMN_STORED && is_number ? column : NULL;
}

static void read_axis(reader *self, uint32_t axis) {
    const kin_column *column = self->columns[axis];
    const void *cells = (const char *)kin_store_find(column->store, self->slots[0]) + column->column;
#define READ(scalar, T)                                                                                                \
    case scalar:                                                                                                       \
        for (uint32_t i = 0; i < self->count; i++)                                                                     \
            self->at[axis][i] = (double)((const T *)cells)[kin_slot_index(self->slots[i])];                            \
        break;
    switch (column->scalar) {
        READ(KIN_F32, float)
        READ(KIN_I8, int8_t)
        READ(KIN_I16, int16_t)
        READ(KIN_I32, int32_t)
        READ(KIN_I64, int64_t)
        READ(KIN_U8, uint8_t)
        READ(KIN_U16, uint16_t)
        READ(KIN_U32, uint32_t)
    default: READ(KIN_F64, double)
    }
}

/* Fills in the next batch that has any matches. At the end it returns false, and starts over. */
static bool read_batch(reader *self) {
    enum {
        BATCHES = KIN_CHUNK_SLOTS / BATCH_SIZE
    };
    uint32_t count = 0;
    for (; !count && self->position < self->spans.count * BATCHES; self->position++) {
        const kin_span *span = &self->spans.items[self->position / BATCHES];
        const uint32_t first = (uint32_t)(self->position % BATCHES) * BATCH_SIZE;
        for (uint32_t index = first; index < first + BATCH_SIZE; index += 64)
            for (uint64_t bits = span->mask[index / 64]; bits; bits &= bits - 1)
                self->slots[count++] = (span->chunk << KIN_CHUNK_BITS) + index + kin_lowest_bit(bits);
    }
    self->count = count;
    for (uint32_t axis = 0; count && axis < self->dimensions; axis++)
        read_axis(self, axis);
    if (!count) self->position = 0;
    return count > 0;
}

/* The z of a grid of two dimensions is always 0. */
static inline bool is_finite(const reader *self, uint32_t i) {
    return isfinite(self->at[0][i]) && isfinite(self->at[1][i]) && isfinite(self->at[2][i]);
}

/* Finds the box around the points, and chooses the buckets. Returns the number of points. */
static uint32_t measure(reader *self, double cell, kin_grid_cells *cells) {
    double low[KIN_GRID_AXES] = {INFINITY, INFINITY, INFINITY}, high[KIN_GRID_AXES] = {-INFINITY, -INFINITY, -INFINITY};
    uint32_t count = 0;
    while (read_batch(self)) {
        for (uint32_t i = 0; i < self->count; i++) {
            if (!is_finite(self, i)) continue;
            count++;
            for (uint32_t axis = 0; axis < KIN_GRID_AXES; axis++) {
                low[axis] = self->at[axis][i] < low[axis] ? self->at[axis][i] : low[axis];
                high[axis] = self->at[axis][i] > high[axis] ? self->at[axis][i] : high[axis];
            }
        }
    }
    *cells = (kin_grid_cells){.scale = 1 / cell};
    double extents[KIN_GRID_AXES];
    for (uint32_t axis = 0; axis < KIN_GRID_AXES; axis++) {
        cells->low[axis] = count ? low[axis] : 0;
        cells->high[axis] = count ? high[axis] : 0;
        cells->first[axis] = kin_grid_absolute_cell(cells->scale, cells->low[axis]);
        extents[axis] = floor((cells->high[axis] - cells->low[axis]) * cells->scale) + 1;
    }
    const double volume = extents[0] * extents[1] * extents[2];
    cells->is_dense = volume <= (double)count * DENSE_BUCKETS + EXTRA_BUCKETS;
    cells->width = cells->is_dense ? (uint64_t)extents[0] : 0;
    cells->height = cells->is_dense ? (uint64_t)extents[1] : 0;
    cells->bucket_count = cells->is_dense ? (uint32_t)volume : count * HASHED_BUCKETS + EXTRA_BUCKETS;
    return count;
}

static inline uint32_t bucket_of(const reader *self, const kin_grid_cells *cells, uint32_t i) {
    return kin_grid_bucket(cells, kin_grid_cell(cells, 0, self->at[0][i]), kin_grid_cell(cells, 1, self->at[1][i]),
                           self->dimensions > 2 ? kin_grid_cell(cells, 2, self->at[2][i]) : 0);
}

/*
 * Sorts the points into the grid's memory. `starts[b + 1]` first counts the points of bucket b, then says where its
 * next point goes, and so ends as the start of the bucket after it.
 */
static void sort_points(reader *self, kin_grid *grid) {
    const kin_grid_cells cells = grid->cells;
    const size_t size = kin_grid_point_size(grid->dimensions);
    uint32_t *next = memset(grid->starts, 0, ((size_t)cells.bucket_count + 1) * sizeof *next);
    next++;
    while (read_batch(self))
        for (uint32_t i = 0; i < self->count; i++)
            if (is_finite(self, i)) next[bucket_of(self, &cells, i)]++;
    for (uint32_t bucket = 0, total = 0; bucket < cells.bucket_count; bucket++) {
        const uint32_t count = next[bucket];
        next[bucket] = total;
        total += count;
    }
    while (read_batch(self)) {
        for (uint32_t i = 0; i < self->count; i++) {
            if (!is_finite(self, i)) continue;
            kin_grid_point *point = (void *)(grid->points + next[bucket_of(self, &cells, i)]++ * size);
            point->entity = kin_layout_entity(&grid->world->layout, self->slots[i]);
            point->at[0] = self->at[0][i];
            point->at[1] = self->at[1][i];
            if (self->dimensions > 2) point->at[2] = self->at[2][i];
        }
    }
}

/* Makes the grid's memory hold `size` bytes, with some to spare. If that fails, the old memory is as it was. */
static bool reserve(kin_grid *grid, size_t size) {
    enum {
        SMALL_SIZE = 4096
    };
    if (size <= grid->size && (size >= grid->size / 4 || grid->size <= SMALL_SIZE)) return true;
    const size_t roomy = size + size / 4;
    if (size > grid->size && kin_memory_has_room(grid->world, roomy - grid->size)) size = roomy;
    char *points = kin_resize(grid->world, grid->points, grid->size, size);
    if (!points) return size <= grid->size;
    grid->points = points;
    grid->size = size;
    return true;
}

static kin_status find_columns(reader *self, const kin_grid_declaration *declaration) {
    kin_world *world = declaration->grid->world;
    for (uint32_t axis = 0; axis < self->dimensions; axis++) {
        const kin_type type = declaration->types[axis];
        self->columns[axis] = kin_grid_coordinate_column(world, kin_field_find(world, type, declaration->fields[axis]));
        if (self->columns[axis]) continue;
        const kin_type_info *info = kin_type_describe(world, type);
        return kin_fail(world, KIN_ERR_FIELD, "grid '%s': %s no longer has a number field '%s'",
                        declaration->grid->name, info ? info->name : "its component", declaration->fields[axis]);
    }
    return KIN_OK;
}

static kin_status mark_match(void *spans, kin_entity entity) {
    kin_set_bit(((kin_span *)spans)[kin_slot_chunk(kin_slot(entity))].mask, kin_slot_index(kin_slot(entity)));
    return KIN_OK;
}

/* The spans of a query with traits need not be chunks, so its entities are marked in a span for each chunk. */
static kin_status mark_matches(reader *self, const kin_query *query) {
    const uint32_t count = kin_slot_chunk(query->world->layout.slot_count) + 1;
    if (!KIN_SCRATCH_RESERVE(query->world, self->spans, count)) return kin_refuse(query->world, KIN_ERR_NOMEM);
    for (uint32_t chunk = 0; chunk < count; chunk++)
        self->spans.items[chunk] = (kin_span){.chunk = chunk};
    self->spans.count = count;
    const kin_query unsorted = kin_query_unsorted(query);
    const kin_status status = kin_query_each(&unsorted, mark_match, self->spans.items);
    return status == KIN_OK ? status : kin_refuse(query->world, status);
}

static kin_status find_matches(reader *self, const kin_query *query) {
    if (query->traits) return mark_matches(self, query);
    kin_cursor cursor;
    for (size_t needed = 1; KIN_SCRATCH_RESERVE(query->world, self->spans, needed);) {
        needed = kin_cursor_open(&cursor, query, self->spans.items, (uint32_t)self->spans.capacity);
        if (needed > self->spans.capacity) continue;
        self->spans.count = needed;
        return KIN_OK;
    }
    return kin_refuse(query->world, KIN_ERR_NOMEM);
}

static kin_status replace_points(reader *self, kin_grid *grid, double cell) {
    kin_grid_cells cells;
    const uint32_t count = measure(self, cell, &cells);
    const uint64_t points_size = (uint64_t)count * kin_grid_point_size(grid->dimensions);
    const uint64_t size = points_size + ((uint64_t)cells.bucket_count + 1) * sizeof *grid->starts;
    if (size > SIZE_MAX / 2 ||
        (!reserve(grid, (size_t)size) && !(kin_storage_reclaim(grid->world) && reserve(grid, (size_t)size))))
        return kin_refuse(grid->world, KIN_ERR_NOMEM);
    grid->cells = cells;
    grid->point_count = count;
    grid->starts = (uint32_t *)(void *)(grid->points + points_size);
    grid->status = KIN_OK;
    sort_points(self, grid);
    return KIN_OK;
}

kin_status kin_grid_note(const kin_grid_declaration *declaration, const kin_query *query) {
    kin_grid *grid = declaration->grid;
    reader self = {.dimensions = grid->dimensions};
    kin_status status = find_columns(&self, declaration);
    if (status != KIN_OK) return status;
    kin_query_await(query);
    kin_await_shared(grid->world, grid, KIN_WRITE);
    status = find_matches(&self, query);
    if (status == KIN_OK) status = replace_points(&self, grid, declaration->cell);
    KIN_SCRATCH_RELEASE(grid->world, self.spans);
    return status;
}

void kin_grid_clear(kin_grid *grid, kin_status status) {
    /* A world that is being freed has ended its jobs already. */
    if (grid->world->parts[KIN_PART_JOBS].state) kin_await_shared(grid->world, grid, KIN_WRITE);
    kin_free(grid->world, grid->points, grid->size);
    grid->points = NULL;
    grid->starts = NULL;
    grid->size = grid->point_count = 0;
    grid->status = status;
}
