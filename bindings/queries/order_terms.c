/* The functions that make an order and its keys, which belong to no world. */
#include "queries/order_terms.h"

#include "lua/handles.h"
#include "queries/term_object.h"

/* The userdata of a key that is not a bare field. Its user value is an array of one field, or one link or its name. */
typedef struct key {
    bool is_depth;
    bool descending;
} key;

static const kin_lua_class key_class = {.name = "key for kin.order"};

/* Pushes the field or the link of the key at `index`, and returns the rest of the key. Raises if it is not a key. */
static key push_subject(lua_State *L, int index) {
    const key *given = kin_lua_test(L, index, &key_class);
    if (given) {
        lua_getiuservalue(L, index, 1);
        (lua_rawgeti)(L, -1, 1);
        lua_remove(L, -2);
        return *given;
    }
    const kin_lua_handle *handle = kin_lua_test_handle(L, index);
    if (!handle || !handle->field) kin_lua_expected(L, index, "a key: a field, kin.depth or kin.descending");
    lua_pushvalue(L, index);
    return (key){false, false};
}

/* Returns a new key to Lua, whose field or link is on top. */
static int return_key(lua_State *L, key model) {
    *(key *)kin_lua_new(L, &key_class, sizeof model, NULL) = model;
    lua_createtable(L, 1, 0);
    lua_pushvalue(L, -3);
    lua_rawseti(L, -2, 1);
    lua_setiuservalue(L, -2, 1);
    return 1;
}

static void check_one_argument(lua_State *L) {
    if (lua_gettop(L) > 1) kin_lua_error(L, "expected 1 argument, got %d", lua_gettop(L));
    lua_settop(L, 1);
}

static int key_depth(lua_State *L) {
    check_one_argument(L);
    const kin_lua_handle *handle = kin_lua_test_handle(L, 1);
    if (handle ? handle->field != 0 : lua_type(L, 1) != LUA_TSTRING) kin_lua_expected(L, 1, "a link type or its name");
    return return_key(L, (key){.is_depth = true});
}

static int key_descending(lua_State *L) {
    check_one_argument(L);
    key model = push_subject(L, 1);
    model.descending = !model.descending;
    return return_key(L, model);
}

static int term_order(lua_State *L) {
    if (lua_gettop(L) == 0) lua_pushnil(L);
    for (int i = 1; i <= lua_gettop(L); i++) {
        push_subject(L, i);
        lua_pop(L, 1);
    }
    return kin_lua_return_term(L, (kin_lua_term){.op = KIN_TERM_ORDER, .item_count = lua_gettop(L)});
}

kin_term kin_lua_order_key(lua_State *L, kin_lua_world *world, int n) {
    const int top = lua_gettop(L);
    (lua_rawgeti)(L, top, n);
    const key given = push_subject(L, top + 1);
    kin_term term = {.op = KIN_TERM_ORDER, .access = KIN_NO_ACCESS, .descending = given.descending};
    if (given.is_depth) {
        term.link = kin_lua_check_type(L, world, top + 2, 1 << KIN_LINK)->type;
    } else {
        const kin_lua_handle *field = kin_lua_check_handle(L, world, top + 2);
        term.type = field->type;
        term.field = field->field;
    }
    lua_settop(L, top);
    return term;
}

const luaL_Reg kin_lua_order_functions[] = {
    {"order", term_order}, {"depth", key_depth}, {"descending", key_descending}, {NULL, NULL}};
