/* Translates uses of kin's own objects where they are inputs of a function: the world, handles and refs. */
#include "lua/handles.h"
#include "lua/refs.h"
#include "lua/world_object.h"
#include "vector/translator.h"

#include <string.h>

static bool pin_world(kin_vt_translator *t, const kin_vt_case *c) {
    if (c->kind != KIN_VT_CASE_INPUT ||
        kin_lua_test_world(t->L, kin_vt_input_slot(t, c->input)) != t->call->query->world)
        return false;
    t->inputs[c->input].pin = KIN_VT_PIN_WORLD;
    return true;
}

static const kin_lua_handle *pin_handle(kin_vt_translator *t, const kin_vt_case *c) {
    const kin_lua_handle *handle =
        c->kind == KIN_VT_CASE_INPUT ? kin_lua_test_handle(t->L, kin_vt_input_slot(t, c->input)) : NULL;
    if (!handle || handle->world != t->call->query->world) return NULL;
    t->inputs[c->input].pin = KIN_VT_PIN_HANDLE;
    t->inputs[c->input].pinned = handle;
    return handle;
}

bool kin_vt_pin_ref(kin_vt_translator *t, const kin_vt_case *c, kin_vt_case *ref) {
    kin_lua_ref found;
    if (!kin_vt_to_component_ref(t->call, kin_vt_input_slot(t, c->input), &found)) return false;
    t->inputs[c->input].pin = KIN_VT_PIN_REF;
    t->inputs[c->input].pinned = found.type;
    kin_vt_use_type(t, found.type->type, true);
    kin_node entity =
        kin_vector_input(t->builder, c->input, KIN_LANE_I64, (kin_lane_value){.integer = (int64_t)found.entity}, true);
    kin_vt_check(t, kin_vt_not(t, kin_vector_has(t->builder, found.type->type, entity)));
    *ref = (kin_vt_case){
        .kind = KIN_VT_CASE_REF, .when = KIN_NODE_TRUE, .type = found.type->type, .entity = entity, .read_only = true};
    return true;
}

static kin_vt_val world_method(kin_vt_translator *t, kin_text name) {
    static const char *const names[] = {"get", "set", "has", "time", "random", "alive", "edge"};
    for (int i = 0; i <= KIN_BUILTIN_WORLD_EDGE - KIN_BUILTIN_WORLD_GET; i++)
        if (kin_vt_is_named(name, names[i]))
            return kin_vt_single(t, (kin_vt_case){.kind = KIN_VT_CASE_BUILTIN, .builtin = KIN_BUILTIN_WORLD_GET + i});
    kin_vt_exit_if(t, KIN_NODE_TRUE, "calls world:%.*s", name.length < 60 ? (int)name.length : 60, name.bytes);
    return t->nil;
}

kin_vt_val kin_vt_index_userdata(kin_vt_translator *t, const kin_vt_case *object, const kin_vt_case *key) {
    kin_vt_case ref;
    if (kin_vt_pin_ref(t, object, &ref)) return kin_vt_get_case(t, &ref, key);
    if (key->kind == KIN_VT_CASE_STRING && pin_world(t, object)) return world_method(t, kin_vt_pin_string(t, key));
    const kin_lua_handle *type = key->kind == KIN_VT_CASE_STRING ? pin_handle(t, object) : NULL;
    if (type && !type->field && type->kind == KIN_COMPONENT) {
        kin_vt_use_type(t, type->type, false);
        kin_field field = kin_vt_field_named(t, type->type, kin_vt_pin_string(t, key));
        if (field)
            return kin_vt_single(t, (kin_vt_case){.kind = KIN_VT_CASE_HANDLE, .type = type->type, .field = field});
    }
    kin_vt_reject(t, object, "uses");
    return t->nil;
}

/* ---- world:get, set, has, alive and edge ---- */

/*
 * Returns the handle of a component's field, or of a type given by handle or name. For any other value, all lanes exit
 * and the result is NULL.
 */
static const kin_lua_handle *to_handle(kin_vt_translator *t, kin_vt_val value, bool takes_field) {
    value = kin_vt_cases(t, value);
    const kin_vt_case *c = value->cases;
    const kin_lua_handle *handle = value->count == 1 ? pin_handle(t, c) : NULL;
    if (value->count == 1 && c->kind == KIN_VT_CASE_HANDLE)
        handle = kin_lua_field_handle(t->L, t->call->query->world, c->field);
    if (value->count == 1 && c->kind == KIN_VT_CASE_STRING) {
        kin_text text = kin_vt_pin_string(t, c);
        char *name = memcpy(kin_vt_allocate(t, text.length + 1), text.bytes, text.length);
        kin_type type = strlen(name) == text.length ? kin_type_find(kin_vt_core_of(t), name) : 0;
        if (type) handle = kin_lua_type_handle(t->L, t->call->query->world, type);
    }
    if (handle) kin_vt_use_type(t, handle->type, true);
    bool is_usable = handle && kin_type_describe(kin_vt_core_of(t), handle->type) &&
                     (!handle->field || (takes_field && handle->kind == KIN_COMPONENT &&
                                         kin_vt_column_of(t, handle->field).live == KIN_COLUMN_STORED));
    if (!is_usable) kin_vt_exit_if(t, KIN_NODE_TRUE, "looks up something that is not always the same type or field");
    return is_usable ? handle : NULL;
}

