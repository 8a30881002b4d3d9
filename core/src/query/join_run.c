/*
 * Runs a plan over batches of partial rows. A step that expands fills a new batch, and runs the rest of the plan on it
 * each time that it is full. So the depth of the recursion is bounded by the number of variables and of nested terms.
 */
#include "query/join_run.h"

#include "kin/unstable/monitor.h"
#include "kin/unstable/platform.h"
#include "query/join_steps.h"
#include "query/scan.h"

#include <assert.h>
#include <string.h>

enum {
    PAGE_SIZE_IN_BYTES = KIN_CHUNK_SLOTS * sizeof(kin_entity),
    SHORT_LIST = 16 /* a list of this length is followed without looking for a shorter one */
};

static void free_joins(kin_world *world, void *state) {
    kin_joins *joins = state;
    kin_paths_free(&joins->paths);
    for (size_t i = 0; i < joins->pages.count; i++)
        kin_scratch_resize(world, joins->pages.items[i], PAGE_SIZE_IN_BYTES, 0);
    KIN_SCRATCH_RELEASE(world, joins->pages);
    KIN_SCRATCH_RELEASE(world, joins->holders);
    KIN_SCRATCH_RELEASE(world, joins->rows);
    KIN_SCRATCH_RELEASE(world, joins->order);
    KIN_SCRATCH_RELEASE(world, joins->spare_order);
    kin_scratch_resize(world, joins, sizeof *joins, 0);
}

kin_joins *kin_joins_of(kin_world *world) {
    kin_joins *joins = world->parts[KIN_PART_JOINS].state;
    if (joins) return joins;
    joins = kin_scratch_resize(world, NULL, 0, sizeof *joins);
    if (!joins) {
        world->query_failure = KIN_ERR_NOMEM;
        return NULL;
    }
    memset(joins, 0, sizeof *joins);
    joins->paths.world = world;
    world->parts[KIN_PART_JOINS] = (kin_part){.state = joins, .free = free_joins};
    return joins;
}

typedef struct runner {
    kin_joins *joins;
    const kin_query *query;
    kin_status status;
    uint64_t matched_at; /* in a recheck, the epoch at which the rows matched; otherwise 0 */
} runner;

static bool has_failed(const runner *self) {
    return self->status != KIN_OK || self->joins->paths.has_failed;
}

/* Records the outcome for kin_query_failure. Returns whether the run succeeded. */
static bool finish(const runner *self) {
    const bool failed = has_failed(self);
    if (failed) self->query->world->query_failure = self->status != KIN_OK ? self->status : KIN_ERR_NOMEM;
    self->joins->paths.round += failed;
    self->joins->paths.has_failed = false;
    self->joins->pages_in_use = 0;
    return !failed;
}

/* ---- Batches ---- */

static kin_entity *take_page(runner *self) {
    kin_joins *joins = self->joins;
    if (joins->pages_in_use == joins->pages.count) {
        kin_world *world = self->query->world;
        const bool has_room = KIN_SCRATCH_RESERVE(world, joins->pages, 1);
        kin_entity *page = has_room ? kin_scratch_resize(world, NULL, 0, PAGE_SIZE_IN_BYTES) : NULL;
        if (!page) {
            self->status = KIN_ERR_NOMEM;
            return NULL;
        }
        joins->pages.items[joins->pages.count++] = page;
    }
    return joins->pages.items[joins->pages_in_use++];
}

/* Makes an empty batch. It has a column for each of the plan's registers, and shares the holders of `outer`. */
static bool open_batch(runner *self, kin_join_batch *batch, const kin_join_batch *outer) {
    *batch = (kin_join_batch){.holders = outer->holders, .stride = outer->stride};
    for (uint32_t rest = self->joins->plan.registers; rest; rest &= rest - 1)
        batch->registers[kin_lowest_bit(rest)] = take_page(self);
    batch->selection = (uint16_t *)(void *)take_page(self);
    if (has_failed(self)) return false;
    batch->origins = batch->selection + KIN_CHUNK_SLOTS;
    return true;
}

