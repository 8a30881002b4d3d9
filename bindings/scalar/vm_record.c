/* Decides when to record a path, follows the ops, and records the simple ones. */
#include "lua/world_object.h"
#include "scalar/vm_recorder.h"

enum {
    HOT_VISITS = KIN_VM_LAST_WEIGHED_TURN + 4, /* by then it is known which calls are left to Lua */
    MIN_OPS = 4,                               /* a shorter path saves less than it costs to enter and to leave */
    MAX_OPS = 1000,
    ARENA_SIZE = 128 * 1024,
    MIN_ARENA_ROOM = 48 * 1024,
    MAX_ARENAS = 128
};

/* ---- Simple ops ---- */

static bool go_to(kin_vm_recorder *r, kin_vm_op *op) {
    if (r->resume) return false;
    r->frame->op = op;
    return true;
}

static bool record_upvalue(kin_vm_recorder *r, kin_vm_op *op) {
    kin_vm_symbol *function = kin_vm_read_register(r, r->frame->base - 1);
    const void *key = (const void *)(uintptr_t)op->count;
    kin_vm_step wanted = {.code = KIN_VM_STEP_UPVALUE, .bucket = op->bucket, .count = op->count, .a = function->cell};
    if (op->code == KIN_VM_SET_UPVALUE) {
        kin_vm_symbol *value = kin_vm_read_operand(r, op->a);
        if (!kin_vm_record_materialise(r, value)) return false;
        wanted.code = KIN_VM_STEP_SET_UPVALUE;
        wanted.b = value->cell;
        kin_vm_record_step(r, wanted);
        kin_vm_forget_reads(r, op->bucket);
        kin_vm_note_read(r, function, key, op->bucket, value);
        return go_to(r, op + 1);
    }
    kin_vm_symbol *value = kin_vm_find_read(r, function, key);
    kin_vm_step *step = value ? NULL : kin_vm_record_step(r, wanted);
    if (step) {
        value = kin_vm_note_read(r, function, key, op->bucket, kin_vm_new_symbol(r, &step->memo.value));
        value->source = step;
        value->exists = value->has_address = true;
    }
    return kin_vm_record_result(r, op, value);
}

static bool is_number_now(const kin_vm_symbol *symbol) {
    return !symbol->table && kin_vm_is_number(symbol->cell);
}

/* Returns the operand as a float if it is a constant that Lua would convert, without rounding, to meet `other`. */
static kin_vm_symbol *convert_constant(kin_vm_recorder *r, kin_vm_symbol *operand, const kin_vm_symbol *other) {
    if (!operand->is_constant || operand->is_real || !other->is_real || !kin_vm_is_exact_real(operand->cell))
        return operand;
    kin_vm_value *cell = kin_vm_take_data(r, sizeof *cell);
    kin_vm_set_real(cell, kin_vm_to_real(operand->cell));
    return kin_vm_constant_symbol(r, cell);
}

/* Returns the step that does the same for operands that are known to be floats, or `code` if there is none. */
static kin_vm_step_code code_for_reals(kin_vm_step_code code) {
    if (code == KIN_VM_STEP_ARITHMETIC) return code;
    return code < KIN_VM_STEP_ADD ? KIN_VM_STEP_EQUAL_REALS + (code - KIN_VM_STEP_EQUAL)
                                  : KIN_VM_STEP_ADD_REALS + (code - KIN_VM_STEP_ADD);
}

/* Records a step that leaves the path unless both operands are numbers. */
static kin_vm_step *record_on_numbers(kin_vm_recorder *r, kin_vm_step step, kin_vm_symbol *b, kin_vm_symbol *c) {
    if (step.code != KIN_VM_STEP_ARITHMETIC) {
        b = convert_constant(r, b, c);
        c = convert_constant(r, c, b);
    }
    if (kin_vm_is_known_real(b) && kin_vm_is_known_real(c)) step.code = code_for_reals(step.code);
    step.a = b->cell;
    step.b = c->cell;
    b->is_number = b->has_known_truth = b->exists = c->is_number = c->has_known_truth = c->exists = true;
    return kin_vm_record_step(r, step);
}

