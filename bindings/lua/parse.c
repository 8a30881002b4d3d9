/* Converts Lua values to cells, records, and the kin_value lists that the core stores. */
#include "lua/parse.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kin/prefab.h"
#include "lua/arguments.h"
#include "lua/cached_access.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/handle_cache.h"
#include "lua/handles.h"
#include "lua/inherit.h"
#include "lua/objects.h"
#include "lua/overwritten.h"
#include "lua/parse_links.h"
#include "lua/push.h"
#include "lua/refs.h"
#include "lua/scratch.h"
#include "lua/values.h"
#include "lua/world_box.h"
#include "lua/world_object.h"

enum {
    FIRST_VALUE_CAPACITY = 8,
    MAX_INSERTION_SORT = 16
};

bool kin_lua_to_discrete(lua_State *L, int index, kin_scalar scalar, void *cell) {
    static const int64_t limits[][2] = {
        [KIN_I8] = {INT8_MIN, INT8_MAX},    [KIN_I16] = {INT16_MIN, INT16_MAX},
        [KIN_I32] = {INT32_MIN, INT32_MAX}, [KIN_I64] = {KIN_LUA_LOWEST_I64, KIN_LUA_HIGHEST_I64},
        [KIN_U8] = {0, UINT8_MAX},          [KIN_U16] = {0, UINT16_MAX},
        [KIN_U32] = {0, UINT32_MAX},        [KIN_ENTITY] = {1, KIN_ENTITY_LIMIT - 1}};
    int64_t value = 0;
    if (scalar == KIN_BOOL) {
        if (!lua_isboolean(L, index)) return false;
        value = lua_toboolean(L, index);
    } else if (kin_lua_to_integer(L, index, &value)) {
        if (value < limits[scalar][0] || value > limits[scalar][1]) return false;
    } else if (scalar != KIN_ENTITY || !lua_isnoneornil(L, index)) {
        return false;
    }
    switch (kin_lua_scalar_size(scalar)) {
    case 1: *(uint8_t *)cell = (uint8_t)value; break;
    case 2: *(uint16_t *)cell = (uint16_t)value; break;
    case 4: *(uint32_t *)cell = (uint32_t)value; break;
    default: *(uint64_t *)cell = (uint64_t)value; break;
    }
    return true;
}

const kin_field_info *kin_lua_find_field(const kin_record_info *info, const char *name, size_t length) {
    for (const kin_field_info *field = info->fields, *end = field + info->field_count; field != end; field++)
        if (field->name[0] == name[0] && strcmp(field->name, name) == 0) return strlen(name) == length ? field : NULL;
    return NULL;
}

const kin_field_info *kin_lua_field_at(const kin_lua_scratch *scratch, int key, const char *owner,
                                       const kin_record_info *info) {
    lua_State *L = scratch->L;
    size_t length = 0;
    const char *name = lua_type(L, key) == LUA_TSTRING ? lua_tolstring(L, key, &length) : NULL;
    const kin_field_info *field = name ? kin_lua_find_field(info, name, length) : NULL;
    if (!field) kin_lua_no_field(L, key, owner, info, scratch->entity);
    return field;
}

static void to_scalar(kin_lua_scratch *scratch, int index, const char *owner, const char *field, kin_scalar scalar,
                      void *cell) {
    lua_State *L = scratch->L;
    if (scalar == KIN_ANY) {
        *(kin_object *)cell = kin_lua_lend(scratch, index);
    } else if (scalar == KIN_STRING && lua_type(L, index) == LUA_TSTRING) {
        *(kin_text *)cell = kin_lua_scratch_text(scratch, index);
    } else if (scalar == KIN_STRING || !kin_lua_to_plain(L, index, scalar, cell)) {
        if (scalar == KIN_ENTITY && scratch->to_entity &&
            scratch->to_entity(scratch->context, L, lua_absindex(L, index), cell))
            return;
        kin_lua_bad_value(L, index, owner, field, scalar, scratch->entity);
    }
}

