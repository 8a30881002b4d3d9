/* Classes of userdata, and the names of C functions. */
#ifndef KIN_LUA_CLASS_H
#define KIN_LUA_CLASS_H

#include "lua/forward.h"

/* A class is identified by its address. Its metatable is made on first use, and scripts cannot reach it. */
typedef struct kin_lua_class {
    const char *name;            /* "buffer view" */
    const char *prefix;          /* what errors put before a method's name, such as "buffer:" */
    const luaL_Reg *metamethods; /* argument 1 is of this class, except in __eq and the binary operators */
    const luaL_Reg *methods;     /* the __index table, or upvalue 1 of the metamethods if __index is among them */
} kin_lua_class;

/* Pushes a zeroed userdata that keeps `world` from being collected. `world` may be NULL. */
void *kin_lua_new(lua_State *L, const kin_lua_class *of, size_t size, kin_lua_world *world);

/* Returns the userdata at `index` if it is of the class, and otherwise NULL. */
void *kin_lua_test(lua_State *L, int index, const kin_lua_class *of);

/* Returns the userdata at `index`, or raises unless it is of the class. */
void *kin_lua_check(lua_State *L, int index, const kin_lua_class *of);

/* Sets functions in the table on top. Errors raised in them start with the prefix and their name. */
void kin_lua_set_functions(lua_State *L, const char *prefix, const luaL_Reg *functions);

/* Gives the function on top the name that its errors start with. The function stays on the stack. */
void kin_lua_name_function(lua_State *L, const char *name);

/* Pushes and returns the name that kin_lua_name_function gave a function, or pushes nil and returns NULL. */
const char *kin_lua_push_function_name(lua_State *L, int index);

/* Pushes the metatable that all values of the class share. */
void kin_lua_push_metatable(lua_State *L, const kin_lua_class *of);

/* Pushes a new metatable for the class, which the caller may change. */
void kin_lua_push_new_metatable(lua_State *L, const kin_lua_class *of);

/* Returns the name of the value's class, or NULL if it has none. */
const char *kin_lua_class_name(lua_State *L, int index);

/* Finishes an __index metamethod: pushes the method that the key at index 2 names and returns 1, or raises. */
int kin_lua_index_method(lua_State *L, const kin_lua_class *of);

/* Pushes a new table whose __mode is `mode`. */
void kin_lua_push_weak_table(lua_State *L, const char *mode);

#endif
