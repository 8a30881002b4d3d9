/*
 * Sorts rows by one key after another, from the last key to the first, each time keeping the order of ties. A number is
 * mapped to an unsigned integer that has the same order, and those are sorted by radix in linear time.
 */
#include "query/sort_rows.h"

#include <stdlib.h>
#include <string.h>

#include "query/current_field.h"
#include "types/record_values.h"
#include "types/type_registry.h"

enum {
    DIGIT_BITS = 11,
    MIN_RADIX_COUNT = 48 /* fewer rows are sorted faster by insertion */
};

/* An item has 32 bits of a key in its high half, and the number of a row in its low half. */
typedef struct sorter {
    kin_world *world;
    const uint32_t *slots;
    uint32_t *order;
    uint32_t count;
    uint64_t *items;
    uint64_t *spare;
} sorter;

/* ---- Sorting items ---- */

static void sort_by_insertion(uint64_t *items, uint32_t count) {
    for (uint32_t i = 1; i < count; i++) {
        const uint64_t item = items[i];
        uint32_t at = i;
        for (; at > 0 && items[at - 1] >> 32 > item >> 32; at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

/* Sorts by the bits from `low` up to `high`, and returns whichever of the two arrays then holds the items. */
static uint64_t *sort_by_radix(const sorter *self, uint32_t low, uint32_t high) {
    /* Few rows get shorter digits, whose counts are quicker to clear and to add up. */
    const uint32_t most = self->count < 1024 ? 8 : DIGIT_BITS, count = self->count;
    const uint32_t passes = (high - low + most - 1) / most, width = (high - low + passes - 1) / passes;
    const uint32_t mask = (UINT32_C(1) << width) - 1;
    uint64_t *from = self->items, *to = self->spare;
    uint32_t starts[1 << DIGIT_BITS];
    for (uint32_t shift = low; shift < high; shift += width) {
        memset(starts, 0, (mask + 1) * sizeof *starts);
        for (uint32_t i = 0; i < count; i++)
            starts[from[i] >> shift & mask]++;
        for (uint32_t digit = 0, sum = 0; digit <= mask; digit++) {
            const uint32_t size = starts[digit];
            starts[digit] = sum;
            sum += size;
        }
        for (uint32_t i = 0; i < count; i++)
            to[starts[from[i] >> shift & mask]++] = from[i];
        uint64_t *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

/* Sorts the items, and puts their rows in `order`. Bits that are the same in all keys cost nothing. */
static void sort_items(const sorter *self) {
    uint64_t *items = self->items, differing = 0;
    bool is_sorted = true;
    for (uint32_t i = 1; i < self->count; i++) {
        differing |= items[i] ^ items[0];
        is_sorted &= items[i - 1] >> 32 <= items[i] >> 32;
    }
    if (is_sorted) return;
    if (self->count < MIN_RADIX_COUNT) {
        sort_by_insertion(items, self->count);
    } else {
        uint32_t high = 64;
        while (!(differing >> (high - 1)))
            high--;
        items = sort_by_radix(self, 32 + kin_lowest_bit(differing >> 32), high);
    }
    for (uint32_t i = 0; i < self->count; i++)
        self->order[i] = (uint32_t)items[i];
}

/* ---- Numbers ---- */

/* In the next two functions, `flip` is all ones for a descending key. NaN is last either way, and -0 equals 0. */
static uint32_t key_of_f32(float value, uint32_t flip) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    const uint32_t middle = UINT32_C(1) << 31;
    return value != value ? UINT32_MAX : (bits & middle ? -bits : bits | middle) ^ flip;
}

static uint64_t key_of_f64(double value, uint64_t flip) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    const uint64_t middle = UINT64_C(1) << 63;
    return value != value ? UINT64_MAX : (bits & middle ? -bits : bits | middle) ^ flip;
}

/* Makes an item for each row, in the present order. `key` is an expression of the cell's `value`. */
#define FILL_ITEMS(T, key)                                                                                             \
    for (uint32_t i = 0; i < self->count; i++) {                                                                       \
        const uint32_t row = self->order[i], slot = self->slots[row];                                                  \
        const T value =                                                                                                \
            ((const T *)(const void *)((const char *)blocks[kin_slot_chunk(slot)] + offset))[kin_slot_index(slot)];    \
        self->items[i] = (uint64_t)(uint32_t)(key) << 32 | row;                                                        \
    }

/* Makes the items from the bits of the keys from `shift` on, which is 0 or 32. */
static void fill_from_column(const sorter *self, const kin_column *column, uint64_t flip, uint32_t shift) {
    kin_block *const *blocks = column->store->blocks;
    const uint32_t offset = column->column, narrow_flip = (uint32_t)flip;
    switch (column->scalar) {
    case KIN_F32: FILL_ITEMS(float, key_of_f32(value, narrow_flip)) break;
    case KIN_F64: FILL_ITEMS(double, key_of_f64(value, flip) >> shift) break;
    case KIN_I8: FILL_ITEMS(uint8_t, value ^ 0x80U ^ narrow_flip) break;
    case KIN_I16: FILL_ITEMS(uint16_t, value ^ 0x8000U ^ narrow_flip) break;
    case KIN_I32: FILL_ITEMS(uint32_t, value ^ 0x80000000U ^ narrow_flip) break;
    case KIN_I64: FILL_ITEMS(uint64_t, (value ^ UINT64_C(1) << 63 ^ flip) >> shift) break;
    case KIN_U8: FILL_ITEMS(uint8_t, value ^ narrow_flip) break;
    case KIN_U16: FILL_ITEMS(uint16_t, value ^ narrow_flip) break;
    default: FILL_ITEMS(uint32_t, value ^ narrow_flip) break;
    }
}

static void sort_by_number(const sorter *self, const kin_column *column, bool descending) {
    for (uint32_t shift = 0; shift < column->size * 8; shift += 32) {
        fill_from_column(self, column, descending ? UINT64_MAX : 0, shift);
        sort_items(self);
    }
}

/* ---- Strings ---- */

typedef struct text_item {
    uint64_t prefix; /* the first 8 bytes, the first one highest, so that most comparisons need not read the text */
    const kin_text *text;
    uint32_t place; /* in the order so far */
    uint32_t row;
} text_item;

static int compare_texts(const text_item *a, const text_item *b) {
    if (a->prefix != b->prefix) return a->prefix < b->prefix ? -1 : 1;
    const size_t a_length = a->text->length, b_length = b->text->length;
    const size_t shorter = a_length < b_length ? a_length : b_length;
    const int sign = shorter ? memcmp(a->text->bytes, b->text->bytes, shorter) : 0;
    return sign ? sign : (a_length > b_length) - (a_length < b_length);
}

static int compare_places(const text_item *a, const text_item *b) {
    return (a->place > b->place) - (a->place < b->place);
}

static int compare_ascending(const void *a, const void *b) {
    const int sign = compare_texts(a, b);
    return sign ? sign : compare_places(a, b);
}

static int compare_descending(const void *a, const void *b) {
    const int sign = compare_texts(b, a);
    return sign ? sign : compare_places(a, b);
}

static kin_status sort_by_text(const sorter *self, const kin_column *column, bool descending) {
    const size_t size = self->count * sizeof(text_item);
    text_item *items = kin_scratch_resize(self->world, NULL, 0, size);
    if (!items) return KIN_ERR_NOMEM;
    for (uint32_t i = 0; i < self->count; i++) {
        const uint32_t slot = self->slots[self->order[i]];
        const kin_text *text = kin_block_cell(column->store->blocks[kin_slot_chunk(slot)], column, slot);
        items[i] = (text_item){.text = text, .place = i, .row = self->order[i]};
        for (size_t at = 0; at < sizeof(uint64_t); at++)
            items[i].prefix = items[i].prefix << 8 | (at < text->length ? (unsigned char)text->bytes[at] : 0U);
    }
    qsort(items, self->count, sizeof *items, descending ? compare_descending : compare_ascending);
    for (uint32_t i = 0; i < self->count; i++)
        self->order[i] = items[i].row;
    kin_scratch_resize(self->world, items, size, 0);
    return KIN_OK;
}

/* ---- Depths ---- */

/* The depths that have been found, each plus 1, in an array for each chunk that has been touched. */
typedef struct depth_table {
    kin_world *world;
    const kin_store *links;
    uint32_t **chunks;
} depth_table;

/* Returns the slot of the live entity that the slot links to, or KIN_NONE. */
static uint32_t parent_of(const depth_table *table, uint32_t slot) {
    const kin_block *block = kin_store_find(table->links, slot);
    const kin_entity parent = block ? *kin_block_target(block, slot) : 0;
    return kin_layout_alive(&table->world->layout, parent) ? kin_slot(parent) : KIN_NONE;
}

/* Returns the slot's entry, or NULL if there is no memory. */
static uint32_t *entry_of(const depth_table *table, uint32_t slot) {
    uint32_t **entries = &table->chunks[kin_slot_chunk(slot)];
    if (!*entries) {
        *entries = kin_scratch_resize(table->world, NULL, 0, KIN_CHUNK_SLOTS * sizeof **entries);
        if (!*entries) return NULL;
        memset(*entries, 0, KIN_CHUNK_SLOTS * sizeof **entries);
    }
    return *entries + kin_slot_index(slot);
}

/*
 * Returns the slot's depth plus 1, or 0 if there is no memory. It climbs to an entity of known depth, and then climbs
 * again to record the depths on the way, so that no link is followed more than twice.
 */
static uint32_t find_depth(const depth_table *table, uint32_t slot) {
    uint32_t steps = 0, known = 0;
    for (uint32_t at = slot; at != KIN_NONE; at = parent_of(table, at), steps++) {
        uint32_t *entry = entry_of(table, at);
        if (!entry) return 0;
        if ((known = *entry) != 0) break;
        /* This ends the climb on a cycle, which a callback can see before the operation that made it is refused. */
        *entry = 1;
    }
    for (uint32_t at = slot, left = steps; left > 0; at = parent_of(table, at), left--)
        table->chunks[kin_slot_chunk(at)][kin_slot_index(at)] = known + left;
    return known + steps;
}

static kin_status sort_by_depth(const sorter *self, kin_type link, bool descending) {
    kin_world *world = self->world;
    const size_t chunk_count = world->slots.chunks.count, size = chunk_count * sizeof(uint32_t *);
    const depth_table table = {world, world->layout.stores[link], kin_scratch_resize(world, NULL, 0, size)};
    if (!table.chunks) return KIN_ERR_NOMEM;
    memset((void *)table.chunks, 0, size);
    uint32_t depth = 1;
    for (uint32_t i = 0; depth && i < self->count; i++) {
        depth = find_depth(&table, self->slots[self->order[i]]);
        self->items[i] = (uint64_t)(descending ? ~depth : depth) << 32 | self->order[i];
    }
    for (size_t i = 0; i < chunk_count; i++)
        if (table.chunks[i]) kin_scratch_resize(world, table.chunks[i], KIN_CHUNK_SLOTS * sizeof(uint32_t), 0);
    kin_scratch_resize(world, (void *)table.chunks, size, 0);
    if (!depth) return KIN_ERR_NOMEM;
    sort_items(self);
    return KIN_OK;
}

/* ---- Keys ---- */

static kin_status check_depth(kin_world *world, kin_type id) {
    const kin_typedef *link = kin_typedef_of(world, id);
    if (!link || link->store.kind != KIN_LINK) return kin_fail_type(world, id, "a single link for a depth");
    /* A transaction applies the link rules only at its end, and until then the inverse may yet be declared acyclic. */
    if (link->rules.acyclic || link->schema->info.rules.acyclic || link->rules.waiting || world->types.declaring)
        return KIN_OK;
    return kin_fail(world, KIN_ERR_TYPE, "%s must be acyclic to give a depth", kin_name_of(link));
}

kin_status kin_sort_check_key(kin_world *world, const kin_term *key) {
    if (!key->field) return check_depth(world, key->link);
    const kin_column *column;
    kin_status status = kin_current_column(world, key->field, &column);
    if (status != KIN_OK) return status;
    if (column->type != key->type)
        return kin_fail(world, KIN_ERR_ARGUMENT, "the `type` of a key must be the component that has its field");
    if (column->length == 0 && (kin_scalar_is_number(column->scalar) || column->scalar == KIN_STRING)) return KIN_OK;
    return kin_fail_column(world, column, "is not a number, an enum or a string, so it gives no order");
}

static kin_status sort_by_key(const sorter *self, const kin_term *key) {
    if (!key->field) return sort_by_depth(self, key->link, key->descending);
    const kin_column *column;
    kin_status status = kin_current_column(self->world, key->field, &column);
    if (status != KIN_OK) return status;
    kin_await(self->world, column->type, KIN_READ);
    if (column->scalar == KIN_STRING) return sort_by_text(self, column, key->descending);
    sort_by_number(self, column, key->descending);
    return KIN_OK;
}

kin_status kin_sort_rows(const kin_query *query, const uint32_t *slots, uint32_t count, uint32_t *order) {
    kin_status status = KIN_OK;
    for (uint32_t i = 0; status == KIN_OK && i < query->term_count; i++)
        if (query->terms[i].op == KIN_TERM_ORDER) status = kin_sort_check_key(query->world, &query->terms[i]);
    if (status != KIN_OK || count < 2) return status;
    const size_t size = 2 * (size_t)count * sizeof(uint64_t);
    uint64_t *items = kin_scratch_resize(query->world, NULL, 0, size);
    if (!items) return KIN_ERR_NOMEM;
    const sorter self = {query->world, slots, order, count, items, items + count};
    for (uint32_t i = query->term_count; status == KIN_OK && i-- > 0;)
        if (query->terms[i].op == KIN_TERM_ORDER) status = sort_by_key(&self, &query->terms[i]);
    kin_scratch_resize(query->world, items, size, 0);
    return status;
}
