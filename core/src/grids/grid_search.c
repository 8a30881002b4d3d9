/* Searches a grid's notes. Nothing here allocates or writes to the world, so any thread may search. */
#include "grids/grid_state.h"
#include "kin/unstable/inlining.h"

#include <math.h>

enum {
    BATCH_SIZE = 64,
    POINTS_PER_RANGE = 4 /* finding a range of points costs about as much as testing this many */
};

typedef enum goal {
    NEAR,
    WITHIN,
    NEAREST
} goal;

/* One search. The functions take its goal and the grid's dimensions apart, so that they are compiled for each case. */
typedef struct search {
    const kin_grid *grid;
    double low[KIN_GRID_AXES], high[KIN_GRID_AXES]; /* a box that holds all that can be found */
    double center[KIN_GRID_AXES];
    double limit; /* the greatest squared distance */
    kin_entity except;
    kin_grid_hit *hits; /* for NEAREST: the best so far */
    size_t capacity, count;
} search;

/* The cells that a search's box covers, counted from the grid's first. */
typedef struct cell_box {
    uint64_t low[KIN_GRID_AXES], high[KIN_GRID_AXES];
} cell_box;

static KIN_ALWAYS_INLINE bool test_point(const search *self, goal wanted, uint32_t dimensions, const double *at,
                                         double *distance_squared) {
    bool is_inside = true;
    double sum = 0;
    for (uint32_t axis = 0; axis < dimensions; axis++) {
        const double difference = at[axis] - self->center[axis];
        sum = axis ? sum + difference * difference : difference * difference;
        is_inside &= (at[axis] >= self->low[axis]) & (at[axis] <= self->high[axis]);
    }
    *distance_squared = wanted == WITHIN ? 0 : sum;
    return wanted == WITHIN ? is_inside : sum <= self->limit;
}

/* Tests whether a point lies in the same segment as a cell. */
static KIN_ALWAYS_INLINE bool is_in_segment(const kin_grid_cells *cells, uint32_t dimensions, const double *at,
                                            const uint64_t *cell) {
    bool is_same = true;
    for (uint32_t axis = 0; axis < dimensions; axis++) {
        const uint64_t own = kin_grid_cell(cells, axis, at[axis]);
        is_same &= axis ? own == cell[axis] : own / KIN_GRID_SEGMENT_CELLS == cell[axis] / KIN_GRID_SEGMENT_CELLS;
    }
    return is_same;
}

static KIN_ALWAYS_INLINE void keep_if_nearest(search *self, kin_grid_hit hit) {
    if (hit.entity != self->except &&
        (!self->hits->entity || hit.distance_squared < self->limit ||
         (hit.distance_squared == self->limit && kin_slot(hit.entity) < kin_slot(self->hits->entity)))) {
        *self->hits = hit;
        self->limit = hit.distance_squared;
    }
}

/* The points that have passed the test, and are still to be checked and kept. */
typedef struct candidates {
    uint32_t count;
    const kin_grid_point *points[2 * BATCH_SIZE];
    double distances_squared[2 * BATCH_SIZE];
} candidates;

/* Keeps the candidates that are alive and, unless `cell` is NULL, lie in that cell's segment. */
static KIN_ALWAYS_INLINE void keep_candidates(search *self, goal wanted, uint32_t dimensions, candidates *found,
                                              const uint64_t *cell) {
    /* These are copies, since the compiler would read them again after storing each hit. */
    const kin_layout layout = {.states = self->grid->world->layout.states,
                               .slot_count = self->grid->world->layout.slot_count};
    kin_grid_hit *hits = self->hits;
    size_t count = self->count;
    for (size_t i = 0, end = found->count, capacity = self->capacity; i < end; i++) {
        const kin_grid_hit hit = {found->points[i]->entity, found->distances_squared[i]};
        if (!kin_layout_alive(&layout, hit.entity) ||
            (cell && !is_in_segment(&self->grid->cells, dimensions, found->points[i]->at, cell)))
            continue;
        if (wanted == NEAREST) keep_if_nearest(self, hit);
        if (wanted != NEAREST && count++ < capacity) hits[count - 1] = hit;
    }
    self->count = count;
    found->count = 0;
}

