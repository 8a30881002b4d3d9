/* kin_query_left: the entities that a query has visited, and that no longer match. */
#include "kin/changes.h"

#include "query/changed.h"
#include "query/scan.h"

#include <stdlib.h>
#include <string.h>

static bool list_departed(const kin_query *query, const kin_entity_array *departed, kin_entity_array *left) {
    for (size_t i = 0; i < departed->count; i++) {
        const kin_entity entity = departed->items[i];
        if (kin_layout_alive(&query->world->layout, entity) && kin_query_slot_matches(query, kin_slot(entity)))
            continue;
        if (!KIN_SCRATCH_PUSH(query->world, *left, entity)) return false;
    }
    return true;
}

/* Lists a chunk's visited entities that are not among the matches in `span`, which is NULL if the chunk has none. */
static bool list_chunk(const kin_seen *seen, uint32_t chunk, const kin_span *span, kin_entity_array *left) {
    const kin_seen_page *page = seen->pages.items[chunk];
    uint64_t staying[KIN_CHUNK_WORDS] = {0};
    if (span) kin_seen_find_staying(seen, span, staying);
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
        for (uint64_t bits = page->visited[word] & ~staying[word]; bits; bits &= bits - 1) {
            const kin_entity entity = kin_seen_entity(page, chunk * KIN_CHUNK_SLOTS + word * 64 + kin_lowest_bit(bits));
            if (!KIN_SCRATCH_PUSH(seen->world, *left, entity)) return false;
        }
    }
    return true;
}

static int compare_slots(const void *left, const void *right) {
    const kin_entity a = *(const kin_entity *)left, b = *(const kin_entity *)right;
    if (kin_slot(a) != kin_slot(b)) return kin_slot(a) < kin_slot(b) ? -1 : 1;
    return (a > b) - (a < b);
}

static bool list_all(const kin_query *query, const kin_seen *seen, kin_entity_array *left) {
    kin_scan scan;
    kin_span span;
    kin_scan_start(&scan, query);
    bool has_span = kin_scan_next(&scan, &span);
    for (uint32_t chunk = 0; chunk < seen->pages.count; chunk++) {
        while (has_span && span.chunk < chunk)
            has_span = kin_scan_next(&scan, &span);
        if (seen->pages.items[chunk] && !list_chunk(seen, chunk, has_span && span.chunk == chunk ? &span : NULL, left))
            return false;
    }
    const size_t in_order = left->count;
    if (!list_departed(query, &seen->departed, left) || !list_departed(query, &seen->departing, left)) return false;
    if (left->count == in_order) return true;
    qsort(left->items, left->count, sizeof *left->items, compare_slots);
    size_t distinct = 1;
    for (size_t i = 1; i < left->count; i++)
        if (left->items[i] != left->items[distinct - 1]) left->items[distinct++] = left->items[i];
    left->count = distinct;
    return true;
}

static void drop_reported(kin_entity_array *departed, const kin_entity *reported, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < departed->count; i++) {
        if (!bsearch(&departed->items[i], reported, count, sizeof *reported, compare_slots))
            departed->items[kept++] = departed->items[i];
    }
    departed->count = kept;
}

static void forget(kin_seen *seen, const kin_entity_array *left) {
    for (size_t i = 0; i < left->count; i++) {
        const uint32_t slot = kin_slot(left->items[i]);
        if (kin_seen_find(seen, left->items[i]))
            kin_seen_forget(seen, kin_slot_chunk(slot), kin_slot_index(slot) / 64, UINT64_C(1) << slot % 64);
    }
    drop_reported(&seen->departed, left->items, left->count);
    drop_reported(&seen->departing, left->items, left->count);
}

kin_status kin_query_left(const kin_query *query, kin_entity *entities, size_t capacity, size_t *count) {
    kin_world *world = query->world;
    kin_seen *seen = kin_query_seen(query);
    *count = 0;
    if (!(query->traits & KIN_QUERY_CHANGES))
        return kin_fail(world, KIN_ERR_ARGUMENT, "only a query with a changed term knows who has left");
    if (!seen) return KIN_OK;
    kin_query_await_values(query);
    kin_entity_array left = {0};
    const kin_status status = list_all(query, seen, &left) ? kin_query_failure(world) : KIN_ERR_NOMEM;
    if (status == KIN_OK) *count = left.count;
    if (*count > 0 && *count <= capacity) {
        memcpy(entities, left.items, left.count * sizeof *entities);
        forget(seen, &left);
    }
    KIN_SCRATCH_RELEASE(world, left);
    return status;
}