/* Converts the first `count` items of the table at `index` to consecutive cells. */
static void to_scalars(kin_lua_scratch *scratch, int index, const char *owner, const char *field, kin_scalar scalar,
                       size_t count, char *cells) {
    enum {
        POP_INTERVAL = 8
    };
    lua_State *L = scratch->L;
    int top = lua_gettop(L);
    size_t size = kin_lua_scalar_size(scalar);
    luaL_checkstack(L, 2 * POP_INTERVAL, NULL);
    for (size_t i = 1; i <= count; i++, cells += size) {
        (lua_rawgeti)(L, index, (int)i);
        if (!kin_lua_to_plain(L, -1, scalar, cells)) to_scalar(scratch, -1, owner, field, scalar, cells);
        if (i % POP_INTERVAL == 0) lua_settop(L, top);
    }
    lua_settop(L, top);
}

/* Pushes the table at `index`, or the plain copy of a view of the given class there, and returns its index. */
static int push_as_table(kin_lua_scratch *scratch, int index, const kin_lua_class *of) {
    lua_State *L = scratch->L;
    kin_lua_cdata_to_userdata(L, index);
    const kin_lua_ref *view = kin_lua_test(L, index, of);
    if (view && view->type->world != scratch->world) kin_lua_error(L, "the %s belongs to another world", of->name);
    if (view && of == &kin_lua_array_class)
        kin_lua_push_array_source(scratch, index);
    else if (view)
        kin_lua_push_copy(L, index);
    else if (kin_lua_inherits(L, index))
        kin_lua_flatten_array(L, index);
    else
        lua_pushvalue(L, index);
    kin_lua_check_revision(L, scratch->world, scratch->revision);
    return lua_gettop(L);
}

/* Raises as kin_lua_raise_takes does, but for a table it says what is wrong with the length or the keys. */
static _Noreturn void bad_array(const kin_lua_scratch *scratch, int index, const char *owner, const char *field,
                                const char *what) {
    lua_State *L = scratch->L;
    if (!lua_istable(L, index)) kin_lua_raise_takes(L, index, owner, field, scratch->entity, what);
    char subject[KIN_LUA_SUBJECT_SIZE];
    kin_lua_name_subject(subject, owner, field, scratch->entity);
    size_t length = kin_lua_array_length(L, index);
    if (length == SIZE_MAX) kin_lua_error(L, "%s takes %s, got a table with gaps or other keys", subject, what);
    kin_lua_error(L, "%s takes %s, got one of %" PRIu64, subject, what, (uint64_t)length);
}

void kin_lua_to_cell(kin_lua_scratch *scratch, int index, const char *owner, const kin_field_info *field, void *cell) {
    lua_State *L = scratch->L;
    if (field->enumeration) {
        if (!kin_lua_to_enum(L, index, field->enumeration, cell))
            kin_lua_bad_enum(L, index, owner, field->name, field->enumeration, scratch->entity);
        return;
    }
    if (!field->length) {
        to_scalar(scratch, index, owner, field->name, field->scalar, cell);
        return;
    }
    int array = push_as_table(scratch, lua_absindex(L, index), &kin_lua_array_class);
    if (!lua_istable(L, array) || lua_rawlen(L, array) != field->length) {
        char what[48];
        (void)snprintf(what, sizeof what, "an array of %" PRIu32 " numbers", field->length);
        bad_array(scratch, array, owner, field->name, what);
    }
    to_scalars(scratch, array, owner, field->name, field->scalar, field->length, cell);
    lua_pop(L, 1);
}

/* Copies the record that the ref at `index` stands for, or raises if that is not a ref of this type. */
static void ref_to_record(kin_lua_scratch *scratch, int index, const char *owner, const kin_record_info *info,
                          char *record) {
    lua_State *L = scratch->L;
    kin_lua_ref ref;
    bool is_ref = kin_lua_to_ref(L, index, &ref);
    kin_lua_check_revision(L, scratch->world, scratch->revision);
    if (is_ref && ref.type->world != scratch->world) kin_lua_error(L, "the ref belongs to another world");
    if (!is_ref || kin_lua_ref_record(L, &ref)->fields != info->fields)
        kin_lua_raise_takes(L, index, owner, NULL, scratch->entity, "a table of its fields or a ref to it");
    if (ref.type->kind == KIN_BUFFER && kin_lua_read_overwritten(scratch, &ref, 0, record)) return;
    for (uint32_t i = 0; i < info->field_count; i++) {
        const kin_field_info *field = &info->fields[i];
        const void *cell = kin_lua_ref_cell(L, &ref, field->handle, KIN_READ);
        if (field->scalar <= KIN_ENTITY) {
            memcpy(record + field->offset, cell, field->size);
            continue;
        }
        kin_lua_push_cell(L, scratch->world, field, cell);
        kin_lua_check_revision(L, scratch->world, scratch->revision);
        kin_lua_to_cell(scratch, lua_gettop(L), owner, field, record + field->offset);
        lua_pop(L, 1);
    }
}

