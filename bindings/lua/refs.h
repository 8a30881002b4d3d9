/* The functions that refs and views share with each other and with the tiers. */
#ifndef KIN_LUA_REFS_H
#define KIN_LUA_REFS_H

#include "lua/class.h"
#include "lua/handles.h"
#include "lua/scratch.h"
#include "lua/world_object.h"

/*
 * A ref names a component on an entity, one record of the entity's buffer, or the record of one of its links
 * (edge_refs.h). It is checked at each use.
 */
struct kin_lua_ref {
    const kin_lua_handle *type;
    kin_entity entity;
    uint32_t era;
    uint32_t position; /* in a buffer, from 0; for an edge ref, the low bits of the target */
    bool read_only;
    bool from_term; /* a kin.edge term has passed this edge ref, which lets a job use it */
    uint16_t target_high;
    uint64_t stamp; /* the world's `assignments` when the ref was made; 0 if the ref always reads current values */
};

/* Returns a ref or view with the world's current era and stamp. The world must be open. */
static inline kin_lua_ref kin_lua_ref_to(const kin_lua_handle *type, kin_entity entity, bool read_only) {
    return (kin_lua_ref){.type = type,
                         .entity = entity,
                         .era = kin_layout_of(type->world->core)->era,
                         .read_only = read_only,
                         .stamp = type->world->access.assignments};
}

/* Tells whether no load has happened and no job has ended since the ref was made. The world must be open. */
static inline bool kin_lua_ref_is_current(const kin_lua_ref *ref) {
    const kin_lua_world *world = ref->type->world;
    return ref->era == kin_layout_of(world->core)->era && ref->stamp - 1 >= world->access.ended;
}

static inline bool kin_lua_same_place(const kin_lua_ref *a, const kin_lua_ref *b) {
    return a->type == b->type && a->entity == b->entity && a->era == b->era && a->position == b->position &&
           a->target_high == b->target_high;
}

/* Pushes a new ref, or a view if the type is a buffer or a list. A walk may reuse it by changing `entity`. */
kin_lua_ref *kin_lua_push_ref(lua_State *L, const kin_lua_handle *type, kin_entity entity, bool read_only);

/*
 * Copies the ref at `index` to `ref`. It may belong to any world, and may be one of the overlay's cdata refs. Returns
 * false for any other value, including a view.
 */
bool kin_lua_to_ref(lua_State *L, int index, kin_lua_ref *ref);

/* Waits for conflicting jobs, and returns the field's cell. Raises if the ref is invalid or `access` is denied. */
void *kin_lua_ref_cell(lua_State *L, const kin_lua_ref *ref, kin_field field, kin_access access);

/* These functions implement __index and __newindex for all refs. `key` and `value` are stack indexes. */
void kin_lua_ref_get(lua_State *L, const kin_lua_ref *ref, int key);
void kin_lua_ref_set(lua_State *L, const kin_lua_ref *ref, int key, int value);

/* Pushes what world:get(entity, handle) returns. */
void kin_lua_push_value(lua_State *L, const kin_lua_handle *handle, kin_entity entity, bool read_only);

extern const kin_lua_class kin_lua_ref_class, kin_lua_array_class, kin_lua_buffer_class, kin_lua_list_class;

/* Returns why the ref's entity cannot be reached, as text that starts with "is gone", or NULL if it can. */
const char *kin_lua_holder_fault(const kin_lua_ref *ref);

/* Returns the fields of the ref's record. Raises if its type has none any more. */
const kin_record_info *kin_lua_ref_record(lua_State *L, const kin_lua_ref *ref);

/* Raises unless the ref's world is open, its entity is alive, and the access is allowed. Returns the core. */
kin_world *kin_lua_check_holder(lua_State *L, const kin_lua_ref *ref, kin_access access);

/*
 * Returns the block that holds the ref's component or buffer. Raises as kin_lua_check_holder does, and also if the
 * component or record has been removed.
 */
kin_block *kin_lua_check_record(lua_State *L, const kin_lua_ref *ref, kin_access access);

/* Checks and returns the view that a method was called on. */
static inline const kin_lua_ref *kin_lua_check_view(lua_State *L, const kin_lua_class *of, kin_access access) {
    const kin_lua_ref *view = kin_lua_check(L, 1, of);
    kin_lua_check_holder(L, view, access);
    return view;
}

/*
 * If the value at `index` is one of the overlay's cdata refs or views, lets the overlay replace it by the equivalent
 * userdata. It may raise.
 */
static inline void kin_lua_cdata_to_userdata(lua_State *L, int index) {
    kin_lua_ref ref;
    if (lua_type(L, index) > LUA_TTHREAD) kin_lua_to_ref(L, index, &ref);
}

/* Pushes a new copy of `model` as a ref to a component or to one record of a buffer, and never as a view. */
kin_lua_ref *kin_lua_push_record_ref(lua_State *L, kin_lua_ref model);

/* Tells whether the type has an `any` field. Returns false if the world is closed. */
bool kin_lua_has_objects(const kin_lua_handle *type);

/* Pushes a new copy of `model`: the view of a buffer or list if `is_view` is set, and otherwise a ref. */
kin_lua_ref *kin_lua_push_new_ref(lua_State *L, const kin_lua_ref *model, bool is_view);

/* Works like kin_lua_push_new_ref, but may push a cached userdata that other code holds too. */
void kin_lua_push_shared_ref(lua_State *L, const kin_lua_ref *model, bool is_view);

void kin_lua_get_field(lua_State *L, const kin_lua_ref *ref, const kin_lua_handle *field);
void kin_lua_set_field(lua_State *L, const kin_lua_ref *ref, const kin_lua_handle *field, int value);
void kin_lua_push_array_view(lua_State *L, const kin_lua_ref *ref, const kin_lua_handle *field);

/* These functions implement an array view's __index and __newindex, with the key at index 2 and the value at 3. */
int kin_lua_array_get(lua_State *L, const kin_lua_ref *ref, const kin_lua_handle *field);
int kin_lua_array_set(lua_State *L, const kin_lua_ref *ref, const kin_lua_handle *field);

/* Pushes a table of the numbers that the array view at `index` had when it was made (see overwritten.h). */
void kin_lua_push_array_source(kin_lua_scratch *scratch, int index);

/* These functions implement __eq of views, and __tostring of refs and views. */
int kin_lua_views_equal(lua_State *L, const kin_lua_class *of);
int kin_lua_ref_to_string(lua_State *L);

/*
 * Pushes a plain copy of the ref or view at `index`, as kin.copy does. For any other value it pushes nothing and
 * returns false.
 */
bool kin_lua_push_copy(lua_State *L, int index);

/* These functions each push a plain table with the contents of one kind of ref or view. */
void kin_lua_push_ref_copy(lua_State *L, const kin_lua_ref *ref);
void kin_lua_push_array_copy(lua_State *L, int index);
void kin_lua_push_buffer_copy(lua_State *L, const kin_lua_ref *view);
void kin_lua_push_targets(lua_State *L, const kin_lua_handle *type, kin_entity entity);

extern const luaL_Reg kin_lua_ref_functions[];

#endif
