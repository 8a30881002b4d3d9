/*
 * A stable sort that gives the same order on each platform, and is safe with an inconsistent comparison. It is inline
 * and holds no resources, so a callback of the binding may leave it by raising an error. Not installed.
 */
#ifndef KIN_UNSTABLE_MERGE_SORT_H
#define KIN_UNSTABLE_MERGE_SORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Sorts `from`, with `to` as working space, and returns whichever of them holds the result. */
static inline uint64_t *kin_merge_sort(uint64_t *from, uint64_t *to, size_t count,
                                       bool (*is_less)(void *context, uint64_t a, uint64_t b), void *context) {
    for (size_t width = 1; width < count; width *= 2) {
        for (size_t start = 0; start < count; start += 2 * width) {
            size_t middle = start + width < count ? start + width : count;
            size_t end = middle + width < count ? middle + width : count;
            for (size_t at = start, left = start, right = middle; at < end; at++) {
                bool take_right = left == middle || (right < end && is_less(context, from[right], from[left]));
                to[at] = from[take_right ? right++ : left++];
            }
        }
        uint64_t *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

/*
 * Sorts `count` items that are known by their positions. It makes all its comparisons before its first swap, and swaps
 * fewer than `count` times. `room` has space for `2 * count` numbers.
 */
static inline void kin_sort_by_swaps(uint64_t *room, size_t count,
                                     bool (*is_less)(void *context, uint64_t a, uint64_t b),
                                     void (*swap)(void *context, size_t a, size_t b), void *context) {
    for (size_t i = 0; i < count; i++)
        room[i] = i;
    uint64_t *sources = kin_merge_sort(room, room + count, count, is_less, context);
    for (size_t first = 0; first < count; first++) {
        size_t at = first;
        for (size_t source; (source = (size_t)sources[at]) != first; at = source) {
            swap(context, at, source);
            sources[at] = at;
        }
        sources[at] = at;
    }
}

#endif
