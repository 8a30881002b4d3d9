/*
 * Packs the methods of a job's types. They are copied as upvalues are, but most jobs call none. So if they cannot be
 * sent, the job is not refused: the attempt is undone, and the job gets the reason to raise if it asks for a method.
 */
#include "jobs/parcel.h"

enum {
    SLOT_COUNT = 7,
    METHODS = SLOT_COUNT + 1,
    PACKER
};

/* The members of a packer that are stack indices. A protected call has a stack of its own, to which they must move. */
typedef struct slots {
    int *members[SLOT_COUNT];
    int outer[SLOT_COUNT];
} slots;

/* Takes the packer's stack values, the table of methods and the packer. Returns those values and the table's node. */
static int pack_protected(lua_State *L) {
    luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
    uint32_t id = kin_lua_pack_table(lua_touserdata(L, PACKER), METHODS);
    lua_settop(L, SLOT_COUNT);
    lua_pushinteger(L, (lua_Integer)id);
    return SLOT_COUNT + 1;
}

/* Returns the node of the table at `methods`, or 0 with the error on top of the stack. */
static uint32_t try_packing(kin_lua_packer *packer, int methods) {
    lua_State *L = packer->L;
    slots moved = {.members = {&packer->function, &packer->seen, &packer->names, &packer->codes, &packer->nodes.slot,
                               &packer->items.slot, &packer->bytes.slot}};
    lua_pushcfunction(L, pack_protected);
    for (int i = 0; i < SLOT_COUNT; i++) {
        moved.outer[i] = *moved.members[i];
        *moved.members[i] = i + 1;
        lua_pushvalue(L, moved.outer[i]);
    }
    lua_pushvalue(L, methods);
    lua_pushlightuserdata(L, packer);
    int outcome = lua_pcall(L, PACKER, SLOT_COUNT + 1, 0);
    for (int i = 0; i < SLOT_COUNT; i++)
        *moved.members[i] = moved.outer[i];
    if (outcome != LUA_OK && (outcome != LUA_ERRRUN || lua_type(L, -1) != LUA_TSTRING)) lua_error(L);
    if (outcome != LUA_OK) return 0;
    uint32_t id = (uint32_t)lua_tointeger(L, -1);
    lua_pop(L, 1);
    for (int i = SLOT_COUNT; i-- > 0;)
        lua_replace(L, moved.outer[i]);
    return id;
}

/* How full one of a packer's buffers was, and where its bytes lay. */
typedef struct mark {
    char *bytes;
    size_t size;
    size_t capacity;
} mark;

/* Removes the nodes after the first `count` from `packer->seen`. */
static void forget_nodes(const kin_lua_packer *packer, uint32_t count) {
    lua_State *L = packer->L;
    for (int id = (int)count + 1; lua_rawgeti(L, packer->seen, id) != LUA_TNIL; id++) {
        lua_pushnil(L);
        lua_rawset(L, packer->seen);
        lua_pushnil(L);
        lua_rawseti(L, packer->seen, id);
    }
    lua_pop(L, 1);
}

uint32_t kin_lua_pack_methods(kin_lua_packer *packer) {
    lua_State *L = packer->L;
    int methods = lua_gettop(L);
    luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
    kin_lua_pack_ensure_seen(packer);
    kin_lua_pack_buffer *buffers[] = {&packer->nodes, &packer->items, &packer->bytes};
    mark marks[3];
    for (int i = 0; i < 3; i++)
        marks[i] = (mark){buffers[i]->bytes, buffers[i]->size, buffers[i]->capacity};
    uint64_t shape = packer->shape;
    uint32_t id = try_packing(packer, methods);
    if (id) return id;

    for (int i = 0; i < 3; i++) {
        buffers[i]->bytes = marks[i].bytes;
        buffers[i]->size = marks[i].size;
        buffers[i]->capacity = marks[i].capacity;
    }
    packer->shape = shape;
    forget_nodes(packer, kin_lua_node_count(packer));
    int reason = lua_gettop(L);
    for (lua_pushnil(L); lua_next(L, methods);) {
        lua_pop(L, 1);
        lua_pushvalue(L, -1);
        lua_pushvalue(L, reason);
        lua_rawset(L, methods);
    }
    return kin_lua_pack_table(packer, methods);
}