/* Records finding an operand's metamethod, and returns it as kin_vm_record_metafield does. */
static kin_vm_symbol *record_handler(kin_vm_recorder *r, const kin_vm_op *op, kin_vm_symbol *operand) {
    const kin_vm_word event = (kin_vm_word)(KIN_VM_WORD_ADD + (op->source.opcode - KIN_CODE_ADD));
    if (kin_vm_present_tag(operand) == KIN_VM_REF && kin_code_is_arithmetic(op->source.opcode))
        return kin_vm_record_ref_method(r, operand, kin_vm_constant_symbol(r, &r->vm->cache->words[event]));
    return kin_vm_record_metafield(r, kin_vm_record_metatable(r, operand), event);
}

static bool record_arithmetic(kin_vm_recorder *r, kin_vm_op *op) {
    kin_vm_symbol *b = kin_vm_read_operand(r, op->b), *c = kin_vm_read_operand(r, op->c);
    if (is_number_now(b) && is_number_now(c)) {
        const kin_vm_step_code code = op->count == KIN_CODE_ADD        ? KIN_VM_STEP_ADD
                                      : op->count == KIN_CODE_SUBTRACT ? KIN_VM_STEP_SUBTRACT
                                      : op->count == KIN_CODE_MULTIPLY ? KIN_VM_STEP_MULTIPLY
                                      : op->count == KIN_CODE_DIVIDE   ? KIN_VM_STEP_DIVIDE
                                                                       : KIN_VM_STEP_ARITHMETIC;
        const bool is_real =
            code == KIN_VM_STEP_DIVIDE || (code != KIN_VM_STEP_ARITHMETIC && (b->is_real || c->is_real));
        kin_vm_step *step = record_on_numbers(r, (kin_vm_step){.code = code, .count = op->count}, b, c);
        return kin_vm_record_result(r, op, kin_vm_number_symbol(r, step, is_real));
    }
    b = kin_vm_read_operand(r, op->source.b);
    c = kin_vm_read_operand(r, op->source.c);
    kin_vm_symbol *handler = record_handler(r, op, b);
    if (handler == r->nil) handler = record_handler(r, op, c);
    /* LuaJIT does arithmetic on strings without a metamethod. */
    const bool has_string = kin_vm_pin_type(r, b) == KIN_VM_STRING || kin_vm_pin_type(r, c) == KIN_VM_STRING;
    return handler && !has_string && kin_vm_record_metamethod(r, op, handler, b, c);
}

static bool is_simple_constant(const kin_vm_symbol *symbol) {
    return symbol->is_constant && (symbol->cell->info <= KIN_VM_TRUE || kin_vm_is_interned(symbol->cell));
}

static bool record_equal_constant(kin_vm_recorder *r, kin_vm_op *op, kin_vm_symbol *value,
                                  const kin_vm_symbol *constant) {
    const bool are_strings = kin_vm_present_tag(value) == KIN_VM_STRING && kin_vm_is_interned(constant->cell);
    const bool is_equal = are_strings ? kin_vm_address(r->vm, value->cell) == constant->cell->address
                                      : !value->table && value->cell->info == constant->cell->info;
    if (!value->table && !value->is_constant && !value->is_number)
        kin_vm_record_step(
            r, (kin_vm_step){
                   .code = KIN_VM_STEP_EQUAL_CONSTANT, .sense = is_equal, .a = value->cell, .b = constant->cell});
    return go_to(r, kin_vm_branch(op, is_equal));
}

static bool record_comparison(kin_vm_recorder *r, kin_vm_op *op) {
    kin_vm_symbol *b = kin_vm_read_operand(r, op->b), *c = kin_vm_read_operand(r, op->c);
    if (op->count == KIN_CODE_EQUAL && is_simple_constant(c)) return record_equal_constant(r, op, b, c);
    if (op->count == KIN_CODE_EQUAL && is_simple_constant(b)) return record_equal_constant(r, op, c, b);
    bool is_same;
    if (!is_number_now(b) || !is_number_now(c))
        return op->count == KIN_CODE_EQUAL && kin_vm_record_same_tables(r, b, c, &is_same) &&
               go_to(r, kin_vm_branch(op, is_same));
    const double x = kin_vm_to_real(b->cell), y = kin_vm_to_real(c->cell);
    const bool holds = op->count == KIN_CODE_EQUAL ? x == y : op->count == KIN_CODE_LESS ? x < y : x <= y;
    record_on_numbers(r, (kin_vm_step){.code = KIN_VM_STEP_EQUAL + (op->count - KIN_CODE_EQUAL), .sense = holds}, b, c);
    return go_to(r, kin_vm_branch(op, holds));
}

