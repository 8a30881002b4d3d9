/* `kin inspect`: what a snapshot holds, for a terminal or as JSON. */
#include "cli/inspect.h"
#include "cli/saved_labels.h"
#include "cli/saved_links.h"
#include "kin/unstable/kinds.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/subcommands.h"
#include "cli/web.h"
#include "kin/unstable/bits.h"

enum {
    LISTED_ENTITIES = 20,
    NAME_WIDTH = 20
};

static const char *const scope_names[] = {"world", "cluster", "chunk"};

/* The read position in one type's rows. */
typedef struct type_cursor {
    const kin_image_type *type;
    const kin_image_block *block; /* in the current chunk */
    kin_image_rows rows;
    kin_cli_links links;
    uint32_t next_block;
    uint32_t holder;
} type_cursor;

typedef struct inspector {
    kin_cli_printer printer;
    kin_cli_file *file;
    bool json, web;
    uint16_t port;
    kin_entity only; /* the entity to print, or 0 for all */
    size_t printed;
    kin_cli_labels labels;
} inspector;

/* Returns the number of the snapshot's cluster or chunk as scripts give it. They count chunks from 1, not 0. */
static uint64_t scope_number(const kin_image *image) {
    return (uint64_t)image->number + (image->scope == KIN_SCOPE_CHUNK);
}

static void print_enum(inspector *self, const kin_enum *enumeration) {
    for (uint32_t i = 0; i < enumeration->count; i++) {
        fputs(i ? ", \"" : "[\"", stdout);
        kin_print_name(&self->printer.out, enumeration->names[i]);
        putchar('"');
    }
    putchar(']');
}

static void print_fields(inspector *self, const kin_image_type *type) {
    const char *quote = self->json ? "\"" : "";
    const kin_record_info *info = kin_kind_has(type->kind, KIN_HAS_FIELDS) ? &type->record : &type->links.record;
    uint32_t *numbers = kin_cli_number_fields(&self->printer, info);
    for (uint32_t i = 0; i < info->field_count; i++) {
        const kin_field_info *field = &info->fields[i];
        fputs(i ? ", " : self->json ? "" : "  ", stdout);
        kin_cli_print_key(&self->printer, kin_cli_name_key(field->name), numbers, i);
        if (field->enumeration) {
            print_enum(self, field->enumeration);
            continue;
        }
        printf("%s%s", quote, kin_scalar_name(field->scalar));
        if (field->length) printf("[%" PRIu32 "]", field->length);
        fputs(quote, stdout);
    }
    free(numbers);
}

/* Prints nothing for an empty name. */
static void print_optional_name(inspector *self, const char *key, const char *name) {
    if (!*name) return;
    printf(self->json ? ", \"%s\": " : "  %s ", key);
    kin_print_string(&self->printer.out, (kin_text){name, strlen(name)});
}

static void print_type(inspector *self, const kin_image_type *type) {
    uint64_t population = type->population, size = type->size;
    if (self->json) {
        fputs("    {\"name\": ", stdout);
        kin_print_string(&self->printer.out, (kin_text){type->name, strlen(type->name)});
        printf(", \"kind\": \"%s\", \"version\": %" PRIu32 ", \"count\": %" PRIu64 ", \"bytes\": %" PRIu64
               ", \"fields\": {",
               kin_kind_name(type->kind), type->version, population, size);
    } else {
        int width = kin_print_name(&self->printer.out, type->name);
        printf("%*s %-9s %9" PRIu64 " %10" PRIu64, width < NAME_WIDTH ? NAME_WIDTH - width : 0, "",
               kin_kind_name(type->kind), population, size);
    }
    print_fields(self, type);
    if (self->json) putchar('}');
    print_optional_name(self, "inverse", type->inverse);
    print_optional_name(self, "guid", type->guid);
    if (type->version && !self->json) printf("  version %" PRIu32, type->version);
    putchar(self->json ? '}' : '\n');
}

