/* Turns the graph into steps: drops unused nodes, fuses nodes that are used once, and allocates the storage. */
#include <string.h>

#include "vector/builder.h"

/*
 * A register holds a value for all lanes. It is padded by one cache line, so that the same lane of different registers
 * does not map to the same cache set.
 */
enum {
    REGISTER_SIZE = KIN_VECTOR_LANES * 8 + 64,
    MAX_FREE = 64
};

typedef struct pool {
    uint32_t count;
    uint32_t free[MAX_FREE];
} pool;

typedef struct planner {
    kin_vector_builder *builder;
    kin_graph_node *nodes;
    kin_vector_program *program;
    kin_node within;    /* the mask of the latest KIN_OP_WITHIN step */
    uint32_t last_busy; /* the last step that runs even while no lane is needed */
    pool masks, registers;
} planner;

static bool is_effect(const kin_graph_node *node) {
    return node->op == KIN_OP_EXIT || node->op == KIN_OP_DRAWN || node->op == KIN_OP_FOLD || node->op == KIN_OP_STORE;
}

/*
 * Returns a node that copies `value` if `value` is read in place from a column that the program also writes, since an
 * earlier store could overwrite it before it is used. Returns any other node unchanged.
 */
static kin_node copy_if_overwritten(kin_vector_builder *builder, kin_node value) {
    const kin_graph_node *node = &builder->nodes[value];
    if (node->op != KIN_OP_COLUMN || !kin_vector_stores(builder, node->place)) return value;
    bool is_integer = node->type == KIN_LANE_I64;
    return kin_graph_intern(builder, (kin_graph_node){.op = is_integer ? KIN_OP_INT_OR : KIN_OP_WIDEN,
                                                      .type = node->type,
                                                      .operands = {value, is_integer ? value : 0}});
}

static void resolve_store_values(kin_vector_builder *builder) {
    uint32_t count = builder->count;
    /*
     * Each store's value is parked in `last_write` until all the values are known. Stores are looked up by a hash that
     * includes their operands, so setting an operand earlier would break the lookups in this loop.
     */
    for (kin_node node = 0; node < count; node++) {
        if (builder->nodes[node].op != KIN_OP_STORE) continue;
        builder->within = builder->nodes[node].when;
        kin_node value = copy_if_overwritten(builder, kin_graph_read(builder, node));
        builder->nodes[node].last_write = value;
    }
    for (kin_node node = 0; node < count; node++)
        if (builder->nodes[node].op == KIN_OP_STORE) builder->nodes[node].operands[0] = builder->nodes[node].last_write;
}

/* Returns the three nodes that a node's step reads. */
static const kin_node *sources_of(const kin_graph_node *node) {
    return node->op == KIN_OP_CHOOSE ? node->recipe : node->operands;
}

static void use_operands(kin_graph_node *nodes, kin_node user);

/*
 * Counts a use of `node`. On the first use of a KIN_OP_CHOOSE node its operands are counted too. It may be newer than
 * the node whose `when` it is, so the newest-first loop in count_uses may already have passed it.
 */
static void use(kin_graph_node *nodes, kin_node node) {
    if (nodes[node].uses++ == 0 && nodes[node].op == KIN_OP_CHOOSE) use_operands(nodes, node);
}

static void use_operands(kin_graph_node *nodes, kin_node user) {
    for (int i = 0; i < 3; i++)
        use(nodes, sources_of(&nodes[user])[i]);
    use(nodes, nodes[user].when);
}

static void count_uses(kin_vector_builder *builder) {
    kin_graph_node *nodes = builder->nodes;
    uint32_t count = builder->count;
    for (kin_node node = 0; node < count; node++)
        if (is_effect(&nodes[node])) use_operands(nodes, node);
    for (kin_node node = count - 1; node > KIN_NODE_TRUE; node--) {
        if (!nodes[node].uses || nodes[node].op == KIN_OP_CHOOSE) continue;
        nodes[node].when = kin_vector_mask_before(builder, nodes[node].when, node);
        use_operands(nodes, node);
    }
}

