/* Indexing refs, arrays, handles and tables, and the world's lookups. */
#include "compile/translator.h"
#include "lua/values.h"

/* An array with an index that varies is searched element by element. */
enum {
    MAX_SEARCHED_LENGTH = 64
};

/* Asked for each time, since a finalizer may have closed the world or moved its arrays. */
static kin_world *core_of(kin_translator *t) {
    return kin_lua_core(t->L, t->call->query->world);
}

static void use_type(kin_translator *t, kin_type type, bool is_looked_up) {
    kin_used_type *used = t->types;
    while (used < t->types + t->variant.type_count && used->type != type)
        used++;
    if (used == t->types + KIN_MAX_USED_TYPES) {
        t->too_large = true;
        return;
    }
    if (used == t->types + t->variant.type_count) {
        *used = (kin_used_type){.type = type, .revision = kin_layout_of(core_of(t))->stores[type]->revision};
        t->variant.type_count++;
    }
    used->is_looked_up |= is_looked_up;
}

static kin_column column_of(kin_translator *t, kin_field field) {
    return kin_layout_of(core_of(t))->columns[field];
}

static kin_vector_place place_of(kin_column column, uint32_t element) {
    uint32_t offset = column.column + element * (uint32_t)kin_lua_scalar_size(column.scalar);
    return (kin_vector_place){offset, (uint16_t)column.size, (uint16_t)column.type, column.scalar};
}

static kin_field find_field(kin_translator *t, kin_type type, kin_text name) {
    const kin_type_info *info = kin_type_describe(core_of(t), type);
    for (uint32_t i = 0; info && i < info->record.field_count; i++) {
        const kin_field_info *field = &info->record.fields[i];
        if (kin_is_named(name, field->name)) return field->handle;
    }
    return 0;
}

/* ---- Cells ---- */

static kin_node load(kin_translator *t, kin_vector_place place, kin_node entity) {
    if (entity != KIN_NODE_SELF) {
        kin_lookup *lookup = kin_take_memory(t, sizeof *lookup);
        *lookup = (kin_lookup){t->lookups, place, entity, t->path, t->lines[1]};
        t->lookups = lookup;
    }
    return kin_vector_load(t->builder, place, entity);
}

void kin_guard_lookups(kin_translator *t) {
    for (const kin_lookup *lookup = t->lookups; lookup; lookup = lookup->before) {
        if (!kin_vector_stores(t->builder, lookup->place)) continue;
        t->variant.is_unfit_for_jobs = true;
        t->lines[1] = lookup->line;
        kin_follow(t, lookup->mask);
        kin_leave(t, kin_vector_is_pending(t->builder, lookup->entity),
                  "reads a field of another entity that it also writes");
    }
}

static kin_node load_target(kin_translator *t, kin_type link, kin_node entity) {
    return kin_vector_load(
        t->builder, (kin_vector_place){KIN_BLOCK_HEADER, sizeof(kin_entity), (uint16_t)link, KIN_ENTITY}, entity);
}

static kin_val read_cell(kin_translator *t, kin_vector_place place, kin_node entity) {
    kin_node cell = load(t, place, entity);
    if (place.scalar == KIN_BOOL) return kin_either(t, cell, t->yes, t->no);
    kin_val number = kin_number_value(t, place.scalar <= KIN_F64 ? kin_float(cell) : kin_whole(t, cell));
    if (place.scalar != KIN_ENTITY) return number;
    return kin_either(t, kin_apply(t, KIN_OP_INT_EQUAL, cell, kin_vector_integer(t->builder, 0)), t->nil, number);
}

static kin_val read_field(kin_translator *t, kin_field field, kin_node entity, bool read_only) {
    kin_column column = column_of(t, field);
    /* In a job, even reading one is an error. */
    t->variant.is_unfit_for_jobs |= column.scalar == KIN_ANY;
    if (column.scalar == KIN_ANY) return kin_unknown(t, "the value of an `any` field");
    if (column.scalar == KIN_STRING)
        return kin_single(t, (kin_case){.kind = KIN_CASE_TEXT, .field = field, .entity = entity});
    if (!column.length) return read_cell(t, place_of(column, 0), entity);
    return kin_single(t, (kin_case){.kind = KIN_CASE_ARRAY, .field = field, .entity = entity, .read_only = read_only});
}

