/*
 * The machine that runs the scalar tier's programs, for one entity at a time. It calls Lua functions by running their
 * programs, and reaches Lua's objects through the public API alone. Four things make it faster than the interpreter:
 *
 * - Refs, and tables that the function makes, are virtual: they are materialised, or made in Lua, only if Lua needs
 *   them.
 * - Upvalues, and the fields of tables found in upvalues, are cached in memos until other code may have run.
 * - The math library and kin's own look-ups need no call.
 * - Code that runs often is recorded as paths, which vm_path.h describes.
 *
 * For work that the machine does not do itself, such as raising an error, it calls a stub: a generated Lua function
 * with the original's file and line. In this folder a "slot" is a position on the Lua stack, except in kin_slot.
 */
#ifndef KIN_SCALAR_VM_MACHINE_H
#define KIN_SCALAR_VM_MACHINE_H

#include <assert.h>

#include "lua/handles.h"
#include "lua/values.h"
#include "lua/world_object.h"
#include "scalar/vm_program.h"

/*
 * KIN_VM_FLATTEN makes the compiler inline the calls in a large dispatch loop, which it would otherwise leave as calls.
 * KIN_VM_UNREACHABLE in a switch's default case lets the compiler omit the switch's range check.
 */
#if defined(__GNUC__)
#define KIN_VM_FLATTEN __attribute__((flatten))
#define KIN_VM_UNREACHABLE __builtin_unreachable()
#else
#define KIN_VM_FLATTEN
#define KIN_VM_UNREACHABLE assert(false)
#endif

enum {
    KIN_VM_REGISTERS = 768,
    KIN_VM_FRAMES = 12,
    KIN_VM_TABLES = 32,
    KIN_VM_TABLE_SIZE = 8, /* the most fields, and the most items, of a virtual table */
    KIN_VM_STOCKS = 4,
    KIN_VM_MAX_STOCK = 8, /* the most tables that are made at once */
    KIN_VM_EDGE_HINTS = 8,
    KIN_VM_LOOPS = 8,
    KIN_VM_LOOP_WORDS = 2048,
    KIN_VM_MEMOS_PER_WORD = 4,
    KIN_VM_METATABLE_MEMOS = 32,
    KIN_VM_STACK_RUN = 1500, /* the slots that are used up between two collections */
    KIN_VM_STACK_MARGIN = 64 /* the slots that one op may use without asking */
};

/*
 * A virtual table. `items` holds the values at the keys 1 to `item_count`, and the keys of `fields` are interned string
 * constants. No item or field is nil.
 */
typedef struct kin_vm_table {
    int slot; /* the real table's slot once it has been materialised; otherwise 0 */
    int32_t item_count, field_count;
    int32_t item_room, field_room; /* the capacity from its constructor, which affects `#` and `next` */
    kin_vm_value metatable;
    struct {
        const kin_vm_value *key;
        const void *address; /* the key's address */
        kin_vm_value value;
    } fields[KIN_VM_TABLE_SIZE];
    kin_vm_value items[KIN_VM_TABLE_SIZE];
} kin_vm_table;

/* A call of a program. Its function lies in the register below `base`. */
typedef struct kin_vm_frame {
    kin_vm_value *base;
    kin_vm_op *op; /* the running op; the dispatch loop updates it before other code reads it */
    const kin_vm_program *program;
    kin_vm_value *results;
    int32_t wanted; /* a count, KIN_ALL_VALUES or KIN_VM_BRANCH */
    int32_t argument_count;
    kin_vm_value *arguments; /* where they were passed */
    int64_t gain;            /* kin_vm_total_gain on entry, if the call is being weighed; otherwise 0 */
} kin_vm_frame;

enum {
    KIN_VM_BRANCH = -2 /* as `wanted`: the first result decides whether the calling op jumps */
};

/*
 * A stock is a supply of empty Lua tables of one capacity, in the stack slots from `next` up to `end`. Every allocation
 * expires the memos, so making several tables at once expires them less often.
 */
typedef struct kin_vm_stock {
    int32_t item_room, field_room;
    int next, end, last_count;
    uint64_t memo_clock; /* the machine's clock just after the tables were made */
} kin_vm_stock;

/*
 * Estimates of what the machine saves or loses against Lua's interpreter, roughly in processor instructions. They are
 * added up to weigh a call, that is, to decide whether the machine or Lua runs the callee. The tier for a whole
 * function is chosen by timing instead.
 */
