/* Reads the dumps of LuaJIT 2.1: format 2, with either frame layout, and with or without bit operators. */
#include "compile/bytecode.h"

// clang-format off
enum {
    BC_ISLT, BC_ISGE, BC_ISLE, BC_ISGT, BC_ISEQV, BC_ISNEV, BC_ISEQS, BC_ISNES, BC_ISEQN, BC_ISNEN, BC_ISEQP, BC_ISNEP,
    BC_ISTC, BC_ISFC, BC_IST, BC_ISF, BC_ISTYPE, BC_ISNUM, BC_MOV, BC_NOT, BC_UNM, BC_LEN, BC_ADDVN, BC_SUBVN, BC_MULVN,
    BC_DIVVN, BC_MODVN, BC_ADDNV, BC_SUBNV, BC_MULNV, BC_DIVNV, BC_MODNV, BC_ADDVV, BC_SUBVV, BC_MULVV, BC_DIVVV,
    BC_MODVV, BC_POW, BC_CAT, BC_KSTR, BC_KCDATA, BC_KSHORT, BC_KNUM, BC_KPRI, BC_KNIL, BC_UGET, BC_USETV, BC_USETS,
    BC_USETN, BC_USETP, BC_UCLO, BC_FNEW, BC_TNEW, BC_TDUP, BC_GGET, BC_GSET, BC_TGETV, BC_TGETS, BC_TGETB, BC_TGETR,
    BC_TSETV, BC_TSETS, BC_TSETB, BC_TSETM, BC_TSETR, BC_CALLM, BC_CALL, BC_CALLMT, BC_CALLT, BC_ITERC, BC_ITERN,
    BC_VARG, BC_ISNEXT, BC_RETM, BC_RET, BC_RET0, BC_RET1, BC_FORI, BC_JFORI, BC_FORL, BC_IFORL, BC_JFORL, BC_ITERL,
    BC_IITERL, BC_JITERL, BC_LOOP, BC_ILOOP, BC_JLOOP, BC_JMP, BC_BNOT, BC_BAND, BC_BOR, BC_BXOR, BC_BSHL, BC_BSHR,
    BC_BSAR
};
// clang-format on

enum {
    DUMP_STRIPPED = 2,
    DUMP_WIDE_FRAMES = 8,
    DUMP_KNOWN_FLAGS = 31,
    FUNCTION_VARARG = 2
};
enum {
    OBJECT_FUNCTION,
    OBJECT_TABLE,
    OBJECT_I64,
    OBJECT_U64,
    OBJECT_COMPLEX,
    OBJECT_STRING
};
enum {
    ITEM_INTEGER = 3,
    ITEM_NUMBER,
    ITEM_STRING
};

/* Among the constants, the objects come first, and instructions count them from the last; then the numbers. */
typedef struct dump_layout {
    int32_t object_count;
    int32_t call_gap; /* from a function's register to its first argument's */
} dump_layout;

static kin_instruction decode_arithmetic(int32_t op, kin_operand a, kin_operand b, kin_operand c, kin_operand number) {
    static const kin_opcode opcodes[] = {KIN_CODE_ADD, KIN_CODE_SUBTRACT, KIN_CODE_MULTIPLY, KIN_CODE_DIVIDE,
                                         KIN_CODE_MODULO};
    kin_opcode opcode = opcodes[(op - BC_ADDVN) % 5];
    if (op >= BC_ADDVV) return kin_operation(opcode, a, b, c);
    return op >= BC_ADDNV ? kin_operation(opcode, a, number, b) : kin_operation(opcode, a, b, number);
}

