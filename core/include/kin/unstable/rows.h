/*
 * The rows of one walk over a query, with their arguments resolved. Whatever runs a function for a query's matches
 * takes them from here, without knowing any term. Not installed, and free to change.
 *
 * terms.h defines arguments and their holders. A batch is some rows of one span. A caller takes a batch as a bitmask,
 * as a list of ids or row by row, and may change between these forms at any row.
 */
#ifndef KIN_UNSTABLE_ROWS_H
#define KIN_UNSTABLE_ROWS_H

#include "kin/unstable/cursor.h"
#include "kin/unstable/world_layout.h"

/*
 * Returns the entity that has the value which the query's term number `term` passes for `entity`, or 0 if there is
 * none. It needs no walk in progress, but the term must be an outermost one that needs no plan.
 */
kin_entity kin_query_holder(const kin_query *query, uint32_t term, kin_entity entity);

enum {
    KIN_KEPT_SPANS = 2
};

/* The spans of a small query, which are kept from one walk to the next. It starts zeroed. */
typedef struct kin_kept_spans {
    uint64_t epoch;
    uint32_t count; /* of spans, plus 1; 0 if none are kept */
    kin_span spans[KIN_KEPT_SPANS];
} kin_kept_spans;

/* Does what kin_cursor_open does, but takes the spans from `kept` if the world has not changed since the last call. */
uint32_t kin_cursor_reopen(kin_cursor *cursor, const kin_query *query, kin_span *spans, uint32_t capacity,
                           kin_kept_spans *kept);

/* The state of a walk. It lives in the caller's memory and must not move. It holds no lock, so it needs no cleanup. */
typedef struct kin_rows {
    /* How many more rows may be taken. It starts as SIZE_MAX, and the caller may set it at any time. */
    size_t budget;
    uint32_t slot; /* of the row that kin_rows_next gave last */

    /*
     * The arguments of the latest batch, which are valid while `*epoch` equals `stamp`. If `holders[i]` is NULL, the
     * rows hold argument i themselves, in `blocks[i]`, which is NULL if no row has it. Otherwise `holders[i]` has each
     * row's holder at the row's index in its span, or 0 where an optional argument has none. If the rows are listed,
     * `entities` has their entities at those indexes, and no `holders[i]` is NULL. Otherwise `entities` is NULL.
     */
    kin_block **blocks;
    const kin_entity **holders;
    const kin_entity *entities;
    const uint64_t *epoch;
    uint64_t stamp;
    uint32_t chunk;

    /* The members below are private to the core, except for the cursor's `query`, `count` and `era`. */
    uint32_t word_slot;
    /*
     * Bit i stands for the row in the slot `word_slot` + i, or at that index of a listed span, which has not been taken
     * yet. These rows are known to match while `*epoch` equals `stamp`.
     */
    uint64_t bits;
    kin_cursor cursor;
    const kin_span *(*next_span)(void *source); /* supplies the spans, if the cursor does not hold them all */
    void *source;
} kin_rows;

/*
 * Starts at the first row of `rows->cursor`, which is open. `blocks` and `holders` must each have room for one item for
 * each of the query's arguments, and `holders` for one more, in which listed rows repeat `entities`.
 */
static inline void kin_rows_start(kin_rows *rows, kin_block **blocks, const kin_entity **holders) {
    rows->budget = SIZE_MAX;
    rows->slot = 0;
    rows->blocks = blocks;
    rows->holders = holders;
    rows->entities = NULL;
    rows->epoch = kin_layout_of(rows->cursor.query.world)->epoch;
    rows->stamp = rows->cursor.epoch;
    rows->chunk = KIN_MAX_CHUNKS;
    rows->bits = 0;
    rows->next_span = NULL;
}

/* ---- One row at a time ---- */

/* Finds more rows for kin_rows_next. Returns false at the end. */
bool kin_rows_refill(kin_rows *rows);

