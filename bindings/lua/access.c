/* Access to a world's data. The main thread waits for jobs and calls the core, while a job goes through its task. */
#include "lua/access.h"

#include <stdlib.h>
#include <string.h>

#include "kin/buffer.h"
#include "kin/entity.h"
#include "kin/unstable/tasks.h"
#include "kin/unstable/text.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/handles.h"
#include "lua/overwritten.h"
#include "lua/refs.h"
#include "lua/world_object.h"

/*
 * What `access.guard` points to in a closed world and in a guest, so that every access is checked. A guest must not
 * read the core's own `guard`, which the main thread changes.
 */
static const uint32_t always_guarded = 1;

static const uint32_t no_slot = 0;

void kin_lua_access_open(kin_lua_world *world) {
    world->access.guard = &kin_layout_of(world->core)->guard;
}

void kin_lua_access_close(kin_lua_world *world) {
    kin_lua_access *self = &world->access;
    free(self->permits);
    kin_lua_free_overwritten(world);
    *self = (kin_lua_access){.guard = &always_guarded, .clock = self->clock + 1, .assignments = self->assignments + 1};
}

bool kin_lua_access_begin(kin_lua_world *world, kin_task *task) {
    kin_lua_access *self = &world->access;
    uint32_t count = (uint32_t)kin_type_count(world->core) + 1;
    uint8_t *permits = realloc(self->permits, count);
    if (!permits) return false;
    self->permits = memset(permits, 0, count);
    kin_task_list_permits(task, permits);
    self->permit_count = count;
    self->task = task;
    kin_lua_set_current(world, &no_slot, 0);
    self->clock++;
    return true;
}

void kin_lua_access_end(kin_lua_world *world) {
    kin_lua_access *self = &world->access;
    self->task = NULL;
    self->permit_count = 0;
    self->latest.walk = NULL;
    self->current_count = 0;
    self->ended = self->assignments++;
    self->clock++;
    kin_lua_free_overwritten(world);
    /* A worker is not told when a type is declared again, so it drops its cached fields after each job. */
    kin_lua_forget_fields(world, 0);
}

kin_task *kin_lua_check_task(lua_State *L, const kin_lua_world *world) {
    const kin_lua_access *self = &world->access;
    if (!self->task) kin_lua_error(L, "the job has ended");
    kin_task_set_current(self->task, *self->current_first, self->current_count);
    return self->task;
}

void kin_lua_check_task_status(lua_State *L, const kin_task *task, kin_status status) {
    if (status != KIN_OK) kin_lua_error(L, "%s", kin_task_error(task, status));
}

void kin_lua_check_access(lua_State *L, kin_lua_world *world, kin_type type, kin_entity entity, kin_access access) {
    if (kin_lua_can_access(world, type, kin_slot(entity), access)) return;
    if (world->guest) {
        kin_task *task = kin_lua_check_task(L, world);
        kin_lua_check_task_status(L, task, kin_task_check(task, entity, type, access));
        return;
    }
    if (access == KIN_WRITE && *world->access.guard & KIN_GUARD_SEALED)
        kin_lua_raise(L, world, KIN_ERR_SEALED, type, entity);
    kin_await(world->core, type, access);
}

kin_block *kin_lua_check_block(lua_State *L, const kin_lua_handle *handle, kin_entity entity, kin_access access) {
    kin_lua_core(L, handle->world);
    kin_lua_check_access(L, handle->world, handle->type, entity, access);
    return kin_lua_peek_block(handle, entity);
}

bool kin_lua_store_text(lua_State *L, const kin_lua_handle *handle, kin_text *cell, int index) {
    const kin_lua_world *world = handle->world;
    if (lua_type(L, index) != LUA_TSTRING) return false;
    if (world->guest && !(world->access.permits[handle->type] & KIN_MAY_RESIZE)) return false;
    size_t length;
    const char *bytes = lua_tolstring(L, index, &length);
    return kin_text_assign(world->core, cell, bytes, length);
}

static kin_status write_record_in_job(kin_task *task, kin_entity entity, kin_type type, size_t position,
                                      const char *record) {
    const kin_record_info *info = &kin_type_describe(kin_task_world(task), type)->record;
    kin_status status = KIN_OK;
    for (uint32_t i = 0; status == KIN_OK && i < info->field_count; i++) {
        const kin_field_info *field = &info->fields[i];
        status = kin_task_set_field(task, entity, field->handle, position, record + field->offset, field->size);
    }
    return status;
}

