/* Answers the questions about a query that need no walk, and splits matches into runs. */
#include "query/changed.h"
#include "query/hidden_rows.h"
#include "query/scan.h"

kin_status kin_query_failure(kin_world *world) {
    const kin_status status = world->query_failure;
    world->query_failure = KIN_OK;
    /* If a declaration has made a key invalid, the error message is set already. */
    if (status == KIN_ERR_FIELD || status == KIN_ERR_TYPE) return status;
    if (status != KIN_ERR_LIMIT) return kin_refuse(world, status);
    return kin_fail(world, status, "a query has at most %lu rows", (unsigned long)KIN_MAX_ROWS);
}

bool kin_query_matches(const kin_query *query, kin_entity entity) {
    if (query->traits) kin_query_await_values(query);
    if (!kin_layout_alive(&query->world->layout, entity) || !kin_query_slot_matches(query, kin_slot(entity)))
        return false;
    return !(query->traits & KIN_QUERY_CHANGES) || kin_changed_is_due(query, kin_slot(entity));
}

static kin_status count_entity(void *context, kin_entity entity) {
    (void)entity;
    ++*(size_t *)context;
    return KIN_OK;
}

static kin_status note_first(void *context, kin_entity entity) {
    *(kin_entity *)context = entity;
    return KIN_EXISTS;
}

/* Walks a query for a call that returns no status, and keeps any failure for kin_query_failure. */
static void look(const kin_query *query, kin_entity_fn visit, void *context) {
    const kin_query looking = kin_query_looking(query);
    const kin_status status = kin_query_each(&looking, visit, context);
    if (kin_is_error(status)) query->world->query_failure = status;
}

size_t kin_query_count(const kin_query *query) {
    const bool sees_all = !kin_hiding_is_in_use(query->world) || !kin_hiding_affects(query);
    if (sees_all && query->term_count == 0) return query->world->slots.alive_count;
    if (sees_all && query->term_count == 1 && query->terms->op == KIN_TERM_HAS)
        return query->world->layout.stores[query->terms->type]->population;
    kin_scan scan;
    kin_span span;
    size_t count = 0;
    if (query->traits & ~(uint32_t)KIN_QUERY_VALUES) {
        const kin_query unsorted = kin_query_unsorted(query);
        look(&unsorted, count_entity, &count);
        return count;
    }
    if (query->traits) kin_query_await_values(query);
    for (kin_scan_start(&scan, query); kin_scan_next(&scan, &span);)
        count += span.count;
    return count;
}

kin_entity kin_query_first(const kin_query *query) {
    kin_scan scan;
    kin_span span;
    if (query->traits & ~(uint32_t)KIN_QUERY_VALUES) {
        kin_entity first = 0;
        look(query, note_first, &first);
        return first;
    }
    if (query->traits) kin_query_await_values(query);
    kin_scan_start(&scan, query);
    if (!kin_scan_next(&scan, &span)) return 0;
    return kin_layout_entity(&query->world->layout, span.chunk << KIN_CHUNK_BITS | kin_mask_find(span.mask, 0, true));
}

void kin_query_await_values(const kin_query *query) {
    for (uint32_t i = 0; i < query->term_count && (query->world->layout.guard & KIN_GUARD_JOBS); i++)
        if (kin_term_reads_values(&query->terms[i])) kin_await(query->world, query->terms[i].type, KIN_READ);
}

void kin_query_await(const kin_query *query) {
    for (uint32_t i = 0; i < query->term_count && (query->world->layout.guard & KIN_GUARD_JOBS); i++) {
        const kin_term *term = &query->terms[i];
        if (kin_term_reads_values(term))
            kin_await(query->world, term->type, KIN_READ);
        else if (term->access != KIN_NO_ACCESS && term->op != KIN_TERM_NOT && kin_term_takes_type(term))
            kin_await(query->world, term->type, term->access);
    }
}

bool kin_span_next_run(const kin_query *query, const kin_span *span, uint32_t *index, kin_run *run) {
    uint32_t first = *index = kin_mask_find(span->mask, *index, true);
    if (first == KIN_CHUNK_SLOTS) return false;
    uint32_t end = kin_mask_find(span->mask, first, false);
    for (uint32_t i = 0; i < query->term_count; i++) {
        if (query->terms[i].op != KIN_TERM_OPTIONAL) continue;
        const kin_block *block = kin_store_block(query->world->layout.stores[query->terms[i].type], span->chunk);
        uint32_t change = block ? kin_mask_find(block->mask, first, !kin_bit(block->mask, first)) : end;
        if (change < end) end = change;
    }
    *run = (kin_run){query->world, span->chunk << KIN_CHUNK_BITS | first, end - first};
    *index = end;
    return true;
}

kin_status kin_query_each_run(const kin_query *query, kin_run_fn visit, void *context) {
    kin_scan scan;
    kin_span span;
    kin_run run;
    kin_status status = KIN_OK;
    if (query->traits & KIN_QUERY_NO_RUNS)
        return kin_fail(query->world, KIN_ERR_ARGUMENT,
                        "a query with an order, an edge or a variable that makes rows has no runs");
    if (query->traits & (KIN_QUERY_VALUES | KIN_QUERY_CHANGES)) return kin_cursor_each_run(query, visit, context);
    kin_query_index(query);
    query->world->layout.frozen++;
    for (kin_scan_start(&scan, query); status == KIN_OK && kin_scan_next(&scan, &span);) {
        for (uint32_t index = 0; status == KIN_OK && kin_span_next_run(query, &span, &index, &run);) {
            /* The previous visit may have started a job. */
            if (query->world->layout.guard) kin_query_await(query);
            status = visit(context, &run);
        }
    }
    query->world->layout.frozen--;
    return status == KIN_OK && query->traits ? kin_query_failure(query->world) : status;
}

kin_entity kin_run_entity(const kin_run *run, uint32_t index) {
    return index < run->count ? kin_layout_entity(&run->world->layout, run->first_slot + index) : 0;
}

/* Returns the type's block if all of the run's entities have the type, and otherwise NULL. */
static const kin_block *block_of_run(const kin_run *run, const kin_store *store) {
    const kin_block *block = kin_store_find(store, run->first_slot);
    if (!block || run->count == 1 || block->count == KIN_CHUNK_SLOTS) return block;
    uint32_t first = kin_slot_index(run->first_slot);
    return kin_mask_find(block->mask, first, false) >= first + run->count ? block : NULL;
}

void *kin_run_column(const kin_run *run, kin_field field) {
    const kin_layout *layout = &run->world->layout;
    if (field > layout->column_count || layout->columns[field].live != KIN_COLUMN_STORED) return NULL;
    const kin_block *block = block_of_run(run, layout->columns[field].store);
    return block ? kin_block_cell(block, &layout->columns[field], run->first_slot) : NULL;
}

const kin_entity *kin_run_targets(const kin_run *run, kin_type link) {
    const kin_typedef *type = kin_typedef_of(run->world, link);
    const kin_block *block = type && type->store.kind == KIN_LINK ? block_of_run(run, &type->store) : NULL;
    return block ? kin_block_target(block, run->first_slot) : NULL;
}
