/*
 * Saving Lua values. Tables are numbered as they are met, breadth first and by sorted keys, so the bytes do not depend
 * on the order of `pairs` and no depth of nesting uses the C stack. A type's codec is its `encode` and `decode`
 * functions, and the values of a type that has one are instances. Instances are numbered before anything is written, so
 * that every other place that holds an instance can refer to it by number.
 */
#include "lua/errors.h"
#include "lua/objects.h"
#include "lua/values.h"
#include "methods/declarations.h"
#include "snapshot/transfer.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SHOWN_KEYS = 8
};

typedef struct kin_lua_pair {
    kin_datum key;
    kin_datum value; /* for a table, `table` is its key in KIN_TRANSFER_HELD, since it has no number yet */
} kin_lua_pair;

/* On LuaJIT a whole number is saved as an integer, unless it is -0 or too large to be exact. */
static kin_datum number_datum(lua_State *L, int index) {
    kin_datum datum = {.kind = KIN_DATUM_INTEGER};
    double number = lua_tonumber(L, index);
#if KIN_LUAJIT
    bool integer = kin_lua_to_integer(L, index, &datum.integer) && fabs(number) <= (double)KIN_LUA_MAX_I64 &&
                   (number != 0 || !signbit(number));
#else
    bool integer = lua_isinteger(L, index) && kin_lua_to_integer(L, index, &datum.integer);
#endif
    return integer ? datum : (kin_datum){.kind = KIN_DATUM_FLOAT, .number = number};
}

/*
 * Converts a Lua value to a datum, which is KIN_DATUM_NIL unless the value is plain data. A table gets no number yet.
 */
static kin_datum to_datum(lua_State *L, const kin_lua_transfer *transfer, int index) {
    kin_datum datum = {.kind = KIN_DATUM_NIL};
    switch (lua_type(L, index)) {
    case LUA_TNUMBER: return number_datum(L, index);
    case LUA_TBOOLEAN: datum.kind = lua_toboolean(L, index) ? KIN_DATUM_TRUE : KIN_DATUM_FALSE; break;
    case LUA_TSTRING:
        datum.kind = KIN_DATUM_STRING;
        datum.text.bytes = lua_tolstring(L, index, &datum.text.length);
        break;
    case LUA_TTABLE:
        if (kin_lua_is_plain_table(L, transfer->world, index)) datum.kind = KIN_DATUM_TABLE;
        break;
    default: break;
    }
    return datum;
}

/* Returns the instance number of the value at `index`, which must be positive, or 0 if the value is not an instance. */
static uint32_t instance_number(lua_State *L, const kin_lua_transfer *transfer, int index) {
    if (transfer->instance_count == 0 || lua_type(L, index) == LUA_TNUMBER) return 0;
    lua_pushvalue(L, index);
    (void)lua_rawget(L, KIN_TRANSFER_INSTANCES);
    uint32_t number = (uint32_t)lua_tointeger(L, -1);
    lua_pop(L, 1);
    return number;
}

/*
 * Converts a value inside a table to a datum. An instance becomes a reference to its number, with two exceptions for an
 * instance that is a plain table. That is saved as data if it is the instance that is being encoded, or if `encode` has
 * returned its own argument (`encodes_itself`).
 */
static kin_datum to_nested_datum(lua_State *L, const kin_lua_transfer *transfer, int index) {
    kin_datum datum = to_datum(L, transfer, index);
    bool is_plain = datum.kind == KIN_DATUM_TABLE;
    uint32_t instance = is_plain || datum.kind == KIN_DATUM_NIL ? instance_number(L, transfer, index) : 0;
    if (!instance || (is_plain && (transfer->encodes_itself || instance == transfer->datum.instance))) return datum;
    return (kin_datum){.kind = KIN_DATUM_REFERENCE, .instance = instance};
}

/*
 * Searches the saved tables from number `root` on for the first that holds table `*number`. Pushes the key under which
 * that parent holds it, and sets `*number` to the parent's number. Returns false if there is no parent.
 */
