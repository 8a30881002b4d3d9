/* Reads the dumps of Lua 5.4.0 to 5.4.8, which share one format, or those of Lua 5.5, which differ in details. */
#include "bytecode/bytecode.h"
#include "lua/compat.h"

// clang-format off
enum {
    OP_MOVE, OP_LOADI, OP_LOADF, OP_LOADK, OP_LOADKX, OP_LOADFALSE, OP_LFALSESKIP, OP_LOADTRUE, OP_LOADNIL, OP_GETUPVAL,
    OP_SETUPVAL, OP_GETTABUP, OP_GETTABLE, OP_GETI, OP_GETFIELD, OP_SETTABUP, OP_SETTABLE, OP_SETI, OP_SETFIELD,
    OP_NEWTABLE, OP_SELF, OP_ADDI, OP_ADDK, OP_SUBK, OP_MULK, OP_MODK, OP_POWK, OP_DIVK, OP_IDIVK, OP_BANDK, OP_BORK,
    OP_BXORK,
#if KIN_LUA55
    OP_SHLI, OP_SHRI,
#else
    OP_SHRI, OP_SHLI,
#endif
    OP_ADD, OP_SUB, OP_MUL, OP_MOD, OP_POW, OP_DIV, OP_IDIV, OP_BAND, OP_BOR, OP_BXOR,
    OP_SHL, OP_SHR, OP_MMBIN, OP_MMBINI, OP_MMBINK, OP_UNM, OP_BNOT, OP_NOT, OP_LEN, OP_CONCAT, OP_CLOSE, OP_TBC,
    OP_JMP, OP_EQ, OP_LT, OP_LE, OP_EQK, OP_EQI, OP_LTI, OP_LEI, OP_GTI, OP_GEI, OP_TEST, OP_TESTSET, OP_CALL,
    OP_TAILCALL, OP_RETURN, OP_RETURN0, OP_RETURN1, OP_FORLOOP, OP_FORPREP, OP_TFORPREP, OP_TFORCALL, OP_TFORLOOP,
    OP_SETLIST, OP_CLOSURE, OP_VARARG,
#if KIN_LUA55
    OP_GETVARG, OP_ERRNNIL, /* these decode as unknown: they index a named `...`, and define a `global` */
#endif
    OP_VARARGPREP, OP_EXTRAARG
};
// clang-format on

enum {
    TAG_NIL = 0,
    TAG_FALSE = 1,
    TAG_TRUE = 17,
    TAG_INTEGER = 3,
    TAG_FLOAT = 19,
    TAG_STRING = 4,
    TAG_LONG_STRING = 20
};

enum {
    ABSOLUTE_LINE = 0x80,
    MAX_NESTING = 200,
    CAPTURE_SIZE = 3,
    HAS_VARARG_TABLE = 2,             /* a flag of a function in Lua 5.5 */
    TABLE_B_BITS = KIN_LUA55 ? 6 : 8, /* OP_NEWTABLE and OP_SETLIST divide 16 bits between their B and C */
    FIRST_ARITHMETIC_EVENT =
        6 /* the number of __add among the metamethods, which go on in the order of kin's opcodes */
};

/*
 * Decodes one instruction. `following` is the next one, which holds an extra argument for some opcodes. Loops get the
 * registers of Lua 5.4, for which kin_code_widen_loops makes room on Lua 5.5.
 */
