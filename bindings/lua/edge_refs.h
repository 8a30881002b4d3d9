/*
 * Edge refs: refs to the records of links. One is a kin_lua_ref whose `type` is a link type, and which also has a
 * target. It names a pair and not a record, so each use looks the link up again.
 */
#ifndef KIN_LUA_EDGE_REFS_H
#define KIN_LUA_EDGE_REFS_H

#include "kin/unstable/link_records.h"
#include "kin/unstable/permits.h"
#include "lua/handle_cache.h"
#include "lua/refs.h"

static inline kin_entity kin_lua_edge_target(const kin_lua_ref *ref) {
    return (kin_entity)ref->target_high << 32 | ref->position;
}

/* Tells whether a ref is an edge ref. The view of a list of links has no target. */
static inline bool kin_lua_is_edge(const kin_lua_ref *ref) {
    return kin_kind_has(ref->type->kind, KIN_HAS_TARGETS) && kin_lua_edge_target(ref) != 0;
}

/* Points an edge ref at a pair. A walk may reuse a ref in this way. */
static inline void kin_lua_edge_bind(kin_lua_ref *ref, kin_entity entity, kin_entity target) {
    ref->entity = entity;
    ref->position = (uint32_t)target;
    ref->target_high = (uint16_t)(target >> 32);
}

/* Pushes a new edge ref, whether or not the link exists. The caller sets `from_term` if a query's term passes it. */
kin_lua_ref *kin_lua_push_edge(lua_State *L, const kin_lua_handle *type, kin_entity entity, kin_entity target,
                               bool read_only);

/*
 * Tells whether `access` to the records of the type's links is allowed without waiting, for any entity. It accepts a
 * closed world.
 */
static inline bool kin_lua_can_access_records(const kin_lua_world *world, kin_type type, kin_access access) {
    const kin_lua_access *self = &world->access;
    if (!*self->guard) return true;
    return type < self->permit_count &&
           self->permits[type] & (access == KIN_WRITE ? KIN_MAY_WRITE_OTHERS : KIN_MAY_READ_LINK_RECORDS);
}

/* Returns the pool of a link type, or raises if its links have no fields. */
kin_link_pool *kin_lua_check_pool(lua_State *L, const kin_lua_handle *type);

/*
 * Returns the handle of the link's field that the string at index `key` names, or raises. Scripts never see such a
 * handle. It is cached under the type that declares the fields, and `entity` is named in the error.
 */
kin_lua_handle *kin_lua_check_edge_field(lua_State *L, const kin_lua_handle *type, int key, kin_entity entity);

/* Returns the handle of the edge's field that the key at index 2 names, or raises. */
const kin_lua_handle *kin_lua_field_of_edge(lua_State *L, const kin_lua_ref *ref);

/*
 * Pushes what a loop over world:edges gives for one target of the holder, and returns the number of values. That is 0
 * if they are no longer linked.
 */
int kin_lua_push_loop_edge(lua_State *L, const kin_lua_ref *holder, kin_entity target);

/* Raises if a loop over the holder's links cannot go on, since its world, era or job has ended. */
static inline void kin_lua_check_edge_loop(lua_State *L, const kin_lua_ref *holder) {
    kin_lua_core(L, holder->type->world);
    if (!kin_lua_ref_is_current(holder)) kin_lua_check_holder(L, holder, KIN_READ);
}

/* Waits for conflicting jobs, and returns the number of the link's record. Raises as kin_lua_ref_cell does. */
uint32_t kin_lua_check_edge(lua_State *L, const kin_lua_ref *ref, kin_access access);

/* These implement kin_lua_ref_cell and kin_lua_write_field for edge refs. */
void *kin_lua_edge_cell(lua_State *L, const kin_lua_ref *ref, kin_field field, kin_access access);
void kin_lua_edge_write(lua_State *L, const kin_lua_ref *ref, kin_field field, const void *data, size_t size);

/* Pushes the entity's links of a type with fields as `dump` does: `{ target, field = value }`, or a list of those. */
void kin_lua_push_edges_copy(lua_State *L, const kin_lua_handle *type, kin_entity entity);

#endif
