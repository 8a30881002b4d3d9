/*
 * Manages the machine's use of the Lua stack. Each value that is read takes a new slot, and nothing is popped, which
 * halves the calls of the API. Once many slots are used up, a collection moves down those that are still needed.
 */
#include "lua/gateway.h"
#include "lua/handles.h"
#include "lua/refs.h"
#include "lua/world_object.h"
#include "scalar/vm_edges.h"
#include "scalar/vm_ops.h"

void kin_vm_grow_stack(kin_vm *vm, int count) {
    luaL_checkstack(vm->L, count + KIN_VM_STACK_MARGIN, NULL);
    vm->capacity = vm->top + count + KIN_VM_STACK_MARGIN;
}

/* Returns the end of the registers that may be in use. Some of them are dead, and hold what an earlier call left. */
static kin_vm_value *registers_end(const kin_vm *vm) {
    const kin_vm_frame *frame = vm->frame;
    kin_vm_value *end =
        frame->arguments + (frame->program ? kin_vm_frame_size(frame->program, frame->argument_count) : 0);
    /* A program may have returned a list of any length. */
    return vm->values_end && vm->values_end > end ? vm->values_end : end;
}

static uint32_t table_bit(const kin_vm *vm, const kin_vm_table *table) {
    return UINT32_C(1) << (table - vm->tables);
}

/* Calls `visit` for each value that a virtual table holds. */
static void visit_contents(kin_vm_table *table, void (*visit)(void *context, kin_vm_value *value), void *context) {
    visit(context, &table->metatable);
    for (int32_t i = 0; i < table->field_count; i++)
        visit(context, &table->fields[i].value);
    for (int32_t i = 0; i < table->item_count; i++)
        visit(context, &table->items[i]);
}

/* ---- Collecting ---- */

typedef struct collection {
    kin_vm *vm;
    int old_top;
    uint32_t live_tables;
} collection;

/*
 * Keeps a value through a collection: pushes a copy of it, and sets its slot to the one to which kin_vm_collect will
 * move that copy. A virtual table's contents are kept likewise. A stale value in a dead register becomes nil.
 */
static void keep(void *context, kin_vm_value *value) {
    collection *self = context;
    kin_vm *vm = self->vm;
    if (kin_vm_tag_of(value) == KIN_VM_VIRTUAL && !(vm->used_tables & table_bit(vm, value->table)))
        kin_vm_set_nil(value);
    kin_vm_table *table = kin_vm_virtual(value);
    if (table && !(self->live_tables & table_bit(vm, table))) {
        self->live_tables |= table_bit(vm, table);
        visit_contents(table, keep, self);
    }
    if (kin_vm_slot(value) > self->old_top) kin_vm_set_nil(value);
    if (kin_vm_slot(value) <= vm->floor) return;
    kin_vm_reserve(vm, 1);
    lua_pushvalue(vm->L, kin_vm_slot(value));
    kin_vm_set_slot(value, vm->floor + ++vm->top - self->old_top);
}

void kin_vm_collect(kin_vm *vm) {
    collection self = {.vm = vm, .old_top = vm->top};
    for (kin_vm_value *value = vm->registers, *end = registers_end(vm); value < end; value++)
        keep(&self, value);
    for (int32_t i = 0; i < vm->captured_end; i++)
        if (vm->captures[i].upvalue) keep(&self, &vm->captures[i].closure);
    const int count = vm->top - self.old_top;
    for (int i = 1; i <= count; i++)
        lua_copy(vm->L, self.old_top + i, vm->floor + i);
    vm->top = vm->floor + count;
    vm->gain -= (int64_t)KIN_VM_COST_SLOT * (self.old_top - vm->top);
    lua_settop(vm->L, vm->top);
    vm->used_tables = self.live_tables;
    kin_vm_renew_slots(vm);
    vm->limit = vm->top + KIN_VM_STACK_RUN;
    kin_vm_reserve(vm, KIN_VM_STACK_RUN);
}

void kin_vm_collect_fully(kin_vm *vm, kin_vm_value *first_dead) {
    for (kin_vm_value *value = first_dead, *end = registers_end(vm); value < end; value++)
        kin_vm_set_nil(value);
    kin_vm_collect(vm);
}

void kin_vm_free_tables(kin_vm *vm) {
    kin_vm_collect(vm);
    if (kin_count_bits(vm->used_tables) <= KIN_VM_TABLES / 2) return;
    /*
     * Most virtual tables are still in use, as when the function builds a list of them. Another collection would soon
     * be needed and would free few, so materialise them all.
     */
    for (int i = 0; i < KIN_VM_TABLES; i++)
        if (vm->used_tables >> i & 1)
            kin_vm_materialise(vm, &(kin_vm_value){.table = &vm->tables[i], .info = KIN_VM_VIRTUAL});
    kin_vm_collect(vm);
}

