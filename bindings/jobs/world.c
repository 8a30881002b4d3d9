/* What `world` offers inside a job. */
#include "jobs/worker.h"

#include "commands/commands.h"
#include "events/events.h"

static const kin_lua_class world_class;

typedef struct call {
    kin_lua_world *guest;
    kin_task *task;
} call;

static call check_call(lua_State *L) {
    kin_lua_worker *worker = *(kin_lua_worker **)kin_lua_check(L, 1, &world_class);
    return (call){worker->guest, kin_lua_worker_task(L, worker)};
}

static void check_access(lua_State *L, kin_task *task, kin_entity entity, kin_type type, kin_access access) {
    kin_lua_check_task_status(L, task, kin_task_check(task, entity, type, access));
}

static void check_stored(lua_State *L, const kin_lua_handle *handle) {
    if (handle->kind == KIN_OBJECT)
        kin_lua_error(L, "%s is an object, and those stay on the main thread", handle->name);
    if (handle->field && handle->kind == KIN_BUFFER) {
        kin_lua_error(L, "%s.%s is a field of a buffer; reach it through the buffer's view", handle->owner->name,
                      handle->name);
    }
}

void kin_lua_push_job_value(lua_State *L, const kin_lua_handle *handle, kin_entity entity, bool read_only) {
    const kin_world *core = handle->world->core;
    kin_lua_job_ref ref = {.at = {.type = handle->owner, .entity = entity, .read_only = read_only}};
    if (!kin_has(core, entity, handle->type)) {
        lua_pushnil(L);
    } else if (handle->field) {
        kin_lua_get_job_field(L, ref, handle->field);
    } else if (handle->kind == KIN_TAG) {
        lua_pushboolean(L, true);
    } else if (handle->kind == KIN_LINK) {
        kin_lua_push_entity(L, kin_link_at(core, entity, handle->type, 0));
    } else if (handle->kind == KIN_LINKS) {
        /* Links stay as they are while jobs run, so the usual view can read them. */
        kin_lua_push_ref(L, handle, entity, true);
    } else {
        kin_lua_push_job_ref(L, handle->kind == KIN_BUFFER ? &kin_lua_job_buffer_class : &kin_lua_job_ref_class, ref);
    }
}

void kin_lua_push_job_argument(lua_State *L, kin_lua_worker *worker, const kin_lua_job_argument *argument,
                               kin_entity entity) {
    if (argument->link) entity = kin_link_at(worker->guest->core, entity, argument->link, 0);
    kin_lua_push_job_value(L, kin_lua_type_handle(L, worker->guest, argument->type), entity, argument->read_only);
}

static int world_get(lua_State *L) {
    call self = check_call(L);
    kin_entity entity = kin_lua_check_entity(L, 2);
    const kin_lua_handle *handle = kin_lua_check_handle(L, self.guest, 3);
    check_stored(L, handle);
    check_access(L, self.task, entity, handle->type, KIN_READ);
    kin_lua_push_job_value(L, handle, entity, false);
    return 1;
}

static kin_lua_recorder changes_of(call self) {
    return (kin_lua_recorder){self.guest, kin_task_changes(self.task), self.task};
}

static kin_status write_value(kin_task *task, kin_entity entity, const kin_value *value) {
    const kin_type_info *type = kin_type_describe(kin_task_world(task), value->type);
    const kin_record_info *record = &type->record;
    const char *data = value->data;
    if (!data) return KIN_OK;
    if (value->field) return kin_task_set_field(task, entity, value->field, 0, data, value->size);
    if (type->kind != KIN_BUFFER) return kin_lua_write_record(task, entity, 0, record, data);
    kin_status status = kin_task_buffer_clear(task, entity, value->type);
    for (size_t i = 0; status == KIN_OK && i * record->size < value->size; i++)
        status = kin_task_buffer_insert(task, entity, value->type, i, data + i * record->size, record->size);
    return status;
}

/* Data that the entity has is written at once. Anything else changes the structure, and is recorded. */
static int world_set(lua_State *L) {
    call self = check_call(L);
    lua_settop(L, 4);
    kin_entity entity = kin_lua_check_entity(L, 2);
    const kin_lua_handle *handle = kin_lua_check_handle(L, self.guest, 3);
    check_stored(L, handle);
    if (handle->kind != KIN_COMPONENT && handle->kind != KIN_BUFFER) return kin_lua_record_set(L, changes_of(self));
    check_access(L, self.task, entity, handle->type, KIN_WRITE);
    if (!kin_alive(self.guest->core, entity)) kin_lua_error(L, "entity " KIN_LUA_ID " is not alive", entity);
    if (!kin_has(self.guest->core, entity, handle->type)) return kin_lua_record_set(L, changes_of(self));

    kin_lua_scratch scratch;
    kin_lua_values values = {0};
    kin_lua_scratch_open(L, self.guest, &scratch);
    scratch.entity = entity;
    kin_lua_add_value(&scratch, &values, handle, 4, false);
    for (size_t i = 0; i < values.count; i++)
        kin_lua_check_task_status(L, self.task, write_value(self.task, entity, &values.items[i]));
    return 0;
}

