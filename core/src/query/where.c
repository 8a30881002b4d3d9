/* Checks and matches KIN_TERM_WHERE, and tests rows again when values may have changed. */
#include "query/where.h"

#include "query/listing.h"
#include "query/scan.h"
#include "storage/field_match.h"
#include "types/type_registry.h"

typedef union cell {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    int64_t i64;
    kin_text text;
} cell;

/* Returns the term's value as a cell of its field. */
static cell value_of(const kin_term *term, const kin_column *column) {
    if (column->scalar == KIN_STRING) return (cell){.text = term->text};
    switch (column->size) {
    case sizeof(uint8_t): return (cell){.u8 = (uint8_t)term->value};
    case sizeof(uint16_t): return (cell){.u16 = (uint16_t)term->value};
    case sizeof(uint32_t): return (cell){.u32 = (uint32_t)term->value};
    default: return (cell){.i64 = term->value};
    }
}

static bool fits(const kin_column *column, int64_t value) {
    const int bits = (int)column->size * 8;
    if (column->enumeration) return value >= 0 && value < column->enumeration->count;
    switch (column->scalar) {
    case KIN_I8:
    case KIN_I16:
    case KIN_I32: return value >= -(INT64_C(1) << (bits - 1)) && value < INT64_C(1) << (bits - 1);
    case KIN_U8:
    case KIN_U16:
    case KIN_U32: return value >= 0 && value < INT64_C(1) << bits;
    case KIN_BOOL: return value == 0 || value == 1;
    default: return true;
    }
}

/* A field that has been declared again with another type is still accepted, since jobs check their terms anew. */
kin_status kin_where_check(kin_world *world, const kin_term *term, unsigned number) {
    kin_column column = *kin_field_column(world, term->field);
    if (column.type != term->type)
        return kin_fail(world, KIN_ERR_FIELD, "query term %u names no field of its type", number);
    if (world->layout.stores[term->type]->kind == KIN_COMPONENT) column.live = KIN_COLUMN_STORED;
    if (!kin_column_is_searchable(&column))
        return kin_fail(world, KIN_ERR_FIELD,
                        "query term %u: the field is not a component's integer, boolean, entity or string", number);
    if (fits(&column, term->value)) return KIN_OK;
    return kin_fail(world, KIN_ERR_ARGUMENT, "query term %u: the field cannot hold the value", number);
}

kin_text kin_where_text(const kin_world *world, const kin_term *term) {
    const kin_column *column = &world->layout.columns[term->field];
    const cell value = value_of(term, column);
    return kin_value_name(&(kin_field_info){.scalar = column->scalar, .enumeration = column->enumeration}, &value);
}

/* Returns the column that has taken the name of one that is gone, or NULL, and converts the value for it. */
static const kin_column *follow_by_name(const kin_world *world, kin_field gone, cell *value) {
    const kin_column *old = &world->layout.columns[gone];
    const kin_field_info *field =
        kin_field_describe(world, kin_field_find(world, old->type, kin_types_field_name(world, gone)), NULL);
    const kin_field_info old_field = {.scalar = old->scalar, .size = old->size, .enumeration = old->enumeration};
    const cell old_value = *value;
    if (!field || !kin_column_is_searchable(&world->layout.columns[field->handle])) return NULL;
    return kin_value_convert(field, value, &old_field, &old_value) ? &world->layout.columns[field->handle] : NULL;
}

uint64_t kin_where_word_matches(const kin_world *world, const kin_term *term, uint32_t chunk, uint32_t word,
                                uint64_t bits) {
    const kin_column *column = &world->layout.columns[term->field];
    cell value = value_of(term, column);
    if (column->live == KIN_COLUMN_GONE) column = follow_by_name(world, term->field, &value);
    return column ? kin_field_word_matches(column, chunk, word, bits, &value) : 0;
}

/* ---- The terms that depend on values ---- */

static bool reads_values(const kin_term *term) {
    for (const kin_term *inner = term; inner != kin_term_after(term); inner++)
        if (inner->op == KIN_TERM_WHERE) return true;
    return false;
}

/* Returns whether the term and all inside it are about one subject, and need no plan. */
static bool is_local(const kin_term *term) {
    for (const kin_term *inner = term; inner != kin_term_after(term); inner++)
        if (!kin_term_is_plain(inner) && inner->op != KIN_TERM_GROUP && !kin_term_has_subqueries(inner)) return false;
    return true;
}

uint32_t kin_where_traits(const kin_query *query) {
    uint32_t traits = 0;
    for (const kin_term *term = query->terms; term != query->terms + query->term_count; term++) {
        if (term->op == KIN_TERM_WHERE) traits |= KIN_QUERY_VALUES;
        if (kin_term_has_subqueries(term) && reads_values(term) && !is_local(term)) traits |= KIN_QUERY_JOINED_VALUES;
    }
    return traits;
}

const kin_term *kin_query_byte_test(const kin_query *query) {
    const kin_term *found = NULL;
    for (uint32_t i = 0; query->traits == KIN_QUERY_VALUES && i < query->term_count; i++) {
        if (query->terms[i].op != KIN_TERM_WHERE) continue;
        if (found || query->world->layout.columns[query->terms[i].field].size != 1) return NULL;
        found = &query->terms[i];
    }
    return found;
}

