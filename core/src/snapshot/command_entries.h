/* The entries of the section CMDS, which holds the buffers of kin_after. docs/format.md describes them. */
#ifndef KIN_SNAPSHOT_COMMAND_ENTRIES_H
#define KIN_SNAPSHOT_COMMAND_ENTRIES_H

#include "commands/delays.h"
#include "snapshot/load.h"
#include "snapshot/save.h"

/* The one row of each entry that has a fixed layout. Each topic uses some of the members. */
typedef struct kin_command_row {
    kin_delay_times times;
    kin_entity entity, target;
    uint32_t cluster;
    uint32_t position;    /* of a link's target */
    uint32_t nested;      /* the number of a nested entity */
    uint32_t cell, spawn; /* of a placeholder */
} kin_command_row;

typedef enum kin_command_topic {
    KIN_ENTRY_AFTER,
    KIN_ENTRY_SPAWN,
    KIN_ENTRY_SET,
    KIN_ENTRY_DESTROY,
    KIN_ENTRY_REMOVE,
    KIN_ENTRY_RELATE,
    KIN_ENTRY_UNRELATE,
    KIN_ENTRY_SEND,
    /* From here on an entry belongs to the command before it, or to the entry after it. */
    KIN_ENTRY_ADD,
    KIN_ENTRY_VALUE,
    KIN_ENTRY_FIELD,
    KIN_ENTRY_OWNER,
    KIN_ENTRY_PLACEHOLDERS,
    KIN_ENTRY_COUNT
} kin_command_topic;

typedef struct kin_command_layout {
    const char *topic;
    kin_record_info record; /* without fields where the layout is that of a type or an event */
} kin_command_layout;

extern const kin_command_layout kin_command_layouts[KIN_ENTRY_COUNT];

/* The layout of one of a link's targets. */
extern const kin_record_info kin_command_target_record;

/* ---- Saving (commands_save.c) ---- */

/*
 * Lists the buffers to save, sets `named_by_commands`, and passes the commands' objects to the host's `survey`. Call it
 * before the types are saved, and call kin_save_commands afterwards even if it fails.
 */
void kin_save_survey_commands(kin_saver *saver);

/* Appends the section, unless no buffer holds a command. */
void kin_save_commands(kin_saver *saver);

/* ---- Loading (commands_load.c) ---- */

/* Records the saved commands in staged buffers. Call kin_delays_finish_load afterwards, even if this fails. */
kin_status kin_load_commands(kin_loader *loader);

/* Fills in the sources of the instances that only commands encode. */
void kin_load_find_command_instances(kin_loader *loader, kin_instance_source *sources);

#endif
