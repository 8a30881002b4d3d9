/* Command buffers in Lua, on the main thread and inside jobs. */
#ifndef KIN_COMMANDS_COMMAND_METHODS_H
#define KIN_COMMANDS_COMMAND_METHODS_H

#include "kin/jobs.h"
#include "lua/class.h"
#include "lua/gateway.h"
#include "lua/world_object.h"

/*
 * The userdata of a command buffer. In a worker's state it is a proxy: it owns no buffer, and `task` and `index`
 * identify one of the running job's buffers.
 */
typedef struct kin_lua_commands {
    kin_lua_world *world;
    kin_commands *commands; /* NULL for a proxy */
    kin_task *const *task;  /* for a proxy: points to the worker's pointer to its running task */
    uint32_t index;         /* for a proxy: the buffer's position among the job's buffers */
} kin_lua_commands;

extern const kin_lua_class kin_lua_commands_class;

/* The buffer that a command is recorded in. `task` is NULL on the main thread. */
typedef struct kin_lua_recorder {
    kin_lua_world *world;
    kin_commands *commands;
    kin_task *task;
} kin_lua_recorder;

/* Each function records the command that it is named for, with the Lua method's arguments from index 2 on. */
int kin_lua_record_destroy(lua_State *L, kin_lua_recorder recorder);
int kin_lua_record_add(lua_State *L, kin_lua_recorder recorder);
int kin_lua_record_set(lua_State *L, kin_lua_recorder recorder);
int kin_lua_record_remove(lua_State *L, kin_lua_recorder recorder);
int kin_lua_record_relate(lua_State *L, kin_lua_recorder recorder);
int kin_lua_record_unrelate(lua_State *L, kin_lua_recorder recorder);

/*
 * Ends a frame in which many changes were applied, such as a playback. `status` is that of the first change that
 * failed. If that was a hook's failure, the hook's error is raised. Otherwise the error for `status` is raised, even if
 * a hook failed later.
 */
void kin_lua_finish_changes(kin_lua_frame *frame, kin_status status);

#endif
