/*
 * The order of systems. `before` pulls a system forward and `after` holds it back, so that the systems with neither
 * stay in declaration order.
 */
#include "systems/scheduler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct node {
    kin_system *system;
    size_t age;
    size_t urgency; /* the earliest place of itself and the systems that it is declared to be before */
    size_t blockers;
    bool placed;
} node;

typedef struct edge {
    node *first;
    node *second;
    bool pulls;
} edge;

typedef struct graph {
    KIN_ARRAY(node) nodes; /* in declaration order */
    KIN_ARRAY(edge) edges;
} graph;

static const kin_system_desc *desc_of(const node *item) {
    return &item->system->declaration->desc;
}

static int compare_places(const void *left, const void *right) {
    const node *a = left, *b = right;
    const kin_declaration *x = a->system->declaration, *y = b->system->declaration;
    if (x->group != y->group) return x->group < y->group ? -1 : 1;
    if (x->serial != y->serial) return x->serial < y->serial ? -1 : 1;
    return (a->age > b->age) - (a->age < b->age);
}

static bool add_edges(kin_world *world, graph *plan, node *owner, const char *const *names, size_t count, bool before) {
    for (size_t i = 0; i < count; i++) {
        const kin_system *named = kin_scheduler_find(world, names[i]);
        if (!named || strcmp(named->declaration->desc.phase, desc_of(owner)->phase) != 0) continue;
        node *other = plan->nodes.items;
        while (other->system != named)
            other++;
        edge added = before ? (edge){owner, other, true} : (edge){other, owner, false};
        if (!KIN_SCRATCH_PUSH(world, plan->edges, added)) return false;
        added.second->blockers++;
    }
    return true;
}

static bool build(kin_world *world, graph *plan) {
    const kin_system_array *systems = &kin_scheduler_of(world)->systems;
    for (size_t i = 0; i < systems->count; i++) {
        node added = {.system = systems->items[i], .age = i};
        if (!added.system->removed && !KIN_SCRATCH_PUSH(world, plan->nodes, added)) return false;
    }
    if (plan->nodes.count) qsort(plan->nodes.items, plan->nodes.count, sizeof(node), compare_places);
    for (size_t i = 0; i < plan->nodes.count; i++) {
        node *owner = &plan->nodes.items[i];
        const kin_system_desc *desc = desc_of(owner);
        owner->urgency = i;
        if (!add_edges(world, plan, owner, desc->before, desc->before_count, true) ||
            !add_edges(world, plan, owner, desc->after, desc->after_count, false))
            return false;
    }
    return true;
}

static void spread_urgency(graph *plan) {
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < plan->edges.count; i++) {
            const edge *rule = &plan->edges.items[i];
            if (!rule->pulls || rule->first->urgency <= rule->second->urgency) continue;
            rule->first->urgency = rule->second->urgency;
            changed = true;
        }
    }
}

/* NULL if all that are left wait for one another. `*start` skips the nodes that are known to be placed. */
static node *place_next(graph *plan, size_t *start) {
    while (plan->nodes.items[*start].placed)
        ++*start;
    node *best = NULL;
    for (size_t i = *start; i < plan->nodes.count; i++) {
        node *item = &plan->nodes.items[i];
        if (!item->placed && !item->blockers && (!best || item->urgency < best->urgency)) best = item;
        if (plan->edges.count == 0) break;
    }
    if (!best) return NULL;
    best->placed = true;
    for (size_t i = 0; i < plan->edges.count; i++)
        if (plan->edges.items[i].first == best) plan->edges.items[i].second->blockers--;
    return best;
}

static const node *blocker_of(const graph *plan, const node *blocked) {
    const edge *rule = plan->edges.items;
    while (rule->second != blocked || rule->first->placed)
        rule++;
    return rule->first;
}

static kin_status report_cycle(kin_world *world, const graph *plan, const node *stuck) {
    /* Going from blocker to blocker as many times as there are nodes must end inside a cycle. */
    for (size_t i = 0; i < plan->nodes.count; i++)
        stuck = blocker_of(plan, stuck);
    char path[KIN_ERROR_SIZE / 2] = "";
    size_t length = 0;
    const node *item = stuck;
    do {
        length += (size_t)snprintf(path + length, sizeof path - length, "'%s' after ", desc_of(item)->name);
        item = blocker_of(plan, item);
    } while (item != stuck && length < sizeof path);
    return kin_fail(world, KIN_ERR_CYCLE, "the order of systems has a cycle: %s%s'%s'", path,
                    length < sizeof path ? "" : "... ", desc_of(stuck)->name);
}

/* `order` may be NULL, and otherwise has room. */
static kin_status sort(kin_world *world, kin_system_array *order) {
    graph plan = {0};
    kin_status status = build(world, &plan) ? KIN_OK : KIN_ERR_NOMEM;
    if (status == KIN_OK) spread_urgency(&plan);
    size_t start = 0;
    for (size_t i = 0; status == KIN_OK && i < plan.nodes.count; i++) {
        const node *next = place_next(&plan, &start);
        if (!next)
            status = report_cycle(world, &plan, &plan.nodes.items[start]);
        else if (order)
            order->items[i] = next->system;
    }
    if (status == KIN_OK && order) order->count = plan.nodes.count;
    KIN_SCRATCH_RELEASE(world, plan.nodes);
    KIN_SCRATCH_RELEASE(world, plan.edges);
    return status;
}

kin_status kin_systems_check(kin_world *world) {
    return sort(world, NULL);
}

kin_status kin_scheduler_sort(kin_world *world) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    kin_status status = sort(world, &scheduler->order);
    scheduler->sorted = status == KIN_OK;
    return status;
}
