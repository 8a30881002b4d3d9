/*
 * Lists of distinct ids. After the items, and their record numbers if any, a long list has its hash index, whose
 * buckets hold a position plus one, and a Fenwick tree of the number of holes in each stretch, which is STRETCH
 * adjacent positions. The tree is all zeroes while there are no holes.
 */
#include "storage/link_list.h"

#include <assert.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 4,
    LONGEST_SHORT = 32,
    STRETCH = 16
};

/*
 * Returns log2 of the number of buckets in the hash index of a list with this capacity, or 0 for a short list, which
 * has no index. There are enough buckets to keep the index at most half full.
 */
static uint32_t index_bits_for(size_t capacity) {
    if (capacity <= LONGEST_SHORT) return 0;
    uint32_t bits = 1;
    while ((size_t)1 << bits < capacity * 2)
        bits++;
    return bits;
}

static uint32_t bucket_count(uint32_t index_bits) {
    return index_bits > 0 ? UINT32_C(1) << index_bits : 0;
}

/*
 * Returns the number of nodes in the Fenwick tree, one for each STRETCH positions. It is a power of two, and is enough
 * for the list's whole capacity.
 */
static uint32_t stretch_count(uint32_t index_bits) {
    return bucket_count(index_bits) / 2 / STRETCH;
}

static uint64_t size_for(size_t capacity, uint32_t index_bits, bool has_records) {
    uint64_t counters = (uint64_t)bucket_count(index_bits) + stretch_count(index_bits) + (has_records ? capacity : 0);
    return sizeof(kin_list) + (uint64_t)capacity * sizeof(kin_entity) + counters * sizeof(uint32_t);
}

size_t kin_list_bytes(const kin_list *list) {
    return list ? (size_t)size_for(list->capacity, list->index_bits, list->has_records) : 0;
}
static uint32_t *buckets_of(const kin_list *list) {
    return kin_list_records(list) + (list->has_records ? list->capacity : 0);
}
static bool has_holes(const kin_list *list) {
    return list->count != list->end;
}

/* Returns the Fenwick tree, whose nodes count from 1. */
static uint32_t *tree_of(const kin_list *list) {
    return buckets_of(list) + bucket_count(list->index_bits) - 1;
}

static uint32_t lowest_power(uint32_t node) {
    return node & (~node + 1);
}

static void count_holes(kin_list *list, uint32_t position, int change) {
    uint32_t *tree = tree_of(list);
    uint32_t last = stretch_count(list->index_bits);
    for (uint32_t node = position / STRETCH + 1; node <= last; node += lowest_power(node)) {
        tree[node] += (uint32_t)change;
    }
}

/*
 * Zeroes the tree. It writes only the nodes that cover positions below `end`, so its cost is independent of the
 * capacity.
 */
static void clear_hole_counts(kin_list *list) {
    uint32_t *tree = tree_of(list);
    uint32_t used = (list->end + STRETCH - 1) / STRETCH;
    uint32_t last = stretch_count(list->index_bits);
    memset(tree + 1, 0, used * sizeof *tree);
    for (uint32_t node = used; node <= last; node += lowest_power(node))
        tree[node] = 0;
}

/* Ids are often consecutive, and Fibonacci hashing spreads such ids with few collisions. */
static uint32_t home_of(const kin_list *list, kin_entity id) {
    return (uint32_t)(id * UINT64_C(0x9e3779b97f4a7c15) >> (64 - list->index_bits));
}

/* Returns the first bucket that holds `value`, probing from the id's home bucket. There must be one. */
static inline uint32_t *bucket_holding(const kin_list *list, kin_entity id, uint32_t value) {
    uint32_t *buckets = buckets_of(list);
    uint32_t mask = bucket_count(list->index_bits) - 1;
    uint32_t at = home_of(list, id);
    while (buckets[at] != value)
        at = (at + 1) & mask;
    return &buckets[at];
}

static void unindex(kin_list *list, uint32_t position) {
    uint32_t *buckets = buckets_of(list);
    uint32_t mask = bucket_count(list->index_bits) - 1;
    uint32_t gap = (uint32_t)(bucket_holding(list, list->items[position], position + 1) - buckets);
    for (uint32_t at = (gap + 1) & mask; buckets[at] != 0; at = (at + 1) & mask) {
        bool probes_past_gap = ((at - home_of(list, list->items[buckets[at] - 1])) & mask) >= ((at - gap) & mask);
        if (!probes_past_gap) continue;
        buckets[gap] = buckets[at];
        gap = at;
    }
    buckets[gap] = 0;
}

static inline void place(kin_list *list, uint32_t position, kin_entity id) {
    list->items[position] = id;
    if (list->index_bits > 0) *bucket_holding(list, id, 0) = position + 1;
}

