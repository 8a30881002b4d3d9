/*
 * A program while it is being built: a graph of nodes, numbered in the order in which they are added, so that a node
 * comes after its operands. A "choice" is a KIN_OP_CHOOSE node, and a "test" is any other mask (see masks.c).
 */
#ifndef KIN_VECTOR_BUILDER_H
#define KIN_VECTOR_BUILDER_H

#include "vector/program.h"

typedef struct kin_graph_node {
    uint8_t op;
    uint8_t type;
    uint8_t fold;
    bool uniform, constant, exact;
    bool is_costly;  /* whether a KIN_OP_CHOOSE node would take several steps of its own to compute */
    uint16_t height; /* the length of the longest chain of recipes from a KIN_OP_CHOOSE node down to a test */
    kin_node operands[3];
    kin_node recipe[3]; /* for a KIN_OP_CHOOSE node, the three masks from which one step computes it */
    kin_node when;      /* the lanes in which the node is needed; for a store, those that are written */
    kin_vector_place place;
    kin_lane_value value; /* as in kin_step */
    kin_lane_value sample;
    kin_node last_write; /* a store's latest KIN_OP_WRITE node */
    uint32_t visit;      /* the number of the last search that reached this node */
    uint32_t uses;       /* while planning, the number of steps that have yet to read this node */
    uint32_t storage;    /* as in kin_step, once the node is planned */
    bool is_planned;
} kin_graph_node;

/* A remembered result of an operation on masks. */
typedef struct kin_mask_memo {
    kin_node a, b, c, result;
} kin_mask_memo;

struct kin_vector_builder {
    uint32_t capacity;
    uint32_t count;
    uint32_t test_count; /* the number of masks other than KIN_OP_CHOOSE nodes; it bounds recursion in masks.c */
    uint32_t effort;     /* the work spent on operations on masks */
    uint32_t requests;   /* the work spent on finding and adding nodes */
    uint32_t visit;
    uint32_t text_size;
    bool full;
    kin_node within;
    kin_node last_draw; /* the latest of a chain of KIN_OP_WRITE nodes, which hold the lanes' counts of draws */
    kin_graph_node *nodes;
    kin_node *index; /* a hash table of nodes, open addressed, of twice the capacity; 0 marks a free entry */
    kin_mask_memo *memos;
    char *texts;
    kin_vector_program *program; /* with room for as many steps as nodes */
};

/* Returns whether the node's lanes are read directly from the world, and so need no work and no register. */
static inline bool kin_graph_is_in_place(const kin_graph_node *node) {
    return node->op == KIN_OP_COLUMN || node->op == KIN_OP_HOLDER;
}

/* Returns the node that equals `wanted`, or 0. */
kin_node kin_graph_find(const kin_vector_builder *builder, const kin_graph_node *wanted);

/* Finds or adds a node that equals `wanted`, and records that it is needed in the lanes of `builder->within`. */
kin_node kin_graph_intern(kin_vector_builder *builder, kin_graph_node wanted);

/* Adds a node that is never shared. */
kin_node kin_graph_append(kin_vector_builder *builder, kin_graph_node node);

/* Converts an F32 node to F64. Returns any other node unchanged. */
kin_node kin_graph_widen(kin_vector_builder *builder, kin_node node);

/* Converts an F64 node to F32. `op` is KIN_OP_NARROW, KIN_OP_NARROW_DOWN or KIN_OP_NARROW_UP. */
kin_node kin_graph_narrow(kin_vector_builder *builder, uint32_t op, kin_node node);

/*
 * Returns the value of the cell that the KIN_OP_STORE node `store` writes, after the writes that have been recorded so
 * far. The result is valid in the lanes of `builder->within` (effects.c).
 */
kin_node kin_graph_read(kin_vector_builder *builder, kin_node store);

/* ---- Masks (masks.c) ---- */

/* Returns the mask that equals `yes` in the lanes of `test`, and `no` in the others. */
kin_node kin_vector_mask_choose(kin_vector_builder *builder, kin_node test, kin_node yes, kin_node no);

/* Returns the smallest mask that contains `mask` and depends only on nodes older than `limit`. */
kin_node kin_vector_mask_before(kin_vector_builder *builder, kin_node mask, kin_node limit);

static inline uint32_t kin_graph_hash(uint64_t a, uint64_t b) {
    uint64_t mixed = a * UINT64_C(0x9e3779b97f4a7c15) + b;
    return (uint32_t)(((mixed ^ mixed >> 31) * UINT64_C(0xbf58476d1ce4e5b9)) >> 32);
}

#endif
