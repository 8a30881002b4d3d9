/* The command line of `kin run`. */
#ifndef KIN_CLI_RUN_OPTIONS_H
#define KIN_CLI_RUN_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct kin_run_options {
    const char *script, *load, *save, *trace;
    uint64_t frames;
    int64_t seed;
    double dt;
    double time_limit; /* negative unless it is given */
    uint32_t threads;
    uint16_t port; /* 0 unless it is given */
    bool real_time, watch, stats, interpret, skip_unknown, inspect;
} kin_run_options;

/* Parses the arguments into `options`. Returns KIN_EXIT_OK, or prints what is wrong and returns KIN_EXIT_USAGE. */
int kin_run_options_parse(int argc, char **argv, kin_run_options *options);

#endif
