/* The operators on values that are not tables: numbers, totals and constant strings. */
#include "compile/translator.h"

enum {
    MAX_JOINED_LENGTH = 200
};

kin_val kin_arithmetic(kin_translator *t, kin_opcode opcode, kin_val b, kin_val c) {
    kin_val total = NULL;
    if (opcode == KIN_CODE_ADD || opcode == KIN_CODE_SUBTRACT)
        total = kin_step_total(t, b, opcode == KIN_CODE_ADD ? KIN_FOLD_ADD : KIN_FOLD_SUBTRACT, c);
    if (opcode == KIN_CODE_ADD && !total) total = kin_step_total(t, c, KIN_FOLD_ADD, b);
    if (total) return total;
    kin_number left = kin_to_number(t, b, "does arithmetic on"), right = kin_to_number(t, c, "does arithmetic on");
    return kin_number_value(t, kin_calculate(t, opcode, left, right));
}

kin_node kin_order(kin_translator *t, kin_opcode opcode, kin_val b, kin_val c) {
    kin_number left = kin_to_number(t, b, "orders");
    return kin_compare(t, opcode, left, kin_to_number(t, c, "orders"));
}

/* Only constant strings are joined. Libraries do that for the messages of assertions that hold. */
kin_val kin_concatenate(kin_translator *t, const kin_val *values, int32_t count) {
    char *joined = kin_take_memory(t, MAX_JOINED_LENGTH);
    size_t length = 0;
    for (int32_t i = 0; i < count; i++) {
        kin_val part = kin_cases(t, values[i]);
        if (part->count != 1 || part->cases->kind != KIN_CASE_STRING ||
            part->cases->text.length > MAX_JOINED_LENGTH - length) {
            kin_leave(t, KIN_NODE_TRUE, "joins strings");
            break;
        }
        const kin_text text = kin_pin_string(t, part->cases);
        memcpy(joined + length, text.bytes, text.length);
        length += text.length;
    }
    return kin_single(t, (kin_case){.kind = KIN_CASE_STRING, .text = {joined, length}});
}