static kin_instruction decode(uint32_t word, dump_layout layout) {
    const int32_t op = word & 0xff, a = word >> 8 & 0xff, c = word >> 16 & 0xff, b = (int32_t)(word >> 24);
    const int32_t d = (int32_t)(word >> 16), jump = d - 0x8000;
    const kin_operand none = {0}, ra = kin_register(a), rb = kin_register(b), rc = kin_register(c),
                      rd = kin_register(d);
    const kin_operand object_c = {KIN_OPERAND_CONSTANT, layout.object_count - 1 - c};
    const kin_operand object_d = {KIN_OPERAND_CONSTANT, layout.object_count - 1 - d};
    const kin_operand number_c = {KIN_OPERAND_CONSTANT, layout.object_count + c};
    const kin_operand number_d = {KIN_OPERAND_CONSTANT, layout.object_count + d};
    const kin_operand primitive = {d == 0 ? KIN_OPERAND_NIL : KIN_OPERAND_BOOLEAN, d == 2};
    const kin_operand upvalue_a = {KIN_OPERAND_UPVALUE, a}, globals = {KIN_OPERAND_GLOBALS, 0};
    const kin_operand literal = {KIN_OPERAND_INTEGER, c}, arguments = kin_register(a + layout.call_gap);
    /* Tests come in pairs, of which the second is the negation. */
    const bool sense = op % 2 == 0;

    if (op >= BC_ADDVN && op <= BC_MODVV) return decode_arithmetic(op, ra, rb, rc, number_c);
    if (op >= BC_BAND && op <= BC_BSAR) return kin_operation(KIN_CODE_BIT_AND + op - BC_BAND, ra, rb, rc);
    switch (op <= BC_ISF ? op - op % 2 : op) {
    case BC_ISLT: return kin_test(KIN_CODE_LESS, ra, rd, sense);
    case BC_ISLE: return kin_test(KIN_CODE_LESS_EQUAL, ra, rd, sense);
    case BC_ISEQV: return kin_test(KIN_CODE_EQUAL, ra, rd, sense);
    case BC_ISEQS: return kin_test(KIN_CODE_EQUAL, ra, object_d, sense);
    case BC_ISEQN: return kin_test(KIN_CODE_EQUAL, ra, number_d, sense);
    case BC_ISEQP: return kin_test(KIN_CODE_EQUAL, ra, primitive, sense);
    case BC_ISTC: return (kin_instruction){.opcode = KIN_CODE_TEST, .a = ra, .b = rd, .sense = sense, .target = 1};
    case BC_IST: return kin_test(KIN_CODE_TEST, rd, none, sense);
    case BC_MOV: return kin_operation(KIN_CODE_MOVE, ra, rd, none);
    case BC_NOT: return kin_operation(KIN_CODE_NOT, ra, rd, none);
    case BC_UNM: return kin_operation(KIN_CODE_NEGATE, ra, rd, none);
    case BC_BNOT: return kin_operation(KIN_CODE_BIT_NOT, ra, rd, none);
    case BC_LEN: return kin_operation(KIN_CODE_LENGTH, ra, rd, none);
    case BC_POW: return kin_operation(KIN_CODE_POWER, ra, rb, rc);
    case BC_KSTR:
    case BC_KCDATA: return kin_operation(KIN_CODE_MOVE, ra, object_d, none);
    case BC_KSHORT:
        return kin_operation(KIN_CODE_MOVE, ra, (kin_operand){KIN_OPERAND_INTEGER, (d ^ 0x8000) - 0x8000}, none);
    case BC_KNUM: return kin_operation(KIN_CODE_MOVE, ra, number_d, none);
    case BC_KPRI: return kin_operation(KIN_CODE_MOVE, ra, primitive, none);
    case BC_KNIL: return (kin_instruction){.opcode = KIN_CODE_CLEAR, .a = ra, .count = d - a + 1};
    case BC_UGET: return kin_operation(KIN_CODE_MOVE, ra, (kin_operand){KIN_OPERAND_UPVALUE, d}, none);
    case BC_USETV: return kin_operation(KIN_CODE_MOVE, upvalue_a, rd, none);
    case BC_USETS: return kin_operation(KIN_CODE_MOVE, upvalue_a, object_d, none);
    case BC_USETN: return kin_operation(KIN_CODE_MOVE, upvalue_a, number_d, none);
    case BC_USETP: return kin_operation(KIN_CODE_MOVE, upvalue_a, primitive, none);
    case BC_GGET: return kin_operation(KIN_CODE_GET, ra, globals, object_d);
    case BC_GSET: return kin_operation(KIN_CODE_SET, globals, object_d, ra);
    case BC_TGETV: return kin_operation(KIN_CODE_GET, ra, rb, rc);
    case BC_TGETS: return kin_operation(KIN_CODE_GET, ra, rb, object_c);
    case BC_TGETB: return kin_operation(KIN_CODE_GET, ra, rb, literal);
    case BC_TSETV: return kin_operation(KIN_CODE_SET, rb, rc, ra);
    case BC_TSETS: return kin_operation(KIN_CODE_SET, rb, object_c, ra);
    case BC_TSETB: return kin_operation(KIN_CODE_SET, rb, literal, ra);
    case BC_CALL:
    case BC_CALLM:
        return (kin_instruction){.opcode = KIN_CODE_CALL,
                                 .a = ra,
                                 .b = arguments,
                                 .count = op == BC_CALL ? c - 1 : KIN_ALL_VALUES,
                                 .results = b - 1};
    case BC_CALLT:
    case BC_CALLMT:
        return (kin_instruction){
            .opcode = KIN_CODE_TAIL_CALL, .a = ra, .b = arguments, .count = op == BC_CALLT ? d - 1 : KIN_ALL_VALUES};
    case BC_ITERC:
    case BC_ITERN:
        return (kin_instruction){.opcode = KIN_CODE_ITERATE, .a = ra, .b = kin_register(a - 3), .results = b - 1};
    case BC_ITERL:
        return (kin_instruction){.opcode = KIN_CODE_ITERATED, .a = kin_register(a - 1), .b = ra, .target = jump};
    case BC_VARG: return (kin_instruction){.opcode = KIN_CODE_VARARG, .a = ra, .results = b - 1};
    case BC_RETM: return (kin_instruction){.opcode = KIN_CODE_RETURN, .b = ra, .count = KIN_ALL_VALUES};
    case BC_RET0: return (kin_instruction){.opcode = KIN_CODE_RETURN};
    case BC_RET:
    case BC_RET1: return (kin_instruction){.opcode = KIN_CODE_RETURN, .b = ra, .count = d - 1};
    case BC_FORI: return (kin_instruction){.opcode = KIN_CODE_FOR_START, .a = ra, .target = jump};
    case BC_FORL: return (kin_instruction){.opcode = KIN_CODE_FOR_NEXT, .a = ra, .target = jump};
    case BC_UCLO:
    case BC_ISNEXT:
    case BC_JMP: return (kin_instruction){.opcode = KIN_CODE_JUMP, .next = jump};
    /* Older releases dump a return at which a trace starts as a loop, with a count where its end should be. */
    case BC_LOOP: return (kin_instruction){.opcode = jump >= -1 ? KIN_CODE_JUMP : KIN_CODE_UNKNOWN};
    case BC_TNEW:
    case BC_TDUP:
    case BC_TSETM: return (kin_instruction){.opcode = KIN_CODE_NEW_TABLE};
    case BC_FNEW: return (kin_instruction){.opcode = KIN_CODE_NEW_FUNCTION};
    case BC_CAT: return (kin_instruction){.opcode = KIN_CODE_CONCATENATE};
    default: return (kin_instruction){.opcode = KIN_CODE_UNKNOWN};
    }
}

