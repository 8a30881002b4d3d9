/* Runs the steps of a path, and restores the machine's state where the path is left. */
#include "kin/unstable/inlining.h"
#include "lua/access.h"
#include "lua/ref_methods.h"
#include "lua/time_limit.h"
#include "scalar/vm_loops.h"
#include "scalar/vm_path.h"

#include <math.h>

static void restore_tables(kin_vm *vm, const kin_vm_checkpoint *checkpoint) {
    for (int i = 0; i < checkpoint->table_count; i++)
        kin_vm_new_table(vm, checkpoint->tables[i]->item_room, checkpoint->tables[i]->field_room,
                         checkpoint->tables[i]->made);
    for (int i = 0; i < checkpoint->table_count; i++) {
        const kin_vm_saved_table *saved = checkpoint->tables[i];
        const kin_vm_value *const *cell = saved->cells;
        kin_vm_table *table = saved->made->table;
        if (saved->metatable) kin_vm_copy(&table->metatable, saved->metatable);
        for (; table->field_count < saved->field_count; cell += 2)
            kin_vm_add_field(table, cell[0], cell[1]);
        while (table->item_count < saved->item_count)
            kin_vm_copy(&table->items[table->item_count++], *cell++);
    }
}

static inline void restore_registers(kin_vm_value *base, const kin_vm_checkpoint *checkpoint) {
    for (const kin_vm_saved_register *at = checkpoint->registers, *end = at + checkpoint->register_count; at < end;
         at++)
        kin_vm_copy(&base[at->index], at->cell);
}

static kin_vm_op *restore(kin_vm *vm, kin_vm_checkpoint *checkpoint) {
    kin_vm_frame *frame = vm->frame;
    kin_vm_value *base = frame->base;
    if (checkpoint->table_count) restore_tables(vm, checkpoint);
    restore_registers(base, checkpoint);
    frame->op = checkpoint->frames[0].op;
    for (const kin_vm_saved_frame *at = checkpoint->frames + 1; at < checkpoint->frames + checkpoint->frame_count; at++)
        *++frame = (kin_vm_frame){.base = base + at->base,
                                  .op = at->op,
                                  .program = at->program,
                                  .results = base + at->results,
                                  .wanted = at->wanted,
                                  .argument_count = at->argument_count,
                                  .arguments = base + at->arguments};
    vm->frame = frame;
    if (checkpoint->values_end >= 0) vm->values_end = base + checkpoint->values_end;
    vm->gain += checkpoint->gain;
    if (checkpoint->was_taken) return frame->op;

    /* New paths may start where this one is left, and where the inlined calls that are under way return. */
    checkpoint->was_taken = true;
    if (frame->op->jump)
        kin_vm_allow_path_after(frame->op);
    else
        kin_vm_allow_path(frame->op);
    for (int i = 0; i < checkpoint->frame_count - 1; i++)
        kin_vm_allow_path_after(checkpoint->frames[i].op);
    return frame->op;
}

static bool has_metatable(lua_State *L, const kin_vm_value *table) {
    if (!lua_getmetatable(L, kin_vm_slot(table))) return false;
    lua_pop(L, 1);
    return true;
}

static inline bool is_expected(const kin_vm *vm, const kin_vm_step *step) {
    const kin_vm_value *value = &step->memo.value;
    if ((value->info & step->mask) != step->expected) return false;
    if (!kin_vm_is_nil(value) || step->on_nil == KIN_VM_NIL_GOES_ON) return true;
    return step->on_nil == KIN_VM_NIL_NEEDS_PLAIN_TABLE && !has_metatable(vm->L, step->a);
}

/*
 * Checks the value that a step has just read into its memo, and expires the memo if the check fails. So a current memo
 * always holds a value that has passed, and later runs need not check it.
 */
static inline bool keep_if_expected(const kin_vm *vm, kin_vm_step *step) {
    if (is_expected(vm, step)) return true;
    step->memo.stamp = 0;
    return false;
}

