/* Hands out a cursor's or a task's rows in batches, and resolves their arguments. */
#include "kin/unstable/rows.h"

#include "query/changed.h"
#include "query/listing.h"
#include "query/scan.h"

/* ---- Arguments: where each kind of term finds its value ---- */

static inline void resolve_plain(kin_rows *rows, uint32_t argument, const kin_term *term) {
    kin_store *const *stores = rows->cursor.query.world->layout.stores;
    rows->blocks[argument] = kin_store_block(stores[term->type], rows->chunk);
    rows->holders[argument] =
        term->op == KIN_TERM_VIA ? kin_block_target(kin_store_block(stores[term->link], rows->chunk), 0) : NULL;
}

static void resolve_with_traits(kin_rows *rows, const kin_span *span) {
    const kin_cursor *cursor = &rows->cursor;
    rows->entities = cursor->columns ? kin_cursor_columns(cursor, span).entities : NULL;
    uint32_t i = 0;
    for (kin_argument argument = {0}; kin_query_next_argument(&cursor->query, &argument); i++) {
        if (!cursor->columns || (!argument.has_column && !rows->entities)) {
            resolve_plain(rows, i, argument.term);
        } else {
            rows->blocks[i] = NULL;
            rows->holders[i] = argument.has_column ? kin_cursor_holders(cursor, span, argument.column) : rows->entities;
        }
    }
    rows->holders[i] = rows->entities;
}

static void resolve_arguments(kin_rows *rows, const kin_span *span) {
    if (rows->chunk == span->chunk && rows->stamp == *rows->epoch) return;
    rows->chunk = span->chunk;
    rows->stamp = *rows->epoch;
    const kin_query *query = &rows->cursor.query;
    if (query->traits) {
        resolve_with_traits(rows, span);
        return;
    }
    for (uint32_t i = 0, argument = 0; i < query->term_count; i++)
        if (kin_term_passes_value(&query->terms[i])) resolve_plain(rows, argument++, &query->terms[i]);
}

kin_entity kin_query_holder(const kin_query *query, uint32_t term, kin_entity entity) {
    const kin_layout *layout = &query->world->layout;
    const kin_term *argument = &query->terms[term];
    if (argument->op == KIN_TERM_VIA && kin_layout_alive(layout, entity)) {
        const kin_block *links = kin_store_find(layout->stores[argument->link], kin_slot(entity));
        entity = links ? *kin_block_target(links, kin_slot(entity)) : 0;
    }
    bool has = kin_layout_alive(layout, entity) && kin_store_find(layout->stores[argument->type], kin_slot(entity));
    return has ? entity : 0;
}

/* ---- Rows ---- */

/* Returns whether nothing has changed since the cursor was opened that could keep a row from matching. */
static bool is_exact(const kin_rows *rows) {
    return *rows->epoch == rows->cursor.epoch && !rows->cursor.values_may_differ;
}

/*
 * Returns whether code that may do anything gets the rows one at a time. Nothing tells kin when such code writes a
 * value that a later row matches by, nor at which row it leaves the walk.
 */
static bool goes_row_by_row(const kin_rows *rows) {
    return rows->cursor.query.traits & (KIN_QUERY_VALUES | KIN_QUERY_CHANGES);
}

/* Returns the cursor's span, moving on to the next one if it is used up. Returns NULL after the last. */
static inline const kin_span *current_span(kin_rows *rows) {
    kin_cursor *cursor = &rows->cursor;
    if (cursor->index == KIN_CHUNK_SLOTS) {
        cursor->span++;
        cursor->index = 0;
    }
    if (cursor->span < cursor->span_count) return &cursor->spans[cursor->span];
    const kin_span *next = rows->next_span ? rows->next_span(rows->source) : NULL;
    if (!next) return NULL;
    cursor->spans = (kin_span *)next;
    cursor->span = 0;
    cursor->span_count = 1;
    return next;
}

/*
 * Moves the cursor to the next entity that matched when the cursor was opened, and returns that entity's span. Returns
 * NULL at the end.
 */
static inline const kin_span *seek(kin_rows *rows) {
    for (const kin_span *span; (span = current_span(rows)) != NULL;) {
        rows->cursor.index = kin_mask_find(span->mask, rows->cursor.index, true);
        if (rows->cursor.index < KIN_CHUNK_SLOTS) return span;
    }
    return NULL;
}

