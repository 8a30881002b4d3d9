/* Copying the numeric fields of entities into one array, entity after entity. */
#ifndef KIN_QUERY_GATHER_COLUMNS_H
#define KIN_QUERY_GATHER_COLUMNS_H

#include "kin/gather.h"
#include "world/world_state.h"

enum {
    KIN_GATHER_ROWS = 256
};

/* Up to KIN_GATHER_ROWS entities: those in `slots`, or if that is NULL, those in adjacent slots of one chunk. */
typedef struct kin_gather_rows {
    const uint32_t *slots;
    uint32_t first_slot;
    uint32_t count;
} kin_gather_rows;

typedef struct kin_gatherer {
    kin_world *world;
    const kin_column *columns[KIN_MAX_GATHER_FIELDS];
    uint32_t column_count;
    kin_scalar scalar;
    size_t width; /* the numbers that one entity gives */
    char *next;   /* where the next entity's numbers go */
} kin_gatherer;

/* Checks the description and waits for the jobs that write its fields. */
kin_status kin_gatherer_init(kin_gatherer *self, kin_world *world, const kin_gather_desc *desc);

/* Returns whether some value of the column might not fit the array. */
bool kin_gatherer_may_not_fit(const kin_gatherer *self, const kin_column *column);

/* Checks that the entities have the column's component, and that their values fit the array. */
kin_status kin_gatherer_check(const kin_gatherer *self, const kin_column *column, kin_gather_rows rows);

/* Appends the numbers of entities that would pass the check. */
void kin_gatherer_copy(kin_gatherer *self, kin_gather_rows rows);

#endif
