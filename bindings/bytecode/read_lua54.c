/* Reads the dumps of Lua 5.4.0 to 5.4.8, which share one format. */
#include "bytecode/bytecode.h"

// clang-format off
enum {
    OP_MOVE, OP_LOADI, OP_LOADF, OP_LOADK, OP_LOADKX, OP_LOADFALSE, OP_LFALSESKIP, OP_LOADTRUE, OP_LOADNIL, OP_GETUPVAL,
    OP_SETUPVAL, OP_GETTABUP, OP_GETTABLE, OP_GETI, OP_GETFIELD, OP_SETTABUP, OP_SETTABLE, OP_SETI, OP_SETFIELD,
    OP_NEWTABLE, OP_SELF, OP_ADDI, OP_ADDK, OP_SUBK, OP_MULK, OP_MODK, OP_POWK, OP_DIVK, OP_IDIVK, OP_BANDK, OP_BORK,
    OP_BXORK, OP_SHRI, OP_SHLI, OP_ADD, OP_SUB, OP_MUL, OP_MOD, OP_POW, OP_DIV, OP_IDIV, OP_BAND, OP_BOR, OP_BXOR,
    OP_SHL, OP_SHR, OP_MMBIN, OP_MMBINI, OP_MMBINK, OP_UNM, OP_BNOT, OP_NOT, OP_LEN, OP_CONCAT, OP_CLOSE, OP_TBC,
    OP_JMP, OP_EQ, OP_LT, OP_LE, OP_EQK, OP_EQI, OP_LTI, OP_LEI, OP_GTI, OP_GEI, OP_TEST, OP_TESTSET, OP_CALL,
    OP_TAILCALL, OP_RETURN, OP_RETURN0, OP_RETURN1, OP_FORLOOP, OP_FORPREP, OP_TFORPREP, OP_TFORCALL, OP_TFORLOOP,
    OP_SETLIST, OP_CLOSURE, OP_VARARG, OP_VARARGPREP, OP_EXTRAARG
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
    FIRST_ARITHMETIC_EVENT =
        6 /* the number of __add among the metamethods, which go on in the order of kin's opcodes */
};

