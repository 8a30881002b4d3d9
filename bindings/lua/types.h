/* Types as Lua sees them: handles, declarations, refs and views. */
#ifndef KIN_LUA_TYPES_H
#define KIN_LUA_TYPES_H

#include "lua/binding.h"
#include "kin/unstable/world_layout.h"

/* ---- Handles (handles.c) ---- */

/* The userdata of a type or of a field. There is one for each, it never changes, and it lasts as long as its world. */
typedef struct kin_lua_handle {
    kin_lua_world *world;
    kin_store *store; /* valid while the world is open */
    kin_type type;
    kin_field field; /* 0 for a type */
    kin_kind kind;
    const char *name;             /* of the type, or of the field */
    struct kin_lua_handle *owner; /* the type's handle; a type's is itself */
    const void *key;              /* what lua_topointer gives for the name */
} kin_lua_handle;

/* Sets of kinds. */
enum {
    KIN_LUA_ANY_KIND = (1 << KIN_KIND_COUNT) - 1,
    KIN_LUA_LINK_KINDS = 1 << KIN_LINK | 1 << KIN_LINKS
};

/* Any world's handle, or NULL. */
kin_lua_handle *kin_lua_test_handle(lua_State *L, int index);

/* These take a handle of this open world, or a type's name. The first takes a field's handle too, unless it is gone. */
kin_lua_handle *kin_lua_check_handle(lua_State *L, kin_lua_world *world, int index);
kin_lua_handle *kin_lua_check_type(lua_State *L, kin_lua_world *world, int index, unsigned kinds);

/* The field of a type that the string at `key` names now; an error if there is none. */
kin_lua_handle *kin_lua_check_field(lua_State *L, const kin_lua_handle *type, int key);

/* The handle of a type or field that exists, wherever it was declared. It is made on first use. */
kin_lua_handle *kin_lua_type_handle(lua_State *L, kin_lua_world *world, kin_type type);
kin_lua_handle *kin_lua_field_handle(lua_State *L, kin_lua_world *world, kin_field field);
void kin_lua_push_handle(lua_State *L, const kin_lua_handle *handle);

/* ---- Declarations (declare.c) ---- */

/* Pushes an option as Lua last declared the type ("migrate", "encode", "decode", a hook), or nil. True unless nil. */
bool kin_lua_push_type_option(lua_State *L, kin_lua_world *world, kin_type type, const char *key);

/*
 * kin_declare_begin, kin_declare_commit and kin_declare_abort, together with the types' Lua options. The first may
 * raise. The others never do; the commit may run hooks, so call it inside a frame.
 */
void kin_lua_declare_begin(lua_State *L, kin_lua_world *world);
kin_status kin_lua_declare_commit(kin_lua_world *world);
void kin_lua_declare_abort(kin_lua_world *world);

/* ---- Refs and views (refs.c) ---- */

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

#endif
