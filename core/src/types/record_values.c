/* Records: their layout, and copying, converting and releasing the values in them. */
#include "types/record_values.h"

#include "types/enums.h"
#include "world/world_state.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The defaults of a record without fields. */
static const uint64_t nothing;

size_t kin_scalar_size(kin_scalar scalar) {
    static const uint8_t sizes[] = {
        [KIN_F32] = sizeof(float),      [KIN_F64] = sizeof(double),        [KIN_I8] = sizeof(int8_t),
        [KIN_I16] = sizeof(int16_t),    [KIN_I32] = sizeof(int32_t),       [KIN_I64] = sizeof(int64_t),
        [KIN_U8] = sizeof(uint8_t),     [KIN_U16] = sizeof(uint16_t),      [KIN_U32] = sizeof(uint32_t),
        [KIN_BOOL] = sizeof(bool),      [KIN_ENTITY] = sizeof(kin_entity), [KIN_STRING] = sizeof(kin_text),
        [KIN_ANY] = sizeof(kin_object),
    };
    return sizes[scalar];
}

static size_t alignment_of(kin_scalar scalar) {
    static const uint8_t alignments[] = {
        [KIN_F32] = _Alignof(float),      [KIN_F64] = _Alignof(double),        [KIN_I8] = _Alignof(int8_t),
        [KIN_I16] = _Alignof(int16_t),    [KIN_I32] = _Alignof(int32_t),       [KIN_I64] = _Alignof(int64_t),
        [KIN_U8] = _Alignof(uint8_t),     [KIN_U16] = _Alignof(uint16_t),      [KIN_U32] = _Alignof(uint32_t),
        [KIN_BOOL] = _Alignof(bool),      [KIN_ENTITY] = _Alignof(kin_entity), [KIN_STRING] = _Alignof(kin_text),
        [KIN_ANY] = _Alignof(kin_object),
    };
    return alignments[scalar];
}

static size_t round_up(size_t size, size_t alignment) {
    return (size + alignment - 1) / alignment * alignment;
}

static size_t size_of(const kin_field_desc *field) {
    return kin_scalar_size(field->scalar) * (field->length ? field->length : 1);
}

static kin_status check_field(kin_world *world, const char *owner, const kin_field_desc *fields, size_t index) {
    const kin_field_desc *field = &fields[index];
    if (!field->name || !field->name[0])
        return kin_fail(world, KIN_ERR_ARGUMENT, "field %u of %s has no name", (unsigned)index + 1, owner);
    if (strlen(field->name) > KIN_MAX_NAME_LENGTH)
        return kin_fail(world, KIN_ERR_LIMIT, "the name of field %u of %s is longer than %d bytes", (unsigned)index + 1,
                        owner, KIN_MAX_NAME_LENGTH);
    if ((unsigned)field->scalar > KIN_ANY)
        return kin_fail(world, KIN_ERR_ARGUMENT, "%s.%s has an unknown field type", owner, field->name);
    if (field->length && !kin_scalar_is_number(field->scalar))
        return kin_fail(world, KIN_ERR_ARGUMENT, "%s.%s cannot be an array: only numbers form arrays", owner,
                        field->name);
    if (field->length > KIN_MAX_ARRAY_LENGTH)
        return kin_fail(world, KIN_ERR_LIMIT, "%s.%s is an array of more than %d numbers", owner, field->name,
                        KIN_MAX_ARRAY_LENGTH);
    for (size_t i = 0; i < index; i++)
        if (strcmp(fields[i].name, field->name) == 0)
            return kin_fail(world, KIN_ERR_ARGUMENT, "%s has two fields named %s", owner, field->name);
    return field->names || field->name_count ? kin_enum_check(world, owner, field) : KIN_OK;
}

static kin_status measure(kin_world *world, const char *owner, const kin_field_desc *fields, size_t count,
                          size_t *size) {
    if (count > KIN_MAX_FIELDS)
        return kin_fail(world, KIN_ERR_LIMIT, "%s has more than %d fields", owner, KIN_MAX_FIELDS);
    if (count && !fields) return kin_fail(world, KIN_ERR_ARGUMENT, "the fields of %s are missing", owner);
    size_t end = 0, widest = 1;
    for (size_t i = 0; i < count; i++) {
        kin_status status = check_field(world, owner, fields, i);
        if (status != KIN_OK) return status;
        size_t alignment = alignment_of(fields[i].scalar);
        end = round_up(end, alignment) + size_of(&fields[i]);
        if (alignment > widest) widest = alignment;
    }
    *size = round_up(end, widest);
    if (*size > KIN_MAX_RECORD_SIZE)
        return kin_fail(world, KIN_ERR_LIMIT, "a record of %s is larger than %d bytes", owner, KIN_MAX_RECORD_SIZE);
    return KIN_OK;
}