static bool push_key_of(lua_State *L, int root, int *number) {
    int top = lua_gettop(L);
    (void)lua_rawgeti(L, KIN_TRANSFER_TABLES, *number + 1);
    for (int parent = root; parent < *number; parent++, lua_pop(L, 1)) {
        (void)lua_rawgeti(L, KIN_TRANSFER_TABLES, parent + 1);
        for (lua_pushnil(L); lua_next(L, top + 2); lua_pop(L, 1)) {
            if (!lua_rawequal(L, -1, top + 1)) continue;
            lua_pop(L, 1);
            lua_replace(L, top + 1);
            lua_settop(L, top + 1);
            *number = parent;
            return true;
        }
    }
    lua_settop(L, top);
    return false;
}

/* Pushes the path from table `root` to the key on top of the stack, which is in table `number`: ` at ["items"][2]`. */
static const char *push_path(lua_State *L, int root, int number) {
    luaL_checkstack(L, 3 * SHOWN_KEYS + LUA_MINSTACK, NULL);
    lua_pushfstring(L, "[%s]", kin_lua_describe(L, -1));
    for (int shown = 1; shown < SHOWN_KEYS; shown++) {
        const char *path = lua_tostring(L, -1);
        if (!push_key_of(L, root, &number)) break;
        lua_pushfstring(L, "[%s]%s", kin_lua_describe(L, -1), path);
    }
    return lua_pushfstring(L, " at %s%s", number == root ? "" : "...", lua_tostring(L, -1));
}

static const char undeclared_instance[] = "a table with a metatable";

static _Noreturn void refuse(lua_State *L, const kin_lua_transfer *transfer, const char *what, const char *where) {
    char name[KIN_LUA_SITE_SIZE];
    kin_lua_name_site(transfer, name);
    kin_lua_error(L, "%s cannot be saved: it holds %s%s%s%s", name, what, where,
                  transfer->site->type ? "; give the type encode and decode, or save = false" : "",
                  what == undeclared_instance ? "; world:class makes such tables plain data" : "");
}

static const char *describe_value(lua_State *L, int index) {
    return lua_istable(L, index) ? undeclared_instance : kin_lua_describe(L, index);
}

/* Pops a table and returns its number, assigning the next one if the table has none. */
static uint32_t pop_table_number(lua_State *L, kin_lua_transfer *transfer) {
    lua_pushvalue(L, -1);
    bool known = lua_rawget(L, KIN_TRANSFER_TABLES) != LUA_TNIL;
    int number = known ? (int)lua_tointeger(L, -1) : transfer->table_count;
    lua_pop(L, known ? 2 : 1);
    if (known) return (uint32_t)number;
    if (number == INT_MAX) refuse(L, transfer, "too many tables", "");
    lua_pushvalue(L, -1);
    lua_rawseti(L, KIN_TRANSFER_TABLES, ++transfer->table_count);
    lua_pushinteger(L, number);
    lua_rawset(L, KIN_TRANSFER_TABLES);
    return (uint32_t)number;
}

static size_t count_keys(lua_State *L, int table) {
    size_t count = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
        count++;
    return count;
}

/*
 * Grows `transfer->pairs` to fit the table. The allocation may run a finalizer that adds keys, so they are counted
 * again. The caller then reads the pairs without running the collector.
 */
static void reserve_pairs(lua_State *L, kin_lua_transfer *transfer, int table) {
    for (size_t count; (count = count_keys(L, table)) > transfer->pair_capacity;) {
        if (count > INT_MAX / 2 / sizeof(kin_lua_pair)) refuse(L, transfer, "a table with too many keys", "");
        transfer->pairs = lua_newuserdatauv(L, (count + count / 2) * sizeof(kin_lua_pair), 0);
        transfer->pair_capacity = count + count / 2;
        lua_rawseti(L, KIN_TRANSFER_HELD, KIN_HELD_PAIRS);
    }
}

