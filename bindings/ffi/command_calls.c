/* Records the usual commands through calls that traces can make. Recording runs no hook, so it never runs Lua. */
#include "commands/command_methods.h"
#include "ffi/ffi.h"
#include "ffi/numbers.h"
#include "lua/class.h"
#include "lua/handles.h"
#include "lua/parts.h"
#include "lua/world_object.h"

static inline bool to_entity_or_placeholder(double number, kin_entity *entity) {
    if (!(number >= 0 && number < 0x1p53)) return false;
    *entity = (kin_entity)(int64_t)number;
    return (double)(int64_t)*entity == number;
}

/* Returns the core's buffer, or NULL unless the world is open and the number can be an entity or a placeholder. */
static inline kin_commands *commands_for(const kin_lua_commands *self, double number, kin_entity *entity) {
    return self->world->core && to_entity_or_placeholder(number, entity) ? self->commands : NULL;
}

static int recorded(kin_status status) {
    return status == KIN_OK ? KIN_FFI_OK : KIN_FFI_DECLINED;
}

int kin_ffi_record(void *buffer, int command, double entity, uint32_t type, double target) {
    kin_entity subject, other;
    kin_commands *commands = commands_for(buffer, entity, &subject);
    if (!commands || !to_entity_or_placeholder(target, &other)) return KIN_FFI_DECLINED;
    switch (command) {
    case KIN_FFI_DESTROY: return recorded(kin_commands_destroy(commands, subject));
    case KIN_FFI_ADD: return recorded(kin_commands_set(commands, subject, &(kin_value){.type = type}, 1));
    case KIN_FFI_REMOVE: return recorded(kin_commands_remove(commands, subject, type));
    case KIN_FFI_RELATE: return recorded(kin_commands_relate(commands, subject, type, other));
    default: return recorded(kin_commands_unrelate(commands, subject, type, other));
    }
}

int kin_ffi_record_number(void *buffer, double entity, uint32_t field, double value) {
    kin_entity subject;
    kin_commands *commands = commands_for(buffer, entity, &subject);
    if (!commands) return KIN_FFI_DECLINED;
    const kin_column *column = &kin_layout_of(((kin_lua_commands *)buffer)->world->core)->columns[field];
    kin_ffi_cell cell;
    if (!kin_ffi_write_number((kin_scalar)column->scalar, value, &cell)) return KIN_FFI_DECLINED;
    return recorded(kin_commands_set(commands, subject, &(kin_value){0, field, &cell, .size = column->size}, 1));
}

/*
 * id_cache_for(buffer): returns the table in which all buffers of a world cache what `identify` gives. Returns false if
 * the world does not use the overlay, and nil if the argument is not a command buffer.
 */
static int id_cache_for(lua_State *L) {
    const kin_lua_commands *self = kin_lua_test(L, 1, &kin_lua_commands_class);
    if (!self) return 0;
    if (self->world->core && kin_ffi_world_of(self->world)->anchor) {
        kin_lua_push_part_table(L, self->world, KIN_LUA_PART_commands);
    } else {
        lua_pushboolean(L, false);
    }
    return 1;
}

/*
 * identify(buffer, handle or name): returns the type's id (0 if the handle is a field), the field's id (0 unless the
 * handle is a numeric field), and whether the type is a tag.
 */
static int identify(lua_State *L) {
    const kin_lua_commands *self = lua_touserdata(L, 1);
    const kin_lua_handle *handle = kin_lua_check_handle(L, self->world, 2);
    const kin_column *column = &kin_layout_of(kin_lua_core(L, self->world))->columns[handle->field];
    bool is_number = column->live == KIN_COLUMN_STORED && kin_lua_scalar_of(column) < KIN_BOOL && !column->length;
    lua_pushinteger(L, handle->field ? 0 : handle->type);
    lua_pushinteger(L, is_number ? handle->field : 0);
    lua_pushboolean(L, handle->kind == KIN_TAG);
    return 3;
}

/* command_methods(): returns the `__index` table of command buffers, so that the overlay can replace methods in it. */
static int command_methods(lua_State *L) {
    kin_lua_new(L, &kin_lua_commands_class, sizeof(kin_lua_commands), NULL);
    return luaL_getmetafield(L, -1, "__index") != 0;
}

const luaL_Reg kin_ffi_command_functions[] = {
    {"id_cache_for", id_cache_for}, {"identify", identify}, {"command_methods", command_methods}, {NULL, NULL}};
