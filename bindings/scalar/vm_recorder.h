/*
 * The recorder of paths. It follows the ops as the machine would, but on symbols, and runs each step as soon as it has
 * written it. So a symbol's cell holds the real value, from which the recorder learns what to check for.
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

/* A table that the path has made, and that has no cell unless it is materialised. Its rules are kin_vm_table's. */
typedef struct kin_vm_recorded_table {
    int32_t item_count, field_count, item_room, field_room;
    kin_vm_symbol *metatable; /* or NULL */
    kin_vm_symbol *keys[KIN_VM_TABLE_SIZE], *fields[KIN_VM_TABLE_SIZE], *items[KIN_VM_TABLE_SIZE];
    const kin_vm_saved_table *saved; /* NULL once it has changed since the last snapshot */
    const void *visitor;             /* marks it during a search */
} kin_vm_recorded_table;

/* A value, with what every run of the path knows of it by now. */
struct kin_vm_symbol {
    kin_vm_value *cell;
    kin_vm_recorded_table *table; /* if it is one; then the cell is where snapshots make it */
    kin_vm_step *source;          /* the step that gives it, if that can check it too */
    uint32_t known;               /* the bits of the low half of its `info` that are as they are now */
    bool is_constant, is_number, has_known_truth;
    bool exists;      /* in Lua */
    bool has_address; /* so a table is likely to recur, and is worth memos */
};

/* What has been read since other code could last have run. */
typedef struct kin_vm_known_read {
    const kin_vm_symbol *owner;
    const void *key;
    int bucket; /* -1 for what no assignment changes */
    kin_vm_symbol *value;
} kin_vm_known_read;

