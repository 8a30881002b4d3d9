/* Records what ops do with tables and refs, by the same rules as vm_tables.c. */
#include "lua/access.h"
#include "lua/handle_cache.h"
#include "lua/world_box.h"
#include "scalar/vm_edges.h"
#include "scalar/vm_recorder.h"

enum {
    MAX_INDEX_CHAIN = 4,
    MAX_MATERIALISED_VALUES = 32 /* in one op, so that the steps fit in the room that is reserved for an op */
};

/*
 * The addresses of these are the keys for kin_vm_note_read of a value's metatable, and of a ref's block for reading and
 * for writing.
 */
static const char metatable_key, block_keys[2];

static bool is_field_name(const kin_vm_symbol *key) {
    return key->is_constant && kin_vm_is_interned(key->cell);
}

static bool is_table(kin_vm_tag tag) {
    return tag == KIN_VM_TABLE || tag == KIN_VM_VIRTUAL;
}

/* ---- Materialising ---- */

/* Records checks that the value and its contents can be materialised in the path. `room` limits their number. */
static bool check_contents(kin_vm_recorder *r, kin_vm_symbol *value, int *room) {
    kin_vm_recorded_table *table = value->table;
    if (--*room < 0) return false;
    if (!table) {
        if (!value->exists) kin_vm_record_step(r, (kin_vm_step){.code = KIN_VM_STEP_CHECK_EXISTS, .a = value->cell});
        return value->exists = !r->resume;
    }
    /*
     * A table that contains itself recurses until `room` runs out. The path then ends, and the machine materialises the
     * table.
     */
    bool passes = !table->metatable || check_contents(r, table->metatable, room);
    for (int32_t i = 0; passes && i < table->field_count; i++)
        passes = check_contents(r, table->fields[i], room);
    for (int32_t i = 0; passes && i < table->item_count; i++)
        passes = check_contents(r, table->items[i], room);
    return passes;
}

static void record_set_field(kin_vm_recorder *r, kin_vm_symbol *table, const kin_vm_symbol *key, kin_vm_symbol *value,
                             bool may_have_memos) {
    kin_vm_record_step(r, (kin_vm_step){.code = KIN_VM_STEP_SET_FIELD,
                                        .bucket = kin_vm_bucket(key->cell->address),
                                        .sense = may_have_memos,
                                        .count = -kin_vm_slot(key->cell),
                                        .a = table->cell,
                                        .c = value->cell});
    r->gain -= KIN_VM_COST_SLOT;
}

static void make_table(kin_vm_recorder *r, kin_vm_symbol *value) {
    const kin_vm_recorded_table *table = value->table;
    if (!table) return;
    kin_vm_step *step = kin_vm_record_step(
        r, (kin_vm_step){.code = KIN_VM_STEP_NEW_TABLE,
                         .table = {table->item_room, kin_vm_room_for_fields(table->field_room, table->field_count)}});
    r->path->slots += KIN_VM_MAX_STOCK;
    r->gain -= KIN_VM_GAIN_TABLE;
    *value = (kin_vm_symbol){.cell = &step->memo.value, .known = UINT32_MAX, .has_known_truth = true, .exists = true};
    for (int32_t i = 0; i < table->field_count; i++) {
        make_table(r, table->fields[i]);
        record_set_field(r, value, table->keys[i], table->fields[i], false);
    }
    for (int32_t i = 0; i < table->item_count; i++) {
        make_table(r, table->items[i]);
        /* The key is valid, so this step never restores its checkpoint, which is out of date by now. */
        kin_vm_record_step(r, (kin_vm_step){.code = KIN_VM_STEP_SET_ITEM,
                                            .a = value->cell,
                                            .b = kin_vm_integer_symbol(r, i + 1)->cell,
                                            .c = table->items[i]->cell,
                                            .checkpoint = r->checkpoint});
    }
    if (!table->metatable) return;
    make_table(r, table->metatable);
    kin_vm_record_step(r,
                       (kin_vm_step){.code = KIN_VM_STEP_SET_METATABLE, .a = value->cell, .b = table->metatable->cell});
}

