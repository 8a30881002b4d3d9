/*
 * The planner. It takes tests as early as it can, and otherwise the step that expands the rows least. The first such
 * step matters most, so it tries the alternatives for that one and compares their estimated costs.
 */
#include "query/join_plan.h"

#include "links/sources.h"
#include "query/scan.h"

#include <assert.h>
#include <math.h>

enum {
    SAMPLED_LISTS = 8,
    FEW_ROWS = 32,     /* a scan of this many entities costs less than comparing plans */
    MANY_GOALS = 24,   /* with more, comparing every first step would take too long */
    SEARCH_COST = 16,  /* of finding and sorting a row by a search, against testing one in a scan */
    SORT_COST = 6,     /* of sorting a row, in the same unit */
    GUESSED_DEPTH = 4, /* of a path that is not searched in advance */
    NO_PREFERENCE = -1
};

typedef struct planner {
    kin_join_plan *plan;
    kin_paths *paths;
    const kin_query *query;
    uint32_t goal_count;
    uint32_t first_goal; /* of the subquery that is being planned; 0 outside subqueries */
    bool may_index;
    bool avoids_expanding;
    float scanned; /* how many entities a scan is estimated to find */
} planner;

/* One way to work on a goal next. */
typedef struct choice {
    kin_join_goal *goal;
    kin_join_op op;
    bool is_backward;
    float growth; /* the rows after it for each row before it */
    float rank;   /* the lowest goes first */
    bool keeps_answers;
} choice;

static kin_typedef *type_of(const planner *self, const kin_join_step *step) {
    return (kin_typedef *)self->query->world->layout.stores[self->query->terms[step->term].type];
}

static uint32_t bit_of(kin_join_operand operand) {
    return operand.number == KIN_GIVEN ? 0 : 1U << operand.number;
}

static bool is_known(kin_join_operand operand, uint32_t filled) {
    return !(bit_of(operand) & ~filled);
}

/* ---- Goals ---- */

static void add_goal(planner *self, kin_join_op op, const kin_term *term, uint32_t count, kin_join_operand subject) {
    const uint16_t index = (uint16_t)(term - self->query->terms);
    const kin_join_operand object = {(uint16_t)(count ? kin_term_register(term) : KIN_GIVEN), index};
    const kin_join_step step = {.op = (uint8_t)op,
                                .term = index,
                                .term_count = (uint16_t)count,
                                .column = KIN_NO_COLUMN,
                                .subject = subject,
                                .object = object};
    assert(self->goal_count <= KIN_MAX_TERMS);
    self->plan->goals[self->goal_count++] = (kin_join_goal){step, -1, -1, false};
}

/* Returns the op that tests a term, or KIN_JOIN_END if the term needs no test. */
static kin_join_op test_of(const kin_term *term) {
    switch (term->op) {
    case KIN_TERM_OPTIONAL:
    case KIN_TERM_VARIABLE: return KIN_JOIN_END;
    case KIN_TERM_HAS: return KIN_JOIN_HAS;
    case KIN_TERM_TARGET:
    case KIN_TERM_EDGE:
    case KIN_TERM_EDGES: return KIN_JOIN_LINKS;
    case KIN_TERM_REACHES: return KIN_JOIN_REACHES;
    case KIN_TERM_IS: return KIN_JOIN_IS;
    case KIN_TERM_UNLESS: return KIN_JOIN_UNLESS;
    case KIN_TERM_EITHER: return KIN_JOIN_EITHER;
    case KIN_TERM_VIA: return term->optional ? KIN_JOIN_END : KIN_JOIN_VIA;
    case KIN_TERM_UP: return term->optional ? KIN_JOIN_END : KIN_JOIN_UP;
    default: return KIN_JOIN_PLAIN;
    }
}

/* `finds_holders` leaves out the tests that the steps which find the arguments' holders will make anyway. */
static void add_goals(planner *self, const kin_term *term, const kin_term *end, kin_join_operand subject,
                      bool is_outermost, bool finds_holders) {
    while (term != end) {
        const kin_term *next = kin_term_after(term);
        const kin_join_op op = test_of(term);
        if (term->op == KIN_TERM_ON) {
            const kin_join_operand x = {(uint16_t)kin_term_register(term), (uint16_t)(term - self->query->terms)};
            if (x.number == KIN_GIVEN) add_goal(self, KIN_JOIN_ALIVE, term, 0, x);
            add_goals(self, term + 1, next, x, false, finds_holders);
        } else if (term->op == KIN_TERM_GROUP) {
            add_goals(self, term + 1, next, subject, false, finds_holders);
        } else if (op != KIN_JOIN_END && !(is_outermost && kin_term_is_plain(term))) {
            while (term->op == KIN_TERM_ANY && next != end && next->op == KIN_TERM_ANY && next->group == term->group)
                next++;
            const bool comes_later = finds_holders && op >= KIN_JOIN_VIA && term->access != KIN_NO_ACCESS;
            if (!comes_later) add_goal(self, op, term, (uint32_t)(next - term), subject);
        }
        term = next;
    }
}