static inline uint32_t origin_of(const kin_join_batch *batch, uint32_t row) {
    return batch->origins ? batch->origins[row] : row;
}

/* Adds to `to` a copy of the filled registers of a row of `from`, and returns the new row. */
static inline uint32_t add_row(kin_join_batch *to, const kin_join_batch *from, uint32_t row, uint32_t filled,
                               uint32_t origin) {
    const uint32_t added = to->count++;
    for (; filled; filled &= filled - 1)
        to->registers[kin_lowest_bit(filled)][added] = from->registers[kin_lowest_bit(filled)][row];
    to->selection[added] = (uint16_t)added;
    to->origins[added] = (uint16_t)origin;
    return added;
}

/*
 * Runs the steps from `step` to the next KIN_JOIN_END. The rows that get there are marked in `found` by their origins
 * or, if that is NULL, are added to `joins->rows`. The rows of a batch without origins stay in its selection instead.
 */
static void run_steps(runner *self, const kin_join_step *step, kin_join_batch *batch, uint64_t *found);

/* ---- Expanding ---- */

typedef struct expander {
    runner *runner;
    const kin_join_step *step;
    const kin_join_batch *source;
    uint64_t *found;
    uint32_t row;    /* of `source` */
    uint32_t target; /* the register that is filled */
    kin_join_batch batch;
} expander;

static void flush(expander *self) {
    run_steps(self->runner, &self->runner->joins->plan.steps[self->step->next], &self->batch, self->found);
    self->batch.count = 0;
}

/* Returns whether the source row needs no more rows, since it is only asked whether it has one. */
static bool is_settled(const expander *self) {
    return has_failed(self->runner) || (self->found && kin_bit(self->found, origin_of(self->source, self->row)));
}

/* Adds a row in which the target register is `entity`. Returns whether the source row needs more rows. */
static inline bool offer(expander *self, kin_entity entity) {
    const uint32_t added =
        add_row(&self->batch, self->source, self->row, self->step->filled, origin_of(self->source, self->row));
    self->batch.registers[self->target][added] = entity;
    if (self->batch.count < KIN_CHUNK_SLOTS) return true;
    flush(self);
    return !is_settled(self);
}

static void offer_matches(expander *self, const kin_query *query) {
    kin_scan scan;
    kin_span span;
    for (kin_scan_start(&scan, query); kin_scan_next_plain(&scan, &span);) {
        for (uint32_t word = 0, slot = span.chunk * KIN_CHUNK_SLOTS; word < KIN_CHUNK_WORDS; word++, slot += 64) {
            for (uint64_t bits = span.mask[word]; bits; bits &= bits - 1)
                if (!offer(self, kin_layout_entity(&query->world->layout, slot + kin_lowest_bit(bits)))) return;
        }
    }
}

static void offer_holders(expander *self, const kin_world *world, const kin_typedef *type) {
    for (uint32_t chunk = 0; (chunk = kin_bitset_next(&type->occupied, chunk)) != KIN_NONE; chunk++) {
        const uint64_t *mask = type->store.blocks[chunk]->mask;
        for (uint32_t i = 0; (i = kin_mask_find(mask, i, true)) < KIN_CHUNK_SLOTS; i++)
            if (!offer(self, kin_layout_entity(&world->layout, chunk * KIN_CHUNK_SLOTS + i))) return;
    }
}

static void offer_targets(expander *self, const kin_layout *layout, kin_targets targets) {
    const bool may_be_absent = self->target == KIN_EDGES_REGISTER;
    for (uint32_t i = 0; i < targets.end; i++) {
        const kin_entity target = targets.items[i];
        if ((may_be_absent ? target != 0 : kin_layout_alive(layout, target)) && !offer(self, target)) return;
    }
}

static kin_entity value_in_row(const expander *self, kin_join_operand operand) {
    const kin_join_values values = kin_join_values_of(self->runner->query, self->source, operand);
    return values.items[self->row & values.wrap];
}