static kin_status write_value_in_job(kin_task *task, kin_entity entity, const kin_value *value) {
    const kin_type_info *type = kin_type_describe(kin_task_world(task), value->type);
    const char *data = value->data;
    if (!data) return KIN_OK;
    if (value->field) return kin_task_set_field(task, entity, value->field, 0, data, value->size);
    if (type->kind != KIN_BUFFER) return write_record_in_job(task, entity, value->type, 0, data);
    size_t size = type->record.size;
    kin_status status = kin_task_buffer_clear(task, entity, value->type);
    for (size_t i = 0; status == KIN_OK && i * size < value->size; i++)
        status = kin_task_buffer_insert(task, entity, value->type, i, data + i * size, size);
    return status;
}

/* The state of one write, which goes to the task in a job and otherwise to the core. */
typedef struct write_call {
    kin_task *task;
    kin_world *core;
    kin_lua_frame frame;
} write_call;

static void begin_write(lua_State *L, kin_lua_world *world, write_call *self) {
    self->task = world->guest ? kin_lua_check_task(L, world) : NULL;
    self->core = kin_lua_enter(L, world, &self->frame);
}

static void end_write(write_call *self, kin_status status, kin_type type, kin_entity entity) {
    kin_lua_finish(&self->frame, self->task ? KIN_OK : status, type, entity);
    if (self->task) kin_lua_check_task_status(self->frame.L, self->task, status);
}

void kin_lua_write_values(lua_State *L, const kin_lua_handle *type, kin_entity entity, const kin_value *values,
                          size_t count) {
    write_call self;
    begin_write(L, type->world, &self);
    kin_status status = self.task ? KIN_OK : kin_set(self.core, entity, values, count);
    for (size_t i = 0; self.task && status == KIN_OK && i < count; i++)
        status = write_value_in_job(self.task, entity, &values[i]);
    end_write(&self, status, type->type, entity);
}

void kin_lua_write_field(lua_State *L, const kin_lua_ref *ref, kin_field field, const void *data, size_t size) {
    kin_type type = ref->type->type;
    write_call self;
    begin_write(L, ref->type->world, &self);
    kin_status status;
    if (self.task && field)
        status = kin_task_set_field(self.task, ref->entity, field, ref->position, data, size);
    else if (self.task)
        status = write_record_in_job(self.task, ref->entity, type, ref->position, data);
    else if (ref->type->kind == KIN_BUFFER)
        status = kin_buffer_set(self.core, ref->entity, type, ref->position, field, data, size);
    else
        status = kin_set_field(self.core, ref->entity, field, data, size);
    end_write(&self, status, type, ref->entity);
}

void kin_lua_insert_record(lua_State *L, const kin_lua_ref *ref, const void *record, size_t size) {
    kin_type type = ref->type->type;
    write_call self;
    begin_write(L, ref->type->world, &self);
    kin_status status = self.task ? kin_task_buffer_insert(self.task, ref->entity, type, ref->position, record, size)
                                  : kin_buffer_insert(self.core, ref->entity, type, ref->position, record, size);
    end_write(&self, status, type, ref->entity);
}

void kin_lua_remove_record(lua_State *L, const kin_lua_ref *ref, bool swap) {
    kin_type type = ref->type->type;
    write_call self;
    begin_write(L, ref->type->world, &self);
    kin_status status = self.task ? kin_task_buffer_remove(self.task, ref->entity, type, ref->position, swap)
                                  : kin_buffer_remove(self.core, ref->entity, type, ref->position, swap);
    end_write(&self, status, type, ref->entity);
}

void kin_lua_swap_records(lua_State *L, const kin_lua_ref *view, size_t a, size_t b) {
    kin_type type = view->type->type;
    write_call self;
    begin_write(L, view->type->world, &self);
    kin_status status = self.task ? kin_task_buffer_swap(self.task, view->entity, type, a, b)
                                  : kin_buffer_swap(self.core, view->entity, type, a, b);
    end_write(&self, status, type, view->entity);
}

void kin_lua_clear_records(lua_State *L, const kin_lua_ref *view) {
    kin_type type = view->type->type;
    write_call self;
    begin_write(L, view->type->world, &self);
    kin_status status = self.task ? kin_task_buffer_clear(self.task, view->entity, type)
                                  : kin_buffer_clear(self.core, view->entity, type);
    end_write(&self, status, type, view->entity);
}

/* In a job this reserves nothing. Scripts cannot see a buffer's capacity, so it can just grow by doubling. */
void kin_lua_reserve_records(lua_State *L, const kin_lua_ref *view, size_t capacity) {
    kin_type type = view->type->type;
    write_call self;
    begin_write(L, view->type->world, &self);
    end_write(&self, self.task ? KIN_OK : kin_buffer_reserve(self.core, view->entity, type, capacity), type,
              view->entity);
}
