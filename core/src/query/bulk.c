/* Changing all of a query's matches. */
#include "query/scan.h"

#include "entities/destroy.h"
#include "entities/set_together.h"
#include "links/cycles.h"
#include "operations/operation.h"
#include "query/changed.h"
#include "types/type_registry.h"

typedef struct marker {
    kin_world *world;
    bool marks;
    size_t count;
} marker;

static kin_status mark_unless_dying(void *context, kin_entity entity) {
    marker *self = context;
    if (kin_status_of(self->world, entity) != KIN_OK) return KIN_OK;
    const kin_status status = self->marks ? kin_dying_mark(self->world, entity) : KIN_OK;
    self->count += status == KIN_OK;
    return status;
}

/* A query with joins needs working memory, and its matches are all found before the first is marked. */
static size_t visit_joined(const kin_query *query, kin_status *status) {
    marker self = {query->world, status != NULL, 0};
    const kin_query looking = kin_query_looking(query);
    const kin_status result = kin_query_each(status ? query : &looking, mark_unless_dying, &self);
    if (status) *status = result;
    return self.count;
}

/* Counts the matches that are not dying yet. If `status` is given, also marks them as dying, until that fails. */
static size_t visit_not_dying(const kin_query *query, kin_status *status) {
    if (query->traits) return visit_joined(query, status);
    kin_world *world = query->world;
    kin_scan scan;
    kin_span span;
    size_t count = 0;
    for (kin_scan_start(&scan, query); kin_scan_next(&scan, &span);) {
        for (uint32_t index = 0; (index = kin_mask_find(span.mask, index, true)) < KIN_CHUNK_SLOTS; index++) {
            uint32_t slot = span.chunk << KIN_CHUNK_BITS | index;
            if (world->layout.states[slot] & KIN_STATE_DYING) continue;
            if (status && (*status = kin_dying_mark(world, kin_layout_entity(&world->layout, slot))) != KIN_OK)
                return count;
            count++;
        }
    }
    return count;
}

/* The walk that has just marked the matches has also taken their changes. */
static bool was_match(const kin_query *query, kin_entity entity) {
    const uint32_t slot = kin_slot(entity);
    return kin_query_slot_matches(query, slot) &&
           kin_changed_keep_due(query, kin_slot_chunk(slot), kin_slot_index(slot) / 64, UINT64_C(1) << slot % 64);
}

/* A match is destroyed in its own right, so its before_destroy is given no cause even if a rule reached it first. */
static void clear_causes(const kin_query *query, size_t first) {
    const kin_deaths *undecided = &query->world->dying.undecided;
    for (size_t i = first; i < undecided->count; i++) {
        kin_death *death = &undecided->items[i];
        if (death->cause && was_match(query, death->entity)) *death = (kin_death){.entity = death->entity};
    }
}

/* The matches are counted before any is marked, so the count does not depend on how their deaths cascade. */
kin_status kin_query_destroy(const kin_query *query, size_t *count) {
    kin_world *world = query->world;
    if (count) *count = 0;
    kin_operation operation;
    kin_status status = kin_operation_begin(world, &operation);
    if (status != KIN_OK) return status;
    size_t destroyed = world->operation_depth == 1 ? kin_query_count(query) : visit_not_dying(query, NULL);
    size_t undecided = world->dying.undecided.count;
    if (query->traits) status = kin_query_failure(world);
    if (status == KIN_OK)
        visit_not_dying(query, &status);
    else
        destroyed = 0;
    clear_causes(query, undecided);
    if (status != KIN_OK && destroyed > 0) destroyed -= visit_not_dying(query, NULL);
    if (count) *count = destroyed;
    return kin_operation_end(world, &operation, status);
}

typedef struct change {
    kin_world *world;
    const kin_value *values;
    size_t value_count;
    kin_type removed;
    size_t count;
    bool hook_failed;
} change;

