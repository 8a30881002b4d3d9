/*
 * Native loops. If a call such as grid:near stands directly in a generic `for`, no Lua code can see the iterator that
 * it returns. So the machine makes none: it lists the loop's items in its own memory, and steps through them itself.
 */
#ifndef KIN_SCALAR_VM_LOOPS_H
#define KIN_SCALAR_VM_LOOPS_H

#include "grids/grid_object.h"
#include "scalar/vm_edges.h"

typedef enum kin_vm_loop_kind {
    KIN_VM_LOOP_NEAR,
    KIN_VM_LOOP_WITHIN,
    KIN_VM_LOOP_EDGES
} kin_vm_loop_kind;

typedef struct kin_vm_link {
    kin_entity target;
    uint32_t record; /* KIN_NO_RECORD if the type has no fields */
} kin_vm_link;

/* The state of a native loop. */
typedef struct kin_vm_loop {
    kin_vm_loop_kind kind;
    uint32_t next, count;
    uint64_t memo_clock;        /* while the machine's is the same, no item can have died or been unlinked */
    const kin_lua_handle *type; /* these two are for KIN_VM_LOOP_EDGES */
    kin_entity holder;
    union {
        kin_grid_hit hit;
        kin_vm_link link;
    } items[];
} kin_vm_loop;

/*
 * Fills in a loop from a call's arguments, if `room` bytes are enough. Returns the size that the loop needs, or 0 to
 * leave the call to Lua. It neither allocates nor changes the arguments' values.
 */
typedef size_t (*kin_vm_loop_filler)(kin_vm *vm, kin_vm_value *const *arguments, int32_t count, kin_vm_loop *loop,
                                     size_t room);

size_t kin_vm_fill_near(kin_vm *vm, kin_vm_value *const *arguments, int32_t count, kin_vm_loop *loop, size_t room);
size_t kin_vm_fill_within(kin_vm *vm, kin_vm_value *const *arguments, int32_t count, kin_vm_loop *loop, size_t room);
size_t kin_vm_fill_edges(kin_vm *vm, kin_vm_value *const *arguments, int32_t count, kin_vm_loop *loop, size_t room);

/* Looks up one of the loop's links again. Returns false if it is gone. */
bool kin_vm_renew_link(const kin_vm *vm, const kin_vm_loop *loop, kin_vm_link *link);

/* Tests whether a call op with this callee can start a native loop. */
bool kin_vm_starts_loop(const kin_vm_op *op, uint32_t callee);

/*
 * Starts a native loop in the machine's memory, and sets `to` to what takes the place of its iterator function. `owner`
 * is the register that will hold that. Returns false if the call is for Lua, or the loop is too large.
 */
bool kin_vm_open_loop(kin_vm *vm, uint32_t callee, kin_vm_value *const *arguments, int32_t count,
                      const kin_vm_value *owner, kin_vm_value *to);

/* Does the work of a call op that kin_vm_starts_loop accepts. Returns false to leave the call to Lua. */
bool kin_vm_call_loop(kin_vm *vm, const kin_vm_op *op, uint32_t callee, kin_vm_value *arguments, int32_t count);

/* A native loop is held as a KIN_VM_OTHER with this `detail`. Its slot is 0 unless it lies in a userdata. */
enum {
    KIN_VM_NATIVE_LOOP = 1
};

static inline bool kin_vm_is_native_loop(const kin_vm_value *value) {
    return (uint32_t)value->info == kin_vm_info(KIN_VM_OTHER, KIN_VM_NATIVE_LOOP, 0);
}

/*
 * Puts the native loop's next values in the `wanted` registers from `to` on, and returns true. At the end it sets `to`
 * to nil. A walk's world is neither closed nor replaced by a load, so that needs no check.
 */
static inline bool kin_vm_step_native_loop(kin_vm *vm, const kin_vm_value *state, kin_vm_value *to, int32_t wanted) {
    kin_vm_loop *loop = (kin_vm_loop *)state->address;
    const bool is_current = loop->memo_clock == vm->memo_clock;
    while (loop->next < loop->count) {
        /* A loop with one variable still has a register for a second. */
        if (loop->kind == KIN_VM_LOOP_EDGES) {
            kin_vm_link *link = &loop->items[loop->next++].link;
            if (!is_current && !kin_vm_renew_link(vm, loop, link)) continue;
            kin_vm_set_integer(to, (int64_t)link->target);
            if (link->record == KIN_NO_RECORD)
                kin_vm_set_nil(&to[1]);
            else
                kin_vm_new_edge(vm, loop->type, loop->holder, link->target, link->record, 0, &to[1]);
        } else {
            const kin_grid_hit *hit = &loop->items[loop->next++].hit;
            if (!is_current && !kin_layout_alive(kin_layout_of(vm->world->core), hit->entity)) continue;
            kin_vm_set_integer(to, (int64_t)hit->entity);
            to[1].real = hit->distance_squared;
            to[1].info = loop->kind == KIN_VM_LOOP_NEAR ? KIN_VM_REAL : KIN_VM_NIL;
        }
        for (int32_t i = 2; i < wanted; i++)
            kin_vm_set_nil(&to[i]);
        vm->gain += KIN_VM_GAIN_FIELD;
        return true;
    }
    kin_vm_set_nil(to);
    return false;
}

/* Returns the ITERATED op that follows an ITERATE op. The ops between them do nothing for a loop's new variables. */
static inline kin_vm_op *kin_vm_iterated_op(kin_vm_op *op) {
    while (op->code != KIN_VM_ITERATED)
        op++;
    return op;
}

#endif
