/* What stands behind cdata refs: anchors, checking a ref whose stamp is old, and turning one into an ordinary ref. */
#include "ffi/ffi.h"

#define FIRST_EPOCH UINT64_C(0x4330000000000000)

/*
 * The struct that lua/kin/ffi/refs.lua declares for each layout. A ref is good as it is while `*epoch` equals its
 * stamp. Its tag holds its type and that type's revision.
 */
typedef struct cdata_ref {
    intptr_t block;
    const double *epoch; /* an integer there */
    double stamp;
    double entity;
    double tag;
} cdata_ref;

static const char free_list_key = 0;

static kin_ffi_anchor **free_list_of(lua_State *L) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &free_list_key) == LUA_TNIL) {
        *(kin_ffi_anchor **)lua_newuserdatauv(L, sizeof(kin_ffi_anchor *), 0) = NULL;
        lua_rawsetp(L, LUA_REGISTRYINDEX, &free_list_key);
        lua_rawgetp(L, LUA_REGISTRYINDEX, &free_list_key);
    }
    return lua_touserdata(L, -1);
}

static kin_ffi_anchor *take_anchor(lua_State *L) {
    kin_ffi_anchor **free_list = free_list_of(L);
    kin_ffi_anchor *anchor = *free_list;
    if (anchor) {
        *free_list = anchor->next_free;
        return anchor;
    }
    anchor = lua_newuserdatauv(L, sizeof *anchor, 0);
    *anchor = (kin_ffi_anchor){.epoch.count = FIRST_EPOCH, .free_list = free_list};
    luaL_ref(L, LUA_REGISTRYINDEX);
    return anchor;
}

void kin_ffi_anchor_world(lua_State *L, kin_lua_world *world) {
    kin_ffi_anchor *anchor = take_anchor(L);
    kin_world *core = kin_lua_core(L, world);
    uint64_t last = anchor->epoch.count;
    kin_world_move_epoch(core, &anchor->epoch.count);
    anchor->epoch.count += last + 1;
    anchor->world = world;
    anchor->world_start = anchor->era_start = anchor->epoch.stamp;
    anchor->era = kin_layout_of(core)->era;
    kin_ffi_world_of(world)->anchor = anchor;
}

void kin_ffi_release_world(kin_lua_world *world) {
    kin_ffi_anchor *anchor = kin_ffi_world_of(world)->anchor;
    if (!anchor) return;
    kin_ffi_world_of(world)->anchor = NULL;
    anchor->world = NULL;
    anchor->epoch.count++;
    anchor->next_free = *anchor->free_list;
    *anchor->free_list = anchor;
}

/* NULL if the world that gave out the stamp is closed. */
static kin_lua_world *world_of(const double *epoch, double stamp) {
    const kin_ffi_anchor *anchor = (const kin_ffi_anchor *)epoch;
    return stamp >= anchor->world_start ? anchor->world : NULL;
}

static bool is_of_this_era(const kin_lua_world *world, double stamp) {
    kin_ffi_stamp(world);
    return stamp >= kin_ffi_world_of(world)->anchor->era_start;
}

static kin_type type_in(double tag) {
    return (kin_type)((int64_t)tag & KIN_MAX_TYPES);
}

int kin_ffi_still_valid(const double *epoch, double stamp, intptr_t block, double entity, double tag) {
    const kin_lua_world *world = world_of(epoch, stamp);
    if (!world || !is_of_this_era(world, stamp)) return false;
    const kin_layout *layout = kin_layout_of(world->core);
    const kin_store *store = layout->stores[type_in(tag)];
    kin_entity id = (kin_entity)(int64_t)entity;
    return !layout->guard && store->revision == (int64_t)tag / (KIN_MAX_TYPES + 1) && kin_layout_alive(layout, id) &&
           (intptr_t)kin_store_find(store, kin_slot(id)) == block;
}

/* Pushes the ordinary ref for a cdata ref; false, and nothing, if its world is closed. */
static bool push_ordinary(lua_State *L, int index, bool read_only) {
    const cdata_ref *from = lua_topointer(L, index);
    kin_lua_world *world = world_of(from->epoch, from->stamp);
    if (!world) return false;
    kin_lua_push_world(L, world);
    uint32_t era = kin_layout_of(world->core)->era - !is_of_this_era(world, from->stamp);
    const kin_lua_handle *type = kin_lua_type_handle(L, world, type_in(from->tag));
    kin_lua_push_ref(L, type, (kin_entity)(int64_t)from->entity, read_only)->era = era;
    lua_remove(L, -2);
    return true;
}

/* The same, or the error that an ordinary ref would raise. At `traits` lie `read_only` and the name of the type. */
static const kin_lua_ref *check_ordinary(lua_State *L, int index, int traits) {
    if (push_ordinary(L, index, lua_toboolean(L, traits))) return lua_touserdata(L, -1);
    const cdata_ref *from = lua_topointer(L, index);
    kin_lua_error(L, "%s of entity %.0f is gone: the world is closed", lua_tostring(L, traits + 1), from->entity);
}

bool kin_ffi_to_ref(lua_State *L, int index, kin_lua_ref *ref) {
    enum {
        LUA_TCDATA = 10
    };
    if (lua_type(L, index) != LUA_TCDATA) return false;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    int top = lua_gettop(L);
    if (!kin_ffi_push_callback(L, "traits")) return false;
    lua_pushvalue(L, index);
    lua_call(L, 1, 2);
    bool is_ref = !lua_isnil(L, top + 1);
    if (is_ref) {
        *ref = *check_ordinary(L, index, top + 1);
        /* Unlike the cdata, this keeps the world from being collected during the call. */
        lua_replace(L, index);
    }
    lua_settop(L, top);
    return is_ref;
}

void kin_ffi_push_layout(lua_State *L, const kin_lua_handle *type) {
    lua_newtable(L);
    lua_pushstring(L, type->name);
    lua_setfield(L, -2, "name");
    for (uint32_t i = 0;; i++) {
        lua_createtable(L, 0, 3);
        /* Each allocation may run a finalizer that frees the description. The caller then finds a new tag. */
        const kin_type_info *info = kin_type_describe(kin_lua_core(L, type->world), type->type);
        if (!info || i >= info->record.field_count) break;
        kin_field field = info->record.fields[i].handle;
        kin_column column = kin_layout_of(type->world->core)->columns[field];
        lua_pushstring(L, kin_lua_field_handle(L, type->world, field)->name);
        lua_setfield(L, -2, "name");
        lua_pushstring(L, column.length ? NULL : kin_scalar_name((kin_scalar)column.scalar));
        lua_setfield(L, -2, "scalar");
        kin_lua_push_integer(L, column.column);
        lua_setfield(L, -2, "offset");
        lua_rawseti(L, -2, (int)i + 1);
    }
    lua_pop(L, 1);
}

/* ordinary(ref, read_only): the ordinary ref, or nil if its world is gone. */
static int ref_ordinary(lua_State *L) {
    return push_ordinary(L, 1, lua_toboolean(L, 2));
}

/* index(ref, key, traits...) and assign(ref, key, value, traits...): all that the generated accessors leave. */
static int ref_index(lua_State *L) {
    kin_lua_ref_get(L, check_ordinary(L, 1, 3), 2);
    return 1;
}

static int ref_assign(lua_State *L) {
    kin_lua_ref_set(L, check_ordinary(L, 1, 4), 2, 3);
    return 0;
}

const luaL_Reg kin_ffi_ref_functions[] = {
    {"ordinary", ref_ordinary},
    {"index", ref_index},
    {"assign", ref_assign},
    {NULL, NULL},
};
