/* Spawning, reading, changing, cloning and destroying entities. */
#ifndef KIN_ENTITY_H
#define KIN_ENTITY_H

#include "kin/type.h"

/*
 * One value to store on an entity. `data` is borrowed, and is `size` bytes of:
 *
 *     with a `field`       that field's value
 *     component, object    a whole record
 *     buffer               any number of records, which replace the existing ones
 *     link                 a kin_entity; 0 removes the link
 *     links                any number of kin_entity, which replace the existing targets
 *
 * With no `data`, the type is added with its defaults if it is absent (a single link cannot be). Several values may
 * name one type; fields that none of them gives keep their value, or take their default.
 *
 * A field of a link belongs to one of the targets in the nearest earlier value of that `type`, which may be either side
 * of an inverse pair.
 */
typedef struct kin_value {
    kin_type type; /* may be 0 if `field` is given */
    kin_field field;
    const void *data;
    size_t size;
    bool per_entity; /* for kin_spawn_many: `data` has one value for each entity; only for numbers and single links */
    uint32_t target_index; /* for a field of a link: the position of its target, from 0 */
    uint32_t nested; /* the number of the nested entity that the value belongs to (kin/prefab.h); 0 for the root */
} kin_value;

/* Creates an entity with the values, then runs hooks in declaration order. Cluster 0 is the default cluster. */
KIN_API kin_status kin_spawn(kin_world *world, const kin_value *values, size_t value_count, uint32_t cluster,
                             kin_entity *entity);

/* Creates `count` entities, as kin_spawn does. `entities` receives their ids, and may be NULL. */
KIN_API kin_status kin_spawn_many(kin_world *world, size_t count, const kin_value *values, size_t value_count,
                                  uint32_t cluster, kin_entity *entities);

/*
 * Destroys the entity, and the entities that depend on it by link rules. When this is called inside a hook, they are
 * marked as dying at once, and are dead before the outermost operation returns. Returns KIN_ERR_DYING if the entity is
 * dying already. `memory_limit` never makes it fail.
 */
KIN_API kin_status kin_destroy(kin_world *world, kin_entity entity);

/* Returns whether the entity is alive. A dying entity is still alive. */
KIN_API bool kin_alive(const kin_world *world, kin_entity entity);

/* Returns the entity's state as KIN_OK, KIN_ERR_DYING, KIN_ERR_DEAD or KIN_ERR_NOT_LOADED. */
KIN_API kin_status kin_entity_status(const kin_world *world, kin_entity entity);

/* Returns whether the entity is alive and has the type. */
KIN_API bool kin_has(const kin_world *world, kin_entity entity, kin_type type);

/*
 * Stores all the values on the entity, then runs hooks. Links to dying targets are left out. The values that a dying
 * entity has can be overwritten, but adding anything to it returns KIN_ERR_DYING.
 */
KIN_API kin_status kin_set(kin_world *world, kin_entity entity, const kin_value *values, size_t value_count);

/* Stores one field, as kin_set does. */
KIN_API kin_status kin_set_field(kin_world *world, kin_entity entity, kin_field field, const void *data, size_t size);

/* Adds the type with its defaults unless the entity has it, as kin_set does. */
KIN_API kin_status kin_add(kin_world *world, kin_entity entity, kin_type type);

/* Removes the type from the entity and runs its on_delete hooks. Returns KIN_MISSING if the entity lacks the type. */
KIN_API kin_status kin_remove(kin_world *world, kin_entity entity, kin_type type);

/* Copies a component's or object's record into `record`. The world still owns the text and objects in it. */
KIN_API kin_status kin_get(kin_world *world, kin_entity entity, kin_type type, void *record, size_t size);

/*
 * Returns a pointer to a field of a component or object, or NULL if the entity lacks the type or the field is no longer
 * declared. The pointer is valid until the entity loses the type, the type is declared again, or a job that uses the
 * type starts.
 */
KIN_API const void *kin_field_read(kin_world *world, kin_entity entity, kin_field field);

/* Returns a writable pointer, as kin_field_read does. It is NULL for strings and objects, which need kin_set. */
KIN_API void *kin_field_write(kin_world *world, kin_entity entity, kin_field field);

/* Creates a copy of the entity in the same cluster, and then stores the overrides on the copy. */
KIN_API kin_status kin_clone(kin_world *world, kin_entity entity, const kin_value *overrides, size_t override_count,
                             kin_entity *clone);

/* Copies the entity's types and values onto `other`, which keeps the types that `entity` lacks. */
KIN_API kin_status kin_copy_to(kin_world *world, kin_entity entity, kin_entity other);

/* Where an entity is stored. Chunks and indices count from 0. */
typedef struct kin_location {
    uint32_t chunk;
    uint32_t index;
    uint32_t cluster;
} kin_location;

/* Finds where the entity is stored. Returns false if it is not alive. */
KIN_API bool kin_locate(const kin_world *world, kin_entity entity, kin_location *location);

/* Returns a 32-bit form of the id, which keeps only 6 bits of its version. */
KIN_API uint32_t kin_compact(kin_entity entity);

/* Returns the live entity for which kin_compact gives `compact`, or 0. */
KIN_API kin_entity kin_expand(const kin_world *world, uint32_t compact);

#endif
