/* Matches a query: first whole chunks by their masks, and then single entities by their links. */
#include "query/scan.h"

#include <string.h>

#include "links/sides.h"
#include "links/sources.h"
#include "query/changed.h"
#include "query/hidden_rows.h"
#include "query/join_run.h"
#include "query/where.h"
#include "storage/groups.h"

static kin_typedef *type_at(const kin_world *world, kin_type type) {
    return (kin_typedef *)world->layout.stores[type];
}

static const kin_term *end_of(const kin_query *query) {
    return query->term_count ? query->terms + query->term_count : query->terms;
}

static bool ends_any_group(const kin_term *term, const kin_term *end) {
    return term + 1 == end || term[1].op != KIN_TERM_ANY || term[1].group != term->group;
}

static uint64_t type_word(const kin_world *world, kin_type type, uint32_t chunk, uint32_t word) {
    const kin_block *block = kin_store_block(world->layout.stores[type], chunk);
    return block ? block->mask[word] : 0;
}

/* ---- Terms that look into links. Every slot in `bits` has the link. ---- */

static bool looks_past_masks(const kin_term *term) {
    return term->op != KIN_TERM_HAS && term->op != KIN_TERM_ORDER && kin_term_is_plain(term);
}

static uint64_t keep_via(const kin_layout *layout, const kin_store *store, const kin_entity *targets, uint64_t bits) {
    for (uint64_t rest = bits; rest; rest &= rest - 1) {
        uint32_t bit = kin_lowest_bit(rest);
        if (!kin_layout_alive(layout, targets[bit]) || !kin_store_find(store, kin_slot(targets[bit])))
            bits &= ~(UINT64_C(1) << bit);
    }
    return bits;
}

/*
 * For a `via` term, returns whether all 64 targets have the type of `store`, which is the usual case. The link's
 * on_target_destroyed rule must be to unlink or destroy, so that no target is dead. Each target is then alive or in an
 * unloaded chunk, which has no blocks, so its slot can be tested without checking its version.
 */
static bool all_targets_have(const kin_store *store, const kin_entity *targets) {
    uint64_t all = 1;
    for (int i = 0; i < 64; i++) {
        uint32_t slot = kin_slot(targets[i]);
        const kin_block *block = kin_store_block(store, kin_slot_chunk(slot));
        if (!block) return false;
        all &= block->mask[kin_slot_index(slot) / 64] >> (slot % 64);
    }
    return all;
}

static uint64_t keep_target(const kin_entity *targets, kin_entity target, uint64_t bits) {
    for (uint64_t rest = bits; rest; rest &= rest - 1) {
        uint32_t bit = kin_lowest_bit(rest);
        if (targets[bit] != target) bits &= ~(UINT64_C(1) << bit);
    }
    return bits;
}

static uint64_t keep_lists(kin_list *const *lists, const kin_term *term, uint64_t bits) {
    for (uint64_t rest = bits; rest; rest &= rest - 1) {
        uint32_t bit = kin_lowest_bit(rest);
        bool matches = term->op == KIN_TERM_LINKED
                           ? lists[bit]->count > 0
                           : term->target && kin_list_find(lists[bit], term->target) != KIN_NONE;
        if (!matches) bits &= ~(UINT64_C(1) << bit);
    }
    return bits;
}

static uint64_t keep_linked(const kin_world *world, const kin_term *term, uint32_t chunk, uint32_t word,
                            uint64_t bits) {
    const kin_store *links = world->layout.stores[kin_term_required_type(term)];
    const kin_block *block = links->blocks[chunk];
    if (links->kind == KIN_LINKS) return keep_lists(kin_block_list(block, word * 64), term, bits);
    const kin_entity *targets = kin_block_target(block, word * 64);
    if (term->op != KIN_TERM_VIA) return term->op == KIN_TERM_TARGET ? keep_target(targets, term->target, bits) : bits;
    const kin_store *store = world->layout.stores[term->type];
    bool is_ruled = type_at(world, term->link)->rules.on_target_destroyed > KIN_TARGET_KEEP;
    if (is_ruled && bits == UINT64_MAX && all_targets_have(store, targets)) return bits;
    return keep_via(&world->layout, store, targets, bits);
}

/* ---- One word, and one chunk ---- */

