/* Temporary memory for one call. It lies on the C stack or in Lua's heap, so an error cannot leak it. */
#include "lua/scratch.h"

#include <string.h>

#include "lua/errors.h"
#include "lua/vault.h"
#include "lua/world_object.h"

enum {
    BLOCK_SIZE = 4096,
    MAX_COPIED_TEXT = 128
};

static void open_empty(lua_State *L, kin_lua_world *world, kin_lua_scratch *scratch) {
    kin_lua_core(L, world);
    scratch->L = L;
    scratch->world = world;
    scratch->entity = 0;
    scratch->to_entity = NULL;
    scratch->context = NULL;
    scratch->slot = lua_gettop(L);
    scratch->kept = 0;
    scratch->loan = 0;
    scratch->revision = world->revision;
    scratch->next = (char *)scratch->first;
    scratch->room = 0;
}

void kin_lua_scratch_open(lua_State *L, kin_lua_world *world, kin_lua_scratch *scratch) {
    lua_pushnil(L);
    open_empty(L, world, scratch);
    scratch->room = sizeof scratch->first;
}

void kin_lua_scratch_open_lasting(lua_State *L, kin_lua_world *world, kin_lua_scratch *scratch) {
    lua_newtable(L);
    lua_pushvalue(L, -1);
    kin_lua_pop_into_slot(L, world, KIN_VAULT_LASTING);
    open_empty(L, world, scratch);
}

int kin_lua_scratch_keep(kin_lua_scratch *scratch, int index) {
    lua_State *L = scratch->L;
    index = lua_absindex(L, index);
    if (lua_isnil(L, scratch->slot)) {
        lua_createtable(L, 2, 0);
        lua_replace(L, scratch->slot);
    }
    lua_pushvalue(L, index);
    lua_rawseti(L, scratch->slot, ++scratch->kept);
    kin_lua_check_revision(L, scratch->world, scratch->revision);
    return scratch->kept;
}

static void *take_block(kin_lua_scratch *scratch, size_t size) {
    void *block = lua_newuserdatauv(scratch->L, size, 0);
    kin_lua_scratch_keep(scratch, -1);
    lua_pop(scratch->L, 1);
    return block;
}

void *kin_lua_scratch_grow(kin_lua_scratch *scratch, size_t count, size_t size) {
    if (count > 1 && size > SIZE_MAX / 2 / count) kin_lua_error(scratch->L, "%s", kin_status_text(KIN_ERR_NOMEM));
    size = (count * size + 7) & ~(size_t)7;
    /*
     * A large request gets a block of exactly its size, and so do a scratch's first requests. A scratch from
     * kin_lua_scratch_open_lasting does not use `first` and is opened for each record, so a whole BLOCK_SIZE would
     * mostly be wasted.
     */
    if (size > BLOCK_SIZE / 4 || scratch->kept < 2) return take_block(scratch, size);
    char *block = take_block(scratch, BLOCK_SIZE);
    scratch->next = block + size;
    scratch->room = BLOCK_SIZE - size;
    return block;
}

kin_text kin_lua_scratch_text(kin_lua_scratch *scratch, int index) {
    size_t length;
    const char *bytes = lua_tolstring(scratch->L, index, &length);
    if (length == 0) return (kin_text){NULL, 0};
    if (length <= MAX_COPIED_TEXT && length < scratch->room)
        return (kin_text){memcpy(kin_lua_scratch_take(scratch, 1, length + 1), bytes, length + 1), length};
    kin_lua_scratch_keep(scratch, index);
    return (kin_text){bytes, length};
}
