/*
 * The work of the ops that the dispatch loop does not do itself. A function that takes an op and returns one runs that
 * op in the current frame. It returns the op to go on with, which is in a new frame if it has called a program.
 */
#ifndef KIN_SCALAR_VM_OPS_H
#define KIN_SCALAR_VM_OPS_H

#include <math.h>

#include "lua/handle_cache.h"
#include "lua/handles.h"
#include "lua/objects.h"
#include "scalar/vm_machine.h"

/* Runs from the first op of a frame that the walk has entered, until that frame returns (vm_dispatch.c). */
void kin_vm_execute(kin_vm *vm, kin_vm_op *op);

/* ---- Tables (vm_tables.c) ---- */

kin_vm_op *kin_vm_get(kin_vm *vm, kin_vm_op *op);
kin_vm_op *kin_vm_set(kin_vm *vm, kin_vm_op *op);

/* Continues a read through __index, where the object is not a table or lacks the key. */
kin_vm_op *kin_vm_get_inherited(kin_vm *vm, kin_vm_op *op);

kin_vm_op *kin_vm_length(kin_vm *vm, kin_vm_op *op);
kin_vm_op *kin_vm_set_list(kin_vm *vm, kin_vm_op *op);

/* Converts a key to an index. Returns false unless it is a whole number that lua_rawgeti and lua_rawseti accept. */
static inline bool kin_vm_to_index(const kin_vm_value *key, int64_t *index) {
    if (!kin_vm_to_integer(key, index)) return false;
    return !KIN_LUAJIT || *index == (int32_t)*index;
}

static inline bool kin_vm_is_valid_key(const kin_vm_value *key) {
    return !kin_vm_is_nil(key) && !(kin_vm_is_real(key) && key->real != key->real);
}

/*
 * Returns a table's capacity for items after a constructor has stored `count` of them from the index `first` on. `room`
 * is the capacity before. When the table has to grow, LuaJIT makes room for one item more than Lua 5.4.
 */
static inline int32_t kin_vm_room_for_list(int32_t room, int32_t first, int32_t count) {
    const int32_t last = first + count - 1;
    return count && last > room ? last + KIN_LUAJIT : room;
}

/*
 * Returns the room for fields that a table gets when it is materialised. LuaJIT's dump of a table constructor can leave
 * out fields that the real constructor makes room for, so there `room` may be too small.
 */
static inline int32_t kin_vm_room_for_fields(int32_t room, int32_t count) {
    return KIN_LUAJIT && count > room ? count : room;
}

/* Makes at least half of `vm->tables` free, by kin_vm_collect and, if necessary, by materialising those in use. */
void kin_vm_free_tables(kin_vm *vm);

/* Makes an empty virtual table. There must be a free one. */
static inline kin_vm_table *kin_vm_new_table(kin_vm *vm, int32_t item_room, int32_t field_room, kin_vm_value *to) {
    const uint32_t index = kin_lowest_bit(~vm->used_tables);
    kin_vm_table *table = &vm->tables[index];
    vm->used_tables |= UINT32_C(1) << index;
    vm->gain += KIN_VM_GAIN_TABLE;
    table->slot = table->item_count = table->field_count = 0;
    table->item_room = item_room;
    table->field_room = field_room;
    kin_vm_set_nil(&table->metatable);
    to->table = table;
    to->info = KIN_VM_VIRTUAL;
    return table;
}

/* Returns where a virtual table has the field whose key has this address, or NULL. */
static inline kin_vm_value *kin_vm_find_field(kin_vm_table *table, const void *key) {
    for (int32_t i = 0; i < table->field_count; i++)
        if (table->fields[i].address == key) return &table->fields[i].value;
    return NULL;
}

/* Adds a field that the table lacks, and returns whether there was room. `key` must outlast the table. */
static inline bool kin_vm_add_field(kin_vm_table *table, const kin_vm_value *key, const kin_vm_value *value) {
    /*
     * Lua may put items beyond `item_room` in the hash part, where the order in which items and fields were inserted
     * matters. A virtual table does not record that order, so it takes no more fields then.
     */
    if (table->field_count == KIN_VM_TABLE_SIZE || table->item_count > table->item_room) return false;
    table->fields[table->field_count].key = key;
    table->fields[table->field_count].address = key->address;
    kin_vm_copy(&table->fields[table->field_count++].value, value);
    return true;
}

