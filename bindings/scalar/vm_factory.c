/*
 * Lua's API cannot make a closure of an inner function. So this writes the dump of an outer one that does nothing else:
 * `function(u1, u2, ...) return <the inner function> end`, where the inner one captures u1, u2 and so on.
 */
#include "scalar/vm_ops.h"

#include <string.h>

enum {
    OWN_BYTES = 64 /* the most bytes of the dump besides the header and the inner function */
};

typedef struct writer {
    char *next;
} writer;

static char *put(writer *out, const void *bytes, size_t size) {
    out->next += size;
    return memcpy(out->next - size, bytes, size);
}

#define PUT_BYTES(out, ...) put(out, (const uint8_t[]){__VA_ARGS__}, sizeof(const uint8_t[]){__VA_ARGS__})

/* Copies the inner function's dump, and returns where the copy lists its upvalues. */
static char *put_child(writer *out, const kin_code_child *child) {
    return put(out, child->bytes.bytes, child->bytes.length) + (child->captures - child->bytes.bytes);
}

#if KIN_LUAJIT

static void write_factory(writer *out, const kin_bytecode *parent, const kin_code_child *child, uint32_t line) {
    enum {
        STRIPPED = 2, /* a flag of the dump, in its fifth byte */
        HAS_CHILD = 1,
        MORE = 0x80, /* marks all but the last byte of a number */
        LOCAL = 0x8000,
        NO_JUMP = 0x8000,
        BC_UCLO = 50,
        BC_FNEW = 51,
        BC_RET1 = 76
    };
    const uint8_t count = (uint8_t)child->capture_count;
    const uint32_t instructions[] = {BC_FNEW | (uint32_t)count << 8, BC_UCLO | (uint32_t)NO_JUMP << 16,
                                     BC_RET1 | (uint32_t)count << 8 | 2U << 16};
    put(out, parent->header.bytes, parent->header.length);
    char *captures = put_child(out, child);
    for (uint8_t i = 0; i < count; i++)
        memcpy(captures + i * sizeof(uint16_t), &(uint16_t){LOCAL | i}, sizeof(uint16_t));

    /* The size, the flags, and the counts of parameters, registers, upvalues, objects, numbers and instructions. */
    char *size = PUT_BYTES(out, 0, HAS_CHILD, count, count + 1, 0, 1, 0, 3);
    const bool has_lines = !(parent->header.bytes[4] & STRIPPED);
    /* The size of the debug information, the first line in four groups of seven bits, and no further lines. */
    if (has_lines) PUT_BYTES(out, 4, line | MORE, line >> 7 | MORE, line >> 14 | MORE, line >> 21 & ~MORE, 0);
    put(out, instructions, sizeof instructions);
    /* The factory's only object constant is the inner function, which this byte stands for. */
    PUT_BYTES(out, 0);
    if (has_lines) PUT_BYTES(out, 0, 0, 0, 0);
    *size = (char)(out->next - size - 1);
    PUT_BYTES(out, 0);
}

#else

static void write_factory(writer *out, const kin_bytecode *parent, const kin_code_child *child, uint32_t line) {
    enum {
        UPVALUE_COUNT_AT = 31,
        SIZE = 0x80, /* marks the last byte of a size */
        CLOSES = 1 << 15,
        OP_RETURN = 70,
        OP_CLOSURE = 79
    };
    const uint8_t count = (uint8_t)child->capture_count;
    const uint32_t instructions[] = {OP_CLOSURE | (uint32_t)count << 7,
                                     OP_RETURN | (uint32_t)count << 7 | CLOSES | 2U << 16};
    put(out, parent->header.bytes, parent->header.length)[UPVALUE_COUNT_AT] = 0;
    /* The first line in four groups of seven bits, and no last line. */
    PUT_BYTES(out, line >> 21 & ~SIZE, line >> 14 & ~SIZE, line >> 7 & ~SIZE, line | SIZE, SIZE);
    /* The parameters, no `...`, the registers, and the count of instructions. */
    PUT_BYTES(out, count, 0, count + 2, SIZE | 2);
    put(out, instructions, sizeof instructions);
    /* No constants, no upvalues, and one child. */
    PUT_BYTES(out, SIZE, SIZE, SIZE | 1);
    char *captures = put_child(out, child);
    for (uint8_t i = 0; i < count; i++)
        memcpy(captures + 3 * i, (const uint8_t[]){true, i}, 2);
    /* Both instructions are on the first line, and the three other lists of debug information are empty. */
    PUT_BYTES(out, SIZE | 2, 0, 0, SIZE, SIZE, SIZE);
}

#endif

void kin_vm_push_factory(lua_State *L, const kin_bytecode *parent, const kin_code_child *child, int32_t line) {
    char *dump = lua_newuserdatauv(L, parent->header.length + child->bytes.length + OWN_BYTES, 0);
    writer out = {dump};
    write_factory(&out, parent, child, (uint32_t)line);
    if (luaL_loadbuffer(L, dump, (size_t)(out.next - dump), "=?") != LUA_OK) lua_error(L);
    lua_remove(L, -2);
}
