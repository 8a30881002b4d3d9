/* A cursor holds a copy of a query's match masks, and rechecks an entity only if the world's epoch has changed. */
#include "kin/unstable/rows.h"
#include "query/changed.h"
#include "query/listing.h"
#include "query/row.h"
#include "query/scan.h"
#include "query/where.h"

static inline uint32_t open_cursor(kin_cursor *cursor, const kin_query *query, kin_span *spans, uint32_t capacity,
                                   bool is_retry) {
    const kin_layout *layout = &query->world->layout;
    kin_query_index(query);
    *cursor = (kin_cursor){.query = *query, .spans = spans, .epoch = *layout->epoch, .era = layout->era};
    if (query->traits & (KIN_QUERY_JOINS | KIN_QUERY_LISTED)) return kin_listing_open(cursor, capacity, is_retry);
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

/* Opens the cursor of a query whose matches depend on values. Once it is open, its rows stay due whatever happens. */
static uint32_t open_by_values(kin_cursor *cursor, const kin_query *query, kin_span *spans, uint32_t capacity,
                               bool is_retry) {
    kin_query_await_values(query);
    if (!(query->traits & KIN_QUERY_CHANGES)) return open_cursor(cursor, query, spans, capacity, is_retry);
    const kin_status status = is_retry ? KIN_OK : kin_changed_prepare(query);
    if (status != KIN_OK) {
        const kin_layout *layout = &query->world->layout;
        *cursor = (kin_cursor){.query = *query, .spans = spans, .epoch = *layout->epoch, .era = layout->era};
        query->world->query_failure = status;
        return 0;
    }
    kin_query only_due = *query;
    only_due.traits |= KIN_QUERY_ONLY_DUE;
    const uint32_t needed = open_cursor(cursor, &only_due, spans, capacity, is_retry);
    cursor->query.traits &= ~(uint32_t)KIN_QUERY_ONLY_DUE;
    return needed;
}

uint32_t kin_cursor_open(kin_cursor *cursor, const kin_query *query, kin_span *spans, uint32_t capacity) {
    if (query->traits & (KIN_QUERY_VALUES | KIN_QUERY_CHANGES))
        return open_by_values(cursor, query, spans, capacity, false);
    return open_cursor(cursor, query, spans, capacity, false);
}

uint32_t kin_cursor_retry(kin_cursor *cursor, const kin_query *query, kin_span *spans, uint32_t capacity) {
    if (query->traits & (KIN_QUERY_VALUES | KIN_QUERY_CHANGES))
        return open_by_values(cursor, query, spans, capacity, true);
    return open_cursor(cursor, query, spans, capacity, true);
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
        *cursor = (kin_cursor){*query, spans, count, kept->epoch, layout->era, .span_count = kept->count - 1};
        return cursor->span_count;
    }
    const uint32_t used = kin_cursor_open(cursor, query, spans, capacity);
    kept->epoch = cursor->epoch;
    kept->count = !query->traits && used <= capacity && used <= KIN_KEPT_SPANS ? used + 1 : 0;
    for (uint32_t i = 0; i + 1 < kept->count; i++)
        kept->spans[i] = spans[i];
    return used;
}

/* Returns the subset of `bits` whose slots have held the same entities since the cursor was opened. */
static uint64_t keep_survivors(const kin_cursor *cursor, uint32_t chunk_index, uint32_t word, uint64_t bits) {
    const kin_chunk *chunk = cursor->query.world->slots.chunks.items[chunk_index];
    bits &= chunk->alive[word];
    const bool has_newcomers = chunk->births && chunk->latest_births[word] > cursor->epoch;
    for (uint64_t rest = has_newcomers ? bits : 0; rest; rest &= rest - 1) {
        uint32_t bit = kin_lowest_bit(rest);
        if (chunk->births[word * 64 + bit] > cursor->epoch) bits &= ~(UINT64_C(1) << bit);
    }
    return bits;
}

/* Returns whether a row's variables are alive and, if it is listed, whether its entity matches the plain terms. */
static bool is_intact(const kin_query *query, const kin_join_columns *columns, uint32_t variable_count,
                      uint32_t index) {
    const kin_layout *layout = &query->world->layout;
    for (uint32_t i = 0; i < variable_count; i++)
        if (!kin_layout_alive(layout, columns->variables[i * columns->stride + index])) return false;
    if (!columns->entities) return true;
    const uint32_t slot = kin_slot(columns->entities[index]);
    return kin_layout_alive(layout, columns->entities[index]) &&
           kin_query_plain_matches(query, kin_slot_chunk(slot), kin_slot_index(slot) / 64, UINT64_C(1) << slot % 64);
}

