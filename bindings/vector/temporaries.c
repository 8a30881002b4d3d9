/*
 * The tables that a function makes. Each is only a record of the values that its keys were given, and in which lanes. A
 * lane in which such a table would escape exits and is run again in Lua, so the engine never allocates one.
 */
#include "vector/translator.h"

enum {
    MAX_ENTRIES = 256,
    MAX_VARYING_INDEX = 32,
    ENTRIES_PER_WORK = 8
};

typedef struct assignment {
    const struct assignment *before;
    kin_node lanes;
    kin_vt_val value;
} assignment;

typedef struct entry {
    struct entry *next;
    kin_vt_table_key key;
    const assignment *last;
} entry;

struct kin_vt_temporary {
    entry *entries;
    uint32_t count;
    const assignment *metatable;
};

kin_vt_val kin_vt_temporary_new(kin_vt_translator *t) {
    return kin_vt_single(
        t, (kin_vt_case){.kind = KIN_VT_CASE_TEMPORARY, .temporary = kin_vt_allocate(t, sizeof(kin_vt_temporary))});
}

static void assign(kin_vt_translator *t, const assignment **last, kin_node lanes, kin_vt_val value) {
    if (!lanes) return;
    assignment *latest = kin_vt_allocate(t, sizeof *latest);
    *latest = (assignment){*last, lanes, value};
    *last = latest;
}

/*
 * Returns each lane's current value from the list of assignments `*last`, or nil where there is none. A lane's
 * instructions are translated in the order in which they run, so the newest assignment that includes the lane applies.
 */
static kin_vt_val current_value(kin_vt_translator *t, const assignment **last) {
    kin_vt_val value = t->nil;
    kin_node found = KIN_NODE_FALSE, open = t->path;
    uint32_t sources = 0;
    for (const assignment *at = *last; at && open; at = at->before) {
        const kin_node lanes = kin_vt_and(t, open, at->lanes);
        t->work++;
        if (!lanes) continue;
        value = kin_vt_merge(t, value, found, at->value, lanes);
        found = kin_vector_or(t->builder, found, lanes);
        open = kin_vt_and(t, open, kin_vt_not(t, lanes));
        sources++;
    }
    value = kin_vt_merge(t, value, found, t->nil, open);
    /* Record the merged value as a new assignment, so that the next read in these lanes need not merge older ones. */
    if (sources > 1) assign(t, last, t->path, value);
    return value;
}

kin_vt_val kin_vt_temporary_metatable(kin_vt_translator *t, kin_vt_temporary *table) {
    return current_value(t, &table->metatable);
}

void kin_vt_temporary_set_metatable(kin_vt_translator *t, kin_vt_temporary *table, kin_vt_val metatable) {
    assign(t, &table->metatable, t->path, metatable);
}

static entry *find_entry(kin_vt_translator *t, const kin_vt_temporary *table, kin_vt_table_key key) {
    t->work += table->count / ENTRIES_PER_WORK;
    entry *found = table->entries;
    while (found && (found->key.index != key.index || !found->key.text.bytes != !key.text.bytes ||
                     !kin_texts_equal(found->key.text, key.text)))
        found = found->next;
    return found;
}

/* Returns false unless the key is a string, or a constant index. */
static bool to_key(kin_vt_translator *t, const kin_vt_case *key, kin_vt_table_key *known) {
    *known = (kin_vt_table_key){0};
    if (key->kind == KIN_VT_CASE_STRING) {
        known->text = kin_vt_pin_string(t, key);
        if (!known->text.bytes) known->text.bytes = "";
        return true;
    }
    if (key->kind != KIN_VT_CASE_NUMBER) return false;
    const kin_node_info info = kin_vector_describe(t->builder, key->number.real);
    return info.constant && kin_vt_to_table_index(info.sample.real, &known->index);
}

