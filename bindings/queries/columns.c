/* q:each_chunk, and the columns that it passes. */
#include "queries/columns.h"

#include <stdio.h>

#include "lua/access.h"
#include "lua/arguments.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/handles.h"
#include "lua/raw_pointer.h"
#include "lua/refs.h"
#include "lua/table_library.h"
#include "lua/values.h"
#include "lua/world_object.h"
#include "queries/query_object.h"
#include "queries/walk.h"

/* The keys of the table that all columns of one each_chunk share. It keeps the world and the kin_lua_pass alive. */
enum {
    KEPT_WORLD = 1,
    KEPT_PASS
};

/* Pushes a column, or a component's set of columns, which keeps the table at index `kept` alive. */
static void push_column(lua_State *L, int kept, kin_lua_run_column model) {
    bool by_name = model.handle && !model.handle->field && model.handle->kind == KIN_COMPONENT;
    *(kin_lua_run_column *)kin_lua_new(L, by_name ? &kin_lua_columns_class : &kin_lua_column_class, sizeof model,
                                       NULL) = model;
    if (by_name) {
        lua_createtable(L, 1, 4);
        lua_pushvalue(L, kept);
        lua_rawseti(L, -2, 1);
    } else {
        lua_pushvalue(L, kept);
    }
    lua_setiuservalue(L, -2, 1);
}

static const kin_lua_run_column *check_valid(lua_State *L, const kin_lua_run_column *column) {
    if (!column->pass->count) kin_lua_error(L, "a column cannot be used after its each_chunk or job has ended");
    return column;
}

/*
 * The __index of a component's set of columns, which returns a field's column, as in `pos.x`. The set's user value
 * caches those columns by name. At key 1 it holds the table that keeps the world and the kin_lua_pass alive.
 */
static int columns_index(lua_State *L) {
    enum {
        CACHE = 3,
        KEPT = 5
    };
    kin_lua_run_column model = *check_valid(L, lua_touserdata(L, 1));
    lua_getiuservalue(L, 1, 1);
    lua_pushvalue(L, 2);
    if (lua_rawget(L, CACHE) == LUA_TUSERDATA) return 1;
    model.handle = kin_lua_check_field(L, model.handle, 2);
    (lua_rawgeti)(L, CACHE, 1);
    push_column(L, KEPT, model);
    lua_pushvalue(L, 2);
    lua_pushvalue(L, -2);
    lua_rawset(L, CACHE);
    return 1;
}

static int columns_new_index(lua_State *L) {
    kin_lua_error(L, "a column cannot be replaced; assign to its items, as in pos.x[i] = 1");
}

/*
 * Returns the cell at the position given at index 2, if it holds a plain value or an enum's position, and can be
 * accessed without waiting. Otherwise returns NULL, and the caller must take the slow path.
 */
static inline void *find_plain_cell(lua_State *L, const kin_lua_run_column *column, kin_access access,
                                    kin_scalar *scalar) {
    int64_t position;
    if (!kin_lua_to_integer(L, 2, &position) || (uint64_t)position - 1 >= column->pass->count) return NULL;
    const kin_layout *layout = kin_layout_of(column->world->core);
    const kin_column *field =
        &layout->columns[column->handle && !column->argument.has_holder ? column->handle->field : 0];
    if (field->live != KIN_COLUMN_STORED || field->scalar > KIN_ENTITY || field->length) return NULL;
    uint32_t slot = column->pass->first_slot + (uint32_t)position - 1;
    if (!kin_lua_can_access(column->world, field->type, slot, access)) return NULL;
    const kin_block *block = kin_store_find(field->store, slot);
    *scalar = field->scalar;
    return block ? kin_block_cell(block, field, slot) : NULL;
}

/* Returns the entity that holds the value at the position given at index 2, or raises. */
static kin_entity check_holder(lua_State *L, const kin_lua_run_column *column) {
    size_t index = kin_lua_check_position(L, 2, check_valid(L, column)->pass->count, column->handle, 0);
    kin_entity entity =
        kin_layout_entity(kin_layout_of(column->world->core), column->pass->first_slot + (uint32_t)index);
    if (!column->argument.has_holder) return entity;
    const kin_entity *holders = column->pass->holders[column->argument.index];
    return holders[kin_slot_index(kin_slot(entity))];
}

