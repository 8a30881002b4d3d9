/* The C side of kin.jobs.traced. Each function has a loop of its own, since traces that are shared are slow. */
#include "jobs/worker.h"

#include "lua/internals.h"

enum {
    MAX_VALUES = 64, /* that the loop passes; a function has room for 250 with their copies */
    MAX_COLUMNS = 128
};

/* The fields that get no column go through the C API. */
struct kin_lua_traced {
    const void *pointers[MAX_COLUMNS];
    struct {
        kin_field field;
        kin_type link;
    } sources[MAX_COLUMNS];
    uint32_t count;
};

/* What the shape's table keeps for a loop. */
enum {
    COLUMNS = 1,
    LOOP,
    FIRST_ARGUMENT
};

bool kin_lua_can_trace(const kin_lua_query *query, int extra_count) {
    for (uint32_t i = 0; i < query->argument_count; i++) {
        kin_kind kind = query->arguments[i].type->kind;
        bool is_own = !query->arguments[i].link;
        if (kind != KIN_COMPONENT && kind != KIN_TAG && !(kind == KIN_LINK && is_own)) return false;
    }
    return query->argument_count + (uint32_t)extra_count <= MAX_VALUES;
}

static void set_column(lua_State *L, kin_lua_traced *traced, kin_field field, kin_type link) {
    traced->sources[traced->count].field = field;
    traced->sources[traced->count].link = link;
    lua_pushinteger(L, traced->count++);
    lua_setfield(L, -2, "column");
}

static void push_fields(lua_State *L, kin_lua_traced *traced, const kin_record_info *record) {
    lua_newtable(L);
    int count = 0;
    for (const kin_field_info *field = record->fields; field != record->fields + record->field_count; field++) {
        /* Each single link that may follow needs a column. */
        if (field->length || field->scalar > KIN_ENTITY || traced->count >= MAX_COLUMNS - MAX_VALUES) continue;
        lua_createtable(L, 0, 3);
        lua_pushstring(L, field->name);
        lua_setfield(L, -2, "name");
        lua_pushstring(L, kin_scalar_name(field->scalar));
        lua_setfield(L, -2, "scalar");
        set_column(L, traced, field->handle, 0);
        lua_rawseti(L, -2, ++count);
    }
}

static void push_descriptions(lua_State *L, const kin_lua_worker *worker, kin_lua_traced *traced) {
    lua_newtable(L);
    for (uint32_t i = 0; i < worker->job->argument_count; i++) {
        const kin_lua_job_argument *argument = &worker->job->arguments[i];
        const kin_type_info *info = kin_type_describe(worker->guest->core, argument->type);
        lua_newtable(L);
        if (info->kind == KIN_LINK) set_column(L, traced, 0, argument->type);
        if (info->kind == KIN_COMPONENT && argument->link) {
            set_column(L, traced, 0, argument->link);
            lua_pushinteger(L, argument->type);
            lua_setfield(L, -2, "via");
        } else if (info->kind == KIN_COMPONENT) {
            push_fields(L, traced, &info->record);
            lua_setfield(L, -2, "fields");
            lua_pushboolean(L, argument->read_only);
            lua_setfield(L, -2, "read_only");
        }
        lua_rawseti(L, -2, (int)i + 1);
    }
}

void kin_lua_override_metamethods(lua_State *L) {
    int overrides = lua_gettop(L), usual = overrides + 1, key = overrides + 2;
    lua_getmetatable(L, overrides - 1);
    for (lua_pushnil(L); lua_next(L, usual); lua_settop(L, key)) {
        lua_pushvalue(L, key);
        if (lua_rawget(L, overrides) != LUA_TNIL) continue;
        lua_copy(L, key, -1);
        lua_pushvalue(L, key + 1);
        lua_rawset(L, overrides);
    }
    lua_pop(L, 1);
    lua_setmetatable(L, -2);
}

/* Pushes a ref that is of the usual class, but has the accessors in the description on top. */
static void push_traced_ref(lua_State *L, kin_lua_worker *worker, const kin_lua_job_argument *argument) {
    kin_lua_ref at = {.type = kin_lua_type_handle(L, worker->guest, argument->type), .read_only = argument->read_only};
    kin_lua_push_job_ref(L, &kin_lua_job_ref_class, (kin_lua_job_ref){.at = at});
    (void)lua_getfield(L, -2, "accessors");
    kin_lua_override_metamethods(L);
}