kin_node kin_text_is(kin_translator *t, const kin_case *field, kin_text text) {
    return kin_vector_text_is(t->builder, place_of(column_of(t, field->field), 0), field->entity, text);
}

/* The lanes in which a value is of one kind. */
static kin_node lanes_of(kin_translator *t, kin_val value, kin_case_kind kind) {
    value = kin_cases(t, value);
    for (const kin_case *c = value->cases; c < value->cases + value->count; c++)
        if (c->kind == kind) return c->when;
    return KIN_NODE_FALSE;
}

/* The node to store. Lanes with a value that the field cannot hold leave. */
static kin_node to_cell(kin_translator *t, kin_scalar scalar, kin_val value) {
    static const int64_t ranges[][2] = {
        [KIN_I8] = {INT8_MIN, INT8_MAX},    [KIN_I16] = {INT16_MIN, INT16_MAX},
        [KIN_I32] = {INT32_MIN, INT32_MAX}, [KIN_I64] = {-KIN_LUA_MAX_I64, KIN_LUA_MAX_I64},
        [KIN_U8] = {0, UINT8_MAX},          [KIN_U16] = {0, UINT16_MAX},
        [KIN_U32] = {0, UINT32_MAX},        [KIN_ENTITY] = {1, KIN_ENTITY_LIMIT - 1}};
    if (scalar == KIN_BOOL) {
        value = kin_cases(t, value);
        for (const kin_case *c = value->cases; c < value->cases + value->count; c++)
            if (c->kind != KIN_CASE_TRUE && c->kind != KIN_CASE_FALSE) kin_reject(t, c, "stores");
        return lanes_of(t, value, KIN_CASE_TRUE);
    }
    kin_node cleared = scalar == KIN_ENTITY ? kin_both(t, t->path, lanes_of(t, value, KIN_CASE_NIL)) : KIN_NODE_FALSE;
    kin_follow(t, kin_both(t, t->path, kin_unless(t, cleared)));
    kin_number number = kin_to_number(t, value, "stores");
    if (scalar <= KIN_F64) return number.real;
    kin_node zero = kin_vector_integer(t->builder, 0);
    kin_node integer = t->path ? kin_to_integer(t, number, ranges[scalar][0], ranges[scalar][1]) : zero;
    kin_follow(t, kin_vector_or(t->builder, t->path, cleared));
    return kin_vector_select(t->builder, cleared, zero, integer);
}

/* ---- Refs and arrays ---- */

/* The field that a key names; 0, with all lanes gone, if there is none. */
static kin_field ref_field(kin_translator *t, const kin_case *ref, const kin_case *key) {
    if (key->kind != KIN_CASE_STRING) {
        kin_reject(t, key, "indexes a ref with");
        return 0;
    }
    kin_field field = find_field(t, ref->type, kin_pin_string(t, key));
    if (!field) kin_check(t, KIN_NODE_TRUE);
    return field;
}

/* The elements that an index may name, from `*first` to `*last`, counting from 1. Returns the index. */
static kin_node array_index(kin_translator *t, kin_column column, const kin_case *key, int64_t *first, int64_t *last) {
    kin_number number = kin_to_number(t, kin_single(t, *key), "indexes an array with");
    if (column.length > MAX_SEARCHED_LENGTH) number = kin_pin_number(t, number);
    kin_node index = kin_to_integer(t, number, 1, column.length);
    kin_node_info info = kin_vector_describe(t->builder, index);
    if (!info.constant && column.length > MAX_SEARCHED_LENGTH)
        kin_leave(t, KIN_NODE_TRUE, "indexes an array of more than %d numbers with an index that varies",
                  MAX_SEARCHED_LENGTH);
    *first = t->path && info.constant ? info.sample.integer : 1;
    *last = !t->path ? 0 : info.constant ? *first : column.length;
    return index;
}

static kin_node is_element(kin_translator *t, kin_node index, int64_t element) {
    return kin_apply(t, KIN_OP_INT_EQUAL, index, kin_vector_integer(t->builder, element));
}

static kin_val read_element(kin_translator *t, const kin_case *array, const kin_case *key) {
    kin_column column = column_of(t, array->field);
    int64_t first, last;
    kin_node index = array_index(t, column, key, &first, &last), cell = KIN_NODE_FALSE;
    if (first > last) return t->nil;
    for (int64_t element = first; element <= last; element++) {
        kin_node loaded = load(t, place_of(column, (uint32_t)element - 1), array->entity);
        cell = element == first ? loaded : kin_vector_select(t->builder, is_element(t, index, element), loaded, cell);
    }
    return kin_number_value(t, column.scalar <= KIN_F64 ? kin_float(cell) : kin_whole(t, cell));
}