/* Deep-copies each `any` field that still has its default, so that records do not share a default table. */
static void copy_default_objects(kin_lua_scratch *scratch, const kin_record_info *info, char *record) {
    for (uint32_t i = 0; i < info->field_count; i++) {
        const kin_field_info *field = &info->fields[i];
        if (field->scalar != KIN_ANY) continue;
        kin_object *cell = (kin_object *)(void *)(record + field->offset);
        if (!*cell || memcmp(cell, (const char *)info->defaults + field->offset, sizeof *cell) != 0) continue;
        kin_lua_push_object(scratch->L, scratch->world, *cell);
        kin_lua_deep_copy(scratch->L, scratch->world);
        *cell = kin_lua_lend(scratch, -1);
        lua_pop(scratch->L, 1);
    }
}

void kin_lua_to_record(kin_lua_scratch *scratch, int index, const char *owner, const kin_record_info *info,
                       void *record) {
    lua_State *L = scratch->L;
    index = lua_absindex(L, index);
    if (info->size) memcpy(record, info->defaults, info->size);
    if (lua_istable(L, index)) {
        int table = kin_lua_inherits(L, index) ? kin_lua_flatten_record(scratch, index, info) : index;
        for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
            const kin_field_info *field = kin_lua_field_at(scratch, -2, owner, info);
            kin_lua_to_cell(scratch, -1, owner, field, (char *)record + field->offset);
        }
        if (table != index) lua_pop(L, 1);
    } else if (!lua_isnoneornil(L, index)) {
        ref_to_record(scratch, index, owner, info, record);
    }
    copy_default_objects(scratch, info, record);
}

/* The state of one call's parsing. `many` is set for spawn_many. */
typedef struct parser {
    kin_lua_scratch *scratch;
    kin_lua_values *values;
    bool many;
    size_t entity_count; /* used only if `many` is set */
} parser;

static inline kin_value *append(const parser *self, kin_type type, kin_field field) {
    kin_lua_values *values = self->values;
    if (values->count == values->capacity) {
        size_t capacity = values->capacity ? 2 * values->capacity : FIRST_VALUE_CAPACITY;
        kin_value *items = kin_lua_scratch_take(self->scratch, capacity, sizeof *items);
        if (values->count) memcpy(items, values->items, values->count * sizeof *items);
        values->items = items;
        values->capacity = capacity;
    }
    kin_value *value = &values->items[values->count++];
    *value = (kin_value){.type = type, .field = field};
    return value;
}

kin_value *kin_lua_append_value(kin_lua_scratch *scratch, kin_lua_values *values) {
    return append(&(parser){.scratch = scratch, .values = values}, 0, 0);
}

/* Appends a value of `count` items of `size` bytes, and returns the memory for them. */
static inline char *append_data(const parser *self, kin_type type, kin_field field, size_t count, size_t size) {
    kin_value *value = append(self, type, field);
    char *data = kin_lua_scratch_take(self->scratch, count, size);
    value->data = data;
    value->size = count * size;
    return data;
}

static bool read_by_parts(const kin_lua_scratch *scratch, int table, kin_scalar scalar, void *cells, size_t count) {
    bool done = false;
    KIN_LUA_EACH_PART(scratch->world, part) {
        done = done || (part->read_array && part->read_array(scratch->L, scratch->world, table, scalar, cells, count));
    }
    kin_lua_check_revision(scratch->L, scratch->world, scratch->revision);
    return done;
}

