/* From Lua values to cells, records and kin_value lists. `owner` names the type or event in errors. */
#ifndef KIN_LUA_PARSE_H
#define KIN_LUA_PARSE_H

#include "lua/handles.h"
#include "lua/scratch.h"

void kin_lua_to_cell(kin_lua_scratch *scratch, int index, const char *owner, const kin_field_info *field, void *cell);

/* Fills `record` with the defaults, and then from a table of some or all fields, or a ref. nil gives the defaults. */
void kin_lua_to_record(kin_lua_scratch *scratch, int index, const char *owner, const kin_record_info *info,
                       void *record);

/* Reads `{ x = "f32", m = "f32[16]" }`, sorted by name. `defaults` is the index of a table or nil, or 0 (fields.c). */
kin_field_desc *kin_lua_to_fields(kin_lua_scratch *scratch, int index, int defaults, const char *owner,
                                  uint32_t *count);

/* Start it zeroed. It grows in the scratch, and each value has its `type` set. */
typedef struct kin_lua_values {
    kin_value *items;
    size_t count;
    size_t capacity;
} kin_lua_values;

/* Appends what world:set(e, handle, value) stores. With `optional` it is world:add, where nil gives the defaults. */
void kin_lua_add_value(kin_lua_scratch *scratch, kin_lua_values *values, const kin_lua_handle *handle, int index,
                       bool optional);

/* Appends what world:spawn takes, or nothing for nil, ordered by type and field. */
void kin_lua_add_values(kin_lua_scratch *scratch, kin_lua_values *values, int index);

/* The first gives NULL if there is no such field, and the second raises. */
const kin_field_info *kin_lua_find_field(const kin_record_info *info, const char *name, size_t length);
const kin_field_info *kin_lua_field_at(const kin_lua_scratch *scratch, int key, const char *owner,
                                       const kin_record_info *info);

/* Raises unless the type or field can be added without a value. `entity` may be 0. */
void kin_lua_check_defaulted(lua_State *L, const kin_lua_handle *handle, kin_entity entity);

/* kin_lua_add_values for kin_spawn_many. */
void kin_lua_add_many_values(kin_lua_scratch *scratch, kin_lua_values *values, int index, size_t count);

#endif
