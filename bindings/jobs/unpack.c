/*
 * Unpacks a parcel in a worker's state, and checks after the job that the unpacked values have not been changed.
 * Functions are loaded once for each `parcel->shape`, a hash of their code. Later jobs only give them new upvalues, so
 * LuaJIT keeps their traces.
 */
#include "commands/command_methods.h"
#include "events/event_methods.h"
#include "ffi/ffi.h"
#include "grids/grid_object.h"
#include "jobs/worker.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/handles.h"
#include "lua/pure_functions.h"
#include "lua/ref_methods.h"
#include "lua/values.h"
#include "lua/vault.h"
#include "lua/world_object.h"

#include <math.h>
#include <string.h>

/*
 * A worker's cache of loaded functions has an entry for each `parcel->shape`. The cache is emptied when it has this
 * many entries, because each reload leaves unused ones in it.
 */
enum {
    MAX_CACHED = 512
};

typedef struct unpacker {
    lua_State *L;
    kin_lua_worker *worker;
    const kin_lua_parcel *parcel;
    int nodes;
} unpacker;

static void push_standard(const unpacker *self, const kin_lua_item *item) {
    lua_State *L = self->L;
    kin_lua_push_worker_slot(L, KIN_WORKER_STANDARD);
    lua_pushlstring(L, self->parcel->bytes + item->as.offset, item->id);
    if (lua_rawget(L, -2) == LUA_TNIL) {
        kin_lua_error(L,
                      "%.*s is not in the standard library, so it cannot be sent to another thread: call it on the "
                      "main thread",
                      (int)item->id, self->parcel->bytes + item->as.offset);
    }
    lua_remove(L, -2);
}

static int refuse_call(lua_State *L) {
    const char *name = lua_tostring(L, lua_upvalueindex(1));
    kin_lua_error(L, "%s cannot be called in a job: %s", name,
                  strcmp(name, "require") == 0 ? "require the module outside the function, and keep it in a local"
                                               : "call it on the main thread, and pass its result in `args`");
}

static void push_stub(const unpacker *self, const kin_lua_item *item) {
    lua_State *L = self->L;
    kin_lua_push_worker_slot(L, KIN_WORKER_STUBS);
    int stubs = lua_gettop(L), name = stubs + 1;
    lua_pushlstring(L, self->parcel->bytes + item->as.offset, item->id);
    lua_pushvalue(L, name);
    if (lua_rawget(L, stubs) == LUA_TNIL) {
        lua_pushvalue(L, name);
        lua_pushcclosure(L, refuse_call, 1);
        lua_pushvalue(L, name);
        lua_pushvalue(L, -2);
        lua_rawset(L, stubs);
    }
    lua_replace(L, stubs);
    lua_settop(L, stubs);
}

static void push_event(const unpacker *self, kin_event event) {
    lua_State *L = self->L;
    kin_lua_push_worker_slot(L, KIN_WORKER_EVENTS);
    if (lua_rawgeti(L, -1, event) == LUA_TNIL) {
        lua_pop(L, 1);
        kin_lua_event *handle = kin_lua_new(L, &kin_lua_event_class, sizeof *handle, NULL);
        *handle = (kin_lua_event){self->worker->guest, event};
        lua_pushvalue(L, -1);
        lua_rawseti(L, -3, (int)event);
    }
    lua_remove(L, -2);
}

static void push_item(const unpacker *self, const kin_lua_item *item) {
    lua_State *L = self->L;
    kin_lua_world *guest = self->worker->guest;
    switch (item->tag) {
    case KIN_ITEM_BOOLEAN: lua_pushboolean(L, (int)item->id); break;
    case KIN_ITEM_INTEGER: kin_lua_push_integer(L, item->as.integer); break;
    case KIN_ITEM_FLOAT: kin_lua_push_float(L, item->as.number); break;
    case KIN_ITEM_STRING: lua_pushlstring(L, self->parcel->bytes + item->as.offset, item->id); break;
    case KIN_ITEM_STANDARD: push_standard(self, item); break;
    case KIN_ITEM_STUB: push_stub(self, item); break;
    case KIN_ITEM_PURE: kin_lua_push_pure(L, item->as.pure, kin_ffi_push_pure_wrapper); break;
    case KIN_ITEM_GLOBALS: kin_lua_push_worker_slot(L, KIN_WORKER_GLOBALS); break;
    case KIN_ITEM_WORLD: kin_lua_push_world(L, guest); break;
    case KIN_ITEM_TYPE: kin_lua_push_handle(L, kin_lua_type_handle(L, guest, item->id)); break;
    case KIN_ITEM_FIELD: kin_lua_push_handle(L, kin_lua_field_handle(L, guest, item->id)); break;
    case KIN_ITEM_EVENT: push_event(self, item->id); break;
    case KIN_ITEM_NODE: (void)lua_rawgeti(L, self->nodes, item->id); break;
    default: lua_pushnil(L);
    }
}

