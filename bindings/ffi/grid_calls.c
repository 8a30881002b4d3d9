/* A grid's searches for LuaJIT's traces. lua/kin/ffi/grids.lua has checked that each `grid` is a grid's userdata. */
#include "ffi/ffi.h"
#include "grids/grid_object.h"

#include <string.h>

_Static_assert(sizeof(kin_grid_hit) == 2 * sizeof(double), "a hit is converted in place to two of a loop's numbers");

/* Returns the grid, or NULL if its search is for the binding. A world has an anchor for as long as it is open. */
static const kin_lua_grid *searchable(const void *userdata) {
    const kin_lua_grid *grid = userdata;
    return kin_lua_can_search(grid) ? grid : NULL;
}

static int search(const void *userdata, kin_lua_search kind, const double *numbers, kin_ffi_loop *loop) {
    const kin_lua_grid *grid = searchable(userdata);
    const size_t capacity = (size_t)loop->capacity;
    size_t count;
    if (!grid || kin_lua_search_grid(grid, kind, numbers, (void *)loop->items, capacity, &count) != KIN_OK) return -1;
    if (count > capacity) return (int)count;
    for (size_t i = 0; i < count; i++) {
        int64_t entity;
        memcpy(&entity, &loop->items[2 * i], sizeof entity);
        loop->items[2 * i] = (double)entity;
    }
    kin_ffi_start_loop(loop, grid->world, count);
    return (int)count;
}

int kin_ffi_near(void *grid, void *loop, double a, double b, double c, double d) {
    return search(grid, KIN_LUA_NEAR, (const double[KIN_LUA_MAX_SEARCH_NUMBERS]){a, b, c, d}, loop);
}

int kin_ffi_within(void *grid, void *loop, double a, double b, double c, double d, double e, double f) {
    return search(grid, KIN_LUA_WITHIN, (const double[]){a, b, c, d, e, f}, loop);
}

int kin_ffi_nearest(void *userdata, void *found, double a, double b, double c, double d, double except) {
    const kin_lua_grid *grid = searchable(userdata);
    const double numbers[] = {a, b, c, d};
    kin_ffi_loop *loop = found;
    kin_entity skipped;
    kin_grid_hit hit;
    if (!grid || !kin_ffi_to_entity(except, &skipped) ||
        kin_grid_nearest(grid->core, numbers, numbers[grid->dimensions], skipped, &hit) != KIN_OK)
        return -1;
    loop->items[0] = (double)(int64_t)hit.entity;
    loop->items[1] = hit.distance_squared;
    return hit.entity != 0;
}

double kin_ffi_skip_dead(void *state) {
    kin_ffi_loop *loop = state;
    const kin_lua_world *world = kin_ffi_world_since(loop->anchor, loop->stamp);
    if (!world || world->guest) return -1;
    const kin_layout *layout = kin_layout_of(world->core);
    const size_t count = kin_ffi_is_of_this_era(world, loop->stamp) ? (size_t)loop->count : 0;
    size_t at = (size_t)loop->next;
    while (at < count && !kin_layout_alive(layout, (kin_entity)(int64_t)loop->items[2 * at]))
        at++;
    return at < count ? (double)at : loop->count;
}

/* grid_dimensions(value): returns a grid's dimensions, or 0 if its world does not use the overlay; else nothing. */
static int grid_dimensions(lua_State *L) {
    const kin_lua_grid *grid = kin_lua_test(L, 1, &kin_lua_grid_class);
    if (grid) lua_pushinteger(L, kin_ffi_world_of(grid->world)->anchor ? grid->dimensions : 0);
    return grid != NULL;
}

/* refuse_loop(loop): raises the binding's error for a loop that kin_ffi_skip_dead has refused. */
static int refuse_loop(lua_State *L) {
    const kin_ffi_loop *loop = lua_topointer(L, 1);
    const kin_lua_world *world = kin_ffi_world_since(loop->anchor, loop->stamp);
    kin_lua_error(L, world ? "the grid was given to a job that has ended" : "the world is closed");
}

/* grid_methods(): returns the table of a grid's methods, the binding's iterator function, and refuse_loop. */
static int grid_methods(lua_State *L) {
    kin_lua_push_metatable(L, &kin_lua_grid_class);
    (void)lua_getfield(L, -1, "__index");
    kin_lua_push_metatable(L, &kin_lua_grid_loop_class);
    (void)lua_getfield(L, -1, "__index");
    (void)lua_getfield(L, -1, "next");
    lua_replace(L, -3);
    lua_pop(L, 1);
    lua_pushcfunction(L, refuse_loop);
    kin_lua_name_function(L, "grid:next");
    return 3;
}

const luaL_Reg kin_ffi_grid_functions[] = {
    {"grid_dimensions", grid_dimensions}, {"grid_methods", grid_methods}, {NULL, NULL}};
