/* The machine's loop. It does the usual case of each op itself, and leaves the others to the functions of vm_ops.h. */
#include "lua/cached_access.h"
#include "lua/time_limit.h"
#include "scalar/vm_path.h"

#include <math.h>

#define REGISTER(member) kin_vm_at(base, op->member)
#define OPERAND(member) kin_vm_at(op->member < 0 ? (void *)op : (void *)base, op->member)

/* Leaves the op to a function, which may enter or leave a frame. */
#define DELEGATE(function)                                                                                             \
    {                                                                                                                  \
        vm->frame->op = op;                                                                                            \
        op = function(vm, op);                                                                                         \
        base = vm->frame->base;                                                                                        \
        continue;                                                                                                      \
    }

/* Expands to the three cases of an arithmetic operator. */
#define ARITHMETIC(name, operator)                                                                                     \
    case KIN_VM_##name##_NUMBER:                                                                                       \
        if (!kin_vm_is_real(REGISTER(b))) goto any_##name;                                                             \
        kin_vm_set_real(REGISTER(a), REGISTER(b)->real operator op->source.real);                                      \
        op++;                                                                                                          \
        continue;                                                                                                      \
    case KIN_VM_##name##_REGISTERS:                                                                                    \
        if (!kin_vm_is_real(REGISTER(b)) || !kin_vm_is_real(REGISTER(c))) goto any_##name;                             \
        kin_vm_set_real(REGISTER(a), REGISTER(b)->real operator REGISTER(c)->real);                                    \
        op++;                                                                                                          \
        continue;                                                                                                      \
    case KIN_VM_##name:                                                                                                \
        any_##name : {                                                                                                 \
            if (!kin_vm_calculate_simply(KIN_CODE_##name, OPERAND(b), OPERAND(c), REGISTER(a)))                        \
                DELEGATE(kin_vm_arithmetic)                                                                            \
            op++;                                                                                                      \
            continue;                                                                                                  \
        }

/*
 * Compares `b` and `c` and branches. Leaves the op to the function `otherwise` if either is not a number, or if a float
 * is compared with an integer that is too large to convert to a float exactly.
 */
#define COMPARISON(operator, otherwise)                                                                                \
    {                                                                                                                  \
        if (kin_vm_is_real(b) && kin_vm_is_real(c))                                                                    \
            op = kin_vm_branch(op, b->real operator c->real);                                                          \
        else if (kin_vm_is_integer(b) && kin_vm_is_integer(c))                                                         \
            op = kin_vm_branch(op, b->integer operator c->integer);                                                    \
        else if (kin_vm_is_exact_real(b) && kin_vm_is_exact_real(c))                                                   \
            op = kin_vm_branch(op, kin_vm_to_real(b) operator kin_vm_to_real(c));                                      \
        else                                                                                                           \
            DELEGATE(otherwise)                                                                                        \
        continue;                                                                                                      \
    }

#define ORDER(name, operator)                                                                                          \
    case KIN_VM_##name##_NUMBER:                                                                                       \
        if (!kin_vm_is_real(REGISTER(b))) goto any_##name;                                                             \
        op = kin_vm_branch(op, REGISTER(b)->real operator op->source.real);                                            \
        continue;                                                                                                      \
    case KIN_VM_##name##_REGISTERS:                                                                                    \
        if (!kin_vm_is_real(REGISTER(b)) || !kin_vm_is_real(REGISTER(c))) goto any_##name;                             \
        op = kin_vm_branch(op, REGISTER(b)->real operator REGISTER(c)->real);                                          \
        continue;                                                                                                      \
    case KIN_VM_##name:                                                                                                \
        any_##name : {                                                                                                 \
            const kin_vm_value *b = OPERAND(b), *c = OPERAND(c);                                                       \
            COMPARISON(operator, kin_vm_order)                                                                         \
        }

/* Reads a field of a real table, and returns false if it is nil there. */
static inline bool get_own_field(kin_vm *vm, kin_vm_op *op, const kin_vm_value *table, kin_vm_value *to) {
    kin_vm_value value = {0};
    kin_vm_get_field(vm, &op->own, table, kin_vm_at(op, op->c), op->bucket, &value);
    if (!kin_vm_is_nil(&value)) kin_vm_copy(to, &value);
    return !kin_vm_is_nil(&value);
}

