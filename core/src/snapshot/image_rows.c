/* Reads an open image. kin_image_open has validated the bytes, so these functions do no bounds checks. */
#include "snapshot/format.h"
#include "types/enums.h"
#include "types/record_values.h"

static kin_text read_text(const uint8_t **at) {
    kin_text text = {(const char *)*at + 4, kin_load32(*at)};
    *at += 4 + text.length + 1;
    return text;
}

kin_datum kin_datum_read(const uint8_t **at) {
    kin_datum datum = {.instance = 0};
    uint8_t kind = *(*at)++;
    if (kind == KIN_DATUM_REFERENCE || kind == KIN_DATUM_ENCODING) {
        datum.instance = kin_load32(*at);
        *at += 4;
    }
    datum.kind = (kin_datum_kind)(kind == KIN_DATUM_ENCODING ? *(*at)++ : kind);
    if (datum.kind == KIN_DATUM_STRING) {
        datum.text = read_text(at);
    } else if (datum.kind == KIN_DATUM_TABLE) {
        datum.table = kin_load32(*at);
        *at += 4;
    } else if (datum.kind == KIN_DATUM_INTEGER) {
        datum.integer = (int64_t)kin_load64(*at);
        *at += 8;
    } else if (datum.kind == KIN_DATUM_FLOAT) {
        kin_snapshot_cells_decode(&datum.number, *at, sizeof datum.number, KIN_F64);
        *at += 8;
    }
    return datum;
}

const kin_image_chunk *kin_image_find_chunk(const kin_image *image, uint32_t number) {
    uint32_t low = 0, high = image->chunk_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (image->chunks[middle].number == number) return &image->chunks[middle];
        if (image->chunks[middle].number < number) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return NULL;
}

void kin_image_states(const kin_image_chunk *chunk, uint32_t states[KIN_CHUNK_SLOTS]) {
    static const uint32_t flags[] = {[KIN_RUN_ALIVE] = 0,
                                     [KIN_RUN_FREE] = KIN_STATE_FREE,
                                     [KIN_RUN_UNLOADED] = KIN_STATE_UNLOADED,
                                     [KIN_RUN_UNLOADED_DYING] = KIN_STATE_UNLOADED | KIN_STATE_DYING,
                                     [KIN_RUN_ORPHANED_WHILE_UNLOADED] = KIN_STATE_UNLOADED};
    const uint8_t *at = chunk->runs;
    for (uint32_t index = 0; index < KIN_CHUNK_SLOTS; at += 4) {
        uint32_t run = kin_load32(at);
        uint32_t state = (run >> KIN_RUN_VERSION_SHIFT) << KIN_STATE_SHIFT | flags[kin_state_of_run(run)];
        for (uint32_t end = index + run % KIN_LONGEST_RUN + 1; index < end; index++)
            states[index] = state;
    }
}

uint32_t kin_image_row_count(const kin_image_block *block, uint32_t holder) {
    return block->lengths ? kin_load32(block->lengths + (size_t)holder * 4) : 1;
}

kin_entity kin_image_link_end(const kin_image_link_block *block, uint32_t side, uint32_t row) {
    return kin_load64(block->ends + ((size_t)side * block->count + row) * sizeof(kin_entity));
}

kin_image_rows kin_image_rows_open(const kin_record_info *info, const uint8_t *data, size_t count,
                                   const uint8_t **columns) {
    for (uint32_t i = 0; i < info->field_count; i++) {
        kin_scalar scalar = info->fields[i].scalar;
        columns[i] = data;
        if (!kin_scalar_is_owned(scalar)) data += count * info->fields[i].size;
        for (size_t row = 0; scalar == KIN_STRING && row < count; row++)
            read_text(&data);
        for (size_t row = 0; scalar == KIN_ANY && row < count; row++)
            kin_datum_read(&data);
    }
    return (kin_image_rows){info, columns};
}

bool kin_image_rows_next(const kin_image_rows *rows, void *record) {
    bool valid = true;
    for (uint32_t i = 0; i < rows->info->field_count; i++) {
        const kin_field_info *field = &rows->info->fields[i];
        void *cell = (char *)record + field->offset;
        const uint8_t **column = &rows->columns[i];
        if (field->scalar == KIN_STRING) {
            kin_text text = read_text(column);
            *(kin_text *)cell = text.length ? text : (kin_text){NULL, 0};
        } else if (field->scalar == KIN_ANY) {
            *(kin_object *)cell = (uintptr_t)*column;
            kin_datum_read(column);
        } else {
            valid = kin_snapshot_cells_decode(cell, *column, field->size, field->scalar) && valid;
            valid = valid && (!field->enumeration || kin_enum_holds(field->enumeration, cell, 1));
            *column += field->size;
        }
    }
    return valid;
}

kin_datum kin_image_rows_datum(const void *cell) {
    const uint8_t *at = (const uint8_t *)(uintptr_t) * (const kin_object *)cell;
    return kin_datum_read(&at);
}
