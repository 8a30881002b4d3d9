/* Printing a snapshot's values, as JSON or in a like form for a terminal. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/inspect.h"
#include "kin/unstable/kinds.h"

/* Well within what JSON parsers take. */
enum {
    MAX_PRINTED_DEPTH = 32
};
enum {
    USED_ONCE = 1,
    SHARED,
    DEFERRED
};

static void count_use(kin_cli_printer *printer, kin_datum datum) {
    if (datum.kind == KIN_DATUM_TABLE && printer->uses[datum.table] < SHARED) printer->uses[datum.table]++;
}

static bool count_uses(void *printer, const kin_record_info *info, const void *record, bool valid) {
    for (uint32_t i = 0; i < info->field_count; i++) {
        const kin_field_info *field = &info->fields[i];
        if (field->scalar == KIN_ANY) count_use(printer, kin_rows_datum((const char *)record + field->offset));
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

static void print_text_key(const kin_cli_printer *printer, kin_text key) {
    const char *quote = printer->syntax == KIN_CLI_JSON ? "\"" : "";
    fputs(quote, stdout);
    kin_cli_print_escaped(key, printer->syntax);
    printf("%s: ", quote);
}

void kin_cli_print_key(const kin_cli_printer *printer, const char *name) {
    print_text_key(printer, (kin_text){name, strlen(name)});
}

/* Few digits if they read back as the same number. JSON has no infinities or NaN, so those are strings there. */
static void print_float(double value, bool single, bool quote_special) {
    char text[40];
    if (!isfinite(value)) {
        printf(quote_special ? "\"%s\"" : "%s", isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return;
    }
    for (int digits = single ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if ((single ? (double)strtof(text, NULL) : strtod(text, NULL)) == value) break;
    }
    fputs(text, stdout);
}

static void print_nil(const kin_cli_printer *printer) {
    fputs(printer->syntax == KIN_CLI_JSON ? "null" : "nil", stdout);
}

static void print_datum(kin_cli_printer *printer, kin_datum datum, int depth);

/* A key that is not a string stands in brackets. */
static void print_table_key(kin_cli_printer *printer, kin_datum key) {
    const char *quote = printer->syntax == KIN_CLI_JSON ? "\"" : "";
    if (key.kind == KIN_DATUM_STRING) {
        print_text_key(printer, key.text);
        return;
    }
    printf("%s[", quote);
    if (key.kind == KIN_DATUM_FLOAT) {
        print_float(key.number, false, false);
    } else {
        print_datum(printer, key, 0);
    }
    printf("]%s: ", quote);
}

static void print_table(kin_cli_printer *printer, uint32_t number, int depth) {
    const kin_image_table *table = &printer->file->image.tables[number];
    const uint8_t *at = table->data;
    bool array = table->pairs == 0 && table->items > 0;
    putchar(array ? '[' : '{');
    for (int64_t i = 0; i < (int64_t)table->items + table->pairs; i++) {
        kin_datum key = {.kind = KIN_DATUM_INTEGER, .integer = i + 1};
        if (i >= table->items) key = kin_datum_read(&at);
        if (i) fputs(", ", stdout);
        if (!array) print_table_key(printer, key);
        print_datum(printer, kin_datum_read(&at), depth + 1);
    }
    putchar(array ? ']' : '}');
}

static void print_datum(kin_cli_printer *printer, kin_datum datum, int depth) {
    switch (datum.kind) {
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
    case KIN_ANY: print_datum(printer, kin_rows_datum(cell), 0); break;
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
    putchar('{');
    for (uint32_t i = 0; i < info->field_count; i++) {
        if (i) fputs(", ", stdout);
        kin_cli_print_key(printer, info->fields[i].name);
        print_field(printer, &info->fields[i]);
    }
    putchar('}');
}

void kin_cli_print_rows(kin_cli_printer *printer, const kin_rows *rows, kin_kind kind, size_t count) {
    bool list = kind == KIN_BUFFER || kind == KIN_LINKS;
    if (list) putchar('[');
    for (size_t row = 0; row < count; row++) {
        kin_rows_next(rows, printer->file->record);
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
