/* Supports cdata refs: manages anchors, checks refs whose stamps are old, and converts them to ordinary refs. */
#include "ffi/ffi.h"
#include "lua/edge_refs.h"
#include "lua/errors.h"
#include "lua/handles.h"
#include "lua/push.h"
#include "lua/refs.h"
#include "lua/world_object.h"

#define FIRST_EPOCH UINT64_C(0x4330000000000000)

/* The anchors of one lua_State. */
typedef struct kin_ffi_anchors {
    kin_ffi_anchor *first_free;
    int32_t count;
} kin_ffi_anchors;

static const char pool_key = 0;

static kin_ffi_anchors *pool_of(lua_State *L) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &pool_key) == LUA_TNIL) {
        *(kin_ffi_anchors *)lua_newuserdatauv(L, sizeof(kin_ffi_anchors), 0) = (kin_ffi_anchors){0};
        lua_rawsetp(L, LUA_REGISTRYINDEX, &pool_key);
        lua_rawgetp(L, LUA_REGISTRYINDEX, &pool_key);
    }
    return lua_touserdata(L, -1);
}

static kin_ffi_anchor *take_anchor(lua_State *L) {
    kin_ffi_anchors *pool = pool_of(L);
    kin_ffi_anchor *anchor = pool->first_free;
    if (anchor) {
        pool->first_free = anchor->next_free;
        return anchor;
    }
    anchor = lua_newuserdatauv(L, sizeof *anchor, 0);
    *anchor = (kin_ffi_anchor){.epoch.count = FIRST_EPOCH, .number = ++pool->count, .pool = pool};
    luaL_ref(L, LUA_REGISTRYINDEX);
    anchor->stage = kin_ffi_stage_of(L);
    return anchor;
}

void kin_ffi_anchor_world(lua_State *L, kin_lua_world *world) {
    kin_ffi_anchor *anchor = take_anchor(L);
    kin_world *core = kin_lua_core(L, world);
    uint64_t last = anchor->epoch.count;
    if (!world->guest) kin_world_move_epoch(core, &anchor->epoch.count);
    anchor->epoch.count += world->guest ? 1 : last + 1;
    anchor->world = world;
    anchor->assignments = &world->access.assignments;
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
    anchor->session++;
    anchor->next_free = anchor->pool->first_free;
    anchor->pool->first_free = anchor;
}

/* Returns the ref's world, or NULL if that is closed. */
static kin_lua_world *world_of(const kin_ffi_ref *ref) {
    return kin_ffi_world_since(ref->anchor, ref->stamp);
}

bool kin_ffi_is_usable(const kin_ffi_ref *ref) {
    const kin_lua_world *world = world_of(ref);
    if (!world || world->guest || !kin_ffi_is_of_this_era(world, ref->stamp)) return false;
    const kin_layout *layout = kin_layout_of(world->core);
    return !layout->guard && layout->stores[kin_ffi_type_of(ref)]->revision == (int64_t)ref->tag / (KIN_MAX_TYPES + 1);
}

/* Returns the store of a usable ref whose entity is alive, and otherwise NULL. */
static const kin_store *living_store(const kin_ffi_ref *ref) {
    const kin_layout *layout = kin_ffi_is_usable(ref) ? kin_layout_of(ref->anchor->world->core) : NULL;
    return layout && kin_layout_alive(layout, (kin_entity)(int64_t)ref->entity) ? layout->stores[kin_ffi_type_of(ref)]
                                                                                : NULL;
}

int kin_ffi_still_valid(const void *cdata) {
    kin_ffi_ref *ref = (kin_ffi_ref *)cdata;
    const kin_store *store = living_store(ref);
    if (!store || kin_store_find(store, kin_slot((kin_entity)(int64_t)ref->entity)) != ref->block) return false;
    ref->stamp = ref->anchor->epoch.stamp;
    return true;
}

int kin_ffi_edge_still_valid(const void *cdata) {
    kin_ffi_ref *ref = (kin_ffi_ref *)cdata;
    const kin_store *store = living_store(ref);
    if (!store ||
        kin_link_record_of(store, (kin_entity)(int64_t)ref->entity, (kin_entity)(int64_t)ref->target) != ref->record ||
        &kin_link_block_of(store->pool, ref->record)->block != ref->block)
        return false;
    ref->stamp = ref->anchor->epoch.stamp;
    return true;
}

