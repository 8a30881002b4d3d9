/* The functions that make query terms. They check what can be checked without a world. */
#include "lua/arguments.h"
#include "lua/errors.h"
#include "lua/handles.h"
#include "queries/query_object.h"
#include "queries/term_object.h"

const kin_lua_class kin_lua_term_class = {.name = "query term"};

/* A query has room for no more terms, and Lua's stack must hold a path's links. */
enum {
    MAX_PATH_LENGTH = KIN_MAX_TERMS
};

static bool is_type_or_name(lua_State *L, int index) {
    const kin_lua_handle *handle = kin_lua_test_handle(L, index);
    return handle ? handle->field == 0 : lua_type(L, index) == LUA_TSTRING;
}

static void check_types(lua_State *L, int count) {
    for (int i = 1; i <= count; i++)
        if (!is_type_or_name(L, i)) kin_lua_expected(L, i, "a type or its name");
}

int kin_lua_return_term(lua_State *L, kin_lua_term model) {
    *(kin_lua_term *)kin_lua_new(L, &kin_lua_term_class, sizeof model, NULL) = model;
    lua_createtable(L, model.item_count, 0);
    for (int i = 1; i <= model.item_count; i++) {
        lua_pushvalue(L, i);
        lua_rawseti(L, -2, i);
    }
    lua_setiuservalue(L, -2, 1);
    return 1;
}

static int return_with_types(lua_State *L, kin_lua_term model) {
    check_types(L, model.item_count);
    return kin_lua_return_term(L, model);
}

static void check_argument_count(lua_State *L, int count) {
    if (lua_gettop(L) > count)
        kin_lua_error(L, "expected %d argument%s, got %d", count, count == 1 ? "" : "s", lua_gettop(L));
    lua_settop(L, count);
}

/* ---- Variables ---- */

/* Reads the x at `index` into `model`, and replaces it by its variable's name, or by nil if it has none. */
static void read_x(lua_State *L, int index, kin_lua_term *model) {
    const kin_lua_term *variable = kin_lua_test(L, index, &kin_lua_term_class);
    if (variable && variable->op == KIN_TERM_VARIABLE) {
        model->is_about_this = variable->is_about_this;
        lua_getiuservalue(L, index, 1);
        (lua_rawgeti)(L, -1, KIN_TERM_VARIABLE_KEY);
        lua_remove(L, -2);
    } else {
        if (!kin_lua_to_entity(L, index, &model->target)) kin_lua_expected(L, index, "an entity or a variable");
        lua_pushnil(L);
    }
    lua_replace(L, index);
}

/* Returns a term whose variable's name, or nil, follows its items on the stack. */
static int return_with_x(lua_State *L, kin_lua_term model) {
    kin_lua_return_term(L, model);
    lua_getiuservalue(L, -1, 1);
    lua_pushvalue(L, model.item_count + 1);
    lua_rawseti(L, -2, KIN_TERM_VARIABLE_KEY);
    lua_pop(L, 1);
    return 1;
}

static int term_var(lua_State *L) {
    check_argument_count(L, 1);
    kin_lua_check_name(L, 1, "a variable's name");
    return return_with_x(L, (kin_lua_term){.op = KIN_TERM_VARIABLE, .passes_value = true});
}

void kin_lua_push_this(lua_State *L) {
    kin_lua_return_term(L, (kin_lua_term){.op = KIN_TERM_VARIABLE, .passes_value = true, .is_about_this = true});
}

/* ---- Terms that pass a value ---- */

/* Returns a copy of the term at index 1, which shares its items. */
static int return_changed(lua_State *L, kin_lua_term model) {
    *(kin_lua_term *)kin_lua_new(L, &kin_lua_term_class, sizeof model, NULL) = model;
    lua_getiuservalue(L, 1, 1);
    lua_setiuservalue(L, -2, 1);
    return 1;
}

static int term_read(lua_State *L) {
    check_argument_count(L, 1);
    const kin_lua_term *inner = kin_lua_test(L, 1, &kin_lua_term_class);
    const bool wraps = inner && inner->passes_value && inner->op != KIN_TERM_VARIABLE;
    kin_lua_term model = wraps ? *inner : (kin_lua_term){.op = KIN_TERM_HAS, .passes_value = true, .item_count = 1};
    model.read_only = true;
    return wraps ? return_changed(L, model) : return_with_types(L, model);
}

static int term_optional(lua_State *L) {
    check_argument_count(L, 1);
    const kin_lua_term *inner = kin_lua_test(L, 1, &kin_lua_term_class);
    if (!inner)
        return return_with_types(L, (kin_lua_term){.op = KIN_TERM_OPTIONAL, .passes_value = true, .item_count = 1});
    kin_lua_term model = *inner;
    if (model.op == KIN_TERM_VIA || model.op == KIN_TERM_UP)
        model.optional = true;
    else if (model.passes_value && (model.op == KIN_TERM_HAS || model.op == KIN_TERM_OPTIONAL))
        model.op = KIN_TERM_OPTIONAL;
    else
        kin_lua_expected(L, 1, "a type or its name, kin.via or kin.up");
    return return_changed(L, model);
}

