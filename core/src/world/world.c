/* A world's life, from its making to its freeing. */
#include "world/world.h"

#include "kin/unstable/object_owner.h"
#include "storage/blocks.h"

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
    made->memory = (kin_memory){.allocator = allocator, .limit = chosen.memory_limit, .bytes = sizeof *made};
    made->doomed.swept.scratch = true;
    made->threads = chosen.threads;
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
    kin_slots_free(world);
    kin_types_free(world);
    kin_journal_free(world);
    KIN_SCRATCH_RELEASE(world, world->edits);
    KIN_SCRATCH_RELEASE(world, world->doomed.queue);
    KIN_SCRATCH_RELEASE(world, world->doomed.stack);
    ++*world->layout.epoch;
    const kin_allocator allocator = world->memory.allocator;
    allocator.resize(allocator.context, world, sizeof *world, 0);
}

void kin_world_set_object_ops(kin_world *world, const kin_object_ops *ops) {
    if (!world->owns_object) world->objects = ops ? *ops : (kin_object_ops){0};
}

void kin_world_set_object_owner(kin_world *world, const kin_object_ops *ops,
                                bool (*owns)(void *context, kin_object object)) {
    world->objects = *ops;
    world->owns_object = owns;
}

void kin_world_move_epoch(kin_world *world, uint64_t *cell) {
    *cell = ++*world->layout.epoch;
    world->layout.epoch = cell;
}

void kin_await(kin_world *world, kin_type type, kin_access access) {
    if (world->layout.guard & KIN_GUARD_JOBS) world->await(world, type, access);
}

size_t kin_world_count(const kin_world *world) {
    return world->slots.alive_count;
}

size_t kin_world_bytes(const kin_world *world) {
    return kin_memory_bytes(world);
}

/* Undoing needs the empty blocks and lists, but an operation that has called a hook undoes nothing from before it. */
bool kin_reclaim(kin_world *world) {
    if (world->operation_depth != world->journal.hook_caller || kin_begin_change(world) != KIN_OK) return false;
    size_t before = world->memory.bytes;
    kin_storage_trim(world);
    return world->memory.bytes < before;
}

void kin_world_trim(kin_world *world) {
    kin_reclaim(world);
}
