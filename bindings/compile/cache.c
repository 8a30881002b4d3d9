/* Finds a function's prototype, its site for a query, and the variant that holds. */
#include "compile/cache.h"

/* In the part's table, whose other keys are closures, held weakly, with their prototypes. */
enum {
    BY_DUMP = 1,
    SCRATCH
};

/* In a prototype's user value, where sites lie under minus their shape, and kept values count from 1. */
enum {
    DUMP = 0
};

/* Then the table by dump starts afresh. The prototypes of closures that are still alive stay. */
enum {
    MAX_PROTOTYPES = 1024
};

/* Larger functions are hardly ones that run for each entity. */
enum {
    MAX_INSTRUCTIONS = 1 << 14
};

/* What a translation costs, in entities that could have been interpreted instead. */
enum {
    TRANSLATION_COST = KIN_LUAJIT ? 2000 : 200,
    INSTRUCTION_COST = KIN_LUAJIT ? 16 : 2
};

static void push_part_table(lua_State *L, kin_lua_world *world) {
    kin_lua_push_part_table(L, world, KIN_LUA_PART_compile);
}

kin_compiler *kin_compiler_of(lua_State *L, kin_lua_world *world) {
    kin_compiler *compiler = KIN_LUA_STATE(world, compile);
    if (compiler->dialect) return compiler;
    push_part_table(L, world);
    lua_createtable(L, 0, 1);
    lua_pushliteral(L, "k");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    lua_newtable(L);
    lua_rawseti(L, -2, BY_DUMP);
    lua_pop(L, 1);
    compiler->dialect = kin_dialect_of(L);
    compiler->level = compiler->dialect->best_level;
    return compiler;
}

kin_call kin_call_of(lua_State *L, const kin_lua_query *query, int function, int first_extra, int extra_count) {
    luaL_checkstack(L, KIN_CALL_SLOTS, NULL);
    return (kin_call){L, query, kin_compiler_of(L, query->world), function, first_extra, extra_count, 0};
}

const char *kin_find_obstacle(lua_State *L, const kin_lua_query *query, int function) {
    if (lua_type(L, function) != LUA_TFUNCTION || lua_iscfunction(L, function)) return "it is not a Lua function";
    if (lua_gethook(L)) return "a debug hook is set";
    if (kin_layout_of(kin_lua_core(L, query->world))->guard & KIN_GUARD_SEALED) return "types are being declared";
    return NULL;
}

typedef struct dump_buffer {
    char *bytes;
    size_t size, capacity;
} dump_buffer;

/* What does not fit is only counted. */
static int collect(lua_State *L, const void *bytes, size_t size, void *context) {
    (void)L;
    dump_buffer *buffer = context;
    if (size && buffer->size + size <= buffer->capacity) memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    return 0;
}

static bool dump_into(lua_State *L, int function, dump_buffer *buffer) {
    lua_pushvalue(L, function);
#if KIN_LUAJIT
    int status = lua_dump(L, collect, buffer);
#else
    int status = lua_dump(L, collect, buffer, 0);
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
        dialect->plain_opcodes && kin_read_bytecode(dump, &code) && code.instruction_count <= MAX_INSTRUCTIONS;
    if (!is_readable) code = (kin_bytecode){0};

    kin_prototype *prototype = lua_newuserdatauv(L, sizeof(kin_prototype) + kin_bytecode_size(&code), 1);
    kin_bytecode_place(&code, prototype + 1);
    is_readable = is_readable && kin_read_bytecode(dump, &code);
    *prototype = (kin_prototype){
        .code = code, .is_readable = is_readable, .unkept = is_readable ? kin_find_unkept_parameters(&code) : 0};

    lua_newtable(L);
    lua_pushvalue(L, -3);
    lua_rawseti(L, -2, DUMP);
    lua_setiuservalue(L, -2, 1);
}

/* With the part's table at `part`. */
static void push_prototype_by_dump(const kin_call *call, int part, int function) {
    lua_State *L = call->L;
    if (call->compiler->prototype_count >= MAX_PROTOTYPES) {
        lua_newtable(L);
        lua_rawseti(L, part, BY_DUMP);
        call->compiler->prototype_count = 0;
    }
    (void)lua_rawgeti(L, part, BY_DUMP);
    int by_dump = lua_gettop(L);
    push_dump(L, function);
    lua_pushvalue(L, -1);
    if (lua_rawget(L, by_dump) == LUA_TNIL) {
        lua_pop(L, 1);
        push_new_prototype(L, call->compiler->dialect);
        lua_pushvalue(L, -2);
        lua_pushvalue(L, -2);
        lua_rawset(L, by_dump);
        call->compiler->prototype_count++;
    }
    lua_replace(L, by_dump);
    lua_settop(L, by_dump);
}

