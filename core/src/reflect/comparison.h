/* The state of a comparison of two images. Arrays of two hold the side before and the side after. */
#ifndef KIN_REFLECT_COMPARISON_H
#define KIN_REFLECT_COMPARISON_H

#include "kin/unstable/compare.h"
#include "kin/unstable/printer.h"
#include "snapshot/format.h"

/* Two tables that are reached by the same keys. */
typedef struct kin_table_pair {
    uint32_t tables[2];
    size_t parent; /* the position of the pair that holds them, or SIZE_MAX */
    kin_datum key; /* in the parent */
} kin_table_pair;

typedef struct kin_comparison {
    kin_world *world;
    const kin_image *images[2];
    kin_difference_filter filter;
    kin_difference *found;
    size_t capacity, total;
    kin_status status;
    kin_difference place; /* what is being compared; its path and texts stay empty */

    kin_map seen_pairs;
    KIN_ARRAY(kin_table_pair) pairs; /* those reached from the current value, breadth first */
    const uint8_t *columns[2][KIN_MAX_FIELDS];
    uint64_t records[2][KIN_MAX_ROW_SIZE / 8];
} kin_comparison;

/* Counts a difference at `place`. Returns it for the caller to complete, or NULL if there is no room to keep it. */
kin_difference *kin_comparison_add(kin_comparison *self);

/* A printer that writes to one of a difference's texts. It must not move. */
typedef struct kin_text_printer {
    kin_printer printer;
    kin_text_sink sink;
} kin_text_printer;

/* `text` must be zeroed. */
kin_printer *kin_text_printer_open(kin_text_printer *self, char text[KIN_DIFFERENCE_TEXT_SIZE]);

/* Prints a datum of one side, without the contents of a table (compare_tables.c). */
void kin_comparison_print_datum(const kin_comparison *self, int side, kin_datum datum, kin_printer *printer);

/* Compares two objects, and all the tables that they reach. */
void kin_comparison_objects(kin_comparison *self, kin_datum before, kin_datum after);

#endif