enum {
    KIN_VM_GAIN_TABLE = 900,    /* for a table that is not made */
    KIN_VM_GAIN_FIELD = 200,    /* for a ref that is not made, and for each use of its fields */
    KIN_VM_GAIN_BUILTIN = 100,  /* for a library function that is not called */
    KIN_VM_COST_SLOT = 110,     /* for reading or writing a value through the API */
    KIN_VM_COST_PATH_END = 700, /* for leaving one path and entering the next */
    KIN_VM_COST_CALL = 200      /* for each call through the API, and for each proxy or stub in it */
};

/* A register that a closure has captured. The variable lives in that closure's upvalue until it goes out of scope. */
typedef struct kin_vm_captured {
    kin_vm_value closure;
    int upvalue; /* from 1; 0 if the register is not captured */
} kin_vm_captured;

/* The record that a KIN_VM_EDGE was last found to have. It holds until other code may have run. */
typedef struct kin_vm_edge_hint {
    kin_vm_value edge;
    uint64_t memo_clock;
    uint32_t record;
} kin_vm_edge_hint;

typedef struct kin_vm {
    lua_State *L;
    kin_lua_world *world;
    const struct kin_lua_walk *walk;
    kin_vm_cache *cache;
    kin_vm_frame *frame;
    kin_vm_path *path;        /* the one that is running, or NULL */
    kin_vm_value *values_end; /* the register after the latest list of results whose count is KIN_ALL_VALUES */

    /*
     * Lua stack indices. Each value that the machine reads takes a new slot above `floor`. Once `top` has passed
     * `limit`, kin_vm_collect frees the slots that are no longer needed.
     */
    int top, limit, capacity, floor;
    int pool, callees, objects, closer;
    int path_limit; /* once `top` has passed this, the running path has no room for another pass */

    /*
     * Memos lie in programs, which all of a world's machines share. Each machine starts these two counters in a range
     * of its own, so that it never takes another machine's memo as current.
     */
    uint64_t memo_clock;  /* grows whenever other code may have run */
    uint64_t generation;  /* grows whenever slots above the floor are used again */
    int64_t gain;         /* the estimated saving so far; see kin_vm_total_gain */
    size_t rows_left;     /* an upper bound on the rows left in this run */
    uint32_t used_tables; /* a bit for each entry of `tables` that is in use */
    uint32_t ref_serial;
    int32_t captured_end;  /* no register from this one on is captured */
    int32_t closing_count; /* the number of to-be-closed variables that are in scope */
    bool has_called;       /* whether a function outside the machine has run since this was cleared */

    uint64_t versions[KIN_VM_BUCKETS];
    struct {
        int slot;
        uint64_t memo_clock;
        kin_vm_value metatable;
    } metatables[KIN_VM_METATABLE_MEMOS];
    kin_vm_frame frames[KIN_VM_FRAMES + 1]; /* the first frame represents the walk itself */
    kin_vm_memo metafields[KIN_VM_WORD_COUNT][KIN_VM_MEMOS_PER_WORD];
    kin_vm_stock stocks[KIN_VM_STOCKS];
    kin_vm_edge_hint edge_hints[KIN_VM_EDGE_HINTS];
    kin_vm_table tables[KIN_VM_TABLES];
    kin_vm_value registers[KIN_VM_REGISTERS];
    kin_vm_captured captures[KIN_VM_REGISTERS];

    /* The native loops that may be running (vm_loops.h), each with its register and where its memory ends. */
    int32_t loop_count;
    struct {
        const kin_vm_value *owner;
        size_t end;
    } loops[KIN_VM_LOOPS];
    uint64_t loop_memory[KIN_VM_LOOP_WORDS];
} kin_vm;

/* ---- Operands ---- */

static inline kin_vm_value *kin_vm_at(const void *base, int32_t offset) {
    return (kin_vm_value *)(void *)((char *)base + offset);
}

static inline kin_vm_value *kin_vm_register(const kin_vm *vm, int32_t offset) {
    return kin_vm_at(vm->frame->base, offset);
}

static inline kin_vm_value *kin_vm_operand(const kin_vm *vm, const kin_vm_op *op, int32_t offset) {
    return kin_vm_at(offset < 0 ? (const void *)op : vm->frame->base, offset);
}

static inline kin_vm_op *kin_vm_jump(kin_vm_op *op) {
    return (kin_vm_op *)(void *)((char *)op + op->jump);
}

static inline kin_vm_op *kin_vm_branch(kin_vm_op *op, bool holds) {
    return holds == op->sense ? kin_vm_jump(op) : op + 1;
}

/* ---- Values and the Lua stack (vm_stack.c) ---- */