static inline void move(kin_list *list, uint32_t from, uint32_t to) {
    kin_entity id = list->items[to] = list->items[from];
    if (list->has_records) kin_list_records(list)[to] = kin_list_records(list)[from];
    if (list->index_bits > 0) *bucket_holding(list, id, from + 1) = to + 1;
}

void kin_list_reindex(kin_list *list) {
    if (!list || list->index_bits == 0) return;
    size_t counters = (size_t)bucket_count(list->index_bits) + stretch_count(list->index_bits);
    memset(buckets_of(list), 0, counters * sizeof(uint32_t));
    for (uint32_t position = 0; position < list->count; position++)
        place(list, position, list->items[position]);
}

void kin_list_compact(kin_list *list) {
    if (!list || !has_holes(list)) return;
    clear_hole_counts(list);
    uint32_t kept = 0;
    for (uint32_t position = 0; position < list->end; position++) {
        if (list->items[position] != 0) move(list, position, kept++);
    }
    list->end = kept;
}

/* Moves the record numbers of a list without holes from their place at one capacity to that at another. */
static void move_records(kin_list *list, size_t from, size_t to) {
    memmove(list->items + to, list->items + from, list->count * sizeof(uint32_t));
}

/* Reallocates a list that has no holes. */
static kin_status reallocate(kin_world *world, kin_list **list, size_t capacity, bool has_records) {
    uint32_t count = kin_list_count(*list), index_bits = index_bits_for(capacity);
    bool had_records = *list && (*list)->has_records;
    size_t former = *list ? (*list)->capacity : 0;
    uint64_t size = size_for(capacity, index_bits, has_records);
    if (had_records && capacity < former) move_records(*list, former, capacity);
    kin_list *resized = size == (size_t)size ? kin_resize(world, *list, kin_list_bytes(*list), (size_t)size) : NULL;
    if (!resized) {
        if (had_records && capacity < former) move_records(*list, capacity, former);
        return KIN_ERR_NOMEM;
    }
    resized->count = resized->end = count;
    resized->capacity = (uint32_t)capacity;
    resized->index_bits = (uint16_t)index_bits;
    resized->sized = false;
    resized->has_records = has_records;
    if (had_records && capacity > former) move_records(resized, former, capacity);
    if (has_records && !had_records) memset(kin_list_records(resized), 0xff, count * sizeof(uint32_t));
    kin_list_reindex(resized);
    *list = resized;
    return KIN_OK;
}

kin_status kin_list_resize(kin_world *world, kin_list **list, size_t capacity) {
    if (capacity > KIN_MAX_LIST_LENGTH) return KIN_ERR_LIMIT;
    uint32_t count = kin_list_count(*list);
    if (capacity < count) capacity = count;
    kin_list_compact(*list);
    if (*list && (*list)->capacity == capacity) return KIN_OK;
    return reallocate(world, list, capacity, *list && (*list)->has_records);
}

kin_status kin_list_add_records(kin_world *world, kin_list **list) {
    if (!*list) return reallocate(world, list, FIRST_CAPACITY, true);
    if ((*list)->has_records) return KIN_OK;
    bool sized = (*list)->sized;
    kin_list_compact(*list);
    kin_status status = reallocate(world, list, (*list)->capacity, true);
    (*list)->sized = sized;
    return status;
}

kin_status kin_list_new_with_records(kin_world *world, kin_list **list, size_t capacity) {
    kin_status status = reallocate(world, list, capacity, true);
    if (status == KIN_OK) memset(kin_list_records(*list), 0xff, capacity * sizeof(uint32_t));
    return status;
}

kin_status kin_list_reserve_tightly(kin_world *world, kin_list **list) {
    size_t capacity = *list ? (*list)->capacity : 0;
    if (capacity < FIRST_CAPACITY || capacity >= LONGEST_SHORT || (*list)->end < capacity)
        return kin_list_reserve(world, list, 1);
    capacity += capacity < LONGEST_SHORT / 2 ? 2 : 4;
    return reallocate(world, list, capacity < LONGEST_SHORT ? capacity : LONGEST_SHORT, (*list)->has_records);
}

