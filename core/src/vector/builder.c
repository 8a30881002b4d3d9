/*
 * Builds the nodes that compute values. Equal nodes are shared. Each uniform node also gets a "sample": the value that
 * it has for the inputs' values at the time of building.
 */
#include "vector/builder.h"

#include <string.h>

enum {
    MAX_TESTS = 1500
};

#define EXACT_LIMIT (INT64_C(1) << 53)

#define SIGNATURE(name, arity, operands, result) {arity, KIN_LANE_##result},
static const struct { uint8_t arity, result; } signatures[] = {KIN_VECTOR_OPS(SIGNATURE)};

size_t kin_vector_builder_size(uint32_t capacity) {
    size_t each = sizeof(kin_graph_node) + 2 * sizeof(kin_node) + sizeof(kin_mask_memo) + 1 + sizeof(kin_step);
    return sizeof(kin_vector_builder) + 8 + sizeof(kin_vector_program) + capacity * each;
}

kin_vector_builder *kin_vector_builder_open(void *memory, uint32_t capacity) {
    kin_vector_builder *builder = memory;
    *builder = (kin_vector_builder){.capacity = capacity, .count = 2, .within = KIN_NODE_TRUE};
    builder->nodes = (kin_graph_node *)(void *)((char *)memory + (sizeof *builder + 7) / 8 * 8);
    builder->index = (kin_node *)(void *)(builder->nodes + capacity);
    builder->memos = (kin_mask_memo *)(void *)(builder->index + 2 * (size_t)capacity);
    builder->texts = (char *)(builder->memos + capacity);
    builder->program = (kin_vector_program *)(void *)(builder->texts + capacity);
    memset(builder->index, 0, (size_t)(builder->texts - (char *)builder->index));
    for (int truth = 0; truth < 2; truth++) {
        builder->nodes[truth] = (kin_graph_node){
            .op = KIN_OP_CONSTANT, .uniform = true, .constant = true, .value.integer = truth, .sample.integer = truth};
    }
    return builder;
}

bool kin_vector_is_full(const kin_vector_builder *builder) {
    return builder->full;
}

uint32_t kin_vector_work(const kin_vector_builder *builder) {
    return builder->requests + builder->effort;
}

void kin_vector_within(kin_vector_builder *builder, kin_node mask) {
    builder->within = mask;
}

kin_node kin_graph_append(kin_vector_builder *builder, kin_graph_node node) {
    if (node.type == KIN_LANE_MASK && node.op != KIN_OP_CHOOSE && node.op < KIN_OP_EXIT) builder->test_count++;
    if (builder->count == builder->capacity || builder->test_count > MAX_TESTS) builder->full = true;
    if (builder->full) return KIN_NODE_FALSE;
    builder->nodes[builder->count] = node;
    return builder->count++;
}

static bool nodes_equal(const kin_graph_node *a, const kin_graph_node *b) {
    return a->op == b->op && a->type == b->type && a->value.integer == b->value.integer &&
           a->place.type == b->place.type && a->place.offset == b->place.offset &&
           memcmp(a->operands, b->operands, sizeof a->operands) == 0;
}

static kin_node *index_entry(const kin_vector_builder *builder, const kin_graph_node *wanted) {
    uint64_t operands = (uint64_t)wanted->operands[0] << 40 ^ (uint64_t)wanted->operands[1] << 20 ^ wanted->operands[2];
    uint64_t place = (uint64_t)wanted->place.type << 40 ^ (uint64_t)wanted->place.offset << 8 ^ wanted->op;
    for (uint32_t at = kin_graph_hash(kin_graph_hash(operands, place), (uint64_t)wanted->value.integer);; at++) {
        kin_node *entry = &builder->index[at & (2 * builder->capacity - 1)];
        if (!*entry || nodes_equal(&builder->nodes[*entry], wanted)) return entry;
    }
}

kin_node kin_graph_find(const kin_vector_builder *builder, const kin_graph_node *wanted) {
    return *index_entry(builder, wanted);
}

kin_node kin_graph_intern(kin_vector_builder *builder, kin_graph_node wanted) {
    if (builder->full) return KIN_NODE_FALSE;
    builder->requests++;
    bool is_cheap =
        wanted.uniform || wanted.op == KIN_OP_CHOOSE || kin_graph_is_in_place(&wanted) || wanted.op == KIN_OP_EXIT;
    kin_node *entry = index_entry(builder, &wanted);
    if (!*entry) {
        wanted.when = is_cheap ? KIN_NODE_TRUE : builder->within;
        return *entry = kin_graph_append(builder, wanted);
    }
    kin_node node = *entry;
    if (!is_cheap) builder->nodes[node].when = kin_vector_or(builder, builder->nodes[node].when, builder->within);
    return node;
}

