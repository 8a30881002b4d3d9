/* Attaches a monitor, and tells it the order of systems. */
#include "kin/unstable/monitor.h"

#include "kin/unstable/give_warning.h"
#include "systems/scheduler.h"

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
