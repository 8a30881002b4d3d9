/* Filling a shadow with values of another declaration of its type, after a reload or from a snapshot. */
#include "changes/shadow.h"

#include "changes/same_value.h"
#include "types/record_values.h"

const kin_field_info *kin_shadow_match_field(const kin_shadow *shadow, const kin_field_info *other, uint32_t position) {
    const uint32_t first = kin_is_link(shadow->type);
    for (uint32_t i = position < first ? 0 : first; i < shadow->record.field_count; i++)
        if (i < first || strcmp(shadow->record.fields[i].name, other->name) == 0) return &shadow->record.fields[i];
    return NULL;
}

/* Converts one element, and returns whether converting it back gives the same value. `to` only borrows text. */
static bool convert_exactly(kin_world *world, kin_field_info to_field, void *to, kin_field_info from_field,
                            const void *from) {
    kin_text back; /* large enough for any scalar */
    to_field.length = from_field.length = 0;
    from_field.size = (uint32_t)kin_scalar_size(from_field.scalar);
    return kin_value_convert(&to_field, to, &from_field, from) &&
           kin_value_convert(&from_field, &back, &to_field, to) && kin_same_value(world, &from_field, &back, from);
}

kin_status kin_shadow_convert(kin_world *world, kin_shadow *shadow, const kin_field_info *field, uint32_t slot,
                              uint32_t row, const kin_field_info *from_field, const void *from) {
    char *cell = kin_shadow_cell(shadow, field, slot, row);
    if (kin_field_same_type(field, from_field)) return kin_value_copy(world, field, cell, from, false);
    const size_t size = kin_scalar_size(field->scalar), from_size = kin_scalar_size(from_field->scalar);
    bool is_exact = field->length == from_field->length;
    for (size_t i = 0; is_exact && i < field->size / size; i++) {
        kin_text value;
        is_exact = convert_exactly(world, *field, &value, *from_field, (const char *)from + i * from_size);
        if (is_exact && kin_scalar_is_owned(field->scalar)) return kin_value_copy(world, field, cell, &value, false);
        if (is_exact) memcpy(cell + i * size, &value, size);
    }
    if (!is_exact) kin_shadow_touch(shadow, slot);
    return KIN_OK;
}

void kin_shadow_touch_all(kin_shadow *shadow) {
    for (uint32_t chunk = 0; chunk < shadow->pages.count; chunk++) {
        for (uint32_t index = 0; shadow->pages.items[chunk] && index < KIN_CHUNK_SLOTS; index++) {
            const uint32_t slot = chunk * KIN_CHUNK_SLOTS + index;
            if (kin_shadow_rows(shadow, slot) > 0) kin_shadow_touch(shadow, slot);
        }
    }
}

static kin_status migrate_page(kin_world *world, kin_shadow *to, const kin_shadow *from, uint32_t chunk) {
    const uint32_t first = chunk * KIN_CHUNK_SLOTS, end = first + KIN_CHUNK_SLOTS;
    kin_status status = KIN_OK;
    for (uint32_t slot = first; status == KIN_OK && slot < end; slot++) {
        const int32_t rows = kin_shadow_rows(from, slot);
        if (rows >= 0) status = kin_shadow_add(world, to, slot, (uint32_t)rows);
        if (kin_bit(from->pages.items[chunk]->touched, slot - first)) kin_shadow_touch(to, slot);
    }
    for (uint32_t i = 0; i < from->record.field_count; i++) {
        const kin_field_info *old = &from->record.fields[i], *field = kin_shadow_match_field(to, old, i);
        for (uint32_t slot = first; field && slot < end; slot++) {
            for (uint32_t row = 0; status == KIN_OK && (int32_t)row < kin_shadow_rows(from, slot); row++)
                status = kin_shadow_convert(world, to, field, slot, row, old, kin_shadow_cell(from, old, slot, row));
        }
    }
    return status;
}

static bool has_same_names(const kin_shadow *to, const kin_shadow *from) {
    for (uint32_t i = 0; i < from->record.field_count; i++)
        if (!kin_shadow_match_field(to, &from->record.fields[i], i)) return false;
    return to->record.field_count == from->record.field_count;
}

kin_status kin_shadow_migrate(kin_world *world, kin_shadow *shadow) {
    if (kin_shadow_is_current(shadow)) return KIN_OK;
    kin_shadow made;
    kin_status status = kin_shadow_init(world, &made, shadow->type, shadow->field_name, shadow->group);
    if (status != KIN_OK) return status;
    for (uint32_t chunk = 0; status == KIN_OK && chunk < shadow->pages.count; chunk++)
        if (shadow->pages.items[chunk]) status = migrate_page(world, &made, shadow, chunk);
    if (status == KIN_OK && !has_same_names(&made, shadow)) kin_shadow_touch_all(&made);
    kin_shadow_free(world, status == KIN_OK ? shadow : &made);
    if (status == KIN_OK) *shadow = made;
    return status;
}
