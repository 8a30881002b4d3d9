/* Calls of a host's pure functions. They are never folded, since such a function may change between two runs. */
#include "vector/builder.h"

kin_node kin_vector_call(kin_vector_builder *builder, const kin_pure_function *function, const kin_node *arguments) {
    kin_graph_node node = {.op = KIN_OP_CALL, .type = KIN_LANE_F64, .value.integer = (int64_t)(uintptr_t)function};
    for (uint32_t i = 0; i < function->arity; i++)
        node.operands[i] = kin_graph_widen(builder, arguments[i]);
    return kin_graph_intern(builder, node);
}

void kin_vector_run_call(const kin_step *step, const kin_kernel_call *call) {
    const kin_pure_function *function = (const kin_pure_function *)(uintptr_t)step->value.integer;
    double arguments[KIN_PURE_MAX_ARITY] = {0};
    KIN_FOR_LANES(lane, &call->needed) {
        for (uint32_t i = 0; i < function->arity; i++)
            arguments[i] = ((const double *)call->operands[i])[lane & call->wrap[i]];
        ((double *)call->out)[lane] = kin_pure_call(function, arguments);
    }
}
