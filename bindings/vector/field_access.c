/* Reading and writing fields: of refs and their arrays, and of any other value that is indexed. */
#include "kin/link_fields.h"
#include "kin/unstable/link_records.h"
#include "lua/handles.h"
#include "lua/values.h"
#include "lua/world_object.h"
#include "queries/query_object.h"
#include "vector/translator.h"

/* An array index that varies by lane is compared with every possible index, so it compiles only up to this length. */
enum {
    MAX_SEARCHED_LENGTH = 64
};

kin_world *kin_vt_core_of(kin_vt_translator *t) {
    return kin_lua_core(t->L, t->call->query->world);
}

kin_vt_used_type *kin_vt_use_type(kin_vt_translator *t, kin_type type, bool is_looked_up) {
    kin_vt_used_type *used = t->types;
    while (used < t->types + t->variant.type_count && used->type != type)
        used++;
    if (used == t->types + KIN_VT_MAX_USED_TYPES) {
        t->too_large = true;
        return t->types;
    }
    if (used == t->types + t->variant.type_count) {
        *used = (kin_vt_used_type){.type = type, .revision = kin_layout_of(kin_vt_core_of(t))->stores[type]->revision};
        t->variant.type_count++;
    }
    used->is_looked_up |= is_looked_up;
    return used;
}

kin_column kin_vt_column_of(kin_vt_translator *t, kin_field field) {
    return kin_layout_of(kin_vt_core_of(t))->columns[field];
}

static kin_vector_place place_of(kin_column column, uint32_t element) {
    uint32_t offset = column.column + element * (uint32_t)kin_lua_scalar_size(column.scalar);
    return (kin_vector_place){offset, (uint16_t)column.size, (uint16_t)column.type, column.scalar};
}

kin_field kin_vt_field_named(kin_vt_translator *t, kin_type type, kin_text name) {
    const kin_type_info *info = kin_type_describe(kin_vt_core_of(t), type);
    const kin_record_info *record = !info ? NULL
                                    : kin_kind_has(info->kind, KIN_HAS_TARGETS)
                                        ? kin_link_record_info(kin_vt_core_of(t), type)
                                        : &info->record;
    for (uint32_t i = 0; record && i < record->field_count; i++) {
        const kin_field_info *field = &record->fields[i];
        if (kin_vt_is_named(name, field->name)) return field->handle;
    }
    return 0;
}

/* ---- Cells ---- */

static kin_node load(kin_vt_translator *t, kin_vector_place place, kin_node entity) {
    if (entity != KIN_NODE_SELF) {
        kin_vt_lookup *lookup = kin_vt_allocate(t, sizeof *lookup);
        *lookup = (kin_vt_lookup){t->lookups, place, entity, t->path, t->lines[1]};
        t->lookups = lookup;
    }
    return kin_vector_load(t->builder, place, entity);
}

void kin_vt_guard_lookups(kin_vt_translator *t) {
    for (const kin_vt_lookup *lookup = t->lookups; lookup; lookup = lookup->before) {
        if (!kin_vector_stores(t->builder, lookup->place)) continue;
        t->variant.is_unfit_for_jobs = true;
        t->lines[1] = lookup->line;
        kin_vt_set_path(t, lookup->mask);
        kin_vt_exit_if(t, kin_vector_is_pending(t->builder, lookup->entity),
                       "reads a field of another entity that it also writes");
    }
}

static kin_node load_target(kin_vt_translator *t, kin_type link, kin_node entity) {
    return kin_vector_load(
        t->builder, (kin_vector_place){KIN_BLOCK_HEADER, sizeof(kin_entity), (uint16_t)link, KIN_ENTITY}, entity);
}

static kin_vt_val read_cell(kin_vt_translator *t, kin_vector_place place, kin_node entity) {
    kin_node cell = load(t, place, entity);
    if (place.scalar == KIN_BOOL) return kin_vt_either(t, cell, t->yes, t->no);
    /* The interpreter raises for an i64 that a double would round. */
    if (KIN_LUAJIT && place.scalar == KIN_I64)
        kin_vt_to_integer(t, (kin_vt_number){.integer = cell}, KIN_LUA_LOWEST_I64, KIN_LUA_HIGHEST_I64);
    kin_vt_val number =
        kin_vt_number_value(t, place.scalar <= KIN_F64 ? kin_vt_float(cell) : kin_vt_from_integer(t, cell));
    if (place.scalar != KIN_ENTITY) return number;
    return kin_vt_either(t, kin_vt_apply(t, KIN_OP_INT_EQUAL, cell, kin_vector_integer(t->builder, 0)), t->nil, number);
}

