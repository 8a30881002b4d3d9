/* The Lua userdata of grids and of their loops, which the plain methods share with the tiers. */
#ifndef KIN_GRIDS_GRID_OBJECT_H
#define KIN_GRIDS_GRID_OBJECT_H

#include "kin/grid.h"
#include "kin/unstable/world_layout.h"
#include "lua/class.h"
#include "lua/world_object.h"

/* A grid has one userdata in each Lua state, which lasts as long as its world. */
typedef struct kin_lua_grid {
    kin_lua_world *world;
    kin_grid *core; /* valid while the world is open */
    uint32_t dimensions;
    uint64_t clock; /* in a worker: the world's `access.clock` during the last job that was given the grid */
} kin_lua_grid;

extern const kin_lua_class kin_lua_grid_class;

/* Pushes the userdata of a grid of this open world. In a worker it also lets the running job search the grid. */
void kin_lua_push_grid(lua_State *L, kin_lua_world *world, kin_grid *core);

/* Tests whether the caller may search the grid. If not, the plain methods raise the reason. */
static inline bool kin_lua_can_search(const kin_lua_grid *grid) {
    return grid->world->core && (!grid->world->guest || grid->clock == grid->world->access.clock);
}

/* The searches that make a loop. */
typedef enum kin_lua_search {
    KIN_LUA_NEAR,
    KIN_LUA_WITHIN
} kin_lua_search;

enum {
    KIN_LUA_MAX_SEARCH_NUMBERS = 6
};

/* Returns how many numbers the search takes as its arguments. */
static inline int kin_lua_count_search_numbers(const kin_lua_grid *grid, kin_lua_search search) {
    return (int)(search == KIN_LUA_NEAR ? grid->dimensions + 1 : 2 * grid->dimensions);
}

/* Calls kin_grid_near or kin_grid_within with the arguments of the Lua method. */
static inline kin_status kin_lua_search_grid(const kin_lua_grid *grid, kin_lua_search search, const double *numbers,
                                             kin_grid_hit *hits, size_t capacity, size_t *count) {
    const double *rest = numbers + grid->dimensions;
    return search == KIN_LUA_NEAR ? kin_grid_near(grid->core, numbers, *rest, hits, capacity, count)
                                  : kin_grid_within(grid->core, numbers, rest, hits, capacity, count);
}

/* The state of a loop over a search. It holds all that was found, so the grid may be updated during the loop. */
typedef struct kin_lua_grid_loop {
    const kin_lua_grid *grid;
    uint32_t era; /* a whole-world load ends the loop */
    bool has_distances;
    size_t next, count;
    kin_grid_hit hits[];
} kin_lua_grid_loop;

/* The class has one method, `next`, which is the iterator function of all loops. */
extern const kin_lua_class kin_lua_grid_loop_class;

/* Starts a loop whose `hits` hold `count` hits. The world must be open. */
static inline void kin_lua_start_grid_loop(kin_lua_grid_loop *loop, const kin_lua_grid *grid, kin_lua_search search,
                                           size_t count) {
    *loop = (kin_lua_grid_loop){grid, kin_layout_of(grid->world->core)->era, search == KIN_LUA_NEAR, 0, count};
}

/* Takes the loop's next hit whose entity is alive, or returns NULL at the end. `layout` is that of the open world. */
static inline const kin_grid_hit *kin_lua_next_hit(kin_lua_grid_loop *loop, const kin_layout *layout) {
    while (loop->next < loop->count && loop->era == layout->era) {
        const kin_grid_hit *hit = &loop->hits[loop->next++];
        if (kin_layout_alive(layout, hit->entity)) return hit;
    }
    return NULL;
}

#endif