static bool is_used_once(const kin_graph_node *node) {
    return node->uses == 1 && !node->uniform;
}

/*
 * Returns whether a product can be merged into the addition or subtraction that uses it. An F32 product cannot, since
 * that would lose its rounding to F32.
 */
static bool is_fusable_product(const kin_graph_node *node) {
    return node->op == KIN_OP_MULTIPLY && node->type == KIN_LANE_F64 && is_used_once(node);
}

/* Drops a node that has been fused into its only user. */
static void absorb(kin_graph_node *nodes, kin_graph_node *absorbed) {
    absorbed->uses = 0;
    nodes[absorbed->when].uses--;
}

static bool can_narrow(uint32_t op) {
    return op < KIN_OP_NARROW || (op >= KIN_OP_WIDEN && op <= KIN_OP_SELECT);
}

static void fuse(kin_graph_node *nodes, kin_graph_node *node) {
    kin_graph_node *first = &nodes[node->operands[0]], *second = &nodes[node->operands[1]];
    if (node->op == KIN_OP_NARROW && is_used_once(first) && can_narrow(first->op)) {
        node->op = first->op;
        memcpy(node->operands, first->operands, sizeof node->operands);
        absorb(nodes, first);
        return;
    }
    if (node->op != KIN_OP_ADD && node->op != KIN_OP_SUBTRACT) return;
    if (!is_fusable_product(second)) {
        if (node->op != KIN_OP_ADD || !is_fusable_product(first)) return;
        node->operands[0] = node->operands[1];
        second = first;
    }
    node->op = node->op == KIN_OP_ADD ? KIN_OP_MULTIPLY_ADD : KIN_OP_MULTIPLY_SUBTRACT;
    node->operands[1] = second->operands[0];
    node->operands[2] = second->operands[1];
    absorb(nodes, second);
}

/* Returns the operation that turns a uniform F64 operand into F32 without changing the node's result, or 0. */
static uint32_t narrowing_for(const kin_graph_node *node, const kin_graph_node *uniform, int side) {
    if (node->op == KIN_OP_LESS || node->op == KIN_OP_LESS_EQUAL)
        return (node->op == KIN_OP_LESS) == (side == 1) ? KIN_OP_NARROW_UP : KIN_OP_NARROW_DOWN;
    if (node->op == KIN_OP_SELECT) return node->type == KIN_LANE_F32 ? KIN_OP_NARROW : 0;
    bool is_exact = uniform->constant && (float)uniform->sample.real == uniform->sample.real;
    bool gains = node->op == KIN_OP_EQUAL || (node->op <= KIN_OP_MAX && node->type == KIN_LANE_F32);
    return is_exact && gains ? KIN_OP_NARROW : 0;
}

/* Narrows a uniform operand where that is safe, since a kernel whose floats are all F32 needs no conversions. */
static void narrow_uniform_operand(kin_vector_builder *builder, kin_graph_node *node) {
    for (int side = 0; side < 2; side++) {
        const kin_graph_node *operand = &builder->nodes[node->operands[side]];
        if (!operand->uniform || operand->type != KIN_LANE_F64) continue;
        if (builder->nodes[node->operands[1 - side]].type != KIN_LANE_F32) continue;
        uint32_t op = narrowing_for(node, operand, side);
        if (!op) continue;
        node->operands[side] = kin_graph_narrow(builder, op, node->operands[side]);
        builder->nodes[node->operands[side]].uses++;
    }
}

static bool has_register(const kin_graph_node *node) {
    return !node->uniform && !kin_graph_is_in_place(node) && !is_effect(node);
}

static pool *pool_for(planner *p, const kin_graph_node *node) {
    return node->type == KIN_LANE_MASK ? &p->masks : &p->registers;
}

