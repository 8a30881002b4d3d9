/*
 * How a grid holds its notes. Space is cut into cells, each cell belongs to a bucket, and the points are sorted by
 * bucket. Cells that are adjacent along x have adjacent buckets, so a search reads one range of points for each row.
 *
 * If the box around the points has few enough cells, the grid is "dense" and each of them has a bucket of its own.
 * Otherwise each row is cut into segments, and a hash of the segment says where its buckets start. Buckets are then
 * shared, and a search must check which segment a point is in.
 */
#ifndef KIN_GRIDS_GRID_STATE_H
#define KIN_GRIDS_GRID_STATE_H

#include "base/map.h"
#include "kin/grid.h"
#include "world/world_state.h"

enum {
    KIN_GRID_AXES = 3,
    KIN_GRID_SEGMENT_CELLS = 16
};

/* A noted entity. It has only as many coordinates as the grid has dimensions. */
typedef struct kin_grid_point {
    kin_entity entity;
    double at[];
} kin_grid_point;

/* Which cells the points occupy, and how those map to buckets. */
typedef struct kin_grid_cells {
    double scale;                                   /* cells for each unit of length */
    double low[KIN_GRID_AXES], high[KIN_GRID_AXES]; /* the box around the points */
    int64_t first[KIN_GRID_AXES];                   /* the absolute cell of `low` */
    uint64_t width, height;                         /* of a dense box, in cells */
    uint32_t bucket_count;
    bool is_dense;
} kin_grid_cells;

struct kin_grid {
    kin_world *world;
    kin_grid *next;
    uint32_t dimensions;
    uint32_t declaration_count; /* of its system, including those that a transaction has staged or replaced */
    kin_status status;          /* what a search returns */
    kin_grid_cells cells;
    uint32_t point_count;
    size_t size; /* of the allocation at `points`, which also holds `starts` */
    char *points;
    uint32_t *starts; /* the index of each bucket's first point, and then `point_count` */
    char name[];
};

/* The `context` of one declaration of a grid's system. Fields go by name, since a reload may give them new handles. */
typedef struct kin_grid_declaration {
    kin_grid *grid;
    double cell;
    kin_type types[KIN_GRID_AXES];
    char fields[KIN_GRID_AXES][KIN_MAX_NAME_LENGTH + 1];
} kin_grid_declaration;

static inline size_t kin_grid_point_size(uint32_t dimensions) {
    return sizeof(kin_grid_point) + dimensions * sizeof(double);
}

/*
 * Returns a coordinate's cell, counted from the origin. All that lies beyond 2^52 cells from there is in the outermost.
 */
static inline int64_t kin_grid_absolute_cell(double scale, double coordinate) {
    const double limit = 0x1p52, scaled = coordinate * scale;
    const double clamped = scaled < -limit ? -limit : scaled > limit ? limit : scaled;
    const int64_t whole = (int64_t)clamped;
    return whole - ((double)whole > clamped);
}

/*
 * Returns the cell of a coordinate in the box around the points, counted from the box's first. A greater coordinate
 * never has a lower cell. A hashed grid does not measure from the box's corner, which may be so far from most points
 * that their distances from it all round to the same number.
 */
static inline uint64_t kin_grid_cell(const kin_grid_cells *cells, uint32_t axis, double coordinate) {
    return (uint64_t)(cells->is_dense ? (int64_t)((coordinate - cells->low[axis]) * cells->scale)
                                      : kin_grid_absolute_cell(cells->scale, coordinate) - cells->first[axis]);
}

/* Returns the bucket of a cell in the box around the points. The cell is counted from the box's first. */
static inline uint32_t kin_grid_bucket(const kin_grid_cells *cells, uint64_t x, uint64_t y, uint64_t z) {
    if (cells->is_dense) return (uint32_t)((z * cells->height + y) * cells->width + x);
    const uint64_t hash = kin_mix(kin_mix(kin_mix(z) + y) + x / KIN_GRID_SEGMENT_CELLS) >> 32;
    return (uint32_t)((hash * (cells->bucket_count - KIN_GRID_SEGMENT_CELLS) >> 32) + x % KIN_GRID_SEGMENT_CELLS);
}

/* Returns the column of a field that can be a coordinate, or NULL for any other field. */
const kin_column *kin_grid_coordinate_column(const kin_world *world, kin_field field);

/* Replaces the grid's notes by the positions of the query's matches. A failure leaves the old notes. */
kin_status kin_grid_note(const kin_grid_declaration *declaration, const kin_query *query);

/* Frees the grid's notes, and sets what searches return from now on. */
void kin_grid_clear(kin_grid *grid, kin_status status);

#endif