static void write_element(kin_translator *t, const kin_case *array, const kin_case *key, kin_val value) {
    kin_column column = column_of(t, array->field);
    int64_t first, last;
    kin_node index = array_index(t, column, key, &first, &last), cell = to_cell(t, column.scalar, value);
    for (int64_t element = first; element <= last; element++)
        kin_vector_store(t->builder, place_of(column, (uint32_t)element - 1), cell,
                         kin_both(t, t->path, is_element(t, index, element)));
}

static void write_field(kin_translator *t, const kin_case *ref, const kin_case *key, kin_val value) {
    kin_field field = ref_field(t, ref, key);
    if (!field) return;
    kin_column column = column_of(t, field);
    if (column.length || column.scalar > KIN_ENTITY) {
        const char *what = column.length                 ? "a whole array"
                           : column.scalar == KIN_STRING ? "a string field"
                                                         : "an `any` field";
        kin_leave(t, KIN_NODE_TRUE, "assigns to %s", what);
        return;
    }
    kin_node cell = to_cell(t, column.scalar, value);
    kin_vector_store(t->builder, place_of(column, 0), cell, t->path);
}

/* What world:get gives for a type that the entity has. */
static kin_val type_value(kin_translator *t, const kin_lua_handle *type, kin_node entity, bool read_only) {
    switch (type->kind) {
    case KIN_COMPONENT:
        return kin_single(
            t, (kin_case){.kind = KIN_CASE_REF, .type = type->type, .entity = entity, .read_only = read_only});
    case KIN_TAG: return t->yes;
    case KIN_LINK: return kin_number_value(t, kin_whole(t, load_target(t, type->type, entity)));
    default: return kin_unknown(t, type->kind == KIN_OBJECT ? "the value of an object" : "a list or a buffer");
    }
}

static bool has_view(const kin_lua_handle *type) {
    return type->kind == KIN_BUFFER || type->kind == KIN_LINKS;
}

kin_val kin_argument_value(kin_translator *t, const kin_lua_argument *argument) {
    kin_node entity = KIN_NODE_SELF, present = KIN_NODE_TRUE;
    use_type(t, argument->type->type, false);
    if (argument->link) {
        use_type(t, argument->link->type, false);
        entity = load_target(t, argument->link->type, KIN_NODE_SELF);
        present = kin_vector_has(t->builder, argument->link->type, KIN_NODE_SELF);
    }
    kin_val value = type_value(t, argument->type, entity, argument->read_only || argument->link);
    if (!argument->optional || has_view(argument->type)) return value;
    return kin_either(t, kin_both(t, present, kin_vector_has(t->builder, argument->type->type, entity)), value, t->nil);
}

/* ---- Userdata from outside ---- */

static bool pin_world(kin_translator *t, const kin_case *c) {
    if (c->kind != KIN_CASE_INPUT || kin_lua_test_world(t->L, kin_input_slot(t, c->input)) != t->call->query->world)
        return false;
    t->inputs[c->input].pin = KIN_PIN_WORLD;
    return true;
}

static const kin_lua_handle *pin_handle(kin_translator *t, const kin_case *c) {
    const kin_lua_handle *handle =
        c->kind == KIN_CASE_INPUT ? kin_lua_test_handle(t->L, kin_input_slot(t, c->input)) : NULL;
    if (!handle || handle->world != t->call->query->world) return NULL;
    t->inputs[c->input].pin = KIN_PIN_HANDLE;
    t->inputs[c->input].pinned = handle;
    return handle;
}

/* A ref that is kept outside the function is read as a lookup of its entity. */
static bool pin_ref(kin_translator *t, const kin_case *c, kin_case *ref) {
    kin_lua_ref found;
    if (!kin_to_component_ref(t->call, kin_input_slot(t, c->input), &found)) return false;
    t->inputs[c->input].pin = KIN_PIN_REF;
    t->inputs[c->input].pinned = found.type;
    use_type(t, found.type->type, true);
    kin_node entity =
        kin_vector_input(t->builder, c->input, KIN_LANE_I64, (kin_lane_value){.integer = (int64_t)found.entity}, true);
    kin_check(t, kin_unless(t, kin_vector_has(t->builder, found.type->type, entity)));
    *ref = (kin_case){
        .kind = KIN_CASE_REF, .when = KIN_NODE_TRUE, .type = found.type->type, .entity = entity, .read_only = true};
    return true;
}

