/* Implements the tier's interface: prepares a machine for a walk, and runs the function for each row. */
#include "scalar/scalar_tier.h"

#include <stdio.h>
#include <string.h>

#include "lua/time_limit.h"
#include "lua/vault.h"
#include "queries/query_object.h"
#include "queries/tier.h"
#include "queries/walk.h"
#include "scalar/vm_edges.h"

/* The values that open_walk leaves on the stack. */
enum {
    PART_TABLE,
    POOL,
    CALLEES,
    OBJECTS,
    CALLEE, /* the function's callee number */
    KEPT_COUNT
};

enum {
    MAX_EXTRAS = 64,
    FEW_WALKS = 8,
    FEW_ROWS = 16
};

static bool refuse(kin_tier_reason *reason, const char *text) {
    if (reason) (void)snprintf(reason->text, sizeof reason->text, "%s", text);
    return false;
}

static bool open_walk(kin_lua_walk *walk, kin_tier_reason *reason) {
    lua_State *L = walk->L;
    if (walk->extra_count > MAX_EXTRAS) return refuse(reason, "has too many arguments");
    luaL_checkstack(L, KEPT_COUNT + LUA_MINSTACK, NULL);
    const int pool = lua_gettop(L) + 1 + POOL;
    kin_vm_cache *cache = kin_vm_push_cache(L, walk->query->world);
    (lua_rawgeti)(L, pool, KIN_VM_POOL_CALLEES);
    kin_lua_push_slot(L, cache->world, KIN_VAULT_OBJECTS);
    lua_pushvalue(L, walk->function);
    (lua_rawget)(L, pool - POOL + CALLEES);
    uint32_t callee = (uint32_t)lua_tointeger(L, -1);
    if (!callee) {
        lua_pushinteger(L, callee = kin_vm_learn_callee(L, cache, pool, walk->function));
        lua_replace(L, -2);
    }
    return callee >= KIN_VM_FIRST_PROGRAM || refuse(reason, "has bytecode that is not recognised, or is too long");
}

/*
 * Takes the spare machine, or makes one. A walk that ends in an error does not give its machine back, so the spare one
 * is always in a clean state.
 */
static kin_vm *take_machine(lua_State *L, int kept) {
    (lua_rawgeti)(L, kept + POOL, KIN_VM_POOL_MACHINE);
    kin_vm *vm = lua_touserdata(L, -1);
    if (vm) {
        lua_pushboolean(L, false);
        lua_rawseti(L, kept + POOL, KIN_VM_POOL_MACHINE);
        return vm;
    }
    (lua_rawgeti)(L, kept + POOL, KIN_VM_POOL_CACHE);
    kin_vm_cache *cache = lua_touserdata(L, -1);
    lua_pop(L, 2);
    vm = memset(lua_newuserdatauv(L, sizeof *vm, 0), 0, sizeof *vm);
    vm->cache = cache;
    vm->world = cache->world;
    vm->memo_clock = vm->generation = (uint64_t)++cache->machine_count << 50;
    return vm;
}

/* Frees all slots above the floor, between two rows. */
static void empty_stack(kin_vm *vm) {
    vm->top = vm->floor;
    kin_vm_renew_slots(vm);
}

static inline void read_edge(kin_vm *vm, const kin_rows *rows, const kin_lua_argument *argument, kin_entity target,
                             kin_vm_value *to) {
    const uint32_t index = kin_rows_index(rows);
    kin_vm_new_edge(vm, argument->type, kin_rows_edge_sources(rows, argument->index)[index], target,
                    (uint32_t)kin_rows_edge_records(rows, argument->index)[index],
                    KIN_VM_FROM_TERM | (argument->read_only ? KIN_VM_READ_ONLY : 0), to);
}

static inline void read_argument(kin_vm *vm, const kin_rows *rows, const kin_lua_argument *argument, uint32_t i,
                                 kin_entity entity, kin_vm_value *to) {
    const bool is_own = !argument->has_holder;
    const kin_entity holder =
        is_own && !argument->optional ? entity : kin_rows_holder(rows, i, kin_rows_index(rows), entity);
    if (!holder)
        kin_vm_set_nil(to);
    else if (argument->form == KIN_LUA_PASSES_ENTITY)
        kin_vm_set_integer(to, (int64_t)holder);
    else if (argument->type->kind == KIN_COMPONENT)
        kin_vm_new_ref(vm, argument->type, holder, argument->read_only, to);
    else if (argument->form == KIN_LUA_PASSES_EDGE)
        read_edge(vm, rows, argument, holder, to);
    else
        kin_vm_type_value(vm, argument->type,
                          !rows->holders[i] ? rows->blocks[i] : kin_store_find(argument->type->store, kin_slot(holder)),
                          holder, argument->read_only, to);
}

