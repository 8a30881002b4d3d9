/*
 * Keeps track of what hiding tags reach. Each entity counts the links that lead to it from hidden ones. A count alone
 * would let a cycle keep itself hidden, so an update first uncovers all that a doubted entity reaches, and then hides
 * again whatever still has the tag or a count above 0.
 */
#include "storage/reach.h"

#include <stdio.h>
#include <string.h>

#include "kin/unstable/give_warning.h"
#include "storage/slots.h"

/* ---- Memory ---- */

static bool reserve_chunks(kin_world *world, kin_reach *reach, size_t count) {
    while (reach->chunks.count < count) {
        if (!KIN_RESERVE(world, reach->chunks, 1)) return false;
        kin_reach_chunk *chunk = kin_alloc_zeroed(world, sizeof *chunk);
        if (!chunk) return false;
        reach->chunks.items[reach->chunks.count++] = chunk;
    }
    return true;
}

static void free_one(kin_world *world, kin_reach *reach) {
    for (size_t i = 0; i < reach->chunks.count; i++)
        kin_free(world, reach->chunks.items[i], sizeof(kin_reach_chunk));
    KIN_RELEASE(world, reach->chunks);
    kin_free(world, reach, sizeof *reach);
}

kin_status kin_reach_reserve_tag(kin_world *world, kin_typedef *tag, const kin_schema *schema) {
    if (tag->reach || !schema->info.hides_through_count) return KIN_OK;
    kin_reach *reach = kin_alloc_zeroed(world, sizeof *reach);
    if (!reach) return KIN_ERR_NOMEM;
    if (!reserve_chunks(world, reach, world->slots.chunks.count)) {
        free_one(world, reach);
        return KIN_ERR_NOMEM;
    }
    reach->tag = tag;
    reach->next = world->types.reach;
    tag->reach = world->types.reach = reach;
    world->types.reach_state = KIN_REACH_STALE;
    return KIN_OK;
}

bool kin_reach_reserve_chunks(kin_world *world, size_t count) {
    for (kin_reach *reach = world->types.reach; reach; reach = reach->next)
        if (!reserve_chunks(world, reach, count)) return false;
    return true;
}

void kin_reach_free(kin_world *world) {
    for (kin_reach *reach; (reach = world->types.reach) != NULL;) {
        world->types.reach = reach->next;
        reach->tag->reach = NULL;
        free_one(world, reach);
    }
}

/* ---- One entity ---- */

static kin_reach_chunk *chunk_of(const kin_reach *reach, uint32_t slot) {
    return reach->chunks.items[kin_slot_chunk(slot)];
}

static bool is_hidden(const kin_reach *reach, uint32_t slot) {
    return kin_bit(chunk_of(reach, slot)->hidden, kin_slot_index(slot));
}

static void push(kin_world *world, kin_reach *reach, kin_reach_list list, uint32_t slot) {
    kin_reach_chunk *chunk = chunk_of(reach, slot);
    if (!chunk->lists[list].words) {
        chunk->lists[list].next = reach->first[list];
        reach->first[list] = kin_slot_chunk(slot);
    }
    chunk->lists[list].words |= UINT32_C(1) << (kin_slot_index(slot) / 64);
    kin_set_bit(chunk->lists[list].slots, kin_slot_index(slot));
    world->types.reach_state = KIN_REACH_NOTED;
}

/* Removes a slot from the list and returns it, or returns KIN_NONE. */
static uint32_t pop(kin_reach *reach, kin_reach_list list) {
    const uint32_t number = reach->first[list];
    if (number == KIN_NONE) return KIN_NONE;
    kin_reach_chunk *chunk = reach->chunks.items[number];
    const uint32_t word = kin_lowest_bit(chunk->lists[list].words);
    uint64_t *bits = &chunk->lists[list].slots[word];
    const uint32_t index = word * 64 + kin_lowest_bit(*bits);
    *bits &= *bits - 1;
    if (!*bits) chunk->lists[list].words &= chunk->lists[list].words - 1;
    if (!chunk->lists[list].words) reach->first[list] = chunk->lists[list].next;
    return number * KIN_CHUNK_SLOTS + index;
}

