/* Resources: a sorted array of named values, and a list of changes that aborting a transaction undoes. */
#include "kin/resources.h"

#include "kin/unstable/transactions.h"
#include "storage/ageing.h"
#include "types/record_values.h"
#include "world/world_state.h"

#include <assert.h>
#include <string.h>

/* `before` is NULL if the resource was added, and `after` is NULL if it was removed. */
typedef struct change {
    kin_resource *before;
    kin_resource *after;
} change;

typedef struct resources {
    KIN_ARRAY(kin_resource *) sorted; /* its capacity never shrinks, so undoing needs no memory */
    KIN_ARRAY(change) changes;
    KIN_ARRAY(size_t) transactions; /* the index in `changes` at which each open transaction starts */
} resources;

/* A resource, its bytes and its name share one allocation. */
enum {
    DATA_OFFSET = (sizeof(kin_resource) + 15) / 16 * 16
};

static const kin_field_info object_field = {.name = "value", .scalar = KIN_ANY, .size = sizeof(kin_object)};

static resources *resources_of(const kin_world *world) {
    return world->parts[KIN_PART_RESOURCES].state;
}

static void resource_free(kin_world *world, kin_resource *resource) {
    if (!resource) return;
    kin_value_release(world, KIN_ANY, &resource->object);
    kin_free(world, resource, DATA_OFFSET + resource->size + strlen(resource->name) + 1);
}

static kin_status resource_copy(kin_world *world, const kin_resource *from, kin_resource **result) {
    size_t size = from->object ? 0 : from->size, name_size = strlen(from->name) + 1;
    kin_resource *copy = size <= SIZE_MAX / 2 ? kin_alloc(world, DATA_OFFSET + size + name_size) : NULL;
    if (!copy) return KIN_ERR_NOMEM;
    char *data = (char *)copy + DATA_OFFSET;
    if (size) memcpy(data, from->data, size);
    memcpy(data + size, from->name, name_size);
    *copy = (kin_resource){data + size, 0, size ? data : NULL, size, from->save};
    kin_status status = kin_value_copy(world, &object_field, &copy->object, &from->object, false);
    if (status == KIN_OK) {
        *result = copy;
    } else {
        resource_free(world, copy);
    }
    return status;
}

static void forget_changes(kin_world *world, resources *all) {
    for (size_t i = 0; i < all->changes.count; i++)
        resource_free(world, all->changes.items[i].before);
    KIN_RELEASE(world, all->changes);
    KIN_RELEASE(world, all->transactions);
}

static void free_part(kin_world *world, void *state) {
    resources *all = state;
    forget_changes(world, all);
    for (size_t i = 0; i < all->sorted.count; i++)
        resource_free(world, all->sorted.items[i]);
    KIN_RELEASE(world, all->sorted);
    kin_free(world, all, sizeof *all);
}

static resources *get_or_create_resources(kin_world *world) {
    resources *all = resources_of(world);
    if (!all && (all = kin_alloc_zeroed(world, sizeof *all)) != NULL) {
        world->parts[KIN_PART_RESOURCES] = (kin_part){.state = all, .free = free_part};
    }
    return all;
}

/* Returns the named resource, or NULL. `*at` receives its position, or the position where it would be inserted. */
static kin_resource *search(const resources *all, const char *name, size_t *at) {
    size_t end = all ? all->sorted.count : 0;
    for (*at = 0; *at < end;) {
        size_t middle = *at + (end - *at) / 2;
        int order = strcmp(name, all->sorted.items[middle]->name);
        if (order == 0) return all->sorted.items[*at = middle];
        *(order < 0 ? &end : at) = order < 0 ? middle : middle + 1;
    }
    return NULL;
}