/* Expires all memos. Call it after any call or allocation, since either may run a finalizer. */
static inline void kin_vm_expire_memos(kin_vm *vm) {
    vm->memo_clock++;
}

/* Returns the estimated saving so far, less the cost of the slots that are in use. */
static inline int64_t kin_vm_total_gain(const kin_vm *vm) {
    return vm->gain - (int64_t)KIN_VM_COST_SLOT * vm->top;
}

/* Expires the memos and empties the stocks of tables. Call it after moving or freeing the slots above `floor`. */
static inline void kin_vm_renew_slots(kin_vm *vm) {
    vm->generation++;
    kin_vm_expire_memos(vm);
    for (int i = 0; i < KIN_VM_STOCKS; i++)
        vm->stocks[i].end = 0;
}

/* Frees the slots and the virtual tables that no register refers to. Only values in registers survive it. */
void kin_vm_collect(kin_vm *vm);

/* Clears the registers from `first_dead` on and collects, so that Lua can free what only the machine held. */
void kin_vm_collect_fully(kin_vm *vm, kin_vm_value *first_dead);

/* Prepares for an op that uses the stack, by collecting if too many slots are used up. */
static inline void kin_vm_begin_op(kin_vm *vm) {
    assert(vm->top == lua_gettop(vm->L));
    if (vm->top > vm->limit) kin_vm_collect(vm);
}

/* Makes room on the Lua stack for `count` more slots, plus KIN_VM_STACK_MARGIN. */
void kin_vm_grow_stack(kin_vm *vm, int count);

static inline void kin_vm_reserve(kin_vm *vm, int count) {
    if (vm->top + count + KIN_VM_STACK_MARGIN > vm->capacity) kin_vm_grow_stack(vm, count);
}

/*
 * Replaces a short string that is not interned by its interned equal, since the machine compares short strings by
 * address. Only Lua 5.5 has such strings: `file:read(4096)` returns one at the end of a file, for example.
 */
void kin_vm_intern_slot(lua_State *L, int slot);

/* Reads the value in a slot, given its Lua type. */
static inline void kin_vm_read_slot(lua_State *L, int slot, int type, kin_vm_value *to) {
    if (type == LUA_TNUMBER) {
#if !KIN_LUAJIT
        if (lua_isinteger(L, slot)) {
            kin_vm_set_integer(to, lua_tointeger(L, slot));
            return;
        }
#endif
        kin_vm_set_real(to, lua_tonumber(L, slot));
    } else if (type == LUA_TNIL) {
        kin_vm_set_nil(to);
    } else if (type == LUA_TBOOLEAN) {
        kin_vm_set_boolean(to, lua_toboolean(L, slot));
    } else {
        if (KIN_LUA55 && type == LUA_TSTRING) kin_vm_intern_slot(L, slot);
        to->address = NULL;
        to->info = kin_vm_info(type == LUA_TTABLE      ? KIN_VM_TABLE
                               : type == LUA_TSTRING   ? KIN_VM_STRING
                               : type == LUA_TFUNCTION ? KIN_VM_FUNCTION
                               : type == LUA_TUSERDATA ? KIN_VM_USERDATA
                                                       : KIN_VM_OTHER,
                               0, slot);
    }
}

/* Reads the value that has just been pushed into `to`. The value stays on the stack, and `top` counts it. */
static inline void kin_vm_take(kin_vm *vm, int type, kin_vm_value *to) {
    kin_vm_read_slot(vm->L, ++vm->top, type, to);
}

/* Reads the `count` values from the slot `first` to the top of the stack into `to`, as `wanted` results. */
void kin_vm_take_results(kin_vm *vm, int first, int count, kin_vm_value *to, int32_t wanted);

/* Does what kin_vm_take does for an object that has just been allocated, and expires the memos. */
static inline void kin_vm_take_new(kin_vm *vm, kin_vm_tag tag, kin_vm_value *to) {
    to->address = NULL;
    to->info = kin_vm_info(tag, 0, ++vm->top);
    kin_vm_expire_memos(vm);
}

/* Returns the stack slot of a new, empty Lua table with this capacity, taken from one of `vm->stocks`. */
int kin_vm_take_table(kin_vm *vm, int32_t item_room, int32_t field_room);

void kin_vm_materialise_virtual(kin_vm *vm, kin_vm_value *value);

/* Makes a value exist in Lua, if it does not. The value must lie in a register, a virtual table or a program. */
static inline void kin_vm_materialise(kin_vm *vm, kin_vm_value *value) {
    if (kin_vm_tag_of(value) >= KIN_VM_VIRTUAL) kin_vm_materialise_virtual(vm, value);
}

