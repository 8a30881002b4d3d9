/* Classes of userdata, and the names of C functions. */
#ifndef KIN_LUA_CLASS_H
#define KIN_LUA_CLASS_H

#include "lua/forward.h"

/* A class is known by its address. Its metatable is made on first use, and scripts cannot reach it. */
typedef struct kin_lua_class {
    const char *name;            /* "buffer view" */
    const char *prefix;          /* of its methods' names in errors: "buffer:" */
    const luaL_Reg *metamethods; /* they can trust their first argument, except for __eq and the binary operators */
    const luaL_Reg *methods;     /* the __index table, or upvalue 1 of the metamethods if __index is among them */
} kin_lua_class;

/* Pushes a zeroed userdata that keeps `world` from being collected. `world` may be NULL. */
void *kin_lua_new(lua_State *L, const kin_lua_class *of, size_t size, kin_lua_world *world);

/* NULL, or an error, unless the value is of the class. */
void *kin_lua_test(lua_State *L, int index, const kin_lua_class *of);
void *kin_lua_check(lua_State *L, int index, const kin_lua_class *of);

/* Sets functions in the table on top. Errors raised in them start with the prefix and their name. */
void kin_lua_set_functions(lua_State *L, const char *prefix, const luaL_Reg *functions);

/* The same for the function on top, which stays there. */
void kin_lua_name_function(lua_State *L, const char *name);

/* Pushes and returns the name that a function was given so; nil and NULL if it has none. */
const char *kin_lua_push_function_name(lua_State *L, int index);

/* Pushes the class's metatable, or a new one for it. */
void kin_lua_push_metatable(lua_State *L, const kin_lua_class *of);
void kin_lua_push_new_metatable(lua_State *L, const kin_lua_class *of);

/* The class's name, if the value has one. */
const char *kin_lua_class_name(lua_State *L, int index);

/* The end of an __index metamethod: returns the method that the key at index 2 names, or raises. */
int kin_lua_index_method(lua_State *L, const kin_lua_class *of);

/* `mode` is a __mode. */
void kin_lua_push_weak_table(lua_State *L, const char *mode);

#endif