/* Copies the pairs of the table on top to `transfer->pairs`, and counts them. Nested tables go to KIN_TRANSFER_HELD. */
static size_t gather_pairs(lua_State *L, kin_lua_transfer *transfer, int root, int number) {
    int table = lua_gettop(L), held = KIN_HELD_COUNT;
    size_t count = 0;
    reserve_pairs(L, transfer, table);
    for (lua_pushnil(L); lua_next(L, table); count++) {
        kin_lua_pair pair = {to_datum(L, transfer, table + 1), to_nested_datum(L, transfer, table + 2)};
        bool bad_key = pair.key.kind == KIN_DATUM_NIL || pair.key.kind == KIN_DATUM_TABLE;
        if (bad_key || pair.value.kind == KIN_DATUM_NIL) {
            const char *what = bad_key ? "a key that is no string, number or boolean" : describe_value(L, table + 2);
            lua_pushvalue(L, table + 1);
            refuse(L, transfer, what, push_path(L, root, number));
        }
        /* LuaJIT may store the key 0 as -0. */
        if (pair.key.kind == KIN_DATUM_FLOAT && pair.key.number == 0) pair.key = (kin_datum){.kind = KIN_DATUM_INTEGER};
        if (pair.value.kind == KIN_DATUM_TABLE) {
            pair.value.table = (uint32_t)++held;
            lua_rawseti(L, KIN_TRANSFER_HELD, held);
        } else {
            lua_pop(L, 1);
        }
        transfer->pairs[count] = pair;
    }
    return count;
}

static int compare_pairs(const void *a, const void *b) {
    return kin_datum_compare(&((const kin_lua_pair *)a)->key, &((const kin_lua_pair *)b)->key);
}

static void sort_pairs(kin_lua_pair *pairs, size_t count) {
    size_t sorted = 1;
    while (sorted < count && compare_pairs(&pairs[sorted - 1], &pairs[sorted]) < 0)
        sorted++;
    if (sorted < count) qsort(pairs, count, sizeof *pairs, compare_pairs);
}

static bool has_key(const kin_lua_pair *pair, size_t key) {
    return pair->key.kind == KIN_DATUM_INTEGER && pair->key.integer == (int64_t)key;
}

static void write_value(lua_State *L, kin_lua_transfer *transfer, kin_datum value) {
    if (value.kind == KIN_DATUM_TABLE) {
        (void)lua_rawgeti(L, KIN_TRANSFER_HELD, value.table);
        value.table = pop_table_number(L, transfer);
    }
    kin_save_table_datum(transfer->saver, &value);
}

/* Gives the latest table of the snapshot the class of the table on top, if that has one. */
static void write_class(lua_State *L, const kin_lua_transfer *transfer) {
    const char *name = kin_lua_class_of(L, transfer->world, -1);
    if (!name) return;
    if (lua_getfield(L, KIN_TRANSFER_TABLES, name) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_pushinteger(L, (lua_Integer)kin_save_class(transfer->saver, name));
        lua_pushvalue(L, -1);
        lua_setfield(L, KIN_TRANSFER_TABLES, name);
    }
    kin_save_table_class(transfer->saver, (uint32_t)lua_tointeger(L, -1));
    lua_pop(L, 1);
}

static void write_table(lua_State *L, kin_lua_transfer *transfer, int root, int number) {
    (void)lua_rawgeti(L, KIN_TRANSFER_TABLES, number + 1);
    size_t count = gather_pairs(L, transfer, root, number), first = 0, items = 0;
    const kin_lua_pair *pairs = transfer->pairs;
    sort_pairs(transfer->pairs, count);
    while (first < count && !has_key(&pairs[first], 1))
        first++;
    while (first + items < count && has_key(&pairs[first + items], items + 1))
        items++;
    kin_save_table(transfer->saver, (uint32_t)items, (uint32_t)(count - items));
    for (size_t i = first; i < first + items; i++)
        write_value(L, transfer, pairs[i].value);
    for (size_t i = 0; i < count; i++) {
        if (i >= first && i < first + items) continue;
        kin_save_table_datum(transfer->saver, &pairs[i].key);
        write_value(L, transfer, pairs[i].value);
    }
    write_class(L, transfer);
    lua_pop(L, 1);
}

static bool has_option(lua_State *L, const kin_lua_transfer *transfer, const char *option) {
    if (!transfer->site->type) return false;
    bool found = kin_lua_push_type_option(L, transfer->world, transfer->site->type, option);
    lua_pop(L, 1);
    return found;
}

/*
 * Returns whether the value on top of the stack is saved as an instance. A string, number or boolean never is. Any
 * other value is if the site's type has `encode`, and a plain table also if the type has only `decode`.
 */
static bool makes_instance(lua_State *L, const kin_lua_transfer *transfer) {
    kin_datum_kind kind = to_datum(L, transfer, -1).kind;
    if (kind != KIN_DATUM_TABLE && kind != KIN_DATUM_NIL) return false;
    return has_option(L, transfer, "encode") || (kind == KIN_DATUM_TABLE && has_option(L, transfer, "decode"));
}