static int column_index(lua_State *L) {
    const kin_lua_run_column *column = lua_touserdata(L, 1);
    kin_scalar scalar;
    const void *cell = find_plain_cell(L, column, KIN_READ, &scalar);
    if (cell) {
        kin_lua_push_plain(L, scalar, cell);
        return 1;
    }
    if (lua_type(L, 2) == LUA_TSTRING) return kin_lua_index_method(L, &kin_lua_column_class);
    /* The index just past the end gives nil to ipairs, but is an error in a script's own loop. */
    if (lua_tonumber(L, 2) == check_valid(L, column)->pass->count + 1.0 && kin_lua_is_called_from_c(L)) return 0;
    kin_entity holder = check_holder(L, column);
    if (column->handle)
        kin_lua_push_value(L, column->handle, holder, column->argument.read_only);
    else
        kin_lua_push_entity(L, holder);
    uint8_t position;
    if (column->handle && column->handle->enumeration) kin_lua_core(L, column->world);
    if (column->handle && column->handle->enumeration && kin_lua_to_enum(L, -1, column->handle->enumeration, &position))
        kin_lua_push_integer(L, position);
    return 1;
}

/* Returns the position at index 3 for a column of enums, or raises. */
static uint8_t check_enum_position(lua_State *L, const kin_lua_handle *field, kin_entity holder) {
    int64_t position;
    if (kin_lua_to_integer(L, 3, &position) && (uint64_t)position < field->enumeration->count) return (uint8_t)position;
    char what[64];
    (void)snprintf(what, sizeof what, "in a column the position of a name, from 0 to %" PRIu32,
                   field->enumeration->count - 1);
    kin_lua_raise_takes(L, 3, field->owner->name, field->name, holder, what);
}

static int column_new_index(lua_State *L) {
    const kin_lua_run_column *column = lua_touserdata(L, 1);
    kin_scalar scalar;
    void *cell = column->argument.read_only ? NULL : find_plain_cell(L, column, KIN_WRITE, &scalar);
    bool is_in_range =
        cell && (!column->handle->enumeration || lua_tonumber(L, 3) < column->handle->enumeration->count);
    if (is_in_range && kin_lua_to_plain(L, 3, scalar, cell)) return 0;

    kin_entity holder = check_holder(L, column);
    const kin_lua_handle *handle = column->handle;
    if (!handle) kin_lua_error(L, "the column of ids is not for writing");
    if (!handle->field && handle->kind != KIN_OBJECT)
        kin_lua_error(L, "the column of %s cannot be written", handle->name);
    kin_lua_ref ref = kin_lua_ref_to(handle->owner, holder, column->argument.read_only);
    if (handle->enumeration) {
        uint8_t position = check_enum_position(L, handle, holder);
        *(uint8_t *)kin_lua_ref_cell(L, &ref, handle->field, KIN_WRITE) = position;
        return 0;
    }
    /* table.sort would keep comparing against a view of an item that it has already overwritten. */
    if (handle->field && kin_lua_column(handle)->length)
        kin_lua_refuse_table_functions(L, KIN_LUA_TABLE_SORT, "a column of arrays");
    if (!handle->field) {
        if (lua_isnil(L, 3)) kin_lua_raise_takes(L, 3, handle->name, NULL, holder, "any value but nil");
        handle = kin_lua_field_handle(L, column->world, kin_lua_type_info(L, handle)->record.fields[0].handle);
    }
    kin_lua_set_field(L, &ref, handle, 3);
    return 0;
}

static int column_length(lua_State *L) {
    kin_lua_refuse_resizing(L, "a column, whose length is fixed");
    kin_lua_push_integer(L, check_valid(L, lua_touserdata(L, 1))->pass->count);
    return 1;
}

static int column_pointer(lua_State *L) {
    const kin_lua_run_column *column = check_valid(L, kin_lua_check(L, 1, &kin_lua_column_class));
    const kin_lua_handle *field = column->handle;
    if (field && !KIN_LUAJIT) kin_lua_error(L, "raw pointers need LuaJIT");
    if (!field || !field->field || column->argument.has_holder || kin_lua_column(field)->scalar > KIN_ENTITY)
        kin_lua_error(L, "only the numbers, booleans and entities on the matches themselves have a raw array");
    const kin_layout *layout = kin_layout_of(column->world->core);
    bool read_only = column->argument.read_only;
    kin_lua_ref ref = kin_lua_ref_to(field->owner, kin_layout_entity(layout, column->pass->first_slot), read_only);
    void *cells = kin_lua_ref_cell(L, &ref, field->field, read_only ? KIN_READ : KIN_WRITE);
    kin_lua_push_raw_pointer(L, kin_lua_column(field)->scalar, cells, read_only);
    return 1;
}

