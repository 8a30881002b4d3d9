/*
 * Indexing the tables that are a function's inputs. Each field that is used becomes an input too. A key that varies by
 * lane is compared with each of the table's keys, which is called searching the table.
 */
#include "vector/translator.h"

/* Comparing a key with more entries than this, over all the tables that the lanes index, is slower than Lua. */
enum {
    MAX_COMPARISONS = 256
};

bool kin_vt_to_table_index(double real, int32_t *index) {
    if (!(real >= INT32_MIN && real <= INT32_MAX)) return false;
    *index = (int32_t)real;
    return *index == real;
}

/* Returns the input for a key that is a constant or can be pinned as one, and otherwise 0. */
static uint32_t find_field(kin_vt_translator *t, uint32_t table, const kin_vt_case *key, bool is_raw) {
    kin_vt_table_key known = {0};
    if (key->kind == KIN_VT_CASE_STRING) {
        known.text = kin_vt_pin_string(t, key);
    } else {
        if (key->kind != KIN_VT_CASE_NUMBER) return 0;
        kin_node_info info = kin_vector_describe(t->builder, kin_vt_pin_number(t, key->number).real);
        if (!info.constant || !kin_vt_to_table_index(info.sample.real, &known.index)) return 0;
    }
    return kin_vt_find_field(t, table, known, is_raw);
}

/* Lists the keys of a small, plain table whose keys are all strings or indices. Returns -1 for any other. */
static int list_keys(kin_vt_translator *t, uint32_t table, kin_vt_table_key *keys) {
    lua_State *L = t->L;
    int count = 0;
    if (t->inputs[table].class != KIN_VT_CLASS_TABLE) return -1;
    for (lua_pushnil(L); lua_next(L, kin_vt_input_slot(t, table)); count++) {
        kin_vt_table_key key = {0};
        t->work += 2;
        lua_pop(L, 1);
        if (lua_type(L, -1) == LUA_TSTRING) key.text.bytes = lua_tolstring(L, -1, &key.text.length);
        bool is_index = lua_type(L, -1) == LUA_TNUMBER && kin_vt_to_table_index(lua_tonumber(L, -1), &key.index);
        if (count == KIN_VT_MAX_TABLE_KEYS || !(is_index || key.text.bytes)) {
            lua_pop(L, 1);
            return -1;
        }
        keys[count] = key;
        if (is_index) continue;
        /* The key is anchored, since a finalizer could remove it from the table. */
        lua_pushvalue(L, -1);
        lua_rawseti(L, t->anchors, (int)lua_rawlen(L, t->anchors) + 1);
    }
    return count;
}

/* Finds or adds an input that is needed only to compare the table's keys with a key that varies by lane. */
static uint32_t find_searched(kin_vt_translator *t, kin_vt_source source, uint32_t table, kin_vt_table_key key) {
    t->searched = t->inputs[table].route;
    const uint32_t input = kin_vt_find_input(t, source, table, key.index, key.text);
    t->searched = 0;
    return input;
}

/*
 * Returns whether the table may be indexed with a key that varies by lane. If changes to its contents have kept
 * invalidating variants, it may not, and all lanes exit.
 */
static bool may_search(kin_vt_translator *t, uint32_t table) {
    if (!kin_vt_is_unstable(t, t->inputs[table].route, KIN_VT_RELIES_ON_KEYS)) return true;
    kin_text name = t->notes[table].name;
    kin_vt_exit_if(t, KIN_NODE_TRUE, "indexes '%.*s' with a key that varies, and its contents keep changing",
                   name.length < 60 ? (int)name.length : 60, name.bytes);
    return false;
}

kin_node kin_vt_key_matches(kin_vt_translator *t, const kin_vt_case *key, kin_vt_table_key known) {
    if (key->kind != (known.text.bytes ? KIN_VT_CASE_TEXT : KIN_VT_CASE_NUMBER)) return KIN_NODE_FALSE;
    if (known.text.bytes) return kin_vt_text_is(t, key, known.text);
    return kin_vt_apply(t, KIN_OP_EQUAL, key->number.real, kin_vector_real(t->builder, known.index));
}

/* Returns the input for the table's key `known`, and sets `*matches` to the lanes in which `key` equals it. */
static uint32_t match_key(kin_vt_translator *t, uint32_t table, const kin_vt_case *key, kin_vt_table_key known,
                          kin_node *matches) {
    *matches = kin_vt_key_matches(t, key, known);
    return find_searched(t, known.text.bytes ? KIN_VT_SOURCE_FIELD : KIN_VT_SOURCE_ELEMENT, table, known);
}

