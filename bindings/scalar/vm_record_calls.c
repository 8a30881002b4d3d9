/* Records calls. Programs are inlined, some builtins are folded away, and other builtins and C functions are steps. */
#include "scalar/vm_loops.h"
#include "scalar/vm_recorder.h"

#include <string.h>

/* A function and its arguments. */
typedef struct call {
    kin_vm_symbol *values[1 + KIN_VM_MAX_RECORDED_ARGUMENTS];
    int32_t count; /* of the arguments */
} call;

/* Writes `wanted` results to the registers from `first` on, padding them with nil. */
static void deliver(kin_vm_recorder *r, int32_t first, int32_t wanted, kin_vm_symbol *const *values, int32_t count) {
    if (wanted == KIN_ALL_VALUES) r->values_end = first + (wanted = count);
    for (int32_t i = 0; i < wanted; i++)
        kin_vm_write_register(r, first + i, i < count ? values[i] : r->nil);
    r->checkpoint = NULL;
}

static void kill_registers(kin_vm_recorder *r, int32_t first) {
    for (int32_t i = first; i < KIN_VM_PATH_REGISTERS; i++)
        kin_vm_write_register(r, i, NULL);
}

/* Reads a list of registers, and returns false if it is too long. */
static bool read_list(kin_vm_recorder *r, int32_t first, int32_t count, kin_vm_symbol **values) {
    if (count < 0 || count > KIN_VM_MAX_RECORDED_ARGUMENTS) return false;
    for (int32_t i = 0; i < count; i++)
        values[i] = kin_vm_read_register(r, first + i);
    return true;
}

/* ---- Programs ---- */

/*
 * Records entering the call `made`, and fills in `frame` as kin_vm_enter would. `arguments` and `results` are the
 * registers at which the arguments and the results start. Returns false if the frames or registers would run out.
 */
static bool enter(kin_vm_recorder *r, kin_vm_saved_frame *frame, const call *made, int32_t arguments, int32_t results,
                  int32_t wanted) {
    const kin_vm *vm = r->vm;
    const kin_vm_program *program = vm->cache->programs[kin_vm_detail(made->values[0]->cell) - KIN_VM_FIRST_PROGRAM];
    const int32_t depth = (int32_t)(frame - r->frames), end = arguments + kin_vm_frame_size(program, made->count);
    if (depth == KIN_VM_PATH_FRAMES || vm->frame - vm->frames + depth > KIN_VM_FRAMES || end > KIN_VM_PATH_REGISTERS ||
        vm->frame->base - vm->registers + end > KIN_VM_REGISTERS)
        return false;
    if (depth > r->path->frames) r->path->frames = depth;
    if (end > r->path->registers) r->path->registers = end;
    const int32_t base = program->is_vararg ? arguments + made->count + 1 : arguments;
    kill_registers(r, arguments);
    deliver(r, arguments - 1, 1 + made->count, made->values, 1 + made->count);
    deliver(r, base - 1, 1 + program->parameter_count, made->values, 1 + made->count);
    *frame =
        (kin_vm_saved_frame){program->ops,         program,        (int16_t)base, (int16_t)arguments, (int16_t)results,
                             (int16_t)made->count, (int16_t)wanted};
    r->frame = frame;
    return true;
}

/*
 * Records a check that `function` has its present callee number in every run, and returns that number. Returns 0 if the
 * value is not a function, or has no callee number yet.
 */
static uint32_t pin_callee(kin_vm_recorder *r, kin_vm_symbol *function) {
    if (kin_vm_present_tag(function) != KIN_VM_FUNCTION || !kin_vm_detail(function->cell)) return 0;
    kin_vm_pin_bits(r, function, UINT32_MAX);
    return kin_vm_detail(function->cell);
}

bool kin_vm_record_metamethod(kin_vm_recorder *r, kin_vm_op *op, kin_vm_symbol *handler, kin_vm_symbol *b,
                              kin_vm_symbol *c) {
    return pin_callee(r, handler) >= KIN_VM_FIRST_PROGRAM &&
           enter(r, r->frame + 1, &(call){{handler, b, c}, 2}, r->frame->base + r->frame->program->register_count,
                 kin_vm_recorded_index(r, op->a), 1);
}

