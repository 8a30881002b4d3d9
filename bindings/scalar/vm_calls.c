/* Calls and returns. A Lua function's program runs in a frame of the machine, and any other callee outside it. */
#include "lua/time_limit.h"
#include "scalar/vm_loops.h"

/*
 * Classifying a new callee reads its bytecode, which takes microseconds. Once a call op has classified this many
 * callees, it leaves further unknown ones to Lua.
 */
enum {
    MAX_MISSES = 32
};

uint32_t kin_vm_known_callee(kin_vm *vm, int function) {
    lua_pushvalue(vm->L, function);
    (lua_rawget)(vm->L, vm->callees);
    return (uint32_t)lua_tointeger(vm->L, ++vm->top);
}

static uint32_t find_callee(kin_vm *vm, kin_vm_op *op, kin_vm_value *function) {
    const int slot = kin_vm_slot(function);
    uint32_t callee = kin_vm_known_callee(vm, slot);
    if (!callee && op->misses == MAX_MISSES) return KIN_VM_CALLEE_FOREIGN;
    if (!callee) {
        op->misses++;
        callee = kin_vm_learn_callee(vm->L, vm->cache, vm->pool, slot);
        /* Memos may hold this function without its callee number, so they must be read again. */
        vm->generation++;
        kin_vm_expire_memos(vm);
    }
    function->info = kin_vm_info(KIN_VM_FUNCTION, callee, slot);
    kin_vm_address(vm, function);
    return callee;
}

/*
 * Returns a function's callee number, or KIN_VM_CALLEE_FOREIGN for any other value. Whenever a value's `detail` holds a
 * callee number, its `address` is set too.
 */
static inline uint32_t callee_of(kin_vm *vm, kin_vm_op *op, kin_vm_value *function) {
    if (kin_vm_tag_of(function) != KIN_VM_FUNCTION) return KIN_VM_CALLEE_FOREIGN;
    return kin_vm_detail(function) ? kin_vm_detail(function) : find_callee(vm, op, function);
}

static const kin_vm_program *program_of(const kin_vm *vm, uint32_t callee) {
    return vm->cache->programs[callee - KIN_VM_FIRST_PROGRAM];
}

kin_vm_op *kin_vm_enter_metamethod(kin_vm *vm, kin_vm_op *op, kin_vm_value *handler, int32_t wanted,
                                   const kin_vm_value *const arguments[3]) {
    const uint32_t callee = callee_of(vm, op, handler);
    if (callee < KIN_VM_FIRST_PROGRAM) return NULL;
    kin_vm_value *copies = vm->frame->base + vm->frame->program->register_count;
    int32_t count = 0;
    kin_vm_copy(&copies[-1], handler);
    for (; count < 3 && arguments[count]; count++)
        kin_vm_copy(&copies[count], arguments[count]);
    return kin_vm_enter(vm, program_of(vm, callee), copies, count, kin_vm_register(vm, op->a), wanted);
}

/* Gives the current frame to a function that it tail-calls. Returns NULL if there is no room. */
static kin_vm_op *replace_frame(kin_vm *vm, kin_vm_op *op, const kin_vm_program *program, const kin_vm_value *arguments,
                                int32_t count) {
    const kin_vm_frame *frame = vm->frame;
    kin_vm_value *to = frame->arguments;
    if (kin_vm_frame_size(program, count) > vm->registers + KIN_VM_REGISTERS - to) return NULL;
    if (kin_lua_is_overdue(vm->world)) kin_vm_raise_overdue(vm, op);
    for (int32_t i = -1; i < count; i++)
        kin_vm_copy(&to[i], &arguments[i]);
    const int64_t gain = frame->gain;
    vm->frame--;
    kin_vm_op *first = kin_vm_enter(vm, program, to, count, frame->results, frame->wanted);
    vm->frame->gain = gain;
    return first;
}

/*
 * Enters a callee's program, and returns its first op, or NULL to leave the call to Lua. Work on real tables is slower
 * through the API than in Lua's interpreter, and a callee may do little else. So the cost of some calls is estimated,
 * and later calls are left to Lua if that would have cost less.
 */
static kin_vm_op *call_program(kin_vm *vm, kin_vm_op *op, const kin_vm_program *program, kin_vm_value *arguments,
                               int32_t count) {
    if (op->code == KIN_VM_TAIL_CALL) return replace_frame(vm, op, program, arguments, count);
    const uint16_t turn = op->call.turn++;
    if (turn == 0) op->call.balance = 0;
    if (turn <= KIN_VM_LAST_WEIGHED_TURN)
        op->call.is_left_to_lua = turn == KIN_VM_LAST_WEIGHED_TURN && op->call.balance < 0;
    if (op->call.is_left_to_lua) return NULL;
    kin_vm_op *first = kin_vm_enter(vm, program, arguments, count, kin_vm_register(vm, op->a), op->results);
    if (!first || turn < KIN_VM_FIRST_WEIGHED_TURN || turn >= KIN_VM_LAST_WEIGHED_TURN) return first;
    /*
     * Credit the machine with what leaving this call to Lua would cost: ending a path, a proxy for each frame, and
     * materialising the virtual arguments.
     */
    op->call.balance += KIN_VM_COST_PATH_END + KIN_VM_COST_CALL * (vm->frame - vm->frames);
    for (int32_t i = 0; i < count; i++)
        if (kin_vm_virtual(&arguments[i]) || kin_vm_tag_of(&arguments[i]) >= KIN_VM_REF)
            op->call.balance += KIN_VM_GAIN_TABLE;
    vm->frame->gain = kin_vm_total_gain(vm) | 1;
    return first;
}

/*
 * If the callee has a __call function, puts that in the callee's place and makes the callee the first argument. Returns
 * the new count of arguments.
 */
