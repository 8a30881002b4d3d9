/* Lua functions in the core's hook tables: a type's own hooks, its `migrate`, and observers. */
#include "methods/hooks.h"

#include <string.h>

#include "kin/link_fields.h"
#include "lua/arguments.h"
#include "lua/class.h"
#include "lua/edge_refs.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/handles.h"
#include "lua/objects.h"
#include "lua/parse.h"
#include "lua/push.h"
#include "lua/refs.h"
#include "lua/scratch.h"
#include "lua/vault.h"
#include "lua/world_box.h"
#include "lua/world_object.h"
#include "methods/declarations.h"
#include "methods/world_methods.h"

static const char *const keys[] = {
    [KIN_LUA_ON_ADD] = "on_add",   [KIN_LUA_ON_DELETE] = "on_delete", [KIN_LUA_COPY_TO] = "copy_to",
    [KIN_LUA_ON_LOAD] = "on_load", [KIN_LUA_ON_UNLOAD] = "on_unload", [KIN_LUA_BEFORE_DESTROY] = "before_destroy",
    [KIN_LUA_CAN_ADD] = "can_add", [KIN_LUA_MIGRATE] = "migrate",     [KIN_LUA_ENCODE] = "encode",
    [KIN_LUA_DECODE] = "decode"};

typedef struct observer {
    kin_lua_world *world;
    kin_observer id; /* 0 once the observer is removed */
    int number;      /* its key in KIN_VAULT_OBSERVERS */
} observer;

typedef struct hook_event {
    kin_lua_world *world;
    const kin_hook_call *call;
    kin_lua_hook hook;
    int observer; /* the observer's number, or 0 for the type's own hook */
} hook_event;

/*
 * Pushes the table of a type's functions, or nil, and returns whether there is one. The tables are stored by the type's
 * name, since a hook may run before the declaration has returned the type's id.
 */
static bool push_functions(lua_State *L, kin_lua_world *world, kin_type type) {
    kin_lua_push_item(L, world, KIN_VAULT_OPTIONS, (int)type);
    if (lua_istable(L, -1)) return true;
    const kin_type_info *info = kin_type_describe(kin_lua_core(L, world), type);
    if (!info) return false;
    kin_lua_push_slot(L, world, KIN_VAULT_DECLARED);
    bool found = lua_getfield(L, -1, info->name) == LUA_TTABLE;
    lua_replace(L, -3);
    lua_pop(L, 1);
    if (!found) return false;
    lua_pushvalue(L, -1);
    kin_lua_pop_into_item(L, world, KIN_VAULT_OPTIONS, (int)type);
    return true;
}

bool kin_lua_push_type_option(lua_State *L, kin_lua_world *world, kin_type type, const char *key) {
    int hook = KIN_LUA_DECODE;
    while (hook > 0 && strcmp(keys[hook], key) != 0)
        hook--;
    if (push_functions(L, world, type))
        (void)lua_rawgeti(L, -1, hook);
    else
        lua_pushnil(L);
    lua_remove(L, -2);
    return !lua_isnil(L, -1);
}

/* Pushes the hook, or nil, and returns true if its table of functions is cached. It does not allocate. */
static bool push_cached_hook(lua_State *L, const hook_event *event) {
    lua_State *vault = event->world->vault;
    int found = event->observer ? lua_rawgeti(vault, KIN_VAULT_OBSERVERS, event->observer)
                                : lua_rawgeti(vault, KIN_VAULT_OPTIONS, event->call->type);
    if (found == LUA_TTABLE) {
        (lua_rawgeti)(vault, -1, event->hook);
        lua_xmove(vault, L, 1);
    }
    lua_settop(vault, KIN_VAULT_TOP);
    return found == LUA_TTABLE;
}