kin_vt_val kin_vt_read_field(kin_vt_translator *t, const kin_vt_case *ref, kin_field field) {
    kin_column column = kin_vt_column_of(t, field);
    /* In a job, even reading an `any` field is an error. */
    t->variant.is_unfit_for_jobs |= column.scalar == KIN_ANY;
    if (column.scalar == KIN_ANY) return kin_vt_unknown(t, "the value of an `any` field");
    if (column.enumeration) return kin_vt_enum_value(t, field, load(t, place_of(column, 0), ref->entity));
    if (column.scalar == KIN_STRING)
        return kin_vt_single(t, (kin_vt_case){.kind = KIN_VT_CASE_TEXT, .field = field, .entity = ref->entity});
    if (!column.length) return read_cell(t, place_of(column, 0), ref->entity);
    kin_vt_case array = *ref;
    array.kind = KIN_VT_CASE_ARRAY;
    array.field = field;
    return kin_vt_single(t, array);
}

kin_node kin_vt_text_is(kin_vt_translator *t, const kin_vt_case *field, kin_text text) {
    if (kin_vt_enum_of(t, field)) return kin_vt_enum_is(t, field, text);
    return kin_vector_text_is(t->builder, place_of(kin_vt_column_of(t, field->field), 0), field->entity, text);
}

/* Converts a value to the node to store in a cell. Lanes with a value that the field cannot hold exit. */
static kin_node to_cell(kin_vt_translator *t, kin_scalar scalar, kin_vt_val value) {
    static const int64_t ranges[][2] = {
        [KIN_I8] = {INT8_MIN, INT8_MAX},    [KIN_I16] = {INT16_MIN, INT16_MAX},
        [KIN_I32] = {INT32_MIN, INT32_MAX}, [KIN_I64] = {KIN_LUA_LOWEST_I64, KIN_LUA_HIGHEST_I64},
        [KIN_U8] = {0, UINT8_MAX},          [KIN_U16] = {0, UINT16_MAX},
        [KIN_U32] = {0, UINT32_MAX},        [KIN_ENTITY] = {1, KIN_ENTITY_LIMIT - 1}};
    if (scalar == KIN_BOOL) {
        value = kin_vt_cases(t, value);
        for (const kin_vt_case *c = value->cases; c < value->cases + value->count; c++)
            if (c->kind != KIN_VT_CASE_TRUE && c->kind != KIN_VT_CASE_FALSE) kin_vt_reject(t, c, "stores");
        return kin_vt_lanes_of(t, value, KIN_VT_CASE_TRUE);
    }
    kin_node cleared =
        scalar == KIN_ENTITY ? kin_vt_and(t, t->path, kin_vt_lanes_of(t, value, KIN_VT_CASE_NIL)) : KIN_NODE_FALSE;
    kin_vt_set_path(t, kin_vt_and(t, t->path, kin_vt_not(t, cleared)));
    kin_vt_number number = kin_vt_to_number(t, value, "stores");
    if (scalar <= KIN_F64) return number.real;
    kin_node zero = kin_vector_integer(t->builder, 0);
    kin_node integer = t->path ? kin_vt_to_integer(t, number, ranges[scalar][0], ranges[scalar][1]) : zero;
    kin_vt_set_path(t, kin_vector_or(t->builder, t->path, cleared));
    return kin_vector_select(t->builder, cleared, zero, integer);
}

/* ---- Refs and arrays ---- */

/* Returns the field that a key names. If there is none, all lanes exit and the result is 0. */
static kin_field ref_field(kin_vt_translator *t, const kin_vt_case *ref, const kin_vt_case *key) {
    if (key->kind != KIN_VT_CASE_STRING) {
        kin_vt_reject(t, key, "indexes a ref with");
        return 0;
    }
    kin_field field = kin_vt_field_named(t, ref->type, kin_vt_pin_string(t, key));
    if (!field) kin_vt_check(t, KIN_NODE_TRUE);
    return field;
}

