/* Resources: named values that belong to the world rather than to an entity. */
#ifndef KIN_RESOURCES_H
#define KIN_RESOURCES_H

#include "kin/type.h"

/* A resource holds `object` if that is not 0, and otherwise `size` bytes. A script's resources are objects. */
typedef struct kin_resource {
    const char *name;
    kin_object object;
    void *data; /* stored bytes are aligned for any scalar, and may be written in place */
    size_t size;
    bool save; /* whether snapshots of the whole world include it */
} kin_resource;

/* Stores a copy of the resource and of all that it points to, replacing any resource of the same name. */
KIN_API kin_status kin_resource_set(kin_world *world, const kin_resource *resource);

/* Removes the resource. Returns KIN_MISSING if there is none. */
KIN_API kin_status kin_resource_remove(kin_world *world, const char *name);

/* Returns the resource with this name, or NULL. The pointer is valid until the resource is set again or removed. */
KIN_API const kin_resource *kin_resource_find(const kin_world *world, const char *name);

/* Returns the resource at `index` in the byte order of the names, or NULL past the end. */
KIN_API const kin_resource *kin_resource_at(const kin_world *world, size_t index);

#endif