/* Counts a link from a hidden entity to `target`, or stops counting it. */
static void count_link(kin_world *world, kin_reach *reach, kin_entity target, bool added) {
    const uint32_t slot = kin_slot(target);
    if (!kin_layout_alive(&world->layout, target)) {
        reach->has_future_targets |= kin_status_of(world, target) == KIN_ERR_DEAD && kin_is_future_id(world, target);
        return;
    }
    uint32_t *count = &chunk_of(reach, slot)->link_counts[kin_slot_index(slot)];
    *count = added ? *count + 1 : *count - 1;
    if (is_hidden(reach, slot) != added) push(world, reach, added ? KIN_REACH_OFFERED : KIN_REACH_DOUBTED, slot);
}

static void count_links_of(kin_world *world, kin_reach *reach, uint32_t slot, bool added) {
    for (uint32_t i = 0; i < reach->link_count; i++) {
        const kin_block *block = kin_store_find(&reach->links[i]->store, slot);
        if (!block) continue;
        const kin_list *list = reach->links[i]->store.kind == KIN_LINKS ? *kin_block_list(block, slot) : NULL;
        const kin_entity *targets = list ? list->items : kin_block_target(block, slot);
        for (uint32_t at = 0; at < (list ? list->end : 1); at++)
            if (targets[at]) count_link(world, reach, targets[at], added);
    }
}

static void uncover(kin_world *world, kin_reach *reach, uint32_t slot) {
    kin_clear_bit(chunk_of(reach, slot)->hidden, kin_slot_index(slot));
    push(world, reach, KIN_REACH_OFFERED, slot);
    count_links_of(world, reach, slot, false);
}

static void hide_if_reached(kin_world *world, kin_reach *reach, uint32_t slot) {
    kin_reach_chunk *chunk = chunk_of(reach, slot);
    const uint32_t index = kin_slot_index(slot);
    if (kin_bit(chunk->hidden, index) || !kin_bit(kin_chunk_of(world, slot)->alive, index)) return;
    if (!chunk->link_counts[index] && !kin_store_find(&reach->tag->store, slot)) return;
    kin_set_bit(chunk->hidden, index);
    count_links_of(world, reach, slot, true);
}

/* ---- Reports of changes ---- */

/* Returns the first tag's state, or NULL if everything will be found again anyway. */
static kin_reach *first_reach_to_update(const kin_world *world) {
    return world->types.reach_state == KIN_REACH_STALE ? NULL : world->types.reach;
}

void kin_reach_marked(kin_world *world, const kin_typedef *type, uint32_t first, uint32_t count) {
    if (!first_reach_to_update(world) || !type->reach) return;
    for (uint32_t slot = first; slot < first + count; slot++)
        push(world, type->reach, KIN_REACH_OFFERED, slot);
}

void kin_reach_unmarked(kin_world *world, const kin_typedef *type, uint32_t slot) {
    if (first_reach_to_update(world) && type->reach) push(world, type->reach, KIN_REACH_DOUBTED, slot);
}

static bool follows(const kin_reach *reach, const kin_typedef *type) {
    for (uint32_t i = 0; i < reach->link_count; i++)
        if (reach->links[i] == type) return true;
    return false;
}

void kin_reach_side_changed(kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target,
                            bool added) {
    for (kin_reach *reach = first_reach_to_update(world); reach; reach = reach->next)
        if (is_hidden(reach, kin_slot(holder)) && follows(reach, type)) count_link(world, reach, target, added);
}

void kin_reach_dropping_links(kin_world *world, uint32_t slot) {
    for (kin_reach *reach = first_reach_to_update(world); reach; reach = reach->next)
        if (is_hidden(reach, slot)) uncover(world, reach, slot);
}

void kin_reach_spawned(kin_world *world, uint32_t first, uint32_t count) {
    for (kin_reach *reach = first_reach_to_update(world); reach; reach = reach->next) {
        memset(&chunk_of(reach, first)->link_counts[kin_slot_index(first)], 0, count * sizeof(uint32_t));
        if (reach->has_future_targets) world->types.reach_state = KIN_REACH_STALE;
    }
}

/* ---- Updating ---- */

