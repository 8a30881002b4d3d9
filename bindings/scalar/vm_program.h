/* Declares programs, which are Lua functions translated to the scalar tier's ops, and a world's cache of them. */
#ifndef KIN_SCALAR_VM_PROGRAM_H
#define KIN_SCALAR_VM_PROGRAM_H

#include "bytecode/prototype.h"
#include "lua/handle_cache.h"
#include "lua/world_object.h"
#include "scalar/vm_value.h"

/* Each code does what the kin_opcode of the same name does. A branch jumps if its test's result equals `sense`. */
typedef enum kin_vm_code {
    KIN_VM_MOVE,
    KIN_VM_LOAD, /* a move of a constant */
    KIN_VM_CLEAR,
    KIN_VM_GET_UPVALUE, /* `count` is its index, or KIN_VM_GLOBALS */
    KIN_VM_SET_UPVALUE,
    KIN_VM_GET,
    KIN_VM_GET_FIELD,  /* the key is an interned constant */
    KIN_VM_GET_METHOD, /* as GET_FIELD, after b = the register at the offset `count` */
    KIN_VM_SET,
    KIN_VM_SET_FIELD,
    KIN_VM_NOT,
    KIN_VM_LENGTH,
    KIN_VM_ADD,
    KIN_VM_SUBTRACT,
    KIN_VM_MULTIPLY,
    KIN_VM_DIVIDE,
    KIN_VM_LESS,
    KIN_VM_LESS_EQUAL,
    /* The next six are ADD to LESS_EQUAL for two operands that are both registers. */
    KIN_VM_ADD_REGISTERS,
    KIN_VM_SUBTRACT_REGISTERS,
    KIN_VM_MULTIPLY_REGISTERS,
    KIN_VM_DIVIDE_REGISTERS,
    KIN_VM_LESS_REGISTERS,
    KIN_VM_LESS_EQUAL_REGISTERS,
    /* The next six are ADD to LESS_EQUAL for a register and the number `source.real`. */
    KIN_VM_ADD_NUMBER,
    KIN_VM_SUBTRACT_NUMBER,
    KIN_VM_MULTIPLY_NUMBER,
    KIN_VM_DIVIDE_NUMBER,
    KIN_VM_LESS_NUMBER,
    KIN_VM_LESS_EQUAL_NUMBER,
    KIN_VM_NEGATE,
    KIN_VM_ARITHMETIC, /* any other operator; `count` is its kin_opcode */
    KIN_VM_EQUAL,
    KIN_VM_TEST,
    KIN_VM_TEST_MOVE, /* as TEST, but also sets a = b if it jumps */
    KIN_VM_JUMP,
    KIN_VM_LOOP, /* a jump backwards, which checks the time limit */
    KIN_VM_CALL,
    KIN_VM_TAIL_CALL, /* a RETURN follows, for a callee that cannot take over the frame */
    KIN_VM_RETURN,
    KIN_VM_VARARG,
    KIN_VM_FOR_START,
    KIN_VM_FOR_NEXT,
    KIN_VM_ITERATE,
    KIN_VM_ITERATED,
    KIN_VM_NEW_TABLE,
    KIN_VM_SET_LIST,
    KIN_VM_CONCATENATE,
    KIN_VM_NEW_FUNCTION,
    KIN_VM_LOAD_CAPTURED,  /* if a closure has captured a, copies its upvalue to a */
    KIN_VM_STORE_CAPTURED, /* if a closure has captured a, copies a to its upvalue */
    KIN_VM_CLOSING,
    KIN_VM_CLOSE,
    /* The last two codes occur only as an op's `dispatch`. See vm_path.h. */
    KIN_VM_COUNT_VISIT,
    KIN_VM_RUN_PATH
} kin_vm_code;

enum {
    KIN_VM_GLOBALS = 255, /* stands for a function's environment among its upvalues, on LuaJIT */
    KIN_VM_BUCKETS = 64,  /* keys and upvalues hash into buckets, and a write expires only its bucket's memos */
    KIN_VM_SCRATCH_REGISTERS = 4,
    KIN_VM_MAX_RESULTS = 16 /* a longer list of results becomes one KIN_VM_MANY */
};

/* A memo caches a table's raw field or a function's upvalue. The op or step that holds the memo implies the key. */
typedef struct kin_vm_memo {
    const void *owner;
    uint64_t stamp;      /* `value` is current while this equals `memo_clock` plus the version of the key's bucket */
    uint64_t generation; /* the slot in `value` is valid while this equals the machine's `generation` */
    kin_vm_value value;
} kin_vm_memo;

typedef struct kin_vm_path kin_vm_path;

