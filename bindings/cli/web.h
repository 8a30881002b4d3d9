/* The live inspector from the command line: `kin run --inspect` and `kin inspect --web`. */
#ifndef KIN_CLI_WEB_H
#define KIN_CLI_WEB_H

#include <stdio.h>

#include "cli/inspect.h"
#include "kin/host.h"

#define KIN_CLI_PORT_RANGE "a number from 1 to 65535"
bool kin_cli_parse_port(const char *text, uint16_t *port);

/* Lets the host's scripts serve the inspector themselves, if this build has the server. */
bool kin_cli_preload_server(kin_host *host);

/* Serves the inspector and prints its address to `out`. On failure it prints the reason and returns false. */
bool kin_cli_serve(kin_host *host, uint16_t port, bool read_only, FILE *out);

/* Serves a snapshot until the process is interrupted. Returns the exit status. */
int kin_cli_serve_file(const kin_cli_file *file, uint16_t port);

#endif