static kin_code_instruction decode(uint32_t word, uint32_t following) {
    const int32_t op = word & 0x7f, a = word >> 7 & 0xff, b = word >> 16 & 0xff, c = (int32_t)(word >> 24);
    const int32_t bx = (int32_t)(word >> 15), sbx = bx - 0xffff, sj = (int32_t)(word >> 7) - 0xffffff;
    const bool k = word >> 15 & 1;
    const kin_code_operand none = {0}, ra = kin_code_register(a), rb = kin_code_register(b), rc = kin_code_register(c);
    const kin_code_operand kb = {KIN_OPERAND_CONSTANT, b}, kc = {KIN_OPERAND_CONSTANT, c}, rkc = k ? kc : rc;
    const int32_t table_b = b & ((1 << TABLE_B_BITS) - 1);
    const int32_t table_c = (int32_t)(word >> (16 + TABLE_B_BITS)) +
                            (k ? (int32_t)(following >> 7 << (16 - TABLE_B_BITS) & 0x3fffffff) : 0);
    const kin_code_operand sb = {KIN_OPERAND_INTEGER, b - 127}, sc = {KIN_OPERAND_INTEGER, c - 127};
    const kin_code_operand no = {KIN_OPERAND_BOOLEAN, 0}, yes = {KIN_OPERAND_BOOLEAN, 1};

    /* Lua's arithmetic opcodes are in the same order as those of kin_opcode. */
    if (op >= OP_ADDK && op <= OP_BXORK) return kin_code_operation(KIN_CODE_ADD + op - OP_ADDK, ra, rb, kc);
    if (op >= OP_ADD && op <= OP_SHR) return kin_code_operation(KIN_CODE_ADD + op - OP_ADD, ra, rb, rc);
    switch (op) {
    case OP_MOVE: return kin_code_operation(KIN_CODE_MOVE, ra, rb, none);
    case OP_LOADI: return kin_code_operation(KIN_CODE_MOVE, ra, (kin_code_operand){KIN_OPERAND_INTEGER, sbx}, none);
    case OP_LOADF: return kin_code_operation(KIN_CODE_MOVE, ra, (kin_code_operand){KIN_OPERAND_REAL, sbx}, none);
    case OP_LOADK: return kin_code_operation(KIN_CODE_MOVE, ra, (kin_code_operand){KIN_OPERAND_CONSTANT, bx}, none);
    case OP_LOADKX:
        return kin_code_operation(KIN_CODE_MOVE, ra,
                                  (kin_code_operand){KIN_OPERAND_CONSTANT, (int32_t)(following >> 7)}, none);
    case OP_LOADFALSE: return kin_code_operation(KIN_CODE_MOVE, ra, no, none);
    case OP_LFALSESKIP: return (kin_code_instruction){.opcode = KIN_CODE_MOVE, .a = ra, .b = no, .next = 1};
    case OP_LOADTRUE: return kin_code_operation(KIN_CODE_MOVE, ra, yes, none);
    case OP_LOADNIL: return (kin_code_instruction){.opcode = KIN_CODE_CLEAR, .a = ra, .count = b + 1};
    case OP_GETUPVAL: return kin_code_operation(KIN_CODE_MOVE, ra, (kin_code_operand){KIN_OPERAND_UPVALUE, b}, none);
    case OP_SETUPVAL: return kin_code_operation(KIN_CODE_MOVE, (kin_code_operand){KIN_OPERAND_UPVALUE, b}, ra, none);
    case OP_GETTABUP: return kin_code_operation(KIN_CODE_GET, ra, (kin_code_operand){KIN_OPERAND_UPVALUE, b}, kc);
    case OP_GETTABLE: return kin_code_operation(KIN_CODE_GET, ra, rb, rc);
    case OP_GETI: return kin_code_operation(KIN_CODE_GET, ra, rb, (kin_code_operand){KIN_OPERAND_INTEGER, c});
    case OP_GETFIELD: return kin_code_operation(KIN_CODE_GET, ra, rb, kc);
    case OP_SETTABUP: return kin_code_operation(KIN_CODE_SET, (kin_code_operand){KIN_OPERAND_UPVALUE, a}, kb, rkc);
    case OP_SETTABLE: return kin_code_operation(KIN_CODE_SET, ra, rb, rkc);
    case OP_SETI: return kin_code_operation(KIN_CODE_SET, ra, (kin_code_operand){KIN_OPERAND_INTEGER, b}, rkc);
    case OP_SETFIELD: return kin_code_operation(KIN_CODE_SET, ra, kb, rkc);
    case OP_SELF: return kin_code_operation(KIN_CODE_METHOD, ra, rb, KIN_LUA55 ? kc : rkc);
    case OP_ADDI: return kin_code_operation(KIN_CODE_ADD, ra, rb, sc);
    case OP_SHRI: return kin_code_operation(KIN_CODE_SHIFT_RIGHT, ra, rb, sc);
    case OP_SHLI: return kin_code_operation(KIN_CODE_SHIFT_LEFT, ra, sc, rb);
    case OP_UNM: return kin_code_operation(KIN_CODE_NEGATE, ra, rb, none);
    case OP_BNOT: return kin_code_operation(KIN_CODE_BIT_NOT, ra, rb, none);
    case OP_NOT: return kin_code_operation(KIN_CODE_NOT, ra, rb, none);
    case OP_LEN: return kin_code_operation(KIN_CODE_LENGTH, ra, rb, none);
    case OP_JMP: return (kin_code_instruction){.opcode = KIN_CODE_JUMP, .next = sj};
    case OP_EQ: return kin_code_test(KIN_CODE_EQUAL, ra, rb, k);
    case OP_LT: return kin_code_test(KIN_CODE_LESS, ra, rb, k);
    case OP_LE: return kin_code_test(KIN_CODE_LESS_EQUAL, ra, rb, k);
    case OP_EQK: return kin_code_test(KIN_CODE_EQUAL, ra, kb, k);
    case OP_EQI: return kin_code_test(KIN_CODE_EQUAL, ra, sb, k);
    case OP_LTI: return kin_code_test(KIN_CODE_LESS, ra, sb, k);
    case OP_LEI: return kin_code_test(KIN_CODE_LESS_EQUAL, ra, sb, k);
    case OP_GTI: return kin_code_test(KIN_CODE_LESS, sb, ra, k);
    case OP_GEI: return kin_code_test(KIN_CODE_LESS_EQUAL, sb, ra, k);
    case OP_TEST: return kin_code_test(KIN_CODE_TEST, ra, none, k);
    case OP_TESTSET: return (kin_code_instruction){.opcode = KIN_CODE_TEST, .a = ra, .b = rb, .sense = k, .target = 1};
    case OP_CALL:
    case OP_TAILCALL:
        return (kin_code_instruction){.opcode = op == OP_CALL ? KIN_CODE_CALL : KIN_CODE_TAIL_CALL,
                                      .a = ra,
                                      .b = kin_code_register(a + 1),
                                      .count = b - 1,
                                      .results = c - 1};
    case OP_RETURN: return (kin_code_instruction){.opcode = KIN_CODE_RETURN, .b = ra, .count = b - 1};
    case OP_RETURN0: return (kin_code_instruction){.opcode = KIN_CODE_RETURN};
    case OP_RETURN1: return (kin_code_instruction){.opcode = KIN_CODE_RETURN, .b = ra, .count = 1};
    case OP_FORLOOP: return (kin_code_instruction){.opcode = KIN_CODE_FOR_NEXT, .a = ra, .target = -bx};
    case OP_FORPREP: return (kin_code_instruction){.opcode = KIN_CODE_FOR_START, .a = ra, .target = bx + 1};
    case OP_TBC: return (kin_code_instruction){.opcode = KIN_CODE_CLOSING, .b = ra};
    case OP_TFORPREP:
        return (kin_code_instruction){.opcode = KIN_CODE_CLOSING, .b = kin_code_register(a + 3), .next = bx};
    case OP_TFORCALL:
        return (kin_code_instruction){.opcode = KIN_CODE_ITERATE, .a = kin_code_register(a + 4), .b = ra, .results = c};
    case OP_TFORLOOP:
        return (kin_code_instruction){
            .opcode = KIN_CODE_ITERATED, .a = kin_code_register(a + 2), .b = kin_code_register(a + 4), .target = -bx};
    case OP_VARARG: return (kin_code_instruction){.opcode = KIN_CODE_VARARG, .a = ra, .results = c - 1};
    case OP_NEWTABLE:
        return (kin_code_instruction){.opcode = KIN_CODE_NEW_TABLE,
                                      .a = ra,
                                      .count = table_c,
                                      .results = table_b && table_b < 31 ? 1 << (table_b - 1) : 0};
    case OP_SETLIST:
        return (kin_code_instruction){.opcode = KIN_CODE_SET_LIST,
                                      .a = ra,
                                      .b = kin_code_register(a + 1),
                                      .count = table_b ? table_b : KIN_ALL_VALUES,
                                      .results = table_c + 1};
    case OP_CLOSURE: return (kin_code_instruction){.opcode = KIN_CODE_NEW_FUNCTION, .a = ra, .count = bx};
    case OP_CONCAT: return (kin_code_instruction){.opcode = KIN_CODE_CONCATENATE, .a = ra, .b = ra, .count = b};
    case OP_CLOSE: return (kin_code_instruction){.opcode = KIN_CODE_CLOSE, .a = ra};
    /* These need no action: their operands are decoded with the instruction before them, or are not needed. */
    case OP_MMBIN:
    case OP_MMBINI:
    case OP_MMBINK:
    case OP_EXTRAARG:
    case OP_VARARGPREP: return (kin_code_instruction){.opcode = KIN_CODE_JUMP};
    default: return (kin_code_instruction){.opcode = KIN_CODE_UNKNOWN};
    }
}

