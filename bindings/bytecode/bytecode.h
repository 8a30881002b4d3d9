/* A Lua function's code in one form for all runtimes, read from what lua_dump writes. */
#ifndef KIN_BYTECODE_BYTECODE_H
#define KIN_BYTECODE_BYTECODE_H

#include <string.h>

#include "kin/unstable/vector.h"

typedef enum kin_code_operand_kind {
    KIN_OPERAND_NONE,
    KIN_OPERAND_REGISTER,
    KIN_OPERAND_UPVALUE,
    KIN_OPERAND_GLOBALS, /* the function's environment, on LuaJIT */
    KIN_OPERAND_CONSTANT,
    KIN_OPERAND_INTEGER, /* `index` is the value; on LuaJIT it is a float like any number */
    KIN_OPERAND_REAL,    /* `index` is the value, which stands for a Lua float */
    KIN_OPERAND_NIL,
    KIN_OPERAND_BOOLEAN
} kin_code_operand_kind;

typedef struct kin_code_operand {
    kin_code_operand_kind kind;
    int32_t index;
} kin_code_operand;

typedef enum kin_opcode {
    KIN_CODE_JUMP,   /* only continues at `next` */
    KIN_CODE_MOVE,   /* a = b */
    KIN_CODE_CLEAR,  /* `count` registers from a = nil */
    KIN_CODE_GET,    /* a = b[c] */
    KIN_CODE_SET,    /* a[b] = c */
    KIN_CODE_METHOD, /* a + 1 = b; a = b[c] */
    KIN_CODE_NOT,    /* a = not b */
    KIN_CODE_LENGTH, /* a = #b */

    KIN_CODE_ADD, /* from here to SHIFT_SIGNED: a = b OP c */
    KIN_CODE_SUBTRACT,
    KIN_CODE_MULTIPLY,
    KIN_CODE_MODULO,
    KIN_CODE_POWER,
    KIN_CODE_DIVIDE,
    KIN_CODE_FLOOR_DIVIDE,
    KIN_CODE_BIT_AND,
    KIN_CODE_BIT_OR,
    KIN_CODE_BIT_XOR,
    KIN_CODE_SHIFT_LEFT,
    KIN_CODE_SHIFT_RIGHT,
    KIN_CODE_SHIFT_SIGNED,
    KIN_CODE_NEGATE, /* a = OP b */
    KIN_CODE_BIT_NOT,

    KIN_CODE_EQUAL, /* these four go to `next` if b OP c is `sense`, and otherwise to `target` */
    KIN_CODE_LESS,
    KIN_CODE_LESS_EQUAL,
    KIN_CODE_TEST, /* tests the truth of b; on the way to `next`, a = b if there is an a */

    KIN_CODE_CALL,      /* calls a with `count` registers from b; puts `results` values from a on */
    KIN_CODE_TAIL_CALL, /* like CALL, but returns the results */
    KIN_CODE_RETURN,    /* returns `count` registers from b on */
    KIN_CODE_VARARG,    /* puts `results` values of `...` from a on */
    KIN_CODE_FOR_START, /* index, limit, step and variable start at a; goes to `target` to skip the loop */
    KIN_CODE_FOR_NEXT,  /* goes to `target` if the loop continues */
    KIN_CODE_CLOSING,   /* b is a to-be-closed variable */
    KIN_CODE_CLOSE,     /* the variables from register a on go out of scope */
    KIN_CODE_ITERATE,   /* calls b(b + 1, b + 2); puts `results` values from a on */
    KIN_CODE_ITERATED,  /* unless b is nil, sets a = b and goes to `target` */

    KIN_CODE_NEW_TABLE,    /* a = {} with room for `count` items and `results` fields, or a copy of the template b */
    KIN_CODE_SET_LIST,     /* the items of a from index `results` on = `count` registers from b on */
    KIN_CODE_NEW_FUNCTION, /* a = a closure of `children[count]` */
    KIN_CODE_CONCATENATE,  /* a = `count` registers from b on, joined */
    KIN_CODE_UNKNOWN
} kin_opcode;