/* Takes the next row that still matches, and returns its entity. Returns 0 at the end, or if the budget is spent. */
static inline kin_entity kin_rows_next(kin_rows *rows) {
    if (rows->budget == 0) return 0;
    if ((!rows->bits || *rows->epoch != rows->stamp) && !kin_rows_refill(rows)) return 0;
    const uint32_t slot = rows->slot = rows->word_slot + kin_lowest_bit(rows->bits);
    rows->bits &= rows->bits - 1;
    rows->budget--;
    rows->cursor.index = kin_slot_index(slot) + 1;
    if (!rows->entities) return kin_layout_entity(kin_layout_of(rows->cursor.query.world), slot);
    rows->slot = kin_slot(rows->entities[kin_slot_index(slot)]);
    return rows->entities[kin_slot_index(slot)];
}

/* Returns the index in its span of the row that kin_rows_next gave last. */
static inline uint32_t kin_rows_index(const kin_rows *rows) {
    return rows->cursor.index - 1;
}

/*
 * Returns an argument's holder for the row of the latest batch with this index and entity, or 0 if it has none.
 * `*rows->epoch` must still equal `rows->stamp`.
 */
static inline kin_entity kin_rows_holder(const kin_rows *rows, uint32_t argument, uint32_t index, kin_entity entity) {
    if (rows->holders[argument]) return rows->holders[argument][index];
    return rows->blocks[argument] && kin_bit(rows->blocks[argument]->mask, index) ? entity : 0;
}

/* For an edge, whose holder is the link's target: returns by index the entities that link to those targets. */
static inline const kin_entity *kin_rows_edge_sources(const kin_rows *rows, uint32_t argument) {
    return rows->holders[argument] + rows->cursor.stride;
}

/* For an edge: returns by index the numbers of the records. */
static inline const kin_entity *kin_rows_edge_records(const kin_rows *rows, uint32_t argument) {
    return rows->holders[argument] + 2 * rows->cursor.stride;
}

/* Returns whether each row lies at the number of its edge's record, so that a span is a block of the pool. */
static inline bool kin_rows_lie_in_pool(const kin_rows *rows) {
    return (rows->cursor.query.traits & KIN_QUERY_POOLED) && *rows->epoch == rows->cursor.epoch;
}

/* ---- Many rows at a time. Peek at a batch, run some of its rows, and then take the rows that were run. ---- */

/* The rows are the `count` bits of the span's mask whose index is at least `from` and below `to`. */
typedef struct kin_batch {
    const kin_span *span;
    uint32_t from, to, count;
    /*
     * If the world has changed since the walk began, `span` points to this, which has only the rows that still match.
     */
    kin_span rechecked;
} kin_batch;

/* Fills `batch` with at most `limit` rows, without taking them. Returns false at the end, or if the budget is spent. */
bool kin_rows_peek_mask(kin_rows *rows, size_t limit, kin_batch *batch);

/* Takes the batch's rows whose index in the span is below `index`, and returns their number. */
uint32_t kin_rows_take_mask(kin_rows *rows, const kin_batch *batch, uint32_t index);

/*
 * Lists the entities of the next batch in order, as doubles, which hold ids exactly. Returns how many there are. If the
 * rows are listed, it also writes their `indexes` in the span.
 */
uint32_t kin_rows_peek_list(kin_rows *rows, size_t limit, double *entities, uint16_t *indexes);

/*
 * Does the same for a caller that makes the query's kin_query_byte_test, `test`, itself at each row's turn, and peeks
 * again at a row that fails it. The first row has passed. `*cells` receives the chunk's column, or NULL if that row is
 * the only one.
 */
uint32_t kin_rows_peek_untested(kin_rows *rows, const kin_term *test, size_t limit, double *entities,
                                const uint8_t **cells);

/* Returns the index in its span of the row at `position` of the list that kin_rows_peek_list made. */
static inline uint32_t kin_rows_index_at(const kin_rows *rows, const double *entities, const uint16_t *indexes,
                                         uint32_t position) {
    return rows->entities ? indexes[position] : kin_slot_index(kin_slot((kin_entity)(int64_t)entities[position]));
}

/* Takes the first `count` rows of that list. */
void kin_rows_take_list(kin_rows *rows, const double *entities, const uint16_t *indexes, uint32_t count);

/*
 * Takes the next run of rows, ignoring the budget. The world's structure must not have changed since the start, and the
 * rows must not be listed.
 */
bool kin_rows_next_run(kin_rows *rows, kin_run *run);

#endif
