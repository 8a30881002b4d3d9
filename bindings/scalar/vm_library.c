/* The functions of the standard library that the machine does itself, for the arguments that cannot make them raise. */
#include "scalar/vm_ops.h"

enum {
    DECLINED = -1
};

/* ---- math ---- */

static int32_t give_real(kin_vm_value *arguments, double value) {
    kin_vm_set_real(&arguments[-1], value);
    return 1;
}

/* Lua 5.4 gives an integer if one can hold the result. */
static int32_t round_to_whole(const kin_vm *vm, kin_vm_value *arguments, bool is_floor) {
    const double x = kin_vm_to_real(arguments);
    if (kin_vm_is_integer(arguments)) {
        kin_vm_copy(&arguments[-1], arguments);
        return 1;
    }
    if (!(fabs(x) < 0x1p52)) return DECLINED;
    int64_t whole = (int64_t)x;
    whole += is_floor ? -((double)whole > x) : (double)whole < x;
    /* LuaJIT's releases differ on the sign of a zero that a negative number is rounded to. */
    if (KIN_LUAJIT && whole == 0 && signbit(x))
        return is_floor || vm->cache->dialect->plain_ceil ? give_real(arguments, -0.0) : DECLINED;
    kin_vm_set_integer(&arguments[-1], whole);
    return 1;
}

static bool is_exact(const kin_vm_value *number) {
    return kin_vm_is_real(number) || (kin_vm_is_integer(number) && fabs((double)number->integer) < 0x1p53);
}

/* In a tie, or with a NaN, Lua 5.4 keeps the earlier argument and LuaJIT takes the later. */
static int32_t extreme(kin_vm_value *arguments, int32_t count, bool is_min) {
    const kin_vm_value *best = arguments;
    if (!is_exact(best)) return DECLINED;
    for (const kin_vm_value *next = arguments + 1; next < arguments + count; next++) {
        if (!is_exact(next)) return DECLINED;
        const kin_vm_value *challenger = KIN_LUAJIT ? best : next, *holder = KIN_LUAJIT ? next : best;
        const double a = kin_vm_to_real(challenger), b = kin_vm_to_real(holder);
        best = (is_min ? a < b : b < a) ? challenger : holder;
    }
    kin_vm_copy(&arguments[-1], best);
    return 1;
}

/* The real function draws the number. With these arguments it neither raises nor allocates. */
static int32_t draw_random(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    int64_t bounds[3] = {1, 1, 1};
    for (int32_t i = 0; i < count; i++)
        if (count > 2 || !kin_vm_to_integer(&arguments[i], &bounds[i + 1]) || bounds[i + 1] != (int32_t)bounds[i + 1])
            return DECLINED;
    if (count > 0 && bounds[count - 1] > bounds[count]) return DECLINED;
    kin_vm_push_values(vm, arguments - 1, count + 1);
    lua_call(vm->L, count, 1);
    kin_vm_take(vm, LUA_TNUMBER, &arguments[-1]);
    return 1;
}

