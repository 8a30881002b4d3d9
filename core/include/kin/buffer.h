/* Buffers: a list of records on an entity. Indices count from 0, and an absent buffer reads as empty. */
#ifndef KIN_BUFFER_H
#define KIN_BUFFER_H

#include "kin/type.h"

#define KIN_MAX_BUFFER_LENGTH (UINT32_C(1) << 30)

/* Returns the number of records in the entity's buffer. */
KIN_API size_t kin_buffer_length(kin_world *world, kin_entity entity, kin_type type);

/* Returns a pointer to the records from `index` on, or NULL past the end. It is valid until the buffer changes. */
KIN_API const void *kin_buffer_read(kin_world *world, kin_entity entity, kin_type type, size_t index);

/* Returns a writable pointer, as kin_buffer_read does. Write strings and objects only with kin_buffer_set. */
KIN_API void *kin_buffer_write(kin_world *world, kin_entity entity, kin_type type, size_t index);

/* Replaces one field of the record at `index`, or the whole record if `field` is 0. */
KIN_API kin_status kin_buffer_set(kin_world *world, kin_entity entity, kin_type type, size_t index, kin_field field,
                                  const void *data, size_t size);

/* Inserts a copy of `record` before `index`, which may be the length. Adds the buffer if it is absent. */
KIN_API kin_status kin_buffer_insert(kin_world *world, kin_entity entity, kin_type type, size_t index,
                                     const void *record, size_t size);

/* Removes the record at `index`. With `swap`, the last record fills the gap; otherwise the order is kept. */
KIN_API kin_status kin_buffer_remove(kin_world *world, kin_entity entity, kin_type type, size_t index, bool swap);

/* Exchanges the records at two indices. */
KIN_API kin_status kin_buffer_swap(kin_world *world, kin_entity entity, kin_type type, size_t a, size_t b);

/* Returns whether record `a` belongs before record `b`. It must not change the world. */
typedef bool (*kin_record_less)(void *context, const void *a, const void *b);

/* Sorts the records. Those that are equal keep their order. */
KIN_API kin_status kin_buffer_sort(kin_world *world, kin_entity entity, kin_type type, kin_record_less less,
                                   void *context);

/* Removes all records. The entity keeps the empty buffer. */
KIN_API kin_status kin_buffer_clear(kin_world *world, kin_entity entity, kin_type type);

/* Makes room for `capacity` records in all. It does not add the buffer. */
KIN_API kin_status kin_buffer_reserve(kin_world *world, kin_entity entity, kin_type type, size_t capacity);

#endif
