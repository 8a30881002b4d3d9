/* The recorder's building blocks: steps, symbols, registers, checks and checkpoints. */
#include "scalar/vm_recorder.h"

#include <string.h>

/*
 * The most symbols and bytes that recording one op can use. Materialising a table uses the most, so
 * kin_vm_record_materialise checks for room again before each table.
 */
enum {
    SYMBOLS_PER_OP = 64,
    BYTES_PER_OP = 16 * 1024
};

/* A path cannot free slots while it runs, and LuaJIT gives a C function only 8,000. */
enum {
    MAX_PATH_SLOTS = 768
};

void *kin_vm_take_data(kin_vm_recorder *r, size_t size) {
    r->data -= (size + 7) / 8 * 8;
    assert(r->data > (char *)(r->next_step + 2));
    return memset(r->data, 0, size);
}

bool kin_vm_recorder_has_room(const kin_vm_recorder *r) {
    return r->path->slots < MAX_PATH_SLOTS && r->symbol_count + SYMBOLS_PER_OP <= KIN_VM_MAX_SYMBOLS &&
           r->data - (char *)r->next_step >= 2 * BYTES_PER_OP;
}

/* ---- Checkpoints ---- */

static const kin_vm_saved_table *save_table(kin_vm_recorder *r, const kin_vm_symbol *symbol) {
    kin_vm_recorded_table *table = symbol->table;
    const size_t count = 2 * (size_t)table->field_count + (size_t)table->item_count;
    kin_vm_saved_table *saved = kin_vm_take_data(r, sizeof *saved + count * sizeof *saved->cells);
    *saved = (kin_vm_saved_table){symbol->cell,      table->metatable ? table->metatable->cell : NULL,
                                  table->item_count, table->field_count,
                                  table->item_room,  table->field_room};
    const kin_vm_value **cell = saved->cells;
    for (int32_t i = 0; i < table->field_count; i++) {
        *cell++ = table->keys[i]->cell;
        *cell++ = table->fields[i]->cell;
    }
    for (int32_t i = 0; i < table->item_count; i++)
        *cell++ = table->items[i]->cell;
    return saved;
}

/*
 * Adds to `list` each recorded table that can be reached from `value`, including `value` itself, unless the checkpoint
 * has listed it already.
 */
static void list_tables(kin_vm_recorder *r, kin_vm_checkpoint *checkpoint, const kin_vm_saved_table **list,
                        const kin_vm_symbol *value) {
    kin_vm_recorded_table *table = value ? value->table : NULL;
    if (!table || table->visitor == checkpoint) return;
    table->visitor = checkpoint;
    if (!table->saved) table->saved = save_table(r, value);
    list[checkpoint->table_count++] = table->saved;
    list_tables(r, checkpoint, list, table->metatable);
    for (int32_t i = 0; i < table->field_count; i++)
        list_tables(r, checkpoint, list, table->fields[i]);
    for (int32_t i = 0; i < table->item_count; i++)
        list_tables(r, checkpoint, list, table->items[i]);
}

kin_vm_checkpoint *kin_vm_take_checkpoint(kin_vm_recorder *r) {
    if (r->checkpoint) return r->checkpoint;
    const kin_vm_saved_table *tables[KIN_VM_MAX_RECORDED_TABLES];
    const size_t frame_count = (size_t)(r->frame - r->frames) + 1;
    kin_vm_checkpoint *checkpoint = kin_vm_take_data(r, sizeof *checkpoint + frame_count * sizeof *r->frames);
    memcpy(checkpoint->frames, r->frames, frame_count * sizeof *r->frames);
    checkpoint->frame_count = (int16_t)frame_count;
    checkpoint->values_end = (int16_t)r->values_end;
    checkpoint->gain = r->gain;
    for (int32_t i = KIN_VM_PATH_REGISTERS; i >= 0; i--) {
        if (!r->is_changed[i]) continue;
        checkpoint->registers = kin_vm_take_data(r, sizeof *checkpoint->registers);
        *checkpoint->registers = (kin_vm_saved_register){i - 1, r->registers[i]->cell};
        checkpoint->register_count++;
    }
    for (int32_t i = 0; i <= KIN_VM_PATH_REGISTERS; i++)
        if (r->is_changed[i]) list_tables(r, checkpoint, tables, r->registers[i]);
    const size_t size = (size_t)checkpoint->table_count * sizeof *tables;
    checkpoint->tables = memcpy(kin_vm_take_data(r, size), tables, size);
    if (checkpoint->table_count > r->path->tables) r->path->tables = checkpoint->table_count;
    return r->checkpoint = checkpoint;
}

