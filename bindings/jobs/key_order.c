/*
 * A `next` that visits keys in sorted order. Its upvalue is a weak table that maps each traversed table to an array of
 * that table's sorted keys. Index 0 of the array holds the position of the key that was returned last.
 */
#include "jobs/key_order.h"

#include <stdlib.h>
#include <string.h>

#include "lua/class.h"

typedef enum rank {
    RANK_NUMBER,
    RANK_STRING,
    RANK_BOOLEAN,
    RANK_OTHER
} rank;

typedef struct sort_key {
    rank rank;
    int position; /* the key's index in the unsorted list */
    double number;
    int64_t integer; /* distinguishes integers that convert to the same double */
    const char *bytes;
    size_t length;
} sort_key;

enum {
    FEW_KEYS = 32
};

/* The stack layout of `next`. */
enum {
    TABLE = 1,
    KEY,
    KEYS
};

static sort_key describe(lua_State *L, int index) {
    sort_key key = {.rank = RANK_OTHER};
    switch (lua_type(L, index)) {
    case LUA_TNUMBER:
        key = (sort_key){.rank = RANK_NUMBER, .number = lua_tonumber(L, index)};
        if (!kin_lua_to_integer(L, index, &key.integer)) key.length = 1; /* 2^63 comes after the largest integer. */
        break;
    case LUA_TSTRING:
        key.rank = RANK_STRING;
        key.bytes = lua_tolstring(L, index, &key.length);
        break;
    case LUA_TBOOLEAN: key = (sort_key){.rank = RANK_BOOLEAN, .integer = lua_toboolean(L, index)}; break;
    default: key.integer = (int64_t)(intptr_t)lua_topointer(L, index);
    }
    return key;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Strings are compared by their bytes, so the locale does not matter. */
static int compare(const void *left, const void *right) {
    const sort_key *a = left, *b = right;
    int order = COMPARE(a->rank, b->rank);
    if (!order && a->bytes && b->bytes)
        order = memcmp(a->bytes, b->bytes, a->length < b->length ? a->length : b->length);
    if (!order) order = COMPARE(a->number, b->number);
    if (!order) order = COMPARE(a->length, b->length);
    return order ? order : COMPARE(a->integer, b->integer);
}

static void remember_keys(lua_State *L) {
    lua_pushvalue(L, TABLE);
    lua_pushvalue(L, KEYS);
    lua_rawset(L, lua_upvalueindex(1));
}

static void sort_keys(lua_State *L) {
    lua_newtable(L);
    int unsorted = lua_gettop(L), count = 0;
    for (lua_pushnil(L); lua_next(L, TABLE);) {
        lua_pop(L, 1);
        lua_pushvalue(L, -1);
        lua_rawseti(L, unsorted, ++count);
    }
    sort_key few[FEW_KEYS];
    sort_key *keys = count > FEW_KEYS ? lua_newuserdatauv(L, (size_t)count * sizeof *keys, 0) : few;
    for (int i = 0; i < count; i++, lua_pop(L, 1)) {
        (void)lua_rawgeti(L, unsorted, i + 1);
        keys[i] = describe(L, -1);
        keys[i].position = i + 1;
    }
    qsort(keys, (size_t)count, sizeof *keys, compare);
    lua_createtable(L, count, 1);
    for (int i = 0; i < count; i++) {
        (void)lua_rawgeti(L, unsorted, keys[i].position);
        lua_rawseti(L, -2, i + 1);
    }
    lua_replace(L, KEYS);
    lua_settop(L, KEYS);
    remember_keys(L);
}

/* Returns whether the cached keys are exactly the table's keys. */
static bool keys_are_current(lua_State *L) {
    if (lua_isnil(L, KEYS)) return false;
    int count = 0;
    for (lua_pushnil(L); lua_next(L, TABLE); lua_pop(L, 1)) {
        (void)lua_rawgeti(L, KEYS, ++count);
        bool is_present = lua_rawget(L, TABLE) != LUA_TNIL;
        lua_pop(L, 1);
        if (is_present) continue;
        lua_settop(L, KEYS);
        return false;
    }
    return (size_t)count == lua_rawlen(L, KEYS);
}

/* Returns the pair with the least key without sorting, since many callers only ask for the first pair. */
static int least_pair(lua_State *L) {
    if (!lua_isnil(L, KEYS)) {
        lua_pushnil(L);
        lua_replace(L, KEYS);
        remember_keys(L);
    }
    sort_key least = {0};
    for (lua_pushnil(L); lua_next(L, TABLE); lua_pop(L, 1)) {
        sort_key key = describe(L, -2);
        if (!lua_isnil(L, KEY) && compare(&key, &least) > 0) continue;
        least = key;
        lua_copy(L, -2, KEY);
    }
    lua_settop(L, KEY);
    if (lua_isnil(L, KEY)) return 1;
    lua_pushvalue(L, KEY);
    (void)lua_rawget(L, TABLE);
    return 2;
}

/* Counts the sorted keys that are not greater than the key at KEY, which may have been removed from the table. */
static int count_up_to_key(lua_State *L) {
    const sort_key given = describe(L, KEY);
    int low = 0;
    for (int high = (int)lua_rawlen(L, KEYS); low < high; lua_pop(L, 1)) {
        int middle = low + (high - low) / 2;
        (void)lua_rawgeti(L, KEYS, middle + 1);
        const sort_key key = describe(L, -1);
        if (compare(&key, &given) <= 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Returns the position of the key at KEY if the previous call returned that key, and otherwise 0. */
static int continued_position(lua_State *L) {
    if (lua_isnil(L, KEYS)) return 0;
    (void)lua_rawgeti(L, KEYS, 0);
    int position = (int)lua_tointeger(L, -1);
    (void)lua_rawgeti(L, KEYS, position);
    bool is_same = lua_rawequal(L, -1, KEY);
    lua_pop(L, 2);
    return is_same ? position : 0;
}

static int ordered_next(lua_State *L) {
    luaL_checktype(L, TABLE, LUA_TTABLE);
    lua_settop(L, KEY);
    lua_pushvalue(L, TABLE);
    (void)lua_rawget(L, lua_upvalueindex(1));
    int position = 0;
    if (lua_isnil(L, KEY)) {
        if (!keys_are_current(L)) return least_pair(L);
    } else if ((position = continued_position(L)) == 0) {
        if (!keys_are_current(L)) sort_keys(L);
        position = count_up_to_key(L);
    }
    /* Skips the sorted keys that are no longer in the table, since Lua allows removing keys during a traversal. */
    for (; lua_rawgeti(L, KEYS, ++position) != LUA_TNIL; lua_pop(L, 2)) {
        lua_pushvalue(L, -1);
        if (lua_rawget(L, TABLE) != LUA_TNIL) break;
    }
    lua_pushinteger(L, position);
    lua_rawseti(L, KEYS, 0);
    return lua_gettop(L) - KEYS;
}

void kin_lua_push_ordered_next(lua_State *L) {
    kin_lua_push_weak_table(L, "kv");
    lua_pushcclosure(L, ordered_next, 1);
}
