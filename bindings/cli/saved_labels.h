/* The labels of the entities in a snapshot. */
#ifndef KIN_CLI_SAVED_LABELS_H
#define KIN_CLI_SAVED_LABELS_H

#include "cli/inspect.h"

typedef struct kin_cli_label {
    kin_entity entity;
    kin_text text; /* it points into the file */
} kin_cli_label;

/* The entities that have a label, in slot order. The caller frees `items`. */
typedef struct kin_cli_labels {
    kin_cli_label *items;
    size_t count;
} kin_cli_labels;

kin_cli_labels kin_cli_labels_read(kin_cli_file *file);

/* Returns the entity's item, or NULL if it has no label. */
const kin_cli_label *kin_cli_labels_find(const kin_cli_labels *labels, kin_entity entity);

#endif