/*
 * A cdata's traits describe its ctype (kin.ffi.Traits in accessors.lua). They are passed as consecutive stack values,
 * at these offsets from the index `traits`.
 */
enum {
    ROLE, /* KIN_FFI_IS_* */
    READ_ONLY,
    TYPE_NAME,
    ARRAY_FIELD,
    TRAIT_COUNT
};

bool kin_ffi_to_holder(lua_State *L, const kin_ffi_ref *from, kin_lua_ref *ref) {
    kin_lua_world *world = world_of(from);
    if (!world) return false;
    kin_lua_push_world(L, world);
    uint32_t era = kin_layout_of(world->core)->era - !(world->guest || kin_ffi_is_of_this_era(world, from->stamp));
    const kin_lua_handle *type = kin_lua_type_handle(L, world, kin_ffi_type_of(from));
    *ref = (kin_lua_ref){.type = type, .entity = (kin_entity)(int64_t)from->entity, .era = era};
    if (world->guest && from->stamp != from->anchor->epoch.stamp) ref->stamp = world->access.ended;
    return true;
}

/* Does what kin_ffi_to_holder does, and fills in the rest of `ref` too. */
static bool convert(lua_State *L, int index, int traits, kin_lua_ref *ref) {
    const kin_ffi_ref *from = lua_topointer(L, index);
    if (!kin_ffi_to_holder(L, from, ref)) return false;
    const lua_Integer role = lua_tointeger(L, traits + ROLE);
    ref->read_only = lua_toboolean(L, traits + READ_ONLY);
    if (role == KIN_FFI_IS_EDGE) {
        kin_lua_edge_bind(ref, ref->entity, (kin_entity)(int64_t)from->target);
        ref->from_term = from->from_term != 0;
    } else if (role >= KIN_FFI_IS_RECORD) {
        ref->position = (uint32_t)from->position;
        if (!ref->type->world->guest || from->stamp == from->anchor->epoch.stamp) ref->stamp = from->assignments;
    }
    return true;
}

/* Converts a cdata as `convert` does, but raises an ordinary ref's error if the world is closed. */
static kin_lua_ref check_ref(lua_State *L, int index, int traits) {
    kin_lua_ref ref;
    if (convert(L, index, traits, &ref)) return ref;
    const kin_ffi_ref *from = lua_topointer(L, index);
    if (lua_tointeger(L, traits + ROLE) == KIN_FFI_IS_EDGE)
        kin_lua_error(L, "the %s link from entity %.0f to entity %.0f is gone: the world is closed",
                      lua_tostring(L, traits + TYPE_NAME), from->entity, from->target);
    kin_lua_error(L, "%s of entity %.0f is gone: the world is closed", lua_tostring(L, traits + TYPE_NAME),
                  from->entity);
}

/* Returns the field of an array view, or NULL if the traits are not an array view's. */
static const kin_lua_handle *array_field(lua_State *L, const kin_lua_ref *ref, int traits) {
    kin_field field = (kin_field)lua_tointeger(L, traits + ARRAY_FIELD);
    return field ? kin_lua_field_handle(L, ref->type->world, field) : NULL;
}

/* Pushes the ordinary ref or view, and returns whether it is a ref. */
static bool push_ordinary(lua_State *L, const kin_lua_ref *ref, int traits) {
    switch (lua_tointeger(L, traits + ROLE)) {
    case KIN_FFI_IS_ARRAY: kin_lua_push_array_view(L, ref, array_field(L, ref, traits)); return false;
    case KIN_FFI_IS_VIEW: *kin_lua_push_ref(L, ref->type, ref->entity, ref->read_only) = *ref; return false;
    case KIN_FFI_IS_EDGE: *kin_lua_push_edge(L, ref->type, 0, 0, false) = *ref; return true;
    default: kin_lua_push_record_ref(L, *ref); return true;
    }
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
        is_ref = push_ordinary(L, ref, traits);
        lua_replace(L, index);
    }
    lua_settop(L, traits - 1);
    return is_ref;
}

static void set_integer(lua_State *L, const char *key, int64_t value) {
    kin_lua_push_integer(L, value);
    lua_setfield(L, -2, key);
}

