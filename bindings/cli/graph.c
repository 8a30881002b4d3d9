/* `kin graph`: the links in a snapshot as Graphviz text. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/graph_options.h"
#include "cli/saved_labels.h"
#include "cli/saved_links.h"
#include "cli/subcommands.h"
#include "kin/unstable/bits.h"
#include "kin/unstable/graphviz.h"
#include "kin/unstable/kinds.h"
#include "kin/unstable/text.h"

typedef struct saved_link {
    kin_entity holder, target;
    const kin_image_type *type;
    bool is_drawn;
} saved_link;

typedef struct graph {
    kin_graph_options options;
    kin_cli_file *file;
    kin_cli_labels labels;
    saved_link *links; /* those of the chosen types, in the file's order */
    size_t link_count;
} graph;

static int fail_with_name(const char *problem, const char *name) {
    char message[2048];
    snprintf(message, sizeof message, "%s '%s'", problem, name);
    kin_make_printable(message);
    fprintf(stderr, "kin: %s\n", message);
    return KIN_EXIT_FAILURE;
}

/* ---- Choosing by type ---- */

static bool is_chosen(const graph *self, const kin_image_type *type) {
    bool is_named = self->options.link_count == 0;
    for (size_t i = 0; i < self->options.link_count; i++)
        is_named |= strcmp(self->options.links[i], type->name) == 0;
    return is_named && kin_kind_has(type->kind, KIN_HAS_TARGETS);
}

static bool has_link_type(const kin_image *image, const char *name) {
    for (uint32_t i = 0; i < image->type_count; i++)
        if (strcmp(image->types[i].name, name) == 0) return kin_kind_has(image->types[i].kind, KIN_HAS_TARGETS);
    return false;
}

static void read_block(graph *self, const kin_image_type *type, const kin_image_block *block) {
    const kin_image_rows rows = kin_image_rows_open(&type->record, block->data, block->rows, self->file->columns);
    uint32_t states[KIN_CHUNK_SLOTS], holder = 0;
    kin_image_states(block->chunk, states);
    for (uint32_t index = 0; index < KIN_CHUNK_SLOTS; index++) {
        if (!kin_bit(block->mask, index)) continue;
        for (uint32_t count = kin_image_row_count(block, holder++); count > 0; count--) {
            saved_link *link = &self->links[self->link_count++];
            *link = (saved_link){kin_image_entity(block->chunk, states, index), 0, type, !self->options.root};
            kin_image_rows_next(&rows, &link->target);
        }
    }
}

static void read_links(graph *self) {
    const kin_image *image = &self->file->image;
    size_t count = 0;
    for (uint32_t i = 0; i < image->type_count; i++)
        count += is_chosen(self, &image->types[i]) ? image->types[i].rows : 0;
    self->links = kin_cli_allocate(count, sizeof *self->links);
    for (uint32_t i = 0; i < image->type_count; i++)
        for (uint32_t block = 0; is_chosen(self, &image->types[i]) && block < image->types[i].block_count; block++)
            read_block(self, &image->types[i], &image->types[i].blocks[block]);
}

/* ---- Choosing by root and depth ---- */

/* A link in a direction in which it may be followed. */
typedef struct step {
    kin_entity from, to;
    saved_link *link;
    bool is_taken;
} step;

static int compare_steps(const void *a, const void *b) {
    const kin_entity x = ((const step *)a)->from, y = ((const step *)b)->from;
    return (x > y) - (x < y);
}

/* Marks the links that lie within the depth from `root`, by a breadth-first search. */
static void follow_links(const graph *self, kin_entity root) {
    step *steps = kin_cli_allocate(2 * self->link_count, sizeof *steps);
    size_t count = 0;
    for (saved_link *link = self->links; link != self->links + self->link_count; link++) {
        if (self->options.forwards) steps[count++] = (step){link->holder, link->target, link, false};
        if (self->options.backwards) steps[count++] = (step){link->target, link->holder, link, false};
    }
    qsort(steps, count, sizeof *steps, compare_steps);
    kin_entity *queue = kin_cli_allocate(count + 1, sizeof *queue);
    size_t next = 0, end = 0;
    queue[end++] = root;
    for (uint64_t depth = 0; depth < self->options.depth && next < end; depth++) {
        for (const size_t level_end = end; next < level_end; next++) {
            step *at = bsearch(&(step){.from = queue[next]}, steps, count, sizeof *steps, compare_steps);
            if (!at || at->is_taken) continue;
            while (at != steps && at[-1].from == queue[next])
                at--;
            for (; at != steps + count && at->from == queue[next]; at++) {
                at->is_taken = at->link->is_drawn = true;
                queue[end++] = at->to;
            }
        }
    }
    free(queue);
    free(steps);
}

