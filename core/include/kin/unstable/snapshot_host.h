/* Saving and loading for a host whose objects are plain data with tables in it, and which has state of its own. */
#ifndef KIN_UNSTABLE_SNAPSHOT_HOST_H
#define KIN_UNSTABLE_SNAPSHOT_HOST_H

#include "kin/unstable/image.h"

typedef struct kin_saver kin_saver;

/* How a load makes one instance. `site.type` is 0 if none of the types that encoded it is being loaded. */
typedef struct kin_instance_source {
    kin_object_site site;
    kin_datum encoding;
} kin_instance_source;

/* Takes the place of a kin_object_codec. Whatever one of these fails with ends the call, and keeps its message. */
typedef struct kin_snapshot_host {
    /* Optional; before each save, of which an unload may take two. */
    kin_status (*begin_save)(void *context);
    /* Optional; sees the types' objects before any is encoded. Returning KIN_MISSING skips the rest of that type. */
    kin_status (*survey)(void *context, const kin_object_site *site, kin_object object);
    /* Writes the tables that are new with kin_save_table, in the order of their numbers. */
    kin_status (*encode)(void *context, kin_saver *saver, const kin_object_site *site, kin_object object,
                         kin_datum *datum);
    /* Optional; takes the finished bytes, while an unload can still be called off. */
    kin_status (*end_save)(void *context, const kin_snapshot *snapshot);

    /* Optional; before the first `decode`. `sources` has an item for each of the image's instances. */
    kin_status (*begin_load)(void *context, const kin_image *image, const kin_instance_source *sources);
    kin_status (*decode)(void *context, const kin_object_site *site, const kin_datum *datum, kin_object *object);

    /* Optional; after a load has replaced all entities, and before its hooks. `state` is nil if none was saved. */
    kin_status (*replaced)(void *context, const kin_datum *state);

    /* Optional; after an `as_new` load has filled its lists of ids, and before its hooks. */
    kin_status (*added)(void *context);

    bool lends;       /* what `decode` gives is only borrowed, until the next call */
    kin_object state; /* the host's own share of a whole-world snapshot, or 0 */
    void *context;
} kin_snapshot_host;

/* The topic of the entry that holds a host's `state`. */
#define KIN_TOPIC_STATE "saved"

/* A table is followed by its items, and then by its keys in kin_datum_compare's order, each with its value. */
void kin_save_table(kin_saver *saver, uint32_t items, uint32_t pairs);
void kin_save_table_datum(kin_saver *saver, const kin_datum *datum);

kin_status kin_save_with(kin_world *world, const kin_save_desc *desc, const kin_snapshot_host *host,
                         kin_snapshot *snapshot);
kin_status kin_unload_with(kin_world *world, const kin_save_desc *desc, const kin_snapshot_host *host,
                           kin_snapshot *snapshot);
kin_status kin_load_with(kin_world *world, const void *bytes, size_t size, const kin_load_desc *desc,
                         const kin_snapshot_host *host);

/* Makes `text` safe to show: control characters and broken UTF-8 become '?'. */
void kin_make_printable(char *text);

/* The length of the UTF-8 character that `text` starts with, or 0. The second is 0 for control characters too. */
size_t kin_decode_utf8(kin_text text, uint32_t *code);
size_t kin_printable_length(kin_text text);

#endif
