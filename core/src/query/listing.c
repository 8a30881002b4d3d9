/*
 * Finds the rows of a query with joins, puts them in order, and lays them out in a cursor. They are sorted by the slots
 * of their entities and then of their variables, so their order does not depend on the plan or on any index.
 */
#include "query/listing.h"

#include "kin/unstable/link_records.h"
#include "query/changed.h"
#include "query/scan.h"
#include "query/sort_rows.h"

#include <assert.h>
#include <string.h>

enum {
    INSERTION_SORT_LIMIT = 16,
    STRIDE_UNIT = 256 /* the vector engine reads this many holders at a time */
};

uint32_t kin_cursor_lay_out(kin_cursor *cursor, uint32_t span_count, size_t stride, uint32_t capacity) {
    const kin_query *query = &cursor->query;
    const bool is_listed = query->traits & KIN_QUERY_LISTED;
    const uint32_t width = query->traits & KIN_QUERY_COLUMNS ? kin_join_row_width(query) - !is_listed : 0;
    const uint64_t needed =
        span_count + ((uint64_t)width * stride * sizeof(kin_entity) + sizeof(kin_span) - 1) / sizeof(kin_span);
    if (needed > capacity) return (uint32_t)needed;
    cursor->columns = width && span_count ? (kin_entity *)(void *)(cursor->spans + span_count) : NULL;
    cursor->stride = stride;
    cursor->first_holder = is_listed + kin_count_bits(kin_query_row_registers(query));
    return (uint32_t)needed;
}

/* ---- Sorting ---- */

typedef struct sorter {
    const kin_entity *rows;
    size_t width, key_count;
} sorter;

static inline bool is_before(const sorter *self, uint32_t a, uint32_t b) {
    const kin_entity *left = self->rows + a * self->width, *right = self->rows + b * self->width;
    for (size_t i = 0; i < self->key_count; i++) {
        if (left[i] == right[i]) continue;
        return kin_slot(left[i]) == kin_slot(right[i]) ? left[i] < right[i] : kin_slot(left[i]) < kin_slot(right[i]);
    }
    return false;
}

/* A merge sort, since qsort gives its comparison no context. `spare` has room for half of the items. */
static void sort(const sorter *self, uint32_t *items, size_t count, uint32_t *spare) {
    if (count <= INSERTION_SORT_LIMIT) {
        for (size_t i = 1; i < count; i++) {
            const uint32_t item = items[i];
            size_t at = i;
            for (; at > 0 && is_before(self, item, items[at - 1]); at--)
                items[at] = items[at - 1];
            items[at] = item;
        }
        return;
    }
    const size_t half = count / 2;
    sort(self, items, half, spare);
    sort(self, items + half, count - half, spare);
    if (!is_before(self, items[half], items[half - 1])) return;
    memcpy(spare, items, half * sizeof *items);
    for (size_t left = 0, right = half, out = 0; left < half; out++)
        items[out] = right < count && is_before(self, items[right], spare[left]) ? items[right++] : spare[left++];
}

static bool sort_by_slots(kin_joins *joins, const kin_query *query, size_t width) {
    const size_t count = joins->rows.count / width;
    joins->order.count = 0;
    if (!KIN_SCRATCH_RESERVE(query->world, joins->order, count) ||
        !KIN_SCRATCH_RESERVE(query->world, joins->spare_order, count))
        return false;
    uint32_t *order = joins->order.items;
    for (size_t i = 0; i < count; i++)
        order[i] = (uint32_t)i;
    joins->order.count = count;
    const sorter by = {joins->rows.items, width, 1 + kin_count_bits(kin_query_row_registers(query))};
    if (!joins->plan.scans_only) sort(&by, order, count, joins->spare_order.items);
    for (size_t first = 0, end; joins->plan.scans_only && by.key_count > 1 && first < count; first = end) {
        for (end = first + 1; end < count && by.rows[end * width] == by.rows[first * width];)
            end++;
        sort(&by, order + first, end - first, joins->spare_order.items);
    }
    return true;
}

