/* world:commands and world:after, and the methods of a command buffer. */
#include "commands/command_methods.h"

#include <string.h>

#include "collector/collector.h"
#include "events/event_methods.h"
#include "kin/link_fields.h"
#include "kin/unstable/delayed.h"
#include "lua/arguments.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/handles.h"
#include "lua/parse.h"
#include "lua/parse_links.h"
#include "lua/parse_nested.h"
#include "lua/parts.h"
#include "lua/scratch.h"
#include "lua/values.h"
#include "lua/world_object.h"

static bool to_placeholder(void *context, lua_State *L, int index, kin_entity *entity) {
    (void)context;
    int64_t value;
    if (!kin_lua_to_integer(L, index, &value) || !kin_is_placeholder((kin_entity)value)) return false;
    *entity = (kin_entity)value;
    return true;
}

static kin_entity check_entity_or_placeholder(lua_State *L, int index) {
    int64_t value;
    if (!kin_lua_to_integer(L, index, &value) ||
        ((kin_entity)value >= KIN_ENTITY_LIMIT && !kin_is_placeholder((kin_entity)value))) {
        kin_lua_expected(L, index, "an entity");
    }
    return (kin_entity)value;
}

static void open_scratch(lua_State *L, kin_lua_recorder recorder, kin_lua_scratch *scratch) {
    kin_lua_scratch_open(L, recorder.world, scratch);
    scratch->to_entity = to_placeholder;
}

static int finish(lua_State *L, kin_lua_recorder recorder, kin_status status) {
    if (status == KIN_OK) return 0;
    if (recorder.task) kin_lua_error(L, "%s", kin_task_error(recorder.task, status));
    kin_lua_raise(L, recorder.world, status, 0, 0);
}

int kin_lua_record_destroy(lua_State *L, kin_lua_recorder recorder) {
    return finish(L, recorder, kin_commands_destroy(recorder.commands, check_entity_or_placeholder(L, 2)));
}

/*
 * Reads the value argument (index 4) of `add` or `set` if it needs no scratch: a number or boolean for a field, which
 * is stored in `cell`, or an omitted value where `optional` allows that. Returns false for any other value.
 */
static bool to_simple_value(lua_State *L, const kin_lua_handle *handle, bool optional, kin_value *value, void *cell) {
    *value = (kin_value){.type = handle->type, .field = handle->field};
    if (!handle->field) return optional && handle->kind != KIN_LINK && lua_isnoneornil(L, 4);
    const kin_column *column = &kin_layout_of(handle->world->core)->columns[handle->field];
    value->data = cell;
    value->size = column->size;
    if (column->live != KIN_COLUMN_STORED) return false;
    if (column->enumeration) return kin_lua_to_enum(L, 4, column->enumeration, cell);
    return column->scalar < KIN_ENTITY && !column->length && kin_lua_to_plain(L, 4, column->scalar, cell);
}

static int record_value(lua_State *L, kin_lua_recorder recorder, bool optional) {
    kin_entity entity = check_entity_or_placeholder(L, 2);
    const kin_lua_handle *handle = kin_lua_check_handle(L, recorder.world, 3);
    kin_value value;
    uint64_t cell;
    if (to_simple_value(L, handle, optional, &value, &cell))
        return finish(L, recorder, kin_commands_set(recorder.commands, entity, &value, 1));

    lua_settop(L, 4);
    if (optional && handle->kind == KIN_LINK && lua_isnil(L, 4)) {
        kin_lua_error(L, "%s is a single link, so it needs a target", handle->name);
    }
    kin_lua_scratch scratch;
    kin_lua_values values = {0};
    open_scratch(L, recorder, &scratch);
    if (!kin_is_placeholder(entity)) scratch.entity = entity;
    kin_lua_add_value(&scratch, &values, handle, 4, optional);

    kin_lua_frame frame;
    kin_lua_enter(L, recorder.world, &frame);
    kin_status status = kin_commands_set(recorder.commands, entity, values.items, values.count);
    kin_lua_leave(&frame);
    return finish(L, recorder, status);
}

int kin_lua_record_add(lua_State *L, kin_lua_recorder recorder) {
    return record_value(L, recorder, true);
}

int kin_lua_record_set(lua_State *L, kin_lua_recorder recorder) {
    return record_value(L, recorder, false);
}

