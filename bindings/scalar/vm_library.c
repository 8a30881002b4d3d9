/* The functions of the standard library that the machine does itself, for the arguments that cannot make them raise. */
#include "lua/pure_functions.h"
#include "scalar/vm_edges.h"
#include "scalar/vm_ops.h"

#include <math.h>

/* The `give` functions put a builtin's results in place of the function and its arguments, and return their count. */
static int32_t give(kin_vm_value *arguments, const kin_vm_value *value) {
    kin_vm_copy(&arguments[-1], value);
    return 1;
}

static int32_t give_real(kin_vm_value *arguments, double value) {
    kin_vm_set_real(&arguments[-1], value);
    return 1;
}

static int32_t give_integer(kin_vm_value *arguments, int64_t value) {
    kin_vm_set_integer(&arguments[-1], value);
    return 1;
}

static int32_t give_nil(kin_vm_value *arguments) {
    kin_vm_set_nil(&arguments[-1]);
    return 1;
}

/* Gives the arguments from the one at `first` on. */
static int32_t give_from(kin_vm_value *arguments, int32_t first, int32_t count) {
    for (int32_t i = first; i < count; i++)
        kin_vm_copy(&arguments[i - first - 1], &arguments[i]);
    return count - first;
}

/* ---- math ---- */

#define FLOAT_FUNCTION(name)                                                                                           \
    static int32_t math_##name(kin_vm *vm, kin_vm_value *arguments, int32_t count) {                                   \
        (void)vm;                                                                                                      \
        if (count != 1 || !kin_vm_is_number(arguments)) return KIN_VM_DECLINED;                                        \
        return give_real(arguments, name(kin_vm_to_real(arguments)));                                                  \
    }

FLOAT_FUNCTION(sqrt)
FLOAT_FUNCTION(sin)
FLOAT_FUNCTION(cos)
FLOAT_FUNCTION(tan)
FLOAT_FUNCTION(asin)
FLOAT_FUNCTION(acos)
FLOAT_FUNCTION(exp)
FLOAT_FUNCTION(log)

static int32_t math_atan2(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    (void)vm;
    if (count != 2 || !kin_vm_is_number(&arguments[0]) || !kin_vm_is_number(&arguments[1])) return KIN_VM_DECLINED;
    return give_real(arguments, atan2(kin_vm_to_real(&arguments[0]), kin_vm_to_real(&arguments[1])));
}

static int32_t math_atan(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    if (!KIN_LUAJIT && count == 2) return math_atan2(vm, arguments, count);
    if (count != 1 || !kin_vm_is_number(arguments)) return KIN_VM_DECLINED;
    return give_real(arguments, KIN_LUAJIT ? atan(arguments->real) : atan2(kin_vm_to_real(arguments), 1));
}

static int32_t math_abs(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    (void)vm;
    if (count != 1 || !kin_vm_is_number(arguments)) return KIN_VM_DECLINED;
    if (kin_vm_is_real(arguments)) return give_real(arguments, fabs(arguments->real));
    return give_integer(arguments,
                        arguments->integer < 0 ? (int64_t)(0 - (uint64_t)arguments->integer) : arguments->integer);
}

static inline int32_t round_to_whole(const kin_vm *vm, kin_vm_value *arguments, int32_t count, bool is_floor) {
    if (count == 1 && kin_vm_is_integer(arguments)) return give(arguments, arguments);
    if (count != 1 || !kin_vm_is_real(arguments) || !(fabs(arguments->real) < 0x1p52)) return KIN_VM_DECLINED;
    const double x = arguments->real;
    int64_t whole = (int64_t)x;
    whole += is_floor ? -((double)whole > x) : (double)whole < x;
    if (!KIN_LUAJIT || whole != 0 || !signbit(x)) return give_integer(arguments, whole);
    /* LuaJIT's releases differ on the sign of a zero that a negative number is rounded up to. */
    return is_floor || vm->cache->dialect->plain_ceil ? give_real(arguments, -0.0) : KIN_VM_DECLINED;
}

static int32_t math_floor(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    return round_to_whole(vm, arguments, count, true);
}

static int32_t math_ceil(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    return round_to_whole(vm, arguments, count, false);
}

/* In a tie, or with a NaN, Lua 5.4 keeps the earlier argument and LuaJIT takes the later. */
static inline int32_t extreme(kin_vm_value *arguments, int32_t count, bool is_min) {
    const kin_vm_value *best = arguments;
    if (count == 0 || !kin_vm_is_exact_real(best)) return KIN_VM_DECLINED;
    for (const kin_vm_value *next = arguments + 1; next < arguments + count; next++) {
        if (!kin_vm_is_exact_real(next)) return KIN_VM_DECLINED;
        const kin_vm_value *challenger = KIN_LUAJIT ? best : next, *holder = KIN_LUAJIT ? next : best;
        const double a = kin_vm_to_real(challenger), b = kin_vm_to_real(holder);
        best = (is_min ? a < b : b < a) ? challenger : holder;
    }
    return give(arguments, best);
}