/* Seven bits at a time, the lowest first; up to 35 of them. */
static uint64_t read_bits(kin_dump_reader *reader) {
    uint64_t bits = 0;
    for (int shift = 0; shift < 35; shift += 7) {
        uint8_t byte = kin_dump_byte(reader);
        bits |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80)) return bits;
    }
    reader->failed = true;
    return 0;
}

static int32_t read_size(kin_dump_reader *reader) {
    uint64_t size = read_bits(reader);
    reader->failed |= size > INT32_MAX / 4;
    return reader->failed ? 0 : (int32_t)size;
}

static void skip_numbers(kin_dump_reader *reader, int count) {
    while (count-- > 0)
        read_bits(reader);
}

static void skip_table(kin_dump_reader *reader) {
    int32_t items = read_size(reader);
    for (items += 2 * read_size(reader); items > 0 && !reader->failed; items--) {
        int32_t tag = read_size(reader);
        if (tag >= ITEM_STRING)
            kin_dump_take(reader, (uint64_t)(tag - ITEM_STRING));
        else
            skip_numbers(reader, tag == ITEM_NUMBER ? 2 : tag == ITEM_INTEGER);
    }
}

static kin_constant read_object(kin_dump_reader *reader) {
    int32_t tag = read_size(reader);
    if (tag >= OBJECT_STRING) {
        size_t length = (size_t)(tag - OBJECT_STRING);
        return (kin_constant){.kind = KIN_CONSTANT_STRING, .text = {kin_dump_take(reader, length), length}};
    }
    if (tag == OBJECT_TABLE)
        skip_table(reader);
    else if (tag != OBJECT_FUNCTION)
        skip_numbers(reader, tag == OBJECT_COMPLEX ? 4 : 2);
    return (kin_constant){.kind = KIN_CONSTANT_OTHER};
}