/*
 * For spawn_many: if the value at `index` is a table, appends it as an array with one item for each entity and returns
 * true. `field` is a number or an enum, or NULL for a single link's targets. Returns false for any other field or
 * value.
 */
static bool add_per_entity(const parser *self, const kin_lua_handle *type, const kin_field_info *field, int index) {
    lua_State *L = self->scratch->L;
    if (!self->many || !lua_istable(L, index) || (field && (field->length || field->scalar >= KIN_BOOL))) return false;
    const char *name = field ? field->name : NULL;
    int top = lua_gettop(L);
    index = kin_lua_inherits(L, index) ? kin_lua_flatten_array(L, index) : lua_absindex(L, index);
    kin_lua_check_revision(L, self->scratch->world, self->scratch->revision);
    if (lua_rawlen(L, index) != self->entity_count)
        kin_lua_error(L, "%s%s%s is given an array of %" PRIu64 " values for %" PRIu64 " entities", type->name,
                      name ? "." : "", name ? name : "", (uint64_t)lua_rawlen(L, index), (uint64_t)self->entity_count);
    kin_scalar scalar = field ? field->scalar : KIN_ENTITY;
    size_t size = kin_lua_scalar_size(scalar);
    char *cells = append_data(self, type->type, field ? field->handle : 0, self->entity_count, size);
    kin_value *value = &self->values->items[self->values->count - 1];
    value->per_entity = true;
    value->size = size;
    if (field && field->enumeration) {
        for (size_t i = 0; i < self->entity_count; i++, lua_pop(L, 1)) {
            (void)lua_rawgeti(L, index, (int)i + 1);
            kin_lua_to_cell(self->scratch, -1, type->name, field, cells + i);
        }
    } else if (!read_by_parts(self->scratch, index, scalar, cells, self->entity_count)) {
        to_scalars(self->scratch, index, type->name, name, scalar, self->entity_count, cells);
    }
    lua_settop(L, top);
    return true;
}

static void add_field(const parser *self, const kin_lua_handle *type, const kin_field_info *field, int index) {
    if (add_per_entity(self, type, field, index)) return;
    kin_lua_to_cell(self->scratch, index, type->name, field,
                    append_data(self, type->type, field->handle, 1, field->size));
}

/*
 * The fast path for a field's name and its value, which are on top of the stack. Appends the value and returns true if
 * the name is in the cache of handles, the field holds a plain value, and this value fits the field.
 */
static bool add_cached_plain(const parser *self, const kin_lua_handle *type) {
    lua_State *L = self->scratch->L;
    kin_lua_cached *entry = kin_lua_cache_entry(L, type->world, -2, type->type);
    kin_lua_plain plain = {.u64 = 0};
    if (!kin_lua_is_plain_entry(entry) || !kin_lua_to_plain(L, -1, entry->scalar, &plain)) return false;
    memcpy(append_data(self, type->type, entry->handle->field, 1, entry->stride), &plain, sizeof plain);
    return true;
}

/* Adds the field that the key below the top names to the cache of handles, where add_cached_plain will find it. */
static void cache_field(const kin_lua_scratch *scratch, const kin_lua_handle *type) {
    kin_lua_check_field(scratch->L, type, -2);
    kin_lua_check_revision(scratch->L, scratch->world, scratch->revision);
}

static void add_component(const parser *self, const kin_lua_handle *type, int index) {
    lua_State *L = self->scratch->L;
    const kin_record_info *info = &kin_lua_type_info(L, type)->record;
    if (!lua_istable(L, index)) {
        ref_to_record(self->scratch, index, type->name, info, append_data(self, type->type, 0, 1, info->size));
        return;
    }
    size_t before = self->values->count;
    int table = kin_lua_inherits(L, index) ? kin_lua_flatten_record(self->scratch, index, info) : index;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        if (add_cached_plain(self, type)) continue;
        const kin_field_info *field = kin_lua_field_at(self->scratch, -2, type->name, info);
        if (field->scalar <= KIN_ENTITY && !field->length && !field->enumeration) cache_field(self->scratch, type);
        add_field(self, type, field, -1);
    }
    if (table != index) lua_pop(L, 1);
    if (self->values->count == before) append(self, type->type, 0);
}

