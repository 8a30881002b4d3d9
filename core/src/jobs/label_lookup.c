/* Finding an entity by its label, and reading labels in a job. */
#include "jobs/job_state.h"
#include "kin/unstable/labelling.h"
#include "kin/unstable/tasks.h"
#include "storage/field_match.h"
#include "storage/text_index.h"

static bool permit_all(void *context, kin_type type, kin_entity entity) {
    (void)context, (void)type, (void)entity;
    return true;
}

/* No job may be writing any label. */
static kin_entity search(kin_world *world, kin_text text, bool among_jobs) {
    kin_entity first = 0;
    for (size_t i = 0; text.length && text.bytes && i < world->types.labelled.count; i++) {
        const kin_typedef *type = world->types.labelled.items[i];
        if (type->withdrawn || !type->schema->info.label) continue;
        const kin_field field = type->schema->info.record.fields[type->schema->label_index].handle;
        kin_entity found = kin_field_search(world, field, &text, 0, among_jobs);
        /* An entity with this text in the field may have another label in a component that was declared earlier. */
        while (found && i > 0 && !kin_texts_equal(kin_label_if(world, found, permit_all, NULL), text))
            found = kin_field_search(world, field, &text, kin_slot(found) + 1, among_jobs);
        if (found && (!first || kin_slot(found) < kin_slot(first))) first = found;
    }
    return first;
}

kin_entity kin_label_find(kin_world *world, kin_text text) {
    for (size_t i = 0; world->layout.guard && i < world->types.labelled.count; i++)
        kin_await(world, world->types.labelled.items[i]->id, KIN_READ);
    return search(world, text, world->layout.guard & KIN_GUARD_JOBS);
}

kin_status kin_task_label_find(kin_task *task, kin_text text, kin_entity *entity) {
    kin_world *world = task->job->query.world;
    *entity = 0;
    for (size_t i = 0; i < world->types.labelled.count; i++) {
        const kin_typedef *type = world->types.labelled.items[i];
        if (type->withdrawn || !type->schema->info.label) continue;
        kin_status status = kin_task_check(task, 0, type->id, KIN_READ);
        if (status != KIN_OK) return status;
    }
    *entity = search(world, text, true);
    return *entity ? KIN_OK : KIN_MISSING;
}

typedef struct task_reader {
    kin_task *task;
    kin_status status;
} task_reader;

static bool permit_task(void *context, kin_type type, kin_entity entity) {
    task_reader *reader = context;
    reader->status = kin_task_check(reader->task, entity, type, KIN_READ);
    return reader->status == KIN_OK;
}

kin_status kin_task_label(kin_task *task, kin_entity entity, kin_text *label) {
    task_reader reader = {task, KIN_OK};
    *label = kin_label_if(task->job->query.world, entity, permit_task, &reader);
    return reader.status;
}
