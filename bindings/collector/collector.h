/*
 * Tells Lua's collector about the memory that worlds and arrays hold outside its heap, so that unreachable ones are
 * collected as soon as tables of that size would be. A function that takes `L` may run finalizers, unless its comment
 * says otherwise.
 */
#ifndef KIN_COLLECTOR_COLLECTOR_H
#define KIN_COLLECTOR_COLLECTOR_H

#include "lua/world_object.h"

/* Reports how far the world has grown past its largest reported size. A world of constant size reports nothing. */
void kin_collector_report_world(lua_State *L, kin_lua_world *world);

/*
 * Refills the stock of empty tables for deep copies (lua/objects.c), and reports the world's growth. Call it once for
 * each of the game's frames, outside any call into the core. It may raise, and a finalizer may close the world.
 */
void kin_collector_between_frames(lua_State *L, kin_lua_world *world);

/* Reports the world's growth on every 64th call. It suits an operation that is frequent and allocates little. */
void kin_collector_report_sampled(lua_State *L, kin_lua_world *world);

/*
 * Reports the world's growth, and runs a full collection if the world is nearing its memory_limit. Call it before
 * making a userdata, such as a command buffer, that holds some of the world's memory until it is collected.
 */
void kin_collector_before_userdata(lua_State *L, kin_lua_world *world);

/*
 * Reports that a userdata's finalizer has freed some of the world's memory (see kin_collector_before_userdata).
 * `before` is what kin_world_bytes returned before the memory was freed.
 */
void kin_collector_after_finalizer(kin_lua_world *world, size_t before);

/* Reports memory that belongs to no world. */
void kin_collector_add(lua_State *L, size_t bytes);

/* Reports that memory given to kin_collector_add has been freed. It neither allocates nor runs finalizers. */
void kin_collector_subtract(lua_State *L, size_t bytes);

#endif
