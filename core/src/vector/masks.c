/*
 * A "test" is a mask that a step computes from data, such as a comparison. All other masks are reduced, ordered binary
 * decision diagrams over the tests, with the newest test at the root. Equivalent masks are therefore one node: the
 * union of a branch's two sides is the mask before the branch, and the mask of an unreachable path is KIN_NODE_FALSE.
 *
 * One operation on masks can rebuild a whole diagram, and the program would need a step for each new node. So the
 * result keeps that operation's own operands as its `recipe`, and the program computes it from those in one step.
 */
#include "vector/builder.h"

enum {
    EFFORT_PER_NODE = 32,
    MAX_RECIPE_HEIGHT = 1000 /* plan_steps.c recurses once for each level of nested recipes */
};

#define SIMPLIFY_MARK UINT32_MAX
#define DISJOINT_MARK (UINT32_MAX - 1)

/* Returns the test at the root of a mask's diagram, or 0 for a constant. */
static kin_node root_test(const kin_vector_builder *builder, kin_node mask) {
    if (mask <= KIN_NODE_TRUE) return 0;
    return builder->nodes[mask].op == KIN_OP_CHOOSE ? builder->nodes[mask].operands[0] : mask;
}

/* Returns the mask that remains when `test` has this outcome. The test must be no older than the mask's root. */
static kin_node cofactor(const kin_vector_builder *builder, kin_node mask, kin_node test, bool outcome) {
    if (root_test(builder, mask) != test) return mask;
    return mask == test ? outcome : builder->nodes[mask].operands[outcome ? 1 : 2];
}

static uint16_t height_over(const kin_graph_node *nodes, kin_node a, kin_node b, kin_node c) {
    const uint16_t most = nodes[a].height > nodes[b].height ? nodes[a].height : nodes[b].height;
    return (uint16_t)(1 + (nodes[c].height > most ? nodes[c].height : most));
}

static kin_node make_choice(kin_vector_builder *builder, kin_node test, kin_node yes, kin_node no) {
    if (yes == no) return yes;
    if (yes == KIN_NODE_TRUE && no == KIN_NODE_FALSE) return test;
    const kin_graph_node *nodes = builder->nodes;
    return kin_graph_intern(builder,
                            (kin_graph_node){.op = KIN_OP_CHOOSE,
                                             .uniform = nodes[test].uniform && nodes[yes].uniform && nodes[no].uniform,
                                             .height = height_over(nodes, test, yes, no),
                                             .operands = {test, yes, no},
                                             .recipe = {test, yes, no},
                                             .sample = nodes[nodes[test].sample.integer ? yes : no].sample});
}

static kin_mask_memo *find_memo(kin_vector_builder *builder, kin_node a, kin_node b, kin_node c) {
    return &builder->memos[kin_graph_hash((uint64_t)a << 32 | b, c) & (builder->capacity - 1)];
}

static kin_mask_memo *memo_for(kin_vector_builder *builder, kin_node a, kin_node b, kin_node c) {
    /* Some masks have no small diagram, so the effort is limited. */
    if (++builder->effort > builder->capacity * EFFORT_PER_NODE) builder->full = true;
    return find_memo(builder, a, b, c);
}

static kin_node newer(kin_node a, kin_node b) {
    return a > b ? a : b;
}

static kin_node choose(kin_vector_builder *builder, kin_node test, kin_node yes, kin_node no) {
    if (builder->full) return KIN_NODE_FALSE;
    if (yes == test) yes = KIN_NODE_TRUE;
    if (no == test) no = KIN_NODE_FALSE;
    if (test == KIN_NODE_TRUE || yes == no) return yes;
    if (test == KIN_NODE_FALSE) return no;
    if (yes == KIN_NODE_TRUE && no == KIN_NODE_FALSE) return test;

    kin_mask_memo *memo = memo_for(builder, test, yes, no);
    if (memo->a == test && memo->b == yes && memo->c == no) return memo->result;
    kin_node first = newer(root_test(builder, test), newer(root_test(builder, yes), root_test(builder, no)));
    kin_node sides[2];
    for (int outcome = 0; outcome < 2; outcome++) {
        sides[outcome] = choose(builder, cofactor(builder, test, first, outcome),
                                cofactor(builder, yes, first, outcome), cofactor(builder, no, first, outcome));
    }
    kin_node result = make_choice(builder, first, sides[1], sides[0]);
    *memo = (kin_mask_memo){test, yes, no, result};
    return result;
}

/*
 * Sets `is_costly` on each node from `first` on that takes several steps to compute: one whose `yes` or `no` operand is
 * also numbered `first` or higher, or is itself costly.
 */
static void mark_costly(kin_vector_builder *builder, kin_node first) {
    for (kin_graph_node *node = builder->nodes + first; node < builder->nodes + builder->count; node++)
        for (int i = 1; i < 3; i++)
            node->is_costly |= node->operands[i] >= first || builder->nodes[node->operands[i]].is_costly;
}

