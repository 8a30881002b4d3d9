/* Observers, and the `hooked` bits that make an absent hook cost nothing. */
#include "world/world.h"

/* An observer's id is a serial number above its type. */
enum {
    TYPE_BITS = 16
};
_Static_assert(KIN_MAX_TYPES < 1 << TYPE_BITS, "a type must fit in an observer's id");

static uint32_t hook_bits(kin_hook on_add, kin_hook on_delete) {
    return (on_add ? KIN_HOOKED_ADD : 0U) | (on_delete ? KIN_HOOKED_DELETE : 0U);
}

static uint32_t own_bits(const kin_typedef *type) {
    if (!type || type->withdrawn) return 0;
    uint32_t bits = hook_bits(type->schema->hooks.on_add, type->schema->hooks.on_delete);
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

void kin_hooks_refresh(kin_world *world, kin_typedef *type) {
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

static void sweep(kin_typedef *type) {
    size_t kept = 0;
    for (size_t i = 0; i < type->observers.count; i++)
        if (type->observers.items[i].id) type->observers.items[kept++] = type->observers.items[i];
    type->observers.count = kept;
}

void kin_observers_sweep(kin_world *world) {
    if (!world->types.observers_removed) return;
    world->types.observers_removed = false;
    for (kin_type id = 1; id <= world->layout.type_count; id++)
        sweep((kin_typedef *)world->layout.stores[id]);
}

void kin_observers_drop(kin_world *world, kin_typedef *type) {
    type->observers.count = 0;
    kin_hooks_refresh(world, type);
}

kin_status kin_observe(kin_world *world, kin_type type, const kin_hooks *hooks, kin_observer *observer) {
    kin_typedef *observed = kin_typedef_of(world, type);
    if (!observed) return kin_fail_type(world, type, "a type");
    if (!hooks || hooks->copy_to) {
        return kin_fail(world, KIN_ERR_ARGUMENT, "an observer of %s takes hooks, but not copy_to",
                        kin_name_of(observed));
    }
    if (!KIN_RESERVE(world, observed->observers, 1) &&
        !(kin_reclaim(world) && KIN_RESERVE(world, observed->observers, 1)))
        return KIN_ERR_NOMEM;
    kin_observer id = ++world->types.last_observer << TYPE_BITS | type;
    observed->observers.items[observed->observers.count++] =
        (kin_observer_entry){id, hooks->on_add, hooks->on_delete, hooks->on_load, hooks->on_unload, hooks->context};
    kin_hooks_refresh(world, observed);
    if (observer) *observer = id;
    return KIN_OK;
}

bool kin_unobserve(kin_world *world, kin_observer observer) {
    kin_typedef *type = kin_typedef_of(world, (kin_type)(observer & ((1U << TYPE_BITS) - 1)));
    for (size_t i = 0; type && i < type->observers.count; i++) {
        if (type->observers.items[i].id != observer) continue;
        type->observers.items[i] = (kin_observer_entry){0};
        /* The notes of an operation count observers by position. */
        if (world->operation_depth) {
            world->types.observers_removed = true;
        } else {
            sweep(type);
        }
        kin_hooks_refresh(world, type);
        return true;
    }
    return false;
}
