/* The handles of types and fields, and finding them from what a script passes. */
#ifndef KIN_LUA_HANDLES_H
#define KIN_LUA_HANDLES_H

#include "kin/unstable/kinds.h"
#include "kin/unstable/world_layout.h"
#include "lua/class.h"
#include "lua/enum_values.h"
#include "lua/errors.h"
#include "lua/world_object.h"

/* The userdata of a type or field. Each has exactly one handle, which never changes and lasts as long as its world. */
typedef struct kin_lua_handle {
    kin_lua_world *world;
    kin_store *store; /* valid while the world is open */
    kin_type type;
    kin_field field; /* 0 for a type */
    kin_kind kind;
    const char *name;             /* of the type, or of the field */
    struct kin_lua_handle *owner; /* the handle of a field's type; a type's handle points to itself */
    const void *key;              /* what lua_topointer gives for the name */
    const kin_enum *enumeration;  /* of a field that is an enum; valid while the world is open */
} kin_lua_handle;

/* Bit sets for the `kinds` parameters, in which bit `1 << kind` stands for a kin_kind. */
enum {
    KIN_LUA_ANY_KIND = (1 << KIN_KIND_COUNT) - 1,
    KIN_LUA_LINK_KINDS = 1 << KIN_LINK | 1 << KIN_LINKS
};

/* Returns the handle at `index`, whichever world it belongs to, or NULL if the value is not a handle. */
kin_lua_handle *kin_lua_test_handle(lua_State *L, int index);

/*
 * Returns the handle for the value at `index`, which is a type or existing field of this open world, or a type's name.
 * Raises for any other value.
 */
kin_lua_handle *kin_lua_check_handle(lua_State *L, kin_lua_world *world, int index);

/* Works like kin_lua_check_handle, but accepts only a type whose kind is in the set `kinds`. */
kin_lua_handle *kin_lua_check_type(lua_State *L, kin_lua_world *world, int index, unsigned kinds);

/* Returns the type's field that the string at index `key` names, or raises if there is none. */
kin_lua_handle *kin_lua_check_field(lua_State *L, const kin_lua_handle *type, int key);

/* These functions return the handle of an existing type or field, declared in Lua or C, and make it on first use. */
kin_lua_handle *kin_lua_type_handle(lua_State *L, kin_lua_world *world, kin_type type);
kin_lua_handle *kin_lua_field_handle(lua_State *L, kin_lua_world *world, kin_field field);
void kin_lua_push_handle(lua_State *L, const kin_lua_handle *handle);

extern const kin_lua_class kin_lua_handle_class;

/* Clears the cache behind `Type.field` for one type, or for all types if `type` is 0. It does not allocate. */
void kin_lua_forget_fields(const kin_lua_world *world, kin_type type);

/* Returns the field's column. The pointer is valid until the next declaration. */
static inline const kin_column *kin_lua_column(const kin_lua_handle *field) {
    return &kin_layout_of(field->world->core)->columns[field->field];
}

/* Returns the field's kin_scalar, or KIN_LUA_ENUM. */
static inline kin_scalar kin_lua_scalar_of(const kin_column *column) {
    return (kin_scalar)(column->enumeration ? KIN_LUA_ENUM : column->scalar);
}

/* Tells whether the field holds one number, boolean or entity. */
static inline bool kin_lua_is_plain(const kin_column *column) {
    return kin_lua_scalar_of(column) <= KIN_ENTITY && column->length == 0;
}

/* Returns `field` if it still exists, or else the type's new field of the same name. Raises if there is none. */
kin_lua_handle *kin_lua_current_field(lua_State *L, const kin_lua_handle *field);

/* These functions return the core's description. They raise unless the world is open and the type or field exists. */
const kin_type_info *kin_lua_type_info(lua_State *L, const kin_lua_handle *type);
const kin_field_info *kin_lua_field_info(lua_State *L, const kin_lua_handle *field);

/* Raises for the key at `key`, which names none of the record's fields. `entity` may be 0. */
_Noreturn void kin_lua_no_field(lua_State *L, int key, const char *owner, const kin_record_info *info,
                                kin_entity entity);

/* Returns the handle of an existing field, and caches it under its name and the type that declares it. */
kin_lua_handle *kin_lua_cache_field(lua_State *L, kin_lua_world *world, kin_field field);

/* Works like kin_lua_check_field, and names `entity` in the error. */
kin_lua_handle *kin_lua_check_field_of(lua_State *L, const kin_lua_handle *type, int key, kin_entity entity);

/* Raises if the field belongs to a buffer. Callers use it where they need a single value on an entity. */
static inline void kin_lua_check_unbuffered(lua_State *L, const kin_lua_handle *field) {
    if (field->kind == KIN_BUFFER)
        kin_lua_error(L, "%s.%s is a field of a buffer; reach it through the buffer's view", field->owner->name,
                      field->name);
}

/* Raises for what world:get and world:set cannot reach: a buffer's field, or an object in a job. */
static inline void kin_lua_check_reachable(lua_State *L, const kin_lua_handle *handle) {
    if (handle->field) kin_lua_check_unbuffered(L, handle);
    if (handle->kind == KIN_OBJECT && handle->world->guest)
        kin_lua_error(L, "%s is an object, and those stay on the main thread", handle->name);
}

#endif
