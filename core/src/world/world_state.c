/* Reading and setting a world's own fields. */
#include "world/world_state.h"

#include "kin/unstable/object_owner.h"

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

bool kin_thread_safe_allocator(const kin_world *world, kin_allocator *allocator) {
    *allocator = world->desc.allocator;
    return world->desc.allocator_is_thread_safe && allocator->resize;
}

size_t kin_world_count(const kin_world *world) {
    return world->slots.alive_count;
}

size_t kin_world_bytes(const kin_world *world) {
    return kin_memory_bytes(world);
}