/* Returns the index as a node, and sets `*first` and `*last` to the elements it may name, counting from 1. */
static kin_node array_index(kin_vt_translator *t, kin_column column, const kin_vt_case *key, int64_t *first,
                            int64_t *last) {
    kin_vt_number number = kin_vt_to_number(t, kin_vt_single(t, *key), "indexes an array with");
    if (column.length > MAX_SEARCHED_LENGTH) number = kin_vt_pin_number(t, number);
    kin_node index = kin_vt_to_integer(t, number, 1, column.length);
    kin_node_info info = kin_vector_describe(t->builder, index);
    if (!info.constant && column.length > MAX_SEARCHED_LENGTH)
        kin_vt_exit_if(t, KIN_NODE_TRUE, "indexes an array of more than %d numbers with an index that varies",
                       MAX_SEARCHED_LENGTH);
    *first = t->path && info.constant ? info.sample.integer : 1;
    *last = !t->path ? 0 : info.constant ? *first : column.length;
    return index;
}

static kin_node is_element(kin_vt_translator *t, kin_node index, int64_t element) {
    return kin_vt_apply(t, KIN_OP_INT_EQUAL, index, kin_vector_integer(t->builder, element));
}

static kin_vt_val read_element(kin_vt_translator *t, const kin_vt_case *array, const kin_vt_case *key) {
    kin_column column = kin_vt_column_of(t, array->field);
    int64_t first, last;
    kin_node index = array_index(t, column, key, &first, &last), cell = KIN_NODE_FALSE;
    if (first > last) return t->nil;
    for (int64_t element = first; element <= last; element++) {
        kin_node loaded = load(t, place_of(column, (uint32_t)element - 1), array->entity);
        cell = element == first ? loaded : kin_vector_select(t->builder, is_element(t, index, element), loaded, cell);
    }
    return kin_vt_number_value(t, column.scalar <= KIN_F64 ? kin_vt_float(cell) : kin_vt_from_integer(t, cell));
}

/*
 * If `holder` was looked up by entity id and not passed by the query, records that its type is written that way. Jobs
 * have their own rules for such writes, so the variant cannot run in a job.
 */
static void note_write(kin_vt_translator *t, const kin_vt_case *holder, kin_type type) {
    if (!holder->is_looked_up) return;
    kin_vt_use_type(t, type, true)->is_written = true;
    t->variant.is_unfit_for_jobs = true;
}

static void write_element(kin_vt_translator *t, const kin_vt_case *array, const kin_vt_case *key, kin_vt_val value) {
    kin_column column = kin_vt_column_of(t, array->field);
    int64_t first, last;
    kin_node index = array_index(t, column, key, &first, &last), cell = to_cell(t, column.scalar, value);
    note_write(t, array, column.type);
    for (int64_t element = first; element <= last; element++)
        kin_vector_store(t->builder, place_of(column, (uint32_t)element - 1), cell,
                         kin_vt_and(t, t->path, is_element(t, index, element)));
}

/* Storing a string allocates, so the lanes exit unless the field already holds that string. */
static void write_text(kin_vt_translator *t, kin_field field, kin_vt_val value) {
    const kin_vt_case own = {.kind = KIN_VT_CASE_TEXT, .field = field, .entity = KIN_NODE_SELF};
    kin_vt_results results = {0};
    const kin_vt_case *c;
    KIN_VT_FOR_CASES(t, c, value) {
        kin_node same = c->kind == KIN_VT_CASE_STRING
                            ? kin_vt_text_is(t, &own, kin_vt_pin_string(t, c))
                            : c->kind == own.kind && c->field == field && c->entity == own.entity;
        if (c->kind == KIN_VT_CASE_STRING || c->kind == KIN_VT_CASE_TEXT)
            kin_vt_exit_if(t, kin_vt_not(t, same), "changes a string field");
        else
            kin_vt_reject(t, c, "stores");
        kin_vt_deliver(t, &results, NULL, 0);
    }
    kin_vt_collect(t, &results);
}

void kin_vt_write_field(kin_vt_translator *t, const kin_vt_case *ref, kin_field field, kin_vt_val value) {
    kin_column column = kin_vt_column_of(t, field);
    note_write(t, ref, column.type);
    if (column.length || column.scalar == KIN_ANY) {
        kin_vt_exit_if(t, KIN_NODE_TRUE, "assigns to %s", column.length ? "a whole array" : "an `any` field");
    } else if (column.scalar == KIN_STRING) {
        write_text(t, field, value);
    } else {
        kin_node cell = column.enumeration ? kin_vt_to_enum(t, field, value) : to_cell(t, column.scalar, value);
        kin_vector_store(t->builder, place_of(column, 0), cell, t->path);
    }
}

