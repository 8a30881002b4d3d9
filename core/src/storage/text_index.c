/*
 * An index maps the hash of a text to the lowest slot that has it. The slots with one hash form a pairing heap, so that
 * any of them can be removed quickly even if a million entities have the same text.
 *
 * A search is as slow as its cache misses. So the roots are not in a kin_map, but in a table with linear probing whose
 * entries are a quarter of the size: a slot, below a few bits of its hash.
 */
#include "storage/text_index.h"

#include "kin/unstable/platform.h"
#include "storage/field_match.h"

#include <stdatomic.h>

#define XXH_INLINE_ALL
#ifndef __clang_analyzer__
#include <xxhash.h>
#else
uint64_t XXH3_64bits(const void *bytes, size_t size); /* The analyser would report on xxHash's own code. */
#endif

enum {
    COLUMN_BYTES = KIN_CHUNK_SLOTS * sizeof(kin_text),
    FIRST_CAPACITY = 16
};

/* One slot in its heap. The links are slots, or KIN_NONE. */
typedef struct node {
    uint64_t hash;     /* 0 if the slot is in no heap */
    uint32_t child;    /* the first */
    uint32_t next;     /* sibling */
    uint32_t previous; /* the sibling before it, or else its parent */
} node;

/* The part of an index that covers one chunk. */
typedef struct page {
    struct text_index *index;
    struct page *next_noted;
    uintptr_t cells; /* the address of the chunk's column when the page was last updated, or 0 */
    uint32_t chunk;
    bool is_noted; /* it is in its index's list */
    uint64_t noted[KIN_CHUNK_WORDS];
    node nodes[KIN_CHUNK_SLOTS];
} page;

typedef struct text_index {
    struct text_index *next;
    kin_field field;
    kin_type type;
    uint32_t revision; /* of the type; a declaration may replace all its blocks */
    bool lacks_pages;  /* some chunk may have the type but no page */
    size_t count;      /* of slots in heaps */
    size_t root_count;
    size_t capacity;         /* of `roots`; a power of 2, and at least twice `root_count` */
    uint32_t *roots;         /* 0 where empty */
    KIN_ARRAY(page *) pages; /* by chunk; NULL where unused */
    page *noted;
} text_index;

struct kin_text_indexes {
    kin_mutex *lock; /* held by whoever uses the indexes while jobs may be running */
    text_index *first;
    /* Most writers know only a cell's address. This maps a page's `cells`, divided by COLUMN_BYTES, to the page. */
    kin_map by_address;
};

static uint64_t hash_of(kin_text text) {
    return XXH3_64bits(text.length ? text.bytes : "", text.length) | 1;
}

static node *node_at(const text_index *index, uint32_t slot) {
    return &index->pages.items[kin_slot_chunk(slot)]->nodes[kin_slot_index(slot)];
}

/* ---- The table of roots ---- */

/* Returns the bits above the slot in an entry. They are never 0, since a hash is odd. */
static uint32_t tag_of(uint64_t hash) {
    return (uint32_t)hash << KIN_SLOT_BITS;
}

static size_t home_of(const text_index *index, uint64_t hash) {
    return (size_t)(hash >> 32) & (index->capacity - 1);
}

/* Returns the entry of the heap with this hash, or the empty one where it would go. */
static uint32_t *find_root(const text_index *index, uint64_t hash) {
    for (size_t at = home_of(index, hash);; at = (at + 1) & (index->capacity - 1)) {
        uint32_t *entry = &index->roots[at];
        if (!*entry || ((*entry ^ tag_of(hash)) < KIN_MAX_SLOTS && node_at(index, kin_slot(*entry))->hash == hash))
            return entry;
    }
}

static bool reserve_root(kin_world *world, text_index *index) {
    if (index->root_count < index->capacity / 2) return true;
    const size_t old_capacity = index->capacity, capacity = old_capacity ? 2 * old_capacity : FIRST_CAPACITY;
    uint32_t *old = index->roots, *roots = kin_alloc_zeroed(world, capacity * sizeof *roots);
    if (!roots) return false;
    index->roots = roots;
    index->capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i]) *find_root(index, node_at(index, kin_slot(old[i]))->hash) = old[i];
    kin_free(world, old, old_capacity * sizeof *old);
    return true;
}

/* Empties an entry. The entries after it, up to the next empty one, may have been put there because it was taken. */
static void erase_root(text_index *index, uint32_t *entry) {
    const size_t mask = index->capacity - 1;
    *entry = 0;
    for (size_t at = (size_t)(entry - index->roots + 1) & mask; index->roots[at]; at = (at + 1) & mask) {
        const uint32_t moved = index->roots[at];
        index->roots[at] = 0;
        *find_root(index, node_at(index, kin_slot(moved))->hash) = moved;
    }
    index->root_count--;
}