/* These functions access a real or a virtual table, ignoring its metatable. A write's key is neither nil nor NaN. */
void kin_vm_raw_get(kin_vm *vm, kin_vm_value *table, kin_vm_value *key, kin_vm_value *to);
void kin_vm_raw_set(kin_vm *vm, kin_vm_value *table, kin_vm_value *key, kin_vm_value *value);
void kin_vm_set_real_table(kin_vm *vm, kin_vm_value *table, kin_vm_value *key, kin_vm_value *value);
int64_t kin_vm_raw_length(const kin_vm *vm, kin_vm_value *table);

/*
 * Reads a real table's raw field by an interned key. The memo is used only if the table's address is known, since other
 * tables are unlikely to be read again.
 */
static inline void kin_vm_get_field(kin_vm *vm, kin_vm_memo *memo, const kin_vm_value *table, const kin_vm_value *key,
                                    uint8_t bucket, kin_vm_value *to) {
    if (!table->address) {
        (lua_rawgeti)(vm->L, vm->pool, -kin_vm_slot(key));
        kin_vm_take(vm, lua_rawget(vm->L, kin_vm_slot(table)), to);
        return;
    }
    if (!kin_vm_memo_holds(vm, memo, table->address, bucket)) {
        (lua_rawgeti)(vm->L, vm->pool, -kin_vm_slot(key));
        (lua_rawget)(vm->L, kin_vm_slot(table));
        kin_vm_remember(vm, memo, table->address, bucket);
    }
    kin_vm_copy(to, &memo->value);
}

/* Returns the metatable of the value in a stack slot, or a nil value if it has none. */
static inline kin_vm_value *kin_vm_metatable_in_slot(kin_vm *vm, int slot) {
    const unsigned at = (unsigned)slot % KIN_VM_METATABLE_MEMOS;
    kin_vm_value *metatable = &vm->metatables[at].metatable;
    if (vm->metatables[at].slot == slot && vm->metatables[at].memo_clock == vm->memo_clock) return metatable;
    vm->metatables[at].slot = slot;
    vm->metatables[at].memo_clock = vm->memo_clock;
    if (lua_getmetatable(vm->L, slot)) {
        metatable->info = kin_vm_info(KIN_VM_TABLE, 0, ++vm->top);
        metatable->address = lua_topointer(vm->L, vm->top);
    } else {
        kin_vm_set_nil(metatable);
    }
    return metatable;
}

/*
 * Returns a value's metatable, which is valid until the next such call. Returns NULL if the value has none, and if
 * kin_vm_shows_metatable is false.
 */
static inline kin_vm_value *kin_vm_metatable(kin_vm *vm, kin_vm_value *value) {
    kin_vm_table *contents = kin_vm_virtual(value);
    kin_vm_value *metatable = NULL;
    if (contents)
        metatable = &contents->metatable;
    else if (kin_vm_shows_metatable(kin_vm_tag_of(value)))
        metatable = kin_vm_metatable_in_slot(vm, kin_vm_stack_index(vm, value));
    return metatable && !kin_vm_is_nil(metatable) ? metatable : NULL;
}

/* Reads a field of a metatable into a stale memo, and returns the memo's value. */
kin_vm_value *kin_vm_read_metafield(kin_vm *vm, kin_vm_memo *memo, kin_vm_value *metatable, kin_vm_word name);

/* Returns a field of a metatable, which is valid until the next such call, or NULL if it is nil. */
static inline kin_vm_value *kin_vm_field_of_metatable(kin_vm *vm, kin_vm_value *metatable, kin_vm_word name) {
    kin_vm_memo *memo = &vm->metafields[name][(uintptr_t)metatable->address / 64 % KIN_VM_MEMOS_PER_WORD];
    const bool holds = kin_vm_memo_holds(vm, memo, metatable->address, vm->cache->word_buckets[name]);
    kin_vm_value *field = holds ? &memo->value : kin_vm_read_metafield(vm, memo, metatable, name);
    return kin_vm_is_nil(field) ? NULL : field;
}

/* Returns a field of a value's metatable, or NULL if there is no such metatable or field. */
static inline kin_vm_value *kin_vm_metafield(kin_vm *vm, kin_vm_value *value, kin_vm_word name) {
    kin_vm_value *metatable = kin_vm_metatable(vm, value);
    return metatable ? kin_vm_field_of_metatable(vm, metatable, name) : NULL;
}

