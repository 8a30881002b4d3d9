/* Copying fields of a query's matches into one array, such as a vertex buffer. */
#ifndef KIN_GATHER_H
#define KIN_GATHER_H

#include "kin/query.h"

#define KIN_MAX_GATHER_FIELDS 64

typedef struct kin_gather_desc {
    const kin_field *fields; /* numbers or enums of components; an array field gives all its elements */
    uint32_t field_count;
    kin_scalar scalar; /* the numeric type of `numbers` */
    void *numbers;
    size_t capacity; /* in numbers */
} kin_gather_desc;

/*
 * Writes the fields of each row's entity, one row after another in the order of a walk, and sets `*count` to the number
 * of rows. A float type rounds, and an integer type takes only the values that it holds exactly. Returns KIN_ERR_RANGE
 * if the array is too small or a value does not fit, and KIN_ERR_FIELD if a match lacks a field. Then nothing is
 * written.
 */
KIN_API kin_status kin_query_gather(const kin_query *query, const kin_gather_desc *desc, size_t *count);

#endif