static void print_entry(inspector *self, const kin_image_entry *entry) {
    kin_image_rows rows = kin_image_rows_open(&entry->record, entry->data, entry->rows, self->file->columns);
    if (self->json) fputs("    {\"topic\": \"", stdout);
    kin_print_name(&self->printer.out, entry->topic);
    fputs(self->json ? "\", \"name\": " : entry->name.length ? " " : "", stdout);
    if (self->json || entry->name.length) kin_print_string(&self->printer.out, entry->name);
    fputs(self->json ? ", \"records\": " : entry->rows ? ": " : "", stdout);
    if (self->json || entry->rows) kin_cli_print_rows(&self->printer, &rows, KIN_BUFFER, entry->rows);
    putchar(self->json ? '}' : '\n');
}

static void print_heading(const inspector *self) {
    const kin_image *image = &self->file->image;
    uint64_t size = image->size, count = image->entity_count, unloaded = image->unloaded_count;
    if (self->json) {
        printf("  \"format\": %" PRIu32 ",\n  \"bytes\": %" PRIu64 ",\n  \"scope\": \"%s\",\n", image->format, size,
               scope_names[image->scope]);
        if (image->scope) printf("  \"%s\": %" PRIu64 ",\n", scope_names[image->scope], scope_number(image));
        printf("  \"count\": %" PRIu64 ",\n  \"not_loaded\": %" PRIu64 ",\n", count, unloaded);
        return;
    }
    printf("a snapshot of %s", image->scope ? scope_names[image->scope] : "a whole world");
    if (image->scope) printf(" %" PRIu64, scope_number(image));
    printf(": %" PRIu64 " %s", count, count == 1 ? "entity" : "entities");
    if (unloaded) printf(" (and %" PRIu64 " not loaded)", unloaded);
    printf(", %" PRIu64 " bytes, format %" PRIu32 "\n", size, image->format);
}

static void print_summary(inspector *self) {
    const kin_image *image = &self->file->image;
    print_heading(self);
    if (self->json) fputs("  \"types\": [", stdout);
    if (!self->json && image->type_count) {
        printf("\n%-*s %-9s %9s %10s\n", NAME_WIDTH, "type", "kind", "entities", "bytes");
    }
    for (uint32_t i = 0; i < image->type_count; i++) {
        if (self->json) fputs(i ? ",\n" : "\n", stdout);
        print_type(self, &image->types[i]);
    }
    fputs(self->json ? "\n  ],\n  \"entries\": [" : image->entry_count ? "\n" : "", stdout);
    for (uint32_t i = 0; i < image->entry_count; i++) {
        if (self->json) fputs(i ? ",\n" : "\n", stdout);
        print_entry(self, &image->entries[i]);
    }
    if (self->json) fputs("\n  ],\n", stdout);
}

static void skip_entity(const inspector *self, type_cursor *const *types, uint32_t type_count, uint32_t index) {
    for (uint32_t i = 0; i < type_count; i++) {
        type_cursor *cursor = types[i];
        if (!kin_bit(cursor->block->mask, index)) continue;
        uint32_t count = kin_image_row_count(cursor->block, cursor->holder++);
        while (count--)
            kin_image_rows_next(&cursor->rows, self->file->record);
    }
}

static uint32_t *number_types(const inspector *self, type_cursor *const *types, uint32_t type_count, uint32_t index) {
    kin_datum *keys = kin_cli_allocate(type_count, sizeof *keys);
    size_t count = 0;
    for (uint32_t i = 0; i < type_count; i++) {
        if (kin_bit(types[i]->block->mask, index)) keys[count++] = kin_cli_name_key(types[i]->type->name);
    }
    uint32_t *numbers = kin_cli_number_keys(&self->printer, keys, count);
    free(keys);
    return numbers;
}

static void print_label(inspector *self, kin_entity entity) {
    const kin_cli_label *label = kin_cli_labels_find(&self->labels, entity);
    if (!label) return;
    fputs(self->json ? ", \"label\": " : " ", stdout);
    kin_print_string(&self->printer.out, label->text);
}

