/* What `kin inspect` and `kin graph` share: an open snapshot file, and printing what is in it as harmless text. */
#ifndef KIN_CLI_INSPECT_H
#define KIN_CLI_INSPECT_H

#include <inttypes.h>
#include <string.h>

#include "kin/unstable/platform.h"
#include "kin/unstable/snapshot_host.h"

typedef struct kin_cli_file {
    kin_world *world; /* empty; it lends the image its memory */
    kin_file_contents contents;
    kin_image image;
    uint64_t record[KIN_MAX_ROW_SIZE / 8];
    const uint8_t *columns[KIN_MAX_FIELDS];
} kin_cli_file;

/* NULL after printing why. Every value in the file has been checked. */
kin_cli_file *kin_cli_open(const char *path);
void kin_cli_close(kin_cli_file *file);

/* Zeroed memory. It ends the process if there is none. */
void *kin_cli_allocate(size_t count, size_t size);

/* Calls `visit` for each record of each type and entry, until it returns false. */
typedef bool (*kin_cli_row_fn)(void *context, const kin_record_info *info, const void *record, bool valid);
bool kin_cli_each_row(kin_cli_file *file, kin_cli_row_fn visit, void *context);

typedef enum kin_cli_syntax {
    KIN_CLI_TERMINAL,
    KIN_CLI_JSON,
    KIN_CLI_GRAPHVIZ
} kin_cli_syntax;

/* Prints text as it must stand between double quotes. Returns how many characters that took. */
int kin_cli_print_escaped(kin_text text, kin_cli_syntax syntax);
int kin_cli_print_name(const char *name, kin_cli_syntax syntax);

/* Prints values. A table that is shared or lies deep is shown by its number, and in full by kin_cli_print_tables. */
typedef struct kin_cli_printer {
    kin_cli_file *file;
    kin_cli_syntax syntax;
    uint8_t *uses;      /* by table: 0, 1, 2 for more, and 3 once it is among `deferred` */
    uint32_t *deferred; /* the tables that were shown by number */
    uint32_t deferred_count;
} kin_cli_printer;

void kin_cli_printer_open(kin_cli_printer *printer, kin_cli_file *file, kin_cli_syntax syntax);
void kin_cli_printer_close(kin_cli_printer *printer);
void kin_cli_print_string(const kin_cli_printer *printer, kin_text text);

/* Room for a key that is no string, and what is put behind a key to tell it from others that print alike. */
enum {
    KIN_CLI_KEY_SIZE = 48
};
#define KIN_CLI_KEY_NUMBER " (%" PRIu32 ")"

static inline kin_datum kin_cli_name_key(const char *name) {
    return (kin_datum){.kind = KIN_DATUM_STRING, .text = {name, strlen(name)}};
}

/* Returns a string's own text. Any other key is written to `room`, in brackets. */
kin_text kin_cli_key_text(kin_datum key, char room[KIN_CLI_KEY_SIZE]);

/*
 * Numbers the keys of one JSON object that would print like another, and gives 0 to the rest (inspect_keys.c). The
 * caller frees the result, which may be NULL if no key needs a number.
 */
uint32_t *kin_cli_number_keys(const kin_cli_printer *printer, const kin_datum *keys, size_t count);
uint32_t *kin_cli_number_fields(const kin_cli_printer *printer, const kin_record_info *info);

/* Prints the key at `position` of its object, with its number from `numbers`, and a colon. */
void kin_cli_print_key(const kin_cli_printer *printer, kin_datum key, const uint32_t *numbers, size_t position);

/* Prints the next `count` rows as the value of a type of this kind. */
void kin_cli_print_rows(kin_cli_printer *printer, const kin_image_rows *rows, kin_kind kind, size_t count);
void kin_cli_print_tables(kin_cli_printer *printer);

#endif
