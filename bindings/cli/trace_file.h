/* Writes a world's zones in Chrome's trace format, for `kin run --trace`. */
#ifndef KIN_CLI_TRACE_FILE_H
#define KIN_CLI_TRACE_FILE_H

#include "kin/profiler.h"
#include "kin/unstable/platform.h"

#include <stdio.h>

typedef struct kin_trace_file {
    const char *path;
    FILE *file;
    kin_mutex *lock;
    double start;
} kin_trace_file;

/* Starts the file, and makes it the world's profiler. It prints what is wrong, and returns false, if it cannot. */
bool kin_trace_file_open(kin_trace_file *trace, const char *path, kin_world *world);

/* Ends the file, once the world is gone. It accepts a zeroed `trace`. Returns whether all was written. */
bool kin_trace_file_close(kin_trace_file *trace);

#endif
