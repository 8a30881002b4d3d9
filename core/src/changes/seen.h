/* A kin_seen is what a baseline holds: the entities that matched at the last walk, which are due, and their shadows. */
#ifndef KIN_CHANGES_SEEN_H
#define KIN_CHANGES_SEEN_H

#include "changes/shadow.h"
#include "kin/changes.h"
#include "kin/unstable/cursor.h"

/* The part that covers one chunk. Each mask is a subset of `known`. */
typedef struct kin_seen_page {
    uint64_t known[KIN_CHUNK_WORDS];       /* matched the other terms when the last walk started */
    uint64_t due[KIN_CHUNK_WORDS];         /* a walk was to visit them, and none has reached them since */
    uint64_t visited[KIN_CHUNK_WORDS];     /* some walk has reached them, so they are reported when they leave */
    uint64_t first_visit[KIN_CHUNK_WORDS]; /* the last walk was the first to reach them */
    uint64_t unchanged[KIN_CHUNK_WORDS];   /* what the latest look or walk leaves out */
    uint32_t states[KIN_CHUNK_SLOTS];      /* as in kin_layout, without flags */
} kin_seen_page;

typedef struct kin_seen {
    kin_world *world;
    struct kin_seen *previous, *next; /* in the world's list */
    uint32_t users;                   /* baselines and jobs */
    uint64_t signature;               /* of the query's terms */
    uint64_t epoch;                   /* at which `states` were last compared with the world */
    bool wants_only_newcomers;        /* some term names nothing */
    KIN_ARRAY(kin_seen_page *) pages; /* by chunk; NULL where unused */
    kin_entity_array departed;        /* the visited entities that the last walk found to have left */
    kin_entity_array departing;       /* those that the next walk has found, while it starts or if that failed */
    KIN_ARRAY(kin_shadow) shadows;    /* those of one group are adjacent */
} kin_seen;

/* Returns a kin_seen with one user and no shadows, or NULL if there is no memory. */
kin_seen *kin_seen_new(kin_world *world, uint64_t signature);

/* Returns an empty kin_seen for the same terms as `model`, or NULL if there is no memory. */
kin_seen *kin_seen_new_like(const kin_seen *model);

kin_status kin_seen_add_shadow(kin_seen *seen, const kin_typedef *type, const char *field_name, uint32_t group);

/* Drops one user, and frees the kin_seen after the last. It accepts NULL. */
void kin_seen_release(kin_seen *seen);

/* Exchanges what two kin_seen for the same terms have seen. */
void kin_seen_swap(kin_seen *a, kin_seen *b);

/* Forgets all entities, so that every match is new. */
void kin_seen_clear(kin_seen *seen);

/* Converts the shadows whose types have been declared again. */
kin_status kin_seen_migrate(kin_seen *seen);

/* Returns a lower bound on the counted memory that kin_seen_clear would free. */
size_t kin_seen_bytes(const kin_seen *seen);

static inline kin_seen_page *kin_seen_page_of(const kin_seen *seen, uint32_t chunk) {
    return seen && chunk < seen->pages.count ? seen->pages.items[chunk] : NULL;
}

/* Returns the chunk's page, adding an empty one if necessary. Returns NULL if there is no memory. */
kin_seen_page *kin_seen_reserve_page(kin_seen *seen, uint32_t chunk);

/* Returns the id of a known entity. */
static inline kin_entity kin_seen_entity(const kin_seen_page *page, uint32_t slot) {
    return (kin_entity)(page->states[kin_slot_index(slot)] >> KIN_STATE_SHIFT) << KIN_SLOT_BITS | slot;
}

/* Returns the entity's page if it is known, and otherwise NULL. */
static inline kin_seen_page *kin_seen_find(const kin_seen *seen, kin_entity entity) {
    const uint32_t slot = kin_slot(entity);
    kin_seen_page *page = kin_seen_page_of(seen, kin_slot_chunk(slot));
    return page && kin_bit(page->known, kin_slot_index(slot)) && kin_seen_entity(page, slot) == entity ? page : NULL;
}

/* Forgets the entities in some slots of one mask word of a page. */
void kin_seen_forget(kin_seen *seen, uint32_t chunk, uint32_t word, uint64_t bits);

/* Frees a chunk's page, and forgets its entities. */
void kin_seen_forget_chunk(kin_seen *seen, uint32_t chunk);

/* Returns whether the masks of every kin_seen of the world are consistent. */
bool kin_seen_all_valid(const kin_world *world);

/* ---- Looks and walks (seen_walk.c). A span has the matches of the query's other terms. ---- */

/* Finds the span's entities that are known. The chunk must have a page. */
void kin_seen_find_staying(const kin_seen *seen, const kin_span *span, uint64_t *staying);

/* Sets `unchanged` for the span's chunk, and changes nothing else. Call kin_seen_migrate first. */
void kin_seen_look(kin_seen *seen, const kin_span *span);

/*
 * These start a walk. Call kin_seen_migrate, then kin_seen_update for each span in ascending order, and then
 * kin_seen_commit. `*next_chunk` starts as 0. After a failure, every difference is still found by the next walk.
 */
kin_status kin_seen_update(kin_seen *seen, const kin_span *span, uint32_t *next_chunk);
kin_status kin_seen_commit(kin_seen *seen, uint32_t next_chunk);

/* Notes that a walk has reached some slots of one mask word. `seen` may be NULL. */
static inline void kin_seen_reach(kin_seen *seen, uint32_t chunk, uint32_t word, uint64_t bits) {
    kin_seen_page *page = kin_seen_page_of(seen, chunk);
    if (!page) return;
    bits &= page->known[word];
    page->due[word] &= ~bits;
    page->first_visit[word] |= bits & ~page->visited[word];
    page->visited[word] |= bits;
}

/* Undoes kin_seen_reach, for the rows that come after a job's failure. */
void kin_seen_unreach(kin_seen *seen, uint32_t chunk, uint32_t word, uint64_t bits);

#endif
