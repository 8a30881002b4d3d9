/* The machine's loop. It does the usual case of each op itself, and leaves the others to the functions of vm_ops.h. */
#include "lua/time_limit.h"
#include "scalar/vm_ops.h"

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

/* Integers wrap, as Lua's do. */
#define ARITHMETIC(operator, takes_integers)                                                                           \
    {                                                                                                                  \
        const kin_vm_value *b = OPERAND(b), *c = OPERAND(c);                                                           \
        if (kin_vm_is_real(b) && kin_vm_is_real(c))                                                                    \
            kin_vm_set_real(REGISTER(a), b->real operator c->real);                                                    \
        else if ((takes_integers) && kin_vm_is_integer(b) && kin_vm_is_integer(c))                                     \
            kin_vm_set_integer(REGISTER(a), (int64_t)((uint64_t)b->integer operator(uint64_t) c->integer));            \
        else if (kin_vm_is_number(b) && kin_vm_is_number(c))                                                           \
            kin_vm_set_real(REGISTER(a), kin_vm_to_real(b) operator kin_vm_to_real(c));                                \
        else                                                                                                           \
            DELEGATE(kin_vm_arithmetic)                                                                                \
        op++;                                                                                                          \
        continue;                                                                                                      \
    }

/* Compares two numbers, unless one is an integer that the other's float might not equal. */
#define COMPARISON(operator, otherwise)                                                                                \
    {                                                                                                                  \
        if (kin_vm_is_real(b) && kin_vm_is_real(c))                                                                    \
            op = kin_vm_branch(op, b->real operator c->real);                                                          \
        else if (kin_vm_is_integer(b) && kin_vm_is_integer(c))                                                         \
            op = kin_vm_branch(op, b->integer operator c->integer);                                                    \
        else if (is_exact_real(b) && is_exact_real(c))                                                                 \
            op = kin_vm_branch(op, kin_vm_to_real(b) operator kin_vm_to_real(c));                                      \
        else                                                                                                           \
            DELEGATE(otherwise)                                                                                        \
        continue;                                                                                                      \
    }

static inline bool is_exact_real(const kin_vm_value *value) {
    const uint64_t limit = UINT64_C(1) << 53;
    return kin_vm_is_real(value) || (kin_vm_is_integer(value) && (uint64_t)value->integer + limit <= 2 * limit);
}

/* Returns a field's value if that takes no call into Lua, or NULL. */
static inline const kin_vm_value *find_field(kin_vm *vm, const kin_vm_op *op, const kin_vm_value *table) {
    const void *key = kin_vm_at(op, op->c)->address;
    if (table->info == KIN_VM_VIRTUAL) return table->table->slot ? NULL : kin_vm_find_field(table->table, key);
    if (kin_vm_tag_of(table) != KIN_VM_TABLE) return NULL;
    const kin_vm_memo *memo = kin_vm_memo_for(vm, table->address, key);
    return kin_vm_memo_holds(vm, memo, table->address, key, op->bucket) && !kin_vm_is_nil(&memo->value) ? &memo->value
                                                                                                        : NULL;
}

/* Sets a field of a virtual table, and returns false if that needs more thought. */
static inline bool set_virtual_field(kin_vm_table *table, const kin_vm_value *key, const kin_vm_value *value) {
    if (table->slot || kin_vm_is_nil(value)) return false;
    kin_vm_value *field = kin_vm_find_field(table, key->address);
    if (field) kin_vm_copy(field, value);
    return field || (kin_vm_is_nil(&table->metatable) && kin_vm_add_field(table, key, value));
}

static inline void *ref_cell(kin_vm_op *op, const kin_vm_value *ref, kin_access access) {
    return op->field.owner == kin_vm_detail(ref) ? kin_lua_cached_cell(&op->field, ref->entity, access) : NULL;
}

/* Steps a numeric loop, and returns whether it goes on. An integer loop keeps the turns that are left as its limit. */
static inline bool step_loop(kin_vm_value *loop) {
    if (kin_vm_is_integer(&loop[2])) {
        if (loop[1].integer == 0) return false;
        loop[1].integer = (int64_t)((uint64_t)loop[1].integer - 1);
        loop[0].integer = (int64_t)((uint64_t)loop[0].integer + (uint64_t)loop[2].integer);
        kin_vm_set_integer(&loop[3], loop[0].integer);
        return true;
    }
    const double index = loop[0].real += loop[2].real;
    kin_vm_set_real(&loop[3], index);
    return (KIN_LUAJIT ? !signbit(loop[2].real) : loop[2].real > 0) ? index <= loop[1].real : loop[1].real <= index;
}

static inline kin_vm_op *jump_back(kin_vm *vm, kin_vm_op *op) {
    if (kin_lua_is_overdue(vm->world)) kin_vm_raise_overdue(vm, op);
    return kin_vm_jump(op);
}

/* Enters a callee whose program is known, and returns NULL for any other. */
static inline kin_vm_op *enter_known(kin_vm *vm, kin_vm_op *op, kin_vm_value *function, kin_vm_value *arguments) {
    const uint32_t callee = kin_vm_detail(function);
    if (kin_vm_tag_of(function) != KIN_VM_FUNCTION || callee < KIN_VM_FIRST_PROGRAM || op->count < 0) return NULL;
    if (KIN_LUAJIT) kin_vm_copy(&arguments[-1], function);
    vm->frame->op = op;
    return kin_vm_enter(vm, vm->cache->programs[callee - KIN_VM_FIRST_PROGRAM], arguments, op->count, function,
                        op->results);
}

