/* Naming entities by their labels in the messages of errors. */
#ifndef KIN_LUA_LABELLED_ERRORS_H
#define KIN_LUA_LABELLED_ERRORS_H

#include "lua/forward.h"

/* The key under which a world's anchor holds the world. */
enum {
    KIN_LUA_ANCHOR_WORLD = -1
};

/*
 * Calls kin_label_message for the world that the running C function works on, which is the world of the first value on
 * its stack that has one. It needs 4 free stack slots, and never raises or allocates.
 */
void kin_lua_label_message(lua_State *L, char *message, size_t size);

#endif
