/* Stores a number that came through the FFI in a cell of any numeric type. */
#ifndef KIN_FFI_NUMBERS_H
#define KIN_FFI_NUMBERS_H

#include <math.h>

#include "lua/values.h"

typedef union kin_ffi_cell {
    float f32;
    double f64;
    int64_t i64;
} kin_ffi_cell;

static inline bool kin_ffi_write_integer(kin_scalar scalar, int64_t value, void *cell) {
    switch (scalar) {
    case KIN_I8: return value == (int8_t)value && (*(int8_t *)cell = (int8_t)value, true);
    case KIN_I16: return value == (int16_t)value && (*(int16_t *)cell = (int16_t)value, true);
    case KIN_I32: return value == (int32_t)value && (*(int32_t *)cell = (int32_t)value, true);
    case KIN_I64: return *(int64_t *)cell = value, true;
    case KIN_U8: return value == (uint8_t)value && (*(uint8_t *)cell = (uint8_t)value, true);
    case KIN_U16: return value == (uint16_t)value && (*(uint16_t *)cell = (uint16_t)value, true);
    case KIN_U32: return value == (uint32_t)value && (*(uint32_t *)cell = (uint32_t)value, true);
    case KIN_ENTITY: return value > 0 && value < (int64_t)KIN_ENTITY_LIMIT && (*(int64_t *)cell = value, true);
    default: return false;
    }
}

/*
 * Writes a number to a cell. Returns false, without writing, if the number does not fit or is a NaN, which the binding
 * makes canonical.
 */
static inline bool kin_ffi_write_number(kin_scalar scalar, double value, void *cell) {
    if (value != value) return false;
    if (scalar == KIN_F32)
        *(float *)cell = (float)value;
    else if (scalar == KIN_F64)
        *(double *)cell = value;
    else
        return fabs(value) <= (double)KIN_LUA_MAX_I64 && (double)(int64_t)value == value &&
               kin_ffi_write_integer(scalar, (int64_t)value, cell);
    return true;
}

#endif