/* Tells whether the opcode is one of Lua's arithmetic operators, and not a bit operator or anything else. */
static inline bool kin_code_is_arithmetic(kin_opcode opcode) {
    return (opcode >= KIN_CODE_ADD && opcode <= KIN_CODE_FLOOR_DIVIDE) || opcode == KIN_CODE_NEGATE;
}

/* A count of values that means all up to the last one that the latest call or `...` produced. */
enum {
    KIN_ALL_VALUES = -1
};

/* An operation as the source has it, which is what a metamethod is given. Lua 5.4 turns `v - 1` into `v + -1`. */
typedef struct kin_code_source_operation {
    kin_opcode opcode;
    kin_code_operand b, c;
} kin_code_source_operation;

/* A decoded instruction. There is one for each of the runtime's instructions. */
typedef struct kin_code_instruction {
    kin_opcode opcode;
    kin_code_operand a, b, c;
    kin_code_source_operation source; /* set for arithmetic and comparisons */
    int32_t count, results;
    int32_t next, target;
    int32_t line; /* 0 if the function was stripped */
    bool sense;
} kin_code_instruction;

typedef struct kin_code_constant {
    enum {
        KIN_CONSTANT_OTHER,
        KIN_CONSTANT_NIL,
        KIN_CONSTANT_BOOLEAN,
        KIN_CONSTANT_INTEGER,
        KIN_CONSTANT_REAL,
        KIN_CONSTANT_STRING,
        KIN_CONSTANT_TEMPLATE /* LuaJIT's constant part of a table constructor; `text` is for kin_code_template_open */
    } kind;
    kin_lane_value value;
    kin_text text; /* points into the dump, and is not 0-terminated */
} kin_code_constant;

/* The registers before which one has been inserted, as a set of bits. Only Lua 5.5 has any (loop_registers.c). */
typedef struct kin_code_gaps {
    uint64_t bits[4];
} kin_code_gaps;

/* A function that is defined inside another. */
typedef struct kin_code_child {
    kin_text bytes;       /* its part of the dump, with its own children */
    const char *captures; /* the list of its upvalues, in the dump */
    int32_t capture_count;
    int32_t earlier_strings; /* Lua 5.5: how many of the parent's `strings` come before `bytes` */
    kin_code_gaps gaps;      /* in the parent's registers, where it makes the closure */
} kin_code_child;

/* These return the register or upvalue of the parent that a child captures as its upvalue `index`. */
kin_code_operand kin_code_lua54_capture(const kin_code_child *child, int32_t index);
kin_code_operand kin_code_luajit_capture(const kin_code_child *child, int32_t index);

/* A local variable, in scope from the instruction `start` up to `end`. Those in scope fill the registers from 0. */
typedef struct kin_code_variable {
    kin_text name;
    int32_t start, end;
} kin_code_variable;

typedef struct kin_bytecode {
    kin_code_instruction *instructions;
    kin_code_constant *constants;
    kin_code_child *children;
    kin_code_variable *variables;
    kin_text *upvalue_names; /* empty if the function was stripped */
    kin_text *strings;       /* Lua 5.5: the dump's strings in order, since it repeats one by giving its number */
    kin_text source;         /* Lua 5.5: the name of the source; its `bytes` are NULL if the function was stripped */
    kin_text header; /* the dump up to the first function's own data, with its source's name except on Lua 5.5 */
    int32_t instruction_count, constant_count, child_count, variable_count, upvalue_count, string_count;
    int32_t parameter_count, register_count;
    int32_t line;
    bool is_vararg;
} kin_bytecode;

/*
 * These decode a dump into `code`, and return false if they do not know its format. Decoding takes two calls. The
 * first, on a zeroed `code`, only sets the counts. The second, after kin_bytecode_place, fills in the arrays. The
 * first of these reads Lua 5.5's dumps instead if kin is built for that.
 */
bool kin_bytecode_read_lua54(kin_text dump, kin_bytecode *code);
bool kin_bytecode_read_luajit(kin_text dump, kin_bytecode *code);