/* ---- Heaps ---- */

/* Joins two heaps, either of which may be KIN_NONE, and returns the root. */
static uint32_t meld(const text_index *index, uint32_t a, uint32_t b) {
    const uint32_t root = a < b ? a : b, other = a < b ? b : a;
    if (other == KIN_NONE) return root;
    node *parent = node_at(index, root), *child = node_at(index, other);
    child->previous = root;
    child->next = parent->child;
    if (child->next != KIN_NONE) node_at(index, child->next)->previous = other;
    parent->child = other;
    return root;
}

/* Takes the first heap from a list of siblings, and returns it. Returns KIN_NONE if the list is empty. */
static uint32_t take_sibling(const text_index *index, uint32_t *list) {
    const uint32_t first = *list;
    if (first == KIN_NONE) return first;
    node *taken = node_at(index, first);
    *list = taken->next;
    taken->next = taken->previous = KIN_NONE;
    return first;
}

/* Joins a list of siblings into one heap. Pairing them first is what keeps the later removals cheap. */
static uint32_t meld_siblings(const text_index *index, uint32_t siblings) {
    uint32_t pairs = KIN_NONE, root = KIN_NONE;
    while (siblings != KIN_NONE) {
        const uint32_t first = take_sibling(index, &siblings),
                       pair = meld(index, first, take_sibling(index, &siblings));
        node_at(index, pair)->next = pairs;
        pairs = pair;
    }
    while (pairs != KIN_NONE)
        root = meld(index, root, take_sibling(index, &pairs));
    return root;
}

static void remove_slot(text_index *index, uint32_t slot) {
    node *removed = node_at(index, slot);
    uint32_t *entry = find_root(index, removed->hash);
    uint32_t root = KIN_NONE;
    if (removed->previous != KIN_NONE) {
        node *before = node_at(index, removed->previous);
        *(before->child == slot ? &before->child : &before->next) = removed->next;
        if (removed->next != KIN_NONE) node_at(index, removed->next)->previous = removed->previous;
        root = kin_slot(*entry);
    }
    root = meld(index, root, meld_siblings(index, removed->child));
    if (root == KIN_NONE)
        erase_root(index, entry);
    else
        *entry = tag_of(removed->hash) | root;
    removed->hash = 0;
    index->count--;
}

static bool insert_slot(kin_world *world, text_index *index, uint32_t slot, uint64_t hash) {
    if (!reserve_root(world, index)) return false;
    uint32_t *entry = find_root(index, hash);
    *node_at(index, slot) = (node){hash, KIN_NONE, KIN_NONE, KIN_NONE};
    index->root_count += !*entry;
    *entry = tag_of(hash) | (*entry ? meld(index, kin_slot(*entry), slot) : slot);
    index->count++;
    return true;
}

/* ---- Noting writes ---- */

static void note(page *self, uint32_t first, uint32_t count) {
    kin_set_bits(self->noted, first, count);
    if (self->is_noted) return;
    self->is_noted = true;
    self->next_noted = self->index->noted;
    self->index->noted = self;
}

static page *page_of(const text_index *index, uint32_t chunk) {
    return chunk < index->pages.count ? index->pages.items[chunk] : NULL;
}

void kin_text_index_note_slots(kin_world *world, const kin_typedef *type, uint32_t first, uint32_t count) {
    const struct kin_text_indexes *all = world->text_indexes;
    for (text_index *index = all ? all->first : NULL; index; index = index->next) {
        if (index->type != type->id) continue;
        page *found = page_of(index, kin_slot_chunk(first));
        if (found)
            note(found, kin_slot_index(first), count);
        else
            index->lacks_pages = true;
    }
}

/* Returns the key in `by_address` of a column that starts at `address`. Two live columns never have the same key. */
static uint64_t address_key(uintptr_t address) {
    return address / COLUMN_BYTES + 2;
}

/* A page whose block has been freed may be noted for another's cell, which only costs a little work. */
void kin_text_index_note_address(kin_world *world, const void *cell) {
    struct kin_text_indexes *all = world->text_indexes;
    const uintptr_t address = (uintptr_t)cell;
    if (world->memory.lock) kin_mutex_lock(all->lock);
    for (uint64_t key = address_key(address) - 1; key <= address_key(address); key++) {
        const kin_map_entry *entry = kin_map_find(&all->by_address, key);
        page *found = entry ? entry->pointer : NULL;
        if (found && address - found->cells < COLUMN_BYTES)
            note(found, (uint32_t)((address - found->cells) / sizeof(kin_text)), 1);
    }
    if (world->memory.lock) kin_mutex_unlock(all->lock);
}

/* ---- Updating ---- */

