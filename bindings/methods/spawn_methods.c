/* A world's methods that make entities: spawning, spawners and clones. */
#include "lua/arguments.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/handles.h"
#include "lua/parse_nested.h"
#include "lua/push.h"
#include "lua/scratch.h"
#include "lua/values.h"
#include "lua/world_box.h"
#include "lua/world_object.h"
#include "methods/world_methods.h"

enum {
    MAX_SPAWNER_TERMS = 256
};

static uint32_t read_cluster(lua_State *L, int options) {
    static const char *const keys[] = {"cluster", NULL};
    if (!kin_lua_check_options(L, options, keys)) return 0;
    return (uint32_t)kin_lua_integer_option(L, options, "cluster", 0, UINT32_MAX, 0);
}

static inline int spawn_one(lua_State *L, kin_lua_world *world, const kin_value *values, size_t count,
                            uint32_t cluster) {
    kin_entity entity = 0;
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, world, &frame);
    kin_lua_finish(&frame, kin_spawn(core, values, count, cluster, &entity), 0, 0);
    kin_lua_push_entity(L, entity);
    return 1;
}

static int world_spawn(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    lua_settop(L, 3);
    uint32_t cluster = read_cluster(L, 3);
    kin_lua_scratch scratch;
    kin_lua_scratch_open(L, world, &scratch);
    kin_lua_values values = {0};
    kin_lua_add_nested_values(&scratch, &values, 2, NULL);
    return spawn_one(L, world, values.items, values.count, cluster);
}

static int world_spawn_many(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    lua_settop(L, 4);
    size_t count = (size_t)kin_lua_check_integer(L, 2, "the count", 0, KIN_MAX_SLOTS);
    /*
     * The result array is made before spawning, so that failing to allocate it changes nothing. A count that can never
     * fit in the memory limit is refused first, so that no huge array is made for it.
     */
    size_t limit = kin_lua_box_of(world)->memory_limit;
    if (limit && count > limit / sizeof(uint32_t))
        kin_lua_error(L, "out of memory: %" PRIu64 " entities exceed the memory_limit", (uint64_t)count);
    uint32_t cluster = read_cluster(L, 4);
    kin_lua_scratch scratch;
    kin_lua_scratch_open(L, world, &scratch);
    kin_lua_values values = {0};
    kin_lua_add_many_values(&scratch, &values, 3, count);
    kin_entity *ids = kin_lua_scratch_take(&scratch, count, sizeof *ids);
    lua_createtable(L, (int)count, 0);
    kin_lua_check_revision(L, world, scratch.revision);

    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, world, &frame);
    kin_lua_finish(&frame, kin_spawn_many(core, count, values.items, values.count, cluster, ids), 0, 0);
    KIN_LUA_EACH_PART(world, part) {
        if (part->fill_entities && part->fill_entities(L, world, ids, count)) return 1;
    }
    kin_lua_fill_entities(L, ids, count);
    return 1;
}

typedef struct spawner_term {
    const kin_lua_handle *handle;
    int argument; /* its stack index; 0 for a tag */
    kin_scalar scalar;
    kin_lua_plain cell;
} spawner_term;

/*
 * The state of a function that world:spawner returns. `values` has an item for each of `terms`, whose data is that
 * term's `cell`. If all the arguments are plain values (`plain`), a call only fills the cells and spawns with `values`.
 */
typedef struct spawner {
    kin_lua_world *world;
    uint32_t revision; /* the world's revision when `values` was filled */
    bool plain;
    int argument_count;
    int term_count;
    kin_value *values;
    spawner_term terms[];
} spawner;

static void prepare_spawner(lua_State *L, spawner *self) {
    uint32_t revision = self->world->revision;
    bool plain = true;
    self->plain = false;
    for (int i = 0; i < self->term_count; i++) {
        spawner_term *term = &self->terms[i];
        kin_value *value = &self->values[i];
        if (term->handle->field) term->handle = kin_lua_current_field(L, term->handle);
        *value = (kin_value){.type = term->handle->type, .field = term->handle->field};
        if (!term->argument) continue;
        plain =
            plain && (value->field ? kin_lua_is_plain(kin_lua_column(term->handle)) : term->handle->kind == KIN_LINK);
        term->scalar = value->field ? kin_lua_column(term->handle)->scalar : KIN_ENTITY;
        value->data = &term->cell;
        value->size = kin_lua_scalar_size(term->scalar);
    }
    self->plain = plain;
    self->revision = revision;
}