/* ---- Materialising ---- */

static void materialise_content(void *vm, kin_vm_value *value) {
    kin_vm_materialise(vm, value);
}

/*
 * Refills a stock of empty tables. Making several at once saves expiring the memos for each, so the number grows as
 * long as little else expires the memos between refills. It is limited by the rows that are left.
 */
static void restock(kin_vm *vm, kin_vm_stock *stock, int32_t item_room, int32_t field_room) {
    enum {
        MAX_ROOM = 16
    };
    const bool is_same = stock->item_room == item_room && stock->field_room == field_room;
    const bool is_worthwhile = is_same && vm->memo_clock - stock->memo_clock < KIN_VM_STOCKS &&
                               item_room + field_room <= MAX_ROOM && vm->top < vm->limit - KIN_VM_STACK_RUN / 4;
    int count = !is_worthwhile ? 1 : stock->last_count < KIN_VM_MAX_STOCK ? stock->last_count + 1 : KIN_VM_MAX_STOCK;
    if ((size_t)count > vm->rows_left) count = (int)vm->rows_left + 1;
    kin_vm_reserve(vm, count);
    for (int i = 0; i < count; i++)
        lua_createtable(vm->L, item_room, field_room);
    kin_vm_expire_memos(vm);
    *stock = (kin_vm_stock){item_room, field_room, vm->top + 1, vm->top + 1 + count, count, vm->memo_clock};
    vm->top += count;
}

int kin_vm_take_table(kin_vm *vm, int32_t item_room, int32_t field_room) {
    kin_vm_stock *stock = &vm->stocks[((uint32_t)item_room * 3 + (uint32_t)field_room * 5 / 2) % KIN_VM_STOCKS];
    if (stock->next >= stock->end || stock->item_room != item_room || stock->field_room != field_room)
        restock(vm, stock, item_room, field_room);
    return stock->next++;
}

static void materialise_table(kin_vm *vm, kin_vm_table *table) {
    lua_State *L = vm->L;
    const int slot = table->slot =
        kin_vm_take_table(vm, table->item_room, kin_vm_room_for_fields(table->field_room, table->field_count));
    vm->gain -= KIN_VM_GAIN_TABLE + KIN_VM_COST_SLOT * (table->field_count + table->item_count);
    visit_contents(table, materialise_content, vm);
    for (int32_t i = 0; i < table->field_count; i++) {
        kin_vm_push(vm, table->fields[i].key);
        kin_vm_push(vm, &table->fields[i].value);
        lua_rawset(L, slot);
    }
    for (int32_t i = 0; i < table->item_count; i++) {
        kin_vm_push(vm, &table->items[i]);
        lua_rawseti(L, slot, i + 1);
    }
    if (kin_vm_is_nil(&table->metatable)) return;
    kin_vm_push(vm, &table->metatable);
    lua_setmetatable(L, slot);
}

typedef struct ref_copies {
    kin_vm_value ref, made;
} ref_copies;

static void share_ref(void *context, kin_vm_value *value) {
    const ref_copies *copies = context;
    if (value->info == copies->ref.info && value->entity == copies->ref.entity) *value = copies->made;
}

/* Pushes the userdata of a virtual ref or edge, and returns the value that takes its place. */
static kin_vm_value push_ref(kin_vm *vm, kin_vm_value ref) {
    const kin_lua_handle *type = kin_lua_type_handle(vm->L, vm->world, kin_vm_detail(&ref));
    const bool read_only = ref.info & KIN_VM_READ_ONLY;
    kin_lua_core(vm->L, vm->world);
    if (kin_vm_tag_of(&ref) == KIN_VM_EDGE) {
        kin_lua_ref *made =
            kin_lua_push_edge(vm->L, type, kin_vm_edge_holder(&ref), kin_vm_edge_target(&ref), read_only);
        made->from_term = ref.info & KIN_VM_FROM_TERM;
        return (kin_vm_value){.address = made, .info = kin_vm_info(KIN_VM_USERDATA, 0, ++vm->top)};
    }
    const kin_lua_ref model = kin_lua_ref_to(type, ref.entity, read_only);
    kin_lua_push_shared_ref(vm->L, &model, kin_kind_has(type->kind, KIN_HAS_LIST));
    kin_vm_set_slot(&ref, ++vm->top);
    return ref;
}

/*
 * Makes a virtual ref's userdata, and gives it to all copies of the ref in registers and virtual tables. The copies
 * must be one Lua object, since the ref may be used as a table's key.
 */
