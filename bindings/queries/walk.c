/*
 * Opening and closing a walk, and the interpreted tier.
 *
 * The function is called unprotected, so that its errors keep their traceback. An error therefore skips any cleanup,
 * and a counter cannot tell whether a walk is open. Instead a walk keeps the world's vault on its Lua stack as a
 * marker. The rare calls that are not allowed inside `each` search for a marker on every thread that has run a walk
 * (busy.c).
 */
#include "queries/walk.h"

#include "lua/busy.h"
#include "lua/edge_refs.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/refs.h"
#include "lua/vault.h"
#include "lua/world_box.h"
#include "lua/world_object.h"
#include "queries/query_object.h"
#include "queries/tier.h"

/*
 * A walk's stack slots, counted from `walk->base`. MARKER holds the world's vault, which shows that the walk is open.
 * SPANS holds the cursor's array of spans if `walk->spans` is too small, and otherwise nil. ADDRESS is pushed once the
 * rows are ready.
 */
enum {
    MARKER,
    SPANS,
    ADDRESS = KIN_LUA_WALK_ADDRESS,
    SLOT_COUNT
};

static void add_to_walkers(lua_State *L, kin_lua_box *box) {
    kin_lua_push_slot(L, &box->world, KIN_VAULT_WALKERS);
    bool is_main = lua_pushthread(L);
    lua_pushboolean(L, true);
    lua_rawset(L, -3);
    lua_pop(L, 1);
    if (is_main) box->main_thread = L;
}

/* Opens a cursor that needs more spans than the walk holds. The world keeps its largest array of spans for reuse. */
static void open_large_cursor(kin_lua_walk *walk, uint32_t needed) {
    lua_State *L = walk->L;
    kin_lua_world *world = walk->query->world;
    kin_lua_push_slot(L, world, KIN_VAULT_SPANS);
    lua_pushnil(L);
    kin_lua_pop_into_slot(L, world, KIN_VAULT_SPANS);
    for (;;) {
        uint32_t capacity = (uint32_t)(lua_rawlen(L, -1) / sizeof(kin_span));
        if (capacity >= needed)
            needed = kin_cursor_retry(&walk->rows.cursor, &walk->query->query, lua_touserdata(L, -1), capacity);
        if (capacity >= needed) break;
        lua_pop(L, 1);
        lua_newuserdatauv(L, (needed + needed / 4) * sizeof(kin_span), 0);
    }
    lua_replace(L, walk->base + SPANS);
}

/* Makes the walk the world's latest, and starts its random numbers. */
static void enter(kin_lua_walk *walk) {
    kin_lua_world *world = walk->query->world;
    kin_lua_box *box = kin_lua_box_of(world);
    walk->outer = world->access.latest;
    walk->serial = ++box->walk_serial;
    world->access.latest = (kin_lua_open_walk){walk, walk->base + ADDRESS};
    walk->traced = NULL;
    walk->draws = walk->outer.walk ? &walk->own_draws : &box->traced.draws;
    *walk->draws = (kin_lua_draws){.has_key = false};
    if (!walk->outer.walk) box->traced.walk = NULL;
    if (world->guest) return;
    walk->draws->drawer = kin_layout_of(world->core)->drawer;
    walk->draws->hook_depth = kin_layout_of(world->core)->hook_depth;
}

void kin_lua_walk_attach(lua_State *L, kin_lua_walk *walk, const kin_lua_query *query, int function) {
    const int top = lua_gettop(L);
    walk->L = L;
    walk->query = query;
    /*
     * In a job, one ref for each argument serves all calls. The function could keep a ref beyond a call only by
     * changing an upvalue, which is an error in a job.
     */
    walk->reusable = query->world->guest ? UINT64_MAX : 0;
    walk->function = function;
    walk->extra_count = top - function;
    walk->base = top + 1;
    walk->site = NULL;
    walk->outer_depth = 0;
    if (query->world->guest) enter(walk);
}

