/* One row of a cursor, as C programs get it. */
#ifndef KIN_QUERY_ROW_H
#define KIN_QUERY_ROW_H

#include "kin/unstable/cursor.h"

struct kin_row {
    const kin_cursor *cursor;
    const kin_span *span;
    uint32_t index; /* in the span */
};

/* Returns the entity of a span's row. */
kin_entity kin_cursor_entity(const kin_cursor *cursor, const kin_span *span, uint32_t index);

#endif