bool kin_vm_record_materialise(kin_vm_recorder *r, kin_vm_symbol *value) {
    int room = MAX_MATERIALISED_VALUES;
    if (value->table && !kin_vm_recorder_has_room(r)) return false;
    if (!check_contents(r, value, &room)) return false;
    if (r->resume || !value->table) return !r->resume;
    kin_vm_take_checkpoint(r);
    make_table(r, value);
    /*
     * Making a table may run a finalizer, so earlier reads are out of date. The materialised symbols have new cells, so
     * the checkpoint and the saved copies of the tables that hold them are out of date too.
     */
    r->read_count = 0;
    r->checkpoint = NULL;
    for (int32_t i = 0; i < r->table_count; i++)
        r->tables[i].saved = NULL;
    return true;
}

/* ---- Raw access ---- */

static kin_vm_symbol **find_recorded(kin_vm_recorded_table *table, const kin_vm_symbol *key) {
    int64_t index;
    if (kin_vm_to_index(key->cell, &index))
        return index >= 1 && index <= table->item_count ? &table->items[index - 1] : NULL;
    for (int32_t i = 0; is_field_name(key) && i < table->field_count; i++)
        if (table->keys[i]->cell->address == key->cell->address) return &table->fields[i];
    return NULL;
}

static kin_vm_symbol *loaded_symbol(kin_vm_recorder *r, kin_vm_step *step) {
    if (!step) return NULL;
    kin_vm_symbol *symbol = kin_vm_new_symbol(r, &step->memo.value);
    symbol->source = step;
    symbol->exists = step->code != KIN_VM_STEP_VIRTUAL_FIELD && step->code != KIN_VM_STEP_VIRTUAL_METATABLE;
    symbol->has_address = step->code == KIN_VM_STEP_REMEMBERED_FIELD || step->code == KIN_VM_STEP_METATABLE ||
                          step->code == KIN_VM_STEP_VIRTUAL_METATABLE;
    return symbol;
}

kin_vm_symbol *kin_vm_record_raw_get(kin_vm_recorder *r, kin_vm_symbol *table, kin_vm_symbol *key) {
    if (r->resume) return NULL;
    if (table->table) {
        kin_vm_symbol **found = key->is_constant ? find_recorded(table->table, key) : NULL;
        return found ? *found : key->is_constant ? r->nil : NULL;
    }
    const bool is_virtual = kin_vm_tag_of(table->cell) == KIN_VM_VIRTUAL;
    if (!is_field_name(key)) {
        if (is_virtual || !kin_vm_record_materialise(r, key)) return NULL;
        return loaded_symbol(
            r, kin_vm_record_step(r, (kin_vm_step){.code = KIN_VM_STEP_ITEM, .a = table->cell, .b = key->cell}));
    }
    kin_vm_symbol *value = kin_vm_find_read(r, table, key->cell->address);
    if (value) return value;
    const uint8_t bucket = kin_vm_bucket(key->cell->address);
    const kin_vm_step_code code = is_virtual           ? KIN_VM_STEP_VIRTUAL_FIELD
                                  : table->has_address ? KIN_VM_STEP_REMEMBERED_FIELD
                                                       : KIN_VM_STEP_FIELD;
    value = loaded_symbol(r, kin_vm_record_step(r, (kin_vm_step){.code = code,
                                                                 .bucket = bucket,
                                                                 .count = -kin_vm_slot(key->cell),
                                                                 .a = table->cell,
                                                                 .b = key->cell}));
    return value ? kin_vm_note_read(r, table, key->cell->address, bucket, value) : NULL;
}

static bool is_nil(const kin_vm_symbol *symbol) {
    return !symbol->table && kin_vm_is_nil(symbol->cell);
}

/* Pins whether a value is nil, and returns whether it is. */
static bool pin_nil(kin_vm_recorder *r, kin_vm_symbol *value) {
    if (is_nil(value))
        kin_vm_pin_bits(r, value, KIN_VM_TAG_BITS);
    else if (value->source)
        value->source->on_nil = KIN_VM_NIL_LEAVES;
    else
        kin_vm_pin_type(r, value);
    return is_nil(value);
}

