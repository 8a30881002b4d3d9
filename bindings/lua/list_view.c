/* The view of one entity's list of links. */
#include "kin/link.h"
#include "kin/unstable/merge_sort.h"
#include "lua/arguments.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/inherit.h"
#include "lua/refs.h"
#include "lua/scratch.h"
#include "lua/values.h"
#include "lua/world_object.h"

/* A checked view, unpacked into the arguments that the core's calls take. */
typedef struct list {
    const kin_lua_ref *view;
    kin_lua_world *world;
    kin_world *core;
    kin_entity entity;
    kin_type type;
} list;

static list open_view(lua_State *L, const kin_lua_ref *view, kin_access access) {
    return (list){view, view->type->world, kin_lua_check_holder(L, view, access), view->entity, view->type->type};
}

static list check_self(lua_State *L, kin_access access) {
    return open_view(L, kin_lua_check(L, 1, &kin_lua_list_class), access);
}

static size_t length_of(list self) {
    return kin_link_count(self.core, self.entity, self.type);
}

static int return_target(lua_State *L, list self, size_t index) {
    kin_lua_push_entity(L, kin_link_at(self.core, self.entity, self.type, index));
    return 1;
}

static int return_boolean(lua_State *L, bool value) {
    lua_pushboolean(L, value);
    return 1;
}

static int list_index(lua_State *L) {
    int64_t index;
    if (!kin_lua_to_integer(L, 2, &index)) return kin_lua_index_method(L, &kin_lua_list_class);
    list self = open_view(L, lua_touserdata(L, 1), KIN_READ);
    return return_target(L, self, index >= 1 && index <= UINT32_MAX ? (size_t)index - 1 : SIZE_MAX);
}

static int list_new_index(lua_State *L) {
    kin_lua_error(L, "a list view cannot be assigned to; use its methods, or world:set");
}

static int list_length(lua_State *L) {
    kin_lua_push_integer(L, (int64_t)length_of(open_view(L, lua_touserdata(L, 1), KIN_READ)));
    return 1;
}

static int list_equal(lua_State *L) {
    return kin_lua_views_equal(L, &kin_lua_list_class);
}

static int list_first(lua_State *L) {
    return return_target(L, check_self(L, KIN_READ), 0);
}

static int list_last(lua_State *L) {
    list self = check_self(L, KIN_READ);
    return return_target(L, self, length_of(self) - 1);
}

static int list_to_table(lua_State *L) {
    list self = check_self(L, KIN_READ);
    kin_lua_push_targets(L, self.view->type, self.entity);
    return 1;
}

static int list_iter_next(lua_State *L) {
    lua_Integer index = lua_tointeger(L, lua_upvalueindex(2)) + 1;
    lua_pushinteger(L, index);
    if (lua_rawgeti(L, lua_upvalueindex(1), index) == LUA_TNIL) return 1;
    lua_copy(L, -2, lua_upvalueindex(2));
    return 2;
}

static int list_iter(lua_State *L) {
    list_to_table(L);
    lua_pushinteger(L, 0);
    lua_pushcclosure(L, list_iter_next, 2);
    return 1;
}

static size_t capacity_of(list self) {
    return kin_link_capacity(self.core, self.entity, self.type);
}

static int list_capacity(lua_State *L) {
    kin_lua_push_integer(L, (int64_t)capacity_of(check_self(L, KIN_READ)));
    return 1;
}

static int list_is_empty(lua_State *L) {
    return return_boolean(L, length_of(check_self(L, KIN_READ)) == 0);
}

static int list_is_full(lua_State *L) {
    list self = check_self(L, KIN_READ);
    return return_boolean(L, length_of(self) == capacity_of(self));
}

static int list_contains(lua_State *L) {
    list self = check_self(L, KIN_READ);
    return return_boolean(L, kin_link_find(self.core, self.entity, self.type, kin_lua_check_entity(L, 2), NULL));
}

static int list_index_of(lua_State *L) {
    list self = check_self(L, KIN_READ);
    size_t index;
    if (kin_link_find(self.core, self.entity, self.type, kin_lua_check_entity(L, 2), &index))
        kin_lua_push_integer(L, (int64_t)index + 1);
    else
        lua_pushnil(L);
    return 1;
}

/* Removes the targets whose status is `unwanted` from the array, and returns how many are left. */
static size_t remove_with_status(list self, kin_entity *targets, size_t count, kin_status unwanted) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kin_entity_status(self.core, targets[i]) != unwanted) targets[kept++] = targets[i];
    return kept;
}

/*
 * Appends the targets, and returns whether any was added. Unless `strict` is set, it skips duplicates, and the
 * targets that the type's rules refuse, dead or unloaded ones included.
 */
