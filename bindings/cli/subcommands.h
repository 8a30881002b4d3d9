/* The subcommands of `kin`. Each gets the arguments from its own name on, and returns the exit status. */
#ifndef KIN_CLI_SUBCOMMANDS_H
#define KIN_CLI_SUBCOMMANDS_H

#include <stdbool.h>
#include <stdint.h>

enum {
    KIN_EXIT_OK,
    KIN_EXIT_FAILURE,
    KIN_EXIT_USAGE
};

int kin_cli_new(int argc, char **argv);
int kin_cli_run(int argc, char **argv);
int kin_cli_inspect(int argc, char **argv);
int kin_cli_graph(int argc, char **argv);

/* Prints what was wrong, as printf would, and where to find help. Returns KIN_EXIT_USAGE. */
int kin_cli_usage_error(const char *format, ...);

/*
 * Reads `NAME VALUE` or `NAME=VALUE` from the argument at `*at`, and returns false if that is another option. It sets
 * `*value`, to "" if there is none, and moves `*at` to the last argument that it has used.
 */
bool kin_cli_take_option(char **argv, int *at, const char *name, const char **value);

/* Reads a number that has only decimal digits. Returns false for any other text. */
bool kin_cli_parse_count(const char *text, uint64_t *count);

/* From this call on, the first Ctrl-C or SIGTERM only makes kin_cli_is_interrupted true. */
void kin_cli_catch_signals(void);
bool kin_cli_is_interrupted(void);

#endif
