/* Comparing a field's cells with one value, and finding the first entity that has it. */
#include "storage/field_match.h"

#include "world/world_state.h"

/* With fewer candidates than this in a word, testing each is faster than testing all 64 cells at once. */
enum {
    DENSE_WORD = 8
};

#define DEFINE_MATCH(name, T)                                                                                          \
    static uint64_t name(const T *cells, uint64_t bits, const void *value) {                                           \
        T wanted;                                                                                                      \
        memcpy(&wanted, value, sizeof wanted);                                                                         \
        if ((bits & (bits - 1)) && kin_count_bits(bits) >= DENSE_WORD) {                                               \
            uint8_t flags[64];                                                                                         \
            for (int i = 0; i < 64; i++)                                                                               \
                flags[i] = cells[i] == wanted;                                                                         \
            return bits & kin_pack_flags(flags);                                                                       \
        }                                                                                                              \
        for (uint64_t rest = bits; rest; rest &= rest - 1)                                                             \
            bits ^= (uint64_t)(cells[kin_lowest_bit(rest)] != wanted) << kin_lowest_bit(rest);                         \
        return bits;                                                                                                   \
    }

DEFINE_MATCH(match8, uint8_t)
DEFINE_MATCH(match16, uint16_t)
DEFINE_MATCH(match32, uint32_t)
DEFINE_MATCH(match64, uint64_t)

static uint64_t match_text(const kin_text *cells, uint64_t bits, const void *value) {
    kin_text wanted;
    memcpy(&wanted, value, sizeof wanted);
    for (uint64_t rest = bits; rest; rest &= rest - 1)
        bits ^= (uint64_t)!kin_texts_equal(cells[kin_lowest_bit(rest)], wanted) << kin_lowest_bit(rest);
    return bits;
}

uint64_t kin_field_word_matches(const kin_column *column, uint32_t chunk, uint32_t word, uint64_t bits,
                                const void *value) {
    const kin_block *block = column->live == KIN_COLUMN_STORED ? kin_store_block(column->store, chunk) : NULL;
    if (!block) return 0;
    bits &= block->mask[word];
    const void *cells = kin_block_cell(block, column, word * 64);
    if (column->scalar == KIN_STRING) return match_text(cells, bits, value);
    switch (column->size) {
    case sizeof(uint8_t): return match8(cells, bits, value);
    case sizeof(uint16_t): return match16(cells, bits, value);
    case sizeof(uint32_t): return match32(cells, bits, value);
    default: return match64(cells, bits, value);
    }
}

const char *kin_field_search_fault(const kin_column *column, const void *data, size_t size, kin_status *status) {
    *status = KIN_ERR_FIELD;
    if (column->live == KIN_COLUMN_GONE) return "the field is not declared";
    if (!kin_column_is_searchable(column)) return "the field is not a component's integer, boolean, entity or string";
    *status = KIN_ERR_ARGUMENT;
    if (!data || size != column->size) return "the value does not have the field's size";
    kin_text text = {0};
    if (column->scalar == KIN_STRING) memcpy(&text, data, sizeof text);
    return text.length && !text.bytes ? "the text has a length but no bytes" : NULL;
}

kin_entity kin_field_scan(const kin_world *world, const kin_column *column, const void *value, uint32_t from) {
    const kin_bitset *occupied = &((const kin_typedef *)column->store)->occupied;
    for (uint32_t chunk = kin_slot_chunk(from); (chunk = kin_bitset_next(occupied, chunk)) != KIN_NONE; chunk++) {
        for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
            const uint32_t first = chunk * KIN_CHUNK_SLOTS + word * 64;
            if (first + 64 <= from) continue;
            const uint64_t candidates = first < from ? UINT64_MAX << (from - first) : UINT64_MAX;
            const uint64_t bits = kin_field_word_matches(column, chunk, word, candidates, value);
            if (bits) return kin_layout_entity(&world->layout, first + kin_lowest_bit(bits));
        }
    }
    return 0;
}