static const kin_typedef *link_of(const kin_query *query, const kin_join_step *step) {
    return (const kin_typedef *)query->world->layout.stores[query->terms[step->term].type];
}

/* Returns the shortest of `targets` and the lists that the next tests require the target register to be in. */
static kin_targets shortest_list(const expander *self, kin_targets targets) {
    const kin_query *query = self->runner->query;
    const kin_join_step *steps = self->runner->joins->plan.steps;
    for (const kin_join_step *test = &steps[self->step->next]; test->op <= KIN_JOIN_LINKS; test = &steps[test->next]) {
        const bool is_backward = test->subject.number == self->target;
        if (test->op != KIN_JOIN_LINKS || is_backward == (test->object.number == self->target)) continue;
        const kin_typedef *link = link_of(query, test);
        const kin_entity start = value_in_row(self, is_backward ? test->object : test->subject);
        if (!kin_layout_alive(&query->world->layout, start) || (is_backward && !link->rules.inverse && !link->indexed))
            continue;
        const kin_targets other = is_backward ? kin_holders_of(link, start) : kin_targets_of(link, start);
        if (other.count < targets.count) targets = other;
    }
    return targets;
}

/*
 * Follows a link from `start`. If a test then wants the result to be in a shorter list, it goes through that one
 * instead. Otherwise a query for mutual friends would go through a popular entity's whole list for each of its friends.
 */
static void offer_linked(expander *self, const kin_typedef *link, kin_entity start) {
    const kin_layout *layout = &self->runner->query->world->layout;
    const bool is_backward = self->step->is_backward;
    const kin_targets own = is_backward ? kin_holders_of(link, start) : kin_targets_of(link, start);
    const bool may_swap = own.count > SHORT_LIST && self->target != KIN_EDGES_REGISTER;
    const kin_targets shortest = may_swap ? shortest_list(self, own) : own;
    if (shortest.count == own.count) {
        offer_targets(self, layout, own);
        return;
    }
    for (uint32_t i = 0; i < shortest.end; i++) {
        const kin_entity other = shortest.items[i];
        if (!kin_layout_alive(layout, other)) continue;
        const bool is_linked = is_backward ? kin_side_exists(link, other, start) : kin_side_exists(link, start, other);
        if (is_linked && !offer(self, other)) return;
    }
}

static void offer_path_ends(expander *self, const kin_typedef *link, kin_entity start) {
    kin_paths *paths = &self->runner->joins->paths;
    const size_t first = paths->found.count;
    if (kin_paths_collect(paths, link, start, self->step->is_backward, SIZE_MAX)) {
        for (size_t i = first, end = paths->found.count; i < end && offer(self, paths->found.items[i]);)
            i++;
    }
    paths->found.count = first;
}

static bool passes_the_rest(void *context, kin_entity end) {
    expander *self = context;
    uint64_t found[KIN_CHUNK_WORDS] = {0};
    self->batch.registers[self->target][add_row(&self->batch, self->source, self->row, self->step->filled, 0)] = end;
    run_steps(self->runner, &self->runner->joins->plan.steps[self->step->next], &self->batch, found);
    self->batch.count = 0;
    return found[0] != 0;
}

/* Marks the row as found if some end of a path passes the rest of its subquery, which is about that end alone. */
static void search_for_path_end(expander *self, const kin_typedef *link, kin_entity start) {
    kin_paths *paths = &self->runner->joins->paths;
    kin_path_memo *memo = kin_paths_memo(paths, (kin_path_question){link, .subquery = self->step->term + 1U}, false);
    if (kin_layout_alive(&paths->world->layout, start) &&
        kin_paths_reach_passing(paths, memo, start, passes_the_rest, self))
        kin_set_bit(self->found, origin_of(self->source, self->row));
}