typedef struct parser {
    kin_dump_reader dump;
    const char *start;
    kin_text *strings; /* as in kin_bytecode; NULL while only counting */
    int32_t string_count;
} parser;

/* Reads a number stored seven bits to a byte, highest first. Lua 5.4 marks the last byte, and Lua 5.5 the others. */
static uint64_t read_number(parser *self, uint64_t max) {
    uint64_t number = 0;
    for (bool is_last = false; !is_last && !self->dump.failed;) {
        const uint8_t byte = kin_dump_byte(&self->dump);
        is_last = byte >> 7 != KIN_LUA55;
        self->dump.failed |= number > max >> 7;
        number = self->dump.failed ? 0 : number << 7 | (byte & 0x7f);
    }
    return number;
}

static int32_t read_size(parser *self) {
    return (int32_t)read_number(self, INT32_MAX);
}

/* Skips the padding that Lua 5.5 puts before an array of 32-bit words. */
static void align(parser *self) {
    if (KIN_LUA55) kin_dump_take(&self->dump, (size_t)(self->start - self->dump.rest.bytes) % sizeof(uint32_t));
}

/*
 * Sets `instruction->source` to the operation as it was written, where Lua's compiler has changed it, as from `v - 1`
 * to `v + -1`. For arithmetic, the original is in the OP_MMBIN instruction `following`.
 */
