/* A query's methods, other than `each` and `each_chunk`. */
#include "queries/query_object.h"

#include "lua/class.h"
#include "lua/edge_refs.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/handles.h"
#include "lua/parse.h"
#include "lua/refs.h"
#include "lua/scratch.h"
#include "lua/world_object.h"

const kin_lua_class kin_lua_query_class = {.name = "query"};
const kin_lua_class kin_lua_cursor_class = {.name = "cursor"};

kin_lua_query *kin_lua_check_query(lua_State *L, int index) {
    kin_lua_query *query = kin_lua_check(L, index, &kin_lua_query_class);
    kin_lua_core(L, query->world);
    return query;
}

void kin_lua_check_has_runs(lua_State *L, const kin_lua_query *query) {
    if (query->query.traits & KIN_QUERY_NO_RUNS)
        kin_lua_error(
            L, "columns cannot be walked for a query with kin.order, kin.edge or a variable that makes rows: use each");
}

/* Pushes a userdata with an open kin_rows for a query that has `argument_count` arguments. */
static kin_rows *push_rows(lua_State *L, kin_lua_world *world, const kin_query *query, uint32_t argument_count) {
    const size_t arrays = argument_count * sizeof(kin_block *) + (argument_count + 1) * sizeof(kin_entity *);
    for (uint32_t capacity = 1;; lua_pop(L, 1)) {
        const size_t size = sizeof(kin_rows) + capacity * sizeof(kin_span) + arrays;
        kin_rows *rows = kin_lua_new(L, &kin_lua_cursor_class, size, world);
        kin_span *spans = (kin_span *)(void *)(rows + 1);
        kin_block **blocks = (kin_block **)(void *)(spans + capacity);
        kin_lua_core(L, world);
        const uint32_t needed =
            (capacity == 1 ? kin_cursor_open : kin_cursor_retry)(&rows->cursor, query, spans, capacity);
        kin_lua_check_rows(L, world, query);
        kin_cursor_fill_columns(&rows->cursor);
        kin_rows_start(rows, blocks, (const kin_entity **)(void *)(blocks + argument_count));
        if (needed <= capacity) return rows;
        capacity = needed;
    }
}

kin_cursor *kin_lua_push_cursor(lua_State *L, kin_lua_world *world, const kin_query *query) {
    const kin_query by_entity = kin_query_by_entity(query);
    return &push_rows(L, world, &by_entity, 0)->cursor;
}

static inline void push_argument(lua_State *L, const kin_lua_argument *argument, kin_lua_place place) {
    if (argument->form == KIN_LUA_PASSES_ENTITY) {
        kin_lua_push_integer(L, (int64_t)place.holder);
    } else if (argument->form == KIN_LUA_PASSES_EDGE) {
        kin_lua_push_edge(L, argument->type, place.source, place.holder, argument->read_only)->from_term = true;
    } else if (place.holder && argument->type->kind == KIN_COMPONENT && argument->type->world->core) {
        const kin_lua_ref ref = kin_lua_ref_to(argument->type, place.holder, argument->read_only);
        kin_lua_push_shared_ref(L, &ref, false);
    } else {
        kin_lua_push_value(L, argument->type, place.holder, argument->read_only);
    }
}

void kin_lua_push_argument(lua_State *L, const kin_lua_argument *argument, kin_lua_place place) {
    push_argument(L, argument, place);
}

/* Pushes the entity and the values that the query passes, and returns how many that is. */
static inline int push_match(lua_State *L, const kin_lua_query *query, kin_entity entity, const kin_lua_place *places) {
    if (query->argument_count > LUA_MINSTACK / 2) luaL_checkstack(L, (int)query->argument_count + LUA_MINSTACK, NULL);
    kin_lua_push_integer(L, (int64_t)entity);
    for (uint32_t i = 0; i < query->argument_count; i++)
        push_argument(L, &query->arguments[i], places[i]);
    return 1 + (int)query->argument_count;
}

static int return_nil(lua_State *L) {
    lua_pushnil(L);
    return 1;
}

static inline int return_next_row(lua_State *L, const kin_lua_query *query, kin_rows *rows) {
    const kin_entity entity = kin_rows_next(rows);
    if (!entity) {
        kin_lua_check_rows(L, query->world, &query->query);
        return return_nil(L);
    }
    kin_lua_place places[KIN_LUA_MAX_ARGUMENTS];
    kin_lua_read_places(query, rows, entity, places);
    return push_match(L, query, entity, places);
}

static int query_iter_next(lua_State *L) {
    const kin_lua_query *query = lua_touserdata(L, lua_upvalueindex(1));
    kin_lua_core(L, query->world);
    return return_next_row(L, query, lua_touserdata(L, lua_upvalueindex(2)));
}

