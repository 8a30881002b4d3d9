/* Declaring and sending events, and receivers. The part's table holds event handles by id, and named receivers. */
#include "events/event_methods.h"

#include <string.h>

#include "claims/claims.h"
#include "collector/collector.h"
#include "kin/unstable/scripted.h"
#include "lua/arguments.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/parse.h"
#include "lua/parts.h"
#include "lua/push.h"
#include "lua/scratch.h"
#include "lua/world_object.h"

typedef struct receiver {
    kin_lua_world *world;
    kin_receiver id;
    bool named;
} receiver;

static const kin_lua_class receiver_class;

static kin_event find_by_name(lua_State *L, const kin_world *core, int index) {
    const char *name = kin_lua_check_name(L, index, "an event's name");
    kin_event event = kin_event_find(core, name);
    if (event) return event;
    kin_lua_guess guess = {.name = name};
    for (event = 1; event <= kin_event_count(core); event++)
        if (kin_event_describe(core, event)) kin_lua_guess_offer(&guess, kin_event_describe(core, event)->name);
    kin_lua_error(L, "there is no event '%s'%s", name, guess.hint);
}

static kin_event check_event(lua_State *L, const kin_lua_world *world, int index) {
    const kin_world *core = kin_lua_core(L, world);
    if (lua_type(L, index) == LUA_TSTRING) return find_by_name(L, core, index);
    const kin_lua_event *handle = kin_lua_test(L, index, &kin_lua_event_class);
    if (!handle) kin_lua_expected(L, index, "an event or its name");
    if (handle->world != world) kin_lua_error(L, "the event belongs to another world");
    if (!kin_event_describe(core, handle->event))
        kin_lua_error(L, "the event was declared by a script that failed to load");
    return handle->event;
}

static void push_event(lua_State *L, kin_lua_world *world, kin_event event) {
    kin_lua_push_part_table(L, world, KIN_LUA_PART_events);
    if (lua_rawgeti(L, -1, event) != LUA_TNIL) return;
    *(kin_lua_event *)kin_lua_new(L, &kin_lua_event_class, sizeof(kin_lua_event), world) =
        (kin_lua_event){world, event};
    lua_pushvalue(L, -1);
    lua_rawseti(L, -4, (int)event);
}

static int world_event(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    lua_settop(L, 3);
    const char *name = kin_lua_check_name(L, 2, "an event's name");
    kin_lua_script_claim(L, world, "event", name);
    kin_lua_scratch scratch;
    kin_lua_scratch_open(L, world, &scratch);
    uint32_t count = 0;
    const kin_field_desc *fields = lua_isnil(L, 3) ? NULL : kin_lua_to_fields(&scratch, 3, 0, name, &count);

    kin_event event = 0;
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, world, &frame);
    world->revision++;
    kin_lua_finish(&frame, kin_scripted_event_declare(core, name, fields, count, &event), 0, 0);
    if (kin_lua_fields_are_ordered(L, 3))
        kin_lua_check_field_order(L, name, fields, count, &kin_event_describe(core, event)->record);
    push_event(L, world, event);
    return 1;
}

static int event_to_string(lua_State *L) {
    const kin_lua_event *handle = lua_touserdata(L, 1);
    const kin_event_info *info = handle->world->core ? kin_event_describe(handle->world->core, handle->event) : NULL;
    const char *name = info ? info->name : "kin event (gone)";
    kin_lua_push_text(L, (kin_text){name, strlen(name)});
    return 1;
}

static const luaL_Reg event_metamethods[] = {{"__tostring", event_to_string}, {NULL, NULL}};
const kin_lua_class kin_lua_event_class = {.name = "event", .metamethods = event_metamethods};

void kin_lua_check_message(lua_State *L, kin_lua_world *world,
                           bool (*to_entity)(void *context, lua_State *L, int index, kin_entity *entity),
                           kin_lua_message *message) {
    lua_settop(L, 3);
    message->event = check_event(L, world, 2);
    kin_lua_scratch_open(L, world, &message->scratch);
    message->scratch.to_entity = to_entity;
    const kin_event_info *info = kin_event_describe(world->core, message->event);
    if (!lua_isnil(L, 3) && !lua_istable(L, 3)) kin_lua_expected(L, 3, "a table of the event's fields");
    message->size = info->record.size;
    void *record = kin_lua_scratch_take(&message->scratch, 1, message->size);
    kin_lua_to_record(&message->scratch, 3, info->name, &info->record, record);
    message->record = record;
}

static void finish_send_or_read(kin_lua_frame *frame, kin_status status) {
    kin_lua_leave(frame);
    if (status == KIN_ERR_SEALED) {
        kin_lua_error(frame->L, "a script's body only declares; send and read events in world:once(key, fn)");
    }
    if (status > KIN_MISSING) kin_lua_raise(frame->L, frame->world, status, 0, 0);
}

