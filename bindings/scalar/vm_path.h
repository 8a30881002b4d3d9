/*
 * Declares paths. An op must test the types of its operands each time it runs. Once an op has been reached often, the
 * ops that run from there are recorded as a path: a straight sequence of steps with checks, in which calls are inlined,
 * moves are removed, and tables that do not escape cost nothing. Where a check fails or the path ends, the path is
 * left: a checkpoint restores the registers, frames and virtual tables, and the machine runs ops until it comes to
 * another path. A path keeps its values in "cells", which are kin_vm_values in its steps and data, instead of in
 * registers.
 */
#ifndef KIN_SCALAR_VM_PATH_H
#define KIN_SCALAR_VM_PATH_H

#include "lua/handles.h"
#include "scalar/vm_ops.h"

enum {
    KIN_VM_PATH_REGISTERS = 192, /* the most that a path uses, from the base of the frame in which it starts */
    KIN_VM_PATH_FRAMES = 8,
    KIN_VM_PATH_TABLES = KIN_VM_TABLES / 2 /* the most virtual tables in one checkpoint */
};

/* A virtual table that a checkpoint makes. `cells` has each field's key and value, and then the items. */
typedef struct kin_vm_saved_table {
    kin_vm_value *made; /* the cell that receives the table */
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

/*
 * The machine's state just before an op. frames[0] is the frame in which the path starts. It exists already, so only
 * its `op` is restored. The other frames are the inlined calls that are under way.
 */
typedef struct kin_vm_checkpoint {
    const kin_vm_saved_table **tables;
    kin_vm_saved_register *registers;
    int16_t table_count, register_count, frame_count, values_end;
    int32_t gain;
    bool was_taken;
    kin_vm_saved_frame frames[];
} kin_vm_checkpoint;

/* A step's result goes to `memo.value`. If its check fails or it cannot do its work, it restores its checkpoint. */
typedef enum kin_vm_step_code {
    KIN_VM_STEP_LEAVE,
    KIN_VM_STEP_NEXT_PASS, /* leaves at the bottom of a loop, and does the work of the op there */
    KIN_VM_STEP_REPEAT,    /* as NEXT_PASS, in a path that is the loop's whole body and so can run again */
    KIN_VM_STEP_PAUSE,     /* ends what has been recorded so far */
    KIN_VM_STEP_REGISTER,

    KIN_VM_STEP_CHECK, /* checks that a's `info & mask` equals `expected` */
    KIN_VM_STEP_CHECK_TRUTH,
    KIN_VM_STEP_CHECK_NUMBER,
    KIN_VM_STEP_CHECK_EXISTS,  /* checks that a need not be materialised */
    KIN_VM_STEP_CHECK_VIRTUAL, /* checks that a is one of the machine's virtual tables */
    KIN_VM_STEP_CHECK_WORLD,
    KIN_VM_STEP_CHECK_HANDLE,    /* checks that a is `cell.handle` */
    KIN_VM_STEP_CHECK_NO_SCOPES, /* checks that no variable is captured or to be closed */
    KIN_VM_STEP_EQUAL_CONSTANT,  /* b is nil, a boolean or an interned string */
    KIN_VM_STEP_SAME_TABLE,
    KIN_VM_STEP_EQUAL, /* these three compare numbers */
    KIN_VM_STEP_LESS,
    KIN_VM_STEP_LESS_EQUAL,

    /* These need no check of their operands, which are known to be floats. */
    KIN_VM_STEP_EQUAL_REALS,
    KIN_VM_STEP_LESS_REALS,
    KIN_VM_STEP_LESS_EQUAL_REALS,
    KIN_VM_STEP_ADD_REALS,
    KIN_VM_STEP_SUBTRACT_REALS,
    KIN_VM_STEP_MULTIPLY_REALS,
    KIN_VM_STEP_DIVIDE_REALS,
    KIN_VM_STEP_ABS_REAL,
    KIN_VM_STEP_SQRT_REAL,

    KIN_VM_STEP_ADD,
    KIN_VM_STEP_SUBTRACT,
    KIN_VM_STEP_MULTIPLY,
    KIN_VM_STEP_DIVIDE,
    KIN_VM_STEP_ARITHMETIC, /* `count` is its kin_opcode */

    /*
     * The next seven steps read a value. They leave the path unless its `info & mask` equals `expected`, or if it is
     * nil and `on_nil` does not allow that.
     */
    KIN_VM_STEP_UPVALUE,
    KIN_VM_STEP_REMEMBERED_FIELD,
    KIN_VM_STEP_FIELD,
    KIN_VM_STEP_ITEM, /* reads the real table a at the key b, which may have any type */
    KIN_VM_STEP_METATABLE,
    KIN_VM_STEP_VIRTUAL_FIELD,
    KIN_VM_STEP_VIRTUAL_METATABLE,

    KIN_VM_STEP_LENGTH,
    KIN_VM_STEP_NEW_TABLE,
    KIN_VM_STEP_SET_FIELD,
    KIN_VM_STEP_SET_ITEM,
    KIN_VM_STEP_SET_METATABLE,
    KIN_VM_STEP_SET_UPVALUE,

    KIN_VM_STEP_BLOCK,  /* finds a ref's block, for the access `count` */
    KIN_VM_STEP_RECORD, /* as BLOCK, for an edge of the type `cell.handle` */
    KIN_VM_STEP_READ_CELL,
    KIN_VM_STEP_READ_F32,
    KIN_VM_STEP_WRITE_CELL,
    KIN_VM_STEP_METHODS,  /* reads the table of methods of the type `cell.handle`, and checks `cell.revision` */
    KIN_VM_STEP_LOOK_UP,  /* world:get of a field, for the id in a */
    KIN_VM_STEP_FIND_REF, /* world:get of a component of the id in a: acts as BLOCK, and gives a ref in c */

    KIN_VM_STEP_OPEN_LOOP, /* starts a native loop, for the register `call.wanted` */
    KIN_VM_STEP_BUILTIN,
    KIN_VM_STEP_CALL_C
} kin_vm_step_code;

typedef enum kin_vm_on_nil {
    KIN_VM_NIL_GOES_ON,
    KIN_VM_NIL_LEAVES,
    KIN_VM_NIL_NEEDS_PLAIN_TABLE /* nil leaves the path only if the table has a metatable */
} kin_vm_on_nil;

typedef struct kin_vm_step {
    uint8_t code;
    uint8_t bucket;
    uint8_t on_nil;
    bool sense;
    bool is_fixed; /* see vm_record_loops.c */
    int32_t count;
    uint32_t mask, expected; /* for the low half of a value's `info` */
    kin_vm_value *a, *b, *c;
    kin_vm_checkpoint *checkpoint;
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
            kin_vm_checkpoint *after; /* restored if a builtin has allocated; NULL if that does not matter */
            int32_t wanted;
        } call;
    };
} kin_vm_step;

