/*
 * Links between entities. Every call takes single links and lists alike unless it says otherwise: a single link is a
 * list of at most one. Indices count from 0, and an absent list reads as empty.
 */
#ifndef KIN_LINK_H
#define KIN_LINK_H

#include "kin/type.h"

typedef enum kin_link_flag {
    KIN_LINK_QUIET = 1, /* skip the type's own hook for this one link; observers still run */
    KIN_LINK_SWAP = 2,  /* fill the gap with the last target */
    /*
     * Remove the target as kin does when it updates an inverse: fill the gap with the last target unless the type is
     * `ordered`, and remove the list from the entity if it becomes empty.
     */
    KIN_LINK_TIDY = 4,
    KIN_LINK_STRICT = 8,       /* kin_link_add_all: a duplicate is KIN_ERR_DUPLICATE, not skipped */
    KIN_LINK_SKIP_REFUSED = 16 /* kin_link_add_all: a target that a rule refuses is skipped, not KIN_ERR_REFUSED */
} kin_link_flag;

/*
 * Appends `target` to a list, or replaces a single link. Returns KIN_EXISTS if the link is there already, and
 * KIN_ERR_DYING if either end is dying. A type with an inverse refuses a target that is not alive, and a type whose
 * `on_target_destroyed` rule is to unlink or destroy refuses a dead target. Returns KIN_ERR_REFUSED if `max`,
 * `no_replace` or can_add refuses the link on either side, as does every other call that links.
 */
KIN_API kin_status kin_link_add(kin_world *world, kin_entity entity, kin_type type, kin_entity target, unsigned flags);

/*
 * Appends all the targets to a list, or none if it fails, and then runs hooks. Dying targets are left out. Returns
 * KIN_EXISTS if no target was new. Not for single links.
 */
KIN_API kin_status kin_link_add_all(kin_world *world, kin_entity entity, kin_type type, const kin_entity *targets,
                                    size_t count, unsigned flags);

/*
 * Removes the link to `target`. Returns KIN_MISSING if there is none. A list keeps its order, and the entity keeps an
 * empty list, unless the flags say otherwise.
 */
KIN_API kin_status kin_link_remove(kin_world *world, kin_entity entity, kin_type type, kin_entity target,
                                   unsigned flags);

/* Removes a list's targets, first to last. The entity keeps the empty list. Not for single links. */
KIN_API kin_status kin_link_clear(kin_world *world, kin_entity entity, kin_type type);

/*
 * Puts a list in the given order. Returns KIN_ERR_ARGUMENT unless `targets` names each of the list's targets once. Not
 * for single links.
 */
KIN_API kin_status kin_link_reorder(kin_world *world, kin_entity entity, kin_type type, const kin_entity *targets,
                                    size_t count);

/* Sets a list's capacity, never below its length. It does not add the list to the entity. Not for single links. */
KIN_API kin_status kin_link_resize(kin_world *world, kin_entity entity, kin_type type, size_t capacity);

/* Returns a list's capacity, or 0 for a single link. */
KIN_API size_t kin_link_capacity(const kin_world *world, kin_entity entity, kin_type type);

/* Returns the number of targets. */
KIN_API size_t kin_link_count(const kin_world *world, kin_entity entity, kin_type type);

/* Returns the target at `index`, or 0 past the end. */
KIN_API kin_entity kin_link_at(const kin_world *world, kin_entity entity, kin_type type, size_t index);

/* Returns whether the entity links to `target`. If so, it sets `*index`, unless `index` is NULL. */
KIN_API bool kin_link_find(const kin_world *world, kin_entity entity, kin_type type, kin_entity target, size_t *index);

/* Copies up to `capacity` targets into `targets`. Returns the total number of targets. */
KIN_API size_t kin_link_targets(const kin_world *world, kin_entity entity, kin_type type, kin_entity *targets,
                                size_t capacity);

/* An array of ids that the world allocates, outside `memory_limit`. Start it zeroed; calls reuse its memory. */
typedef struct kin_entities {
    kin_entity *ids;
    size_t count;
    size_t capacity;
} kin_entities;

/* Frees the array's memory and leaves it empty. */
KIN_API void kin_entities_free(kin_world *world, kin_entities *entities);

/* Lists the entities that link to `entity`, in the order of the inverse list if the type has one, or else by slot. */
KIN_API kin_status kin_link_sources(kin_world *world, kin_entity entity, kin_type type, kin_entities *sources);

/*
 * Lists the live entities that can be reached from `entity` by following links of `type`, depth first, each once, and
 * without `entity` itself.
 */
KIN_API kin_status kin_link_walk(kin_world *world, kin_entity entity, kin_type type, kin_entities *reached);

/*
 * Destroys `entity` and then every entity that it reaches through `type`, the last target first. `memory_limit` never
 * makes it fail. If the allocator fails partway, the entities that have died stay dead.
 */
KIN_API kin_status kin_deep_destroy(kin_world *world, kin_entity entity, kin_type type);

#endif