static int world_has(lua_State *L) {
    call self = check_call(L);
    kin_entity entity = kin_lua_check_entity(L, 2);
    bool has = true;
    for (int i = 3, last = lua_gettop(L); i == 3 || i <= last; i++) {
        kin_type type = kin_lua_check_type(L, self.guest, i, KIN_LUA_ANY_KIND)->type;
        check_access(L, self.task, entity, type, KIN_NO_ACCESS);
        has = has && kin_has(self.guest->core, entity, type);
    }
    lua_pushboolean(L, has);
    return 1;
}

static kin_type check_link_type(lua_State *L, call self, kin_entity entity) {
    kin_type type = kin_lua_check_type(L, self.guest, 3, KIN_LUA_LINK_KINDS)->type;
    check_access(L, self.task, entity, type, KIN_READ);
    return type;
}

static int world_targets(lua_State *L) {
    call self = check_call(L);
    lua_settop(L, 3);
    kin_entity entity = kin_lua_check_entity(L, 2);
    kin_type type = check_link_type(L, self, entity);
    size_t count = kin_link_count(self.guest->core, entity, type);
    kin_lua_scratch scratch;
    kin_lua_scratch_open(L, self.guest, &scratch);
    kin_entity *targets = kin_lua_scratch_take(&scratch, count, sizeof *targets);
    kin_lua_push_entities(L, targets, kin_link_targets(self.guest->core, entity, type, targets, count));
    return 1;
}

static int world_related(lua_State *L) {
    call self = check_call(L);
    kin_entity entity = kin_lua_check_entity(L, 2);
    kin_type type = check_link_type(L, self, entity);
    lua_pushboolean(L, kin_link_find(self.guest->core, entity, type, kin_lua_check_entity(L, 4), NULL));
    return 1;
}

static int world_alive(lua_State *L) {
    call self = check_call(L);
    lua_pushboolean(L, kin_alive(self.guest->core, kin_lua_check_entity(L, 2)));
    return 1;
}

static int world_status(lua_State *L) {
    call self = check_call(L);
    kin_status status = kin_entity_status(self.guest->core, kin_lua_check_entity(L, 2));
    lua_pushstring(L, status == KIN_ERR_DEAD ? "not_actual" : status == KIN_ERR_NOT_LOADED ? "not_loaded" : "ok");
    return 1;
}

static int world_location(lua_State *L) {
    const kin_world *core = check_call(L).guest->core;
    return kin_lua_push_location(L, core, kin_lua_check_entity(L, 2));
}

static int world_send(lua_State *L) {
    call self = check_call(L);
    kin_lua_message message;
    kin_lua_check_message(L, self.guest, &message);
    kin_lua_check_task_status(L, self.task, kin_task_send(self.task, message.event, message.record, message.size));
    return 0;
}

static int world_add(lua_State *L) {
    return kin_lua_record_add(L, changes_of(check_call(L)));
}

static int world_remove(lua_State *L) {
    return kin_lua_record_remove(L, changes_of(check_call(L)));
}

static int world_destroy(lua_State *L) {
    return kin_lua_record_destroy(L, changes_of(check_call(L)));
}

static int world_relate(lua_State *L) {
    return kin_lua_record_relate(L, changes_of(check_call(L)));
}

static int world_unrelate(lua_State *L) {
    return kin_lua_record_unrelate(L, changes_of(check_call(L)));
}

static const luaL_Reg methods[] = {{"get", world_get},         {"set", world_set},           {"has", world_has},
                                   {"targets", world_targets}, {"related", world_related},   {"alive", world_alive},
                                   {"status", world_status},   {"location", world_location}, {"send", world_send},
                                   {"add", world_add},         {"remove", world_remove},     {"destroy", world_destroy},
                                   {"relate", world_relate},   {"unrelate", world_unrelate}, {NULL, NULL}};
static const kin_lua_class world_class = {.name = "world"};

static int refuse_method(lua_State *L) {
    if (lua_type(L, 2) != LUA_TSTRING) kin_lua_expected(L, 2, "the name of a method");
    kin_lua_guess guess = {.name = lua_tostring(L, 2)};
    for (const luaL_Reg *method = methods; method->name; method++)
        kin_lua_guess_offer(&guess, method->name);
    kin_lua_error(L,
                  "world:%s cannot be used in a job%s: use a command buffer or an event, or call it on the main "
                  "thread and pass its result in `args`",
                  guess.name, guess.distance <= 1 ? guess.hint : "");
}

void kin_lua_push_job_methods(lua_State *L) {
    lua_newtable(L);
    kin_lua_set_functions(L, "world:", methods);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, refuse_method);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, -2);
}

void kin_lua_swap_for_job_world(lua_State *L, kin_lua_worker *worker) {
    *(kin_lua_worker **)kin_lua_new(L, &world_class, sizeof worker, NULL) = worker;
    lua_newtable(L);
    lua_pushvalue(L, -3);
    lua_setfield(L, -2, "__index");
    kin_lua_override_metamethods(L);
    lua_remove(L, -2);
}