static inline void read_metatable(kin_vm *vm, const kin_vm_value *value, kin_vm_value *to) {
    if (lua_getmetatable(vm->L, kin_vm_stack_index(vm, value))) {
        to->info = kin_vm_info(KIN_VM_TABLE, 0, ++vm->top);
        to->address = lua_topointer(vm->L, vm->top);
    } else {
        kin_vm_set_nil(to);
    }
}

static inline void *cell_of(const kin_vm_step *step) {
    return (char *)step->a->address + step->cell.offset + step->a->info * step->cell.stride;
}

static inline bool find_record(kin_vm *vm, const kin_vm_step *step, kin_vm_value *result) {
    const kin_store *store = step->cell.handle->store;
    if (store->revision != step->cell.revision) return false;
    const uint32_t record = kin_vm_edge_record(vm, store, step->a, (kin_access)step->count);
    if (record == KIN_NO_RECORD) return false;
    result->address = kin_link_block_of(store->pool, record);
    result->info = kin_slot_index(record);
    return true;
}

static inline bool open_loop(kin_vm *vm, kin_vm_step *step) {
    return kin_vm_open_loop(vm, step->expected, step->call.operands + 1, step->count,
                            vm->frame->base + step->call.wanted, &step->memo.value);
}

/* Runs the REGISTER steps of a later pass, and returns the list of its other steps. */
static inline kin_vm_step *const *read_registers(const kin_vm *vm) {
    const kin_vm_value *base = vm->frame->base;
    kin_vm_step *const *listed = vm->path->repeated;
    for (kin_vm_step *step; (step = *listed++);)
        kin_vm_copy(&step->memo.value, &base[step->count]);
    return listed;
}

static inline bool look_up(kin_vm *vm, const kin_vm_step *step, kin_vm_value *result) {
    const kin_lua_handle *field = step->cell.handle;
    int64_t id;
    if (!kin_vm_to_integer(step->a, &id) || (uint64_t)id >= KIN_ENTITY_LIMIT ||
        field->store->revision != step->cell.revision ||
        !kin_lua_can_access(vm->world, field->type, kin_slot((kin_entity)id), KIN_READ))
        return false;
    const char *block = (const char *)kin_lua_peek_block(field, (kin_entity)id);
    if (!block) {
        kin_vm_set_nil(result);
        return true;
    }
    const void *cell = block + step->cell.offset + (size_t)kin_slot_index((uint32_t)id) * step->cell.stride;
    return kin_vm_read_plain(step->cell.scalar, cell, result) ||
           kin_vm_read_cell(vm, field, step->cell.scalar, cell, result);
}

static inline bool find_ref(kin_vm *vm, const kin_vm_step *step, kin_vm_value *result) {
    const kin_lua_handle *type = step->cell.handle;
    int64_t id;
    if (!kin_vm_to_integer(step->a, &id) || (uint64_t)id >= KIN_ENTITY_LIMIT ||
        type->store->revision != step->cell.revision)
        return false;
    result->address = kin_lua_find_block(type, (kin_entity)id, KIN_READ);
    result->info = kin_slot_index(kin_slot((kin_entity)id));
    kin_vm_new_ref(vm, type, (kin_entity)id, false, step->c);
    return result->address != NULL;
}

/* The outcome of the op at the bottom of a loop. */
typedef enum pass_outcome {
    LOOP_GOES_ON,
    LOOP_HAS_ENDED,
    LEFT_TO_OP
} pass_outcome;

/* Does the work of the op at the bottom of a loop, whose frame's registers are up to date. */
static inline pass_outcome end_pass(kin_vm *vm, kin_vm_value *base, const kin_vm_op *op) {
    kin_vm_value *a = kin_vm_at(base, op->a);
    if (kin_lua_is_overdue(vm->world)) return LEFT_TO_OP;
    if (op->code == KIN_VM_ITERATE) {
        const kin_vm_value *state = kin_vm_at(base, op->b);
        if (!kin_vm_is_native_loop(state)) return LEFT_TO_OP;
        return kin_vm_step_native_loop(vm, state, a, op->results) ? LOOP_GOES_ON : LOOP_HAS_ENDED;
    }
    if (op->code == KIN_VM_FOR_NEXT) return kin_vm_step_for(a) ? LOOP_GOES_ON : LOOP_HAS_ENDED;
    if (op->code == KIN_VM_LOOP) return LOOP_GOES_ON;
    kin_vm_copy(a, kin_vm_at(base, op->b));
    return kin_vm_is_nil(a) ? LOOP_HAS_ENDED : LOOP_GOES_ON;
}