bool kin_vm_record_return(kin_vm_recorder *r, kin_vm_op *op) {
    kin_vm_symbol *values[KIN_VM_MAX_RECORDED_ARGUMENTS];
    const kin_vm_saved_frame *frame = r->frame;
    const int32_t first = kin_vm_recorded_index(r, op->b);
    const int32_t count = op->count == KIN_ALL_VALUES ? r->values_end - first : op->count;
    if (frame == r->frames) {
        /*
         * A return from the frame in which the path started ends the path, and the machine performs it. That needs only
         * the returned registers, so mark the others dead to keep them out of the checkpoint.
         */
        for (int32_t i = 0; count >= 0 && i < KIN_VM_PATH_REGISTERS; i++)
            if (i < first || i >= first + count) kin_vm_write_register(r, i, NULL);
        return false;
    }
    if (!read_list(r, first, count, values)) return false;
    kill_registers(r, frame->arguments - 1);
    deliver(r, frame->results, frame->wanted, values, count);
    (--r->frame)->op++;
    return true;
}

bool kin_vm_record_vararg(kin_vm_recorder *r, kin_vm_op *op) {
    kin_vm_symbol *values[KIN_VM_MAX_RECORDED_ARGUMENTS];
    const int32_t named = r->frame->program->parameter_count;
    const int32_t count = r->frame->argument_count > named ? r->frame->argument_count - named : 0;
    if (r->frame == r->frames || !read_list(r, r->frame->arguments + named, count, values)) return false;
    deliver(r, kin_vm_recorded_index(r, op->a), op->results, values, count);
    r->frame->op++;
    return true;
}

/* ---- Folded builtins. Each returns how many results it has put in place of the call, or KIN_VM_DECLINED. ---- */

static int32_t give(call *made, kin_vm_symbol *value) {
    made->values[0] = value;
    return value ? 1 : KIN_VM_DECLINED;
}

static int32_t fold_type(kin_vm_recorder *r, call *made) {
    const kin_vm_tag tag = kin_vm_pin_type(r, made->values[1]);
    return tag == KIN_VM_OTHER ? KIN_VM_DECLINED : give(made, kin_vm_constant_symbol(r, kin_vm_type_name(r->vm, tag)));
}

static int32_t fold_setmetatable(kin_vm_recorder *r, call *made) {
    kin_vm_symbol *table = made->values[1], *metatable = made->values[2];
    if (made->count < 2 || table->table->metatable ||
        (!metatable->table && kin_vm_pin_type(r, metatable) != KIN_VM_TABLE) ||
        (!KIN_LUAJIT && kin_vm_record_metafield(r, metatable, KIN_VM_WORD_GC) != r->nil))
        return KIN_VM_DECLINED;
    table->table->metatable = metatable;
    table->table->saved = NULL;
    return give(made, table);
}

static int32_t fold_getmetatable(kin_vm_recorder *r, call *made) {
    kin_vm_symbol *metatable = kin_vm_record_metatable(r, made->values[1]);
    kin_vm_symbol *substitute = kin_vm_record_metafield(r, metatable, KIN_VM_WORD_METATABLE);
    return give(made, substitute == r->nil ? metatable : substitute);
}

/*
 * Evaluates a builtin while recording, so that the call needs no step. Its first argument is a table that the path has
 * made. Returns the number of results, which replace `made->values`, or KIN_VM_DECLINED.
 */
static int32_t fold_with_table(kin_vm_recorder *r, kin_builtin builtin, call *made) {
    const kin_vm_recorded_table *table = made->values[1]->table;
    kin_vm_value *step = &r->vm->cache->ipairs_step;
    int64_t last;
    if (builtin == KIN_BUILTIN_SETMETATABLE) return fold_setmetatable(r, made);
    if (table->metatable) return KIN_VM_DECLINED;
    if (builtin == KIN_BUILTIN_IPAIRS && !kin_vm_is_nil(step)) {
        made->values[0] = kin_vm_constant_symbol(r, step);
        made->values[2] = kin_vm_integer_symbol(r, 0);
        return 3;
    }
    if (builtin != KIN_BUILTIN_IPAIRS_STEP || made->count < 2 || !made->values[2]->is_constant ||
        !kin_vm_to_integer(made->values[2]->cell, &last) || last < 0)
        return KIN_VM_DECLINED;
    if (last >= table->item_count) return KIN_LUAJIT ? 0 : give(made, r->nil);
    made->values[0] = kin_vm_integer_symbol(r, last + 1);
    made->values[1] = table->items[last];
    return 2;
}

/* ---- Calls that become steps ---- */