void kin_vm_execute(kin_vm *vm, kin_vm_op *op) {
    for (kin_vm_value *base = vm->frame->base;;) {
        switch ((kin_vm_code)op->code) {
        case KIN_VM_MOVE:
            kin_vm_copy(REGISTER(a), OPERAND(b));
            op++;
            continue;
        case KIN_VM_CLEAR:
            for (int32_t i = 0; i < op->count; i++)
                kin_vm_set_nil(REGISTER(a) + i);
            op++;
            continue;
        case KIN_VM_GET_UPVALUE: {
            const kin_vm_memo *memo = kin_vm_memo_for(vm, base[-1].address, kin_vm_upvalue_key(op));
            if (!kin_vm_memo_holds(vm, memo, base[-1].address, kin_vm_upvalue_key(op), op->bucket))
                DELEGATE(kin_vm_get_upvalue)
            kin_vm_copy(REGISTER(a), &memo->value);
            op++;
            continue;
        }
        case KIN_VM_GET_FIELD: {
            const kin_vm_value *object = REGISTER(b);
            if (kin_vm_tag_of(object) == KIN_VM_REF) {
                const void *cell = ref_cell(op, object, KIN_READ);
                if (!cell || !kin_vm_read_number(op->field.scalar, cell, REGISTER(a))) DELEGATE(kin_vm_get)
            } else {
                const kin_vm_value *value = find_field(vm, op, object);
                if (!value) DELEGATE(kin_vm_get)
                kin_vm_copy(REGISTER(a), value);
            }
            op++;
            continue;
        }
        case KIN_VM_SET_FIELD: {
            const kin_vm_value *object = REGISTER(a), *value = OPERAND(c);
            if (kin_vm_tag_of(object) == KIN_VM_REF && !(object->info & KIN_VM_READ_ONLY)) {
                void *cell = ref_cell(op, object, KIN_WRITE);
                if (!cell || !kin_vm_write_float(op->field.scalar, cell, value)) DELEGATE(kin_vm_set)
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
        case KIN_VM_ADD: ARITHMETIC(+, true)
        case KIN_VM_SUBTRACT: ARITHMETIC(-, true)
        case KIN_VM_MULTIPLY: ARITHMETIC(*, true)
        case KIN_VM_DIVIDE: ARITHMETIC(/, false)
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
            COMPARISON(==, kin_vm_equal)
        }
        case KIN_VM_LESS: {
            const kin_vm_value *b = OPERAND(b), *c = OPERAND(c);
            COMPARISON(<, kin_vm_order)
        }
        case KIN_VM_LESS_EQUAL: {
            const kin_vm_value *b = OPERAND(b), *c = OPERAND(c);
            COMPARISON(<=, kin_vm_order)
        }
        case KIN_VM_TEST: op = kin_vm_branch(op, kin_vm_is_true(REGISTER(b))); continue;
        case KIN_VM_JUMP: op = kin_vm_jump(op); continue;
        case KIN_VM_LOOP: op = jump_back(vm, op); continue;
        case KIN_VM_FOR_NEXT: op = step_loop(REGISTER(a)) ? jump_back(vm, op) : op + 1; continue;
        case KIN_VM_ITERATED:
            kin_vm_copy(REGISTER(a), REGISTER(b));
            op = kin_vm_is_nil(REGISTER(b)) ? op + 1 : jump_back(vm, op);
            continue;
        case KIN_VM_CALL: {
            kin_vm_op *first = enter_known(vm, op, REGISTER(a), REGISTER(b));
            if (!first) DELEGATE(kin_vm_call)
            op = first;
            base = vm->frame->base;
            continue;
        }
        case KIN_VM_RETURN: {
            const kin_vm_frame *frame = vm->frame;
            if (frame == &vm->frames[1]) return;
            if (op->count < 0 || frame->wanted == KIN_VM_BRANCH) DELEGATE(kin_vm_return)
            kin_vm_deliver(vm, frame->results, frame->wanted, REGISTER(b), op->count);
            vm->frame--;
            op = vm->frame->op + 1;
            base = vm->frame->base;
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
        case KIN_VM_GET: DELEGATE(kin_vm_get)
        case KIN_VM_SET: DELEGATE(kin_vm_set)
        case KIN_VM_LENGTH: DELEGATE(kin_vm_length)
        case KIN_VM_ARITHMETIC: DELEGATE(kin_vm_arithmetic)
        case KIN_VM_TAIL_CALL: DELEGATE(kin_vm_call)
        case KIN_VM_VARARG: DELEGATE(kin_vm_vararg)
        case KIN_VM_FOR_START: DELEGATE(kin_vm_start_for)
        case KIN_VM_ITERATE: DELEGATE(kin_vm_iterate)
        case KIN_VM_SET_LIST: DELEGATE(kin_vm_set_list)
        case KIN_VM_CONCATENATE: DELEGATE(kin_vm_concatenate)
        case KIN_VM_NEW_FUNCTION: DELEGATE(kin_vm_new_function)
        }
    }
}
