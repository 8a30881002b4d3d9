/* The SETS section: runs of adjacent slots, each with the signature of a set of types. */
#include "snapshot/sets.h"

#include "storage/slots.h"

void kin_snapshot_sets_save(const kin_world *world, kin_writer *out) {
    size_t section = kin_section_open(out, KIN_SECTION_SETS);
    uint32_t run_count = 0;
    kin_writer_put32(out, 0);
    for (uint32_t number = 0; number < world->slots.chunks.count; number++) {
        const kin_chunk *chunk = world->slots.chunks.items[number];
        kin_group *const *origins = chunk->origins.items;
        for (uint32_t first = 0, end; first < chunk->origins.count; first = end) {
            end = first + 1;
            while (end < chunk->origins.count && origins[end] == origins[first])
                end++;
            if (!origins[first]) continue;
            kin_writer_put32(out, number * KIN_CHUNK_SLOTS + first);
            kin_writer_put32(out, end - first);
            kin_writer_put64(out, origins[first]->signature);
            run_count++;
        }
    }
    if (out->status == KIN_OK) kin_store32(out->bytes.bytes + section, run_count);
    kin_section_close(out, section);
}

static bool are_common_entities(const kin_world *world, uint32_t first, uint32_t count) {
    if (first >= world->layout.slot_count || count == 0 || count > KIN_CHUNK_SLOTS - kin_slot_index(first))
        return false;
    for (uint32_t slot = first; slot < first + count; slot++) {
        if (world->layout.states[slot] & KIN_STATE_FREE) return false;
    }
    return kin_chunk_of(world, first)->group->signature == 0;
}

kin_status kin_snapshot_sets_restore(kin_world *world, const kin_image *image) {
    uint32_t end = 0;
    for (uint32_t i = 0; i < image->set_run_count; i++) {
        const uint8_t *run = image->set_runs + (size_t)i * KIN_SET_RUN_SIZE;
        uint32_t first = kin_load32(run), count = kin_load32(run + 4);
        uint64_t signature = kin_load64(run + 8);
        if (first < end || signature == 0 || !are_common_entities(world, first, count))
            return kin_fail(world, KIN_ERR_DAMAGED, "the snapshot is damaged: a set of types names the wrong slots");
        kin_chunk *chunk = kin_chunk_of(world, first);
        kin_group *origin = kin_group_for(world, chunk->group->cluster, signature);
        if (!origin || !kin_chunk_set_origin(world, chunk, kin_slot_index(first), count, origin)) return KIN_ERR_NOMEM;
        end = first + count;
    }
    return KIN_OK;
}
