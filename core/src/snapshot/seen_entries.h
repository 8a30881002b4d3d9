/* The entries that hold what the systems' own queries have last seen. */
#ifndef KIN_SNAPSHOT_SEEN_ENTRIES_H
#define KIN_SNAPSHOT_SEEN_ENTRIES_H

#include "changes/seen.h"
#include "snapshot/load.h"
#include "snapshot/save.h"

/* The bits of a saved entity's `state`. */
enum {
    KIN_SEEN_DUE = 1,
    KIN_SEEN_VISITED = 2,
    KIN_SEEN_DEPARTED = 4
};

enum {
    KIN_SEEN_NAME_SIZE = 48
};

/*
 * Writes the name of the entry of a query's entities, or of one of its shadows, or of one field of that. `shadow` and
 * `field` are KIN_NONE where they do not apply. The names ascend in that order.
 */
void kin_seen_entry_name(char *name, uint64_t signature, uint32_t shadow, uint32_t field);

/* Appends the entries of all systems (seen_save.c). */
void kin_save_seen(kin_saver *saver);

/* What a load has read for one system, but not yet applied. */
typedef struct kin_staged_seen {
    const char *system; /* points into the image */
    kin_seen *seen;
} kin_staged_seen;

typedef KIN_ARRAY(kin_staged_seen) kin_seen_entries;

/* Reads all of a system's entries if this is the first of them, and otherwise skips it (seen_load.c). */
kin_status kin_seen_entries_read(kin_loader *loader, kin_seen_entries *staged, const kin_image_entry *entry);

/* Frees `staged`, after applying it if `commit` is set. The loaded entities must then be in place. It cannot fail. */
void kin_seen_entries_finish(kin_world *world, kin_seen_entries *staged, bool commit);

/* Returns a lower bound on the counted memory that applying a load frees. */
size_t kin_seen_entries_bytes(const kin_world *world);

typedef struct kin_seen_entity_row {
    kin_entity entity;
    uint8_t state;
} kin_seen_entity_row;

typedef struct kin_seen_shadow_row {
    int32_t rows;
    bool touched;
} kin_seen_shadow_row;

extern const kin_record_info kin_seen_entity_record, kin_seen_shadow_record;

#endif