/* ---- Estimates ---- */

static float average_length(const kin_world *world, const kin_typedef *type) {
    if (type->store.kind == KIN_LINK) return 1;
    uint32_t total = 0, count = 0;
    for (uint32_t chunk = 0; count < SAMPLED_LISTS && (chunk = kin_bitset_next(&type->occupied, chunk)) != KIN_NONE;) {
        const uint64_t *mask = type->store.blocks[chunk]->mask;
        for (uint32_t i = 0; count < SAMPLED_LISTS && (i = kin_mask_find(mask, i, true)) < KIN_CHUNK_SLOTS; count++)
            total += kin_targets_of(type, kin_layout_entity(&world->layout, chunk * KIN_CHUNK_SLOTS + i++)).count;
        chunk++;
    }
    return count ? (float)total / (float)count : 0;
}

static float average_holders(const kin_world *world, const kin_typedef *type) {
    if (type->rules.inverse) return average_length(world, type->rules.inverse);
    const float links = (float)type->store.population * average_length(world, type);
    /* Without an index, the links may have anything from one target to one each. */
    return type->indexed ? links / (float)(type->sources.count + 1) : sqrtf(links);
}

static bool has_holders_at_hand(const kin_world *world, const kin_typedef *type, const kin_term *terms,
                                kin_join_operand object) {
    /* An inverse does not list the holders of a target that is not loaded. */
    if (type->rules.inverse)
        return object.number != KIN_GIVEN || kin_layout_alive(&world->layout, terms[object.term].target);
    return type->indexed;
}

/* Returns how many rows following the goal's link expands one row into. */
static float growth_of(planner *self, kin_join_goal *goal, bool is_backward) {
    float *growth = is_backward ? &goal->backward : &goal->forward;
    if (*growth >= 0) return *growth;
    const kin_world *world = self->query->world;
    const kin_typedef *type = type_of(self, &goal->step);
    const kin_join_operand start = is_backward ? goal->step.object : goal->step.subject;
    const bool is_exact = start.number == KIN_GIVEN && (!is_backward || type->rules.inverse || type->indexed);
    const kin_entity given = self->query->terms[start.term].target;
    if (!is_exact) {
        *growth = is_backward ? average_holders(world, type) : average_length(world, type);
        if (goal->step.op == KIN_JOIN_REACHES) *growth = GUESSED_DEPTH * fmaxf(*growth * *growth, 1);
    } else if (goal->step.op == KIN_JOIN_LINKS) {
        *growth = (float)(is_backward ? kin_holders_of(type, given) : kin_targets_of(type, given)).count;
    } else {
        const size_t count = self->paths->found.count, budget = (size_t)self->scanned / SEARCH_COST;
        const bool is_small = kin_paths_collect(self->paths, type, given, is_backward, budget);
        *growth = is_small ? (float)(self->paths->found.count - count) : (float)world->slots.alive_count + 1;
        self->paths->found.count = count;
    }
    return *growth;
}

static choice expansion(const planner *self, kin_join_goal *goal, kin_join_op op, bool is_backward, float growth) {
    return (choice){goal, op, is_backward, growth, self->avoids_expanding ? INFINITY : KIN_JOIN_END + growth, false};
}

static choice better(choice a, choice b) {
    return b.rank < a.rank ? b : a;
}

static choice test_choice(const planner *self, kin_join_goal *goal) {
    const kin_join_op op = goal->step.op;
    float kept = op == KIN_JOIN_ALIVE ? 1 : 0.5F;
    if (op == KIN_JOIN_HAS || op == KIN_JOIN_OWN) {
        const float count = op == KIN_JOIN_OWN ? self->scanned : (float)type_of(self, &goal->step)->store.population;
        kept = fmaxf(count / (float)(self->query->world->slots.alive_count + 1), 0.05F);
    }
    /* The ops are declared in the order of their costs, but following a single link is cheaper than a search. */
    return (choice){goal, op, false, kept, (float)op + kept, false};
}

