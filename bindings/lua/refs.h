/* Refs and views: what their classes share among themselves, and with the tiers. */
#ifndef KIN_LUA_REFS_H
#define KIN_LUA_REFS_H

#include "lua/class.h"
#include "lua/handles.h"
#include "lua/scratch.h"
#include "lua/world_object.h"

/* A component on an entity, or one record of its buffer. It is checked at each use. */
struct kin_lua_ref {
    const kin_lua_handle *type;
    kin_entity entity;
    uint32_t era;
    uint32_t position; /* in a buffer, from 0 */
    bool read_only;
    uint64_t stamp; /* the access's `assignments` when it was taken, or 0 for now */
};

/* Returns a ref or view as of now. The world must be open. */
static inline kin_lua_ref kin_lua_ref_to(const kin_lua_handle *type, kin_entity entity, bool read_only) {
    return (kin_lua_ref){.type = type,
                         .entity = entity,
                         .era = kin_layout_of(type->world->core)->era,
                         .read_only = read_only,
                         .stamp = type->world->access.assignments};
}

/* Tells whether no load, and no end of a job, has come since it was taken. The world must be open. */
static inline bool kin_lua_is_fresh(const kin_lua_ref *ref) {
    const kin_lua_world *world = ref->type->world;
    return ref->era == kin_layout_of(world->core)->era && ref->stamp - 1 >= world->access.ended;
}

static inline bool kin_lua_same_place(const kin_lua_ref *a, const kin_lua_ref *b) {
    return a->type == b->type && a->entity == b->entity && a->era == b->era && a->position == b->position;
}

/* Pushes a new ref, or a view if the type is a buffer or a list. A walk may re-aim it by setting `entity`. */
kin_lua_ref *kin_lua_push_ref(lua_State *L, const kin_lua_handle *type, kin_entity entity, bool read_only);

/* Copies out a ref of any world, the parts' own refs included. False for anything else, views too. */
bool kin_lua_to_ref(lua_State *L, int index, kin_lua_ref *ref);

/* A field of the ref in place, after waiting for jobs. It raises if the ref has ended or cannot be written. */
void *kin_lua_ref_cell(lua_State *L, const kin_lua_ref *ref, kin_field field, kin_access access);

/* What indexing the ref does, with the key at `key`; also for parts that have refs of their own. */
void kin_lua_ref_get(lua_State *L, const kin_lua_ref *ref, int key);
void kin_lua_ref_set(lua_State *L, const kin_lua_ref *ref, int key, int value);

/* Pushes what world:get(entity, handle) returns. */
void kin_lua_push_value(lua_State *L, const kin_lua_handle *handle, kin_entity entity, bool read_only);

extern const kin_lua_class kin_lua_ref_class, kin_lua_array_class, kin_lua_buffer_class, kin_lua_list_class;

/* Raises unless the world is open, the entity alive, and the access allowed. */
kin_world *kin_lua_check_holder(lua_State *L, const kin_lua_ref *ref, kin_access access);

/* Returns the block that holds the ref's component, or its buffer. It raises as that does, and if the record is gone.
 */
kin_block *kin_lua_check_record(lua_State *L, const kin_lua_ref *ref, kin_access access);

/* A view that a method was called on. */
static inline const kin_lua_ref *kin_lua_check_view(lua_State *L, const kin_lua_class *of, kin_access access) {
    const kin_lua_ref *view = kin_lua_check(L, 1, of);
    kin_lua_check_holder(L, view, access);
    return view;
}

/* Replaces a part's own kind of ref or view by the ordinary one. It may raise. */
static inline void kin_lua_make_ordinary(lua_State *L, int index) {
    kin_lua_ref ref;
    if (lua_type(L, index) > LUA_TTHREAD) kin_lua_to_ref(L, index, &ref);
}

/* Pushes a ref to one record, whatever the kind of its type. */
kin_lua_ref *kin_lua_push_record_ref(lua_State *L, kin_lua_ref model);

/* Tells whether the type has an `any` field. It is false once the world is closed. */
bool kin_lua_has_objects(const kin_lua_handle *type);

/* Pushes a ref to a record, or else the view of a buffer or a list. The second may push one that others hold too. */
kin_lua_ref *kin_lua_push_new_ref(lua_State *L, const kin_lua_ref *model, bool is_view);
void kin_lua_push_shared_ref(lua_State *L, const kin_lua_ref *model, bool is_view);

void kin_lua_get_field(lua_State *L, const kin_lua_ref *ref, const kin_lua_handle *field);
void kin_lua_set_field(lua_State *L, const kin_lua_ref *ref, const kin_lua_handle *field, int value);
void kin_lua_push_array_view(lua_State *L, const kin_lua_ref *ref, const kin_lua_handle *field);

/* An array view's __index and __newindex, with the key at index 2 and the value at 3. */
int kin_lua_array_get(lua_State *L, const kin_lua_ref *ref, const kin_lua_handle *field);
int kin_lua_array_set(lua_State *L, const kin_lua_ref *ref, const kin_lua_handle *field);

/* Pushes a plain copy of the array view at `index` as the source of an assignment: see overwritten.h. */
void kin_lua_push_array_source(kin_lua_scratch *scratch, int index);

/* __eq and __tostring of refs and views. */
int kin_lua_views_equal(lua_State *L, const kin_lua_class *of);
int kin_lua_ref_to_string(lua_State *L);

/* These push plain tables. The first is kin.copy; it returns false and pushes nothing for any other value. */
bool kin_lua_push_copy(lua_State *L, int index);
void kin_lua_push_ref_copy(lua_State *L, const kin_lua_ref *ref);
void kin_lua_push_array_copy(lua_State *L, int index);
void kin_lua_push_buffer_copy(lua_State *L, const kin_lua_ref *view);
void kin_lua_push_targets(lua_State *L, const kin_lua_handle *type, kin_entity entity);

extern const luaL_Reg kin_lua_ref_functions[];

#endif
