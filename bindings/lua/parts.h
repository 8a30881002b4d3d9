/* A part is a folder of the binding that adds functions to the module and state to each world. */
#ifndef KIN_LUA_PARTS_H
#define KIN_LUA_PARTS_H

#include "kin/type.h"
#include "kin_parts.h"
#include "lua/forward.h"

/* Each NAME of the `parts` in CMakeLists.txt defines `kin_lua_part_NAME` in bindings/NAME. Every member is optional. */
typedef struct kin_lua_part {
    int order; /* lower ones open first and close last; a later part's method replaces an earlier one's */
    const luaL_Reg *functions;
    const luaL_Reg *world_methods;
    const luaL_Reg *query_methods;
    const char *const *world_options; /* further keys of kin.world{}, ending with NULL */
    const char *extension; /* a Lua module that returns function(kin, native); each `require "kin"` runs it */
    size_t state_size;     /* zeroed bytes in each world, which last as long as its userdata */

    /* These may raise, and may leave values on the stack. */
    void (*open_module)(lua_State *L, int native);                           /* once in each lua_State */
    void (*open_world)(lua_State *L, kin_lua_world *world, int options);     /* `options` is always a table */
    void (*close_world)(lua_State *L, kin_lua_world *world);                 /* before the core closes; protected */
    void (*loaded)(lua_State *L, kin_lua_world *world);                      /* see kin_lua_loaded */
    void (*declaring)(lua_State *L, kin_lua_world *world, const char *name); /* before Lua declares a type */
    void (*observing)(lua_State *L, kin_lua_world *world, int remover);      /* with what world:observe will return */

    /* After scripts have run and their declarations stand. It neither raises nor allocates, and pops what it pushes. */
    void (*scripts_ran)(lua_State *L, kin_lua_world *world);

    /* Just before the core is freed; also if open_world never ran. No Lua here. */
    void (*free_world)(kin_lua_world *world);

    /* In place of all the above, for a worker's world. The second runs as its state closes, also if the first never
     * ran. */
    void (*open_guest)(lua_State *L, kin_lua_world *world);
    void (*free_guest)(kin_lua_world *world);

    /* Recognises a cdata as the part's own ref. It may raise, and may replace a ref or view by the ordinary one. */
    bool (*to_ref)(lua_State *L, int index, kin_lua_ref *ref);

    /*
     * Faster ways through spawn_many's arrays: from the one at `table` to cells, and from ids to the new one on top.
     * They return whether they did all of it. A finalizer may run meanwhile.
     */
    bool (*read_array)(lua_State *L, kin_lua_world *world, int table, kin_scalar scalar, void *cells, size_t count);
    bool (*fill_entities)(lua_State *L, kin_lua_world *world, const kin_entity *ids, size_t count);
} kin_lua_part;

#define KIN_LUA_DECLARE_PART(name) extern const kin_lua_part kin_lua_part_##name;
KIN_LUA_PARTS(KIN_LUA_DECLARE_PART)

#define KIN_LUA_PART_ID(name) KIN_LUA_PART_##name,
typedef enum kin_lua_part_id {
    KIN_LUA_PARTS(KIN_LUA_PART_ID) KIN_LUA_PART_COUNT
} kin_lua_part_id;

/* Pushes a table that is the part's own in this world, and that dies with it. */
void kin_lua_push_part_table(lua_State *L, kin_lua_world *world, kin_lua_part_id part);

/* Tells every part that a load has replaced all entities. */
void kin_lua_loaded(lua_State *L, kin_lua_world *world);

/* Calls each part's `scripts_ran`. */
void kin_lua_scripts_ran(lua_State *L, kin_lua_world *world);

/* The first keeps the table on top as `kin.native`. The second pushes it, or else nil and returns false. */
void kin_lua_set_native(lua_State *L);
bool kin_lua_push_native(lua_State *L);

/* A state keeps the parts by id, ending with NULL. They are set before any world is made in it, which may raise. */
void kin_lua_set_parts(lua_State *L, const kin_lua_part *const *parts);
const kin_lua_part *const *kin_lua_parts_of(lua_State *L);

/* Copies the parts, sorted by `order`. */
void kin_lua_order_parts(const kin_lua_part *const *by_id, const kin_lua_part **parts);

#endif