static kin_node constant(kin_vector_builder *builder, kin_lane_type type, kin_lane_value value) {
    if (type == KIN_LANE_MASK) return value.integer ? KIN_NODE_TRUE : KIN_NODE_FALSE;
    bool exact = type == KIN_LANE_I64 && value.integer >= -EXACT_LIMIT && value.integer <= EXACT_LIMIT;
    return kin_graph_intern(builder, (kin_graph_node){.op = KIN_OP_CONSTANT,
                                                      .type = (uint8_t)type,
                                                      .uniform = true,
                                                      .constant = true,
                                                      .exact = exact,
                                                      .value = value,
                                                      .sample = value});
}

kin_node kin_vector_real(kin_vector_builder *builder, double value) {
    return constant(builder, KIN_LANE_F64, (kin_lane_value){.real = value});
}

kin_node kin_vector_integer(kin_vector_builder *builder, int64_t value) {
    return constant(builder, KIN_LANE_I64, (kin_lane_value){.integer = value});
}

kin_node kin_vector_input(kin_vector_builder *builder, uint32_t index, kin_lane_type type, kin_lane_value sample,
                          bool exact) {
    return kin_graph_intern(builder, (kin_graph_node){.op = KIN_OP_INPUT,
                                                      .type = (uint8_t)type,
                                                      .uniform = true,
                                                      .exact = exact,
                                                      .value.integer = index,
                                                      .sample = sample});
}

/*
 * Returns a uniform node's current value, by running the operation's own kernel on its operands' current values (their
 * `sample`). A constant that is folded here is therefore exactly what running the program would give.
 */
static kin_lane_value evaluate(const kin_vector_builder *builder, const kin_graph_node *node) {
    union {
        double reals[KIN_GROUP_LANES];
        float floats[KIN_GROUP_LANES];
        int64_t integers[KIN_GROUP_LANES];
        kin_mask mask;
    } groups[3];
    memset(groups, 0, sizeof groups);
    for (int i = 0; i < 2; i++)
        groups[i].integers[0] = builder->nodes[node->operands[i]].sample.integer;
    kin_kernel_call call = {.out = &groups[2], .operands = {&groups[0], &groups[1]}, .groups = 1, .needed = {{1}}};
    kin_kernels_call(kin_vector_kernels_portable, node->op, node->type == KIN_LANE_F32 ? KIN_FORM_OUT : 0, &call);
    if (node->type == KIN_LANE_F32) return (kin_lane_value){.real = groups[2].floats[0]};
    if (node->type == KIN_LANE_MASK) return (kin_lane_value){.integer = (int64_t)(groups[2].mask.words[0] & 1)};
    return (kin_lane_value){.integer = groups[2].integers[0]};
}

static kin_node compute(kin_vector_builder *builder, kin_graph_node node) {
    node.uniform = node.constant = true;
    for (int i = 0; i < 3; i++) {
        node.uniform &= builder->nodes[node.operands[i]].uniform;
        node.constant &= builder->nodes[node.operands[i]].constant;
    }
    if (node.uniform && (node.op == KIN_OP_SELECT || node.op == KIN_OP_INT_SELECT))
        node.sample = builder->nodes[node.operands[builder->nodes[node.operands[2]].sample.integer ? 0 : 1]].sample;
    else if (node.uniform)
        node.sample = evaluate(builder, &node);
    return node.constant ? constant(builder, node.type, node.sample) : kin_graph_intern(builder, node);
}

kin_node kin_graph_widen(kin_vector_builder *builder, kin_node node) {
    if (builder->nodes[node].type != KIN_LANE_F32) return node;
    return compute(builder, (kin_graph_node){.op = KIN_OP_WIDEN, .type = KIN_LANE_F64, .operands = {node}});
}

kin_node kin_graph_narrow(kin_vector_builder *builder, uint32_t op, kin_node node) {
    return compute(builder, (kin_graph_node){.op = (uint8_t)op, .type = KIN_LANE_F32, .operands = {node}});
}

static bool is_natural_constant(const kin_graph_node *node) {
    return node->constant && node->exact && node->sample.integer >= 0;
}

