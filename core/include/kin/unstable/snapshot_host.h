/*
 * Saving and loading for a host such as the Lua binding. A kin_object_codec turns each object into bytes. This host
 * saves objects as numbers, strings and nested tables, which may be shared, and can save state of its own too.
 */
#ifndef KIN_UNSTABLE_SNAPSHOT_HOST_H
#define KIN_UNSTABLE_SNAPSHOT_HOST_H

#include "kin/unstable/image.h"

typedef struct kin_saver kin_saver;

/*
 * The saved `encoding` from which a load makes one instance, and the `site` at which that was saved. `site.type` is 0
 * if none of the types that are being loaded holds an encoding of the instance.
 */
typedef struct kin_instance_source {
    kin_object_site site;
    kin_datum encoding;
} kin_instance_source;

/* Callbacks that replace a kin_object_codec. If one fails, the save or load ends with its status and message. */
typedef struct kin_snapshot_host {
    /* Optional. Called before each save. An unload may save twice. */
    kin_status (*begin_save)(void *context);
    /*
     * Optional. Called for each object that the saved entities hold, type by type, before any of them is encoded.
     * Returning KIN_MISSING skips the remaining objects of that type.
     */
    kin_status (*survey)(void *context, const kin_object_site *site, kin_object object);
    /* Converts an object to a datum. It writes any new tables with kin_save_table, in the order of their numbers. */
    kin_status (*encode)(void *context, kin_saver *saver, const kin_object_site *site, kin_object object,
                         kin_datum *datum);
    /* Optional. Receives the finished bytes, at a point where a failure still cancels an unload. */
    kin_status (*end_save)(void *context, const kin_snapshot *snapshot);

    /* Optional. Called before the first `decode`. `sources` has an item for each of the image's instances. */
    kin_status (*begin_load)(void *context, const kin_image *image, const kin_instance_source *sources);
    kin_status (*decode)(void *context, const kin_object_site *site, const kin_datum *datum, kin_object *object);

    /* Optional. Called after a load has replaced all entities, before its hooks. `state` is nil if none was saved. */
    kin_status (*replaced)(void *context, const kin_datum *state);

    /*
     * Optional. Called in a load that adds copies of the saved entities (kin_load_desc.as_new), once the caller's lists
     * pair each saved id with its copy's id, and before any hook runs.
     */
    kin_status (*added)(void *context);

    bool lends;       /* the object that `decode` returns is only borrowed, until the next call */
    kin_object state; /* the host's own state to include in a snapshot of the whole world, or 0 */
    void *context;
} kin_snapshot_host;

/* The topic of the entry that holds a host's `state`. */
#define KIN_TOPIC_STATE "saved"

/* Returns the saved `state` of the host, or nil if the image has none. */
kin_datum kin_image_host_state(const kin_image *image);

/*
 * Starts writing a table. Follow it with kin_save_table_datum for each item, and then for each key and its value, in
 * the order of kin_datum_compare.
 */
void kin_save_table(kin_saver *saver, uint32_t items, uint32_t pairs);
void kin_save_table_datum(kin_saver *saver, const kin_datum *datum);

/* Adds a class's name to the snapshot, and returns its number. kin_save_table_class gives it to the latest table. */
uint32_t kin_save_class(kin_saver *saver, const char *name);
void kin_save_table_class(kin_saver *saver, uint32_t class_number);

/* These act as kin_save, kin_unload and kin_load, with `host` in place of a codec. */
kin_status kin_save_with(kin_world *world, const kin_save_desc *desc, const kin_snapshot_host *host,
                         kin_snapshot *snapshot);
kin_status kin_unload_with(kin_world *world, const kin_save_desc *desc, const kin_snapshot_host *host,
                           kin_snapshot *snapshot);
kin_status kin_load_with(kin_world *world, const void *bytes, size_t size, const kin_load_desc *desc,
                         const kin_snapshot_host *host);

/* Makes `text` safe to show: control characters and broken UTF-8 become '?'. */
void kin_make_printable(char *text);

/* Decodes the UTF-8 character that `text` starts with. Returns its length in bytes, or 0 if it is invalid. */
size_t kin_decode_utf8(kin_text text, uint32_t *code);

/* Returns the length of the first UTF-8 character of `text`, or 0 if it is invalid or a control character. */
size_t kin_printable_length(kin_text text);

#endif
