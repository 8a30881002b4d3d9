/* Refs: a component on an entity, or a record in its buffer, read and written in place. */
#include "lua/refs.h"

#include <string.h>

#include "lua/access.h"
#include "lua/arguments.h"
#include "lua/cached_access.h"
#include "lua/class.h"
#include "lua/edge_refs.h"
#include "lua/errors.h"
#include "lua/handle_cache.h"
#include "lua/handles.h"
#include "lua/objects.h"
#include "lua/overwritten.h"
#include "lua/parse.h"
#include "lua/parts.h"
#include "lua/push.h"
#include "lua/ref_methods.h"
#include "lua/scratch.h"
#include "lua/values.h"
#include "lua/vault.h"
#include "lua/world_object.h"

bool kin_lua_has_objects(const kin_lua_handle *type) {
    const kin_type_info *info = type->world->core ? kin_type_describe(type->world->core, type->type) : NULL;
    for (uint32_t i = 0; info && i < info->record.field_count; i++)
        if (info->record.fields[i].scalar == KIN_ANY) return true;
    return false;
}

kin_lua_ref *kin_lua_push_record_ref(lua_State *L, kin_lua_ref model) {
    kin_lua_ref *ref = lua_newuserdatauv(L, sizeof *ref, 0);
    *ref = model;
    if (model.type->kind == KIN_BUFFER && kin_lua_has_objects(model.type))
        kin_lua_push_record_metatable(L, model.type->world);
    else
        kin_lua_push_slot(L, model.type->world, KIN_VAULT_REF_METATABLE);
    lua_setmetatable(L, -2);
    return ref;
}

kin_lua_ref *kin_lua_push_new_ref(lua_State *L, const kin_lua_ref *model, bool is_view) {
    if (!is_view) return kin_lua_push_record_ref(L, *model);
    const kin_lua_class *of = model->type->kind == KIN_BUFFER ? &kin_lua_buffer_class : &kin_lua_list_class;
    kin_lua_ref *view = kin_lua_new(L, of, sizeof *view, model->type->world);
    *view = *model;
    return view;
}

kin_lua_ref *kin_lua_push_ref(lua_State *L, const kin_lua_handle *type, kin_entity entity, bool read_only) {
    kin_lua_core(L, type->world);
    kin_lua_ref model = kin_lua_ref_to(type, entity, read_only);
    return kin_lua_push_new_ref(L, &model, kin_kind_has(type->kind, KIN_HAS_LIST));
}

bool kin_lua_to_ref(lua_State *L, int index, kin_lua_ref *ref) {
    const kin_lua_ref *own = kin_lua_test(L, index, &kin_lua_ref_class);
    if (own) {
        *ref = *own;
        return true;
    }
    if (lua_type(L, index) <= LUA_TTHREAD) return false;
    for (const kin_lua_part *const *part = kin_lua_parts_of(L); *part; part++)
        if ((*part)->to_ref && (*part)->to_ref(L, lua_absindex(L, index), ref)) return true;
    return false;
}

static _Noreturn void raise_for_ref(lua_State *L, const kin_lua_ref *ref, const char *why) {
    kin_lua_error(L, "%s of entity " KIN_LUA_ID " %s", ref->type->name, ref->entity, why);
}

const char *kin_lua_holder_fault(const kin_lua_ref *ref) {
    const kin_world *core = ref->type->world->core;
    if (!core) return "is gone: the world is closed";
    if (ref->era != kin_layout_of(core)->era) return "is gone: a load has replaced all entities";
    if (!kin_lua_ref_is_current(ref)) return "is gone: its job has ended";
    if (kin_layout_alive(kin_layout_of(core), ref->entity)) return NULL;
    bool unloaded = kin_entity_status(core, ref->entity) == KIN_ERR_NOT_LOADED;
    return unloaded ? "is gone: the entity is not loaded" : "is gone: the entity is not alive";
}

const kin_record_info *kin_lua_ref_record(lua_State *L, const kin_lua_ref *ref) {
    return kin_lua_is_edge(ref) ? kin_lua_check_pool(L, ref->type)->record : &kin_lua_type_info(L, ref->type)->record;
}

