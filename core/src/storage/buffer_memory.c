/* The memory of buffers. */
#include "kin/buffer.h"
#include "storage/blocks.h"
#include "world/world_state.h"

static size_t size_for(const kin_schema *schema, size_t capacity) {
    return sizeof(kin_buffer) + capacity * schema->info.record.size;
}

kin_status kin_buffer_resize(kin_world *world, const kin_schema *schema, kin_buffer **buffer, size_t capacity) {
    if (capacity > KIN_MAX_BUFFER_LENGTH) return KIN_ERR_LIMIT;
    if ((uint64_t)capacity * schema->info.record.size > SIZE_MAX / 2) return KIN_ERR_NOMEM;
    uint32_t count = *buffer ? (*buffer)->count : 0;
    if (capacity < count) capacity = count;
    size_t old_size = *buffer ? size_for(schema, (*buffer)->capacity) : 0;
    kin_buffer *resized = kin_resize(world, *buffer, old_size, size_for(schema, capacity));
    if (!resized) return KIN_ERR_NOMEM;
    resized->count = count;
    resized->capacity = (uint32_t)capacity;
    *buffer = resized;
    return KIN_OK;
}

void kin_buffer_free(kin_world *world, const kin_schema *schema, kin_buffer *buffer) {
    if (!buffer) return;
    kin_buffer_release_records(world, schema, buffer);
    kin_free(world, buffer, size_for(schema, buffer->capacity));
}

void kin_buffer_swap_records(const kin_schema *schema, kin_buffer *buffer, size_t a, size_t b) {
    char *first = kin_buffer_record(schema, buffer, a), *second = kin_buffer_record(schema, buffer, b);
    for (size_t i = 0, size = schema->info.record.size; i < size; i++) {
        char byte = first[i];
        first[i] = second[i];
        second[i] = byte;
    }
}