/*
 * Loads the parcel's functions into a new array, and joins the upvalues that they share. Joining is not repeated for
 * each job, because a LuaJIT trace keeps referring to the upvalues that its closure had when it was compiled.
 */
static void push_functions(lua_State *L, const kin_lua_parcel *parcel) {
    lua_newtable(L);
    int functions = lua_gettop(L), count = 0;
    for (const kin_lua_node *node = parcel->nodes; node < parcel->nodes + parcel->node_count; node++) {
        if (node->kind != KIN_NODE_FUNCTION) continue;
        kin_lua_load_code(L, parcel->bytes + node->as.code.offset, node->as.code.size);
#if KIN_LUAJIT
        kin_lua_push_worker_slot(L, KIN_WORKER_GLOBALS);
        lua_setfenv(L, -2);
#endif
        lua_pushvalue(L, -1);
        lua_rawseti(L, functions, ++count);
        for (size_t i = 0; i < node->item_count; i++) {
            const kin_lua_item *item = &parcel->items[node->first_item + i];
            if (item->tag != KIN_ITEM_JOINED) continue;
            (void)lua_rawgeti(L, functions, item->id);
            lua_upvaluejoin(L, -2, (int)i + 1, -1, (int)item->as.integer);
            lua_pop(L, 1);
        }
        lua_pop(L, 1);
    }
}

static void push_shape(lua_State *L, kin_lua_worker *worker, const kin_lua_parcel *parcel) {
    if (worker->cached >= MAX_CACHED) {
        lua_newtable(L);
        kin_lua_pop_into_worker_slot(L, KIN_WORKER_SHAPES);
        worker->cached = 0;
        /* LuaJIT frees the machine code of unused traces only in a full flush. */
        if (KIN_LUAJIT) kin_lua_call_jit(L, "flush");
    }
    kin_lua_push_worker_slot(L, KIN_WORKER_SHAPES);
    int shapes = lua_gettop(L);
    lua_pushlstring(L, (const char *)&parcel->shape, sizeof parcel->shape);
    lua_pushvalue(L, -1);
    if (lua_rawget(L, shapes) == LUA_TNIL) {
        push_functions(L, parcel);
        lua_pushvalue(L, shapes + 1);
        lua_pushvalue(L, -2);
        lua_rawset(L, shapes);
        worker->cached++;
    }
    lua_replace(L, shapes);
    lua_settop(L, shapes);
}

static void push_empty_node(const unpacker *self, const kin_lua_node *node) {
    lua_State *L = self->L;
    kin_lua_worker *worker = self->worker;
    if (node->kind == KIN_NODE_TABLE) {
        size_t count = node->item_count / 2, listed = node->as.array_length <= count ? node->as.array_length : 0;
        lua_createtable(L, (int)listed, (int)(count - listed));
    } else if (node->kind == KIN_NODE_GRID) {
        kin_lua_push_grid(L, worker->guest, node->as.grid);
    } else if (node->kind == KIN_NODE_COMMANDS) {
        kin_lua_commands *commands = kin_lua_new(L, &kin_lua_commands_class, sizeof *commands, NULL);
        *commands = (kin_lua_commands){worker->guest, NULL, &worker->guest->access.task, node->as.commands};
    } else {
        kin_lua_shared_array *array = kin_lua_new(L, &kin_lua_shared_array_class, sizeof *array, NULL);
        kin_lua_numbers *numbers = node->as.array.numbers;
        const uint64_t *clock = &worker->guest->access.clock;
        *array =
            (kin_lua_shared_array){numbers->cells,           clock,  *clock, (int32_t)numbers->length, numbers->scalar,
                                   !node->as.array.writable, numbers};
    }
}

/* Fills in the pairs or upvalues of the node's value, which is on top of the stack. */
static void fill_node(const unpacker *self, const kin_lua_node *node) {
    const kin_lua_item *items = self->parcel->items + node->first_item;
    for (size_t i = 0; i < node->item_count; i++) {
        if (items[i].tag == KIN_ITEM_JOINED) continue;
        push_item(self, &items[i]);
        if (node->kind == KIN_NODE_FUNCTION) {
            lua_setupvalue(self->L, -2, (int)i + 1);
        } else if (i % 2) {
            lua_rawset(self->L, -3);
        }
    }
}

/* Gives the worker's guest the methods of this job's types, in place of those of the job before. */
static void install_methods(const unpacker *self) {
    lua_State *L = self->L;
    kin_lua_world *guest = self->worker->guest;
    if (guest->has_methods) kin_lua_empty_slot(guest, KIN_VAULT_METHODS);
    if (!self->parcel->methods) return;
    (void)lua_rawgeti(L, self->nodes, self->parcel->methods);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
        kin_lua_set_methods(L, guest, kin_type_find(guest->core, lua_tostring(L, -2)), lua_gettop(L));
    lua_pop(L, 1);
}