static bool record_test(kin_vm_recorder *r, kin_vm_op *op) {
    kin_vm_symbol *value = kin_vm_read_operand(r, op->b);
    const bool truth = kin_vm_pin_truth(r, value);
    if (op->code == KIN_VM_NOT) return kin_vm_record_result(r, op, kin_vm_boolean_symbol(r, !truth));
    if (op->code == KIN_VM_CLOSING) return !truth && go_to(r, op + 1);
    if (op->code == KIN_VM_TEST_MOVE && truth == op->sense)
        kin_vm_write_register(r, kin_vm_recorded_index(r, op->a), value);
    return go_to(r, kin_vm_branch(op, truth));
}

/*
 * Records the test that ends an iteration of a generic `for`. The loop is unrolled if the iterator's key is a constant,
 * as with `ipairs` over a table that the path has made. Any other key ends the path.
 */
static bool record_iterated(kin_vm_recorder *r, kin_vm_op *op) {
    kin_vm_symbol *key = kin_vm_read_operand(r, op->b);
    if (!key->is_constant) return false;
    kin_vm_write_register(r, kin_vm_recorded_index(r, op->a), key);
    return go_to(r, kin_vm_is_nil(key->cell) ? op + 1 : kin_vm_jump(op));
}

/*
 * Records an op that acts only on captured or to-be-closed variables, as a check that there are none. A path creates
 * neither kind, so its inlined calls have none, and only the frame in which it starts needs the check.
 */
static bool record_scope_op(kin_vm_recorder *r, kin_vm_op *op) {
    if (r->frame == r->frames && !r->has_no_scopes) {
        kin_vm_record_step(r, (kin_vm_step){.code = KIN_VM_STEP_CHECK_NO_SCOPES});
        r->has_no_scopes = true;
    }
    return go_to(r, op + 1);
}

static bool record_op(kin_vm_recorder *r, kin_vm_op *op) {
    switch ((kin_vm_code)op->code) {
    case KIN_VM_MOVE:
    case KIN_VM_LOAD: return kin_vm_record_result(r, op, kin_vm_read_operand(r, op->b));
    case KIN_VM_CLEAR:
        for (int32_t i = 0; i < op->count; i++)
            kin_vm_write_register(r, kin_vm_recorded_index(r, op->a) + i, r->nil);
        return go_to(r, op + 1);
    case KIN_VM_GET_UPVALUE:
    case KIN_VM_SET_UPVALUE: return record_upvalue(r, op);
    case KIN_VM_GET_METHOD:
        /*
         * Copy the object to the register of the `self` argument. If the path is left at this op, the machine copies it
         * again, which is harmless.
         */
        kin_vm_write_register(r, kin_vm_recorded_index(r, op->b), kin_vm_read_operand(r, op->count));
        return kin_vm_record_get(r, op);
    case KIN_VM_GET:
    case KIN_VM_GET_FIELD: return kin_vm_record_get(r, op);
    case KIN_VM_SET:
    case KIN_VM_SET_FIELD: return kin_vm_record_set(r, op);
    case KIN_VM_LENGTH: return kin_vm_record_length(r, op);
    case KIN_VM_NEW_TABLE: return kin_vm_record_new_table(r, op);
    case KIN_VM_SET_LIST: return kin_vm_record_set_list(r, op);
    case KIN_VM_NOT:
    case KIN_VM_TEST:
    case KIN_VM_TEST_MOVE:
    case KIN_VM_CLOSING: return record_test(r, op);
    case KIN_VM_JUMP: return go_to(r, kin_vm_jump(op));
    case KIN_VM_ITERATED: return record_iterated(r, op);
    case KIN_VM_CALL:
    case KIN_VM_TAIL_CALL: return kin_vm_record_call(r, op);
    case KIN_VM_ITERATE: return !kin_vm_holds_native_loop(r, op) && kin_vm_record_call(r, op);
    case KIN_VM_RETURN: return kin_vm_record_return(r, op);
    case KIN_VM_VARARG: return kin_vm_record_vararg(r, op);
    case KIN_VM_LOAD_CAPTURED:
    case KIN_VM_STORE_CAPTURED:
    case KIN_VM_CLOSE: return record_scope_op(r, op);
    case KIN_VM_LOOP:
    case KIN_VM_FOR_START:
    case KIN_VM_FOR_NEXT:
    case KIN_VM_CONCATENATE:
    case KIN_VM_NEW_FUNCTION: return false;
    default: return op->count >= KIN_CODE_EQUAL ? record_comparison(r, op) : record_arithmetic(r, op);
    }
}

