/* Maintaining a type's observers, and the `hooked` bits that let operations skip types without hooks. */
#include "kin/unstable/declaring.h"
#include "types/type_registry.h"
#include "world/world_state.h"

static uint32_t hook_bits(kin_hook on_add, kin_hook on_delete) {
    return (on_add ? KIN_HOOKED_ADD : 0U) | (on_delete ? KIN_HOOKED_DELETE : 0U);
}

static uint32_t own_bits(const kin_typedef *type) {
    if (!type || type->withdrawn) return 0;
    uint32_t bits = hook_bits(type->schema->hooks.on_add, type->schema->hooks.on_delete);
    if (type->schema->hooks.can_add) bits |= KIN_HOOKED_CAN_ADD;
    if (type->schema->prefab) bits |= KIN_HOOKED_PREFAB;
    for (size_t i = 0; i < type->observers.count; i++)
        bits |= hook_bits(type->observers.items[i].on_add, type->observers.items[i].on_delete);
    return bits;
}

static void set_hooked(kin_world *world, kin_typedef *type, uint32_t bits) {
    uint32_t *counts = world->types.hooked_counts;
    world->layout.hooked = 0;
    for (uint32_t i = 0; i < sizeof world->types.hooked_counts / sizeof *counts; i++) {
        counts[i] = counts[i] - (type->store.hooked >> i & 1) + (bits >> i & 1);
        if (counts[i] > 0) world->layout.hooked |= 1U << i;
    }
    type->store.hooked = bits;
}

static void refresh_before_destroy(kin_world *world, kin_typedef *type) {
    bool has_hook = !type->withdrawn && type->schema->hooks.before_destroy;
    for (size_t i = 0; i < type->observers.count && !has_hook; i++)
        has_hook = type->observers.items[i].before_destroy != NULL;
    world->types.before_destroy_count = world->types.before_destroy_count - type->has_before_destroy + has_hook;
    type->has_before_destroy = has_hook;
}

void kin_hooks_refresh(kin_world *world, kin_typedef *type) {
    world->types.revision++;
    refresh_before_destroy(world, type);
    kin_typedef *inverse = type->rules.inverse;
    uint32_t bits = own_bits(type) | own_bits(inverse);
    set_hooked(world, type, bits);
    if (inverse) set_hooked(world, inverse, bits);
}

void kin_type_drop_hooks(kin_world *world, kin_type type) {
    kin_typedef *found = kin_typedef_of(world, type);
    if (!found || !found->schema->scripted) return;
    found->schema->hooks = (kin_hooks){.context = found->schema->hooks.context};
    kin_hooks_refresh(world, found);
}

void kin_observers_compact(kin_typedef *type) {
    size_t kept = 0;
    for (size_t i = 0; i < type->observers.count; i++)
        if (type->observers.items[i].id) type->observers.items[kept++] = type->observers.items[i];
    type->observers.count = kept;
}

void kin_observers_sweep(kin_world *world) {
    if (!world->types.observers_removed) return;
    world->types.observers_removed = false;
    for (kin_type id = 1; id <= world->layout.type_count; id++)
        kin_observers_compact((kin_typedef *)world->layout.stores[id]);
}

void kin_observers_drop(kin_world *world, kin_typedef *type) {
    type->observers.count = 0;
    kin_hooks_refresh(world, type);
}
