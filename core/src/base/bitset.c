/* A growing set of small numbers. */
#include "base/bitset.h"

#include "kin/unstable/bits.h"

#include <string.h>

bool kin_bitset_reserve(kin_world *world, kin_bitset *set, uint32_t last) {
    size_t needed = (size_t)last / 64 + 1;
    size_t old_count = set->word_count;
    if (needed <= old_count) return true;
    size_t count = needed > old_count * 2 ? needed : old_count * 2;
    uint64_t *words = kin_resize(world, set->words, old_count * sizeof *words, count * sizeof *words);
    if (!words) return false;
    memset(words + old_count, 0, (count - old_count) * sizeof *words);
    *set = (kin_bitset){words, count};
    return true;
}

void kin_bitset_free(kin_world *world, kin_bitset *set) {
    kin_free(world, set->words, set->word_count * sizeof *set->words);
    *set = (kin_bitset){NULL, 0};
}

uint32_t kin_bitset_next(const kin_bitset *set, uint32_t from) {
    uint64_t wanted = UINT64_MAX << from % 64;
    for (size_t word = from / 64; word < set->word_count; word++, wanted = UINT64_MAX) {
        uint64_t members = set->words[word] & wanted;
        if (members) return (uint32_t)word * 64 + kin_lowest_bit(members);
    }
    return KIN_NONE;
}