/* Takes links and then a type, which may be inside kin.read. */
static int return_look_up(lua_State *L, kin_term_op op) {
    check_argument_count(L, 2);
    const kin_lua_term *inner = kin_lua_test(L, 2, &kin_lua_term_class);
    if (inner && inner->op == KIN_TERM_OPTIONAL)
        kin_lua_error(L, "the target's type cannot be optional; put the whole term in kin.optional");
    if (inner && inner->op == KIN_TERM_HAS && inner->passes_value) {
        lua_getiuservalue(L, 2, 1);
        (lua_rawgeti)(L, -1, 1);
        lua_replace(L, 2);
        lua_pop(L, 1);
    }
    if (op == KIN_TERM_VIA && lua_type(L, 1) == LUA_TTABLE && !kin_lua_test_handle(L, 1)) {
        const size_t length = kin_lua_array_length(L, 1);
        if (length == 0 || length > MAX_PATH_LENGTH)
            kin_lua_error(L, "a path is an array of 1 to %d links", MAX_PATH_LENGTH);
        luaL_checkstack(L, (int)length + LUA_MINSTACK, NULL);
        for (size_t i = 1; i <= length; i++)
            (lua_rawgeti)(L, 1, (int)i);
        lua_remove(L, 1);
    } else {
        lua_insert(L, 1);
    }
    return return_with_types(
        L, (kin_lua_term){.op = op, .passes_value = true, .read_only = true, .item_count = lua_gettop(L)});
}

static int term_via(lua_State *L) {
    return return_look_up(L, KIN_TERM_VIA);
}

static int term_up(lua_State *L) {
    return return_look_up(L, KIN_TERM_UP);
}

static int return_link_to_x(lua_State *L, kin_term_op op) {
    check_argument_count(L, 2);
    kin_lua_term model = {.op = op, .passes_value = op == KIN_TERM_EDGE, .item_count = 1};
    read_x(L, 2, &model);
    check_types(L, 1);
    return return_with_x(L, model);
}

static int term_edge(lua_State *L) {
    if (lua_gettop(L) != 1) return return_link_to_x(L, KIN_TERM_EDGE);
    return return_with_types(L, (kin_lua_term){.op = KIN_TERM_EDGES, .passes_value = true, .item_count = 1});
}

/* ---- Terms with terms inside ---- */

/* Checks the arguments from `first` on, and returns how many levels of terms they make. */
static int check_inner_terms(lua_State *L, int first) {
    int depth = 0;
    for (int i = first; i <= lua_gettop(L); i++) {
        const kin_lua_term *inner = kin_lua_test(L, i, &kin_lua_term_class);
        if (!inner && !is_type_or_name(L, i)) kin_lua_expected(L, i, "a type or its name, or a query term");
        if (inner && inner->op == KIN_TERM_EDGES)
            kin_lua_error(L, "kin.edge with no target cannot stand inside another term, except kin.read");
        if (inner && inner->op == KIN_TERM_CHANGED) kin_lua_error(L, "kin.changed cannot stand inside another term");
        if (inner && inner->op == KIN_TERM_ORDER) kin_lua_error(L, "kin.order cannot stand inside another term");
        if (inner && inner->depth > depth) depth = inner->depth;
    }
    if (depth == KIN_MAX_TERM_DEPTH) kin_lua_error(L, "terms are nested at most %d levels deep", KIN_MAX_TERM_DEPTH);
    return depth + 1;
}

static int term_none(lua_State *L) {
    return kin_lua_return_term(
        L, (kin_lua_term){.op = KIN_TERM_NOT, .item_count = lua_gettop(L), .depth = check_inner_terms(L, 1)});
}

static int term_any(lua_State *L) {
    if (lua_gettop(L) == 0) check_types(L, 1);
    return kin_lua_return_term(
        L, (kin_lua_term){.op = KIN_TERM_ANY, .item_count = lua_gettop(L), .depth = check_inner_terms(L, 1)});
}

static int term_on(lua_State *L) {
    kin_lua_term model = {.op = KIN_TERM_ON, .item_count = lua_gettop(L) - 1, .depth = check_inner_terms(L, 2)};
    read_x(L, 1, &model);
    lua_pushvalue(L, 1);
    lua_remove(L, 1);
    return return_with_x(L, model);
}

/* ---- Terms that only test ---- */

static int term_all(lua_State *L) {
    return return_with_types(L, (kin_lua_term){.op = KIN_TERM_HAS, .item_count = lua_gettop(L)});
}

static int term_target(lua_State *L) {
    return return_link_to_x(L, KIN_TERM_TARGET);
}

static int term_reaches(lua_State *L) {
    return return_link_to_x(L, KIN_TERM_REACHES);
}

static int term_is(lua_State *L) {
    check_argument_count(L, 1);
    kin_lua_term model = {.op = KIN_TERM_IS};
    read_x(L, 1, &model);
    return return_with_x(L, model);
}

static int term_linked(lua_State *L) {
    check_argument_count(L, 1);
    return return_with_types(L, (kin_lua_term){.op = KIN_TERM_LINKED, .item_count = 1});
}

static int term_cluster(lua_State *L) {
    check_argument_count(L, 1);
    uint32_t cluster = (uint32_t)kin_lua_check_integer(L, 1, "a cluster", 0, UINT32_MAX);
    return kin_lua_return_term(L, (kin_lua_term){.op = KIN_TERM_CLUSTER, .cluster = cluster});
}

const luaL_Reg kin_lua_term_functions[] = {
    {"read", term_read}, {"optional", term_optional}, {"via", term_via},
    {"up", term_up},     {"edge", term_edge},         {"var", term_var},
    {"all", term_all},   {"none", term_none},         {"any", term_any},
    {"on", term_on},     {"target", term_target},     {"reaches", term_reaches},
    {"is", term_is},     {"linked", term_linked},     {"cluster", term_cluster},
    {NULL, NULL},
};
