/*
 * Lua's API cannot make a closure of an inner function. So this writes the dump of an outer one that does nothing else:
 * `function(u1, u2, ...) return <the inner function> end`, where the inner one captures u1, u2 and so on.
 */
#include "scalar/vm_ops.h"

#include <string.h>

enum {
    BYTES_PER_STRING = 7, /* its tag, its size and its final 0 */
    OWN_BYTES = 80        /* the most bytes of the dump besides the header, the inner function and the strings */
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

enum {
    LAST = KIN_LUA55 ? 0 : 0x80, /* the mark of the last byte of a size */
    MORE = LAST ^ 0x80           /* that of the others */
};

static void put_size(writer *out, size_t size) {
    PUT_BYTES(out, (size >> 28 & 0x7f) | MORE, (size >> 21 & 0x7f) | MORE, (size >> 14 & 0x7f) | MORE,
              (size >> 7 & 0x7f) | MORE, (size & 0x7f) | LAST);
}

/* Writes a string, or the absence of one, as Lua 5.5 does. */
static void put_string(writer *out, kin_text text) {
    put_size(out, text.bytes ? text.length + 1 : 0);
    put(out, text.bytes ? text.bytes : "", text.length + 1);
}

/*
 * On Lua 5.5 the inner function refers to earlier strings by their numbers, and is padded for its offset in the dump.
 * So the constants are those strings, and as many nils as keep that offset the same modulo 4.
 */
static void put_constants(writer *out, const char *start, const kin_bytecode *parent, const kin_code_child *child) {
    enum {
        TAG_NIL = 0,
        TAG_STRING = 4,
        BYTES_TO_CHILD = 2 /* after the constants */
    };
    writer count = *out;
    put_size(out, 0);
    for (const kin_text *text = parent->strings; text < parent->strings + child->earlier_strings; text++) {
        PUT_BYTES(out, TAG_STRING);
        put_string(out, *text);
    }
    size_t nils = 0;
    if (KIN_LUA55) {
        const ptrdiff_t offset = child->bytes.bytes - parent->header.bytes;
        for (; (out->next + BYTES_TO_CHILD - start - offset) % 4; nils++)
            PUT_BYTES(out, TAG_NIL);
    }
    put_size(&count, (size_t)child->earlier_strings + nils);
}

static void write_factory(writer *out, const kin_bytecode *parent, const kin_code_child *child, uint32_t line) {
    enum {
        UPVALUE_COUNT_AT = KIN_LUA55 ? 40 : 31,
        CLOSES = 1 << 15,
        OP_RETURN = 70,
        OP_CLOSURE = 79
    };
    const uint8_t count = (uint8_t)child->capture_count;
    const uint32_t instructions[] = {OP_CLOSURE | (uint32_t)count << 7,
                                     OP_RETURN | (uint32_t)count << 7 | CLOSES | 2U << 16};
    char *start = put(out, parent->header.bytes, parent->header.length);
    start[UPVALUE_COUNT_AT] = 0;
    put_size(out, line);
    /* No last line, the parameters, no `...`, the registers, and the count of instructions. */
    PUT_BYTES(out, LAST, count, 0, count + 2, LAST | 2);
    while (KIN_LUA55 && (out->next - start) % 4)
        PUT_BYTES(out, 0);
    put(out, instructions, sizeof instructions);
    put_constants(out, start, parent, child);
    /* No upvalues, and one child. */
    PUT_BYTES(out, LAST, LAST | 1);
    char *captures = put_child(out, child);
    for (uint8_t i = 0; i < count; i++)
        memcpy(captures + 3 * i, (const uint8_t[]){true, i}, 2);
    if (KIN_LUA55) put_string(out, parent->source);
    /* Both instructions are on the first line, and the three other lists of debug information are empty. */
    PUT_BYTES(out, LAST | 2, 0, 0, LAST, LAST, LAST);
}

#endif

void kin_vm_push_factory(lua_State *L, const kin_bytecode *parent, const kin_code_child *child, int32_t line) {
    size_t size = parent->header.length + parent->source.length + child->bytes.length + OWN_BYTES;
    for (int32_t i = 0; i < child->earlier_strings; i++)
        size += parent->strings[i].length + BYTES_PER_STRING;
    char *dump = lua_newuserdatauv(L, size, 0);
    writer out = {dump};
    write_factory(&out, parent, child, (uint32_t)line);
    if (luaL_loadbuffer(L, dump, (size_t)(out.next - dump), "=?") != LUA_OK) lua_error(L);
    lua_remove(L, -2);
}
