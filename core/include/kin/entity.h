/* Entities and what they hold. */
#ifndef KIN_ENTITY_H
#define KIN_ENTITY_H

#include "kin/type.h"

/*
 * One thing to store. `data` is borrowed, and is `size` bytes of:
 *
 *     with a `field`       that field's value
 *     component, object    a whole record
 *     buffer               any number of records, which replace its own
 *     link                 a kin_entity; 0 removes the link
 *     links                any number of kin_entity, which the list becomes
 *
 * With no `data`, the type is added with its defaults if it is absent (a single link cannot be). Several values may
 * name one type; fields that none of them gives keep their value, or take their default.
 */
typedef struct kin_value {
    kin_type type; /* may be 0 if `field` is given */
    kin_field field;
    const void *data;
    size_t size;
    bool per_entity; /* kin_spawn_many: `data` is one such value after another; for numbers and single links */
} kin_value;

/* Stores all the values, then runs hooks in declaration order. Cluster 0 is the default one. */
KIN_API kin_status kin_spawn(kin_world *world, const kin_value *values, size_t value_count, uint32_t cluster,
                             kin_entity *entity);

/* `entities` receives `count` ids, and may be NULL. */
KIN_API kin_status kin_spawn_many(kin_world *world, size_t count, const kin_value *values, size_t value_count,
                                  uint32_t cluster, kin_entity *entities);

/*
 * Destroys the entity and what its link rules take with it. Inside a hook they are dying at once, and dead before the
 * outermost call returns. KIN_ERR_DYING if that has begun already. `memory_limit` never stops it.
 */
KIN_API kin_status kin_destroy(kin_world *world, kin_entity entity);

/* A dying entity is still alive. */
KIN_API bool kin_alive(const kin_world *world, kin_entity entity);

/* KIN_OK, KIN_ERR_DYING, KIN_ERR_DEAD or KIN_ERR_NOT_LOADED. */
KIN_API kin_status kin_entity_status(const kin_world *world, kin_entity entity);

KIN_API bool kin_has(const kin_world *world, kin_entity entity, kin_type type);

/*
 * Stores all the values, then runs hooks. Links to dying targets are left out. A dying entity can have what it holds
 * written, but gains nothing: KIN_ERR_DYING.
 */
KIN_API kin_status kin_set(kin_world *world, kin_entity entity, const kin_value *values, size_t value_count);

/* kin_set for one field, and for one type with its defaults. */
KIN_API kin_status kin_set_field(kin_world *world, kin_entity entity, kin_field field, const void *data, size_t size);
KIN_API kin_status kin_add(kin_world *world, kin_entity entity, kin_type type);

/* KIN_MISSING if the entity lacks it. */
KIN_API kin_status kin_remove(kin_world *world, kin_entity entity, kin_type type);

/* Copies out the record of a component or object. Its text and objects stay the world's. */
KIN_API kin_status kin_get(kin_world *world, kin_entity entity, kin_type type, void *record, size_t size);

/*
 * A component's or object's field in place, or NULL if the entity lacks it or the field is gone. The pointer is good
 * until the entity loses the type, the type is declared again, or a job that uses it starts. Strings and objects are
 * written with kin_set alone, so kin_field_write gives NULL for them.
 */
KIN_API const void *kin_field_read(kin_world *world, kin_entity entity, kin_field field);
KIN_API void *kin_field_write(kin_world *world, kin_entity entity, kin_field field);

/* A new entity in the same cluster, with copies of everything and then the overrides. */
KIN_API kin_status kin_clone(kin_world *world, kin_entity entity, const kin_value *overrides, size_t override_count,
                             kin_entity *clone);

/* Copies everything onto `other`, which keeps the types that `entity` lacks. */
KIN_API kin_status kin_copy_to(kin_world *world, kin_entity entity, kin_entity other);

/* Chunks and indices count from 0. */
typedef struct kin_location {
    uint32_t chunk;
    uint32_t index;
    uint32_t cluster;
} kin_location;

/* False if the entity is not alive. */
KIN_API bool kin_locate(const kin_world *world, kin_entity entity, kin_location *location);

/* A 32-bit form with 6 bits of version, and the live entity that it names, or 0. */
KIN_API uint32_t kin_compact(kin_entity entity);
KIN_API kin_entity kin_expand(const kin_world *world, uint32_t compact);

#endif