kin_status kin_record_info_init(kin_world *world, kin_record_info *info, const char *owner,
                                const kin_field_desc *fields, size_t count) {
    *info = (kin_record_info){.defaults = &nothing};
    size_t size = 0;
    kin_status status = measure(world, owner, fields, count, &size);
    if (status != KIN_OK || count == 0) return status;

    kin_field_info *laid = kin_alloc_zeroed(world, count * sizeof *laid);
    char *defaults = laid ? kin_alloc_zeroed(world, size) : NULL;
    if (!defaults) {
        kin_free(world, laid, count * sizeof *laid);
        return KIN_ERR_NOMEM;
    }
    *info = (kin_record_info){laid, (uint32_t)count, (uint32_t)size, defaults};

    size_t end = 0;
    for (size_t i = 0; i < count && status == KIN_OK; i++) {
        const kin_field_desc *field = &fields[i];
        size_t offset = round_up(end, alignment_of(field->scalar));
        end = offset + size_of(field);
        laid[i] = (kin_field_info){.name = kin_string_copy(world, field->name),
                                   .scalar = field->scalar,
                                   .length = field->length,
                                   .offset = (uint32_t)offset,
                                   .size = (uint32_t)size_of(field),
                                   .enumeration = field->names ? kin_enum_intern(world, field) : NULL};
        if (!laid[i].name || (field->names && !laid[i].enumeration))
            status = KIN_ERR_NOMEM;
        else if (field->default_value)
            status = kin_value_copy(world, &laid[i], defaults + offset, field->default_value, true);
    }
    if (status != KIN_OK) kin_record_info_free(world, info);
    return status;
}

void kin_record_info_free(kin_world *world, kin_record_info *info) {
    if (info->field_count) {
        kin_record_release(world, info, (void *)info->defaults);
        for (uint32_t i = 0; i < info->field_count; i++)
            if (info->fields[i].name) kin_string_free(world, info->fields[i].name);
        kin_free(world, info->defaults, info->size);
        kin_free(world, info->fields, info->field_count * sizeof *info->fields);
    }
    *info = (kin_record_info){.defaults = &nothing};
}

const kin_field_info *kin_record_find(const kin_record_info *info, const char *name) {
    for (uint32_t i = 0; i < info->field_count; i++)
        if (strcmp(info->fields[i].name, name) == 0) return &info->fields[i];
    return NULL;
}

bool kin_field_same_type(const kin_field_info *a, const kin_field_info *b) {
    return a->scalar == b->scalar && a->length == b->length && kin_enum_equal(a->enumeration, b->enumeration);
}

bool kin_field_has_type(const kin_field_info *field, const kin_field_desc *desc) {
    return field->scalar == desc->scalar && field->length == desc->length &&
           kin_enum_has_names(field->enumeration, desc->names, desc->name_count);
}

bool kin_record_has_fields(const kin_record_info *info, const kin_field_desc *fields, uint32_t count) {
    if (count != info->field_count) return false;
    for (uint32_t i = 0; i < count; i++) {
        const kin_field_info *same = kin_record_find(info, fields[i].name);
        if (!same || !kin_field_has_type(same, &fields[i])) return false;
    }
    return true;
}

bool kin_record_owns_values(const kin_record_info *info) {
    for (uint32_t i = 0; i < info->field_count; i++)
        if (kin_scalar_is_owned(info->fields[i].scalar)) return true;
    return false;
}

static kin_status copy_text(kin_world *world, void *to, const void *from) {
    kin_text text;
    memcpy(&text, from, sizeof text);
    memset(to, 0, sizeof text);
    if (text.length == 0) return KIN_OK;
    if (!text.bytes) return KIN_ERR_ARGUMENT;
    char *bytes = text.length < SIZE_MAX ? kin_alloc(world, text.length + 1) : NULL;
    if (!bytes) return KIN_ERR_NOMEM;
    memcpy(bytes, text.bytes, text.length);
    bytes[text.length] = '\0';
    text.bytes = bytes;
    memcpy(to, &text, sizeof text);
    return KIN_OK;
}

