/* Memory for what one call parses. */
#ifndef KIN_LUA_SCRATCH_H
#define KIN_LUA_SCRATCH_H

#include "lua/world_object.h"

/*
 * Holds what one call has parsed, and needs no closing. Its functions raise if a finalizer closes the world or declares
 * a type meanwhile, so the core's descriptions of types stay valid across them.
 */
typedef struct kin_lua_scratch {
    lua_State *L;
    kin_lua_world *world;
    kin_entity entity; /* named in errors, unless 0 */
    /* Optional: takes what is not an entity where one is wanted, such as a placeholder. */
    bool (*to_entity)(void *context, lua_State *L, int index, kin_entity *entity);
    void *context;
    int slot; /* where its table of Lua values is, once it needs one */
    int kept;
    uint32_t loan;
    uint32_t revision;
    char *next;
    size_t room;
    uint64_t first[128];
} kin_lua_scratch;

/* Pushes one value, which must stay at its index for as long as the scratch is used. Call lua_settop first. */
void kin_lua_scratch_open(lua_State *L, kin_lua_world *world, kin_lua_scratch *scratch);

/* For a callback whose results the core reads after it has returned: they last until the next such scratch. */
void kin_lua_scratch_open_lasting(lua_State *L, kin_lua_world *world, kin_lua_scratch *scratch);

void *kin_lua_scratch_grow(kin_lua_scratch *scratch, size_t count, size_t size);

/* Uninitialised memory for `count` things of `size` bytes, rounded up and aligned to 8. */
static inline void *kin_lua_scratch_take(kin_lua_scratch *scratch, size_t count, size_t size) {
    if (count > UINT16_MAX || size > UINT16_MAX || count * size > scratch->room)
        return kin_lua_scratch_grow(scratch, count, size);
    size = (count * size + 7) & ~(size_t)7;
    scratch->next += size;
    scratch->room -= size;
    return scratch->next - size;
}

/* Keeps the value at `index` alive with the scratch, and returns its number there. */
int kin_lua_scratch_keep(kin_lua_scratch *scratch, int index);

/* The string at `index`, which lasts as long as the scratch. */
kin_text kin_lua_scratch_text(kin_lua_scratch *scratch, int index);

#endif