void kin_lua_walk_open(lua_State *L, kin_lua_walk *walk, const kin_lua_query *query, int function) {
    kin_lua_world *world = query->world;
    kin_lua_box *box = kin_lua_box_of(world);
    kin_lua_core(L, world);
    kin_lua_walk_attach(L, walk, query, function);
    walk->program = NULL;
    if (L != box->main_thread) add_to_walkers(L, box);
    if (box->walk_depth >= KIN_LUA_MAX_NESTING && kin_lua_count_walks(L, box) >= KIN_LUA_MAX_NESTING)
        kin_lua_error(L, "each is nested more than %d levels deep", KIN_LUA_MAX_NESTING);
    walk->outer_depth = box->walk_depth++;
    lua_pushthread(world->vault);
    lua_xmove(world->vault, L, 1);
    lua_pushnil(L);
    uint32_t needed =
        kin_cursor_reopen(&walk->rows.cursor, &query->query, walk->spans, KIN_LUA_WALK_SPANS, query->kept);
    if (needed > KIN_LUA_WALK_SPANS) open_large_cursor(walk, needed);
    kin_lua_check_rows(L, world, &query->query);
    kin_rows_start(&walk->rows, walk->blocks, walk->holders);
    /* Only the outermost walk can draw in traces, so a walk that an error has abandoned must not be taken for it. */
    if (KIN_LUAJIT && box->traced.is_used) (void)kin_lua_innermost_walk(L, world);
    lua_pushlightuserdata(L, walk);
    enter(walk);
}

void kin_lua_walk_close(kin_lua_walk *walk) {
    lua_State *L = walk->L;
    kin_lua_world *world = walk->query->world;
    if (walk->rows.cursor.spans != walk->spans &&
        lua_rawlen(L, walk->base + SPANS) > lua_rawlen(world->vault, KIN_VAULT_SPANS)) {
        lua_pushvalue(L, walk->base + SPANS);
        kin_lua_pop_into_slot(L, world, KIN_VAULT_SPANS);
    }
    lua_settop(L, walk->base - 1);
    kin_lua_box_of(world)->walk_depth = walk->outer_depth;
    world->access.latest = walk->outer;
    kin_lua_check_rows(L, world, &walk->query->query);
}

/* Pushes a ref that can serve an argument in every row. Pushes nothing and returns NULL if it is passed as no ref. */
static kin_lua_ref *push_reusable_ref(lua_State *L, const kin_lua_argument *argument) {
    if (kin_lua_argument_is(argument, KIN_COMPONENT))
        return kin_lua_push_ref(L, argument->type, 0, argument->read_only);
    if (argument->form != KIN_LUA_PASSES_EDGE) return NULL;
    kin_lua_ref *ref = kin_lua_push_edge(L, argument->type, 0, 0, argument->read_only);
    ref->from_term = true;
    return ref;
}

/* Pushes one ref for each reusable argument, and nil for each other argument. */
static bool open_interpreted(kin_lua_walk *walk, kin_tier_reason *reason) {
    (void)reason;
    lua_State *L = walk->L;
    const kin_lua_query *query = walk->query;
    luaL_checkstack(L, 2 * (int)query->argument_count + walk->extra_count + LUA_MINSTACK, "too many arguments");
    for (uint32_t i = 0; i < query->argument_count; i++) {
        walk->refs[i] = walk->reusable >> i & 1 ? push_reusable_ref(L, &query->arguments[i]) : NULL;
        if (!walk->refs[i]) lua_pushnil(L);
    }
    return true;
}

static kin_tier_stop run_interpreted(kin_lua_walk *walk, int first_ref) {
    lua_State *L = walk->L;
    const kin_lua_argument *arguments = walk->query->arguments;
    const int count = (int)walk->query->argument_count;
    luaL_checkstack(L, count + walk->extra_count + LUA_MINSTACK, "too many arguments");
    for (kin_entity entity; (entity = kin_rows_next(&walk->rows));) {
        kin_lua_place places[KIN_LUA_MAX_ARGUMENTS];
        kin_lua_read_places(walk->query, &walk->rows, entity, places);
        lua_pushvalue(L, walk->function);
        kin_lua_push_integer(L, (int64_t)entity);
        for (int i = 0; i < count; i++) {
            if (walk->refs[i] && places[i].holder) {
                walk->refs[i]->entity = places[i].holder;
                if (places[i].source) kin_lua_edge_bind(walk->refs[i], places[i].source, places[i].holder);
                lua_pushvalue(L, first_ref + i);
            } else {
                kin_lua_push_argument(L, &arguments[i], places[i]);
            }
        }
        for (int i = 1; i <= walk->extra_count; i++)
            lua_pushvalue(L, walk->function + i);
        lua_call(L, 1 + count + walk->extra_count, 0);
    }
    return KIN_TIER_DONE;
}

const kin_tier kin_interpreted_tier = {open_interpreted, run_interpreted};
