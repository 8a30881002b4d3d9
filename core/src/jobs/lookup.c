/* Reads and writes entities' data by entity id from inside a job, and checks that the job has declared each access. */
#include "jobs/job_state.h"

#include "kin/buffer.h"
#include "kin/unstable/kinds.h"
#include "kin/unstable/permits.h"
#include "storage/blocks.h"

#include <inttypes.h>
#include <string.h>

#define REFUSE(task, ...) kin_recorder_fail(&(task)->recorder, KIN_ERR_ACCESS, __VA_ARGS__)

static kin_world *world_of(const kin_task *task) {
    return task->job->query.world;
}

static const kin_use *find_use(const kin_task *task, kin_type type) {
    for (uint32_t i = 0; i < task->job->use_count; i++)
        if (task->job->uses[i].type == type) return &task->job->uses[i];
    return NULL;
}

kin_status kin_task_refuse_object(kin_task *task, const char *owner, const char *field) {
    return REFUSE(task, "%s.%s is an object or `any` value, and those stay on the main thread", owner, field);
}

static const char *way_to_write(const kin_task *task) {
    return task->job->parallel ? "query it for writing, or record the change with `add` or commands"
                               : "query it for writing, add it to `writes`, or use commands";
}

kin_status kin_task_check(kin_task *task, kin_entity entity, kin_type type, kin_access access) {
    const kin_typedef *found = kin_typedef_of(world_of(task), type);
    if (!found) return kin_recorder_fail(&task->recorder, KIN_ERR_TYPE, "there is no type %" PRIu32, type);
    const char *name = kin_name_of(found);
    const kin_use *use = find_use(task, type);
    bool structural = !kin_kind_has(found->store.kind, KIN_HAS_RECORDS);
    if (!use || (!use->reads && !structural && access != KIN_NO_ACCESS)) {
        return REFUSE(task, "the job has not declared that it uses %s: %s", name,
                      access == KIN_WRITE ? way_to_write(task) : "add it to `reads`");
    }
    if (access == KIN_NO_ACCESS) return KIN_OK;

    bool current = kin_recorder_is_current(world_of(task), &task->recorder, entity);
    if (access == KIN_READ) {
        if (current || !use->writes || !task->job->parallel || use->unsafe) return KIN_OK;
        return REFUSE(task,
                      "a parallel job may not look up %s, which it also writes: drop `parallel`, or answer for the "
                      "races with `unsafe_writes`",
                      name);
    }
    if (use->writes_others || (use->writes && current)) return KIN_OK;
    if (!use->writes) return REFUSE(task, "%s is read-only in this job: %s", name, way_to_write(task));
    return REFUSE(task, "entity %" PRIu64 " is not the current one: add %s to `%s`, or use commands or events", entity,
                  name, task->job->parallel ? "unsafe_writes" : "writes");
}

static unsigned permits_of(const kin_task *task, const kin_use *use) {
    const kin_store *store = world_of(task)->layout.stores[use->type];
    uint32_t kind = store->kind;
    if (store->pool)
        return KIN_MAY_ASK | KIN_MAY_READ_CURRENT | KIN_MAY_READ_OTHERS | kin_task_link_permits(task, store->pool);
    if (!kin_kind_has(kind, KIN_HAS_RECORDS)) return KIN_MAY_ASK | KIN_MAY_READ_CURRENT | KIN_MAY_READ_OTHERS;
    if (!use->reads || kind == KIN_OBJECT) return KIN_MAY_ASK;
    bool parallel = task->job->parallel, racy = parallel && use->unsafe;
    unsigned permits = KIN_MAY_ASK | KIN_MAY_READ_CURRENT;
    if (!use->writes || !parallel || use->unsafe) permits |= KIN_MAY_READ_OTHERS;
    if (use->writes) permits |= KIN_MAY_WRITE_CURRENT;
    if (use->writes_others && !racy) permits |= KIN_MAY_WRITE_OTHERS;
    if (!racy) permits |= KIN_MAY_RESIZE;
    return permits;
}

void kin_task_list_permits(const kin_task *task, uint8_t *permits) {
    for (const kin_use *use = task->job->uses; use != task->job->uses + task->job->use_count; use++)
        if (use->type) permits[use->type] = (uint8_t)permits_of(task, use);
}

/*
 * Checks that the task may make a write that frees or moves memory, such as replacing a string or resizing a buffer. A
 * parallel job may not do that to a type in its `unsafe_writes`, because other threads may be reading the memory.
 */
static kin_status check_resizable(kin_task *task, kin_entity entity, kin_type type) {
    kin_status status = kin_task_check(task, entity, type, KIN_WRITE);
    if (status != KIN_OK || !task->job->parallel || !find_use(task, type)->unsafe) return status;
    return REFUSE(task, "`unsafe_writes` allows only the numbers of %s to be written: use commands for the rest",
                  kin_name_of(kin_typedef_of(world_of(task), type)));
}

