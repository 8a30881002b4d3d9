/*
 * Gives the `for` loops of Lua 5.5 the registers that they have in Lua 5.4 and LuaJIT, so that the tiers know one
 * layout. Lua 5.5 steps a loop's first variable itself, where the others step a hidden copy. So a register is inserted
 * below that variable, and all those above it move up by one until the loop ends.
 */
#include "bytecode/bytecode.h"
#include "kin/unstable/bits.h"

enum {
    MAX_REGISTERS = 255,
    NUMERIC_VARIABLE = 2, /* how far a loop's first variable lies above its first register, in Lua 5.5 */
    GENERIC_VARIABLE = 3
};

static void toggle_gap(kin_code_gaps *gaps, int32_t before) {
    gaps->bits[before / 64 % 4] ^= UINT64_C(1) << before % 64;
}

kin_code_operand kin_code_past_gaps(const kin_code_gaps *gaps, kin_code_operand operand) {
    const int32_t index = operand.index;
    if (operand.kind != KIN_OPERAND_REGISTER) return operand;
    for (int32_t word = 0; word < 4 && word <= index / 64; word++)
        operand.index +=
            (int32_t)kin_count_bits(word < index / 64 ? gaps->bits[word] : gaps->bits[word] << (63 - index % 64));
    return operand;
}

static void move_operands(const kin_code_gaps *gaps, kin_code_instruction *instruction) {
    kin_code_operand *const operands[] = {&instruction->a, &instruction->b, &instruction->c, &instruction->source.b,
                                          &instruction->source.c};
    for (size_t i = 0; i < sizeof operands / sizeof *operands; i++)
        *operands[i] = kin_code_past_gaps(gaps, *operands[i]);
}

/* Returns the register of the first variable of the loop that the instruction steps, or 0 if it steps none. */
static int32_t stepped_variable(const kin_code_instruction *instruction) {
    if (instruction->opcode == KIN_CODE_FOR_NEXT) return instruction->a.index + NUMERIC_VARIABLE;
    return instruction->opcode == KIN_CODE_ITERATE ? instruction->b.index + GENERIC_VARIABLE : 0;
}

/* The same for the loop that the instruction starts. A generic loop starts by jumping to its step. */
static int32_t started_variable(const kin_bytecode *code, const kin_code_instruction *instruction) {
    if (instruction->opcode == KIN_CODE_FOR_START) return instruction->a.index + NUMERIC_VARIABLE;
    if (instruction->opcode != KIN_CODE_CLOSING || instruction->next >= code->instruction_count) return 0;
    const kin_code_instruction *step = &code->instructions[instruction->next];
    const int32_t variable = step->opcode == KIN_CODE_ITERATE ? stepped_variable(step) : 0;
    /* A <close> variable at the end of a loop's body also comes before the step, but lies in a higher register. */
    return variable == instruction->b.index ? variable : 0;
}

bool kin_code_widen_loops(kin_bytecode *code) {
    kin_code_gaps gaps = {{0}};
    int32_t depth = 0, deepest = 0;
    for (kin_code_instruction *at = code->instructions; at < code->instructions + code->instruction_count; at++) {
        const int32_t ended = stepped_variable(at), started = started_variable(code, at);
        if (ended) {
            toggle_gap(&gaps, ended);
            depth--;
        }
        if (depth) move_operands(&gaps, at);
        if (at->opcode == KIN_CODE_NEW_FUNCTION && at->count < code->child_count) code->children[at->count].gaps = gaps;
        if (started) {
            toggle_gap(&gaps, started);
            if (++depth > deepest) deepest = depth;
        }
    }
    code->register_count += deepest;
    return depth == 0 && code->register_count <= MAX_REGISTERS;
}
