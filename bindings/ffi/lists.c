/* The methods of cdata list and buffer views. The caller must have checked that the list or buffer exists. */
#include "ffi/ffi.h"
#include "kin/buffer.h"
#include "kin/link.h"
#include "lua/world_object.h"

#define NO_ANSWER (-1.0)

/* Returns the view's world, or NULL if the view is invalid or jobs forbid the call. A worker may only read. */
static kin_lua_world *world_for(const kin_ffi_ref *view, int call) {
    if (view->stamp != view->anchor->epoch.stamp && !kin_ffi_still_valid(view)) return NULL;
    kin_lua_world *world = view->anchor->world;
    return !*world->access.guard || (world->guest && call < KIN_FFI_CLEAR) ? world : NULL;
}

static double remove_target(kin_world *core, kin_entity entity, kin_type type, kin_entity target, bool swap) {
    kin_status status = kin_link_remove(core, entity, type, target, swap ? KIN_LINK_SWAP : 0);
    return status == KIN_OK ? (double)(int64_t)target : status == KIN_MISSING ? 0 : NO_ANSWER;
}

/*
 * Does the list operation `call`. Returns the position or target that it found, added or removed, 0 if there is none,
 * or -1 to decline.
 */
double kin_ffi_list_call(const void *view, int call, double argument) {
    const kin_ffi_ref *list = view;
    const kin_lua_world *world = world_for(list, call);
    if (!world) return NO_ANSWER;
    kin_world *core = world->core;
    kin_entity entity = (kin_entity)(int64_t)list->entity, target;
    kin_type type = kin_ffi_type_of(list);
    if (call >= KIN_FFI_CLEAR && kin_layout_of(core)->stores[type]->hooked) return NO_ANSWER;
    if (call == KIN_FFI_CLEAR) return kin_link_clear(core, entity, type) == KIN_OK ? 0 : NO_ANSWER;

    const kin_list *stored = *kin_block_list(list->block, kin_slot(entity));
    if (call == KIN_FFI_COPY)
        return stored->count == argument && kin_ffi_fill_staged(world, stored->items, stored->end) ? 0 : NO_ANSWER;
    if (call == KIN_FFI_AT || call == KIN_FFI_REMOVE_ORDERED_AT || call == KIN_FFI_REMOVE_SWAP_AT) {
        if (!kin_ffi_is_position(argument, stored->count)) return NO_ANSWER;
        target = kin_link_at(core, entity, type, (size_t)argument - 1);
        if (call == KIN_FFI_AT) return (double)(int64_t)target;
        return remove_target(core, entity, type, target, call == KIN_FFI_REMOVE_SWAP_AT);
    }
    if (!kin_ffi_to_entity(argument, &target) || !target) return NO_ANSWER;
    if (call == KIN_FFI_INDEX_OF) {
        size_t index;
        return kin_link_find(core, entity, type, target, &index) ? (double)index + 1 : 0;
    }
    if (call != KIN_FFI_APPEND) return remove_target(core, entity, type, target, call == KIN_FFI_REMOVE_SWAP);
    if (kin_entity_status(core, target) != KIN_OK || kin_ffi_links_hold_objects(kin_layout_of(core)->stores[type]))
        return NO_ANSWER;
    kin_status status = kin_link_add(core, entity, type, target, 0);
    return status == KIN_OK ? argument : status == KIN_EXISTS ? 0 : NO_ANSWER;
}

/* For KIN_FFI_APPEND and KIN_FFI_INSERT, the new record is the staged table. */
int kin_ffi_buffer_call(const void *view, int call, double position) {
    const kin_ffi_ref *buffer = view;
    kin_lua_world *world = world_for(buffer, call);
    if (!world) return KIN_FFI_DECLINED;
    kin_entity entity = (kin_entity)(int64_t)buffer->entity;
    kin_type type = kin_ffi_type_of(buffer);
    size_t length = (*kin_block_buffer(buffer->block, kin_slot(entity)))->count;
    if (call == KIN_FFI_APPEND) return kin_ffi_insert_staged(world, entity, type, length);
    if (call != KIN_FFI_CLEAR && !kin_ffi_is_position(position, length + (call == KIN_FFI_INSERT)))
        return KIN_FFI_DECLINED;
    if (call == KIN_FFI_INSERT) return kin_ffi_insert_staged(world, entity, type, (size_t)position - 1);
    kin_status status = call == KIN_FFI_CLEAR ? kin_buffer_clear(world->core, entity, type)
                                              : kin_buffer_remove(world->core, entity, type, (size_t)position - 1,
                                                                  call == KIN_FFI_REMOVE_SWAP_AT);
    return status == KIN_OK ? KIN_FFI_OK : KIN_FFI_DECLINED;
}