/* Tests the points from `first` up to `end`. The test has no branch, since its results follow no pattern. */
static KIN_ALWAYS_INLINE void test_range(search *self, goal wanted, uint32_t dimensions, uint32_t first, uint32_t end,
                                         candidates *found, const uint64_t *cell) {
    const size_t size = kin_grid_point_size(dimensions);
    const char *at = self->grid->points + first * size;
    while (first < end) {
        const uint32_t length = end - first < BATCH_SIZE ? end - first : BATCH_SIZE;
        size_t count = found->count;
        for (const char *stop = at + length * size; at < stop; at += size) {
            const kin_grid_point *point = found->points[count] = (const void *)at;
            count += test_point(self, wanted, dimensions, point->at, &found->distances_squared[count]);
        }
        first += length;
        found->count = (uint32_t)count;
        if (cell || count > BATCH_SIZE) keep_candidates(self, wanted, dimensions, found, cell);
    }
}

/* Finds the cells that the search's box covers. Returns false if the box misses all the points, or has a NaN. */
static KIN_ALWAYS_INLINE bool find_cells(const search *self, uint32_t dimensions, cell_box *box) {
    const kin_grid_cells *cells = &self->grid->cells;
    box->low[2] = box->high[2] = 0;
    for (uint32_t axis = 0; axis < dimensions; axis++) {
        if (!(self->low[axis] <= cells->high[axis] && self->high[axis] >= cells->low[axis])) return false;
        const double low = self->low[axis] > cells->low[axis] ? self->low[axis] : cells->low[axis];
        const double high = self->high[axis] < cells->high[axis] ? self->high[axis] : cells->high[axis];
        box->low[axis] = kin_grid_cell(cells, axis, low);
        box->high[axis] = kin_grid_cell(cells, axis, high);
    }
    return true;
}

/* Returns how many ranges of points a search of these cells reads. */
static KIN_ALWAYS_INLINE double count_ranges(const kin_grid_cells *cells, const cell_box *box) {
    const uint64_t segments = box->high[0] / KIN_GRID_SEGMENT_CELLS - box->low[0] / KIN_GRID_SEGMENT_CELLS + 1;
    return (double)(int64_t)(box->high[1] - box->low[1] + 1) * (double)(int64_t)(box->high[2] - box->low[2] + 1) *
           (cells->is_dense ? 1 : (double)(int64_t)segments);
}

static KIN_ALWAYS_INLINE void test_row(search *self, goal wanted, uint32_t dimensions, const cell_box *box, uint64_t y,
                                       uint64_t z, candidates *found) {
    const kin_grid_cells *cells = &self->grid->cells;
    const uint32_t *starts = self->grid->starts;
    if (cells->is_dense) {
        starts += kin_grid_bucket(cells, 0, y, z);
        test_range(self, wanted, dimensions, starts[box->low[0]], starts[box->high[0] + 1], found, NULL);
        return;
    }
    for (uint64_t x = box->low[0], last; x <= box->high[0]; x = last + 1) {
        last = x | (KIN_GRID_SEGMENT_CELLS - 1);
        if (last > box->high[0]) last = box->high[0];
        const uint32_t *range = starts + kin_grid_bucket(cells, x, y, z);
        test_range(self, wanted, dimensions, range[0], range[last - x + 1], found, (const uint64_t[]){x, y, z});
    }
}

