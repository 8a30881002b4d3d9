/* kin.where, kin.changed, q:left and world:touch. */
#include "queries/value_terms.h"

#include "collector/collector.h"
#include "lua/searched_value.h"
#include "lua/world_box.h"
#include "queries/term_object.h"

/* ---- Terms ---- */

static int term_where(lua_State *L) {
    if (lua_gettop(L) != 2) kin_lua_error(L, "expected a field and a value, got %d arguments", lua_gettop(L));
    const kin_lua_handle *field = kin_lua_test_handle(L, 1);
    if (!field || !field->field) kin_lua_expected(L, 1, "a field such as Mind.state");
    return kin_lua_return_term(L, (kin_lua_term){.op = KIN_TERM_WHERE, .item_count = 2});
}

static int term_changed(lua_State *L) {
    for (int i = 1; i <= lua_gettop(L); i++) {
        if (!kin_lua_test_handle(L, i) && lua_type(L, i) != LUA_TSTRING)
            kin_lua_expected(L, i, "a type, its name or a field");
    }
    return kin_lua_return_term(L, (kin_lua_term){.op = KIN_TERM_CHANGED, .item_count = lua_gettop(L)});
}

static int64_t widen(kin_scalar scalar, const kin_lua_plain *value) {
    switch (scalar) {
    case KIN_I8: return (int8_t)value->u8;
    case KIN_I16: return (int16_t)value->u16;
    case KIN_I32: return (int32_t)value->u32;
    case KIN_U16: return value->u16;
    case KIN_U32: return value->u32;
    case KIN_I64:
    case KIN_ENTITY: return (int64_t)value->u64;
    default: return value->u8;
    }
}

kin_term kin_lua_where_term(lua_State *L, kin_lua_world *world) {
    const int items = lua_gettop(L);
    (lua_rawgeti)(L, items, 1);
    (lua_rawgeti)(L, items, 2);
    const kin_lua_handle *field = kin_lua_check_searchable(L, world, -2);
    kin_lua_searched value;
    kin_lua_check_searched(L, field, -1, &value);
    lua_settop(L, items);
    kin_term term = {.type = field->type, .op = KIN_TERM_WHERE, .access = KIN_NO_ACCESS, .field = field->field};
    if (kin_lua_column(field)->scalar == KIN_STRING)
        term.text = value.text;
    else
        term.value = widen(kin_lua_column(field)->scalar, &value.plain);
    return term;
}

kin_term kin_lua_changed_term(lua_State *L, kin_lua_world *world, int n) {
    (lua_rawgeti)(L, -1, n);
    const kin_lua_handle *named = kin_lua_check_handle(L, world, -1);
    lua_pop(L, 1);
    return (kin_term){.type = named->type, .op = KIN_TERM_CHANGED, .access = KIN_NO_ACCESS, .field = named->field};
}

/* ---- Baselines ---- */

/* A query that another finalizer resurrects still works, and finds all its matches new. */
static int free_baseline(lua_State *L) {
    kin_lua_query *query = lua_touserdata(L, 1);
    if (!query->world->core) return 0;
    const size_t before = kin_world_bytes(query->world->core);
    kin_baseline_free(&query->baseline);
    kin_collector_after_finalizer(query->world, before);
    return 0;
}

/* Only these queries get a metatable with a finalizer, so that the others stay cheap to collect. */
void kin_lua_give_baseline(lua_State *L, kin_lua_query *query) {
    static const char key = 0;
    query->query.baseline = &query->baseline;
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &key) != LUA_TTABLE) {
        lua_pop(L, 1);
        kin_lua_push_new_metatable(L, &kin_lua_query_class);
        lua_getmetatable(L, -2);
        (void)lua_getfield(L, -1, "__index");
        lua_setfield(L, -3, "__index");
        lua_pop(L, 1);
        lua_pushcfunction(L, free_baseline);
        lua_setfield(L, -2, "__gc");
        lua_pushvalue(L, -1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &key);
    }
    lua_setmetatable(L, -2);
    kin_collector_before_userdata(L, query->world);
}

static size_t take_left(lua_State *L, const kin_lua_query *query, kin_entity *entities, size_t capacity) {
    size_t count;
    kin_lua_core(L, query->world);
    const kin_status status = kin_query_left(&query->query, entities, capacity, &count);
    if (status != KIN_OK) kin_lua_raise(L, query->world, status, 0, 0);
    return count;
}

/* The array is made before the entities are taken, so that running out of memory loses none of them. */
static int query_left(lua_State *L) {
    const kin_lua_query *query = kin_lua_check_query(L, 1);
    if (!query->query.baseline) kin_lua_error(L, "only a query with kin.changed knows who has left");
    for (size_t count = take_left(L, query, NULL, 0);; lua_pop(L, 2)) {
        const size_t capacity = count;
        kin_entity *entities = lua_newuserdatauv(L, capacity * sizeof *entities, 0);
        lua_createtable(L, (int)capacity, 0);
        if (capacity > 0) count = take_left(L, query, entities, capacity);
        if (count > capacity) continue;
        for (size_t i = 0; i < count; i++) {
            kin_lua_push_integer(L, (int64_t)entities[i]);
            lua_rawseti(L, -2, (int)i + 1);
        }
        return 1;
    }
}

static int world_touch(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const kin_entity entity = kin_lua_check_entity(L, 2);
    const kin_type type = kin_lua_check_handle(L, world, 3)->type;
    const kin_status status = kin_touch(kin_lua_core(L, world), entity, type);
    if (status != KIN_OK && status != KIN_MISSING) kin_lua_raise(L, world, status, type, entity);
    lua_pushboolean(L, status == KIN_OK);
    return 1;
}

const luaL_Reg kin_lua_value_term_functions[] = {{"where", term_where}, {"changed", term_changed}, {NULL, NULL}};
const luaL_Reg kin_lua_left_methods[] = {{"left", query_left}, {NULL, NULL}};
const luaL_Reg kin_lua_touch_methods[] = {{"touch", world_touch}, {NULL, NULL}};
