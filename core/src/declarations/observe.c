/* Adding and removing observers. */
#include "storage/ageing.h"
#include "types/type_registry.h"
#include "world/world_state.h"

/* An observer's id is a serial number, shifted above the id of its type. */
enum {
    TYPE_BITS = 16
};
_Static_assert(KIN_MAX_TYPES < 1 << TYPE_BITS, "a type must fit in an observer's id");

kin_status kin_observe(kin_world *world, kin_type type, const kin_hooks *hooks, kin_observer *observer) {
    kin_typedef *observed = kin_typedef_of(world, type);
    if (!observed) return kin_fail_type(world, type, "a type");
    if (!hooks || hooks->copy_to || hooks->can_add) {
        return kin_fail(world, KIN_ERR_ARGUMENT, "an observer of %s takes hooks, but not copy_to or can_add",
                        kin_name_of(observed));
    }
    if (!KIN_RESERVE(world, observed->observers, 1) &&
        !(kin_storage_reclaim(world) && KIN_RESERVE(world, observed->observers, 1)))
        return KIN_ERR_NOMEM;
    kin_observer id = ++world->types.last_observer << TYPE_BITS | type;
    observed->observers.items[observed->observers.count++] = (kin_observer_entry){
        id, hooks->on_add, hooks->on_delete, hooks->on_load, hooks->on_unload, hooks->before_destroy, hooks->context};
    kin_hooks_refresh(world, observed);
    if (observer) *observer = id;
    return KIN_OK;
}

bool kin_unobserve(kin_world *world, kin_observer observer) {
    kin_typedef *type = kin_typedef_of(world, (kin_type)(observer & ((1U << TYPE_BITS) - 1)));
    for (size_t i = 0; type && i < type->observers.count; i++) {
        if (type->observers.items[i].id != observer) continue;
        type->observers.items[i] = (kin_observer_entry){0};
        /* Notes refer to observers by position, so the array cannot be compacted during an operation. */
        if (world->operation_depth) {
            world->types.observers_removed = true;
        } else {
            kin_observers_compact(type);
        }
        kin_hooks_refresh(world, type);
        return true;
    }
    return false;
}
