/* What `kin inspect` and `kin graph` share: an open snapshot file, and printing its contents with escapes. */
#ifndef KIN_CLI_INSPECT_H
#define KIN_CLI_INSPECT_H

#include <inttypes.h>
#include <string.h>

#include "kin/unstable/platform.h"
#include "kin/unstable/printer.h"
#include "kin/unstable/snapshot_host.h"

typedef struct kin_cli_file {
    kin_world *world; /* an empty world, whose allocator the image uses */
    kin_file_contents contents;
    kin_image image;
    const kin_image_type *type; /* the type whose rows kin_cli_each_row is visiting, or NULL */
    uint64_t record[KIN_MAX_ROW_SIZE / 8];
    const uint8_t *columns[KIN_MAX_FIELDS];
} kin_cli_file;

/* Opens a snapshot file and checks every value in it. On failure it prints the reason and returns NULL. */
kin_cli_file *kin_cli_open(const char *path);
void kin_cli_close(kin_cli_file *file);

/* Allocates zeroed memory. It ends the process if there is none. */
void *kin_cli_allocate(size_t count, size_t size);

typedef bool (*kin_cli_row_fn)(void *context, const kin_record_info *info, const void *record, bool valid);
/* Calls `visit` for each record of each type and entry. Stops and returns false as soon as `visit` does. */
bool kin_cli_each_row(kin_cli_file *file, kin_cli_row_fn visit, void *context);

/* Returns a printer that writes to the standard output. It cannot print `any` fields. */
kin_printer kin_cli_stdout(kin_syntax syntax);

/*
 * The state for printing values. A table that is shared or deeply nested is printed as its number, and later in full by
 * kin_cli_print_tables.
 */
typedef struct kin_cli_printer {
    kin_printer out; /* first, so that its `print_any` can find the rest */
    kin_cli_file *file;
    uint8_t *uses;      /* for each table: 0 if unused, 1 if used once, 2 if shared, 3 if in `deferred` */
    uint32_t *deferred; /* the tables that were shown by number */
    uint32_t deferred_count;
} kin_cli_printer;

void kin_cli_printer_open(kin_cli_printer *printer, kin_cli_file *file, kin_syntax syntax);
void kin_cli_printer_close(kin_cli_printer *printer);

/*
 * KIN_CLI_KEY_SIZE is the buffer size for the text of a key that is not a string. KIN_CLI_KEY_NUMBER formats the
 * suffix, such as " (2)", that tells apart keys that would print alike.
 */
enum {
    KIN_CLI_KEY_SIZE = 48
};
#define KIN_CLI_KEY_NUMBER " (%" PRIu32 ")"

static inline kin_datum kin_cli_name_key(const char *name) {
    return (kin_datum){.kind = KIN_DATUM_STRING, .text = {name, strlen(name)}};
}

/* Returns the text of a key: a string as it is, or any other key in brackets, written to `room`. */
kin_text kin_cli_key_text(kin_datum key, char room[KIN_CLI_KEY_SIZE]);

/*
 * Numbers the keys of one JSON object that would print like another key (inspect_keys.c). Returns an array with each
 * key's number, or 0 if it needs none. The caller frees the array, which may be NULL if no key needs a number.
 */
uint32_t *kin_cli_number_keys(const kin_cli_printer *printer, const kin_datum *keys, size_t count);
uint32_t *kin_cli_number_fields(const kin_cli_printer *printer, const kin_record_info *info);

/*
 * Prints `key`, then the suffix for `numbers[position]` unless that is 0, and a colon. `numbers` is the result of
 * kin_cli_number_keys, and may be NULL.
 */
void kin_cli_print_key(kin_cli_printer *printer, kin_datum key, const uint32_t *numbers, size_t position);

/* Prints the next `count` rows as the value of a type of this kind. */
void kin_cli_print_rows(kin_cli_printer *printer, const kin_image_rows *rows, kin_kind kind, size_t count);
/* Prints the next `count` targets of a holder, each with the fields of its link. */
struct kin_cli_links;
void kin_cli_print_links(kin_cli_printer *printer, const kin_image_rows *rows, kin_kind kind, size_t count,
                         const struct kin_cli_links *links, kin_entity holder);
/* Prints in full the tables that have been printed as numbers. */
void kin_cli_print_tables(kin_cli_printer *printer);

#endif
