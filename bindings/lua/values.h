/* Converts plain values (numbers, booleans and entities) between Lua and cells. These functions need no world. */
#ifndef KIN_LUA_VALUES_H
#define KIN_LUA_VALUES_H

#include <math.h>

#include "lua/arguments.h"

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

/* Pushes a number. On LuaJIT every NaN becomes C's NAN, since LuaJIT would read a NaN's payload as a pointer. */
static inline void kin_lua_push_float(lua_State *L, double value) {
    lua_pushnumber(L, KIN_LUAJIT && value != value ? (double)NAN : value);
}

/* Pushes the number, boolean or entity in a cell. Raises for an i64 that the runtime cannot hold. */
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

/* Does the work of kin_lua_to_plain for integers, booleans and entities. */
bool kin_lua_to_discrete(lua_State *L, int index, kin_scalar scalar, void *cell);

/*
 * Writes the value at `index` to the cell of a number, boolean or entity. Every NaN is stored as C's NAN, and an
 * integer for an f32 is converted to a double first. Returns false, with the cell unchanged, if the value does not fit.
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

/* Room for any plain value. */
typedef union kin_lua_plain {
    float f32;
    double f64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
} kin_lua_plain;

#endif