static void find_link_types(kin_world *world, kin_reach *reach) {
    const kin_type_info *info = &reach->tag->schema->info;
    reach->link_count = 0;
    for (uint32_t i = 0; !reach->tag->withdrawn && i < info->hides_through_count; i++) {
        kin_typedef *link = kin_typedef_of(world, kin_type_find(world, info->hides_through[i]));
        if (!link || !kin_is_link(link) || follows(reach, link)) continue;
        reach->links[reach->link_count++] = link;
        link->affects_reach = true;
    }
    reach->tag->affects_reach = reach->link_count > 0;
}

/* Forgets everything, and offers the tag's holders. */
static void start_again(kin_world *world, kin_reach *reach) {
    find_link_types(world, reach);
    reach->first[KIN_REACH_DOUBTED] = reach->first[KIN_REACH_OFFERED] = KIN_NONE;
    reach->has_future_targets = false;
    for (uint32_t number = 0; number < reach->chunks.count; number++) {
        memset(reach->chunks.items[number], 0, sizeof(kin_reach_chunk));
        const kin_block *block = reach->link_count ? kin_store_block(&reach->tag->store, number) : NULL;
        for (uint32_t word = 0; block && word < KIN_CHUNK_WORDS; word++)
            for (uint64_t bits = block->mask[word]; bits; bits &= bits - 1)
                push(world, reach, KIN_REACH_OFFERED, number * KIN_CHUNK_SLOTS + word * 64 + kin_lowest_bit(bits));
    }
}

void kin_reach_update(kin_world *world) {
    const bool is_stale = world->types.reach_state == KIN_REACH_STALE;
    for (kin_reach *reach = world->types.reach; reach; reach = reach->next) {
        if (is_stale) start_again(world, reach);
        for (uint32_t slot; (slot = pop(reach, KIN_REACH_DOUBTED)) != KIN_NONE;)
            if (is_hidden(reach, slot) && !kin_store_find(&reach->tag->store, slot)) uncover(world, reach, slot);
        for (uint32_t slot; (slot = pop(reach, KIN_REACH_OFFERED)) != KIN_NONE;)
            hide_if_reached(world, reach, slot);
    }
    world->types.reach_state = KIN_REACH_SETTLED;
}

/* ---- Checking ---- */

void kin_reach_warn(kin_world *world) {
    /* The listener may declare a tag again, so its description is fetched anew for each name. */
    for (const kin_reach *reach = kin_warnings_wanted(world) ? world->types.reach : NULL; reach; reach = reach->next) {
        for (uint32_t i = 0; !reach->tag->withdrawn && i < reach->tag->schema->info.hides_through_count; i++) {
            const char *name = reach->tag->schema->info.hides_through[i];
            const kin_typedef *link = kin_typedef_of(world, kin_type_find(world, name));
            if (link && kin_is_link(link)) continue;
            char text[KIN_ERROR_SIZE];
            (void)snprintf(text, sizeof text, "%s hides through '%s', which is not a declared link type",
                           kin_name_of(reach->tag), name);
            kin_warn(world, NULL, text);
        }
    }
}

static uint64_t hash_of(const kin_world *world, const kin_reach *reach) {
    uint64_t hash = 0;
    for (uint32_t slot = 0; reach->link_count && slot < world->layout.slot_count; slot++) {
        const bool is_alive = kin_bit(kin_chunk_of(world, slot)->alive, kin_slot_index(slot));
        const uint64_t count = is_alive ? chunk_of(reach, slot)->link_counts[kin_slot_index(slot)] : 0;
        hash = (hash ^ (count << 1 | is_hidden(reach, slot))) * UINT64_C(0x100000001b3);
    }
    return hash;
}

/* Finds everything again from the holders, which must give the same masks and counts. */
kin_status kin_reach_validate(kin_world *world) {
    kin_reach_settle(world);
    for (kin_reach *reach = world->types.reach; reach; reach = reach->next) {
        const uint64_t kept = hash_of(world, reach);
        start_again(world, reach);
        kin_reach_settle(world);
        if (hash_of(world, reach) != kept)
            return kin_fail(world, KIN_ERR_INVALID, "%s hides other entities than its holders reach",
                            kin_name_of(reach->tag));
    }
    return KIN_OK;
}
