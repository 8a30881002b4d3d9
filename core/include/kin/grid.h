/*
 * Grids find the entities near a point. A grid notes where a query's matches are, and answers from those notes until it
 * is updated again.
 */
#ifndef KIN_GRID_H
#define KIN_GRID_H

#include "kin/query.h"

/* A grid. The pointer is valid until the world is freed. */
typedef struct kin_grid kin_grid;

/* Describes a grid. `name`, `x`, `y` and `cell` are required. */
typedef struct kin_grid_desc {
    const char *name;  /* of the grid and of its system */
    kin_field x, y, z; /* numbers in components; `z` is 0 for a grid of two dimensions */
    double cell;       /* the width of a cell; searches are fastest if it is about their radius */

    /* An entity is noted if it matches these terms and has the components of the fields. */
    const kin_term *terms;
    size_t term_count;

    /* These place the system, as in kin_system_desc. The default phase is KIN_PRE_UPDATE. */
    const char *phase;
    const char *const *before;
    size_t before_count;
    const char *const *after;
    size_t after_count;
} kin_grid_desc;

/*
 * Declares a grid, and a system of the same name that updates it. A new grid is empty. Declaring the name again with as
 * many dimensions gives the same grid, which keeps its notes. The grid is removed when its system is removed, or is
 * replaced by anything else. `grid` may be NULL.
 */
KIN_API kin_status kin_grid_declare(kin_world *world, const kin_grid_desc *desc, kin_grid **grid);

/* Returns the grid with this name, or NULL. */
KIN_API kin_grid *kin_grid_find(const kin_world *world, const char *name);

/* Returns the grid's name, which lasts as long as the world. */
KIN_API const char *kin_grid_name(const kin_grid *grid);

/* Returns how many coordinates the grid's points have, which is 2 or 3. */
KIN_API uint32_t kin_grid_dimensions(const kin_grid *grid);

/*
 * Notes where the matches are now, leaving out those with a NaN or infinite coordinate. A whole-world load does this
 * too. It waits for the jobs that write the fields or search the grid. Returns KIN_MISSING if the grid has been
 * removed.
 */
KIN_API kin_status kin_grid_update(kin_grid *grid);

/* An entity that a search has found. */
typedef struct kin_grid_hit {
    kin_entity entity;
    double distance_squared; /* 0 from kin_grid_within */
} kin_grid_hit;

/*
 * The searches find only entities that are still alive, in an order that depends only on what was noted. They change
 * nothing, so a job may call them if one of its `uses` has the grid as `shared`, with KIN_READ.
 *
 * They return KIN_MISSING if the grid has been removed. If a load could not update the grid, they return the status of
 * that failure until an update succeeds. In both cases they find nothing.
 */

/*
 * Finds the entities at most `radius` from `point`. Sets `*count` to their number, and stores the first `capacity` of
 * them in `hits`.
 */
KIN_API kin_status kin_grid_near(const kin_grid *grid, const double *point, double radius, kin_grid_hit *hits,
                                 size_t capacity, size_t *count);

/* Works like kin_grid_near, for the box between two opposite corners, with its edges. */
KIN_API kin_status kin_grid_within(const kin_grid *grid, const double *corner, const double *opposite,
                                   kin_grid_hit *hits, size_t capacity, size_t *count);

/*
 * Finds the nearest entity at most `radius` from `point` that is not `except`. Of several at one distance it takes the
 * one in the lowest slot. `hit->entity` is 0 if there is none.
 */
KIN_API kin_status kin_grid_nearest(const kin_grid *grid, const double *point, double radius, kin_entity except,
                                    kin_grid_hit *hit);

#endif