static int32_t call_math(const kin_vm *vm, kin_builtin builtin, kin_vm_value *arguments, int32_t count) {
    const double x = kin_vm_to_real(arguments);
    const bool has_second = count > 1 && kin_vm_is_number(&arguments[1]);
    switch (builtin) {
    case KIN_BUILTIN_SQRT: return give_real(arguments, sqrt(x));
    case KIN_BUILTIN_SIN: return give_real(arguments, sin(x));
    case KIN_BUILTIN_COS: return give_real(arguments, cos(x));
    case KIN_BUILTIN_TAN: return give_real(arguments, tan(x));
    case KIN_BUILTIN_ASIN: return give_real(arguments, asin(x));
    case KIN_BUILTIN_ACOS: return give_real(arguments, acos(x));
    case KIN_BUILTIN_EXP: return give_real(arguments, exp(x));
    case KIN_BUILTIN_LOG: return count == 1 ? give_real(arguments, log(x)) : DECLINED;
    case KIN_BUILTIN_ATAN:
        if (KIN_LUAJIT) return give_real(arguments, atan(x));
        return count == 1 || has_second ? give_real(arguments, atan2(x, has_second ? kin_vm_to_real(&arguments[1]) : 1))
                                        : DECLINED;
    case KIN_BUILTIN_ATAN2:
        return has_second ? give_real(arguments, atan2(x, kin_vm_to_real(&arguments[1]))) : DECLINED;
    case KIN_BUILTIN_FLOOR:
    case KIN_BUILTIN_CEIL: return round_to_whole(vm, arguments, builtin == KIN_BUILTIN_FLOOR);
    case KIN_BUILTIN_MIN:
    case KIN_BUILTIN_MAX: return extreme(arguments, count, builtin == KIN_BUILTIN_MIN);
    case KIN_BUILTIN_ABS:
        if (kin_vm_is_real(arguments)) return give_real(arguments, fabs(x));
        kin_vm_set_integer(&arguments[-1], x < 0 ? (int64_t)(0 - (uint64_t)arguments->integer) : arguments->integer);
        return 1;
    default: return DECLINED;
    }
}

/* ---- Values and metatables ---- */

static int32_t give(kin_vm_value *arguments, const kin_vm_value *value) {
    kin_vm_copy(&arguments[-1], value);
    return 1;
}

static int32_t give_from(kin_vm_value *arguments, int32_t first, int32_t count) {
    for (int32_t i = first; i < count; i++)
        kin_vm_copy(&arguments[i - first - 1], &arguments[i]);
    return count - first;
}

static int32_t type_of(const kin_vm *vm, kin_vm_value *arguments) {
    static const uint8_t names[] = {[KIN_VM_NIL] = KIN_VM_WORD_NIL,           [KIN_VM_FALSE] = KIN_VM_WORD_BOOLEAN,
                                    [KIN_VM_TRUE] = KIN_VM_WORD_BOOLEAN,      [KIN_VM_INTEGER] = KIN_VM_WORD_NUMBER,
                                    [KIN_VM_REAL] = KIN_VM_WORD_NUMBER,       [KIN_VM_STRING] = KIN_VM_WORD_STRING,
                                    [KIN_VM_FUNCTION] = KIN_VM_WORD_FUNCTION, [KIN_VM_USERDATA] = KIN_VM_WORD_USERDATA,
                                    [KIN_VM_TABLE] = KIN_VM_WORD_TABLE,       [KIN_VM_VIRTUAL] = KIN_VM_WORD_TABLE,
                                    [KIN_VM_REF] = KIN_VM_WORD_USERDATA};
    const kin_vm_tag tag = kin_vm_tag_of(arguments);
    return tag == KIN_VM_OTHER ? DECLINED : give(arguments, &vm->cache->words[names[tag]]);
}

static int32_t select_values(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    int64_t first;
    if (kin_vm_is_interned(arguments) && arguments->address == vm->cache->words[KIN_VM_WORD_COUNT_SIGN].address) {
        kin_vm_set_integer(&arguments[-1], count - 1);
        return 1;
    }
    return kin_vm_to_integer(arguments, &first) && first >= 1 && first <= count
               ? give_from(arguments, (int32_t)first, count)
               : DECLINED;
}

static int32_t number_to_string(kin_vm *vm, kin_vm_value *arguments) {
    if (!kin_vm_is_number(arguments)) return DECLINED;
    kin_vm_push(vm, arguments);
    (void)lua_tostring(vm->L, -1);
    kin_vm_take_new(vm, KIN_VM_STRING, &arguments[-1]);
    return 1;
}

