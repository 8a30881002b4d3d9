/* The text of a whole entity, in the form in which a script would give its values. */
#include "kin/inspect.h"

#include "kin/entity.h"
#include "kin/link.h"
#include "kin/unstable/entity_types.h"
#include "kin/unstable/kinds.h"
#include "kin/unstable/printer.h"
#include "kin/unstable/reflect.h"

/* Prints a link's target, a record, or both. */
static void print_row(kin_printer *printer, kin_world *world, kin_entity entity, kin_type type, size_t row) {
    const kin_kind kind = kin_type_describe(world, type)->kind;
    const kin_record_info *record = kin_reflect_record(world, type);
    const bool is_link = kin_kind_has(kind, KIN_HAS_TARGETS), is_table = kind != KIN_OBJECT && record->field_count;
    if (is_table) kin_print_raw(printer, "{ ");
    if (is_link) kin_print_id(printer, kin_link_at(world, entity, type, row));
    for (uint32_t i = 0; i < record->field_count; i++) {
        if (i || is_link) kin_print_raw(printer, ", ");
        if (is_table) {
            kin_print_name(printer, record->fields[i].name);
            kin_print_raw(printer, " = ");
        }
        kin_print_field(printer, &record->fields[i], kin_reflect_cell(world, entity, type, row, i));
    }
    if (is_table) kin_print_raw(printer, " }");
    if (!is_link && !record->field_count) kin_print_raw(printer, kind == KIN_TAG ? "true" : "{}");
}

/* Rows with fields get a line each. */
static void print_list(kin_printer *printer, kin_world *world, kin_entity entity, kin_type type) {
    const size_t count = kin_reflect_row_count(world, entity, type);
    const bool is_tall = count > 1 && kin_reflect_record(world, type)->field_count;
    kin_print_raw(printer, "{");
    for (size_t row = 0; row < kin_printer_room(printer, count); row++) {
        if (row) kin_print_raw(printer, ",");
        kin_print_raw(printer, is_tall ? "\n    " : " ");
        print_row(printer, world, entity, type, row);
    }
    kin_print_omitted(printer, count);
    kin_print_raw(printer, is_tall ? "\n  }" : count ? " }" : "}");
}

void kin_print_entity(kin_printer *printer, kin_world *world, kin_entity entity) {
    printer->labels = world;
    kin_print_raw(printer, "entity ");
    kin_print_id(printer, entity);
    kin_location location;
    if (kin_locate(world, entity, &location) && location.cluster) {
        kin_print_raw(printer, " in cluster ");
        kin_print_integer(printer, location.cluster);
    }
    for (kin_type type = 0; (type = kin_entity_next_type(world, entity, type)) != 0;) {
        const kin_type_info *info = kin_type_describe(world, type);
        kin_print_raw(printer, "\n  ");
        kin_print_name(printer, info->name);
        kin_print_raw(printer, " = ");
        if (kin_kind_has(info->kind, KIN_HAS_LIST))
            print_list(printer, world, entity, type);
        else
            print_row(printer, world, entity, type, 0);
    }
}

static void print_handle(kin_printer *printer, const void *cell) {
    const kin_object object = *(const kin_object *)cell;
    kin_print_raw(printer, object ? "object " : "nil");
    if (object) kin_print_integer(printer, (int64_t)object);
}

size_t kin_inspect(kin_world *world, kin_entity entity, char *text, size_t size) {
    kin_text_sink sink = {text, size, 0};
    kin_printer printer = {
        .syntax = KIN_SYNTAX_LUA, .write = kin_text_sink_write, .print_any = print_handle, .context = &sink};
    kin_print_entity(&printer, world, entity);
    if (size) text[sink.length < size ? sink.length : size - 1] = '\0';
    return sink.length;
}