/* Returns the op to go on with after end_pass, and lets a path start there. */
static inline kin_vm_op *op_after_pass(kin_vm_op *op, pass_outcome outcome) {
    if (outcome == LEFT_TO_OP) return op;
    if (op->code == KIN_VM_ITERATE) op = kin_vm_iterated_op(op);
    op = outcome == LOOP_GOES_ON ? kin_vm_jump(op) : op + 1;
    kin_vm_allow_path(op);
    return op;
}

static inline bool read_methods(kin_vm *vm, kin_vm_step *step) {
    const kin_lua_handle *type = step->cell.handle;
    if (kin_vm_memo_holds(vm, &step->memo, type, step->bucket)) return true;
    const bool is_usable =
        kin_lua_push_methods(vm->L, vm->world, type->type) && type->store->revision == step->cell.revision;
    kin_vm_remember(vm, &step->memo, is_usable ? type : NULL, step->bucket);
    return is_usable;
}

static inline bool run_builtin(kin_vm *vm, const kin_vm_step *step) {
    kin_vm_value *copies = step->c;
    for (int32_t i = 0; i <= step->count; i++)
        kin_vm_copy(&copies[i], step->call.operands[i]);
    int32_t count = kin_vm_builtins[step->expected](vm, copies + 1, step->count);
    if (count == KIN_VM_DECLINED) return false;
    for (; count < step->call.wanted; count++)
        kin_vm_set_nil(&copies[count]);
    return true;
}

static inline bool run_c_function(kin_vm *vm, const kin_vm_step *step) {
    lua_State *L = vm->L;
    kin_vm_push(vm, step->call.operands[0]);
    for (int32_t i = 1; i <= step->count; i++) {
        const kin_vm_value *argument = step->call.operands[i];
        if (kin_vm_tag_of(argument) == KIN_VM_FUNCTION) {
            lua_settop(L, vm->top);
            return false;
        }
        kin_vm_push(vm, argument);
    }
    const int status = lua_pcall(L, step->count, step->call.wanted, 0);
    if (status != LUA_OK) {
        if (vm->path) vm->path->is_running = false;
        kin_vm_raise_again(vm, restore(vm, step->checkpoint), status);
    }
    kin_vm_expire_memos(vm);
    vm->has_called = true;
    for (int32_t i = 0; i < step->call.wanted; i++)
        kin_vm_take(vm, lua_type(L, vm->top + 1), &step->c[i]);
    return true;
}

/* These macros continue with the next step, or break out of the switch to leave the path. */
#define REQUIRE(condition)                                                                                             \
    if (condition) continue;                                                                                           \
    break;

