/* Reads the dumps of LuaJIT 2.1: format 2, with either frame layout, and with or without bit operators. */
#include "bytecode/bytecode.h"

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
    ITEM_NIL,
    ITEM_FALSE,
    ITEM_TRUE,
    ITEM_INTEGER,
    ITEM_NUMBER,
    ITEM_STRING
};

enum {
    CAPTURE_LOCAL = 0x8000,
    CAPTURE_INDEX = 0xff,
    FIRST_NAME_BYTE = 7 /* lower bytes stand for the hidden variables of loops */
};

/*
 * What is needed to decode a function's operands. Its constants are stored as `object_count` objects, such as strings,
 * followed by its numbers. Instructions index the objects backwards, from the last one.
 */
typedef struct dump_layout {
    int32_t object_count;
    int32_t call_gap; /* the distance from a called function's register to its first argument */
} dump_layout;

static kin_code_instruction decode_arithmetic(int32_t op, kin_code_operand a, kin_code_operand b, kin_code_operand c,
                                              kin_code_operand number) {
    static const kin_opcode opcodes[] = {KIN_CODE_ADD, KIN_CODE_SUBTRACT, KIN_CODE_MULTIPLY, KIN_CODE_DIVIDE,
                                         KIN_CODE_MODULO};
    kin_opcode opcode = opcodes[(op - BC_ADDVN) % 5];
    if (op >= BC_ADDVV) return kin_code_operation(opcode, a, b, c);
    return op >= BC_ADDNV ? kin_code_operation(opcode, a, number, b) : kin_code_operation(opcode, a, b, number);
}

