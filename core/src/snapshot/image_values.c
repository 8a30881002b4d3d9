/* Checks and indexes the Lua values of a snapshot as its image is opened: datums, tables, classes and instances. */
#include <math.h>

#include "snapshot/image_reader.h"

/* The minimum size of each kind of item in a file, in bytes. */
enum {
    MIN_INSTANCE_SIZE = 6,
    MIN_TABLE_SIZE = 8
};

/*
 * Records one occurrence of an instance, and sets `shared` from the second on. If the first occurrence is a reference,
 * it is stored in `encoding` to mark the instance as seen, until the real encoding replaces it.
 */
static void note_instance(kin_image_reader *in, kin_datum datum) {
    kin_image_instance *instance = &in->image->instances[datum.instance - 1];
    instance->shared = instance->encoding.instance != 0;
    if (!instance->shared || instance->encoding.kind == KIN_DATUM_REFERENCE) instance->encoding = datum;
}

kin_datum kin_image_take_datum(kin_image_reader *in) {
    const uint8_t *start = in->at;
    uint8_t kind = kin_image_take8(in);
    kin_image_require(in, kind <= KIN_DATUM_ENCODING, "a value is of no known kind");
    if (kind == KIN_DATUM_REFERENCE || kind == KIN_DATUM_ENCODING) {
        kin_image_require(in, kin_image_take32(in) - 1 < in->image->instance_count, "an instance is missing");
    }
    if (kind == KIN_DATUM_ENCODING) {
        kind = kin_image_take8(in);
        kin_image_require(in, kind != KIN_DATUM_NIL && kind <= KIN_DATUM_TABLE, "an instance is not valid");
    }
    if (kind == KIN_DATUM_INTEGER || kind == KIN_DATUM_FLOAT) kin_image_take64(in);
    if (kind == KIN_DATUM_STRING) kin_image_take_text(in);
    if (kind == KIN_DATUM_TABLE)
        kin_image_require(in, kin_image_take32(in) < in->image->table_count, "a table is missing");
    kin_datum datum = in->status == KIN_OK ? kin_datum_read(&start) : (kin_datum){.kind = KIN_DATUM_NIL};
    if (datum.instance) note_instance(in, datum);
    return datum;
}

static void take_table_value(kin_image_reader *in, const kin_image_table *table) {
    kin_datum value = kin_image_take_datum(in);
    kin_image_require(in, value.kind != KIN_DATUM_NIL, "a table holds nil");
    kin_image_require(in, !value.instance || value.kind == KIN_DATUM_REFERENCE, "a table holds an encoding");
    if (value.instance) in->image->tables_hold_instances = true;
    if (value.kind != KIN_DATUM_TABLE || in->image->tables[value.table].depth) return;
    in->image->tables[value.table].depth = table->depth + 1;
    kin_image_require(in, table->depth < KIN_MAX_TABLE_DEPTH, "tables are nested too deeply");
}

void kin_image_take_tables(kin_image_reader *in) {
    kin_image *image = in->image;
    image->tables = kin_image_take_array(in, &image->table_count, INT32_MAX, MIN_TABLE_SIZE, sizeof *image->tables);
    for (uint32_t i = 0; i < image->table_count && in->status == KIN_OK; i++) {
        kin_image_table *table = &image->tables[i];
        if (table->depth == 0) table->depth = 1;
        table->items = kin_image_take32(in);
        table->pairs = kin_image_take32(in);
        table->data = in->at;
        kin_image_require(in, table->items <= INT32_MAX && table->pairs <= INT32_MAX, "a table is too long");
        for (uint32_t item = 0; item < table->items && in->status == KIN_OK; item++)
            take_table_value(in, table);
        kin_datum previous = {.kind = KIN_DATUM_NIL};
        for (uint32_t pair = 0; pair < table->pairs && in->status == KIN_OK; pair++) {
            kin_datum key = kin_image_take_datum(in);
            bool usable =
                !key.instance && key.kind != KIN_DATUM_TABLE && !(key.kind == KIN_DATUM_FLOAT && isnan(key.number));
            kin_image_require(in, usable && kin_datum_compare(&previous, &key) < 0, "a table's keys are not valid");
            take_table_value(in, table);
            previous = key;
        }
    }
}

void kin_image_take_classes(kin_image_reader *in) {
    kin_image *image = in->image;
    image->class_names = (const char **)kin_image_take_array(in, &image->class_count, INT32_MAX, KIN_MIN_NAME_SIZE,
                                                             sizeof *image->class_names);
    for (uint32_t i = 0; i < image->class_count; i++) {
        image->class_names[i] = kin_image_take_name(in, false);
        kin_image_require(in, strlen(image->class_names[i]) <= KIN_MAX_NAME_LENGTH, "a name is not valid");
    }
}

void kin_image_take_table_classes(kin_image_reader *in) {
    kin_image *image = in->image;
    for (uint32_t count = kin_image_take32(in), least = 0; count > 0; count--) {
        uint32_t table = kin_image_take32(in), number = kin_image_take32(in);
        bool valid = table >= least && table < image->table_count && number < image->class_count;
        if (!kin_image_require(in, valid, "a table's class is not valid")) return;
        image->tables[table].class_name = image->class_names[number];
        least = table + 1;
    }
}

/*
 * Reads the number of instances. Their encoded values are in other sections, so the number is checked against the size
 * of the whole file and not of this section.
 */
void kin_image_take_instances(kin_image_reader *in) {
    kin_image *image = in->image;
    uint32_t count = kin_image_take32(in);
    if (!kin_image_require(in, count <= image->size / MIN_INSTANCE_SIZE && count <= INT32_MAX, "a count is too high"))
        return;
    if (KIN_SCRATCH_NEW(in->world, image->instances, count)) image->instance_count = count;
    if (!image->instances) in->status = KIN_ERR_NOMEM;
}

void kin_image_check_instances(kin_image_reader *in) {
    for (uint32_t i = 0; i < in->image->instance_count; i++) {
        kin_datum_kind kind = in->image->instances[i].encoding.kind;
        kin_image_require(in, kind != KIN_DATUM_NIL && kind != KIN_DATUM_REFERENCE, "an instance has no encoding");
    }
}