/* Returns up to `limit` of the span's set bits from `*index` to the end of that word, and moves `*index` past them. */
static uint64_t next_bits(const kin_span *span, uint32_t *index, size_t limit) {
    const uint32_t first = *index - *index % 64;
    const uint64_t bits = span->mask[first / 64] & UINT64_MAX << (*index % 64);
    uint64_t rest = limit < 64 ? bits : 0;
    for (; rest && limit > 0; limit--)
        rest &= rest - 1;
    *index = first + (rest ? kin_lowest_bit(rest) : 64);
    return bits ^ rest;
}

bool kin_rows_refill(kin_rows *rows) {
    if (rows->cursor.lacks_columns) kin_cursor_fill_columns(&rows->cursor);
    /* If the world has changed since the last refill, it will probably change again, so recheck only one row. */
    const size_t limit = rows->stamp == *rows->epoch && !goes_row_by_row(rows) ? 64 : 1;
    for (const kin_span *span; (span = seek(rows)) != NULL;) {
        const uint32_t word = rows->cursor.index / 64;
        uint32_t end = rows->cursor.index;
        rows->bits = next_bits(span, &end, limit);
        if (!is_exact(rows)) rows->bits = kin_cursor_recheck(&rows->cursor, span, word, rows->bits);
        if (rows->bits) {
            if (goes_row_by_row(rows))
                kin_cursor_note_taken(&rows->cursor, span, rows->cursor.index, rows->cursor.index + 1);
            rows->word_slot = span->chunk * KIN_CHUNK_SLOTS + word * 64;
            resolve_arguments(rows, span);
            return true;
        }
        rows->cursor.index = end;
    }
    rows->bits = 0;
    return false;
}

/* Fills the batch with up to `limit` rows of the span, from `batch->from` on. */
static void gather(const kin_rows *rows, const kin_span *span, size_t limit, kin_batch *batch) {
    const bool rechecks = !is_exact(rows);
    if (rechecks) batch->rechecked = (kin_span){.chunk = span->chunk, .page = span->page};
    uint32_t index = batch->from, count = 0;
    while (count < limit && (index = kin_mask_find(span->mask, index, true)) < KIN_CHUNK_SLOTS) {
        const uint32_t word = index / 64;
        uint64_t bits = next_bits(span, &index, limit - count);
        if (rechecks) batch->rechecked.mask[word] |= bits = kin_cursor_recheck(&rows->cursor, span, word, bits);
        count += bits == UINT64_MAX ? 64 : kin_count_bits(bits);
    }
    batch->span = rechecks ? &batch->rechecked : span;
    batch->to = index;
    batch->count = batch->rechecked.count = count;
}

bool kin_rows_peek_mask(kin_rows *rows, size_t limit, kin_batch *batch) {
    if (limit > rows->budget) limit = rows->budget;
    rows->bits = 0;
    if (rows->cursor.lacks_columns && !is_exact(rows)) kin_cursor_fill_columns(&rows->cursor);
    for (const kin_span *span; limit > 0 && (span = current_span(rows)) != NULL;) {
        batch->from = rows->cursor.index;
        if (batch->from == 0 && span->count <= limit && is_exact(rows)) {
            batch->span = span;
            batch->to = KIN_CHUNK_SLOTS;
            batch->count = span->count;
        } else {
            gather(rows, span, limit, batch);
        }
        if (batch->count) {
            resolve_arguments(rows, span);
            return true;
        }
        rows->cursor.index = batch->to;
    }
    return false;
}

uint32_t kin_rows_take_mask(kin_rows *rows, const kin_batch *batch, uint32_t index) {
    uint32_t count = index < batch->to ? 0 : batch->count;
    for (uint32_t at = batch->from; index < batch->to && at < index; at = (at | 63) + 1) {
        const uint64_t word = batch->span->mask[at / 64] >> at % 64;
        count += kin_count_bits(index - at < 64 ? word & ((UINT64_C(1) << (index - at)) - 1) : word);
    }
    if (rows->cursor.query.traits & KIN_QUERY_CHANGES)
        kin_changed_reach_rows(&rows->cursor, batch->span, batch->from, index);
    rows->cursor.index = index;
    rows->budget -= count;
    return count;
}

/* Writes the ids of 64 adjacent slots as doubles. It converts 32-bit integers, which compilers can vectorise. */
static void list_whole_word(double *restrict entities, const uint32_t *restrict states, uint32_t first_slot) {
    for (int32_t i = 0; i < 64; i++)
        entities[i] = (double)(int32_t)(states[i] >> KIN_STATE_SHIFT) * KIN_MAX_SLOTS + ((int32_t)first_slot + i);
}