static uint32_t take_storage(planner *p, const kin_graph_node *node) {
    if (kin_graph_is_in_place(node)) return p->program->area_count++;
    if (!node->uniform && !has_register(node)) return 0;
    pool *from = pool_for(p, node);
    if (!node->uniform && from->count) return from->free[--from->count];
    uint32_t storage = p->program->storage_size;
    p->program->storage_size += node->uniform || node->type == KIN_LANE_MASK ? KIN_UNIFORM_SIZE : REGISTER_SIZE;
    return storage;
}

static void release(planner *p, kin_node id) {
    kin_graph_node *node = &p->nodes[id];
    pool *to = pool_for(p, node);
    if (has_register(node) && --node->uses == 0 && to->count < MAX_FREE) to->free[to->count++] = node->storage;
}

static void add_step(planner *p, kin_step step, bool needs_lanes) {
    kin_vector_program *program = p->program;
    if (program->step_count == p->builder->capacity) {
        p->builder->full = true;
        return;
    }
    program->steps[program->step_count] = step;
    if (!needs_lanes)
        p->last_busy = program->step_count;
    else if (p->last_busy < program->step_count)
        program->steps[p->last_busy].idle++;
    program->step_count++;
}

static kin_step step_for(planner *p, const kin_graph_node *node) {
    kin_step step = {.op = node->op,
                     .type = node->type,
                     .fold = node->fold,
                     .self = node->operands[0] == KIN_NODE_SELF,
                     .storage = node->storage,
                     .place = node->place,
                     .value = node->op == KIN_OP_EXIT || node->op == KIN_OP_INPUT ? node->sample : node->value};
    for (int i = 0; i < 3; i++) {
        const kin_graph_node *operand = &p->nodes[sources_of(node)[i]];
        if (kin_graph_is_in_place(operand))
            step.areas[i] = (uint16_t)operand->storage;
        else
            step.operands[i] = operand->storage;
        step.wrap[i] = operand->uniform ? 0 : KIN_VECTOR_LANES - 1;
        if (operand->type == KIN_LANE_F32) step.form |= 1 << i;
    }
    if (node->op == KIN_OP_INPUT) step.operands[0] = (uint32_t)node->value.integer;
    if (node->type == KIN_LANE_F32) step.form |= KIN_FORM_OUT;
    if (node->op == KIN_OP_STORE && kin_place_is_plain(&node->place)) step.op = KIN_OP_PUT;
    if (step.op == KIN_OP_GET || step.op == KIN_OP_PUT) step.form = (uint8_t)node->place.scalar;
    return step;
}

static void schedule(planner *p, kin_node id);

static void schedule_choice(planner *p, kin_node node) {
    if (p->nodes[node].op == KIN_OP_CHOOSE && !p->nodes[node].is_planned) schedule(p, node);
}

static void schedule(planner *p, kin_node id) {
    kin_graph_node *node = &p->nodes[id];
    for (int i = 0; i < 3; i++)
        schedule_choice(p, sources_of(node)[i]);
    bool needs_lanes = !node->uniform && node->op != KIN_OP_CHOOSE && !kin_graph_is_in_place(node) &&
                       node->op != KIN_OP_EXIT && node->op != KIN_OP_DRAWN && node->op != KIN_OP_FOLD;
    if (needs_lanes && node->when != p->within) {
        schedule_choice(p, node->when);
        add_step(p, (kin_step){.op = KIN_OP_WITHIN, .operands = {p->nodes[node->when].storage}}, false);
        p->within = node->when;
    }
    node->storage = take_storage(p, node);
    node->is_planned = true;
    if (node->op != KIN_OP_CONSTANT) add_step(p, step_for(p, node), needs_lanes);
    for (int i = 0; i < 3; i++)
        release(p, sources_of(node)[i]);
    release(p, node->when);
}