static void expand_row(expander *self) {
    const kin_query *query = self->runner->query;
    const kin_join_step *step = self->step;
    const kin_layout *layout = &query->world->layout;
    if (step->op == KIN_JOIN_SCAN) {
        offer_matches(self, query);
        return;
    }
    const kin_term *term = &query->terms[step->term];
    if (step->op == KIN_JOIN_HOLDERS) {
        offer_holders(self, query->world, (const kin_typedef *)layout->stores[kin_term_required_type(term)]);
        return;
    }
    const kin_typedef *link = link_of(query, step);
    const kin_entity start = value_in_row(self, step->is_backward ? step->object : step->subject);
    if (step->keeps_answers)
        search_for_path_end(self, link, start);
    else if (step->op == KIN_JOIN_FOLLOW_PATHS)
        offer_path_ends(self, link, start);
    else
        offer_linked(self, link, start);
}

static void expand(runner *self, const kin_join_step *step, kin_join_batch *source, uint64_t *found) {
    const bool fills_subject = step->is_backward || step->op == KIN_JOIN_SCAN || step->op == KIN_JOIN_HOLDERS;
    expander out = {self, step, source, found, .target = fills_subject ? step->subject.number : step->object.number};
    const size_t pages = self->joins->pages_in_use;
    if (open_batch(self, &out.batch, source)) {
        for (uint32_t i = 0; i < source->count; i++) {
            out.row = source->selection[i];
            if (!is_settled(&out)) expand_row(&out);
        }
        flush(&out);
    }
    self->joins->pages_in_use = pages;
    source->count = 0;
}

/* ---- Subqueries, and the end ---- */

/* Marks in `found` the rows for which one of the step's subqueries has a row. It passes over those in `skipped`. */
static void ask_subqueries(runner *self, const kin_join_step *step, const kin_join_batch *batch,
                           const uint64_t *skipped, uint64_t *found) {
    const kin_join_step *steps = self->joins->plan.steps;
    const size_t pages = self->joins->pages_in_use;
    kin_join_batch inner;
    if (!open_batch(self, &inner, batch)) return;
    for (const kin_join_step *first = step + 1; first != &steps[step->next]; first++) {
        inner.count = 0;
        for (uint32_t i = 0; i < batch->count; i++) {
            const uint32_t row = batch->selection[i];
            if (!kin_bit(found, row) && !kin_bit(skipped, row)) add_row(&inner, batch, row, step->filled, row);
        }
        run_steps(self, first, &inner, found);
        while (first->op != KIN_JOIN_END)
            first = &steps[first->next];
    }
    self->joins->pages_in_use = pages;
}

static kin_entity input_of(const kin_join_step *step, const kin_join_batch *batch, uint32_t row) {
    return step->inputs ? batch->registers[kin_lowest_bit(step->inputs)][row] : 0;
}

/* Does what ask_subqueries does, but asks only for the first row that has each input. */
static void ask_once_for_each_input(runner *self, const kin_join_step *step, const kin_join_batch *batch,
                                    uint64_t *found) {
    kin_paths *paths = &self->joins->paths;
    kin_path_memo *memo = kin_paths_memo(paths, (kin_path_question){.subquery = step->term + 1U}, false);
    uint64_t known[KIN_CHUNK_WORDS] = {0};
    for (uint32_t i = 0; i < batch->count; i++) {
        const uint32_t row = batch->selection[i];
        if (kin_paths_answer(memo, input_of(step, batch, row)) != KIN_SUBQUERY_UNKNOWN)
            kin_set_bit(known, row);
        else
            kin_paths_set_answer(paths, memo, input_of(step, batch, row), KIN_SUBQUERY_NO);
    }
    ask_subqueries(self, step, batch, known, found);
    for (uint32_t i = 0; i < batch->count; i++) {
        const uint32_t row = batch->selection[i];
        if (kin_bit(found, row)) kin_paths_set_answer(paths, memo, input_of(step, batch, row), KIN_SUBQUERY_YES);
        if (kin_paths_answer(memo, input_of(step, batch, row)) == KIN_SUBQUERY_YES) kin_set_bit(found, row);
    }
}

