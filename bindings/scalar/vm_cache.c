/* A world's programs, their constants, and what each function that they call has turned out to be. */
#include "grids/grid_object.h"
#include "lua/class.h"
#include "lua/compile_zones.h"
#include "lua/errors.h"
#include "lua/parts.h"
#include "lua/pure_functions.h"
#include "lua/push.h"
#include "lua/vault.h"
#include "lua/world_object.h"
#include "scalar/vm_ops.h"

#include <string.h>

enum {
    POOL = 1, /* in the part's table */
    MAX_POOL_SIZE = 1 << 16,
    WORKING_SLOTS = 32
};

int kin_vm_add_to_pool(lua_State *L, kin_vm_cache *cache, int pool) {
    lua_rawseti(L, pool, cache->pool_size + 1);
    return ++cache->pool_size;
}

kin_vm_value kin_vm_string_constant(lua_State *L, kin_vm_cache *cache, int pool, kin_text text) {
    const int top = lua_gettop(L), strings = top + 1, string = top + 2;
    (void)lua_rawgeti(L, pool, KIN_VM_POOL_STRINGS);
    kin_lua_push_text(L, text);
    kin_lua_push_text(L, text);
    const bool is_interned = lua_topointer(L, string) == lua_topointer(L, -1);
    int index = lua_rawget(L, strings) == LUA_TNUMBER ? (int)lua_tointeger(L, -1) : 0;
    if (!index) {
        lua_pushvalue(L, string);
        index = kin_vm_add_to_pool(L, cache, pool);
        lua_pushvalue(L, string);
        lua_pushinteger(L, index);
        lua_rawset(L, strings);
    }
    (void)lua_rawgeti(L, pool, index);
    const kin_vm_value constant = {.address = lua_topointer(L, -1),
                                   .info = kin_vm_info(KIN_VM_STRING, is_interned, -index)};
    const uint32_t at = kin_vm_hash_text(text);
    cache->texts[at].text = (kin_text){lua_tostring(L, -1), text.length};
    cache->texts[at].string = constant;
    lua_settop(L, top);
    return constant;
}

/* ---- Callees ---- */

void kin_vm_set_callee(lua_State *L, int pool, int function, uint32_t callee) {
    (void)lua_rawgeti(L, pool, KIN_VM_POOL_CALLEES);
    lua_pushvalue(L, function);
    lua_pushinteger(L, callee);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

static uint32_t classify_c_function(lua_State *L, const kin_dialect *dialect, int function) {
    const uintptr_t identity = kin_dialect_identity(dialect, L, function);
    for (uint32_t builtin = 0; identity && builtin < KIN_BUILTIN_COUNT; builtin++)
        if (dialect->identities[builtin] == identity && kin_vm_builtins[1 + builtin]) return 1 + builtin;
    for (uint32_t i = 0; i < dialect->stack_reader_count; i++)
        if (dialect->stack_readers[i] == identity) return KIN_VM_CALLEE_FOREIGN;
    /* kin's own functions search Lua's call stack for their caller's line, so they must be called through proxies. */
    return kin_lua_push_function_name(L, function) ? KIN_VM_CALLEE_FOREIGN : KIN_VM_CALLEE_C;
}

static uint32_t classify_lua_function(lua_State *L, kin_vm_cache *cache, int pool, int function) {
    lua_Debug info;
    lua_pushvalue(L, function);
    lua_getinfo(L, ">S", &info);
    if (kin_lua_is_hidden(L, info.source)) return KIN_VM_CALLEE_FOREIGN;
    (void)lua_rawgeti(L, pool, KIN_VM_POOL_PROGRAMS);
    const int programs = lua_gettop(L);
    const kin_prototype *prototype = kin_prototype_push(L, cache->world, function);
    lua_pushvalue(L, -1);
    if (lua_rawget(L, programs) == LUA_TNUMBER) return (uint32_t)lua_tointeger(L, -1);

    kin_lua_begin_compiling(L, cache->world, function);
    const kin_vm_program *program = prototype->is_readable ? kin_vm_lower(L, cache, pool, &prototype->code) : NULL;
    kin_lua_end_compiling(cache->world);
    uint32_t callee = KIN_VM_CALLEE_FOREIGN;
    if (program && cache->program_count < KIN_VM_MAX_PROGRAMS) {
        kin_vm_add_to_pool(L, cache, pool);
        cache->programs[cache->program_count] = program;
        callee = KIN_VM_FIRST_PROGRAM + cache->program_count++;
    }
    lua_pushvalue(L, programs + 1);
    lua_pushinteger(L, callee);
    lua_rawset(L, programs);
    return callee;
}

uint32_t kin_vm_learn_callee(lua_State *L, kin_vm_cache *cache, int pool, int function) {
    const int top = lua_gettop(L);
    luaL_checkstack(L, WORKING_SLOTS, NULL);
    (void)lua_rawgeti(L, pool, KIN_VM_POOL_CALLEES);
    lua_pushvalue(L, function);
    uint32_t callee = lua_rawget(L, -2) == LUA_TNUMBER ? (uint32_t)lua_tointeger(L, -1) : 0;
    if (!callee) {
        callee = kin_lua_to_pure(L, function)   ? KIN_VM_CALLEE_PURE
                 : lua_iscfunction(L, function) ? classify_c_function(L, cache->dialect, function)
                                                : classify_lua_function(L, cache, pool, function);
        kin_vm_set_callee(L, pool, function, callee);
    }
    lua_settop(L, top);
    return callee;
}

/* ---- The cache ---- */

static void register_world_methods(lua_State *L, kin_lua_world *world, int pool) {
    static const struct {
        const char *name;
        uint32_t callee;
    } methods[] = {{"get", 1 + KIN_BUILTIN_WORLD_GET},       {"set", 1 + KIN_BUILTIN_WORLD_SET},
                   {"has", 1 + KIN_BUILTIN_WORLD_HAS},       {"time", 1 + KIN_BUILTIN_WORLD_TIME},
                   {"random", 1 + KIN_BUILTIN_WORLD_RANDOM}, {"alive", 1 + KIN_BUILTIN_WORLD_ALIVE},
                   {"targets", KIN_VM_CALLEE_TARGETS},       {"edge", 1 + KIN_BUILTIN_WORLD_EDGE},
                   {"edges", KIN_VM_CALLEE_EDGES},           {"relate", KIN_VM_CALLEE_RELATE}};
    kin_lua_push_world(L, world);
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++, lua_pop(L, 1)) {
        (void)lua_getfield(L, -1, methods[i].name);
        kin_vm_set_callee(L, pool, lua_gettop(L), methods[i].callee);
    }
    lua_pop(L, 1);
}