/* Tests the points in the search's box, or all points if that is cheaper. Returns whether it tested all. */
static KIN_ALWAYS_INLINE bool run(search *self, goal wanted, uint32_t dimensions) {
    const kin_grid *grid = self->grid;
    cell_box box;
    if (!grid->point_count || !find_cells(self, dimensions, &box)) return !grid->point_count;
    candidates found;
    found.count = 0;
    const bool tests_all = count_ranges(&grid->cells, &box) * POINTS_PER_RANGE > grid->point_count;
    if (tests_all) test_range(self, wanted, dimensions, 0, grid->point_count, &found, NULL);
    for (uint64_t z = box.low[2]; !tests_all && z <= box.high[2]; z++)
        for (uint64_t y = box.low[1]; y <= box.high[1]; y++)
            test_row(self, wanted, dimensions, &box, y, z, &found);
    keep_candidates(self, wanted, dimensions, &found, NULL);
    return tests_all;
}

/*
 * Sets the search's centre and its box. The box is a little larger than the radius, since a squared distance may round
 * or underflow to within the limit. If the limit overflows, everything is within it.
 */
static KIN_ALWAYS_INLINE void set_ball(search *self, uint32_t dimensions, const double *point, double radius) {
    const double reach = radius * (1 + 0x1p-48) + 0x1p-500;
    self->limit = radius * radius;
    for (uint32_t axis = 0; axis < dimensions; axis++) {
        self->center[axis] = point[axis];
        self->low[axis] = isinf(self->limit) ? -HUGE_VAL : point[axis] - reach;
        self->high[axis] = isinf(self->limit) ? HUGE_VAL : point[axis] + reach;
    }
}

static KIN_ALWAYS_INLINE size_t find_near(const kin_grid *grid, uint32_t dimensions, const double *point, double radius,
                                          kin_grid_hit *hits, size_t capacity) {
    search self = {.grid = grid, .hits = hits, .capacity = capacity};
    set_ball(&self, dimensions, point, radius);
    if (radius >= 0) run(&self, NEAR, dimensions);
    return self.count;
}

kin_status kin_grid_near(const kin_grid *grid, const double *point, double radius, kin_grid_hit *hits, size_t capacity,
                         size_t *count) {
    *count = grid->dimensions == 2 ? find_near(grid, 2, point, radius, hits, capacity)
                                   : find_near(grid, 3, point, radius, hits, capacity);
    return grid->status;
}

kin_status kin_grid_within(const kin_grid *grid, const double *corner, const double *opposite, kin_grid_hit *hits,
                           size_t capacity, size_t *count) {
    search self = {.grid = grid, .hits = hits, .capacity = capacity};
    for (uint32_t axis = 0; axis < grid->dimensions; axis++) {
        const bool is_lower = corner[axis] <= opposite[axis];
        self.low[axis] = is_lower ? corner[axis] : opposite[axis];
        self.high[axis] = is_lower ? opposite[axis] : corner[axis];
    }
    grid->dimensions == 2 ? run(&self, WITHIN, 2) : run(&self, WITHIN, 3);
    *count = self.count;
    return grid->status;
}

/*
 * Searches balls of growing size, so that a large radius costs little where something is close. Each is four times as
 * wide as the last, so together they cost little more than the largest. The last try has the whole radius.
 */
kin_status kin_grid_nearest(const kin_grid *grid, const double *point, double radius, kin_entity except,
                            kin_grid_hit *hit) {
    enum {
        MAX_TRIES = 8
    };
    search self = {.grid = grid, .hits = hit, .except = except};
    *hit = (kin_grid_hit){0};
    if (!grid->point_count || !(radius >= 0)) return grid->status;
    double reach = 1 / grid->cells.scale;
    for (int tries = 1; !hit->entity; tries++) {
        if (tries == MAX_TRIES || radius <= 2 * reach) reach = radius;
        set_ball(&self, grid->dimensions, point, reach);
        const bool tested_all = grid->dimensions == 2 ? run(&self, NEAREST, 2) : run(&self, NEAREST, 3);
        if (reach == radius) break;
        reach = tested_all ? radius : 4 * reach;
    }
    return grid->status;
}