static kin_code_instruction decode(uint32_t word, dump_layout layout) {
    const int32_t op = word & 0xff, a = word >> 8 & 0xff, c = word >> 16 & 0xff, b = (int32_t)(word >> 24);
    const int32_t d = (int32_t)(word >> 16), jump = d - 0x8000;
    const kin_code_operand none = {0}, ra = kin_code_register(a), rb = kin_code_register(b), rc = kin_code_register(c),
                           rd = kin_code_register(d);
    const kin_code_operand object_c = {KIN_OPERAND_CONSTANT, layout.object_count - 1 - c};
    const kin_code_operand object_d = {KIN_OPERAND_CONSTANT, layout.object_count - 1 - d};
    const kin_code_operand number_c = {KIN_OPERAND_CONSTANT, layout.object_count + c};
    const kin_code_operand number_d = {KIN_OPERAND_CONSTANT, layout.object_count + d};
    const kin_code_operand primitive = {d == 0 ? KIN_OPERAND_NIL : KIN_OPERAND_BOOLEAN, d == 2};
    const kin_code_operand upvalue_a = {KIN_OPERAND_UPVALUE, a}, globals = {KIN_OPERAND_GLOBALS, 0};
    const kin_code_operand literal = {KIN_OPERAND_INTEGER, c}, arguments = kin_code_register(a + layout.call_gap);
    /* LuaJIT's test opcodes come in pairs: an even one, and then its negation. */
    const bool sense = op % 2 == 0;

    if (op >= BC_ADDVN && op <= BC_MODVV) return decode_arithmetic(op, ra, rb, rc, number_c);
    if (op >= BC_BAND && op <= BC_BSAR) return kin_code_operation(KIN_CODE_BIT_AND + op - BC_BAND, ra, rb, rc);
    switch (op <= BC_ISF ? op - op % 2 : op) {
    case BC_ISLT: return kin_code_test(KIN_CODE_LESS, ra, rd, sense);
    case BC_ISLE: return kin_code_test(KIN_CODE_LESS_EQUAL, ra, rd, sense);
    case BC_ISEQV: return kin_code_test(KIN_CODE_EQUAL, ra, rd, sense);
    case BC_ISEQS: return kin_code_test(KIN_CODE_EQUAL, ra, object_d, sense);
    case BC_ISEQN: return kin_code_test(KIN_CODE_EQUAL, ra, number_d, sense);
    case BC_ISEQP: return kin_code_test(KIN_CODE_EQUAL, ra, primitive, sense);
    case BC_ISTC: return (kin_code_instruction){.opcode = KIN_CODE_TEST, .a = ra, .b = rd, .sense = sense, .target = 1};
    case BC_IST: return kin_code_test(KIN_CODE_TEST, rd, none, sense);
    case BC_MOV: return kin_code_operation(KIN_CODE_MOVE, ra, rd, none);
    case BC_NOT: return kin_code_operation(KIN_CODE_NOT, ra, rd, none);
    case BC_UNM: return kin_code_operation(KIN_CODE_NEGATE, ra, rd, none);
    case BC_BNOT: return kin_code_operation(KIN_CODE_BIT_NOT, ra, rd, none);
    case BC_LEN: return kin_code_operation(KIN_CODE_LENGTH, ra, rd, none);
    case BC_POW: return kin_code_operation(KIN_CODE_POWER, ra, rb, rc);
    case BC_KSTR:
    case BC_KCDATA: return kin_code_operation(KIN_CODE_MOVE, ra, object_d, none);
    case BC_KSHORT:
        return kin_code_operation(KIN_CODE_MOVE, ra, (kin_code_operand){KIN_OPERAND_INTEGER, (d ^ 0x8000) - 0x8000},
                                  none);
    case BC_KNUM: return kin_code_operation(KIN_CODE_MOVE, ra, number_d, none);
    case BC_KPRI: return kin_code_operation(KIN_CODE_MOVE, ra, primitive, none);
    case BC_KNIL: return (kin_code_instruction){.opcode = KIN_CODE_CLEAR, .a = ra, .count = d - a + 1};
    case BC_UGET: return kin_code_operation(KIN_CODE_MOVE, ra, (kin_code_operand){KIN_OPERAND_UPVALUE, d}, none);
    case BC_USETV: return kin_code_operation(KIN_CODE_MOVE, upvalue_a, rd, none);
    case BC_USETS: return kin_code_operation(KIN_CODE_MOVE, upvalue_a, object_d, none);
    case BC_USETN: return kin_code_operation(KIN_CODE_MOVE, upvalue_a, number_d, none);
    case BC_USETP: return kin_code_operation(KIN_CODE_MOVE, upvalue_a, primitive, none);
    case BC_GGET: return kin_code_operation(KIN_CODE_GET, ra, globals, object_d);
    case BC_GSET: return kin_code_operation(KIN_CODE_SET, globals, object_d, ra);
    case BC_TGETV: return kin_code_operation(KIN_CODE_GET, ra, rb, rc);
    case BC_TGETS: return kin_code_operation(KIN_CODE_GET, ra, rb, object_c);
    case BC_TGETB: return kin_code_operation(KIN_CODE_GET, ra, rb, literal);
    case BC_TSETV: return kin_code_operation(KIN_CODE_SET, rb, rc, ra);
    case BC_TSETS: return kin_code_operation(KIN_CODE_SET, rb, object_c, ra);
    case BC_TSETB: return kin_code_operation(KIN_CODE_SET, rb, literal, ra);
    case BC_CALL:
    case BC_CALLM:
        return (kin_code_instruction){.opcode = KIN_CODE_CALL,
                                      .a = ra,
                                      .b = arguments,
                                      .count = op == BC_CALL ? c - 1 : KIN_ALL_VALUES,
                                      .results = b - 1};
    case BC_CALLT:
    case BC_CALLMT:
        return (kin_code_instruction){
            .opcode = KIN_CODE_TAIL_CALL, .a = ra, .b = arguments, .count = op == BC_CALLT ? d - 1 : KIN_ALL_VALUES};
    case BC_ITERC:
    case BC_ITERN:
        return (kin_code_instruction){
            .opcode = KIN_CODE_ITERATE, .a = ra, .b = kin_code_register(a - 3), .results = b - 1};
    case BC_ITERL:
        return (kin_code_instruction){
            .opcode = KIN_CODE_ITERATED, .a = kin_code_register(a - 1), .b = ra, .target = jump};
    case BC_VARG: return (kin_code_instruction){.opcode = KIN_CODE_VARARG, .a = ra, .results = b - 1};
    case BC_RETM: return (kin_code_instruction){.opcode = KIN_CODE_RETURN, .b = ra, .count = KIN_ALL_VALUES};
    case BC_RET0: return (kin_code_instruction){.opcode = KIN_CODE_RETURN};
    case BC_RET:
    case BC_RET1: return (kin_code_instruction){.opcode = KIN_CODE_RETURN, .b = ra, .count = d - 1};
    case BC_FORI: return (kin_code_instruction){.opcode = KIN_CODE_FOR_START, .a = ra, .target = jump};
    case BC_FORL: return (kin_code_instruction){.opcode = KIN_CODE_FOR_NEXT, .a = ra, .target = jump};
    case BC_UCLO: return (kin_code_instruction){.opcode = KIN_CODE_CLOSE, .a = ra, .next = jump};
    case BC_ISNEXT:
    case BC_JMP: return (kin_code_instruction){.opcode = KIN_CODE_JUMP, .next = jump};
    /* If a trace starts at a return, older releases dump it as a BC_LOOP whose jump is really the return's count. */
    case BC_LOOP: return (kin_code_instruction){.opcode = jump >= -1 ? KIN_CODE_JUMP : KIN_CODE_UNKNOWN};
    case BC_TNEW:
        /* The array's size includes index 0. */
        return (kin_code_instruction){.opcode = KIN_CODE_NEW_TABLE,
                                      .a = ra,
                                      .count = d & 0x7ff ? (d & 0x7ff) - 1 : 0,
                                      .results = d >> 11 && d >> 11 < 30 ? 1 << (d >> 11) : 0};
    case BC_TDUP: return (kin_code_instruction){.opcode = KIN_CODE_NEW_TABLE, .a = ra, .b = object_d};
    /* resolve_constants completes BC_TSETM and BC_FNEW. */
    case BC_TSETM:
        return (kin_code_instruction){.opcode = KIN_CODE_SET_LIST,
                                      .a = kin_code_register(a - 1),
                                      .b = ra,
                                      .c = number_d,
                                      .count = KIN_ALL_VALUES};
    case BC_FNEW: return (kin_code_instruction){.opcode = KIN_CODE_NEW_FUNCTION, .a = ra, .c = object_d};
    case BC_CAT: return (kin_code_instruction){.opcode = KIN_CODE_CONCATENATE, .a = ra, .b = rb, .count = c - b + 1};
    default: return (kin_code_instruction){.opcode = KIN_CODE_UNKNOWN};
    }
}

