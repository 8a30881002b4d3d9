/* Appends values in the file's encoding to a growing snapshot. */
#include "snapshot/writer.h"

void kin_snapshot_free(kin_world *world, kin_snapshot *snapshot) {
    if (snapshot->bytes) kin_scratch_resize(world, snapshot->bytes, snapshot->capacity, 0);
    *snapshot = (kin_snapshot){0};
}

bool kin_writer_reserve(kin_writer *out, size_t size) {
    kin_snapshot *bytes = &out->bytes;
    if (out->status != KIN_OK) return false;
    if (bytes->capacity - bytes->size >= size) return true;
    uint8_t *grown = NULL;
    size_t capacity = bytes->size + (size > bytes->size / 2 ? size : bytes->size / 2);
    if (capacity > bytes->size) grown = kin_scratch_resize(out->world, bytes->bytes, bytes->capacity, capacity);
    if (!grown) {
        out->status = KIN_ERR_NOMEM;
        return false;
    }
    bytes->bytes = grown;
    bytes->capacity = capacity;
    return true;
}

void kin_writer_put_bytes(kin_writer *out, const void *bytes, size_t size) {
    uint8_t *at = size ? kin_writer_append(out, size) : NULL;
    if (at) memcpy(at, bytes, size);
}

void kin_writer_put8(kin_writer *out, uint8_t value) {
    kin_writer_put_bytes(out, &value, 1);
}

void kin_writer_put32(kin_writer *out, uint32_t value) {
    uint8_t *at = kin_writer_append(out, 4);
    if (at) kin_store32(at, value);
}

void kin_writer_put64(kin_writer *out, uint64_t value) {
    uint8_t *at = kin_writer_append(out, 8);
    if (at) kin_store64(at, value);
}

void kin_writer_put_text(kin_writer *out, kin_text text) {
    if (text.length >= UINT32_MAX && out->status == KIN_OK) {
        out->status = kin_fail(out->world, KIN_ERR_LIMIT, "a string of 4 GB or more cannot be saved");
    }
    kin_writer_put32(out, (uint32_t)text.length);
    kin_writer_put_bytes(out, text.bytes, text.length);
    kin_writer_put8(out, 0);
}

void kin_writer_put_datum(kin_writer *out, const kin_datum *datum) {
    if (datum->instance) {
        kin_writer_put8(out, datum->kind == KIN_DATUM_REFERENCE ? KIN_DATUM_REFERENCE : KIN_DATUM_ENCODING);
        kin_writer_put32(out, datum->instance);
    }
    if (datum->kind != KIN_DATUM_REFERENCE) kin_writer_put8(out, (uint8_t)datum->kind);
    if (datum->kind == KIN_DATUM_INTEGER) kin_writer_put64(out, (uint64_t)datum->integer);
    if (datum->kind == KIN_DATUM_STRING) kin_writer_put_text(out, datum->text);
    if (datum->kind == KIN_DATUM_TABLE) kin_writer_put32(out, datum->table);
    uint8_t *at = datum->kind == KIN_DATUM_FLOAT ? kin_writer_append(out, sizeof datum->number) : NULL;
    if (at) kin_snapshot_cells_encode(at, &datum->number, sizeof datum->number, KIN_F64);
}

size_t kin_section_open(kin_writer *out, const char *tag) {
    kin_writer_put_bytes(out, tag, KIN_TAG_SIZE);
    kin_writer_put64(out, 0);
    return out->bytes.size;
}

void kin_section_close(kin_writer *out, size_t start) {
    if (out->status == KIN_OK) kin_store64(out->bytes.bytes + start - 8, out->bytes.size - start);
}