void kin_lua_unpack(lua_State *L, kin_lua_worker *worker) {
    const kin_lua_parcel *parcel = &worker->job->parcel;
    push_shape(L, worker, parcel);
    int shape = lua_gettop(L), functions = 0;
    lua_createtable(L, (int)parcel->node_count, 0);
    unpacker self = {L, worker, parcel, shape + 1};
    for (uint32_t i = 0; i < parcel->node_count; i++) {
        if (parcel->nodes[i].kind == KIN_NODE_FUNCTION) {
            (void)lua_rawgeti(L, shape, ++functions);
        } else {
            push_empty_node(&self, &parcel->nodes[i]);
        }
        lua_rawseti(L, self.nodes, (int)i + 1);
    }
    for (uint32_t i = 0; i < parcel->node_count; i++) {
        (void)lua_rawgeti(L, self.nodes, i + 1);
        fill_node(&self, &parcel->nodes[i]);
        lua_pop(L, 1);
    }
    install_methods(&self);
    for (uint32_t i = 0; i < parcel->argument_count; i++)
        push_item(&self, &parcel->items[i]);
}

/* Pops a value, and returns whether it equals the item's value. */
static bool pop_equals(const unpacker *self, const kin_lua_item *item) {
    lua_State *L = self->L;
    push_item(self, item);
    bool same = lua_rawequal(L, -1, -2) ||
                (item->tag == KIN_ITEM_FLOAT && isnan(item->as.number) && isnan(lua_tonumber(L, -2)));
    lua_pop(L, 2);
    return same;
}

static _Noreturn void raise_changed(lua_State *L, const char *what, const char *which) {
    kin_lua_error(L,
                  "%s%s was changed, but a job has only a copy of it: give results back through components, events, "
                  "commands or a kin.array, and keep working values in locals",
                  what, which);
}

static bool table_is_unchanged(const unpacker *self, const kin_lua_node *node, int table) {
    lua_State *L = self->L;
    const kin_lua_item *items = self->parcel->items + node->first_item;
    size_t count = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
        count += 2;
    for (size_t i = 0; count == node->item_count && i < count; i += 2) {
        push_item(self, &items[i]);
        (void)lua_rawget(L, table);
        if (!pop_equals(self, &items[i + 1])) return false;
    }
    return count == node->item_count && !lua_getmetatable(L, table);
}

static void check_upvalues(const unpacker *self, uint32_t id, int function) {
    const kin_lua_node *node = &self->parcel->nodes[id - 1];
    for (uint32_t i = 1; i <= node->item_count; i++) {
        const kin_lua_item *item = &self->parcel->items[node->first_item + i - 1];
        if (item->tag == KIN_ITEM_JOINED || !lua_getupvalue(self->L, function, (int)i)) continue;
        if (!pop_equals(self, item))
            raise_changed(self->L, "", kin_lua_push_origin(self->L, self->nodes, (kin_lua_origin){id, i}));
    }
}

const char *kin_lua_clear_proxies(lua_State *L) {
    kin_lua_push_worker_slot(L, KIN_WORKER_PROXIES);
    int proxies = lua_gettop(L), proxy = proxies + 1;
    const char *name = NULL;
    for (int i = 1; lua_rawgeti(L, proxies, i) == LUA_TTABLE; i++, lua_pop(L, 1)) {
        for (lua_pushnil(L); lua_next(L, proxy); lua_settop(L, proxy + 1)) {
            lua_pushvalue(L, proxy + 1);
            lua_pushnil(L);
            lua_rawset(L, proxy);
            lua_pushvalue(L, proxy);
            (void)lua_rawget(L, proxies);
            name = lua_tostring(L, -1);
        }
    }
    lua_pop(L, 2);
    return name;
}

void kin_lua_check_unchanged(lua_State *L, kin_lua_worker *worker, int nodes) {
    unpacker self = {L, worker, &worker->job->parcel, nodes};
    const char *library = kin_lua_clear_proxies(L);
    if (library) raise_changed(L, "the table ", library);
    for (uint32_t id = 1; id <= self.parcel->node_count; id++) {
        const kin_lua_node *node = &self.parcel->nodes[id - 1];
        (void)lua_rawgeti(L, nodes, id);
        if (node->kind == KIN_NODE_FUNCTION) check_upvalues(&self, id, lua_gettop(L));
        if (node->kind == KIN_NODE_TABLE && !table_is_unchanged(&self, node, lua_gettop(L))) {
            raise_changed(L, "a table in ", kin_lua_push_origin(L, nodes, node->origin));
        }
        lua_pop(L, 1);
    }
}