/* ---- Operators (vm_operators.c) ---- */

/* Adds, subtracts, multiplies or divides; integers wrap as in Lua. Returns false unless both operands are numbers. */
static inline bool kin_vm_calculate_simply(kin_opcode opcode, const kin_vm_value *b, const kin_vm_value *c,
                                           kin_vm_value *to) {
    if (opcode != KIN_CODE_DIVIDE && kin_vm_is_integer(b) && kin_vm_is_integer(c)) {
        const uint64_t x = (uint64_t)b->integer, y = (uint64_t)c->integer;
        kin_vm_set_integer(to, (int64_t)(opcode == KIN_CODE_ADD ? x + y : opcode == KIN_CODE_SUBTRACT ? x - y : x * y));
        return true;
    }
    if (!kin_vm_is_number(b) || !kin_vm_is_number(c)) return false;
    const double x = kin_vm_to_real(b), y = kin_vm_to_real(c);
    kin_vm_set_real(to, opcode == KIN_CODE_ADD        ? x + y
                        : opcode == KIN_CODE_SUBTRACT ? x - y
                        : opcode == KIN_CODE_MULTIPLY ? x * y
                                                      : x / y);
    return true;
}

/*
 * Applies an arithmetic or bitwise operator that kin_vm_calculate_simply lacks. Returns false if an operand is not a
 * number, or if Lua has to compute the result or raise an error.
 */
bool kin_vm_calculate(const kin_vm *vm, kin_opcode opcode, const kin_vm_value *b, const kin_vm_value *c,
                      kin_vm_value *to);

kin_vm_op *kin_vm_arithmetic(kin_vm *vm, kin_vm_op *op);
kin_vm_op *kin_vm_equal(kin_vm *vm, kin_vm_op *op);
kin_vm_op *kin_vm_order(kin_vm *vm, kin_vm_op *op);
kin_vm_op *kin_vm_concatenate(kin_vm *vm, kin_vm_op *op);
kin_vm_op *kin_vm_start_for(kin_vm *vm, kin_vm_op *op);

/*
 * Steps a numeric loop, and returns whether it goes on. loop[0] to loop[3] are the index, limit, step and variable. In
 * an integer loop, loop[1] holds the number of iterations that are left instead of the limit.
 */
static inline bool kin_vm_step_for(kin_vm_value *loop) {
    if (kin_vm_is_integer(&loop[2])) {
        if (loop[1].integer == 0) return false;
        loop[1].integer = (int64_t)((uint64_t)loop[1].integer - 1);
        loop[0].integer = (int64_t)((uint64_t)loop[0].integer + (uint64_t)loop[2].integer);
        kin_vm_set_integer(&loop[3], loop[0].integer);
        return true;
    }
    const double index = loop[0].real += loop[2].real;
    kin_vm_set_real(&loop[3], index);
    return (KIN_LUAJIT ? !signbit(loop[2].real) : loop[2].real > 0) ? index <= loop[1].real : loop[1].real <= index;
}

/* ---- Calls (vm_calls.c) ---- */

kin_vm_op *kin_vm_call(kin_vm *vm, kin_vm_op *op);
kin_vm_op *kin_vm_iterate(kin_vm *vm, kin_vm_op *op);
kin_vm_op *kin_vm_return(kin_vm *vm, kin_vm_op *op);
kin_vm_op *kin_vm_vararg(kin_vm *vm, kin_vm_op *op);

/* Returns the callee number that is known for the function at a stack index, or 0. It uses up one slot. */
uint32_t kin_vm_known_callee(kin_vm *vm, int function);

/*
 * A call op counts its runs in `call.turn`. Between these two counts the call is "weighed": the machine estimates
 * whether Lua would run the callee faster. That is repeated each time the 16-bit count wraps.
 */
enum {
    KIN_VM_FIRST_WEIGHED_TURN = 4,
    KIN_VM_LAST_WEIGHED_TURN = 36
};

/*
 * Returns how many registers a frame may use, from its arguments on. That is more than the program's `register_count`,
 * since the results of a call or of `...` may extend beyond those registers.
 */
static inline int32_t kin_vm_frame_size(const kin_vm_program *program, int32_t argument_count) {
    return program->register_count + KIN_VM_MAX_RESULTS + (program->is_vararg ? 2 * argument_count + 1 : 0);
}

