/* The operators on values that are not tables: numbers, totals and constant strings. */
#include "vector/translator.h"

#include <string.h>

enum {
    MAX_JOINED_LENGTH = 200
};

kin_vt_val kin_vt_arithmetic(kin_vt_translator *t, kin_opcode opcode, kin_vt_val b, kin_vt_val c) {
    kin_vt_val total = NULL;
    if (opcode == KIN_CODE_ADD || opcode == KIN_CODE_SUBTRACT)
        total = kin_vt_step_total(t, b, opcode == KIN_CODE_ADD ? KIN_FOLD_ADD : KIN_FOLD_SUBTRACT, c);
    if (opcode == KIN_CODE_ADD && !total) total = kin_vt_step_total(t, c, KIN_FOLD_ADD, b);
    if (total) return total;
    kin_vt_number left = kin_vt_to_number(t, b, "does arithmetic on"),
                  right = kin_vt_to_number(t, c, "does arithmetic on");
    return kin_vt_number_value(t, kin_vt_calculate(t, opcode, left, right));
}

kin_node kin_vt_order(kin_vt_translator *t, kin_opcode opcode, kin_vt_val b, kin_vt_val c) {
    kin_vt_number left = kin_vt_to_number(t, b, "orders");
    return kin_vt_compare(t, opcode, left, kin_vt_to_number(t, c, "orders"));
}

/*
 * Only constant strings are joined. That is supported because libraries often build a message for `assert` this way,
 * even when the assertion holds.
 */
kin_vt_val kin_vt_concatenate(kin_vt_translator *t, const kin_vt_val *values, int32_t count) {
    char *joined = kin_vt_allocate(t, MAX_JOINED_LENGTH);
    size_t length = 0;
    for (int32_t i = 0; i < count; i++) {
        kin_vt_val part = kin_vt_cases(t, values[i]);
        if (part->count != 1 || part->cases->kind != KIN_VT_CASE_STRING ||
            part->cases->text.length > MAX_JOINED_LENGTH - length) {
            kin_vt_exit_if(t, KIN_NODE_TRUE, "joins strings");
            break;
        }
        const kin_text text = kin_vt_pin_string(t, part->cases);
        memcpy(joined + length, text.bytes, text.length);
        length += text.length;
    }
    return kin_vt_single(t, (kin_vt_case){.kind = KIN_VT_CASE_STRING, .text = {joined, length}});
}