bool kin_query_rows_may_share(const kin_query *query, kin_field field) {
    const kin_world *world = query->world;
    const kin_term *on_end = query->terms;
    for (const kin_term *term = query->terms; term != query->terms + query->term_count; term++) {
        if (term->op == KIN_TERM_ON && kin_term_after(term) > on_end) on_end = kin_term_after(term);
        if (term->op != KIN_TERM_WHERE || term->type != world->layout.columns[field].type) continue;
        const bool is_it = term->field == field || world->layout.columns[term->field].live == KIN_COLUMN_GONE;
        if (is_it && (term < on_end || (query->traits & KIN_QUERY_NO_RUNS))) return true;
    }
    return false;
}

/* Matches terms that are all local. */
static uint64_t match_local(const kin_world *world, const kin_term *first, const kin_term *end, uint32_t chunk,
                            uint32_t word, uint64_t bits) {
    bits = kin_terms_word_matches(world, first, end, chunk, word, bits);
    for (const kin_term *term = first; bits && term != end; term = kin_term_after(term)) {
        const kin_term *after = kin_term_after(term);
        if (term->op == KIN_TERM_GROUP) bits = match_local(world, term + 1, after, chunk, word, bits);
        if (term->op == KIN_TERM_UNLESS) bits &= ~match_local(world, term + 1, after, chunk, word, bits);
        if (term->op != KIN_TERM_EITHER) continue;
        uint64_t any = 0;
        for (const kin_term *inner = term + 1; inner != after; inner = kin_term_after(inner))
            any |= match_local(world, inner, kin_term_after(inner), chunk, word, bits & ~any);
        bits = any;
    }
    return bits;
}

/* Some rows of one mask word, and the subjects of their terms. */
typedef struct rechecker {
    const kin_cursor *cursor;
    const kin_span *span;
    uint32_t word;
    const kin_term *on; /* NULL if the subject is the row's entity */
} rechecker;

/* Returns by index the subjects of the span's rows. Returns NULL if those are a given entity, or the span's slots. */
static const kin_entity *subjects_of(const rechecker *self) {
    const uint32_t number = self->on ? kin_term_register(self->on) : KIN_THIS_REGISTER;
    if (number == KIN_GIVEN || !self->cursor->columns) return NULL;
    const kin_join_columns columns = kin_cursor_columns(self->cursor, self->span);
    if (number == KIN_THIS_REGISTER) return columns.entities;
    const uint32_t column = kin_count_bits(kin_query_row_registers(&self->cursor->query) & ((1U << number) - 1));
    return columns.variables + column * columns.stride;
}

static bool entity_matches(const kin_world *world, const kin_term *term, kin_entity entity) {
    const uint32_t slot = kin_slot(entity), chunk = kin_slot_chunk(slot), word = kin_slot_index(slot) / 64;
    const uint64_t bit = UINT64_C(1) << slot % 64;
    if (term->op == KIN_TERM_WHERE) return kin_where_word_matches(world, term, chunk, word, bit);
    return match_local(world, term, kin_term_after(term), chunk, word, bit);
}

static uint64_t recheck_local(const rechecker *self, const kin_term *term, uint64_t bits) {
    const kin_world *world = self->cursor->query.world;
    if (self->on && kin_term_register(self->on) == KIN_GIVEN)
        return entity_matches(world, term, self->on->target) ? bits : 0;
    const kin_entity *subjects = subjects_of(self);
    if (!subjects && term->op == KIN_TERM_WHERE)
        return kin_where_word_matches(world, term, self->span->chunk, self->word, bits);
    if (!subjects) return match_local(world, term, kin_term_after(term), self->span->chunk, self->word, bits);
    for (uint64_t rest = bits; rest; rest &= rest - 1) {
        const uint32_t bit = kin_lowest_bit(rest);
        bits ^= (uint64_t)!entity_matches(world, term, subjects[self->word * 64 + bit]) << bit;
    }
    return bits;
}

static uint64_t recheck_terms(rechecker self, const kin_term *first, const kin_term *end, uint64_t bits) {
    for (const kin_term *term = first; bits && term != end; term = kin_term_after(term)) {
        if (term->op == KIN_TERM_ON || term->op == KIN_TERM_GROUP) {
            const kin_term *on = term->op == KIN_TERM_ON ? term : self.on;
            bits =
                recheck_terms((rechecker){self.cursor, self.span, self.word, on}, term + 1, kin_term_after(term), bits);
        } else if (term->op == KIN_TERM_WHERE || (term->nested && reads_values(term) && is_local(term))) {
            bits = recheck_local(&self, term, bits);
        }
    }
    return bits;
}

uint64_t kin_where_recheck(const kin_cursor *cursor, const kin_span *span, uint32_t word, uint64_t bits) {
    const kin_term *terms = cursor->query.terms;
    return recheck_terms((rechecker){cursor, span, word, NULL}, terms, terms + cursor->query.term_count, bits);
}
