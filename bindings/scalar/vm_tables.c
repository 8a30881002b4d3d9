/* Implements indexing, assignment and `#`, with Lua's rules for metatables. */
#include "scalar/vm_edges.h"
#include "scalar/vm_ops.h"

enum {
    MAX_INDEX_CHAIN = 8
};

/* ---- Raw access ---- */

static const kin_vm_value *find_virtual(const kin_vm *vm, kin_vm_table *table, kin_vm_value *key) {
    int64_t index;
    if (kin_vm_tag_of(key) == KIN_VM_STRING) return kin_vm_find_field(table, kin_vm_address(vm, key));
    return kin_vm_to_index(key, &index) && index >= 1 && index <= table->item_count ? &table->items[index - 1] : NULL;
}

static inline void raw_get(kin_vm *vm, kin_vm_value *table, kin_vm_value *key, kin_vm_value *to) {
    kin_vm_table *contents = kin_vm_virtual(table);
    int64_t index;
    if (contents) {
        const kin_vm_value *found = find_virtual(vm, contents, key);
        if (found)
            kin_vm_copy(to, found);
        else
            kin_vm_set_nil(to);
    } else if (kin_vm_to_index(key, &index)) {
        kin_vm_take(vm, lua_rawgeti(vm->L, kin_vm_slot(table), index), to);
    } else {
        kin_vm_materialise(vm, key);
        kin_vm_push(vm, key);
        kin_vm_take(vm, lua_rawget(vm->L, kin_vm_slot(table)), to);
    }
}

void kin_vm_raw_get(kin_vm *vm, kin_vm_value *table, kin_vm_value *key, kin_vm_value *to) {
    raw_get(vm, table, key, to);
}

/*
 * Assigns to a virtual table, and returns false if it cannot stay virtual. A new field's `key` is stored by address, so
 * it must be a program's constant.
 */
static bool set_virtual(const kin_vm *vm, kin_vm_table *table, kin_vm_value *key, const kin_vm_value *value) {
    kin_vm_value *found = (kin_vm_value *)find_virtual(vm, table, key);
    int64_t index;
    if (kin_vm_is_nil(value)) return !found;
    if (found) {
        kin_vm_copy(found, value);
        return true;
    }
    if (kin_vm_is_interned(key)) {
        const bool is_register = key >= vm->registers && key < vm->registers + KIN_VM_REGISTERS;
        return !is_register && kin_vm_add_field(table, key, value);
    }
    if (!kin_vm_to_index(key, &index) || index != table->item_count + 1 || index > KIN_VM_TABLE_SIZE) return false;
    kin_vm_copy(&table->items[table->item_count++], value);
    return true;
}

static inline void set_real(kin_vm *vm, kin_vm_value *table, kin_vm_value *key, kin_vm_value *value) {
    int64_t index;
    vm->gain -= KIN_VM_COST_SLOT;
    kin_vm_materialise(vm, value);
    if (kin_vm_to_index(key, &index)) {
        kin_vm_push(vm, value);
        lua_rawseti(vm->L, kin_vm_slot(table), index);
        return;
    }
    kin_vm_materialise(vm, key);
    kin_vm_push(vm, key);
    kin_vm_push(vm, value);
    lua_rawset(vm->L, kin_vm_slot(table));
    if (kin_vm_tag_of(key) == KIN_VM_STRING) vm->versions[kin_vm_bucket(kin_vm_address(vm, key))]++;
}

void kin_vm_set_real_table(kin_vm *vm, kin_vm_value *table, kin_vm_value *key, kin_vm_value *value) {
    set_real(vm, table, key, value);
}

void kin_vm_raw_set(kin_vm *vm, kin_vm_value *table, kin_vm_value *key, kin_vm_value *value) {
    kin_vm_table *contents = kin_vm_virtual(table);
    if (contents && set_virtual(vm, contents, key, value)) return;
    kin_vm_materialise(vm, table);
    set_real(vm, table, key, value);
}

