/* A Lua value as the scalar tier holds it. Numbers and refs are unboxed, and Lua's objects stay on the Lua stack. */
#ifndef KIN_SCALAR_VM_VALUE_H
#define KIN_SCALAR_VM_VALUE_H

#include "kin/entity.h"
#include "lua/compat.h"

typedef enum kin_vm_tag {
    KIN_VM_NIL,
    KIN_VM_FALSE,
    KIN_VM_TRUE,
    KIN_VM_INTEGER, /* only on Lua 5.4 */
    KIN_VM_REAL,

    /*
     * Values with the tags from here to KIN_VM_TABLE are Lua objects, which lie at the index `slot` (see kin_vm_value).
     * Their `address` is what lua_topointer gives, or NULL until it is needed.
     */
    KIN_VM_STRING,   /* `detail` is 1 for a constant that no other string object equals */
    KIN_VM_FUNCTION, /* `detail` is its callee number, or 0 */
    KIN_VM_USERDATA, /* a type's or field's handle may have the slot 0 */
    KIN_VM_OTHER,    /* a thread, a light userdata or a cdata */
    KIN_VM_MANY,     /* ends a long list of values: a table that holds the remaining `integer` values */
    KIN_VM_TABLE,

    /* Values with the last three tags do not exist in Lua until they are materialised. */
    KIN_VM_VIRTUAL, /* a table */
    KIN_VM_REF,     /* a ref or view of the type `detail` on `entity`; while virtual, `slot` is a negative serial */
    KIN_VM_EDGE     /* a ref to the record of a link of the type `detail`; see vm_edges.h */
} kin_vm_tag;

/*
 * `info` packs the tag, flags, `detail` and `slot`. A positive slot is an index in the Lua stack, and a negative one is
 * minus an index in the pool, the table of constants (vm_program.h). The four share one word because a processor stalls
 * on reading a word that was just written in parts.
 */
typedef struct kin_vm_value {
    union {
        double real;
        int64_t integer;
        const void *address;
        struct kin_vm_table *table;
        kin_entity entity;
    };
    uint64_t info;
} kin_vm_value;

enum {
    KIN_VM_READ_ONLY = 1 << 8, /* set in the `info` of a KIN_VM_REF or KIN_VM_EDGE that may not be written */
    KIN_VM_FROM_TERM = 1 << 9, /* set in a KIN_VM_EDGE that the query has passed, which a job may therefore use */
    KIN_VM_DETAIL_SHIFT = 16,
    KIN_VM_SLOT_SHIFT = 32
};

static inline uint64_t kin_vm_info(kin_vm_tag tag, uint32_t detail, int slot) {
    return tag | (uint64_t)detail << KIN_VM_DETAIL_SHIFT | (uint64_t)(uint32_t)slot << KIN_VM_SLOT_SHIFT;
}

static inline kin_vm_tag kin_vm_tag_of(const kin_vm_value *value) {
    return (kin_vm_tag)(uint8_t)value->info;
}

static inline uint32_t kin_vm_detail(const kin_vm_value *value) {
    return (uint16_t)(value->info >> KIN_VM_DETAIL_SHIFT);
}

static inline int kin_vm_slot(const kin_vm_value *value) {
    return (int32_t)(uint32_t)(value->info >> KIN_VM_SLOT_SHIFT);
}

static inline void kin_vm_set_slot(kin_vm_value *value, int slot) {
    value->info = (uint32_t)value->info | kin_vm_info(0, 0, slot);
}

/* Copies a value word by word, since a wider read of words that were just written would stall. */
static inline void kin_vm_copy(kin_vm_value *to, const kin_vm_value *from) {
    to->integer = from->integer;
    to->info = from->info;
}

static inline void kin_vm_set_nil(kin_vm_value *to) {
    to->info = KIN_VM_NIL;
}

static inline void kin_vm_set_boolean(kin_vm_value *to, bool value) {
    to->info = KIN_VM_FALSE + value;
}

static inline void kin_vm_set_real(kin_vm_value *to, double value) {
    to->real = value;
    to->info = KIN_VM_REAL;
}

/* Stores an integer on Lua 5.4, and a float on LuaJIT. */
static inline void kin_vm_set_integer(kin_vm_value *to, int64_t value) {
    if (KIN_LUAJIT) {
        kin_vm_set_real(to, (double)value);
    } else {
        to->integer = value;
        to->info = KIN_VM_INTEGER;
    }
}

static inline bool kin_vm_is_nil(const kin_vm_value *value) {
    return value->info == KIN_VM_NIL;
}

static inline bool kin_vm_is_true(const kin_vm_value *value) {
    return value->info > KIN_VM_FALSE;
}

static inline bool kin_vm_is_real(const kin_vm_value *value) {
    return value->info == KIN_VM_REAL;
}

static inline bool kin_vm_is_integer(const kin_vm_value *value) {
    return !KIN_LUAJIT && value->info == KIN_VM_INTEGER;
}

static inline bool kin_vm_is_number(const kin_vm_value *value) {
    return kin_vm_is_real(value) || kin_vm_is_integer(value);
}

static inline bool kin_vm_is_table(const kin_vm_value *value) {
    return kin_vm_tag_of(value) == KIN_VM_TABLE || kin_vm_tag_of(value) == KIN_VM_VIRTUAL;
}

/* Tests for a value whose metatable the machine can read. That of any other is left to Lua. */
static inline bool kin_vm_shows_metatable(kin_vm_tag tag) {
    return tag != KIN_VM_OTHER && tag < KIN_VM_REF;
}

/* Tests for a constant string that can be compared by its address. Lua 5.4 does not intern long strings. */
static inline bool kin_vm_is_interned(const kin_vm_value *value) {
    return (uint32_t)value->info == kin_vm_info(KIN_VM_STRING, 1, 0);
}

/* Tests for a number that converts to a float without rounding. */
static inline bool kin_vm_is_exact_real(const kin_vm_value *value) {
    const uint64_t limit = UINT64_C(1) << 53;
    return kin_vm_is_real(value) || (kin_vm_is_integer(value) && (uint64_t)value->integer + limit <= 2 * limit);
}

/* Converts an integer or a float to a double. */
static inline double kin_vm_to_real(const kin_vm_value *number) {
    return kin_vm_is_integer(number) ? (double)number->integer : number->real;
}

/* Converts a value to an integer. Returns false unless it is a number with an exact 64-bit integer value. */
static inline bool kin_vm_to_integer(const kin_vm_value *value, int64_t *integer) {
    if (kin_vm_is_integer(value)) {
        *integer = value->integer;
        return true;
    }
    if (!kin_vm_is_real(value) || !(value->real >= -0x1p63 && value->real < 0x1p63)) return false;
    *integer = (int64_t)value->real;
    return (double)*integer == value->real;
}

#endif