/* Returns the saved entity that has this id, or else the first that has this label, or else 0. */
static kin_entity find_root(const graph *self, const char *text) {
    uint64_t id;
    const kin_image_chunk *chunk =
        kin_cli_parse_count(text, &id) ? kin_image_find_chunk(&self->file->image, kin_slot_chunk(kin_slot(id))) : NULL;
    if (chunk && kin_bit(chunk->alive, kin_slot_index(kin_slot(id)))) {
        uint32_t states[KIN_CHUNK_SLOTS];
        kin_image_states(chunk, states);
        if (kin_image_entity(chunk, states, kin_slot_index(kin_slot(id))) == id) return id;
    }
    const kin_text wanted = {text, strlen(text)};
    for (const kin_cli_label *label = self->labels.items; label != self->labels.items + self->labels.count; label++)
        if (kin_texts_equal(label->text, wanted)) return label->entity;
    return 0;
}

/* ---- Printing ---- */

static void want_label(const graph *self, bool *wanted, kin_entity entity) {
    const kin_cli_label *label = kin_cli_labels_find(&self->labels, entity);
    if (label) wanted[label - self->labels.items] = true;
}

static void print_link(kin_printer *printer, const saved_link *link, const kin_cli_links *records) {
    const char *record = records->info ? kin_cli_links_find(records, link->holder, link->target) : NULL;
    kin_graphviz_begin_link(printer, link->holder, link->target, link->type->name);
    for (uint32_t i = 0; record && i < records->info->field_count; i++)
        kin_graphviz_field(printer, &records->info->fields[i], record + records->info->fields[i].offset);
    kin_graphviz_end_link(printer);
}

static void print_graph(const graph *self, kin_entity root) {
    kin_printer printer = kin_cli_stdout(KIN_SYNTAX_GRAPHVIZ);
    bool *wanted = kin_cli_allocate(self->labels.count, sizeof *wanted);
    fputs(KIN_GRAPHVIZ_BEGIN, stdout);
    if (root) printf("  %" PRIu64 " [peripheries=2];\n", root);
    want_label(self, wanted, root);
    const kin_image_type *type = NULL;
    kin_cli_links records = {0};
    for (const saved_link *link = self->links; link != self->links + self->link_count; link++) {
        if (!link->is_drawn) continue;
        if (!type || link->type != type) {
            kin_cli_links_free(&records);
            records = kin_cli_links_read(self->file, type = link->type);
        }
        print_link(&printer, link, &records);
        want_label(self, wanted, link->holder);
        want_label(self, wanted, link->target);
    }
    for (size_t i = 0; i < self->labels.count; i++)
        if (wanted[i]) kin_graphviz_label(&printer, self->labels.items[i].entity, self->labels.items[i].text);
    fputs(KIN_GRAPHVIZ_END, stdout);
    kin_cli_links_free(&records);
    free(wanted);
}

static int draw(graph *self) {
    const kin_graph_options *options = &self->options;
    for (size_t i = 0; i < options->link_count; i++)
        if (!has_link_type(&self->file->image, options->links[i]))
            return fail_with_name("the snapshot has no links of the type", options->links[i]);
    self->labels = kin_cli_labels_read(self->file);
    const kin_entity root = options->root ? find_root(self, options->root) : 0;
    if (options->root && !root) return fail_with_name("the snapshot has no entity with the id or label", options->root);
    read_links(self);
    if (root) follow_links(self, root);
    print_graph(self, root);
    return KIN_EXIT_OK;
}

int kin_cli_graph(int argc, char **argv) {
    graph self = {.file = NULL};
    int status = kin_graph_options_parse(argc, argv, &self.options);
    if (status == KIN_EXIT_OK) {
        self.file = kin_cli_open(self.options.path);
        status = self.file ? draw(&self) : KIN_EXIT_FAILURE;
    }
    if (self.file) kin_cli_close(self.file);
    free(self.links);
    free(self.labels.items);
    free((void *)self.options.links);
    return status;
}
