/* Events in Lua, on the main thread and inside jobs. */
#ifndef KIN_EVENTS_EVENT_METHODS_H
#define KIN_EVENTS_EVENT_METHODS_H

#include "kin/events.h"
#include "lua/class.h"
#include "lua/scratch.h"
#include "lua/world_object.h"

typedef struct kin_lua_event {
    kin_lua_world *world;
    kin_event event;
} kin_lua_event;

extern const kin_lua_class kin_lua_event_class;

typedef struct kin_lua_message {
    kin_event event;
    const void *record;
    size_t size;
    kin_lua_scratch scratch;
} kin_lua_message;

/*
 * Reads the event and the table of fields of a world:send call into `message`. The message stays valid until the caller
 * next allocates in Lua, since a finalizer could then change the world. `to_entity` is as in kin_lua_scratch, or NULL.
 */
void kin_lua_check_message(lua_State *L, kin_lua_world *world,
                           bool (*to_entity)(void *context, lua_State *L, int index, kin_entity *entity),
                           kin_lua_message *message);

/* These functions implement world:set_resource and world:resource (resource_methods.c). */
int kin_lua_set_resource(lua_State *L);
int kin_lua_resource(lua_State *L);

#endif