static int32_t math_min(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    (void)vm;
    return extreme(arguments, count, true);
}

static int32_t math_max(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    (void)vm;
    return extreme(arguments, count, false);
}

/*
 * Calls the real math.random directly. Only arguments with which it can neither raise nor allocate are accepted, so the
 * call needs no proxies and does not expire the memos.
 */
static int32_t math_random(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    int64_t bounds[3] = {1, 1, 1};
    if (count > 2) return KIN_VM_DECLINED;
    for (int32_t i = 0; i < count; i++)
        if (!kin_vm_to_integer(&arguments[i], &bounds[i + 1]) || bounds[i + 1] != (int32_t)bounds[i + 1])
            return KIN_VM_DECLINED;
    if (count > 0 && bounds[count - 1] > bounds[count]) return KIN_VM_DECLINED;
    kin_vm_push_values(vm, arguments - 1, count + 1);
    lua_call(vm->L, count, 1);
    kin_vm_take(vm, LUA_TNUMBER, &arguments[-1]);
    return 1;
}

/* ---- Values and metatables ---- */

kin_vm_value *kin_vm_type_name(const kin_vm *vm, kin_vm_tag tag) {
    static const uint8_t names[] = {[KIN_VM_NIL] = KIN_VM_WORD_NIL,           [KIN_VM_FALSE] = KIN_VM_WORD_BOOLEAN,
                                    [KIN_VM_TRUE] = KIN_VM_WORD_BOOLEAN,      [KIN_VM_INTEGER] = KIN_VM_WORD_NUMBER,
                                    [KIN_VM_REAL] = KIN_VM_WORD_NUMBER,       [KIN_VM_STRING] = KIN_VM_WORD_STRING,
                                    [KIN_VM_FUNCTION] = KIN_VM_WORD_FUNCTION, [KIN_VM_USERDATA] = KIN_VM_WORD_USERDATA,
                                    [KIN_VM_TABLE] = KIN_VM_WORD_TABLE,       [KIN_VM_VIRTUAL] = KIN_VM_WORD_TABLE,
                                    [KIN_VM_REF] = KIN_VM_WORD_USERDATA,      [KIN_VM_EDGE] = KIN_VM_WORD_USERDATA};
    return &vm->cache->words[names[tag]];
}

static int32_t base_type(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    if (count == 0 || kin_vm_tag_of(arguments) == KIN_VM_OTHER) return KIN_VM_DECLINED;
    return give(arguments, kin_vm_type_name(vm, kin_vm_tag_of(arguments)));
}

static int32_t base_assert(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    (void)vm;
    return count > 0 && kin_vm_is_true(arguments) ? give_from(arguments, 0, count) : KIN_VM_DECLINED;
}

static int32_t base_select(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    int64_t first;
    if (count == 0) return KIN_VM_DECLINED;
    if (kin_vm_is_interned(arguments) && arguments->address == vm->cache->words[KIN_VM_WORD_COUNT_SIGN].address)
        return give_integer(arguments, count - 1);
    if (!kin_vm_to_integer(arguments, &first) || first < 1 || first > count) return KIN_VM_DECLINED;
    return give_from(arguments, (int32_t)first, count);
}

static int32_t base_tostring(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    if (count == 0 || !kin_vm_is_number(arguments)) return KIN_VM_DECLINED;
    kin_vm_push(vm, arguments);
    (void)lua_tostring(vm->L, -1);
    kin_vm_take_new(vm, KIN_VM_STRING, &arguments[-1]);
    return 1;
}

static int32_t base_setmetatable(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    if (count < 2 || !kin_vm_is_table(&arguments[0]) || !kin_vm_is_table(&arguments[1]) ||
        kin_vm_metafield(vm, arguments, KIN_VM_WORD_METATABLE))
        return KIN_VM_DECLINED;
    kin_vm_table *table = kin_vm_virtual(arguments);
    /* A table with a finalizer must exist, so that the finalizer runs. LuaJIT's tables have none. */
    if (table && (KIN_LUAJIT || !kin_vm_field_of_metatable(vm, &arguments[1], KIN_VM_WORD_GC))) {
        kin_vm_copy(&table->metatable, &arguments[1]);
    } else {
        kin_vm_prepare_values(vm, arguments, 2);
        kin_vm_push(vm, &arguments[1]);
        lua_setmetatable(vm->L, kin_vm_slot(arguments));
        kin_vm_expire_memos(vm);
    }
    return give(arguments, arguments);
}

