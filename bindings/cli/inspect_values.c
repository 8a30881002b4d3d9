/* Prints a snapshot's values, as JSON or in a similar form for a terminal. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/inspect.h"
#include "kin/unstable/kinds.h"

/*
 * A table that is nested deeper than this is printed separately, which keeps the depth within what JSON parsers accept.
 */
enum {
    MAX_PRINTED_DEPTH = 32
};
enum {
    FLOAT_SIZE = 40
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

static bool count_uses(void *printer, const kin_record_info *info, const void *record, bool valid) {
    for (uint32_t i = 0; i < info->field_count; i++) {
        const kin_field_info *field = &info->fields[i];
        if (field->scalar == KIN_ANY) count_use(printer, kin_image_rows_datum((const char *)record + field->offset));
    }
    return valid;
}

void kin_cli_printer_open(kin_cli_printer *printer, kin_cli_file *file, kin_cli_syntax syntax) {
    const kin_image *image = &file->image;
    *printer = (kin_cli_printer){.file = file, .syntax = syntax};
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

void kin_cli_print_string(const kin_cli_printer *printer, kin_text text) {
    putchar('"');
    kin_cli_print_escaped(text, printer->syntax);
    putchar('"');
}

/* Formats a number with only as many digits as it needs to read back unchanged. */
static void format_float(char text[FLOAT_SIZE], double value, bool single) {
    if (!isfinite(value)) snprintf(text, FLOAT_SIZE, "%s", isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
    for (int digits = single ? 6 : 15; isfinite(value) && digits <= 17; digits++) {
        snprintf(text, FLOAT_SIZE, "%.*g", digits, value);
        if ((single ? (double)strtof(text, NULL) : strtod(text, NULL)) == value) break;
    }
}

/* JSON has no infinities or NaN, so those are strings there. */
static void print_float(double value, bool single, bool quote_special) {
    char text[FLOAT_SIZE];
    format_float(text, value, single);
    printf(quote_special && !isfinite(value) ? "\"%s\"" : "%s", text);
}

kin_text kin_cli_key_text(kin_datum key, char room[KIN_CLI_KEY_SIZE]) {
    char text[FLOAT_SIZE];
    switch (key.kind) {
    case KIN_DATUM_STRING: return key.text;
    case KIN_DATUM_FLOAT: format_float(text, key.number, false); break;
    case KIN_DATUM_INTEGER: snprintf(text, sizeof text, "%" PRId64, key.integer); break;
    default: snprintf(text, sizeof text, "%s", key.kind == KIN_DATUM_TRUE ? "true" : "false"); break;
    }
    return (kin_text){room, (size_t)snprintf(room, KIN_CLI_KEY_SIZE, "[%s]", text)};
}

void kin_cli_print_key(const kin_cli_printer *printer, kin_datum key, const uint32_t *numbers, size_t position) {
    const char *quote = printer->syntax == KIN_CLI_JSON ? "\"" : "";
    char room[KIN_CLI_KEY_SIZE];
    fputs(quote, stdout);
    kin_cli_print_escaped(kin_cli_key_text(key, room), printer->syntax);
    if (numbers && numbers[position]) printf(KIN_CLI_KEY_NUMBER, numbers[position]);
    printf("%s: ", quote);
}

static void print_nil(const kin_cli_printer *printer) {
    fputs(printer->syntax == KIN_CLI_JSON ? "null" : "nil", stdout);
}

static void print_datum(kin_cli_printer *printer, kin_datum datum, int depth);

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
    putchar(array ? '[' : '{');
    for (size_t i = 0; i < (size_t)table->items + table->pairs; i++) {
        kin_datum key = read_key(table, i, &at);
        if (i) fputs(", ", stdout);
        if (!array) kin_cli_print_key(printer, key, numbers, i);
        print_datum(printer, kin_datum_read(&at), depth + 1);
    }
    putchar(array ? ']' : '}');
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
    case KIN_DATUM_FLOAT: print_float(datum.number, false, printer->syntax == KIN_CLI_JSON); return;
    case KIN_DATUM_STRING: kin_cli_print_string(printer, datum.text); return;
    case KIN_DATUM_TABLE: break;
    }
    uint8_t *uses = &printer->uses[datum.table];
    if (*uses == USED_ONCE && depth < MAX_PRINTED_DEPTH) {
        print_table(printer, datum.table, depth);
        return;
    }
    if (*uses != DEFERRED) printer->deferred[printer->deferred_count++] = datum.table;
    *uses = DEFERRED;
    printf(printer->syntax == KIN_CLI_JSON ? "{\"$table\": %" PRIu32 "}" : "table %" PRIu32, datum.table);
}

void kin_cli_print_tables(kin_cli_printer *printer) {
    bool json = printer->syntax == KIN_CLI_JSON;
    for (uint32_t i = 0; i < printer->deferred_count; i++) {
        if (i == 0 || json) fputs(i && json ? ",\n" : "\n", stdout);
        printf(json ? "    \"%" PRIu32 "\": " : "table %" PRIu32 ": ", printer->deferred[i]);
        print_table(printer, printer->deferred[i], 0);
        if (!json) putchar('\n');
    }
}

static void print_scalar(kin_cli_printer *printer, kin_scalar scalar, const void *cell) {
    bool json = printer->syntax == KIN_CLI_JSON;
    switch (scalar) {
    case KIN_F32: print_float(*(const float *)cell, true, json); break;
    case KIN_F64: print_float(*(const double *)cell, false, json); break;
    case KIN_I8: printf("%d", *(const int8_t *)cell); break;
    case KIN_I16: printf("%d", *(const int16_t *)cell); break;
    case KIN_I32: printf("%" PRId32, *(const int32_t *)cell); break;
    case KIN_I64: printf("%" PRId64, *(const int64_t *)cell); break;
    case KIN_U8: printf("%d", *(const uint8_t *)cell); break;
    case KIN_U16: printf("%d", *(const uint16_t *)cell); break;
    case KIN_U32: printf("%" PRIu32, *(const uint32_t *)cell); break;
    case KIN_BOOL: fputs(*(const bool *)cell ? "true" : "false", stdout); break;
    case KIN_STRING: kin_cli_print_string(printer, *(const kin_text *)cell); break;
    case KIN_ANY: print_datum(printer, kin_image_rows_datum(cell), 0); break;
    case KIN_ENTITY:
        if (*(const kin_entity *)cell) {
            printf("%" PRIu64, *(const kin_entity *)cell);
        } else {
            print_nil(printer);
        }
    }
}

static void print_field(kin_cli_printer *printer, const kin_field_info *field) {
    const char *cell = (const char *)printer->file->record + field->offset;
    if (field->length == 0) print_scalar(printer, field->scalar, cell);
    for (uint32_t i = 0; i < field->length; i++) {
        fputs(i ? ", " : "[", stdout);
        print_scalar(printer, field->scalar, cell + (size_t)i * (field->size / field->length));
    }
    if (field->length) putchar(']');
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
