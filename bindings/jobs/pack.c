/*
 * Packs a job's function and arguments into a parcel (parcel.h). Each table and function becomes a node, and the nodes
 * are filled breadth first, so deep nesting needs no recursion.
 */
#include "commands/command_methods.h"
#include "events/event_methods.h"
#include "grids/grid_object.h"
#include "jobs/parcel.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/handles.h"
#include "lua/parts.h"
#include "lua/pure_functions.h"
#include "lua/world_object.h"

#include <math.h>
#include <string.h>

enum {
    UPVALUE_BITS = 8
};

static void open_buffer(lua_State *L, kin_lua_pack_buffer *memory) {
    lua_pushnil(L);
    memory->bytes = (char *)memory->first;
    memory->size = 0;
    memory->capacity = sizeof memory->first;
    memory->slot = lua_gettop(L);
}

/* Appends `size` bytes to the buffer, and returns their offset. */
static size_t append(lua_State *L, kin_lua_pack_buffer *memory, const void *bytes, size_t size) {
    size_t offset = memory->size;
    if (size > memory->capacity - offset) {
        if (size > INT32_MAX / 2 - offset) kin_lua_error(L, "a job's upvalues and arguments are too large to copy");
        memory->capacity = 2 * (offset + size);
        memory->bytes = memcpy(lua_newuserdatauv(L, memory->capacity, 0), memory->bytes, offset);
        lua_replace(L, memory->slot);
    }
    memcpy(memory->bytes + offset, bytes, size);
    memory->size += size;
    return offset;
}

const char *kin_lua_push_origin(lua_State *L, int nodes, kin_lua_origin origin) {
    if (!origin.function && !origin.index) return lua_pushfstring(L, "the option `methods`");
    if (!origin.function) return lua_pushfstring(L, "argument %d", (int)origin.index);
    (void)lua_rawgeti(L, nodes, origin.function);
    const char *name = lua_getupvalue(L, -1, (int)origin.index);
    return lua_pushfstring(L, "the upvalue '%s'", name && *name ? name : "?");
}

static void note_node(const kin_lua_packer *packer, int index, uint32_t id) {
    lua_State *L = packer->L;
    lua_pushvalue(L, index);
    lua_rawseti(L, packer->seen, (int)id);
    lua_pushvalue(L, index);
    lua_pushinteger(L, id);
    lua_rawset(L, packer->seen);
}

/*
 * Creates `packer->seen`, the map between packed values and their node ids, on first use. Many jobs have no node but
 * their function, and never need the map.
 */
void kin_lua_pack_ensure_seen(const kin_lua_packer *packer) {
    if (!lua_isnil(packer->L, packer->seen)) return;
    lua_createtable(packer->L, 4, 4);
    lua_replace(packer->L, packer->seen);
    note_node(packer, packer->function, 1);
}

/* Raises the error for a value that cannot be packed. `key` is the stack index of the value's table key, or 0. */
static _Noreturn void refuse(const kin_lua_packer *packer, int key, const char *what, const char *advice) {
    lua_State *L = packer->L;
    kin_lua_pack_ensure_seen(packer);
    lua_Debug holder;
    (void)lua_rawgeti(L, packer->seen, packer->origin.function ? packer->origin.function : 1);
    lua_getinfo(L, ">S", &holder);
    const char *origin = kin_lua_push_origin(L, packer->seen, packer->origin);
    const char *verb = key ? lua_pushfstring(L, "holds, under the key %s,", kin_lua_describe(L, key)) : "is";
    kin_lua_error(L, "job '%s': in the function at %s:%d, %s %s %s, which cannot be sent to another thread: %s",
                  packer->job, holder.short_src, holder.linedefined, origin, verb, what, advice);
}

static kin_lua_item text_item(kin_lua_packer *packer, kin_lua_item_tag tag, int index) {
    size_t length;
    const char *text = lua_tolstring(packer->L, index, &length);
    return (kin_lua_item){tag, (uint32_t)length, {.offset = append(packer->L, &packer->bytes, text, length)}};
}

/* Returns the id of the value's node, or 0 if it has none yet. */
static uint32_t find_node(const kin_lua_packer *packer, int index) {
    if (lua_isnil(packer->L, packer->seen)) return (uint32_t)lua_rawequal(packer->L, index, packer->function);
    lua_pushvalue(packer->L, index);
    (void)lua_rawget(packer->L, packer->seen);
    uint32_t id = (uint32_t)lua_tointeger(packer->L, -1);
    lua_pop(packer->L, 1);
    return id;
}