static int world_send(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    kin_lua_message message;
    kin_lua_check_message(L, world, NULL, &message);
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, world, &frame);
    finish_send_or_read(&frame, kin_send(core, message.event, message.record, message.size));
    kin_collector_report_sampled(L, world);
    return 0;
}

/*
 * Makes all calls of world:receiver with one event and name return the same userdata. Expects a new receiver on top of
 * the stack. If the userdata cached for this event and name has the same receiver id, it is pushed. Otherwise the new
 * one is cached, and stays on top.
 */
static void share_named(lua_State *L, kin_lua_world *world, kin_event event, const char *name) {
    const receiver *fresh = lua_touserdata(L, -1);
    kin_lua_push_part_table(L, world, KIN_LUA_PART_events);
    lua_pushfstring(L, "%d %s", (int)event, name);
    lua_pushvalue(L, -1);
    if (lua_rawget(L, -3) != LUA_TNIL && ((const receiver *)lua_touserdata(L, -1))->id == fresh->id) return;
    lua_pop(L, 1);
    lua_pushvalue(L, -3);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

static int world_receiver(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    lua_settop(L, 3);
    kin_event event = check_event(L, world, 2);
    const char *name = lua_isnil(L, 3) ? NULL : kin_lua_check_name(L, 3, "a receiver's name");
    if (!name && world->declaring) {
        kin_lua_error(L, "a receiver in a script's body needs a name, so that a reload finds it again: "
                         "world:receiver(event, name)");
    }
    kin_collector_before_userdata(L, world);
    receiver *self = kin_lua_new(L, &receiver_class, sizeof *self, world);
    *self = (receiver){world, 0, name != NULL};
    kin_status status = kin_scripted_receiver_open(kin_lua_core(L, world), event, name, &self->id);
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
    if (name) share_named(L, world, event, name);
    return 1;
}

static const receiver *check_open_receiver(lua_State *L, kin_receiver_info *info) {
    const receiver *self = kin_lua_check(L, 1, &receiver_class);
    if (!kin_receiver_describe(kin_lua_core(L, self->world), self->id, info))
        kin_lua_error(L, "the receiver is closed");
    return self;
}

typedef struct read_call {
    kin_lua_world *world;
    const kin_record_info *info;
    const void *record;
} read_call;

static void call_reader(lua_State *L, void *context) {
    const read_call *event = context;
    kin_lua_push_record(L, event->world, event->info, event->record);
    lua_call(L, 1, 0);
}

static kin_status read_event(void *world, const kin_record_info *info, const void *record) {
    return kin_lua_protect(world, call_reader, &(read_call){world, info, record}, 2, 1);
}

static int receiver_read_all(lua_State *L) {
    kin_receiver_info info;
    const receiver *self = check_open_receiver(L, &info);
    kin_lua_check_function(L, 2);
    size_t count;
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, self->world, &frame);
    finish_send_or_read(&frame, kin_receiver_read(core, self->id, read_event, self->world, &count));
    kin_lua_push_integer(L, (int64_t)count);
    return 1;
}

static int receiver_length(lua_State *L) {
    const receiver *self = lua_touserdata(L, 1);
    kin_receiver_info info;
    bool open = kin_receiver_describe(kin_lua_core(L, self->world), self->id, &info);
    kin_lua_push_integer(L, open ? (int64_t)info.unread : 0);
    return 1;
}

static int receiver_close(lua_State *L) {
    const receiver *self = kin_lua_check(L, 1, &receiver_class);
    if (self->world->core) kin_scripted_receiver_close(self->world->core, self->id);
    return 0;
}

static int receiver_gc(lua_State *L) {
    const receiver *self = lua_touserdata(L, 1);
    if (self->named || !self->world->core) return 0;
    size_t before = kin_world_bytes(self->world->core);
    kin_receiver_close(self->world->core, self->id);
    kin_collector_after_finalizer(self->world, before);
    return 0;
}

static const luaL_Reg receiver_methods[] = {{"read_all", receiver_read_all}, {"close", receiver_close}, {NULL, NULL}};
static const luaL_Reg receiver_metamethods[] = {
    {"__len", receiver_length}, {"__close", receiver_close}, {"__gc", receiver_gc}, {NULL, NULL}};
static const kin_lua_class receiver_class = {"receiver", "receiver:", receiver_metamethods, receiver_methods};

static const luaL_Reg world_methods[] = {{"event", world_event},         {"send", world_send},
                                         {"receiver", world_receiver},   {"set_resource", kin_lua_set_resource},
                                         {"resource", kin_lua_resource}, {NULL, NULL}};

const kin_lua_part kin_lua_part_events = {.world_methods = world_methods};