static void print_entity(inspector *self, type_cursor *const *types, uint32_t type_count, kin_entity entity,
                         uint32_t cluster) {
    const char *separator = "";
    uint32_t *numbers = number_types(self, types, type_count, kin_slot_index(kin_slot(entity))), printed = 0;
    if (self->json) {
        printf("%s    {\"id\": %" PRIu64, self->printed ? ",\n" : "\n", entity);
        print_label(self, entity);
        printf(", \"cluster\": %" PRIu32 ", \"values\": {", cluster);
    } else {
        printf("%sentity %" PRIu64, self->only ? "" : "\n", entity);
        print_label(self, entity);
        if (cluster) printf(" in cluster %" PRIu32, cluster);
    }
    for (uint32_t i = 0; i < type_count; i++) {
        type_cursor *cursor = types[i];
        if (!kin_bit(cursor->block->mask, kin_slot_index(kin_slot(entity)))) continue;
        fputs(self->json ? separator : "\n  ", stdout);
        kin_cli_print_key(&self->printer, kin_cli_name_key(cursor->type->name), numbers, printed++);
        uint32_t count = kin_image_row_count(cursor->block, cursor->holder++);
        if (cursor->links.info)
            kin_cli_print_links(&self->printer, &cursor->rows, cursor->type->kind, count, &cursor->links, entity);
        else
            kin_cli_print_rows(&self->printer, &cursor->rows, cursor->type->kind, count);
        separator = ", ";
    }
    fputs(self->json ? "}}" : "\n", stdout);
    free(numbers);
    self->printed++;
}

static bool wants_more(const inspector *self) {
    return self->only ? self->printed == 0 : self->json || self->printed < LISTED_ENTITIES;
}

/* Moves the cursors to a chunk. Fills `present` with those whose type occurs in it, and returns how many. */
static uint32_t enter_chunk(const kin_image *image, type_cursor *cursors, const kin_image_chunk *chunk,
                            type_cursor **present) {
    uint32_t count = 0;
    for (type_cursor *cursor = cursors; cursor != cursors + image->type_count; cursor++) {
        const kin_image_type *type = cursor->type;
        if (cursor->next_block == type->block_count || type->blocks[cursor->next_block].chunk != chunk) continue;
        cursor->block = &type->blocks[cursor->next_block++];
        cursor->rows =
            kin_image_rows_open(&type->record, cursor->block->data, cursor->block->rows, cursor->rows.columns);
        cursor->holder = 0;
        present[count++] = cursor;
    }
    return count;
}

static void print_entities(inspector *self) {
    const kin_image *image = &self->file->image;
    type_cursor *cursors = kin_cli_allocate(image->type_count, sizeof *cursors);
    type_cursor **present = kin_cli_allocate(image->type_count, sizeof *present);
    for (uint32_t i = 0; i < image->type_count; i++) {
        cursors[i].type = &image->types[i];
        if (kin_kind_has(image->types[i].kind, KIN_HAS_TARGETS))
            cursors[i].links = kin_cli_links_read(self->file, &image->types[i]);
        cursors[i].rows.columns = kin_cli_allocate(image->types[i].record.field_count, sizeof(uint8_t *));
    }
    for (uint32_t i = 0; i < image->chunk_count && wants_more(self); i++) {
        const kin_image_chunk *chunk = &image->chunks[i];
        uint32_t states[KIN_CHUNK_SLOTS], count = enter_chunk(image, cursors, chunk, present);
        if (self->only && kin_slot_chunk(kin_slot(self->only)) != chunk->number) continue;
        kin_image_states(chunk, states);
        for (uint32_t index = 0; index < KIN_CHUNK_SLOTS && wants_more(self); index++) {
            if (!kin_bit(chunk->alive, index)) continue;
            kin_entity entity = kin_image_entity(chunk, states, index);
            if (self->only && entity != self->only) {
                skip_entity(self, present, count, index);
            } else {
                print_entity(self, present, count, entity, chunk->cluster);
            }
        }
    }
    for (uint32_t i = 0; i < image->type_count; i++) {
        free(cursors[i].rows.columns);
        kin_cli_links_free(&cursors[i].links);
    }
    free(present);
    free(cursors);
}

