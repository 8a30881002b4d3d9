/* Whether two values of a field are the same. Numbers compare as numbers, except that NaN equals NaN. */
#ifndef KIN_CHANGES_SAME_VALUE_H
#define KIN_CHANGES_SAME_VALUE_H

#include "storage/field_match.h"
#include "world/world_state.h"

/* It has no branch, so that loops over it can be vectorised. */
#define KIN_FLOATS_DIFFER(a, b) (((a) != (b)) & (((a) == (a)) | ((b) == (b))))

bool kin_same_value(const kin_world *world, const kin_field_info *field, const void *a, const void *b);

/* Returns whether kin_word_differences takes the field, which it does for a single number, boolean or entity. */
static inline bool kin_is_word_comparable(const kin_field_info *field) {
    return field->length == 0 && field->scalar < KIN_STRING;
}

/* Compares 64 adjacent cells with 64 others, and returns a bit for each that differs. */
uint64_t kin_word_differences(const kin_field_info *field, const void *a, const void *b);

#endif
