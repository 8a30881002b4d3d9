/* Appends values to a growing snapshot. After a failure appends do nothing, so callers can check `status` later. */
#ifndef KIN_SNAPSHOT_WRITER_H
#define KIN_SNAPSHOT_WRITER_H

#include "snapshot/format.h"

typedef struct kin_writer {
    kin_world *world;
    kin_snapshot bytes;
    kin_status status;
} kin_writer;

/* Makes room for `size` more bytes. */
bool kin_writer_reserve(kin_writer *out, size_t size);

/* Appends `size` bytes for the caller to fill. Returns their address, or NULL if the writer has failed. */
static inline uint8_t *kin_writer_append(kin_writer *out, size_t size) {
    if (out->status != KIN_OK) return NULL;
    if (out->bytes.capacity - out->bytes.size < size && !kin_writer_reserve(out, size)) return NULL;
    out->bytes.size += size;
    return out->bytes.bytes + out->bytes.size - size;
}

void kin_writer_put_bytes(kin_writer *out, const void *bytes, size_t size);
void kin_writer_put8(kin_writer *out, uint8_t value);
void kin_writer_put32(kin_writer *out, uint32_t value);
void kin_writer_put64(kin_writer *out, uint64_t value);
void kin_writer_put_text(kin_writer *out, kin_text text);
void kin_writer_put_datum(kin_writer *out, const kin_datum *datum);

/* Writes a section's header. Returns the offset of the section's contents, which kin_section_close needs. */
size_t kin_section_open(kin_writer *out, const char *tag);
void kin_section_close(kin_writer *out, size_t start);

#endif
