/* A program while it is being built: a graph of nodes, each younger than its operands. */
#ifndef KIN_VECTOR_BUILDER_H
#define KIN_VECTOR_BUILDER_H

#include "vector/program.h"

typedef struct kin_graph_node {
    uint8_t op;
    uint8_t type;
    uint8_t fold;
    bool uniform, constant, exact;
    bool is_costly;  /* a choice that would take several steps of its own to compute */
    uint16_t height; /* of a choice, over the tests that it is computed from */
    kin_node operands[3];
    kin_node recipe[3]; /* of a choice: three masks from which one step computes it */
    kin_node when;      /* the lanes in which it is needed; for a store, those that are written */
    kin_vector_place place;
    kin_lane_value value; /* as in a step */
    kin_lane_value sample;
    kin_node last_write; /* of a store */
    uint32_t visit;      /* the last search that came by */
    uint32_t uses;       /* while planning: how many steps are yet to read it */
    uint32_t storage;    /* once it is planned: as in a step */
    bool is_planned;
} kin_graph_node;

/* A remembered result of an operation on masks. */
typedef struct kin_mask_memo {
    kin_node a, b, c, result;
} kin_mask_memo;

struct kin_vector_builder {
    uint32_t capacity;
    uint32_t count;
    uint32_t test_count; /* of the masks that are not choices; it bounds the depth of recursion */
    uint32_t effort;     /* spent on masks */
    uint32_t requests;   /* for nodes */
    uint32_t visit;
    uint32_t text_size;
    bool full;
    kin_node within;
    kin_graph_node *nodes;
    kin_node *index; /* open addressing, with twice the capacity; 0 is a free place */
    kin_mask_memo *memos;
    char *texts;
    kin_vector_program *program; /* with room for as many steps as nodes */
};

/* Whether its lanes are read where they lie in the world, and so take no work and no register. */
static inline bool kin_graph_is_in_place(const kin_graph_node *node) {
    return node->op == KIN_OP_COLUMN || node->op == KIN_OP_HOLDER;
}

/* The node that equals `wanted`, or 0. */
kin_node kin_graph_find(const kin_vector_builder *builder, const kin_graph_node *wanted);

/* Finds or adds the node, and notes that it is needed in the lanes of `within`. */
kin_node kin_graph_intern(kin_vector_builder *builder, kin_graph_node wanted);

/* Adds a node that is never shared. */
kin_node kin_graph_append(kin_vector_builder *builder, kin_graph_node node);

/* A float as F64. */
kin_node kin_graph_widen(kin_vector_builder *builder, kin_node node);

/* An F64 as F32, by NARROW, NARROW_DOWN or NARROW_UP. */
kin_node kin_graph_narrow(kin_vector_builder *builder, uint32_t op, kin_node node);

/* What a store's cell holds in the lanes of `within` (effects.c). */
kin_node kin_graph_read(kin_vector_builder *builder, kin_node store);

/* ---- Masks (masks.c) ---- */

kin_node kin_vector_mask_choose(kin_vector_builder *builder, kin_node test, kin_node yes, kin_node no);

/* The smallest mask around `mask` that depends only on nodes older than `limit`. */
kin_node kin_vector_mask_before(kin_vector_builder *builder, kin_node mask, kin_node limit);

static inline uint32_t kin_graph_hash(uint64_t a, uint64_t b) {
    uint64_t mixed = a * UINT64_C(0x9e3779b97f4a7c15) + b;
    return (uint32_t)(((mixed ^ mixed >> 31) * UINT64_C(0xbf58476d1ce4e5b9)) >> 32);
}

#endif
