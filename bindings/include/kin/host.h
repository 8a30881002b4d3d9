/*
 * Runs kin's scripts inside a C or C++ program. No call here exits, aborts, prints, or lets a Lua error jump through
 * its caller. A host is used by one thread at a time.
 */
#ifndef KIN_HOST_H
#define KIN_HOST_H

#include "kin/kin.h"

struct lua_State;

/* One world, its scripts, and the Lua state that they run in. */
typedef struct kin_host kin_host;

/* The options of a host. Every member is optional. */
typedef struct kin_host_desc {
    /* A Lua state with the standard libraries open. The caller still owns it, and closes it after kin_host_free. */
    struct lua_State *lua;

    /* A world that holds no objects yet. The host takes it over and frees it, even if kin_host_new fails. */
    kin_world *world;
    kin_world_desc world_desc; /* describes the world to create if `world` is NULL */

    bool watch;            /* kin_host_update first reloads the scripts that have changed */
    double watch_interval; /* the minimum seconds between two checks of the files; default: 0.1 */

    /*
     * By default a failed system pauses until it is declared again. If this is set, its error ends the frame instead.
     */
    bool stop_on_error;
    bool interpret; /* turns off the fast paths of `each`, as `compile = false` does */

    /* on_error receives every error. A string passed to any of these callbacks is valid until that callback returns. */
    void (*on_error)(void *context, const char *message);
    void (*on_reload)(void *context, const char *path);

    /*
     * Supplies scripts and modules in place of the file system, or returns false for a missing file. kin copies `text`.
     */
    bool (*read)(void *context, const char *path, kin_text *text);

    void *context;

    /* Is called once for each thing that is allowed, but is probably a mistake. */
    void (*on_warning)(void *context, const char *message);

    /* The seconds after which a script's body, a `once` block, a system or a job is stopped; default: no limit. */
    double time_limit;
    double reload_time_limit; /* if above 0, it takes the place of time_limit from the first reload on */
} kin_host_desc;

/* Creates a host. `desc` may be NULL. After a failure `*host` is NULL, and on_error has received the reason. */
KIN_API kin_status kin_host_new(const kin_host_desc *desc, kin_host **host);

/*
 * Closes the world, which runs its hooks, and frees everything, even if a hook fails. `host` may be NULL. Inside one of
 * the host's or the world's callbacks it does nothing and returns KIN_ERR_BUSY.
 */
KIN_API kin_status kin_host_free(kin_host *host);

/*
 * The calls from here to kin_host_eval return KIN_ERR_SCRIPT, or KIN_ERR_NOMEM, if any error arose while they ran. The
 * host and its world stay usable.
 */

/* Runs a script, and watches it from then on, even if it fails. */
KIN_API kin_status kin_host_script(kin_host *host, const char *path);

/* Runs a script like kin_host_script, but loads a saved world after its declarations and before its `once` blocks. */
KIN_API kin_status kin_host_resume(kin_host *host, const char *path, const char *save_path);

/* The options of a whole-world load, as in kin_load_desc. */
typedef struct kin_host_load_desc {
    bool skip_unknown;
    bool enabled;
    const kin_type *keep;
    size_t keep_count;
} kin_host_load_desc;

/* Works like kin_host_resume, with options for the load. `desc` may be NULL. */
KIN_API kin_status kin_host_resume_with(kin_host *host, const char *path, const char *save_path,
                                        const kin_host_load_desc *desc);

/* Runs one frame, as kin_update does. The frame runs even if the reload before it fails. */
KIN_API kin_status kin_host_update(kin_host *host, double dt);

/* Runs one phase, such as a "draw" phase that the host defines. */
KIN_API kin_status kin_host_run(kin_host *host, const char *phase, double dt);

/* Reruns the scripts that have changed. `count` receives their number, and may be NULL. */
KIN_API kin_status kin_host_reload(kin_host *host, size_t *count);

/* These functions save or load the whole world, including its Lua values, which the core's snapshot calls cannot do. */
KIN_API kin_status kin_host_save_file(kin_host *host, const char *path);
KIN_API kin_status kin_host_load_file(kin_host *host, const char *path);
KIN_API kin_status kin_host_load_file_with(kin_host *host, const char *path, const kin_host_load_desc *desc);

/* Saves the whole world in memory. The host owns the bytes, until its next kin_host_save succeeds or it is freed. */
KIN_API kin_status kin_host_save(kin_host *host, const void **bytes, size_t *size);

/* These do what kin_host_load_file_with and kin_host_resume_with do, with a snapshot in memory. */
KIN_API kin_status kin_host_load(kin_host *host, const void *bytes, size_t size, const kin_host_load_desc *desc);
KIN_API kin_status kin_host_resume_from(kin_host *host, const char *path, const void *bytes, size_t size,
                                        const kin_host_load_desc *desc);

#define KIN_MAX_PURE_ARGUMENTS 6

/*
 * A pure function takes numbers and returns one. While a walk or a job lasts, its result depends only on its arguments.
 * It has no effects and does not call kin or Lua. kin may call it on several threads at once, in any order, more or
 * less often than a script does, and with any values, NaN included.
 */
typedef struct kin_pure_desc {
    const char *module; /* scripts find it as `require(module)[name]` */
    const char *name;
    double (*function)(void *context, const double *arguments);
    void *context; /* must stay valid while the Lua state can call the function */
    uint32_t argument_count;
} kin_pure_desc;

/* Gives scripts a pure function, which they can call on the compiled tiers and in jobs. */
KIN_API kin_status kin_host_declare_pure(kin_host *host, const kin_pure_desc *desc);

/* Runs Lua source text, in which `world` is the host's world. */
KIN_API kin_status kin_host_eval(kin_host *host, const char *source);

/* Sets the time limit, or removes it for 0. This replaces both limits of kin_host_desc. */
KIN_API kin_status kin_host_set_time_limit(kin_host *host, double seconds);

/* Returns the first error of the last call that failed, or "". The text is valid until another call fails. */
KIN_API const char *kin_host_error(const kin_host *host);

/* Returns true until a script or a system has asked to quit. */
KIN_API bool kin_host_running(const kin_host *host);

/*
 * Returns the host's world, for use with the rest of kin's C API. The pointer is valid as long as the host, and scripts
 * cannot close the world. Its objects are Lua values: C may store a kin_object that it has read from this world, and
 * storing any other gives KIN_ERR_ARGUMENT. So keep your own handles in i64 fields. kin_world_set_object_ops does
 * nothing to this world.
 */
KIN_API kin_world *kin_host_world(const kin_host *host);

/* Returns the Lua state that the scripts run in. */
KIN_API struct lua_State *kin_host_lua(const kin_host *host);

/* Pushes the world onto the stack of `lua`, the host's state or a coroutine of it, which must have room for it. */
KIN_API void kin_host_push_world(const kin_host *host, struct lua_State *lua);

/* Makes `require "kin"` work in a state, with no files and no search paths. kin_host_new does this by itself. */
KIN_API kin_status kin_host_preload(struct lua_State *lua);

#endif
