/* Whether two values of a field are equal. Numbers compare as numbers, except that NaN equals NaN. */
#ifndef KIN_TYPES_VALUE_EQUALITY_H
#define KIN_TYPES_VALUE_EQUALITY_H

#include "kin/unstable/text.h"

/* It has no branch, so that loops over it can be vectorised. */
#define KIN_FLOATS_DIFFER(a, b) (((a) != (b)) & (((a) == (a)) | ((b) == (b))))

/* NOLINTBEGIN(misc-redundant-expression): a float is compared with itself to find a NaN. */
#define KIN_DEFINE_FLOATS_EQUAL(name, T)                                                                               \
    static inline bool name(const char *a, const char *b, size_t size) {                                               \
        for (size_t at = 0; at < size; at += sizeof(T)) {                                                              \
            T left, right;                                                                                             \
            memcpy(&left, a + at, sizeof left);                                                                        \
            memcpy(&right, b + at, sizeof right);                                                                      \
            if (KIN_FLOATS_DIFFER(left, right)) return false;                                                          \
        }                                                                                                              \
        return true;                                                                                                   \
    }

KIN_DEFINE_FLOATS_EQUAL(kin_f32s_equal, float)
KIN_DEFINE_FLOATS_EQUAL(kin_f64s_equal, double)
/* NOLINTEND(misc-redundant-expression) */

/* Returns whether two cells hold equal values. Two different objects do if `objects_equal` is set and says so. */
static inline bool kin_values_equal(const kin_field_info *field, const void *a, const void *b,
                                    bool (*objects_equal)(void *context, kin_object a, kin_object b), void *context) {
    switch (field->scalar) {
    case KIN_F32: return kin_f32s_equal(a, b, field->size);
    case KIN_F64: return kin_f64s_equal(a, b, field->size);
    case KIN_STRING: return kin_texts_equal(*(const kin_text *)a, *(const kin_text *)b);
    case KIN_ANY: {
        const kin_object first = *(const kin_object *)a, second = *(const kin_object *)b;
        return first == second || (first && second && objects_equal && objects_equal(context, first, second));
    }
    default: return memcmp(a, b, field->size) == 0;
    }
}

#endif
