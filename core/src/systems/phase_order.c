/*
 * Sorts the phases of a frame. The built-in phases divide the frame into gaps: gap i lies just before built-in phase i,
 * and the last gap after them all. A declared phase lies in the gap that it prefers, unless a phase that must precede
 * it lies later. The phases are then taken gap by gap in declaration order, each after those that must precede it.
 */
#include "systems/frame_plan.h"

#include "kin/unstable/bits.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_GAP = 1
};

typedef enum visit {
    UNSEEN,
    OPEN, /* its predecessors are being visited */
    HAS_GAP,
    PLACED
} visit;

typedef struct node {
    kin_planned_phase *phase;
    uint64_t predecessors[KIN_MAX_PHASES / 64]; /* a bit for the index of each phase that must precede this one */
    uint8_t gap;
    uint8_t state;
} node;

typedef struct graph {
    node nodes[KIN_MAX_PHASES];   /* by the phase's index */
    node *ranked[KIN_MAX_PHASES]; /* the phases that have not been removed */
    size_t count;
    char cycle[KIN_ERROR_SIZE / 2];
    size_t cycle_length;
    const node *cycle_start; /* set while the search is returning along a cycle */
} graph;

static bool is_built_in(const node *item) {
    return item->phase->index < KIN_BUILT_IN_PHASES;
}

static void add_predecessor(node *item, uint32_t predecessor) {
    item->predecessors[predecessor / 64] |= UINT64_C(1) << predecessor % 64;
}

static void add_rules(graph *work, const kin_planned_phase *phase) {
    const kin_phase_options *options = phase->options;
    node *own = &work->nodes[phase->index];
    uint32_t gap = KIN_BUILT_IN_PHASES;
    for (size_t i = 0; options && i < options->rule_count[KIN_BEFORE] + options->rule_count[KIN_AFTER]; i++) {
        const kin_planned_phase *other = options->rules[i]->planned;
        if (!other || !kin_phase_is_planned(other)) continue;
        if (i >= options->rule_count[KIN_BEFORE]) {
            add_predecessor(own, other->index);
        } else {
            add_predecessor(&work->nodes[other->index], phase->index);
            if (other->index < gap) gap = other->index;
        }
    }
    const bool built_in = phase->index < KIN_BUILT_IN_PHASES;
    own->gap = (uint8_t)(built_in ? phase->index : gap < KIN_BUILT_IN_PHASES ? gap : DEFAULT_GAP);
    if (built_in && phase->index > 0) add_predecessor(own, phase->index - 1);
}

/* Appends a phase to the text of a cycle. The search returns from a predecessor to its successor. */
static void name_in_cycle(graph *work, const node *item) {
    if (work->cycle_length >= sizeof work->cycle) return;
    work->cycle_length += (size_t)snprintf(work->cycle + work->cycle_length, sizeof work->cycle - work->cycle_length,
                                           "%s'%s'", work->cycle_length ? " before " : "", item->phase->name->text);
}

/* Moves a phase to the last gap that its predecessors require. Returns false on a cycle. */
static bool find_gap(graph *work, node *item) {
    if (item->state == OPEN) name_in_cycle(work, work->cycle_start = item);
    if (item->state != UNSEEN) return item->state != OPEN;
    item->state = OPEN;
    for (size_t i = 0; i < work->count; i++) {
        node *earlier = work->ranked[i];
        if (!kin_bit(item->predecessors, earlier->phase->index)) continue;
        if (!find_gap(work, earlier)) {
            if (work->cycle_start) name_in_cycle(work, item);
            if (work->cycle_start == item) work->cycle_start = NULL;
            return false;
        }
        uint8_t gap = (uint8_t)(earlier->gap + is_built_in(earlier));
        if (gap > item->gap && !is_built_in(item)) item->gap = gap;
    }
    item->state = HAS_GAP;
    return true;
}

static int compare_ranks(const void *left, const void *right) {
    const node *a = *(node *const *)left, *b = *(node *const *)right;
    if (a->gap != b->gap) return a->gap < b->gap ? -1 : 1;
    if (is_built_in(a) != is_built_in(b)) return is_built_in(a) ? 1 : -1;
    if (a->phase->group != b->phase->group) return a->phase->group < b->phase->group ? -1 : 1;
    return (a->phase->serial > b->phase->serial) - (a->phase->serial < b->phase->serial);
}

static void place(graph *work, node *item, kin_planned_phases *order) {
    if (item->state == PLACED) return;
    item->state = PLACED;
    for (size_t i = 0; i < work->count; i++)
        if (kin_bit(item->predecessors, work->ranked[i]->phase->index)) place(work, work->ranked[i], order);
    order->items[order->count++] = item->phase;
}

kin_status kin_frame_plan_sort(kin_world *world, const kin_frame_plan *plan, kin_planned_phases *order) {
    graph work = {.count = 0};
    for (size_t i = 0; i < plan->phases.count; i++) {
        work.nodes[i].phase = plan->phases.items[i];
        if (!kin_phase_is_planned(plan->phases.items[i])) continue;
        work.ranked[work.count++] = &work.nodes[i];
        add_rules(&work, plan->phases.items[i]);
    }
    for (size_t i = 0; i < work.count; i++) {
        if (find_gap(&work, work.ranked[i])) continue;
        return kin_fail(world, KIN_ERR_CYCLE, "the order of phases has a cycle: %s%s", work.cycle,
                        work.cycle_length < sizeof work.cycle ? "" : "...");
    }
    if (!order) return KIN_OK;
    qsort(work.ranked, work.count, sizeof(node *), compare_ranks);
    order->count = 0;
    for (size_t i = 0; i < work.count; i++)
        place(&work, work.ranked[i], order);
    return KIN_OK;
}
