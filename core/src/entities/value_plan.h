/* The values of one call, checked and in declaration order, and storing them on an entity. */
#ifndef KIN_ENTITIES_VALUE_PLAN_H
#define KIN_ENTITIES_VALUE_PLAN_H

#include "operations/operation.h"
#include "world/world_state.h"

typedef struct kin_entry {
    kin_typedef *type;
    const kin_field_info *field; /* NULL for the type as a whole */
    const void *data;
    size_t count;   /* of a buffer's records or a link type's targets */
    uint32_t order; /* of its adding, which those of one type keep */
    bool per_entity;
    bool deep;        /* objects are copied so that they share nothing */
    bool keep_others; /* as for kin_edges_assign */
} kin_entry;

enum {
    KIN_PLAN_ROOM = 16
};

/* It points into itself, and so must not be copied. */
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

/* A zeroed entry for the type; NULL if there is no memory. */
kin_entry *kin_plan_push(kin_world *world, kin_plan *plan, kin_typedef *type);

/* Checks and adds the values, and sorts the plan. Only in `bulk` may they be `per_entity`. */
kin_status kin_plan_add(kin_world *world, kin_plan *plan, const kin_value *values, size_t count, bool bulk);

/* What decides where an entity with the plan's types is placed. */
uint64_t kin_plan_signature(const kin_plan *plan);

/* Stores through edits and the journal. What neither can undo, it writes only if all else has succeeded. */
kin_status kin_plan_store(kin_world *world, const kin_plan *plan, kin_entity entity);

/* Ends the storing of an operation that began with `chunk_count` chunks: it keeps or undoes everything. */
void kin_plan_settle(kin_world *world, const kin_operation *operation, size_t chunk_count, kin_status status);

/* Whether the type comes and goes with no hook and no allocation of its own. */
static inline bool kin_is_plain(const kin_typedef *type) {
    return type->schema->is_plain && !type->store.hooked;
}

/* Whether kin_operation_begin would neither wait nor refuse. */
static inline bool kin_is_calm(const kin_world *world) {
    return !(world->layout.guard | world->layout.frozen) && world->layout.hook_depth < KIN_MAX_HOOK_DEPTH;
}

/* kin_spawn without a plan, where that is simple; otherwise it does nothing and returns 0. */
kin_entity kin_spawn_plain(kin_world *world, const kin_value *values, size_t value_count, uint32_t cluster);

static inline uint32_t kin_field_index(const kin_entry *entry) {
    return (uint32_t)(entry->field - entry->type->schema->info.record.fields);
}

#endif
