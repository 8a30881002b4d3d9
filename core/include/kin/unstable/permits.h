/* What a job may do with each type, as a table that its loops can consult. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_PERMITS_H
#define KIN_UNSTABLE_PERMITS_H

#include "kin/jobs.h"
#include "kin/unstable/link_records.h"

/*
 * The bit for a kin_access is `1 << (2 * access + is_current)`. `is_current` is 1 for the match or run that the task
 * returned last, and 0 for all other entities.
 */
enum {
    KIN_MAY_WRITE_OTHERS = 1 << 2 * KIN_WRITE,
    KIN_MAY_WRITE_CURRENT = 2 << 2 * KIN_WRITE,
    KIN_MAY_READ_OTHERS = 1 << 2 * KIN_READ,
    KIN_MAY_READ_CURRENT = 2 << 2 * KIN_READ,
    KIN_MAY_ASK = 3 << 2 * KIN_NO_ACCESS,
    KIN_MAY_RESIZE = 64, /* where the job may write, it may also assign strings and change the lengths of buffers */
    /* For a link type, the bits for reading are about its targets, and those for writing about its records. */
    KIN_MAY_READ_LINK_RECORDS = 128
};

/*
 * Sets `permits[type]` for each type that the job has declared. A set bit allows that access to every field except
 * `any` fields. Where a bit is clear, kin_task_check and kin_task_write decide, and give the reason for a refusal.
 */
void kin_task_list_permits(const kin_task *task, uint8_t *permits);

/* Returns the permits for the records of a pool, which apply to both of its types. */
unsigned kin_task_link_permits(const kin_task *task, const kin_link_pool *pool);

/* Checks that the task may access a field in the record of any link of the type, and gives the reason if not. */
kin_status kin_task_check_link_records(kin_task *task, kin_type type, kin_access access, bool is_number);

/* Replaces a string in a link's record, which the task may write. */
kin_status kin_task_assign_link_text(kin_task *task, kin_type type, kin_text *cell, kin_text text);

#endif
