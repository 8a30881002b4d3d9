/* The C side of kin.jobs.lookups. What the FFI calls never raises: where an error is due, it declines. */
#include "jobs/worker.h"

#define SHARED(...) __VA_ARGS__ static const char declarations[] = #__VA_ARGS__;

/* clang-format off */
SHARED(
    enum { KIN_JOB_WRITE, KIN_JOB_READ, KIN_JOB_ASK };
    enum { KIN_JOB_DECLINED, KIN_JOB_NO, KIN_JOB_YES };

    typedef struct kin_job_api {
        int (*has)(void *worker, double entity, uint32_t type, int access);
        void *(*cell)(void *worker, double entity, uint32_t field, int access);
        double (*target)(void *worker, double entity, uint32_t type);
    } kin_job_api;

    typedef struct kin_job_ref {
        const double kin_entity;
        const uint32_t kin_type;
        const bool kin_read_only;
    } kin_job_ref;

    typedef struct kin_job_array {
        void *cells;
        const uint64_t *clock;
        uint64_t stamp;
        int32_t length;
        bool read_only;
    } kin_job_array;
)
/* clang-format on */

_Static_assert((int)KIN_JOB_WRITE == KIN_WRITE && (int)KIN_JOB_READ == KIN_READ && (int)KIN_JOB_ASK == KIN_NO_ACCESS,
               "the accesses are the core's");
_Static_assert(offsetof(kin_job_array, read_only) == offsetof(kin_lua_shared_array, read_only),
               "an array starts with what the FFI reads");

/* NULL unless a job is running and the number is an id. */
static kin_task *task_for(kin_lua_worker *worker, double number, kin_entity *entity) {
    if (!worker->task || !(number >= 0 && number < (double)KIN_ENTITY_LIMIT)) return NULL;
    *entity = (kin_entity)(int64_t)number;
    return (double)(int64_t)*entity == number ? kin_lua_aim_task(worker) : NULL;
}

/* For type 0, whether it is alive. */
static int has(void *worker, double number, uint32_t type, int access) {
    kin_entity entity;
    kin_task *task = task_for(worker, number, &entity);
    if (!task || (type && kin_task_check(task, entity, type, (kin_access)access) != KIN_OK)) return KIN_JOB_DECLINED;
    const kin_world *core = kin_task_world(task);
    return (type ? kin_has(core, entity, type) : kin_alive(core, entity)) ? KIN_JOB_YES : KIN_JOB_NO;
}

static void *cell(void *worker, double number, uint32_t field, int access) {
    kin_entity entity;
    kin_task *task = task_for(worker, number, &entity);
    union {
        const void *readable;
        void *writable;
    } found = {NULL};
    if (task && access == KIN_JOB_READ) kin_task_read(task, entity, field, 0, &found.readable);
    if (task && access == KIN_JOB_WRITE) kin_task_write(task, entity, field, 0, &found.writable);
    return found.writable;
}

/* Only after `has` has said yes. */
static double target(void *context, double entity, uint32_t type) {
    const kin_lua_worker *worker = context;
    return (double)(int64_t)kin_link_at(worker->guest->core, (kin_entity)(int64_t)entity, type, 0);
}

static kin_lua_worker *own_worker(lua_State *L) {
    return lua_touserdata(L, lua_upvalueindex(1));
}

static const char *kind_of(const kin_lua_handle *handle) {
    if (handle->field) return "field";
    bool has_form = handle->kind == KIN_COMPONENT || handle->kind == KIN_TAG || handle->kind == KIN_LINK;
    return has_form ? kin_kind_name(handle->kind) : "other";
}