static int32_t set_metatable(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    kin_vm_value found;
    if (count < 2 || !kin_vm_is_table(&arguments[1]) || kin_vm_metafield(vm, arguments, KIN_VM_WORD_METATABLE, &found))
        return DECLINED;
    kin_vm_table *table = kin_vm_virtual(arguments);
    /* A table with a finalizer must exist, so that the finalizer runs. LuaJIT's tables have none. */
    kin_vm_set_nil(&found);
    if (table && !KIN_LUAJIT) kin_vm_raw_get(vm, &arguments[1], &vm->cache->words[KIN_VM_WORD_GC], &found);
    if (table && kin_vm_is_nil(&found)) {
        kin_vm_copy(&table->metatable, &arguments[1]);
    } else {
        kin_vm_prepare_values(vm, arguments, 2);
        kin_vm_push(vm, &arguments[1]);
        lua_setmetatable(vm->L, kin_vm_slot(arguments));
        kin_vm_forget(vm);
    }
    return give(arguments, arguments);
}

static int32_t get_metatable(kin_vm *vm, kin_vm_value *arguments) {
    kin_vm_value found;
    if (!kin_vm_metafield(vm, arguments, KIN_VM_WORD_METATABLE, &found) && !kin_vm_metatable(vm, arguments, &found))
        kin_vm_set_nil(&found);
    return give(arguments, &found);
}

/* ---- Tables ---- */

static bool has_metatable(kin_vm *vm, kin_vm_value *table) {
    kin_vm_value metatable;
    return kin_vm_metatable(vm, table, &metatable);
}

static int32_t append(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    kin_vm_value key;
    if (count != 2 || has_metatable(vm, arguments)) return DECLINED;
    kin_vm_set_integer(&key, kin_vm_raw_length(vm, arguments) + 1);
    kin_vm_raw_set(vm, arguments, &key, &arguments[1]);
    return 0;
}

static int32_t unpack(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    kin_vm_value table, key;
    const int64_t length = kin_vm_raw_length(vm, arguments);
    if (count != 1 || length > KIN_VM_MAX_RESULTS || has_metatable(vm, arguments)) return DECLINED;
    kin_vm_copy(&table, arguments);
    for (int64_t i = 1; i <= length; i++) {
        kin_vm_set_integer(&key, i);
        kin_vm_raw_get(vm, &table, &key, &arguments[i - 2]);
    }
    return (int32_t)length;
}

/* Gives what `pairs` or `ipairs` does. Their iterators can only be had from them, so each is called once for real. */
static int32_t start_iteration(kin_vm *vm, kin_vm_value *arguments, bool is_pairs) {
    lua_State *L = vm->L;
    kin_vm_value *iterator = is_pairs ? &vm->cache->next : &vm->cache->ipairs_step, handler;
    if (kin_vm_metafield(vm, arguments, is_pairs ? KIN_VM_WORD_PAIRS : KIN_VM_WORD_IPAIRS, &handler)) return DECLINED;
    if (kin_vm_is_nil(iterator)) {
        const uint32_t callee = 1 + (is_pairs ? KIN_BUILTIN_NEXT : KIN_BUILTIN_IPAIRS_STEP);
        kin_vm_push(vm, &arguments[-1]);
        lua_newtable(L);
        lua_call(L, 1, 1);
        kin_vm_set_callee(L, vm->pool, lua_gettop(L), callee);
        iterator->address = lua_topointer(L, -1);
        iterator->info = kin_vm_info(KIN_VM_FUNCTION, callee, -kin_vm_keep(L, vm->cache, vm->pool));
        kin_vm_forget(vm);
    }
    kin_vm_copy(&arguments[-1], iterator);
    if (is_pairs)
        kin_vm_set_nil(&arguments[1]);
    else
        kin_vm_set_integer(&arguments[1], 0);
    return 3;
}

