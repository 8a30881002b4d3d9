/* Keeping aside the values of fields that a redeclaration drops or rounds, and restoring them. */
#include "storage/kept.h"

#include "kin/unstable/give_warning.h"
#include "storage/blocks.h"
#include "world/world_state.h"

#include <stdio.h>

static size_t column_size(const kin_field_info *field) {
    return sizeof(kin_kept_column) + (size_t)KIN_CHUNK_SLOTS * field->size;
}

static char *cell_of(const kin_kept_column *column, uint32_t index) {
    return (char *)column->cells + (size_t)index * column->field.size;
}

static void drop_cell(kin_world *world, kin_kept_column *column, uint32_t index) {
    kin_value_release(world, column->field.scalar, cell_of(column, index));
    kin_clear_bit(column->mask, index);
    column->count--;
}

static void free_first(kin_world *world, kin_kept_column **link) {
    kin_kept_column *column = *link;
    *link = column->next;
    kin_free(world, column, column_size(&column->field));
}

void kin_kept_drop_slot(kin_world *world, kin_block *block, uint32_t slot) {
    for (kin_kept_column **link = kin_block_kept(block); *link;) {
        if (kin_bit((*link)->mask, kin_slot_index(slot))) drop_cell(world, *link, kin_slot_index(slot));
        if ((*link)->count == 0)
            free_first(world, link);
        else
            link = &(*link)->next;
    }
}

void kin_kept_drop_all(kin_world *world, kin_block *block) {
    for (kin_kept_column **link = kin_block_kept(block); *link; free_first(world, link)) {
        for (uint32_t index = 0; (*link)->count > 0; index++)
            if (kin_bit((*link)->mask, index)) drop_cell(world, *link, index);
    }
}

bool kin_kept_is_valid(const kin_block *block) {
    for (const kin_kept_column *column = *kin_block_kept(block); column; column = column->next) {
        uint32_t count = 0;
        for (uint32_t index = 0; index < KIN_CHUNK_SLOTS; index++) {
            if (!kin_bit(column->mask, index)) continue;
            if (!kin_bit(block->mask, index)) return false;
            count++;
        }
        if (count != column->count) return false;
    }
    return true;
}

size_t kin_kept_bytes(const kin_block *block) {
    size_t bytes = 0;
    for (const kin_kept_column *column = *kin_block_kept(block); column; column = column->next)
        bytes += column_size(&column->field);
    return bytes;
}

/* ---- Rounding ---- */

static bool convert_number(kin_scalar to_scalar, void *to, kin_scalar from_scalar, const void *from) {
    return kin_value_convert(&(kin_field_info){.scalar = to_scalar}, to, &(kin_field_info){.scalar = from_scalar},
                             from);
}

static uint32_t number_count(const kin_field_info *field) {
    return field->length ? field->length : 1;
}

/* Only a conversion to a float can round. A conversion to an integer is exact, or it fails. */
static bool may_round(const kin_field_info *from, const kin_field_info *to) {
    return kin_field_is_number(from) && (to->scalar == KIN_F32 || to->scalar == KIN_F64) && from->scalar != to->scalar;
}

static bool is_rounded(const kin_field_info *field, const char *value, kin_scalar to) {
    size_t size = kin_scalar_size(field->scalar);
    for (uint32_t i = 0; i < number_count(field); i++, value += size) {
        uint64_t there, back;
        if (!convert_number(to, &there, field->scalar, value)) return false;
        if (!convert_number(field->scalar, &back, to, &there) || memcmp(&back, value, size) != 0) return true;
    }
    return false;
}

/*
 * Returns the kept column that holds the value which the slot's field had before a redeclaration rounded it. The column
 * must have the name and the scalar of `field`. Returns NULL if there is none.
 */
static const kin_kept_column *find_precise(const kin_block *block, uint32_t index, const kin_field_info *field) {
    for (const kin_kept_column *column = *kin_block_kept(block); column; column = column->next) {
        if (column->rounded && column->field.scalar == field->scalar && kin_bit(column->mask, index) &&
            strcmp(column->field.name, field->name) == 0) {
            return column;
        }
    }
    return NULL;
}

/* Returns whether `present` is still the result of rounding `precise`, and so has not been overwritten. */
static bool is_untouched(const kin_kept_column *column, const void *precise, kin_scalar scalar, const void *present) {
    uint64_t rounded, converted;
    return convert_number(column->rounded_to, &rounded, column->field.scalar, precise) &&
           convert_number(scalar, &converted, column->rounded_to, &rounded) &&
           memcmp(&converted, present, kin_scalar_size(scalar)) == 0;
}