/* The lowest bit tells a 32-bit integer from the low half of a double. */
static kin_constant read_number(kin_dump_reader *reader) {
    kin_constant constant = {.kind = KIN_CONSTANT_REAL};
    uint64_t first = read_bits(reader);
    uint32_t low = (uint32_t)(first >> 1);
    if (first & 1)
        constant.value.integer = (int64_t)(read_bits(reader) << 32 | low);
    else
        constant.value.real = (int32_t)low;
    return constant;
}

/* Each instruction's distance from the first line, in as few bytes as the last needs. */
static void read_lines(kin_dump_reader *reader, kin_bytecode *code, int32_t line_count) {
    for (int32_t pc = 0; pc < code->instruction_count; pc++) {
        union {
            uint8_t narrow;
            uint16_t middle;
            uint32_t wide;
        } distance;
        size_t size = line_count < 256 ? 1 : line_count < 65536 ? 2 : 4;
        kin_dump_copy(reader, &distance, size);
        uint32_t lines = size == 1 ? distance.narrow : size == 2 ? distance.middle : distance.wide;
        code->instructions[pc].line = (int32_t)((uint32_t)code->line + lines);
    }
}

static bool read_function(kin_dump_reader reader, int32_t flags, kin_bytecode *code) {
    code->is_vararg = kin_dump_byte(&reader) & FUNCTION_VARARG;
    code->parameter_count = kin_dump_byte(&reader);
    code->register_count = kin_dump_byte(&reader);
    uint8_t upvalue_count = kin_dump_byte(&reader);
    dump_layout layout = {.object_count = read_size(&reader), .call_gap = flags & DUMP_WIDE_FRAMES ? 2 : 1};
    code->constant_count = layout.object_count + read_size(&reader);
    code->instruction_count = read_size(&reader);
    int32_t debug_size = flags & DUMP_STRIPPED ? 0 : read_size(&reader);
    code->line = debug_size ? read_size(&reader) : 0;
    int32_t line_count = debug_size ? read_size(&reader) : 0;

    for (int32_t pc = 0; pc < code->instruction_count && !reader.failed; pc++) {
        uint32_t word;
        kin_dump_copy(&reader, &word, sizeof word);
        if (code->instructions) code->instructions[pc] = kin_placed(decode(word, layout), pc);
    }
    kin_dump_take(&reader, upvalue_count * sizeof(uint16_t));
    for (int32_t i = 0; i < code->constant_count && !reader.failed; i++) {
        kin_constant constant = i < layout.object_count ? read_object(&reader) : read_number(&reader);
        if (code->constants) code->constants[i] = constant;
    }
    if (reader.failed || reader.rest.length != (size_t)debug_size) return false;
    if (debug_size && code->instructions) read_lines(&reader, code, line_count);
    return !reader.failed;
}

bool kin_read_luajit(kin_text dump, kin_bytecode *code) {
    kin_dump_reader reader = {.rest = dump};
    const char *start = kin_dump_take(&reader, 4);
    int32_t flags = read_size(&reader);
    if (!start || memcmp(start, "\x1bLJ\2", 4) != 0 || flags > DUMP_KNOWN_FLAGS) return false;
    if (!(flags & DUMP_STRIPPED)) kin_dump_take(&reader, (uint64_t)read_size(&reader));

    /* Inner functions come before the one that makes them. */
    kin_text last = {0};
    for (size_t size; (size = (size_t)read_size(&reader)) > 0;)
        last = (kin_text){kin_dump_take(&reader, size), size};
    return !reader.failed && reader.rest.length == 0 && read_function((kin_dump_reader){.rest = last}, flags, code);
}