uint64_t kin_terms_word_matches(const kin_world *world, const kin_term *first, const kin_term *end, uint32_t chunk,
                                uint32_t word, uint64_t bits) {
    uint64_t any = 0;
    for (const kin_term *term = first; bits && term != end; term = kin_term_after(term)) {
        switch (term->op) {
        case KIN_TERM_HAS: bits &= type_word(world, term->type, chunk, word); break;
        case KIN_TERM_ORDER: bits &= term->field ? type_word(world, term->type, chunk, word) : UINT64_MAX; break;
        case KIN_TERM_NOT: bits &= ~type_word(world, term->type, chunk, word); break;
        case KIN_TERM_OPTIONAL:
        case KIN_TERM_CHANGED: break;
        case KIN_TERM_WHERE: bits = kin_where_word_matches(world, term, chunk, word, bits); break;
        case KIN_TERM_ANY:
            any |= type_word(world, term->type, chunk, word);
            if (!ends_any_group(term, end)) break;
            bits &= any;
            any = 0;
            break;
        case KIN_TERM_CLUSTER:
            if (world->slots.chunks.items[chunk]->group->cluster != term->group) return 0;
            break;
        default:
            if (!kin_term_is_plain(term)) break;
            bits &= type_word(world, kin_term_required_type(term), chunk, word);
            if (bits) bits = keep_linked(world, term, chunk, word, bits);
        }
    }
    return bits;
}

uint64_t kin_query_plain_matches(const kin_query *query, uint32_t chunk, uint32_t word, uint64_t bits) {
    if (kin_hiding_is_in_use(query->world)) kin_hiding_clear(query, chunk, word, 1, &bits);
    if (query->traits & KIN_QUERY_ONLY_DUE) bits = kin_changed_keep_due(query, chunk, word, bits);
    return kin_terms_word_matches(query->world, query->terms, end_of(query), chunk, word, bits);
}

uint64_t kin_query_word_matches(const kin_query *query, uint32_t chunk, uint32_t word, uint64_t bits) {
    bits = kin_query_plain_matches(query, chunk, word, bits);
    if (!bits || !(query->traits & KIN_QUERY_JOINS)) return bits;
    uint64_t mask[KIN_CHUNK_WORDS] = {0};
    mask[word] = bits;
    kin_join_narrow(query, KIN_PLAN_ENTITIES, chunk, NULL, mask);
    return mask[word];
}

bool kin_query_slot_matches(const kin_query *query, uint32_t slot) {
    return kin_query_word_matches(query, kin_slot_chunk(slot), kin_slot_index(slot) / 64, UINT64_C(1) << (slot % 64)) !=
           0;
}

static void intersect(uint64_t *restrict mask, const uint64_t *restrict other, uint64_t flip) {
    for (int word = 0; word < KIN_CHUNK_WORDS; word++)
        mask[word] &= other[word] ^ flip;
}

/* Narrows the live entities in `span->mask` to the matches, and counts them. */
static void match_chunk(const kin_query *query, kin_span *span) {
    const kin_world *world = query->world;
    bool is_exact = true;
    span->count = 0;
    for (const kin_term *term = query->terms, *end = end_of(query); term != end; term = kin_term_after(term)) {
        kin_type required = kin_term_required_type(term);
        if (required) {
            const kin_block *block = kin_store_block(world->layout.stores[required], span->chunk);
            if (!block) return;
            intersect(span->mask, block->mask, 0);
            if (looks_past_masks(term)) is_exact = false;
        } else if (term->op == KIN_TERM_NOT) {
            const kin_block *block = kin_store_block(world->layout.stores[term->type], span->chunk);
            if (block) intersect(span->mask, block->mask, UINT64_MAX);
        } else if (term->op == KIN_TERM_CLUSTER) {
            if (world->slots.chunks.items[span->chunk]->group->cluster != term->group) return;
        } else if (term->op == KIN_TERM_ANY) {
            is_exact = false;
        } else if (term->op == KIN_TERM_CHANGED && (query->traits & KIN_QUERY_ONLY_DUE)) {
            const kin_seen_page *page = kin_seen_page_of(kin_query_seen(query), span->chunk);
            if (page) intersect(span->mask, page->unchanged, UINT64_MAX);
        }
    }
    if (is_exact && kin_hiding_is_in_use(world)) kin_hiding_clear(query, span->chunk, 0, KIN_CHUNK_WORDS, span->mask);
    uint32_t count = 0;
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
        uint64_t bits = span->mask[word];
        if (!bits) continue;
        if (!is_exact) bits = span->mask[word] = kin_query_plain_matches(query, span->chunk, word, bits);
        count += bits == UINT64_MAX ? 64 : kin_count_bits(bits);
    }
    span->count = count;
}

