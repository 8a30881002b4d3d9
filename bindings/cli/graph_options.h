/* The command line of `kin graph`. */
#ifndef KIN_CLI_GRAPH_OPTIONS_H
#define KIN_CLI_GRAPH_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct kin_graph_options {
    const char *path;
    const char **links; /* the names of the types to draw; the caller frees the array, also after a failure */
    size_t link_count;  /* 0 for all */
    const char *root;   /* an id or a label, or NULL */
    uint64_t depth;
    bool forwards, backwards; /* whether links are followed from their holders, and from their targets */
} kin_graph_options;

/* Reads the arguments after `graph`. Returns KIN_EXIT_OK, or prints what is wrong and returns KIN_EXIT_USAGE. */
int kin_graph_options_parse(int argc, char **argv, kin_graph_options *options);

#endif