static void push_new_entry(lua_State *L, kin_lua_worker *worker) {
    lua_newtable(L);
    int entry = lua_gettop(L), descriptions = entry + 1;
    kin_lua_traced *traced = lua_newuserdatauv(L, sizeof *traced, 0);
    lua_rawseti(L, entry, COLUMNS);
    traced->count = 1;
    push_descriptions(L, worker, traced);
    kin_lua_push_job_ref(L, &kin_lua_job_ref_class, (kin_lua_job_ref){0});
    int sample = lua_gettop(L);

    kin_lua_push_worker_slot(L, KIN_WORKER_TRACED);
    (void)lua_getfield(L, -1, "build");
    lua_pushvalue(L, descriptions);
    lua_pushinteger(L, worker->job->parcel.argument_count);
    lua_pushlightuserdata(L, (void *)traced->pointers);
    lua_pushlightuserdata(L, &worker->index);
    luaL_getmetafield(L, sample, "__index");
    luaL_getmetafield(L, sample, "__newindex");
    lua_call(L, 6, 1);
    lua_pushcfunction(L, kin_lua_hide_frames);
    lua_pushvalue(L, -2);
    lua_call(L, 1, 0);
    lua_rawseti(L, entry, LOOP);

    for (uint32_t i = 0; i < worker->job->argument_count; i++, lua_settop(L, descriptions)) {
        const kin_lua_job_argument *argument = &worker->job->arguments[i];
        (void)lua_rawgeti(L, descriptions, i + 1);
        if (kin_type_describe(worker->guest->core, argument->type)->kind == KIN_COMPONENT && !argument->link) {
            push_traced_ref(L, worker, argument);
        } else {
            lua_pushboolean(L, true);
        }
        lua_rawseti(L, entry, FIRST_ARGUMENT + (int)i);
    }
    lua_settop(L, entry);
    worker->cached++;
}

/* A field's handle stands for its name, scalar and length. */
static uint64_t hash_arguments(const kin_lua_worker *worker) {
    const kin_lua_job *job = worker->job;
    uint64_t hash = job->parcel.argument_count;
    for (const kin_lua_job_argument *argument = job->arguments; argument != job->arguments + job->argument_count;
         argument++) {
        const kin_record_info *record = &kin_type_describe(worker->guest->core, argument->type)->record;
        hash = kin_lua_hash_more(hash,
                                 (uint64_t)argument->type << 33 | (uint64_t)argument->read_only << 32 | argument->link);
        for (uint32_t i = 0; i < record->field_count; i++)
            hash = kin_lua_hash_more(hash, record->fields[i].handle);
    }
    return hash;
}

kin_lua_traced *kin_lua_push_traced(lua_State *L, kin_lua_worker *worker, int shape) {
    uint64_t key = hash_arguments(worker);
    lua_pushlstring(L, (const char *)&key, sizeof key);
    if (lua_rawget(L, shape) == LUA_TNIL) {
        lua_pop(L, 1);
        push_new_entry(L, worker);
        lua_pushlstring(L, (const char *)&key, sizeof key);
        lua_pushvalue(L, -2);
        lua_rawset(L, shape);
    }
    int entry = lua_gettop(L);
    (void)lua_rawgeti(L, entry, COLUMNS);
    kin_lua_traced *traced = lua_touserdata(L, -1);
    lua_pop(L, 1);
    (void)lua_rawgeti(L, entry, LOOP);
    for (uint32_t i = 0; i < worker->job->argument_count; i++) {
        if (lua_rawgeti(L, entry, FIRST_ARGUMENT + i) != LUA_TUSERDATA) continue;
        ((kin_lua_job_ref *)lua_touserdata(L, -1))->follows = worker->clock;
        /* A ref that outlasts the cache still reads through these pointers. */
        lua_pushvalue(L, entry);
        lua_setiuservalue(L, -2, 1);
    }
    lua_remove(L, entry);
    return traced;
}

void kin_lua_aim_traced(kin_lua_traced *traced, kin_lua_worker *worker) {
    const kin_run *run = &worker->run;
    traced->pointers[0] = kin_layout_of(run->world)->states + run->first_slot;
    for (uint32_t i = 1; i < traced->count; i++) {
        const void *column = NULL;
        if (worker->task && traced->sources[i].link) column = kin_run_targets(run, traced->sources[i].link);
        if (worker->task && traced->sources[i].field) column = kin_run_column(run, traced->sources[i].field);
        traced->pointers[i] = column ? column : worker->nowhere;
    }
}
