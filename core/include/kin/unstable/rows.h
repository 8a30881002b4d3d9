/*
 * The rows of one walk over a query, with their arguments resolved. Whatever runs a function for a query's matches
 * takes them from here, without knowing any term. Not installed, and free to change.
 *
 * An argument is a value that the query passes after the entity. Its holder is the entity that has the value: the row's
 * entity or, for a KIN_TERM_VIA term, the target of its link. A batch is some rows of one chunk. A caller takes a batch
 * as a bitmask, as a list of ids or row by row, and may change between these forms at any row.
 */
#ifndef KIN_UNSTABLE_ROWS_H
#define KIN_UNSTABLE_ROWS_H

#include "kin/unstable/cursor.h"
#include "kin/unstable/world_layout.h"

/* Returns whether the term is an argument of its query. The term's `access` says how the argument may be used. */
static inline bool kin_term_is_argument(const kin_term *term) {
    return term->access != KIN_NO_ACCESS &&
           (term->op == KIN_TERM_HAS || term->op == KIN_TERM_OPTIONAL || term->op == KIN_TERM_VIA);
}

/* Returns whether an argument's holder may differ from the row's entity. */
static inline bool kin_term_has_holder(const kin_term *term) {
    return term->op == KIN_TERM_VIA;
}

/*
 * Returns the entity that has the value which the query's term number `term` passes for `entity`, or 0 if there is
 * none. It needs no walk in progress.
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
     * row's holder at the row's index in its chunk, or 0 where an optional argument has none.
     */
    kin_block **blocks;
    const kin_entity **holders;
    const uint64_t *epoch;
    uint64_t stamp;
    uint32_t chunk;

    /* The members below are private to the core, except for the cursor's `query`, `count` and `era`. */
    uint32_t word_slot;
    /*
     * Bit i stands for the row in the slot `word_slot` + i, which has not been taken yet. These rows are known to match
     * while `*epoch` equals `stamp`.
     */
    uint64_t bits;
    kin_cursor cursor;
    const kin_span *(*next_span)(void *source); /* supplies the spans, if the cursor does not hold them all */
    void *source;
} kin_rows;

/*
 * Starts at the first row of `rows->cursor`, which is open. `blocks` and `holders` must each have room for one item for
 * each of the query's arguments.
 */
static inline void kin_rows_start(kin_rows *rows, kin_block **blocks, const kin_entity **holders) {
    rows->budget = SIZE_MAX;
    rows->slot = 0;
    rows->blocks = blocks;
    rows->holders = holders;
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
    return kin_layout_entity(kin_layout_of(rows->cursor.query.world), slot);
}

/*
 * Returns an argument's holder for a row of the latest batch, or 0 if it has none. `*rows->epoch` must still equal
 * `rows->stamp`.
 */
static inline kin_entity kin_rows_holder(const kin_rows *rows, uint32_t argument, kin_entity entity) {
    const uint32_t index = kin_slot_index(kin_slot(entity));
    if (rows->holders[argument]) return rows->holders[argument][index];
    return rows->blocks[argument] && kin_bit(rows->blocks[argument]->mask, index) ? entity : 0;
}

/* Does what kin_rows_holder does, but also works if the world has changed since the batch was returned. */
kin_entity kin_rows_find_holder(const kin_rows *rows, uint32_t argument, kin_entity entity);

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

/* Takes the batch's rows whose index in the chunk is below `index`, and returns their number. */
uint32_t kin_rows_take_mask(kin_rows *rows, const kin_batch *batch, uint32_t index);

/* Lists the entities of the next batch in order, as doubles, which hold ids exactly. Returns how many there are. */
uint32_t kin_rows_peek_list(kin_rows *rows, size_t limit, double *entities);

/* Takes the first `count` rows of the list that kin_rows_peek_list made. */
void kin_rows_take_list(kin_rows *rows, const double *entities, uint32_t count);

/* Takes the next run of rows, ignoring the budget. The world's structure must not have changed since the start. */
bool kin_rows_next_run(kin_rows *rows, kin_run *run);

#endif