int64_t kin_vm_raw_length(const kin_vm *vm, kin_vm_value *table) {
    const kin_vm_table *contents = kin_vm_virtual(table);
    return contents ? contents->item_count : (int64_t)lua_rawlen(vm->L, kin_vm_slot(table));
}

/* ---- Metatables ---- */

kin_vm_value *kin_vm_read_metafield(kin_vm *vm, kin_vm_memo *memo, kin_vm_value *metatable, kin_vm_word name) {
    kin_vm_value *key = &vm->cache->words[name];
    if (kin_vm_virtual(metatable)) {
        *memo = (kin_vm_memo){0};
        raw_get(vm, metatable, key, &memo->value);
    } else {
        kin_vm_address(vm, metatable);
        kin_vm_get_field(vm, memo, metatable, key, vm->cache->word_buckets[name], &memo->value);
    }
    return &memo->value;
}

/* ---- Ops ---- */

kin_vm_op *kin_vm_get_inherited(kin_vm *vm, kin_vm_op *op) {
    kin_vm_value *object = kin_vm_register(vm, op->b), *key = kin_vm_operand(vm, op, op->c);
    kin_vm_value holder, value = {0}, *to = kin_vm_register(vm, op->a);
    kin_vm_copy(&holder, object);
    for (int depth = 0; depth < MAX_INDEX_CHAIN; depth++) {
        kin_vm_value *handler = kin_vm_metafield(vm, &holder, KIN_VM_WORD_INDEX);
        if (!handler) {
            if (!kin_vm_is_table(&holder)) break;
            kin_vm_set_nil(to);
            return op + 1;
        }
        if (!kin_vm_is_table(handler)) {
            kin_vm_op *first = kin_vm_enter_metamethod(vm, op, handler, 1, (const kin_vm_value *[3]){&holder, key});
            if (first) return first;
            break;
        }
        kin_vm_copy(&holder, handler);
        if (op->code != KIN_VM_GET && kin_vm_tag_of(&holder) == KIN_VM_TABLE && depth == 0)
            kin_vm_get_field(vm, &op->inherited, &holder, key, op->bucket, &value);
        else
            raw_get(vm, &holder, key, &value);
        if (kin_vm_is_nil(&value)) continue;
        kin_vm_copy(to, &value);
        return op + 1;
    }
    return kin_vm_run_binary_stub(vm, op, object, key);
}

kin_vm_op *kin_vm_get(kin_vm *vm, kin_vm_op *op) {
    kin_vm_begin_op(vm);
    kin_vm_value *object = kin_vm_register(vm, op->b), *key = kin_vm_operand(vm, op, op->c), value = {0};
    kin_vm_value *to = kin_vm_register(vm, op->a);
    if (kin_vm_is_table(object)) {
        raw_get(vm, object, key, &value);
        if (kin_vm_is_nil(&value)) return kin_vm_get_inherited(vm, op);
        kin_vm_copy(to, &value);
        return op + 1;
    }
    if (kin_vm_tag_of(object) == KIN_VM_USERDATA && kin_vm_index_userdata(vm, object, key, to)) return op + 1;
    if (kin_vm_tag_of(object) == KIN_VM_EDGE && kin_vm_edge_get(vm, object, key, to)) return op + 1;
    if (kin_vm_tag_of(object) != KIN_VM_REF) return kin_vm_get_inherited(vm, op);
    if (kin_vm_ref_get(vm, &op->field, object, key, to) || kin_vm_ref_method(vm, object, key, to)) return op + 1;
    return kin_vm_run_binary_stub(vm, op, object, key);
}