static uint32_t add_node(kin_lua_packer *packer, kin_lua_node_kind kind) {
    kin_lua_node node;
    memset(&node, 0, sizeof node);
    node.kind = kind;
    node.origin = packer->origin;
    append(packer->L, &packer->nodes, &node, sizeof node);
    return kin_lua_node_count(packer);
}

static kin_lua_item node_item(kin_lua_packer *packer, int index, kin_lua_node_kind kind) {
    uint32_t id = find_node(packer, index);
    if (!id) {
        kin_lua_pack_ensure_seen(packer);
        id = add_node(packer, kind);
        note_node(packer, index, id);
    }
    return (kin_lua_item){.tag = KIN_ITEM_NODE, .id = id};
}

kin_lua_node *kin_lua_pack_array(kin_lua_packer *packer, int index) {
    return kin_lua_node_at(packer, node_item(packer, lua_absindex(packer->L, index), KIN_NODE_ARRAY).id);
}

/* Returns the value's name in the standard library, or NULL. The name stays valid as long as the value lives. */
static const char *standard_name(const kin_lua_packer *packer, int index) {
    lua_pushvalue(packer->L, index);
    const char *name = lua_rawget(packer->L, packer->names) == LUA_TSTRING ? lua_tostring(packer->L, -1) : NULL;
    lua_pop(packer->L, 1);
    return name;
}

static bool is_random(const char *name) {
    return strncmp(name, "math.random", strlen("math.random")) == 0;
}

static kin_lua_item name_item(kin_lua_packer *packer, kin_lua_item_tag tag, const char *name) {
    size_t length = strlen(name);
    return (kin_lua_item){tag, (uint32_t)length, {.offset = append(packer->L, &packer->bytes, name, length)}};
}

static bool to_standard(kin_lua_packer *packer, int index, int key, kin_lua_item *item) {
    const char *name = standard_name(packer, index);
    if (name && is_random(name)) {
        refuse(packer, key, name,
               "results would depend on the threads, so draw the numbers beforehand, or hash the entity with a seed");
    }
    if (name) *item = name_item(packer, KIN_ITEM_STANDARD, name);
    return name != NULL;
}

static bool is_globals(lua_State *L, int index) {
#if KIN_LUAJIT
    return lua_rawequal(L, index, LUA_GLOBALSINDEX);
#else
    lua_pushglobaltable(L);
    bool same = lua_rawequal(L, index, -1);
    lua_pop(L, 1);
    return same;
#endif
}

static bool is_math_constant(lua_State *L, const char *key, int index) {
#if !KIN_LUAJIT
    if (lua_isinteger(L, index)) {
        return (strcmp(key, "maxinteger") == 0 && lua_tointeger(L, index) == LUA_MAXINTEGER) ||
               (strcmp(key, "mininteger") == 0 && lua_tointeger(L, index) == LUA_MININTEGER);
    }
#endif
    return (strcmp(key, "pi") == 0 && lua_tonumber(L, index) == 3.141592653589793) ||
           (strcmp(key, "huge") == 0 && lua_tonumber(L, index) == HUGE_VAL);
}

/* Some of LuaJIT's built-in functions are bytecode. They have no line numbers, and do not count as written in Lua. */
static bool is_written_in_lua(lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TFUNCTION || lua_iscfunction(L, index)) return false;
    lua_Debug where;
    lua_pushvalue(L, index);
    lua_getinfo(L, ">S", &where);
    return where.linedefined >= 0;
}

bool kin_lua_workers_read_same_value(const kin_lua_packer *packer, const kin_lua_table_read *read) {
    lua_State *L = packer->L;
    if (!read->is_global && find_node(packer, read->table)) return true;
    const char *library = read->is_global || is_globals(L, read->table) ? "" : standard_name(packer, read->table);
    if (!library || !read->key) return false;
    const char *key = lua_tostring(L, read->key);
    if (lua_type(L, read->value) == LUA_TNUMBER)
        return strcmp(library, "math") == 0 && is_math_constant(L, key, read->value);

    const char *name = standard_name(packer, read->value);
    size_t length = strlen(library);
    if (!name || is_random(name) || is_written_in_lua(L, read->value)) return false;
    if (length == 0) return strcmp(name, key) == 0;
    if (!KIN_LUAJIT && strcmp(key, "atan2") == 0) key = "atan"; /* the sandbox makes atan2 an alias of atan */
    return strncmp(name, library, length) == 0 && name[length] == '.' && strcmp(name + length + 1, key) == 0;
}

