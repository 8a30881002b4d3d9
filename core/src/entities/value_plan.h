/* A plan is the values of one call, checked and sorted in declaration order, ready to be stored on an entity. */
#ifndef KIN_ENTITIES_VALUE_PLAN_H
#define KIN_ENTITIES_VALUE_PLAN_H

#include "operations/edges.h"
#include "operations/operation.h"
#include "world/world_state.h"

typedef struct kin_entry {
    kin_typedef *type;
    const kin_field_info *field; /* NULL for the type as a whole */
    const void *data;
    size_t
        count; /* the number of a buffer's records or a link type's targets; for a link's field, its target's index */
    uint32_t order; /* its position before sorting, which keeps the entries of one type in order */
    bool per_entity;
    bool deep;   /* objects are copied so that they share nothing */
    uint8_t how; /* for a link type: KIN_EDGE_KEEP_OTHERS and KIN_LINK_SKIP_REFUSED */
} kin_entry;

enum {
    KIN_PLAN_ROOM = 16
};

/* A plan points into itself, so it must not be copied. */
typedef struct kin_plan {
    kin_entry *entries;
    size_t count;
    size_t capacity;
    kin_entry room[KIN_PLAN_ROOM];
} kin_plan;

static inline void kin_plan_init(kin_plan *plan) {
    plan->entries = plan->room;
    plan->count = 0;
    plan->capacity = KIN_PLAN_ROOM;
}

void kin_plan_free(kin_world *world, kin_plan *plan);

/* Appends a zeroed entry for the type. Returns NULL if there is no memory. */
kin_entry *kin_plan_push(kin_world *world, kin_plan *plan, kin_typedef *type);

/* Checks and adds the values, and sorts the plan. Values may be `per_entity` only if `bulk` is set. */
kin_status kin_plan_add(kin_world *world, kin_plan *plan, const kin_value *values, size_t count, bool bulk);

/* Returns the signature of the plan's set of types, which selects the group of a new entity. */
uint64_t kin_plan_signature(const kin_plan *plan);

/*
 * Stores the plan on an entity through edits and the journal. Writes that cannot be undone come last, and are made only
 * if everything else succeeded.
 */
kin_status kin_plan_store(kin_world *world, const kin_plan *plan, kin_entity entity);

/* The two steps of kin_plan_store. kin_refusal_check_lists must be called between them. */
kin_status kin_plan_store_undoable(kin_world *world, const kin_plan *plan, kin_entity entity);
void kin_plan_store_rest(kin_world *world, const kin_plan *plan, kin_entity entity);

/*
 * Completes a new entity that has its values already: stores the plan's links, and writes the notes for all its hooks,
 * in declaration order. `number` picks the target of a `per_entity` link. kin_refusal_check_lists must follow.
 */
kin_status kin_plan_link_new(kin_world *world, const kin_plan *plan, kin_entity entity, size_t number);

/* Fills `count` adjacent cells with copies of one value, releasing what they owned. */
kin_status kin_column_fill(kin_world *world, const kin_field_info *field, char *cells, const void *value,
                           uint32_t count, bool deep);

/* Returns the flags with which an entry's links are assigned. */
static inline unsigned kin_entry_how(const kin_entry *entry) {
    unsigned how = entry->how & KIN_LINK_SKIP_REFUSED ? entry->how : entry->how | KIN_EDGE_MAX_LATER;
    return entry->data ? how : how | KIN_EDGE_KEEP_OTHERS;
}

/*
 * Keeps what an operation has stored if `status` is KIN_OK, and undoes it otherwise. `chunk_count` is the number of
 * chunks when the operation began.
 */
void kin_plan_keep_or_undo(kin_world *world, const kin_operation *operation, size_t chunk_count, kin_status status);

/* Returns whether adding or removing the type needs no hook, no link rule and no allocation for its values. */
static inline bool kin_is_plain(const kin_typedef *type) {
    return type->schema->is_plain && !type->store.hooked;
}

/* Returns whether kin_operation_begin would succeed without waiting. */
static inline bool kin_can_change_now(const kin_world *world) {
    return !(world->layout.guard | world->layout.frozen) && world->layout.hook_depth < KIN_MAX_HOOK_DEPTH;
}

/* Spawns an entity without a plan or an operation if that is possible. Otherwise it spawns nothing and returns 0. */
kin_entity kin_spawn_plain(kin_world *world, const kin_value *values, size_t value_count, uint32_t cluster);

static inline uint32_t kin_field_index(const kin_entry *entry) {
    return (uint32_t)(entry->field - entry->type->schema->info.record.fields);
}

#endif
