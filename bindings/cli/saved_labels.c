/* Collects the labels in a snapshot, for `kin inspect` and `kin graph`. */
#include "cli/saved_labels.h"

#include <stdlib.h>

#include "kin/unstable/bits.h"

/* Fills those of a chunk's `texts` that are still empty from one label field. */
static void read_block(kin_cli_file *file, const kin_image_label *label, const kin_image_block *block,
                       kin_text *texts) {
    const kin_image_rows rows = kin_image_rows_open(&label->type->record, block->data, block->rows, file->columns);
    for (uint32_t index = 0; index < KIN_CHUNK_SLOTS; index++) {
        if (!kin_bit(block->mask, index)) continue;
        kin_image_rows_next(&rows, file->record);
        if (!texts[index].length) memcpy(&texts[index], (char *)file->record + label->field->offset, sizeof *texts);
    }
}

kin_cli_labels kin_cli_labels_read(kin_cli_file *file) {
    const kin_image *image = &file->image;
    kin_cli_labels labels = {kin_cli_allocate(image->label_count ? image->entity_count : 0, sizeof *labels.items), 0};
    uint32_t *next_blocks = kin_cli_allocate(image->label_count, sizeof *next_blocks);
    for (uint32_t number = 0; image->label_count && number < image->chunk_count; number++) {
        const kin_image_chunk *chunk = &image->chunks[number];
        kin_text texts[KIN_CHUNK_SLOTS] = {0};
        for (uint32_t i = 0; i < image->label_count; i++) {
            const kin_image_type *type = image->labels[i].type;
            if (next_blocks[i] < type->block_count && type->blocks[next_blocks[i]].chunk == chunk)
                read_block(file, &image->labels[i], &type->blocks[next_blocks[i]++], texts);
        }
        uint32_t states[KIN_CHUNK_SLOTS];
        kin_image_states(chunk, states);
        for (uint32_t index = 0; index < KIN_CHUNK_SLOTS; index++)
            if (texts[index].length)
                labels.items[labels.count++] = (kin_cli_label){kin_image_entity(chunk, states, index), texts[index]};
    }
    free(next_blocks);
    return labels;
}

static int compare_slots(const void *entity, const void *item) {
    return (int)kin_slot(*(const kin_entity *)entity) - (int)kin_slot(((const kin_cli_label *)item)->entity);
}

const kin_cli_label *kin_cli_labels_find(const kin_cli_labels *labels, kin_entity entity) {
    const kin_cli_label *found = bsearch(&entity, labels->items, labels->count, sizeof *found, compare_slots);
    return found && found->entity == entity ? found : NULL;
}