kin_status kin_list_grow(kin_world *world, kin_list **list, size_t extra) {
    size_t count = kin_list_count(*list);
    if (extra > KIN_MAX_LIST_LENGTH - count) return KIN_ERR_LIMIT;
    size_t needed = count + extra;
    size_t capacity = *list ? (*list)->capacity : 0;
    bool fits = *list && needed <= capacity;
    /*
     * If the ids fit once the holes are closed, compacting would be enough. But a nearly full list would soon need
     * compacting again, which takes quadratic time overall, so such a list grows if there is memory.
     */
    if (!fits || needed > capacity - capacity / 4) {
        size_t doubled = capacity * 2 > FIRST_CAPACITY ? capacity * 2 : FIRST_CAPACITY;
        if (doubled > KIN_MAX_LIST_LENGTH) doubled = KIN_MAX_LIST_LENGTH;
        kin_status status = kin_list_resize(world, list, needed > doubled ? needed : doubled);
        if (!fits) return status;
    }
    kin_list_compact(*list);
    return KIN_OK;
}

bool kin_list_shrink(kin_world *world, kin_list **list) {
    size_t count = (*list)->count;
    if ((*list)->capacity <= LONGEST_SHORT || count >= (*list)->capacity / 4) return false;
    (void)kin_list_resize(world, list, count * 2 > FIRST_CAPACITY ? count * 2 : FIRST_CAPACITY);
    return true;
}

void kin_list_free(kin_world *world, kin_list *list) {
    kin_free(world, list, kin_list_bytes(list));
}

uint32_t kin_list_find(const kin_list *list, kin_entity id) {
    if (!list) return KIN_NONE;
    if (list->index_bits == 0) {
        for (uint32_t position = 0; position < list->end; position++) {
            if (list->items[position] == id) return position;
        }
        return KIN_NONE;
    }
    const uint32_t *buckets = buckets_of(list);
    uint32_t mask = bucket_count(list->index_bits) - 1;
    for (uint32_t at = home_of(list, id); buckets[at] != 0; at = (at + 1) & mask) {
        if (list->items[buckets[at] - 1] == id) return buckets[at] - 1;
    }
    return KIN_NONE;
}

uint32_t kin_list_index_at(const kin_list *list, uint32_t position) {
    if (!list || !has_holes(list)) return position;
    const uint32_t *tree = tree_of(list);
    uint32_t holes = 0;
    for (uint32_t node = position / STRETCH; node > 0; node -= lowest_power(node))
        holes += tree[node];
    for (uint32_t at = position - position % STRETCH; at < position; at++)
        holes += list->items[at] == 0;
    return position - holes;
}

uint32_t kin_list_position_of(const kin_list *list, uint32_t index) {
    if (!list || !has_holes(list)) return index;
    if (index >= list->count) return list->end;
    const uint32_t *tree = tree_of(list);
    uint32_t skipped = 0;
    for (uint32_t step = stretch_count(list->index_bits) / 2; step > 0; step /= 2) {
        uint32_t ids = step * STRETCH - tree[skipped + step];
        if (ids > index) continue;
        index -= ids;
        skipped += step;
    }
    uint32_t position = skipped * STRETCH;
    while (list->items[position] == 0 || index-- > 0)
        position++;
    return position;
}

void kin_list_push(kin_list *list, kin_entity id) {
    assert(id != 0 && list->end < list->capacity);
    list->count++;
    place(list, list->end++, id);
}

static void remove_from_long(kin_list *list, uint32_t position, bool swap) {
    uint32_t last = list->end - 1;
    unindex(list, position);
    list->count--;
    if (position != last && !swap) {
        list->items[position] = 0;
        count_holes(list, position, 1);
        return;
    }
    if (position != last) move(list, last, position);
    list->end = last;
    while (has_holes(list) && list->items[list->end - 1] == 0)
        count_holes(list, --list->end, -1);
}

/* Moves adjacent items of a short list. */
static void shift(kin_list *list, uint32_t from, uint32_t to, uint32_t count) {
    memmove(list->items + to, list->items + from, count * sizeof *list->items);
    if (list->has_records)
        memmove(kin_list_records(list) + to, kin_list_records(list) + from, count * sizeof(uint32_t));
}

void kin_list_remove(kin_list *list, uint32_t position, bool swap) {
    if (list->index_bits > 0) {
        remove_from_long(list, position, swap);
        return;
    }
    uint32_t last = list->count = --list->end;
    if (swap) {
        move(list, last, position);
    } else if (position < last) {
        shift(list, position + 1, position, last - position);
    }
}

/*
 * Makes a hole just before a long list's item at `index`, and returns the hole's position. It moves a whole series of
 * adjacent holes there, not just one. Undoing removals restores items from the back of a list to its front, so the next
 * calls will need the other holes.
 */
