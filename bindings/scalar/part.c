/* The scalar tier's place in the binding. */
#include "scalar/vm_program.h"

const kin_lua_part kin_lua_part_scalar = {.state_size = sizeof(kin_vm_cache *), .scripts_ran = kin_vm_drop_cache};
