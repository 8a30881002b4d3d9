/*
 * Reading a snapshot's bytes before they are validated, which only image.c and image_values.c do. Each count is
 * compared with the remaining bytes before memory is allocated, so an image's size is in proportion to its file's.
 */
#ifndef KIN_SNAPSHOT_IMAGE_READER_H
#define KIN_SNAPSHOT_IMAGE_READER_H

#include <inttypes.h>

#include "snapshot/format.h"

/* After the first failure every read returns zeroes, so callers need to check `status` only in loops. */
typedef struct kin_image_reader {
    kin_world *world;
    kin_image *image;
    const uint8_t *start;
    const uint8_t *at;
    const uint8_t *end; /* the end of the current section */
    kin_status status;
} kin_image_reader;

enum {
    KIN_MIN_NAME_SIZE = 6 /* the fewest bytes that a name takes in a file */
};

static inline bool kin_image_require(kin_image_reader *in, bool condition, const char *problem) {
    if (!condition && in->status == KIN_OK) {
        in->status = kin_fail(in->world, KIN_ERR_DAMAGED, "the snapshot is damaged: %s, near byte %" PRIu64, problem,
                              (uint64_t)(in->at - in->start));
    }
    return in->status == KIN_OK;
}

static inline bool kin_image_has_room(kin_image_reader *in, uint64_t count, size_t size) {
    return kin_image_require(in, count <= (size_t)(in->end - in->at) / size,
                             "a count exceeds the bytes that are there");
}

static inline const uint8_t *kin_image_take(kin_image_reader *in, uint64_t count, size_t size) {
    if (!kin_image_has_room(in, count, size)) return NULL;
    in->at += count * size;
    return in->at - count * size;
}

static inline uint8_t kin_image_take8(kin_image_reader *in) {
    const uint8_t *at = kin_image_take(in, 1, 1);
    return at ? *at : 0;
}

static inline uint32_t kin_image_take32(kin_image_reader *in) {
    const uint8_t *at = kin_image_take(in, 1, 4);
    return at ? kin_load32(at) : 0;
}

static inline uint64_t kin_image_take64(kin_image_reader *in) {
    const uint8_t *at = kin_image_take(in, 1, 8);
    return at ? kin_load64(at) : 0;
}

static inline kin_text kin_image_take_text(kin_image_reader *in) {
    uint32_t length = kin_image_take32(in);
    const uint8_t *bytes = kin_image_take(in, (uint64_t)length + 1, 1);
    if (!bytes || !kin_image_require(in, bytes[length] == 0, "a string has no end")) return (kin_text){"", 0};
    return (kin_text){(const char *)bytes, length};
}

static inline const char *kin_image_take_name(kin_image_reader *in, bool optional) {
    kin_text name = kin_image_take_text(in);
    kin_image_require(in, (name.length || optional) && name.length == strlen(name.bytes), "a name is not valid");
    return name.bytes;
}

/* Reads a count, and allocates an array of that many items. */
static inline void *kin_image_take_array(kin_image_reader *in, uint32_t *count, uint32_t highest, size_t min_size,
                                         size_t item_size) {
    uint32_t claimed = kin_image_take32(in);
    if (!kin_image_has_room(in, claimed, min_size) || !kin_image_require(in, claimed <= highest, "a count is too high"))
        return NULL;
    void *items = kin_snapshot_scratch_array(in->world, claimed, item_size);
    if (items) *count = claimed;
    if (!items) in->status = KIN_ERR_NOMEM;
    return items;
}

/* ---- Lua values (image_values.c) ---- */

kin_datum kin_image_take_datum(kin_image_reader *in);

/* Each of these reads one section. */
void kin_image_take_instances(kin_image_reader *in);
void kin_image_take_tables(kin_image_reader *in);
void kin_image_take_classes(kin_image_reader *in);
void kin_image_take_table_classes(kin_image_reader *in);

/* Checks that every instance has an encoding. Call it after the last section. */
void kin_image_check_instances(kin_image_reader *in);

#endif
