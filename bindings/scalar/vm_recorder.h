/*
 * The recorder of paths. It follows the ops as the machine would, but on symbols, and runs each step as soon as it has
 * written it. So a symbol's cell holds the real value, from which the recorder learns what to check for. To "pin" a
 * property of a symbol is to add a check that leaves the path in any run in which the property differs.
 *
 * A function that records an op returns false if it cannot. It has then changed no register and had no effect, and the
 * path ends before that op.
 */
#ifndef KIN_SCALAR_VM_RECORDER_H
#define KIN_SCALAR_VM_RECORDER_H

#include "scalar/vm_path.h"

enum {
    KIN_VM_MAX_SYMBOLS = 384,
    KIN_VM_MAX_RECORDED_TABLES = KIN_VM_PATH_TABLES,
    KIN_VM_MAX_KNOWN_READS = 48,
    KIN_VM_MAX_RECORDED_ARGUMENTS = 16
};

typedef struct kin_vm_symbol kin_vm_symbol;

/* A table that the path has made and not materialised. It has the same limits as a kin_vm_table. */
typedef struct kin_vm_recorded_table {
    int32_t item_count, field_count, item_room, field_room;
    kin_vm_symbol *metatable; /* or NULL */
    kin_vm_symbol *keys[KIN_VM_TABLE_SIZE], *fields[KIN_VM_TABLE_SIZE], *items[KIN_VM_TABLE_SIZE];
    const kin_vm_saved_table *saved; /* its copy for checkpoints; NULL if it has changed since the last copy */
    const void *visitor;             /* the last checkpoint that has listed the table */
} kin_vm_recorded_table;

/* A symbol represents one value in the path, with what is known of it in every run that gets this far. */
struct kin_vm_symbol {
    kin_vm_value *cell;
    kin_vm_recorded_table *table; /* NULL unless it is a recorded table, which checkpoints make in `cell` */
    kin_vm_step *source;          /* the step that produces the value, if that step can also check it */
    uint32_t known;               /* the pinned bits of the low half of the value's `info` */
    bool is_constant, is_number, has_known_truth;
    bool is_real;     /* the value is a float */
    bool exists;      /* the value need not be materialised */
    bool has_address; /* its address is known, so a table is likely to recur and is worth memos */
};

/* The result of an earlier read, which the path reuses until other code may have run. */
typedef struct kin_vm_known_read {
    const kin_vm_symbol *owner;
    const void *key;
    int bucket; /* the key's bucket, or -1 if no assignment can change the result */
    kin_vm_symbol *value;
} kin_vm_known_read;

typedef struct kin_vm_recorder {
    kin_vm *vm;
    kin_vm_path *path;
    kin_vm_step *next_step; /* steps fill the path's memory upwards, and `data` fills it downwards from its end */
    char *data;
    kin_vm_checkpoint *checkpoint; /* of the op that is being recorded, or NULL */
    kin_vm_step *pending_builtin;  /* a builtin's step whose checkpoint `after` is still to be taken */
    kin_vm_op *resume;             /* once a step has left the path: the op at which the machine goes on */
    int32_t op_count, gain;
    bool has_no_scopes;

    kin_vm_saved_frame frames[KIN_VM_PATH_FRAMES], *frame;
    int32_t values_end; /* negative until the path has set it */
    /*
     * These start at the register below the first frame's base. An entry is NULL if the register is dead, or if the
     * path has neither read nor written it.
     */
    kin_vm_symbol *registers[1 + KIN_VM_PATH_REGISTERS];
    bool is_changed[1 + KIN_VM_PATH_REGISTERS];

    int32_t symbol_count, table_count, read_count;
    kin_vm_symbol *nil;
    kin_vm_symbol symbols[KIN_VM_MAX_SYMBOLS];
    kin_vm_recorded_table tables[KIN_VM_MAX_RECORDED_TABLES];
    kin_vm_known_read reads[KIN_VM_MAX_KNOWN_READS];
} kin_vm_recorder;