kin_vm_symbol *kin_vm_record_metatable(kin_vm_recorder *r, kin_vm_symbol *value) {
    const kin_vm_tag tag = kin_vm_pin_type(r, value);
    if (value->table) return value->table->metatable ? value->table->metatable : r->nil;
    if (!kin_vm_shows_metatable(tag) || r->resume) return NULL;
    kin_vm_symbol *metatable = kin_vm_find_read(r, value, &metatable_key);
    if (!metatable) {
        const kin_vm_step_code code = tag == KIN_VM_VIRTUAL ? KIN_VM_STEP_VIRTUAL_METATABLE : KIN_VM_STEP_METATABLE;
        metatable = loaded_symbol(r, kin_vm_record_step(r, (kin_vm_step){.code = code, .a = value->cell}));
        if (!metatable || kin_vm_present_tag(metatable) == KIN_VM_VIRTUAL) return NULL;
        kin_vm_pin_type(r, metatable);
        kin_vm_note_read(r, value, &metatable_key, -1, metatable);
    }
    return is_nil(metatable) ? r->nil : metatable;
}

kin_vm_symbol *kin_vm_record_metafield(kin_vm_recorder *r, kin_vm_symbol *metatable, kin_vm_word name) {
    if (!metatable || metatable == r->nil) return metatable;
    kin_vm_symbol *field = kin_vm_record_raw_get(r, metatable, kin_vm_constant_symbol(r, &r->vm->cache->words[name]));
    if (field) kin_vm_pin_type(r, field);
    return !field || r->resume ? NULL : is_nil(field) ? r->nil : field;
}

bool kin_vm_record_same_tables(kin_vm_recorder *r, kin_vm_symbol *b, kin_vm_symbol *c, bool *is_equal) {
    if ((!b->table && kin_vm_pin_type(r, b) != KIN_VM_TABLE) || (!c->table && kin_vm_pin_type(r, c) != KIN_VM_TABLE))
        return false;
    *is_equal = b == c;
    if (b != c && !b->table && !c->table) {
        *is_equal = kin_vm_address(r->vm, b->cell) == kin_vm_address(r->vm, c->cell);
        kin_vm_record_step(
            r, (kin_vm_step){.code = KIN_VM_STEP_SAME_TABLE, .sense = *is_equal, .a = b->cell, .b = c->cell});
    }
    return *is_equal || (kin_vm_record_metafield(r, kin_vm_record_metatable(r, b), KIN_VM_WORD_EQ) == r->nil &&
                         kin_vm_record_metafield(r, kin_vm_record_metatable(r, c), KIN_VM_WORD_EQ) == r->nil);
}

/* ---- Refs ---- */

/*
 * Records finding the ref's block, and fills in a step for its field. Returns false unless the field is a scalar of a
 * component or of an edge.
 */
static bool prepare_cell_step(kin_vm_recorder *r, kin_vm_symbol *ref, const kin_vm_symbol *key, kin_access access,
                              kin_vm_step *step) {
    if (!is_field_name(key) || (access == KIN_WRITE && ref->cell->info & KIN_VM_READ_ONLY)) return false;
    const bool is_edge = kin_vm_tag_of(ref->cell) == KIN_VM_EDGE;
    const kin_type type = kin_vm_detail(ref->cell);
    kin_lua_cached *field = is_edge
                                ? kin_vm_edge_field(r->vm, ref->cell, key->cell)
                                : kin_lua_cache_probe(&kin_lua_box_of(r->vm->world)->cache, key->cell->address, type);
    if (!field || !kin_lua_is_scalar_entry(field) || (!is_edge && field->handle->kind != KIN_COMPONENT)) return false;
    *step = (kin_vm_step){.cell = {field->handle, field->revision, field->offset, field->stride, field->scalar}};
    kin_vm_pin_bits(r, ref, UINT32_MAX);
    kin_vm_symbol *block = kin_vm_find_read(r, ref, &block_keys[access]);
    if (!block && access == KIN_READ) block = kin_vm_find_read(r, ref, &block_keys[KIN_WRITE]);
    if (!block) {
        /* The handle exists, so this does not allocate. */
        const kin_lua_handle *handle = kin_lua_type_handle(r->vm->L, r->vm->world, type);
        kin_vm_step *found =
            kin_vm_record_step(r, (kin_vm_step){.code = is_edge ? KIN_VM_STEP_RECORD : KIN_VM_STEP_BLOCK,
                                                .count = (int32_t)access,
                                                .a = ref->cell,
                                                .cell = {.handle = handle, .revision = handle->store->revision}});
        if (!found) return false;
        block = kin_vm_note_read(r, ref, &block_keys[access], -1, kin_vm_new_symbol(r, &found->memo.value));
    }
    step->a = block->cell;
    r->gain += KIN_VM_GAIN_FIELD;
    return true;
}