/* Sorts by the keys of an ordered query. The rows of one entity have equal keys, so they stay adjacent. */
static bool sort_by_keys(kin_joins *joins, const kin_query *query, size_t width) {
    uint32_t *slots = joins->spare_order.items;
    for (size_t row = 0, count = joins->rows.count / width; row < count; row++)
        slots[row] = kin_slot(joins->rows.items[row * width]);
    const kin_status status = kin_sort_rows(query, slots, (uint32_t)joins->order.count, joins->order.items);
    if (status != KIN_OK) query->world->query_failure = status;
    return status == KIN_OK;
}

/* ---- Symmetric records ---- */

static bool has_rows(const kin_joins *joins, size_t width, kin_entity entity) {
    size_t low = 0;
    for (size_t high = joins->order.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (kin_slot(joins->rows.items[joins->order.items[middle] * width]) < kin_slot(entity))
            low = middle + 1;
        else
            high = middle;
    }
    return low < joins->order.count && joins->rows.items[joins->order.items[low] * width] == entity;
}

/* A symmetric pair has one record. If both of its ends match, this drops the rows of the second. */
static void drop_second_ends(kin_joins *joins, const kin_query *query, size_t width) {
    const kin_term *edges = kin_query_edges_term(query);
    const kin_store *link = edges ? query->world->layout.stores[edges->type] : NULL;
    if (!link || !link->pool || link->pool->sides[0] != link->pool->sides[1]) return;
    const size_t target_column = kin_count_bits(kin_query_row_registers(query));
    size_t kept = 0;
    kin_entity last_kept = 0;
    for (size_t i = 0; i < joins->order.count; i++) {
        const kin_entity *row = joins->rows.items + joins->order.items[i] * width;
        const uint32_t record = kin_link_record_of(link, row[0], row[target_column]);
        const kin_entity first_end = kin_link_end(kin_link_block_of(link->pool, record), 0, record);
        if (first_end == row[0] || !has_rows(joins, width, first_end)) {
            joins->spare_order.items[kept++] = joins->order.items[i];
            last_kept = row[0];
        }
        /* An entity with no row left is visited through its partners, which stay due until the walk reaches them. */
        const bool is_last =
            i + 1 == joins->order.count || joins->rows.items[joins->order.items[i + 1] * width] != row[0];
        if (is_last && last_kept != row[0] && (query->traits & KIN_QUERY_CHANGES))
            kin_changed_reach_entity(query, row[0]);
    }
    if (kept) memcpy(joins->order.items, joins->spare_order.items, kept * sizeof(uint32_t));
    joins->order.count = kept;
}

/* ---- Laying out ---- */

static bool find_rows(kin_joins *joins, const kin_query *query, size_t width) {
    joins->listed_serial = 0;
    if (!kin_join_list_rows(joins, query)) return false;
    if (!sort_by_slots(joins, query, width)) {
        query->world->query_failure = KIN_ERR_NOMEM;
        return false;
    }
    drop_second_ends(joins, query, width);
    if ((query->traits & KIN_QUERY_ORDERED) && !sort_by_keys(joins, query, width)) return false;
    joins->listed_serial = query->serial;
    joins->listed_epoch = *query->world->layout.epoch;
    return true;
}

static uint32_t lay_out_list(kin_cursor *cursor, const kin_joins *joins, size_t width, uint32_t capacity) {
    const size_t count = joins->order.count, stride = (count + STRIDE_UNIT - 1) / STRIDE_UNIT * STRIDE_UNIT;
    const uint32_t span_count = (uint32_t)((count + KIN_CHUNK_SLOTS - 1) / KIN_CHUNK_SLOTS);
    const uint32_t needed = kin_cursor_lay_out(cursor, span_count, stride, capacity);
    if (needed > capacity) return needed;
    for (uint32_t i = 0; i < span_count; i++) {
        const size_t left = count - (size_t)i * KIN_CHUNK_SLOTS;
        cursor->spans[i] =
            (kin_span){.chunk = i, .page = i, .count = left < KIN_CHUNK_SLOTS ? (uint32_t)left : KIN_CHUNK_SLOTS};
        kin_set_bits(cursor->spans[i].mask, 0, cursor->spans[i].count);
    }
    assert(cursor->columns || count == 0);
    for (size_t i = 0; i < count; i++) {
        const kin_entity *row = joins->rows.items + joins->order.items[i] * width;
        for (size_t column = 0; column < width; column++)
            cursor->columns[column * stride + i] = row[column];
    }
    cursor->span_count = span_count;
    cursor->count = count;
    return needed;
}

