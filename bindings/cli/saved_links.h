/* Finding the saved record of a link by its type, holder and target. */
#ifndef KIN_CLI_SAVED_LINKS_H
#define KIN_CLI_SAVED_LINKS_H

#include "cli/inspect.h"

typedef struct kin_cli_link {
    kin_entity ends[2];
    const void *record; /* as kin_image_rows_next reads it */
} kin_cli_link;

/* The records of one link type. If `info` is NULL, the snapshot has none for it. */
typedef struct kin_cli_links {
    const kin_record_info *info;
    kin_cli_link *items; /* sorted by their ends */
    size_t count;
    char *records;
    bool is_symmetric;
} kin_cli_links;

/* Returns the type under which the records of this type's links are saved: itself, its inverse, or NULL for none. */
const kin_image_type *kin_cli_links_declarer(const kin_image *image, const kin_image_type *type);

/* Reads the records of any type's links, with the holder as this type sees it at `ends[0]`. */
kin_cli_links kin_cli_links_read(kin_cli_file *file, const kin_image_type *type);
void kin_cli_links_free(kin_cli_links *links);

/* Returns the record of a link, or NULL. */
const void *kin_cli_links_find(const kin_cli_links *links, kin_entity holder, kin_entity target);

#endif