static void run_subqueries(runner *self, const kin_join_step *step, kin_join_batch *batch) {
    uint64_t found[KIN_CHUNK_WORDS] = {0};
    if (step->keeps_answers)
        ask_once_for_each_input(self, step, batch, found);
    else
        ask_subqueries(self, step, batch, found, found);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        const uint16_t row = batch->selection[kept] = batch->selection[i];
        kept += kin_bit(found, row) == (step->op == KIN_JOIN_EITHER);
    }
    batch->count = kept;
}

static void add_to_rows(runner *self, const kin_join_batch *batch) {
    kin_entity_array *rows = &self->joins->rows;
    const uint32_t width = kin_join_row_width(self->query);
    if (rows->count / width + batch->count > KIN_MAX_ROWS) self->status = KIN_ERR_LIMIT;
    if (!has_failed(self) && !KIN_SCRATCH_RESERVE(self->query->world, *rows, (size_t)batch->count * width))
        self->status = KIN_ERR_NOMEM;
    if (has_failed(self)) return;
    uint32_t registers = kin_query_row_registers(self->query) | 1U << KIN_THIS_REGISTER;
    for (uint32_t column = 0, holder = 0; column < width; column++, registers &= registers - 1) {
        const kin_entity *values =
            registers ? batch->registers[kin_lowest_bit(registers)] : batch->holders + holder++ * batch->stride;
        kin_entity *out = rows->items + rows->count + column;
        for (uint32_t i = 0; i < batch->count; i++)
            out[(size_t)i * width] = values[batch->selection[i]];
    }
    rows->count += (size_t)batch->count * width;
}

/* Returns whether the step tests for a path between two of a row's entities, which was there and is unchanged. */
static bool has_same_path(const runner *self, const kin_join_step *step, const kin_join_batch *batch) {
    return step->op == KIN_JOIN_REACHES && self->matched_at && !batch->origins && step->subject.number != KIN_GIVEN &&
           step->object.number != KIN_GIVEN && link_of(self->query, step)->changed_at <= self->matched_at;
}

static void run_steps(runner *self, const kin_join_step *step, kin_join_batch *batch, uint64_t *found) {
    const kin_monitor *monitor = self->query->world->monitor;
    if (monitor && monitor->join_deadline > 0 && kin_clock_seconds() > monitor->join_deadline)
        self->status = KIN_ERR_LIMIT;
    for (; step->op != KIN_JOIN_END; step = &self->joins->plan.steps[step->next]) {
        if (batch->count == 0 || has_failed(self)) return;
        self->joins->paths.work += batch->count;
        if (kin_join_expands(step->op))
            expand(self, step, batch, found);
        else if (step->op == KIN_JOIN_UNLESS || step->op == KIN_JOIN_EITHER)
            run_subqueries(self, step, batch);
        else if (!has_same_path(self, step, batch))
            kin_join_step_run(&self->joins->paths, self->query, step, batch);
    }
    if (!found && batch->count) add_to_rows(self, batch);
    for (uint32_t i = 0; found && batch->origins && i < batch->count; i++)
        kin_set_bit(found, batch->origins[batch->selection[i]]);
}

/* ---- Whole plans ---- */

static void select_rows(kin_join_batch *batch, const uint64_t *mask, const kin_layout *layout, uint32_t chunk,
                        bool is_listed) {
    uint16_t *restrict selection = batch->selection;
    kin_entity *restrict entities = batch->registers[KIN_THIS_REGISTER];
    assert(entities);
    uint32_t count = 0;
    for (uint32_t first = 0; first < KIN_CHUNK_SLOTS; first += 64) {
        const uint32_t slot = chunk * KIN_CHUNK_SLOTS + first;
        uint64_t bits = mask[first / 64];
        /* A compiler can vectorise the loops for a full word. */
        if (bits == UINT64_MAX && !is_listed) {
            for (uint32_t i = 0; i < 64; i++)
                selection[count + (size_t)i] = (uint16_t)(first + i);
            const uint32_t *restrict states = layout->states + slot;
            for (size_t i = 0; i < 64; i++)
                entities[first + i] = (kin_entity)(states[i] >> KIN_STATE_SHIFT) << KIN_SLOT_BITS | (slot + i);
            count += 64;
            continue;
        }
        for (; bits; bits &= bits - 1) {
            const uint32_t bit = kin_lowest_bit(bits);
            selection[count++] = (uint16_t)(first + bit);
            if (!is_listed) entities[first + bit] = kin_layout_entity(layout, slot + bit);
        }
    }
    batch->count = count;
}