/* Reads a number of up to 35 bits, stored seven to a byte, lowest first. */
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

static kin_code_constant read_item(kin_dump_reader *reader) {
    const int32_t tag = read_size(reader);
    if (tag >= ITEM_STRING) {
        size_t length = (size_t)(tag - ITEM_STRING);
        return (kin_code_constant){.kind = KIN_CONSTANT_STRING, .text = {kin_dump_take(reader, length), length}};
    }
    if (tag == ITEM_NIL) return (kin_code_constant){.kind = KIN_CONSTANT_NIL};
    if (tag <= ITEM_TRUE) return (kin_code_constant){.kind = KIN_CONSTANT_BOOLEAN, .value.integer = tag == ITEM_TRUE};
    const uint32_t low = (uint32_t)read_bits(reader);
    if (tag == ITEM_INTEGER) return (kin_code_constant){.kind = KIN_CONSTANT_REAL, .value.real = (int32_t)low};
    return (kin_code_constant){.kind = KIN_CONSTANT_REAL, .value.integer = (int64_t)(read_bits(reader) << 32 | low)};
}

kin_code_template_reader kin_code_template_open(kin_text text) {
    kin_code_template_reader reader = {.dump.rest = text};
    reader.item_count = read_size(&reader.dump);
    reader.field_count = read_size(&reader.dump);
    return reader;
}

bool kin_code_template_next(kin_code_template_reader *reader, kin_code_constant *key, kin_code_constant *value) {
    if (reader->dump.failed || reader->next == reader->item_count + reader->field_count) return false;
    *key = (kin_code_constant){.kind = KIN_CONSTANT_REAL, .value.real = reader->next};
    if (reader->next++ >= reader->item_count) *key = read_item(&reader->dump);
    *value = read_item(&reader->dump);
    return !reader->dump.failed;
}

static kin_code_constant read_template(kin_dump_reader *reader) {
    kin_code_template_reader entries = kin_code_template_open(reader->rest);
    for (kin_code_constant key, value; kin_code_template_next(&entries, &key, &value);)
        continue;
    const kin_text text = {reader->rest.bytes, reader->rest.length - entries.dump.rest.length};
    *reader = entries.dump;
    return (kin_code_constant){.kind = KIN_CONSTANT_TEMPLATE, .text = text};
}

/*
 * Reads a constant that is not a Lua number. If it is an inner function, the result's `value` is the number of inner
 * functions that were read before it.
 */
