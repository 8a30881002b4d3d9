/* Records: their layout, and copying, converting and releasing the values in them. */
#ifndef KIN_TYPES_RECORD_VALUES_H
#define KIN_TYPES_RECORD_VALUES_H

#include "base/memory.h"
#include "kin/type.h"

size_t kin_scalar_size(kin_scalar scalar);

static inline bool kin_scalar_is_number(kin_scalar scalar) {
    return scalar < KIN_BOOL;
}

/* Returns whether the field's values are numbers. Those of an enum are names, though its scalar is KIN_U8. */
static inline bool kin_field_is_number(const kin_field_info *field) {
    return kin_scalar_is_number(field->scalar) && !field->enumeration;
}

/* Returns whether two fields have the same type, so that the bytes of a value mean the same in both. */
bool kin_field_same_type(const kin_field_info *a, const kin_field_info *b);

/* Returns whether the field has the type that `desc` gives. */
bool kin_field_has_type(const kin_field_info *field, const kin_field_desc *desc);

/* Returns whether a stored value of this scalar owns memory or an object that must be released. */
static inline bool kin_scalar_is_owned(kin_scalar scalar) {
    return scalar >= KIN_STRING;
}

/* Checks the fields and lays them out, with copies of their names and defaults. `owner` is for messages. */
kin_status kin_record_info_init(kin_world *world, kin_record_info *info, const char *owner,
                                const kin_field_desc *fields, size_t count);
void kin_record_info_free(kin_world *world, kin_record_info *info);

const kin_field_info *kin_record_find(const kin_record_info *info, const char *name);

/* Returns whether the record has exactly these fields, in any order. Their names must be distinct. */
bool kin_record_has_fields(const kin_record_info *info, const kin_field_desc *fields, uint32_t count);
bool kin_record_owns_values(const kin_record_info *info);

/* These make `to` an owned copy of the borrowed `from`. After a failure, `to` owns nothing. */
kin_status kin_value_copy(kin_world *world, const kin_field_info *field, void *to, const void *from, bool deep);
kin_status kin_record_copy(kin_world *world, const kin_record_info *info, void *to, const void *from, bool deep);

/* These release the text and objects that a value or record owns, and zero those fields. */
void kin_value_release(kin_world *world, kin_scalar scalar, void *value);
void kin_record_release(kin_world *world, const kin_record_info *info, void *record);

/* Returns whether both fields are single values, or both are arrays and `to` is at least as long. */
static inline bool kin_lengths_convert(const kin_field_info *to, const kin_field_info *from) {
    return (to->length == 0) == (from->length == 0) && to->length >= from->length;
}

/* Returns the name that an enum's value stands for, or a string's text. The result has no bytes for any other value. */
kin_text kin_value_name(const kin_field_info *field, const void *value);

/* Returns whether a value of `from_field` can be converted to `to_field`. Enums and strings convert by name. */
bool kin_value_fits(const kin_field_info *to_field, const kin_field_info *from_field, const void *from);

/*
 * Converts a value, and returns false if it does not fit. Text and objects are not copied: `to` borrows them from
 * `from`. If `to` is a longer array, its extra elements are left as they are.
 */
bool kin_value_convert(const kin_field_info *to_field, void *to, const kin_field_info *from_field, const void *from);

/*
 * Fills `to` with its defaults and then with the fields of `from` that have the same name and fit. Text and objects are
 * not copied, so `to` only borrows them. Returns the first field that does not fit, or NULL.
 */
const kin_field_info *kin_record_convert(const kin_record_info *to_info, void *to, const kin_record_info *from_info,
                                         const void *from);

#endif
