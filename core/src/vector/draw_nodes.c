/* Builds the nodes that draw random numbers. */
#include "vector/builder.h"

/* Returns how many numbers each lane of `builder->within` has drawn so far. */
static kin_node count_draws(kin_vector_builder *builder) {
    kin_node count = KIN_NODE_FALSE, covered = KIN_NODE_FALSE, open = builder->within;
    for (kin_node draw = builder->last_draw; open && !builder->full; draw = builder->nodes[draw].operands[2]) {
        const kin_node mask = draw ? builder->nodes[draw].operands[1] : KIN_NODE_TRUE;
        if (!kin_vector_and(builder, open, mask)) continue;
        const kin_node older = draw ? builder->nodes[draw].operands[0] : kin_vector_integer(builder, 0);
        count = covered ? kin_vector_select(builder, covered, count, older) : older;
        covered = kin_vector_or(builder, covered, mask);
        open = kin_vector_and(builder, open, kin_vector_not(builder, mask));
    }
    return count;
}

kin_node kin_vector_draw(kin_vector_builder *builder, kin_node id) {
    const kin_node lanes = builder->within, count = count_draws(builder);
    if (!lanes || builder->full) return KIN_NODE_FALSE;
    if (!builder->nodes[count].constant || builder->nodes[count].sample.integer == 0)
        kin_graph_append(builder, (kin_graph_node){.op = KIN_OP_DRAWN, .operands = {lanes}, .when = KIN_NODE_TRUE});
    const kin_node next = kin_vector_apply(builder, KIN_OP_INT_ADD, count, kin_vector_integer(builder, 1));
    builder->last_draw =
        kin_graph_append(builder, (kin_graph_node){.op = KIN_OP_WRITE, .operands = {next, lanes, builder->last_draw}});
    return kin_graph_intern(builder,
                            (kin_graph_node){.op = KIN_OP_RANDOM, .type = KIN_LANE_I64, .operands = {count, id}});
}

kin_node kin_vector_scale_bits(kin_vector_builder *builder, kin_node bits, kin_node span) {
    return kin_graph_intern(builder, (kin_graph_node){.op = KIN_OP_MULTIPLY_HIGH,
                                                      .type = KIN_LANE_I64,
                                                      .exact = builder->nodes[span].exact,
                                                      .operands = {bits, span}});
}
