/* A cursor holds a copy of a query's match masks, and rechecks an entity only if the world's epoch has changed. */
#include "kin/unstable/rows.h"
#include "query/scan.h"

uint32_t kin_cursor_open(kin_cursor *cursor, const kin_query *query, kin_span *spans, uint32_t capacity) {
    const kin_layout *layout = &query->world->layout;
    kin_query_index(query);
    *cursor = (kin_cursor){.query = *query, .spans = spans, .epoch = *layout->epoch, .era = layout->era};
    kin_scan scan;
    kin_span extra;
    uint32_t used = 0;
    size_t count = 0;
    for (kin_scan_start(&scan, query); kin_scan_next(&scan, used < capacity ? &spans[used] : &extra); used++) {
        if (used == capacity) return used + 1 + kin_scan_skip_rest(&scan);
        count += spans[used].count;
    }
    cursor->count = count;
    cursor->span_count = used;
    return used;
}

uint32_t kin_cursor_reopen(kin_cursor *cursor, const kin_query *query, kin_span *spans, uint32_t capacity,
                           kin_kept_spans *kept) {
    const kin_layout *layout = &query->world->layout;
    if (kept->epoch == *layout->epoch && kept->count > 0 && kept->count - 1 <= capacity) {
        size_t count = 0;
        for (uint32_t i = 0; i < kept->count - 1; i++) {
            spans[i] = kept->spans[i];
            count += spans[i].count;
        }
        *cursor = (kin_cursor){*query, spans, count, kept->epoch, layout->era, kept->count - 1, 0, 0};
        return cursor->span_count;
    }
    const uint32_t used = kin_cursor_open(cursor, query, spans, capacity);
    kept->epoch = cursor->epoch;
    kept->count = used <= capacity && used <= KIN_KEPT_SPANS ? used + 1 : 0;
    for (uint32_t i = 0; i + 1 < kept->count; i++)
        kept->spans[i] = spans[i];
    return used;
}

uint64_t kin_cursor_recheck(const kin_cursor *cursor, uint32_t chunk_index, uint32_t word, uint64_t bits) {
    const kin_world *world = cursor->query.world;
    if (world->layout.era != cursor->era) return 0;
    const kin_chunk *chunk = world->slots.chunks.items[chunk_index];
    bits &= chunk->alive[word];
    const bool has_newcomers = chunk->births && chunk->latest_births[word] > cursor->epoch;
    for (uint64_t rest = has_newcomers ? bits : 0; rest; rest &= rest - 1) {
        uint32_t bit = kin_lowest_bit(rest);
        if (chunk->births[word * 64 + bit] > cursor->epoch) bits &= ~(UINT64_C(1) << bit);
    }
    return kin_query_word_matches(&cursor->query, chunk_index, word, bits);
}

static bool is_exact(const kin_cursor *cursor) {
    return *cursor->query.world->layout.epoch == cursor->epoch;
}

kin_entity kin_cursor_next(kin_cursor *cursor) {
    for (; cursor->span < cursor->span_count; cursor->span++, cursor->index = 0) {
        const kin_span *span = &cursor->spans[cursor->span];
        for (uint32_t index; (index = kin_mask_find(span->mask, cursor->index, true)) < KIN_CHUNK_SLOTS;) {
            cursor->index = index + 1;
            if (is_exact(cursor) || kin_cursor_recheck(cursor, span->chunk, index / 64, UINT64_C(1) << (index % 64)))
                return kin_layout_entity(&cursor->query.world->layout, span->chunk << KIN_CHUNK_BITS | index);
        }
    }
    return 0;
}

static kin_status visit_all(kin_cursor *cursor, kin_entity_fn visit, void *context) {
    kin_status status = KIN_OK;
    for (kin_entity entity; status == KIN_OK && (entity = kin_cursor_next(cursor));)
        status = visit(context, entity);
    return status;
}

kin_status kin_query_each(const kin_query *query, kin_entity_fn visit, void *context) {
    enum {
        OWN_SPANS = 16
    };
    kin_cursor cursor;
    kin_span own[OWN_SPANS];
    uint32_t needed = kin_cursor_open(&cursor, query, own, OWN_SPANS);
    if (needed <= OWN_SPANS) return visit_all(&cursor, visit, context);

    kin_world *world = query->world;
    kin_span *spans = kin_scratch_resize(world, NULL, 0, needed * sizeof *spans);
    if (!spans) return KIN_ERR_NOMEM;
    kin_cursor_open(&cursor, query, spans, needed);
    kin_status status = visit_all(&cursor, visit, context);
    kin_scratch_resize(world, spans, needed * sizeof *spans, 0);
    return status;
}