kin_vt_val kin_vt_temporary_get(kin_vt_translator *t, kin_vt_temporary *table, const kin_vt_case *key) {
    kin_vt_table_key known;
    if (to_key(t, key, &known)) {
        entry *found = find_entry(t, table, known);
        return found ? current_value(t, &found->last) : t->nil;
    }
    if (key->kind > KIN_VT_CASE_TEXT) kin_vt_reject(t, key, "indexes a table with");
    kin_vt_val result = t->nil;
    for (entry *at = table->entries; at && t->path; at = at->next) {
        const kin_node matches = kin_vt_key_matches(t, key, at->key);
        if (matches) result = kin_vt_either(t, matches, current_value(t, &at->last), result);
    }
    return result;
}

static void set_entry(kin_vt_translator *t, kin_vt_temporary *table, kin_vt_table_key key, kin_node mask,
                      kin_vt_val value) {
    entry *found = find_entry(t, table, key);
    if (!found && table->count == MAX_ENTRIES) {
        kin_vt_exit_if(t, mask, "makes a table of more than %d keys", MAX_ENTRIES);
        return;
    }
    if (!found) {
        found = kin_vt_allocate(t, sizeof *found);
        *found = (entry){.next = table->entries, .key = key};
        table->entries = found;
        table->count++;
    }
    assign(t, &found->last, kin_vt_and(t, t->path, mask), value);
}

/* Assigns by an index that varies, which may name an existing item or the one after the last. */
static void set_varying(kin_vt_translator *t, kin_vt_temporary *table, const kin_vt_case *key, kin_vt_val value) {
    kin_node any = KIN_NODE_FALSE;
    bool goes_on = key->kind == KIN_VT_CASE_NUMBER;
    for (kin_vt_table_key item = {.index = 1}; goes_on && item.index <= MAX_VARYING_INDEX; item.index++) {
        const kin_node matches = kin_vt_key_matches(t, key, item);
        goes_on = find_entry(t, table, item) != NULL;
        set_entry(t, table, item, matches, value);
        any = kin_vector_or(t->builder, any, matches);
    }
    kin_vt_exit_if(t, kin_vt_not(t, any), "gives a table a key that is neither a constant nor one of its next indices");
}

void kin_vt_temporary_set(kin_vt_translator *t, kin_vt_temporary *table, const kin_vt_case *key, kin_vt_val value) {
    /* A value whose Lua type is unknown may be nil, which would leave the key absent. So lanes with one exit. */
    value = kin_vt_cases(t, value);
    for (const kin_vt_case *c = value->cases; c < value->cases + value->count; c++)
        if (kin_vt_is_opaque(t, c)) kin_vt_reject(t, c, "fills a table with");
    kin_vt_case pinned = *key;
    if (key->kind == KIN_VT_CASE_NUMBER) pinned.number = kin_vt_pin_number(t, key->number);
    kin_vt_table_key known;
    if (to_key(t, &pinned, &known))
        set_entry(t, table, known, KIN_NODE_TRUE, value);
    else
        set_varying(t, table, &pinned, value);
}

static kin_node lanes_with(kin_vt_translator *t, entry *item) {
    return kin_vt_not(t, kin_vt_lanes_of(t, current_value(t, &item->last), KIN_VT_CASE_NIL));
}

/* The length of a table with holes depends on how it was filled, so those lanes exit. */
kin_vt_val kin_vt_temporary_length(kin_vt_translator *t, kin_vt_temporary *table) {
    kin_vt_val length = kin_vt_integer_value(t, 0);
    kin_node has_previous = KIN_NODE_TRUE, has_hole = KIN_NODE_FALSE;
    kin_vt_table_key key = {.index = 1};
    for (entry *item; (item = find_entry(t, table, key)); key.index++) {
        const kin_node has = lanes_with(t, item);
        has_hole = kin_vector_or(t->builder, has_hole, kin_vt_and(t, has, kin_vt_not(t, has_previous)));
        length = kin_vt_either(t, has, kin_vt_integer_value(t, key.index), length);
        has_previous = has;
    }
    for (entry *item = table->entries; item; item = item->next)
        if (item->key.index > key.index) has_hole = kin_vector_or(t->builder, has_hole, lanes_with(t, item));
    kin_vt_exit_if(t, has_hole, "takes the length of a table with holes");
    return length;
}
