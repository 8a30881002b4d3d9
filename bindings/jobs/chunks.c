/* The columns that a job with `chunks = true` is given. They stand for whatever run is current. */
#include "jobs/worker.h"

typedef struct column {
    kin_lua_worker *worker;
    uint64_t stamp;
    const kin_lua_handle *handle; /* a type or one of its fields; NULL for the ids */
    kin_lua_job_argument argument;
} column;

static const kin_lua_class column_class, columns_class;

static const column *check_current(lua_State *L, const column *self) {
    if (self->stamp != self->worker->clock || !self->worker->run.count) {
        kin_lua_error(L, "a column cannot be used after its job has ended");
    }
    return self;
}

static void push_column(lua_State *L, column model) {
    bool by_name = model.handle && !model.handle->field && model.handle->kind == KIN_COMPONENT;
    *(column *)kin_lua_new(L, by_name ? &columns_class : &column_class, sizeof model, NULL) = model;
    if (!by_name) return;
    lua_newtable(L);
    lua_setiuservalue(L, -2, 1);
}

/* Its user value keeps the columns that it has given out. */
static int columns_index(lua_State *L) {
    column model = *check_current(L, lua_touserdata(L, 1));
    lua_getiuservalue(L, 1, 1);
    lua_pushvalue(L, 2);
    if (lua_rawget(L, 3) == LUA_TUSERDATA) return 1;
    model.handle = kin_lua_check_field(L, model.handle, 2);
    push_column(L, model);
    lua_pushvalue(L, 2);
    lua_pushvalue(L, -2);
    lua_rawset(L, 3);
    return 1;
}

static int columns_new_index(lua_State *L) {
    kin_lua_error(L, "a column cannot be replaced: assign to one of its items, such as pos.x[i]");
}

static uint32_t check_position(lua_State *L, const column *self) {
    return (uint32_t)kin_lua_check_index(L, 2, check_current(L, self)->worker->run.count, "the run");
}

static kin_entity holder_at(const column *self, uint32_t position) {
    const kin_run *run = &self->worker->run;
    kin_entity entity = kin_run_entity(run, position);
    return self->argument.link ? kin_link_at(run->world, entity, self->argument.link, 0) : entity;
}

/* The run's cells, if they are the matches' own numbers, booleans or entities; otherwise NULL. */
static char *plain_cells(const column *self, const kin_column **layout) {
    if (!self->handle || !self->handle->field || self->argument.link) return NULL;
    *layout = &kin_layout_of(self->worker->run.world)->columns[self->handle->field];
    return (*layout)->scalar <= KIN_ENTITY ? kin_run_column(&self->worker->run, self->handle->field) : NULL;
}

static int column_index(lua_State *L) {
    const column *self = lua_touserdata(L, 1);
    if (lua_type(L, 2) == LUA_TSTRING) return kin_lua_job_method(L);
    uint32_t position = check_position(L, self);
    const kin_column *layout;
    const char *cells = plain_cells(self, &layout);
    if (cells && !layout->length) {
        kin_lua_push_plain(L, layout->scalar, cells + (size_t)position * layout->size);
    } else if (self->handle) {
        kin_lua_push_job_value(L, self->handle, holder_at(self, position), self->argument.read_only);
    } else {
        kin_lua_push_entity(L, holder_at(self, position));
    }
    return 1;
}

static int column_new_index(lua_State *L) {
    const column *self = lua_touserdata(L, 1);
    uint32_t position = check_position(L, self);
    if (!self->handle || !self->handle->field) {
        kin_lua_error(L, "the column of %s is not for writing", self->handle ? self->handle->name : "ids");
    }
    const kin_column *layout;
    char *cells = self->argument.read_only ? NULL : plain_cells(self, &layout);
    if (cells && !layout->length && kin_lua_to_plain(L, 3, layout->scalar, cells + (size_t)position * layout->size))
        return 0;
    kin_lua_ref at = {self->handle->owner, holder_at(self, position), .read_only = self->argument.read_only};
    kin_lua_set_job_field(L, (kin_lua_job_ref){.at = at}, self->handle->field, 3);
    return 0;
}

static int column_length(lua_State *L) {
    lua_pushinteger(L, check_current(L, lua_touserdata(L, 1))->worker->run.count);
    return 1;
}

static int column_pointer(lua_State *L) {
    if (!KIN_LUAJIT) kin_lua_error(L, "raw pointers need LuaJIT");
    const column *self = check_current(L, kin_lua_check(L, 1, &column_class));
    const kin_column *layout;
    char *cells = plain_cells(self, &layout);
    if (!cells)
        kin_lua_error(L, "this column has no raw array: it is not of the matches' own numbers, booleans or entities");
    kin_lua_push_worker_slot(L, KIN_WORKER_TRACED);
    (void)lua_getfield(L, -1, "pointer");
    lua_pushstring(L, kin_scalar_name(layout->scalar));
    lua_pushlightuserdata(L, cells);
    lua_pushboolean(L, self->argument.read_only);
    lua_call(L, 3, 1);
    return 1;
}

static const luaL_Reg column_methods[] = {{"pointer", column_pointer}, {NULL, NULL}};
static const luaL_Reg column_metamethods[] = {
    {"__len", column_length}, {"__index", column_index}, {"__newindex", column_new_index}, {NULL, NULL}};
static const luaL_Reg columns_metamethods[] = {
    {"__index", columns_index}, {"__newindex", columns_new_index}, {NULL, NULL}};
static const kin_lua_class column_class = {"column", "column:", column_metamethods, column_methods};
static const kin_lua_class columns_class = {.name = "set of columns", .metamethods = columns_metamethods};

void kin_lua_push_job_columns(lua_State *L, kin_lua_worker *worker) {
    push_column(L, (column){.worker = worker, .stamp = worker->clock});
    for (uint32_t i = 0; i < worker->job->argument_count; i++) {
        const kin_lua_job_argument *argument = &worker->job->arguments[i];
        const kin_lua_handle *type = kin_lua_type_handle(L, worker->guest, argument->type);
        if (type->kind == KIN_TAG) {
            lua_pushboolean(L, true);
        } else {
            push_column(L, (column){worker, worker->clock, type, *argument});
        }
    }
}
