/* Comparing two snapshots. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_COMPARE_H
#define KIN_UNSTABLE_COMPARE_H

#include "kin/unstable/image.h"

typedef enum kin_difference_kind {
    KIN_DIFFERENCE_ENTITY, /* one side lacks the entity, or has it unloaded or in another cluster */
    KIN_DIFFERENCE_TYPE,   /* on one side the entity lacks the type */
    KIN_DIFFERENCE_VALUE,  /* the entity's values of the type differ */
    KIN_DIFFERENCE_ENTRY   /* something differs that is not on an entity */
} kin_difference_kind;

enum {
    KIN_DIFFERENCE_TEXT_SIZE = 128
};

/* One difference. Its pointers point into the snapshots' bytes, and are NULL where they do not apply. */
typedef struct kin_difference {
    kin_difference_kind kind;
    kin_entity entity;
    const char *type;
    const char *topic; /* of an entry */
    const char *name;  /* of an entry */
    const char *field;
    size_t row;                          /* in a list, a buffer or an entry with several rows, from 1; otherwise 0 */
    kin_entity target;                   /* of the link whose `field` differs */
    char path[KIN_DIFFERENCE_TEXT_SIZE]; /* inside the field's array or table, such as "[2]" or ".bag.gold" */
    /* What each side has there, in Lua's syntax and perhaps cut short. It is "" for a side that has nothing. */
    char texts[2][KIN_DIFFERENCE_TEXT_SIZE];
} kin_difference;

/* Which differences count. Every member is optional. */
typedef struct kin_difference_filter {
    kin_entity entity;
    const char *type;
    size_t offset; /* how many of them to count but not keep, before the first that is kept */
} kin_difference_filter;

/*
 * Finds what differs between two images: the entities chunk by chunk, the records of links, and the entries. Types and
 * fields match by name. Of a list, a buffer, an array or the delayed commands, only the first item that differs is
 * reported. A table that several places share is reported for the first. The first `capacity` differences go to
 * `found`, and `*total` counts all. The world only supplies the memory.
 */
kin_status kin_image_compare(kin_world *world, const kin_image *before, const kin_image *after,
                             kin_difference_filter filter, kin_difference *found, size_t capacity, size_t *total);

#endif