static bool varies(const kin_vt_translator *t, const kin_vt_case *key) {
    if (key->kind != KIN_VT_CASE_NUMBER) return key->kind == KIN_VT_CASE_TEXT;
    return !kin_vector_describe(t->builder, key->number.real).constant;
}

/*
 * Returns `table[key]` by comparing `key` with each of the table's keys. The number of keys is pinned, so a key that is
 * added later invalidates the variant. Lanes that match no key can therefore get nil.
 */
static kin_vt_val search_table(kin_vt_translator *t, uint32_t table, const kin_vt_case *key,
                               const kin_vt_table_key *keys, int count) {
    uint32_t key_count = find_searched(t, KIN_VT_SOURCE_KEY_COUNT, table, (kin_vt_table_key){0});
    if (key_count) t->inputs[key_count].pin = KIN_VT_PIN_VALUE;
    kin_vt_val result = t->nil;
    for (int i = 0; i < count && t->path && !kin_vt_has_stopped(t); i++) {
        kin_node matches;
        uint32_t field = match_key(t, table, key, keys[i], &matches);
        if (matches) result = kin_vt_either(t, matches, kin_vt_input_value(t, field), result);
    }
    return result;
}

static void exit_for_table(kin_vt_translator *t, uint32_t table) {
    kin_text name = t->notes[table].name;
    kin_vt_exit_if(t, KIN_NODE_TRUE, "writes to the table '%.*s'", name.length < 60 ? (int)name.length : 60,
                   name.bytes);
}

/*
 * Writes to a table of totals by a key that varies. The last key takes precedence, as in search_table, so that the
 * masks of the read and the write agree.
 */
static void write_by_search(kin_vt_translator *t, uint32_t table, const kin_vt_case *key, kin_vt_val value,
                            const kin_vt_table_key *keys, int count) {
    kin_node rest = t->path, written = KIN_NODE_FALSE;
    for (int i = count - 1; i >= 0 && rest; i--) {
        kin_node matches;
        kin_vt_set_path(t, rest);
        uint32_t field = match_key(t, table, key, keys[i], &matches);
        kin_vt_set_path(t, kin_vt_and(t, t->path, matches));
        kin_vt_write_input(t, field, value);
        written = kin_vector_or(t->builder, written, t->path);
        rest = kin_vt_and(t, rest, kin_vt_not(t, matches));
    }
    kin_vt_set_path(t, rest);
    exit_for_table(t, table);
    kin_vt_set_path(t, written);
}

kin_vt_val kin_vt_table_get(kin_vt_translator *t, uint32_t table, const kin_vt_case *key, bool is_raw) {
    if (key->kind == KIN_VT_CASE_NIL && t->inputs[table].class == KIN_VT_CLASS_TABLE) return t->nil;
    if (varies(t, key)) {
        if (!may_search(t, table)) return t->nil;
        kin_vt_table_key keys[KIN_VT_MAX_TABLE_KEYS];
        int count = list_keys(t, table, keys);
        if (count > 0 && (uint32_t)count * t->alternatives > MAX_COMPARISONS)
            kin_vt_exit_if(t, KIN_NODE_TRUE,
                           "indexes nested tables with keys that vary, and they have more than %d entries",
                           MAX_COMPARISONS);
        if (count >= 0) return search_table(t, table, key, keys, count);
    }
    uint32_t field = find_field(t, table, key, is_raw);
    if (t->inputs[field].class == KIN_VT_CLASS_COMPUTED)
        return kin_vt_inherit(t, &(kin_vt_case){.kind = KIN_VT_CASE_INPUT, .input = table}, key, t->nil);
    if (field) return kin_vt_input_value(t, field);
    if (key->kind > KIN_VT_CASE_TEXT) kin_vt_reject(t, key, "indexes a table with");
    kin_text name = t->notes[table].name;
    kin_vt_exit_if(t, KIN_NODE_TRUE,
                   "indexes '%.*s' with a key that varies, and it is not a plain table of up to %d strings and indices",
                   name.length < 40 ? (int)name.length : 40, name.bytes, KIN_VT_MAX_TABLE_KEYS);
    return t->nil;
}

void kin_vt_table_set(kin_vt_translator *t, uint32_t table, const kin_vt_case *key, kin_vt_val value) {
    kin_vt_table_key keys[KIN_VT_MAX_TABLE_KEYS];
    if (varies(t, key) && !may_search(t, table)) return;
    const int count = varies(t, key) ? list_keys(t, table, keys) : -1;
    const uint32_t field = varies(t, key) ? 0 : find_field(t, table, key, false);
    if (field)
        kin_vt_write_input(t, field, value);
    else if (count > 0 && count <= KIN_VECTOR_MAX_TOTALS)
        write_by_search(t, table, key, value, keys, count);
    else
        exit_for_table(t, table);
}