/*
 * Returns whether a subquery only asks if some end of the goal's paths passes tests that are the same for every row.
 * One search can then answer for all the entities that it meets.
 */
static bool can_share_search(const planner *self, const kin_join_goal *goal, uint32_t filled) {
    if (self->first_goal == 0 || goal->step.op != KIN_JOIN_REACHES) return false;
    for (uint32_t i = self->first_goal; i < self->goal_count; i++) {
        const kin_join_goal *other = &self->plan->goals[i];
        if (other == goal || other->is_met) continue;
        const kin_term *first = self->query->terms + other->step.term;
        const kin_term *end = kin_term_has_subqueries(first) ? kin_term_after(first) : first + 1;
        if ((bit_of(other->step.subject) | kin_terms_registers(first, end, true)) & filled) return false;
        for (const kin_term *term = first; term != end; term++)
            if (term->op == KIN_TERM_REACHES) return false;
    }
    return true;
}

static choice link_choice(planner *self, kin_join_goal *goal, bool is_backward, uint32_t filled) {
    const kin_typedef *type = type_of(self, &goal->step);
    const choice none = {.rank = INFINITY};
    if (goal->step.op == KIN_JOIN_IS) return (choice){goal, KIN_JOIN_COPY, is_backward, 1, KIN_JOIN_HAS, false};
    if (is_backward && !has_holders_at_hand(self->query->world, type, self->query->terms, goal->step.object) &&
        !(self->may_index && kin_query_may_index(self->query->world, type)))
        return none;
    const kin_typedef *followed = is_backward ? type->rules.inverse : type;
    if (goal->step.op == KIN_JOIN_LINKS && followed && followed->store.kind == KIN_LINK)
        return (choice){goal, KIN_JOIN_FOLLOW, is_backward, 1, KIN_JOIN_REACHES, false};
    if (self->avoids_expanding) return none;
    if (!is_backward && can_share_search(self, goal, filled)) {
        /* Only a single end is better, since the paths to it are remembered across changes. */
        choice shared = expansion(self, goal, KIN_JOIN_FOLLOW_PATHS, false, 1.5F);
        shared.keeps_answers = true;
        return shared;
    }
    return expansion(self, goal, goal->step.op == KIN_JOIN_LINKS ? KIN_JOIN_FOLLOW_ALL : KIN_JOIN_FOLLOW_PATHS,
                     is_backward, growth_of(self, goal, is_backward));
}

/* Returns the best way to work on the goal now. Its rank is infinite if there is none. */
static choice choice_for(planner *self, kin_join_goal *goal, uint32_t filled) {
    const kin_join_step *step = &goal->step;
    const kin_term *term = self->query->terms + step->term;
    choice best = {.rank = INFINITY};
    if (goal->is_met) return best;
    const bool has_subject = is_known(step->subject, filled);
    if (step->op == KIN_JOIN_OWN)
        return has_subject ? test_choice(self, goal) : expansion(self, goal, KIN_JOIN_SCAN, false, self->scanned);
    if (step->op == KIN_JOIN_UNLESS || step->op == KIN_JOIN_EITHER) {
        const uint32_t used = kin_terms_registers(term, kin_term_after(term), true);
        return has_subject && !(used & self->plan->registers & ~filled) ? test_choice(self, goal) : best;
    }
    const bool has_object = is_known(step->object, filled);
    if (has_subject && has_object) return test_choice(self, goal);
    if (kin_term_ties(term) && has_subject != has_object) best = link_choice(self, goal, has_object, filled);
    const kin_type required = has_subject ? 0 : kin_term_required_type(term);
    if (!required) return best;
    const float holders = (float)self->query->world->layout.stores[required]->population;
    return better(best, expansion(self, goal, KIN_JOIN_HOLDERS, false, holders));
}

/* ---- Steps ---- */

static void plan_scope(planner *self, uint32_t first_goal, uint32_t filled);

static kin_join_step *add_step(planner *self, kin_join_step step) {
    kin_join_plan *plan = self->plan;
    assert(plan->step_count < KIN_MAX_JOIN_STEPS);
    step.next = (uint16_t)(plan->step_count + 1);
    plan->steps[plan->step_count] = step;
    return &plan->steps[plan->step_count++];
}

static void plan_subquery(planner *self, const kin_term *first, const kin_term *end, const kin_join_step *outer) {
    const planner saved = *self;
    const uint32_t registers = self->plan->registers;
    self->avoids_expanding = false;
    self->first_goal = self->goal_count;
    self->plan->registers |= kin_terms_registers(first, end, false);
    add_goals(self, first, end, outer->subject, false, false);
    plan_scope(self, saved.goal_count, outer->filled & registers);
    add_step(self, (kin_join_step){.op = KIN_JOIN_END});
    self->plan->registers = registers;
    *self = saved;
}