/* Stores `resource` under the name, or removes the name if that is NULL. Returns the previous resource, or NULL. */
static kin_resource *exchange(resources *all, const char *name, kin_resource *resource) {
    size_t at;
    kin_resource *before = search(all, name, &at);
    kin_resource **slot = all->sorted.items + at;
    assert(before || !resource || all->sorted.count < all->sorted.capacity);
    if (before && !resource) memmove(slot, slot + 1, (--all->sorted.count - at) * sizeof *slot);
    if (resource && !before) memmove(slot + 1, slot, (all->sorted.count++ - at) * sizeof *slot);
    if (resource) *slot = resource;
    return before;
}

static bool reserve_change(kin_world *world, resources *all) {
    return !all->transactions.count || KIN_RESERVE(world, all->changes, 1);
}

static void apply_change(kin_world *world, resources *all, const char *name, kin_resource *resource) {
    kin_resource *before = exchange(all, name, resource);
    if (all->transactions.count) {
        all->changes.items[all->changes.count++] = (change){before, resource};
    } else {
        resource_free(world, before);
    }
}

static kin_status store_copy(kin_world *world, const kin_resource *resource) {
    resources *all = get_or_create_resources(world);
    if (!all || !KIN_RESERVE(world, all->sorted, 1) || !reserve_change(world, all)) return KIN_ERR_NOMEM;
    kin_resource *copy = NULL;
    kin_status status = resource_copy(world, resource, &copy);
    if (copy) apply_change(world, all, copy->name, copy);
    return status;
}

kin_status kin_resource_set(kin_world *world, const kin_resource *resource) {
    if (!resource->name || !*resource->name || strlen(resource->name) > KIN_MAX_NAME_LENGTH) {
        return kin_fail(world, KIN_ERR_ARGUMENT, "a resource needs a name of 1 to %d bytes", KIN_MAX_NAME_LENGTH);
    }
    if (!resource->object && resource->size && !resource->data) {
        return kin_fail(world, KIN_ERR_ARGUMENT, "the resource %s has a size but no data", resource->name);
    }
    const kin_resource *before = kin_resource_find(world, resource->name);
    if ((resource->save || (before && before->save)) && kin_check_not_migrating(world) != KIN_OK) return KIN_ERR_BUSY;
    kin_status status = store_copy(world, resource);
    return status == KIN_ERR_NOMEM && kin_storage_reclaim(world) ? store_copy(world, resource) : status;
}

kin_status kin_resource_remove(kin_world *world, const char *name) {
    const kin_resource *before = kin_resource_find(world, name);
    if (!before) return KIN_MISSING;
    if (before->save && kin_check_not_migrating(world) != KIN_OK) return KIN_ERR_BUSY;
    if (!reserve_change(world, resources_of(world))) return KIN_ERR_NOMEM;
    apply_change(world, resources_of(world), name, NULL);
    return KIN_OK;
}

const kin_resource *kin_resource_find(const kin_world *world, const char *name) {
    size_t at;
    return search(resources_of(world), name, &at);
}

const kin_resource *kin_resource_at(const kin_world *world, size_t index) {
    const resources *all = resources_of(world);
    return all && index < all->sorted.count ? all->sorted.items[index] : NULL;
}

kin_status kin_resources_begin(kin_world *world) {
    resources *all = get_or_create_resources(world);
    if (!all || !KIN_RESERVE(world, all->transactions, 1)) return KIN_ERR_NOMEM;
    all->transactions.items[all->transactions.count++] = all->changes.count;
    return KIN_OK;
}

void kin_resources_commit(kin_world *world) {
    resources *all = resources_of(world);
    if (all && all->transactions.count && --all->transactions.count == 0) forget_changes(world, all);
}

void kin_resources_abort(kin_world *world) {
    resources *all = resources_of(world);
    if (!all || !all->transactions.count) return;
    while (all->changes.count > all->transactions.items[all->transactions.count - 1]) {
        change undone = all->changes.items[--all->changes.count];
        resource_free(world, exchange(all, undone.after ? undone.after->name : undone.before->name, undone.before));
    }
    kin_resources_commit(world);
}