/* ---- Steps, symbols and checks (vm_record_steps.c) ---- */

/* Allocates zeroed memory that lasts as long as the path. */
void *kin_vm_take_data(kin_vm_recorder *r, size_t size);

/* Tests whether there is room to record any one op, and to end the path afterwards. */
bool kin_vm_recorder_has_room(const kin_vm_recorder *r);

/* Saves the state before the current op, unless that has been done already, and returns the checkpoint. */
kin_vm_checkpoint *kin_vm_take_checkpoint(kin_vm_recorder *r);

/* Writes a step and runs it. Returns the step, or NULL if it has left the path; later calls then do nothing. */
kin_vm_step *kin_vm_record_step(kin_vm_recorder *r, kin_vm_step step);

kin_vm_symbol *kin_vm_new_symbol(kin_vm_recorder *r, kin_vm_value *cell);

/* Returns a symbol for the result of a step that always gives a number, or NULL if `step` is NULL. */
kin_vm_symbol *kin_vm_number_symbol(kin_vm_recorder *r, kin_vm_step *step, bool is_real);

/* Tests whether the symbol is a float in every run. On LuaJIT every number is one. */
static inline bool kin_vm_is_known_real(const kin_vm_symbol *symbol) {
    return symbol->is_real || (KIN_LUAJIT && symbol->is_number);
}

/*
 * These functions make constant symbols. kin_vm_constant_symbol does not copy `value`, so that must last as long as the
 * path.
 */
kin_vm_symbol *kin_vm_constant_symbol(kin_vm_recorder *r, kin_vm_value *value);
kin_vm_symbol *kin_vm_integer_symbol(kin_vm_recorder *r, int64_t value);
kin_vm_symbol *kin_vm_boolean_symbol(kin_vm_recorder *r, bool value);

/* These functions read and write a register, counted from the base of the frame in which the path starts. */
kin_vm_symbol *kin_vm_read_register(kin_vm_recorder *r, int32_t index);
void kin_vm_write_register(kin_vm_recorder *r, int32_t index, kin_vm_symbol *value);

static inline int32_t kin_vm_recorded_index(const kin_vm_recorder *r, int32_t offset) {
    return r->frame->base + offset / (int32_t)sizeof(kin_vm_value);
}

/* Returns an operand of the current op. */
kin_vm_symbol *kin_vm_read_operand(kin_vm_recorder *r, int32_t offset);

/* Returns the symbol's tag in the run that is being recorded. It may differ in later runs unless it is pinned. */
static inline kin_vm_tag kin_vm_present_tag(const kin_vm_symbol *symbol) {
    return symbol->table ? KIN_VM_VIRTUAL : kin_vm_tag_of(symbol->cell);
}

enum {
    KIN_VM_TAG_BITS = 0xff
};

/* Pins these bits of the symbol's `info` to the values that they have in this run. */
void kin_vm_pin_bits(kin_vm_recorder *r, kin_vm_symbol *symbol, uint32_t mask);

/* Pins the symbol's type, counting integers and floats as one type. Returns its tag. */
kin_vm_tag kin_vm_pin_type(kin_vm_recorder *r, kin_vm_symbol *symbol);

/* Pins whether the symbol counts as true, and returns whether it does. */
bool kin_vm_pin_truth(kin_vm_recorder *r, kin_vm_symbol *symbol);

/* kin_vm_find_read returns the symbol that kin_vm_note_read has noted for this owner and key, or NULL. */
kin_vm_symbol *kin_vm_find_read(const kin_vm_recorder *r, const kin_vm_symbol *owner, const void *key);
kin_vm_symbol *kin_vm_note_read(kin_vm_recorder *r, const kin_vm_symbol *owner, const void *key, int bucket,
                                kin_vm_symbol *value);

/*
 * Forgets the noted reads whose keys hash to `bucket`, since an assignment may have changed them. Given KIN_VM_BUCKETS,
 * it forgets the reads of all buckets.
 */