int kin_lua_record_remove(lua_State *L, kin_lua_recorder recorder) {
    kin_entity entity = check_entity_or_placeholder(L, 2);
    kin_type type = kin_lua_check_type(L, recorder.world, 3, KIN_LUA_ANY_KIND)->type;
    return finish(L, recorder, kin_commands_remove(recorder.commands, entity, type));
}

static int record_link(lua_State *L, kin_lua_recorder recorder,
                       kin_status (*record)(kin_commands *, kin_entity, kin_type, kin_entity)) {
    kin_entity entity = check_entity_or_placeholder(L, 2);
    kin_type type = kin_lua_check_type(L, recorder.world, 3, KIN_LUA_LINK_KINDS)->type;
    return finish(L, recorder, record(recorder.commands, entity, type, check_entity_or_placeholder(L, 4)));
}

int kin_lua_record_relate(lua_State *L, kin_lua_recorder recorder) {
    if (!lua_toboolean(L, 5)) return record_link(L, recorder, kin_commands_relate);
    kin_entity entity = check_entity_or_placeholder(L, 2);
    const kin_lua_handle *type = kin_lua_check_type(L, recorder.world, 3, KIN_LUA_LINK_KINDS);
    kin_entity target = check_entity_or_placeholder(L, 4);
    lua_settop(L, 5);
    kin_lua_scratch scratch;
    kin_lua_values values = {0};
    open_scratch(L, recorder, &scratch);
    if (!kin_is_placeholder(entity)) scratch.entity = entity;
    bool has_fields = kin_lua_link_record(type) != NULL;
    if (has_fields) kin_lua_add_link_fields(&scratch, &values, type, 5);

    kin_lua_frame frame;
    kin_lua_enter(L, recorder.world, &frame);
    kin_status status =
        kin_commands_relate_with(recorder.commands, entity, type->type, target, values.items, values.count);
    kin_lua_leave(&frame);
    finish(L, recorder, status);
    if (!has_fields) kin_lua_warn_of_ignored_fields(L, type, 5);
    return 0;
}

int kin_lua_record_unrelate(lua_State *L, kin_lua_recorder recorder) {
    return record_link(L, recorder, kin_commands_unrelate);
}

static kin_lua_recorder check_recorder(lua_State *L) {
    const kin_lua_commands *self = kin_lua_check(L, 1, &kin_lua_commands_class);
    kin_lua_core(L, self->world);
    kin_task *task = self->task ? *self->task : NULL;
    kin_lua_recorder recorder = {self->world, task ? kin_task_commands(task, self->index) : self->commands, task};
    if (!recorder.commands) kin_lua_error(L, "the command buffer is gone");
    if (kin_commands_replaced(recorder.commands))
        kin_lua_error(L, "the buffer is from before a load, which has replaced all delayed commands");
    return recorder;
}

static kin_lua_recorder check_on_main_thread(lua_State *L) {
    kin_lua_recorder recorder = check_recorder(L);
    if (recorder.task) kin_lua_error(L, "a job can only record into a command buffer; do the rest on the main thread");
    return recorder;
}

static int commands_spawn(lua_State *L) {
    static const char *const keys[] = {"cluster", NULL};
    kin_lua_recorder recorder = check_recorder(L);
    lua_settop(L, 3);
    uint32_t cluster = 0;
    if (kin_lua_check_options(L, 3, keys))
        cluster = (uint32_t)kin_lua_integer_option(L, 3, "cluster", 0, UINT32_MAX, 0);
    kin_lua_scratch scratch;
    kin_lua_values values = {0};
    open_scratch(L, recorder, &scratch);
    kin_lua_add_nested_values(&scratch, &values, 2, NULL);

    kin_entity placeholder;
    kin_lua_frame frame;
    kin_lua_enter(L, recorder.world, &frame);
    kin_status status = kin_commands_spawn(recorder.commands, values.items, values.count, cluster, &placeholder);
    kin_lua_leave(&frame);
    finish(L, recorder, status);
    kin_lua_push_entity(L, placeholder);
    return 1;
}

static int commands_destroy(lua_State *L) {
    return kin_lua_record_destroy(L, check_recorder(L));
}

static int commands_add(lua_State *L) {
    return kin_lua_record_add(L, check_recorder(L));
}

static int commands_set(lua_State *L) {
    return kin_lua_record_set(L, check_recorder(L));
}

static int commands_remove(lua_State *L) {
    return kin_lua_record_remove(L, check_recorder(L));
}

