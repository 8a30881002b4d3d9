/* What the running Lua's library functions are, and how its arithmetic differs between releases and platforms. */
#ifndef KIN_BYTECODE_DIALECT_H
#define KIN_BYTECODE_DIALECT_H

#include "bytecode/bytecode.h"
#include "lua/compat.h"

/* Decodes a dump with the reader for the running Lua. */
static inline bool kin_bytecode_read(kin_text dump, kin_bytecode *code) {
    return KIN_LUAJIT ? kin_bytecode_read_luajit(dump, code) : kin_bytecode_read_lua54(dump, code);
}

/* The library functions that the tiers recognise, each with its id, library and name. A runtime may lack some. */
// clang-format off
#define KIN_BUILTINS(X)                                                                                                \
    X(SQRT, "math", "sqrt") X(SIN, "math", "sin") X(COS, "math", "cos") X(TAN, "math", "tan") X(ASIN, "math", "asin")  \
    X(ACOS, "math", "acos") X(SINH, "math", "sinh") X(COSH, "math", "cosh") X(TANH, "math", "tanh")                    \
    X(EXP, "math", "exp") X(LOG10, "math", "log10") X(ATAN, "math", "atan") X(ATAN2, "math", "atan2")                  \
    X(LOG, "math", "log") X(POW, "math", "pow") X(DEG, "math", "deg") X(RAD, "math", "rad") X(ABS, "math", "abs")      \
    X(FLOOR, "math", "floor") X(CEIL, "math", "ceil") X(FMOD, "math", "fmod") X(MODF, "math", "modf")                  \
    X(FREXP, "math", "frexp") X(LDEXP, "math", "ldexp") X(MIN, "math", "min") X(MAX, "math", "max")                    \
    X(TOINTEGER, "math", "tointeger") X(NUMBER_TYPE, "math", "type") X(ULT, "math", "ult")                             \
    X(BAND, "bit", "band") X(BOR, "bit", "bor") X(BXOR, "bit", "bxor") X(LSHIFT, "bit", "lshift")                      \
    X(RSHIFT, "bit", "rshift") X(ARSHIFT, "bit", "arshift") X(ROL, "bit", "rol") X(ROR, "bit", "ror")                  \
    X(BNOT, "bit", "bnot") X(TOBIT, "bit", "tobit")                                                                    \
    X(TYPE, "_G", "type") X(ASSERT, "_G", "assert") X(IPAIRS, "_G", "ipairs")                                        \
    X(SETMETATABLE, "_G", "setmetatable") X(GETMETATABLE, "_G", "getmetatable") X(RAWGET, "_G", "rawget")              \
    X(RAWSET, "_G", "rawset") X(SELECT, "_G", "select") X(UNPACK, KIN_LUAJIT ? "_G" : "table", "unpack")               \
    X(PAIRS, "_G", "pairs") X(NEXT, "_G", "next") X(TOSTRING, "_G", "tostring") X(INSERT, "table", "insert")           \
    X(RANDOM, "math", "random") X(COLLECTGARBAGE, "_G", "collectgarbage")
// clang-format on

#define KIN_BUILTIN_ENUMERATOR(id, library, name) KIN_BUILTIN_##id,
typedef enum kin_builtin {
    KIN_BUILTINS(KIN_BUILTIN_ENUMERATOR) KIN_BUILTIN_COUNT,
    /*
     * The rest have no entry in a dialect's `identities`. The vector tier's translator gets them as a result of
     * `ipairs`, or by indexing the world.
     */
    KIN_BUILTIN_IPAIRS_STEP,
    KIN_BUILTIN_WORLD_GET,
    KIN_BUILTIN_WORLD_SET,
    KIN_BUILTIN_WORLD_HAS,
    KIN_BUILTIN_WORLD_TIME,
    KIN_BUILTIN_WORLD_RANDOM,
    KIN_BUILTIN_WORLD_ALIVE,
    KIN_BUILTIN_WORLD_EDGE
} kin_builtin;

enum {
    KIN_MAX_STACK_READERS = 32
};

typedef struct kin_dialect {
    /* The kin_dialect_identity of each library function, or 0 if it is absent or does not behave as expected. */
    uintptr_t identities[KIN_BUILTIN_COUNT];
    /* The library functions that may look at their caller or pass on another's error, such as `error` and `pcall`. */
    uintptr_t stack_readers[KIN_MAX_STACK_READERS];
    uint32_t stack_reader_count;
    size_t id_offset; /* LuaJIT: where a function object has its number; 0 if unknown */
    kin_vector_level best_level;
    bool plain_opcodes; /* the opcodes are numbered as in the official releases */
    bool squares;       /* x ^ 2 is x * x, and not pow(x, 2) */
    bool plain_pow;     /* other powers equal C's pow */
    /* `a % b` is a - floor(a / b) * b with the product rounded; older LuaJIT for ARM64 skips that rounding. */
    bool plain_modulo;
    bool plain_ceil; /* math.ceil(-0.75) is -0, as in LuaJIT's interpreter only since 2023 */
    bool plain_log;  /* a logarithm to a base is computed with log2, as on most platforms */
    bool table_len;  /* `#` calls a table's __len, as LuaJIT does only if built to follow Lua 5.2 */
} kin_dialect;

/* Returns the dialect, which is probed once for each lua_State and lives as long as that state. */
const kin_dialect *kin_dialect_of(lua_State *L);

/* Returns a number that identifies the C function at `index` in any Lua state, or 0 if it has none. */
uintptr_t kin_dialect_identity(const kin_dialect *dialect, lua_State *L, int index);

#endif