/* Recognizes the kin module by its functions, because each `require "kin"` may make a new table of them. */
static bool is_kin_module(lua_State *L, int index) {
    int top = lua_gettop(L), functions = top + 3;
    lua_pushliteral(L, "array");
    bool found = lua_rawget(L, index) == LUA_TFUNCTION && lua_tocfunction(L, -1) == kin_lua_new_shared_array;
    if (found) {
        kin_lua_push_native(L);
        (void)lua_getfield(L, -1, "kin");
        for (lua_pushnil(L); found && lua_next(L, functions); lua_pop(L, 2)) {
            lua_pushvalue(L, -2);
            found = lua_rawget(L, index) != LUA_TNIL;
        }
    }
    lua_settop(L, top);
    return found;
}

static kin_lua_item table_item(kin_lua_packer *packer, int index, int key) {
    lua_State *L = packer->L;
    kin_lua_item item = {.tag = KIN_ITEM_GLOBALS};
    if (is_globals(L, index) || to_standard(packer, index, key, &item)) return item;
    if (is_kin_module(L, index)) return name_item(packer, KIN_ITEM_STANDARD, "kin");
    if (lua_getmetatable(L, index))
        refuse(packer, key, "a table with a metatable", "pass the plain data that it needs");
    return node_item(packer, index, KIN_NODE_TABLE);
}

static void check_owner(const kin_lua_packer *packer, const kin_lua_world *owner, int index, int key) {
    if (owner == packer->world) return;
    const char *what = lua_pushfstring(packer->L, "%s of another world", kin_lua_describe(packer->L, index));
    refuse(packer, key, what, "a job works on one world");
}

static kin_lua_item other_item(kin_lua_packer *packer, int index, int key) {
    lua_State *L = packer->L;
    const kin_lua_handle *handle = kin_lua_test_handle(L, index);
    if (handle) {
        check_owner(packer, handle->world, index, key);
        if (!handle->field) return (kin_lua_item){.tag = KIN_ITEM_TYPE, .id = handle->type};
        return (kin_lua_item){.tag = KIN_ITEM_FIELD, .id = kin_lua_check_handle(L, packer->world, index)->field};
    }
    const kin_lua_world *world = kin_lua_test_world(L, index);
    if (world) {
        if (world != packer->world) refuse(packer, key, "another world", "a job works on one world");
        return (kin_lua_item){.tag = KIN_ITEM_WORLD};
    }
    const kin_lua_event *event = kin_lua_test(L, index, &kin_lua_event_class);
    if (event) {
        check_owner(packer, event->world, index, key);
        return (kin_lua_item){.tag = KIN_ITEM_EVENT, .id = event->event};
    }
    const kin_lua_commands *commands = kin_lua_test(L, index, &kin_lua_commands_class);
    if (commands) {
        check_owner(packer, commands->world, index, key);
        return node_item(packer, index, KIN_NODE_COMMANDS);
    }
    const kin_lua_grid *grid = kin_lua_test(L, index, &kin_lua_grid_class);
    if (grid) {
        check_owner(packer, grid->world, index, key);
        const kin_lua_item item = node_item(packer, index, KIN_NODE_GRID);
        kin_lua_node_at(packer, item.id)->as.grid = grid->core;
        return item;
    }
    if (kin_lua_test(L, index, &kin_lua_shared_array_class)) return node_item(packer, index, KIN_NODE_ARRAY);
    refuse(packer, key, kin_lua_describe(L, index), "pass the plain data that it needs, or look it up in the job");
}

static kin_lua_item number_item(lua_State *L, int index) {
#if !KIN_LUAJIT
    if (lua_isinteger(L, index)) return (kin_lua_item){KIN_ITEM_INTEGER, 0, {.integer = lua_tointeger(L, index)}};
#endif
    return (kin_lua_item){KIN_ITEM_FLOAT, 0, {.number = lua_tonumber(L, index)}};
}

