/* Creating, closing and freeing a world. */
#include "world/world_state.h"

#include "entities/destroy.h"
#include "entities/tree.h"
#include "kin/unstable/zones.h"
#include "links/sources.h"
#include "operations/journal.h"
#include "storage/link_pool.h"
#include "types/type_registry.h"

#include <string.h>

kin_status kin_world_new(const kin_world_desc *desc, kin_world **world) {
    const kin_world_desc chosen = desc ? *desc : (kin_world_desc){0};
    const kin_allocator allocator = chosen.allocator.resize ? chosen.allocator : kin_default_allocator();
    *world = NULL;
    if (chosen.memory_limit > 0 && chosen.memory_limit < sizeof(kin_world)) return KIN_ERR_NOMEM;
    kin_world *made = allocator.resize(allocator.context, NULL, 0, sizeof *made);
    if (!made) return KIN_ERR_NOMEM;
    memset(made, 0, sizeof *made);
    made->layout.epoch = &made->own_epoch;
    made->own_epoch = 1;
    made->outside.name = "";
    made->layout.drawer = &made->outside;
    made->memory = (kin_memory){.allocator = allocator, .limit = chosen.memory_limit, .bytes = sizeof *made};
    made->dying.followed_links.scratch = true;
    made->dying.unloaded_links.scratch = true;
    made->threads = chosen.threads;
    made->desc = chosen;
    kin_status status = kin_types_init(made);
    if (status == KIN_OK) {
        *world = made;
    } else {
        kin_world_free(made);
    }
    return status;
}

kin_status kin_world_close(kin_world *world) {
    if (world->operation_depth > 0 || world->layout.frozen || world->types.migrating)
        return kin_refuse(world, KIN_ERR_BUSY);
    if (world->layout.guard & KIN_GUARD_SEALED) return kin_refuse(world, KIN_ERR_SEALED);
    kin_status first = KIN_OK;
    for (size_t i = 0; i < KIN_PART_COUNT; i++) {
        const kin_part *part = &world->parts[i];
        kin_status status = part->state && part->close ? part->close(world, part->state) : KIN_OK;
        if (status == KIN_ERR_BUSY) return status;
        if (first == KIN_OK) first = status;
    }
    char message[KIN_ERROR_SIZE];
    const char *text = kin_world_error(world, first);
    memcpy(message, text, strlen(text) + 1);
    kin_status status = kin_destroy_all(world);
    return first == KIN_OK ? status : kin_fail(world, first, "%s", message);
}

void kin_world_free(kin_world *world) {
    if (!world) return;
    if (world->types.declaring) kin_declare_abort(world);
    for (size_t i = 0; i < KIN_PART_COUNT; i++) {
        kin_part *part = &world->parts[i];
        if (part->state) part->free(world, part->state);
        part->state = NULL;
    }
    kin_zone_end_leaf(world);
    kin_text_indexes_free(world);
    kin_slots_free(world);
    for (size_t i = 0; i < world->types.links.count; i++) {
        kin_typedef *type = world->types.links.items[i];
        kin_sources_free(world, type);
        if (type->own_pool) kin_link_pool_clear(world, type->own_pool);
        kin_free(world, type->own_pool, sizeof *type->own_pool);
    }
    kin_reach_free(world);
    kin_tree_cache_free(world);
    kin_types_free(world);
    kin_journal_free(world);
    KIN_SCRATCH_RELEASE(world, world->edits);
    KIN_SCRATCH_RELEASE(world, world->dying.queue);
    KIN_SCRATCH_RELEASE(world, world->dying.stack);
    KIN_SCRATCH_RELEASE(world, world->dying.undecided);
    kin_map_free(world, &world->dying.unloaded_links);
    ++*world->layout.epoch;
    const kin_allocator allocator = world->memory.allocator;
    allocator.resize(allocator.context, world, sizeof *world, 0);
}