static bool append(lua_State *L, list self, kin_entity *targets, size_t count, bool strict) {
    kin_lua_frame frame;
    kin_lua_enter(L, self.world, &frame);
    kin_status status;
    for (;;) {
        status = kin_link_add_all(self.core, self.entity, self.type, targets, count,
                                  strict ? KIN_LINK_STRICT : KIN_LINK_SKIP_REFUSED);
        if (strict || (status != KIN_ERR_TARGET_DEAD && status != KIN_ERR_TARGET_NOT_LOADED)) break;
        size_t kept =
            remove_with_status(self, targets, count, status == KIN_ERR_TARGET_DEAD ? KIN_ERR_DEAD : KIN_ERR_NOT_LOADED);
        if (kept == count) break;
        count = kept;
    }
    return kin_lua_finish(&frame, status, self.type, self.entity) == KIN_OK && count > 0;
}

static kin_entity check_target(lua_State *L, list self, int index) {
    kin_entity target;
    if (!kin_lua_to_entity(L, index, &target))
        kin_lua_bad_value(L, index, self.view->type->name, NULL, KIN_ENTITY, self.entity);
    return target;
}

static bool append_arguments(lua_State *L, bool strict) {
    list self = check_self(L, KIN_WRITE);
    check_target(L, self, 2);
    int count = lua_gettop(L) - 1;
    kin_lua_scratch scratch;
    kin_lua_scratch_open(L, self.world, &scratch);
    kin_entity *targets = kin_lua_scratch_take(&scratch, (size_t)count, sizeof *targets);
    for (int i = 0; i < count; i++)
        targets[i] = check_target(L, self, i + 2);
    return append(L, self, targets, (size_t)count, strict);
}

static int list_try_add(lua_State *L) {
    return return_boolean(L, append_arguments(L, false));
}

static int list_add(lua_State *L) {
    append_arguments(L, true);
    return 0;
}

static int list_add_all(lua_State *L) {
    lua_settop(L, 4);
    if (kin_lua_inherits(L, 2)) {
        kin_lua_flatten_array(L, 2);
        lua_replace(L, 2);
    }
    list self = check_self(L, KIN_WRITE);
    if (!lua_istable(L, 2)) kin_lua_expected(L, 2, "an array of entities");
    int64_t length = (int64_t)lua_rawlen(L, 2);
    int64_t from = lua_isnil(L, 3) ? 1 : kin_lua_check_integer(L, 3, "the first index", 1, length + 1);
    int64_t rest = length - from + 1;
    size_t count = (size_t)(lua_isnil(L, 4) ? rest : kin_lua_check_integer(L, 4, "the count", 0, rest));
    kin_lua_scratch scratch;
    kin_lua_scratch_open(L, self.world, &scratch);
    kin_entity *targets = kin_lua_scratch_take(&scratch, count, sizeof *targets);
    for (size_t i = 0; i < count; i++) {
        (lua_rawgeti)(L, 2, (int)(from + (int64_t)i));
        targets[i] = check_target(L, self, -1);
        lua_pop(L, 1);
    }
    append(L, self, targets, count, true);
    return 0;
}

static bool remove_target(lua_State *L, list self, kin_entity target, unsigned flags) {
    kin_lua_frame frame;
    kin_lua_enter(L, self.world, &frame);
    kin_status status = kin_link_remove(self.core, self.entity, self.type, target, flags);
    return kin_lua_finish(&frame, status, self.type, self.entity) == KIN_OK;
}

static int try_remove(lua_State *L, unsigned flags) {
    list self = check_self(L, KIN_WRITE);
    return return_boolean(L, remove_target(L, self, kin_lua_check_entity(L, 2), flags));
}

static int list_try_remove(lua_State *L) {
    return try_remove(L, 0);
}

static int list_try_remove_swap(lua_State *L) {
    return try_remove(L, KIN_LINK_SWAP);
}

typedef enum place {
    GIVEN,
    FIRST,
    LAST
} place;

/* Removes one target and returns it to Lua. Removing the first or last of an empty list returns nil. */
static int remove_from(lua_State *L, place where, unsigned flags) {
    list self = check_self(L, KIN_WRITE);
    size_t index = where == LAST ? length_of(self) - 1 : 0;
    if (where == GIVEN) index = kin_lua_check_position(L, 2, length_of(self), self.view->type, self.entity);
    kin_entity target = kin_link_at(self.core, self.entity, self.type, index);
    if (target) remove_target(L, self, target, flags);
    kin_lua_push_entity(L, target);
    return 1;
}

static int list_remove_at(lua_State *L) {
    return remove_from(L, GIVEN, 0);
}

static int list_remove_at_swap(lua_State *L) {
    return remove_from(L, GIVEN, KIN_LINK_SWAP);
}

