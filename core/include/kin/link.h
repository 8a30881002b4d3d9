/*
 * Links between entities. Every call takes single links and lists alike unless it says otherwise: a single link is a
 * list of at most one. Indices count from 0, and an absent list reads as empty.
 */
#ifndef KIN_LINK_H
#define KIN_LINK_H

#include "kin/type.h"

typedef enum kin_link_flag {
    KIN_LINK_QUIET = 1, /* skip the type's own hook for this very link; observers still run */
    KIN_LINK_SWAP = 2,  /* fill the gap with the last target */
    /* Remove as an inverse does: swap unless the type is `ordered`, and take away a list that is empty afterwards. */
    KIN_LINK_TIDY = 4,
    KIN_LINK_STRICT = 8 /* kin_link_add_all: a duplicate is KIN_ERR_DUPLICATE, not skipped */
} kin_link_flag;

/*
 * Appends to a list, or replaces a single link. KIN_EXISTS if it is linked already, and KIN_ERR_DYING if either end is
 * dying. A target that is not alive is refused by a type with an inverse, and a dead one by a type with a target rule.
 */
KIN_API kin_status kin_link_add(kin_world *world, kin_entity entity, kin_type type, kin_entity target, unsigned flags);

/* Lists only: appends all the targets or none, then runs hooks. Dying ones are left out. KIN_EXISTS if none was new. */
KIN_API kin_status kin_link_add_all(kin_world *world, kin_entity entity, kin_type type, const kin_entity *targets,
                                    size_t count, unsigned flags);

/* KIN_MISSING if it is not linked. A list keeps its order and stays when empty, unless the flags say otherwise. */
KIN_API kin_status kin_link_remove(kin_world *world, kin_entity entity, kin_type type, kin_entity target,
                                   unsigned flags);

/* Lists only: removes the targets, first to last. The empty list stays. */
KIN_API kin_status kin_link_clear(kin_world *world, kin_entity entity, kin_type type);

/* Lists only: gives the list this order. KIN_ERR_ARGUMENT unless `targets` are exactly its own. */
KIN_API kin_status kin_link_reorder(kin_world *world, kin_entity entity, kin_type type, const kin_entity *targets,
                                    size_t count);

/* Lists only: sets the capacity, never below the length. It does not add the list. */
KIN_API kin_status kin_link_resize(kin_world *world, kin_entity entity, kin_type type, size_t capacity);
KIN_API size_t kin_link_capacity(const kin_world *world, kin_entity entity, kin_type type);

KIN_API size_t kin_link_count(const kin_world *world, kin_entity entity, kin_type type);

/* 0 past the end. */
KIN_API kin_entity kin_link_at(const kin_world *world, kin_entity entity, kin_type type, size_t index);

/* Whether it links to `target`, and at what index. `index` may be NULL. */
KIN_API bool kin_link_find(const kin_world *world, kin_entity entity, kin_type type, kin_entity target, size_t *index);

/* Copies up to `capacity` targets, and returns how many there are. */
KIN_API size_t kin_link_targets(const kin_world *world, kin_entity entity, kin_type type, kin_entity *targets,
                                size_t capacity);

/* An array of ids that the world allocated, outside `memory_limit`. Start it zeroed; calls reuse its memory. */
typedef struct kin_entities {
    kin_entity *ids;
    size_t count;
    size_t capacity;
} kin_entities;

KIN_API void kin_entities_free(kin_world *world, kin_entities *entities);

/* Those that link to `entity`: in the order of its inverse side if it has one, and otherwise by slot. */
KIN_API kin_status kin_link_sources(kin_world *world, kin_entity entity, kin_type type, kin_entities *sources);

/* The live entities reached from `entity`, depth first, each once, without `entity` itself. */
KIN_API kin_status kin_link_walk(kin_world *world, kin_entity entity, kin_type type, kin_entities *reached);

/*
 * Destroys `entity` and then all that it reaches through `type`, the last target first. `memory_limit` never stops it,
 * but if the allocator fails on the way, those that have died stay dead.
 */
KIN_API kin_status kin_deep_destroy(kin_world *world, kin_entity entity, kin_type type);

#endif
