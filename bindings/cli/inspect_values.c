/* Prints a snapshot's values, as JSON or in a similar form for a terminal. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/inspect.h"
#include "cli/saved_links.h"
#include "kin/unstable/kinds.h"

/*
 * A table that is nested deeper than this is printed separately, which keeps the depth within what JSON parsers accept.
 */
enum {
    MAX_PRINTED_DEPTH = 32
};
enum {
    USED_ONCE = 1,
    SHARED,
    DEFERRED
};

/* Returns the encoded data of the instance that `datum` refers to, or `datum` itself if it is not a reference. */
static kin_datum follow_reference(const kin_cli_printer *printer, kin_datum datum) {
    return datum.kind == KIN_DATUM_REFERENCE ? printer->file->image.instances[datum.instance - 1].encoding : datum;
}

static void count_use(kin_cli_printer *printer, kin_datum datum) {
    datum = follow_reference(printer, datum);
    if (datum.kind == KIN_DATUM_TABLE && printer->uses[datum.table] < SHARED) printer->uses[datum.table]++;
}

/* Returns whether these are the fields of a link with an inverse, whose record is printed with both of its sides. */
static bool is_printed_twice(const kin_cli_printer *printer, const kin_record_info *info) {
    return printer->file->type && info == &printer->file->type->links.record && *printer->file->type->inverse;
}

static bool count_uses(void *printer, const kin_record_info *info, const void *record, bool valid) {
    for (uint32_t i = 0; i < info->field_count; i++) {
        const kin_field_info *field = &info->fields[i];
        if (field->scalar != KIN_ANY) continue;
        for (int use = is_printed_twice(printer, info) ? 2 : 1; use > 0; use--)
            count_use(printer, kin_image_rows_datum((const char *)record + field->offset));
    }
    return valid;
}

static void print_datum(kin_cli_printer *printer, kin_datum datum, int depth);

static void print_any(kin_printer *printer, const void *cell) {
    print_datum((kin_cli_printer *)printer, kin_image_rows_datum(cell), 0);
}

void kin_cli_printer_open(kin_cli_printer *printer, kin_cli_file *file, kin_syntax syntax) {
    const kin_image *image = &file->image;
    *printer = (kin_cli_printer){.out = kin_cli_stdout(syntax), .file = file};
    printer->out.print_any = print_any;
    printer->uses = kin_cli_allocate(image->table_count, sizeof *printer->uses);
    printer->deferred = kin_cli_allocate(image->table_count, sizeof *printer->deferred);
    if (image->table_count) kin_cli_each_row(file, count_uses, printer);
    for (uint32_t i = 0; i < image->table_count; i++) {
        const uint8_t *at = image->tables[i].data;
        uint64_t count = image->tables[i].items + 2 * (uint64_t)image->tables[i].pairs;
        while (count--)
            count_use(printer, kin_datum_read(&at));
    }
}

void kin_cli_printer_close(kin_cli_printer *printer) {
    free(printer->uses);
    free(printer->deferred);
}

kin_text kin_cli_key_text(kin_datum key, char room[KIN_CLI_KEY_SIZE]) {
    char text[KIN_FLOAT_TEXT_SIZE];
    switch (key.kind) {
    case KIN_DATUM_STRING: return key.text;
    case KIN_DATUM_FLOAT: kin_format_float(text, key.number, false); break;
    case KIN_DATUM_INTEGER: snprintf(text, sizeof text, "%" PRId64, key.integer); break;
    default: snprintf(text, sizeof text, "%s", key.kind == KIN_DATUM_TRUE ? "true" : "false"); break;
    }
    return (kin_text){room, (size_t)snprintf(room, KIN_CLI_KEY_SIZE, "[%s]", text)};
}

void kin_cli_print_key(kin_cli_printer *printer, kin_datum key, const uint32_t *numbers, size_t position) {
    const char *quote = printer->out.syntax == KIN_SYNTAX_JSON ? "\"" : "";
    char room[KIN_CLI_KEY_SIZE];
    fputs(quote, stdout);
    kin_print_escaped(&printer->out, kin_cli_key_text(key, room));
    if (numbers && numbers[position]) printf(KIN_CLI_KEY_NUMBER, numbers[position]);
    printf("%s: ", quote);
}

static void print_nil(const kin_cli_printer *printer) {
    fputs(printer->out.syntax == KIN_SYNTAX_JSON ? "null" : "nil", stdout);
}

/* Returns the key of the table's value at `position`. A key outside the array part is read from `*at`. */
static kin_datum read_key(const kin_image_table *table, size_t position, const uint8_t **at) {
    if (position >= table->items) return kin_datum_read(at);
    return (kin_datum){.kind = KIN_DATUM_INTEGER, .integer = (int64_t)position + 1};
}

static uint32_t *number_table_keys(const kin_cli_printer *printer, const kin_image_table *table) {
    size_t count = (size_t)table->items + table->pairs;
    kin_datum *keys = kin_cli_allocate(count, sizeof *keys);
    const uint8_t *at = table->data;
    for (size_t i = 0; i < count; i++, kin_datum_read(&at))
        keys[i] = read_key(table, i, &at);
    uint32_t *numbers = kin_cli_number_keys(printer, keys, count);
    free(keys);
    return numbers;
}

