/* Comparing texts, and writing a string field in place. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_TEXT_H
#define KIN_UNSTABLE_TEXT_H

#include "kin/type.h"

#include <string.h>

static inline bool kin_texts_equal(kin_text a, kin_text b) {
    return a.length == b.length && (a.length == 0 || memcmp(a.bytes, b.bytes, a.length) == 0);
}

/*
 * Replaces the text in a cell that the caller may write, by a copy of bytes that lie elsewhere. Returns false, with the
 * cell unchanged, if there is no memory. Safe on worker threads.
 */
bool kin_text_assign(kin_world *world, kin_text *cell, const char *bytes, size_t length);

#endif
