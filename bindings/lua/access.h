/*
 * The one way to a world's data. An access is the main thread's, which waits for the jobs in its way, or a worker's,
 * which is held to what the running job has declared. Refs, views, columns and the tiers all go through it.
 */
#ifndef KIN_LUA_ACCESS_H
#define KIN_LUA_ACCESS_H

#include "kin/unstable/permits.h"
#include "lua/handles.h"
#include "lua/refs.h"
#include "lua/world_object.h"

/* ---- Asking. These never raise, wait or allocate, and they take a closed world too. ---- */

/* Tells whether the type's data in this slot can be used so right now. KIN_NO_ACCESS asks about its presence alone. */
static inline bool kin_lua_may(const kin_lua_world *world, kin_type type, uint32_t slot, kin_access access) {
    const kin_lua_access *self = &world->access;
    if (!*self->guard) return true;
    if (type >= self->permit_count) return false;
    bool is_current = slot - *self->current_first < self->current_count;
    return self->permits[type] >> (2 * access + is_current) & 1;
}

/* Returns the entity's block for the handle's type, whatever the access allows; NULL unless it is alive and has it. */
static inline kin_block *kin_lua_peek_block(const kin_lua_handle *handle, kin_entity entity) {
    const kin_layout *layout = kin_layout_of(handle->world->core);
    return kin_layout_alive(layout, entity) ? kin_store_find(handle->store, kin_slot(entity)) : NULL;
}

/*
 * Returns that block only if it can be used so right now. Numbers, booleans and entities can then be written in place;
 * strings and objects go through the functions below.
 */
static inline kin_block *kin_lua_find_block(const kin_lua_handle *handle, kin_entity entity, kin_access access) {
    if (!kin_lua_may(handle->world, handle->type, kin_slot(entity), access)) return NULL;
    return kin_lua_peek_block(handle, entity);
}

/* ---- Checking ---- */

/* Waits for the jobs in the way, or raises if the access is not allowed. The world must be open. */
void kin_lua_check_access(lua_State *L, kin_lua_world *world, kin_type type, kin_entity entity, kin_access access);

/* Does that only in a job, for a call that looks at the structure alone and so need not wait. */
static inline void kin_lua_check_permit(lua_State *L, const kin_lua_handle *handle, kin_entity entity,
                                        kin_access access) {
    kin_lua_world *world = handle->world;
    if (world->guest && !kin_lua_may(world, handle->type, kin_slot(entity), access))
        kin_lua_check_access(L, world, handle->type, entity, access);
}

/* Returns the entity's block once it can be used so, or raises; NULL unless the entity is alive and has the type. */
kin_block *kin_lua_check_block(lua_State *L, const kin_lua_handle *handle, kin_entity entity, kin_access access);

/* ---- Storing the value at a stack index ---- */

/*
 * Each replaces the value in a cell whose block was found for writing: the first that of an object or an `any` field,
 * the second that of a string field. They never raise. Where they return false nothing has changed, and kin_lua_store
 * or kin_lua_set_field does the work or raises. An object type does not take nil, which the caller must see to.
 */
bool kin_lua_store_object(lua_State *L, kin_lua_world *world, kin_object *cell, int index);
bool kin_lua_store_text(lua_State *L, const kin_lua_handle *handle, kin_text *cell, int index);

/* ---- Writing through the core. Each raises if it fails. ---- */

/* Stores values as kin_set does. `type` is named in errors. */
void kin_lua_write_values(lua_State *L, const kin_lua_handle *type, kin_entity entity, const kin_value *values,
                          size_t count);

/* Replaces a field of the ref's record, or all of a buffer's record if `field` is 0. */
void kin_lua_write_field(lua_State *L, const kin_lua_ref *ref, kin_field field, const void *data, size_t size);

/* These change the buffer that the ref belongs to, at its position. */
void kin_lua_insert_record(lua_State *L, const kin_lua_ref *ref, const void *record, size_t size);
void kin_lua_remove_record(lua_State *L, const kin_lua_ref *ref, bool swap);
void kin_lua_clear_records(lua_State *L, const kin_lua_ref *view);
void kin_lua_reserve_records(lua_State *L, const kin_lua_ref *view, size_t capacity);

/* ---- In a worker ---- */

/* Gives a guest world the permits of a task, until the end. The first returns false if there is no memory. */
bool kin_lua_access_begin(kin_lua_world *world, kin_task *task);
void kin_lua_access_end(kin_lua_world *world);

/* Says that the job's function is called for `count` matches, from whichever slot `*first_slot` holds by then. */
static inline void kin_lua_set_current(kin_lua_world *world, const uint32_t *first_slot, uint32_t count) {
    world->access.current_first = first_slot;
    world->access.current_count = count;
}

/* Returns the running task, told what is current. It raises between jobs, where only a finalizer can be calling. */
kin_task *kin_lua_check_task(lua_State *L, const kin_lua_world *world);

/* Raises kin_task_error for any status but KIN_OK. */
void kin_lua_check_task_status(lua_State *L, const kin_task *task, kin_status status);

/* ---- A world's life ---- */

/* The first lets the main thread at the world's core. The second lets nothing through, and frees the permits. */
void kin_lua_access_open(kin_lua_world *world);
void kin_lua_access_close(kin_lua_world *world);

#endif