typedef struct kin_vm_op {
    uint8_t dispatch; /* its code, unless a path starts here or may do so */
    uint8_t visits;   /* the visits so far that count towards recording a path */
    uint8_t code;
    bool sense;
    uint8_t bucket;
    uint8_t misses; /* for a call: how many of its callees had no callee number yet */
    /* Offsets in bytes. A register's is from the frame's base, and a constant's is negative and from the op. */
    int32_t a, b, c;
    int32_t count, results;
    int32_t jump; /* in bytes from the op */
    int32_t pc;   /* the index of the bytecode instruction that the op comes from */
    /* The pool indices of the op's stub, and of the proxies for its frame during a call; 0 until they are made. */
    int32_t stub, proxies[2];
    kin_vm_path *path;
    union {
        struct {
            kin_vm_memo own, inherited; /* of an upvalue or a table's field, and of the field in a class */
            kin_lua_cached field;       /* a ref's field, as it was last found */
        };
        /* For a call of a program. vm_calls.c estimates with these whether Lua would run the callee faster. */
        struct {
            int64_t balance;
            uint16_t turn;
            bool is_left_to_lua;
        } call;
        struct {
            int32_t b, c;
            kin_opcode opcode;
            double real;
        } source; /* the operation as the source has it, for metamethods; see kin_code_source_operation */
        struct {
            int32_t factory; /* a pool index */
            uint32_t callee;
        } closure;
    };
} kin_vm_op;

/* A translated function. Its constants and then its ops follow this struct in memory. */
typedef struct kin_vm_program {
    const kin_bytecode *code;
    kin_vm_op *ops;
    int32_t parameter_count;
    int32_t register_count; /* with the scratch registers */
    bool is_vararg;
} kin_vm_program;

/*
 * A function's callee number says how the machine calls it. 0 means not yet known, and the other numbers below
 * KIN_VM_CALLEE_TARGETS are a kin_builtin plus 1. From KIN_VM_FIRST_PROGRAM on, a number selects one of the cache's
 * `programs`.
 */
enum {
    KIN_VM_CALLEE_TARGETS = 120, /* the world's methods of these names */
    KIN_VM_CALLEE_EDGES,
    KIN_VM_CALLEE_RELATE,
    KIN_VM_CALLEE_NEAR, /* a grid's methods, and the iterator of its loops */
    KIN_VM_CALLEE_WITHIN,
    KIN_VM_CALLEE_NEAREST,
    KIN_VM_CALLEE_GRID_NEXT,
    KIN_VM_CALLEE_PURE,    /* a host's pure function */
    KIN_VM_CALLEE_C,       /* a C function that can be called directly */
    KIN_VM_CALLEE_FOREIGN, /* any other function, which Lua runs */
    KIN_VM_FIRST_PROGRAM,
    KIN_VM_MAX_PROGRAMS = 1024,
    KIN_VM_MAX_MACHINES = 1 << 12
};

/* "Words" are the strings that the tier itself needs. The arithmetic metamethods are in the order of their opcodes. */
// clang-format off
#define KIN_VM_WORDS(X)                                                                                                \
    X(ADD, "__add") X(SUB, "__sub") X(MUL, "__mul") X(MOD, "__mod") X(POW, "__pow") X(DIV, "__div")                    \
    X(IDIV, "__idiv") X(BAND, "__band") X(BOR, "__bor") X(BXOR, "__bxor") X(SHL, "__shl") X(SHR, "__shr")              \
    X(SAR, "__sar") X(UNM, "__unm") X(BNOT, "__bnot") X(EQ, "__eq") X(LT, "__lt") X(LE, "__le") X(LEN, "__len")        \
    X(INDEX, "__index") X(NEWINDEX, "__newindex") X(CALL, "__call") X(GC, "__gc") X(METATABLE, "__metatable")          \
    X(PAIRS, "__pairs") X(IPAIRS, "__ipairs") X(COUNT_SIGN, "#") X(NIL, "nil") X(BOOLEAN, "boolean")                   \
    X(NUMBER, "number") X(STRING, "string") X(FUNCTION, "function") X(USERDATA, "userdata") X(TABLE, "table")
// clang-format on

#define KIN_VM_WORD_ENUMERATOR(id, text) KIN_VM_WORD_##id,
typedef enum kin_vm_word {
    KIN_VM_WORDS(KIN_VM_WORD_ENUMERATOR) KIN_VM_WORD_COUNT
} kin_vm_word;

/* The pool is a table that keeps alive what programs refer to. These are its first entries. */
enum {
    KIN_VM_POOL_CACHE = 1,
    KIN_VM_POOL_CALLEES,  /* function -> its callee number, weakly */
    KIN_VM_POOL_PROGRAMS, /* prototype -> its callee number */
    KIN_VM_POOL_STRINGS,  /* constant -> its index in the pool */
    KIN_VM_POOL_MACHINE,  /* a machine that no walk is using, or false */
    KIN_VM_POOL_RESERVED = KIN_VM_POOL_MACHINE
};