/*
 * Converts as kin_value_convert does, but where a number in `from` has not been overwritten since it was rounded, it
 * takes the unrounded number from the kept `column`. If `to` is NULL, it only tests whether the value fits.
 */
static bool convert_precisely(const kin_kept_column *column, uint32_t index, const kin_field_info *to_field, char *to,
                              const kin_field_info *from_field, const char *from) {
    if (!kin_field_is_number(from_field) || !kin_lengths_convert(to_field, from_field)) return false;
    size_t to_size = kin_scalar_size(to_field->scalar), from_size = kin_scalar_size(from_field->scalar);
    for (uint32_t i = 0; i < number_count(from_field); i++, from += from_size) {
        const char *precise = cell_of(column, index) + i * to_size;
        uint64_t number;
        if (i < number_count(&column->field) && is_untouched(column, precise, from_field->scalar, from))
            memcpy(&number, precise, to_size);
        else if (!convert_number(to_field->scalar, &number, from_field->scalar, from))
            return false;
        if (to) memcpy(to + i * to_size, &number, to_size);
    }
    return true;
}

/* Converts a field, and writes nothing unless all of it fits. If `to` is NULL, it only tests whether the value fits. */
static bool convert_field(const kin_block *old, uint32_t index, const kin_field_info *to_field, char *to,
                          const kin_field_info *from_field, const char *from) {
    const kin_kept_column *precise = find_precise(old, index, to_field);
    if (!precise)
        return to ? kin_value_convert(to_field, to, from_field, from) : kin_value_fits(to_field, from_field, from);
    return convert_precisely(precise, index, to_field, NULL, from_field, from) &&
           (!to || convert_precisely(precise, index, to_field, to, from_field, from));
}

/* ---- Restoring ---- */

const kin_field_info *kin_kept_convert(const kin_block *old, uint32_t slot, const kin_record_info *to_info, void *to,
                                       const kin_record_info *from_info, const void *from) {
    if (to_info->size) memcpy(to, to_info->defaults, to_info->size);
    const kin_field_info *misfit = NULL;
    for (uint32_t i = 0; i < to_info->field_count; i++) {
        const kin_field_info *field = &to_info->fields[i], *former = kin_record_find(from_info, field->name);
        bool fits = !former || convert_field(old, kin_slot_index(slot), field, (char *)to + field->offset, former,
                                             (const char *)from + former->offset);
        if (!fits && !misfit) misfit = field;
    }
    return misfit;
}

void kin_kept_restore(const kin_block *old, uint32_t slot, const kin_record_info *info, void *record) {
    uint32_t index = kin_slot_index(slot);
    for (const kin_kept_column *column = *kin_block_kept(old); column; column = column->next) {
        if (column->rounded || !kin_bit(column->mask, index)) continue;
        const kin_field_info *field = kin_record_find(info, column->field.name);
        if (!field) continue;
        char *cell = (char *)record + field->offset;
        if (memcmp(cell, (const char *)info->defaults + field->offset, field->size) == 0)
            convert_field(old, index, field, cell, &column->field, cell_of(column, index));
    }
}

/* ---- Keeping ---- */

/*
 * The values of one field that may need to be kept aside. `cells` is either a column of the block `old` or one of its
 * kept columns. `end` is the end of the new block's list of kept columns, where `keep` appends the next one.
 */
typedef struct source {
    const kin_block *old;
    const kin_field_info *field;
    const uint64_t *mask;
    const char *cells;
    kin_kept_column **end;
} source;

typedef enum selection {
    EVERY_VALUE,
    ROUNDED_VALUES,
    UNFIT_VALUES
} selection;

static bool is_selected(const source *from, uint32_t index, selection which, const kin_field_info *to) {
    const char *value = from->cells + (size_t)index * from->field->size;
    if (which == EVERY_VALUE) return true;
    if (which == ROUNDED_VALUES) return is_rounded(from->field, value, to->scalar);
    return !convert_field(from->old, index, to, NULL, from->field, value);
}

/*
 * Copies the values of `from` that `which` selects into a new kept column of the new block, unless it selects none.
 * `to` is the field as it is now declared, for is_selected. `rounded_to` is the scalar to which the values were
 * rounded, or NULL if they are the values of a dropped field.
 */
