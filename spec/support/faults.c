/* The module `spec.support.faults`: calls a function while Lua's allocator fails. */
#include "lua/compat.h"

typedef struct faults {
    lua_Alloc allocate;
    void *context;
    lua_Integer until_first; /* counts down to the first allocation that fails */
    lua_Integer left;        /* how many more will fail from then on */
    bool failed;
} faults;

static void *allocate_or_fail(void *context, void *block, size_t old_size, size_t new_size) {
    faults *self = context;
    bool grows = block ? new_size > old_size : new_size > 0;
    if (grows && --self->until_first <= 0 && self->left-- > 0) {
        self->failed = true;
        return NULL;
    }
    return self->allocate(self->context, block, old_size, new_size);
}

/*
 * faults.call(n, count, fn, ...) fails `count` allocations from the n-th on. It returns whether any did fail, and then
 * whether `fn` returned, and its error. Lua 5.4 collects and tries once more, so it takes two failures to raise there.
 */
static int call(lua_State *L) {
    static faults self; /* a long string of Lua 5.5 is freed through the allocator that it was made with */
    self = (faults){.until_first = luaL_checkinteger(L, 1), .left = luaL_checkinteger(L, 2)};
    luaL_checktype(L, 3, LUA_TFUNCTION);
    self.allocate = lua_getallocf(L, &self.context);
    lua_setallocf(L, allocate_or_fail, &self);
    int outcome = lua_pcall(L, lua_gettop(L) - 3, 0, 0);
    lua_setallocf(L, self.allocate, self.context);
    lua_pushboolean(L, self.failed);
    lua_replace(L, 1);
    lua_pushboolean(L, outcome == LUA_OK);
    lua_replace(L, 2);
    return lua_gettop(L);
}

__attribute__((visibility("default"))) int luaopen_spec_support_faults(lua_State *L);

int luaopen_spec_support_faults(lua_State *L) {
    lua_newtable(L);
    lua_pushcfunction(L, call);
    lua_setfield(L, -2, "call");
    return 1;
}