static kin_status copy_object(kin_world *world, void *to, const void *from, bool deep) {
    kin_object source;
    memcpy(&source, from, sizeof source);
    kin_object object = source;
    bool copied = !source || !world->objects.copy || world->objects.copy(world->objects.context, source, deep, &object);
    if (!copied) object = 0;
    memcpy(to, &object, sizeof object);
    if (copied) return KIN_OK;
    if (!world->owns_object || world->owns_object(world->objects.context, source)) return KIN_ERR_NOMEM;
    return kin_fail(world, KIN_ERR_ARGUMENT,
                    "this world's objects are Lua values, and %" PRIu64 " is none of them; keep a handle of your own "
                    "in an i64 field",
                    source);
}

kin_status kin_value_copy(kin_world *world, const kin_field_info *field, void *to, const void *from, bool deep) {
    if (field->scalar == KIN_STRING) return copy_text(world, to, from);
    if (field->scalar == KIN_ANY) return copy_object(world, to, from, deep);
    memmove(to, from, field->size);
    return KIN_OK;
}

kin_status kin_record_copy(kin_world *world, const kin_record_info *info, void *to, const void *from, bool deep) {
    if (info->size) memmove(to, from, info->size);
    kin_status status = KIN_OK;
    for (uint32_t i = 0; i < info->field_count; i++) {
        const kin_field_info *field = &info->fields[i];
        if (!kin_scalar_is_owned(field->scalar)) continue;
        char *value = (char *)to + field->offset;
        if (status == KIN_OK)
            status = kin_value_copy(world, field, value, value, deep);
        else
            memset(value, 0, field->size); /* this value is still borrowed, so it must not be released */
    }
    if (status != KIN_OK) kin_record_release(world, info, to);
    return status;
}

void kin_value_release(kin_world *world, kin_scalar scalar, void *value) {
    if (scalar == KIN_STRING) {
        kin_text text;
        memcpy(&text, value, sizeof text);
        memset(value, 0, sizeof text);
        kin_free(world, text.bytes, text.length + 1);
    } else if (scalar == KIN_ANY) {
        kin_object object;
        memcpy(&object, value, sizeof object);
        memset(value, 0, sizeof object);
        if (object && world->objects.release) world->objects.release(world->objects.context, object);
    }
}

void kin_record_release(kin_world *world, const kin_record_info *info, void *record) {
    for (uint32_t i = 0; i < info->field_count; i++) {
        const kin_field_info *field = &info->fields[i];
        if (kin_scalar_is_owned(field->scalar)) kin_value_release(world, field->scalar, (char *)record + field->offset);
    }
}

typedef union number {
    float f32;
    double f64;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
} number;

static double read_number(kin_scalar scalar, const void *from) {
    number value;
    memcpy(&value, from, kin_scalar_size(scalar));
    switch (scalar) {
    case KIN_F32: return value.f32;
    case KIN_I8: return value.i8;
    case KIN_I16: return value.i16;
    case KIN_I32: return value.i32;
    case KIN_I64: return (double)value.i64;
    case KIN_U8: return value.u8;
    case KIN_U16: return value.u16;
    case KIN_U32: return value.u32;
    default: return value.f64;
    }
}

static bool is_whole_within(double value, double least, double most) {
    return value >= least && value <= most && (double)(int64_t)value == value;
}

/* An integer type must hold the value exactly. A float type may round it, but must not overflow. */
static bool number_fits(kin_scalar scalar, double value) {
    switch (scalar) {
    case KIN_F32: return !isfinite(value) || fabs(value) <= FLT_MAX;
    case KIN_I8: return is_whole_within(value, INT8_MIN, INT8_MAX);
    case KIN_I16: return is_whole_within(value, INT16_MIN, INT16_MAX);
    case KIN_I32: return is_whole_within(value, INT32_MIN, INT32_MAX);
    case KIN_I64: return is_whole_within(value, -0x1p53, 0x1p53);
    case KIN_U8: return is_whole_within(value, 0, UINT8_MAX);
    case KIN_U16: return is_whole_within(value, 0, UINT16_MAX);
    case KIN_U32: return is_whole_within(value, 0, UINT32_MAX);
    default: return true;
    }
}

