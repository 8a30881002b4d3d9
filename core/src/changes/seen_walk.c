/* Finding which of a query's matches are due, and bringing its baseline up to date when a walk starts. */
#include "changes/seen.h"

#include <string.h>

typedef uint64_t chunk_mask[KIN_CHUNK_WORDS];

void kin_seen_find_staying(const kin_seen *seen, const kin_span *span, uint64_t *staying) {
    const kin_seen_page *page = seen->pages.items[span->chunk];
    const kin_layout *layout = &seen->world->layout;
    const uint32_t *states = layout->states + (size_t)span->chunk * KIN_CHUNK_SLOTS;
    const bool may_differ = seen->epoch != *layout->epoch;
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
        const uint32_t first = word * 64;
        staying[word] = span->mask[word] & page->known[word];
        if (!may_differ || !staying[word] || !memcmp(states + first, page->states + first, 64 * sizeof *states))
            continue;
        for (uint64_t rest = staying[word]; rest; rest &= rest - 1) {
            const uint32_t index = first + kin_lowest_bit(rest);
            if ((states[index] ^ page->states[index]) >> KIN_STATE_SHIFT) kin_clear_bit(staying, index);
        }
    }
}

/* Finds the `staying` entities in which every term sees a difference, and those in which any does. */
static void find_differences(const kin_seen *seen, uint32_t chunk, const uint64_t *staying, uint64_t *in_all,
                             uint64_t *in_any) {
    chunk_mask in_group = {0};
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
        in_all[word] = seen->wants_only_newcomers ? 0 : staying[word];
        in_any[word] = 0;
    }
    for (const kin_shadow *shadow = seen->shadows.items, *end = shadow + seen->shadows.count; shadow != end; shadow++) {
        kin_shadow_compare(seen->world, shadow, chunk, staying, in_group);
        if (shadow + 1 != end && shadow[1].group == shadow->group) continue;
        for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
            in_all[word] &= in_group[word];
            in_any[word] |= in_group[word];
            in_group[word] = 0;
        }
    }
}

void kin_seen_look(kin_seen *seen, const kin_span *span) {
    kin_seen_page *page = kin_seen_page_of(seen, span->chunk);
    if (!page) return;
    chunk_mask staying, in_all = {0}, in_any;
    kin_seen_find_staying(seen, span, staying);
    if (seen->shadows.count) find_differences(seen, span->chunk, staying, in_all, in_any);
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++)
        page->unchanged[word] = staying[word] & ~in_all[word] & ~page->due[word];
}

/* Forgets the known entities of a chunk that are not `staying`, and lists the visited ones as departing. */
static kin_status depart(kin_seen *seen, uint32_t chunk, const uint64_t *staying) {
    const kin_seen_page *page = seen->pages.items[chunk];
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
        const uint64_t leaving = page->known[word] & ~staying[word];
        if (!leaving) continue;
        if (!KIN_RESERVE(seen->world, seen->departing, kin_count_bits(leaving & page->visited[word])))
            return KIN_ERR_NOMEM;
        for (uint64_t rest = leaving & page->visited[word]; rest; rest &= rest - 1) {
            const uint32_t slot = chunk * KIN_CHUNK_SLOTS + word * 64 + kin_lowest_bit(rest);
            seen->departing.items[seen->departing.count++] = kin_seen_entity(page, slot);
        }
        kin_seen_forget(seen, chunk, word, leaving);
    }
    return KIN_OK;
}

/* Empties the chunks from `*next_chunk` to before `end`, in which nothing matches. */
static kin_status depart_chunks(kin_seen *seen, uint32_t *next_chunk, uint32_t end) {
    static const chunk_mask nobody;
    for (; *next_chunk < end && *next_chunk < seen->pages.count; ++*next_chunk) {
        if (!seen->pages.items[*next_chunk]) continue;
        if (depart(seen, *next_chunk, nobody) != KIN_OK) return KIN_ERR_NOMEM;
        kin_seen_forget_chunk(seen, *next_chunk);
    }
    return KIN_OK;
}

kin_status kin_seen_update(kin_seen *seen, const kin_span *span, uint32_t *next_chunk) {
    kin_status status = depart_chunks(seen, next_chunk, span->chunk);
    kin_seen_page *page = status == KIN_OK ? kin_seen_reserve_page(seen, span->chunk) : NULL;
    if (!page) return KIN_ERR_NOMEM;
    *next_chunk = span->chunk + 1;
    chunk_mask staying, in_all = {0}, outdated = {0};
    kin_seen_find_staying(seen, span, staying);
    if (depart(seen, span->chunk, staying) != KIN_OK) return KIN_ERR_NOMEM;
    if (seen->shadows.count) find_differences(seen, span->chunk, staying, in_all, outdated);

    const uint32_t *states = seen->world->layout.states + (size_t)span->chunk * KIN_CHUNK_SLOTS;
    uint64_t any_outdated = 0;
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
        const uint64_t newcomers = span->mask[word] & ~staying[word];
        for (uint32_t index = word * 64; newcomers && index < word * 64 + 64; index++)
            page->states[index] = states[index] & ~(uint32_t)KIN_STATE_DYING;
        page->known[word] = span->mask[word];
        page->due[word] |= newcomers | in_all[word];
        page->first_visit[word] = 0;
        page->unchanged[word] = span->mask[word] & ~page->due[word];
        any_outdated |= outdated[word] |= newcomers;
    }
    for (size_t i = 0; any_outdated && i < seen->shadows.count && status == KIN_OK; i++)
        status = kin_shadow_copy(seen->world, &seen->shadows.items[i], span->chunk, outdated);
    return status;
}

kin_status kin_seen_commit(kin_seen *seen, uint32_t next_chunk) {
    if (depart_chunks(seen, &next_chunk, KIN_MAX_CHUNKS) != KIN_OK) return KIN_ERR_NOMEM;
    seen->epoch = *seen->world->layout.epoch;
    const kin_entity_array forgotten = seen->departed;
    /* An entity that matches again before it was reported stays visited, so that it is reported if it leaves again. */
    for (size_t i = 0; i < forgotten.count; i++) {
        kin_seen_page *page = kin_seen_find(seen, forgotten.items[i]);
        if (page) kin_set_bit(page->visited, kin_slot_index(kin_slot(forgotten.items[i])));
    }
    seen->departed = seen->departing;
    seen->departing = forgotten;
    seen->departing.count = 0;
    KIN_SHRINK(seen->world, seen->departing);
    return KIN_OK;
}

void kin_seen_unreach(kin_seen *seen, uint32_t chunk, uint32_t word, uint64_t bits) {
    kin_seen_page *page = kin_seen_page_of(seen, chunk);
    if (!page) return;
    page->due[word] |= bits & page->known[word];
    page->visited[word] &= ~(bits & page->first_visit[word]);
    page->first_visit[word] &= ~bits;
}