/* Pushes the hook's arguments and returns their number. It allocates only if the call has no link target. */
static int push_arguments(lua_State *L, const hook_event *event) {
    const kin_hook_call *call = event->call;
    kin_lua_push_entity(L, call->entity);
    if (event->hook == KIN_LUA_BEFORE_DESTROY) {
        kin_lua_push_entity(L, call->cause);
        lua_pushstring(L, call->link ? kin_lua_type_handle(L, event->world, call->link)->name : NULL);
        return 3;
    }
    if (event->hook == KIN_LUA_COPY_TO) kin_lua_push_entity(L, call->other);
    if (call->target)
        kin_lua_push_entity(L, call->target);
    else
        kin_lua_push_value(L, kin_lua_type_handle(L, event->world, call->type), call->entity, false);
    if (event->hook == KIN_LUA_ON_DELETE) kin_lua_push_slot(L, event->world, KIN_VAULT_REASONS + (int)call->reason);
    return event->hook == KIN_LUA_COPY_TO || event->hook == KIN_LUA_ON_DELETE ? 3 : 2;
}

/* Tells whether the hook is about a link that has a record, which it gets as one more argument. */
static bool gets_edge(const hook_event *event) {
    const kin_hook_call *call = event->call;
    return call->target && kin_layout_of(call->world)->stores[call->type]->pool && event->hook != KIN_LUA_CAN_ADD;
}

/* Pushes a ref to the link's record, or for on_delete a table of its last values. */
static void push_edge(lua_State *L, const hook_event *event) {
    const kin_hook_call *call = event->call;
    if (event->hook != KIN_LUA_ON_DELETE) {
        kin_lua_push_edge(L, kin_lua_type_handle(L, event->world, call->type), call->entity, call->target, false);
        return;
    }
    kin_lua_scratch scratch;
    kin_lua_scratch_open(L, event->world, &scratch);
    const kin_record_info *info = kin_link_record_info(call->world, call->type);
    void *record = kin_lua_scratch_take(&scratch, 1, info->size);
    /* A link that is removed by the declaration which gives it fields has had no record. */
    if (kin_hook_link_get(call, record, info->size) != KIN_OK)
        kin_lua_to_record(&scratch, lua_gettop(L) + 1, kin_type_describe(call->world, call->type)->name, info, record);
    kin_lua_push_record(L, event->world, info, record);
    lua_replace(L, scratch.slot);
}

static void call_hook(lua_State *L, void *context) {
    const hook_event *event = context;
    if (!event->observer) push_functions(L, event->world, event->call->type);
    if (!push_cached_hook(L, event) || lua_isnil(L, -1)) return;
    int count = push_arguments(L, event);
    bool has_edge = gets_edge(event);
    if (has_edge) push_edge(L, event);
    lua_call(L, count + has_edge, 0);
}

static kin_status dispatch(hook_event event) {
    lua_State *L = kin_lua_callback_thread(event.world, 5);
    if (!L) return KIN_ERR_HOOK;
    int count = 0;
    if (event.call->target && !gets_edge(&event) && push_cached_hook(L, &event))
        count = push_arguments(L, &event);
    else
        kin_lua_push_gateway(L, event.world, (kin_lua_call){call_hook, &event});
    return kin_lua_invoke(event.world, L, count, event.call->type, keys[event.hook]);
}

#define OWN_HOOK(name, which)                                                                                          \
    static kin_status name(void *world, const kin_hook_call *call) {                                                   \
        return dispatch((hook_event){world, call, which, 0});                                                          \
    }

OWN_HOOK(on_add, KIN_LUA_ON_ADD)
OWN_HOOK(on_delete, KIN_LUA_ON_DELETE)
OWN_HOOK(copy_to, KIN_LUA_COPY_TO)
OWN_HOOK(on_load, KIN_LUA_ON_LOAD)
OWN_HOOK(on_unload, KIN_LUA_ON_UNLOAD)
OWN_HOOK(before_destroy, KIN_LUA_BEFORE_DESTROY)

typedef struct question {
    hook_event event;
    bool allowed;
} question;

static void call_can_add(lua_State *L, void *context) {
    question *self = context;
    const kin_hook_call *call = self->event.call;
    push_functions(L, self->event.world, call->type);
    if (!push_cached_hook(L, &self->event) || lua_isnil(L, -1)) return;
    kin_lua_push_entity(L, call->entity);
    kin_lua_push_entity(L, call->target);
    lua_call(L, 2, 1);
    self->allowed = lua_toboolean(L, -1);
}