static kin_status keep(kin_world *world, source *from, selection which, const kin_field_info *to,
                       const kin_scalar *rounded_to) {
    kin_kept_column *column = NULL;
    for (uint32_t index = 0; index < KIN_CHUNK_SLOTS; index++) {
        if (!kin_bit(from->mask, index) || !is_selected(from, index, which, to)) continue;
        if (!column) {
            column = kin_alloc_zeroed(world, column_size(from->field));
            if (!column) return KIN_ERR_NOMEM;
            column->field = *from->field;
            column->rounded = rounded_to != NULL;
            if (rounded_to) column->rounded_to = *rounded_to;
            *from->end = column;
            from->end = &column->next;
        }
        const char *value = from->cells + (size_t)index * from->field->size;
        kin_status status = kin_value_copy(world, from->field, cell_of(column, index), value, false);
        if (status != KIN_OK) return status;
        kin_set_bit(column->mask, index);
        column->count++;
    }
    return KIN_OK;
}

static kin_status keep_if_rounded(kin_world *world, source *from, const kin_field_info *to) {
    return may_round(from->field, to) ? keep(world, from, ROUNDED_VALUES, to, &to->scalar) : KIN_OK;
}

static const char *stored_field_name(const kin_typedef *type, kin_field handle) {
    size_t i = 0;
    while (type->fields.items[i] != handle)
        i++;
    return type->field_names.items[i];
}

static kin_status keep_lost_fields(kin_world *world, const kin_typedef *type, const kin_record_info *to, source *from) {
    const kin_record_info *info = &type->schema->info.record;
    kin_status status = KIN_OK;
    for (uint32_t i = 0; i < info->field_count && status == KIN_OK; i++) {
        kin_field_info field = info->fields[i];
        const kin_field_info *successor = kin_record_find(to, field.name);
        if (successor && !may_round(&field, successor)) continue;
        field.name = stored_field_name(type, field.handle);
        *from = (source){from->old, &field, from->old->mask, kin_schema_cell(type->schema, from->old, i, 0), from->end};
        status = successor ? keep_if_rounded(world, from, successor) : keep(world, from, EVERY_VALUE, NULL, NULL);
        from->field = NULL;
    }
    return status;
}

/* Copies a kept column to the new block, except for the values that the new fields have restored. */
static kin_status keep_again(kin_world *world, const kin_kept_column *column, const kin_record_info *to, source *from) {
    const kin_field_info *field = kin_record_find(to, column->field.name);
    *from = (source){from->old, &column->field, column->mask, cell_of(column, 0), from->end};
    if (column->rounded) {
        bool taken = field && field->scalar == column->field.scalar;
        return taken ? KIN_OK : keep(world, from, EVERY_VALUE, NULL, &column->rounded_to);
    }
    if (!field) return keep(world, from, EVERY_VALUE, NULL, NULL);
    kin_status status = keep_if_rounded(world, from, field);
    return status == KIN_OK ? keep(world, from, UNFIT_VALUES, field, NULL) : status;
}

kin_status kin_kept_carry_over(kin_world *world, const kin_typedef *type, const kin_schema *to, const kin_block *old,
                               kin_block *block) {
    source from = {.old = old, .end = kin_block_kept(block)};
    bool keeps =
        to->keeps_lost_values && to->info.kind == KIN_COMPONENT && to->info.version == type->schema->info.version;
    kin_status status = keeps ? keep_lost_fields(world, type, &to->info.record, &from) : KIN_OK;
    for (const kin_kept_column *column = *kin_block_kept(old); column && status == KIN_OK; column = column->next)
        status = keep_again(world, column, &to->info.record, &from);
    return status;
}

static bool is_kept(const kin_replaced *change, kin_field handle) {
    for (uint32_t chunk = 0; chunk < change->block_count; chunk++) {
        const kin_kept_column *column = change->blocks[chunk] ? *kin_block_kept(change->blocks[chunk]) : NULL;
        for (; column; column = column->next)
            if (column->field.handle == handle) return true;
    }
    return false;
}

void kin_kept_warn(kin_world *world, const kin_replaced *change) {
    const kin_type_info *old = &change->type->schema->info;
    for (uint32_t i = 0; kin_warnings_wanted(world) && i < old->record.field_count; i++) {
        const kin_field_info *field = &old->record.fields[i];
        if (!is_kept(change, field->handle)) continue;
        const kin_field_info *successor = kin_record_find(&change->schema->info.record, field->name);
        char text[KIN_ERROR_SIZE];
        if (successor)
            (void)snprintf(text, sizeof text,
                           "%s.%s loses precision as %s; its values are kept aside until it is %s again", old->name,
                           field->name, kin_scalar_name(successor->scalar), kin_scalar_name(field->scalar));
        else
            (void)snprintf(text, sizeof text,
                           "%s.%s is no longer declared; its values are kept aside until it is again", old->name,
                           field->name);
        kin_warn(world, NULL, text);
    }
}
