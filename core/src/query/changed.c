/* Joins a query to its baseline: makes the shadows for its terms, starts looks and walks, and notes who was reached. */
#include "query/changed.h"

#include "query/listing.h"
#include "query/scan.h"
#include "query/where.h"
#include "storage/ageing.h"
#include "types/type_registry.h"

kin_status kin_changed_check(const kin_query *query, const kin_term *term, const kin_term *parent, unsigned number) {
    kin_world *world = query->world;
    if (parent) return kin_fail(world, KIN_ERR_ARGUMENT, "changed cannot stand inside another term");
    for (const kin_term *other = query->terms; other != query->terms + query->term_count; other++) {
        if (other->variable && other->variable != KIN_THIS)
            return kin_fail(world, KIN_ERR_ARGUMENT, "changed cannot be combined with variables");
    }
    if (!term->field) return KIN_OK;
    const kin_typedef *type = kin_typedef_of(world, term->type);
    if (type && !kin_is_link(type) && kin_field_column(world, term->field)->type == term->type) return KIN_OK;
    return kin_fail(world, KIN_ERR_FIELD, "query term %u names no field of its type", number);
}

/* ---- Making a baseline ---- */

static uint64_t combine(uint64_t hash, uint64_t value) {
    return kin_mix(hash + value + 1) ^ hash >> 29;
}

static uint64_t combine_type(uint64_t hash, const kin_world *world, kin_type id) {
    const kin_typedef *type = kin_typedef_of(world, id);
    return type ? combine(combine(hash, type->schema->identity), type->store.kind) : combine(hash, 0);
}

/* Returns whether the term continues the group of the one before it. */
static bool continues_group(const kin_query *query, const kin_term *term) {
    return term != query->terms && term[-1].op == term->op && term[-1].group == term->group;
}

uint64_t kin_query_signature(const kin_query *query) {
    const kin_world *world = query->world;
    uint64_t hash = 0;
    for (const kin_term *term = query->terms; term != query->terms + query->term_count; term++) {
        const uint64_t group = term->op == KIN_TERM_CLUSTER ? term->group : continues_group(query, term);
        const uint64_t numbers[] = {term->op, group, term->target, term->variable, term->nested, term->optional};
        for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
            hash = combine(hash, numbers[i]);
        hash = combine_type(combine_type(hash, world, term->type), world, term->link);
        if (kin_field_column(world, term->field)->type)
            hash = combine(hash, kin_hash_string(kin_types_field_name(world, term->field)));
        if (term->op != KIN_TERM_WHERE) continue;
        const kin_text text = kin_where_text(world, term);
        if (!text.bytes) hash = combine(hash, (uint64_t)term->value);
        for (size_t i = 0; i < text.length; i++)
            hash = combine(hash, (uint8_t)text.bytes[i]);
    }
    return hash;
}

static kin_status add_shadows(kin_seen *seen, const kin_query *query) {
    kin_status status = KIN_OK;
    uint32_t group = 0;
    for (const kin_term *term = query->terms; status == KIN_OK && term != query->terms + query->term_count; term++) {
        if (term->op != KIN_TERM_CHANGED) continue;
        group += !continues_group(query, term);
        seen->wants_only_newcomers |= !term->type;
        if (!term->type) continue;
        status = kin_seen_add_shadow(seen, (const kin_typedef *)query->world->layout.stores[term->type],
                                     term->field ? kin_types_field_name(query->world, term->field) : NULL, group);
    }
    return status;
}

kin_status kin_changed_attach(const kin_query *query, kin_seen *former) {
    if (query->baseline->seen) return KIN_OK;
    const uint64_t signature = kin_query_signature(query);
    if (former && former->signature == signature) {
        former->users++;
        query->baseline->seen = former;
        return KIN_OK;
    }
    kin_seen *seen = kin_seen_new(query->world, signature);
    const kin_status status = seen ? add_shadows(seen, query) : KIN_ERR_NOMEM;
    if (status == KIN_OK)
        query->baseline->seen = seen;
    else
        kin_seen_release(seen);
    return status;
}

/* ---- Looks and walks ---- */

/* Returns a copy of the query that matches by its other terms alone. */
static kin_query other_terms(const kin_query *query) {
    kin_query others = *query;
    others.traits &= ~(uint32_t)(KIN_QUERY_CHANGES | KIN_QUERY_ONLY_DUE);
    return others;
}

static kin_status look(const kin_query *others) {
    kin_seen *seen = kin_query_seen(others);
    if (!seen) return KIN_OK;
    const kin_status status = kin_seen_migrate(seen);
    kin_scan scan;
    kin_span span;
    for (kin_scan_start(&scan, others); status == KIN_OK && kin_scan_next_plain(&scan, &span);)
        kin_seen_look(seen, &span);
    return status;
}

