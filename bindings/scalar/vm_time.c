/* world:time and world:random. What could raise is left to Lua. */
#include "scalar/vm_ops.h"
#include "time/time_methods.h"

static bool is_own_world(const kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    return count > 0 && kin_vm_tag_of(arguments) == KIN_VM_USERDATA && kin_vm_address(vm, arguments) == vm->world;
}

int32_t kin_vm_world_time(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    if (!is_own_world(vm, arguments, count)) return KIN_VM_DECLINED;
    kin_vm_set_real(&arguments[-1], kin_lua_time(vm->world));
    return 1;
}

int32_t kin_vm_world_random(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    int64_t low = 1, high = 1;
    kin_lua_draws *draws = vm->walk->draws;
    if (count > 3 || !is_own_world(vm, arguments, count) || (count == 3 && !kin_vm_to_integer(&arguments[1], &low)) ||
        (count > 1 && !kin_vm_to_integer(&arguments[count - 1], &high)) || !kin_lua_is_random_range(low, high))
        return KIN_VM_DECLINED;
    if (!kin_lua_draws_apply(vm->world, draws) || (!draws->has_key && kin_lua_take_key(vm->world, draws) != KIN_OK))
        return KIN_VM_DECLINED;
    kin_stream *stream = kin_lua_stream_of(draws, kin_lua_row_id(vm->walk));
    if (count == 1)
        kin_vm_set_real(&arguments[-1], kin_stream_float(stream));
    else
        kin_vm_set_integer(&arguments[-1], kin_stream_integer(stream, low, high));
    return 1;
}
