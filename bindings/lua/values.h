/* Turning Lua values into cells, records and kin_value lists, and back. Tables are read raw. */
#ifndef KIN_LUA_VALUES_H
#define KIN_LUA_VALUES_H

#include <math.h>
#include <string.h>

#include "lua/types.h"

/* ---- Numbers, booleans and entities. These need no world, so workers use them too. ---- */

/* A double holds every integer up to this size. LuaJIT reads and writes no larger i64; Lua 5.4 takes them all. */
#define KIN_LUA_MAX_I64 (INT64_C(1) << 53)
#define KIN_LUA_HIGHEST_I64 (KIN_LUAJIT ? KIN_LUA_MAX_I64 : INT64_MAX)
#define KIN_LUA_LOWEST_I64 (KIN_LUAJIT ? -KIN_LUA_MAX_I64 : INT64_MIN)

_Noreturn void kin_lua_refuse_i64(lua_State *L, int64_t value);

static inline void kin_lua_push_i64(lua_State *L, int64_t value) {
    if (KIN_LUAJIT && (value < -KIN_LUA_MAX_I64 || value > KIN_LUA_MAX_I64)) kin_lua_refuse_i64(L, value);
    kin_lua_push_integer(L, value);
}

static inline size_t kin_lua_scalar_size(kin_scalar scalar) {
    static const uint8_t sizes[] = {4, 8, 1, 2, 4, 8, 1, 2, 4, sizeof(bool), 8, sizeof(kin_text), 8};
    return sizes[scalar];
}

/* LuaJIT would take a NaN's payload for a pointer. */
static inline void kin_lua_push_float(lua_State *L, double value) {
    lua_pushnumber(L, KIN_LUAJIT && value != value ? (double)NAN : value);
}

/* For scalars up to KIN_ENTITY. It raises for an i64 that the runtime cannot hold. */
static inline void kin_lua_push_plain(lua_State *L, kin_scalar scalar, const void *cell) {
    if (scalar <= KIN_F64) {
        kin_lua_push_float(L, scalar == KIN_F32 ? *(const float *)cell : *(const double *)cell);
        return;
    }
    switch (scalar) {
    case KIN_I8: kin_lua_push_integer(L, *(const int8_t *)cell); break;
    case KIN_I16: kin_lua_push_integer(L, *(const int16_t *)cell); break;
    case KIN_I32: kin_lua_push_integer(L, *(const int32_t *)cell); break;
    case KIN_I64: kin_lua_push_i64(L, *(const int64_t *)cell); break;
    case KIN_U8: kin_lua_push_integer(L, *(const uint8_t *)cell); break;
    case KIN_U16: kin_lua_push_integer(L, *(const uint16_t *)cell); break;
    case KIN_U32: kin_lua_push_integer(L, *(const uint32_t *)cell); break;
    case KIN_BOOL: lua_pushboolean(L, *(const uint8_t *)cell); break;
    default: kin_lua_push_entity(L, *(const kin_entity *)cell); break;
    }
}

bool kin_lua_to_discrete(lua_State *L, int index, kin_scalar scalar, void *cell);

/*
 * For scalars up to KIN_ENTITY. False, with the cell untouched, if the field cannot hold the value. Every NaN is
 * stored as C's NAN, and an integer becomes a double before it becomes a float.
 */
static inline bool kin_lua_to_plain(lua_State *L, int index, kin_scalar scalar, void *cell) {
    if (scalar > KIN_F64) return kin_lua_to_discrete(L, index, scalar, cell);
    if (lua_type(L, index) != LUA_TNUMBER) return false;
    double value = lua_tonumber(L, index);
    if (value != value) value = (double)NAN;
    if (scalar == KIN_F32)
        *(float *)cell = (float)value;
    else
        *(double *)cell = value;
    return true;
}

/* Raises "OWNER.FIELD of entity N takes ..., got ...". `field` may be NULL, and `entity` 0. */
_Noreturn void kin_lua_bad_value(lua_State *L, int index, const char *owner, const char *field, kin_scalar scalar,
                                 kin_entity entity);

/* ---- Scratch memory (scratch.c) ---- */

/*
 * Holds what one call has parsed, and needs no closing. Its functions raise if a finalizer closes the world or declares
 * a type meanwhile, so the core's descriptions of types stay valid across them.
 */
typedef struct kin_lua_scratch {
    lua_State *L;
    kin_lua_world *world;
    kin_entity entity; /* named in errors, unless 0 */
    /* Optional: takes what is not an entity where one is wanted, such as a placeholder. */
    bool (*to_entity)(void *context, lua_State *L, int index, kin_entity *entity);
    void *context;
    int slot; /* where its table of Lua values is, once it needs one */
    int kept;
    uint32_t loan;
    uint32_t revision;
    char *next;
    size_t room;
    uint64_t first[128];
} kin_lua_scratch;

/* Pushes one value, which must stay at its index for as long as the scratch is used. Call lua_settop first. */
void kin_lua_scratch_open(lua_State *L, kin_lua_world *world, kin_lua_scratch *scratch);

/* For a callback whose results the core reads after it has returned: they last until the next such scratch. */
void kin_lua_scratch_open_lasting(lua_State *L, kin_lua_world *world, kin_lua_scratch *scratch);

void *kin_lua_scratch_grow(kin_lua_scratch *scratch, size_t count, size_t size);

/* Uninitialised memory for `count` things of `size` bytes, rounded up and aligned to 8. */
static inline void *kin_lua_scratch_take(kin_lua_scratch *scratch, size_t count, size_t size) {
    if (count > UINT16_MAX || size > UINT16_MAX || count * size > scratch->room)
        return kin_lua_scratch_grow(scratch, count, size);
    size = (count * size + 7) & ~(size_t)7;
    scratch->next += size;
    scratch->room -= size;
    return scratch->next - size;
}

/* ---- Objects (objects.c) ---- */

/* An object that the core can borrow while the scratch lasts; 0 for nil. */
kin_object kin_lua_lend(kin_lua_scratch *scratch, int index);

/* Pushes a stored or lent object; nil for 0. It does not allocate. */
void kin_lua_push_object(lua_State *L, kin_lua_world *world, kin_object object);

/* Replaces the value on top by its deep copy, in which tables that have a metatable are shared. */
void kin_lua_deep_copy(lua_State *L);

/* ---- From Lua (parse.c). `owner` is the name of the type or event, for errors. ---- */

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

/* ---- To Lua (push.c). A finalizer that changes the source meanwhile does no harm. ---- */

void kin_lua_push_text(lua_State *L, kin_text text);

/* A fixed array becomes a plain table. */
void kin_lua_push_cell(lua_State *L, kin_lua_world *world, const kin_field_info *field, const void *cell);

/* A plain table. Whoever frees an `info` of their own must bump the world's `revision`. */
void kin_lua_push_record(lua_State *L, kin_lua_world *world, const kin_record_info *info, const void *record);

/* An array of ids, which must not lie in the core's memory. */
void kin_lua_push_entities(lua_State *L, const kin_entity *ids, size_t count);

/* `{ x = "f32", m = "f32[16]" }` */
void kin_lua_push_fields(lua_State *L, kin_lua_world *world, const kin_record_info *info);

#endif
