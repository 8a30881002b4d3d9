/* `kin graph`: the links in a snapshot as Graphviz text. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/inspect.h"
#include "cli/subcommands.h"
#include "kin/unstable/bits.h"
#include "kin/unstable/kinds.h"

static void print_block(kin_cli_file *file, const kin_image_type *type, const kin_image_block *block) {
    kin_image_rows rows = kin_image_rows_open(&type->record, block->data, block->rows, file->columns);
    kin_printer printer = kin_cli_stdout(KIN_SYNTAX_GRAPHVIZ);
    uint32_t states[KIN_CHUNK_SLOTS], holder = 0;
    kin_image_states(block->chunk, states);
    for (uint32_t index = 0; index < KIN_CHUNK_SLOTS; index++) {
        if (!kin_bit(block->mask, index)) continue;
        for (uint32_t count = kin_image_row_count(block, holder++); count > 0; count--) {
            kin_entity target;
            kin_image_rows_next(&rows, &target);
            printf("  %" PRIu64 " -> %" PRIu64 " [label=\"", kin_image_entity(block->chunk, states, index), target);
            kin_print_name(&printer, type->name);
            fputs("\"];\n", stdout);
        }
    }
}

int kin_cli_graph(int argc, char **argv) {
    int first = argc > 1 && strcmp(argv[1], "--") == 0 ? 2 : 1;
    for (int i = 1; first == 1 && i < argc; i++) {
        if (argv[i][0] == '-') return kin_cli_usage_error("unknown option '%s'; graph takes none", argv[i]);
    }
    if (argc != first + 1) return kin_cli_usage_error(argc > first ? "graph takes one file" : "graph needs a file");
    kin_cli_file *file = kin_cli_open(argv[first]);
    if (!file) return KIN_EXIT_FAILURE;
    fputs("digraph kin {\n", stdout);
    for (uint32_t i = 0; i < file->image.type_count; i++) {
        const kin_image_type *type = &file->image.types[i];
        for (uint32_t block = 0; kin_kind_has(type->kind, KIN_HAS_TARGETS) && block < type->block_count; block++) {
            print_block(file, type, &type->blocks[block]);
        }
    }
    fputs("}\n", stdout);
    kin_cli_close(file);
    return KIN_EXIT_OK;
}
