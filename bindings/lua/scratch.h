/* A scratch is temporary memory for the values that one call parses. */
#ifndef KIN_LUA_SCRATCH_H
#define KIN_LUA_SCRATCH_H

#include "lua/world_object.h"

/*
 * A scratch needs no closing. Its functions raise if a finalizer closes the world or declares a type again, so the
 * core's descriptions of types stay valid across them.
 */
typedef struct kin_lua_scratch {
    lua_State *L;
    kin_lua_world *world;
    kin_entity entity; /* named in errors, unless 0 */
    /* This optional callback converts other values, such as placeholders, where an entity is expected. */
    bool (*to_entity)(void *context, lua_State *L, int index, kin_entity *entity);
    void *context;
    int slot; /* the stack index of the table of kept values, which is nil until it is needed */
    int kept;
    uint32_t loan;
    uint32_t revision;
    char *next;
    size_t room;
    uint64_t first[128];
} kin_lua_scratch;

/*
 * Opens a scratch and pushes one value, which must stay at its index while the scratch is used. Call lua_settop first,
 * so that the value is not mistaken for a missing argument.
 */
void kin_lua_scratch_open(lua_State *L, kin_lua_world *world, kin_lua_scratch *scratch);

/*
 * Opens a scratch whose contents last until the next call of this function. It suits a callback whose results the core
 * reads after the callback has returned.
 */
void kin_lua_scratch_open_lasting(lua_State *L, kin_lua_world *world, kin_lua_scratch *scratch);

void *kin_lua_scratch_grow(kin_lua_scratch *scratch, size_t count, size_t size);

/* Returns uninitialised memory for `count` items of `size` bytes, aligned to 8 bytes. */
static inline void *kin_lua_scratch_take(kin_lua_scratch *scratch, size_t count, size_t size) {
    if (count > UINT16_MAX || size > UINT16_MAX || count * size > scratch->room)
        return kin_lua_scratch_grow(scratch, count, size);
    size = (count * size + 7) & ~(size_t)7;
    scratch->next += size;
    scratch->room -= size;
    return scratch->next - size;
}

/* Keeps the value at `index` alive as long as the scratch, and returns its key in the scratch's table. */
int kin_lua_scratch_keep(kin_lua_scratch *scratch, int index);

/* Returns the text of the string at `index`, which stays valid as long as the scratch. */
kin_text kin_lua_scratch_text(kin_lua_scratch *scratch, int index);

#endif