enum {
    KIN_VM_KNOWN_TEXTS = 256,
    KIN_VM_KNOWN_PURE = 61
};

/* A world's programs. The cache holds no closure or table of a script's, and is dropped whole when it is full. */
typedef struct kin_vm_cache {
    kin_lua_world *world;
    const kin_dialect *dialect;
    lua_CFunction ref_indexer; /* the __index by which refs are recognised */
    const void *known_grid;    /* the last userdata that was found to be a grid; it lasts as long as the world */
    /* The pure functions that were called last, by a hash of the addresses of their Lua functions. */
    struct {
        const void *address;
        const struct kin_pure_function *function;
    } known_pure[KIN_VM_KNOWN_PURE];
    int pool_size;
    uint32_t program_count;
    uint32_t machine_count; /* the machines made so far */
    uint32_t arena_count;
    char *arena, *arena_end; /* the free memory for paths, in a userdata of the pool */
    kin_vm_value words[KIN_VM_WORD_COUNT];
    uint8_t word_buckets[KIN_VM_WORD_COUNT];
    kin_vm_value ipairs_step, next; /* nil until `ipairs` and `pairs` have returned them */
    /* The world's methods by the bucket of their name, as they are first used. */
    struct {
        const void *name;
        kin_vm_value function;
    } world_methods[KIN_VM_BUCKETS];
    /*
     * The programs' string constants, by a hash of their text. Reading a component's string field that equals one of
     * them gives that constant, so no Lua string has to be made.
     */
    struct {
        kin_text text;
        kin_vm_value string;
    } texts[KIN_VM_KNOWN_TEXTS];
    const kin_vm_program *programs[KIN_VM_MAX_PROGRAMS];
} kin_vm_cache;

/* The scalar tier's state in a world. */
typedef struct kin_vm_state {
    kin_vm_cache *cache;
    uint8_t hot_visits;  /* the visits of an op after which its path is recorded, or 0 for the usual number */
    uint64_t path_count; /* the paths recorded so far */
} kin_vm_state;

static inline uint32_t kin_vm_hash(const void *address) {
    return (uint32_t)((uint64_t)(uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> 48);
}

static inline uint8_t kin_vm_bucket(const void *key) {
    return (uint8_t)(kin_vm_hash(key) % KIN_VM_BUCKETS);
}

static inline uint32_t kin_vm_hash_text(kin_text text) {
    if (!text.length) return 0;
    const uint8_t *bytes = (const uint8_t *)text.bytes;
    return (uint32_t)(text.length * 61 + bytes[0] * 29U + bytes[text.length / 2] * 7U + bytes[text.length - 1]) %
           KIN_VM_KNOWN_TEXTS;
}

/* ---- The cache (vm_cache.c). `pool` is its pool's stack index. These functions may raise and run finalizers. ---- */

/*
 * Pushes the scalar part's Lua table and then the cache's pool, and returns the world's cache. Makes a new cache if
 * there is none or it is full.
 */
kin_vm_cache *kin_vm_push_cache(lua_State *L, kin_lua_world *world);

/* Drops all programs, since a reload leaves most unused. A running walk keeps its own pool alive. Never raises. */
void kin_vm_drop_cache(lua_State *L, kin_lua_world *world);

/* Pops a value into the pool, and returns its index there. */
int kin_vm_add_to_pool(lua_State *L, kin_vm_cache *cache, int pool);

/* Adds a string to the pool unless it is there already, and returns it as a constant. */
kin_vm_value kin_vm_string_constant(lua_State *L, kin_vm_cache *cache, int pool, kin_text text);

/* Classifies the function at a stack index, remembers the result, and returns its callee number. */
uint32_t kin_vm_learn_callee(lua_State *L, kin_vm_cache *cache, int pool, int function);

/* Remembers a callee number for the function at a stack index. */
void kin_vm_set_callee(lua_State *L, int pool, int function, uint32_t callee);

/* ---- Lowering (vm_lower.c) ---- */

/*
 * Translates bytecode to a program, which it pushes as a userdata and returns. Returns NULL, and pushes nothing, if the
 * bytecode is unsupported or too long.
 */
const kin_vm_program *kin_vm_lower(lua_State *L, kin_vm_cache *cache, int pool, const kin_bytecode *code);

/* Returns the register or upvalue of the enclosing function that an inner function's upvalue captures. */
static inline kin_code_operand kin_vm_capture(const kin_code_child *child, int32_t index) {
    return KIN_LUAJIT ? kin_code_luajit_capture(child, index) : kin_code_lua54_capture(child, index);
}

#endif
