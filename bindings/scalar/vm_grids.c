/* Searches grids without calling their methods. What could raise is left to Lua. */
#include "scalar/vm_loops.h"

_Static_assert(sizeof *((kin_vm_loop *)0)->items == sizeof(kin_grid_hit), "a search fills a loop's items in place");

/* Returns the value if it is a grid of the walk's world that may be searched, and otherwise NULL. */
static const kin_lua_grid *to_grid(kin_vm *vm, kin_vm_value *value) {
    if (kin_vm_tag_of(value) != KIN_VM_USERDATA || kin_vm_slot(value) <= 0) return NULL;
    const kin_lua_grid *grid = kin_vm_address(vm, value);
    if (grid != vm->cache->known_grid) {
        if (!kin_lua_test(vm->L, kin_vm_slot(value), &kin_lua_grid_class) || grid->world != vm->world) return NULL;
        vm->cache->known_grid = grid;
    }
    return kin_lua_can_search(grid) ? grid : NULL;
}

static inline size_t fill(kin_vm *vm, kin_lua_search search, kin_vm_value *const *arguments, int32_t count,
                          kin_vm_loop *loop, size_t room) {
    const kin_lua_grid *grid = count > 0 ? to_grid(vm, arguments[0]) : NULL;
    double numbers[KIN_LUA_MAX_SEARCH_NUMBERS];
    if (!grid || count != 1 + kin_lua_count_search_numbers(grid, search)) return 0;
    for (int32_t i = 1; i < count; i++) {
        if (!kin_vm_is_number(arguments[i])) return 0;
        numbers[i - 1] = kin_vm_to_real(arguments[i]);
    }
    const size_t capacity = room > sizeof *loop ? (room - sizeof *loop) / sizeof *loop->items : 0;
    size_t found;
    if (kin_lua_search_grid(grid, search, numbers, capacity ? &loop->items->hit : NULL, capacity, &found) != KIN_OK)
        return 0;
    const size_t size = sizeof *loop + found * sizeof *loop->items;
    const kin_vm_loop_kind kind = search == KIN_LUA_NEAR ? KIN_VM_LOOP_NEAR : KIN_VM_LOOP_WITHIN;
    if (size <= room) *loop = (kin_vm_loop){.kind = kind, .count = (uint32_t)found, .memo_clock = vm->memo_clock};
    return size;
}

size_t kin_vm_fill_near(kin_vm *vm, kin_vm_value *const *arguments, int32_t count, kin_vm_loop *loop, size_t room) {
    return fill(vm, KIN_LUA_NEAR, arguments, count, loop, room);
}

size_t kin_vm_fill_within(kin_vm *vm, kin_vm_value *const *arguments, int32_t count, kin_vm_loop *loop, size_t room) {
    return fill(vm, KIN_LUA_WITHIN, arguments, count, loop, room);
}

static int32_t give_hit(kin_vm_value *arguments, const kin_grid_hit *hit, bool has_distance) {
    kin_vm_set_entity(&arguments[-1], hit ? hit->entity : 0);
    if (!hit || !hit->entity || !has_distance) return 1;
    kin_vm_set_real(arguments, hit->distance_squared);
    return 2;
}

int32_t kin_vm_grid_nearest(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    const kin_lua_grid *grid = count > 0 ? to_grid(vm, arguments) : NULL;
    if (!grid) return KIN_VM_DECLINED;
    const int32_t last = kin_lua_count_search_numbers(grid, KIN_LUA_NEAR);
    double numbers[KIN_LUA_MAX_SEARCH_NUMBERS] = {0};
    int64_t except = 0;
    if (count <= last || count > last + 2) return KIN_VM_DECLINED;
    for (int32_t i = 1; i <= last; i++) {
        if (!kin_vm_is_number(&arguments[i])) return KIN_VM_DECLINED;
        numbers[i - 1] = kin_vm_to_real(&arguments[i]);
    }
    if (count == last + 2 && !kin_vm_is_nil(&arguments[last + 1]) &&
        (!kin_vm_to_integer(&arguments[last + 1], &except) || (uint64_t)except >= KIN_ENTITY_LIMIT))
        return KIN_VM_DECLINED;
    kin_grid_hit hit;
    if (kin_grid_nearest(grid->core, numbers, numbers[last - 1], (kin_entity)except, &hit) != KIN_OK)
        return KIN_VM_DECLINED;
    return give_hit(arguments, &hit, true);
}

/* Steps a loop that exists in Lua, as when a helper function has returned it. */
int32_t kin_vm_grid_next(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    if (count == 0 || kin_vm_tag_of(arguments) != KIN_VM_USERDATA || kin_vm_slot(arguments) <= 0)
        return KIN_VM_DECLINED;
    kin_lua_grid_loop *loop = kin_lua_test(vm->L, kin_vm_slot(arguments), &kin_lua_grid_loop_class);
    if (!loop || !kin_lua_can_search(loop->grid)) return KIN_VM_DECLINED;
    return give_hit(arguments, kin_lua_next_hit(loop, kin_layout_of(loop->grid->world->core)), loop->has_distances);
}
