/* Writing links as Graphviz text, for a live world or for a snapshot. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_GRAPHVIZ_H
#define KIN_UNSTABLE_GRAPHVIZ_H

#include "kin/unstable/printer.h"

/* The printer's syntax must be KIN_SYNTAX_GRAPHVIZ in all these calls. */
#define KIN_GRAPHVIZ_BEGIN "digraph kin {\n"
#define KIN_GRAPHVIZ_END "}\n"

/* Prints one link: its beginning, then each of its fields, and then its end. `any` fields are left out. */
void kin_graphviz_begin_link(kin_printer *printer, kin_entity holder, kin_entity target, const char *type_name);
void kin_graphviz_field(kin_printer *printer, const kin_field_info *field, const void *cell);
void kin_graphviz_end_link(kin_printer *printer);

/* Names an entity by its label. It prints nothing for an empty label. */
void kin_graphviz_label(kin_printer *printer, kin_entity entity, kin_text label);

/* Prints a whole graph of the given link types. It fails only if there is no memory. */
kin_status kin_graphviz_world(kin_printer *printer, kin_world *world, const kin_type *types, size_t count);

#endif