/* Reads an item of a real table, and returns false if it is nil there. */
static inline bool get_own_item(kin_vm *vm, const kin_vm_value *table, int64_t index, kin_vm_value *to) {
    const int type = lua_rawgeti(vm->L, kin_vm_slot(table), index);
    if (type != LUA_TNIL) kin_vm_read_slot(vm->L, vm->top + 1, type, to);
    vm->top++;
    return type != LUA_TNIL;
}

/* Sets a field of a virtual table. Returns false if kin_vm_set has to handle the assignment. */
static inline bool set_virtual_field(kin_vm_table *table, const kin_vm_value *key, const kin_vm_value *value) {
    if (table->slot || kin_vm_is_nil(value)) return false;
    kin_vm_value *field = kin_vm_find_field(table, key->address);
    if (field) kin_vm_copy(field, value);
    return field || (kin_vm_is_nil(&table->metatable) && kin_vm_add_field(table, key, value));
}

static inline void *ref_cell(kin_vm *vm, kin_vm_op *op, const kin_vm_value *ref, kin_access access) {
    vm->gain += KIN_VM_GAIN_FIELD;
    return op->field.owner == kin_vm_detail(ref) ? kin_lua_cached_cell(&op->field, ref->entity, access) : NULL;
}

static inline kin_vm_op *jump_back(kin_vm *vm, kin_vm_op *op) {
    if (kin_lua_is_overdue(vm->world)) kin_vm_raise_overdue(vm, op);
    return kin_vm_jump(op);
}

/*
 * Enters a callee whose program is known, and returns its first op. Returns NULL if there is no room, or if
 * call_program (vm_calls.c) is still estimating whether Lua would run this call faster, or has found that it would.
 */
static inline kin_vm_op *enter_known(kin_vm *vm, kin_vm_op *op, kin_vm_value *function, kin_vm_value *arguments) {
    if (op->call.turn <= KIN_VM_LAST_WEIGHED_TURN || op->call.is_left_to_lua) return NULL;
    op->call.turn++;
    if (KIN_LUAJIT) kin_vm_copy(&arguments[-1], function);
    return kin_vm_enter(vm, vm->cache->programs[kin_vm_detail(function) - KIN_VM_FIRST_PROGRAM], arguments, op->count,
                        function, op->results);
}

/* Runs a builtin, or calls a plain C function. Returns false for any other callee, or if the builtin declines. */
static inline bool call_known(kin_vm *vm, kin_vm_op *op, kin_vm_value *function, kin_vm_value *arguments) {
    const uint32_t callee = kin_vm_detail(function);
    if (KIN_LUAJIT) kin_vm_copy(&arguments[-1], function);
    if (callee == KIN_VM_CALLEE_C) {
        kin_vm_call_c(vm, op, arguments, op->count);
        return true;
    }
    if (callee > KIN_VM_CALLEE_C || !kin_vm_builtins[callee]) return false;
    const int32_t results = kin_vm_builtins[callee](vm, arguments, op->count);
    if (results == KIN_VM_DECLINED) return false;
    vm->gain += KIN_VM_GAIN_BUILTIN;
    if (KIN_LUAJIT || (results != op->results && op->results >= 0))
        kin_vm_deliver(vm, function, op->results, arguments - 1, results);
    else
        vm->values_end = function + results;
    return true;
}