kin_world *kin_lua_check_holder(lua_State *L, const kin_lua_ref *ref, kin_access access) {
    kin_lua_world *world = ref->type->world;
    const char *fault = kin_lua_holder_fault(ref);
    if (fault) raise_for_ref(L, ref, fault);
    if (access == KIN_WRITE && world->guest && ref->type->kind == KIN_LINKS)
        raise_for_ref(L, ref, "is read-only in a job: use world:relate, world:unrelate or commands");
    if (access == KIN_WRITE && ref->read_only && world->guest)
        kin_lua_error(L, "%s is read-only in this job: query it without kin.read or kin.via, or use commands",
                      ref->type->name);
    if (access == KIN_WRITE && ref->read_only) raise_for_ref(L, ref, "is read-only here");
    if (*world->access.guard) kin_lua_check_access(L, world, ref->type->type, ref->entity, access);
    return world->core;
}

kin_block *kin_lua_check_record(lua_State *L, const kin_lua_ref *ref, kin_access access) {
    if (kin_lua_is_edge(ref)) {
        uint32_t record = kin_lua_check_edge(L, ref, access);
        return &kin_link_block_of(ref->type->store->pool, record)->block;
    }
    kin_block *block =
        access == KIN_WRITE && ref->read_only ? NULL : kin_lua_find_block(ref->type, ref->entity, access);
    if (!block || !kin_lua_ref_is_current(ref)) {
        kin_lua_check_holder(L, ref, access);
        block = kin_lua_peek_block(ref->type, ref->entity);
    }
    if (!block) raise_for_ref(L, ref, "is gone: it has been removed");
    if (ref->type->kind == KIN_BUFFER) {
        uint32_t count = (*kin_block_buffer(block, kin_slot(ref->entity)))->count;
        if (ref->position >= count)
            kin_lua_error(L,
                          "record %" PRIu32 " of %s of entity " KIN_LUA_ID " is gone: the buffer's length is %" PRIu32,
                          ref->position + 1, ref->type->name, ref->entity, count);
    }
    return block;
}

static char *buffered_record(const kin_block *block, const kin_lua_ref *ref, const kin_record_info *info) {
    return (char *)(*kin_block_buffer(block, kin_slot(ref->entity)))->records + (size_t)ref->position * info->size;
}

/*
 * Raises unless the running task lets the job use this field. kin_lua_can_access checks only the type, but the task
 * also refuses `any` fields, and the fields of other entities that the job's `unsafe_writes` option does not cover.
 */
static void check_field_in_job(lua_State *L, const kin_lua_ref *ref, kin_field field, kin_access access) {
    kin_task *task = kin_lua_check_task(L, ref->type->world);
    const void *readable;
    void *writable;
    kin_lua_check_task_status(L, task,
                              access == KIN_WRITE ? kin_task_write(task, ref->entity, field, ref->position, &writable)
                                                  : kin_task_read(task, ref->entity, field, ref->position, &readable));
}

void *kin_lua_ref_cell(lua_State *L, const kin_lua_ref *ref, kin_field field, kin_access access) {
    if (kin_lua_is_edge(ref)) return kin_lua_edge_cell(L, ref, field, access);
    const kin_lua_world *world = ref->type->world;
    kin_block *block = kin_lua_check_record(L, ref, access);
    const kin_column *column = &kin_layout_of(world->core)->columns[field];
    if (column->live == KIN_COLUMN_GONE || column->type != ref->type->type) raise_for_ref(L, ref, "has no such field");
    if (world->guest && column->scalar >= KIN_BOOL && column->scalar != KIN_STRING)
        check_field_in_job(L, ref, field, access);
    if (column->live == KIN_COLUMN_STORED) return kin_block_cell(block, column, kin_slot(ref->entity));
    const kin_record_info *info = &kin_lua_type_info(L, ref->type)->record;
    return buffered_record(block, ref, info) + info->fields[column->index].offset;
}

void kin_lua_get_field(lua_State *L, const kin_lua_ref *ref, const kin_lua_handle *field) {
    const void *cell = kin_lua_ref_cell(L, ref, field->field, KIN_READ);
    const kin_column *column = kin_lua_column(field);
    if (!column->length) {
        kin_lua_push_scalar(L, field, kin_lua_scalar_of(column), cell);
        return;
    }
    kin_lua_ref now = *ref;
    now.stamp = field->world->access.assignments;
    kin_lua_push_array_view(L, &now, field);
}

