/* Opens a snapshot file without its script. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/inspect.h"
#include "cli/subcommands.h"

void *kin_cli_allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (memory) return memory;
    fputs("kin: out of memory\n", stderr);
    exit(KIN_EXIT_FAILURE);
}

static bool visit_rows(kin_cli_file *file, const kin_record_info *info, const uint8_t *data, size_t count,
                       kin_cli_row_fn visit, void *context) {
    kin_image_rows rows = kin_image_rows_open(info, data, count, file->columns);
    for (size_t row = 0; row < count; row++) {
        if (!visit(context, info, file->record, kin_image_rows_next(&rows, file->record))) return false;
    }
    return true;
}

bool kin_cli_each_row(kin_cli_file *file, kin_cli_row_fn visit, void *context) {
    const kin_image *image = &file->image;
    for (uint32_t i = 0; i < image->type_count; i++) {
        const kin_image_type *type = file->type = &image->types[i];
        for (const kin_image_block *block = type->blocks; block != type->blocks + type->block_count; block++) {
            if (!visit_rows(file, &type->record, block->data, block->rows, visit, context)) return false;
        }
        for (uint32_t at = 0; at < type->links.block_count; at++) {
            const kin_image_link_block *block = &type->links.blocks[at];
            if (!visit_rows(file, &type->links.record, block->data, block->count, visit, context)) return false;
        }
    }
    file->type = NULL;
    for (uint32_t i = 0; i < image->entry_count; i++) {
        const kin_image_entry *entry = &image->entries[i];
        if (!visit_rows(file, &entry->record, entry->data, entry->rows, visit, context)) return false;
    }
    return true;
}

static bool is_valid(void *context, const kin_record_info *info, const void *record, bool valid) {
    (void)context, (void)info, (void)record;
    return valid;
}

static kin_cli_file *refuse(kin_cli_file *file, const char *path, const char *problem) {
    char message[2048];
    snprintf(message, sizeof message, "%s%s%s", path, *path ? ": " : "", problem);
    kin_make_printable(message);
    fprintf(stderr, "kin: %s\n", message);
    kin_cli_close(file);
    return NULL;
}

kin_cli_file *kin_cli_open(const char *path) {
    kin_cli_file *file = kin_cli_allocate(1, sizeof *file);
    kin_file_error error;
    kin_status status = kin_world_new(NULL, &file->world);
    if (status != KIN_OK) return refuse(file, path, kin_status_text(status));
    if (!kin_file_read(path, &file->contents, &error)) return refuse(file, "", error.message);
    status = kin_image_open(file->world, file->contents.bytes, file->contents.size, &file->image);
    if (status != KIN_OK) return refuse(file, path, kin_world_error(file->world, status));
    if (kin_cli_each_row(file, is_valid, NULL)) return file;
    return refuse(file, path, "the snapshot is damaged: a value is out of range");
}

void kin_cli_close(kin_cli_file *file) {
    kin_image_close(file->world, &file->image);
    kin_file_contents_free(&file->contents);
    kin_world_free(file->world);
    free(file);
}

static void write_to_stdout(void *context, const char *bytes, size_t length) {
    (void)context;
    fwrite(bytes, 1, length, stdout);
}

kin_printer kin_cli_stdout(kin_syntax syntax) {
    return (kin_printer){.syntax = syntax, .write = write_to_stdout};
}
