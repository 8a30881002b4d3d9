/* The state of a world, and the checks that need nothing else. */
#ifndef KIN_WORLD_WORLD_STATE_H
#define KIN_WORLD_WORLD_STATE_H

#include "kin/profiler.h"
#include "kin/unstable/world_layout.h"
#include "world/change_state.h"
#include "world/slot_state.h"

/*
 * Each subsystem above storage keeps its state in a kin_part of the world, which is filled in on first use. They are
 * freed in this order.
 */
typedef enum kin_part_id {
    KIN_PART_JOBS,
    KIN_PART_SYSTEMS,
    KIN_PART_COMMANDS,
    KIN_PART_EVENTS,
    KIN_PART_RESOURCES,
    KIN_PART_TRANSFORMS,
    KIN_PART_WARNINGS,
    KIN_PART_JOINS,
    KIN_PART_GRIDS, /* after the parts that its queries read, since a load resets them in this order too */
    KIN_PART_RANDOM,
    KIN_PART_CHANGES,
    KIN_PART_COUNT
} kin_part_id;

typedef struct kin_part {
    void *state;
    kin_status (*close)(kin_world *world, void *state); /* optional; before the entities are destroyed */
    void (*reset)(kin_world *world, void *state);       /* optional; after a load has replaced all entities */
    void (*free)(kin_world *world, void *state);
} kin_part;

enum {
    KIN_ERROR_SIZE = 768
};

/* A system, or the code outside all systems, as the owner of a random sequence. */
typedef struct kin_drawer {
    const char *name;              /* "" outside systems */
    struct kin_sequence *sequence; /* NULL until it is first needed */
} kin_drawer;

typedef struct kin_zones {
    kin_profiler profiler;
    uint32_t depth; /* how many zones the world's thread is in, not counting a leaf */
    bool has_leaf;
    uint64_t leaf; /* its token */
} kin_zones;

struct kin_world {
    kin_layout layout;
    kin_memory memory;
    uint64_t own_epoch;
    uint32_t operation_depth;
    bool hook_failed; /* a hook failed in the innermost operation */
    kin_slots slots;
    kin_journal journal;
    kin_edits edits;
    kin_dying_entities dying;
    kin_types types;
    kin_object_ops objects;
    bool (*same_objects)(void *context, kin_object a, kin_object b); /* see kin_world_set_object_identity */
    bool (*owns_object)(void *context, kin_object object);           /* set by kin_world_set_object_owner, or NULL */
    uint32_t threads;                                                /* as asked for; 0 for the number of cores */
    /* What kin_await calls while KIN_GUARD_JOBS is set. For type 0 it waits for all jobs, and clears that bit. */
    void (*await)(kin_world *world, kin_type type, kin_access access);
    size_t pending_jobs;  /* how many jobs are scheduled and not yet delivered */
    uint64_t query_count; /* how many queries with joins have been checked, which gives each its `serial` */
    int64_t seed;
    kin_drawer outside;       /* the drawer while no system is running */
    kin_status query_failure; /* what kin_query_failure will return */
    kin_world_desc desc;      /* as given */
    kin_zones zones;
    kin_part parts[KIN_PART_COUNT];
    const struct kin_monitor *monitor; /* see kin/unstable/monitor.h; usually NULL */
    _Atomic(struct kin_text_indexes *)
        text_indexes; /* NULL until a string field is searched; see storage/text_index.h */
    kin_status error_status;
    char error[KIN_ERROR_SIZE];
    uint32_t hook_error_depth; /* the depth of the operation whose first failure is in `hook_error`; 0 for none */
    char hook_error[KIN_ERROR_SIZE];
};

_Static_assert(offsetof(kin_world, memory) == sizeof(kin_layout), "base/memory.c expects the memory here");

#if defined(__GNUC__) && !defined(_WIN32)
#define KIN_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#else
#define KIN_PRINTF(format_index)
#endif

