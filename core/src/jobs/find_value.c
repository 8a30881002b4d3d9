/* Finding an entity by a field's value, on the world's own thread or in a job. */
#include "kin/find.h"

#include "jobs/job_state.h"
#include "kin/unstable/tasks.h"
#include "storage/field_match.h"

kin_status kin_find(kin_world *world, kin_field field, const void *data, size_t size, kin_entity *entity) {
    const kin_column *column = kin_field_column(world, field);
    kin_status status;
    const char *fault = kin_field_search_fault(column, data, size, &status);
    *entity = 0;
    if (fault) return kin_fail(world, status, "%s", fault);
    kin_await(world, column->type, KIN_READ);
    *entity = kin_field_search(world, field, data, 0, world->layout.guard & KIN_GUARD_JOBS);
    return *entity ? KIN_OK : KIN_MISSING;
}

kin_status kin_task_find(kin_task *task, kin_field field, const void *data, size_t size, kin_entity *entity) {
    kin_world *world = task->job->query.world;
    const kin_column *column = kin_field_column(world, field);
    kin_status status;
    const char *fault = kin_field_search_fault(column, data, size, &status);
    *entity = 0;
    if (fault) return kin_task_fail(task, status, fault);
    status = kin_task_check(task, 0, column->type, KIN_READ);
    if (status != KIN_OK) return status;
    *entity = kin_field_search(world, field, data, 0, true);
    return *entity ? KIN_OK : KIN_MISSING;
}