/*
 * Returns a virtual table's contents, or NULL for any other value. If the table has been materialised, this changes the
 * value to the real table and returns NULL.
 */
static inline kin_vm_table *kin_vm_virtual(kin_vm_value *value) {
    if (kin_vm_tag_of(value) != KIN_VM_VIRTUAL) return NULL;
    if (!value->table->slot) return value->table;
    value->info = kin_vm_info(KIN_VM_TABLE, 0, value->table->slot);
    value->address = NULL;
    return NULL;
}

/* Pushes a value that exists in Lua. The caller must update `top` if the value stays on the stack. */
static inline void kin_vm_push(const kin_vm *vm, const kin_vm_value *value) {
    lua_State *L = vm->L;
    const int slot = kin_vm_slot(value);
    if (slot > 0)
        lua_pushvalue(L, slot);
    else if (slot < 0)
        (lua_rawgeti)(L, vm->pool, -slot);
    else if (kin_vm_is_real(value))
        kin_lua_push_float(L, value->real);
    else if (kin_vm_is_integer(value))
        kin_lua_push_integer(L, value->integer);
    else if (kin_vm_is_nil(value))
        lua_pushnil(L);
    else if (value->info <= KIN_VM_TRUE)
        lua_pushboolean(L, kin_vm_is_true(value));
    else
        kin_lua_push_handle(L, value->address);
}

/* Returns a stack index for a value that exists in Lua, pushing it if need be. */
static inline int kin_vm_stack_index(kin_vm *vm, const kin_vm_value *value) {
    if (kin_vm_slot(value) > 0) return kin_vm_slot(value);
    kin_vm_push(vm, value);
    return ++vm->top;
}

/* Returns the address of a string, function, userdata or real table. */
static inline const void *kin_vm_address(const kin_vm *vm, kin_vm_value *value) {
    if (!value->address) value->address = lua_topointer(vm->L, kin_vm_slot(value));
    return value->address;
}

/* Materialises a list of values for kin_vm_push_values, and returns how many values that will push. */
int kin_vm_prepare_values(kin_vm *vm, kin_vm_value *values, int32_t count);
void kin_vm_push_values(const kin_vm *vm, const kin_vm_value *values, int32_t count);

static inline bool kin_vm_ends_with_many(const kin_vm_value *values, int32_t count) {
    return count > 0 && kin_vm_tag_of(&values[count - 1]) == KIN_VM_MANY;
}

/* Replaces the KIN_VM_MANY at `to` by the first `count` of its values. */
void kin_vm_spread_many(kin_vm *vm, kin_vm_value *to, int32_t count);

/*
 * Copies `count` results from `from` to `to`, dropping some or adding nils to make `wanted`. It copies in ascending
 * order, so if the two ranges overlap, `to` must not lie above `from`.
 */
static inline void kin_vm_deliver(kin_vm *vm, kin_vm_value *to, int32_t wanted, const kin_vm_value *from,
                                  int32_t count) {
    if (wanted == KIN_ALL_VALUES) vm->values_end = to + (wanted = count);
    for (int32_t i = 0; i < wanted; i++) {
        if (i < count)
            kin_vm_copy(&to[i], &from[i]);
        else
            kin_vm_set_nil(&to[i]);
    }
}

/* ---- Memos ---- */

/* Tests whether a memo is current and was read from `owner`, which is the address of a table or a function. */
static inline bool kin_vm_memo_holds(const kin_vm *vm, const kin_vm_memo *memo, const void *owner, uint8_t bucket) {
    return memo->owner == owner && memo->stamp == vm->memo_clock + vm->versions[bucket];
}

/* Stores the value in the top slot in a memo. `address` is what lua_topointer gives for the value. */
void kin_vm_remember_new(kin_vm *vm, kin_vm_memo *memo, const void *address);

/*
 * Stores the value that has just been pushed in a memo. If the memo already holds that object in a slot that is still
 * valid, as it usually does, only its owner and stamp are updated.
 */
static inline void kin_vm_remember(kin_vm *vm, kin_vm_memo *memo, const void *owner, uint8_t bucket) {
    const void *address = lua_topointer(vm->L, ++vm->top);
    memo->owner = owner;
    memo->stamp = vm->memo_clock + vm->versions[bucket];
    if (!address || address != memo->value.address || memo->generation != vm->generation)
        kin_vm_remember_new(vm, memo, address);
}

#endif
