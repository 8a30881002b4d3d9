/* Buffers: a list of records on an entity. Changing an existing buffer is a write, not a structural change. */
#include "kin/buffer.h"

#include "kin/entity.h"
#include "kin/unstable/merge_sort.h"
#include "storage/blocks.h"
#include "types/type_registry.h"
#include "world/world_state.h"

#include <string.h>

enum {
    FIRST_CAPACITY = 4,
    SMALL_RECORD_WORDS = 32
};

/* Where an entity's buffer is. */
typedef struct site {
    const kin_schema *schema;
    kin_buffer **buffer; /* NULL if the entity lacks the buffer */
    size_t length;
} site;

static kin_status find(kin_world *world, kin_entity entity, kin_type type, kin_access access, site *found) {
    const kin_typedef *declared = kin_typedef_of(world, type);
    if (!declared || declared->store.kind != KIN_BUFFER) {
        kin_fail_type(world, type, "a buffer");
        return KIN_ERR_TYPE;
    }
    kin_status status = kin_check_alive(world, entity);
    if (status == KIN_OK && access == KIN_WRITE) status = kin_begin_write(world, type);
    if (status != KIN_OK) return status;
    if (access == KIN_READ && world->layout.guard & KIN_GUARD_JOBS) kin_await(world, type, KIN_READ);
    const kin_block *block = kin_store_find(&declared->store, kin_slot(entity));
    kin_buffer **buffer = block ? kin_block_buffer(block, kin_slot(entity)) : NULL;
    *found = (site){declared->schema, buffer, buffer ? (*buffer)->count : 0};
    return KIN_OK;
}

static void *find_record(kin_world *world, kin_entity entity, kin_type type, kin_access access, size_t index) {
    site found;
    if (find(world, entity, type, access, &found) != KIN_OK || index >= found.length) return NULL;
    return kin_buffer_record(found.schema, *found.buffer, index);
}

size_t kin_buffer_length(kin_world *world, kin_entity entity, kin_type type) {
    site found;
    return find(world, entity, type, KIN_READ, &found) == KIN_OK ? found.length : 0;
}

const void *kin_buffer_read(kin_world *world, kin_entity entity, kin_type type, size_t index) {
    return find_record(world, entity, type, KIN_READ, index);
}

void *kin_buffer_write(kin_world *world, kin_entity entity, kin_type type, size_t index) {
    return find_record(world, entity, type, KIN_WRITE, index);
}

/*
 * A copy of the record or field that a caller wants to store, with its own copies of strings and objects. It is made
 * before the buffer changes, since the caller's data may point into that buffer.
 */
typedef struct staged {
    void *bytes;
    size_t size;
    uint64_t small[SMALL_RECORD_WORDS];
} staged;

static void unstage(kin_world *world, staged *copy) {
    if (copy->bytes != copy->small) kin_scratch_resize(world, copy->bytes, copy->size, 0);
}

static kin_status stage(kin_world *world, staged *copy, const kin_record_info *info, const kin_field_info *field,
                        const void *data, size_t size) {
    if (!data || size != (field ? field->size : info->size)) return kin_refuse(world, KIN_ERR_ARGUMENT);
    copy->size = size;
    copy->bytes = size <= sizeof copy->small ? copy->small : kin_scratch_resize(world, NULL, 0, size);
    if (!copy->bytes) return KIN_ERR_NOMEM;
    kin_status status = field ? kin_value_copy(world, field, copy->bytes, data, false)
                              : kin_record_copy(world, info, copy->bytes, data, false);
    if (status != KIN_OK) unstage(world, copy);
    return status;
}

static kin_status set(kin_world *world, const site *found, size_t index, const kin_field_info *field, const void *data,
                      size_t size) {
    staged copy;
    kin_status status = stage(world, &copy, &found->schema->info.record, field, data, size);
    if (status != KIN_OK) return status;
    char *place = (char *)kin_buffer_record(found->schema, *found->buffer, index) + (field ? field->offset : 0);
    if (field) {
        kin_value_release(world, field->scalar, place);
    } else {
        kin_record_release(world, &found->schema->info.record, place);
    }
    memcpy(place, copy.bytes, size);
    unstage(world, &copy);
    return KIN_OK;
}

kin_status kin_buffer_set(kin_world *world, kin_entity entity, kin_type type, size_t index, kin_field field,
                          const void *data, size_t size) {
    site found;
    kin_status status = find(world, entity, type, KIN_WRITE, &found);
    if (status != KIN_OK) return status;
    kin_type owner = 0;
    const kin_field_info *info = field != 0 ? kin_field_describe(world, field, &owner) : NULL;
    if (field != 0 && (!info || owner != type)) return kin_refuse(world, KIN_ERR_FIELD);
    if (index >= found.length) return kin_refuse(world, KIN_ERR_RANGE);
    status = set(world, &found, index, info, data, size);
    return status == KIN_ERR_NOMEM && kin_storage_reclaim(world) ? set(world, &found, index, info, data, size) : status;
}

static kin_status make_room_for_one(kin_world *world, const site *found) {
    if (found->length < (*found->buffer)->capacity) return KIN_OK;
    if (found->length == KIN_MAX_BUFFER_LENGTH) return kin_refuse(world, KIN_ERR_LIMIT);
    size_t capacity = found->length * 2 > FIRST_CAPACITY ? found->length * 2 : FIRST_CAPACITY;
    if (capacity > KIN_MAX_BUFFER_LENGTH) capacity = KIN_MAX_BUFFER_LENGTH;
    return kin_buffer_resize(world, found->schema, found->buffer, capacity);
}

