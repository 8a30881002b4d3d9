/*
 * Virtual edge refs. Like a real one, a KIN_VM_EDGE names a pair of entities and not a record. The two ids have 92
 * bits, which fill the value's `entity` and most of its `slot`, so it becomes a KIN_VM_USERDATA when it is
 * materialised. The rest of `slot` selects one of the machine's `edge_hints`, which saves looking the pair up.
 */
#ifndef KIN_SCALAR_VM_EDGES_H
#define KIN_SCALAR_VM_EDGES_H

#include "lua/edge_refs.h"
#include "scalar/vm_ops.h"

enum {
    KIN_VM_ID_BITS = KIN_SLOT_BITS + KIN_VERSION_BITS,
    KIN_VM_TARGET_LOW_BITS = 64 - KIN_VM_ID_BITS,
    KIN_VM_HINT_SHIFT = KIN_VM_SLOT_SHIFT + KIN_VM_ID_BITS - KIN_VM_TARGET_LOW_BITS
};

_Static_assert(KIN_VM_EDGE_HINTS == 1 << (63 - KIN_VM_HINT_SHIFT), "the top bit of `info` keeps the slot negative");

static inline kin_entity kin_vm_edge_holder(const kin_vm_value *edge) {
    return edge->entity & (KIN_ENTITY_LIMIT - 1);
}

static inline kin_entity kin_vm_edge_target(const kin_vm_value *edge) {
    const uint64_t high = (edge->info & ((UINT64_C(1) << KIN_VM_HINT_SHIFT) - 1)) >> KIN_VM_SLOT_SHIFT;
    return high << KIN_VM_TARGET_LOW_BITS | edge->entity >> KIN_VM_ID_BITS;
}

static inline kin_vm_edge_hint *kin_vm_hint_of(kin_vm *vm, const kin_vm_value *edge) {
    return &vm->edge_hints[edge->info >> KIN_VM_HINT_SHIFT & (KIN_VM_EDGE_HINTS - 1)];
}

/* Makes a ref to a link whose record has this number. `flags` are KIN_VM_READ_ONLY and KIN_VM_FROM_TERM. */
static inline void kin_vm_new_edge(kin_vm *vm, const kin_lua_handle *type, kin_entity holder, kin_entity target,
                                   uint32_t record, uint32_t flags, kin_vm_value *to) {
    const uint64_t hint = vm->ref_serial++ % KIN_VM_EDGE_HINTS;
    vm->gain += KIN_VM_GAIN_FIELD;
    to->entity = target << KIN_VM_ID_BITS | holder;
    to->info = kin_vm_info(KIN_VM_EDGE, type->type, (int)(target >> KIN_VM_TARGET_LOW_BITS)) | flags |
               (KIN_VM_EDGE_HINTS + hint) << KIN_VM_HINT_SHIFT;
    vm->edge_hints[hint] = (kin_vm_edge_hint){*to, vm->memo_clock, record};
}

/* Looks up an edge's record, and renews its hint. Returns KIN_NO_RECORD if the link is gone. */
uint32_t kin_vm_look_up_edge(kin_vm *vm, const kin_store *store, const kin_vm_value *edge);

/*
 * Returns the number of an edge's record. `store` is that of its type, and has a pool. Returns KIN_NO_RECORD if the
 * link is gone, or if `access` needs more checks. The caller checks KIN_VM_READ_ONLY.
 */
static inline uint32_t kin_vm_edge_record(kin_vm *vm, const kin_store *store, const kin_vm_value *edge,
                                          kin_access access) {
    const kin_vm_edge_hint *hint = kin_vm_hint_of(vm, edge);
    if (!kin_lua_can_access_records(vm->world, kin_vm_detail(edge), access) &&
        !(edge->info & KIN_VM_FROM_TERM && vm->world->access.task))
        return KIN_NO_RECORD;
    if (hint->memo_clock == vm->memo_clock && hint->edge.entity == edge->entity && hint->edge.info == edge->info)
        return hint->record;
    return kin_vm_look_up_edge(vm, store, edge);
}

/* Returns the cache's entry for the edge's field that `key` names, or NULL unless that is a cached scalar field. */
kin_lua_cached *kin_vm_edge_field(kin_vm *vm, const kin_vm_value *edge, kin_vm_value *key);

/* These read and write an edge's field. They return false to leave that to Lua. */
bool kin_vm_edge_get(kin_vm *vm, const kin_vm_value *edge, kin_vm_value *key, kin_vm_value *to);
bool kin_vm_edge_set(kin_vm *vm, const kin_vm_value *edge, kin_vm_value *key, kin_vm_value *value);

/* The builtins for world:edge and world:relate. */
int32_t kin_vm_world_edge(kin_vm *vm, kin_vm_value *arguments, int32_t count);
int32_t kin_vm_world_relate(kin_vm *vm, kin_vm_value *arguments, int32_t count);

#endif