static kin_status start_walk(const kin_query *others) {
    kin_status status = kin_changed_attach(others, NULL);
    kin_seen *seen = others->baseline->seen;
    if (status == KIN_OK) status = kin_seen_migrate(seen);
    kin_scan scan;
    kin_span span;
    uint32_t next_chunk = 0;
    for (kin_scan_start(&scan, others); status == KIN_OK && kin_scan_next(&scan, &span);) {
        /* If a join has failed, it has left out entities that may still match. */
        status = others->world->query_failure;
        if (status == KIN_OK) status = kin_seen_update(seen, &span, &next_chunk);
    }
    if (status == KIN_OK) status = others->world->query_failure;
    return status == KIN_OK ? kin_seen_commit(seen, next_chunk) : status;
}

kin_status kin_changed_prepare(const kin_query *query) {
    if (!query->baseline) return KIN_OK;
    const kin_query others = other_terms(query);
    if (query->traits & KIN_QUERY_LOOKS) return look(&others);
    const kin_status status = start_walk(&others);
    const bool may_retry = status == KIN_ERR_NOMEM && query->world->query_failure == KIN_OK;
    return may_retry && kin_storage_reclaim(query->world) ? start_walk(&others) : status;
}

bool kin_changed_is_due(const kin_query *query, uint32_t slot) {
    kin_seen *seen = kin_query_seen(query);
    const kin_seen_page *page = kin_seen_page_of(seen, kin_slot_chunk(slot));
    if (!page || kin_seen_migrate(seen) != KIN_OK) return true;
    kin_span span = {.chunk = kin_slot_chunk(slot), .count = 1};
    kin_set_bit(span.mask, kin_slot_index(slot));
    kin_seen_look(seen, &span);
    return !kin_bit(page->unchanged, kin_slot_index(slot));
}

/* ---- Reaching rows ---- */

void kin_changed_reach_entity(const kin_query *query, kin_entity entity) {
    const uint32_t slot = kin_slot(entity);
    if (query->traits & KIN_QUERY_LOOKS) return;
    kin_seen_reach(kin_query_seen(query), kin_slot_chunk(slot), kin_slot_index(slot) / 64, UINT64_C(1) << slot % 64);
}

/* Returns the bits of a mask word whose indexes are at least `from` and below `to`. */
static uint64_t bits_between(const kin_span *span, uint32_t word, uint32_t from, uint32_t to) {
    const uint32_t first = word * 64;
    const uint64_t bits = span->mask[word] & (from > first ? UINT64_MAX << (from - first) : UINT64_MAX);
    return to - first < 64 ? bits & ((UINT64_C(1) << (to - first)) - 1) : bits;
}

void kin_changed_reach_rows(const kin_cursor *cursor, const kin_span *span, uint32_t from, uint32_t to) {
    if (cursor->reached) *cursor->reached = span->chunk * KIN_CHUNK_SLOTS + to;
    if (cursor->reached || (cursor->query.traits & KIN_QUERY_LOOKS)) return;
    if (!(cursor->query.traits & KIN_QUERY_LISTED)) {
        for (uint32_t word = from / 64; word * 64 < to; word++)
            kin_seen_reach(kin_query_seen(&cursor->query), span->chunk, word, bits_between(span, word, from, to));
        return;
    }
    /* The rows of an entity are adjacent, and it stays due until the last of them has been reached. */
    for (uint32_t index = from; (index = kin_mask_find(span->mask, index, true)) < to; index++) {
        const size_t row = (size_t)span->page * KIN_CHUNK_SLOTS + index;
        if (row + 1 == cursor->count || cursor->columns[row + 1] != cursor->columns[row])
            kin_changed_reach_entity(&cursor->query, cursor->columns[row]);
    }
}

void kin_changed_unreach_rows(kin_seen *seen, const kin_cursor *cursor, const kin_span *span, uint32_t from) {
    for (uint32_t index = from; (index = kin_mask_find(span->mask, index, true)) < KIN_CHUNK_SLOTS; index++) {
        const uint32_t slot = cursor->query.traits & KIN_QUERY_LISTED
                                  ? kin_slot(kin_cursor_columns(cursor, span).entities[index])
                                  : span->chunk * KIN_CHUNK_SLOTS + index;
        kin_seen_unreach(seen, kin_slot_chunk(slot), kin_slot_index(slot) / 64, UINT64_C(1) << slot % 64);
    }
}