static int32_t base_getmetatable(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    if (count == 0 || !kin_vm_shows_metatable(kin_vm_tag_of(arguments))) return KIN_VM_DECLINED;
    kin_vm_value *metatable = kin_vm_metatable(vm, arguments);
    if (!metatable) return give_nil(arguments);
    const kin_vm_value *substitute = kin_vm_field_of_metatable(vm, metatable, KIN_VM_WORD_METATABLE);
    return give(arguments, substitute ? substitute : metatable);
}

/*
 * Frees the machine's dead stack slots, and then declines so that the real collectgarbage runs. Those slots would keep
 * garbage alive, which a script could notice in a weak table.
 */
static int32_t base_collectgarbage(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    kin_vm_collect_fully(vm, arguments + count);
    return KIN_VM_DECLINED;
}

/* ---- Tables ---- */

static bool is_plain_table(kin_vm *vm, kin_vm_value *value) {
    return kin_vm_is_table(value) && !kin_vm_metatable(vm, value);
}

static int32_t base_rawget(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    if (count < 2 || !kin_vm_is_table(arguments)) return KIN_VM_DECLINED;
    kin_vm_raw_get(vm, arguments, &arguments[1], &arguments[-1]);
    return 1;
}

static int32_t table_insert(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    kin_vm_value key;
    if (count != 2 || !is_plain_table(vm, arguments)) return KIN_VM_DECLINED;
    kin_vm_set_integer(&key, kin_vm_raw_length(vm, arguments) + 1);
    kin_vm_raw_set(vm, arguments, &key, &arguments[1]);
    return 0;
}

static int32_t table_unpack(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    if (count != 1 || !is_plain_table(vm, arguments)) return KIN_VM_DECLINED;
    const int64_t length = kin_vm_raw_length(vm, arguments);
    if (length > KIN_VM_MAX_RESULTS) return KIN_VM_DECLINED;
    kin_vm_value table = *arguments, key;
    for (int64_t i = 1; i <= length; i++) {
        kin_vm_set_integer(&key, i);
        kin_vm_raw_get(vm, &table, &key, &arguments[i - 2]);
    }
    return (int32_t)length;
}

/*
 * Puts the iterator function of `pairs` or `ipairs` in place of the call. Only the real `pairs` or `ipairs` can supply
 * that function, so it is called on an empty table the first time, and the result is cached in `iterator`.
 */
static void give_iterator(kin_vm *vm, kin_vm_value *arguments, kin_vm_value *iterator, kin_builtin builtin) {
    lua_State *L = vm->L;
    if (kin_vm_is_nil(iterator)) {
        kin_vm_push(vm, &arguments[-1]);
        lua_newtable(L);
        lua_call(L, 1, 1);
        kin_vm_set_callee(L, vm->pool, lua_gettop(L), 1 + builtin);
        iterator->address = lua_topointer(L, -1);
        iterator->info = kin_vm_info(KIN_VM_FUNCTION, 1 + builtin, -kin_vm_add_to_pool(L, vm->cache, vm->pool));
        kin_vm_expire_memos(vm);
    }
    give(arguments, iterator);
}

static int32_t base_pairs(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    if (count == 0 || !kin_vm_is_table(arguments) || kin_vm_metafield(vm, arguments, KIN_VM_WORD_PAIRS))
        return KIN_VM_DECLINED;
    give_iterator(vm, arguments, &vm->cache->next, KIN_BUILTIN_NEXT);
    kin_vm_set_nil(&arguments[1]);
    return 3;
}

static int32_t base_ipairs(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    if (count == 0) return KIN_VM_DECLINED;
    const bool is_view = !KIN_LUAJIT && kin_vm_tag_of(arguments) == KIN_VM_REF;
    if (!is_view && (!kin_vm_is_table(arguments) || kin_vm_metafield(vm, arguments, KIN_VM_WORD_IPAIRS)))
        return KIN_VM_DECLINED;
    give_iterator(vm, arguments, &vm->cache->ipairs_step, KIN_BUILTIN_IPAIRS_STEP);
    kin_vm_set_integer(&arguments[1], 0);
    return 3;
}

/* Lua 5.4's ipairs iterator respects __index, and LuaJIT's does not. */
static int32_t step_ipairs(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    kin_vm_value key, value;
    int64_t last;
    if (count < 2 || !kin_vm_to_integer(&arguments[1], &last) || last < 0 || last >= INT32_MAX) return KIN_VM_DECLINED;
    kin_vm_set_integer(&key, last + 1);
    if (kin_vm_is_table(arguments)) {
        kin_vm_raw_get(vm, arguments, &key, &value);
        if (!KIN_LUAJIT && kin_vm_is_nil(&value) && kin_vm_metafield(vm, arguments, KIN_VM_WORD_INDEX))
            return KIN_VM_DECLINED;
    } else if (KIN_LUAJIT || !kin_vm_ref_item(vm, arguments, &key, &value)) {
        return KIN_VM_DECLINED;
    }
    if (kin_vm_is_nil(&value)) return KIN_LUAJIT ? 0 : give_nil(arguments);
    kin_vm_copy(&arguments[-1], &key);
    kin_vm_copy(&arguments[0], &value);
    return 2;
}

