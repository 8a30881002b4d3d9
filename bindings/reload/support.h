/* What lua/kin/reload/ needs from C. It finds these functions in `native.reload`. */
#ifndef KIN_RELOAD_SUPPORT_H
#define KIN_RELOAD_SUPPORT_H

#include "lua/world_object.h"

/*
 * disk_file(path) returns an object that watches a file. Its `poll()` returns the text, or false and a message, or
 * nothing if the file is certain to be unchanged since the last poll.
 */
int kin_lua_disk_file(lua_State *L);

/* same_file(a, b) returns whether two paths refer to the same file. */
int kin_lua_same_file(lua_State *L);

/*
 * find_instances(world, successors) returns an array of the tables that the world holds, at any depth, whose metatable
 * is a key of `successors`.
 */
int kin_lua_find_instances(lua_State *L);
/*
 * move_instances(array, successors, owners) replaces the metatable `old` of each table in the array by
 * `successors[old]`. If `owners[old]` is a class, the table's fields that hold that class are set to
 * `successors[class]`. It allocates nothing.
 */
int kin_lua_move_instances(lua_State *L);

/* Implements world:class (classes.c). */
int kin_lua_declare_class(lua_State *L);
/* classes(world) returns the world's own table of classes, KIN_VAULT_CLASSES. */
int kin_lua_classes(lua_State *L);

/*
 * transact(world, undo, declare) calls `declare`, and then commits all that it declared, or none of it. The function
 * that `declare` returns is called as soon as the commit cannot fail. After a failure the array `undo` is applied in
 * reverse order; each item is a function to call, or { table, its former contents } to restore. Returns whether the
 * declarations were committed, and any error.
 */
int kin_lua_transact(lua_State *L);

/*
 * Works like lua_call with LUA_MULTRET, under the world's time limit if it has one. Under a limit LuaJIT records no
 * traces, and with `flush` it also drops the existing ones.
 */
void kin_lua_call_timed(lua_State *L, kin_lua_world *world, int argument_count, bool flush);
/* timed(world, fn, ...) calls fn(...) through kin_lua_call_timed, with `flush` set while a script is being loaded. */
int kin_lua_timed(lua_State *L);

#endif