static void print_table(kin_cli_printer *printer, uint32_t number, int depth) {
    const kin_image_table *table = &printer->file->image.tables[number];
    const uint8_t *at = table->data;
    bool array = table->pairs == 0 && table->items > 0;
    uint32_t *numbers = array ? NULL : number_table_keys(printer, table);
    bool json = printer->out.syntax == KIN_SYNTAX_JSON;
    if (table->class_name) {
        fputs(json ? "{\"$class\": " : "class ", stdout);
        kin_print_string(&printer->out, (kin_text){table->class_name, strlen(table->class_name)});
        fputs(json ? ", \"value\": " : " ", stdout);
    }
    putchar(array ? '[' : '{');
    for (size_t i = 0; i < (size_t)table->items + table->pairs; i++) {
        kin_datum key = read_key(table, i, &at);
        if (i) fputs(", ", stdout);
        if (!array) kin_cli_print_key(printer, key, numbers, i);
        print_datum(printer, kin_datum_read(&at), depth + 1);
    }
    putchar(array ? ']' : '}');
    if (table->class_name && json) putchar('}');
    free(numbers);
}

static void print_datum(kin_cli_printer *printer, kin_datum datum, int depth) {
    datum = follow_reference(printer, datum);
    switch (datum.kind) {
    case KIN_DATUM_REFERENCE:
    case KIN_DATUM_NIL: print_nil(printer); return;
    case KIN_DATUM_FALSE: fputs("false", stdout); return;
    case KIN_DATUM_TRUE: fputs("true", stdout); return;
    case KIN_DATUM_INTEGER: printf("%" PRId64, datum.integer); return;
    case KIN_DATUM_FLOAT: kin_print_float(&printer->out, datum.number, false); return;
    case KIN_DATUM_STRING: kin_print_string(&printer->out, datum.text); return;
    case KIN_DATUM_TABLE: break;
    }
    uint8_t *uses = &printer->uses[datum.table];
    if (*uses == USED_ONCE && depth < MAX_PRINTED_DEPTH) {
        print_table(printer, datum.table, depth);
        return;
    }
    if (*uses != DEFERRED) printer->deferred[printer->deferred_count++] = datum.table;
    *uses = DEFERRED;
    printf(printer->out.syntax == KIN_SYNTAX_JSON ? "{\"$table\": %" PRIu32 "}" : "table %" PRIu32, datum.table);
}

void kin_cli_print_tables(kin_cli_printer *printer) {
    bool json = printer->out.syntax == KIN_SYNTAX_JSON;
    for (uint32_t i = 0; i < printer->deferred_count; i++) {
        if (i == 0 || json) fputs(i && json ? ",\n" : "\n", stdout);
        printf(json ? "    \"%" PRIu32 "\": " : "table %" PRIu32 ": ", printer->deferred[i]);
        print_table(printer, printer->deferred[i], 0);
        if (!json) putchar('\n');
    }
}

static void print_field(kin_cli_printer *printer, const kin_field_info *field) {
    kin_print_field(&printer->out, field, (const char *)printer->file->record + field->offset);
}

static void print_record(kin_cli_printer *printer, const kin_record_info *info) {
    uint32_t *numbers = kin_cli_number_fields(printer, info);
    putchar('{');
    for (uint32_t i = 0; i < info->field_count; i++) {
        if (i) fputs(", ", stdout);
        kin_cli_print_key(printer, kin_cli_name_key(info->fields[i].name), numbers, i);
        print_field(printer, &info->fields[i]);
    }
    putchar('}');
    free(numbers);
}

void kin_cli_print_rows(kin_cli_printer *printer, const kin_image_rows *rows, kin_kind kind, size_t count) {
    bool list = kind == KIN_BUFFER || kind == KIN_LINKS;
    if (list) putchar('[');
    for (size_t row = 0; row < count; row++) {
        kin_image_rows_next(rows, printer->file->record);
        if (row) fputs(", ", stdout);
        if (kind == KIN_TAG) {
            fputs("true", stdout);
        } else if (kin_kind_has(kind, KIN_HAS_FIELDS)) {
            print_record(printer, rows->info);
        } else {
            print_field(printer, &rows->info->fields[0]);
        }
    }
    if (list) putchar(']');
}

void kin_cli_print_links(kin_cli_printer *printer, const kin_image_rows *rows, kin_kind kind, size_t count,
                         const kin_cli_links *links, kin_entity holder) {
    bool json = printer->out.syntax == KIN_SYNTAX_JSON;
    if (kind == KIN_LINKS) putchar('[');
    for (size_t row = 0; row < count; row++) {
        kin_image_rows_next(rows, printer->file->record);
        const void *record = kin_cli_links_find(links, holder, printer->file->record[0]);
        printf("%s%s", row ? ", " : "", json ? "{\"target\": " : "");
        print_field(printer, &rows->info->fields[0]);
        if (record) {
            fputs(json ? ", \"fields\": " : " ", stdout);
            memcpy(printer->file->record, record, links->info->size);
            print_record(printer, links->info);
        }
        if (json) putchar('}');
    }
    if (kind == KIN_LINKS) putchar(']');
}