static void forget_address(struct kin_text_indexes *all, page *self) {
    kin_map_entry *entry = kin_map_find(&all->by_address, address_key(self->cells));
    if (entry && entry->pointer == self) kin_map_erase(&all->by_address, entry);
    self->cells = 0;
}

static void clear(kin_world *world, text_index *index) {
    for (size_t chunk = 0; chunk < index->pages.count; chunk++) {
        if (index->pages.items[chunk]) forget_address(world->text_indexes, index->pages.items[chunk]);
        kin_free(world, index->pages.items[chunk], sizeof(page));
    }
    KIN_RELEASE(world, index->pages);
    kin_free(world, index->roots, index->capacity * sizeof *index->roots);
    *index = (text_index){.next = index->next, .field = index->field, .type = index->type, .lacks_pages = true};
}

static bool add_pages(kin_world *world, text_index *index, const kin_typedef *type) {
    for (uint32_t chunk = 0; (chunk = kin_bitset_next(&type->occupied, chunk)) != KIN_NONE; chunk++) {
        if (page_of(index, chunk)) continue;
        if (chunk >= index->pages.count && !KIN_RESERVE(world, index->pages, chunk + 1 - index->pages.count))
            return false;
        while (index->pages.count <= chunk)
            index->pages.items[index->pages.count++] = NULL;
        page *added = index->pages.items[chunk] = kin_alloc_zeroed(world, sizeof *added);
        if (!added) return false;
        added->index = index;
        added->chunk = chunk;
        note(added, 0, KIN_CHUNK_SLOTS);
    }
    index->lacks_pages = false;
    return true;
}

static bool update_page(kin_world *world, page *self, const kin_column *column) {
    struct kin_text_indexes *all = world->text_indexes;
    const kin_block *block = kin_store_block(column->store, self->chunk);
    const kin_text *cells = block ? kin_block_cell(block, column, 0) : NULL;
    if (self->cells != (uintptr_t)cells) forget_address(all, self);
    if (cells) {
        kin_map_entry *entry = kin_map_put(world, &all->by_address, address_key((uintptr_t)cells));
        if (!entry) return false;
        entry->pointer = self;
        self->cells = (uintptr_t)cells;
    }
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
        for (uint64_t *bits = &self->noted[word]; *bits; *bits &= *bits - 1) {
            const uint32_t at = word * 64 + kin_lowest_bit(*bits), slot = self->chunk * KIN_CHUNK_SLOTS + at;
            const uint64_t hash = block && kin_bit(block->mask, at) ? hash_of(cells[at]) : 0;
            if (self->nodes[at].hash == hash) continue;
            if (self->nodes[at].hash) remove_slot(self->index, slot);
            if (hash && !insert_slot(world, self->index, slot, hash)) return false;
        }
    }
    return true;
}

/* Returns whether most of the index is about slots that have lost the type, so that it is worth making again. */
static bool is_mostly_stale(const text_index *index, const kin_store *store) {
    return index->count > 4 * (size_t)store->population + KIN_CHUNK_SLOTS;
}

static bool update(kin_world *world, text_index *index, const kin_column *column) {
    if (index->revision != column->store->revision || is_mostly_stale(index, column->store)) clear(world, index);
    index->revision = column->store->revision;
    bool has_memory = !index->lacks_pages || add_pages(world, index, (const kin_typedef *)column->store);
    for (; has_memory && index->noted; index->noted = index->noted->next_noted) {
        has_memory = update_page(world, index->noted, column);
        index->noted->is_noted = false;
    }
    /* An incomplete index cannot answer, so it is freed to give the world its memory back. */
    if (!has_memory) clear(world, index);
    return has_memory;
}

/* ---- Searching ---- */

/* Several threads may try to be the first to search. */
static struct kin_text_indexes *create_indexes(kin_world *world) {
    struct kin_text_indexes *made = kin_alloc_zeroed(world, sizeof *made), *other = NULL;
    if (!made) return NULL;
    made->lock = kin_mutex_new();
    if (made->lock && atomic_compare_exchange_strong(&world->text_indexes, &other, made)) return made;
    kin_mutex_free(made->lock);
    kin_free(world, made, sizeof *made);
    return other;
}

static text_index *index_of(const struct kin_text_indexes *all, kin_field field) {
    text_index *index = all->first;
    while (index && index->field != field)
        index = index->next;
    return index;
}

static text_index *find_or_create(kin_world *world, struct kin_text_indexes *all, kin_field field) {
    text_index *index = index_of(all, field);
    if (index || (index = kin_alloc(world, sizeof *index)) == NULL) return index;
    const kin_column *column = &world->layout.columns[field];
    *index = (text_index){.next = all->first, .field = field, .type = column->type, .lacks_pages = true};
    ((kin_typedef *)column->store)->has_text_index = true;
    return all->first = index;
}