kin_lua_pass *kin_lua_push_columns(lua_State *L, const kin_lua_query *query, kin_lua_pass *pass) {
    kin_lua_world *world = query->world;
    const kin_lua_argument *arguments = query->arguments;
    const uint32_t count = query->argument_count;
    luaL_checkstack(L, (int)count + LUA_MINSTACK, "too many arguments");
    lua_createtable(L, KEPT_PASS, 0);
    int kept = lua_gettop(L);
    kin_lua_push_world(L, world);
    lua_rawseti(L, kept, KEPT_WORLD);
    if (!pass) {
        pass = lua_newuserdatauv(L, sizeof *pass, 0);
        lua_rawseti(L, kept, KEPT_PASS);
    }
    *pass = (kin_lua_pass){0};

    push_column(L, kept, (kin_lua_run_column){.pass = pass, .world = world});
    for (const kin_lua_argument *argument = arguments; argument != arguments + count; argument++) {
        if (argument->type->kind == KIN_TAG)
            lua_pushboolean(L, true);
        else
            push_column(L, kept, (kin_lua_run_column){pass, world, argument->type, *argument});
    }
    return pass;
}

size_t kin_lua_call_for_runs(kin_lua_walk *walk, kin_lua_pass *pass) {
    lua_State *L = walk->L;
    kin_lua_world *world = walk->query->world;
    const int count = (int)walk->query->argument_count, extra_count = walk->extra_count - count - 2;
    const int ids = walk->function + extra_count + 2;
    luaL_checkstack(L, count + extra_count + 3, "too many arguments");
    /*
     * A job that is scheduled during each_chunk is waited for as soon as it starts, so it cannot run while the function
     * uses the columns. Only the jobs that were scheduled earlier have to be waited for, once, here.
     */
    if (!world->guest) kin_query_await(&walk->query->query);
    pass->holders = walk->rows.holders;
    size_t total = 0;
    for (kin_run run; kin_rows_next_run(&walk->rows, &run); total += run.count) {
        const kin_entity first = kin_run_entity(&run, 0);
        pass->first_slot = run.first_slot;
        walk->rows.slot = run.first_slot;
        pass->count = run.count;
        if (world->guest) kin_lua_set_current(world, &pass->first_slot, run.count);
        lua_pushvalue(L, walk->function);
        kin_lua_push_integer(L, run.count);
        lua_pushvalue(L, ids);
        for (int i = 0; i < count; i++) {
            if (kin_rows_holder(&walk->rows, (uint32_t)i, kin_slot_index(run.first_slot), first))
                lua_pushvalue(L, ids + 1 + i);
            else
                lua_pushnil(L);
        }
        for (int i = 1; i <= extra_count; i++)
            lua_pushvalue(L, walk->function + i);
        lua_call(L, 2 + count + extra_count, 0);
    }
    return total;
}

typedef struct chunk_walk {
    kin_lua_walk walk;
    kin_lua_pass *pass;
} chunk_walk;

/* Runs each_chunk's calls in protected mode. The stack is a copy of the walk's, starting with its function. */
static void call_protected(lua_State *L, void *context) {
    chunk_walk *self = context;
    self->walk.L = L;
    self->walk.function = 1;
    kin_lua_call_for_runs(&self->walk, self->pass);
}

static int query_each_chunk(lua_State *L) {
    enum {
        FUNCTION = 2
    };
    const kin_lua_query *query = kin_lua_check_query(L, 1);
    kin_lua_check_function(L, FUNCTION);
    kin_lua_check_has_runs(L, query);
    chunk_walk self;
    self.pass = kin_lua_push_columns(L, query, NULL);
    luaL_checkstack(L, lua_gettop(L) + LUA_MINSTACK, "too many arguments");
    kin_lua_walk_open(L, &self.walk, query, FUNCTION);

    kin_lua_frame frame;
    kin_layout *layout = kin_layout_of(kin_lua_enter(L, query->world, &frame));
    layout->frozen++;
    kin_status status = kin_lua_protect(query->world, call_protected, &self, FUNCTION, 1 + self.walk.extra_count);
    layout->frozen--;
    self.pass->count = 0;
    kin_lua_finish(&frame, status, 0, 0);
    kin_lua_walk_close(&self.walk);
    return 0;
}

static const luaL_Reg column_metamethods[] = {
    {"__index", column_index}, {"__newindex", column_new_index}, {"__len", column_length}, {NULL, NULL}};
static const luaL_Reg column_methods[] = {{"pointer", column_pointer}, {NULL, NULL}};
static const luaL_Reg columns_metamethods[] = {
    {"__index", columns_index}, {"__newindex", columns_new_index}, {NULL, NULL}};

const kin_lua_class kin_lua_column_class = {"column", "column:", column_metamethods, column_methods};
const kin_lua_class kin_lua_columns_class = {.name = "set of columns", .metamethods = columns_metamethods};

const luaL_Reg kin_lua_chunk_methods[] = {{"each_chunk", query_each_chunk}, {NULL, NULL}};
