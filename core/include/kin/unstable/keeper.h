/*
 * How state that is not on entities gets into a whole-world snapshot: as named lists of records, each under a topic.
 * The snapshot stores their fields' names and scalars, so a keeper may add fields in later releases.
 */
#ifndef KIN_UNSTABLE_KEEPER_H
#define KIN_UNSTABLE_KEEPER_H

#include "kin/type.h"

typedef struct kin_entry {
    kin_text name;               /* unique within its topic; when loaded, never NULL and followed by a 0 byte */
    const kin_record_info *info; /* saving reads each field's name, scalar, length and offset, and the record's size */
    const void *records;
    size_t count;
} kin_entry;

typedef struct kin_saver kin_saver;

/* Writes the entry at once, so nothing need outlast the call. `info` may be NULL if the records have no fields. */
kin_status kin_save_entry(kin_saver *saver, const kin_entry *entry);

typedef struct kin_keeper {
    const char *topic; /* names it in snapshots, for ever */

    /* Calls kin_save_entry for each entry, in any order. Equal state must give equal entries. */
    kin_status (*save)(kin_world *world, void *context, kin_saver *saver);

    /*
     * Does all of a load that can fail, and changes nothing. It runs even if there are no entries. They are sorted by
     * name, are valid until `finish` returns, and come from a file: their fields and values may be any at all.
     */
    kin_status (*prepare)(kin_world *world, void *context, const kin_entry *entries, size_t count, void **staged);

    /* Follows each `prepare` that returned KIN_OK, with no hook in between. It commits after the parts' `reset`. */
    void (*finish)(kin_world *world, void *context, void *staged, bool commit);
} kin_keeper;

#endif