/* The folds of one total must be adjacent steps, so all their masks are scheduled first. */
static void schedule_folds(planner *p) {
    uint32_t count = p->builder->count;
    int64_t totals = 0;
    for (kin_node node = 0; node < count; node++) {
        if (p->nodes[node].op != KIN_OP_FOLD) continue;
        schedule_choice(p, p->nodes[node].operands[1]);
        if (p->nodes[node].value.integer >= totals) totals = p->nodes[node].value.integer + 1;
    }
    for (int64_t total = 0; total < totals; total++)
        for (kin_node node = 0; node < count; node++)
            if (p->nodes[node].op == KIN_OP_FOLD && p->nodes[node].value.integer == total) schedule(p, node);
}

size_t kin_vector_plan(kin_vector_builder *builder) {
    if (!builder->full) resolve_store_values(builder);
    if (!builder->full) count_uses(builder);
    if (builder->full) return 0;
    kin_graph_node *nodes = builder->nodes;
    uint32_t count = builder->count;
    for (kin_node node = 0; node < count; node++)
        if (nodes[node].uses && !nodes[node].uniform) fuse(nodes, &nodes[node]);
    for (kin_node node = 0; node < count; node++)
        if (nodes[node].uses && !nodes[node].uniform) narrow_uniform_operand(builder, &nodes[node]);
    if (builder->full) return 0;
    count = builder->count;

    planner p = {.builder = builder,
                 .nodes = nodes,
                 .program = builder->program,
                 .within = KIN_NODE_TRUE,
                 .last_busy = UINT32_MAX};
    *p.program = (kin_vector_program){.area_count = 1};
    for (kin_node node = 0; node < count; node++)
        if (node <= KIN_NODE_TRUE || (nodes[node].op == KIN_OP_CONSTANT && nodes[node].uses)) schedule(&p, node);
    p.program->constants_size = p.program->storage_size;
    for (kin_node node = 0; node < count; node++)
        if (nodes[node].uniform && nodes[node].uses && !nodes[node].is_planned) schedule(&p, node);
    p.program->uniform_count = p.program->step_count;
    for (kin_node node = 0; node < count; node++) {
        bool is_value = nodes[node].uses && !nodes[node].uniform && nodes[node].op != KIN_OP_CHOOSE;
        if (is_value || nodes[node].op == KIN_OP_EXIT) schedule(&p, node);
    }
    p.program->first_effect = p.program->step_count;
    schedule_folds(&p);
    for (kin_node node = 0; node < count; node++)
        if (nodes[node].op == KIN_OP_STORE || nodes[node].op == KIN_OP_DRAWN) schedule(&p, node);
    if (builder->full) return 0;
    return sizeof *p.program + p.program->step_count * sizeof(kin_step) + p.program->constants_size +
           builder->text_size;
}

void kin_vector_find_planned_inputs(const kin_vector_builder *builder, bool *used) {
    const kin_vector_program *program = builder->program;
    for (const kin_step *step = program->steps; step < program->steps + program->uniform_count; step++)
        if (step->op == KIN_OP_INPUT) used[step->operands[0]] = true;
}

void kin_vector_renumber_inputs(kin_vector_builder *builder, const uint32_t *indices) {
    kin_vector_program *program = builder->program;
    for (kin_step *step = program->steps; step < program->steps + program->uniform_count; step++)
        if (step->op == KIN_OP_INPUT) step->operands[0] = indices[step->operands[0]];
}

const kin_vector_program *kin_vector_emit(const kin_vector_builder *builder, void *memory) {
    const size_t size = sizeof(kin_vector_program) + builder->program->step_count * sizeof(kin_step);
    char *constants = (char *)memcpy(memory, builder->program, size) + size;
    for (const kin_graph_node *node = builder->nodes; node < builder->nodes + builder->count; node++)
        if (node->op == KIN_OP_CONSTANT && node->is_planned)
            kin_vector_spread(constants + node->storage, node->type, node->value);
    memcpy(constants + builder->program->constants_size, builder->texts, builder->text_size);
    return memory;
}
