/* Resources: named values that belong to the world rather than to an entity. */
#ifndef KIN_RESOURCES_H
#define KIN_RESOURCES_H

#include "kin/type.h"

/* It holds `object` if that is not 0, and otherwise `size` bytes. A script's resources are objects. */
typedef struct kin_resource {
    const char *name;
    kin_object object;
    void *data; /* stored bytes are aligned for any scalar, and may be written in place */
    size_t size;
    bool save; /* it goes into snapshots of the whole world */
} kin_resource;

/* Stores a copy of all that `resource` points to, in place of any of the same name. */
KIN_API kin_status kin_resource_set(kin_world *world, const kin_resource *resource);

/* KIN_MISSING if there is none. */
KIN_API kin_status kin_resource_remove(kin_world *world, const char *name);

/* NULL if there is none. It stays where it is until it is set again or removed. */
KIN_API const kin_resource *kin_resource_find(const kin_world *world, const char *name);

/* In the order of their names' bytes; NULL past the end. */
KIN_API const kin_resource *kin_resource_at(const kin_world *world, size_t index);

#endif
