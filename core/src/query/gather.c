/* kin_query_gather: checks all of a query's rows, and only then copies their fields. */
#include "kin/gather.h"

#include <inttypes.h>

#include "query/changed.h"
#include "query/gather_columns.h"
#include "query/row.h"
#include "query/scan.h"

/* A shorter run of adjacent slots is cheaper to read through a list. */
enum {
    MIN_RUN = 16
};

typedef struct gathering {
    kin_gatherer gatherer;
    size_t capacity;
    size_t count;
    const kin_column *checked; /* the column that this pass checks, or NULL if it copies */
    kin_status status;
    uint32_t slot_count;
    uint32_t slots[KIN_GATHER_ROWS];
} gathering;

static void take(gathering *self, kin_gather_rows rows) {
    if (self->status != KIN_OK || rows.count == 0) return;
    if (self->checked)
        self->status = kin_gatherer_check(&self->gatherer, self->checked, rows);
    else
        kin_gatherer_copy(&self->gatherer, rows);
}

static void flush(gathering *self) {
    take(self, (kin_gather_rows){self->slots, 0, self->slot_count});
    self->slot_count = 0;
}

static void take_span(gathering *self, const kin_cursor *cursor, const kin_span *span) {
    const bool is_listed = cursor->query.traits & KIN_QUERY_LISTED;
    const uint32_t base = span->chunk * KIN_CHUNK_SLOTS;
    for (uint32_t index = 0; (index = kin_mask_find(span->mask, index, true)) < KIN_CHUNK_SLOTS;) {
        uint32_t end = kin_mask_find(span->mask, index, false);
        if (!is_listed && end - index >= MIN_RUN) {
            if (end - index > KIN_GATHER_ROWS) end = index + KIN_GATHER_ROWS;
            flush(self);
            take(self, (kin_gather_rows){NULL, base + index, end - index});
            index = end;
        }
        for (; index < end; index++) {
            self->slots[self->slot_count++] =
                is_listed ? kin_slot(kin_cursor_entity(cursor, span, index)) : base + index;
            if (self->slot_count == KIN_GATHER_ROWS) flush(self);
        }
    }
}

static void make_pass(gathering *self, const kin_cursor *cursor, const kin_column *checked) {
    self->checked = checked;
    for (uint32_t i = 0; self->status == KIN_OK && i < cursor->span_count; i++)
        take_span(self, cursor, &cursor->spans[i]);
    flush(self);
}

static bool is_required(const kin_query *query, kin_type type) {
    for (uint32_t i = 0; i < query->term_count; i += 1 + query->terms[i].nested)
        if (kin_term_required_type(&query->terms[i]) == type) return true;
    return false;
}

static kin_status check_rows(void *context, kin_cursor *cursor) {
    gathering *self = context;
    const kin_gatherer *gatherer = &self->gatherer;
    if (cursor->count > self->capacity / gatherer->width)
        return kin_fail(gatherer->world, KIN_ERR_RANGE,
                        "the array has room for %" PRIu64 " numbers, but the %" PRIu64 " matches give %" PRIu64
                        " numbers",
                        (uint64_t)self->capacity, (uint64_t)cursor->count, (uint64_t)cursor->count * gatherer->width);
    kin_cursor_fill_columns(cursor);
    for (uint32_t i = 0; i < gatherer->column_count; i++) {
        const kin_column *column = gatherer->columns[i];
        if (!is_required(&cursor->query, column->type) || kin_gatherer_may_not_fit(gatherer, column))
            make_pass(self, cursor, column);
    }
    return self->status;
}

static kin_status gather_rows(void *context, kin_cursor *cursor) {
    gathering *self = context;
    const kin_status status = check_rows(self, cursor);
    if (status != KIN_OK) return status;
    make_pass(self, cursor, NULL);
    for (uint32_t i = 0; i < cursor->span_count; i++)
        kin_cursor_note_taken(cursor, &cursor->spans[i], 0, KIN_CHUNK_SLOTS);
    self->count = cursor->count;
    return KIN_OK;
}

kin_status kin_query_gather(const kin_query *query, const kin_gather_desc *desc, size_t *count) {
    gathering self = {.capacity = desc->capacity};
    kin_status status = kin_gatherer_init(&self.gatherer, query->world, desc);
    /* Opening a cursor starts a walk for KIN_TERM_CHANGED, so a look finds any error first. */
    const kin_query unsorted = kin_query_unsorted(query), looking = kin_query_looking(&unsorted);
    if (status == KIN_OK && (query->traits & KIN_QUERY_CHANGES))
        status = kin_query_with_cursor(&looking, check_rows, &self);
    if (status == KIN_OK) status = kin_query_with_cursor(query, gather_rows, &self);
    if (count) *count = status == KIN_OK ? self.count : 0;
    return status;
}