/*
 * Runs `program` for each row. Register 0 holds the walk's function, and the next registers its trailing arguments.
 * They are copied from there for each row's call.
 */
static kin_tier_stop run_rows(kin_vm *vm, kin_lua_walk *walk, const kin_vm_program *program) {
    const kin_vm_value *extras = vm->registers + 1;
    const kin_lua_argument *passed = walk->query->arguments;
    const uint32_t argument_count = walk->query->argument_count;
    const int32_t count = 1 + (int32_t)argument_count + walk->extra_count;
    kin_vm_value *arguments = vm->registers + 2 + walk->extra_count;
    for (kin_entity entity; (entity = kin_rows_next(&walk->rows));) {
        vm->rows_left--;
        if (vm->top > vm->limit - KIN_VM_STACK_MARGIN) {
            lua_settop(vm->L, vm->floor);
            empty_stack(vm);
        }
        vm->used_tables = 0;
        vm->loop_count = 0;
        vm->frame = vm->frames;
        kin_vm_copy(&arguments[-1], vm->registers);
        kin_vm_set_integer(arguments, (int64_t)entity);
        for (uint32_t i = 0; i < argument_count; i++)
            read_argument(vm, &walk->rows, &passed[i], i, entity, &arguments[1 + i]);
        for (int i = 0; i < walk->extra_count; i++)
            kin_vm_copy(&arguments[1 + argument_count + (uint32_t)i], &extras[i]);
        kin_vm_execute(vm, kin_vm_enter(vm, program, arguments, count, NULL, 0));
        if (!vm->has_called) continue;
        vm->has_called = false;
        if (kin_lua_user_hook_is_set(vm->L)) return KIN_TIER_REFUSED;
    }
    return KIN_TIER_DONE;
}

static kin_tier_stop run_walk(kin_lua_walk *walk, int kept) {
    lua_State *L = walk->L;
    const size_t rows = walk->rows.budget < walk->rows.cursor.count ? walk->rows.budget : walk->rows.cursor.count;
    /*
     * `run` is the number of stack slots that the machine may use up before it frees them. It is smaller for a few
     * rows, which are not worth growing Lua's stack for, and in a deeply nested walk, since LuaJIT's stack has no room
     * for the full number at every level.
     */
    const int top = lua_gettop(L),
              run = rows < FEW_ROWS || walk->outer_depth >= FEW_WALKS ? KIN_VM_STACK_RUN / 8 : KIN_VM_STACK_RUN;
    const int room = run + 2 * KIN_VM_STACK_MARGIN;
    luaL_checkstack(L, room + 2, NULL);
    kin_vm *vm = take_machine(L, kept);
    lua_pushnil(L);
    vm->L = L;
    vm->walk = walk;
    vm->pool = kept + POOL;
    vm->callees = kept + CALLEES;
    vm->objects = kept + OBJECTS;
    vm->floor = vm->closer = top + 2;
    vm->limit = vm->floor + run;
    vm->capacity = vm->floor + room;
    vm->rows_left = rows;
    empty_stack(vm);

    const uint32_t callee = (uint32_t)lua_tointeger(L, kept + CALLEE);
    vm->registers[0].address = lua_topointer(L, walk->function);
    vm->registers[0].info = kin_vm_info(KIN_VM_FUNCTION, callee, walk->function);
    for (int i = 1; i <= walk->extra_count; i++)
        kin_vm_read_slot(L, walk->function + i, lua_type(L, walk->function + i), &vm->registers[i]);
    const kin_tier_stop stop = run_rows(vm, walk, vm->cache->programs[callee - KIN_VM_FIRST_PROGRAM]);

    lua_settop(L, top + 1);
    lua_rawseti(L, kept + POOL, KIN_VM_POOL_MACHINE);
    return stop;
}

const kin_tier kin_scalar_tier = {open_walk, run_walk};
