/* The `kin` command: help, the version, and the choice of a subcommand. */
#include "cli/program.h"
#include "cli/subcommands.h"
#include "kin/status.h"
#include "lua/compat.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>
#endif

#if KIN_LUAJIT
#include <luajit.h>
#define RUNTIME LUAJIT_VERSION
#else
#define RUNTIME LUA_RELEASE
#endif

static const char help[] = "usage: " KIN_PROGRAM " new NAME [--love]\n"
                           "       " KIN_PROGRAM " run SCRIPT [OPTIONS]\n"
                           "       " KIN_PROGRAM " inspect FILE [--entity ID] [--json]\n"
                           "       " KIN_PROGRAM " inspect FILE --web [--port N]\n"
                           "       " KIN_PROGRAM " graph FILE [OPTIONS]\n"
                           "       " KIN_PROGRAM " --help | --version\n"
                           "\n"
                           "new      makes a project in the folder NAME, and overwrites nothing\n"
                           "  --love         a LÖVE game, with its own copy of kin\n"
                           "run      runs a script in real time, until it calls world:quit() or you press Ctrl-C\n"
                           "  --frames N     run at most N frames, as fast as they go\n"
                           "  --dt SECONDS   the length of a frame, such as 0.02 or 1/50 (default: 1/60)\n"
                           "  --watch        reload the script when it changes, and carry on after its errors\n"
                           "  --time-limit SECONDS\n"
                           "                 stop code that runs longer; 0 for never (default: 10 after a reload)\n"
                           "  --load FILE    start from a saved world\n"
                           "  --skip-unknown leave out its types and events that the script does not declare\n"
                           "  --save FILE    save the world at the end\n"
                           "  --stats        print each system's time and path at the end\n"
                           "  --trace FILE   write when systems, jobs, reloads and compiling ran, in Chrome's format\n"
                           "  --seed N       the seed of world:random (default: 0)\n"
                           "  --threads N    the threads for jobs, counting the main one (default: one for each core)\n"
                           "  --no-compile   interpret every `each`\n"
                           "  --inspect      serve the live inspector, and print its address\n"
                           "  --port N       its port (default: a free one); KIN_INSPECT_TOKEN may fix its token\n"
                           "inspect  shows the types, counts and entities in a saved world\n"
                           "  --web          in the browser; it takes --port and KIN_INSPECT_TOKEN as --inspect does\n"
                           "graph    writes the links in a saved world as Graphviz text\n"
                           "  --link NAME    only the links of this type; give it once for each type\n"
                           "  --root ENTITY  only the links that can be followed from this id or label\n"
                           "  --depth N      follow at most N links from the root\n"
                           "  --direction out|in|both\n"
                           "                 follow links to their targets, to their holders, or both (default: out)\n"
                           "\n"
                           "The exit status is 1 after an error, and 2 after wrong usage.\n";

int kin_cli_usage_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("kin: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\nSee `" KIN_PROGRAM " --help`.\n", stderr);
    va_end(arguments);
    return KIN_EXIT_USAGE;
}

static bool asks_for_help(int argc, char **argv) {
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) return true;
    return strcmp(argv[1], "help") == 0;
}

static int dispatch(int argc, char **argv) {
    static const struct {
        const char *name;
        int (*run)(int argc, char **argv);
    } commands[] = {{"new", kin_cli_new}, {"run", kin_cli_run}, {"inspect", kin_cli_inspect}, {"graph", kin_cli_graph}};

    if (argc < 2) {
        fputs(help, stderr);
        return KIN_EXIT_USAGE;
    }
    if (asks_for_help(argc, argv)) {
        fputs(help, stdout);
        return KIN_EXIT_OK;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("kin " KIN_VERSION " (" RUNTIME ")");
        return KIN_EXIT_OK;
    }
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (strcmp(argv[1], commands[i].name) == 0) return commands[i].run(argc - 1, argv + 1);
    return kin_cli_usage_error("unknown command '%s'; the commands are new, run, inspect and graph", argv[1]);
}

static int run_command(int argc, char **argv) {
    int status = dispatch(argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    fputs("kin: the output could not be written\n", stderr);
    return status == KIN_EXIT_OK ? KIN_EXIT_FAILURE : status;
}

#ifdef _WIN32
static char *to_utf8(const wchar_t *wide) {
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *text = size > 0 ? malloc((size_t)size) : NULL;
    if (text) WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, size, NULL, NULL);
    return text;
}

/*
 * Converts the arguments to UTF-8, which kin's paths use; main would get them in the system's code page. The copies are
 * never freed.
 */
int wmain(int argc, wchar_t **wide);
int wmain(int argc, wchar_t **wide) {
    char **argv = calloc((size_t)argc + 1, sizeof *argv);
    int count = 0;
    while (argv && count < argc && (argv[count] = to_utf8(wide[count])))
        count++;
    if (count == argc) return run_command(argc, argv);
    fputs("kin: out of memory\n", stderr);
    return KIN_EXIT_FAILURE;
}
#else
int main(int argc, char **argv) {
    return run_command(argc, argv);
}
#endif
