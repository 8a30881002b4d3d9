/* What the classes of refs and views share among themselves, and with the tiers that have refs of their own. */
#ifndef KIN_LUA_REFS_H
#define KIN_LUA_REFS_H

#include "lua/values.h"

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

#endif