/*
 * An invalid key need not be left to the real `next`: lua_next raises the same error for it, and that error has no file
 * and line in either case.
 */
static int32_t base_next(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    lua_State *L = vm->L;
    if (count == 0 || !kin_vm_is_table(arguments)) return KIN_VM_DECLINED;
    if (count < 2) kin_vm_set_nil(&arguments[1]);
    kin_vm_prepare_values(vm, arguments, 2);
    kin_vm_push(vm, &arguments[1]);
    if (!lua_next(L, kin_vm_slot(arguments))) return give_nil(arguments);
    kin_vm_take(vm, lua_type(L, -2), &arguments[-1]);
    kin_vm_take(vm, lua_type(L, -1), &arguments[0]);
    return 2;
}

/* ---- A host's pure functions ---- */

static int32_t call_pure(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    /* Such a Lua function is never collected, so its address is never reused. */
    const size_t at = (uintptr_t)arguments[-1].address % KIN_VM_KNOWN_PURE;
    if (vm->cache->known_pure[at].address != arguments[-1].address) {
        kin_vm_push(vm, &arguments[-1]);
        vm->cache->known_pure[at].function = kin_lua_to_pure(vm->L, -1);
        vm->cache->known_pure[at].address = arguments[-1].address;
        lua_pop(vm->L, 1);
    }
    const kin_pure_function *pure = vm->cache->known_pure[at].function;
    double numbers[KIN_PURE_MAX_ARITY] = {0};
    for (int32_t i = 0; i < (int32_t)pure->arity; i++) {
        if (i >= count || !kin_vm_is_number(&arguments[i])) return KIN_VM_DECLINED;
        numbers[i] = kin_vm_to_real(&arguments[i]);
    }
    return give_real(arguments, kin_pure_call(pure, numbers));
}

#define BUILTIN(id) [1 + KIN_BUILTIN_##id]

// clang-format off
const kin_vm_builtin kin_vm_builtins[KIN_VM_CALLEE_C] = {
    BUILTIN(SQRT) = math_sqrt, BUILTIN(SIN) = math_sin, BUILTIN(COS) = math_cos, BUILTIN(TAN) = math_tan,
    BUILTIN(ASIN) = math_asin, BUILTIN(ACOS) = math_acos, BUILTIN(ATAN) = math_atan, BUILTIN(ATAN2) = math_atan2,
    BUILTIN(EXP) = math_exp, BUILTIN(LOG) = math_log, BUILTIN(ABS) = math_abs, BUILTIN(FLOOR) = math_floor,
    BUILTIN(CEIL) = math_ceil, BUILTIN(MIN) = math_min, BUILTIN(MAX) = math_max, BUILTIN(RANDOM) = math_random,
    BUILTIN(TYPE) = base_type, BUILTIN(ASSERT) = base_assert, BUILTIN(SELECT) = base_select,
    BUILTIN(TOSTRING) = base_tostring, BUILTIN(SETMETATABLE) = base_setmetatable,
    BUILTIN(GETMETATABLE) = base_getmetatable, BUILTIN(RAWGET) = base_rawget, BUILTIN(PAIRS) = base_pairs,
    BUILTIN(IPAIRS) = base_ipairs, BUILTIN(IPAIRS_STEP) = step_ipairs, BUILTIN(NEXT) = base_next,
    BUILTIN(INSERT) = table_insert, BUILTIN(UNPACK) = table_unpack, BUILTIN(COLLECTGARBAGE) = base_collectgarbage,
    BUILTIN(WORLD_GET) = kin_vm_world_get, BUILTIN(WORLD_SET) = kin_vm_world_set, BUILTIN(WORLD_HAS) = kin_vm_world_has,
    BUILTIN(WORLD_TIME) = kin_vm_world_time, BUILTIN(WORLD_RANDOM) = kin_vm_world_random,
    BUILTIN(WORLD_ALIVE) = kin_vm_world_alive, [KIN_VM_CALLEE_TARGETS] = kin_vm_world_targets,
    BUILTIN(WORLD_EDGE) = kin_vm_world_edge, [KIN_VM_CALLEE_RELATE] = kin_vm_world_relate,
    [KIN_VM_CALLEE_PURE] = call_pure,
    [KIN_VM_CALLEE_NEAREST] = kin_vm_grid_nearest, [KIN_VM_CALLEE_GRID_NEXT] = kin_vm_grid_next};
// clang-format on
