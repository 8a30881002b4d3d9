/* Writes links, their fields and their entities' labels in Graphviz's DOT language. */
#include "kin/unstable/graphviz.h"

#include <string.h>

#include "kin/entity.h"
#include "kin/label.h"
#include "kin/link.h"
#include "kin/unstable/reflect.h"
#include "world/world_state.h"

/* Longer values would hide the graph. */
enum {
    MAX_ITEMS = 8,
    MAX_BYTES = 40
};

void kin_graphviz_begin_link(kin_printer *printer, kin_entity holder, kin_entity target, const char *type_name) {
    kin_print_raw(printer, "  ");
    kin_print_integer(printer, (int64_t)holder);
    kin_print_raw(printer, " -> ");
    kin_print_integer(printer, (int64_t)target);
    kin_print_raw(printer, " [label=\"");
    kin_print_name(printer, type_name);
}

static void write_escaped(void *printer, const char *bytes, size_t length) {
    kin_print_escaped(printer, (kin_text){bytes, length});
}

void kin_graphviz_field(kin_printer *printer, const kin_field_info *field, const void *cell) {
    if (field->scalar == KIN_ANY) return;
    kin_print_raw(printer, "\\n");
    kin_print_name(printer, field->name);
    kin_print_raw(printer, " = ");
    /* The value is written as for a terminal, and that text, with its quotes, is escaped for the graph. */
    kin_printer value = {.write = write_escaped, .context = printer, .max_items = MAX_ITEMS, .max_bytes = MAX_BYTES};
    kin_print_field(&value, field, cell);
}

void kin_graphviz_end_link(kin_printer *printer) {
    kin_print_raw(printer, "\"];\n");
}

void kin_graphviz_label(kin_printer *printer, kin_entity entity, kin_text label) {
    if (label.length == 0) return;
    kin_print_raw(printer, "  ");
    kin_print_integer(printer, (int64_t)entity);
    kin_print_raw(printer, " [label=\"");
    kin_print_escaped(printer, label);
    kin_print_raw(printer, "\"];\n");
}

/* Prints the links of one holder, and sets the bits of their live ends in `drawn`, which has a bit for each slot. */
static void print_links(kin_printer *printer, kin_world *world, kin_type type, kin_entity holder, uint64_t *drawn) {
    const kin_record_info *record = kin_reflect_record(world, type);
    for (size_t row = 0; row < kin_link_count(world, holder, type); row++) {
        const kin_entity target = kin_link_at(world, holder, type, row);
        kin_graphviz_begin_link(printer, holder, target, kin_type_describe(world, type)->name);
        for (uint32_t i = 0; i < record->field_count; i++)
            kin_graphviz_field(printer, &record->fields[i], kin_reflect_cell(world, holder, type, row, i));
        kin_graphviz_end_link(printer);
        kin_set_bit(drawn, kin_slot(holder));
        if (kin_alive(world, target)) kin_set_bit(drawn, kin_slot(target));
    }
}

kin_status kin_graphviz_world(kin_printer *printer, kin_world *world, const kin_type *types, size_t count) {
    const size_t size = world->layout.slot_count / 8 + sizeof(uint64_t);
    uint64_t *drawn = kin_scratch_resize(world, NULL, 0, size);
    if (!drawn) return KIN_ERR_NOMEM;
    memset(drawn, 0, size);
    kin_print_raw(printer, KIN_GRAPHVIZ_BEGIN);
    kin_entity holders[KIN_CHUNK_SLOTS];
    for (size_t i = 0; i < count; i++) {
        for (uint32_t chunk = 0; chunk < kin_reflect_chunk_count(world); chunk++) {
            const uint32_t holder_count = kin_reflect_entities(world, chunk, types[i], holders);
            for (uint32_t at = 0; at < holder_count; at++)
                print_links(printer, world, types[i], holders[at], drawn);
        }
    }
    for (uint32_t slot = 0; slot < world->layout.slot_count; slot++) {
        const kin_entity entity = kin_layout_entity(&world->layout, slot);
        if (kin_bit(drawn, slot)) kin_graphviz_label(printer, entity, kin_label(world, entity));
    }
    kin_print_raw(printer, KIN_GRAPHVIZ_END);
    kin_scratch_resize(world, drawn, size, 0);
    return KIN_OK;
}
