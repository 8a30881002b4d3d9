/*
 * The rows of a query that passes nothing but each record of a link type. Its spans are the blocks of the type's pool,
 * so the vector engine can run over the records in place. The columns are filled only if something needs them.
 */
#include "kin/unstable/link_records.h"
#include "query/hidden_rows.h"
#include "query/listing.h"
#include "query/scan.h"

static const kin_store *link_of(const kin_query *query) {
    return query->world->layout.stores[kin_query_edges_term(query)->type];
}

static bool is_symmetric(const kin_link_pool *pool) {
    return pool->sides[0] == pool->sides[1];
}

/* Returns whether the end on one side of a record holds it, and matches the query's other terms. */
static inline bool end_matches(const kin_query *query, const kin_link_block *block, uint32_t side, uint32_t index,
                               bool filters) {
    if (!kin_bit(block->held[side], index)) return false;
    const uint32_t slot = kin_link_end_slot(block, side, index);
    return !filters ||
           kin_query_plain_matches(query, kin_slot_chunk(slot), kin_slot_index(slot) / 64, UINT64_C(1) << slot % 64);
}

/* Fills a span's columns, and drops the records that have no matching end. */
static void fill_span(const kin_cursor *cursor, kin_span *span, bool filters) {
    const kin_store *link = link_of(&cursor->query);
    const kin_link_block *block = link->pool ? (const void *)kin_store_block(&link->pool->store, span->chunk) : NULL;
    const kin_join_columns columns = kin_cursor_columns(cursor, span);
    for (uint32_t index = 0; (index = kin_mask_find(span->mask, index, true)) < KIN_CHUNK_SLOTS; index++) {
        uint32_t side = link->pool_side;
        bool matches = block && end_matches(&cursor->query, block, side, index, filters);
        if (block && !matches && is_symmetric(link->pool))
            matches = end_matches(&cursor->query, block, ++side, index, filters);
        if (!matches) {
            kin_clear_bit(span->mask, index);
            span->count--;
            continue;
        }
        kin_entity *cell = columns.variables + index;
        cell[2 * columns.stride] = columns.entities[index] = kin_link_end(block, side, index);
        cell[columns.stride] = cell[0] = kin_link_end(block, !side, index);
        cell[3 * columns.stride] = (kin_entity)span->chunk * KIN_CHUNK_SLOTS + index;
    }
}

void kin_cursor_fill_columns(kin_cursor *cursor) {
    if (!cursor->lacks_columns) return;
    cursor->lacks_columns = false;
    for (uint32_t i = cursor->span + (cursor->index == KIN_CHUNK_SLOTS); i < cursor->span_count; i++)
        fill_span(cursor, &cursor->spans[i], false);
}

uint32_t kin_pooled_rows_open(kin_cursor *cursor, uint32_t capacity) {
    const kin_store *link = link_of(&cursor->query);
    const kin_link_pool *pool = link->pool;
    uint32_t most = 0, last = 0;
    for (uint32_t i = 0; pool && i < pool->store.block_count; i++) {
        most += pool->store.blocks[i] != NULL;
        if (pool->store.blocks[i]) last = i;
    }
    if (most == 0) return 0;
    if (last >= KIN_MAX_ROWS / KIN_CHUNK_SLOTS) {
        cursor->query.world->query_failure = KIN_ERR_LIMIT;
        return 0;
    }
    const uint32_t needed = kin_cursor_lay_out(cursor, most, (size_t)most * KIN_CHUNK_SLOTS, capacity);
    if (needed > capacity) return needed;
    const bool filters = cursor->query.term_count > 1 || kin_hiding_affects(&cursor->query);
    for (uint32_t i = 0; i < pool->store.block_count; i++) {
        const kin_link_block *block = (const void *)pool->store.blocks[i];
        if (!block) continue;
        kin_span *span = &cursor->spans[cursor->span_count];
        *span = (kin_span){.chunk = i, .page = cursor->span_count};
        for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++)
            span->mask[word] = block->held[link->pool_side][word] | (is_symmetric(pool) ? block->held[1][word] : 0);
        span->count = kin_mask_count(span->mask);
        if (filters) fill_span(cursor, span, true);
        cursor->count += span->count;
        cursor->span_count += span->count > 0;
    }
    cursor->lacks_columns = !filters;
    return needed;
}