/* ---- Steps ---- */

static bool may_leave(kin_vm_step_code code) {
    if (code == KIN_VM_STEP_READ_F32 || (code >= KIN_VM_STEP_ADD_REALS && code <= KIN_VM_STEP_SQRT_REAL)) return false;
    return code != KIN_VM_STEP_REGISTER && code != KIN_VM_STEP_LENGTH && code != KIN_VM_STEP_NEW_TABLE &&
           code != KIN_VM_STEP_SET_FIELD && code != KIN_VM_STEP_SET_METATABLE && code != KIN_VM_STEP_SET_UPVALUE;
}

kin_vm_step *kin_vm_record_step(kin_vm_recorder *r, kin_vm_step step) {
    /* A step uses a slot for its result and one for an operand. A call uses one for each argument and result too. */
    const bool calls = step.code == KIN_VM_STEP_BUILTIN || step.code == KIN_VM_STEP_CALL_C;
    const int32_t results = step.expected == 1 + KIN_BUILTIN_UNPACK ? KIN_VM_MAX_RESULTS : step.call.wanted;
    const int32_t slots = calls ? 4 + step.count + results : 2;
    if (r->resume) return NULL;
    if (!step.checkpoint && may_leave(step.code)) step.checkpoint = kin_vm_take_checkpoint(r);
    r->path->slots += slots;
    kin_vm_reserve(r->vm, slots);
    kin_vm_step *written = r->next_step++;
    *written = step;
    r->next_step->code = KIN_VM_STEP_PAUSE;
    r->resume = kin_vm_run_steps(r->vm, written);
    if (!r->resume) return written;
    written->code = KIN_VM_STEP_LEAVE;
    return NULL;
}

/* ---- Symbols and registers ---- */

kin_vm_symbol *kin_vm_new_symbol(kin_vm_recorder *r, kin_vm_value *cell) {
    assert(r->symbol_count < KIN_VM_MAX_SYMBOLS);
    r->symbols[r->symbol_count] = (kin_vm_symbol){.cell = cell};
    return &r->symbols[r->symbol_count++];
}

kin_vm_symbol *kin_vm_number_symbol(kin_vm_recorder *r, kin_vm_step *step, bool is_real) {
    if (!step) return NULL;
    kin_vm_symbol *symbol = kin_vm_new_symbol(r, &step->memo.value);
    symbol->is_number = symbol->has_known_truth = symbol->exists = true;
    symbol->is_real = is_real;
    return symbol;
}

kin_vm_symbol *kin_vm_constant_symbol(kin_vm_recorder *r, kin_vm_value *value) {
    kin_vm_symbol *symbol = kin_vm_new_symbol(r, value);
    symbol->known = UINT32_MAX;
    symbol->is_constant = symbol->has_known_truth = symbol->exists = symbol->has_address = true;
    symbol->is_number = kin_vm_is_number(value);
    symbol->is_real = kin_vm_is_real(value);
    return symbol;
}

kin_vm_symbol *kin_vm_integer_symbol(kin_vm_recorder *r, int64_t value) {
    kin_vm_value *cell = kin_vm_take_data(r, sizeof *cell);
    kin_vm_set_integer(cell, value);
    return kin_vm_constant_symbol(r, cell);
}

kin_vm_symbol *kin_vm_boolean_symbol(kin_vm_recorder *r, bool value) {
    kin_vm_value *cell = kin_vm_take_data(r, sizeof *cell);
    kin_vm_set_boolean(cell, value);
    return kin_vm_constant_symbol(r, cell);
}