/* Converts the target at `index`, which may be written `{ target, field = value }`, and appends any such fields. */
static void to_target(const parser *self, const kin_lua_handle *type, int index, size_t position, void *cell) {
    lua_State *L = self->scratch->L;
    index = lua_absindex(L, index);
    bool is_wrapped = lua_istable(L, index) && lua_rawlen(L, index) > 0;
    if (is_wrapped)
        (void)lua_rawgeti(L, index, 1);
    else
        lua_pushvalue(L, index);
    if (self->values->may_nest && lua_istable(L, -1) && lua_rawlen(L, -1) == 0) {
        *(kin_entity *)cell = kin_nested((uint32_t)kin_lua_scratch_keep(self->scratch, -1));
        self->values->has_nested = true;
    } else {
        to_scalar(self->scratch, -1, type->name, NULL, KIN_ENTITY, cell);
    }
    lua_pop(L, 1);
    if (is_wrapped) kin_lua_add_target_fields(self->scratch, self->values, type, index, (uint32_t)position);
}

/* Tells whether the value is one target with its fields, in a place where a table would otherwise be an array. */
static bool is_one_target(const parser *self, const kin_lua_handle *type, int index) {
    return kin_lua_link_record(type) && kin_lua_has_link_fields(self->scratch->L, index);
}

static void add_one_target(const parser *self, const kin_lua_handle *type, int index) {
    to_target(self, type, index, 0, append_data(self, type->type, 0, 1, sizeof(kin_entity)));
}

static void add_targets(const parser *self, const kin_lua_handle *type, int array, size_t count) {
    lua_State *L = self->scratch->L;
    char *targets = append_data(self, type->type, 0, count, sizeof(kin_entity));
    for (size_t i = 0; i < count; i++, targets += sizeof(kin_entity), lua_pop(L, 1)) {
        (lua_rawgeti)(L, array, (int)i + 1);
        if (!kin_lua_to_plain(L, -1, KIN_ENTITY, targets)) to_target(self, type, -1, i, targets);
    }
}

static void add_list(const parser *self, const kin_lua_handle *type, int index) {
    kin_lua_scratch *scratch = self->scratch;
    lua_State *L = scratch->L;
    bool is_buffer = type->kind == KIN_BUFFER;
    int array = push_as_table(scratch, index, is_buffer ? &kin_lua_buffer_class : &kin_lua_list_class);
    size_t count = kin_lua_array_length(L, array);
    if (count == SIZE_MAX && !is_buffer && is_one_target(self, type, index)) {
        add_one_target(self, type, index);
        lua_pop(L, 1);
        return;
    }
    if (count == SIZE_MAX)
        bad_array(scratch, array, type->name, NULL, is_buffer ? "an array of tables" : "an array of entities");
    if (is_buffer) {
        const kin_record_info *info = &kin_lua_type_info(L, type)->record;
        char *records = append_data(self, type->type, 0, count, info->size);
        for (size_t i = 0; i < count; i++) {
            (void)lua_rawgeti(L, array, (int)i + 1);
            kin_lua_to_record(scratch, -1, type->name, info, records + i * info->size);
            lua_pop(L, 1);
        }
    } else {
        add_targets(self, type, array, count);
    }
    lua_pop(L, 1);
}

static void add_value(const parser *self, const kin_lua_handle *handle, int index) {
    kin_lua_scratch *scratch = self->scratch;
    lua_State *L = scratch->L;
    if (handle->field) {
        kin_lua_check_unbuffered(L, handle);
        add_field(self, handle->owner, kin_lua_field_info(L, handle), index);
        return;
    }
    switch (handle->kind) {
    case KIN_COMPONENT: add_component(self, handle, index); break;
    case KIN_TAG:
        if (!lua_isboolean(L, index) || !lua_toboolean(L, index))
            kin_lua_raise_takes(L, index, handle->name, NULL, scratch->entity, "true, since it is a tag");
        append(self, handle->type, 0);
        break;
    case KIN_OBJECT:
        if (lua_isnoneornil(L, index))
            kin_lua_raise_takes(L, index, handle->name, NULL, scratch->entity, "any value but nil");
        to_scalar(scratch, index, handle->name, NULL, KIN_ANY,
                  append_data(self, handle->type, 0, 1, sizeof(kin_object)));
        break;
    case KIN_LINK:
        if (!self->many || is_one_target(self, handle, index) || !add_per_entity(self, handle, NULL, index))
            add_one_target(self, handle, index);
        break;
    default: add_list(self, handle, index); break;
    }
}

