/* Prints names and the values of fields. */
#include "kin/unstable/printer.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kin/entity.h"
#include "kin/label.h"
#include "kin/unstable/snapshot_host.h"

enum {
    ESCAPE_SIZE = 16
};

void kin_text_sink_write(void *sink, const char *bytes, size_t length) {
    kin_text_sink *self = sink;
    if (self->length < self->capacity) {
        size_t room = self->capacity - self->length;
        memcpy(self->bytes + self->length, bytes, length < room ? length : room);
    }
    self->length += length;
}

void kin_print_raw(kin_printer *printer, const char *text) {
    printer->write(printer->context, text, strlen(text));
}

void kin_print_integer(kin_printer *printer, int64_t value) {
    char text[24];
    (void)snprintf(text, sizeof text, "%" PRId64, value);
    kin_print_raw(printer, text);
}

/* Writes the escape for an unprintable character or an invalid byte. Returns how many bytes of `text` it replaces. */
static size_t escape(kin_text text, kin_syntax syntax, char escaped[ESCAPE_SIZE]) {
    uint32_t code = (uint8_t)text.bytes[0];
    size_t length = 1;
    if (syntax == KIN_SYNTAX_JSON) {
        length = kin_decode_utf8(text, &code);
        (void)snprintf(escaped, ESCAPE_SIZE, "\\u%04x", length ? (unsigned)code : 0xfffdU);
    } else if (syntax == KIN_SYNTAX_LUA && (code == '\n' || code == '\t')) {
        (void)snprintf(escaped, ESCAPE_SIZE, "\\%c", code == '\n' ? 'n' : 't');
    } else {
        (void)snprintf(escaped, ESCAPE_SIZE, syntax == KIN_SYNTAX_GRAPHVIZ ? "\\\\x%02x" : "\\x%02x", (unsigned)code);
    }
    return length ? length : 1;
}

int kin_print_escaped(kin_printer *printer, kin_text text) {
    int width = 0;
    for (size_t length; text.length; text.bytes += length, text.length -= length) {
        char escaped[ESCAPE_SIZE];
        const char *replacement = NULL;
        length = kin_printable_length(text);
        if (length == 0) {
            length = escape(text, printer->syntax, escaped);
            replacement = escaped;
        } else if (*text.bytes == '"' || *text.bytes == '\\') {
            replacement = *text.bytes == '"' ? "\\\"" : "\\\\";
        } else if (*text.bytes == '&' && printer->syntax == KIN_SYNTAX_GRAPHVIZ) {
            replacement = "&amp;";
        }
        printer->write(printer->context, replacement ? replacement : text.bytes,
                       replacement ? strlen(replacement) : length);
        width += replacement ? (int)strlen(replacement) : 1;
        if (width > INT16_MAX) width = INT16_MAX;
    }
    return width;
}

int kin_print_name(kin_printer *printer, const char *name) {
    return kin_print_escaped(printer, (kin_text){name, strlen(name)});
}

void kin_print_string(kin_printer *printer, kin_text text) {
    const bool is_cut = printer->max_bytes && text.length > printer->max_bytes;
    if (is_cut) text.length = printer->max_bytes;
    kin_print_raw(printer, "\"");
    kin_print_escaped(printer, text);
    kin_print_raw(printer, is_cut ? "\"..." : "\"");
    printer->abbreviated |= is_cut;
}

