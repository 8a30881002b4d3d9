/*
 * How a world lies in memory, for the binding's hot paths and for worker threads. Nothing here waits for jobs or
 * checks type ids. Not installed, and free to change.
 */
#ifndef KIN_UNSTABLE_WORLD_LAYOUT_H
#define KIN_UNSTABLE_WORLD_LAYOUT_H

#include "kin/query.h"
#include "kin/unstable/stores.h"
#include "kin/world.h"

/* The bits of `guard`. While it is 0, cells can be read and written without any other check. */
enum {
    KIN_GUARD_JOBS = 1,   /* jobs may be running: call kin_await first */
    KIN_GUARD_SEALED = 2, /* types are being declared: nothing may be written */
    KIN_GUARD_ASKING = 4  /* the world is sealed because a can_add hook is running */
};

/* The first member of every kin_world. The arrays move when they grow. */
typedef struct kin_layout {
    uint32_t *states;
    kin_store **stores;  /* by kin_type; [0] is unused */
    kin_column *columns; /* by kin_field; [0] is always KIN_COLUMN_GONE */
    /* Grows with every structural change, declaration and load, and whenever `guard` gains a bit. */
    uint64_t *epoch;
    uint32_t slot_count; /* a multiple of KIN_CHUNK_SLOTS */
    uint32_t type_count;
    uint32_t column_count;
    uint32_t guard;
    uint32_t era;        /* grows when a load replaces all entities, which invalidates refs, views and cursors */
    uint32_t frozen;     /* while above 0, structural changes are KIN_ERR_FROZEN */
    uint32_t hook_depth; /* how many hooks are running */
    uint32_t hooked;     /* the union of all types' `hooked` */
    double time;
    struct kin_drawer *drawer; /* says whose random sequence the running code draws from */
} kin_layout;

static inline kin_layout *kin_layout_of(const kin_world *world) {
    return (kin_layout *)world;
}

/* Returns the id of the entity in a slot that is not free. */
static inline kin_entity kin_layout_entity(const kin_layout *layout, uint32_t slot) {
    return (kin_entity)(layout->states[slot] >> KIN_STATE_SHIFT) << KIN_SLOT_BITS | slot;
}

/* Returns whether the entity is alive. Any 64-bit value may be passed. */
static inline bool kin_layout_alive(const kin_layout *layout, kin_entity entity) {
    uint32_t slot = kin_slot(entity);
    return slot < layout->slot_count && (layout->states[slot] & ~(uint32_t)KIN_STATE_DYING) == (entity >> KIN_SLOT_BITS)
                                                                                                   << KIN_STATE_SHIFT;
}

/*
 * Returns the address of a component's or object's field. Returns NULL if the entity is not alive or lacks the type, or
 * if the field is no longer declared.
 */
static inline void *kin_layout_cell(const kin_layout *layout, kin_entity entity, const kin_column *column) {
    if (column->live != KIN_COLUMN_STORED || !kin_layout_alive(layout, entity)) return NULL;
    kin_block *block = kin_store_find(column->store, kin_slot(entity));
    return block ? kin_block_cell(block, column, kin_slot(entity)) : NULL;
}

/*
 * Makes the world keep its epoch in the caller's `cell`, so that code which outlives the world can still read it.
 * Freeing the world increments the epoch, which tells that code that its cached pointers are invalid.
 */
void kin_world_move_epoch(kin_world *world, uint64_t *cell);

/*
 * Waits for the running jobs that this access conflicts with. Type 0 stands for a structural change, and so waits for
 * all jobs.
 */
void kin_await(kin_world *world, kin_type type, kin_access access);

#endif