/* Tells how many results a builtin always gives, or KIN_ALL_VALUES if that varies. */
static int32_t count_results(uint32_t callee) {
    const kin_builtin builtin = (kin_builtin)(callee - 1);
    if (builtin == KIN_BUILTIN_WORLD_SET || builtin == KIN_BUILTIN_INSERT) return 0;
    if (builtin == KIN_BUILTIN_PAIRS || builtin == KIN_BUILTIN_IPAIRS) return 3;
    const bool varies = callee == KIN_VM_CALLEE_C || builtin == KIN_BUILTIN_SELECT || builtin == KIN_BUILTIN_UNPACK ||
                        builtin == KIN_BUILTIN_NEXT || builtin == KIN_BUILTIN_IPAIRS_STEP ||
                        callee == KIN_VM_CALLEE_NEAREST || callee == KIN_VM_CALLEE_GRID_NEXT;
    return varies ? KIN_ALL_VALUES : 1;
}

static kin_vm_value **list_operands(kin_vm_recorder *r, const call *made) {
    kin_vm_value **operands = kin_vm_take_data(r, (size_t)(1 + made->count) * sizeof *operands);
    for (int32_t i = 0; i <= made->count; i++)
        operands[i] = made->values[i]->cell;
    return operands;
}

/* Records starting a native loop, whose state goes to the register `owner`. */
static int32_t record_open_loop(kin_vm_recorder *r, uint32_t callee, call *made, int32_t owner) {
    for (int32_t i = 1; i <= made->count; i++)
        if (made->values[i]->table) return KIN_VM_DECLINED;
    kin_vm_step *step =
        kin_vm_record_step(r, (kin_vm_step){.code = KIN_VM_STEP_OPEN_LOOP,
                                            .count = made->count,
                                            .expected = callee,
                                            .call = {.operands = list_operands(r, made), .wanted = owner}});
    r->gain += KIN_VM_GAIN_TABLE;
    return give(made, step ? kin_vm_new_symbol(r, &step->memo.value) : NULL);
}

static int32_t record_call_step(kin_vm_recorder *r, uint32_t callee, call *made, int32_t wanted) {
    const bool is_c = callee == KIN_VM_CALLEE_C;
    const bool is_math = callee <= KIN_BUILTIN_TYPE || callee == KIN_VM_CALLEE_PURE ||
                         callee == 1 + KIN_BUILTIN_RANDOM || callee == 1 + KIN_BUILTIN_WORLD_TIME ||
                         callee == 1 + KIN_BUILTIN_WORLD_RANDOM;
    const bool accepts_virtual = is_math || callee == 1 + KIN_BUILTIN_IPAIRS || callee == 1 + KIN_BUILTIN_IPAIRS_STEP;
    if (wanted == KIN_ALL_VALUES) wanted = count_results(callee);
    if (wanted < 0 || wanted > KIN_VM_MAX_RECORDED_ARGUMENTS) return KIN_VM_DECLINED;
    for (int32_t i = 1; i <= made->count; i++)
        if ((!accepts_virtual || made->values[i]->table) && !kin_vm_record_materialise(r, made->values[i]))
            return KIN_VM_DECLINED;

    kin_vm_value **operands = list_operands(r, made);
    /*
     * A builtin's arguments are copied to `results`, where it overwrites them with its results. `unpack` may give up to
     * KIN_VM_MAX_RESULTS results for one argument.
     */
    const size_t room = is_c ? (size_t)wanted : 1 + KIN_VM_MAX_RESULTS;
    kin_vm_value *results =
        kin_vm_take_data(r, (is_math ? (size_t)(1 + made->count + wanted) : room) * sizeof *results);
    const uint64_t memo_clock = r->vm->memo_clock;
    kin_vm_step *step = kin_vm_record_step(r, (kin_vm_step){.code = is_c ? KIN_VM_STEP_CALL_C : KIN_VM_STEP_BUILTIN,
                                                            .count = made->count,
                                                            .expected = callee,
                                                            .c = results,
                                                            .call = {.operands = operands, .wanted = wanted}});
    if (!step) return KIN_VM_DECLINED;
    if (r->vm->memo_clock != memo_clock)
        r->read_count = 0;
    else if (!is_math)
        r->pending_builtin = step;
    r->gain += is_c ? -KIN_VM_COST_CALL : KIN_VM_GAIN_BUILTIN;
    for (int32_t i = 0; i < wanted; i++) {
        kin_vm_symbol *result = made->values[i] = kin_vm_new_symbol(r, &results[i]);
        result->is_number = result->has_known_truth = is_math && i == 0;
        result->exists = is_c || is_math;
    }
    return wanted;
}