static const kin_record_info *record_of(lua_State *L, const kin_lua_handle *type, bool of_edges) {
    const kin_type_info *info = kin_type_describe(kin_lua_core(L, type->world), type->type);
    if (!of_edges) return info ? &info->record : NULL;
    return type->store->pool ? type->store->pool->record : NULL;
}

void kin_ffi_push_layout(lua_State *L, const kin_lua_handle *type, bool of_edges) {
    lua_newtable(L);
    lua_pushstring(L, type->name);
    lua_setfield(L, -2, "name");
    lua_pushstring(L, of_edges ? "edge" : kin_kind_name(type->kind));
    lua_setfield(L, -2, "kind");
    for (uint32_t i = 0;; i++) {
        lua_createtable(L, 0, 6);
        /*
         * Any allocation may run a finalizer that declares the type again and so frees `record`, which is therefore
         * fetched for each field. The type's tag then changes too, which tells the caller that this layout is stale.
         */
        const kin_record_info *record = record_of(L, type, of_edges);
        if (!record || i >= record->field_count) break;
        kin_field_info field = record->fields[i];
        kin_column column = kin_layout_of(type->world->core)->columns[field.handle];
        bool is_buffered = type->kind == KIN_BUFFER;
        set_integer(L, "stride", (int64_t)(is_buffered ? record->size : field.size));
        set_integer(L, "offset", is_buffered ? field.offset : column.column);
        set_integer(L, "length", field.length);
        set_integer(L, "handle", field.length ? field.handle : 0);
        lua_pushstring(L, kin_lua_field_handle(L, type->world, field.handle)->name);
        lua_setfield(L, -2, "name");
        lua_pushstring(L, kin_scalar_name(field.scalar));
        lua_setfield(L, -2, "scalar");
        if (field.enumeration) {
            kin_lua_core(L, type->world);
            kin_lua_push_enum_names(L, type->world, field.enumeration);
            lua_setfield(L, -2, "names");
        }
        lua_rawseti(L, -2, (int)i + 1);
    }
    lua_pop(L, 1);
}

/* ordinary(cdata, traits...): the ordinary ref or view, or nil if its world is gone. */
static int ref_ordinary(lua_State *L) {
    kin_lua_ref ref;
    if (!convert(L, 1, 2, &ref)) return 0;
    push_ordinary(L, &ref, 2);
    return 1;
}

/* operand(cdata, traits...): the ordinary ref or view. Raises if its world is gone. */
static int ref_operand(lua_State *L) {
    kin_lua_ref ref = check_ref(L, 1, 2);
    push_ordinary(L, &ref, 2);
    return 1;
}

/*
 * index(cdata, key, traits...), assign(cdata, key, value, traits...) and length(cdata, traits...) handle the cases that
 * the generated accessors of refs and arrays do not.
 */
static int ref_index(lua_State *L) {
    kin_lua_ref ref = check_ref(L, 1, 3);
    const kin_lua_handle *array = array_field(L, &ref, 3);
    if (array) return kin_lua_array_get(L, &ref, array);
    if (kin_lua_is_edge(&ref))
        kin_lua_get_field(L, &ref, kin_lua_field_of_edge(L, &ref));
    else
        kin_lua_ref_get(L, &ref, 2);
    return 1;
}

static int ref_assign(lua_State *L) {
    kin_lua_ref ref = check_ref(L, 1, 4);
    const kin_lua_handle *array = array_field(L, &ref, 4);
    if (array) return kin_lua_array_set(L, &ref, array);
    if (kin_lua_is_edge(&ref))
        kin_lua_set_field(L, &ref, kin_lua_field_of_edge(L, &ref), 3);
    else
        kin_lua_ref_set(L, &ref, 2, 3);
    return 0;
}

static int array_length(lua_State *L) {
    kin_lua_ref ref = check_ref(L, 1, 2);
    const kin_lua_handle *array = array_field(L, &ref, 2);
    kin_lua_ref_cell(L, &ref, array->field, KIN_READ);
    lua_pushinteger(L, kin_lua_column(array)->length);
    return 1;
}

const luaL_Reg kin_ffi_ref_functions[] = {
    {"ordinary", ref_ordinary}, {"operand", ref_operand}, {"index", ref_index},
    {"assign", ref_assign},     {"length", array_length}, {NULL, NULL},
};