/* Lists the entities of a batch whose rows lie at their slots. */
static uint32_t list_slots(const kin_layout *layout, const kin_batch *batch, double *entities) {
    for (uint32_t index = batch->from, count = 0; count < batch->count;) {
        const uint32_t first_slot = batch->span->chunk * KIN_CHUNK_SLOTS + index - index % 64;
        uint64_t bits = next_bits(batch->span, &index, 64);
        if (bits == UINT64_MAX && batch->count - count >= 64) {
            list_whole_word(entities + count, layout->states + first_slot, first_slot);
            count += 64;
            continue;
        }
        for (; bits && count < batch->count; bits &= bits - 1)
            entities[count++] = (double)(int64_t)kin_layout_entity(layout, first_slot + kin_lowest_bit(bits));
    }
    return batch->count;
}

uint32_t kin_rows_peek_list(kin_rows *rows, size_t limit, double *entities, uint16_t *indexes) {
    const kin_layout *layout = &rows->cursor.query.world->layout;
    kin_batch batch;
    if (rows->cursor.lacks_columns) kin_cursor_fill_columns(&rows->cursor);
    if (!kin_rows_peek_mask(rows, goes_row_by_row(rows) && limit > 1 ? 1 : limit, &batch)) return 0;
    if (goes_row_by_row(rows)) kin_cursor_note_taken(&rows->cursor, batch.span, batch.from, batch.to);
    if (rows->entities) {
        for (uint32_t index = batch.from, count = 0; count < batch.count; index++, count++) {
            indexes[count] = (uint16_t)(index = kin_mask_find(batch.span->mask, index, true));
            entities[count] = (double)(int64_t)rows->entities[index];
        }
        return batch.count;
    }
    return list_slots(layout, &batch, entities);
}

uint32_t kin_rows_peek_untested(kin_rows *rows, const kin_term *test, size_t limit, double *entities,
                                const uint8_t **cells) {
    const kin_layout *layout = &rows->cursor.query.world->layout;
    const kin_column *column = &layout->columns[test->field];
    kin_batch batch;
    *cells = NULL;
    if (!kin_rows_peek_mask(rows, 1, &batch)) return 0;
    /* After a structural change, testing the other terms would also drop rows that may get the value by their turn. */
    if (*rows->epoch == rows->cursor.epoch && column->live == KIN_COLUMN_STORED) {
        rows->cursor.index = kin_mask_find(batch.span->mask, batch.from, true);
        rows->cursor.values_may_differ = false;
        kin_rows_peek_mask(rows, limit, &batch);
        *cells = kin_block_cell(column->store->blocks[batch.span->chunk], column, 0);
    }
    rows->cursor.values_may_differ = true;
    return list_slots(layout, &batch, entities);
}

void kin_rows_take_list(kin_rows *rows, const double *entities, const uint16_t *indexes, uint32_t count) {
    if (count == 0) return;
    /*
     * Resume just after the last row taken, and not at the next row in `entities`. An entity between the two was left
     * out because it had stopped matching, but it may match again by the time that the walk reaches it.
     */
    rows->cursor.index = kin_rows_index_at(rows, entities, indexes, count - 1) + 1;
    rows->budget -= count;
}

bool kin_rows_next_run(kin_rows *rows, kin_run *run) {
    const kin_span *span;
    do {
        if ((span = seek(rows)) == NULL) return false;
    } while (!kin_cursor_next_run(&rows->cursor, span, &rows->cursor.index, run));
    rows->bits = 0;
    resolve_arguments(rows, span);
    const uint32_t first = kin_slot_index(run->first_slot);
    /* A run also ends where an optional argument that lies on another entity comes or goes. */
    for (uint32_t column = 0, count = rows->cursor.columns ? kin_query_holder_columns(&rows->cursor.query) : 0;
         column < count; column++) {
        const kin_entity *holders = kin_cursor_holders(&rows->cursor, span, column) + first;
        for (uint32_t i = 1; i < run->count; i++)
            if (!holders[i] != !holders[0]) run->count = i;
    }
    rows->cursor.index = first + run->count;
    kin_cursor_note_taken(&rows->cursor, span, first, rows->cursor.index);
    return true;
}