static kin_vt_val object_value(kin_vt_translator *t, const kin_vt_case *ref) {
    const kin_type_info *info = kin_type_describe(kin_vt_core_of(t), ref->type);
    kin_vt_case object = *kin_vt_unknown(t, "the value of an object")->cases;
    object.field = info ? info->record.fields[0].handle : 0;
    object.entity = ref->entity;
    return kin_vt_single(t, object);
}

/*
 * An object's value may be `false`, which only Lua can tell, so the engine calls the run's `is_true` for each entity
 * that has the object. The variant therefore cannot run in a job.
 */
kin_node kin_vt_object_is_true(kin_vt_translator *t, const kin_vt_case *object) {
    t->variant.is_unfit_for_jobs = true;
    return kin_vector_object_is_true(t->builder, place_of(kin_vt_column_of(t, object->field), 0), object->entity);
}

kin_vt_val kin_vt_type_value(kin_vt_translator *t, const kin_lua_handle *type, const kin_vt_case *ref) {
    switch (type->kind) {
    case KIN_COMPONENT: return kin_vt_single(t, *ref);
    case KIN_TAG: return t->yes;
    case KIN_LINK: return kin_vt_number_value(t, kin_vt_from_integer(t, load_target(t, type->type, ref->entity)));
    case KIN_OBJECT: return object_value(t, ref);
    default: return kin_vt_unknown(t, "a list or a buffer");
    }
}

bool kin_vt_has_view(const kin_lua_handle *type) {
    return type->kind == KIN_BUFFER || type->kind == KIN_LINKS;
}

bool kin_vt_is_listed(const kin_vt_translator *t) {
    return t->call->query->query.traits & KIN_QUERY_LISTED;
}

kin_node kin_vt_row_entity(kin_vt_translator *t) {
    return kin_vt_is_listed(t) ? kin_vector_holder(t->builder, t->call->query->argument_count)
                               : kin_vector_entity(t->builder);
}

bool kin_vt_use_pool(kin_vt_translator *t, const kin_lua_handle *link, bool is_looked_up) {
    kin_vt_core_of(t);
    kin_vt_use_type(t, link->type, is_looked_up);
    if (link->store->pool) kin_vt_use_type(t, link->store->pool->type, is_looked_up);
    return link->store->pool != NULL;
}

/* In pooled rows a lane is a record, which can be written in place. Other rows name their records in a column. */
static kin_vt_val edge_value(kin_vt_translator *t, const kin_lua_argument *argument) {
    if (!kin_vt_use_pool(t, argument->type, false)) return kin_vt_unknown(t, "an edge that has no fields");
    const bool is_pooled = t->call->query->query.traits & KIN_QUERY_POOLED;
    return kin_vt_single(
        t, (kin_vt_case){.kind = KIN_VT_CASE_REF,
                         .type = argument->type->type,
                         .entity = is_pooled ? KIN_NODE_SELF : kin_vector_passed_record(t->builder, argument->index),
                         .read_only = argument->read_only || !is_pooled});
}

kin_vt_val kin_vt_argument_value(kin_vt_translator *t, const kin_lua_argument *argument) {
    if (argument->form == KIN_LUA_PASSES_EDGE) return edge_value(t, argument);
    const bool is_elsewhere = argument->has_holder || kin_vt_is_listed(t);
    const kin_node entity = is_elsewhere ? kin_vector_holder(t->builder, argument->index) : KIN_NODE_SELF;
    if (argument->form == KIN_LUA_PASSES_ENTITY) return kin_vt_number_value(t, kin_vt_from_integer(t, entity));
    kin_vt_use_type(t, argument->type->type, false);
    const kin_vt_case ref = {.kind = KIN_VT_CASE_REF,
                             .type = argument->type->type,
                             .entity = entity,
                             .read_only = argument->read_only || is_elsewhere};
    kin_vt_val value = kin_vt_type_value(t, argument->type, &ref);
    if (!argument->optional || kin_vt_has_view(argument->type)) return value;
    return kin_vt_either(t, kin_vector_has(t->builder, argument->type->type, entity), value, t->nil);
}

/* ---- Any value ---- */