static int spawn_with_scratch(lua_State *L, const spawner *self) {
    luaL_checkstack(L, self->argument_count + LUA_MINSTACK, NULL);
    lua_settop(L, self->argument_count);
    kin_lua_scratch scratch;
    kin_lua_scratch_open(L, self->world, &scratch);
    kin_lua_values values = {0};
    int nothing = scratch.slot + 1;
    lua_pushnil(L);
    for (const spawner_term *term = self->terms; term != self->terms + self->term_count; term++)
        kin_lua_add_value(&scratch, &values, term->handle, term->argument ? term->argument : nothing, !term->argument);
    return spawn_one(L, self->world, values.items, values.count, 0);
}

static int call_spawner(lua_State *L) {
    spawner *self = lua_touserdata(L, lua_upvalueindex(1));
    int given = lua_gettop(L);
    if (given > self->argument_count)
        kin_lua_error(L, "expected %d argument%s, got %d", self->argument_count, self->argument_count == 1 ? "" : "s",
                      given);
    if (self->revision != self->world->revision) prepare_spawner(L, self);
    if (!self->plain || given < self->argument_count) return spawn_with_scratch(L, self);
    for (spawner_term *term = self->terms, *end = term + self->term_count; term != end; term++)
        if (term->argument && !kin_lua_to_plain(L, term->argument, term->scalar, &term->cell))
            return spawn_with_scratch(L, self);
    return spawn_one(L, self->world, self->values, (size_t)self->term_count, 0);
}

static int world_spawner(lua_State *L) {
    static const kin_lua_class spawner_class = {.name = "spawner"};
    kin_lua_world *world = kin_lua_self(L);
    int count = lua_gettop(L) - 1;
    if (count > MAX_SPAWNER_TERMS) kin_lua_error(L, "a spawner takes at most %d fields and types", MAX_SPAWNER_TERMS);
    size_t size = sizeof(spawner) + (size_t)count * (sizeof(spawner_term) + sizeof(kin_value));
    spawner *self = kin_lua_new(L, &spawner_class, size, world);
    self->world = world;
    self->term_count = count;
    self->values = (kin_value *)(void *)(self->terms + count);
    for (int i = 0; i < count; i++) {
        const kin_lua_handle *handle = kin_lua_check_handle(L, world, i + 2);
        if (handle->field) kin_lua_check_unbuffered(L, handle);
        if (!handle->field && handle->kind == KIN_COMPONENT)
            kin_lua_error(L, "expected a field, a link or a tag, got the component %s; name its fields", handle->name);
        for (int earlier = 0; earlier < i; earlier++)
            if (self->terms[earlier].handle == handle)
                kin_lua_error(L, "%s is given twice", kin_lua_describe(L, i + 2));
        self->terms[i].handle = handle;
        if (handle->kind != KIN_TAG) self->terms[i].argument = ++self->argument_count;
    }
    prepare_spawner(L, self);
    lua_pushcclosure(L, call_spawner, 1);
    kin_lua_name_function(L, "spawner");
    return 1;
}

/* Clones with the overrides at index 3. With `trying`, a dead or unloaded entity gives a status, not an error. */
static kin_status clone(lua_State *L, bool trying, kin_entity *copy) {
    kin_lua_world *world = kin_lua_self(L);
    kin_entity entity = kin_lua_check_entity(L, 2);
    lua_settop(L, 3);
    kin_lua_scratch scratch;
    kin_lua_scratch_open(L, world, &scratch);
    kin_lua_values overrides = {0};
    kin_lua_add_values(&scratch, &overrides, 3);
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, world, &frame);
    kin_status status = kin_clone(core, entity, overrides.items, overrides.count, copy);
    return trying ? kin_lua_finish_lenient(&frame, status, 0, entity) : kin_lua_finish(&frame, status, 0, entity);
}

static int world_clone(lua_State *L) {
    kin_entity copy = 0;
    kin_status status = clone(L, false, &copy);
    kin_lua_push_entity(L, status == KIN_OK ? copy : 0);
    return 1;
}

static int world_try_clone(lua_State *L) {
    kin_entity copy = 0;
    kin_status status = clone(L, true, &copy);
    kin_lua_push_status(L, status);
    kin_lua_push_entity(L, status == KIN_OK ? copy : 0);
    return 2;
}

static int world_copy_to(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    kin_entity entity = kin_lua_check_entity(L, 2), other = kin_lua_check_entity(L, 3);
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, world, &frame);
    kin_entity entity_in_error = kin_alive(core, entity) ? other : entity;
    kin_lua_finish(&frame, kin_copy_to(core, entity, other), 0, entity_in_error);
    return 0;
}

const luaL_Reg kin_lua_spawn_methods[] = {{"spawn", world_spawn},
                                          {"spawn_many", world_spawn_many},
                                          {"spawner", world_spawner},
                                          {"clone", world_clone},
                                          {"try_clone", world_try_clone},
                                          {"copy_to", world_copy_to},
                                          {NULL, NULL}};