KIN_VM_FLATTEN void kin_vm_execute(kin_vm *vm, kin_vm_op *op) {
    for (kin_vm_value *base = vm->frame->base;;) {
        kin_vm_code code = op->dispatch;
    run_op:
        switch (code) {
        case KIN_VM_MOVE:
            kin_vm_copy(REGISTER(a), REGISTER(b));
            op++;
            continue;
        case KIN_VM_LOAD:
            kin_vm_copy(REGISTER(a), kin_vm_at(op, op->b));
            op++;
            continue;
        case KIN_VM_CLEAR:
            for (int32_t i = 0; i < op->count; i++)
                kin_vm_set_nil(REGISTER(a) + i);
            op++;
            continue;
        case KIN_VM_GET_UPVALUE:
            if (!kin_vm_memo_holds(vm, &op->own, base[-1].address, op->bucket)) {
                kin_vm_begin_op(vm);
                kin_vm_read_upvalue(vm, &op->own, &base[-1], op->count, op->bucket);
            }
            kin_vm_copy(REGISTER(a), &op->own.value);
            op++;
            continue;
        case KIN_VM_GET_METHOD: kin_vm_copy(REGISTER(b), REGISTER(count)); /* fall through */
        case KIN_VM_GET_FIELD: {
            const kin_vm_value *object = REGISTER(b);
            if (kin_vm_tag_of(object) == KIN_VM_TABLE) {
                kin_vm_begin_op(vm);
                if (!get_own_field(vm, op, object, REGISTER(a))) DELEGATE(kin_vm_get_inherited)
            } else if (kin_vm_tag_of(object) == KIN_VM_REF) {
                const void *cell = ref_cell(vm, op, object, KIN_READ);
                if (!cell || !kin_vm_read_plain(op->field.scalar, cell, REGISTER(a))) DELEGATE(kin_vm_get)
            } else if (kin_vm_tag_of(object) == KIN_VM_USERDATA) {
                const kin_vm_value *method =
                    object->address == vm->world ? kin_vm_world_method(vm, kin_vm_at(op, op->c), op->bucket) : NULL;
                if (!method) DELEGATE(kin_vm_get)
                kin_vm_copy(REGISTER(a), method);
            } else {
                const bool is_virtual = object->info == KIN_VM_VIRTUAL && !object->table->slot;
                const kin_vm_value *value =
                    is_virtual ? kin_vm_find_field(object->table, kin_vm_at(op, op->c)->address) : NULL;
                if (!value) DELEGATE(kin_vm_get)
                kin_vm_copy(REGISTER(a), value);
            }
            op++;
            continue;
        }
        case KIN_VM_GET: {
            int64_t index;
            if (kin_vm_tag_of(REGISTER(b)) != KIN_VM_TABLE || !kin_vm_to_index(OPERAND(c), &index)) DELEGATE(kin_vm_get)
            kin_vm_begin_op(vm);
            if (!get_own_item(vm, REGISTER(b), index, REGISTER(a))) DELEGATE(kin_vm_get_inherited)
            op++;
            continue;
        }
        case KIN_VM_SET_FIELD: {
            const kin_vm_value *object = REGISTER(a), *value = OPERAND(c);
            if (kin_vm_tag_of(object) == KIN_VM_REF && !(object->info & KIN_VM_READ_ONLY)) {
                void *cell = ref_cell(vm, op, object, KIN_WRITE);
                if (!cell || !kin_vm_write_plain(op->field.scalar, cell, value)) DELEGATE(kin_vm_set)
            } else if (object->info != KIN_VM_VIRTUAL ||
                       !set_virtual_field(object->table, kin_vm_at(op, op->b), value)) {
                DELEGATE(kin_vm_set)
            }
            op++;
            continue;
        }
        case KIN_VM_NOT:
            kin_vm_set_boolean(REGISTER(a), !kin_vm_is_true(REGISTER(b)));
            op++;
            continue;
            ARITHMETIC(ADD, +)
            ARITHMETIC(SUBTRACT, -)
            ARITHMETIC(MULTIPLY, *)
            ARITHMETIC(DIVIDE, /)
        case KIN_VM_NEGATE:
            if (!kin_vm_is_real(REGISTER(b))) DELEGATE(kin_vm_arithmetic)
            kin_vm_set_real(REGISTER(a), -REGISTER(b)->real);
            op++;
            continue;
        case KIN_VM_EQUAL: {
            const kin_vm_value *b = OPERAND(b), *c = OPERAND(c);
            if (kin_vm_is_interned(b) && kin_vm_is_interned(c)) {
                op = kin_vm_branch(op, b->address == c->address);
                continue;
            }
            if (c->info <= KIN_VM_TRUE && kin_vm_tag_of(b) != KIN_VM_OTHER) {
                op = kin_vm_branch(op, b->info == c->info);
                continue;
            }
            COMPARISON(==, kin_vm_equal)
        }
            ORDER(LESS, <)
            ORDER(LESS_EQUAL, <=)
        case KIN_VM_TEST: op = kin_vm_branch(op, kin_vm_is_true(REGISTER(b))); continue;
        case KIN_VM_TEST_MOVE:
            if (kin_vm_is_true(REGISTER(b)) == op->sense) kin_vm_copy(REGISTER(a), REGISTER(b));
            op = kin_vm_branch(op, kin_vm_is_true(REGISTER(b)));
            continue;
        case KIN_VM_JUMP: op = kin_vm_jump(op); continue;
        case KIN_VM_LOOP: op = jump_back(vm, op); continue;
        case KIN_VM_FOR_NEXT: op = kin_vm_step_for(REGISTER(a)) ? jump_back(vm, op) : op + 1; continue;
        case KIN_VM_ITERATED:
            kin_vm_copy(REGISTER(a), REGISTER(b));
            op = kin_vm_is_nil(REGISTER(b)) ? op + 1 : jump_back(vm, op);
            continue;
        case KIN_VM_CALL:
        case KIN_VM_TAIL_CALL: {
            kin_vm_value *function = REGISTER(a);
            if (kin_vm_tag_of(function) != KIN_VM_FUNCTION || op->count < 0) DELEGATE(kin_vm_call)
            vm->frame->op = op;
            if (kin_vm_detail(function) < KIN_VM_FIRST_PROGRAM) {
                kin_vm_begin_op(vm);
                if (!call_known(vm, op, function, REGISTER(b))) DELEGATE(kin_vm_call)
                op++;
                continue;
            }
            kin_vm_op *first = enter_known(vm, op, function, REGISTER(b));
            if (!first) DELEGATE(kin_vm_call)
            op = first;
            base = vm->frame->base;
            continue;
        }
        case KIN_VM_RETURN: {
            kin_vm_frame *frame = vm->frame;
            const kin_vm_value *values = REGISTER(b);
            if (frame == &vm->frames[1]) return;
            const int32_t count = op->count < 0 ? (int32_t)(vm->values_end - values) : op->count;
            if (frame->gain || frame->wanted == KIN_VM_BRANCH || kin_vm_ends_with_many(values, count))
                DELEGATE(kin_vm_return)
            if (frame->wanted == 1 && count > 0)
                kin_vm_copy(frame->results, values);
            else
                kin_vm_deliver(vm, frame->results, frame->wanted, values, count);
            vm->frame = --frame;
            op = frame->op + 1;
            base = frame->base;
            continue;
        }
        case KIN_VM_NEW_TABLE:
            if (vm->used_tables == UINT32_MAX) kin_vm_free_tables(vm);
            kin_vm_new_table(vm, op->count, op->results, REGISTER(a));
            op++;
            continue;
        case KIN_VM_LOAD_CAPTURED:
            if (vm->captures[REGISTER(a) - vm->registers].upvalue) DELEGATE(kin_vm_load_captured)
            op++;
            continue;
        case KIN_VM_STORE_CAPTURED:
            if (vm->captures[REGISTER(a) - vm->registers].upvalue) DELEGATE(kin_vm_store_captured)
            op++;
            continue;
        case KIN_VM_CLOSING:
            if (kin_vm_is_true(REGISTER(b))) DELEGATE(kin_vm_mark_closing)
            op++;
            continue;
        case KIN_VM_CLOSE:
            if (vm->captured_end || vm->closing_count) DELEGATE(kin_vm_close)
            op++;
            continue;
        case KIN_VM_SET_UPVALUE: DELEGATE(kin_vm_set_upvalue)
        case KIN_VM_SET: DELEGATE(kin_vm_set)
        case KIN_VM_LENGTH: DELEGATE(kin_vm_length)
        case KIN_VM_ARITHMETIC: DELEGATE(kin_vm_arithmetic)
        case KIN_VM_VARARG: DELEGATE(kin_vm_vararg)
        case KIN_VM_FOR_START: DELEGATE(kin_vm_start_for)
        case KIN_VM_ITERATE: DELEGATE(kin_vm_iterate)
        case KIN_VM_SET_LIST: DELEGATE(kin_vm_set_list)
        case KIN_VM_CONCATENATE: DELEGATE(kin_vm_concatenate)
        case KIN_VM_NEW_FUNCTION: DELEGATE(kin_vm_new_function)
        case KIN_VM_COUNT_VISIT:
        case KIN_VM_RUN_PATH: {
            const kin_vm_op *start = vm->frame->op = op;
            op = code == KIN_VM_RUN_PATH ? kin_vm_run_path(vm, op) : kin_vm_count_visit(vm, op);
            base = vm->frame->base;
            if (op != start) continue;
            code = op->code;
            goto run_op;
        }
        default: KIN_VM_UNREACHABLE;
        }
    }
}