/* Starts a frame for the function that lies below `arguments`. Returns its first op, or NULL if there is no room. */
static inline kin_vm_op *kin_vm_enter(kin_vm *vm, const kin_vm_program *program, kin_vm_value *arguments, int32_t count,
                                      kin_vm_value *results, int32_t wanted) {
    if (vm->frame == &vm->frames[KIN_VM_FRAMES] ||
        kin_vm_frame_size(program, count) > vm->registers + KIN_VM_REGISTERS - arguments)
        return NULL;
    kin_vm_value *base = arguments;
    if (program->is_vararg) {
        base += count + 1;
        for (int32_t i = -1; i < count && i < program->parameter_count; i++)
            kin_vm_copy(&base[i], &arguments[i]);
    }
    for (int32_t i = count; i < program->parameter_count; i++)
        kin_vm_set_nil(&base[i]);
    kin_vm_frame *frame = ++vm->frame;
    frame->base = base;
    frame->program = program;
    frame->results = results;
    frame->wanted = wanted;
    frame->argument_count = count;
    frame->arguments = arguments;
    frame->gain = 0;
    return program->ops;
}

/*
 * Starts a metamethod with up to three arguments, which end with NULL. Its result goes to the op's register `a`, or
 * decides its branch. Returns NULL, having done nothing, unless the metamethod has a program and there is room.
 */
kin_vm_op *kin_vm_enter_metamethod(kin_vm *vm, kin_vm_op *op, kin_vm_value *handler, int32_t wanted,
                                   const kin_vm_value *const arguments[3]);

/* ---- Calls that Lua runs (vm_foreign.c) ---- */

/* Calls the op's stub with these operands. The results go to `to`. */
void kin_vm_run_stub(kin_vm *vm, kin_vm_op *op, kin_vm_value *const *operands, int count, kin_vm_value *to,
                     int32_t wanted);

/* Calls the stub of an op with two operands and one result, which goes to the register `a`. Returns the next op. */
kin_vm_op *kin_vm_run_binary_stub(kin_vm *vm, kin_vm_op *op, kin_vm_value *b, kin_vm_value *c);

/* These functions call the value below `arguments`. For kin_vm_call_c, its callee number must be KIN_VM_CALLEE_C. */
void kin_vm_call_foreign(kin_vm *vm, kin_vm_op *op, kin_vm_value *arguments, int32_t count);
void kin_vm_call_c(kin_vm *vm, kin_vm_op *op, kin_vm_value *arguments, int32_t count);

/*
 * Raises again the error on top of the stack, from a C function that the op has called without proxies. Adds the file
 * and line that the message would have had in the interpreter.
 */
_Noreturn void kin_vm_raise_again(kin_vm *vm, const kin_vm_op *op, int status);

/* Raises the time limit's error at the op's line. */
_Noreturn void kin_vm_raise_overdue(kin_vm *vm, const kin_vm_op *op);

/* ---- The standard library (vm_library.c) ---- */

/*
 * Does what a function of the library or of the world does, and returns how many results it has left in place of the
 * function and its arguments. Returns KIN_VM_DECLINED, having changed nothing, if the real function is to be called.
 */
typedef int32_t (*kin_vm_builtin)(kin_vm *vm, kin_vm_value *arguments, int32_t count);

enum {
    KIN_VM_DECLINED = -1
};

/* Returns the string that `type` gives for a value with this tag, which must not be KIN_VM_OTHER. */
kin_vm_value *kin_vm_type_name(const kin_vm *vm, kin_vm_tag tag);

/* The builtins by callee number. An entry is NULL if the real function is always called. */
extern const kin_vm_builtin kin_vm_builtins[KIN_VM_CALLEE_C];

/* ---- Refs, handles and the world (vm_world.c). A result of false or -1 leaves the work to Lua. ---- */

int32_t kin_vm_world_get(kin_vm *vm, kin_vm_value *arguments, int32_t count);
int32_t kin_vm_world_set(kin_vm *vm, kin_vm_value *arguments, int32_t count);
int32_t kin_vm_world_has(kin_vm *vm, kin_vm_value *arguments, int32_t count);
int32_t kin_vm_world_alive(kin_vm *vm, kin_vm_value *arguments, int32_t count);
int32_t kin_vm_world_time(kin_vm *vm, kin_vm_value *arguments, int32_t count);
int32_t kin_vm_world_random(kin_vm *vm, kin_vm_value *arguments, int32_t count);
int32_t kin_vm_world_targets(kin_vm *vm, kin_vm_value *arguments, int32_t count);

