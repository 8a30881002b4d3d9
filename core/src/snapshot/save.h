/* The state of a save in progress, and the functions that the files of the saver share. */
#ifndef KIN_SNAPSHOT_SAVE_H
#define KIN_SNAPSHOT_SAVE_H

#include "snapshot/selection.h"
#include "snapshot/writer.h"

struct kin_saver {
    kin_world *world;
    const kin_save_desc *desc;
    const kin_snapshot_host *host;
    kin_selection part; /* the entities of the cluster or chunk being saved; empty for a whole world */
    kin_writer out;
    kin_writer tables;        /* the TABL section, which is appended after the values that refer to its tables */
    kin_writer enums;         /* the ENUM section, likewise */
    kin_writer classes;       /* the CLAS section */
    kin_writer table_classes; /* the TCLS section */
    uint32_t enum_count;
    uint32_t class_count;
    uint32_t table_class_count;
    uint32_t table_count;
    uint32_t entry_count;
    uint32_t instance_count;
    struct kin_saved_buffers *buffers; /* the buffers of kin_after, or NULL */
    bool *named_by_commands;           /* for each type, if there are such buffers */
    kin_entity_array dead_ids;         /* the dead ids that occur in the values of a saved cluster or chunk */
    kin_object_site site;              /* where the value being written is stored */
};

/* Checks that the world is idle and the scope is valid, and completes pending jobs. */
kin_status kin_save_begin(kin_world *world, const kin_save_desc *desc);

/* Writes a snapshot of a world that no job is using. */
kin_status kin_save_now(kin_world *world, const kin_save_desc *desc, const kin_snapshot_host *host,
                        kin_snapshot *snapshot);

void kin_save_fields(kin_saver *saver, const kin_record_info *info);

/* Appends `count` values of a field, which lie `stride` bytes apart. */
void kin_save_cells(kin_saver *saver, const kin_field_info *field, const void *cells, size_t stride, size_t count);

/* Passes the objects of a type to the host's `survey` (find_instances.c). */
void kin_save_survey(kin_saver *saver, const kin_typedef *type);

/* The same for a link type, and the section with the records of the links of `types` (link_records_save.c). */
void kin_save_survey_link_records(kin_saver *saver, const kin_typedef *type);
void kin_save_link_records(kin_saver *saver, const kin_type_array *types);

/* Adds the dead ones among `count` ids, given in file byte order, to `dead_ids` (dead_ids.c). */
void kin_save_note_ids(kin_saver *saver, const uint8_t *ids, size_t count);
/* Appends the section that lists `dead_ids`, unless there are none. */
void kin_save_dead_ids(kin_saver *saver);

/* Returns the first chunk at or after `from` in which the type has values to save, or KIN_NONE. */
uint32_t kin_save_next_chunk(const kin_saver *saver, const kin_typedef *type, uint32_t from);

/* Appends one entry, whose rows are `count` records. If `records` is NULL, the caller appends the columns. */
void kin_save_entry(kin_saver *saver, const char *topic, const char *name, const kin_record_info *info,
                    const void *records, size_t count);

/* Appends an entry with the site's `topic` and `name`, whose objects count as held there. */
void kin_save_entry_at(kin_saver *saver, kin_object_site site, const kin_record_info *info, const void *records,
                       size_t count);

/* Appends the entries: receivers, the scheduler's state, resources and the host's state (extras_save.c). */
void kin_save_extras(kin_saver *saver);

#endif