static kin_status change_one(void *context, kin_entity entity) {
    change *self = context;
    kin_status status = self->removed ? kin_remove(self->world, entity, self->removed)
                                      : kin_set(self->world, entity, self->values, self->value_count);
    if (status == KIN_EXISTS || status == KIN_MISSING || status == KIN_ERR_DYING) return KIN_OK;
    if (status != KIN_OK && status != KIN_ERR_HOOK) return status;
    self->hook_failed |= status == KIN_ERR_HOOK;
    self->count++;
    return KIN_OK;
}

static kin_status change_all(const kin_query *query, change self, size_t *count) {
    kin_status status = kin_query_each(query, change_one, &self);
    if (count) *count = self.count;
    return status == KIN_OK && self.hook_failed ? KIN_ERR_HOOK : status;
}

typedef struct edge_check {
    kin_world *world;
    const kin_typedef *type;
    kin_entity target;
} edge_check;

static kin_status check_edge(void *context, kin_entity holder) {
    const edge_check *check = context;
    return kin_cycle_check_edge(check->world, check->type, holder, check->target);
}

/*
 * Checks, before anything changes, that setting `value` on every match would close no cycle. It is enough to check each
 * new link against the existing links alone: all matches get the same targets, so if several new links form a cycle
 * together, one of them also forms a cycle without the others.
 */
static kin_status check_cycles(const kin_query *query, const kin_value *value) {
    const kin_typedef *type = value->field || !value->data ? NULL : kin_typedef_of(query->world, value->type);
    kin_status status = KIN_OK;
    if (!type || !type->rules.acyclic) return status;
    const kin_query looking = kin_query_looking(query);
    for (size_t i = 0; status == KIN_OK && i < value->size / sizeof(kin_entity); i++) {
        edge_check check = {query->world, type, ((const kin_entity *)value->data)[i]};
        if (kin_status_of(query->world, check.target) == KIN_OK) status = kin_query_each(&looking, check_edge, &check);
    }
    return status;
}

typedef struct collector {
    kin_world *world;
    kin_entity_array entities;
} collector;

static kin_status collect_unless_dying(void *context, kin_entity entity) {
    collector *self = context;
    if (kin_status_of(self->world, entity) != KIN_OK) return KIN_OK;
    return KIN_SCRATCH_PUSH(self->world, self->entities, entity) ? KIN_OK : KIN_ERR_NOMEM;
}

/* Stores the values on all the matches before any hook runs, so that a link that is refused for one changes none. */
static kin_status set_together(const kin_query *query, const kin_value *values, size_t value_count, size_t *count) {
    collector matches = {.world = query->world};
    const kin_query looking = kin_query_looking(query);
    kin_query_await_values(query);
    kin_status status = query->traits & KIN_QUERY_CHANGES ? kin_changed_prepare(query) : KIN_OK;
    if (status == KIN_OK) status = kin_query_each(&looking, collect_unless_dying, &matches);
    if (status == KIN_OK && matches.entities.count > 0)
        status = kin_set_together(query->world, matches.entities.items, matches.entities.count, values, value_count);
    const size_t changed = status == KIN_OK || status == KIN_ERR_HOOK ? matches.entities.count : 0;
    for (size_t i = 0; query->baseline && i < changed; i++)
        kin_changed_reach_entity(query, matches.entities.items[i]);
    if (count) *count = changed;
    KIN_SCRATCH_RELEASE(query->world, matches.entities);
    return status;
}

kin_status kin_query_set(const kin_query *query, const kin_value *values, size_t value_count, size_t *count) {
    if (count) *count = 0;
    if (kin_values_may_be_refused(query->world, values, value_count))
        return set_together(query, values, value_count, count);
    for (size_t i = 0; values && i < value_count; i++) {
        kin_status status = check_cycles(query, &values[i]);
        if (status != KIN_OK) return status;
    }
    return change_all(query, (change){.world = query->world, .values = values, .value_count = value_count}, count);
}

kin_status kin_query_remove(const kin_query *query, kin_type type, size_t *count) {
    if (count) *count = 0;
    if (!kin_typedef_of(query->world, type)) return kin_fail_type(query->world, type, "a type");
    return change_all(query, (change){.world = query->world, .removed = type}, count);
}