static int query_iter(lua_State *L) {
    const kin_lua_query *query = kin_lua_check_query(L, 1);
    lua_settop(L, 1);
    push_rows(L, query->world, &query->query, query->argument_count);
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 2);
    lua_pushcclosure(L, query_iter_next, 2);
    lua_pushvalue(L, 2);
    return 2;
}

static size_t count_rows(lua_State *L) {
    const kin_lua_query *query = kin_lua_check_query(L, 1);
    size_t count;
    const kin_status status = kin_query_count_rows(&query->query, &count);
    if (status != KIN_OK) kin_lua_raise(L, query->world, status, 0, 0);
    return count;
}

static int query_count(lua_State *L) {
    kin_lua_push_integer(L, (int64_t)count_rows(L));
    return 1;
}

static int query_first(lua_State *L) {
    const kin_lua_query *query = kin_lua_check_query(L, 1);
    const kin_query looking = kin_query_looking(&query->query);
    if (looking.traits & ~(uint32_t)KIN_QUERY_VALUES)
        return return_next_row(L, query, push_rows(L, query->world, &looking, query->argument_count));
    const kin_entity entity = kin_query_first(&query->query);
    if (!entity) return return_nil(L);
    kin_lua_place places[KIN_LUA_MAX_ARGUMENTS];
    for (uint32_t i = 0; i < query->argument_count; i++)
        places[i] = (kin_lua_place){kin_query_holder(&query->query, query->arguments[i].term, entity), 0};
    return push_match(L, query, entity, places);
}

static int query_single(lua_State *L) {
    size_t count = count_rows(L);
    if (count != 1) kin_lua_error(L, "expected one match, found %" PRIu64, (uint64_t)count);
    return query_first(L);
}

static int query_plan(lua_State *L) {
    const kin_lua_query *query = kin_lua_check_query(L, 1);
    for (size_t size = 1;; lua_pop(L, 1)) {
        char *text = lua_newuserdatauv(L, size, 0);
        kin_lua_core(L, query->world);
        const size_t length = kin_query_plan(&query->query, text, size);
        if (length == 0) kin_lua_raise(L, query->world, kin_query_failure(query->world->core), 0, 0);
        if (length < size) {
            lua_pushlstring(L, text, length - 1);
            return 1;
        }
        size = length + 1;
    }
}

static int query_ids(lua_State *L) {
    const kin_lua_query *query = kin_lua_check_query(L, 1);
    kin_cursor *cursor = kin_lua_push_cursor(L, query->world, &query->query);
    lua_createtable(L, (int)cursor->count, 0);
    int count = 0;
    for (kin_entity entity; (entity = kin_lua_next_match(L, query->world, cursor));) {
        kin_lua_push_integer(L, (int64_t)entity);
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

static int return_count(kin_lua_frame *frame, kin_status status, kin_type type, size_t count) {
    kin_lua_finish(frame, status, type, 0);
    kin_lua_push_integer(frame->L, (int64_t)count);
    return 1;
}

static int query_destroy(lua_State *L) {
    const kin_lua_query *query = kin_lua_check_query(L, 1);
    size_t count = 0;
    kin_lua_frame frame;
    kin_lua_enter(L, query->world, &frame);
    kin_status status = kin_query_destroy(&query->query, &count);
    return return_count(&frame, status, 0, count);
}

static int query_add(lua_State *L) {
    const kin_lua_query *query = kin_lua_check_query(L, 1);
    lua_settop(L, 3);
    const kin_lua_handle *handle = kin_lua_check_handle(L, query->world, 2);
    kin_lua_scratch scratch;
    kin_lua_scratch_open(L, query->world, &scratch);
    kin_lua_values values = {0};
    kin_lua_add_value(&scratch, &values, handle, 3, true);
    size_t count = 0;
    kin_lua_frame frame;
    kin_lua_enter(L, query->world, &frame);
    kin_status status = kin_query_set(&query->query, values.items, values.count, &count);
    return return_count(&frame, status, handle->type, count);
}

static int query_remove(lua_State *L) {
    const kin_lua_query *query = kin_lua_check_query(L, 1);
    kin_type type = kin_lua_check_type(L, query->world, 2, KIN_LUA_ANY_KIND)->type;
    size_t count = 0;
    kin_lua_frame frame;
    kin_lua_enter(L, query->world, &frame);
    kin_status status = kin_query_remove(&query->query, type, &count);
    return return_count(&frame, status, type, count);
}

const luaL_Reg kin_lua_query_methods[] = {{"iter", query_iter},   {"count", query_count},
                                          {"first", query_first}, {"single", query_single},
                                          {"ids", query_ids},     {"destroy", query_destroy},
                                          {"add", query_add},     {"remove", query_remove},
                                          {"plan", query_plan},   {NULL, NULL}};
