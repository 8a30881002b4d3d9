/*
 * Sorts a phase's systems. `before` moves a system earlier and `after` moves it later. Systems with neither, called
 * plain here, stay in declaration order wherever the other systems' rules allow it.
 *
 * A system's `place` is its index in declaration order. Its urgency is the lowest place among itself and the systems
 * that its `before` leads to, and a lower number is more urgent. A system is "placed" once it is in the sorted order,
 * and "ready" when all that must precede it are placed.
 *
 * This is a topological sort that always places the most urgent ready system. If that would put a plain system ahead of
 * an earlier plain one, the earlier one's predecessors are placed first, as long as any of them is ready.
 */
#include "systems/system_rules.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct node {
    kin_system *system;
    size_t urgency;  /* the lowest declaration index among this system and those that its `before` leads to */
    size_t blockers; /* how many rules make this system wait for one that is not placed yet */
    struct node *next_to_visit;
    bool plain;
    bool awaited; /* this system must precede a plain system that a later plain one would otherwise overtake */
    bool placed;
} node;

/* A binary heap of indices into `nodes`, with the lowest `urgency` first. It may still hold nodes that are `placed`. */
typedef KIN_ARRAY(size_t) queue;

typedef struct plan {
    KIN_ARRAY(node) nodes; /* in declaration order */
    queue ready;           /* the nodes with no blockers */
    queue awaited;         /* the ready nodes that are awaited and not plain */
    size_t first_plain;    /* every plain node below this index has been placed */
    size_t marked;         /* mark_awaited has run for the unplaced plain nodes below this index */
} plan;

static node *node_of(const plan *work, const kin_system *system) {
    return &work->nodes.items[system->place];
}

static bool is_more_urgent(const plan *work, size_t a, size_t b) {
    size_t x = work->nodes.items[a].urgency, y = work->nodes.items[b].urgency;
    return x != y ? x < y : a < b;
}

