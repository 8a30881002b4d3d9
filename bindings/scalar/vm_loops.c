/* Starts native loops (vm_loops.h), and manages their memory. */
#include "scalar/vm_loops.h"

enum {
    MAX_ARGUMENTS = 8
};

static kin_vm_loop_filler filler_of(uint32_t callee) {
    switch (callee) {
    case KIN_VM_CALLEE_NEAR: return kin_vm_fill_near;
    case KIN_VM_CALLEE_WITHIN: return kin_vm_fill_within;
    case KIN_VM_CALLEE_EDGES: return kin_vm_fill_edges;
    default: return NULL;
    }
}

bool kin_vm_starts_loop(const kin_vm_op *op, uint32_t callee) {
    if (op->code != KIN_VM_CALL || op->results < 3 || !filler_of(callee)) return false;
    const kin_vm_op *next = op + 1;
    while (next->code == KIN_VM_LOAD_CAPTURED || next->code == KIN_VM_CLOSING || next->code == KIN_VM_JUMP)
        next = next->code == KIN_VM_JUMP ? kin_vm_jump((kin_vm_op *)next) : next + 1;
    return next->code == KIN_VM_ITERATE && next->b == op->a;
}

/*
 * Nothing tells the machine when a loop is left by `break`, `goto` or `return`. But an inner loop always lies in a
 * higher register than those around it, so starting a loop ends all that were in its register or above.
 */
static size_t fill_own_memory(kin_vm *vm, uint32_t callee, kin_vm_value *const *arguments, int32_t count,
                              const kin_vm_value *owner, kin_vm_value *to) {
    while (vm->loop_count > 0 && vm->loops[vm->loop_count - 1].owner >= owner)
        vm->loop_count--;
    const size_t start = vm->loop_count > 0 ? vm->loops[vm->loop_count - 1].end : 0;
    const size_t room = vm->loop_count < KIN_VM_LOOPS ? sizeof vm->loop_memory - start : 0;
    kin_vm_loop *loop = (kin_vm_loop *)(void *)((char *)vm->loop_memory + start);
    const size_t size = filler_of(callee)(vm, arguments, count, loop, room);
    if (!size || size > room) return size;
    vm->loops[vm->loop_count].owner = owner;
    vm->loops[vm->loop_count++].end = start + (size + 7) / 8 * 8;
    to->address = loop;
    to->info = kin_vm_info(KIN_VM_OTHER, KIN_VM_NATIVE_LOOP, 0);
    return size;
}

bool kin_vm_open_loop(kin_vm *vm, uint32_t callee, kin_vm_value *const *arguments, int32_t count,
                      const kin_vm_value *owner, kin_vm_value *to) {
    kin_vm_set_nil(to);
    fill_own_memory(vm, callee, arguments, count, owner, to);
    return !kin_vm_is_nil(to);
}

bool kin_vm_call_loop(kin_vm *vm, const kin_vm_op *op, uint32_t callee, kin_vm_value *arguments, int32_t count) {
    kin_vm_value *operands[MAX_ARGUMENTS], state = {0}, *to = kin_vm_register(vm, op->a);
    if (count > MAX_ARGUMENTS) return false;
    for (int32_t i = 0; i < count; i++)
        operands[i] = &arguments[i];
    const size_t size = fill_own_memory(vm, callee, operands, count, to, &state);
    if (size && kin_vm_is_nil(&state)) {
        /* A finalizer that runs here may make the loop larger still, and the call is then left to Lua. */
        kin_vm_loop *loop = lua_newuserdatauv(vm->L, size, 0);
        kin_vm_expire_memos(vm);
        state = (kin_vm_value){.address = loop, .info = kin_vm_info(KIN_VM_OTHER, KIN_VM_NATIVE_LOOP, ++vm->top)};
        const size_t needed = filler_of(callee)(vm, operands, count, loop, size);
        if (!needed || needed > size) return false;
    }
    if (size) kin_vm_deliver(vm, to, op->results, &state, 1);
    return size > 0;
}
