/* The constants of the snapshot format (docs/format.md), and helpers for byte order, masks and scratch arrays. */
#ifndef KIN_SNAPSHOT_FORMAT_H
#define KIN_SNAPSHOT_FORMAT_H

#include <string.h>

#include "kin/unstable/snapshot_host.h"
#include "world/world_state.h"

#define KIN_MAGIC "\x89kin\r\n\x1a\n"

enum {
    KIN_MAGIC_SIZE = 8,
    KIN_FORMAT_AT = 8,
    KIN_RESERVED_AT = 12,
    KIN_SIZE_AT = 16,
    KIN_CHECKSUM_AT = 24
};

#define KIN_SECTION_SCOPE "SCOP"
#define KIN_SECTION_GROUPS "GRPS" /* only in format 1 */
#define KIN_SECTION_SETS "SETS"
#define KIN_SECTION_CHUNKS "CHNK"
#define KIN_SECTION_TYPES "TYPS"
#define KIN_SECTION_ENTRIES "ENTR"
#define KIN_SECTION_COMMANDS "CMDS"
#define KIN_SECTION_TABLES "TABL"
#define KIN_SECTION_INSTANCES "INST"
#define KIN_SECTION_DEAD_IDS "DEAD"
#define KIN_SECTION_LINK_RECORDS "LINK"
#define KIN_SECTION_ENUMS "ENUM"
#define KIN_SECTION_CLASSES "CLAS"
#define KIN_SECTION_TABLE_CLASSES "TCLS"
#define KIN_SECTION_LABELS "labl"

/* The topics of entries, in file order. KIN_TOPIC_EVENT is a prefix, which the event's name follows. */
#define KIN_TOPIC_EVENT "event:"
#define KIN_TOPIC_FRAME "frame"
#define KIN_TOPIC_ONCE "once"
#define KIN_TOPIC_RESOURCE "resource"
#define KIN_TOPIC_SEEN "seen:" /* a prefix too, which a system's name follows */
#define KIN_TOPIC_SYSTEMS "systems"
#define KIN_TOPIC_TIMER "timer"

enum {
    KIN_TAG_SIZE = 4,
    KIN_GROUP_SIZE = 16,
    KIN_SET_RUN_SIZE = 16,
    KIN_MASK_SIZE = KIN_CHUNK_SLOTS / 8
};

/* In a file's list of fields, an enum has this code in place of a scalar, and its number in place of a length. */
enum {
    KIN_ENUM_CODE = 13
};

/* In a file, this kind byte and an instance's number come before the datum that encodes the instance. */
enum {
    KIN_DATUM_ENCODING = KIN_DATUM_REFERENCE + 1
};

/*
 * A file stores adjacent slots that have the same version and state as one 32-bit run. From high to low, its bits hold
 * the version, a kin_run_state and the number of slots - 1.
 */
enum {
    KIN_RUN_STATE_SHIFT = 8,
    KIN_RUN_VERSION_SHIFT = 11,
    KIN_LONGEST_RUN = 1 << KIN_RUN_STATE_SHIFT
};
typedef enum kin_run_state {
    KIN_RUN_ALIVE,
    KIN_RUN_FREE,
    KIN_RUN_UNLOADED,
    KIN_RUN_UNLOADED_DYING,         /* unloaded, and destroyed as soon as it is loaded */
    KIN_RUN_ORPHANED_WHILE_UNLOADED /* destroyed on loading if it still links to the owner that died */
} kin_run_state;

static inline kin_run_state kin_state_of_run(uint32_t run) {
    return (kin_run_state)(run % (1U << KIN_RUN_VERSION_SHIFT) >> KIN_RUN_STATE_SHIFT);
}

/* Snapshot files depend on the constants asserted here, so changing one requires a conversion in saves and loads. */
_Static_assert(KIN_CHUNK_SLOTS == 1024 && KIN_SLOT_BITS == 26 && KIN_VERSION_BITS == 20, "files have these ids");
_Static_assert(KIN_LINKS == 5 && KIN_BOOL == 9 && KIN_ANY == 12 && sizeof(bool) == 1, "files have these codes");

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#define KIN_BIG_ENDIAN 1
#else
#define KIN_BIG_ENDIAN 0
#endif

static inline uint32_t kin_load32(const uint8_t *at) {
    return (uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static inline uint64_t kin_load64(const uint8_t *at) {
    return kin_load32(at) | (uint64_t)kin_load32(at + 4) << 32;
}

static inline void kin_store32(uint8_t *at, uint32_t value) {
    if (KIN_BIG_ENDIAN) value = value << 24 | (value & 0xff00) << 8 | (value >> 8 & 0xff00) | value >> 24;
    memcpy(at, &value, sizeof value);
}

static inline void kin_store64(uint8_t *at, uint64_t value) {
    if (KIN_BIG_ENDIAN) {
        kin_store32(at, (uint32_t)value);
        kin_store32(at + 4, (uint32_t)(value >> 32));
    } else {
        memcpy(at, &value, sizeof value);
    }
}

uint64_t kin_snapshot_checksum(const uint8_t *bytes, size_t size);

/*
 * These copy `size` bytes of numbers, bools or entities to or from a file's byte order, and make NaNs canonical. They
 * return false if a bool or an entity is out of range.
 */
bool kin_snapshot_cells_encode(uint8_t *to, const void *from, size_t size, kin_scalar scalar);
bool kin_snapshot_cells_decode(void *to, const uint8_t *from, size_t size, kin_scalar scalar);

/* Returns the index of the lowest set bit at or after `from`, or KIN_CHUNK_SLOTS if there is none. */
static inline uint32_t kin_mask_next(const uint64_t *mask, uint32_t from) {
    for (; from < KIN_CHUNK_SLOTS; from = (from | 63) + 1) {
        uint64_t rest = mask[from / 64] >> (from % 64);
        if (rest) return from + kin_lowest_bit(rest);
    }
    return KIN_CHUNK_SLOTS;
}

#define KIN_EACH_BIT(index, mask)                                                                                      \
    for (uint32_t index = kin_mask_next(mask, 0); index < KIN_CHUNK_SLOTS; index = kin_mask_next(mask, index + 1))

/* A range of adjacent set bits. Initialise it to zero before the first kin_snapshot_mask_next_run. */
typedef struct kin_bit_run {
    uint32_t first;
    uint32_t end;
} kin_bit_run;

/* Advances `run` to the next range of set bits. Returns false if there is none. */
bool kin_snapshot_mask_next_run(const uint64_t *mask, kin_bit_run *run);

int kin_text_compare(kin_text a, kin_text b);

static inline kin_text kin_text_of(const char *string) {
    return (kin_text){string, string ? strlen(string) : 0};
}

/* Allocates zeroed scratch memory for `count` items, which may be 0. Returns NULL if there is no memory. */
void *kin_snapshot_scratch_array(kin_world *world, size_t count, size_t item_size);
void kin_snapshot_scratch_array_free(kin_world *world, const void *items, size_t count, size_t item_size);

#define KIN_SCRATCH_NEW(world, items, count) ((items) = kin_snapshot_scratch_array(world, count, sizeof *(items)))
#define KIN_SCRATCH_FREE(world, items, count) kin_snapshot_scratch_array_free(world, items, count, sizeof *(items))

#endif