static void enqueue(const plan *work, queue *heap, const node *item) {
    size_t place = item->system->place, at = heap->count++;
    for (; at > 0 && is_more_urgent(work, place, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = place;
}

static void drop_first(const plan *work, queue *heap) {
    size_t last = heap->items[--heap->count], at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        if (child + 1 < heap->count && is_more_urgent(work, heap->items[child + 1], heap->items[child])) child++;
        if (!is_more_urgent(work, heap->items[child], last)) break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = last;
}

/* Returns the heap's most urgent unplaced node, or NULL if there is none. */
static node *most_urgent(const plan *work, queue *heap) {
    while (heap->count > 0 && work->nodes.items[heap->items[0]].placed)
        drop_first(work, heap);
    return heap->count > 0 ? &work->nodes.items[heap->items[0]] : NULL;
}

static int compare_places(const void *left, const void *right) {
    const kin_system *a = ((const node *)left)->system, *b = ((const node *)right)->system;
    const kin_declaration *x = a->declaration, *y = b->declaration;
    if (x->group != y->group) return x->group < y->group ? -1 : 1;
    if (x->serial != y->serial) return x->serial < y->serial ? -1 : 1;
    return (a->age > b->age) - (a->age < b->age);
}

/* Gives a node's urgency to every system whose `before` leads to it, directly or indirectly. */
static void spread_urgency(const plan *work, node *source) {
    source->next_to_visit = NULL;
    for (node *pending = source; pending;) {
        kin_neighbours earlier = kin_neighbours_of(pending->system, KIN_BEFORE);
        pending = pending->next_to_visit;
        for (const kin_system *system; (system = kin_neighbours_next(&earlier)) != NULL;) {
            node *item = node_of(work, system);
            if (earlier.by_own_rule || item->urgency <= source->urgency) continue;
            item->urgency = source->urgency;
            item->next_to_visit = pending;
            pending = item;
        }
    }
}

/* Marks every node that `source` waits for, directly or indirectly, as awaited. */
static void mark_awaited(plan *work, node *source) {
    source->next_to_visit = NULL;
    for (node *pending = source; pending;) {
        kin_neighbours earlier = kin_neighbours_of(pending->system, KIN_BEFORE);
        pending = pending->next_to_visit;
        for (const kin_system *system; (system = kin_neighbours_next(&earlier)) != NULL;) {
            node *item = node_of(work, system);
            if (item->placed || item->awaited) continue;
            item->awaited = true;
            if (!item->blockers && !item->plain) enqueue(work, &work->awaited, item);
            item->next_to_visit = pending;
            pending = item;
        }
    }
}

static bool build(kin_world *world, const kin_phase *phase, plan *work) {
    size_t room = phase->declaration_count;
    assert(room > 0); /* a phase is freed with its last declaration */
    if (!KIN_SCRATCH_RESERVE(world, work->nodes, room) || !KIN_SCRATCH_RESERVE(world, work->ready, room) ||
        !KIN_SCRATCH_RESERVE(world, work->awaited, room))
        return false;
    node *nodes = work->nodes.items;
    size_t count = 0;
    for (const kin_declaration *declaration = phase->first; declaration; declaration = declaration->next)
        if (kin_declaration_in_force(declaration)) nodes[count++] = (node){.system = declaration->system};
    work->nodes.count = count;
    if (count > 1) qsort(nodes, count, sizeof *nodes, compare_places);

    for (size_t i = 0; i < count; i++) {
        nodes[i].system->place = nodes[i].urgency = i;
        nodes[i].plain = !kin_system_has_rules(nodes[i].system);
        kin_neighbours earlier = kin_neighbours_of(nodes[i].system, KIN_BEFORE);
        while (kin_neighbours_next(&earlier))
            nodes[i].blockers++;
    }
    for (size_t i = 0; i < count; i++)
        if (nodes[i].urgency == i) spread_urgency(work, &nodes[i]);
    for (size_t i = 0; i < count; i++)
        if (!nodes[i].blockers) enqueue(work, &work->ready, &nodes[i]);
    return true;
}

/* Returns the node to place next, or NULL if the remaining nodes all wait for each other. */
static node *choose_next(plan *work) {
    node *nodes = work->nodes.items, *best = most_urgent(work, &work->ready);
    if (!best || !best->plain) return best;
    while (nodes[work->first_plain].placed || !nodes[work->first_plain].plain)
        work->first_plain++;
    if (best == &nodes[work->first_plain]) return best;

    for (; work->marked < best->system->place; work->marked++)
        if (nodes[work->marked].plain && !nodes[work->marked].placed) mark_awaited(work, &nodes[work->marked]);
    node *awaited = most_urgent(work, &work->awaited);
    return awaited ? awaited : best;
}

static void place(plan *work, node *placed) {
    placed->placed = true;
    kin_neighbours later = kin_neighbours_of(placed->system, KIN_AFTER);
    for (const kin_system *system; (system = kin_neighbours_next(&later)) != NULL;) {
        node *item = node_of(work, system);
        if (--item->blockers > 0) continue;
        enqueue(work, &work->ready, item);
        if (item->awaited && !item->plain) enqueue(work, &work->awaited, item);
    }
}

static const kin_system *blocker_of(const plan *work, const kin_system *blocked) {
    kin_neighbours earlier = kin_neighbours_of(blocked, KIN_BEFORE);
    const kin_system *system = kin_neighbours_next(&earlier);
    while (node_of(work, system)->placed)
        system = kin_neighbours_next(&earlier);
    return system;
}

static kin_status report_cycle(kin_world *world, const plan *work) {
    node *stuck = work->nodes.items;
    while (stuck->placed)
        stuck++;
    /* Follow blockers until a node repeats, which is then on a cycle. Setting `blockers` to 0 marks a visited node. */
    for (; stuck->blockers > 0; stuck = node_of(work, blocker_of(work, stuck->system)))
        stuck->blockers = 0;
    char path[KIN_ERROR_SIZE / 2] = "";
    size_t length = 0;
    const kin_system *system = stuck->system;
    do {
        length += (size_t)snprintf(path + length, sizeof path - length, "'%s' after ", system->declaration->desc.name);
        system = blocker_of(work, system);
    } while (system != stuck->system && length < sizeof path);
    return kin_fail(world, KIN_ERR_CYCLE, "the order of systems has a cycle: %s%s'%s'", path,
                    length < sizeof path ? "" : "... ", stuck->system->declaration->desc.name);
}

/* Sorts the phase into `order`, or only checks for a cycle if `order` is NULL. */
static kin_status sort(kin_world *world, const kin_phase *phase, kin_system_array *order) {
    assert(!order || order->capacity >= phase->declaration_count);
    plan work = {0};
    kin_status status = build(world, phase, &work) ? KIN_OK : KIN_ERR_NOMEM;
    for (size_t i = 0; status == KIN_OK && i < work.nodes.count; i++) {
        node *next = choose_next(&work);
        if (!next) {
            status = report_cycle(world, &work);
            break;
        }
        place(&work, next);
        if (order) order->items[i] = next->system;
    }
    if (status == KIN_OK && order) order->count = work.nodes.count;
    KIN_SCRATCH_RELEASE(world, work.nodes);
    KIN_SCRATCH_RELEASE(world, work.ready);
    KIN_SCRATCH_RELEASE(world, work.awaited);
    return status;
}

kin_status kin_phase_check(kin_world *world, const kin_phase *phase) {
    return sort(world, phase, NULL);
}

kin_status kin_phase_sort(kin_world *world, kin_phase *phase) {
    kin_status status = sort(world, phase, &phase->order);
    if (status != KIN_OK) return status;
    phase->sorted = true;
    phase->timed = NULL;
    for (size_t i = 0; i < phase->order.count && !phase->timed; i++)
        if (kin_has_timer(&phase->order.items[i]->declaration->desc)) phase->timed = phase->order.items[i];
    return KIN_OK;
}
