/* The methods and operators of refs (lua/ref_methods.h) on the vector tier. A type's table of methods is an input. */
#include "vector/translator.h"

/* Returns the table of methods of the case, or NULL unless that is a ref whose type has one. */
static kin_vt_val methods_of(kin_vt_translator *t, const kin_vt_case *c) {
    if (!t->call->query->world->has_methods) return NULL;
    const kin_vt_class class = kin_vt_class_of(t, c);
    kin_vt_case kept;
    if ((class == KIN_VT_CLASS_USERDATA || class == KIN_VT_CLASS_CDATA) && kin_vt_pin_ref(t, c, &kept)) c = &kept;
    if (c->kind != KIN_VT_CASE_REF) return NULL;
    const uint32_t input = kin_vt_find_input(t, KIN_VT_SOURCE_METHODS, 0, (int32_t)c->type, (kin_text){0});
    const bool is_table =
        t->inputs[input].class == KIN_VT_CLASS_TABLE || t->inputs[input].class == KIN_VT_CLASS_INSTANCE;
    return is_table ? kin_vt_input_value(t, input) : NULL;
}

kin_vt_val kin_vt_ref_method(kin_vt_translator *t, const kin_vt_case *ref, const kin_vt_case *name) {
    kin_vt_val methods = methods_of(t, ref);
    if (!methods) return NULL;
    kin_vt_val method = kin_vt_cases(t, kin_vt_get_index(t, methods, kin_vt_single(t, *name)));
    for (const kin_vt_case *c = method->cases; c < method->cases + method->count; c++)
        if (c->kind != KIN_VT_CASE_NIL && !kin_vt_is_function(t, c)) kin_vt_check(t, c->when);
    return method;
}

kin_node kin_vt_lanes_with_methods(kin_vt_translator *t, kin_vt_val value) {
    kin_node lanes = KIN_NODE_FALSE;
    if (!t->call->query->world->has_methods) return lanes;
    value = kin_vt_cases(t, value);
    const kin_node path = t->path;
    kin_node remaining = path;
    for (const kin_vt_case *c = value->cases; c < value->cases + value->count; c++) {
        if (c->kind != KIN_VT_CASE_REF && c->kind != KIN_VT_CASE_INPUT) continue;
        const kin_node own = kin_vt_and(t, path, c->when);
        kin_vt_set_path(t, own);
        if (methods_of(t, c)) lanes = kin_vector_or(t->builder, lanes, c->when);
        if (!t->path) remaining = kin_vt_and(t, remaining, kin_vt_not(t, own));
    }
    kin_vt_set_path(t, remaining);
    return lanes;
}