/* ---- Which chunks to look at ---- */

/* Lists the entities that may link to the term's target. Returns false if no inverse or reverse index has them. */
static bool find_holders(const kin_world *world, const kin_term *term, kin_targets *holders) {
    const kin_typedef *type = type_at(world, term->type);
    if (type->rules.inverse) {
        if (!kin_layout_alive(&world->layout, term->target)) return false;
        *holders = kin_targets_of(type->rules.inverse, term->target);
        return true;
    }
    if (!type->indexed || !term->target) return false;
    *holders = kin_list_targets(kin_sources_of(type, term->target));
    return true;
}

bool kin_query_may_index(const kin_world *world, const kin_typedef *type) {
    /*
     * Build no index during an operation, whose undoing relies on the same types being indexed as when it began. Nor
     * build one during a transaction, which may yet give the type an inverse and so make the index needless.
     */
    if (world->operation_depth || world->types.declaring) return false;
    return !type->indexed && !type->rules.inverse && !type->rules.waiting && !type->withdrawn;
}

void kin_query_index(const kin_query *query) {
    for (const kin_term *term = query->terms, *end = end_of(query); term != end; term++) {
        if (term->variable || !(term->op == KIN_TERM_TARGET || term->op == KIN_TERM_REACHES)) continue;
        kin_typedef *type = type_at(query->world, term->type);
        if (kin_query_may_index(query->world, type)) (void)kin_sources_build(query->world, type);
    }
}

/* Returns the target term whose holders cost least to scan, or NULL if scanning the rarest type is cheaper. */
static const kin_term *choose_target(const kin_query *query, const kin_typedef *rarest) {
    const kin_term *best = NULL;
    uint64_t best_cost = rarest->store.population, windows = query->world->slots.chunks.count / KIN_SCAN_WINDOW + 1;
    for (const kin_term *term = query->terms, *end = end_of(query); term != end; term = kin_term_after(term)) {
        kin_targets holders;
        if (term->op != KIN_TERM_TARGET || term->variable || !find_holders(query->world, term, &holders)) continue;
        uint64_t cost = holders.end * (holders.count < windows ? holders.count : windows);
        if (cost < best_cost) {
            best = term;
            best_cost = cost;
        }
    }
    return best;
}

void kin_scan_start(kin_scan *scan, const kin_query *query) {
    const kin_typedef *rarest = NULL;
    bool has_target = false;
    scan->cluster = NULL;
    for (const kin_term *term = query->terms, *end = end_of(query); term != end; term = kin_term_after(term)) {
        if (term->op == KIN_TERM_CLUSTER) scan->cluster = term;
        kin_type required = kin_term_required_type(term);
        if (!required) continue;
        const kin_typedef *type = type_at(query->world, required);
        if (!rarest || type->store.population < rarest->store.population) rarest = type;
        has_target |= term->op == KIN_TERM_TARGET;
    }
    scan->query = query;
    scan->rarest = rarest;
    scan->target = has_target ? choose_target(query, rarest) : NULL;
    scan->next = 0;
    scan->pending = 0;
}

size_t kin_scan_estimate(const kin_query *query) {
    kin_scan scan;
    kin_targets holders;
    kin_scan_start(&scan, query);
    if (scan.target && find_holders(query->world, scan.target, &holders)) return holders.count;
    return scan.rarest ? scan.rarest->store.population : query->world->slots.alive_count;
}

/*
 * Fills `scan->holders` and `scan->pending` for the next KIN_SCAN_WINDOW chunks, from the entities that link to the
 * target of the term `scan->target`. Those entities are looked up on each call, because their list may be reallocated
 * even while the world is frozen.
 */