static kin_code_constant read_object(kin_dump_reader *reader, int32_t *child_count) {
    int32_t tag = read_size(reader);
    if (tag >= OBJECT_STRING) {
        size_t length = (size_t)(tag - OBJECT_STRING);
        return (kin_code_constant){.kind = KIN_CONSTANT_STRING, .text = {kin_dump_take(reader, length), length}};
    }
    if (tag == OBJECT_TABLE) return read_template(reader);
    if (tag == OBJECT_FUNCTION)
        return (kin_code_constant){.kind = KIN_CONSTANT_OTHER, .value.integer = (*child_count)++};
    skip_numbers(reader, tag == OBJECT_COMPLEX ? 4 : 2);
    return (kin_code_constant){.kind = KIN_CONSTANT_OTHER};
}

/* Reads a number constant. The lowest bit read is 0 if a 32-bit integer follows, and 1 if a double's low half does. */
static kin_code_constant read_number(kin_dump_reader *reader) {
    kin_code_constant constant = {.kind = KIN_CONSTANT_REAL};
    uint64_t first = read_bits(reader);
    uint32_t low = (uint32_t)(first >> 1);
    if (first & 1)
        constant.value.integer = (int64_t)(read_bits(reader) << 32 | low);
    else
        constant.value.real = (int32_t)low;
    return constant;
}

/* Reads each instruction's line, which is stored as a distance from the first line in 1, 2 or 4 bytes. */
static void read_lines(kin_dump_reader *reader, kin_bytecode *code, int32_t line_count) {
    for (int32_t pc = 0; pc < code->instruction_count && !reader->failed; pc++) {
        union {
            uint8_t narrow;
            uint16_t middle;
            uint32_t wide;
        } distance;
        size_t size = line_count < 256 ? 1 : line_count < 65536 ? 2 : 4;
        kin_dump_copy(reader, &distance, size);
        uint32_t lines = size == 1 ? distance.narrow : size == 2 ? distance.middle : distance.wide;
        if (code->instructions) code->instructions[pc].line = (int32_t)((uint32_t)code->line + lines);
    }
}

/* Reads a name that ends with a 0 byte. */
static kin_text read_name(kin_dump_reader *reader) {
    const char *end = reader->failed ? NULL : memchr(reader->rest.bytes, 0, reader->rest.length);
    reader->failed |= !end;
    const size_t length = end ? (size_t)(end - reader->rest.bytes) : 0;
    return (kin_text){kin_dump_take(reader, length + 1), length};
}

static void read_names(kin_dump_reader *reader, kin_bytecode *code) {
    for (int32_t i = 0; i < code->upvalue_count; i++) {
        kin_text name = read_name(reader);
        if (code->upvalue_names) code->upvalue_names[i] = name;
    }
    /* The runtime counts the function's header as instruction 0, and the dump leaves that out. */
    for (int64_t start = -1; !reader->failed && reader->rest.length && *reader->rest.bytes; code->variable_count++) {
        kin_code_variable variable = {0};
        if ((uint8_t)*reader->rest.bytes < FIRST_NAME_BYTE)
            kin_dump_byte(reader);
        else
            variable.name = read_name(reader);
        start += read_size(reader);
        variable.start = (int32_t)start;
        variable.end = (int32_t)(start + read_size(reader));
        if (code->variables) code->variables[code->variable_count] = variable;
    }
}

/* Moves the operands that SET_LIST and NEW_FUNCTION keep among the constants into the instructions. */
static void resolve_constants(kin_bytecode *code) {
    for (kin_code_instruction *at = code->instructions; at < code->instructions + code->instruction_count; at++) {
        if (at->opcode != KIN_CODE_SET_LIST && at->opcode != KIN_CODE_NEW_FUNCTION) continue;
        const bool exists = at->c.index >= 0 && at->c.index < code->constant_count;
        const int32_t low_half = exists ? (int32_t)(code->constants[at->c.index].value.integer & INT32_MAX) : 0;
        at->c = (kin_code_operand){0};
        if (at->opcode == KIN_CODE_SET_LIST)
            at->results = low_half;
        else
            at->count = code->child_count - 1 - low_half;
    }
}

