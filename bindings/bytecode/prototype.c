/* Finds the prototype of a closure, and decodes it the first time. */
#include "bytecode/prototype.h"

#include <string.h>

#include "lua/parts.h"
#include "lua/world_object.h"

/* The cache's integer keys. Its other keys are closures, held weakly, which map to their prototypes. */
enum {
    BY_DUMP = 1,
    DUMP_COUNT
};

/* The key of the dump in a prototype's user value. */
enum {
    DUMP = 0
};

/* After this many dumps, the BY_DUMP table is replaced by an empty one. Living closures keep their prototypes. */
enum {
    MAX_PROTOTYPES = 1024
};

/* Larger functions are not decoded, since they are unlikely to run for each entity. */
enum {
    MAX_INSTRUCTIONS = 1 << 14
};

static const char worker_cache_key = 0;

/* Pushes the cache. A worker's world has no parts and is alone in its Lua state, so it uses the registry. */
static void push_cache(lua_State *L, kin_lua_world *world) {
    if (!world->guest) {
        kin_lua_push_part_table(L, world, KIN_LUA_PART_bytecode);
    } else if (lua_rawgetp(L, LUA_REGISTRYINDEX, &worker_cache_key) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_newtable(L);
        lua_pushvalue(L, -1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &worker_cache_key);
    }
}

typedef struct dump_buffer {
    char *bytes;
    size_t size, capacity;
} dump_buffer;

/* The writer for lua_dump. Bytes that do not fit in the buffer are only counted. */
static int write_dump(lua_State *L, const void *bytes, size_t size, void *context) {
    (void)L;
    dump_buffer *buffer = context;
    if (size && buffer->size + size <= buffer->capacity) memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    return 0;
}

static bool dump_into(lua_State *L, int function, dump_buffer *buffer) {
    lua_pushvalue(L, function);
#if KIN_LUAJIT
    int status = lua_dump(L, write_dump, buffer);
#else
    int status = lua_dump(L, write_dump, buffer, 0);
#endif
    lua_pop(L, 1);
    if (status != 0) buffer->size = 0;
    return buffer->size <= buffer->capacity;
}

/* Pushes the function's dump, or an empty string. */
static void push_dump(lua_State *L, int function) {
    char room[2048];
    dump_buffer buffer = {room, 0, sizeof room};
    if (dump_into(L, function, &buffer)) {
        lua_pushlstring(L, room, buffer.size);
        return;
    }
    buffer = (dump_buffer){lua_newuserdatauv(L, buffer.size, 0), 0, buffer.size};
    bool fits = dump_into(L, function, &buffer);
    lua_pushlstring(L, buffer.bytes, fits ? buffer.size : 0);
    lua_remove(L, -2);
}

/* Pushes a prototype for the dump on top. */
static void push_new_prototype(lua_State *L, const kin_dialect *dialect) {
    kin_text dump;
    dump.bytes = lua_tolstring(L, -1, &dump.length);
    kin_bytecode code = {0};
    bool is_readable =
        dialect->plain_opcodes && kin_bytecode_read(dump, &code) && code.instruction_count <= MAX_INSTRUCTIONS;
    if (!is_readable) code = (kin_bytecode){0};

    kin_prototype *prototype = lua_newuserdatauv(L, sizeof(kin_prototype) + kin_bytecode_size(&code), 1);
    kin_bytecode_place(&code, prototype + 1);
    is_readable = is_readable && kin_bytecode_read(dump, &code);
    *prototype = (kin_prototype){
        .code = code, .is_readable = is_readable, .unkept = is_readable ? kin_code_find_unkept_parameters(&code) : 0};

    lua_newtable(L);
    lua_pushvalue(L, -3);
    lua_rawseti(L, -2, DUMP);
    lua_setiuservalue(L, -2, 1);
}

/* Returns the number of dumps in the BY_DUMP table, or 0 if that table is missing or full. */
static lua_Integer count_dumps(lua_State *L, int cache) {
    (void)lua_rawgeti(L, cache, DUMP_COUNT);
    const lua_Integer count = lua_tointeger(L, -1);
    lua_pop(L, 1);
    return count;
}

static void reset_cache(lua_State *L, int cache) {
    lua_createtable(L, 0, 1);
    lua_pushliteral(L, "k");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, cache);
    lua_newtable(L);
    lua_rawseti(L, cache, BY_DUMP);
}

static void push_prototype_by_dump(lua_State *L, int cache, int function) {
    if (count_dumps(L, cache) == 0) reset_cache(L, cache);
    (void)lua_rawgeti(L, cache, BY_DUMP);
    int by_dump = lua_gettop(L);
    push_dump(L, function);
    lua_pushvalue(L, -1);
    if (lua_rawget(L, by_dump) == LUA_TNIL) {
        lua_pop(L, 1);
        push_new_prototype(L, kin_dialect_of(L));
        lua_pushvalue(L, -2);
        lua_pushvalue(L, -2);
        lua_rawset(L, by_dump);
        lua_pushinteger(L, (count_dumps(L, cache) + 1) % MAX_PROTOTYPES);
        lua_rawseti(L, cache, DUMP_COUNT);
    }
    lua_replace(L, by_dump);
    lua_settop(L, by_dump);
}

kin_prototype *kin_prototype_push(lua_State *L, kin_lua_world *world, int function) {
    push_cache(L, world);
    lua_pushvalue(L, function);
    (lua_rawget)(L, -2);
    kin_prototype *prototype = lua_touserdata(L, -1);
    if (!prototype) {
        lua_pop(L, 1);
        push_prototype_by_dump(L, lua_gettop(L), function);
        prototype = lua_touserdata(L, -1);
        lua_pushvalue(L, function);
        lua_pushvalue(L, -2);
        lua_rawset(L, -4);
    }
    lua_replace(L, -2);
    return prototype;
}

/*
 * This part has no functions and no C state. It exists for its table in each world, which is the cache of prototypes.
 */
const kin_lua_part kin_lua_part_bytecode = {0};