static void print_all(inspector *self) {
    uint64_t count = self->file->image.entity_count;
    if (self->json) fputs("{\n", stdout);
    if (!self->only) print_summary(self);
    if (self->json) fputs("  \"entities\": [", stdout);
    print_entities(self);
    if (self->json) fputs("\n  ],\n  \"tables\": {", stdout);
    kin_cli_print_tables(&self->printer);
    if (self->json) fputs("\n  }\n}\n", stdout);
    if (!self->only && self->printed < count) {
        printf("\nand %" PRIu64 " more; --entity ID shows one, and --json all\n", count - self->printed);
    }
}

/* Returns why the image has no values for an entity, or NULL if it has them. */
static const char *why_absent(const kin_image *image, kin_entity entity) {
    const kin_image_chunk *chunk = kin_image_find_chunk(image, kin_slot_chunk(kin_slot(entity)));
    uint32_t states[KIN_CHUNK_SLOTS], index = kin_slot_index(kin_slot(entity));
    if (chunk) kin_image_states(chunk, states);
    if (!chunk || kin_image_entity(chunk, states, index) != entity || (states[index] & KIN_STATE_FREE)) {
        return "is not in the snapshot";
    }
    return states[index] & KIN_STATE_UNLOADED ? "was not loaded when the snapshot was taken" : NULL;
}

static bool parse_entity(const char *text, kin_entity *entity) {
    char *end;
    if (*text < '0' || *text > '9') return false;
    *entity = strtoull(text, &end, 10);
    return *end == 0 && *entity > 0 && *entity < KIN_ENTITY_LIMIT;
}

static int parse_arguments(int argc, char **argv, inspector *self, const char **path) {
    bool options = true;
    for (int i = 1; i < argc; i++) {
        const char *argument = argv[i], *value;
        if (!options || argument[0] != '-') {
            if (*path) return kin_cli_usage_error("inspect takes one file, but got '%s' too", argument);
            *path = argument;
        } else if (strcmp(argument, "--") == 0) {
            options = false;
        } else if (strcmp(argument, "--json") == 0) {
            self->json = true;
        } else if (kin_cli_take_option(argv, &i, "--entity", &value)) {
            if (!parse_entity(value, &self->only)) return kin_cli_usage_error("--entity takes the id of an entity");
        } else if (strcmp(argument, "--web") == 0) {
            self->web = true;
        } else if (kin_cli_take_option(argv, &i, "--port", &value)) {
            if (!kin_cli_parse_port(value, &self->port)) return kin_cli_usage_error("--port needs " KIN_CLI_PORT_RANGE);
        } else {
            return kin_cli_usage_error("unknown option '%s'; inspect takes --entity, --json, --web and --port",
                                       argument);
        }
    }
    if (self->port && !self->web) return kin_cli_usage_error("--port needs --web");
    if (self->web && (self->json || self->only)) return kin_cli_usage_error("--web takes neither --entity nor --json");
    return *path ? KIN_EXIT_OK : kin_cli_usage_error("inspect needs a file");
}

int kin_cli_inspect(int argc, char **argv) {
    inspector self = {.json = false};
    const char *path = NULL;
    int status = parse_arguments(argc, argv, &self, &path);
    if (status != KIN_EXIT_OK) return status;
    self.file = kin_cli_open(path);
    if (!self.file) return KIN_EXIT_FAILURE;
    if (self.web) {
        status = kin_cli_serve_file(self.file, self.port);
        kin_cli_close(self.file);
        return status;
    }
    const char *absence = self.only ? why_absent(&self.file->image, self.only) : NULL;
    if (absence) {
        fprintf(stderr, "kin: entity %" PRIu64 " %s\n", self.only, absence);
    } else {
        kin_cli_printer_open(&self.printer, self.file, self.json ? KIN_SYNTAX_JSON : KIN_SYNTAX_TERMINAL);
        self.labels = kin_cli_labels_read(self.file);
        print_all(&self);
        free(self.labels.items);
        kin_cli_printer_close(&self.printer);
    }
    kin_cli_close(self.file);
    return absence ? KIN_EXIT_FAILURE : KIN_EXIT_OK;
}
