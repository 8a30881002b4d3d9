/* Finds out how this runtime behaves, by testing a fresh Lua state whose libraries no script has changed. */
#include "bytecode/dialect.h"

#include "lua/pure_functions.h"

#include <lualib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char dialect_key = 0;

uintptr_t kin_dialect_identity(const kin_dialect *dialect, lua_State *L, int index) {
    const kin_pure_function *pure = kin_lua_c_function_to_pure(L, index);
    if (pure) return (uintptr_t)pure;
    if (!KIN_LUAJIT) return (uintptr_t)lua_tocfunction(L, index);
    /*
     * A LuaJIT built-in is identified by the number in its function object. All ordinary C functions share the number
     * 1, so they get no identity.
     */
    uint8_t id = dialect->id_offset ? ((const uint8_t *)lua_topointer(L, index))[dialect->id_offset] : 0;
    return id > 1 ? id : 0;
}

static bool push_library_function(lua_State *L, kin_builtin builtin) {
#define NAMES(id, library, name) {library, name},
    static const char *const names[][2] = {KIN_BUILTINS(NAMES)};
    lua_settop(L, 0);
    lua_getglobal(L, names[builtin][0]);
    return lua_istable(L, -1) && lua_getfield(L, -1, names[builtin][1]) == LUA_TFUNCTION && lua_iscfunction(L, -1);
}

/* Returns the number that `tostring` shows for the function on top, as in "function: builtin#39". */
static uintptr_t printed_id(lua_State *L) {
    lua_getglobal(L, "tostring");
    lua_pushvalue(L, -2);
    lua_call(L, 1, 1);
    const char *mark = strchr(lua_tostring(L, -1), '#');
    return mark ? strtoul(mark + 1, NULL, 10) : 0;
}

/* Fills in `identities`. Returns false if on LuaJIT some function's number is not at `id_offset`. */
static bool find_identities(lua_State *L, kin_dialect *dialect) {
    for (kin_builtin builtin = 0; builtin < KIN_BUILTIN_COUNT; builtin++) {
        if (!push_library_function(L, builtin)) continue;
        dialect->identities[builtin] = kin_dialect_identity(dialect, L, -1);
        if (KIN_LUAJIT && dialect->identities[builtin] != printed_id(L)) return false;
    }
    return true;
}

static double evaluate(lua_State *L, const char *chunk, double a, double b) {
    lua_settop(L, 0);
    if (luaL_loadstring(L, chunk) != LUA_OK) lua_error(L);
    lua_pushnumber(L, a);
    lua_pushnumber(L, b);
    lua_call(L, 2, 1);
    return lua_tonumber(L, -1);
}

static void probe_powers(lua_State *L, kin_dialect *dialect) {
    static const char power[] = "local a, b = ... return a ^ b";
    /* The compiler would turn pow(x, 2) into x * x. */
    volatile double exponents[] = {2, 3, 7, -5, 19, 0.5};
    double x = 1.1;
    for (int i = 0; i < 20000 && pow(x, exponents[0]) == x * x; i++)
        x += 1.0 / 3;
    dialect->squares = evaluate(L, power, x, 2) == x * x;
    dialect->plain_pow = true;
    for (size_t i = 1; i < sizeof exponents / sizeof *exponents; i++)
        dialect->plain_pow &= evaluate(L, power, 1.1, exponents[i]) == pow(1.1, exponents[i]);
    if (KIN_LUAJIT && !dialect->plain_pow) dialect->identities[KIN_BUILTIN_POW] = 0;
}

static void probe_library(lua_State *L, kin_dialect *dialect) {
    static const char logarithm[] = "local a, b = ... return math.log(a, b)";
    dialect->plain_ceil = signbit(evaluate(L, "return math.ceil((...))", -0.75, 0));
    dialect->plain_modulo = evaluate(L, "local a, b = ... return a % b", 1000.3, 0.7) == 1000.3 - 1429 * 0.7;
    dialect->plain_log = true;
    for (int i = 0; i < 4; i++) {
        double x = 10.0 + 1000.1 * i;
        dialect->plain_log &= KIN_LUAJIT ? evaluate(L, logarithm, x, 3) == log2(x) * (1 / log2(3))
                                         : evaluate(L, logarithm, x, 2) == log2(x);
    }
    /*
     * If an argument of math.min or math.max is NaN, most LuaJIT builds return the second argument, and Lua 5.4 the
     * first. A function that behaves otherwise loses its identity, so that calls to it are not compiled.
     */
    for (kin_builtin builtin = KIN_BUILTIN_MIN; builtin <= KIN_BUILTIN_MAX; builtin++) {
        const char *chunk = builtin == KIN_BUILTIN_MIN ? "return math.min(...)" : "return math.max(...)";
        bool first = evaluate(L, chunk, 1, NAN) == 1, second = evaluate(L, chunk, NAN, 1) == 1;
        if (first == second || second != KIN_LUAJIT) dialect->identities[builtin] = 0;
    }
}