static int list_remove_first(lua_State *L) {
    return remove_from(L, FIRST, 0);
}

static int list_remove_first_swap(lua_State *L) {
    return remove_from(L, FIRST, KIN_LINK_SWAP);
}

static int list_remove_last(lua_State *L) {
    return remove_from(L, LAST, 0);
}

static int list_clear(lua_State *L) {
    list self = check_self(L, KIN_WRITE);
    kin_lua_frame frame;
    kin_lua_enter(L, self.world, &frame);
    kin_lua_finish(&frame, kin_link_clear(self.core, self.entity, self.type), self.type, self.entity);
    return 0;
}

static int resize(lua_State *L, list self, size_t capacity) {
    kin_lua_frame frame;
    kin_lua_enter(L, self.world, &frame);
    kin_lua_finish(&frame, kin_link_resize(self.core, self.entity, self.type, capacity), self.type, self.entity);
    return 0;
}

static int list_reserve(lua_State *L) {
    list self = check_self(L, KIN_WRITE);
    size_t wanted = length_of(self) + (size_t)kin_lua_check_integer(L, 2, "the extra room", 0, KIN_MAX_SLOTS);
    /* The capacity grows by at least half, so that a reserve before each add does not take quadratic time. */
    size_t capacity = capacity_of(self), least = capacity + capacity / 2;
    return wanted > capacity ? resize(L, self, wanted > least ? wanted : least) : 0;
}

static int list_resize(lua_State *L) {
    list self = check_self(L, KIN_WRITE);
    return resize(L, self, (size_t)kin_lua_check_integer(L, 2, "the capacity", 0, KIN_MAX_SLOTS));
}

static bool has_lower_id(void *context, kin_entity a, kin_entity b) {
    (void)context;
    return a < b;
}

/* Compares two entities with the function at index 2. */
static bool is_less(void *context, kin_entity a, kin_entity b) {
    lua_State *L = context;
    lua_pushvalue(L, 2);
    kin_lua_push_entity(L, a);
    kin_lua_push_entity(L, b);
    lua_call(L, 2, 1);
    bool less = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return less;
}

static int list_sort(lua_State *L) {
    list self = check_self(L, KIN_WRITE);
    lua_settop(L, 2);
    if (!lua_isnil(L, 2)) kin_lua_check_function(L, 2);
    size_t count = length_of(self);
    if (count < 2) return 0;
    kin_entity *targets = lua_newuserdatauv(L, 2 * count * sizeof *targets, 0);
    kin_lua_check_holder(L, self.view, KIN_WRITE);
    kin_status status = KIN_ERR_ARGUMENT;
    if (kin_link_targets(self.core, self.entity, self.type, targets, count) == count) {
        targets = kin_merge_sort(targets, targets + count, count, lua_isnil(L, 2) ? has_lower_id : is_less, L);
        status =
            kin_link_reorder(kin_lua_check_holder(L, self.view, KIN_WRITE), self.entity, self.type, targets, count);
    }
    if (status == KIN_ERR_ARGUMENT || status == KIN_MISSING)
        kin_lua_error(L, "%s of entity " KIN_LUA_ID " changed while it was sorted", self.view->type->name, self.entity);
    if (status > KIN_MISSING) kin_lua_raise(L, self.world, status, self.type, self.entity);
    return 0;
}

static const luaL_Reg metamethods[] = {
    {"__index", list_index}, {"__newindex", list_new_index},        {"__len", list_length},
    {"__eq", list_equal},    {"__tostring", kin_lua_ref_to_string}, {NULL, NULL}};

static const luaL_Reg methods[] = {{"first", list_first},
                                   {"last", list_last},
                                   {"iter", list_iter},
                                   {"to_table", list_to_table},
                                   {"capacity", list_capacity},
                                   {"is_empty", list_is_empty},
                                   {"is_full", list_is_full},
                                   {"contains", list_contains},
                                   {"index_of", list_index_of},
                                   {"try_add", list_try_add},
                                   {"add", list_add},
                                   {"add_all", list_add_all},
                                   {"try_remove", list_try_remove},
                                   {"try_remove_swap", list_try_remove_swap},
                                   {"remove_at", list_remove_at},
                                   {"remove_at_swap", list_remove_at_swap},
                                   {"remove_first", list_remove_first},
                                   {"remove_first_swap", list_remove_first_swap},
                                   {"remove_last", list_remove_last},
                                   {"clear", list_clear},
                                   {"reserve", list_reserve},
                                   {"resize", list_resize},
                                   {"sort", list_sort},
                                   {NULL, NULL}};

const kin_lua_class kin_lua_list_class = {"list view", "list:", metamethods, methods};
