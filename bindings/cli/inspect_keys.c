/*
 * Telling apart the keys of one JSON object. Different keys can print alike: 1 and "[1]", or two strings with different
 * bytes that are not UTF-8. A JSON reader would keep only one of their values.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/inspect.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* A key as a JSON reader would decode it. */
typedef struct read_key {
    char *bytes; /* with room for a number as a suffix */
    size_t length;
    size_t position;
    bool exact;
} read_key;

static bool is_exact(kin_datum key) {
    if (key.kind != KIN_DATUM_STRING) return false;
    uint32_t code;
    for (size_t length; key.text.length; key.text.bytes += length, key.text.length -= length) {
        length = kin_decode_utf8(key.text, &code);
        if (length == 0) return false;
    }
    return true;
}

static read_key read_as_json(kin_datum key, size_t position) {
    char bracketed[KIN_CLI_KEY_SIZE];
    kin_text text = kin_cli_key_text(key, bracketed);
    read_key result = {kin_cli_allocate(text.length + KIN_CLI_KEY_SIZE, 3), 0, position, is_exact(key)};
    while (text.length) {
        uint32_t code;
        size_t length = kin_decode_utf8(text, &code), written = length ? length : sizeof REPLACEMENT_CHARACTER - 1;
        memcpy(result.bytes + result.length, length ? text.bytes : REPLACEMENT_CHARACTER, written);
        result.length += written;
        text.bytes += length ? length : 1;
        text.length -= length ? length : 1;
    }
    return result;
}

static int compare_text(const void *left, const void *right) {
    const read_key *a = left, *b = right;
    if (a->length != b->length) return a->length < b->length ? -1 : 1;
    return memcmp(a->bytes, b->bytes, a->length);
}

/* Among keys that print alike, one that is a valid UTF-8 string sorts first, and so gets no number. */
static int compare_keys(const void *left, const void *right) {
    const read_key *a = left, *b = right;
    int order = compare_text(a, b);
    if (order == 0) order = b->exact - a->exact;
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

static bool is_taken(const read_key *sorted, size_t count, read_key key, uint32_t number) {
    key.length += (size_t)snprintf(key.bytes + key.length, KIN_CLI_KEY_SIZE, KIN_CLI_KEY_NUMBER, number);
    return bsearch(&key, sorted, count, sizeof key, compare_text) != NULL;
}

uint32_t *kin_cli_number_keys(const kin_cli_printer *printer, const kin_datum *keys, size_t count) {
    size_t exact = 0;
    while (exact < count && is_exact(keys[exact]))
        exact++;
    if (printer->out.syntax != KIN_SYNTAX_JSON || exact == count) return NULL;

    read_key *sorted = kin_cli_allocate(count, sizeof *sorted);
    uint32_t *numbers = kin_cli_allocate(count, sizeof *numbers), number = 1;
    for (size_t i = 0; i < count; i++)
        sorted[i] = read_as_json(keys[i], i);
    qsort(sorted, count, sizeof *sorted, compare_keys);
    for (size_t i = 1; i < count; i++) {
        if (compare_text(&sorted[i - 1], &sorted[i]) != 0) {
            number = 1;
            continue;
        }
        do {
            number++;
        } while (is_taken(sorted, count, sorted[i], number));
        numbers[sorted[i].position] = number;
    }
    for (size_t i = 0; i < count; i++)
        free(sorted[i].bytes);
    free(sorted);
    return numbers;
}

uint32_t *kin_cli_number_fields(const kin_cli_printer *printer, const kin_record_info *info) {
    kin_datum *keys = kin_cli_allocate(info->field_count, sizeof *keys);
    for (uint32_t i = 0; i < info->field_count; i++)
        keys[i] = kin_cli_name_key(info->fields[i].name);
    uint32_t *numbers = kin_cli_number_keys(printer, keys, info->field_count);
    free(keys);
    return numbers;
}