static void find_stack_readers(lua_State *L, kin_dialect *dialect) {
    evaluate(
        L,
        "local c, d = coroutine, debug return { error, assert, pcall, xpcall, require, dofile, load, loadfile, "
        "loadstring, getfenv, setfenv, module, print, tostring, c.resume, c.yield, c.close, c.wrap(function() end), "
        "d.getinfo, d.traceback, d.getlocal, d.setlocal, d.debug }",
        0, 0);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
        dialect->stack_readers[dialect->stack_reader_count++] = kin_dialect_identity(dialect, L, -1);
}

/*
 * Returns whether a known function decodes to the expected opcodes. Some games ship a Lua whose opcodes are renumbered,
 * which the header of a dump does not reveal.
 */
static bool has_plain_opcodes(lua_State *L) {
    static const char chunk[] = "return string.dump(function(a, b) a.x = b.y a = -(a + b) - a * b / b % a ^ b "
                                "if a < b or a <= b or a == b or not a then b = #a end for i = a, b do b(i) end end)";
    static const kin_opcode expected[] = {
        KIN_CODE_GET,   KIN_CODE_SET,    KIN_CODE_ADD,       KIN_CODE_NEGATE, KIN_CODE_MULTIPLY,   KIN_CODE_DIVIDE,
        KIN_CODE_POWER, KIN_CODE_MODULO, KIN_CODE_SUBTRACT,  KIN_CODE_LESS,   KIN_CODE_LESS_EQUAL, KIN_CODE_EQUAL,
        KIN_CODE_TEST,  KIN_CODE_LENGTH, KIN_CODE_FOR_START, KIN_CODE_CALL,   KIN_CODE_FOR_NEXT,   KIN_CODE_RETURN};
    const size_t count = sizeof expected / sizeof *expected;
    kin_text dump;
    kin_bytecode code = {0};
    evaluate(L, chunk, 0, 0);
    dump.bytes = lua_tolstring(L, -1, &dump.length);
    if (!kin_bytecode_read(dump, &code)) return false;
    kin_bytecode_place(&code, lua_newuserdatauv(L, kin_bytecode_size(&code), 0));
    if (!kin_bytecode_read(dump, &code)) return false;

    size_t found = 0;
    for (int32_t pc = 0; pc < code.instruction_count; pc++) {
        kin_opcode opcode = code.instructions[pc].opcode;
        if (opcode == KIN_CODE_JUMP || opcode == KIN_CODE_MOVE) continue;
        if (found == count || opcode != expected[found++]) return false;
    }
    return found == count;
}

static int probe(lua_State *L) {
    kin_dialect *dialect = lua_touserdata(L, 1);
    luaL_openlibs(L);
    /*
     * In a LuaJIT function object, the number of a built-in lies after a pointer of 64 or 32 bits and two more bytes.
     * The last offset, 0, means that it was not found.
     */
    static const size_t offsets[] = {10, 6, 0};
    for (size_t i = 0; i < sizeof offsets / sizeof *offsets; i++) {
        dialect->id_offset = offsets[i];
        if (find_identities(L, dialect)) break;
        memset(dialect->identities, 0, sizeof dialect->identities);
    }
    probe_powers(L, dialect);
    probe_library(L, dialect);
    find_stack_readers(L, dialect);
    dialect->table_len = evaluate(L, "return #setmetatable({}, { __len = function() return 1 end })", 0, 0) == 1;
    dialect->plain_opcodes = has_plain_opcodes(L);
    return 0;
}

static bool run_probe(kin_dialect *dialect) {
    lua_State *fresh = luaL_newstate();
    if (!fresh) return false;
#if KIN_LUAJIT
    int status = lua_cpcall(fresh, probe, dialect);
#else
    lua_pushcfunction(fresh, probe);
    lua_pushlightuserdata(fresh, dialect);
    int status = lua_pcall(fresh, 1, 0, 0);
#endif
    lua_close(fresh);
    return status == LUA_OK;
}

const kin_dialect *kin_dialect_of(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &dialect_key);
    kin_dialect *dialect = lua_touserdata(L, -1);
    lua_pop(L, 1);
    if (dialect) return dialect;

    dialect = lua_newuserdatauv(L, sizeof *dialect, 0);
    /* A finalizer that ran during the allocation may have stored a dialect already. */
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &dialect_key) != LUA_TNIL) {
        lua_pop(L, 2);
        return kin_dialect_of(L);
    }
    lua_pop(L, 1);
    *dialect = (kin_dialect){0};
    if (!run_probe(dialect)) *dialect = (kin_dialect){0};
    dialect->best_level = kin_vector_best_level();
    lua_rawsetp(L, LUA_REGISTRYINDEX, &dialect_key);
    return dialect;
}