kin_vt_val kin_vt_get_case(kin_vt_translator *t, const kin_vt_case *object, const kin_vt_case *key) {
    if (object->kind == KIN_VT_CASE_TEMPORARY)
        return kin_vt_inherit(t, object, key, kin_vt_temporary_get(t, object->temporary, key));
    if (kin_vt_is_table(t, object)) return kin_vt_table_get(t, object->input, key, false);
    if (kin_vt_class_of(t, object) == KIN_VT_CLASS_USERDATA || kin_vt_class_of(t, object) == KIN_VT_CLASS_CDATA)
        return kin_vt_index_userdata(t, object, key);
    if (object->kind == KIN_VT_CASE_ARRAY) return read_element(t, object, key);
    if (object->kind != KIN_VT_CASE_REF) {
        kin_vt_reject(t, object, "indexes");
        return t->nil;
    }
    const bool is_no_field =
        key->kind == KIN_VT_CASE_STRING && !kin_vt_field_named(t, object->type, kin_vt_pin_string(t, key));
    kin_vt_val method = is_no_field ? kin_vt_ref_method(t, object, key) : NULL;
    if (method) {
        kin_vt_check(t, kin_vt_lanes_of(t, method, KIN_VT_CASE_NIL));
        return method;
    }
    kin_field field = ref_field(t, object, key);
    return field ? kin_vt_read_field(t, object, field) : t->nil;
}

static void write_named_field(kin_vt_translator *t, const kin_vt_case *ref, const kin_vt_case *key, kin_vt_val value) {
    kin_field field = ref_field(t, ref, key);
    if (field) kin_vt_write_field(t, ref, field, value);
}

static const char *why_read_only(kin_vt_translator *t, const kin_vt_case *ref) {
    if (kin_layout_of(kin_vt_core_of(t))->stores[ref->type]->pool)
        return "writes to an edge that is read-only, or that is not all that the query passes";
    return kin_vt_is_listed(t) ? "writes to a component, in rows that are not in the order of their entities' storage"
                               : "writes to a component that is read-only, or another entity's";
}

static void set_one(kin_vt_translator *t, const kin_vt_case *object, const kin_vt_case *key, kin_vt_val value) {
    if (object->kind == KIN_VT_CASE_TEMPORARY)
        kin_vt_assign_to_temporary(t, object, key, value);
    else if (kin_vt_is_table(t, object))
        kin_vt_table_set(t, object->input, key, value);
    else if (object->kind != KIN_VT_CASE_REF && object->kind != KIN_VT_CASE_ARRAY)
        kin_vt_reject(t, object, "writes to");
    else if (object->read_only)
        kin_vt_exit_if(t, KIN_NODE_TRUE, "%s", why_read_only(t, object));
    else if (object->kind == KIN_VT_CASE_ARRAY)
        write_element(t, object, key, value);
    else
        write_named_field(t, object, key, value);
}

kin_vt_val kin_vt_get_by_cases(kin_vt_translator *t, kin_vt_val object, kin_vt_val key, kin_vt_case_getter get) {
    kin_vt_results results = {.wanted = 1};
    const kin_vt_case *o, *k;
    KIN_VT_FOR_CASES(t, o, object) {
        KIN_VT_FOR_CASES(t, k, key) {
            t->alternatives = o_iterator.value->count;
            kin_vt_deliver_one(t, &results, get(t, o, k));
        }
    }
    return kin_vt_collect(t, &results);
}

kin_vt_val kin_vt_get_index(kin_vt_translator *t, kin_vt_val object, kin_vt_val key) {
    return kin_vt_get_by_cases(t, object, key, kin_vt_get_case);
}

void kin_vt_set_index(kin_vt_translator *t, kin_vt_val object, kin_vt_val key, kin_vt_val value) {
    kin_vt_results results = {0};
    const kin_vt_case *o, *k;
    KIN_VT_FOR_CASES(t, o, object) {
        KIN_VT_FOR_CASES(t, k, key) {
            set_one(t, o, k, value);
            kin_vt_deliver(t, &results, NULL, 0);
        }
    }
    kin_vt_collect(t, &results);
}

kin_vt_val kin_vt_length(kin_vt_translator *t, kin_vt_val object) {
    kin_vt_results results = {.wanted = 1};
    const kin_vt_case *c;
    KIN_VT_FOR_CASES(t, c, object) {
        kin_vt_val length = t->nil;
        if (c->kind == KIN_VT_CASE_ARRAY)
            length = kin_vt_integer_value(t, kin_vt_column_of(t, c->field).length);
        else if (c->kind == KIN_VT_CASE_STRING)
            length = kin_vt_integer_value(t, (int64_t)kin_vt_pin_string(t, c).length);
        else if (kin_vt_is_table(t, c))
            length = kin_vt_table_length(t, c);
        else
            kin_vt_reject(t, c, "takes the length of");
        kin_vt_deliver(t, &results, &length, 1);
    }
    return kin_vt_collect(t, &results);
}