/*
 * Packs a C function. One from the standard library is sent by name. One of kin's that is found in a table, or in an
 * upvalue of a function other than the job's own, is replaced by a function that raises when called. So a job can use a
 * table such as kin.transform if it calls only the Lua functions in it. Any other C function is refused.
 */
static kin_lua_item c_function_item(kin_lua_packer *packer, int index, int key) {
    kin_lua_item item;
    if (to_standard(packer, index, key, &item)) return item;
    bool is_indirect = key || packer->origin.function > 1;
    if (!is_indirect || !kin_lua_push_function_name(packer->L, index))
        refuse(packer, key, "a C function", "call it on the main thread, and pass its result in `args`");
    item = text_item(packer, KIN_ITEM_STUB, -1);
    lua_pop(packer->L, 1);
    return item;
}

/*
 * Packs a Lua function. The `require` of a reloadable script is one, but packing its upvalues would copy kin's script
 * loader, so it is replaced by a function that raises when called.
 */
static kin_lua_item lua_function_item(kin_lua_packer *packer, int index) {
    const char *name = standard_name(packer, index);
    if (name && strcmp(name, "require") == 0) return name_item(packer, KIN_ITEM_STUB, name);
    return node_item(packer, index, KIN_NODE_FUNCTION);
}

static kin_lua_item function_item(kin_lua_packer *packer, int index, int key) {
    const kin_pure_function *pure = kin_lua_to_pure(packer->L, index);
    if (pure) return (kin_lua_item){KIN_ITEM_PURE, 0, {.pure = pure}};
    return lua_iscfunction(packer->L, index) ? c_function_item(packer, index, key) : lua_function_item(packer, index);
}

static kin_lua_item to_item(kin_lua_packer *packer, int index, int key) {
    lua_State *L = packer->L;
    switch (lua_type(L, index)) {
    case LUA_TNIL: return (kin_lua_item){.tag = KIN_ITEM_NIL};
    case LUA_TBOOLEAN: return (kin_lua_item){.tag = KIN_ITEM_BOOLEAN, .id = (uint32_t)lua_toboolean(L, index)};
    case LUA_TNUMBER: return number_item(L, index);
    case LUA_TSTRING: return text_item(packer, KIN_ITEM_STRING, index);
    case LUA_TTABLE: return table_item(packer, index, key);
    case LUA_TFUNCTION: return function_item(packer, index, key);
    default: return other_item(packer, index, key);
    }
}

static void add_item(kin_lua_packer *packer, kin_lua_item item) {
    append(packer->L, &packer->items, &item, sizeof item);
}

static void fill_table(kin_lua_packer *packer, uint32_t id, int table) {
    lua_State *L = packer->L;
    packer->origin = kin_lua_node_at(packer, id)->origin;
    kin_lua_node_at(packer, id)->as.array_length = lua_rawlen(L, table);
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        add_item(packer, to_item(packer, table + 1, table + 1));
        add_item(packer, to_item(packer, table + 2, table + 1));
    }
}

static void add_code(kin_lua_packer *packer, uint32_t id, int function) {
    lua_State *L = packer->L;
    lua_pushvalue(L, function);
    if (lua_rawget(L, packer->codes) == LUA_TNIL) {
        lua_pushvalue(L, function);
        kin_lua_push_code(L, function);
        lua_copy(L, -1, function + 1);
        lua_rawset(L, packer->codes);
    }
    const kin_lua_code *code = lua_touserdata(L, -1);
    size_t offset = append(L, &packer->bytes, code->bytes, code->size);
    kin_lua_node_at(packer, id)->as.code.offset = offset;
    kin_lua_node_at(packer, id)->as.code.size = code->size;
    packer->shape = kin_lua_hash_combine(packer->shape, code->hash);
    lua_pop(L, 1);
}

static void note_upvalue(const kin_lua_packer *packer, int function, uint32_t ordinal, int index) {
    kin_lua_push_integer(packer->L, (int64_t)ordinal << UPVALUE_BITS | index);
    lua_rawsetp(packer->L, packer->seen, lua_upvalueid(packer->L, function, index));
}

/*
 * If an earlier function shares the upvalue, adds an item that refers to it and returns true. Otherwise records this
 * function as the upvalue's first holder.
 */
