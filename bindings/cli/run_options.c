/* Reads the command line of `kin run`. */
#include "cli/run_options.h"

#include "cli/subcommands.h"
#include "cli/web.h"
#include "kin/jobs.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool kin_cli_take_option(char **argv, int *at, const char *name, const char **value) {
    const char *argument = argv[*at];
    const size_t length = strlen(name);
    if (strncmp(argument, name, length) != 0 || (argument[length] && argument[length] != '=')) return false;
    *value = argument[length] ? argument + length + 1 : argv[*at + 1] ? argv[++*at] : "";
    return true;
}

bool kin_cli_parse_count(const char *text, uint64_t *count) {
    char *end;
    errno = 0;
    *count = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && *end == '\0' && errno == 0;
}

static bool parse_frames(const char *text, kin_run_options *options) {
    options->real_time = false;
    return kin_cli_parse_count(text, &options->frames);
}

static bool parse_threads(const char *text, kin_run_options *options) {
    uint64_t count;
    if (!kin_cli_parse_count(text, &count) || count < 1 || count > KIN_MAX_THREADS) return false;
    options->threads = (uint32_t)count;
    return true;
}

static bool parse_seed(const char *text, kin_run_options *options) {
    char *end;
    errno = 0;
    options->seed = strtoll(text, &end, 10);
    return isdigit((unsigned char)text[*text == '-']) && *end == '\0' && errno == 0;
}

static bool parse_dt(const char *text, kin_run_options *options) {
    char *end;
    options->dt = strtod(text, &end);
    if (*end == '/') options->dt /= strtod(end + 1, &end);
    return *end == '\0' && isfinite(options->dt) && options->dt > 0;
}

static bool parse_time_limit(const char *text, kin_run_options *options) {
    char *end;
    options->time_limit = strtod(text, &end);
    return end != text && *end == '\0' && options->time_limit >= 0;
}

static bool parse_port(const char *text, kin_run_options *options) {
    return kin_cli_parse_port(text, &options->port);
}

static bool parse_load(const char *text, kin_run_options *options) {
    options->load = text;
    return *text != '\0';
}

static bool parse_save(const char *text, kin_run_options *options) {
    options->save = text;
    return *text != '\0';
}

static bool parse_trace(const char *text, kin_run_options *options) {
    options->trace = text;
    return *text != '\0';
}

static const struct valued_option {
    const char *name, *expects;
    bool (*parse)(const char *text, kin_run_options *options);
} valued_options[] = {
    {"--frames", "a whole number", parse_frames},
    {"--threads", "a number from 1 to 256", parse_threads},
    {"--seed", "a whole number", parse_seed},
    {"--dt", "a number of seconds above 0", parse_dt},
    {"--time-limit", "a number of seconds, or 0 for none", parse_time_limit},
    {"--port", KIN_CLI_PORT_RANGE, parse_port},
    {"--load", "a file", parse_load},
    {"--save", "a file", parse_save},
    {"--trace", "a file", parse_trace},
};

/* Parses `--name value` or `--name=value`, and moves `*index` to the last argument that it used. */
static int parse_valued_option(int argc, char **argv, int *index, kin_run_options *options) {
    const char *argument = argv[*index];
    size_t length = strcspn(argument, "=");
    for (size_t i = 0; i < sizeof valued_options / sizeof *valued_options; i++) {
        const struct valued_option *option = &valued_options[i];
        if (strlen(option->name) != length || strncmp(argument, option->name, length) != 0) continue;
        /* In `--save --stats`, a missing file name is more likely than a file called "--stats". */
        if (!argument[length] && (*index + 1 == argc || strncmp(argv[*index + 1], "--", 2) == 0))
            return kin_cli_usage_error("%s needs %s", option->name, option->expects);
        const char *value = argument[length] ? argument + length + 1 : argv[++*index];
        if (option->parse(value, options)) return KIN_EXIT_OK;
        return kin_cli_usage_error("%s needs %s, not '%s'", option->name, option->expects, value);
    }
    return kin_cli_usage_error("unknown option '%s'", argument);
}

int kin_run_options_parse(int argc, char **argv, kin_run_options *options) {
    *options = (kin_run_options){.frames = UINT64_MAX, .dt = 1.0 / 60, .time_limit = -1, .real_time = true};
    bool options_ended = false;
    for (int i = 1; i < argc; i++) {
        const char *argument = argv[i];
        if (options_ended || argument[0] != '-') {
            if (options->script) return kin_cli_usage_error("run takes one script, but '%s' is a second", argument);
            options->script = argument;
        } else if (strcmp(argument, "--") == 0) {
            options_ended = true;
        } else if (strcmp(argument, "--watch") == 0) {
            options->watch = true;
        } else if (strcmp(argument, "--inspect") == 0) {
            options->inspect = true;
        } else if (strcmp(argument, "--stats") == 0) {
            options->stats = true;
        } else if (strcmp(argument, "--skip-unknown") == 0) {
            options->skip_unknown = true;
        } else if (strcmp(argument, "--no-compile") == 0) {
            options->interpret = true;
        } else if (parse_valued_option(argc, argv, &i, options) != KIN_EXIT_OK) {
            return KIN_EXIT_USAGE;
        }
    }
    if (options->skip_unknown && !options->load) return kin_cli_usage_error("--skip-unknown needs --load");
    if (options->port && !options->inspect) return kin_cli_usage_error("--port needs --inspect");
    return options->script ? KIN_EXIT_OK : kin_cli_usage_error("run needs a script");
}