/* Does the usual search, where the index is current and the first root with the hash's tag, if any, has the text. */
static inline bool look_up_quickly(const text_index *index, const kin_column *column, kin_text text, uint32_t *slot) {
    if (index->noted || index->lacks_pages || index->revision != column->store->revision || !index->roots) return false;
    const uint64_t hash = hash_of(text);
    size_t at = home_of(index, hash);
    while (index->roots[at] && (index->roots[at] ^ tag_of(hash)) >= KIN_MAX_SLOTS)
        at = (at + 1) & (index->capacity - 1);
    *slot = index->roots[at] ? kin_slot(index->roots[at]) : KIN_NONE;
    if (*slot == KIN_NONE) return true;
    const kin_block *block = kin_store_find(column->store, *slot);
    return block && kin_texts_equal(*(const kin_text *)kin_block_cell(block, column, *slot), text);
}

static bool look_up(text_index *index, const kin_column *column, kin_text text, uint32_t *slot) {
    const uint64_t hash = hash_of(text);
    for (const uint32_t *entry; index->roots && *(entry = find_root(index, hash)); remove_slot(index, *slot)) {
        *slot = kin_slot(*entry);
        const kin_block *block = kin_store_find(column->store, *slot);
        if (block) return kin_texts_equal(*(const kin_text *)kin_block_cell(block, column, *slot), text);
    }
    *slot = KIN_NONE;
    return true;
}

/* Scans if the index cannot answer: it may lack memory, or two texts may have the same hash. */
static kin_entity update_and_search(kin_world *world, kin_field field, kin_text text, uint32_t from, bool among_jobs) {
    struct kin_text_indexes *all = world->text_indexes ? world->text_indexes : create_indexes(world);
    const kin_column *column = &world->layout.columns[field];
    uint32_t slot = KIN_NONE;
    if (all && among_jobs) kin_mutex_lock(all->lock);
    text_index *index = all ? find_or_create(world, all, field) : NULL;
    const bool answers = index && update(world, index, column) && look_up(index, column, text, &slot);
    if (all && among_jobs) kin_mutex_unlock(all->lock);
    if (!answers || slot < from) return kin_field_scan(world, column, &text, from);
    return slot == KIN_NONE ? 0 : kin_layout_entity(&world->layout, slot);
}

kin_entity kin_field_search(kin_world *world, kin_field field, const void *value, uint32_t from, bool among_jobs) {
    const kin_column *column = &world->layout.columns[field];
    if (column->scalar != KIN_STRING) return kin_field_scan(world, column, value, from);
    const struct kin_text_indexes *all = among_jobs || from ? NULL : world->text_indexes;
    const text_index *index = all ? index_of(all, field) : NULL;
    kin_text text;
    memcpy(&text, value, sizeof text);
    uint32_t slot;
    if (!index || !look_up_quickly(index, column, text, &slot))
        return update_and_search(world, field, text, from, among_jobs);
    return slot == KIN_NONE ? 0 : kin_layout_entity(&world->layout, slot);
}

void kin_text_indexes_free(kin_world *world) {
    struct kin_text_indexes *all = world->text_indexes;
    if (!all) return;
    for (text_index *index; (index = all->first) != NULL; kin_free(world, index, sizeof *index)) {
        all->first = index->next;
        ((kin_typedef *)world->layout.stores[index->type])->has_text_index = false;
        clear(world, index);
    }
    kin_map_free(world, &all->by_address);
    kin_mutex_free(all->lock);
    kin_free(world, all, sizeof *all);
    world->text_indexes = NULL;
}

static bool is_valid(const text_index *index, const kin_column *column) {
    if (index->revision != column->store->revision || column->live != KIN_COLUMN_STORED) return true;
    for (uint32_t chunk = 0; chunk < column->store->block_count; chunk++) {
        const kin_block *block = column->store->blocks[chunk];
        const page *covering = page_of(index, chunk);
        if (!block || block->count == 0 || (!covering && index->lacks_pages)) continue;
        if (!covering) return false;
        const kin_text *cells = kin_block_cell(block, column, 0);
        for (uint32_t at = 0; at < KIN_CHUNK_SLOTS; at++) {
            if (!kin_bit(block->mask, at) || kin_bit(covering->noted, at)) continue;
            if (covering->nodes[at].hash != hash_of(cells[at]) || covering->cells != (uintptr_t)cells) return false;
        }
    }
    return true;
}

bool kin_text_indexes_are_valid(const kin_world *world) {
    const struct kin_text_indexes *all = world->text_indexes;
    for (const text_index *index = all ? all->first : NULL; index; index = index->next)
        if (!is_valid(index, &world->layout.columns[index->field])) return false;
    return true;
}