static void materialise_ref(kin_vm *vm, kin_vm_value *ref) {
    kin_vm_reserve(vm, 1);
    ref_copies copies = {*ref, push_ref(vm, *ref)};
    vm->gain -= KIN_VM_GAIN_FIELD;
    kin_vm_expire_memos(vm);
    share_ref(&copies, ref);
    for (kin_vm_value *value = vm->registers, *end = registers_end(vm); value < end; value++)
        share_ref(&copies, value);
    for (uint32_t rest = vm->used_tables; rest; rest &= rest - 1)
        visit_contents(&vm->tables[kin_lowest_bit(rest)], share_ref, &copies);
}

void kin_vm_materialise_virtual(kin_vm *vm, kin_vm_value *value) {
    if (kin_vm_tag_of(value) >= KIN_VM_REF) {
        if (kin_vm_slot(value) < 0) materialise_ref(vm, value);
    } else if (kin_vm_virtual(value)) {
        materialise_table(vm, value->table);
        kin_vm_virtual(value);
    }
}

/* ---- Lists of values ---- */

int kin_vm_prepare_values(kin_vm *vm, kin_vm_value *values, int32_t count) {
    for (int32_t i = 0; i < count; i++)
        kin_vm_materialise(vm, &values[i]);
    return kin_vm_ends_with_many(values, count) ? count - 1 + (int)values[count - 1].integer : count;
}

void kin_vm_push_values(const kin_vm *vm, const kin_vm_value *values, int32_t count) {
    const bool has_many = kin_vm_ends_with_many(values, count);
    for (int32_t i = 0; i < count - has_many; i++)
        kin_vm_push(vm, &values[i]);
    for (int i = 1; has_many && i <= values[count - 1].integer; i++)
        (lua_rawgeti)(vm->L, kin_vm_slot(&values[count - 1]), i);
}

void kin_vm_spread_many(kin_vm *vm, kin_vm_value *to, int32_t count) {
    const int table = kin_vm_slot(to);
    kin_vm_reserve(vm, count);
    for (int32_t i = 0; i < count; i++)
        kin_vm_take(vm, lua_rawgeti(vm->L, table, i + 1), &to[i]);
}

void kin_vm_take_results(kin_vm *vm, int first, int count, kin_vm_value *to, int32_t wanted) {
    lua_State *L = vm->L;
    vm->top = first + count - 1;
    if (wanted == KIN_ALL_VALUES) kin_vm_reserve(vm, 0);
    if (wanted == KIN_ALL_VALUES && count > KIN_VM_MAX_RESULTS) {
        lua_createtable(L, count, 0);
        lua_insert(L, first);
        for (int i = count; i > 0; i--)
            lua_rawseti(L, first, i);
        *to = (kin_vm_value){.integer = count, .info = kin_vm_info(KIN_VM_MANY, 0, vm->top = first)};
        vm->values_end = to + 1;
        return;
    }
    for (int i = 0; i < count; i++)
        kin_vm_read_slot(L, first + i, lua_type(L, first + i), &to[i]);
    if (wanted == KIN_ALL_VALUES) vm->values_end = to + count;
}

/* ---- Memos ---- */

void kin_vm_intern_slot(lua_State *L, int slot) {
    enum {
        MAX_INTERNED_LENGTH = 40,
        MAX_HEADER_SIZE = 24 /* an interned string's bytes follow its header, and the others' lie elsewhere */
    };
    size_t length;
    const char *bytes = lua_tolstring(L, slot, &length);
    if (length > MAX_INTERNED_LENGTH || (uintptr_t)bytes - (uintptr_t)lua_topointer(L, slot) <= MAX_HEADER_SIZE) return;
    luaL_checkstack(L, 1, NULL);
    /* No finalizer may run, since the callers do not expire the memos. */
    const bool was_collecting = kin_lua_stop_collector(L);
    lua_pushlstring(L, bytes, length);
    if (was_collecting) lua_gc(L, LUA_GCRESTART, 0);
    lua_replace(L, slot);
}

void kin_vm_remember_new(kin_vm *vm, kin_vm_memo *memo, const void *address) {
    const int slot = vm->top;
    /*
     * A number shares its storage with `value.address`, so kin_vm_remember could mistake its bits for an object's
     * address. A value without an address therefore gets the generation 0, which never matches.
     */
    memo->generation = address ? vm->generation : 0;
    kin_vm_read_slot(vm->L, slot, lua_type(vm->L, slot), &memo->value);
    if (address) memo->value.address = KIN_LUA55 ? lua_topointer(vm->L, slot) : address; /* it may now be interned */
    if (kin_vm_tag_of(&memo->value) == KIN_VM_FUNCTION)
        memo->value.info = kin_vm_info(KIN_VM_FUNCTION, kin_vm_known_callee(vm, slot), slot);
}