/* Subqueries that expand can be slow, and need not run again for the many rows that may share their one input. */
static void choose_to_keep_answers(const kin_join_plan *plan, kin_join_step *step) {
    bool expands = false;
    for (const kin_join_step *inner = step + 1; inner != &plan->steps[step->next]; inner++) {
        if (inner->op != KIN_JOIN_END) step->inputs |= (bit_of(inner->subject) | bit_of(inner->object)) & step->filled;
        expands |= kin_join_expands(inner->op);
    }
    step->keeps_answers = expands && step->inputs != step->filled && kin_count_bits(step->inputs) <= 1;
}

static void write_step(planner *self, const choice *chosen, uint32_t filled) {
    kin_join_step *step = add_step(self, chosen->goal->step);
    step->op = (uint8_t)chosen->op;
    step->is_backward = chosen->is_backward;
    step->filled = filled;
    step->keeps_answers = chosen->keeps_answers;
    self->plan->goes_backward |= chosen->is_backward && chosen->op != KIN_JOIN_COPY;
    self->plan->scans |= chosen->op == KIN_JOIN_SCAN;
    if (step->op != KIN_JOIN_UNLESS && step->op != KIN_JOIN_EITHER) return;
    const kin_term *term = self->query->terms + step->term, *end = kin_term_after(term);
    if (step->op == KIN_JOIN_UNLESS) plan_subquery(self, term + 1, end, step);
    for (term++; step->op == KIN_JOIN_EITHER && term != end; term = kin_term_after(term))
        plan_subquery(self, term, kin_term_after(term), step);
    step->next = (uint16_t)self->plan->step_count;
    choose_to_keep_answers(self->plan, step);
}

/*
 * Orders the goals from `first_goal` on, and returns the estimated cost. The first step to expand is that of the goal
 * numbered `preferred`, if that has one. It writes the steps only if `writes` is set.
 */
static float order_goals(planner *self, uint32_t first_goal, uint32_t filled, int preferred, bool writes) {
    kin_join_goal *goals = self->plan->goals;
    const uint32_t goal_count = self->goal_count;
    float rows = 1, cost = 0;
    bool has_expanded = false, is_sorted = true;
    for (uint32_t i = first_goal; i < goal_count; i++)
        goals[i].is_met = false;
    for (;;) {
        choice best = {.rank = INFINITY};
        for (uint32_t i = first_goal; i < goal_count; i++)
            best = better(best, choice_for(self, &goals[i], filled));
        if (!best.goal) break;
        if (kin_join_expands(best.op) && !has_expanded) {
            const choice other = preferred == NO_PREFERENCE ? best : choice_for(self, &goals[preferred], filled);
            if (other.goal) best = other;
            is_sorted = best.op == KIN_JOIN_SCAN;
            has_expanded = true;
        }
        if (writes) write_step(self, &best, filled);
        cost += rows * fmaxf(best.growth, 1);
        rows *= best.growth;
        const kin_join_step *step = &best.goal->step;
        filled |= bit_of(step->subject) | (best.op == KIN_JOIN_HOLDERS ? 0 : bit_of(step->object));
        best.goal->is_met = best.op != KIN_JOIN_HOLDERS || step->op == KIN_JOIN_HAS;
    }
    if (writes && first_goal == 0) self->plan->scans_only = is_sorted;
    return cost + (is_sorted ? 0 : rows * SORT_COST);
}

static void plan_scope(planner *self, uint32_t first_goal, uint32_t filled) {
    int preferred = NO_PREFERENCE;
    const bool finds_entity = first_goal == 0 && !(filled & 1U << KIN_THIS_REGISTER);
    if (finds_entity) preferred = 0;
    if (finds_entity && self->scanned > FEW_ROWS && self->goal_count > 1) {
        float least = order_goals(self, 0, filled, 0, false);
        const int end = self->goal_count > MANY_GOALS ? 0 : (int)self->goal_count;
        for (int goal = NO_PREFERENCE; goal < end; goal++) {
            const float cost = goal == 0 ? least : order_goals(self, 0, filled, goal, false);
            if (cost >= least) continue;
            least = cost;
            preferred = goal;
        }
    }
    order_goals(self, first_goal, filled, preferred, true);
}

