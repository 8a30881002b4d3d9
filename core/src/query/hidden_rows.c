/* Decides which hiding tags apply to a query, and which entities they hide. */
#include "query/hidden_rows.h"

#include "kin/hiding.h"
#include "storage/reach.h"

/* Returns whether the query asks for the tag on the row's entity, or allows it there. */
static bool names_tag(const kin_query *query, kin_type tag) {
    for (uint32_t i = 0; i < query->term_count; i++) {
        const kin_term *term = &query->terms[i];
        if (term->op == KIN_TERM_UNLESS || (term->op == KIN_TERM_ON && term->variable != KIN_THIS)) i += term->nested;
        if (term->type == tag &&
            (term->op == KIN_TERM_HAS || term->op == KIN_TERM_ANY || term->op == KIN_TERM_OPTIONAL))
            return true;
    }
    return false;
}

static bool hides_from(const kin_typedef *tag, const kin_query *query) {
    return tag->store.population > 0 && tag->schema->info.hides && !query->sees_hidden && !names_tag(query, tag->id);
}

bool kin_hiding_affects(const kin_query *query) {
    const kin_type_array *tags = &query->world->types.hiding;
    for (size_t i = 0; i < tags->count; i++)
        if (hides_from(tags->items[i], query)) return true;
    return false;
}

void kin_hiding_clear(const kin_query *query, uint32_t chunk, uint32_t first, uint32_t count, uint64_t *words) {
    const kin_type_array *tags = &query->world->types.hiding;
    for (size_t i = 0; i < tags->count; i++) {
        const kin_typedef *tag = tags->items[i];
        if (!hides_from(tag, query)) continue;
        if (tag->reach) kin_reach_settle(query->world);
        const uint64_t *hidden = kin_reach_mask(tag, chunk);
        for (uint32_t word = 0; hidden && word < count; word++)
            words[word] &= ~hidden[first + word];
    }
}

bool kin_hidden(kin_world *world, kin_entity entity) {
    if (!kin_layout_alive(&world->layout, entity)) return false;
    const uint32_t index = kin_slot_index(kin_slot(entity));
    uint64_t bit = UINT64_C(1) << (index % 64);
    kin_hiding_clear(&(kin_query){.world = world}, kin_slot_chunk(kin_slot(entity)), index / 64, 1, &bit);
    return !bit;
}
