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

    /* The next six callbacks may raise, and may leave values on the stack. */
    void (*open_module)(lua_State *L, int native);                           /* once in each lua_State */
    void (*open_world)(lua_State *L, kin_lua_world *world, int options);     /* `options` is always a table */
    void (*close_world)(lua_State *L, kin_lua_world *world);                 /* before the core closes; protected */
    void (*loaded)(lua_State *L, kin_lua_world *world);                      /* after a load replaces all entities */
    void (*declaring)(lua_State *L, kin_lua_world *world, const char *name); /* before Lua declares a type */
    void (*observing)(lua_State *L, kin_lua_world *world, int remover);      /* `remover`: world:observe's result */

    /*
     * Runs after scripts have run and their declarations are committed. It must not raise or allocate, and must leave
     * the stack as it was.
     */
    void (*scripts_ran)(lua_State *L, kin_lua_world *world);

    /* Runs just before the core is freed, even if open_world never ran. It must not call Lua. */
    void (*free_world)(kin_lua_world *world);

    /*
     * A worker's guest world runs these two callbacks instead of those above. free_guest runs when the worker's state
     * closes, even if open_guest never ran.
     */
    void (*open_guest)(lua_State *L, kin_lua_world *world);
    void (*free_guest)(kin_lua_world *world);

    /*
     * Copies a cdata to `ref` and returns true if it is one of the part's own refs. It may raise, and may replace the
     * ref or view at `index` by the equivalent userdata.
     */
    bool (*to_ref)(lua_State *L, int index, kin_lua_ref *ref);

    /*
     * Fast paths for spawn_many. read_array copies the array at `table` to `cells`, and fill_entities copies `ids` to
     * the new table on top. Each returns whether it did all the work, and may run a finalizer.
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

/* Pushes the part's private table in this world, which is collected with the world. */
void kin_lua_push_part_table(lua_State *L, kin_lua_world *world, kin_lua_part_id part);

/* Tells every part that a load has replaced all entities. */
void kin_lua_loaded(lua_State *L, kin_lua_world *world);

/* Calls each part's `scripts_ran`. */
void kin_lua_scripts_ran(lua_State *L, kin_lua_world *world);

/* Stores the table on top as the state's `kin.native`, and leaves it on the stack. */
void kin_lua_set_native(lua_State *L);

/* Pushes the state's `kin.native` and returns true, or pushes nil and returns false if it is not set. */
bool kin_lua_push_native(lua_State *L);

/* Stores the state's NULL-terminated array of parts, indexed by id. Call it before making any world. It may raise. */
void kin_lua_set_parts(lua_State *L, const kin_lua_part *const *parts);
const kin_lua_part *const *kin_lua_parts_of(lua_State *L);

/* Copies the NULL-terminated array `by_id` to `parts`, sorted by each part's `order`. */
void kin_lua_order_parts(const kin_lua_part *const *by_id, const kin_lua_part **parts);

#endif
