/* What stands behind cdata refs: anchors, checking a ref whose stamp is old, and turning one into an ordinary ref. */
#include "ffi/ffi.h"
#include "lua/internals.h"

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

/* Where a cdata's traits lie on the stack, from the first. */
enum {
    READ_ONLY,
    TYPE_NAME,
    ARRAY_FIELD, /* 0 for a ref */
    TRAIT_COUNT
};

/* False if the cdata's world is closed. Otherwise it pushes the world, which the cdata does not keep alive. */
static bool convert(lua_State *L, int index, bool read_only, kin_lua_ref *ref) {
    const cdata_ref *from = lua_topointer(L, index);
    kin_lua_world *world = world_of(from->epoch, from->stamp);
    if (!world) return false;
    kin_lua_push_world(L, world);
    uint32_t era = kin_layout_of(world->core)->era - !is_of_this_era(world, from->stamp);
    const kin_lua_handle *type = kin_lua_type_handle(L, world, type_in(from->tag));
    *ref = (kin_lua_ref){.type = type, .entity = (kin_entity)(int64_t)from->entity, .era = era, .read_only = read_only};
    return true;
}

/* The same, or the error that an ordinary ref would raise. */
static kin_lua_ref check_ref(lua_State *L, int index, int traits) {
    kin_lua_ref ref;
    if (convert(L, index, lua_toboolean(L, traits + READ_ONLY), &ref)) return ref;
    const cdata_ref *from = lua_topointer(L, index);
    kin_lua_error(L, "%s of entity %.0f is gone: the world is closed", lua_tostring(L, traits + TYPE_NAME),
                  from->entity);
}

/* Pushes the ordinary ref or array view, and says which. */
static bool push_ordinary(lua_State *L, const kin_lua_ref *ref, kin_field array) {
    if (array)
        kin_lua_push_array_view(L, ref, kin_lua_field_handle(L, ref->type->world, array));
    else
        kin_lua_push_record_ref(L, *ref);
    return !array;
}

bool kin_ffi_to_ref(lua_State *L, int index, kin_lua_ref *ref) {
    enum {
        LUA_TCDATA = 10
    };
    if (lua_type(L, index) != LUA_TCDATA) return false;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    int traits = lua_gettop(L) + 1;
    if (!kin_ffi_push_callback(L, "traits")) return false;
    lua_pushvalue(L, index);
    lua_call(L, 1, TRAIT_COUNT);
    bool is_ref = false;
    if (!lua_isnil(L, traits)) {
        *ref = check_ref(L, index, traits);
        is_ref = push_ordinary(L, ref, (kin_field)lua_tointeger(L, traits + ARRAY_FIELD));
        lua_replace(L, index);
    }
    lua_settop(L, traits - 1);
    return is_ref;
}

void kin_ffi_push_layout(lua_State *L, const kin_lua_handle *type) {
    lua_newtable(L);
    lua_pushstring(L, type->name);
    lua_setfield(L, -2, "name");
    for (uint32_t i = 0;; i++) {
        lua_createtable(L, 0, 5);
        /* Each allocation may run a finalizer that frees the description. The caller then finds a new tag. */
        const kin_type_info *info = kin_type_describe(kin_lua_core(L, type->world), type->type);
        if (!info || i >= info->record.field_count) break;
        kin_field field = info->record.fields[i].handle;
        kin_column column = kin_layout_of(type->world->core)->columns[field];
        lua_pushstring(L, kin_lua_field_handle(L, type->world, field)->name);
        lua_setfield(L, -2, "name");
        lua_pushstring(L, kin_scalar_name((kin_scalar)column.scalar));
        lua_setfield(L, -2, "scalar");
        kin_lua_push_integer(L, column.column);
        lua_setfield(L, -2, "offset");
        lua_pushinteger(L, column.length);
        lua_setfield(L, -2, "length");
        lua_pushinteger(L, column.length ? field : 0);
        lua_setfield(L, -2, "handle");
        lua_rawseti(L, -2, (int)i + 1);
    }
    lua_pop(L, 1);
}

/* ordinary(ref): the ordinary ref, or nil if its world is gone. */
static int ref_ordinary(lua_State *L) {
    kin_lua_ref ref;
    return convert(L, 1, false, &ref) && push_ordinary(L, &ref, 0);
}

/* operand(cdata, traits...): the ordinary ref or array view, to hand to another value's metamethod. */
static int ref_operand(lua_State *L) {
    kin_field array = (kin_field)lua_tointeger(L, 2 + ARRAY_FIELD);
    kin_lua_ref ref = check_ref(L, 1, 2);
    push_ordinary(L, &ref, array);
    return 1;
}

/*
 * index(cdata, key, traits...), assign(cdata, key, value, traits...) and length(cdata, traits...): all that the
 * generated accessors leave.
 */
static int ref_index(lua_State *L) {
    kin_field array = (kin_field)lua_tointeger(L, 3 + ARRAY_FIELD);
    kin_lua_ref ref = check_ref(L, 1, 3);
    if (array) return kin_lua_array_get(L, &ref, kin_lua_field_handle(L, ref.type->world, array));
    kin_lua_ref_get(L, &ref, 2);
    return 1;
}

static int ref_assign(lua_State *L) {
    kin_field array = (kin_field)lua_tointeger(L, 4 + ARRAY_FIELD);
    kin_lua_ref ref = check_ref(L, 1, 4);
    if (array) return kin_lua_array_set(L, &ref, kin_lua_field_handle(L, ref.type->world, array));
    kin_lua_ref_set(L, &ref, 2, 3);
    return 0;
}

static int array_length(lua_State *L) {
    kin_field array = (kin_field)lua_tointeger(L, 2 + ARRAY_FIELD);
    kin_lua_ref ref = check_ref(L, 1, 2);
    kin_lua_ref_cell(L, &ref, array, KIN_READ);
    lua_pushinteger(L, kin_layout_of(ref.type->world->core)->columns[array].length);
    return 1;
}

const luaL_Reg kin_ffi_ref_functions[] = {
    {"ordinary", ref_ordinary}, {"operand", ref_operand}, {"index", ref_index},
    {"assign", ref_assign},     {"length", array_length}, {NULL, NULL},
};