struct kin_vm_path {
    bool is_running;                          /* its cells are in use, so a nested walk must not run it */
    int32_t slots, frames, registers, tables; /* the most of each that one run of the path needs */
    kin_vm_step **repeated; /* if it repeats: a later pass's REGISTER steps, NULL, and its other steps */
    kin_vm_step steps[];
};

/* Runs steps until one leaves the path. Returns the op to go on with, or NULL at a pause (vm_path_run.c). */
kin_vm_op *kin_vm_run_steps(kin_vm *vm, kin_vm_step *step);

/* Runs the op's path. Returns the op to go on with, which is `op` itself if the path cannot run at present. */
kin_vm_op *kin_vm_run_path(kin_vm *vm, kin_vm_op *op);

/*
 * Counts a visit of an op at which a path may start, and records the path once there have been enough visits. Returns
 * the op to go on with (vm_record.c).
 */
kin_vm_op *kin_vm_count_visit(kin_vm *vm, kin_vm_op *op);

/* Starts counting an op's visits towards a path, unless they have been counted before. */
static inline void kin_vm_allow_path(kin_vm_op *op) {
    if (!op->visits) op->dispatch = KIN_VM_COUNT_VISIT;
}

/* Calls kin_vm_allow_path for each op that can run directly after this one. */
static inline void kin_vm_allow_path_after(kin_vm_op *op) {
    if (op->jump) kin_vm_allow_path(kin_vm_jump(op));
    if (op->code != KIN_VM_RETURN && op->code != KIN_VM_JUMP && op->code != KIN_VM_LOOP) kin_vm_allow_path(op + 1);
}

#endif