void kin_format_float(char text[KIN_FLOAT_TEXT_SIZE], double value, bool single) {
    if (!isfinite(value)) {
        (void)snprintf(text, KIN_FLOAT_TEXT_SIZE, "%s", isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return;
    }
    for (int digits = single ? 6 : 15; digits <= 17; digits++) {
        (void)snprintf(text, KIN_FLOAT_TEXT_SIZE, "%.*g", digits, value);
        if ((single ? (double)strtof(text, NULL) : strtod(text, NULL)) == value) break;
    }
}

/* JSON has no infinities or NaN, so those are strings there. */
void kin_print_float(kin_printer *printer, double value, bool single) {
    char text[KIN_FLOAT_TEXT_SIZE];
    kin_format_float(text, value, single);
    if (printer->syntax == KIN_SYNTAX_JSON && !isfinite(value))
        kin_print_string(printer, (kin_text){text, strlen(text)});
    else
        kin_print_raw(printer, text);
}

void kin_print_id(kin_printer *printer, kin_entity entity) {
    char id[24];
    (void)snprintf(id, sizeof id, "%" PRIu64, entity);
    kin_print_raw(printer, entity ? id : printer->syntax == KIN_SYNTAX_JSON ? "null" : "nil");
    if (!entity || !printer->labels) return;
    const kin_status status = kin_entity_status(printer->labels, entity);
    const kin_text label = kin_label(printer->labels, entity);
    if (status == KIN_ERR_DEAD) kin_print_raw(printer, " (dead)");
    if (status == KIN_ERR_NOT_LOADED) kin_print_raw(printer, " (not loaded)");
    if (label.length == 0) return;
    kin_print_raw(printer, " ");
    kin_print_string(printer, label);
}

size_t kin_printer_room(const kin_printer *printer, size_t count) {
    return printer->max_items && count > printer->max_items ? printer->max_items : count;
}

void kin_print_omitted(kin_printer *printer, size_t count) {
    const size_t omitted = count - kin_printer_room(printer, count);
    if (omitted == 0) return;
    kin_print_raw(printer, ", and ");
    kin_print_integer(printer, (int64_t)omitted);
    kin_print_raw(printer, " more");
    printer->abbreviated = true;
}

static void print_scalar(kin_printer *printer, kin_scalar scalar, const void *cell) {
    switch (scalar) {
    case KIN_F32: kin_print_float(printer, *(const float *)cell, true); break;
    case KIN_F64: kin_print_float(printer, *(const double *)cell, false); break;
    case KIN_I8: kin_print_integer(printer, *(const int8_t *)cell); break;
    case KIN_I16: kin_print_integer(printer, *(const int16_t *)cell); break;
    case KIN_I32: kin_print_integer(printer, *(const int32_t *)cell); break;
    case KIN_I64: kin_print_integer(printer, *(const int64_t *)cell); break;
    case KIN_U8: kin_print_integer(printer, *(const uint8_t *)cell); break;
    case KIN_U16: kin_print_integer(printer, *(const uint16_t *)cell); break;
    case KIN_U32: kin_print_integer(printer, *(const uint32_t *)cell); break;
    case KIN_BOOL: kin_print_raw(printer, *(const bool *)cell ? "true" : "false"); break;
    case KIN_ENTITY: kin_print_id(printer, *(const kin_entity *)cell); break;
    case KIN_STRING: kin_print_string(printer, *(const kin_text *)cell); break;
    case KIN_ANY: printer->print_any(printer, cell); break;
    }
}

void kin_print_field(kin_printer *printer, const kin_field_info *field, const void *cell) {
    const char *name = field->enumeration ? kin_enum_name(field->enumeration, *(const uint8_t *)cell) : NULL;
    if (name) {
        kin_print_string(printer, (kin_text){name, strlen(name)});
        return;
    }
    if (field->length == 0) {
        print_scalar(printer, field->scalar, cell);
        return;
    }
    const bool is_lua = printer->syntax == KIN_SYNTAX_LUA;
    kin_print_raw(printer, is_lua ? "{ " : "[");
    for (size_t i = 0; i < kin_printer_room(printer, field->length); i++) {
        if (i) kin_print_raw(printer, ", ");
        print_scalar(printer, field->scalar, (const char *)cell + i * (field->size / field->length));
    }
    kin_print_omitted(printer, field->length);
    kin_print_raw(printer, is_lua ? " }" : "]");
}
