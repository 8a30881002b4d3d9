/* Buffer views inside a job. One that the job may write can grow and shrink in place. */
#include "jobs/worker.h"

typedef struct view {
    kin_lua_job_ref ref;
    kin_task *task;
    size_t length;
} view;

static view open_view(lua_State *L, kin_lua_job_ref ref, kin_access access) {
    view self = {.ref = ref};
    self.task = kin_lua_aim_job_ref(L, &self.ref, access);
    kin_lua_check_task_status(L, self.task,
                              kin_task_buffer_length(self.task, ref.at.entity, ref.at.type->type, &self.length));
    return self;
}

static view check_view(lua_State *L, kin_access access) {
    return open_view(L, *(kin_lua_job_ref *)kin_lua_check(L, 1, &kin_lua_job_buffer_class), access);
}

static kin_lua_job_ref record_at(const view *self, size_t position) {
    kin_lua_job_ref record = self->ref;
    record.at.position = (uint32_t)position;
    return record;
}

/* `value` is the index of the call's last argument. */
static const void *parse_record(lua_State *L, const view *self, int value, kin_lua_scratch *scratch) {
    const kin_lua_handle *type = self->ref.at.type;
    const kin_record_info *info = &kin_type_describe(type->world->core, type->type)->record;
    lua_settop(L, value);
    kin_lua_scratch_open(L, type->world, scratch);
    scratch->entity = self->ref.at.entity;
    void *record = kin_lua_scratch_take(scratch, 1, info->size);
    kin_lua_to_record(scratch, value, type->name, info, record);
    return record;
}

static int insert(lua_State *L, const view *self, size_t position, int value) {
    const kin_lua_ref *at = &self->ref.at;
    const kin_record_info *info = &kin_type_describe(at->type->world->core, at->type->type)->record;
    kin_lua_scratch scratch;
    const void *record = parse_record(L, self, value, &scratch);
    kin_status status = kin_task_buffer_insert(self->task, at->entity, at->type->type, position, record, info->size);
    if (kin_lua_check_task_status(L, self->task, status) != KIN_OK) {
        kin_lua_error(L, "entity " KIN_LUA_ID " has no %s", at->entity, at->type->name);
    }
    return 0;
}

static int buffer_push(lua_State *L) {
    view self = check_view(L, KIN_WRITE);
    return insert(L, &self, self.length, 2);
}

static int buffer_insert(lua_State *L) {
    view self = check_view(L, KIN_WRITE);
    return insert(L, &self, (size_t)kin_lua_check_integer(L, 2, "the index", 1, (int64_t)self.length + 1) - 1, 3);
}

static int remove_record(lua_State *L, bool swap) {
    view self = check_view(L, KIN_WRITE);
    const kin_lua_ref *at = &self.ref.at;
    size_t position = kin_lua_check_index(L, 2, self.length, at->type->name);
    kin_lua_push_job_record_copy(L, record_at(&self, position));
    kin_lua_check_task_status(L, self.task,
                              kin_task_buffer_remove(self.task, at->entity, at->type->type, position, swap));
    return 1;
}

static int buffer_remove_at(lua_State *L) {
    return remove_record(L, false);
}

static int buffer_remove_at_swap(lua_State *L) {
    return remove_record(L, true);
}

static int buffer_clear(lua_State *L) {
    view self = check_view(L, KIN_WRITE);
    kin_lua_check_task_status(L, self.task,
                              kin_task_buffer_clear(self.task, self.ref.at.entity, self.ref.at.type->type));
    return 0;
}

/* A buffer's capacity cannot be seen, and it grows by doubling anyway. */
static int buffer_reserve(lua_State *L) {
    check_view(L, KIN_WRITE);
    kin_lua_check_integer(L, 2, "the capacity", 0, KIN_MAX_BUFFER_LENGTH);
    return 0;
}

static int buffer_next(lua_State *L) {
    view self = check_view(L, KIN_READ);
    size_t position = (size_t)kin_lua_check_integer(L, 2, "the index", 0, KIN_MAX_BUFFER_LENGTH);
    if (position >= self.length) return 0;
    kin_lua_push_integer(L, (int64_t)position + 1);
    kin_lua_push_job_ref(L, &kin_lua_job_ref_class, record_at(&self, position));
    return 2;
}

static int buffer_iter(lua_State *L) {
    check_view(L, KIN_READ);
    lua_pushcfunction(L, buffer_next);
    lua_pushvalue(L, 1);
    lua_pushinteger(L, 0);
    return 3;
}

void kin_lua_push_job_buffer_copy(lua_State *L, kin_lua_job_ref ref) {
    view self = open_view(L, ref, KIN_READ);
    lua_createtable(L, (int)self.length, 0);
    for (size_t i = 0; i < self.length; i++) {
        kin_lua_push_job_record_copy(L, record_at(&self, i));
        lua_rawseti(L, -2, (int)i + 1);
    }
}

static int buffer_to_table(lua_State *L) {
    kin_lua_push_job_buffer_copy(L, check_view(L, KIN_READ).ref);
    return 1;
}

static int buffer_index(lua_State *L) {
    int64_t position;
    if (!kin_lua_to_integer(L, 2, &position)) return kin_lua_job_method(L);
    view self = check_view(L, KIN_READ);
    if ((uint64_t)position - 1 >= self.length) return 0;
    kin_lua_push_job_ref(L, &kin_lua_job_ref_class, record_at(&self, (size_t)position - 1));
    return 1;
}

static int buffer_new_index(lua_State *L) {
    view self = check_view(L, KIN_WRITE);
    kin_lua_job_ref record = record_at(&self, kin_lua_check_index(L, 2, self.length, self.ref.at.type->name));
    const kin_lua_handle *type = record.at.type;
    const kin_record_info *info = &kin_type_describe(type->world->core, type->type)->record;
    kin_lua_scratch scratch;
    const char *data = parse_record(L, &self, 3, &scratch);
    kin_lua_check_task_status(L, self.task,
                              kin_lua_write_record(self.task, record.at.entity, record.at.position, info, data));
    return 0;
}

static int buffer_length(lua_State *L) {
    kin_lua_push_integer(L, (int64_t)check_view(L, KIN_READ).length);
    return 1;
}

static const luaL_Reg methods[] = {{"push", buffer_push},
                                   {"insert", buffer_insert},
                                   {"remove_at", buffer_remove_at},
                                   {"remove_at_swap", buffer_remove_at_swap},
                                   {"clear", buffer_clear},
                                   {"reserve", buffer_reserve},
                                   {"iter", buffer_iter},
                                   {"to_table", buffer_to_table},
                                   {NULL, NULL}};
static const luaL_Reg metamethods[] = {
    {"__index", buffer_index},        {"__newindex", buffer_new_index},          {"__len", buffer_length},
    {"__eq", kin_lua_job_refs_equal}, {"__tostring", kin_lua_job_ref_to_string}, {NULL, NULL}};

const kin_lua_class kin_lua_job_buffer_class = {"buffer view", "buffer:", metamethods, methods};