static void read_source_operation(kin_code_instruction *instruction, uint32_t word, uint32_t following) {
    const int32_t op = word & 0x7f, next_op = following & 0x7f, b = following >> 16 & 0xff;
    kin_code_source_operation *source = &instruction->source;
    if (op >= OP_LTI && op <= OP_GEI && word >> 24) (op >= OP_GTI ? &source->b : &source->c)->kind = KIN_OPERAND_REAL;
    if (op < OP_ADDI || op > OP_SHR || next_op < OP_MMBIN || next_op > OP_MMBINK) return;
    const kin_code_operand first = kin_code_register(following >> 7 & 0xff);
    const kin_code_operand second = next_op == OP_MMBIN    ? kin_code_register(b)
                                    : next_op == OP_MMBINI ? (kin_code_operand){KIN_OPERAND_INTEGER, b - 127}
                                                           : (kin_code_operand){KIN_OPERAND_CONSTANT, b};
    const bool is_flipped = next_op != OP_MMBIN && (following >> 15 & 1);
    *source = (kin_code_source_operation){KIN_CODE_ADD + (following >> 24) - FIRST_ARITHMETIC_EVENT,
                                          is_flipped ? second : first, is_flipped ? first : second};
}

static void read_instructions(parser *self, kin_bytecode *code) {
    code->instruction_count = read_size(self);
    align(self);
    const char *bytes = kin_dump_take(&self->dump, (uint64_t)code->instruction_count * sizeof(uint32_t));
    for (int32_t pc = 0; bytes && code->instructions && pc < code->instruction_count; pc++) {
        uint32_t words[2] = {0};
        memcpy(words, bytes + pc * sizeof *words, pc + 1 < code->instruction_count ? sizeof words : sizeof *words);
        code->instructions[pc] = kin_code_placed(decode(words[0], words[1]), pc);
        read_source_operation(&code->instructions[pc], words[0], words[1]);
    }
}

kin_code_operand kin_code_lua54_capture(const kin_code_child *child, int32_t index) {
    const uint8_t *capture = (const uint8_t *)child->captures + index * CAPTURE_SIZE;
    const kin_code_operand captured = {capture[0] ? KIN_OPERAND_REGISTER : KIN_OPERAND_UPVALUE, capture[1]};
    return KIN_LUA55 ? kin_code_past_gaps(&child->gaps, captured) : captured;
}

