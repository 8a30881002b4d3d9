/* Follows `before` and `after` rules, and checks that a transaction's changes create no cycle. */
#include "systems/system_rules.h"

#include "systems/frame_plan.h"

enum {
    FIRST_SEARCH_BUDGET = 8
};

kin_neighbours kin_neighbours_of(const kin_system *system, kin_direction side) {
    const kin_declaration *of = system->declaration;
    kin_direction own = side == KIN_BEFORE ? KIN_AFTER : KIN_BEFORE;
    return (kin_neighbours){of, of->rules[own], of->rules[own] + of->rule_count[own], of->name->mentions[side], true};
}

/* Returns the system that a rule names, or NULL if the rule has no effect. */
static kin_system *target_of(const kin_order_rule *rule) {
    kin_system *target = rule->target->system;
    return target && !target->removed && target->declaration->phase == rule->owner->phase ? target : NULL;
}

kin_system *kin_neighbours_next(kin_neighbours *neighbours) {
    while (neighbours->own != neighbours->own_end) {
        kin_system *target = target_of(neighbours->own++);
        if (target) return target;
    }
    neighbours->by_own_rule = false;
    while (neighbours->mention) {
        const kin_declaration *owner = neighbours->mention->owner;
        neighbours->mention = neighbours->mention->next;
        if (owner->phase == neighbours->of->phase && kin_declaration_in_force(owner)) return owner->system;
    }
    return NULL;
}

bool kin_system_has_rules(const kin_system *system) {
    const kin_declaration *declaration = system->declaration;
    for (int option = KIN_BEFORE; option <= KIN_AFTER; option++)
        for (size_t i = 0; i < declaration->rule_count[option]; i++)
            if (target_of(&declaration->rules[option][i])) return true;
    return false;
}

static bool have_same_rules(const kin_declaration *a, const kin_declaration *b) {
    for (int option = KIN_BEFORE; option <= KIN_AFTER; option++) {
        if (a->rule_count[option] != b->rule_count[option]) return false;
        for (size_t i = 0; i < a->rule_count[option]; i++)
            if (a->rules[option][i].target != b->rules[option][i].target) return false;
    }
    return a->phase == b->phase;
}

static bool has_neighbour(const kin_system *system, kin_direction side) {
    kin_neighbours neighbours = kin_neighbours_of(system, side);
    return kin_neighbours_next(&neighbours) != NULL;
}

/* The committed systems have no cycle, so a new cycle must pass through a system whose rules or phase changed. */
static bool may_close_cycle(const kin_system *system) {
    if (system->removed || (system->committed && have_same_rules(system->committed, system->declaration))) return false;
    return has_neighbour(system, KIN_BEFORE) && has_neighbour(system, KIN_AFTER);
}

typedef enum search_result {
    NO_CYCLE,
    CYCLE,
    UNDECIDED
} search_result;

/* Searches breadth first for a path from a system back to itself, following at most `budget` rules. */
static search_result search(kin_scheduler *scheduler, kin_system *start, kin_direction side, size_t budget) {
    uint64_t mark = ++scheduler->mark;
    kin_system *last = start;
    start->next_marked = NULL;
    for (const kin_system *system = start; system; system = system->next_marked) {
        kin_neighbours neighbours = kin_neighbours_of(system, side);
        for (kin_system *next; (next = kin_neighbours_next(&neighbours)) != NULL;) {
            if (next == start) return CYCLE;
            if (budget-- == 0) return UNDECIDED;
            if (next->mark == mark) continue;
            next->mark = mark;
            next->next_marked = NULL;
            last = last->next_marked = next;
        }
    }
    return NO_CYCLE;
}

/*
 * Returns whether the system is on a cycle. A full search of either its successors or its predecessors decides that, so
 * the two alternate with a doubling limit on the rules followed, and the cost depends on the smaller search.
 */
static bool is_on_cycle(kin_scheduler *scheduler, kin_system *system) {
    search_result result = UNDECIDED;
    for (size_t budget = FIRST_SEARCH_BUDGET; result == UNDECIDED; budget *= 2) {
        result = search(scheduler, system, KIN_AFTER, budget);
        if (result == UNDECIDED) result = search(scheduler, system, KIN_BEFORE, budget);
    }
    return result == CYCLE;
}

kin_status kin_systems_check(kin_world *world) {
    kin_status planned = kin_frame_plan_check(world);
    if (planned != KIN_OK) return planned;
    kin_scheduler *scheduler = kin_scheduler_of(world);
    kin_system *changed = scheduler->touched;
    if (changed && !changed->next_touched && !(may_close_cycle(changed) && is_on_cycle(scheduler, changed)))
        return KIN_OK;

    /*
     * If several systems changed, sorting each of their phases once costs less than a search from each system. If the
     * search above found a cycle, the sort writes the error message that shows it.
     */
    uint64_t mark = ++scheduler->mark;
    for (; changed; changed = changed->next_touched) {
        kin_phase *phase = changed->declaration->phase;
        if (phase->checked == mark || !may_close_cycle(changed)) continue;
        kin_status status = kin_phase_check(world, phase);
        if (status != KIN_OK) return status;
        phase->checked = mark;
    }
    return KIN_OK;
}
