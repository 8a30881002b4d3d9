/* Converts Lua values to cells, records and kin_value lists. `owner` names the type or event in errors. */
#ifndef KIN_LUA_PARSE_H
#define KIN_LUA_PARSE_H

#include "lua/handles.h"
#include "lua/scratch.h"

/* Converts the value at `index` to the field's type and writes it to `cell`, or raises. */
void kin_lua_to_cell(kin_lua_scratch *scratch, int index, const char *owner, const kin_field_info *field, void *cell);

/* Fills `record` with the defaults, and then from a table of some or all fields, or a ref. nil gives the defaults. */
void kin_lua_to_record(kin_lua_scratch *scratch, int index, const char *owner, const kin_record_info *info,
                       void *record);

/*
 * Reads a declaration such as `{ x = "f32", m = "f32[16]" }`, and returns its fields sorted by name. A list such as
 * `{ { "x", "f32" } }` keeps its order. `defaults` is the stack index of a table or nil, or 0 for no defaults. It is
 * defined in fields.c.
 */
kin_field_desc *kin_lua_to_fields(kin_lua_scratch *scratch, int index, int defaults, const char *owner,
                                  uint32_t *count);

/* Tells whether the value at `index` declares fields as a list, which gives their order. */
bool kin_lua_fields_are_ordered(lua_State *L, int index);

/* Raises unless a record has the fields in this order. Only a declaration in C can have given it another. */
void kin_lua_check_field_order(lua_State *L, const char *owner, const kin_field_desc *fields, uint32_t count,
                               const kin_record_info *record);

/* A list of values that grows in a scratch. It must start zeroed. Each item has its `type` set. */
typedef struct kin_lua_values {
    kin_value *items;
    size_t count;
    size_t capacity;
    bool may_nest;   /* a table may stand for a new entity in place of a target; see parse_nested.c */
    bool has_nested; /* set when one does */
} kin_lua_values;

/* Appends a value for the caller to fill. */
kin_value *kin_lua_append_value(kin_lua_scratch *scratch, kin_lua_values *values);

/* Sorts the values from `first` on, so that the order of a table's keys does not matter. Raises for a duplicate. */
void kin_lua_sort_values(kin_lua_scratch *scratch, kin_lua_values *values, size_t first);

/* Appends what world:set(e, handle, value) stores. With `optional`, nil gives the defaults, as in world:add. */
void kin_lua_add_value(kin_lua_scratch *scratch, kin_lua_values *values, const kin_lua_handle *handle, int index,
                       bool optional);

/* Appends the values of a table as world:spawn takes it, ordered by type and field. nil appends nothing. */
void kin_lua_add_values(kin_lua_scratch *scratch, kin_lua_values *values, int index);

/* Returns the record's field with this name, or NULL. */
const kin_field_info *kin_lua_find_field(const kin_record_info *info, const char *name, size_t length);

/* Returns the record's field that the value at index `key` names, or raises. */
const kin_field_info *kin_lua_field_at(const kin_lua_scratch *scratch, int key, const char *owner,
                                       const kin_record_info *info);

/* Raises unless the type or field can be added without a value. `entity` may be 0. */
void kin_lua_check_has_default(lua_State *L, const kin_lua_handle *handle, kin_entity entity);

/* Works like kin_lua_add_values, but also accepts an array with a number or target for each of `count` entities. */
void kin_lua_add_many_values(kin_lua_scratch *scratch, kin_lua_values *values, int index, size_t count);

#endif