static kin_vm_symbol *record_read_cell(kin_vm_recorder *r, kin_vm_symbol *ref, const kin_vm_symbol *key) {
    kin_vm_step wanted, *step;
    if (!prepare_cell_step(r, ref, key, KIN_READ, &wanted)) return NULL;
    wanted.code = wanted.cell.scalar == KIN_F32 ? KIN_VM_STEP_READ_F32 : KIN_VM_STEP_READ_CELL;
    if (!(step = kin_vm_record_step(r, wanted))) return NULL;
    kin_vm_symbol *value = kin_vm_new_symbol(r, &step->memo.value);
    value->exists = true;
    value->is_number = value->has_known_truth = step->cell.scalar < KIN_BOOL;
    value->is_real = step->cell.scalar <= KIN_F64;
    /* Making a string may run a finalizer. */
    if (step->cell.scalar == KIN_STRING || step->cell.handle->enumeration) r->read_count = 0;
    return value;
}

static bool record_write_cell(kin_vm_recorder *r, kin_vm_symbol *ref, const kin_vm_symbol *key, kin_vm_symbol *value) {
    kin_vm_step step;
    if (!kin_vm_record_materialise(r, value) || !prepare_cell_step(r, ref, key, KIN_WRITE, &step)) return false;
    step.code = KIN_VM_STEP_WRITE_CELL;
    step.b = value->cell;
    return kin_vm_record_step(r, step) != NULL;
}

/* ---- Ops ---- */

bool kin_vm_pin_world(kin_vm_recorder *r, kin_vm_symbol *world) {
    if (kin_vm_present_tag(world) != KIN_VM_USERDATA || kin_vm_address(r->vm, world->cell) != r->vm->world)
        return false;
    if (kin_vm_find_read(r, world, r->vm->world)) return true;
    kin_vm_record_step(r, (kin_vm_step){.code = KIN_VM_STEP_CHECK_WORLD, .a = world->cell});
    kin_vm_note_read(r, world, r->vm->world, -1, world);
    return world->exists = true;
}

/* Records world:get of a component that the entity has now. The step also finds the block for reading the ref. */
static kin_vm_symbol *record_find_ref(kin_vm_recorder *r, kin_vm_symbol *const *arguments, const kin_lua_handle *type) {
    int64_t id;
    if (!kin_vm_to_integer(arguments[1]->cell, &id) || (uint64_t)id >= KIN_ENTITY_LIMIT ||
        !kin_lua_find_block(type, (kin_entity)id, KIN_READ) || !kin_vm_pin_world(r, arguments[0]))
        return NULL;
    kin_vm_step wanted = {.code = KIN_VM_STEP_CHECK_HANDLE,
                          .a = arguments[2]->cell,
                          .cell = {.handle = type, .revision = type->store->revision}};
    kin_vm_record_step(r, wanted);
    wanted.code = KIN_VM_STEP_FIND_REF;
    wanted.a = arguments[1]->cell;
    wanted.c = kin_vm_take_data(r, sizeof *wanted.c);
    kin_vm_step *step = kin_vm_record_step(r, wanted);
    if (!step) return NULL;
    kin_vm_symbol *ref = kin_vm_new_symbol(r, step->c);
    ref->known = UINT32_MAX;
    ref->has_known_truth = true;
    kin_vm_note_read(r, ref, &block_keys[KIN_READ], -1, kin_vm_new_symbol(r, &step->memo.value));
    r->gain += KIN_VM_GAIN_BUILTIN;
    return ref;
}

kin_vm_symbol *kin_vm_record_look_up(kin_vm_recorder *r, kin_vm_symbol *const *arguments) {
    kin_vm_symbol *id = arguments[1], *key = arguments[2];
    if (id->table || !kin_vm_is_number(id->cell) || kin_vm_present_tag(key) != KIN_VM_USERDATA) return NULL;
    kin_lua_cached *field =
        kin_lua_cache_probe(&kin_lua_box_of(r->vm->world)->cache, kin_vm_address(r->vm, key->cell), 0);
    if (field->handle && !field->handle->field && field->handle->kind == KIN_COMPONENT)
        return record_find_ref(r, arguments, field->handle);
    if (!kin_lua_is_plain_entry(field) || !kin_vm_pin_world(r, arguments[0])) return NULL;
    kin_vm_step wanted = {.code = KIN_VM_STEP_CHECK_HANDLE,
                          .a = key->cell,
                          .cell = {field->handle, field->revision, field->offset, field->stride, field->scalar}};
    kin_vm_record_step(r, wanted);
    wanted.code = KIN_VM_STEP_LOOK_UP;
    wanted.a = id->cell;
    kin_vm_step *step = kin_vm_record_step(r, wanted);
    if (!step) return NULL;
    kin_vm_symbol *value = kin_vm_new_symbol(r, &step->memo.value);
    value->exists = true;
    r->gain += KIN_VM_GAIN_BUILTIN + KIN_VM_GAIN_FIELD;
    return value;
}