static void survey(lua_State *L, void *context) {
    kin_lua_transfer *transfer = context;
    transfer->type_has_codec = has_option(L, transfer, "encode") || has_option(L, transfer, "decode");
    kin_lua_push_object(L, transfer->world, transfer->object);
    if (!makes_instance(L, transfer) || instance_number(L, transfer, lua_gettop(L))) return;
    lua_pushinteger(L, ++transfer->instance_count);
    lua_rawset(L, KIN_TRANSFER_INSTANCES);
}

kin_status kin_lua_survey_object(void *context, const kin_object_site *site, kin_object object) {
    kin_lua_transfer *transfer = context;
    transfer->site = site;
    transfer->object = object;
    kin_status status = kin_lua_transfer_run(transfer, survey);
    return status == KIN_OK && !transfer->type_has_codec ? KIN_MISSING : status;
}

/*
 * Returns true if the site's type is to encode the instance now, and false if a reference is to be saved. Each type
 * that has `encode` or `decode` and holds the instance encodes it once, so that a load can rebuild the instance
 * whichever types it skips.
 */
static bool claim_encoding(lua_State *L, const kin_lua_transfer *transfer, uint32_t instance) {
    if (!makes_instance(L, transfer)) return false;
    (void)lua_rawgeti(L, KIN_TRANSFER_INSTANCES, instance);
    bool is_first = (kin_type)lua_tointeger(L, -1) != transfer->site->type;
    lua_pop(L, 1);
    lua_pushinteger(L, (lua_Integer)transfer->site->type);
    lua_rawseti(L, KIN_TRANSFER_INSTANCES, (int)instance);
    return is_first;
}

static void encode(lua_State *L, void *context) {
    kin_lua_transfer *transfer = context;
    kin_lua_push_object(L, transfer->world, transfer->object);
    int value = lua_gettop(L);
    uint32_t instance = instance_number(L, transfer, value);
    if (instance && !claim_encoding(L, transfer, instance)) {
        transfer->datum = (kin_datum){.kind = KIN_DATUM_REFERENCE, .instance = instance};
        return;
    }
    lua_pushvalue(L, value);
    kin_lua_apply_codec(L, transfer, "encode");
    transfer->encodes_itself = instance && lua_rawequal(L, value, -1);
    lua_pushvalue(L, -1);
    lua_rawseti(L, KIN_TRANSFER_HELD, KIN_HELD_VALUE);
    transfer->datum = to_datum(L, transfer, -1);
    transfer->datum.instance = instance;
    if (transfer->datum.kind == KIN_DATUM_NIL) refuse(L, transfer, describe_value(L, -1), "");
    if (transfer->datum.kind != KIN_DATUM_TABLE) return;

    int root = transfer->table_count, level_end = root, depth = 0;
    transfer->datum.table = pop_table_number(L, transfer);
    for (int number = root; number < transfer->table_count; number++) {
        if (number == level_end) {
            level_end = transfer->table_count;
            depth++;
        }
        if (depth > KIN_MAX_TABLE_DEPTH) {
            refuse(L, transfer, lua_pushfstring(L, "tables nested more than %d deep", KIN_MAX_TABLE_DEPTH), "");
        }
        write_table(L, transfer, root, number);
    }
}

kin_status kin_lua_encode(void *context, kin_saver *saver, const kin_object_site *site, kin_object object,
                          kin_datum *datum) {
    kin_lua_transfer *transfer = context;
    transfer->saver = saver;
    transfer->site = site;
    transfer->object = object;
    kin_status status = kin_lua_transfer_run(transfer, encode);
    if (status == KIN_OK) *datum = transfer->datum;
    return status;
}

static void forget_values(lua_State *L, void *context) {
    kin_lua_transfer *transfer = context;
    transfer->table_count = transfer->instance_count = 0;
    for (int table = KIN_TRANSFER_TABLES; table <= KIN_TRANSFER_INSTANCES; table++) {
        for (lua_pushnil(L); lua_next(L, table);) {
            lua_pop(L, 1);
            lua_pushvalue(L, -1);
            lua_pushnil(L);
            lua_rawset(L, table);
        }
    }
}

kin_status kin_lua_begin_save(void *context) {
    return kin_lua_transfer_run(context, forget_values);
}