/* Reads one function, and points `*captures` at its list of upvalues. */
static bool read_function(kin_dump_reader reader, int32_t flags, kin_bytecode *code, const char **captures) {
    code->is_vararg = kin_dump_byte(&reader) & FUNCTION_VARARG;
    code->parameter_count = kin_dump_byte(&reader);
    code->register_count = kin_dump_byte(&reader);
    code->upvalue_count = kin_dump_byte(&reader);
    code->child_count = code->variable_count = 0;
    dump_layout layout = {.object_count = read_size(&reader), .call_gap = flags & DUMP_WIDE_FRAMES ? 2 : 1};
    code->constant_count = layout.object_count + read_size(&reader);
    code->instruction_count = read_size(&reader);
    int32_t debug_size = flags & DUMP_STRIPPED ? 0 : read_size(&reader);
    code->line = debug_size ? read_size(&reader) : 0;
    int32_t line_count = debug_size ? read_size(&reader) : 0;

    for (int32_t pc = 0; pc < code->instruction_count && !reader.failed; pc++) {
        uint32_t word;
        kin_dump_copy(&reader, &word, sizeof word);
        if (code->instructions) code->instructions[pc] = kin_code_placed(decode(word, layout), pc);
    }
    *captures = kin_dump_take(&reader, (uint64_t)code->upvalue_count * sizeof(uint16_t));
    for (int32_t i = 0; i < code->constant_count && !reader.failed; i++) {
        kin_code_constant constant =
            i < layout.object_count ? read_object(&reader, &code->child_count) : read_number(&reader);
        if (code->constants) code->constants[i] = constant;
    }
    if (reader.failed || reader.rest.length != (size_t)debug_size) return false;
    if (code->instructions) resolve_constants(code);
    if (debug_size) read_lines(&reader, code, line_count);
    if (debug_size) read_names(&reader, code);
    return !reader.failed;
}

kin_code_operand kin_code_luajit_capture(const kin_code_child *child, int32_t index) {
    uint16_t capture;
    memcpy(&capture, child->captures + index * sizeof capture, sizeof capture);
    return (kin_code_operand){capture & CAPTURE_LOCAL ? KIN_OPERAND_REGISTER : KIN_OPERAND_UPVALUE,
                              capture & CAPTURE_INDEX};
}

/*
 * Reads an inner function. A dump lists inner functions before their parent, so `children` serves as a stack of
 * `*depth` entries: each function pops its own children and pushes itself. The stack needs room for all of a dump's
 * inner functions, so the counting pass of kin_bytecode_read_luajit reports that number as `child_count`.
 */
static bool read_inner_function(kin_text whole, kin_text body, int32_t flags, kin_code_child *children,
                                int32_t *depth) {
    kin_bytecode inner = {0};
    kin_code_child child = {.bytes = whole};
    if (!read_function((kin_dump_reader){.rest = body}, flags, &inner, &child.captures)) return false;
    if (inner.child_count > *depth) return false;
    *depth -= inner.child_count;
    child.capture_count = inner.upvalue_count;
    if (children && inner.child_count) {
        const char *start = children[*depth].bytes.bytes;
        child.bytes = (kin_text){start, (size_t)(whole.bytes + whole.length - start)};
    }
    if (children) children[*depth] = child;
    ++*depth;
    return true;
}

bool kin_bytecode_read_luajit(kin_text dump, kin_bytecode *code) {
    kin_dump_reader reader = {.rest = dump};
    const char *start = kin_dump_take(&reader, 4);
    int32_t flags = read_size(&reader);
    if (!start || memcmp(start, "\x1bLJ\2", 4) != 0 || flags > DUMP_KNOWN_FLAGS) return false;
    if (!(flags & DUMP_STRIPPED)) kin_dump_take(&reader, (uint64_t)read_size(&reader));
    code->header = (kin_text){dump.bytes, dump.length - reader.rest.length};

    for (int32_t inner_count = 0, depth = 0;; inner_count++) {
        const char *first = reader.rest.bytes, *captures;
        const size_t size = (size_t)read_size(&reader);
        const kin_text body = {kin_dump_take(&reader, size), size};
        if (!size || reader.failed) return false;
        if (reader.rest.length == 1 && !*reader.rest.bytes) {
            if (!read_function((kin_dump_reader){.rest = body}, flags, code, &captures)) return false;
            const bool has_all_children = code->child_count == depth;
            if (!code->children) code->child_count = inner_count;
            return has_all_children;
        }
        const kin_text whole = {first, (size_t)(reader.rest.bytes - first)};
        if (!read_inner_function(whole, body, flags, code->children, &depth)) return false;
    }
}
