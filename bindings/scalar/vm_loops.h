/*
 * Native loops. If a call such as grid:near stands directly in a generic `for`, no Lua code can see the iterator that
 * it returns. So the machine makes none: it lists the loop's items in its own memory, and steps through them itself.
 */
#ifndef KIN_SCALAR_VM_LOOPS_H
#define KIN_SCALAR_VM_LOOPS_H

#include "grids/grid_object.h"
#include "scalar/vm_ops.h"

typedef enum kin_vm_loop_kind {
    KIN_VM_LOOP_NEAR,
    KIN_VM_LOOP_WITHIN
} kin_vm_loop_kind;

/* The state of a native loop. Its items follow it in memory. */
typedef struct kin_vm_loop {
    kin_vm_loop_kind kind;
    uint32_t next, count;
    kin_grid_hit hits[];
} kin_vm_loop;

/*
 * Fills in a loop from a call's arguments, if `room` bytes are enough. Returns the size that the loop needs, or 0 to
 * leave the call to Lua. It neither allocates nor changes the arguments' values.
 */
typedef size_t (*kin_vm_loop_filler)(kin_vm *vm, kin_vm_value *const *arguments, int32_t count, kin_vm_loop *loop,
                                     size_t room);

size_t kin_vm_fill_near(kin_vm *vm, kin_vm_value *const *arguments, int32_t count, kin_vm_loop *loop, size_t room);
size_t kin_vm_fill_within(kin_vm *vm, kin_vm_value *const *arguments, int32_t count, kin_vm_loop *loop, size_t room);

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
    const kin_layout *layout = kin_layout_of(vm->world->core);
    while (loop->next < loop->count) {
        const kin_grid_hit *hit = &loop->hits[loop->next++];
        if (!kin_layout_alive(layout, hit->entity)) continue;
        kin_vm_set_integer(to, (int64_t)hit->entity);
        /* A loop with one variable still has a register for a second. */
        if (loop->kind == KIN_VM_LOOP_NEAR)
            kin_vm_set_real(&to[1], hit->distance_squared);
        else
            kin_vm_set_nil(&to[1]);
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
