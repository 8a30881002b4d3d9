/* A grid's methods, for the main thread and for jobs. */
#include "grids/grid_object.h"

#include "lua/arguments.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/parts.h"
#include "lua/values.h"

#include <string.h>

void kin_lua_push_grid(lua_State *L, kin_lua_world *world, kin_grid *core) {
    const uint32_t dimensions = kin_grid_dimensions(core);
    kin_lua_push_part_table(L, world, KIN_LUA_PART_grids);
    if (lua_rawgetp(L, -1, core) == LUA_TNIL) {
        lua_pop(L, 1);
        kin_lua_grid *made = kin_lua_new(L, &kin_lua_grid_class, sizeof *made, world);
        *made = (kin_lua_grid){.world = world, .core = core, .dimensions = dimensions};
        /* A finalizer may have made the grid's userdata meanwhile. */
        if (lua_rawgetp(L, -2, core) == LUA_TNIL) {
            lua_copy(L, -2, -1);
            lua_pushvalue(L, -1);
            lua_rawsetp(L, -4, core);
        }
        lua_remove(L, -2);
    }
    lua_remove(L, -2);
    ((kin_lua_grid *)lua_touserdata(L, -1))->clock = world->access.clock;
}

static void check_searchable(lua_State *L, const kin_lua_grid *grid) {
    kin_lua_core(L, grid->world);
    if (!kin_lua_can_search(grid)) kin_lua_error(L, "the grid was given to a job that has ended");
}

static const kin_lua_grid *check_grid(lua_State *L) {
    const kin_lua_grid *grid = kin_lua_check(L, 1, &kin_lua_grid_class);
    check_searchable(L, grid);
    return grid;
}

static void check_status(lua_State *L, const kin_lua_grid *grid, kin_status status) {
    if (status == KIN_OK) return;
    const char *name = kin_grid_name(grid->core);
    if (status == KIN_MISSING) kin_lua_error(L, "the grid '%s' is gone: its system was removed or replaced", name);
    kin_lua_error(L, "the last load could not update the grid '%s': %s", name, kin_status_text(status));
}

/* Reads `count` numbers after the grid, and raises if more than `extra` arguments follow them. */
static void check_numbers(lua_State *L, const kin_lua_grid *grid, double *numbers, int count, int extra,
                          const char *names_in_2d, const char *names_in_3d) {
    int wrong = 0;
    for (int i = count + 1; i >= 2; i--) {
        if (lua_type(L, i) != LUA_TNUMBER) wrong = i;
        numbers[i - 2] = lua_tonumber(L, i);
    }
    for (int i = count + extra + 2; !wrong && i <= lua_gettop(L); i++)
        if (!lua_isnil(L, i)) wrong = i;
    if (!wrong) return;
    const char *value = kin_lua_describe(L, wrong);
    kin_lua_error(L, "a grid of %d dimensions takes (%s), but argument %d is %s%s", (int)grid->dimensions,
                  grid->dimensions == 2 ? names_in_2d : names_in_3d, wrong - 1, value,
                  wrong > count + 1 ? ", which is one too many" : ", not a number");
}

static int push_hit(lua_State *L, const kin_grid_hit *hit, bool has_distance) {
    kin_lua_push_entity(L, hit ? hit->entity : 0);
    if (!hit || !hit->entity || !has_distance) return 1;
    lua_pushnumber(L, hit->distance_squared);
    return 2;
}

static int loop_next(lua_State *L) {
    kin_lua_grid_loop *loop = kin_lua_check(L, 1, &kin_lua_grid_loop_class);
    check_searchable(L, loop->grid);
    return push_hit(L, kin_lua_next_hit(loop, kin_layout_of(loop->grid->world->core)), loop->has_distances);
}

static const luaL_Reg loop_methods[] = {{"next", loop_next}, {NULL, NULL}};
const kin_lua_class kin_lua_grid_loop_class = {.name = "grid loop", .prefix = "grid:", .methods = loop_methods};

