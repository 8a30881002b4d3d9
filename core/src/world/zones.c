/* Calls a world's profiler, and keeps its zones properly nested. */
#include "kin/unstable/zones.h"

#include "world/world_state.h"

kin_status kin_world_set_profiler(kin_world *world, const kin_profiler *profiler) {
    if (profiler && (!profiler->begin || !profiler->end))
        return kin_fail(world, KIN_ERR_ARGUMENT, "a profiler needs both `begin` and `end`");
    if (world->zones.depth > 0) return kin_refuse(world, KIN_ERR_BUSY);
    kin_await(world, 0, KIN_WRITE);
    kin_zone_end_leaf(world);
    world->zones.profiler = profiler ? *profiler : (kin_profiler){0};
    return KIN_OK;
}

bool kin_zones_wanted(const kin_world *world) {
    return world->zones.profiler.begin != NULL;
}

uint64_t kin_zone_begin(kin_world *world, kin_zone_kind kind, const char *name, uint32_t thread) {
    if (thread == 0) {
        kin_zone_end_leaf(world);
        world->zones.depth++;
    }
    return world->zones.profiler.begin(world->zones.profiler.context, &(kin_zone){kind, name, thread});
}

void kin_zone_end(kin_world *world, uint64_t token, uint32_t thread) {
    if (thread == 0) {
        kin_zone_end_leaf(world);
        world->zones.depth--;
    }
    world->zones.profiler.end(world->zones.profiler.context, token, thread);
}

void kin_zone_begin_leaf(kin_world *world, kin_zone_kind kind, const char *name) {
    kin_zone_end_leaf(world);
    world->zones.leaf = world->zones.profiler.begin(world->zones.profiler.context, &(kin_zone){kind, name, 0});
    world->zones.has_leaf = true;
}

void kin_zone_end_leaf(kin_world *world) {
    if (world->zones.has_leaf) world->zones.profiler.end(world->zones.profiler.context, world->zones.leaf, 0);
    world->zones.has_leaf = false;
}
