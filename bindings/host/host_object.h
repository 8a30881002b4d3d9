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
    kin_lua_world *world;    /* NULL until the Lua world owns `core` */
    int anchor;              /* the registry's reference to the world */
    int saved;               /* and to the bytes of the latest kin_host_save */
    kin_allocator allocator; /* that of a Lua state which the host has made */
    unsigned depth;          /* the nesting depth of kin_host_call */
    kin_status status;       /* the status so far of the innermost kin_host_call */
    double next_poll;        /* when to poll the scripts' files next, on kin_clock_seconds */
    char *error;
    bool error_lost; /* there was no memory to copy the last error's message */
};

/* Runs `body` protected and leaves the stack as it was. Returns the status of the first error that was reported. */
kin_status kin_host_call(kin_host *host, kin_lua_body body, void *context);

/* Passes an error to the host's on_error, and makes the current kin_host_call fail. */
void kin_host_report(kin_host *host, kin_status status, const char *message);

/* Calls kin_host_report with a message for the Lua value at `index`, of any type. It does not raise. */
void kin_host_report_value(kin_host *host, lua_State *L, kin_status status, int index);

#endif