/* Sets a field that is a string, an object or an array. */
static void set_through_core(lua_State *L, const kin_lua_ref *ref, const kin_lua_handle *field, int value) {
    kin_lua_scratch scratch;
    kin_lua_scratch_open(L, field->world, &scratch);
    scratch.entity = ref->entity;
    const kin_field_info *info = kin_lua_field_info(L, field);
    void *data = kin_lua_scratch_take(&scratch, 1, info->size);
    if (info->scalar == KIN_ANY && !lua_isnil(L, value) && !field->world->guest)
        *(kin_object *)data = kin_lua_lend_argument(value);
    else
        kin_lua_to_cell(&scratch, value, ref->type->name, info, data);
    if (info->length) kin_lua_keep_overwritten(L, ref, field->field);
    void *cell = kin_lua_ref_cell(L, ref, field->field, KIN_WRITE);
    if (info->length)
        memcpy(cell, data, info->size);
    else if (kin_lua_is_edge(ref))
        kin_lua_edge_write(L, ref, field->field, data, info->size);
    else
        kin_lua_write_field(L, ref, field->field, data, info->size);
    lua_settop(L, scratch.slot - 1);
}

void kin_lua_set_field(lua_State *L, const kin_lua_ref *ref, const kin_lua_handle *field, int value) {
    void *cell = kin_lua_ref_cell(L, ref, field->field, KIN_WRITE);
    const kin_column *column = kin_lua_column(field);
    if (field->enumeration) {
        if (!kin_lua_to_enum(L, value, field->enumeration, cell))
            kin_lua_bad_enum(L, value, ref->type->name, field->name, field->enumeration, ref->entity);
    } else if (!kin_lua_is_plain(column))
        set_through_core(L, ref, field, lua_absindex(L, value));
    else if (!kin_lua_to_plain(L, value, column->scalar, cell))
        kin_lua_bad_value(L, value, ref->type->name, field->name, column->scalar, ref->entity);
}

static const kin_lua_handle *field_of(lua_State *L, const kin_lua_ref *ref, int key) {
    if (!ref->type->world->core) kin_lua_check_holder(L, ref, KIN_READ);
    return kin_lua_check_field_of(L, ref->type, key, ref->entity);
}

void kin_lua_ref_get(lua_State *L, const kin_lua_ref *ref, int key) {
    if (ref->type->world->has_methods && kin_lua_push_method(L, ref, key)) return;
    kin_lua_get_field(L, ref, field_of(L, ref, key));
}

void kin_lua_ref_set(lua_State *L, const kin_lua_ref *ref, int key, int value) {
    kin_lua_set_field(L, ref, field_of(L, ref, key), value);
}

static int ref_index(lua_State *L) {
    const kin_lua_ref *ref = lua_touserdata(L, 1);
    kin_lua_cached *entry = kin_lua_cache_entry(L, ref->type->world, 2, ref->type->type);
    const void *cell = kin_lua_find_ref_cell(ref, entry, KIN_READ);
    if (cell)
        kin_lua_push_scalar(L, entry->handle, entry->scalar, cell);
    else
        kin_lua_ref_get(L, ref, 2);
    return 1;
}

static int ref_new_index(lua_State *L) {
    const kin_lua_ref *ref = lua_touserdata(L, 1);
    kin_lua_cached *entry = kin_lua_cache_entry(L, ref->type->world, 2, ref->type->type);
    void *cell = ref->read_only ? NULL : kin_lua_find_ref_cell(ref, entry, KIN_WRITE);
    if (!cell || !kin_lua_store_scalar(L, entry->handle, entry->scalar, cell, 3)) kin_lua_ref_set(L, ref, 2, 3);
    return 0;
}

static int ref_pairs(lua_State *L) {
    kin_lua_error(L, "a ref cannot be walked; use pairs(kin.copy(ref))");
}