static uint64_t recheck_columns(const kin_cursor *cursor, const kin_span *span, uint32_t word, uint64_t bits) {
    const kin_query *query = &cursor->query;
    const kin_join_columns columns = kin_cursor_columns(cursor, span);
    const uint32_t variable_count = kin_count_bits(kin_query_row_registers(query) & ~(1U << KIN_EDGES_REGISTER));
    if (!columns.entities)
        bits = kin_query_plain_matches(query, span->chunk, word, keep_survivors(cursor, span->chunk, word, bits));
    uint64_t mask[KIN_CHUNK_WORDS] = {0};
    for (; bits; bits &= bits - 1) {
        const uint32_t index = word * 64 + kin_lowest_bit(bits);
        if (is_intact(query, &columns, variable_count, index)) kin_set_bit(mask, index);
    }
    if (mask[word]) kin_join_recheck(query, cursor->epoch, span->chunk, &columns, mask);
    return mask[word];
}

static bool has_same_structure(const kin_cursor *cursor) {
    return cursor->is_in_task || *cursor->query.world->layout.epoch == cursor->epoch;
}

static bool is_exact(const kin_cursor *cursor) {
    return has_same_structure(cursor) && !cursor->values_may_differ;
}

uint64_t kin_cursor_recheck(const kin_cursor *cursor, const kin_span *span, uint32_t word, uint64_t bits) {
    if (cursor->query.traits & KIN_QUERY_VALUES) {
        if (has_same_structure(cursor) && !(cursor->query.traits & KIN_QUERY_JOINED_VALUES))
            return kin_where_recheck(cursor, span, word, bits);
        if (!cursor->is_in_task) kin_query_await_values(&cursor->query);
    }
    if (cursor->query.world->layout.era != cursor->era) return 0;
    if (cursor->columns) return recheck_columns(cursor, span, word, bits);
    return kin_query_word_matches(&cursor->query, span->chunk, word, keep_survivors(cursor, span->chunk, word, bits));
}

/* Moves past the next row that matched at the start, and describes it. Returns false at the end. */
static inline bool take_row(kin_cursor *cursor, kin_row *row) {
    for (; cursor->span < cursor->span_count; cursor->span++, cursor->index = 0) {
        const kin_span *span = &cursor->spans[cursor->span];
        *row = (kin_row){cursor, span, kin_mask_find(span->mask, cursor->index, true)};
        cursor->index = row->index + 1;
        if (row->index < KIN_CHUNK_SLOTS) return true;
    }
    return false;
}

static bool entity_still_matches(const kin_cursor *cursor, const kin_row *row, kin_entity entity) {
    if (cursor->query.traits & KIN_QUERY_VALUES) {
        if (has_same_structure(cursor) &&
            kin_cursor_recheck(cursor, row->span, row->index / 64, UINT64_C(1) << row->index % 64))
            return true;
        kin_query_await_values(&cursor->query);
    }
    const bool is_same = (cursor->query.traits & KIN_QUERY_LISTED) ||
                         keep_survivors(cursor, row->span->chunk, row->index / 64, UINT64_C(1) << row->index % 64);
    return is_same && kin_layout_alive(&cursor->query.world->layout, entity) &&
           kin_query_slot_matches(&cursor->query, kin_slot(entity));
}

bool kin_cursor_next_run(const kin_cursor *cursor, const kin_span *span, uint32_t *index, kin_run *run) {
    while (kin_span_next_run(&cursor->query, span, index, run)) {
        if (!cursor->values_may_differ) return true;
        const uint32_t start = kin_slot_index(run->first_slot);
        uint64_t mask[KIN_CHUNK_WORDS] = {0};
        kin_set_bits(mask, start, run->count);
        for (uint32_t word = start / 64; word * 64 < *index; word++)
            mask[word] = kin_cursor_recheck(cursor, span, word, mask[word]);
        const uint32_t first = kin_mask_find(mask, start, true);
        if (first == KIN_CHUNK_SLOTS) continue;
        *index = kin_mask_find(mask, first, false);
        *run = (kin_run){run->world, run->first_slot + (first - start), *index - first};
        return true;
    }
    return false;
}