static kin_block *block_of(const kin_task *task, kin_entity entity, kin_type type) {
    const kin_layout *layout = &world_of(task)->layout;
    return kin_layout_alive(layout, entity) ? kin_store_find(layout->stores[type], kin_slot(entity)) : NULL;
}

typedef struct place {
    const kin_field_info *field;
    kin_type type;
    void *cell;
} place;

static kin_status locate(kin_task *task, kin_entity entity, kin_field field, size_t index, kin_access access,
                         place *found) {
    const kin_world *world = world_of(task);
    *found = (place){0};
    found->field = kin_field_describe(world, field, &found->type);
    if (!found->field) return kin_recorder_fail(&task->recorder, KIN_ERR_FIELD, "there is no field %" PRIu32, field);
    const kin_typedef *type = kin_typedef_of(world, found->type);
    if (found->field->scalar == KIN_ANY) return kin_task_refuse_object(task, kin_name_of(type), found->field->name);

    bool racy = access == KIN_WRITE && !kin_scalar_is_number(found->field->scalar) &&
                (found->field->scalar == KIN_STRING || !kin_recorder_is_current(world, &task->recorder, entity));
    kin_status status = racy ? check_resizable(task, entity, type->id) : kin_task_check(task, entity, type->id, access);
    if (status != KIN_OK) return status;

    kin_block *block = block_of(task, entity, type->id);
    if (!block) return KIN_MISSING;
    if (type->store.kind != KIN_BUFFER) {
        found->cell = kin_block_cell(block, &world->layout.columns[field], kin_slot(entity));
        return KIN_OK;
    }
    const kin_buffer *buffer = *kin_block_buffer(block, kin_slot(entity));
    if (index >= buffer->count) return KIN_MISSING;
    found->cell = (char *)kin_buffer_record(type->schema, buffer, index) + found->field->offset;
    return KIN_OK;
}

kin_status kin_task_read(kin_task *task, kin_entity entity, kin_field field, size_t index, const void **cell) {
    place found;
    kin_status status = locate(task, entity, field, index, KIN_READ, &found);
    *cell = found.cell;
    return status;
}

kin_status kin_task_write(kin_task *task, kin_entity entity, kin_field field, size_t index, void **cell) {
    place found;
    kin_status status = locate(task, entity, field, index, KIN_WRITE, &found);
    if (found.cell && found.field->scalar == KIN_STRING) {
        *cell = NULL;
        return kin_recorder_fail(&task->recorder, KIN_ERR_FIELD, "%s is a string, which is not written in place",
                                 found.field->name);
    }
    *cell = found.cell;
    return status;
}

kin_status kin_task_set_field(kin_task *task, kin_entity entity, kin_field field, size_t index, const void *data,
                              size_t size) {
    place found;
    kin_status status = locate(task, entity, field, index, KIN_WRITE, &found);
    if (!found.cell) return status;
    if (!data || size != found.field->size) {
        return kin_recorder_fail(&task->recorder, KIN_ERR_ARGUMENT, "%zu bytes are not a value of %s", size,
                                 found.field->name);
    }
    if (found.field->scalar != KIN_STRING) {
        return data == found.cell ? KIN_OK : kin_value_copy(world_of(task), found.field, found.cell, data, false);
    }
    kin_text text;
    status = kin_value_copy(world_of(task), found.field, &text, data, false);
    if (status != KIN_OK) return status;
    kin_value_release(world_of(task), KIN_STRING, found.cell);
    memcpy(found.cell, &text, sizeof text);
    kin_text_index_note_cell(world_of(task), found.cell);
    return KIN_OK;
}

/* Finds the cell that points to an entity's buffer. `*slot` is NULL unless the result is KIN_OK. */
static kin_status find_buffer(kin_task *task, kin_entity entity, kin_type type, kin_access access, kin_buffer ***slot,
                              const kin_schema **schema) {
    *slot = NULL;
    kin_status status =
        access == KIN_WRITE ? check_resizable(task, entity, type) : kin_task_check(task, entity, type, access);
    if (status != KIN_OK) return status;
    *schema = kin_typedef_of(world_of(task), type)->schema;
    const kin_type_info *info = &(*schema)->info;
    if (info->kind != KIN_BUFFER)
        return kin_recorder_fail(&task->recorder, KIN_ERR_TYPE, "%s is not a buffer", info->name);
    for (uint32_t i = 0; access == KIN_WRITE && i < info->record.field_count; i++) {
        const kin_field_info *field = &info->record.fields[i];
        if (field->scalar == KIN_ANY) return kin_task_refuse_object(task, info->name, field->name);
    }
    kin_block *block = block_of(task, entity, type);
    if (!block) return KIN_MISSING;
    *slot = kin_block_buffer(block, kin_slot(entity));
    return KIN_OK;
}

