/* The file is an array with an event on each line. Viewers accept one that a killed process has left open. */
#include "cli/trace_file.h"

#include "kin/unstable/snapshot_host.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* Ends an event. Its microseconds are written as integers, since a script's locale may have a decimal comma. */
static void put_thread_and_time(const kin_trace_file *trace, uint32_t thread, double seconds) {
    const uint64_t nanoseconds = (uint64_t)((seconds - trace->start) * 1e9);
    fprintf(trace->file, ",\"pid\":1,\"tid\":%" PRIu32 ",\"ts\":%" PRIu64 ".%03u}", thread, nanoseconds / 1000,
            (unsigned)(nanoseconds % 1000));
}

static uint64_t begin(void *context, const kin_zone *zone) {
    static const char *const kinds[] = {"system", "job", "reload", "compile"};
    kin_trace_file *trace = context;
    char name[KIN_MAX_PATH];
    (void)snprintf(name, sizeof name, "%s", zone->name);
    kin_make_printable(name);
    kin_mutex_lock(trace->lock);
    fputs(",\n{\"name\":\"", trace->file);
    for (const char *at = name; *at; at++) {
        if (*at == '"' || *at == '\\' || (unsigned char)*at < ' ')
            fprintf(trace->file, "\\u%04x", (unsigned)*at);
        else
            fputc(*at, trace->file);
    }
    fprintf(trace->file, "\",\"cat\":\"%s\",\"ph\":\"B\"", kinds[zone->kind]);
    put_thread_and_time(trace, zone->thread, kin_clock_seconds());
    kin_mutex_unlock(trace->lock);
    return 0;
}

static void end(void *context, uint64_t token, uint32_t thread) {
    (void)token;
    kin_trace_file *trace = context;
    const double time = kin_clock_seconds();
    kin_mutex_lock(trace->lock);
    fputs(",\n{\"ph\":\"E\"", trace->file);
    put_thread_and_time(trace, thread, time);
    kin_mutex_unlock(trace->lock);
}

static bool fail(const kin_trace_file *trace) {
    fprintf(stderr, "kin: cannot write %s: %s\n", trace->path, strerror(errno));
    return false;
}

bool kin_trace_file_open(kin_trace_file *trace, const char *path, kin_world *world) {
    *trace = (kin_trace_file){path, NULL, kin_mutex_new(), kin_clock_seconds()};
    if (!trace->lock || !(trace->file = kin_file_open_to_write(path))) return fail(trace);
    fputs("[{\"name\":\"thread_name\",\"ph\":\"M\",\"pid\":1,\"tid\":0,\"args\":{\"name\":\"world\"}}", trace->file);
    return kin_world_set_profiler(world, &(kin_profiler){begin, end, trace}) == KIN_OK;
}

bool kin_trace_file_close(kin_trace_file *trace) {
    kin_mutex_free(trace->lock);
    if (!trace->file) return true;
    fputs("]\n", trace->file);
    const bool is_whole = !ferror(trace->file);
    return (fclose(trace->file) == 0 && is_whole) || fail(trace);
}
