/* Keeps the lists of the chunks that may link into each unloaded chunk. */
#include "snapshot/neighbours.h"

#include "links/sources.h"
#include "storage/groups.h"

/*
 * Returns a nonzero number that changes when a link type is declared. A declaration can give existing links an inverse,
 * so a neighbour list is valid only while this number stays the same.
 */
static uint64_t link_revision(const kin_world *world) {
    uint64_t sum = 1;
    for (size_t i = 0; i < world->types.links.count; i++)
        sum += 1 + (uint64_t)world->types.links.items[i]->store.revision;
    return sum;
}

void kin_neighbours_add(kin_world *world, kin_entity unloaded, kin_entity holder) {
    kin_chunk *chunk = kin_chunk_of(world, kin_slot(unloaded));
    if (!kin_chunk_numbers_include(world, &chunk->neighbours, kin_slot_chunk(kin_slot(holder))))
        chunk->neighbours_revision = 0;
}

/*
 * Adds neighbours to the chunks in `leaving`, for one link type that has an inverse. A link between loaded entities has
 * both sides, so the entities that link to `leaving` can be found among the targets of its own links.
 */
static void record_type(kin_world *world, const kin_typedef *type, const kin_selection *leaving) {
    for (kin_holders holders = kin_holders_in(world, type, leaving); kin_holders_next(&holders);) {
        kin_targets targets = kin_holders_targets(&holders);
        for (const kin_entity *at = targets.items, *end = at + targets.end; at != end; at++) {
            if (kin_layout_alive(&world->layout, *at) && !kin_selection_has(leaving, kin_slot(*at)))
                kin_neighbours_add(world, holders.entity, *at);
        }
    }
}

void kin_neighbours_record(kin_world *world, const kin_selection *leaving) {
    uint64_t revision = link_revision(world);
    for (size_t i = 0; i < leaving->count; i++) {
        kin_chunk *chunk = world->slots.chunks.items[leaving->items[i].chunk];
        chunk->neighbours.count = 0;
        chunk->neighbours_revision = revision;
    }
    for (size_t i = 0; i < world->types.links.count; i++) {
        if (world->types.links.items[i]->rules.inverse) record_type(world, world->types.links.items[i], leaving);
    }
}

void kin_neighbours_start_all(kin_world *world) {
    uint64_t revision = link_revision(world);
    for (size_t number = 0; number < world->slots.chunks.count; number++)
        world->slots.chunks.items[number]->neighbours_revision = revision;
}

static bool select_unless_returned(kin_world *world, const kin_selection *returned, kin_selection *neighbours,
                                   uint32_t chunk) {
    if (chunk >= world->slots.chunks.count || kin_selection_find(returned, chunk)) return true;
    return kin_snapshot_select_chunk(world, neighbours, chunk);
}

kin_status kin_neighbours_select(kin_world *world, const kin_selection *returned, kin_selection *neighbours) {
    uint64_t revision = link_revision(world);
    kin_entity_array slots = {0}; /* the first slot of each neighbouring chunk, so that the id sort can order them */
    bool is_known = true, has_room = true;
    for (size_t i = 0; i < returned->count && is_known && has_room; i++) {
        const kin_chunk *chunk = world->slots.chunks.items[returned->items[i].chunk];
        is_known = chunk->neighbours_revision == revision;
        for (size_t at = 0; at < chunk->neighbours.count && has_room; at++)
            has_room = KIN_SCRATCH_PUSH(world, slots, (kin_entity)chunk->neighbours.items[at] * KIN_CHUNK_SLOTS);
    }
    kin_link_sort_by_slot(slots.items, slots.count);
    for (size_t i = 0; is_known && has_room && i < slots.count; i++) {
        if (i > 0 && slots.items[i] == slots.items[i - 1]) continue;
        has_room = select_unless_returned(world, returned, neighbours, kin_slot_chunk(kin_slot(slots.items[i])));
    }
    for (uint32_t chunk = 0; !is_known && has_room && chunk < world->slots.chunks.count; chunk++)
        has_room = select_unless_returned(world, returned, neighbours, chunk);
    KIN_SCRATCH_RELEASE(world, slots);
    return has_room ? KIN_OK : KIN_ERR_NOMEM;
}
