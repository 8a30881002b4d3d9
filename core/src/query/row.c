/* Reading a row's entity, variables and holders. */
#include "query/row.h"

#include "kin/unstable/rows.h"
#include "query/listing.h"

#include <assert.h>

kin_entity kin_cursor_entity(const kin_cursor *cursor, const kin_span *span, uint32_t index) {
    if (!(cursor->query.traits & KIN_QUERY_LISTED))
        return kin_layout_entity(&cursor->query.world->layout, span->chunk << KIN_CHUNK_BITS | index);
    assert(cursor->columns);
    return kin_cursor_columns(cursor, span).entities[index];
}

kin_entity kin_row_entity(const kin_row *row) {
    return kin_cursor_entity(row->cursor, row->span, row->index);
}

kin_entity kin_row_variable(const kin_row *row, uint32_t variable) {
    if (variable == KIN_THIS) return kin_row_entity(row);
    const uint32_t registers = row->cursor->columns ? kin_query_row_registers(&row->cursor->query) : 0;
    if (variable > KIN_MAX_VARIABLES || !(registers >> variable & 1)) return 0;
    const size_t column = kin_count_bits(registers & ((1U << variable) - 1));
    return kin_cursor_columns(row->cursor, row->span).variables[column * row->cursor->stride + row->index];
}

kin_entity kin_row_holder(const kin_row *row, uint32_t term) {
    const kin_cursor *cursor = row->cursor;
    for (kin_argument argument = {0}; kin_query_next_argument(&cursor->query, &argument);) {
        if ((size_t)(argument.term - cursor->query.terms) != term) continue;
        if (!cursor->columns || !argument.has_column)
            return kin_query_holder(&cursor->query, term, kin_row_entity(row));
        return kin_cursor_holders(cursor, row->span, argument.column)[row->index];
    }
    return 0;
}