static kin_node to_entity(kin_vt_translator *t, kin_vt_val value) {
    const kin_vt_number id = kin_vt_to_number(t, value, "looks up"), own = kin_vt_from_integer(t, kin_vt_row_entity(t));
    if (id.real == own.real && id.floats == own.floats)
        return kin_vt_is_listed(t) ? kin_vt_row_entity(t) : KIN_NODE_SELF;
    return kin_vt_to_integer(t, id, 0, KIN_ENTITY_LIMIT - 1);
}

static kin_vt_case looked_up_ref(const kin_lua_handle *handle, kin_node entity) {
    return (kin_vt_case){.kind = KIN_VT_CASE_REF,
                         .type = handle->type,
                         .entity = entity,
                         .read_only = entity != KIN_NODE_SELF,
                         .is_looked_up = true};
}

static kin_vt_val world_get(kin_vt_translator *t, kin_node entity, kin_vt_val what) {
    const kin_lua_handle *handle = to_handle(t, what, true);
    if (!handle) return t->nil;
    const kin_vt_case ref = looked_up_ref(handle, entity);
    if (kin_vt_has_view(handle)) return kin_vt_type_value(t, handle, &ref);
    kin_node has = kin_vector_has(t->builder, handle->type, entity), path = t->path;
    kin_vt_set_path(t, kin_vt_and(t, path, has));
    kin_vt_val value = handle->field ? kin_vt_read_field(t, &ref, handle->field) : kin_vt_type_value(t, handle, &ref);
    kin_vt_set_path(t, path);
    return kin_vt_either(t, has, value, t->nil);
}

/* Translates world:set only for a field of a component that the lane's own entity already has. */
static void world_set(kin_vt_translator *t, kin_node entity, kin_vt_val what, kin_vt_val value) {
    kin_vt_exit_if(t, entity != KIN_NODE_SELF,
                   kin_vt_is_listed(t) ? "calls world:set, in rows that are not in the order of their entities' storage"
                                       : "calls world:set on another entity");
    const kin_lua_handle *handle = t->path ? to_handle(t, what, true) : NULL;
    if (!handle) return;
    kin_vt_exit_if(t, !handle->field, "calls world:set with a type, not a field");
    kin_vt_exit_if(t, kin_vt_not(t, kin_vector_has(t->builder, handle->type, entity)),
                   "calls world:set, which may add a component");
    const kin_vt_case ref = looked_up_ref(handle, entity);
    if (t->path) kin_vt_write_field(t, &ref, handle->field, value);
}

/* A job may not read all the records that its look-ups can reach, so the variant cannot run in one. */
static kin_vt_val world_edge(kin_vt_translator *t, kin_node entity, kin_vt_val what, kin_vt_val given_target) {
    const kin_lua_handle *link = to_handle(t, what, false);
    if (link) kin_vt_check(t, !kin_vt_use_pool(t, link, true));
    if (!t->path) return t->nil;
    t->variant.is_unfit_for_jobs = true;
    const kin_node zero = kin_vector_integer(t->builder, 0);
    const bool is_implied = link->kind == KIN_LINK &&
                            !kin_vt_and(t, t->path, kin_vt_not(t, kin_vt_lanes_of(t, given_target, KIN_VT_CASE_NIL)));
    const kin_node target =
        is_implied ? zero
                   : kin_vt_to_integer(t, kin_vt_to_number(t, given_target, "looks up"), 1, KIN_ENTITY_LIMIT - 1);
    if (!t->path) return t->nil;
    const kin_node record =
        kin_vector_find_record(t->builder, link->type, entity == KIN_NODE_SELF ? kin_vt_row_entity(t) : entity, target);
    return kin_vt_either(t, kin_vt_apply(t, KIN_OP_INT_LESS, record, zero), t->nil,
                         kin_vt_single(t, looked_up_ref(link, record)));
}

kin_vt_val kin_vt_call_world(kin_vt_translator *t, kin_builtin method, const kin_vt_val *arguments, int32_t count) {
    const bool takes_entity = method != KIN_BUILTIN_WORLD_TIME && method != KIN_BUILTIN_WORLD_RANDOM;
    const int32_t least = !takes_entity                       ? 1
                          : method == KIN_BUILTIN_WORLD_ALIVE ? 2
                          : method == KIN_BUILTIN_WORLD_SET   ? 4
                                                              : 3;
    kin_vt_val self = kin_vt_cases(t, count ? arguments[0] : t->nil);
    if (count < least || self->count != 1 || !pin_world(t, self->cases)) {
        kin_vt_exit_if(t, KIN_NODE_TRUE, "calls a method of the world in an unusual way");
        return t->nil;
    }
    if (!takes_entity)
        return method == KIN_BUILTIN_WORLD_TIME ? kin_vt_time(t) : kin_vt_random(t, arguments + 1, count - 1);
    kin_node entity = to_entity(t, arguments[1]);
    if (method == KIN_BUILTIN_WORLD_GET) return world_get(t, entity, arguments[2]);
    if (method == KIN_BUILTIN_WORLD_EDGE) return world_edge(t, entity, arguments[2], count > 3 ? arguments[3] : t->nil);
    if (method == KIN_BUILTIN_WORLD_SET) {
        world_set(t, entity, arguments[2], arguments[3]);
        return t->nil;
    }
    kin_node has = method == KIN_BUILTIN_WORLD_ALIVE ? kin_vector_has(t->builder, 0, entity) : KIN_NODE_TRUE;
    for (int32_t i = 2; i < count && method == KIN_BUILTIN_WORLD_HAS; i++) {
        const kin_lua_handle *type = to_handle(t, arguments[i], false);
        if (type) has = kin_vt_and(t, has, kin_vector_has(t->builder, type->type, entity));
    }
    return kin_vt_either(t, has, t->yes, t->no);
}
