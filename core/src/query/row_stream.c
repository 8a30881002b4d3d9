/* The ids of the random streams of rows. */
#include "kin/unstable/draws.h"

#include "query/listing.h"

uint64_t kin_rows_stream_id(const kin_rows *rows, uint32_t index) {
    if (!rows->entities) return (uint64_t)rows->chunk * KIN_CHUNK_SLOTS + index;
    const kin_cursor *cursor = &rows->cursor;
    const kin_span *span = cursor->span < cursor->span_count ? &cursor->spans[cursor->span] : NULL;
    /* Only a finalizer can draw while no row is being run. */
    if (!span || index >= KIN_CHUNK_SLOTS || !kin_bit(span->mask, index)) return 0;
    const kin_join_columns columns = kin_cursor_columns(cursor, span);
    uint64_t hash = 0;
    for (uint32_t i = 0, count = kin_count_bits(kin_query_row_registers(&cursor->query)); i < count; i++)
        hash = kin_mix(hash + columns.variables[i * cursor->stride + index]);
    return hash + kin_slot(rows->entities[index]);
}
