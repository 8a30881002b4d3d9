/* Fills in and renews keys, which a trace reads to find a type's or a field's cells without calling C. */
#include "ffi/ffi.h"
#include "lua/handles.h"
#include "lua/push.h"
#include "lua/world_object.h"

#include <string.h>

#define MIRRORS(mirror, original, member)                                                                              \
    _Static_assert(offsetof(mirror, member) == offsetof(original, member), "shared.h must follow " #original)

MIRRORS(kin_ffi_head, kin_ffi_anchor, session);
MIRRORS(kin_ffi_head, kin_ffi_anchor, number);
MIRRORS(kin_ffi_head, kin_ffi_anchor, assignments);
MIRRORS(kin_ffi_layout, kin_layout, states);
MIRRORS(kin_ffi_layout, kin_layout, slot_count);
MIRRORS(kin_ffi_layout, kin_layout, guard);
MIRRORS(kin_ffi_layout, kin_layout, era);
MIRRORS(kin_ffi_access, kin_lua_access, permits);
MIRRORS(kin_ffi_access, kin_lua_access, permit_count);
MIRRORS(kin_ffi_access, kin_lua_access, current_count);
MIRRORS(kin_ffi_access, kin_lua_access, current_first);
MIRRORS(kin_ffi_store, kin_store, blocks);
MIRRORS(kin_ffi_store, kin_store, block_count);
MIRRORS(kin_ffi_store, kin_store, revision);
_Static_assert((int)KIN_ANY < (int)KIN_FFI_OBJECT, "the forms of scalars come first");

const kin_block kin_ffi_empty_block = {0};

static int form_of(const kin_lua_handle *handle, const kin_column *column) {
    if (handle->kind == KIN_OBJECT && (handle->field || handle->world->guest)) return KIN_FFI_OTHER;
    if (handle->field && (column->live != KIN_COLUMN_STORED || column->length)) return KIN_FFI_OTHER;
    if (handle->field) return column->enumeration ? KIN_FFI_ENUM : column->scalar;
    switch (handle->kind) {
    case KIN_OBJECT: return KIN_FFI_OBJECT;
    case KIN_LINK: return KIN_FFI_LINK;
    case KIN_TAG: return KIN_FFI_TAG;
    default: return kin_ffi_has_refs(handle->kind) ? KIN_FFI_REF : KIN_FFI_OTHER;
    }
}

bool kin_ffi_fill_key(kin_ffi_key *key, kin_lua_world *world, const kin_lua_handle *handle) {
    static const kin_store no_store;
    if (!world->core) return false;
    const kin_layout *layout = kin_layout_of(world->core);
    const kin_ffi_anchor *anchor = kin_ffi_world_of(world)->anchor;
    kin_ffi_key filled = {.anchor = (const void *)anchor,
                          .layout = world->guest ? &anchor->guest_layout : (const void *)layout,
                          .access = (const void *)&world->access,
                          .store = (const void *)&no_store,
                          .session = (int32_t)(anchor->session - 1),
                          .form = KIN_FFI_OTHER,
                          .world = world};
    if (handle) {
        const kin_type_info *info = kin_type_describe(world->core, handle->type);
        const kin_column *column = &layout->columns[handle->field];
        if (!info || (handle->field && column->live == KIN_COLUMN_GONE)) return false;
        filled.store = (const void *)handle->store;
        filled.pool = handle->store->pool ? (const void *)&handle->store->pool->store : NULL;
        filled.tag = kin_ffi_tag(handle);
        filled.revision = (int32_t)handle->store->revision;
        filled.form = form_of(handle, column);
        filled.offset = handle->field ? (int32_t)column->column : KIN_BLOCK_HEADER;
        filled.type = (int32_t)handle->type;
        filled.field = (int32_t)handle->field;
        filled.has_objects = kin_lua_defaults_hold_objects(&info->record) || kin_ffi_links_hold_objects(handle->store);
    }
    *key = filled;
    return true;
}

int kin_ffi_renew(kin_ffi_key *key) {
    if (!key->world->core) return KIN_FFI_DECLINED;
    if (key->layout->guard) return KIN_FFI_DECLINED;
    /* This call records a new era in the anchor, which must happen before Lua makes a ref in that era. */
    kin_ffi_stamp(key->world);
    key->era = key->layout->era;
    key->session = key->anchor->session;
    return KIN_FFI_OK;
}

kin_lua_world *kin_ffi_to_world(lua_State *L, int index) {
    kin_lua_world *world = kin_lua_test_world(L, index);
    return world && world->core && kin_ffi_world_of(world)->anchor ? world : NULL;
}

const kin_lua_handle *kin_ffi_to_handle(lua_State *L, kin_lua_world *world, int index) {
    if (lua_type(L, index) == LUA_TSTRING) {
        size_t length;
        const char *name = lua_tolstring(L, index, &length);
        kin_type type = world->core && strlen(name) == length ? kin_type_find(world->core, name) : 0;
        return type ? kin_lua_type_handle(L, world, type) : NULL;
    }
    const kin_lua_handle *handle = kin_lua_test_handle(L, index);
    return handle && handle->world == world ? handle : NULL;
}

/* is_overlaid(world): returns whether the world uses the overlay, or nil if the argument is not a world. */
static int is_overlaid(lua_State *L) {
    lua_pushboolean(L, kin_ffi_to_world(L, 1) != NULL);
    return kin_lua_test_world(L, 1) != NULL;
}

/*
 * fill_key(key, world [, T]): returns true on success, and also the layout if T has refs or views, or the names if it
 * is an enum.
 */
static int fill_key(lua_State *L) {
    kin_ffi_key *key = (kin_ffi_key *)lua_topointer(L, 1);
    kin_lua_world *world = kin_ffi_to_world(L, 2);
    bool has_type = lua_gettop(L) > 2;
    const kin_lua_handle *handle = world && has_type ? kin_ffi_to_handle(L, world, 3) : NULL;
    if (!world || (has_type && !handle) || !kin_ffi_fill_key(key, world, handle)) return 0;
    lua_pushboolean(L, true);
    if (!handle || (key->form != KIN_FFI_REF && key->form != KIN_FFI_ENUM)) return 1;
    if (key->form == KIN_FFI_ENUM)
        kin_lua_push_enum_names(L, world, handle->enumeration);
    else
        kin_ffi_push_layout(L, handle, false);
    return 2;
}

/* edge_layout(world, T): returns the layout of the edges of a link type with fields, or nothing. */
static int edge_layout(lua_State *L) {
    kin_lua_world *world = kin_ffi_to_world(L, 1);
    const kin_lua_handle *handle = world ? kin_ffi_to_handle(L, world, 2) : NULL;
    if (!handle || handle->field || !world->core || !handle->store->pool) return 0;
    kin_ffi_push_layout(L, handle, true);
    return 1;
}

const luaL_Reg kin_ffi_key_functions[] = {
    {"edge_layout", edge_layout}, {"is_overlaid", is_overlaid}, {"fill_key", fill_key}, {NULL, NULL}};