static uint32_t hole_before(kin_list *list, uint32_t index) {
    uint32_t first = kin_list_position_of(list, index);
    if (first > 0 && list->items[first - 1] == 0) return first - 1;
    uint32_t stop = first;
    while (stop < list->end && list->items[stop] != 0)
        stop++;
    if (stop == list->capacity) {
        kin_list_compact(list);
        first = index;
        stop = list->end;
    }

    uint32_t gap;
    if (stop < list->end) {
        gap = kin_list_position_of(list, index + (stop - first)) - stop;
    } else {
        gap = list->capacity - stop < list->count ? list->capacity - stop : list->count;
        for (uint32_t i = 0; i < gap; i++) {
            list->items[list->end] = 0;
            count_holes(list, list->end++, 1);
        }
    }
    for (uint32_t position = stop; position-- > first;) {
        move(list, position, position + gap);
        count_holes(list, position + gap, -1);
        list->items[position] = 0;
        count_holes(list, position, 1);
    }
    return first + gap - 1;
}

void kin_list_restore(kin_list *list, uint32_t index, kin_entity id, bool swap) {
    if (swap || index >= list->count) {
        if (list->end == list->capacity) kin_list_compact(list);
        uint32_t position = kin_list_position_of(list, index < list->count ? index : list->count);
        if (position < list->end) move(list, position, list->end);
        place(list, position, id);
        list->end++;
    } else if (list->index_bits > 0) {
        uint32_t position = hole_before(list, index);
        count_holes(list, position, -1);
        place(list, position, id);
    } else {
        shift(list, index, index + 1, list->end++ - index);
        list->items[index] = id;
    }
    list->count++;
}

static uint32_t record_at(const kin_list *list, uint32_t position) {
    return list->has_records ? kin_list_records(list)[position] : KIN_NO_RECORD;
}

static void set_record(kin_list *list, uint32_t position, uint32_t record) {
    if (list->has_records) kin_list_records(list)[position] = record;
}

/*
 * Moves the items that are not in `ids` to the back of the list, keeping their order. To avoid allocating, it marks the
 * items that are in `ids` by setting their top bit for the time being.
 */
static void move_others_to_back(kin_list *list, const kin_entity *ids, size_t count) {
    const kin_entity mark = UINT64_C(1) << 63;
    for (size_t i = 0; i < count; i++) {
        uint32_t position = ids[i] & mark ? KIN_NONE : kin_list_find(list, ids[i]);
        if (position != KIN_NONE) list->items[position] |= mark;
    }
    uint32_t back = list->count;
    for (uint32_t position = list->count; position-- > 0;) {
        kin_entity id = list->items[position];
        if (id & mark) {
            list->items[position] = id & ~mark;
        } else {
            uint32_t record = record_at(list, position);
            list->items[position] = list->items[--back];
            set_record(list, position, record_at(list, back));
            list->items[back] = id;
            set_record(list, back, record);
        }
    }
    kin_list_reindex(list);
}

void kin_list_move_to_front(kin_list *list, const kin_entity *ids, size_t count) {
    if (!list || count == 0) return;
    kin_list_compact(list);
    if (count <= list->count && memcmp(list->items, ids, count * sizeof *ids) == 0) return;
    move_others_to_back(list, ids, count);
    uint32_t front = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t position = kin_list_find(list, ids[i]);
        if (position == KIN_NONE || position < front) continue;
        if (position > front) {
            uint32_t record = record_at(list, position);
            if (list->index_bits > 0) unindex(list, position);
            move(list, front, position);
            place(list, front, ids[i]);
            set_record(list, front, record);
        }
        front++;
    }
}

static bool counters_are_valid(const kin_list *list) {
    const uint32_t *buckets = buckets_of(list);
    uint32_t used = 0;
    for (uint32_t at = 0; at < bucket_count(list->index_bits); at++) {
        if (buckets[at] > list->end) return false;
        used += buckets[at] != 0;
    }
    const uint32_t *tree = tree_of(list);
    uint32_t holes = 0;
    uint32_t position = 0;
    for (uint32_t stretch = 1; stretch <= stretch_count(list->index_bits); stretch++) {
        for (; position < stretch * STRETCH && position < list->end; position++)
            holes += list->items[position] == 0;
        uint32_t counted = 0;
        for (uint32_t node = stretch; node > 0; node -= lowest_power(node))
            counted += tree[node];
        if (counted != holes) return false;
    }
    return used == list->count;
}

bool kin_list_is_valid(const kin_list *list) {
    if (!list) return true;
    if (list->count > list->end || list->end > list->capacity) return false;
    if (list->index_bits != index_bits_for(list->capacity)) return false;
    if (list->index_bits > 0 ? !counters_are_valid(list) : has_holes(list)) return false;
    if (list->end > 0 && list->items[list->end - 1] == 0) return false;
    uint32_t count = 0;
    for (uint32_t position = 0; position < list->end; position++) {
        if (list->items[position] == 0) continue;
        if (kin_list_find(list, list->items[position]) != position) return false;
        count++;
    }
    return count == list->count;
}
