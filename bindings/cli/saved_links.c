/* Indexes the saved records of links by their ends. */
#include "cli/saved_links.h"

#include <stdlib.h>

static int compare_to_name(const void *name, const void *type) {
    return strcmp(name, ((const kin_image_type *)type)->name);
}

const kin_image_type *kin_cli_links_declarer(const kin_image *image, const kin_image_type *type) {
    if (type->links.count > 0) return type;
    const kin_image_type *inverse =
        bsearch(type->inverse, image->types, image->type_count, sizeof *type, compare_to_name);
    return inverse && inverse->links.count > 0 && strcmp(inverse->inverse, type->name) == 0 ? inverse : NULL;
}

static int compare_links(const void *left, const void *right) {
    const kin_entity *a = ((const kin_cli_link *)left)->ends, *b = ((const kin_cli_link *)right)->ends;
    int side = a[0] == b[0];
    return (a[side] > b[side]) - (a[side] < b[side]);
}

kin_cli_links kin_cli_links_read(kin_cli_file *file, const kin_image_type *type) {
    const kin_image_type *declarer = kin_cli_links_declarer(&file->image, type);
    if (!declarer) return (kin_cli_links){.info = NULL};
    const kin_image_links *saved = &declarer->links;
    kin_cli_links links = {.info = &saved->record, .is_symmetric = strcmp(type->inverse, type->name) == 0};
    links.items = kin_cli_allocate(saved->count, sizeof *links.items);
    links.records = kin_cli_allocate(saved->count, saved->record.size);
    uint32_t side = declarer != type;
    for (const kin_image_link_block *block = saved->blocks; block != saved->blocks + saved->block_count; block++) {
        kin_image_rows rows = kin_image_rows_open(links.info, block->data, block->count, file->columns);
        for (uint32_t row = 0; row < block->count; row++) {
            char *record = links.records + links.count * saved->record.size;
            kin_image_rows_next(&rows, record);
            links.items[links.count++] =
                (kin_cli_link){{kin_image_link_end(block, side, row), kin_image_link_end(block, !side, row)}, record};
        }
    }
    qsort(links.items, links.count, sizeof *links.items, compare_links);
    return links;
}

void kin_cli_links_free(kin_cli_links *links) {
    free(links->items);
    free(links->records);
}

const void *kin_cli_links_find(const kin_cli_links *links, kin_entity holder, kin_entity target) {
    for (int reversed = 0; links->info && reversed <= links->is_symmetric; reversed++) {
        kin_cli_link key = {{reversed ? target : holder, reversed ? holder : target}, NULL};
        const kin_cli_link *found = bsearch(&key, links->items, links->count, sizeof key, compare_links);
        if (found) return found->record;
    }
    return NULL;
}
