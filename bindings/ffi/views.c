/* Gives the Lua side access to ordinary columns and views. A negative result stands for KIN_FFI_DECLINED. */
#include "ffi/ffi.h"
#include "lua/class.h"
#include "lua/refs.h"
#include "lua/world_object.h"
#include "queries/columns.h"

/*
 * Tests whether the world is open, is not a guest, and uses the overlay. The overlay's column metamethods must check
 * this, because the columns of all worlds share one metatable.
 */
static bool is_overlaid(const kin_lua_world *world) {
    return world->core && !world->guest && kin_ffi_world_of(world)->anchor;
}

/*
 * Returns the core's column behind an each_chunk column. Returns NULL unless each_chunk is still running and the column
 * is a numeric, non-array field of the matches themselves, rather than of entities that they link to.
 */
static const kin_column *numeric_column_of(const kin_lua_run_column *column) {
    if (!column->pass->count || !column->handle || !column->handle->field || column->argument.has_holder) return NULL;
    const kin_column *stored = &kin_layout_of(column->world->core)->columns[column->handle->field];
    return stored->live == KIN_COLUMN_STORED && !stored->length && stored->scalar <= KIN_U32 ? stored : NULL;
}

int kin_ffi_locate_column(void *column, kin_ffi_location *location) {
    const kin_lua_run_column *of = column;
    const kin_column *stored = numeric_column_of(of);
    if (!stored || kin_layout_of(of->world->core)->guard) return false;
    const kin_block *block = kin_store_find(stored->store, of->pass->first_slot);
    if (!block) return false;
    location->run = (const int32_t *)of->pass;
    location->epoch = &kin_ffi_world_of(of->world)->anchor->epoch.stamp;
    location->stamp = *location->epoch;
    location->cells = (intptr_t)kin_block_cell(block, stored, of->pass->first_slot);
    location->first_slot = (int32_t)of->pass->first_slot;
    location->count = (int32_t)of->pass->count;
    return true;
}

double kin_ffi_column_id(void *column, double position) {
    const kin_lua_run_column *ids = column;
    if (!is_overlaid(ids->world) || ids->handle || !kin_ffi_is_position(position, ids->pass->count)) return -1;
    uint32_t slot = ids->pass->first_slot + (uint32_t)position - 1;
    return (double)(int64_t)kin_layout_entity(kin_layout_of(ids->world->core), slot);
}

/*
 * column_scalar(column): its scalar's name, whether it is read-only and an enum's last position, or nothing if the
 * overlay cannot access it.
 */
static int column_scalar(lua_State *L) {
    const kin_lua_run_column *column = kin_lua_test(L, 1, &kin_lua_column_class);
    const kin_column *stored = column ? numeric_column_of(column) : NULL;
    if (!stored || !is_overlaid(column->world)) return 0;
    uint32_t name_count = stored->enumeration ? stored->enumeration->count : 0;
    lua_pushstring(L, kin_scalar_name((kin_scalar)stored->scalar));
    lua_pushboolean(L, column->argument.read_only);
    if (name_count) lua_pushinteger(L, name_count - 1);
    return name_count ? 3 : 2;
}

/* column_metatables(): the metatables of one column, such as `pos.x`, and of a type's columns, such as `pos`. */
static int column_metatables(lua_State *L) {
    kin_lua_push_metatable(L, &kin_lua_column_class);
    kin_lua_push_metatable(L, &kin_lua_columns_class);
    return 2;
}

/* view_class(is_buffer): the metatable of ordinary buffer or list views, and the table of their methods. */
static int view_class(lua_State *L) {
    kin_lua_push_metatable(L, lua_toboolean(L, 1) ? &kin_lua_buffer_class : &kin_lua_list_class);
    (void)lua_getfield(L, -1, "__index");
    lua_getupvalue(L, -1, 1);
    lua_remove(L, -2);
    return 2;
}

/* call(fn, ...): returns the first result of fn(...). Calling through C keeps `fn` out of the caller's trace. */
static int call(lua_State *L) {
    lua_call(L, lua_gettop(L) - 1, 1);
    return 1;
}

const luaL_Reg kin_ffi_view_functions[] = {
    {"column_scalar", column_scalar},
    {"column_metatables", column_metatables},
    {"view_class", view_class},
    {"call", call},
    {NULL, NULL},
};