static bool join_upvalue(kin_lua_packer *packer, int function, uint32_t ordinal, int index) {
    lua_State *L = packer->L;
    if (lua_rawgetp(L, packer->seen, lua_upvalueid(L, function, index)) == LUA_TNIL) {
        note_upvalue(packer, function, ordinal, index);
        return false;
    }
    int64_t holder = (int64_t)lua_tonumber(L, -1);
    add_item(packer, (kin_lua_item){KIN_ITEM_JOINED,
                                    (uint32_t)(holder >> UPVALUE_BITS),
                                    {.integer = holder & ((1 << UPVALUE_BITS) - 1)}});
    packer->shape = kin_lua_hash_combine(kin_lua_hash_combine(packer->shape, (uint64_t)holder), (uint64_t)index);
    return true;
}

/*
 * Packs the code and upvalues of the function that is node `id`. `ordinal` is its position among the parcel's
 * functions, from 1. Shared upvalues are recorded by ordinal and not by node id, so that the hash `packer->shape` does
 * not depend on how many tables the parcel holds.
 */
static void fill_function(kin_lua_packer *packer, uint32_t id, uint32_t ordinal, int function) {
    lua_State *L = packer->L;
    add_code(packer, id, function);
    /* The first function's upvalues are recorded only when a second function appears that could share them. */
    for (size_t i = 1; ordinal == 2 && i <= kin_lua_node_at(packer, 1)->item_count; i++)
        note_upvalue(packer, packer->function, 1, (int)i);
    const char *name;
    for (int i = 1; (name = lua_getupvalue(L, function, i)) != NULL; i++, lua_settop(L, function)) {
        packer->origin = (kin_lua_origin){id, (uint32_t)i};
        if (ordinal > 1 && join_upvalue(packer, function, ordinal, i)) continue;
        bool is_environment = strcmp(name, "_ENV") == 0 && !KIN_LUAJIT;
        add_item(packer, is_environment ? (kin_lua_item){.tag = KIN_ITEM_GLOBALS} : to_item(packer, function + 1, 0));
    }
}

/* Fills the nodes from `first` on, including those that this adds. */
static void fill_nodes(kin_lua_packer *packer, uint32_t first) {
    lua_State *L = packer->L;
    int value = lua_gettop(L) + 1;
    for (uint32_t id = first; id <= kin_lua_node_count(packer); id++, lua_settop(L, value - 1)) {
        size_t first_item = packer->items.size / sizeof(kin_lua_item);
        if (id == 1)
            lua_pushvalue(L, packer->function);
        else
            (void)lua_rawgeti(L, packer->seen, id);
        if (kin_lua_node_at(packer, id)->kind == KIN_NODE_TABLE) fill_table(packer, id, value);
        if (kin_lua_node_at(packer, id)->kind == KIN_NODE_FUNCTION)
            fill_function(packer, id, ++packer->function_count, value);
        kin_lua_node_at(packer, id)->first_item = first_item;
        kin_lua_node_at(packer, id)->item_count = packer->items.size / sizeof(kin_lua_item) - first_item;
    }
}

void kin_lua_pack(kin_lua_packer *packer, int function, int first, int count) {
    lua_State *L = packer->L;
    luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
    packer->function = function;
    lua_pushnil(L);
    packer->seen = lua_gettop(L);
    kin_lua_push_shared(L, KIN_SHARED_NAMES);
    packer->names = lua_gettop(L);
    kin_lua_push_shared(L, KIN_SHARED_CODE);
    packer->codes = lua_gettop(L);
    open_buffer(L, &packer->nodes);
    open_buffer(L, &packer->items);
    open_buffer(L, &packer->bytes);
    packer->shape = 0;
    packer->function_count = 0;
    packer->origin = (kin_lua_origin){0};

    add_node(packer, KIN_NODE_FUNCTION);
    for (int i = 0; i < count; i++) {
        packer->origin.index = (uint32_t)i + 1;
        add_item(packer, to_item(packer, first + i, 0));
    }
    fill_nodes(packer, 1);
}

uint32_t kin_lua_pack_table(kin_lua_packer *packer, int index) {
    packer->origin = (kin_lua_origin){0};
    uint32_t id = node_item(packer, index, KIN_NODE_TABLE).id;
    fill_nodes(packer, id);
    return id;
}