static kin_vm_symbol *record_world_method(kin_vm_recorder *r, kin_vm_symbol *world, const kin_vm_symbol *key) {
    const kin_vm_value *method = kin_vm_world_method(r->vm, key->cell, kin_vm_bucket(key->cell->address));
    return method && kin_vm_pin_world(r, world) ? kin_vm_constant_symbol(r, (kin_vm_value *)method) : NULL;
}

/*
 * Avoids separate steps for __index. If the last step read `value` from `table`, a real table without a metatable, this
 * makes that step leave the path if it reads nil from a table that has one. Returns whether it did so.
 */
static bool lets_nil_pass(kin_vm_recorder *r, kin_vm_symbol *table, const kin_vm_symbol *value) {
    kin_vm_step *step = value->source;
    if (step != r->next_step - 1 || step->a != table->cell || step->code > KIN_VM_STEP_ITEM ||
        kin_vm_metatable(r->vm, table->cell))
        return false;
    if (step->on_nil == KIN_VM_NIL_GOES_ON) step->on_nil = KIN_VM_NIL_NEEDS_PLAIN_TABLE;
    return true;
}

bool kin_vm_record_get(kin_vm_recorder *r, kin_vm_op *op) {
    kin_vm_symbol *object = kin_vm_read_operand(r, op->b), *key = kin_vm_read_operand(r, op->c);
    const kin_vm_tag tag = kin_vm_present_tag(object);
    if (tag == KIN_VM_EDGE) return kin_vm_record_result(r, op, record_read_cell(r, object, key));
    if (tag == KIN_VM_REF) {
        kin_vm_symbol *value = record_read_cell(r, object, key);
        return kin_vm_record_result(r, op, value ? value : kin_vm_record_ref_method(r, object, key));
    }
    if (tag == KIN_VM_USERDATA && kin_vm_address(r->vm, object->cell) == r->vm->world)
        return is_field_name(key) && kin_vm_record_result(r, op, record_world_method(r, object, key));
    for (int depth = 0; depth < MAX_INDEX_CHAIN; depth++) {
        const bool is_indexable = is_table(kin_vm_pin_type(r, object));
        if (is_indexable) {
            kin_vm_symbol *value = kin_vm_record_raw_get(r, object, key);
            if (!value || lets_nil_pass(r, object, value) || !pin_nil(r, value))
                return kin_vm_record_result(r, op, value);
        }
        kin_vm_symbol *handler = kin_vm_record_metafield(r, kin_vm_record_metatable(r, object), KIN_VM_WORD_INDEX);
        if (!handler || handler == r->nil) return is_indexable && kin_vm_record_result(r, op, handler);
        if (!is_table(kin_vm_present_tag(handler))) return kin_vm_record_metamethod(r, op, handler, object, key);
        object = handler;
    }
    return false;
}

/* Assigns to a recorded table. Returns false if the table would have to be materialised. */
static bool set_recorded(kin_vm_recorder *r, kin_vm_recorded_table *table, kin_vm_symbol *key, kin_vm_symbol *value) {
    kin_vm_symbol **found = key->is_constant ? find_recorded(table, key) : NULL;
    int64_t index;
    if (!key->is_constant || !kin_vm_is_valid_key(key->cell)) return false;
    if (pin_nil(r, value)) return !found;
    if (!found && is_field_name(key) && table->field_count < KIN_VM_TABLE_SIZE &&
        table->item_count <= table->item_room) {
        table->keys[table->field_count] = key;
        found = &table->fields[table->field_count++];
    } else if (!found && kin_vm_to_index(key->cell, &index) && index == table->item_count + 1 &&
               index <= KIN_VM_TABLE_SIZE) {
        found = &table->items[table->item_count++];
    }
    if (!found) return false;
    *found = value;
    table->saved = NULL;
    r->checkpoint = NULL;
    return true;
}