/* Pushes the iterator function and the state of a new loop. */
static int push_loop(lua_State *L, const kin_lua_grid *grid, kin_lua_search search, const double *numbers) {
    kin_grid_hit first[128];
    size_t count, capacity = sizeof first / sizeof *first;
    check_status(L, grid, kin_lua_search_grid(grid, search, numbers, first, capacity, &count));
    const uint32_t era = kin_layout_of(grid->world->core)->era;
    for (bool is_found = count <= capacity;; is_found = false, lua_pop(L, 1)) {
        capacity = count;
        kin_lua_grid_loop *loop =
            kin_lua_new(L, &kin_lua_grid_loop_class, sizeof *loop + capacity * sizeof *first, grid->world);
        /* The allocation may have run a finalizer, which may have changed anything. */
        check_searchable(L, grid);
        if (is_found && kin_layout_of(grid->world->core)->era == era)
            memcpy(loop->hits, first, count * sizeof *first);
        else
            check_status(L, grid, kin_lua_search_grid(grid, search, numbers, loop->hits, capacity, &count));
        if (count > capacity) continue;
        kin_lua_start_grid_loop(loop, grid, search, count);
        (void)lua_getfield(L, -1, "next");
        lua_insert(L, -2);
        return 2;
    }
}

static int grid_near(lua_State *L) {
    const kin_lua_grid *grid = check_grid(L);
    double numbers[KIN_LUA_MAX_SEARCH_NUMBERS];
    check_numbers(L, grid, numbers, kin_lua_count_search_numbers(grid, KIN_LUA_NEAR), 0, "x, y, radius",
                  "x, y, z, radius");
    return push_loop(L, grid, KIN_LUA_NEAR, numbers);
}

static int grid_within(lua_State *L) {
    const kin_lua_grid *grid = check_grid(L);
    double numbers[KIN_LUA_MAX_SEARCH_NUMBERS];
    check_numbers(L, grid, numbers, kin_lua_count_search_numbers(grid, KIN_LUA_WITHIN), 0, "x1, y1, x2, y2",
                  "x1, y1, z1, x2, y2, z2");
    return push_loop(L, grid, KIN_LUA_WITHIN, numbers);
}

static int grid_nearest(lua_State *L) {
    const kin_lua_grid *grid = check_grid(L);
    const int count = kin_lua_count_search_numbers(grid, KIN_LUA_NEAR);
    double numbers[KIN_LUA_MAX_SEARCH_NUMBERS] = {0};
    check_numbers(L, grid, numbers, count, 1, "x, y, radius, except", "x, y, z, radius, except");
    const kin_entity except = lua_isnoneornil(L, count + 2) ? 0 : kin_lua_check_entity(L, count + 2);
    kin_grid_hit hit;
    check_status(L, grid, kin_grid_nearest(grid->core, numbers, numbers[count - 1], except, &hit));
    return push_hit(L, &hit, true);
}

static int grid_update(lua_State *L) {
    const kin_lua_grid *grid = check_grid(L);
    if (grid->world->guest) kin_lua_error(L, "a job cannot update a grid: do that on the main thread, before the job");
    kin_lua_frame frame;
    kin_lua_enter(L, grid->world, &frame);
    check_status(L, grid, kin_lua_finish(&frame, kin_grid_update(grid->core), 0, 0));
    return 0;
}

static int grid_to_string(lua_State *L) {
    const kin_lua_grid *grid = kin_lua_check(L, 1, &kin_lua_grid_class);
    char name[KIN_MAX_NAME_LENGTH + 1] = "of a closed world";
    /* The name is copied, since pushing a string may run a finalizer that closes the world. */
    if (grid->world->core) memcpy(name, kin_grid_name(grid->core), strlen(kin_grid_name(grid->core)) + 1);
    lua_pushfstring(L, "grid %s", name);
    return 1;
}

static const luaL_Reg methods[] = {
    {"near", grid_near}, {"nearest", grid_nearest}, {"within", grid_within}, {"update", grid_update}, {NULL, NULL}};
static const luaL_Reg metamethods[] = {{"__tostring", grid_to_string}, {NULL, NULL}};

const kin_lua_class kin_lua_grid_class = {
    .name = "grid", .prefix = "grid:", .metamethods = metamethods, .methods = methods};

/* The part's table maps the address of each kin_grid to its userdata. */
const kin_lua_part kin_lua_part_grids = {0};