/* ---- Paths ---- */

/* Records and runs ops until one cannot be recorded, and returns the op to go on with. */
static kin_vm_op *follow(kin_vm_recorder *r) {
    const kin_vm_op *start = r->frame->op;
    while (r->op_count < MAX_OPS && kin_vm_recorder_has_room(r) && record_op(r, r->frame->op)) {
        r->op_count++;
        r->checkpoint = NULL;
        if (r->pending_builtin) r->pending_builtin->call.after = kin_vm_take_checkpoint(r);
        r->pending_builtin = NULL;
    }
    kin_vm_record_end(r, start);
    return r->resume;
}

/*
 * Takes all of the cache's free memory for paths, so that a nested walk that records cannot use the same memory.
 * Returns false if the limit on that memory has been reached.
 */
static bool take_arena(kin_vm *vm, char **start, char **end) {
    kin_vm_cache *cache = vm->cache;
    if (cache->arena_end - cache->arena < MIN_ARENA_ROOM) {
        if (cache->arena_count == MAX_ARENAS) return false;
        cache->arena_count++;
        char *arena = lua_newuserdatauv(vm->L, ARENA_SIZE, 0);
        kin_vm_add_to_pool(vm->L, cache, vm->pool);
        kin_vm_expire_memos(vm);
        cache->arena = arena;
        cache->arena_end = arena + ARENA_SIZE;
    }
    *start = cache->arena;
    *end = cache->arena_end;
    cache->arena_end = cache->arena;
    return true;
}

static kin_vm_op *record_path(kin_vm *vm, kin_vm_op *op) {
    const kin_vm_frame *frame = vm->frame;
    const int32_t frame_size = frame->program->register_count + KIN_VM_MAX_RESULTS;
    char *start, *end;
    kin_vm_free_tables(vm);
    if (frame_size > KIN_VM_PATH_REGISTERS || !take_arena(vm, &start, &end)) return op;
    kin_vm_path *path = (kin_vm_path *)(void *)start;
    *path = (kin_vm_path){0};
    kin_vm_recorder r = {.vm = vm,
                         .path = path,
                         .next_step = path->steps,
                         .data = end,
                         .values_end = -1,
                         .frames = {{.op = op, .program = frame->program}}};
    r.frame = r.frames;
    r.nil = kin_vm_constant_symbol(&r, kin_vm_take_data(&r, sizeof(kin_vm_value)));
    kin_vm_op *next = follow(&r);

    const bool is_kept = r.op_count >= MIN_OPS || path->repeated;
    vm->cache->arena = is_kept ? (char *)r.next_step : start;
    vm->cache->arena_end = is_kept ? r.data : end;
    if (is_kept) {
        op->path = path;
        op->dispatch = KIN_VM_RUN_PATH;
    }
    return next;
}

kin_vm_op *kin_vm_count_visit(kin_vm *vm, kin_vm_op *op) {
    kin_vm_state *state = KIN_LUA_STATE(vm->world, scalar);
    if (++op->visits < (state->hot_visits ? state->hot_visits : HOT_VISITS)) return op;
    op->dispatch = op->code;
    kin_vm_op *next = record_path(vm, op);
    if (next == op) kin_vm_allow_path_after(op);
    state->path_count += op->dispatch == KIN_VM_RUN_PATH;
    return next;
}
