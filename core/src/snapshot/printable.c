/* Decodes UTF-8, and finds the characters of a file's text that are safe to print. */
#include <string.h>

#include "kin/unstable/snapshot_host.h"

size_t kin_decode_utf8(kin_text text, uint32_t *code) {
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text.bytes;
    if (text.length == 0 || (bytes[0] >= 0x80 && bytes[0] < 0xc0) || bytes[0] >= 0xf8) return 0;
    size_t length = 1 + (bytes[0] >= 0xc0) + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    if (length > text.length) return 0;
    *code = length == 1 ? bytes[0] : bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    return *code >= lowest[length] && *code <= 0x10ffff && (*code < 0xd800 || *code > 0xdfff) ? length : 0;
}

/* Returns whether a code point is a control character, a line separator or a bidirectional mark. */
static bool is_display_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

size_t kin_printable_length(kin_text text) {
    uint32_t code;
    size_t length = kin_decode_utf8(text, &code);
    return length && !is_display_control(code) ? length : 0;
}

void kin_make_printable(char *text) {
    for (char *end = text + strlen(text); text < end;) {
        size_t length = kin_printable_length((kin_text){text, (size_t)(end - text)});
        if (length == 0) *text++ = '?';
        text += length;
    }
}