/* Returns the bytes that the arrays of `code` need, once its counts are set. */
static inline size_t kin_bytecode_size(const kin_bytecode *code) {
    return (size_t)code->constant_count * sizeof(kin_code_constant) +
           (size_t)code->child_count * sizeof(kin_code_child) +
           (size_t)code->variable_count * sizeof(kin_code_variable) +
           ((size_t)code->upvalue_count + (size_t)code->string_count) * sizeof(kin_text) +
           (size_t)code->instruction_count * sizeof(kin_code_instruction);
}

/* Lays the arrays out in `memory`, which has kin_bytecode_size bytes and is aligned to 8. */
static inline void kin_bytecode_place(kin_bytecode *code, void *memory) {
    code->constants = memset(memory, 0, kin_bytecode_size(code));
    code->children = (void *)(code->constants + code->constant_count);
    code->variables = (void *)(code->children + code->child_count);
    code->upvalue_names = (void *)(code->variables + code->variable_count);
    code->strings = code->upvalue_names + code->upvalue_count;
    code->instructions = (void *)(code->strings + code->string_count);
}

/*
 * Finds the parameters that the function only indexes or tests, so that no reference to their values outlives the call
 * (escape.c). Bit 0 of the result stands for the first parameter after the entity, bit 1 for the next, and so on.
 */
uint64_t kin_code_find_unkept_parameters(const kin_bytecode *code);

/* ---- For the readers ---- */

/* Inserts the register that each loop of Lua 5.5 lacks. Returns false if the function then has too many. */
bool kin_code_widen_loops(kin_bytecode *code);

/* Returns the operand with a register's new number. */
kin_code_operand kin_code_past_gaps(const kin_code_gaps *gaps, kin_code_operand operand);

/* A position in a dump. Reading past the end gives zeroes and sets `failed`. */
typedef struct kin_dump_reader {
    kin_text rest;
    bool failed;
} kin_dump_reader;

static inline const char *kin_dump_take(kin_dump_reader *reader, uint64_t size) {
    const char *bytes = reader->rest.bytes;
    reader->failed |= size > reader->rest.length;
    if (reader->failed) return NULL;
    reader->rest = (kin_text){bytes + size, reader->rest.length - (size_t)size};
    return bytes;
}

static inline void kin_dump_copy(kin_dump_reader *reader, void *to, size_t size) {
    const char *bytes = kin_dump_take(reader, size);
    if (bytes)
        memcpy(to, bytes, size);
    else
        memset(to, 0, size);
}

static inline uint8_t kin_dump_byte(kin_dump_reader *reader) {
    uint8_t byte;
    kin_dump_copy(reader, &byte, 1);
    return byte;
}

/*
 * Reads a template, which is LuaJIT's constant part of a table constructor. Its array items come first, with keys from
 * 0, and then its other fields.
 */
typedef struct kin_code_template_reader {
    kin_dump_reader dump;
    int32_t item_count, field_count, next;
} kin_code_template_reader;

kin_code_template_reader kin_code_template_open(kin_text text);

/* Reads the next entry, whose value may be nil. Returns false at the end. */
bool kin_code_template_next(kin_code_template_reader *reader, kin_code_constant *key, kin_code_constant *value);

static inline kin_code_operand kin_code_register(int32_t index) {
    return (kin_code_operand){KIN_OPERAND_REGISTER, index};
}

static inline kin_code_instruction kin_code_operation(kin_opcode opcode, kin_code_operand a, kin_code_operand b,
                                                      kin_code_operand c) {
    return (kin_code_instruction){.opcode = opcode, .a = a, .b = b, .c = c, .source = {opcode, b, c}};
}

/* Makes a test. Every runtime follows it with a jump, which is taken if the outcome is `sense`, and else skipped. */
static inline kin_code_instruction kin_code_test(kin_opcode opcode, kin_code_operand b, kin_code_operand c,
                                                 bool sense) {
    return (kin_code_instruction){
        .opcode = opcode, .b = b, .c = c, .source = {opcode, b, c}, .sense = sense, .target = 1};
}

/* Makes the jumps of the instruction at `pc` absolute. The readers give them relative to the next instruction. */
static inline kin_code_instruction kin_code_placed(kin_code_instruction instruction, int32_t pc) {
    instruction.next += pc + 1;
    instruction.target += pc + 1;
    return instruction;
}

#endif