#define ARITHMETIC(name, operator)                                                                                     \
    case KIN_VM_STEP_##name##_REALS: kin_vm_set_real(result, step->a->real operator step->b->real); continue;          \
    case KIN_VM_STEP_##name:                                                                                           \
        if (!kin_vm_is_real(step->a) || !kin_vm_is_real(step->b)) {                                                    \
            REQUIRE(kin_vm_calculate_simply(KIN_CODE_##name, step->a, step->b, result))                                \
        }                                                                                                              \
        kin_vm_set_real(result, step->a->real operator step->b->real);                                                 \
        continue;

#define COMPARISON(name, operator)                                                                                     \
    case KIN_VM_STEP_##name##_REALS: REQUIRE((step->a->real operator step->b->real) == step->sense)                    \
    case KIN_VM_STEP_##name:                                                                                           \
        if (kin_vm_is_real(step->a) && kin_vm_is_real(step->b)) {                                                      \
            REQUIRE((step->a->real operator step->b->real) == step->sense)                                             \
        }                                                                                                              \
        REQUIRE(kin_vm_is_exact_real(step->a) && kin_vm_is_exact_real(step->b) &&                                      \
                (kin_vm_to_real(step->a) operator kin_vm_to_real(step->b)) == step->sense)

/*
 * Runs steps as kin_vm_run_steps does: those from `step` on, or those that `listed` points to if `is_listed` is set.
 * Where the path is to repeat, it returns NULL. A listed pass repeats by itself until other code has run.
 */
static KIN_ALWAYS_INLINE kin_vm_op *run_steps(kin_vm *vm, kin_vm_step *step, kin_vm_step *const *listed,
                                              bool is_listed) {
    lua_State *L = vm->L;
    const uint64_t first_clock = vm->memo_clock;
    for (;; step = is_listed ? *listed++ : step + 1) {
        kin_vm_value *result = &step->memo.value;
        switch ((kin_vm_step_code)step->code) {
        case KIN_VM_STEP_LEAVE: break;
        case KIN_VM_STEP_NEXT_PASS: {
            kin_vm_op *op = restore(vm, step->checkpoint);
            return op_after_pass(op, end_pass(vm, vm->frame->base, op));
        }
        case KIN_VM_STEP_REPEAT: {
            kin_vm_op *op = step->checkpoint->frames[0].op;
            restore_registers(vm->frame->base, step->checkpoint);
            vm->gain += step->checkpoint->gain;
            const pass_outcome outcome = end_pass(vm, vm->frame->base, op);
            if (outcome != LOOP_GOES_ON) return op_after_pass(op, outcome);
            if (!is_listed || vm->memo_clock != first_clock || vm->top > vm->path_limit) return NULL;
            listed = read_registers(vm);
            continue;
        }
        case KIN_VM_STEP_PAUSE: return NULL;
        case KIN_VM_STEP_REGISTER: kin_vm_copy(result, &vm->frame->base[step->count]); continue;

        case KIN_VM_STEP_CHECK: REQUIRE((step->a->info & step->mask) == step->expected)
        case KIN_VM_STEP_CHECK_TRUTH: REQUIRE(kin_vm_is_true(step->a) == step->sense)
        case KIN_VM_STEP_CHECK_NUMBER: REQUIRE(kin_vm_is_number(step->a))
        case KIN_VM_STEP_CHECK_EXISTS: REQUIRE(kin_vm_tag_of(step->a) < KIN_VM_VIRTUAL)
        case KIN_VM_STEP_CHECK_VIRTUAL: REQUIRE(step->a->info == KIN_VM_VIRTUAL && !step->a->table->slot)
        case KIN_VM_STEP_CHECK_WORLD:
            REQUIRE(kin_vm_tag_of(step->a) == KIN_VM_USERDATA && kin_vm_address(vm, step->a) == vm->world)
        case KIN_VM_STEP_CHECK_HANDLE:
            REQUIRE(kin_vm_tag_of(step->a) == KIN_VM_USERDATA && kin_vm_address(vm, step->a) == step->cell.handle)
        case KIN_VM_STEP_CHECK_NO_SCOPES: REQUIRE(!vm->captured_end && !vm->closing_count)
        case KIN_VM_STEP_EQUAL_CONSTANT: {
            const kin_vm_tag tag = kin_vm_tag_of(step->a);
            const bool is_equal = tag == KIN_VM_STRING && kin_vm_is_interned(step->b)
                                      ? kin_vm_address(vm, step->a) == step->b->address
                                      : step->a->info == step->b->info;
            REQUIRE(is_equal == step->sense && tag != KIN_VM_OTHER)
        }
        case KIN_VM_STEP_SAME_TABLE:
            REQUIRE((kin_vm_address(vm, step->a) == kin_vm_address(vm, step->b)) == step->sense)
            COMPARISON(EQUAL, ==)
            COMPARISON(LESS, <)
            COMPARISON(LESS_EQUAL, <=)

            ARITHMETIC(ADD, +)
            ARITHMETIC(SUBTRACT, -)
            ARITHMETIC(MULTIPLY, *)
            ARITHMETIC(DIVIDE, /)
        case KIN_VM_STEP_ABS_REAL: kin_vm_set_real(result, fabs(step->a->real)); continue;
        case KIN_VM_STEP_SQRT_REAL: kin_vm_set_real(result, sqrt(step->a->real)); continue;
        case KIN_VM_STEP_ARITHMETIC: REQUIRE(kin_vm_calculate(vm, (kin_opcode)step->count, step->a, step->b, result))

        case KIN_VM_STEP_UPVALUE:
            if (kin_vm_memo_holds(vm, &step->memo, step->a->address, step->bucket)) continue;
            kin_vm_read_upvalue(vm, &step->memo, step->a, step->count, step->bucket);
            REQUIRE(keep_if_expected(vm, step))
        case KIN_VM_STEP_REMEMBERED_FIELD:
            if (kin_vm_memo_holds(vm, &step->memo, step->a->address, step->bucket)) continue;
            (lua_rawgeti)(L, vm->pool, step->count);
            (lua_rawget)(L, kin_vm_slot(step->a));
            kin_vm_remember(vm, &step->memo, step->a->address, step->bucket);
            REQUIRE(keep_if_expected(vm, step))
        case KIN_VM_STEP_FIELD:
            (lua_rawgeti)(L, vm->pool, step->count);
            kin_vm_take(vm, lua_rawget(L, kin_vm_slot(step->a)), result);
            REQUIRE(is_expected(vm, step))
        case KIN_VM_STEP_ITEM: {
            int64_t index;
            if (kin_vm_to_index(step->b, &index)) {
                kin_vm_take(vm, lua_rawgeti(L, kin_vm_slot(step->a), index), result);
            } else {
                kin_vm_push(vm, step->b);
                kin_vm_take(vm, lua_rawget(L, kin_vm_slot(step->a)), result);
            }
            REQUIRE(is_expected(vm, step))
        }
        case KIN_VM_STEP_METATABLE: read_metatable(vm, step->a, result); REQUIRE(is_expected(vm, step))
        case KIN_VM_STEP_VIRTUAL_FIELD: {
            const kin_vm_value *field = kin_vm_find_field(step->a->table, step->b->address);
            kin_vm_copy(result, field ? field : &(kin_vm_value){.info = KIN_VM_NIL});
            REQUIRE(is_expected(vm, step))
        }
        case KIN_VM_STEP_VIRTUAL_METATABLE:
            kin_vm_copy(result, &step->a->table->metatable);
            if (kin_vm_tag_of(result) == KIN_VM_TABLE) kin_vm_address(vm, result);
            REQUIRE(is_expected(vm, step))

        case KIN_VM_STEP_LENGTH: kin_vm_set_integer(result, (int64_t)lua_rawlen(L, kin_vm_slot(step->a))); continue;
        case KIN_VM_STEP_NEW_TABLE:
            result->address = NULL;
            result->info =
                kin_vm_info(KIN_VM_TABLE, 0, kin_vm_take_table(vm, step->table.item_room, step->table.field_room));
            continue;
        case KIN_VM_STEP_SET_FIELD:
            (lua_rawgeti)(L, vm->pool, step->count);
            kin_vm_push(vm, step->c);
            lua_rawset(L, kin_vm_slot(step->a));
            vm->versions[step->bucket] += step->sense;
            continue;
        case KIN_VM_STEP_SET_ITEM:
            if (!kin_vm_is_valid_key(step->b)) break;
            kin_vm_set_real_table(vm, step->a, step->b, step->c);
            continue;
        case KIN_VM_STEP_SET_METATABLE:
            kin_vm_push(vm, step->b);
            lua_setmetatable(L, kin_vm_slot(step->a));
            continue;
        case KIN_VM_STEP_SET_UPVALUE:
            kin_vm_push(vm, step->b);
            lua_setupvalue(L, kin_vm_slot(step->a), step->count + 1);
            vm->versions[step->bucket]++;
            continue;

        case KIN_VM_STEP_BLOCK:
            result->address = kin_lua_find_block(step->cell.handle, step->a->entity, (kin_access)step->count);
            result->info = kin_slot_index(kin_slot(step->a->entity));
            REQUIRE(result->address && step->cell.handle->store->revision == step->cell.revision)
        case KIN_VM_STEP_RECORD: REQUIRE(find_record(vm, step, result))
        case KIN_VM_STEP_READ_CELL:
            REQUIRE(kin_vm_read_plain(step->cell.scalar, cell_of(step), result) ||
                    kin_vm_read_cell(vm, step->cell.handle, step->cell.scalar, cell_of(step), result))
        case KIN_VM_STEP_READ_F32: kin_vm_set_real(result, *(const float *)cell_of(step)); continue;
        case KIN_VM_STEP_WRITE_CELL:
            REQUIRE(kin_vm_write_plain(step->cell.scalar, cell_of(step), step->b) ||
                    kin_vm_write_cell(vm, step->cell.handle, step->cell.scalar, cell_of(step), step->b))
        case KIN_VM_STEP_LOOK_UP: REQUIRE(look_up(vm, step, result))
        case KIN_VM_STEP_FIND_REF: REQUIRE(find_ref(vm, step, result))

        case KIN_VM_STEP_METHODS: REQUIRE(read_methods(vm, step))

        case KIN_VM_STEP_OPEN_LOOP: REQUIRE(open_loop(vm, step))
        case KIN_VM_STEP_BUILTIN: {
            const uint64_t memo_clock = vm->memo_clock;
            if (!run_builtin(vm, step)) break;
            if (vm->memo_clock == memo_clock || !step->call.after) continue;
            return restore(vm, step->call.after);
        }
        case KIN_VM_STEP_CALL_C: REQUIRE(run_c_function(vm, step))
        default: KIN_VM_UNREACHABLE;
        }
        return restore(vm, step->checkpoint);
    }
}

KIN_VM_FLATTEN kin_vm_op *kin_vm_run_steps(kin_vm *vm, kin_vm_step *step) {
    return run_steps(vm, step, NULL, false);
}

static KIN_VM_FLATTEN kin_vm_op *run_later_passes(kin_vm *vm) {
    kin_vm_step *const *listed = read_registers(vm);
    return run_steps(vm, listed[0], listed + 1, true);
}

/* Runs a path once, or for as long as it repeats. A pass that follows other code runs all the steps again. */
static kin_vm_op *run_passes(kin_vm *vm, kin_vm_path *path) {
    for (;;) {
        /*
         * Free stack slots now if necessary. kin_vm_collect moves values and updates the registers but not a path's
         * cells, so it must not run during a pass, or between passes that share fixed steps.
         */
        kin_vm_begin_op(vm);
        kin_vm_reserve(vm, path->slots);
        const uint64_t memo_clock = vm->memo_clock;
        kin_vm_op *op = kin_vm_run_steps(vm, path->steps);
        if (op) return op;
        const int limit = vm->capacity - KIN_VM_STACK_MARGIN - path->slots;
        vm->path_limit = limit < vm->limit ? limit : vm->limit;
        if (vm->memo_clock != memo_clock || vm->top > vm->path_limit) continue;
        if ((op = run_later_passes(vm))) return op;
    }
}

kin_vm_op *kin_vm_run_path(kin_vm *vm, kin_vm_op *op) {
    kin_vm_path *path = op->path;
    /*
     * Steps do not raise the time limit's error, and paths can follow each other in an endless cycle. So once the limit
     * has passed, the machine runs ops instead, which do check it.
     */
    if (path->is_running || kin_lua_is_overdue(vm->world) || vm->frame - vm->frames > KIN_VM_FRAMES - path->frames ||
        vm->frame->base - vm->registers > KIN_VM_REGISTERS - path->registers)
        return op;
    if (path->tables && vm->used_tables && kin_count_bits(vm->used_tables) + path->tables > KIN_VM_TABLES)
        kin_vm_free_tables(vm);
    path->is_running = true;
    vm->path = path;
    op = run_passes(vm, path);
    vm->path = NULL;
    path->is_running = false;
    return op;
}
