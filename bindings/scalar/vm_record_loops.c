/*
 * Ends a path at the bottom of a loop. If the path is the loop's whole body, it repeats, and its later passes leave out
 * the "fixed" steps, whose results cannot have changed since the first.
 */
#include "scalar/vm_loops.h"
#include "scalar/vm_recorder.h"

/* What the steps of one pass may change. */
typedef struct effects {
    uint64_t buckets;      /* of the upvalues and fields that are assigned */
    bool sets_items;       /* a key that is not a constant is assigned, and may be in any bucket */
    bool has_run_code;     /* other code may have run earlier in the pass */
    int32_t first_written; /* the lowest register that the loop's own op writes */
} effects;

_Static_assert(KIN_VM_BUCKETS <= 64, "effects.buckets has a bit for each bucket");

/* Returns the op that the loop's body starts with, or NULL unless `op` is one with which a step can end a pass. */
static kin_vm_op *find_body(kin_vm_recorder *r, kin_vm_op *op) {
    if (op->code == KIN_VM_LOOP || op->code == KIN_VM_FOR_NEXT || op->code == KIN_VM_ITERATED) return kin_vm_jump(op);
    return op->code == KIN_VM_ITERATE && kin_vm_holds_native_loop(r, op) ? kin_vm_jump(kin_vm_iterated_op(op)) : NULL;
}

bool kin_vm_holds_native_loop(const kin_vm_recorder *r, const kin_vm_op *op) {
    const int32_t index = kin_vm_recorded_index(r, op->b);
    const kin_vm_symbol *symbol = r->registers[1 + index];
    return kin_vm_is_native_loop(symbol ? symbol->cell : &r->vm->frame->base[index]);
}

static bool is_fixed_cell(const kin_vm_recorder *r, const kin_vm_value *cell) {
    const char *at = (const char *)cell, *first = (const char *)r->path->steps;
    if (!cell) return true;
    if (at >= first && at < (const char *)r->next_step)
        return r->path->steps[(size_t)(at - first) / sizeof(kin_vm_step)].is_fixed;
    for (int32_t i = 0; i < r->symbol_count; i++)
        if (r->symbols[i].cell == cell) return r->symbols[i].is_constant;
    return false;
}

/* Tests whether any step of the pass may write the field that `read` reads, on any entity. */
static bool may_be_written(const kin_vm_recorder *r, const kin_vm_step *read) {
    for (const kin_vm_step *step = r->path->steps; step < r->next_step; step++) {
        if (step->code == KIN_VM_STEP_WRITE_CELL && step->cell.handle->field == read->cell.handle->field) return true;
        if (step->code == KIN_VM_STEP_BUILTIN && step->expected > KIN_BUILTIN_TYPE) return true;
    }
    return false;
}

static bool is_fixed(const kin_vm_recorder *r, const kin_vm_step *step, const effects *changes) {
    if (!is_fixed_cell(r, step->a) || !is_fixed_cell(r, step->b)) return false;
    const bool is_assigned = changes->buckets >> step->bucket & 1;
    switch ((kin_vm_step_code)step->code) {
    case KIN_VM_STEP_REGISTER: {
        const kin_vm_symbol *last = r->registers[1 + step->count];
        return step->count < changes->first_written && last && last->cell == &step->memo.value;
    }
    case KIN_VM_STEP_CHECK_VIRTUAL: return false;
    case KIN_VM_STEP_UPVALUE: return !changes->has_run_code && !is_assigned;
    case KIN_VM_STEP_REMEMBERED_FIELD:
    case KIN_VM_STEP_FIELD: return !changes->has_run_code && !is_assigned && !changes->sets_items;
    case KIN_VM_STEP_METATABLE:
    case KIN_VM_STEP_METHODS:
    case KIN_VM_STEP_RECORD:
    case KIN_VM_STEP_BLOCK: return !changes->has_run_code;
    case KIN_VM_STEP_READ_F32: return !changes->has_run_code && !may_be_written(r, step);
    default: return step->code >= KIN_VM_STEP_CHECK && step->code <= KIN_VM_STEP_ARITHMETIC;
    }
}

/* Tests whether a step may expire the memos, and let the path go on all the same. */
static bool may_run_code(const kin_vm_step *step) {
    switch ((kin_vm_step_code)step->code) {
    case KIN_VM_STEP_CALL_C:
    case KIN_VM_STEP_NEW_TABLE: return true;
    case KIN_VM_STEP_BUILTIN: return !step->call.after && step->expected > KIN_BUILTIN_TYPE;
    case KIN_VM_STEP_READ_CELL: return step->cell.scalar == KIN_STRING || step->cell.handle->enumeration;
    default: return false;
    }
}

static void list_repeated_steps(kin_vm_recorder *r, const kin_vm_op *op) {
    effects changes = {.first_written = op->code == KIN_VM_LOOP ? INT32_MAX : kin_vm_recorded_index(r, op->a)};
    kin_vm_step *steps = r->path->steps;
    for (const kin_vm_step *step = steps; step < r->next_step; step++) {
        if (step->code == KIN_VM_STEP_SET_UPVALUE || step->code == KIN_VM_STEP_SET_FIELD)
            changes.buckets |= UINT64_C(1) << step->bucket;
        changes.sets_items |= step->code == KIN_VM_STEP_SET_ITEM;
    }
    kin_vm_step **listed = r->path->repeated = kin_vm_take_data(r, (size_t)(r->next_step - steps + 1) * sizeof steps);
    for (kin_vm_step *step = steps; step < r->next_step; step++) {
        step->is_fixed = is_fixed(r, step, &changes);
        if (!step->is_fixed && step->code == KIN_VM_STEP_REGISTER) *listed++ = step;
        changes.has_run_code |= may_run_code(step);
    }
    *listed++ = NULL;
    for (kin_vm_step *step = steps; step < r->next_step; step++)
        if (!step->is_fixed && step->code != KIN_VM_STEP_REGISTER) *listed++ = step;
}

void kin_vm_record_end(kin_vm_recorder *r, const kin_vm_op *start) {
    kin_vm_op *op = r->frame->op;
    const kin_vm_op *body = r->resume ? NULL : find_body(r, op);
    if (body && (op->code == KIN_VM_ITERATE || op->code == KIN_VM_FOR_NEXT)) {
        /* The loop's variables and all above them are dead, and need not be restored. */
        const int32_t first = kin_vm_recorded_index(r, op->a) + (op->code == KIN_VM_FOR_NEXT ? 3 : 0);
        for (int32_t i = first; i < KIN_VM_PATH_REGISTERS; i++)
            kin_vm_write_register(r, i, NULL);
    }
    kin_vm_record_step(r, (kin_vm_step){.code = KIN_VM_STEP_LEAVE});
    if (!body) return;
    kin_vm_step *last = r->next_step - 1;
    last->code = KIN_VM_STEP_NEXT_PASS;
    const size_t list_size = (size_t)(r->next_step - r->path->steps) * sizeof last;
    const bool has_room = (size_t)(r->data - (char *)r->next_step) > list_size + 4 * sizeof *last;
    if (body != start || r->frame != r->frames || r->path->tables || !has_room) return;
    last->code = KIN_VM_STEP_REPEAT;
    list_repeated_steps(r, op);
}