static int commands_relate(lua_State *L) {
    return kin_lua_record_relate(L, check_recorder(L));
}

static int commands_unrelate(lua_State *L) {
    return kin_lua_record_unrelate(L, check_recorder(L));
}

static int commands_send(lua_State *L) {
    kin_lua_recorder recorder = check_recorder(L);
    kin_lua_message message;
    kin_lua_check_message(L, recorder.world, to_placeholder, &message);
    kin_lua_frame frame;
    kin_lua_enter(L, recorder.world, &frame);
    kin_status status = kin_commands_send(recorder.commands, message.event, message.record, message.size);
    kin_lua_leave(&frame);
    return finish(L, recorder, status);
}

void kin_lua_finish_changes(kin_lua_frame *frame, kin_status status) {
    bool can_add_failed = status == KIN_ERR_RULE && frame->error && frame->hook && strcmp(frame->hook, "can_add") == 0;
    if (status == KIN_OK || status == KIN_ERR_HOOK || can_add_failed) {
        kin_lua_leave(frame);
    } else {
        kin_lua_leave_quietly(frame);
    }
    if (status != KIN_OK) kin_lua_raise(frame->L, frame->world, status, 0, 0);
}

static int commands_playback(lua_State *L) {
    kin_lua_recorder recorder = check_on_main_thread(L);
    kin_playback result;
    kin_lua_frame frame;
    kin_lua_enter(L, recorder.world, &frame);
    kin_lua_finish_changes(&frame, kin_commands_playback(recorder.commands, &result));
    kin_lua_push_integer(L, (int64_t)result.applied);
    kin_lua_push_integer(L, (int64_t)result.skipped);
    return 2;
}

static int commands_resolve(lua_State *L) {
    kin_lua_recorder recorder = check_on_main_thread(L);
    kin_entity entity = check_entity_or_placeholder(L, 2);
    kin_lua_push_entity(L, kin_is_placeholder(entity) ? kin_commands_resolve(recorder.commands, entity) : entity);
    return 1;
}

static int commands_clear(lua_State *L) {
    kin_commands_clear(check_on_main_thread(L).commands);
    return 0;
}

static int commands_length(lua_State *L) {
    kin_lua_push_integer(L, (int64_t)kin_commands_count(check_on_main_thread(L).commands));
    return 1;
}

static int commands_gc(lua_State *L) {
    kin_lua_commands *self = lua_touserdata(L, 1);
    if (self->commands && self->world->core) {
        size_t before = kin_world_bytes(self->world->core);
        kin_commands_free(self->commands);
        kin_collector_after_finalizer(self->world, before);
    }
    self->commands = NULL;
    return 0;
}

static const luaL_Reg methods[] = {
    {"spawn", commands_spawn},       {"destroy", commands_destroy}, {"add", commands_add},
    {"set", commands_set},           {"remove", commands_remove},   {"relate", commands_relate},
    {"unrelate", commands_unrelate}, {"send", commands_send},       {"playback", commands_playback},
    {"resolve", commands_resolve},   {"clear", commands_clear},     {NULL, NULL}};
static const luaL_Reg metamethods[] = {{"__len", commands_length}, {"__gc", commands_gc}, {NULL, NULL}};

const kin_lua_class kin_lua_commands_class = {"command buffer", "commands:", metamethods, methods};

/* Pushes a userdata that has no buffer yet. */
static kin_lua_commands *push_commands(lua_State *L, kin_lua_world *world) {
    kin_collector_before_userdata(L, world);
    kin_lua_commands *self = kin_lua_new(L, &kin_lua_commands_class, sizeof *self, world);
    self->world = world;
    return self;
}

static int world_after(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    if (lua_type(L, 2) != LUA_TNUMBER) kin_lua_expected(L, 2, "a number of seconds");
    kin_lua_commands *self = push_commands(L, world);
    kin_status status = kin_after(kin_lua_core(L, world), lua_tonumber(L, 2), &self->commands);
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
    return 1;
}

static int world_commands(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    kin_lua_commands *self = push_commands(L, world);
    kin_status status = kin_commands_new(kin_lua_core(L, world), &self->commands);
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
    return 1;
}

static const luaL_Reg world_methods[] = {{"commands", world_commands}, {"after", world_after}, {NULL, NULL}};

const kin_lua_part kin_lua_part_commands = {.world_methods = world_methods};