static void register_method(lua_State *L, int pool, const kin_lua_class *of, const char *name, uint32_t callee) {
    kin_lua_push_metatable(L, of);
    (void)lua_getfield(L, -1, "__index");
    (void)lua_getfield(L, -1, name);
    kin_vm_set_callee(L, pool, lua_gettop(L), callee);
    lua_pop(L, 3);
}

static kin_vm_cache *push_new_cache(lua_State *L, kin_lua_world *world) {
#define WORD_TEXT(id, text) text,
    static const char *const words[] = {KIN_VM_WORDS(WORD_TEXT)};
    luaL_checkstack(L, WORKING_SLOTS, NULL);
    lua_createtable(L, 2 * KIN_VM_WORD_COUNT, 0);
    const int pool = lua_gettop(L);
    kin_vm_cache *cache = memset(lua_newuserdatauv(L, sizeof *cache, 0), 0, sizeof *cache);
    cache->world = world;
    cache->dialect = kin_dialect_of(L);
    kin_vm_add_to_pool(L, cache, pool);
    kin_lua_push_weak_table(L, "k");
    kin_vm_add_to_pool(L, cache, pool);
    while (cache->pool_size < KIN_VM_POOL_STRINGS) {
        lua_newtable(L);
        kin_vm_add_to_pool(L, cache, pool);
    }
    lua_pushboolean(L, false);
    kin_vm_add_to_pool(L, cache, pool);
    for (int i = 0; i < KIN_VM_WORD_COUNT; i++) {
        cache->words[i] = kin_vm_string_constant(L, cache, pool, (kin_text){words[i], strlen(words[i])});
        cache->word_buckets[i] = kin_vm_bucket(cache->words[i].address);
    }
    kin_lua_push_slot(L, world, KIN_VAULT_REF_METATABLE);
    (void)lua_getfield(L, -1, "__index");
    cache->ref_indexer = lua_tocfunction(L, -1);
    lua_pop(L, 2);
    register_world_methods(L, world, pool);
    register_method(L, pool, &kin_lua_grid_class, "near", KIN_VM_CALLEE_NEAR);
    register_method(L, pool, &kin_lua_grid_class, "within", KIN_VM_CALLEE_WITHIN);
    register_method(L, pool, &kin_lua_grid_class, "nearest", KIN_VM_CALLEE_NEAREST);
    register_method(L, pool, &kin_lua_grid_loop_class, "next", KIN_VM_CALLEE_GRID_NEXT);
    return cache;
}

kin_vm_cache *kin_vm_push_cache(lua_State *L, kin_lua_world *world) {
    kin_vm_state *state = KIN_LUA_STATE(world, scalar);
    kin_vm_cache *cache = state->cache;
    kin_lua_push_part_table(L, world, KIN_LUA_PART_scalar);
    if (cache && cache->program_count < KIN_VM_MAX_PROGRAMS && cache->pool_size < MAX_POOL_SIZE &&
        cache->machine_count < KIN_VM_MAX_MACHINES) {
        (lua_rawgeti)(L, -1, POOL);
        return cache;
    }
    cache = push_new_cache(L, world);
    lua_pushvalue(L, -1);
    lua_rawseti(L, -3, POOL);
    return state->cache = cache;
}

void kin_vm_drop_cache(lua_State *L, kin_lua_world *world) {
    kin_vm_state *state = KIN_LUA_STATE(world, scalar);
    if (!state->cache) return;
    state->cache = NULL;
    kin_lua_push_part_table(L, world, KIN_LUA_PART_scalar);
    lua_pushboolean(L, false);
    lua_rawseti(L, -2, POOL);
    lua_pop(L, 1);
}