static void fill_from_holders(kin_scan *scan) {
    const kin_world *world = scan->query->world;
    kin_targets holders = {0};
    find_holders(world, scan->target, &holders);
    scan->base = scan->next;
    scan->next = KIN_NONE;
    for (uint32_t i = 0; i < holders.end; i++) {
        uint32_t slot = kin_slot(holders.items[i]), chunk = kin_slot_chunk(slot), place = chunk - scan->base;
        if (chunk < scan->base || !holders.items[i]) continue;
        if (place >= KIN_SCAN_WINDOW) {
            if (chunk < scan->next) scan->next = chunk;
        } else if (kin_layout_alive(&world->layout, holders.items[i])) {
            if (!kin_bit(&scan->pending, place)) memset(scan->holders[place], 0, sizeof scan->holders[place]);
            kin_set_bit(&scan->pending, place);
            kin_set_bit(scan->holders[place], kin_slot_index(slot));
        }
    }
}

/*
 * Returns a bit for each of the 64 chunks from `word * 64` on, which is set if the chunk has every required type and at
 * least one type of each `any` group.
 */
static uint64_t occupied_word(const kin_query *query, size_t word) {
    uint64_t chunks = UINT64_MAX, any = 0;
    for (const kin_term *term = query->terms, *end = end_of(query); chunks && term != end;
         term = kin_term_after(term)) {
        kin_type required = kin_term_required_type(term);
        if (required) {
            chunks &= kin_bitset_word(&type_at(query->world, required)->occupied, word);
        } else if (term->op == KIN_TERM_ANY) {
            any |= kin_bitset_word(&type_at(query->world, term->type)->occupied, word);
            if (!ends_any_group(term, end)) continue;
            chunks &= any;
            any = 0;
        }
    }
    return chunks;
}

static void fill_from_types(kin_scan *scan) {
    scan->base = scan->rarest ? kin_bitset_next(&scan->rarest->occupied, scan->next) : scan->next;
    scan->next = KIN_NONE;
    if (scan->base == KIN_NONE) return;
    scan->base -= scan->base % 64;
    size_t left = scan->query->world->slots.chunks.count - scan->base;
    if (left > 64) scan->next = scan->base + 64;
    scan->pending = occupied_word(scan->query, scan->base / 64);
    if (left < 64) scan->pending &= (UINT64_C(1) << left) - 1;
}

static void fill_from_cluster(kin_scan *scan) {
    const kin_chunk_numbers *chunks = kin_cluster_chunks(scan->query->world, scan->cluster->group);
    size_t at = kin_chunk_numbers_seek(chunks, scan->next);
    scan->next = KIN_NONE;
    if (at == chunks->count) return;
    scan->base = chunks->items[at] - chunks->items[at] % 64;
    for (; at < chunks->count && chunks->items[at] < scan->base + 64; at++)
        kin_set_bit(&scan->pending, chunks->items[at] % 64);
    if (at < chunks->count) scan->next = chunks->items[at];
    scan->pending &= occupied_word(scan->query, scan->base / 64);
}

static bool has_pending(kin_scan *scan) {
    while (!scan->pending) {
        if (scan->next == KIN_NONE) return false;
        if (scan->target)
            fill_from_holders(scan);
        else if (scan->cluster)
            fill_from_cluster(scan);
        else
            fill_from_types(scan);
    }
    return true;
}

bool kin_scan_next_plain(kin_scan *scan, kin_span *span) {
    while (has_pending(scan)) {
        uint32_t place = kin_lowest_bit(scan->pending);
        scan->pending &= scan->pending - 1;
        span->chunk = scan->base + place;
        const kin_chunk *chunk = scan->query->world->slots.chunks.items[span->chunk];
        if (!chunk->alive_count) continue;
        memcpy(span->mask, scan->target ? scan->holders[place] : chunk->alive, sizeof span->mask);
        match_chunk(scan->query, span);
        if (span->count) return true;
    }
    return false;
}

bool kin_scan_next(kin_scan *scan, kin_span *span) {
    while (kin_scan_next_plain(scan, span)) {
        if (!(scan->query->traits & KIN_QUERY_JOINS)) return true;
        kin_join_narrow(scan->query, KIN_PLAN_ENTITIES, span->chunk, NULL, span->mask);
        if ((span->count = kin_mask_count(span->mask)) > 0) return true;
    }
    return false;
}

uint32_t kin_scan_skip_rest(kin_scan *scan) {
    uint32_t count = 0;
    for (; has_pending(scan); scan->pending = 0)
        count += kin_count_bits(scan->pending);
    return count;
}