/* Stores a message for kin_world_error, and returns `status`. Only the world's own thread may call it. */
kin_status kin_fail(kin_world *world, kin_status status, const char *format, ...) KIN_PRINTF(3);

/*
 * Returns `status` with its default text as the message. Returning the status directly would leave in place the message
 * of an earlier failure with the same status.
 */
static inline kin_status kin_refuse(kin_world *world, kin_status status) {
    if (world->error_status == status) world->error_status = KIN_OK;
    return status;
}

/* Returns the type with this id, or NULL if it is not declared. */
static inline kin_typedef *kin_typedef_of(const kin_world *world, kin_type type) {
    if (type == 0 || type > world->layout.type_count) return NULL;
    kin_typedef *found = (kin_typedef *)world->layout.stores[type];
    return found->withdrawn ? NULL : found;
}

/* Returns a field's column. A number that is not a field gives a column that is KIN_COLUMN_GONE. */
static inline const kin_column *kin_field_column(const kin_world *world, kin_field field) {
    return &world->layout.columns[field <= world->layout.column_count ? field : 0];
}

static inline kin_chunk *kin_chunk_of(const kin_world *world, uint32_t slot) {
    return world->slots.chunks.items[kin_slot_chunk(slot)];
}

/* The inline form of kin_entity_status. */
static inline kin_status kin_status_of(const kin_world *world, kin_entity entity) {
    uint32_t slot = kin_slot(entity);
    if (slot >= world->layout.slot_count) return KIN_ERR_DEAD;
    uint64_t flags = world->layout.states[slot] ^ (entity >> KIN_SLOT_BITS) << KIN_STATE_SHIFT;
    if (flags == 0) return KIN_OK;
    if (flags == KIN_STATE_DYING) return KIN_ERR_DYING;
    return (flags & ~(uint64_t)KIN_STATE_DYING) == KIN_STATE_UNLOADED ? KIN_ERR_NOT_LOADED : KIN_ERR_DEAD;
}

/* Returns KIN_OK if the entity is alive or dying, and otherwise its status. */
static inline kin_status kin_check_alive(const kin_world *world, kin_entity entity) {
    kin_status status = kin_status_of(world, entity);
    return status == KIN_ERR_DYING ? KIN_OK : status;
}

/*
 * Checks that events and saved resources may change. They may not change while a save, a load or a migration is calling
 * one of the host's callbacks, since the save, load or migration may be reading them.
 */
static inline kin_status kin_check_not_migrating(kin_world *world) {
    if (!world->types.migrating) return KIN_OK;
    if (world->layout.guard & KIN_GUARD_ASKING) return kin_fail(world, KIN_ERR_BUSY, "not allowed inside can_add");
    return kin_fail(world, KIN_ERR_BUSY, "not allowed inside migrate, encode or decode, or during a save or load");
}

/* Checks that the type's cells may be written in place, and waits for the jobs that use them. */
static inline kin_status kin_begin_write(kin_world *world, kin_type type) {
    if (world->layout.guard & KIN_GUARD_SEALED) return kin_refuse(world, KIN_ERR_SEALED);
    if (world->layout.guard) kin_await(world, type, KIN_WRITE);
    return KIN_OK;
}

/* Checks that a structural change is allowed, and waits for all jobs. */
static inline kin_status kin_begin_change(kin_world *world) {
    return world->layout.frozen ? KIN_ERR_FROZEN : kin_begin_write(world, 0);
}

/* Makes the code that runs from now on draw from another sequence. The caller later puts back the returned drawer. */
static inline kin_drawer *kin_drawer_enter(kin_world *world, kin_drawer *drawer) {
    kin_drawer *outer = world->layout.drawer;
    world->layout.drawer = drawer;
    return outer;
}

/* Returns whether the status is a failure, which KIN_EXISTS and KIN_MISSING are not. */
static inline bool kin_is_error(kin_status status) {
    return status > KIN_MISSING;
}

#endif
