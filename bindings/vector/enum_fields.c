/*
 * Enums on the vector tier. An enum's value is a case of the kind KIN_VT_CASE_TEXT whose `field` is the enum and whose
 * `number.integer` is the position in each lane. So comparing it with a string, or storing one, is work on integers.
 */
#include "vector/translator.h"

const kin_enum *kin_vt_enum_of(kin_vt_translator *t, const kin_vt_case *c) {
    return c->kind == KIN_VT_CASE_TEXT ? kin_vt_column_of(t, c->field).enumeration : NULL;
}

kin_vt_val kin_vt_enum_value(kin_vt_translator *t, kin_field field, kin_node position) {
    const kin_node last = kin_vector_integer(t->builder, kin_vt_column_of(t, field).enumeration->count - 1);
    /* Only C or a raw pointer can store a position that has no name, and reading that raises. */
    kin_vt_check(t, kin_vt_apply(t, KIN_OP_INT_LESS, last, position));
    return kin_vt_single(t, (kin_vt_case){.kind = KIN_VT_CASE_TEXT, .field = field, .number.integer = position});
}

static kin_node is_at(kin_vt_translator *t, const kin_vt_case *value, int position) {
    if (position < 0) return KIN_NODE_FALSE;
    return kin_vt_apply(t, KIN_OP_INT_EQUAL, value->number.integer, kin_vector_integer(t->builder, position));
}

kin_node kin_vt_enum_is(kin_vt_translator *t, const kin_vt_case *value, kin_text name) {
    return is_at(t, value, kin_enum_position(kin_vt_enum_of(t, value), name.bytes, name.length));
}

/* Returns the position in the field `to` of the name that an enum's value has in each lane, or -1 where it lacks it. */
static kin_node convert(kin_vt_translator *t, const kin_vt_case *value, kin_field to) {
    const kin_enum *from_names = kin_vt_enum_of(t, value), *to_names = kin_vt_column_of(t, to).enumeration;
    if (from_names == to_names) return value->number.integer;
    kin_node converted = kin_vector_integer(t->builder, -1);
    for (uint32_t i = 0; i < from_names->count; i++) {
        const int position = kin_enum_position(to_names, from_names->names[i], strlen(from_names->names[i]));
        if (position < 0) continue;
        converted =
            kin_vector_select(t->builder, is_at(t, value, (int)i), kin_vector_integer(t->builder, position), converted);
    }
    return converted;
}

kin_node kin_vt_enums_equal(kin_vt_translator *t, const kin_vt_case *a, const kin_vt_case *b) {
    return kin_vt_apply(t, KIN_OP_INT_EQUAL, convert(t, a, b->field), b->number.integer);
}

/* Returns the position in `field` of a case's string. Lanes in which it is none of the field's names exit. */
static kin_node position_of(kin_vt_translator *t, const kin_vt_case *c, kin_field field) {
    kin_node position = kin_vector_integer(t->builder, 0);
    if (c->kind == KIN_VT_CASE_STRING) {
        const kin_text name = kin_vt_pin_string(t, c);
        const int found = kin_enum_position(kin_vt_column_of(t, field).enumeration, name.bytes, name.length);
        kin_vt_check(t, found < 0);
        if (found >= 0) position = kin_vector_integer(t->builder, found);
    } else if (kin_vt_enum_of(t, c)) {
        const kin_node converted = convert(t, c, field);
        if (converted != c->number.integer) kin_vt_check(t, kin_vt_apply(t, KIN_OP_INT_LESS, converted, position));
        position = converted;
    } else {
        kin_vt_reject(t, c, "stores in an enum");
    }
    return position;
}

kin_node kin_vt_to_enum(kin_vt_translator *t, kin_field field, kin_vt_val value) {
    kin_node cell = kin_vector_integer(t->builder, 0), stored = KIN_NODE_FALSE;
    const kin_vt_case *c;
    KIN_VT_FOR_CASES(t, c, value) {
        const kin_node position = position_of(t, c, field), lanes = t->path;
        if (!lanes) continue;
        const bool is_first = !stored;
        stored = kin_vector_or(t->builder, stored, lanes);
        kin_vt_set_path(t, stored);
        cell = is_first ? position : kin_vector_select(t->builder, lanes, position, cell);
    }
    kin_vt_set_path(t, stored);
    return cell;
}