static void write_number(kin_scalar scalar, void *to, double value) {
    number result;
    switch (scalar) {
    case KIN_F32: result.f32 = (float)value; break;
    case KIN_I8: result.i8 = (int8_t)value; break;
    case KIN_I16: result.i16 = (int16_t)value; break;
    case KIN_I32: result.i32 = (int32_t)value; break;
    case KIN_I64: result.i64 = (int64_t)value; break;
    case KIN_U8: result.u8 = (uint8_t)value; break;
    case KIN_U16: result.u16 = (uint16_t)value; break;
    case KIN_U32: result.u32 = (uint32_t)value; break;
    default: result.f64 = value; break;
    }
    memcpy(to, &result, kin_scalar_size(scalar));
}

kin_text kin_value_name(const kin_field_info *field, const void *value) {
    kin_text text = {NULL, 0};
    if (field->scalar == KIN_STRING) {
        memcpy(&text, value, sizeof text);
        if (!text.length) text.bytes = "";
    } else if (field->enumeration) {
        text.bytes = kin_enum_name(field->enumeration, *(const uint8_t *)value);
        text.length = text.bytes ? strlen(text.bytes) : 0;
    }
    return text;
}

/* Converts from or to an enum, and returns false if the value does not fit. */
static bool convert_name(const kin_field_info *to_field, void *to, const kin_field_info *from_field, const void *from) {
    kin_text name = kin_value_name(from_field, from);
    if (!name.bytes) return false;
    if (to_field->scalar == KIN_STRING) {
        memcpy(to, &name, sizeof name);
        return true;
    }
    int position = to_field->enumeration ? kin_enum_position(to_field->enumeration, name.bytes, name.length) : -1;
    if (position >= 0) *(uint8_t *)to = (uint8_t)position;
    return position >= 0;
}

bool kin_value_fits(const kin_field_info *to_field, const kin_field_info *from_field, const void *from) {
    if (to_field->enumeration != from_field->enumeration)
        return convert_name(to_field, &(kin_text){0}, from_field, from);
    if (!kin_lengths_convert(to_field, from_field)) return false;
    if (to_field->scalar == from_field->scalar) return true;
    if (!kin_scalar_is_number(to_field->scalar) || !kin_scalar_is_number(from_field->scalar)) return false;
    size_t count = from_field->length ? from_field->length : 1, size = kin_scalar_size(from_field->scalar);
    for (size_t i = 0; i < count; i++)
        if (!number_fits(to_field->scalar, read_number(from_field->scalar, (const char *)from + i * size)))
            return false;
    return true;
}

bool kin_value_convert(const kin_field_info *to_field, void *to, const kin_field_info *from_field, const void *from) {
    if (to_field->enumeration != from_field->enumeration) return convert_name(to_field, to, from_field, from);
    if (!kin_value_fits(to_field, from_field, from)) return false;
    size_t count = from_field->length ? from_field->length : 1;
    size_t from_size = kin_scalar_size(from_field->scalar), to_size = kin_scalar_size(to_field->scalar);
    if (to_field->scalar == from_field->scalar) {
        memcpy(to, from, count * from_size);
        return true;
    }
    for (size_t i = 0; i < count; i++)
        write_number(to_field->scalar, (char *)to + i * to_size,
                     read_number(from_field->scalar, (const char *)from + i * from_size));
    return true;
}

/* Fields usually keep their order, so the search starts after the field that was found last. */
static const kin_field_info *find_from(const kin_record_info *info, const char *name, uint32_t *start) {
    for (uint32_t tried = 0, i = *start; tried < info->field_count; tried++, i++) {
        if (i == info->field_count) i = 0;
        if (strcmp(info->fields[i].name, name) != 0) continue;
        *start = i + 1;
        return &info->fields[i];
    }
    return NULL;
}

const kin_field_info *kin_record_convert(const kin_record_info *to_info, void *to, const kin_record_info *from_info,
                                         const void *from) {
    if (to_info->size) memcpy(to, to_info->defaults, to_info->size);
    const kin_field_info *misfit = NULL;
    uint32_t start = 0;
    for (uint32_t i = 0; i < to_info->field_count; i++) {
        const kin_field_info *field = &to_info->fields[i];
        const kin_field_info *old = find_from(from_info, field->name, &start);
        if (old && !kin_value_convert(field, (char *)to + field->offset, old, (const char *)from + old->offset) &&
            !misfit)
            misfit = field;
    }
    return misfit;
}