static int32_t record_builtin(kin_vm_recorder *r, uint32_t callee, call *made, int32_t wanted) {
    const kin_builtin builtin = (kin_builtin)(callee - 1);
    /* world:targets and collectgarbage may collect the machine's slots, which the cells of a path refer to. */
    if (callee == KIN_VM_CALLEE_TARGETS || builtin == KIN_BUILTIN_COLLECTGARBAGE || callee == KIN_VM_CALLEE_FOREIGN)
        return KIN_VM_DECLINED;
    if (callee < KIN_VM_CALLEE_C && !kin_vm_builtins[callee]) return KIN_VM_DECLINED;
    /* A step would have to make world:relate's table of values, which the op can read while it is virtual. */
    if (callee == KIN_VM_CALLEE_RELATE) return KIN_VM_DECLINED;
    kin_vm_symbol *found =
        builtin == KIN_BUILTIN_WORLD_GET && made->count == 3 ? kin_vm_record_look_up(r, made->values + 1) : NULL;
    if (found) return give(made, found);
    if (callee == KIN_VM_CALLEE_C || made->count == 0) return record_call_step(r, callee, made, wanted);
    if ((builtin == KIN_BUILTIN_ABS || builtin == KIN_BUILTIN_SQRT) && made->count == 1 &&
        kin_vm_is_known_real(made->values[1])) {
        const kin_vm_step step = {.code = builtin == KIN_BUILTIN_ABS ? KIN_VM_STEP_ABS_REAL : KIN_VM_STEP_SQRT_REAL,
                                  .a = made->values[1]->cell};
        r->gain += KIN_VM_GAIN_BUILTIN;
        return give(made, kin_vm_number_symbol(r, kin_vm_record_step(r, step), true));
    }
    if (builtin == KIN_BUILTIN_TYPE) return fold_type(r, made);
    if (builtin == KIN_BUILTIN_GETMETATABLE) return fold_getmetatable(r, made);
    if (builtin == KIN_BUILTIN_ASSERT) {
        if (!kin_vm_pin_truth(r, made->values[1])) return KIN_VM_DECLINED;
        memmove(made->values, made->values + 1, (size_t)made->count * sizeof *made->values);
        return made->count;
    }
    return made->values[1]->table ? fold_with_table(r, builtin, made) : record_call_step(r, callee, made, wanted);
}

/* ---- Calls ---- */

/* Puts a table's __call function in its place, and makes the table the first argument. */
static bool insert_call_handler(kin_vm_recorder *r, call *made) {
    kin_vm_symbol *handler = kin_vm_record_metafield(r, kin_vm_record_metatable(r, made->values[0]), KIN_VM_WORD_CALL);
    if (!handler || made->count == KIN_VM_MAX_RECORDED_ARGUMENTS) return false;
    memmove(made->values + 1, made->values, (size_t)++made->count * sizeof *made->values);
    made->values[0] = handler;
    return true;
}

bool kin_vm_record_call(kin_vm_recorder *r, kin_vm_op *op) {
    const bool iterates = op->code == KIN_VM_ITERATE;
    const int32_t to = kin_vm_recorded_index(r, op->a), first = kin_vm_recorded_index(r, op->b) + iterates;
    call made = {{kin_vm_read_register(r, iterates ? first - 1 : to)},
                 iterates                      ? 2
                 : op->count == KIN_ALL_VALUES ? r->values_end - first
                                               : op->count};
    if (!read_list(r, first, made.count, made.values + 1)) return false;
    const bool is_function = kin_vm_present_tag(made.values[0]) == KIN_VM_FUNCTION;
    const uint32_t callee = is_function || insert_call_handler(r, &made) ? pin_callee(r, made.values[0]) : 0;
    if (!callee || r->resume) return false;
    if (callee < KIN_VM_FIRST_PROGRAM) {
        const int32_t count = !is_function                     ? KIN_VM_DECLINED
                              : kin_vm_starts_loop(op, callee) ? record_open_loop(r, callee, &made, to)
                                                               : record_builtin(r, callee, &made, op->results);
        if (count == KIN_VM_DECLINED || r->resume) return false;
        kill_registers(r, to);
        deliver(r, to, op->results, made.values, count);
        r->frame->op++;
        return true;
    }
    kin_vm_saved_frame *frame = r->frame;
    if (op->code == KIN_VM_TAIL_CALL)
        return frame != r->frames && enter(r, frame, &made, frame->arguments, frame->results, frame->wanted);
    return !op->call.is_left_to_lua && enter(r, frame + 1, &made, iterates ? to + 1 : first, to, op->results);
}