/* Decodes one instruction. `following` is the next one, which holds an extra argument for some opcodes. */
static kin_code_instruction decode(uint32_t word, uint32_t following) {
    const int32_t op = word & 0x7f, a = word >> 7 & 0xff, b = word >> 16 & 0xff, c = (int32_t)(word >> 24);
    const int32_t bx = (int32_t)(word >> 15), sbx = bx - 0xffff, sj = (int32_t)(word >> 7) - 0xffffff;
    const bool k = word >> 15 & 1;
    const kin_code_operand none = {0}, ra = kin_code_register(a), rb = kin_code_register(b), rc = kin_code_register(c);
    const kin_code_operand kb = {KIN_OPERAND_CONSTANT, b}, kc = {KIN_OPERAND_CONSTANT, c}, rkc = k ? kc : rc;
    const int32_t extra = k ? (int32_t)(following >> 7 & 0x3fffff) * 256 : 0;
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
    case OP_SELF: return kin_code_operation(KIN_CODE_METHOD, ra, rb, rkc);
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
        return (kin_code_instruction){
            .opcode = KIN_CODE_NEW_TABLE, .a = ra, .count = c + extra, .results = b && b < 31 ? 1 << (b - 1) : 0};
    case OP_SETLIST:
        return (kin_code_instruction){.opcode = KIN_CODE_SET_LIST,
                                      .a = ra,
                                      .b = kin_code_register(a + 1),
                                      .count = b ? b : KIN_ALL_VALUES,
                                      .results = c + extra + 1};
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

/* Reads a number stored seven bits to a byte, highest first. The last byte has its top bit set. */
static int32_t read_size(kin_dump_reader *reader) {
    int32_t size = 0;
    for (uint8_t byte = 0; !(byte & 0x80) && !reader->failed;) {
        byte = kin_dump_byte(reader);
        reader->failed |= size > INT32_MAX >> 7;
        size = reader->failed ? 0 : size << 7 | (byte & 0x7f);
    }
    return size;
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

static void read_instructions(kin_dump_reader *reader, kin_bytecode *code) {
    code->instruction_count = read_size(reader);
    const char *bytes = kin_dump_take(reader, (uint64_t)code->instruction_count * sizeof(uint32_t));
    for (int32_t pc = 0; bytes && code->instructions && pc < code->instruction_count; pc++) {
        uint32_t words[2] = {0};
        memcpy(words, bytes + pc * sizeof *words, pc + 1 < code->instruction_count ? sizeof words : sizeof *words);
        code->instructions[pc] = kin_code_placed(decode(words[0], words[1]), pc);
        read_source_operation(&code->instructions[pc], words[0], words[1]);
    }
}

kin_code_operand kin_code_lua54_capture(const kin_code_child *child, int32_t index) {
    const uint8_t *capture = (const uint8_t *)child->captures + index * CAPTURE_SIZE;
    return (kin_code_operand){capture[0] ? KIN_OPERAND_REGISTER : KIN_OPERAND_UPVALUE, capture[1]};
}

static kin_text read_string(kin_dump_reader *reader) {
    int32_t size = read_size(reader);
    size_t length = size ? (size_t)size - 1 : 0;
    return (kin_text){kin_dump_take(reader, length), length};
}

static kin_code_constant read_constant(kin_dump_reader *reader) {
    kin_code_constant constant = {0};
    uint8_t tag = kin_dump_byte(reader);
    if (tag == TAG_INTEGER || tag == TAG_FLOAT) {
        constant.kind = tag == TAG_INTEGER ? KIN_CONSTANT_INTEGER : KIN_CONSTANT_REAL;
        kin_dump_copy(reader, &constant.value, sizeof constant.value);
    } else if (tag == TAG_STRING || tag == TAG_LONG_STRING) {
        constant.kind = KIN_CONSTANT_STRING;
        constant.text = read_string(reader);
    } else {
        constant.kind = tag == TAG_NIL ? KIN_CONSTANT_NIL : KIN_CONSTANT_BOOLEAN;
        constant.value.integer = tag == TAG_TRUE;
        reader->failed |= tag != TAG_NIL && tag != TAG_FALSE && tag != TAG_TRUE;
    }
    return constant;
}

/* Reads lines and names. Each instruction has a byte with its line's distance from the last, or ABSOLUTE_LINE. */
static void read_debug_information(kin_dump_reader *reader, kin_bytecode *code) {
    int32_t count = read_size(reader), line = code->line;
    const uint8_t *distances = (const uint8_t *)kin_dump_take(reader, (uint64_t)count);
    int32_t listed = read_size(reader);
    for (int32_t pc = 0; pc < count && !reader->failed; pc++) {
        if (distances[pc] == ABSOLUTE_LINE) {
            reader->failed |= read_size(reader) != pc;
            line = read_size(reader);
            listed--;
        } else {
            line += (int8_t)distances[pc];
        }
        if (code->instructions && pc < code->instruction_count) code->instructions[pc].line = line;
    }
    reader->failed |= listed != 0;
    code->variable_count = read_size(reader);
    for (int32_t i = 0; i < code->variable_count && !reader->failed; i++) {
        kin_code_variable variable = {.name = read_string(reader)};
        variable.start = read_size(reader);
        variable.end = read_size(reader);
        if (code->variables) code->variables[i] = variable;
    }
    for (int32_t i = 0, names = read_size(reader); i < names && !reader->failed; i++) {
        kin_text name = read_string(reader);
        if (code->upvalue_names && i < code->upvalue_count) code->upvalue_names[i] = name;
    }
}

/* Reads a function into `code`, and returns the entry for its parent's `children`. */
static kin_code_child read_function(kin_dump_reader *reader, kin_bytecode *code, int depth) {
    const char *start = reader->rest.bytes;
    read_string(reader);
    code->header.length = code->header.bytes ? (size_t)(reader->rest.bytes - code->header.bytes) : 0;
    code->line = read_size(reader);
    read_size(reader);
    code->parameter_count = kin_dump_byte(reader);
    code->is_vararg = kin_dump_byte(reader);
    code->register_count = kin_dump_byte(reader);

    read_instructions(reader, code);
    code->constant_count = read_size(reader);
    for (int32_t i = 0; i < code->constant_count && !reader->failed; i++) {
        kin_code_constant constant = read_constant(reader);
        if (code->constants) code->constants[i] = constant;
    }
    code->upvalue_count = read_size(reader);
    const char *captures = kin_dump_take(reader, (uint64_t)code->upvalue_count * CAPTURE_SIZE);
    reader->failed |= depth > MAX_NESTING;
    code->child_count = read_size(reader);
    for (int32_t i = 0; i < code->child_count && !reader->failed; i++) {
        kin_code_child child = read_function(reader, &(kin_bytecode){0}, depth + 1);
        if (code->children) code->children[i] = child;
    }
    read_debug_information(reader, code);
    return (kin_code_child){{start, (size_t)(reader->rest.bytes - start)}, captures, code->upvalue_count};
}

bool kin_bytecode_read_lua54(kin_text dump, kin_bytecode *code) {
    /* The version, the official format, and the sizes of an instruction, an integer and a float. */
    static const char header[] = "\x1bLua\x54\0\x19\x93\r\n\x1a\n\4\10\10";
    kin_dump_reader reader = {.rest = dump};
    const char *start = kin_dump_take(&reader, sizeof header - 1);
    kin_lane_value integer, real;
    kin_dump_copy(&reader, &integer, sizeof integer);
    kin_dump_copy(&reader, &real, sizeof real);
    if (!start || memcmp(start, header, sizeof header - 1) != 0) return false;
    if (integer.integer != 0x5678 || real.real != 370.5) return false;
    kin_dump_byte(&reader);
    code->header.bytes = dump.bytes;
    read_function(&reader, code, 0);
    return !reader.failed && reader.rest.length == 0;
}
