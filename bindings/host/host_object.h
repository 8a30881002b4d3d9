/* What a host is made of, and how its calls enter Lua and report errors. */
#ifndef KIN_HOST_HOST_OBJECT_H
#define KIN_HOST_HOST_OBJECT_H

#include "host/state.h"
#include "kin/host.h"
#include "lua/gateway.h"
#include "lua/world_object.h"

struct kin_host {
    kin_host_desc desc;
    lua_State *L;
    kin_world *core;
    kin_lua_world *world; /* once Lua has taken over the core */
    int anchor;           /* the registry's reference to the world */
    unsigned depth;       /* of calls into Lua */
    kin_status status;    /* of the innermost such call, so far */
    double next_look;     /* at the scripts' files, on kin_clock_seconds */
    char *error;
    bool error_lost; /* there was no memory for its text */
};

/* Runs `body` protected and leaves the stack as it was. Returns the status of the first error that was reported. */
kin_status kin_host_call(kin_host *host, kin_lua_body body, void *context);

/* Tells the host's program of an error, and makes the current kin_host_call fail. */
void kin_host_report(kin_host *host, kin_status status, const char *message);

/* The same for a Lua value of any type. It does not raise. */
void kin_host_report_value(kin_host *host, lua_State *L, kin_status status, int index);

#endif