kin_status kin_task_buffer_length(kin_task *task, kin_entity entity, kin_type type, size_t *length) {
    kin_buffer **slot;
    const kin_schema *schema;
    kin_status status = find_buffer(task, entity, type, KIN_READ, &slot, &schema);
    *length = slot ? (*slot)->count : 0;
    return status == KIN_MISSING ? KIN_OK : status;
}

/* Inserts `copy` at `index`. On success the buffer takes over the strings that `copy` owns. */
static kin_status insert_copy(kin_world *world, const kin_schema *schema, kin_buffer **slot, size_t index,
                              const void *copy) {
    size_t count = (*slot)->count, size = schema->info.record.size;
    if (count == (*slot)->capacity) {
        size_t capacity = count < KIN_MAX_BUFFER_LENGTH / 2 ? count * 2 + 4 : KIN_MAX_BUFFER_LENGTH;
        kin_status status = kin_buffer_resize(world, schema, slot, capacity);
        if (status != KIN_OK) return status;
    }
    char *at = kin_buffer_record(schema, *slot, index);
    memmove(at + size, at, (count - index) * size);
    memcpy(at, copy, size);
    (*slot)->count++;
    return KIN_OK;
}

kin_status kin_task_buffer_insert(kin_task *task, kin_entity entity, kin_type type, size_t index, const void *record,
                                  size_t size) {
    kin_world *world = world_of(task);
    kin_buffer **slot;
    const kin_schema *schema = NULL;
    kin_status status = find_buffer(task, entity, type, KIN_WRITE, &slot, &schema);
    if (!slot) return status;
    const kin_record_info *info = &schema->info.record;
    status = kin_task_check_record(task, schema->info.name, info, record, size);
    if (status != KIN_OK) return status;
    if (index > (*slot)->count) return KIN_ERR_RANGE;
    if ((*slot)->count >= KIN_MAX_BUFFER_LENGTH - 4) return KIN_ERR_LIMIT;

    /* The record is copied first, because it may be in the buffer, whose records are about to move. */
    uint64_t small[32];
    void *copy = size <= sizeof small ? small : kin_scratch_resize(world, NULL, 0, size);
    if (!copy) return KIN_ERR_NOMEM;
    status = kin_record_copy(world, info, copy, record, false);
    if (status == KIN_OK) {
        status = insert_copy(world, schema, slot, index, copy);
        if (status != KIN_OK) kin_record_release(world, info, copy);
    }
    if (copy != small) kin_scratch_resize(world, copy, size, 0);
    return status;
}

kin_status kin_task_buffer_remove(kin_task *task, kin_entity entity, kin_type type, size_t index, bool swap) {
    kin_buffer **slot;
    const kin_schema *schema = NULL;
    kin_status status = find_buffer(task, entity, type, KIN_WRITE, &slot, &schema);
    if (!slot) return status == KIN_MISSING ? KIN_ERR_RANGE : status;
    if (index >= (*slot)->count) return KIN_ERR_RANGE;
    size_t size = schema->info.record.size, last = --(*slot)->count;
    char *at = kin_buffer_record(schema, *slot, index);
    kin_record_release(world_of(task), &schema->info.record, at);
    if (swap) {
        memmove(at, kin_buffer_record(schema, *slot, last), size);
    } else {
        memmove(at, at + size, (last - index) * size);
    }
    return KIN_OK;
}

kin_status kin_task_buffer_swap(kin_task *task, kin_entity entity, kin_type type, size_t a, size_t b) {
    kin_buffer **slot;
    const kin_schema *schema = NULL;
    kin_status status = find_buffer(task, entity, type, KIN_WRITE, &slot, &schema);
    if (!slot) return status == KIN_MISSING ? KIN_ERR_RANGE : status;
    if (a >= (*slot)->count || b >= (*slot)->count) return KIN_ERR_RANGE;
    kin_buffer_swap_records(schema, *slot, a, b);
    return KIN_OK;
}

kin_status kin_task_buffer_clear(kin_task *task, kin_entity entity, kin_type type) {
    kin_buffer **slot;
    const kin_schema *schema = NULL;
    kin_status status = find_buffer(task, entity, type, KIN_WRITE, &slot, &schema);
    if (!slot) return status == KIN_MISSING ? KIN_OK : status;
    for (size_t i = 0; schema->owns_values && i < (*slot)->count; i++)
        kin_record_release(world_of(task), &schema->info.record, kin_buffer_record(schema, *slot, i));
    (*slot)->count = 0;
    return KIN_OK;
}
