/*
 * Paths. A program's ops must find out each time what their operands are. Once an op has been reached often, the way
 * that the machine goes from there is recorded as a path: straight code with checks, in which calls are inlined, moves
 * have vanished, and tables that do not escape cost nothing. Where a check fails, or the path ends, its snapshot puts
 * the registers, frames and virtual tables in place, and the machine goes on with ops until it comes to another path.
 */
#ifndef KIN_SCALAR_VM_PATH_H
#define KIN_SCALAR_VM_PATH_H

#include "lua/handles.h"
#include "scalar/vm_ops.h"

enum {
    KIN_VM_PATH_REGISTERS = 192, /* from the base of the frame in which a path starts */
    KIN_VM_PATH_FRAMES = 8,
    KIN_VM_PATH_TABLES = KIN_VM_TABLES / 2 /* in one snapshot */
};

/* A virtual table that a snapshot makes. `cells` has each field's key and value, and then the items. */
typedef struct kin_vm_saved_table {
    kin_vm_value *made; /* is given the table */
    const kin_vm_value *metatable;
    int32_t item_count, field_count, item_room, field_room;
    const kin_vm_value *cells[];
} kin_vm_saved_table;

/* A kin_vm_frame, with registers counted from the base of the frame in which the path starts. */
typedef struct kin_vm_saved_frame {
    kin_vm_op *op;
    const kin_vm_program *program;
    int16_t base, arguments, results, argument_count, wanted;
} kin_vm_saved_frame;

typedef struct kin_vm_saved_register {
    intptr_t index;
    const kin_vm_value *cell;
} kin_vm_saved_register;

/* The machine's state just before an op. The first frame is the one in which the path starts, and has only its `op`. */
typedef struct kin_vm_snapshot {
    const kin_vm_saved_table **tables;
    kin_vm_saved_register *registers;
    int16_t table_count, register_count, frame_count, values_end;
    int32_t gain;
    bool was_taken;
    kin_vm_saved_frame frames[];
} kin_vm_snapshot;

/* A step puts its result in `memo.value`. One that checks, or that cannot do its work, leaves by its snapshot. */
typedef enum kin_vm_step_code {
    KIN_VM_STEP_EXIT,
    KIN_VM_STEP_PAUSE, /* ends what has been recorded so far */
    KIN_VM_STEP_REGISTER,

    KIN_VM_STEP_CHECK, /* of a, by `mask` and `expected` */
    KIN_VM_STEP_CHECK_TRUTH,
    KIN_VM_STEP_CHECK_NUMBER,
    KIN_VM_STEP_CHECK_EXISTS,  /* that it need not be materialised */
    KIN_VM_STEP_CHECK_VIRTUAL, /* that it is a virtual table of the machine's */
    KIN_VM_STEP_CHECK_WORLD,
    KIN_VM_STEP_CHECK_NO_SCOPES, /* that no variable is captured or to be closed */
    KIN_VM_STEP_EQUAL_CONSTANT,  /* b is nil, a boolean or an interned string */
    KIN_VM_STEP_SAME_TABLE,
    KIN_VM_STEP_EQUAL, /* these three compare numbers */
    KIN_VM_STEP_LESS,
    KIN_VM_STEP_LESS_EQUAL,

    KIN_VM_STEP_ADD,
    KIN_VM_STEP_SUBTRACT,
    KIN_VM_STEP_MULTIPLY,
    KIN_VM_STEP_DIVIDE,
    KIN_VM_STEP_ARITHMETIC, /* `count` is its kin_opcode */

    /* These check their result by `mask` and `expected`, and by `on_nil`. */
    KIN_VM_STEP_UPVALUE,
    KIN_VM_STEP_REMEMBERED_FIELD,
    KIN_VM_STEP_FIELD,
    KIN_VM_STEP_ITEM, /* by any key */
    KIN_VM_STEP_METATABLE,
    KIN_VM_STEP_VIRTUAL_FIELD,
    KIN_VM_STEP_VIRTUAL_METATABLE,

    KIN_VM_STEP_LENGTH,
    KIN_VM_STEP_NEW_TABLE,
    KIN_VM_STEP_SET_FIELD,
    KIN_VM_STEP_SET_ITEM,
    KIN_VM_STEP_SET_METATABLE,
    KIN_VM_STEP_SET_UPVALUE,

    KIN_VM_STEP_BLOCK, /* finds a ref's block, for the access `count` */
    KIN_VM_STEP_READ_CELL,
    KIN_VM_STEP_WRITE_CELL,

    KIN_VM_STEP_BUILTIN,
    KIN_VM_STEP_CALL_C
} kin_vm_step_code;

typedef enum kin_vm_on_nil {
    KIN_VM_NIL_GOES_ON,
    KIN_VM_NIL_EXITS,
    KIN_VM_NIL_NEEDS_PLAIN_TABLE /* it exits if the table has a metatable */
} kin_vm_on_nil;

typedef struct kin_vm_step {
    uint8_t code;
    uint8_t bucket;
    uint8_t on_nil;
    bool sense;
    int32_t count;
    uint32_t mask, expected; /* for the low half of a value's `info` */
    kin_vm_value *a, *b, *c;
    kin_vm_snapshot *exit;
    kin_vm_memo memo;
    union {
        struct {
            int32_t item_room, field_room;
        } table;
        struct {
            const kin_lua_handle *handle;
            uint32_t revision, offset, stride;
            kin_scalar scalar;
        } cell;
        /* The function and its arguments are listed in `operands`, and the results land in `c`. */
        struct {
            kin_vm_value **operands;
            kin_vm_snapshot
                *after; /* for a builtin that turns out to have allocated, or NULL if that does not matter */
            int32_t wanted;
        } call;
    };
} kin_vm_step;

struct kin_vm_path {
    bool is_running; /* its cells are in use, so a nested walk must keep out */
    int32_t refusals;
    int32_t slots, frames, registers, tables; /* the most that it needs */
    kin_vm_step steps[];
};

/* Runs steps until one exits, and returns the op to go on with. Returns NULL at a pause (vm_path_run.c). */
kin_vm_op *kin_vm_run_steps(kin_vm *vm, kin_vm_step *step);

/* Runs the op's path, and returns the op to go on with. That is `op` itself if the path cannot run just now. */
kin_vm_op *kin_vm_run_path(kin_vm *vm, kin_vm_op *op);

/* Counts a visit of an op at which a path may start, and records that once it is due. Returns the same (vm_record.c).
 */
kin_vm_op *kin_vm_count_visit(kin_vm *vm, kin_vm_op *op);

/* Lets a path start at an op that has had none. */
static inline void kin_vm_watch(kin_vm_op *op) {
    if (!op->visits) op->dispatch = KIN_VM_COUNT_VISIT;
}

/* The same for the ops that can follow one. */
static inline void kin_vm_watch_after(kin_vm_op *op) {
    if (op->jump) kin_vm_watch(kin_vm_jump(op));
    if (op->code != KIN_VM_RETURN && op->code != KIN_VM_JUMP && op->code != KIN_VM_LOOP) kin_vm_watch(op + 1);
}

#endif