/* Lua 5.5 ends a string with a 0. It writes each string once, and after that a size of 0 and the string's number. */
static kin_text read_string(parser *self) {
    const int32_t size = read_size(self);
    if (KIN_LUA55 && size == 0) {
        const int32_t number = read_size(self);
        self->dump.failed |= number > self->string_count;
        return number && self->strings && !self->dump.failed ? self->strings[number - 1] : (kin_text){0};
    }
    const size_t length = size ? (size_t)size - 1 : 0;
    const kin_text text = {kin_dump_take(&self->dump, length + KIN_LUA55), length};
    if (KIN_LUA55 && self->strings) self->strings[self->string_count] = text;
    self->string_count += KIN_LUA55;
    return text;
}

static kin_code_constant read_constant(parser *self) {
    kin_code_constant constant = {0};
    uint8_t tag = kin_dump_byte(&self->dump);
    if (KIN_LUA55 && tag == TAG_INTEGER) {
        const uint64_t coded = read_number(self, UINT64_MAX); /* with the sign in its lowest bit */
        constant.kind = KIN_CONSTANT_INTEGER;
        constant.value.integer = coded & 1 ? -(int64_t)(coded >> 1) - 1 : (int64_t)(coded >> 1);
    } else if (tag == TAG_INTEGER || tag == TAG_FLOAT) {
        constant.kind = tag == TAG_INTEGER ? KIN_CONSTANT_INTEGER : KIN_CONSTANT_REAL;
        kin_dump_copy(&self->dump, &constant.value, sizeof constant.value);
    } else if (tag == TAG_STRING || tag == TAG_LONG_STRING) {
        constant.kind = KIN_CONSTANT_STRING;
        constant.text = read_string(self);
    } else {
        constant.kind = tag == TAG_NIL ? KIN_CONSTANT_NIL : KIN_CONSTANT_BOOLEAN;
        constant.value.integer = tag == TAG_TRUE;
        self->dump.failed |= tag != TAG_NIL && tag != TAG_FALSE && tag != TAG_TRUE;
    }
    return constant;
}

/* Reads a number of an absolute line's entry. */
static int32_t read_line_number(parser *self) {
    if (!KIN_LUA55) return read_size(self);
    int32_t number;
    kin_dump_copy(&self->dump, &number, sizeof number);
    return number;
}

/* Each instruction has a byte with its line's distance from the last, or ABSOLUTE_LINE. */
static void read_lines(parser *self, kin_bytecode *code) {
    int32_t count = read_size(self), line = code->line;
    const uint8_t *distances = (const uint8_t *)kin_dump_take(&self->dump, (uint64_t)count);
    int32_t listed = read_size(self);
    if (listed) align(self);
    for (int32_t pc = 0; pc < count && !self->dump.failed; pc++) {
        if (distances[pc] == ABSOLUTE_LINE) {
            self->dump.failed |= read_line_number(self) != pc;
            line = read_line_number(self);
            listed--;
        } else {
            line += (int8_t)distances[pc];
        }
        if (code->instructions && pc < code->instruction_count) code->instructions[pc].line = line;
    }
    self->dump.failed |= listed != 0;
}

static bool is_loop_state(kin_text name) {
    static const char hidden[] = "(for state)";
    return name.length == sizeof hidden - 1 && memcmp(name.bytes, hidden, name.length) == 0;
}

/*
 * Reads the names of variables and upvalues. On Lua 5.5 each loop gets one more hidden variable, for the register that
 * kin_code_widen_loops inserts. Names are not known while only counting, so then there is room for twice as many.
 */
static void read_names(parser *self, kin_bytecode *code) {
    const int32_t listed = read_size(self);
    int32_t last_loop = -1;
    self->dump.failed |= listed > INT32_MAX / 2;
    code->variable_count = code->variables || self->dump.failed ? 0 : listed * (1 + KIN_LUA55);
    for (int32_t i = 0; i < listed && !self->dump.failed; i++) {
        kin_code_variable variable = {.name = read_string(self)};
        variable.start = read_size(self);
        variable.end = read_size(self);
        if (!code->variables) continue;
        code->variables[code->variable_count++] = variable;
        if (KIN_LUA55 && variable.start != last_loop && is_loop_state(variable.name)) {
            code->variables[code->variable_count++] = variable;
            last_loop = variable.start;
        }
    }
    for (int32_t i = 0, names = read_size(self); i < names && !self->dump.failed; i++) {
        kin_text name = read_string(self);
        if (code->upvalue_names && i < code->upvalue_count) code->upvalue_names[i] = name;
    }
}