static kin_status insert(kin_world *world, const site *found, size_t index, const void *record, size_t size) {
    const kin_record_info *info = &found->schema->info.record;
    staged copy;
    kin_status status = stage(world, &copy, info, NULL, record, size);
    if (status != KIN_OK) return status;
    status = make_room_for_one(world, found);
    if (status == KIN_OK) {
        char *place = kin_buffer_record(found->schema, *found->buffer, index);
        memmove(place + size, place, (found->length - index) * size);
        memcpy(place, copy.bytes, size);
        (*found->buffer)->count++;
    } else {
        kin_record_release(world, info, copy.bytes);
    }
    unstage(world, &copy);
    return status;
}

kin_status kin_buffer_insert(kin_world *world, kin_entity entity, kin_type type, size_t index, const void *record,
                             size_t size) {
    site found;
    kin_status status = find(world, entity, type, KIN_WRITE, &found);
    if (status != KIN_OK) return status;
    if (!record || size != found.schema->info.record.size) return kin_refuse(world, KIN_ERR_ARGUMENT);
    if (index > found.length) return kin_refuse(world, KIN_ERR_RANGE);
    if (!found.buffer) return kin_set(world, entity, &(kin_value){.type = type, .data = record, .size = size}, 1);
    status = insert(world, &found, index, record, size);
    return status == KIN_ERR_NOMEM && kin_storage_reclaim(world) ? insert(world, &found, index, record, size) : status;
}

kin_status kin_buffer_remove(kin_world *world, kin_entity entity, kin_type type, size_t index, bool swap) {
    site found;
    kin_status status = find(world, entity, type, KIN_WRITE, &found);
    if (status != KIN_OK) return status;
    if (index >= found.length) return kin_refuse(world, KIN_ERR_RANGE);
    const kin_record_info *info = &found.schema->info.record;
    char *place = kin_buffer_record(found.schema, *found.buffer, index);
    if (found.schema->owns_values) kin_record_release(world, info, place);
    size_t behind = --(*found.buffer)->count - index;
    if (swap) {
        memmove(place, place + behind * info->size, info->size);
    } else {
        memmove(place, place + info->size, behind * info->size);
    }
    kin_buffer_shrink(world, found.schema, found.buffer);
    return KIN_OK;
}

kin_status kin_buffer_swap(kin_world *world, kin_entity entity, kin_type type, size_t a, size_t b) {
    site found;
    kin_status status = find(world, entity, type, KIN_WRITE, &found);
    if (status != KIN_OK) return status;
    if (a >= found.length || b >= found.length) return kin_refuse(world, KIN_ERR_RANGE);
    kin_buffer_swap_records(found.schema, *found.buffer, a, b);
    return KIN_OK;
}

typedef struct sorting {
    site found;
    kin_record_less less;
    void *context;
} sorting;

static bool is_less(void *context, uint64_t a, uint64_t b) {
    const sorting *self = context;
    return self->less(self->context, kin_buffer_record(self->found.schema, *self->found.buffer, (size_t)a),
                      kin_buffer_record(self->found.schema, *self->found.buffer, (size_t)b));
}

static void swap_records(void *context, size_t a, size_t b) {
    const sorting *self = context;
    kin_buffer_swap_records(self->found.schema, *self->found.buffer, a, b);
}

kin_status kin_buffer_sort(kin_world *world, kin_entity entity, kin_type type, kin_record_less less, void *context) {
    sorting self = {.less = less, .context = context};
    kin_status status = less ? find(world, entity, type, KIN_WRITE, &self.found) : kin_refuse(world, KIN_ERR_ARGUMENT);
    if (status != KIN_OK || self.found.length < 2) return status;
    size_t size = 2 * self.found.length * sizeof(uint64_t);
    uint64_t *room =
        self.found.length < SIZE_MAX / (2 * sizeof *room) ? kin_scratch_resize(world, NULL, 0, size) : NULL;
    if (!room) return KIN_ERR_NOMEM;
    kin_sort_by_swaps(room, self.found.length, is_less, swap_records, &self);
    kin_scratch_resize(world, room, size, 0);
    return KIN_OK;
}

kin_status kin_buffer_clear(kin_world *world, kin_entity entity, kin_type type) {
    site found;
    kin_status status = find(world, entity, type, KIN_WRITE, &found);
    if (status != KIN_OK || !found.buffer) return status;
    kin_buffer_release_records(world, found.schema, *found.buffer);
    kin_buffer_shrink(world, found.schema, found.buffer);
    return KIN_OK;
}

kin_status kin_buffer_reserve(kin_world *world, kin_entity entity, kin_type type, size_t capacity) {
    site found;
    kin_status status = find(world, entity, type, KIN_WRITE, &found);
    if (status != KIN_OK) return status;
    if (capacity > KIN_MAX_BUFFER_LENGTH) return kin_refuse(world, KIN_ERR_LIMIT);
    if (!found.buffer || capacity <= (*found.buffer)->capacity) return KIN_OK;
    status = kin_buffer_resize(world, found.schema, found.buffer, capacity);
    if (status != KIN_ERR_NOMEM || !kin_storage_reclaim(world)) return status;
    return kin_buffer_resize(world, found.schema, found.buffer, capacity);
}