/* Lays out rows that are one to an entity at their entities' slots. */
static uint32_t lay_out_slots(kin_cursor *cursor, const kin_joins *joins, size_t width, uint32_t capacity) {
    uint32_t span_count = 0;
    for (size_t i = 0, last = KIN_MAX_CHUNKS; i < joins->order.count; i++) {
        const uint32_t chunk = kin_slot_chunk(kin_slot(joins->rows.items[joins->order.items[i] * width]));
        span_count += chunk != last;
        last = chunk;
    }
    const uint32_t needed = kin_cursor_lay_out(cursor, span_count, (size_t)span_count * KIN_CHUNK_SLOTS, capacity);
    if (needed > capacity) return needed;
    kin_span *span = NULL;
    for (size_t i = 0; i < joins->order.count; i++) {
        const kin_entity *row = joins->rows.items + joins->order.items[i] * width;
        const uint32_t chunk = kin_slot_chunk(kin_slot(*row)), index = kin_slot_index(kin_slot(*row));
        if (!span || span->chunk != chunk) {
            span = &cursor->spans[cursor->span_count];
            *span = (kin_span){.chunk = chunk, .page = cursor->span_count++};
        }
        kin_set_bit(span->mask, index);
        span->count++;
        for (size_t column = 1; cursor->columns && column < width; column++)
            kin_cursor_columns(cursor, span).variables[(column - 1) * cursor->stride + index] = row[column];
    }
    cursor->count = joins->order.count;
    return needed;
}

/* Finds the rows chunk by chunk, straight in the cursor's memory. */
static uint32_t scan_slots(kin_cursor *cursor, uint32_t capacity) {
    const kin_query *query = &cursor->query;
    kin_scan scan;
    kin_scan_start(&scan, query);
    const uint32_t most = kin_scan_skip_rest(&scan);
    const uint32_t needed = kin_cursor_lay_out(cursor, most, (size_t)most * KIN_CHUNK_SLOTS, capacity);
    if (needed > capacity) return needed;
    kin_span span;
    for (kin_scan_start(&scan, query); kin_scan_next_plain(&scan, &span);) {
        span.page = cursor->span_count;
        const kin_join_columns columns = cursor->columns ? kin_cursor_columns(cursor, &span) : (kin_join_columns){0};
        kin_join_narrow(query, KIN_PLAN_SLOTS, span.chunk, cursor->columns ? &columns : NULL, span.mask);
        cursor->count += span.count = kin_mask_count(span.mask);
        if (span.count) cursor->spans[cursor->span_count++] = span;
    }
    return needed;
}

uint32_t kin_listing_open(kin_cursor *cursor, uint32_t capacity, bool is_retry) {
    const kin_query *query = &cursor->query;
    if (query->traits & KIN_QUERY_POOLED) return kin_pooled_rows_open(cursor, capacity);
    kin_joins *joins = kin_joins_of(query->world);
    if (!joins) return 0;
    const bool is_listed = query->traits & KIN_QUERY_LISTED;
    const size_t width = query->traits & KIN_QUERY_COLUMNS ? kin_join_row_width(query) : 1;
    if (!is_retry || joins->listed_serial != query->serial || joins->listed_epoch != cursor->epoch) {
        joins->listed_serial = 0;
        kin_join_plan_make(&joins->plan, &joins->paths, query, KIN_PLAN_ROWS, true);
        if (!is_listed && joins->plan.scans) return scan_slots(cursor, capacity);
        if (!find_rows(joins, query, width)) return 0;
    }
    return (is_listed ? lay_out_list : lay_out_slots)(cursor, joins, width, capacity);
}