/* Reads a function into `code`, and returns the entry for its parent's `children`. */
static kin_code_child read_function(parser *self, kin_bytecode *code, int depth) {
    kin_dump_reader *dump = &self->dump;
    kin_code_child entry = {.bytes.bytes = dump->rest.bytes, .earlier_strings = self->string_count};
    if (!KIN_LUA55) read_string(self); /* the name of the source, which Lua 5.5 puts after the children */
    code->header = (kin_text){self->start, (size_t)(dump->rest.bytes - self->start)};
    code->line = read_size(self);
    read_size(self);
    code->parameter_count = kin_dump_byte(dump);
    const uint8_t flags = kin_dump_byte(dump);
    code->is_vararg = flags & (1 | HAS_VARARG_TABLE);
    code->register_count = kin_dump_byte(dump);

    read_instructions(self, code);
    /* The first instruction of such a function makes the table, which no tier does. */
    if ((flags & HAS_VARARG_TABLE) && code->instructions && code->instruction_count)
        code->instructions[0].opcode = KIN_CODE_UNKNOWN;
    code->constant_count = read_size(self);
    for (int32_t i = 0; i < code->constant_count && !dump->failed; i++) {
        kin_code_constant constant = read_constant(self);
        if (code->constants) code->constants[i] = constant;
    }
    entry.capture_count = code->upvalue_count = read_size(self);
    entry.captures = kin_dump_take(dump, (uint64_t)code->upvalue_count * CAPTURE_SIZE);
    dump->failed |= depth > MAX_NESTING;
    code->child_count = read_size(self);
    for (int32_t i = 0; i < code->child_count && !dump->failed; i++) {
        kin_code_child child = read_function(self, &(kin_bytecode){0}, depth + 1);
        if (code->children) code->children[i] = child;
    }
    if (KIN_LUA55) code->source = read_string(self);
    read_lines(self, code);
    read_names(self, code);
    entry.bytes.length = (size_t)(dump->rest.bytes - entry.bytes.bytes);
    return entry;
}

static bool has_bytes(parser *self, const void *expected, size_t size) {
    const char *bytes = kin_dump_take(&self->dump, size);
    return bytes && memcmp(bytes, expected, size) == 0;
}

#define HAS_TEXT(self, text) has_bytes(self, text, sizeof(text) - 1)
#define HAS_VALUE(self, type, value) has_bytes(self, &(type){value}, sizeof(type))

/* Checks the version, that the format is the official one, and the size and a sample of each kind of number. */
static bool has_header(parser *self) {
    if (!KIN_LUA55)
        return HAS_TEXT(self, "\x1bLua\x54\0\x19\x93\r\n\x1a\n\4\10\10") && HAS_VALUE(self, int64_t, 0x5678) &&
               HAS_VALUE(self, double, 370.5);
    return HAS_TEXT(self, "\x1bLua\x55\0\x19\x93\r\n\x1a\n\4") && HAS_VALUE(self, int32_t, -0x5678) &&
           HAS_TEXT(self, "\4") && HAS_VALUE(self, uint32_t, 0x12345678) && HAS_TEXT(self, "\10") &&
           HAS_VALUE(self, int64_t, -0x5678) && HAS_TEXT(self, "\10") && HAS_VALUE(self, double, -370.5);
}

bool kin_bytecode_read_lua54(kin_text dump, kin_bytecode *code) {
    parser self = {.dump.rest = dump, .start = dump.bytes, .strings = code->strings};
    if (!has_header(&self)) return false;
    kin_dump_byte(&self.dump);
    read_function(&self, code, 0);
    code->string_count = self.string_count;
    if (self.dump.failed || self.dump.rest.length != 0) return false;
    return !KIN_LUA55 || !code->instructions || kin_code_widen_loops(code);
}