static bool stays_exact(kin_vector_op op, const kin_graph_node *a, const kin_graph_node *b) {
    if (op == KIN_OP_INT_AND) return is_natural_constant(a) || is_natural_constant(b);
    if (op == KIN_OP_INT_MODULO || op == KIN_OP_INT_REMAINDER) return b->exact;
    return op == KIN_OP_INT_WRAP32 || (op == KIN_OP_INT_DIVIDE && a->exact);
}

kin_node kin_vector_apply(kin_vector_builder *builder, kin_vector_op op, kin_node a, kin_node b) {
    if (builder->full) return KIN_NODE_FALSE;
    if (signatures[op].arity == 1) b = KIN_NODE_FALSE;
    const kin_graph_node *first = &builder->nodes[a], *second = &builder->nodes[b];

    if (op == KIN_OP_NARROW && first->type == KIN_LANE_F32) return a;
    if (op == KIN_OP_EQUAL && a == b && first->op == KIN_OP_TO_REAL) return KIN_NODE_TRUE;
    if (op == KIN_OP_TO_INTEGER && first->op == KIN_OP_TO_REAL && builder->nodes[first->operands[0]].exact)
        return first->operands[0];
    int64_t divisor = second->sample.integer;
    if (op == KIN_OP_INT_MODULO && second->constant && divisor > 0 && (divisor & (divisor - 1)) == 0)
        return kin_vector_apply(builder, KIN_OP_INT_AND, a, kin_vector_integer(builder, divisor - 1));

    kin_graph_node node = {.op = (uint8_t)op, .type = signatures[op].result, .exact = stays_exact(op, first, second)};
    if (op == KIN_OP_NEGATE || op == KIN_OP_ABS) node.type = first->type;
    /* Only the kernels of the operations up to KIN_OP_EQUAL accept F32 operands. The others need them widened first. */
    node.operands[0] = op > KIN_OP_EQUAL ? kin_graph_widen(builder, a) : a;
    node.operands[1] = op > KIN_OP_EQUAL ? kin_graph_widen(builder, b) : b;
    return compute(builder, node);
}

kin_node kin_vector_select(kin_vector_builder *builder, kin_node mask, kin_node a, kin_node b) {
    if (builder->full) return KIN_NODE_FALSE;
    const kin_graph_node *first = &builder->nodes[a], *second = &builder->nodes[b];
    if (first->type == KIN_LANE_MASK) return kin_vector_mask_choose(builder, mask, a, b);
    mask = kin_vector_simplify(builder, mask, builder->within);
    if (mask == KIN_NODE_TRUE || a == b) return a;
    if (mask == KIN_NODE_FALSE) return b;

    const kin_graph_node *test = &builder->nodes[mask];
    if (test->op == KIN_OP_CHOOSE && test->operands[1] == KIN_NODE_FALSE && test->operands[2] == KIN_NODE_TRUE)
        return kin_vector_select(builder, test->operands[0], b, a);
    if (test->op == KIN_OP_LESS && test->operands[0] == a && test->operands[1] == b)
        return kin_vector_apply(builder, KIN_OP_MIN, a, b);
    if (test->op == KIN_OP_LESS && test->operands[0] == b && test->operands[1] == a)
        return kin_vector_apply(builder, KIN_OP_MAX, a, b);
    return compute(builder, (kin_graph_node){.op = first->type == KIN_LANE_I64 ? KIN_OP_INT_SELECT : KIN_OP_SELECT,
                                             .type = first->type == second->type ? first->type : KIN_LANE_F64,
                                             .exact = first->exact && second->exact,
                                             .operands = {a, b, mask}});
}

kin_node_info kin_vector_describe(const kin_vector_builder *builder, kin_node node) {
    const kin_graph_node *found = &builder->nodes[node];
    return (kin_node_info){found->type, found->uniform, found->constant, found->exact, found->sample};
}

void kin_vector_find_inputs(kin_vector_builder *builder, kin_node node, bool *used) {
    uint32_t visit = ++builder->visit;
    builder->nodes[node].visit = visit;
    builder->requests += node / 8;
    for (; node > KIN_NODE_TRUE; node--) {
        const kin_graph_node *found = &builder->nodes[node];
        if (found->visit != visit) continue;
        if (found->op == KIN_OP_INPUT) used[found->value.integer] = true;
        for (int i = 0; i < 3; i++)
            builder->nodes[found->operands[i]].visit = visit;
    }
}
