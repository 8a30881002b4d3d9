/* The methods and arithmetic operators that a component's option `methods` gives to its refs. */
#include "lua/ref_methods.h"

#include <string.h>

#include "lua/parse.h"
#include "lua/refs.h"
#include "lua/vault.h"

void kin_lua_check_methods(lua_State *L, int methods, const kin_type_desc *desc) {
    for (uint32_t i = 0; lua_istable(L, methods) && i < desc->field_count; i++, lua_pop(L, 1)) {
        if (lua_getfield(L, methods, desc->fields[i].name) != LUA_TFUNCTION) continue;
        kin_lua_error(L, "%s has both a field and a method named '%s'", desc->name, desc->fields[i].name);
    }
}

bool kin_lua_push_methods(lua_State *L, const kin_lua_world *world, kin_type type) {
    kin_lua_push_item(L, world, KIN_VAULT_METHODS, (int)type);
    return lua_istable(L, -1);
}

/* Pushes the table of the ref's methods and returns true, or pushes nothing. Raises in a job that could not get it. */
static bool push_usable_methods(lua_State *L, const kin_lua_ref *ref, const char *name) {
    if (kin_lua_push_methods(L, ref->type->world, ref->type->type)) return true;
    if (lua_type(L, -1) == LUA_TSTRING)
        kin_lua_error(L, "'%s' is no field of %s, and this job has no methods: %s", name, ref->type->name,
                      lua_tostring(L, -1));
    lua_pop(L, 1);
    return false;
}

static _Noreturn void raise_unknown(lua_State *L, const kin_lua_ref *ref, int methods, const char *name) {
    kin_lua_guess guess = {.name = name};
    const kin_record_info *info = &kin_lua_type_info(L, ref->type)->record;
    for (uint32_t i = 0; i < info->field_count; i++)
        kin_lua_guess_offer(&guess, info->fields[i].name);
    /* Of equally near methods the one that sorts first is named, so that the order of `next` does not show. */
    kin_lua_guess best = {.name = name};
    for (lua_pushnil(L); lua_next(L, methods); lua_pop(L, 1)) {
        kin_lua_guess offer = {.name = name};
        if (lua_type(L, -2) == LUA_TSTRING && lua_isfunction(L, -1)) kin_lua_guess_offer(&offer, lua_tostring(L, -2));
        if (!offer.hint[0] || (best.hint[0] && offer.distance > best.distance)) continue;
        if (!best.hint[0] || offer.distance < best.distance || strcmp(offer.hint, best.hint) < 0) best = offer;
    }
    if (best.hint[0] && (!guess.hint[0] || best.distance < guess.distance)) guess = best;
    char subject[KIN_LUA_SUBJECT_SIZE];
    kin_lua_name_subject(subject, ref->type->name, NULL, ref->entity);
    kin_lua_error(L, "%s has no field or method '%s'%s", subject, name, guess.hint);
}

bool kin_lua_push_method(lua_State *L, const kin_lua_ref *ref, int key) {
    if (!ref->type->world->core || lua_type(L, key) != LUA_TSTRING) return false;
    size_t length;
    const char *name = lua_tolstring(L, key, &length);
    if (kin_lua_find_field(&kin_lua_type_info(L, ref->type)->record, name, length)) return false;
    if (!push_usable_methods(L, ref, name)) return false;
    lua_pushvalue(L, key);
    lua_gettable(L, -2);
    if (!lua_isfunction(L, -1)) raise_unknown(L, ref, lua_gettop(L) - 1, name);
    return true;
}

/* Pushes the operand's handler for `event` and returns true, or returns false. */
static bool push_handler(lua_State *L, int operand, const char *event) {
    kin_lua_ref ref;
    /* Lua has already looked in the metatable of a first operand that is no ref. */
    if (!kin_lua_to_ref(L, operand, &ref)) return operand == 2 && luaL_getmetafield(L, operand, event) != 0;
    if (!ref.type->world->core) kin_lua_check_holder(L, &ref, KIN_READ);
    return push_usable_methods(L, &ref, event) && lua_getfield(L, -1, event) == LUA_TFUNCTION;
}

/* find_handler(a, b, event) returns the function that does an operator, or raises as Lua does where there is none. */
static int find_handler(lua_State *L) {
    const char *event = luaL_checkstring(L, 3);
    if (push_handler(L, 1, event) || push_handler(L, 2, event)) return 1;
    kin_lua_error(L, "attempt to perform arithmetic on %s, which has no %s among its methods",
                  kin_lua_describe(L, kin_lua_test(L, 1, &kin_lua_ref_class) ? 1 : 2), event);
}

/* The metamethods are in Lua and end in a tail call, so a handler may yield, and its caller is the user's own code. */
static const char operators_source[] =
    "local metatable, find_handler = ...\n"
    "local events = {'__sub', '__mul', '__div', '__mod', '__pow', '__unm', '__idiv', '__add'}\n"
    "for i = 1, #events do\n"
    "  local event = events[i]\n"
    "  metatable[event] = function(a, b) return find_handler(a, b, event)(a, b) end\n"
    "end";

/* Adds the operators to the metatable that all of the world's refs share, so that refs which exist get them too. */
static void add_operators(lua_State *L, kin_lua_world *world) {
    luaL_checkstack(L, 8, NULL);
    if (luaL_loadbuffer(L, operators_source, sizeof operators_source - 1, "=(kin operators)") != LUA_OK) lua_error(L);
    lua_pushcfunction(L, kin_lua_hide_frames);
    lua_pushvalue(L, -2);
    lua_call(L, 1, 0);
    kin_lua_push_slot(L, world, KIN_VAULT_REF_METATABLE);
    lua_pushcfunction(L, find_handler);
    lua_call(L, 2, 0);
    world->has_methods = true;
}

/* In a transaction, saves the type's methods in KIN_VAULT_UNDO unless that has been done. */
static void note_former_methods(lua_State *L, kin_lua_world *world, kin_type type) {
    kin_lua_push_item(L, world, KIN_VAULT_UNDO, (int)type);
    bool is_noted = !lua_isnil(L, -1);
    lua_pop(L, 1);
    if (!world->declaring || is_noted) return;
    if (!kin_lua_push_methods(L, world, type)) {
        lua_pop(L, 1);
        lua_pushboolean(L, false);
    }
    kin_lua_pop_into_item(L, world, KIN_VAULT_UNDO, (int)type);
}

void kin_lua_set_methods(lua_State *L, kin_lua_world *world, kin_type type, int index) {
    bool is_given = !lua_isnil(L, index);
    if (!world->has_methods && !is_given) return;
    if (!world->has_methods) add_operators(L, world);
    note_former_methods(L, world, type);
    /* The key stays, with the value false, so that restoring it does not allocate. */
    if (is_given)
        lua_pushvalue(L, index);
    else
        lua_pushboolean(L, false);
    kin_lua_pop_into_item(L, world, KIN_VAULT_METHODS, (int)type);
}

void kin_lua_restore_methods(const kin_lua_world *world) {
    lua_State *vault = world->vault;
    for (lua_pushnil(vault); lua_next(vault, KIN_VAULT_METHODS); lua_settop(vault, KIN_VAULT_TOP + 1)) {
        int type = (int)lua_tointeger(vault, -2);
        if (lua_rawgeti(vault, KIN_VAULT_UNDO, type) != LUA_TNIL) lua_rawseti(vault, KIN_VAULT_METHODS, type);
    }
}
