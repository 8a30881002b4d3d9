/* `kin run`: a host whose loop does nothing but update. */
#include "cli/run_options.h"
#include "cli/subcommands.h"
#include "cli/trace_file.h"
#include "cli/web.h"
#include "kin/host.h"
#include "kin/unstable/platform.h"
#include "kin/unstable/snapshot_host.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

/* After a stall longer than this, the lost time is dropped, and not made up in a burst of frames. */
#define MAX_LAG_SECONDS 0.25
/* Sleeps are kept short, because on Windows a signal does not end one. */
#define MAX_SLEEP_SECONDS 0.1
#define PAUSED_SLEEP_SECONDS 0.005
#define WATCH_TIME_LIMIT_SECONDS 10

static volatile sig_atomic_t interrupted;

/*
 * The first signal stops the run once the current frame has ended. It also restores the default action, so that a
 * second signal kills the process if the script is stuck.
 */
static void on_signal(int number) {
    interrupted = 1;
    signal(number, SIG_DFL);
}

static void catch_signal(int number) {
#ifdef _WIN32
    signal(number, on_signal);
#else
    /* Without SA_RESTART, the signal would fail a write that the script is in the middle of. */
    sigaction(number, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
#endif
}

void kin_cli_catch_signals(void) {
    catch_signal(SIGINT);
    catch_signal(SIGTERM);
}

bool kin_cli_is_interrupted(void) {
    return interrupted;
}

typedef struct session {
    kin_run_options options;
    kin_host *host;
    kin_trace_file trace;
    bool in_frames;
} session;

static void print_on_one_line(const char *message) {
    const char *traceback = strstr(message, "\nstack traceback:");
    const char *end = traceback ? traceback : message + strlen(message);
    fputs("kin:", stderr);
    while (message < end) {
        size_t length = strcspn(message, "\r\n");
        fprintf(stderr, " %.*s", (int)length, message);
        message += length + strspn(message + length, "\r\n\t");
    }
    fputc('\n', stderr);
}

/*
 * Disables every system, so that no more of them run in a frame in which one has failed. The host's stop_on_error would
 * also stop the frame, but would give no traceback for an error that is not a string.
 */
static void disable_systems(kin_world *world) {
    kin_system_info system;
    for (size_t i = 0; kin_system_at(world, i, &system); i++)
        kin_system_enable(world, system.name, false);
}

static void on_error(void *context, const char *message) {
    const session *run = context;
    fflush(stdout);
    if (run->in_frames && run->options.watch) {
        print_on_one_line(message);
        return;
    }
    fprintf(stderr, "kin: %s\n", message);
    if (run->in_frames) disable_systems(kin_host_world(run->host));
}

static void print_warning(void *context, const char *message) {
    (void)context;
    fflush(stdout);
    fprintf(stderr, "kin: warning: %s\n", message);
}

static void print_reload(void *context, const char *path) {
    (void)context;
    fflush(stdout);
    fprintf(stderr, "kin: reloaded %s\n", path);
}

static void wait_until(double moment) {
    for (double left; !interrupted && (left = moment - kin_clock_seconds()) > 0;)
        kin_sleep(left < MAX_SLEEP_SECONDS ? left : MAX_SLEEP_SECONDS);
}

static bool run_frames(kin_host *host, const kin_run_options *options) {
    double due = kin_clock_seconds();
    for (uint64_t frame = 0; frame < options->frames && kin_host_running(host);) {
        if (options->real_time) {
            fflush(stdout);
            wait_until(due);
            double now = kin_clock_seconds();
            due = (now - due > MAX_LAG_SECONDS ? now : due) + options->dt;
        }
        if (interrupted) break;
        const uint64_t before = kin_frame(kin_host_world(host));
        if (kin_host_update(host, options->dt) != KIN_OK && !options->watch) return false;
        /* While the inspector has paused the world, no frame runs, so none counts. */
        if (!options->inspect || kin_frame(kin_host_world(host)) == before + 1)
            frame++;
        else if (!options->real_time)
            kin_sleep(PAUSED_SLEEP_SECONDS);
    }
    return true;
}

/* Checks before the run that the file can be written, because failing only at the end would lose the whole run. */
static bool can_save(const char *path) {
    kin_file_error error;
    if (kin_file_check_writable(path, &error)) return true;
    kin_make_printable(error.message);
    fflush(stdout);
    fprintf(stderr, "kin: %s\n", error.message);
    return false;
}

static bool play(session *run) {
    kin_host *host = run->host;
    const kin_run_options *options = &run->options;
    if (!kin_cli_preload_server(host) || (options->inspect && !kin_cli_serve(host, options->port, false, stderr)))
        return false;
    if (options->trace && !kin_trace_file_open(&run->trace, options->trace, kin_host_world(host))) return false;
    const kin_host_load_desc load = {.skip_unknown = options->skip_unknown};
    kin_set_seed(kin_host_world(host), options->seed);
    kin_status started = options->load ? kin_host_resume_with(host, options->script, options->load, &load)
                                       : kin_host_script(host, options->script);
    if (started != KIN_OK || (options->save && !can_save(options->save))) return false;

    run->in_frames = true;
    bool ran = run_frames(host, options);
    run->in_frames = false;
    /* After an error the world may be halfway through a frame, so it is not saved over what may be a good file. */
    if (!ran) return false;

    bool saved = !options->save || kin_host_save_file(host, options->save) == KIN_OK;
    bool reported = !options->stats || kin_host_eval(host, "io.write(require('kin.report')(world))") == KIN_OK;
    return saved && reported;
}

int kin_cli_run(int argc, char **argv) {
    session run = {0};
    if (kin_run_options_parse(argc, argv, &run.options) != KIN_EXIT_OK) return KIN_EXIT_USAGE;
    kin_cli_catch_signals();

    kin_host_desc desc = {
        .world_desc.threads = run.options.threads,
        .watch = run.options.watch,
        .interpret = run.options.interpret,
        .on_error = on_error,
        .on_reload = print_reload,
        .context = &run,
        .on_warning = print_warning,
        .time_limit = run.options.time_limit > 0 ? run.options.time_limit : 0,
        .reload_time_limit = run.options.time_limit < 0 ? WATCH_TIME_LIMIT_SECONDS : 0,
    };
    bool played = kin_host_new(&desc, &run.host) == KIN_OK && play(&run);
    bool closed = kin_host_free(run.host) == KIN_OK;
    bool traced = kin_trace_file_close(&run.trace);
    return played && closed && traced ? KIN_EXIT_OK : KIN_EXIT_FAILURE;
}