/* describe(handle or name), describe(field's name, type): its kind, type and field, and a plain field's scalar. */
static int describe(lua_State *L) {
    kin_lua_world *guest = own_worker(L)->guest;
    kin_type owner = (kin_type)lua_tointeger(L, 2);
    const kin_lua_handle *handle =
        owner ? kin_lua_check_field(L, kin_lua_type_handle(L, guest, owner), 1) : kin_lua_check_handle(L, guest, 1);
    const kin_column *column = &kin_layout_of(guest->core)->columns[handle->field];
    bool is_plain = column->live == KIN_COLUMN_STORED && column->scalar <= KIN_ENTITY && !column->length;
    lua_pushstring(L, kind_of(handle));
    lua_pushinteger(L, handle->type);
    lua_pushinteger(L, handle->field);
    lua_pushstring(L, is_plain ? kin_scalar_name(column->scalar) : "");
    return 4;
}

/* new_ref(entity, type, read_only) */
static int new_ref(lua_State *L) {
    kin_lua_ref at = {.type = kin_lua_type_handle(L, own_worker(L)->guest, (kin_type)lua_tointeger(L, 2)),
                      .entity = kin_lua_check_entity(L, 1),
                      .read_only = lua_toboolean(L, 3)};
    kin_lua_push_job_ref(L, &kin_lua_job_ref_class, (kin_lua_job_ref){.at = at});
    return 1;
}

static void set_metamethod(lua_State *L, int glue, const char *key, const kin_lua_class *of, const char *event) {
    kin_lua_new(L, of, sizeof(kin_lua_shared_array), NULL);
    luaL_getmetafield(L, -1, event);
    lua_setfield(L, glue, key);
    lua_pop(L, 1);
}

void kin_lua_push_lookup_glue(lua_State *L, kin_lua_worker *worker, int world) {
    static const kin_job_api api = {has, cell, target};
    static const luaL_Reg functions[] = {{"describe", describe}, {"new_ref", new_ref}, {NULL, NULL}};
    lua_newtable(L);
    int glue = lua_gettop(L);
    lua_pushlightuserdata(L, worker);
    luaL_setfuncs(L, functions, 1);
    lua_pushlightuserdata(L, worker);
    lua_setfield(L, glue, "worker");
    lua_pushlightuserdata(L, (void *)&api);
    lua_setfield(L, glue, "api");
    lua_pushstring(L, declarations);
    lua_setfield(L, glue, "declarations");
    lua_pushvalue(L, world);
    lua_setfield(L, glue, "world");
    kin_lua_push_job_methods(L);
    lua_setfield(L, glue, "methods");
    set_metamethod(L, glue, "get_field", &kin_lua_job_ref_class, "__index");
    set_metamethod(L, glue, "set_field", &kin_lua_job_ref_class, "__newindex");
    set_metamethod(L, glue, "refs_equal", &kin_lua_job_ref_class, "__eq");
    set_metamethod(L, glue, "name_ref", &kin_lua_job_ref_class, "__tostring");
    set_metamethod(L, glue, "get_item", &kin_lua_shared_array_class, "__index");
    set_metamethod(L, glue, "set_item", &kin_lua_shared_array_class, "__newindex");
    set_metamethod(L, glue, "count_items", &kin_lua_shared_array_class, "__len");
}

static void push_lookups_field(lua_State *L, const char *key) {
    kin_lua_push_worker_slot(L, KIN_WORKER_TRACED);
    (void)lua_getfield(L, -1, key);
    lua_remove(L, -2);
}

const kin_lua_job_ref *kin_lua_unwrap_job_ref(lua_State *L, int index) {
    if (!kin_lua_is_worker_state(L)) return NULL;
    index = lua_absindex(L, index);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    push_lookups_field(L, "unwrap");
    lua_pushvalue(L, index);
    lua_call(L, 1, 1);
    const kin_lua_job_ref *ref = lua_touserdata(L, -1);
    if (ref) lua_copy(L, -1, index);
    lua_pop(L, 1);
    return ref;
}

void kin_lua_trace_array(lua_State *L) {
    const kin_lua_shared_array *array = lua_touserdata(L, -1);
    push_lookups_field(L, "arrays");
    (void)lua_getfield(L, -1, kin_scalar_name(array->numbers->scalar));
    lua_remove(L, -2);
    kin_lua_override_metamethods(L);
}