kin_vm_op *kin_vm_set(kin_vm *vm, kin_vm_op *op) {
    kin_vm_begin_op(vm);
    kin_vm_value *object = kin_vm_register(vm, op->a), *key = kin_vm_operand(vm, op, op->b);
    kin_vm_value *value = kin_vm_operand(vm, op, op->c), present;
    if (kin_vm_is_table(object) && kin_vm_is_valid_key(key)) {
        kin_vm_value *handler = kin_vm_metafield(vm, object, KIN_VM_WORD_NEWINDEX);
        if (handler) raw_get(vm, object, key, &present);
        if (!handler || !kin_vm_is_nil(&present)) {
            if (kin_vm_tag_of(object) == KIN_VM_TABLE)
                set_real(vm, object, key, value);
            else
                kin_vm_raw_set(vm, object, key, value);
            return op + 1;
        }
        kin_vm_op *first = kin_vm_enter_metamethod(vm, op, handler, 0, (const kin_vm_value *[3]){object, key, value});
        if (first) return first;
    }
    if (kin_vm_tag_of(object) == KIN_VM_USERDATA && kin_vm_assign_userdata(vm, object, key, value)) return op + 1;
    if (kin_vm_tag_of(object) == KIN_VM_EDGE && kin_vm_edge_set(vm, object, key, value)) return op + 1;
    if (kin_vm_tag_of(object) != KIN_VM_REF || !kin_vm_ref_set(vm, &op->field, object, key, value))
        kin_vm_run_stub(vm, op, (kin_vm_value *[]){object, key, value}, 3, NULL, 0);
    return op + 1;
}

kin_vm_op *kin_vm_length(kin_vm *vm, kin_vm_op *op) {
    kin_vm_begin_op(vm);
    kin_vm_value *object = kin_vm_register(vm, op->b), *to = kin_vm_register(vm, op->a);
    if (kin_vm_tag_of(object) == KIN_VM_STRING) {
        kin_vm_set_integer(to, (int64_t)lua_rawlen(vm->L, kin_vm_stack_index(vm, object)));
        return op + 1;
    }
    if (kin_vm_is_table(object)) {
        kin_vm_value *handler = vm->cache->dialect->table_len ? kin_vm_metafield(vm, object, KIN_VM_WORD_LEN) : NULL;
        if (!handler) {
            kin_vm_set_integer(to, kin_vm_raw_length(vm, object));
            return op + 1;
        }
        kin_vm_op *first =
            KIN_LUAJIT ? NULL : kin_vm_enter_metamethod(vm, op, handler, 1, (const kin_vm_value *[3]){object, object});
        if (first) return first;
    }
    if (kin_vm_tag_of(object) != KIN_VM_REF || !kin_vm_ref_length(vm, object, to))
        kin_vm_run_stub(vm, op, &object, 1, to, 1);
    return op + 1;
}

static bool append_virtual(kin_vm_table *table, int32_t first, const kin_vm_value *values, int32_t count) {
    if (first != table->item_count + 1 || count > KIN_VM_TABLE_SIZE - table->item_count) return false;
    for (int32_t i = 0; i < count; i++) {
        if (kin_vm_is_nil(&values[i]) || kin_vm_tag_of(&values[i]) == KIN_VM_MANY) return false;
        kin_vm_copy(&table->items[first - 1 + i], &values[i]);
    }
    table->item_count += count;
    return true;
}

kin_vm_op *kin_vm_set_list(kin_vm *vm, kin_vm_op *op) {
    kin_vm_begin_op(vm);
    kin_vm_value *table = kin_vm_register(vm, op->a), *values = kin_vm_register(vm, op->b);
    const int32_t count = op->count == KIN_ALL_VALUES ? (int32_t)(vm->values_end - values) : op->count;
    const int total = kin_vm_ends_with_many(values, count) ? count - 1 + (int)values[count - 1].integer : count;
    kin_vm_table *contents = kin_vm_virtual(table);
    if (contents) {
        contents->item_room = kin_vm_room_for_list(contents->item_room, op->results, total);
        if (append_virtual(contents, op->results, values, count)) return op + 1;
    }
    kin_vm_materialise(vm, table);
    kin_vm_prepare_values(vm, values, count);
    kin_vm_reserve(vm, total);
    kin_vm_push_values(vm, values, count);
    for (int i = total - 1; i >= 0; i--)
        lua_rawseti(vm->L, kin_vm_slot(table), op->results + i);
    return op + 1;
}