static kin_status can_add(void *world, const kin_hook_call *call) {
    lua_State *L = kin_lua_callback_thread(world, 2);
    if (!L) return KIN_ERR_HOOK;
    question self = {{.world = world, .call = call, .hook = KIN_LUA_CAN_ADD}, true};
    kin_lua_push_gateway(L, world, (kin_lua_call){call_can_add, &self});
    kin_status status = kin_lua_invoke(world, L, 0, call->type, keys[KIN_LUA_CAN_ADD]);
    return status == KIN_OK && !self.allowed ? KIN_ERR_REFUSED : status;
}

typedef struct migration_event {
    kin_lua_world *world;
    const kin_migration *migration;
} migration_event;

/*
 * Removes from the table on top the fields that the type's new declaration lacks. `migrate` may return the old record
 * that it was given, whose leftover fields would otherwise be refused as unknown.
 */
static void forget_dropped_fields(lua_State *L, const kin_migration *migration) {
    for (uint32_t i = 0; i < migration->old_info->field_count; i++) {
        const char *name = migration->old_info->fields[i].name;
        if (kin_lua_find_field(migration->info, name, strlen(name))) continue;
        lua_pushstring(L, name);
        lua_pushnil(L);
        lua_rawset(L, -3);
    }
}

static void call_migrate(lua_State *L, void *context) {
    const migration_event *event = context;
    const kin_migration *migration = event->migration;
    kin_lua_world *world = event->world;
    const kin_lua_handle *type = kin_lua_type_handle(L, world, migration->type);
    bool is_object = type->kind == KIN_OBJECT;
    if (is_object && migration->old_info->field_count == 1) {
        /* `migrate` gets a deep copy (below), since the old value must survive if the declaration is undone. */
        kin_lua_push_cell(L, world, migration->old_info->fields, migration->old_record);
    } else {
        kin_lua_push_record(L, world, migration->old_info, migration->old_record);
    }
    kin_lua_deep_copy(L, world);
    if (!kin_lua_push_type_option(L, world, migration->type, keys[KIN_LUA_MIGRATE])) return;
    lua_pushvalue(L, 1);
    kin_lua_push_integer(L, migration->old_version);
    lua_call(L, 2, 1);
    if (is_object ? lua_isnil(L, 2) : !lua_istable(L, 2))
        kin_lua_expected(L, 2, is_object ? "migrate to return a value" : "migrate to return a table");
    if (!is_object && lua_rawequal(L, 1, 2)) forget_dropped_fields(L, migration);

    kin_lua_scratch scratch;
    kin_lua_scratch_open_lasting(L, world, &scratch);
    scratch.entity = migration->entity;
    if (is_object)
        kin_lua_to_cell(&scratch, 2, type->name, migration->info->fields, migration->record);
    else
        kin_lua_to_record(&scratch, 2, type->name, migration->info, migration->record);
}

static kin_status migrate(void *world, const kin_migration *migration) {
    lua_State *L = kin_lua_callback_thread(world, 2);
    if (!L) return KIN_ERR_HOOK;
    migration_event event = {world, migration};
    kin_lua_push_gateway(L, world, (kin_lua_call){call_migrate, &event});
    return kin_lua_invoke(world, L, 0, migration->type, keys[KIN_LUA_MIGRATE]);
}

/*
 * Pushes a table that maps each kin_lua_hook up to `last` to its function in the table at `options`. Returns a mask
 * with the bit `1 << hook` set for each function that was given.
 */
static unsigned read_functions(lua_State *L, int options, kin_lua_hook last) {
    unsigned present = 0;
    lua_newtable(L);
    for (int hook = KIN_LUA_ON_ADD; hook <= (int)last; hook++) {
        if (kin_lua_push_option(L, options, keys[hook], LUA_TFUNCTION)) present |= 1U << hook;
        lua_rawseti(L, -2, hook);
    }
    return present;
}