void kin_vm_forget_reads(kin_vm_recorder *r, int bucket);

/* ---- Tables and refs (vm_record_tables.c) ---- */

/* Records steps that make the value exist in Lua. Returns false if only the machine can do that. */
bool kin_vm_record_materialise(kin_vm_recorder *r, kin_vm_symbol *value);

/*
 * These functions record a read of a value's metatable or of a metatable's field, and pin the types of the value and
 * the result. They return `r->nil` if there is none, and NULL if the read cannot be recorded.
 */
kin_vm_symbol *kin_vm_record_metatable(kin_vm_recorder *r, kin_vm_symbol *value);
kin_vm_symbol *kin_vm_record_metafield(kin_vm_recorder *r, kin_vm_symbol *metatable, kin_vm_word name);

/*
 * Records a comparison of two tables, and sets `is_equal`. Returns false if an __eq metamethod decides, or if an
 * operand is not a table.
 */
bool kin_vm_record_same_tables(kin_vm_recorder *r, kin_vm_symbol *b, kin_vm_symbol *c, bool *is_equal);

/* Records a raw read of a table whose type is pinned. Returns NULL if the read cannot be recorded. */
kin_vm_symbol *kin_vm_record_raw_get(kin_vm_recorder *r, kin_vm_symbol *table, kin_vm_symbol *key);

/* Records what kin_vm_ref_method does, and returns the method or NULL (vm_methods.c). */
kin_vm_symbol *kin_vm_record_ref_method(kin_vm_recorder *r, kin_vm_symbol *ref, kin_vm_symbol *key);

bool kin_vm_record_get(kin_vm_recorder *r, kin_vm_op *op);
bool kin_vm_record_set(kin_vm_recorder *r, kin_vm_op *op);
bool kin_vm_record_length(kin_vm_recorder *r, kin_vm_op *op);
bool kin_vm_record_new_table(kin_vm_recorder *r, kin_vm_op *op);
bool kin_vm_record_set_list(kin_vm_recorder *r, kin_vm_op *op);

/* Records a check that the symbol is the walk's world. Returns false if it is not. */
bool kin_vm_pin_world(kin_vm_recorder *r, kin_vm_symbol *world);

/*
 * Records world:get of a field or a component, given its three arguments. Returns the result, or NULL if the builtin
 * has to do it.
 */
kin_vm_symbol *kin_vm_record_look_up(kin_vm_recorder *r, kin_vm_symbol *const *arguments);

/* ---- Loops (vm_record_loops.c) ---- */

/* Tests whether the loop of this ITERATE op is a native one in the run that is being recorded. */
bool kin_vm_holds_native_loop(const kin_vm_recorder *r, const kin_vm_op *op);

/* Ends the path before the current op, unless it has been left. `start` is the op at which the path starts. */
void kin_vm_record_end(kin_vm_recorder *r, const kin_vm_op *start);

/* ---- Calls (vm_record_calls.c). Each function advances the frame to its next op. ---- */

bool kin_vm_record_call(kin_vm_recorder *r, kin_vm_op *op);
bool kin_vm_record_return(kin_vm_recorder *r, kin_vm_op *op);
bool kin_vm_record_vararg(kin_vm_recorder *r, kin_vm_op *op);

/* Enters a metamethod, whose result goes to the op's register `a`. */
bool kin_vm_record_metamethod(kin_vm_recorder *r, kin_vm_op *op, kin_vm_symbol *handler, kin_vm_symbol *b,
                              kin_vm_symbol *c);

/* Puts an op's one result in its register `a`, and advances. Returns false if `value` is NULL or the path was left. */
static inline bool kin_vm_record_result(kin_vm_recorder *r, kin_vm_op *op, kin_vm_symbol *value) {
    if (!value || r->resume) return false;
    kin_vm_write_register(r, kin_vm_recorded_index(r, op->a), value);
    r->frame->op = op + 1;
    return true;
}

#endif
