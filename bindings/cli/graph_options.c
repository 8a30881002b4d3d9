/* Reads the command line of `kin graph`. */
#include "cli/graph_options.h"

#include "cli/inspect.h"
#include "cli/subcommands.h"

static int read_option(char **argv, int *at, kin_graph_options *options) {
    const char *value;
    if (kin_cli_take_option(argv, at, "--link", &value)) {
        options->links[options->link_count++] = value;
        return *value ? KIN_EXIT_OK : kin_cli_usage_error("--link takes the name of a link type");
    }
    if (kin_cli_take_option(argv, at, "--root", &options->root))
        return *options->root ? KIN_EXIT_OK : kin_cli_usage_error("--root takes the id or the label of an entity");
    if (kin_cli_take_option(argv, at, "--depth", &value))
        return kin_cli_parse_count(value, &options->depth) ? KIN_EXIT_OK
                                                           : kin_cli_usage_error("--depth takes a whole number");
    if (!kin_cli_take_option(argv, at, "--direction", &value))
        return kin_cli_usage_error("unknown option '%s'; graph takes --link, --root, --depth and --direction",
                                   argv[*at]);
    options->forwards = strcmp(value, "out") == 0 || strcmp(value, "both") == 0;
    options->backwards = strcmp(value, "in") == 0 || strcmp(value, "both") == 0;
    return options->forwards || options->backwards ? KIN_EXIT_OK
                                                   : kin_cli_usage_error("--direction takes out, in or both");
}

int kin_graph_options_parse(int argc, char **argv, kin_graph_options *options) {
    *options = (kin_graph_options){.links = kin_cli_allocate((size_t)argc, sizeof(char *)), .depth = UINT64_MAX};
    bool takes_options = true;
    for (int i = 1; i < argc; i++) {
        if (takes_options && strcmp(argv[i], "--") == 0) {
            takes_options = false;
        } else if (takes_options && argv[i][0] == '-') {
            const int status = read_option(argv, &i, options);
            if (status != KIN_EXIT_OK) return status;
        } else if (options->path) {
            return kin_cli_usage_error("graph takes one file");
        } else {
            options->path = argv[i];
        }
    }
    if (!options->path) return kin_cli_usage_error("graph needs a file");
    if (!options->root && (options->depth != UINT64_MAX || options->forwards || options->backwards))
        return kin_cli_usage_error("--depth and --direction need --root");
    if (!options->backwards) options->forwards = true;
    return KIN_EXIT_OK;
}