typedef struct kin_vm_recorder {
    kin_vm *vm;
    kin_vm_path *path;
    kin_vm_step *next_step; /* steps fill the memory from below, and all else from above */
    char *data;
    kin_vm_snapshot *snapshot; /* of the op that is being recorded, or NULL */
    kin_vm_step *unfinished;   /* a builtin that is yet to get its snapshot `after` */
    kin_vm_op *resume;         /* once a step has exited: where the machine goes on */
    int32_t op_count, gain;
    bool has_no_scopes;

    kin_vm_saved_frame frames[KIN_VM_PATH_FRAMES], *frame;
    int32_t values_end; /* negative until the path has set it */
    /* From the register below the first frame's base. One is NULL if it is dead, or the machine's own is not read yet.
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

/* Returns zeroed memory that lasts as long as the path. */
void *kin_vm_take_data(kin_vm_recorder *r, size_t size);

/* Whether there is room to record any one op, and to end the path afterwards. */
bool kin_vm_recorder_has_room(const kin_vm_recorder *r);

/* Returns the state before the current op. */
kin_vm_snapshot *kin_vm_take_snapshot(kin_vm_recorder *r);

/* Writes a step and runs it. Returns NULL if it has exited, which ends the path; later calls then do nothing. */
kin_vm_step *kin_vm_record_step(kin_vm_recorder *r, kin_vm_step step);

kin_vm_symbol *kin_vm_new_symbol(kin_vm_recorder *r, kin_vm_value *cell);

/* The value must last as long as the path. The second copies it. */
kin_vm_symbol *kin_vm_constant_symbol(kin_vm_recorder *r, kin_vm_value *value);
kin_vm_symbol *kin_vm_integer_symbol(kin_vm_recorder *r, int64_t value);
kin_vm_symbol *kin_vm_boolean_symbol(kin_vm_recorder *r, bool value);

/* Registers are counted from the base of the frame in which the path starts. */
kin_vm_symbol *kin_vm_read_register(kin_vm_recorder *r, int32_t index);
void kin_vm_write_register(kin_vm_recorder *r, int32_t index, kin_vm_symbol *value);

static inline int32_t kin_vm_recorded_index(const kin_vm_recorder *r, int32_t offset) {
    return r->frame->base + offset / (int32_t)sizeof(kin_vm_value);
}

/* Returns an operand of the current op. */
kin_vm_symbol *kin_vm_read_operand(kin_vm_recorder *r, int32_t offset);

/* Returns the symbol's tag as it is now. */
static inline kin_vm_tag kin_vm_present_tag(const kin_vm_symbol *symbol) {
    return symbol->table ? KIN_VM_VIRTUAL : kin_vm_tag_of(symbol->cell);
}

enum {
    KIN_VM_TAG_BITS = 0xff
};

/* Makes sure that these bits of the symbol's `info` are as they are now in every run that goes on. */
void kin_vm_pin_bits(kin_vm_recorder *r, kin_vm_symbol *symbol, uint32_t mask);

/* The same for its type, where all numbers count as one. Returns its tag. */
kin_vm_tag kin_vm_pin_type(kin_vm_recorder *r, kin_vm_symbol *symbol);

/* The same for its truth, which it returns. */
bool kin_vm_pin_truth(kin_vm_recorder *r, kin_vm_symbol *symbol);

/* Returns what is known of this owner and key, or NULL; and notes what has been read or written. */
kin_vm_symbol *kin_vm_find_read(const kin_vm_recorder *r, const kin_vm_symbol *owner, const void *key);
kin_vm_symbol *kin_vm_note_read(kin_vm_recorder *r, const kin_vm_symbol *owner, const void *key, int bucket,
                                kin_vm_symbol *value);

/* Forgets what an assignment in this bucket may change, or with KIN_VM_BUCKETS, what any assignment may. */
void kin_vm_forget_reads(kin_vm_recorder *r, int bucket);

/* ---- Tables and refs (vm_record_tables.c) ---- */

/* Makes the value exist in Lua. Returns false if the machine has to do that. */
bool kin_vm_record_materialise(kin_vm_recorder *r, kin_vm_symbol *value);

/* These return `r->nil` for none, and NULL if it cannot be recorded. They pin the type of the value and of the result.
 */
kin_vm_symbol *kin_vm_record_metatable(kin_vm_recorder *r, kin_vm_symbol *value);
kin_vm_symbol *kin_vm_record_metafield(kin_vm_recorder *r, kin_vm_symbol *metatable, kin_vm_word name);

/* Returns whether two tables are equal, in `is_equal`. Returns false if an __eq metamethod decides, or one is no table.
 */
bool kin_vm_record_same_tables(kin_vm_recorder *r, kin_vm_symbol *b, kin_vm_symbol *c, bool *is_equal);

bool kin_vm_record_get(kin_vm_recorder *r, kin_vm_op *op);
bool kin_vm_record_set(kin_vm_recorder *r, kin_vm_op *op);
bool kin_vm_record_length(kin_vm_recorder *r, kin_vm_op *op);
bool kin_vm_record_new_table(kin_vm_recorder *r, kin_vm_op *op);
bool kin_vm_record_set_list(kin_vm_recorder *r, kin_vm_op *op);

/* ---- Calls (vm_record_calls.c). Each moves on to the next op itself. ---- */

bool kin_vm_record_call(kin_vm_recorder *r, kin_vm_op *op);
bool kin_vm_record_return(kin_vm_recorder *r, kin_vm_op *op);
bool kin_vm_record_vararg(kin_vm_recorder *r, kin_vm_op *op);

/* Enters a metamethod, whose result goes to the op's register `a`. */
bool kin_vm_record_metamethod(kin_vm_recorder *r, kin_vm_op *op, kin_vm_symbol *handler, kin_vm_symbol *b,
                              kin_vm_symbol *c);

/* Finishes an op that gives one result in its register `a`. Returns false if that is NULL, or a step has exited. */
static inline bool kin_vm_record_result(kin_vm_recorder *r, kin_vm_op *op, kin_vm_symbol *value) {
    if (!value || r->resume) return false;
    kin_vm_write_register(r, kin_vm_recorded_index(r, op->a), value);
    r->frame->op = op + 1;
    return true;
}

#endif
