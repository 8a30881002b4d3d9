/*
 * Finds the parameters whose values a function cannot keep after it returns. For each of those, the interpreted tier
 * may reuse one ref for all entities.
 */
#include "bytecode/bytecode.h"

/* Returns the bit for an operand that is the register of parameter 1 to 64, and otherwise 0. */
static uint64_t parameter_bit(kin_code_operand operand) {
    bool is_parameter = operand.kind == KIN_OPERAND_REGISTER && operand.index >= 1 && operand.index <= 64;
    return is_parameter ? UINT64_C(1) << (operand.index - 1) : 0;
}

static uint64_t parameters_from(int32_t first) {
    return first <= 1 ? UINT64_MAX : first > 64 ? 0 : UINT64_MAX << (first - 1);
}

/*
 * Returns the parameters that an instruction may pass on or store. Calls, table constructors, concatenations and loops
 * work on copies in registers above the parameters, so the move that makes the copy is what counts.
 */
static uint64_t kept_by(const kin_code_instruction *instruction) {
    uint64_t b = parameter_bit(instruction->b), c = parameter_bit(instruction->c);
    switch (instruction->opcode) {
    case KIN_CODE_GET: return c;
    case KIN_CODE_NOT:
    case KIN_CODE_LENGTH: return 0;
    case KIN_CODE_TEST: return instruction->a.kind == KIN_OPERAND_NONE ? 0 : b;
    /* If both operands are registers, one's __eq metamethod could be given the other, and keep it. */
    case KIN_CODE_EQUAL: return instruction->c.kind == KIN_OPERAND_REGISTER ? b | c : 0;
    case KIN_CODE_RETURN: return instruction->count == 0 ? 0 : parameters_from(instruction->b.index);
    case KIN_CODE_NEW_FUNCTION:
    case KIN_CODE_UNKNOWN: return UINT64_MAX;
    default: return b | c;
    }
}

uint64_t kin_code_find_unkept_parameters(const kin_bytecode *code) {
    uint64_t kept = 0, beyond = parameters_from(code->parameter_count);
    for (int32_t pc = 0; pc < code->instruction_count; pc++)
        kept |= kept_by(&code->instructions[pc]);
    return ~((kept & ~beyond) | (code->is_vararg ? beyond : 0));
}