static kin_val world_method(kin_translator *t, kin_text name) {
    kin_builtin method = kin_is_named(name, "get")   ? KIN_BUILTIN_WORLD_GET
                         : kin_is_named(name, "has") ? KIN_BUILTIN_WORLD_HAS
                                                     : KIN_BUILTIN_WORLD_ALIVE;
    if (method != KIN_BUILTIN_WORLD_ALIVE || kin_is_named(name, "alive"))
        return kin_single(t, (kin_case){.kind = KIN_CASE_BUILTIN, .builtin = method});
    kin_leave(t, KIN_NODE_TRUE, "calls world:%.*s", name.length < 60 ? (int)name.length : 60, name.bytes);
    return t->nil;
}

static kin_val get_one(kin_translator *t, const kin_case *object, const kin_case *key);

static kin_val index_userdata(kin_translator *t, const kin_case *object, const kin_case *key) {
    kin_case ref;
    if (pin_ref(t, object, &ref)) return get_one(t, &ref, key);
    if (key->kind == KIN_CASE_STRING && pin_world(t, object)) return world_method(t, kin_pin_string(t, key));
    const kin_lua_handle *type = key->kind == KIN_CASE_STRING ? pin_handle(t, object) : NULL;
    if (type && !type->field && type->kind == KIN_COMPONENT) {
        use_type(t, type->type, false);
        kin_field field = find_field(t, type->type, kin_pin_string(t, key));
        if (field) return kin_single(t, (kin_case){.kind = KIN_CASE_HANDLE, .type = type->type, .field = field});
    }
    kin_reject(t, object, "uses");
    return t->nil;
}

/* ---- world:get, world:has and world:alive ---- */

/* A component's field, or a type by handle or name; NULL, with all lanes gone, for anything else. */
static const kin_lua_handle *to_handle(kin_translator *t, kin_val value, bool takes_field) {
    value = kin_cases(t, value);
    const kin_case *c = value->cases;
    const kin_lua_handle *handle = value->count == 1 ? pin_handle(t, c) : NULL;
    if (value->count == 1 && c->kind == KIN_CASE_HANDLE)
        handle = kin_lua_field_handle(t->L, t->call->query->world, c->field);
    if (value->count == 1 && c->kind == KIN_CASE_STRING) {
        kin_text text = kin_pin_string(t, c);
        char *name = memcpy(kin_take_memory(t, text.length + 1), text.bytes, text.length);
        kin_type type = strlen(name) == text.length ? kin_type_find(core_of(t), name) : 0;
        if (type) handle = kin_lua_type_handle(t->L, t->call->query->world, type);
    }
    if (handle) use_type(t, handle->type, true);
    bool is_usable = handle && kin_type_describe(core_of(t), handle->type) &&
                     (!handle->field || (takes_field && handle->kind == KIN_COMPONENT &&
                                         column_of(t, handle->field).live == KIN_COLUMN_STORED));
    if (!is_usable) kin_leave(t, KIN_NODE_TRUE, "looks up something that is not always the same type or field");
    return is_usable ? handle : NULL;
}

static kin_val world_get(kin_translator *t, kin_node entity, kin_val what) {
    const kin_lua_handle *handle = to_handle(t, what, true);
    if (!handle) return t->nil;
    if (has_view(handle)) return type_value(t, handle, entity, true);
    kin_node has = kin_vector_has(t->builder, handle->type, entity), path = t->path;
    kin_follow(t, kin_both(t, path, has));
    kin_val value = handle->field ? read_field(t, handle->field, entity, true) : type_value(t, handle, entity, true);
    kin_follow(t, path);
    return kin_either(t, has, value, t->nil);
}

