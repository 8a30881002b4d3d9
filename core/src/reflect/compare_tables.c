/* Compares the Lua values of two images. Tables are visited breadth first, so no depth of nesting uses the C stack. */
#include "reflect/comparison.h"

#include <ctype.h>

enum {
    SHOWN_KEYS = 6
};

#define NO_PARENT SIZE_MAX

static const kin_datum nil = {.kind = KIN_DATUM_NIL};

/* Returns the encoding of an instance, and any other datum as it is. */
static kin_datum resolve(const kin_image *image, kin_datum datum) {
    return datum.kind == KIN_DATUM_REFERENCE ? image->instances[datum.instance - 1].encoding : datum;
}

static const char *class_of(const kin_image *image, kin_datum table) {
    const char *name = image->tables[table.table].class_name;
    return name ? name : "";
}

void kin_comparison_print_datum(const kin_comparison *self, int side, kin_datum datum, kin_printer *printer) {
    static const char *const words[] = {"nil", "false", "true"};
    char number[KIN_FLOAT_TEXT_SIZE];
    datum = resolve(self->images[side], datum);
    switch (datum.kind) {
    case KIN_DATUM_INTEGER: kin_print_integer(printer, datum.integer); break;
    case KIN_DATUM_FLOAT:
        kin_format_float(number, datum.number, false);
        kin_print_raw(printer, number);
        if (strspn(number, "-0123456789") == strlen(number)) kin_print_raw(printer, ".0");
        break;
    case KIN_DATUM_STRING: kin_print_string(printer, datum.text); break;
    case KIN_DATUM_TABLE:
        kin_print_name(printer, class_of(self->images[side], datum));
        kin_print_raw(printer, *class_of(self->images[side], datum) ? " {...}" : "{...}");
        break;
    default: kin_print_raw(printer, words[datum.kind]);
    }
}

static bool is_identifier(kin_text text) {
    for (size_t i = 0; i < text.length; i++) {
        const unsigned char byte = (unsigned char)text.bytes[i];
        if (byte >= 0x80 || !(isalpha(byte) || byte == '_' || (i > 0 && isdigit(byte)))) return false;
    }
    return text.length > 0;
}

/* Prints the last `depth` keys that lead to `key` in the pair `parent`. */
static void print_path(const kin_comparison *self, size_t parent, kin_datum key, int depth, kin_printer *printer) {
    if (parent == NO_PARENT) return;
    if (depth == 0) {
        kin_print_raw(printer, "[...]");
        return;
    }
    print_path(self, self->pairs.items[parent].parent, self->pairs.items[parent].key, depth - 1, printer);
    const bool is_name = key.kind == KIN_DATUM_STRING && is_identifier(key.text);
    kin_print_raw(printer, is_name ? "." : "[");
    if (is_name) kin_print_escaped(printer, key.text);
    if (!is_name) kin_comparison_print_datum(self, 0, key, printer);
    if (!is_name) kin_print_raw(printer, "]");
}

static bool are_alike(const kin_comparison *self, const kin_datum *a, const kin_datum *b) {
    if (a->kind != b->kind) return false;
    if (a->kind == KIN_DATUM_FLOAT) return a->integer == b->integer; /* by their bits */
    if (a->kind != KIN_DATUM_TABLE) return kin_datum_compare(a, b) == 0;
    return strcmp(class_of(self->images[0], *a), class_of(self->images[1], *b)) == 0;
}

/* Compares the values at one key. Two tables are queued, unless they have been compared before. */
static void compare_at(kin_comparison *self, size_t parent, kin_datum key, kin_datum before, kin_datum after) {
    const kin_datum values[2] = {resolve(self->images[0], before), resolve(self->images[1], after)};
    if (!are_alike(self, &values[0], &values[1])) {
        kin_difference *found = kin_comparison_add(self);
        if (!found) return;
        kin_text_printer text;
        print_path(self, parent, key, SHOWN_KEYS, kin_text_printer_open(&text, found->path));
        for (int side = 0; side < 2; side++)
            kin_comparison_print_datum(self, side, values[side], kin_text_printer_open(&text, found->texts[side]));
    } else if (values[0].kind == KIN_DATUM_TABLE) {
        const kin_table_pair pair = {{values[0].table, values[1].table}, parent, key};
        kin_map_entry *seen =
            kin_map_put(self->world, &self->seen_pairs, ((uint64_t)pair.tables[0] << 32 | pair.tables[1]) + 1);
        if (!seen || (!seen->value && !KIN_SCRATCH_PUSH(self->world, self->pairs, pair))) self->status = KIN_ERR_NOMEM;
        if (seen) seen->value = 1;
    }
}

/* Reads a table's keys in ascending order. Its items are stored apart, but belong among its other integer keys. */
typedef struct table_reader {
    const uint8_t *item, *pair;
    uint32_t items_read, item_count, pairs_left;
    kin_datum key, value; /* both nil at the end */
} table_reader;

static void advance(table_reader *reader) {
    const kin_datum index = {.kind = KIN_DATUM_INTEGER, .integer = (int64_t)reader->items_read + 1};
    const uint8_t *next = reader->pair;
    reader->key = reader->pairs_left ? kin_datum_read(&next) : nil;
    if (reader->items_read < reader->item_count &&
        (!reader->pairs_left || kin_datum_compare(&index, &reader->key) < 0)) {
        reader->key = index;
        reader->value = kin_datum_read(&reader->item);
        reader->items_read++;
    } else {
        reader->value = reader->pairs_left ? kin_datum_read(&next) : nil;
        reader->pair = next;
        reader->pairs_left -= reader->pairs_left > 0;
    }
}

static table_reader open_table(const kin_image_table *table) {
    table_reader reader = {table->data, table->data, 0, table->items, table->pairs, nil, nil};
    for (uint32_t i = 0; i < table->items; i++)
        kin_datum_read(&reader.pair);
    advance(&reader);
    return reader;
}

static void compare_pair(kin_comparison *self, size_t position) {
    const kin_table_pair pair = self->pairs.items[position];
    table_reader a = open_table(&self->images[0]->tables[pair.tables[0]]);
    table_reader b = open_table(&self->images[1]->tables[pair.tables[1]]);
    while (a.key.kind != KIN_DATUM_NIL || b.key.kind != KIN_DATUM_NIL) {
        const int order = a.key.kind == KIN_DATUM_NIL   ? 1
                          : b.key.kind == KIN_DATUM_NIL ? -1
                                                        : kin_datum_compare(&a.key, &b.key);
        compare_at(self, position, order <= 0 ? a.key : b.key, order <= 0 ? a.value : nil, order >= 0 ? b.value : nil);
        if (order <= 0) advance(&a);
        if (order >= 0) advance(&b);
    }
}

void kin_comparison_objects(kin_comparison *self, kin_datum before, kin_datum after) {
    self->pairs.count = 0;
    compare_at(self, NO_PARENT, nil, before, after);
    for (size_t i = 0; i < self->pairs.count && self->status == KIN_OK; i++)
        compare_pair(self, i);
}