static int32_t step_ipairs(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    kin_vm_value key, value;
    int64_t last;
    if (count < 2 || !kin_vm_to_integer(&arguments[1], &last) || last < 0 || last >= INT32_MAX) return DECLINED;
    kin_vm_set_integer(&key, last + 1);
    if (kin_vm_is_table(arguments)) {
        kin_vm_raw_get(vm, arguments, &key, &value);
        if (!KIN_LUAJIT && kin_vm_is_nil(&value) && kin_vm_metafield(vm, arguments, KIN_VM_WORD_INDEX, &value))
            return DECLINED;
    } else if (KIN_LUAJIT || !kin_vm_ref_item(vm, arguments, &key, &value)) {
        return DECLINED;
    }
    if (kin_vm_tag_of(&value) <= KIN_VM_NIL) {
        kin_vm_set_nil(&arguments[-1]);
        return !KIN_LUAJIT;
    }
    kin_vm_copy(&arguments[-1], &key);
    kin_vm_copy(&arguments[0], &value);
    return 2;
}

/* A key that the table lacks raises here just what it would in `next`, which adds no place. */
static int32_t next_pair(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    lua_State *L = vm->L;
    if (count < 2) kin_vm_set_nil(&arguments[1]);
    kin_vm_prepare_values(vm, arguments, 2);
    kin_vm_push(vm, &arguments[1]);
    if (!lua_next(L, kin_vm_slot(arguments))) {
        kin_vm_set_nil(&arguments[-1]);
        return 1;
    }
    kin_vm_take(vm, lua_type(L, -2), &arguments[-1]);
    kin_vm_take(vm, lua_type(L, -1), &arguments[0]);
    return 2;
}

/* The first argument is a table. */
static int32_t call_with_table(kin_vm *vm, kin_builtin builtin, kin_vm_value *arguments, int32_t count) {
    switch (builtin) {
    case KIN_BUILTIN_SETMETATABLE: return set_metatable(vm, arguments, count);
    case KIN_BUILTIN_GETMETATABLE: return get_metatable(vm, arguments);
    case KIN_BUILTIN_IPAIRS:
    case KIN_BUILTIN_PAIRS: return start_iteration(vm, arguments, builtin == KIN_BUILTIN_PAIRS);
    case KIN_BUILTIN_NEXT: return next_pair(vm, arguments, count);
    case KIN_BUILTIN_INSERT: return append(vm, arguments, count);
    case KIN_BUILTIN_UNPACK: return unpack(vm, arguments, count);
    case KIN_BUILTIN_RAWGET:
        if (count < 2) return DECLINED;
        kin_vm_raw_get(vm, arguments, &arguments[1], &arguments[-1]);
        return 1;
    default: return DECLINED;
    }
}

int32_t kin_vm_call_builtin(kin_vm *vm, kin_builtin builtin, kin_vm_value *arguments, int32_t count) {
    if (builtin == KIN_BUILTIN_RANDOM) return draw_random(vm, arguments, count);
    if (count == 0) return DECLINED;
    if (builtin < KIN_BUILTIN_TYPE)
        return kin_vm_is_number(arguments) ? call_math(vm, builtin, arguments, count) : DECLINED;
    switch (builtin) {
    case KIN_BUILTIN_TYPE: return type_of(vm, arguments);
    case KIN_BUILTIN_ASSERT: return kin_vm_is_true(arguments) ? give_from(arguments, 0, count) : DECLINED;
    case KIN_BUILTIN_SELECT: return select_values(vm, arguments, count);
    case KIN_BUILTIN_TOSTRING: return number_to_string(vm, arguments);
    case KIN_BUILTIN_IPAIRS_STEP: return step_ipairs(vm, arguments, count);
    default: break;
    }
    if (kin_vm_is_table(arguments)) return call_with_table(vm, builtin, arguments, count);
    const bool walks_view = !KIN_LUAJIT && builtin == KIN_BUILTIN_IPAIRS && kin_vm_tag_of(arguments) == KIN_VM_REF;
    return walks_view ? start_iteration(vm, arguments, false) : DECLINED;
}
