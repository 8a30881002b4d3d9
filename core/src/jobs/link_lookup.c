/* Reads and writes the records of links by their pairs from inside a job, and checks that the job has declared that. */
#include "jobs/job_state.h"

#include "kin/link_fields.h"
#include "kin/unstable/link_records.h"
#include "kin/unstable/permits.h"
#include "kin/unstable/text.h"
#include "types/record_values.h"

#define REFUSE(task, ...) kin_recorder_fail(&(task)->recorder, KIN_ERR_ACCESS, __VA_ARGS__)

static const kin_use *find_use(const kin_task *task, const kin_link_pool *pool) {
    for (uint32_t i = 0; i < task->job->use_count; i++)
        if (task->job->uses[i].key == (uintptr_t)pool) return &task->job->uses[i];
    return NULL;
}

static bool is_racy(const kin_task *task, const kin_use *use) {
    return task->job->parallel && use->unsafe;
}

static bool may_look_up(const kin_task *task, const kin_use *use) {
    return !use->writes || !task->job->parallel || use->unsafe;
}

unsigned kin_task_link_permits(const kin_task *task, const kin_link_pool *pool) {
    const kin_use *use = find_use(task, pool);
    if (!use) return 0;
    unsigned permits = may_look_up(task, use) ? KIN_MAY_READ_LINK_RECORDS : 0;
    if (is_racy(task, use)) return permits;
    return permits | KIN_MAY_RESIZE | (use->writes_others ? KIN_MAY_WRITE_OTHERS | KIN_MAY_WRITE_CURRENT : 0);
}

static kin_status refuse_racy(kin_task *task, const char *name) {
    return REFUSE(task, "`unsafe_writes` allows only the numbers of %s to be written: use commands for the rest", name);
}

kin_status kin_task_check_link_records(kin_task *task, kin_type type, kin_access access, bool is_number) {
    const kin_typedef *link = kin_typedef_of(kin_task_world(task), type);
    if (!link || !link->store.pool)
        return kin_recorder_fail(&task->recorder, KIN_ERR_TYPE, "type %u is not a link type with fields", type);
    const char *name = kin_name_of(link), *writes = task->job->parallel ? "unsafe_writes" : "writes";
    const kin_use *use = find_use(task, link->store.pool);
    if (access == KIN_WRITE) {
        if (use && use->writes_others) return is_number || !is_racy(task, use) ? KIN_OK : refuse_racy(task, name);
        return REFUSE(task, "the records of %s are read-only here: use a kin.edge term, `%s` or relate", name, writes);
    }
    if (!use) return REFUSE(task, "the job has not declared that it reads the records of %s: add it to `reads`", name);
    if (may_look_up(task, use)) return KIN_OK;
    return REFUSE(task,
                  "a parallel job may not look up %s, which it also writes: drop `parallel`, or answer for the races "
                  "with `unsafe_writes`",
                  name);
}

kin_status kin_task_assign_link_text(kin_task *task, kin_type type, kin_text *cell, kin_text text) {
    kin_world *world = task->job->query.world;
    const kin_typedef *link = kin_typedef_of(world, type);
    if (!(kin_task_link_permits(task, link->store.pool) & KIN_MAY_RESIZE)) return refuse_racy(task, kin_name_of(link));
    return kin_text_assign(world, cell, text.bytes, text.length) ? KIN_OK : KIN_ERR_NOMEM;
}

static kin_status locate(kin_task *task, kin_entity entity, kin_type type, kin_entity target, kin_field field,
                         kin_access access, void **cell) {
    const kin_world *world = kin_task_world(task);
    const kin_column *column = kin_field_column(world, field);
    *cell = NULL;
    kin_status status = kin_task_check_link_records(task, type, access, kin_scalar_is_number(column->scalar));
    if (status != KIN_OK) return status;
    const kin_store *store = world->layout.stores[type];
    const char *name = kin_name_of(kin_typedef_of(world, type));
    if (column->live != KIN_COLUMN_POOLED || column->store != &store->pool->store)
        return kin_recorder_fail(&task->recorder, KIN_ERR_FIELD, "field %u is not one of %s", field, name);
    const char *field_name = store->pool->record->fields[column->index].name;
    if (column->scalar == KIN_ANY) return kin_task_refuse_object(task, name, field_name);
    if (column->scalar == KIN_STRING && access == KIN_WRITE)
        return kin_recorder_fail(&task->recorder, KIN_ERR_FIELD, "%s is a string, which is not written in place",
                                 field_name);
    uint32_t record =
        kin_layout_alive(&world->layout, entity) ? kin_link_record_of(store, entity, target) : KIN_NO_RECORD;
    if (record == KIN_NO_RECORD) return KIN_MISSING;
    *cell = kin_link_cell(store->pool, column, record);
    return KIN_OK;
}

kin_status kin_task_link_read(kin_task *task, kin_entity entity, kin_type type, kin_entity target, kin_field field,
                              const void **cell) {
    void *found;
    kin_status status = locate(task, entity, type, target, field, KIN_READ, &found);
    *cell = found;
    return status;
}

kin_status kin_task_link_write(kin_task *task, kin_entity entity, kin_type type, kin_entity target, kin_field field,
                               void **cell) {
    return locate(task, entity, type, target, field, KIN_WRITE, cell);
}
