/*
 * Tells Lua's collector of the memory that worlds and arrays hold outside its heap, so that dropped ones are found as
 * soon as tables of that size would be. A function that takes `L` may run finalizers, unless it says otherwise.
 */
#ifndef KIN_COLLECTOR_COLLECTOR_H
#define KIN_COLLECTOR_COLLECTOR_H

#include "lua/world_object.h"

/* Reports how far the world has grown past its largest size so far. A steady world reports nothing. */
void kin_collector_report_world(lua_State *L, kin_lua_world *world);

/* Call it once a frame, outside the core. It may raise, and a finalizer may close the world. */
void kin_collector_between_frames(lua_State *L, kin_lua_world *world);

/* Reports the world once in many calls, for an operation that is frequent and adds little. */
void kin_collector_report_often(lua_State *L, kin_lua_world *world);

/* Call it before making an object that holds some of the world's memory until it is collected. */
void kin_collector_before_holder(lua_State *L, kin_lua_world *world);

/* For the finalizer of such an object: the world had `before` bytes until it gave its share back. */
void kin_collector_after_finalizer(kin_lua_world *world, size_t before);

/* Report memory that belongs to no world. Taking it back neither allocates nor runs finalizers. */
void kin_collector_add(lua_State *L, size_t bytes);
void kin_collector_take_back(lua_State *L, size_t bytes);

#endif
