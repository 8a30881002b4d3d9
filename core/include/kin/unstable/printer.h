/* Printing names and values, from a live world or from a snapshot. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_PRINTER_H
#define KIN_UNSTABLE_PRINTER_H

#include "kin/type.h"

typedef enum kin_syntax {
    KIN_SYNTAX_TERMINAL,
    KIN_SYNTAX_JSON,
    KIN_SYNTAX_GRAPHVIZ,
    KIN_SYNTAX_LUA
} kin_syntax;

/* Where text goes, and in what form. Control characters are always escaped, so it never holds a 0 byte. */
typedef struct kin_printer {
    kin_syntax syntax;
    void (*write)(void *context, const char *bytes, size_t length);
    void (*print_any)(struct kin_printer *printer, const void *cell); /* for an object or an `any` field */
    void *context;
    kin_world *labels; /* if set, each id is followed by its label in this world, or by why it has none */
    size_t max_items;  /* of an array, a list or a buffer; 0 for no limit */
    size_t max_bytes;  /* of a string; 0 for no limit */
    bool abbreviated;  /* set when one of the limits has left something out */
} kin_printer;

/* A printer's `context` for kin_text_sink_write, which keeps what fits in `bytes` and counts all. */
typedef struct kin_text_sink {
    char *bytes;
    size_t capacity;
    size_t length;
} kin_text_sink;

void kin_text_sink_write(void *sink, const char *bytes, size_t length);

/* Prints text as it is. */
void kin_print_raw(kin_printer *printer, const char *text);
void kin_print_integer(kin_printer *printer, int64_t value);

/* Prints text escaped for use between double quotes. Returns the number of characters printed, up to INT16_MAX. */
int kin_print_escaped(kin_printer *printer, kin_text text);
int kin_print_name(kin_printer *printer, const char *name);
void kin_print_string(kin_printer *printer, kin_text text);

/* Formats a number with only as many digits as it needs to read back unchanged. `single` says that it is an f32. */
enum {
    KIN_FLOAT_TEXT_SIZE = 40
};
void kin_format_float(char text[KIN_FLOAT_TEXT_SIZE], double value, bool single);
void kin_print_float(kin_printer *printer, double value, bool single);

/* Prints an id, or nil for 0. */
void kin_print_id(kin_printer *printer, kin_entity entity);

/* Prints the value in a field's cell. */
void kin_print_field(kin_printer *printer, const kin_field_info *field, const void *cell);

/*
 * Returns how many of `count` items to print. kin_print_omitted then says how many were left out, if any were, as the
 * last item.
 */
size_t kin_printer_room(const kin_printer *printer, size_t count);
void kin_print_omitted(kin_printer *printer, size_t count);

/* Prints what kin_inspect writes. The syntax must be KIN_SYNTAX_LUA. */
void kin_print_entity(kin_printer *printer, kin_world *world, kin_entity entity);

#endif