void kin_lua_read_hooks(lua_State *L, kin_lua_world *world, int options, kin_type_desc *desc) {
    unsigned present = read_functions(L, options, KIN_LUA_DECODE);
    desc->hooks = (kin_hooks){
        .on_add = present >> KIN_LUA_ON_ADD & 1 ? on_add : NULL,
        .on_delete = present >> KIN_LUA_ON_DELETE & 1 ? on_delete : NULL,
        .copy_to = present >> KIN_LUA_COPY_TO & 1 ? copy_to : NULL,
        .on_load = present >> KIN_LUA_ON_LOAD & 1 ? on_load : NULL,
        .on_unload = present >> KIN_LUA_ON_UNLOAD & 1 ? on_unload : NULL,
        .context = world,
        .before_destroy = present >> KIN_LUA_BEFORE_DESTROY & 1 ? before_destroy : NULL,
        .can_add = present >> KIN_LUA_CAN_ADD & 1 ? can_add : NULL,
    };
    desc->migrate = present >> KIN_LUA_MIGRATE & 1 ? migrate : NULL;
}

#define OBSERVER_HOOK(name, which)                                                                                     \
    static kin_status name(void *context, const kin_hook_call *call) {                                                 \
        const observer *self = context;                                                                                \
        return dispatch((hook_event){self->world, call, which, self->number});                                         \
    }

OBSERVER_HOOK(observe_add, KIN_LUA_ON_ADD)
OBSERVER_HOOK(observe_delete, KIN_LUA_ON_DELETE)
OBSERVER_HOOK(observe_load, KIN_LUA_ON_LOAD)
OBSERVER_HOOK(observe_unload, KIN_LUA_ON_UNLOAD)
OBSERVER_HOOK(observe_before_destroy, KIN_LUA_BEFORE_DESTROY)

static void forget_observer(lua_State *L, observer *self) {
    self->id = 0;
    lua_pushnil(L);
    kin_lua_pop_into_item(L, self->world, KIN_VAULT_OBSERVERS, self->number);
}

static int remove_observer(lua_State *L) {
    observer *self = lua_touserdata(L, lua_upvalueindex(1));
    bool was_observing = self->id && self->world->core && kin_unobserve(self->world->core, self->id);
    if (was_observing) forget_observer(L, self);
    lua_pushboolean(L, was_observing);
    return 1;
}

static int world_observe(lua_State *L) {
    static const char *const options[] = {"on_add", "on_delete", "on_load", "on_unload", "before_destroy", NULL};
    static const kin_lua_class observer_class = {.name = "observer"};
    enum {
        FUNCTIONS = 4,
        REMOVER
    };
    kin_lua_world *world = kin_lua_self(L);
    lua_settop(L, 3);
    const kin_lua_handle *type = kin_lua_check_type(L, world, 2, KIN_LUA_ANY_KIND);
    if (!kin_lua_check_options(L, 3, options)) kin_lua_expected(L, 3, "a table of hooks");
    unsigned present = read_functions(L, 3, KIN_LUA_BEFORE_DESTROY);
    observer *self = kin_lua_new(L, &observer_class, sizeof *self, world);
    self->world = world;
    lua_pushvalue(L, -1);
    lua_rawseti(L, FUNCTIONS, 0);
    lua_pushcclosure(L, remove_observer, 1);
    KIN_LUA_EACH_PART(world, part) {
        if (part->observing) part->observing(L, world, REMOVER);
        lua_settop(L, REMOVER);
    }

    kin_world *core = kin_lua_core(L, world);
    self->number = (int)lua_rawlen(world->vault, KIN_VAULT_OBSERVERS) + 1;
    lua_pushvalue(L, FUNCTIONS);
    kin_lua_pop_into_item(L, world, KIN_VAULT_OBSERVERS, self->number);
    kin_hooks hooks = {.on_add = present >> KIN_LUA_ON_ADD & 1 ? observe_add : NULL,
                       .on_delete = present >> KIN_LUA_ON_DELETE & 1 ? observe_delete : NULL,
                       .on_load = present >> KIN_LUA_ON_LOAD & 1 ? observe_load : NULL,
                       .on_unload = present >> KIN_LUA_ON_UNLOAD & 1 ? observe_unload : NULL,
                       .context = self,
                       .before_destroy = present >> KIN_LUA_BEFORE_DESTROY & 1 ? observe_before_destroy : NULL};
    kin_status status = kin_observe(core, type->type, &hooks, &self->id);
    if (status == KIN_OK) return 1;
    forget_observer(L, self);
    kin_lua_raise(L, world, status, type->type, 0);
}

const luaL_Reg kin_lua_observe_methods[] = {{"observe", world_observe}, {NULL, NULL}};
