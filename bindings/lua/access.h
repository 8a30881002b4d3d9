/*
 * Checks and performs all access to a world's data, for refs, views, columns and the tiers. The main thread waits for
 * the jobs that conflict with it. A worker may use only the data that its running job has declared.
 */
#ifndef KIN_LUA_ACCESS_H
#define KIN_LUA_ACCESS_H

#include "kin/unstable/permits.h"
#include "lua/handles.h"
#include "lua/refs.h"
#include "lua/world_object.h"

/* ---- Tests. These functions never raise, wait or allocate, and they accept a closed world. ---- */

/*
 * Tells whether `access` to the type's data in `slot` is allowed without waiting. KIN_NO_ACCESS asks only whether the
 * caller may test for the type's presence.
 */
static inline bool kin_lua_can_access(const kin_lua_world *world, kin_type type, uint32_t slot, kin_access access) {
    const kin_lua_access *self = &world->access;
    if (!*self->guard) return true;
    if (type >= self->permit_count) return false;
    bool is_current = slot - *self->current_first < self->current_count;
    return self->permits[type] >> (2 * access + is_current) & 1;
}

/* Returns the entity's block without checking permissions, or NULL unless the entity is alive and has the type. */
static inline kin_block *kin_lua_peek_block(const kin_lua_handle *handle, kin_entity entity) {
    const kin_layout *layout = kin_layout_of(handle->world->core);
    return kin_layout_alive(layout, entity) ? kin_store_find(handle->store, kin_slot(entity)) : NULL;
}

/*
 * Returns the entity's block if `access` is allowed without waiting, and otherwise NULL. The caller may write numbers,
 * booleans and entities in place, but must store strings and objects with the functions below.
 */
static inline kin_block *kin_lua_find_block(const kin_lua_handle *handle, kin_entity entity, kin_access access) {
    if (!kin_lua_can_access(handle->world, handle->type, kin_slot(entity), access)) return NULL;
    return kin_lua_peek_block(handle, entity);
}

/* ---- Checking ---- */

/* Waits for conflicting jobs, or raises if the access is not allowed. The world must be open. */
void kin_lua_check_access(lua_State *L, kin_lua_world *world, kin_type type, kin_entity entity, kin_access access);

/*
 * Calls kin_lua_check_access in a job, and does nothing on the main thread. It suits calls that read only which types
 * and link targets an entity has: running jobs cannot change those, so the main thread need not wait for them.
 */
static inline void kin_lua_check_permit(lua_State *L, const kin_lua_handle *handle, kin_entity entity,
                                        kin_access access) {
    kin_lua_world *world = handle->world;
    if (world->guest && !kin_lua_can_access(world, handle->type, kin_slot(entity), access))
        kin_lua_check_access(L, world, handle->type, entity, access);
}

/* Calls kin_lua_check_access, and returns the entity's block, or NULL unless the entity is alive and has the type. */
kin_block *kin_lua_check_block(lua_State *L, const kin_lua_handle *handle, kin_entity entity, kin_access access);

/* ---- Storing the value at a stack index ---- */

/*
 * Stores the value at `index` in the cell of an object or an `any` field, whose block was found with KIN_WRITE. It
 * never raises. If it returns false nothing has changed, and the caller falls back on kin_lua_store or
 * kin_lua_set_field. The caller must refuse nil for an object type.
 */
bool kin_lua_store_object(lua_State *L, kin_lua_world *world, kin_object *cell, int index);

/* Works like kin_lua_store_object, for the cell of a string field. */
bool kin_lua_store_text(lua_State *L, const kin_lua_handle *handle, kin_text *cell, int index);

/* ---- Writing through the core. Each function raises if it fails. ---- */

/* Stores values as kin_set does. `type` is named in errors. */
void kin_lua_write_values(lua_State *L, const kin_lua_handle *type, kin_entity entity, const kin_value *values,
                          size_t count);

/* Replaces a field of the ref's record, or all of a buffer's record if `field` is 0. */
void kin_lua_write_field(lua_State *L, const kin_lua_ref *ref, kin_field field, const void *data, size_t size);

/* These functions change the ref's buffer. Inserting and removing happen at the ref's position. */
void kin_lua_insert_record(lua_State *L, const kin_lua_ref *ref, const void *record, size_t size);
void kin_lua_remove_record(lua_State *L, const kin_lua_ref *ref, bool swap);
void kin_lua_swap_records(lua_State *L, const kin_lua_ref *view, size_t a, size_t b);
void kin_lua_clear_records(lua_State *L, const kin_lua_ref *view);
void kin_lua_reserve_records(lua_State *L, const kin_lua_ref *view, size_t capacity);

/* ---- In a worker ---- */

/*
 * Lets a guest use the data that the job of `task` has declared, until kin_lua_access_end. It copies the task's
 * permits, which are the KIN_MAY_* bits for each type. Returns false if memory runs out.
 */
bool kin_lua_access_begin(kin_lua_world *world, kin_task *task);
void kin_lua_access_end(kin_lua_world *world);

/*
 * Records that the job's function is being called for the `count` matches in the slots from `*first_slot` on, the
 * "current" matches. Each access check reads `*first_slot` again, so a loop can advance by changing only that number.
 */
static inline void kin_lua_set_current(kin_lua_world *world, const uint32_t *first_slot, uint32_t count) {
    world->access.current_first = first_slot;
    world->access.current_count = count;
}

/*
 * Passes the matches set by kin_lua_set_current to the guest's running task, and returns the task. Raises if no job is
 * running, which can happen only when a finalizer is the caller.
 */
kin_task *kin_lua_check_task(lua_State *L, const kin_lua_world *world);

/* Raises kin_task_error for any status but KIN_OK. */
void kin_lua_check_task_status(lua_State *L, const kin_task *task, kin_status status);

/* ---- Opening and closing a world ---- */

/* Allows the main thread to access the data of the world's core. */
void kin_lua_access_open(kin_lua_world *world);

/* Denies all further access, and frees the permits. */
void kin_lua_access_close(kin_lua_world *world);

#endif