kin_vm_symbol *kin_vm_read_register(kin_vm_recorder *r, int32_t index) {
    if (r->registers[1 + index]) return r->registers[1 + index];
    kin_vm_step *step = kin_vm_record_step(r, (kin_vm_step){.code = KIN_VM_STEP_REGISTER, .count = index});
    return step ? r->registers[1 + index] = kin_vm_new_symbol(r, &step->memo.value) : r->nil;
}

void kin_vm_write_register(kin_vm_recorder *r, int32_t index, kin_vm_symbol *value) {
    r->registers[1 + index] = value;
    r->is_changed[1 + index] = value != NULL;
    r->checkpoint = NULL;
}

kin_vm_symbol *kin_vm_read_operand(kin_vm_recorder *r, int32_t offset) {
    if (offset < 0) return kin_vm_constant_symbol(r, kin_vm_at(r->frame->op, offset));
    return kin_vm_read_register(r, kin_vm_recorded_index(r, offset));
}

/* ---- Checks ---- */

void kin_vm_pin_bits(kin_vm_recorder *r, kin_vm_symbol *symbol, uint32_t mask) {
    if (symbol->table || (symbol->known & mask) == mask) return;
    symbol->known |= mask;
    symbol->has_known_truth = true;
    symbol->exists |= kin_vm_tag_of(symbol->cell) < KIN_VM_VIRTUAL;
    kin_vm_step check = {.code = KIN_VM_STEP_CHECK, .a = symbol->cell},
                *step = symbol->source ? symbol->source : &check;
    step->mask |= mask;
    step->expected = (uint32_t)symbol->cell->info & step->mask;
    if (step == &check) kin_vm_record_step(r, check);
}

kin_vm_tag kin_vm_pin_type(kin_vm_recorder *r, kin_vm_symbol *symbol) {
    const kin_vm_tag tag = kin_vm_present_tag(symbol);
    if (symbol->table || symbol->is_number || symbol->known) return tag;
    if (kin_vm_is_number(symbol->cell)) {
        kin_vm_record_step(r, (kin_vm_step){.code = KIN_VM_STEP_CHECK_NUMBER, .a = symbol->cell});
        symbol->is_number = symbol->has_known_truth = symbol->exists = true;
    } else if (tag == KIN_VM_VIRTUAL) {
        kin_vm_record_step(r, (kin_vm_step){.code = KIN_VM_STEP_CHECK_VIRTUAL, .a = symbol->cell});
        symbol->known = UINT32_MAX;
        symbol->has_known_truth = true;
    } else {
        kin_vm_pin_bits(r, symbol, KIN_VM_TAG_BITS);
    }
    return tag;
}

bool kin_vm_pin_truth(kin_vm_recorder *r, kin_vm_symbol *symbol) {
    if (symbol->table) return true;
    const bool truth = kin_vm_is_true(symbol->cell);
    if (!symbol->has_known_truth)
        kin_vm_record_step(r, (kin_vm_step){.code = KIN_VM_STEP_CHECK_TRUTH, .a = symbol->cell, .sense = truth});
    symbol->has_known_truth = true;
    return truth;
}

/* ---- What has been read ---- */

kin_vm_symbol *kin_vm_find_read(const kin_vm_recorder *r, const kin_vm_symbol *owner, const void *key) {
    for (const kin_vm_known_read *read = r->reads; read < r->reads + r->read_count; read++)
        if (read->owner == owner && read->key == key) return read->value;
    return NULL;
}

kin_vm_symbol *kin_vm_note_read(kin_vm_recorder *r, const kin_vm_symbol *owner, const void *key, int bucket,
                                kin_vm_symbol *value) {
    if (r->read_count < KIN_VM_MAX_KNOWN_READS)
        r->reads[r->read_count++] = (kin_vm_known_read){owner, key, bucket, value};
    return value;
}

void kin_vm_forget_reads(kin_vm_recorder *r, int bucket) {
    int32_t kept = 0;
    for (const kin_vm_known_read *read = r->reads; read < r->reads + r->read_count; read++)
        if (read->bucket < 0 || (read->bucket != bucket && bucket != KIN_VM_BUCKETS)) r->reads[kept++] = *read;
    r->read_count = kept;
}
