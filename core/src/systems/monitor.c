/* Attaches a monitor, and tells it the order of systems and phases. */
#include "kin/unstable/monitor.h"

#include "kin/unstable/give_warning.h"
#include "systems/frame_plan.h"

#include <string.h>

kin_status kin_monitor_set(kin_world *world, const kin_monitor *monitor) {
    if (monitor && !kin_warnings_prepare(world)) return KIN_ERR_NOMEM;
    world->monitor = monitor;
    return KIN_OK;
}

size_t kin_system_position(const kin_world *world, const char *name) {
    const kin_system *system = kin_scheduler_find(world, name);
    const kin_phase *phase = system ? system->declaration->phase : NULL;
    for (size_t i = 0; phase && phase->sorted && i < phase->order.count; i++)
        if (phase->order.items[i] == system) return i + 1;
    return 0;
}

size_t kin_phase_position(const kin_world *world, const char *name) {
    const kin_scheduler *scheduler = kin_scheduler_of(world);
    const kin_frame_plan *plan = scheduler ? scheduler->plan : NULL;
    for (size_t i = 0; plan && plan->sorted && i < plan->order.count; i++)
        if (strcmp(plan->order.items[i]->name->text, name) == 0) return i + 1;
    for (size_t i = 0; scheduler && !plan && i < KIN_BUILT_IN_PHASES; i++)
        if (scheduler->built_in[i] && strcmp(scheduler->built_in[i]->name->text, name) == 0) return i + 1;
    return 0;
}