static int ref_equal(lua_State *L) {
    kin_lua_ref a, b;
    lua_pushboolean(L, kin_lua_to_ref(L, 1, &a) && kin_lua_to_ref(L, 2, &b) && kin_lua_same_place(&a, &b));
    return 1;
}

int kin_lua_views_equal(lua_State *L, const kin_lua_class *of) {
    const kin_lua_ref *a = kin_lua_test(L, 1, of), *b = kin_lua_test(L, 2, of);
    lua_pushboolean(L, a && b && kin_lua_same_place(a, b));
    return 1;
}

int kin_lua_ref_to_string(lua_State *L) {
    const kin_lua_ref *ref = lua_touserdata(L, 1);
    char text[KIN_LUA_SUBJECT_SIZE];
    kin_lua_name_subject(text, ref->type->name, NULL, ref->entity);
    lua_pushstring(L, text);
    return 1;
}

void kin_lua_push_value(lua_State *L, const kin_lua_handle *handle, kin_entity entity, bool read_only) {
    kin_lua_core(L, handle->world);
    if (handle->field) kin_lua_check_unbuffered(L, handle);
    const kin_block *block = kin_lua_peek_block(handle, entity);
    kin_lua_ref ref = kin_lua_ref_to(handle->owner, entity, read_only);
    if (!block)
        lua_pushnil(L);
    else if (handle->field)
        kin_lua_get_field(L, &ref, handle);
    else if (handle->kind == KIN_TAG)
        lua_pushboolean(L, true);
    else if (handle->kind == KIN_LINK)
        kin_lua_push_entity(L, *kin_block_target(block, kin_slot(entity)));
    else if (handle->kind == KIN_OBJECT)
        kin_lua_push_object(L, handle->world, *kin_lua_object_cell(block, kin_slot(entity)));
    else
        kin_lua_push_shared_ref(L, &ref, kin_kind_has(handle->kind, KIN_HAS_LIST));
}

void kin_lua_push_ref_copy(lua_State *L, const kin_lua_ref *ref) {
    kin_lua_world *world = ref->type->world;
    kin_lua_scratch scratch;
    kin_lua_check_record(L, ref, KIN_READ);
    kin_lua_scratch_open(L, world, &scratch);
    const kin_record_info *info = kin_lua_ref_record(L, ref);
    char *record = kin_lua_scratch_take(&scratch, 1, info->size);
    for (uint32_t i = 0; i < info->field_count; i++) {
        const kin_field_info *field = &info->fields[i];
        memcpy(record + field->offset, kin_lua_ref_cell(L, ref, field->handle, KIN_READ), field->size);
    }
    kin_lua_push_record(L, world, info, record);
    lua_replace(L, scratch.slot);
}

bool kin_lua_push_copy(lua_State *L, int index) {
    kin_lua_ref ref;
    kin_lua_cdata_to_userdata(L, index);
    const kin_lua_ref *buffer = kin_lua_test(L, index, &kin_lua_buffer_class);
    const kin_lua_ref *list = kin_lua_test(L, index, &kin_lua_list_class);
    if (buffer) {
        kin_lua_push_buffer_copy(L, buffer);
    } else if (list) {
        kin_lua_check_holder(L, list, KIN_READ);
        kin_lua_push_targets(L, list->type, list->entity);
    } else if (kin_lua_test(L, index, &kin_lua_array_class)) {
        kin_lua_push_array_copy(L, index);
    } else if (kin_lua_to_ref(L, index, &ref)) {
        kin_lua_push_ref_copy(L, &ref);
    } else {
        return false;
    }
    return true;
}

static int copy(lua_State *L) {
    lua_settop(L, 1);
    if (!kin_lua_push_copy(L, 1)) kin_lua_expected(L, 1, "a ref or a view");
    return 1;
}

static const luaL_Reg ref_metamethods[] = {
    {"__index", ref_index}, {"__newindex", ref_new_index},         {"__eq", ref_equal},
    {"__pairs", ref_pairs}, {"__tostring", kin_lua_ref_to_string}, {NULL, NULL}};

const kin_lua_class kin_lua_ref_class = {.name = "ref", .metamethods = ref_metamethods};

const luaL_Reg kin_lua_ref_functions[] = {{"copy", copy}, {NULL, NULL}};