kin_entity kin_cursor_next(kin_cursor *cursor) {
    /* A load may have left fewer slots than the spans cover. */
    if (cursor->query.world->layout.era != cursor->era) return 0;
    for (kin_row row; take_row(cursor, &row);) {
        const kin_entity entity = kin_cursor_entity(cursor, row.span, row.index);
        if (entity == cursor->last) continue;
        cursor->last = entity;
        if (!is_exact(cursor) && !entity_still_matches(cursor, &row, entity)) continue;
        if (cursor->query.traits & KIN_QUERY_CHANGES) kin_changed_reach_entity(&cursor->query, entity);
        cursor->values_may_differ = cursor->query.traits & KIN_QUERY_VALUES;
        return entity;
    }
    return 0;
}

/* What to do with an open cursor. Exactly one of the first five members is set. */
typedef struct visitor {
    kin_entity_fn visit_entity;
    kin_visit_row_fn visit_row;
    kin_cursor_fn visit_cursor;
    kin_run_fn visit_run;
    size_t *count;
    void *context;
} visitor;

static kin_status visit_runs(kin_cursor *cursor, const visitor *self) {
    kin_world *world = cursor->query.world;
    kin_status status = KIN_OK;
    kin_run run;
    world->layout.frozen++;
    for (const kin_span *span = cursor->spans; span != cursor->spans + cursor->span_count; span++) {
        for (uint32_t index = 0; status == KIN_OK && kin_cursor_next_run(cursor, span, &index, &run);) {
            if (world->layout.guard) kin_query_await(&cursor->query);
            kin_cursor_note_taken(cursor, span, index - run.count, index);
            status = self->visit_run(self->context, &run);
        }
    }
    world->layout.frozen--;
    return status;
}

static kin_status visit_all(kin_cursor *cursor, const visitor *self) {
    kin_world *world = cursor->query.world;
    kin_status status = cursor->query.traits ? kin_query_failure(world) : KIN_OK;
    if (self->visit_cursor && status == KIN_OK) status = self->visit_cursor(self->context, cursor);
    if (self->count && status == KIN_OK) *self->count = cursor->count;
    for (kin_entity entity; self->visit_entity && status == KIN_OK && (entity = kin_cursor_next(cursor));)
        status = self->visit_entity(self->context, entity);
    if (self->visit_run && status == KIN_OK) status = visit_runs(cursor, self);
    if (self->visit_row) kin_cursor_fill_columns(cursor);
    for (kin_row row; self->visit_row && status == KIN_OK && take_row(cursor, &row);) {
        if (!is_exact(cursor) && !kin_cursor_recheck(cursor, row.span, row.index / 64, UINT64_C(1) << row.index % 64))
            continue;
        kin_cursor_note_taken(cursor, row.span, row.index, row.index + 1);
        status = self->visit_row(self->context, &row);
    }
    return status == KIN_OK && cursor->query.traits ? kin_query_failure(world) : status;
}

static kin_status walk(const kin_query *query, visitor self) {
    enum {
        OWN_SPANS = 16
    };
    kin_world *world = query->world;
    kin_cursor cursor;
    kin_span own[OWN_SPANS], *spans = NULL;
    uint32_t capacity = 0;
    for (uint32_t needed = kin_cursor_open(&cursor, query, own, OWN_SPANS); needed > (spans ? capacity : OWN_SPANS);) {
        if (spans) kin_scratch_resize(world, spans, capacity * sizeof *spans, 0);
        spans = kin_scratch_resize(world, NULL, 0, (capacity = needed) * sizeof *spans);
        if (!spans) return KIN_ERR_NOMEM;
        needed = kin_cursor_retry(&cursor, query, spans, capacity);
    }
    const kin_status status = visit_all(&cursor, &self);
    if (spans) kin_scratch_resize(world, spans, capacity * sizeof *spans, 0);
    return status;
}

kin_status kin_query_each(const kin_query *query, kin_entity_fn visit, void *context) {
    const kin_query by_entity = kin_query_by_entity(query);
    return walk(&by_entity, (visitor){.visit_entity = visit, .context = context});
}

kin_status kin_query_each_row(const kin_query *query, kin_visit_row_fn visit, void *context) {
    return walk(query, (visitor){.visit_row = visit, .context = context});
}

kin_status kin_cursor_each_run(const kin_query *query, kin_run_fn visit, void *context) {
    return walk(query, (visitor){.visit_run = visit, .context = context});
}

kin_status kin_query_with_cursor(const kin_query *query, kin_cursor_fn visit, void *context) {
    return walk(query, (visitor){.visit_cursor = visit, .context = context});
}

kin_status kin_query_count_rows(const kin_query *query, size_t *count) {
    const kin_query unsorted = kin_query_unsorted(query), looking = kin_query_looking(&unsorted);
    *count = query->traits ? 0 : kin_query_count(query);
    return query->traits ? walk(&looking, (visitor){.count = count}) : KIN_OK;
}