static bool record_raw_set(kin_vm_recorder *r, kin_vm_symbol *table, kin_vm_symbol *key, kin_vm_symbol *value) {
    if (table->table) return set_recorded(r, table->table, key, value);
    if (kin_vm_tag_of(table->cell) != KIN_VM_TABLE) return false;
    if (!is_field_name(key)) {
        if (!key->is_number) kin_vm_forget_reads(r, KIN_VM_BUCKETS);
        return kin_vm_record_step(
                   r, (kin_vm_step){
                          .code = KIN_VM_STEP_SET_ITEM, .a = table->cell, .b = key->cell, .c = value->cell}) != NULL;
    }
    const uint8_t bucket = kin_vm_bucket(key->cell->address);
    record_set_field(r, table, key, value, true);
    kin_vm_forget_reads(r, bucket);
    kin_vm_note_read(r, table, key->cell->address, bucket, value);
    return true;
}

bool kin_vm_record_set(kin_vm_recorder *r, kin_vm_op *op) {
    kin_vm_symbol *object = kin_vm_read_operand(r, op->a), *key = kin_vm_read_operand(r, op->b);
    kin_vm_symbol *value = kin_vm_read_operand(r, op->c);
    const kin_vm_tag tag = kin_vm_present_tag(object);
    if (tag >= KIN_VM_REF) {
        if (!record_write_cell(r, object, key, value)) return false;
    } else {
        if (tag == KIN_VM_TABLE && (!kin_vm_record_materialise(r, key) || !kin_vm_record_materialise(r, value)))
            return false;
        if (!is_table(tag) ||
            kin_vm_record_metafield(r, kin_vm_record_metatable(r, object), KIN_VM_WORD_NEWINDEX) != r->nil ||
            !record_raw_set(r, object, key, value))
            return false;
    }
    r->frame->op++;
    return true;
}

bool kin_vm_record_length(kin_vm_recorder *r, kin_vm_op *op) {
    kin_vm_symbol *table = kin_vm_read_operand(r, op->b);
    if (!table->table && kin_vm_pin_type(r, table) != KIN_VM_TABLE) return false;
    if (r->vm->cache->dialect->table_len &&
        kin_vm_record_metafield(r, kin_vm_record_metatable(r, table), KIN_VM_WORD_LEN) != r->nil)
        return false;
    if (table->table) return kin_vm_record_result(r, op, kin_vm_integer_symbol(r, table->table->item_count));
    kin_vm_step *step = kin_vm_record_step(r, (kin_vm_step){.code = KIN_VM_STEP_LENGTH, .a = table->cell});
    if (!step) return false;
    kin_vm_symbol *length = kin_vm_new_symbol(r, &step->memo.value);
    length->is_number = length->has_known_truth = length->exists = true;
    return kin_vm_record_result(r, op, length);
}

bool kin_vm_record_new_table(kin_vm_recorder *r, kin_vm_op *op) {
    if (r->table_count == KIN_VM_MAX_RECORDED_TABLES) return false;
    kin_vm_symbol *symbol = kin_vm_new_symbol(r, kin_vm_take_data(r, sizeof(kin_vm_value)));
    symbol->table = &r->tables[r->table_count++];
    *symbol->table = (kin_vm_recorded_table){.item_room = op->count, .field_room = op->results};
    r->gain += KIN_VM_GAIN_TABLE;
    return kin_vm_record_result(r, op, symbol);
}

bool kin_vm_record_set_list(kin_vm_recorder *r, kin_vm_op *op) {
    kin_vm_recorded_table *table = kin_vm_read_operand(r, op->a)->table;
    const int32_t first = kin_vm_recorded_index(r, op->b);
    const int32_t count = op->count == KIN_ALL_VALUES ? r->values_end - first : op->count;
    if (!table || count < 0 || op->results != table->item_count + 1 || count > KIN_VM_TABLE_SIZE - table->item_count)
        return false;
    for (int32_t i = 0; i < count; i++)
        if (pin_nil(r, kin_vm_read_register(r, first + i))) return false;
    for (int32_t i = 0; i < count; i++)
        table->items[table->item_count++] = kin_vm_read_register(r, first + i);
    table->item_room = kin_vm_room_for_list(table->item_room, op->results, count);
    table->saved = NULL;
    r->checkpoint = NULL;
    r->frame->op++;
    return true;
}