static kin_join_operand subject_of(const kin_query *query, const kin_term *inner) {
    kin_join_operand subject = {KIN_THIS_REGISTER, 0};
    for (const kin_term *term = query->terms; term != inner; term++)
        if (term->op == KIN_TERM_ON && inner < kin_term_after(term))
            subject = (kin_join_operand){(uint16_t)kin_term_register(term), (uint16_t)(term - query->terms)};
    return subject;
}

static void add_holder_steps(planner *self) {
    const kin_query *query = self->query;
    for (kin_argument argument = {0}; kin_query_next_argument(query, &argument);) {
        const kin_term *term = argument.term;
        if (!argument.has_column) continue;
        const kin_join_op op = term->op == KIN_TERM_VIA  ? KIN_JOIN_VIA
                               : term->op == KIN_TERM_UP ? KIN_JOIN_UP
                               : kin_term_is_edge(term)  ? KIN_JOIN_EDGE
                                                         : KIN_JOIN_HOLDER;
        const uint16_t index = (uint16_t)(term - query->terms);
        add_step(self, (kin_join_step){.op = (uint8_t)op,
                                       .term = index,
                                       .column = (uint16_t)argument.column,
                                       .subject = subject_of(query, term),
                                       .object = {(uint16_t)kin_term_register(term), index}});
    }
}

static void plan_query(kin_join_plan *plan, kin_paths *paths, const kin_query *query, kin_plan_kind kind,
                       bool may_index) {
    const kin_term *end = query->term_count ? query->terms + query->term_count : query->terms;
    const uint32_t own = 1U << KIN_THIS_REGISTER;
    const bool finds_holders = kind != KIN_PLAN_ENTITIES && (query->traits & KIN_QUERY_COLUMNS);
    planner self = {plan, paths, query, 0, 0, may_index, kind == KIN_PLAN_SLOTS, (float)kin_scan_estimate(query)};
    plan->serial = query->serial;
    plan->kind = kind;
    plan->step_count = 0;
    plan->scans = plan->goes_backward = false;
    /* While planning, `registers` has those of the scope that is being planned, and of the scopes around it. */
    plan->registers = own | kin_query_row_registers(query);
    if (kind == KIN_PLAN_ROWS) add_goal(&self, KIN_JOIN_OWN, query->terms, 0, (kin_join_operand){0});
    add_goals(&self, query->terms, end, (kin_join_operand){0}, true, finds_holders);
    plan_scope(&self, 0, kind == KIN_PLAN_ROWS ? 0 : kind == KIN_PLAN_RECHECK ? plan->registers : own);
    if (finds_holders) add_holder_steps(&self);
    add_step(&self, (kin_join_step){.op = KIN_JOIN_END});
    plan->registers |= kin_terms_registers(query->terms, end, true);
}

static bool can_go_backward(const kin_join_plan *plan, const kin_query *query, bool builds_indexes) {
    for (uint32_t i = 0; plan->goes_backward && i < plan->step_count; i++) {
        const kin_join_step *step = &plan->steps[i];
        if (!step->is_backward || step->op == KIN_JOIN_COPY) continue;
        kin_typedef *type = (kin_typedef *)query->world->layout.stores[query->terms[step->term].type];
        if (builds_indexes && kin_query_may_index(query->world, type)) (void)kin_sources_build(query->world, type);
        if (!has_holders_at_hand(query->world, type, query->terms, step->object)) return false;
        const kin_typedef *inverse = type->rules.inverse;
        if (step->op == KIN_JOIN_FOLLOW && !(inverse && inverse->store.kind == KIN_LINK)) return false;
    }
    return true;
}

/* If a query's terms evicted each other's memos, it would search again for each batch. */
static void make_room_for_memos(kin_paths *paths, const kin_query *query) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < query->term_count; i++) {
        const kin_term *term = &query->terms[i];
        count += term->op == KIN_TERM_UP || term->op == KIN_TERM_REACHES || kin_term_has_subqueries(term);
    }
    if (count > paths->most_asked) paths->most_asked = count;
}

void kin_join_plan_make(kin_join_plan *plan, kin_paths *paths, const kin_query *query, kin_plan_kind kind,
                        bool builds_indexes) {
    make_room_for_memos(paths, query);
    paths->round++;
    plan_query(plan, paths, query, kind, true);
    if (builds_indexes && !can_go_backward(plan, query, true)) plan_query(plan, paths, query, kind, false);
    if (!builds_indexes) plan->serial = 0;
}

bool kin_join_plan_fits(const kin_join_plan *plan, const kin_query *query, kin_plan_kind kind) {
    return plan->serial == query->serial && plan->kind == kind && can_go_backward(plan, query, false);
}