kin_val kin_call_world(kin_translator *t, kin_builtin method, const kin_val *arguments, int32_t count) {
    kin_val self = kin_cases(t, count ? arguments[0] : t->nil);
    if (count < (method == KIN_BUILTIN_WORLD_ALIVE ? 2 : 3) || self->count != 1 || !pin_world(t, self->cases)) {
        kin_leave(t, KIN_NODE_TRUE, "calls a method of the world in an unusual way");
        return t->nil;
    }
    kin_node entity = kin_to_integer(t, kin_to_number(t, arguments[1], "looks up"), 0, KIN_ENTITY_LIMIT - 1);
    if (entity == kin_vector_entity(t->builder)) entity = KIN_NODE_SELF;
    if (method == KIN_BUILTIN_WORLD_GET) return world_get(t, entity, arguments[2]);
    kin_node has = method == KIN_BUILTIN_WORLD_ALIVE ? kin_vector_has(t->builder, 0, entity) : KIN_NODE_TRUE;
    for (int32_t i = 2; i < count && method == KIN_BUILTIN_WORLD_HAS; i++) {
        const kin_lua_handle *type = to_handle(t, arguments[i], false);
        if (type) has = kin_both(t, has, kin_vector_has(t->builder, type->type, entity));
    }
    return kin_either(t, has, t->yes, t->no);
}

/* ---- Any value ---- */

static kin_class class_of(const kin_translator *t, const kin_case *c) {
    return c->kind == KIN_CASE_INPUT ? t->inputs[c->input].class : KIN_CLASS_OTHER;
}

static bool is_table(const kin_translator *t, const kin_case *c) {
    return class_of(t, c) == KIN_CLASS_TABLE || class_of(t, c) == KIN_CLASS_INSTANCE;
}

static kin_val get_one(kin_translator *t, const kin_case *object, const kin_case *key) {
    if (is_table(t, object)) return kin_table_get(t, object->input, key);
    if (class_of(t, object) == KIN_CLASS_USERDATA || class_of(t, object) == KIN_CLASS_CDATA)
        return index_userdata(t, object, key);
    if (object->kind == KIN_CASE_ARRAY) return read_element(t, object, key);
    if (object->kind != KIN_CASE_REF) {
        kin_reject(t, object, "indexes");
        return t->nil;
    }
    kin_field field = ref_field(t, object, key);
    return field ? read_field(t, field, object->entity, object->read_only) : t->nil;
}

static void set_one(kin_translator *t, const kin_case *object, const kin_case *key, kin_val value) {
    if (is_table(t, object))
        kin_table_set(t, object->input, key, value);
    else if (object->kind != KIN_CASE_REF && object->kind != KIN_CASE_ARRAY)
        kin_reject(t, object, "writes to");
    else if (object->read_only)
        kin_leave(t, KIN_NODE_TRUE, "writes to a component that is read-only or was looked up");
    else if (object->kind == KIN_CASE_ARRAY)
        write_element(t, object, key, value);
    else
        write_field(t, object, key, value);
}

kin_val kin_get_index(kin_translator *t, kin_val object, kin_val key) {
    kin_results results = {.wanted = 1};
    const kin_case *o, *k;
    KIN_FOR_CASES(t, o, object) {
        KIN_FOR_CASES(t, k, key) {
            kin_val value = get_one(t, o, k);
            kin_deliver(t, &results, &value, 1);
        }
    }
    return kin_collect(t, &results);
}

void kin_set_index(kin_translator *t, kin_val object, kin_val key, kin_val value) {
    kin_results results = {0};
    const kin_case *o, *k;
    KIN_FOR_CASES(t, o, object) {
        KIN_FOR_CASES(t, k, key) {
            set_one(t, o, k, value);
            kin_deliver(t, &results, NULL, 0);
        }
    }
    kin_collect(t, &results);
}

kin_val kin_length(kin_translator *t, kin_val object) {
    kin_results results = {.wanted = 1};
    const kin_case *c;
    KIN_FOR_CASES(t, c, object) {
        kin_val length = t->nil;
        if (c->kind == KIN_CASE_ARRAY)
            length = kin_integer_value(t, column_of(t, c->field).length);
        else if (c->kind == KIN_CASE_STRING)
            length = kin_integer_value(t, (int64_t)kin_pin_string(t, c).length);
        else if (class_of(t, c) == KIN_CLASS_TABLE)
            length = kin_input_value(t, kin_find_input(t, KIN_SOURCE_LENGTH, c->input, 0, (kin_text){0}));
        else
            kin_reject(t, c, "takes the length of");
        kin_deliver(t, &results, &length, 1);
    }
    return kin_collect(t, &results);
}