void kin_lua_check_has_default(lua_State *L, const kin_lua_handle *handle, kin_entity entity) {
    if (handle->field) kin_lua_check_unbuffered(L, handle);
    if (handle->kind != KIN_OBJECT || *(const kin_object *)kin_lua_type_info(L, handle)->record.defaults) return;
    char subject[KIN_LUA_SUBJECT_SIZE];
    kin_lua_name_subject(subject, handle->name, NULL, entity);
    kin_lua_error(L, "%s needs a value, since the type has no default", subject);
}

void kin_lua_add_value(kin_lua_scratch *scratch, kin_lua_values *values, const kin_lua_handle *handle, int index,
                       bool optional) {
    parser self = {.scratch = scratch, .values = values};
    index = lua_absindex(scratch->L, index);
    kin_lua_check_revision(scratch->L, scratch->world, scratch->revision);
    if (!optional || !lua_isnoneornil(scratch->L, index)) {
        add_value(&self, handle, index);
        return;
    }
    kin_lua_check_has_default(scratch->L, handle, scratch->entity);
    append(&self, handle->type, 0);
}

static int by_type_and_field(const void *a, const void *b) {
    const kin_value *left = a, *right = b;
    if (left->type != right->type) return left->type < right->type ? -1 : 1;
    if (left->target_index != right->target_index) return left->target_index < right->target_index ? -1 : 1;
    return (left->field > right->field) - (left->field < right->field);
}

void kin_lua_sort_values(kin_lua_scratch *scratch, kin_lua_values *values, size_t first) {
    size_t count = values->count - first;
    if (count < 2) return;
    kin_value *items = values->items + first;
    if (count > MAX_INSERTION_SORT) qsort(items, count, sizeof *items, by_type_and_field);
    for (size_t i = 1; i < count; i++) {
        kin_value value = items[i];
        size_t at = i;
        for (; at > 0 && by_type_and_field(&items[at - 1], &value) > 0; at--)
            items[at] = items[at - 1];
        items[at] = value;
        if (at > 0 && by_type_and_field(&items[at - 1], &value) == 0)
            kin_lua_error(scratch->L, "%s is given twice", kin_type_describe(scratch->world->core, value.type)->name);
    }
}

static void add_table(const parser *self, int index) {
    kin_lua_scratch *scratch = self->scratch;
    lua_State *L = scratch->L;
    if (lua_isnoneornil(L, index)) return;
    if (!lua_istable(L, index)) kin_lua_expected(L, index, "a table that maps types to values");
    index = lua_absindex(L, index);
    size_t first = self->values->count;
    int table = kin_lua_inherits(L, index) ? kin_lua_flatten_values(scratch, index) : index;
    int key = lua_gettop(L) + 1;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        const kin_lua_cached *entry = kin_lua_cache_entry(L, scratch->world, key, 0);
        if (!entry->key && lua_type(L, key) == LUA_TNUMBER)
            kin_lua_error(L, "values are given by type, as in { Frozen = true }, but %s has no key",
                          kin_lua_describe(L, key + 1));
        const kin_lua_handle *handle = kin_lua_handle_of(L, scratch->world, key, entry);
        kin_lua_check_revision(L, scratch->world, scratch->revision);
        add_value(self, handle, key + 1);
    }
    if (table != index) lua_pop(L, 1);
    kin_lua_sort_values(scratch, self->values, first);
}

void kin_lua_add_values(kin_lua_scratch *scratch, kin_lua_values *values, int index) {
    add_table(&(parser){.scratch = scratch, .values = values}, index);
}

void kin_lua_add_many_values(kin_lua_scratch *scratch, kin_lua_values *values, int index, size_t count) {
    add_table(&(parser){scratch, values, true, count}, index);
}