kin_prototype *kin_push_prototype(const kin_call *call, int function) {
    lua_State *L = call->L;
    push_part_table(L, call->query->world);
    lua_pushvalue(L, function);
    (lua_rawget)(L, -2);
    kin_prototype *prototype = lua_touserdata(L, -1);
    if (!prototype) {
        lua_pop(L, 1);
        push_prototype_by_dump(call, lua_gettop(L), function);
        prototype = lua_touserdata(L, -1);
        lua_pushvalue(L, function);
        lua_pushvalue(L, -2);
        lua_rawset(L, -4);
    }
    lua_replace(L, -2);
    return prototype;
}

kin_site *kin_find_site(kin_call *call) {
    lua_State *L = call->L;
    const uint32_t shape = call->query->shape;
    kin_prototype *prototype = kin_push_prototype(call, call->function);
    call->prototype = lua_gettop(L);
    if (prototype->latest && prototype->latest->shape == shape) return prototype->latest;

    lua_getiuservalue(L, -1, 1);
    if (lua_rawgeti(L, -1, -(int)shape) == LUA_TNIL) {
        kin_site *site = lua_newuserdatauv(L, sizeof *site, 0);
        *site = (kin_site){
            .shape = shape, .unkept = prototype->unkept, .first_key = 1 + KIN_SITE_VARIANTS * prototype->site_count++};
        /* A finalizer may have made one meanwhile, which nothing uses any more. */
        lua_pushvalue(L, -1);
        lua_rawseti(L, call->prototype + 1, -(int)shape);
    }
    prototype->latest = lua_touserdata(L, -1);
    lua_settop(L, call->prototype);
    return prototype->latest;
}

static void reserve_scratch(const kin_call *call, size_t size) {
    kin_compiler *compiler = call->compiler;
    if (size <= compiler->scratch_size) return;
    push_part_table(call->L, call->query->world);
    void *scratch = lua_newuserdatauv(call->L, size, 0);
    /* A finalizer may have reserved more. */
    if (size > compiler->scratch_size) {
        lua_rawseti(call->L, -2, SCRATCH);
        compiler->scratch = memset(scratch, 0, size);
        compiler->scratch_size = size;
    } else {
        lua_pop(call->L, 1);
    }
    lua_pop(call->L, 1);
}

/* With the prototype's user value on top. */
static const kin_variant *try_variant(const kin_call *call, kin_site *site, uint32_t which) {
    lua_State *L = call->L;
    const kin_variant *variant = site->variants[which];
    if (!variant) return NULL;
    (lua_rawgeti)(L, -1, site->first_key + (int)which);
    const int kept = lua_gettop(L);
    if (kin_check_guards(call, kept, variant)) {
        site->latest = which;
        return variant;
    }
    lua_settop(L, kept - 1);
    return NULL;
}

static const kin_variant *add_variant(const kin_call *call, kin_site *site) {
    const kin_variant *variant = kin_translate(call);
    reserve_scratch(call, variant->scratch_size);
    const uint32_t which = site->translations++ % KIN_SITE_VARIANTS;
    lua_rawseti(call->L, -2, site->first_key + (int)which);
    site->variants[which] = variant;
    site->debt = TRANSLATION_COST + (int64_t)variant->effort * INSTRUCTION_COST;
    call->compiler->translations++;
    return try_variant(call, site, which);
}

const kin_variant *kin_bind(const kin_call *call, kin_site *site, bool at_any_cost) {
    const kin_variant *variant = NULL;
    lua_getiuservalue(call->L, call->prototype, 1);
    for (uint32_t i = 0; !variant && i < KIN_SITE_VARIANTS; i++)
        variant = try_variant(call, site, (site->latest + i) % KIN_SITE_VARIANTS);
    if (!variant && (site->translations < KIN_SITE_VARIANTS || site->debt <= 0 || at_any_cost))
        variant = add_variant(call, site);
    if (!variant) lua_pop(call->L, 1);
    return variant;
}