kin_node kin_vector_mask_choose(kin_vector_builder *builder, kin_node test, kin_node yes, kin_node no) {
    const kin_node first = builder->count, result = choose(builder, test, yes, no);
    if (result < first) return result;
    mark_costly(builder, first);
    kin_graph_node *nodes = builder->nodes, *node = &nodes[result];
    /* The recipe must not need a newer test than the result does, or the result would be computed too late. */
    const bool has_same_root =
        newer(root_test(builder, test), newer(root_test(builder, yes), root_test(builder, no))) ==
        root_test(builder, result);
    const uint16_t height = height_over(nodes, test, yes, no);
    if (!node->is_costly || node->uniform || !has_same_root || height > MAX_RECIPE_HEIGHT) return result;
    memcpy(node->recipe, (kin_node[]){test, yes, no}, sizeof node->recipe);
    node->height = height;
    node->is_costly = nodes[test].is_costly || nodes[yes].is_costly || nodes[no].is_costly;
    return result;
}

kin_node kin_vector_and(kin_vector_builder *builder, kin_node a, kin_node b) {
    return kin_vector_mask_choose(builder, a, b, KIN_NODE_FALSE);
}

kin_node kin_vector_or(kin_vector_builder *builder, kin_node a, kin_node b) {
    return kin_vector_mask_choose(builder, a, KIN_NODE_TRUE, b);
}

kin_node kin_vector_not(kin_vector_builder *builder, kin_node a) {
    return kin_vector_mask_choose(builder, a, KIN_NODE_FALSE, KIN_NODE_TRUE);
}

bool kin_vector_overlap(kin_vector_builder *builder, kin_node a, kin_node b) {
    if (!a || !b) return false;
    if (a == KIN_NODE_TRUE || b == KIN_NODE_TRUE || a == b || builder->full) return true;
    /*
     * This search may use up to twice the limit on effort in memo_for. Beyond that it assumes that the masks overlap,
     * and does not mark the builder as full.
     */
    if (++builder->effort > 2 * builder->capacity * EFFORT_PER_NODE) return true;
    kin_mask_memo *memo = find_memo(builder, a, b, DISJOINT_MARK);
    if (memo->a == a && memo->b == b && memo->c == DISJOINT_MARK) return false;
    const kin_node test = newer(root_test(builder, a), root_test(builder, b));
    for (int outcome = 0; outcome < 2; outcome++)
        if (kin_vector_overlap(builder, cofactor(builder, a, test, outcome), cofactor(builder, b, test, outcome)))
            return true;
    *memo = (kin_mask_memo){a, b, DISJOINT_MARK, KIN_NODE_FALSE};
    return false;
}

kin_node kin_vector_mask_before(kin_vector_builder *builder, kin_node mask, kin_node limit) {
    for (kin_node test = root_test(builder, mask); test >= limit; test = root_test(builder, mask))
        mask = kin_vector_or(builder, cofactor(builder, mask, test, true), cofactor(builder, mask, test, false));
    return mask;
}

/* Simplifies `mask`, keeping its value in the lanes of `care`. This is Coudert and Madre's restrict operator. */
static kin_node restrict_mask(kin_vector_builder *builder, kin_node mask, kin_node care) {
    if (builder->full) return KIN_NODE_FALSE;
    if (mask <= KIN_NODE_TRUE || care <= KIN_NODE_TRUE) return mask;
    if (mask == care) return KIN_NODE_TRUE;

    kin_mask_memo *memo = memo_for(builder, mask, care, SIMPLIFY_MARK);
    if (memo->a == mask && memo->b == care && memo->c == SIMPLIFY_MARK) return memo->result;
    kin_node test = root_test(builder, mask), rest = kin_vector_mask_before(builder, care, test + 1);
    kin_node cares[2], sides[2] = {KIN_NODE_FALSE, KIN_NODE_FALSE};
    for (int outcome = 0; outcome < 2; outcome++) {
        cares[outcome] = cofactor(builder, rest, test, outcome);
        if (cares[outcome])
            sides[outcome] = restrict_mask(builder, cofactor(builder, mask, test, outcome), cares[outcome]);
    }
    kin_node result = !cares[0] ? sides[1] : !cares[1] ? sides[0] : make_choice(builder, test, sides[1], sides[0]);
    *memo = (kin_mask_memo){mask, care, SIMPLIFY_MARK, result};
    return result;
}

kin_node kin_vector_simplify(kin_vector_builder *builder, kin_node mask, kin_node care) {
    const kin_node first = builder->count, simple = restrict_mask(builder, mask, care);
    mark_costly(builder, first);
    const kin_graph_node *nodes = builder->nodes;
    return nodes[simple].is_costly && !nodes[simple].uniform && !nodes[mask].is_costly ? mask : simple;
}