static inline void kin_vm_new_ref(kin_vm *vm, const kin_lua_handle *type, kin_entity entity, bool read_only,
                                  kin_vm_value *to) {
    vm->gain += KIN_VM_GAIN_FIELD;
    to->entity = entity;
    to->info = kin_vm_info(KIN_VM_REF, type->type, -1 - (int)(vm->ref_serial++ & INT32_MAX)) |
               (read_only ? KIN_VM_READ_ONLY : 0);
}

static inline void kin_vm_set_entity(kin_vm_value *to, kin_entity entity) {
    if (entity)
        kin_vm_set_integer(to, (int64_t)entity);
    else
        kin_vm_set_nil(to);
}

static inline void kin_vm_read_object(kin_vm *vm, kin_object object, kin_vm_value *to) {
    kin_vm_take(vm, lua_rawgeti(vm->L, vm->objects, (uint32_t)object), to);
}

/* Sets `to` to what world:get returns for a type that the entity has in this block. */
static inline void kin_vm_type_value(kin_vm *vm, const kin_lua_handle *type, const kin_block *block, kin_entity entity,
                                     bool read_only, kin_vm_value *to) {
    if (type->kind == KIN_OBJECT)
        kin_vm_read_object(vm, *kin_lua_object_cell(block, kin_slot(entity)), to);
    else if (type->kind == KIN_LINK)
        kin_vm_set_entity(to, *kin_block_target(block, kin_slot(entity)));
    else if (type->kind == KIN_TAG)
        kin_vm_set_boolean(to, true);
    else
        kin_vm_new_ref(vm, type, entity, read_only, to);
}

/* Returns the world's method of this name if the cache has it from an earlier look-up, and otherwise NULL. */
static inline const kin_vm_value *kin_vm_world_method(const kin_vm *vm, const kin_vm_value *name, uint8_t bucket) {
    return vm->cache->world_methods[bucket].name == name->address ? &vm->cache->world_methods[bucket].function : NULL;
}

/* These functions index the world, a handle, or a ref that exists in Lua. */
bool kin_vm_index_userdata(kin_vm *vm, kin_vm_value *object, kin_vm_value *key, kin_vm_value *to);
bool kin_vm_assign_userdata(kin_vm *vm, kin_vm_value *object, kin_vm_value *key, kin_vm_value *value);

/* These functions access a KIN_VM_REF. `found` caches the field that the op found last. */
bool kin_vm_ref_item(kin_vm *vm, const kin_vm_value *view, const kin_vm_value *key, kin_vm_value *to);
bool kin_vm_ref_get(kin_vm *vm, kin_lua_cached *found, const kin_vm_value *ref, kin_vm_value *key, kin_vm_value *to);
bool kin_vm_ref_set(kin_vm *vm, kin_lua_cached *found, const kin_vm_value *ref, kin_vm_value *key, kin_vm_value *value);
bool kin_vm_ref_length(kin_vm *vm, const kin_vm_value *ref, kin_vm_value *to);

/*
 * These functions read and write a column's cell of any scalar type. A value to write must already exist in Lua, since
 * materialising it could run a finalizer that moves the cell.
 */
bool kin_vm_read_cell(kin_vm *vm, const kin_lua_handle *field, kin_scalar scalar, const void *cell, kin_vm_value *to);
bool kin_vm_write_cell(kin_vm *vm, const kin_lua_handle *field, kin_scalar scalar, void *cell,
                       const kin_vm_value *value);

/* Reads a cell of the most common types, and returns false for any other. */
static inline bool kin_vm_read_plain(kin_scalar scalar, const void *cell, kin_vm_value *to) {
    if (scalar == KIN_F32)
        kin_vm_set_real(to, *(const float *)cell);
    else if (scalar == KIN_F64)
        kin_vm_set_real(to, *(const double *)cell);
    else if (scalar == KIN_I32)
        kin_vm_set_integer(to, *(const int32_t *)cell);
    else if (scalar == KIN_BOOL)
        kin_vm_set_boolean(to, *(const uint8_t *)cell);
    else
        return false;
    return true;
}

/*
 * Writes a cell of the most common types as kin_lua_to_plain would. Returns false for another type, or for a value that
 * may not fit.
 */
