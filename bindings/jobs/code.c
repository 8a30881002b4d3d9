/* Dumps functions to bytecode in the main state, and loads the bytecode in a worker's state. */
#include "jobs/parcel.h"
#include "lua/errors.h"

#include <string.h>

static int count_bytes(lua_State *L, const void *bytes, size_t size, void *total) {
    (void)L, (void)bytes;
    *(size_t *)total += size;
    return 0;
}

static int copy_bytes(lua_State *L, const void *bytes, size_t size, void *context) {
    (void)L;
    kin_lua_code *code = context;
    if (size) memcpy(code->bytes + code->size, bytes, size);
    code->size += size;
    return 0;
}

static void dump(lua_State *L, int index, lua_Writer writer, void *context) {
    lua_pushvalue(L, index);
#if KIN_LUAJIT
    int failed = lua_dump(L, writer, context);
#else
    int failed = lua_dump(L, writer, context, false);
#endif
    lua_pop(L, 1);
    if (failed) kin_lua_error(L, "a function could not be dumped%s", failed == LUA_ERRMEM ? ": out of memory" : "");
}

#if KIN_LUAJIT
static size_t read_uleb(unsigned char **at) {
    size_t value = 0;
    for (int shift = 0;; shift += 7) {
        unsigned char byte = *(*at)++;
        value |= (size_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
}

/*
 * Clears the "immutable" flag of the outermost function's upvalues. LuaJIT compiles an upvalue with that flag as a
 * constant, but a worker keeps a closure and its traces, and gives it new upvalues for each job. The outermost function
 * is the last one in an unstripped dump.
 */
static void make_upvalues_mutable(kin_lua_code *code) {
    enum {
        SIGNATURE_SIZE = 4,
        IMMUTABLE = 0x4000
    };
    unsigned char *at = (unsigned char *)code->bytes + SIGNATURE_SIZE, *last = NULL;
    read_uleb(&at); /* flags */
    size_t size = read_uleb(&at);
    for (at += size; (size = read_uleb(&at)) != 0; at += size)
        last = at;
    if (!last) return;

    size_t upvalue_count = last[3];
    at = last + 4;
    read_uleb(&at); /* the counts of constants */
    read_uleb(&at);
    size_t instruction_count = read_uleb(&at);
    if (read_uleb(&at)) { /* the size of the debug information, and then its lines */
        read_uleb(&at);
        read_uleb(&at);
    }
    for (at += 4 * instruction_count; upvalue_count--; at += sizeof(uint16_t)) {
        uint16_t upvalue;
        memcpy(&upvalue, at, sizeof upvalue);
        upvalue &= (uint16_t)~IMMUTABLE;
        memcpy(at, &upvalue, sizeof upvalue);
    }
}
#endif

static uint64_t hash_bytes(const char *bytes, size_t size) {
    uint64_t hash = size;
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, size - at < sizeof word ? size - at : sizeof word);
        hash = kin_lua_hash_combine(hash, word);
    }
    return hash;
}

const kin_lua_code *kin_lua_push_code(lua_State *L, int index) {
    index = lua_absindex(L, index);
    size_t size = 0;
    dump(L, index, count_bytes, &size);
    kin_lua_code *code = lua_newuserdatauv(L, sizeof *code + size, 0);
    code->size = 0;
    dump(L, index, copy_bytes, code);
#if KIN_LUAJIT
    make_upvalues_mutable(code);
#endif
    code->hash = hash_bytes(code->bytes, code->size);
    return code;
}

void kin_lua_load_code(lua_State *L, const char *bytes, size_t size) {
    if (luaL_loadbufferx(L, bytes, size, "=job", "b") != LUA_OK) lua_error(L);
}
