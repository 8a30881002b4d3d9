/* Prefabs, which are tags that bring values with them, and entities that are nested in the values of another. */
#ifndef KIN_PREFAB_H
#define KIN_PREFAB_H

#include "kin/entity.h"

#define KIN_MAX_NESTING 64        /* levels of nested entities below the root, counting those that prefabs bring */
#define KIN_MAX_NESTED (1 << 20)  /* nested entities below one root */
#define KIN_MAX_PREFAB_LEVELS 256 /* prefabs that extend one another */

/*
 * Returns a link target that stands for a new entity, whose values are those with this `nested` number. Numbers count
 * from 1. Each number must be a target exactly once, in a value
 * with a lower number. kin_spawn, kin_spawn_many, kin_commands_spawn and prefabs take such targets.
 */
static inline kin_entity kin_nested(uint32_t number) {
    return UINT64_C(1) << 51 | number;
}

/* Returns whether the id is a result of kin_nested. */
static inline bool kin_is_nested(kin_entity target) {
    return target >> 32 == kin_nested(0) >> 32;
}

/*
 * What makes a tag a prefab: set `prefab` in its kin_type_desc. Every call that adds the tag, other than a clone or a
 * load, also adds the values whose types the entity lacks. The call's own values win, field by field in a component.
 *
 * When a prefab is declared again, its instances follow as the declaration is committed. A field of a component that
 * still holds the old value takes the new one, and the components and tags that the prefab has gained are added.
 */
typedef struct kin_prefab_desc {
    const kin_value *values; /* as for kin_spawn; they are copied, objects deeply */
    size_t value_count;
    kin_type extends; /* a prefab whose tag and values this one also brings, or 0 */
} kin_prefab_desc;

/*
 * Sets the function that tells whether an instance's object still equals the one that it was copied from. It gets the
 * context of the world's kin_object_ops, and may not call kin. Without it, only equal handles are equal.
 */
KIN_API void kin_world_set_object_equality(kin_world *world, bool (*equal)(void *context, kin_object a, kin_object b));

#endif