static int32_t insert_call_handler(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    const kin_vm_frame *frame = vm->frame;
    const kin_vm_value *handler = kin_vm_metafield(vm, &arguments[-1], KIN_VM_WORD_CALL);
    if (!handler || kin_vm_tag_of(handler) != KIN_VM_FUNCTION ||
        arguments + count >= frame->arguments + kin_vm_frame_size(frame->program, frame->argument_count))
        return count;
    for (int32_t i = count; i >= 0; i--)
        kin_vm_copy(&arguments[i], &arguments[i - 1]);
    kin_vm_copy(&arguments[-1], handler);
    return count + 1;
}

/*
 * Calls the function in arguments[-1], and has `op->results` results put in the registers from `op->a` on. Returns the
 * op to go on with.
 */
static inline kin_vm_op *call(kin_vm *vm, kin_vm_op *op, kin_vm_value *arguments, int32_t count) {
    kin_vm_value *to = kin_vm_register(vm, op->a);
    if (kin_vm_tag_of(&arguments[-1]) != KIN_VM_FUNCTION) count = insert_call_handler(vm, arguments, count);
    const uint32_t callee = callee_of(vm, op, &arguments[-1]);
    if (kin_vm_ends_with_many(arguments, count)) {
        kin_vm_call_foreign(vm, op, arguments, count);
        return op + 1;
    }
    if (callee >= KIN_VM_FIRST_PROGRAM) {
        kin_vm_op *first = call_program(vm, op, program_of(vm, callee), arguments, count);
        if (first) return first;
    } else if (callee < KIN_VM_CALLEE_C && kin_vm_builtins[callee]) {
        const int32_t results = kin_vm_builtins[callee](vm, arguments, count);
        if (results != KIN_VM_DECLINED) {
            vm->gain += KIN_VM_GAIN_BUILTIN;
            kin_vm_deliver(vm, to, op->results, arguments - 1, results);
            return op + 1;
        }
    } else if (kin_vm_starts_loop(op, callee) && kin_vm_call_loop(vm, op, callee, arguments, count)) {
        vm->gain += KIN_VM_GAIN_TABLE;
        return op + 1;
    }
    (callee == KIN_VM_CALLEE_C ? kin_vm_call_c : kin_vm_call_foreign)(vm, op, arguments, count);
    return op + 1;
}

kin_vm_op *kin_vm_call(kin_vm *vm, kin_vm_op *op) {
    kin_vm_begin_op(vm);
    kin_vm_value *arguments = kin_vm_register(vm, op->b);
    if (KIN_LUAJIT) kin_vm_copy(&arguments[-1], kin_vm_register(vm, op->a));
    return call(vm, op, arguments, op->count == KIN_ALL_VALUES ? (int32_t)(vm->values_end - arguments) : op->count);
}

kin_vm_op *kin_vm_iterate(kin_vm *vm, kin_vm_op *op) {
    kin_vm_begin_op(vm);
    kin_vm_value *loop = kin_vm_register(vm, op->b), *to = kin_vm_register(vm, op->a);
    if (kin_vm_is_native_loop(loop)) {
        kin_vm_step_native_loop(vm, loop, to, op->results);
        return op + 1;
    }
    /* The iterator stays in loop[0], where callee_of stores its callee number, so that is looked up once per loop. */
    const bool steps_ipairs = callee_of(vm, op, loop) == 1 + KIN_BUILTIN_IPAIRS_STEP;
    if (steps_ipairs && op->results == 2 && kin_vm_tag_of(&loop[1]) == KIN_VM_VIRTUAL) {
        const kin_vm_table *table = kin_vm_virtual(&loop[1]);
        int64_t last;
        if (table && kin_vm_to_integer(&loop[2], &last) && (uint64_t)last < (uint64_t)table->item_count) {
            kin_vm_set_integer(to, last + 1);
            kin_vm_copy(&to[1], &table->items[last]);
            return op + 1;
        }
    }
    for (int i = 0; i < 3; i++)
        kin_vm_copy(&to[i], &loop[i]);
    return call(vm, op, to + 1, 2);
}

kin_vm_op *kin_vm_return(kin_vm *vm, kin_vm_op *op) {
    kin_vm_value *values = kin_vm_register(vm, op->b);
    const int32_t count = op->count == KIN_ALL_VALUES ? (int32_t)(vm->values_end - values) : op->count;
    const int32_t wanted = vm->frame->wanted == KIN_VM_BRANCH ? 1 : vm->frame->wanted;
    const bool spreads = kin_vm_ends_with_many(values, count) && count <= wanted;
    if (spreads) kin_vm_begin_op(vm);
    const kin_vm_frame *frame = vm->frame--;
    if (frame->gain) vm->frame->op->call.balance += kin_vm_total_gain(vm) - frame->gain;
    kin_vm_value outcome, *to = frame->wanted == KIN_VM_BRANCH ? &outcome : frame->results;
    kin_vm_deliver(vm, to, wanted, values, count);
    if (spreads) kin_vm_spread_many(vm, &to[count - 1], wanted - count + 1);
    return to == &outcome ? kin_vm_branch(vm->frame->op, kin_vm_is_true(to)) : vm->frame->op + 1;
}

kin_vm_op *kin_vm_vararg(kin_vm *vm, kin_vm_op *op) {
    const kin_vm_frame *frame = vm->frame;
    const int32_t named = frame->program->parameter_count;
    kin_vm_value *to = kin_vm_register(vm, op->a);
    const int32_t count = frame->argument_count > named ? frame->argument_count - named : 0;
    kin_vm_deliver(vm, to, op->results, frame->arguments + named, count);
    return op + 1;
}
