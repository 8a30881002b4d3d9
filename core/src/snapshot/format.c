/* What reading and writing share: the checksum, byte order, and which values a cell may hold. */
#include "snapshot/format.h"

#include "types/record_values.h"

#define XXH_INLINE_ALL
#ifndef __clang_analyzer__
#include <xxhash.h>
#else
uint64_t XXH3_64bits(const void *bytes, size_t size); /* keeps the analyzer from reporting on xxHash's code */
#endif

uint64_t kin_snapshot_checksum(const uint8_t *bytes, size_t size) {
    return XXH3_64bits(bytes + KIN_SNAPSHOT_HEADER_SIZE, size - KIN_SNAPSHOT_HEADER_SIZE);
}

void kin_snapshot_finish_header(uint8_t *bytes, size_t size) {
    kin_store64(bytes + KIN_SIZE_AT, size);
    kin_store64(bytes + KIN_CHECKSUM_AT, kin_snapshot_checksum(bytes, size));
}

static void swap_bytes(uint8_t *cells, size_t size, size_t width) {
    for (size_t at = 0; at < size; at += width) {
        for (size_t low = at, high = at + width - 1; low < high; low++, high--) {
            uint8_t byte = cells[low];
            cells[low] = cells[high];
            cells[high] = byte;
        }
    }
}

/* Makes NaNs canonical: runtimes differ in the NaNs that they make, and LuaJIT takes some NaNs for pointers. */
static void canonicalise_floats(uint8_t *cells, size_t size) {
    const uint32_t infinity = UINT32_C(0x7f800000), nan = UINT32_C(0x7fc00000);
    for (size_t at = 0; at < size; at += sizeof nan) {
        uint32_t bits;
        memcpy(&bits, cells + at, sizeof bits);
        if (bits << 1 > infinity << 1) memcpy(cells + at, &nan, sizeof nan);
    }
}

static void canonicalise_doubles(uint8_t *cells, size_t size) {
    const uint64_t infinity = UINT64_C(0x7ff0000000000000), nan = UINT64_C(0x7ff8000000000000);
    for (size_t at = 0; at < size; at += sizeof nan) {
        uint64_t bits;
        memcpy(&bits, cells + at, sizeof bits);
        if (bits << 1 > infinity << 1) memcpy(cells + at, &nan, sizeof nan);
    }
}

static bool all_ids(const uint8_t *cells, size_t size) {
    for (size_t at = 0; at < size; at += sizeof(kin_entity)) {
        kin_entity id;
        memcpy(&id, cells + at, sizeof id);
        if (id >= KIN_ENTITY_LIMIT) return false;
    }
    return true;
}

static bool all_bools(const uint8_t *cells, size_t size) {
    for (size_t at = 0; at < size; at++) {
        if (cells[at] > 1) return false;
    }
    return true;
}

static bool canonicalise_and_check(uint8_t *cells, size_t size, kin_scalar scalar) {
    switch (scalar) {
    case KIN_F32: canonicalise_floats(cells, size); return true;
    case KIN_F64: canonicalise_doubles(cells, size); return true;
    case KIN_ENTITY: return all_ids(cells, size);
    case KIN_BOOL: return all_bools(cells, size);
    default: return true;
    }
}

bool kin_snapshot_cells_encode(uint8_t *to, const void *from, size_t size, kin_scalar scalar) {
    memcpy(to, from, size);
    bool valid = canonicalise_and_check(to, size, scalar);
    if (KIN_BIG_ENDIAN) swap_bytes(to, size, kin_scalar_size(scalar));
    return valid;
}

bool kin_snapshot_cells_decode(void *to, const uint8_t *from, size_t size, kin_scalar scalar) {
    memcpy(to, from, size);
    if (KIN_BIG_ENDIAN) swap_bytes(to, size, kin_scalar_size(scalar));
    return canonicalise_and_check(to, size, scalar);
}

bool kin_snapshot_mask_next_run(const uint64_t *mask, kin_bit_run *run) {
    run->first = kin_mask_next(mask, run->end);
    for (run->end = run->first; run->end < KIN_CHUNK_SLOTS; run->end = (run->end | 63) + 1) {
        uint64_t gaps = ~mask[run->end / 64] >> (run->end % 64);
        if (gaps) {
            run->end += kin_lowest_bit(gaps);
            break;
        }
    }
    return run->first < KIN_CHUNK_SLOTS;
}

int kin_text_compare(kin_text a, kin_text b) {
    size_t common = a.length < b.length ? a.length : b.length;
    int order = common ? memcmp(a.bytes, b.bytes, common) : 0;
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

int kin_datum_compare(const kin_datum *a, const kin_datum *b) {
    if (a->kind != b->kind) return a->kind < b->kind ? -1 : 1;
    switch (a->kind) {
    case KIN_DATUM_INTEGER: return (a->integer > b->integer) - (a->integer < b->integer);
    case KIN_DATUM_FLOAT: return (a->number > b->number) - (a->number < b->number);
    case KIN_DATUM_STRING: return kin_text_compare(a->text, b->text);
    default: return 0;
    }
}

void *kin_snapshot_scratch_array(kin_world *world, size_t count, size_t item_size) {
    if (item_size && count > (SIZE_MAX - 1) / item_size) return NULL;
    void *items = kin_scratch_resize(world, NULL, 0, count * item_size + 1);
    return items ? memset(items, 0, count * item_size) : NULL;
}

void kin_snapshot_scratch_array_free(kin_world *world, const void *items, size_t count, size_t item_size) {
    if (items) kin_scratch_resize(world, (void *)items, count * item_size + 1, 0);
}