static inline bool kin_vm_write_plain(kin_scalar scalar, void *cell, const kin_vm_value *value) {
    int64_t integer;
    if (scalar <= KIN_F64 && kin_vm_is_number(value)) {
        double real = kin_vm_to_real(value);
        if (real != real) real = (double)NAN;
        if (scalar == KIN_F32)
            *(float *)cell = (float)real;
        else
            *(double *)cell = real;
    } else if (scalar == KIN_BOOL && (value->info == KIN_VM_FALSE || value->info == KIN_VM_TRUE)) {
        *(uint8_t *)cell = kin_vm_is_true(value);
    } else if (scalar == KIN_I32 && kin_vm_to_integer(value, &integer) && integer == (int32_t)integer) {
        *(int32_t *)cell = (int32_t)integer;
    } else {
        return false;
    }
    return true;
}

/* ---- Grids (vm_grids.c) ---- */

int32_t kin_vm_grid_nearest(kin_vm *vm, kin_vm_value *arguments, int32_t count);
int32_t kin_vm_grid_next(kin_vm *vm, kin_vm_value *arguments, int32_t count);

/* ---- Methods (vm_methods.c) ---- */

/* Reads a virtual ref's method or operator. Returns false, with `to` unchanged, to leave the look-up to Lua. */
bool kin_vm_ref_method(kin_vm *vm, const kin_vm_value *ref, kin_vm_value *key, kin_vm_value *to);

/* ---- Upvalues, closures and variables to be closed (vm_closures.c) ---- */

/* Reads an upvalue of a function into a memo. A function that has a program lies in a slot of the stack. */
static inline void kin_vm_read_upvalue(kin_vm *vm, kin_vm_memo *memo, const kin_vm_value *function, int32_t index,
                                       uint8_t bucket) {
#if KIN_LUAJIT
    if (index == KIN_VM_GLOBALS)
        lua_getfenv(vm->L, kin_vm_slot(function));
    else
#endif
        lua_getupvalue(vm->L, kin_vm_slot(function), index + 1);
    kin_vm_remember(vm, memo, function->address, bucket);
}

kin_vm_op *kin_vm_set_upvalue(kin_vm *vm, kin_vm_op *op);
kin_vm_op *kin_vm_new_function(kin_vm *vm, kin_vm_op *op);
kin_vm_op *kin_vm_load_captured(kin_vm *vm, kin_vm_op *op);
kin_vm_op *kin_vm_store_captured(kin_vm *vm, kin_vm_op *op);
kin_vm_op *kin_vm_mark_closing(kin_vm *vm, kin_vm_op *op);
kin_vm_op *kin_vm_close(kin_vm *vm, kin_vm_op *op);

/* ---- Generated functions (vm_stubs.c, vm_factory.c). Each pushes one value, which the caller must count. ---- */

/* Pushes the op's stub: a Lua function that takes the op's operands and does its work, under the op's file and line. */
void kin_vm_push_stub(kin_vm *vm, kin_vm_op *op);

/* Pushes an uncached stub that calls a non-function value, so that the error names the callee as the source does. */
void kin_vm_push_failing_call(kin_vm *vm, const kin_vm_op *op, bool may_be_method);

/*
 * Pushes a frame's proxy, which calls its first argument with the others at the frame's line. The proxy returns one
 * result or all of them.
 */
void kin_vm_push_proxy(kin_vm *vm, const kin_vm_frame *frame, bool returns_all);

/* Pushes a function that makes a closure of an inner function, with its arguments as the values of new upvalues. */
void kin_vm_push_factory(lua_State *L, const kin_bytecode *parent, const kin_code_child *child, int32_t line);

/* ---- Names (vm_names.c) ---- */

/* How the source refers to a value, as Lua's own errors would say. */
typedef struct kin_vm_name {
    enum {
        KIN_VM_UNNAMED,
        KIN_VM_NAMED_LOCAL,
        KIN_VM_NAMED_UPVALUE,
        KIN_VM_NAMED_GLOBAL,
        KIN_VM_NAMED_FIELD,
        KIN_VM_NAMED_METHOD,
        KIN_VM_NAMED_ITEM,  /* by a small constant integer */
        KIN_VM_NAMED_BY_KEY /* by a key that is computed */
    } kind;
    kin_text text;
} kin_vm_name;

kin_vm_name kin_vm_name_operand(const kin_bytecode *code, int32_t pc, kin_code_operand operand);

#endif