static void use_columns(kin_join_batch *batch, const kin_query *query, const kin_join_columns *columns) {
    if (columns->entities) batch->registers[KIN_THIS_REGISTER] = columns->entities;
    batch->holders = columns->variables;
    batch->stride = columns->stride;
    for (uint32_t rest = kin_query_row_registers(query); rest; rest &= rest - 1, batch->holders += columns->stride)
        batch->registers[kin_lowest_bit(rest)] = batch->holders;
}

static void prepare_plan(kin_joins *joins, const kin_query *query, kin_plan_kind kind) {
    if (!kin_join_plan_fits(&joins->plan, query, kind))
        kin_join_plan_make(&joins->plan, &joins->paths, query, kind, true);
    /* Subqueries' answers hold until the next structural change, unless they read values, whose writes go unseen. */
    const uint64_t epoch = *query->world->layout.epoch;
    joins->paths.round += joins->narrowed_epoch != epoch || (query->traits & KIN_QUERY_JOINED_VALUES);
    joins->narrowed_epoch = epoch;
}

static void narrow(const kin_query *query, kin_plan_kind kind, uint64_t matched_at, uint32_t chunk,
                   const kin_join_columns *columns, uint64_t *mask) {
    uint64_t found[KIN_CHUNK_WORDS] = {0};
    runner self = {kin_joins_of(query->world), query, KIN_OK, matched_at};
    if (self.joins) prepare_plan(self.joins, query, kind);
    kin_join_batch batch = {0};
    uint32_t count = 0;
    if (self.joins && open_batch(&self, &batch, &(kin_join_batch){0})) {
        batch.origins = NULL;
        if (columns) use_columns(&batch, query, columns);
        select_rows(&batch, mask, &query->world->layout, chunk, columns && columns->entities);
        count = batch.count;
        run_steps(&self, self.joins->plan.steps, &batch, found);
    }
    if (!self.joins || !finish(&self)) {
        memset(mask, 0, sizeof found);
    } else if (batch.count < count) {
        for (uint32_t i = 0; i < batch.count; i++)
            kin_set_bit(found, batch.selection[i]);
        memcpy(mask, found, sizeof found);
    }
}

void kin_join_narrow(const kin_query *query, kin_plan_kind kind, uint32_t chunk, const kin_join_columns *columns,
                     uint64_t *mask) {
    narrow(query, kind, 0, chunk, columns, mask);
}

void kin_join_recheck(const kin_query *query, uint64_t matched_at, uint32_t chunk, const kin_join_columns *columns,
                      uint64_t *mask) {
    narrow(query, KIN_PLAN_RECHECK, matched_at, chunk, columns, mask);
}

bool kin_join_list_rows(kin_joins *joins, const kin_query *query) {
    runner self = {joins, query, KIN_OK, 0};
    joins->rows.count = 0;
    if (!KIN_SCRATCH_RESERVE(query->world, joins->holders, (size_t)kin_query_holder_columns(query) * KIN_CHUNK_SLOTS))
        self.status = KIN_ERR_NOMEM;
    kin_join_batch batch;
    if (open_batch(&self, &batch, &(kin_join_batch){.holders = joins->holders.items, .stride = KIN_CHUNK_SLOTS})) {
        batch.selection[0] = batch.origins[0] = 0;
        batch.count = 1;
        run_steps(&self, joins->plan.steps, &batch, NULL);
    }
    return finish(&self);
}
