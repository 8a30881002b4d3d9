/* The world's hot calls in a form that traces can make. */
#include "ffi/ffi.h"
#include "ffi/numbers.h"

/* A type or a field, with what calls need to know of it. It does not keep its world alive; the caller does. */
struct kin_ffi_key {
    kin_lua_world *world;
    const kin_store *store;
    kin_type type;
    kin_field field;
    uint32_t ref_revision; /* of the type, when Lua chose the ctype of its refs */
    uint32_t revision;     /* of the type, when the rest was filled in */
    kin_column column;     /* of a field; for a single link or an object, as if it had one */
    bool has_objects;      /* among the type's defaults */
};

/* What a spawner stores, with a cell for each argument. */
struct kin_ffi_plan {
    int count;
    kin_ffi_key keys[KIN_FFI_MAX_ARGUMENTS];
};

static int answer(bool yes) {
    return yes ? KIN_FFI_TRUE : KIN_FFI_FALSE;
}

static bool defaults_hold_objects(const kin_record_info *record) {
    for (uint32_t i = 0; i < record->field_count; i++) {
        const kin_field_info *field = &record->fields[i];
        kin_object object = 0;
        if (field->scalar == KIN_ANY) memcpy(&object, (const char *)record->defaults + field->offset, sizeof object);
        if (object) return true;
    }
    return false;
}

/* False if the type or field is gone, or if the field holds an array or a string. */
static bool refresh(kin_ffi_key *key) {
    const kin_type_info *info = kin_type_describe(key->world->core, key->type);
    if (!info) return false;
    key->has_objects = defaults_hold_objects(&info->record);
    if (key->field) {
        key->column = kin_layout_of(key->world->core)->columns[key->field];
        if (key->column.live != KIN_COLUMN_STORED || key->column.length || key->column.scalar == KIN_STRING)
            return false;
    }
    key->revision = key->store->revision;
    return true;
}

/* NULL unless the world is open, no job is running, and the key can be used. */
static inline kin_layout *layout_for(kin_ffi_key *key) {
    kin_layout *layout = kin_layout_of(key->world->core);
    return layout && !layout->guard && (key->store->revision == key->revision || refresh(key)) ? layout : NULL;
}

/* Releasing a Lua value only clears its place, but copying one may run Lua. */
static bool adds_silently(const kin_ffi_key *key) {
    return !(key->store->hooked & KIN_HOOKED_ADD) && !key->has_objects;
}

static kin_block *find(const kin_layout *layout, const kin_ffi_key *key, kin_entity entity) {
    return kin_layout_alive(layout, entity) ? kin_store_find(key->store, kin_slot(entity)) : NULL;
}

int kin_ffi_alive(void *world, double entity) {
    const kin_layout *layout = kin_layout_of(((kin_lua_world *)world)->core);
    kin_entity id;
    if (!layout || !kin_ffi_to_entity(entity, &id)) return KIN_FFI_DECLINED;
    return answer(kin_layout_alive(layout, id));
}

int kin_ffi_destroy(void *world, double entity) {
    kin_lua_world *box = world;
    const kin_layout *layout = kin_layout_of(box->core);
    kin_entity id;
    if (!layout || layout->guard || layout->hooked & KIN_HOOKED_DELETE || !kin_ffi_to_entity(entity, &id))
        return KIN_FFI_DECLINED;
    return kin_destroy(box->core, id) == KIN_OK ? KIN_FFI_TRUE : KIN_FFI_DECLINED;
}

int kin_ffi_has(kin_ffi_key *key, double entity) {
    const kin_layout *layout = layout_for(key);
    kin_entity id;
    if (!layout || key->field || !kin_ffi_to_entity(entity, &id)) return KIN_FFI_DECLINED;
    return answer(find(layout, key, id));
}

static inline double read_number(kin_scalar scalar, const void *cell) {
    if (scalar == KIN_F32) return *(const float *)cell;
    switch (scalar) {
    case KIN_F64: return *(const double *)cell;
    case KIN_I8: return *(const int8_t *)cell;
    case KIN_I16: return *(const int16_t *)cell;
    case KIN_I32: return *(const int32_t *)cell;
    case KIN_I64: return (double)*(const int64_t *)cell;
    case KIN_U8: return *(const uint8_t *)cell;
    case KIN_U16: return *(const uint16_t *)cell;
    case KIN_U32: return *(const uint32_t *)cell;
    default: return *(const int64_t *)cell != 0 ? (double)*(const int64_t *)cell : (double)NAN;
    }
}

/* Gives a number, an entity, or an object's key. NaN stands for every other outcome: ask get_boolean then. */
double kin_ffi_get_number(kin_ffi_key *key, double entity) {
    const kin_layout *layout = layout_for(key);
    kin_entity id;
    const kin_block *block = layout && kin_ffi_to_entity(entity, &id) ? find(layout, key, id) : NULL;
    if (!block) return NAN;
    double number = read_number((kin_scalar)key->column.scalar, kin_block_cell(block, &key->column, kin_slot(id)));
    /* LuaJIT would take some NaNs for pointers. */
    return number == number ? number : (double)NAN;
}

/* For any key. It declines unless the value is nil or a boolean. */
int kin_ffi_get_boolean(kin_ffi_key *key, double entity) {
    const kin_layout *layout = layout_for(key);
    kin_entity id;
    if (!layout || !kin_ffi_to_entity(entity, &id)) return KIN_FFI_DECLINED;
    const kin_block *block = find(layout, key, id);
    if (!block) return KIN_FFI_NIL;
    if (!key->field) return key->store->kind == KIN_TAG ? KIN_FFI_TRUE : KIN_FFI_DECLINED;
    const void *cell = kin_block_cell(block, &key->column, kin_slot(id));
    if (key->column.scalar == KIN_BOOL) return answer(*(const uint8_t *)cell);
    return key->column.scalar >= KIN_ENTITY && *(const kin_entity *)cell == 0 ? KIN_FFI_NIL : KIN_FFI_DECLINED;
}

/* The address of a component's block, or KIN_FFI_DECLINED, KIN_FFI_NIL or KIN_FFI_STALE. */
intptr_t kin_ffi_get_block(kin_ffi_key *key, double entity) {
    const kin_layout *layout = layout_for(key);
    kin_entity id;
    if (!layout || !kin_ffi_to_entity(entity, &id)) return KIN_FFI_DECLINED;
    if (key->ref_revision != key->revision) return KIN_FFI_STALE;
    kin_ffi_stamp(key->world);
    const kin_block *block = find(layout, key, id);
    return block ? (intptr_t)block : KIN_FFI_NIL;
}

static int done(kin_status status) {
    return status == KIN_OK || status == KIN_EXISTS ? KIN_FFI_OK : KIN_FFI_DECLINED;
}

static int add_with_field(const kin_ffi_key *key, kin_entity entity, const void *cell) {
    if (!adds_silently(key)) return KIN_FFI_DECLINED;
    return done(kin_set_field(key->world->core, entity, key->field, cell, key->column.size));
}

int kin_ffi_set_number(kin_ffi_key *key, double entity, double value) {
    const kin_layout *layout = layout_for(key);
    kin_entity id;
    if (!layout || !kin_ffi_to_entity(entity, &id)) return KIN_FFI_DECLINED;
    if (!key->field) return kin_ffi_link(key, entity, value, KIN_FFI_SINGLE) ? KIN_FFI_OK : KIN_FFI_DECLINED;
    kin_block *block = find(layout, key, id);
    kin_ffi_cell spare;
    void *cell = block ? kin_block_cell(block, &key->column, kin_slot(id)) : &spare;
    if (!kin_ffi_write_number((kin_scalar)key->column.scalar, value, cell)) return KIN_FFI_DECLINED;
    return block ? KIN_FFI_OK : add_with_field(key, id, cell);
}

int kin_ffi_set_boolean(kin_ffi_key *key, double entity, int value) {
    const kin_layout *layout = layout_for(key);
    kin_entity id;
    if (!layout || !kin_ffi_to_entity(entity, &id)) return KIN_FFI_DECLINED;
    if (key->store->kind == KIN_TAG && value && adds_silently(key))
        return done(kin_add(key->world->core, id, key->type));
    if (!key->field || key->column.scalar != KIN_BOOL) return KIN_FFI_DECLINED;
    kin_block *block = find(layout, key, id);
    bool cell = value;
    if (!block) return add_with_field(key, id, &cell);
    *(bool *)kin_block_cell(block, &key->column, kin_slot(id)) = cell;
    return KIN_FFI_OK;
}

int kin_ffi_add(kin_ffi_key *key, double entity) {
    kin_entity id;
    if (!layout_for(key) || key->store->kind > KIN_TAG || !adds_silently(key) || !kin_ffi_to_entity(entity, &id))
        return KIN_FFI_DECLINED;
    return done(kin_add(key->world->core, id, key->type));
}

int kin_ffi_remove(kin_ffi_key *key, double entity) {
    kin_entity id;
    if (!layout_for(key) || key->field || key->store->hooked & KIN_HOOKED_DELETE || !kin_ffi_to_entity(entity, &id))
        return KIN_FFI_DECLINED;
    kin_status status = kin_remove(key->world->core, id, key->type);
    return status == KIN_OK || status == KIN_MISSING ? answer(status == KIN_OK) : KIN_FFI_DECLINED;
}

static bool is_link(const kin_ffi_key *key, int how) {
    return (key->store->kind == KIN_LINK && !(how & KIN_FFI_LIST)) ||
           (key->store->kind == KIN_LINKS && !(how & KIN_FFI_SINGLE));
}

/* Takes live entities only. Each call has its own answer for the others. */
int kin_ffi_link(kin_ffi_key *key, double entity, double target, int how) {
    const kin_layout *layout = layout_for(key);
    kin_entity from, to;
    if (!layout || key->store->hooked || !is_link(key, how) || !kin_ffi_to_entity(entity, &from) ||
        !kin_ffi_to_entity(target, &to) || !kin_layout_alive(layout, to))
        return KIN_FFI_DECLINED;
    kin_world *core = key->world->core;
    switch (how & KIN_FFI_UNLINK ? kin_link_remove(core, from, key->type, to, KIN_LINK_TIDY)
                                 : kin_link_add(core, from, key->type, to, 0)) {
    case KIN_OK: return KIN_FFI_OK;
    case KIN_EXISTS: return KIN_FFI_EXISTS;
    case KIN_MISSING: return KIN_FFI_MISSING;
    default: return KIN_FFI_DECLINED;
    }
}

int kin_ffi_related(kin_ffi_key *key, double entity, double target) {
    kin_entity from, to;
    if (!layout_for(key) || !is_link(key, 0) || !kin_ffi_to_entity(entity, &from) || !kin_ffi_to_entity(target, &to) ||
        !to)
        return KIN_FFI_DECLINED;
    return answer(kin_link_find(key->world->core, from, key->type, to, NULL));
}

/* Returns how many targets it wrote, or -1 in place of KIN_FFI_DECLINED. */
int kin_ffi_targets(kin_ffi_key *key, double entity, kin_ffi_ids *targets) {
    targets->calls++;
    const kin_layout *layout = layout_for(key);
    kin_entity id;
    if (!layout || !is_link(key, KIN_FFI_LIST) || !kin_ffi_to_entity(entity, &id)) return -1;
    const kin_block *block = find(layout, key, id);
    if (!block) return 0;
    const kin_list *list = *kin_block_list(block, kin_slot(id));
    if (list->count > KIN_FFI_MAX_TARGETS) return -1;
    int count = 0;
    for (uint32_t i = 0; i < list->end; i++)
        if (list->items[i]) targets->items[count++] = (double)(int64_t)list->items[i];
    return count;
}

/* Returns the entity, or 0 in place of KIN_FFI_DECLINED. */
double kin_ffi_spawn(kin_ffi_plan *plan, const double *arguments) {
    kin_value values[KIN_FFI_MAX_ARGUMENTS];
    kin_ffi_cell cells[KIN_FFI_MAX_ARGUMENTS];
    for (int i = 0; i < plan->count; i++) {
        kin_ffi_key *item = &plan->keys[i];
        if (!layout_for(item) || item->store->hooked || item->has_objects) return 0;
        values[i] = (kin_value){.type = item->type, .field = item->field};
        if (item->store->kind == KIN_TAG) continue;
        if (!kin_ffi_write_number((kin_scalar)item->column.scalar, *arguments++, &cells[i])) return 0;
        values[i].data = &cells[i];
        values[i].size = item->column.size;
    }
    kin_entity entity;
    if (kin_spawn(plan->keys[0].world->core, values, (size_t)plan->count, 0, &entity) != KIN_OK) return 0;
    return (double)(int64_t)entity;
}

/* ---- Looking things up, through the C API ---- */

/* NULL unless it is an open world that uses the overlay. */
static kin_lua_world *to_overlaid_world(lua_State *L, int index) {
    kin_lua_world *world = kin_lua_test_world(L, index);
    return world && world->core && kin_ffi_world_of(world)->anchor ? world : NULL;
}

static bool fill_key(kin_ffi_key *to, const kin_lua_handle *handle) {
    if (!handle->world->core) return false;
    *to = (kin_ffi_key){.world = handle->world,
                        .store = handle->store,
                        .type = handle->type,
                        .field = handle->field,
                        .ref_revision = handle->store->revision,
                        .column = {.column = KIN_BLOCK_HEADER, .scalar = KIN_ENTITY, .size = sizeof(kin_entity)}};
    return refresh(to);
}

/* The world's own handle, or that of a type's name; otherwise NULL. */
static const kin_lua_handle *to_handle(lua_State *L, kin_lua_world *world, int index) {
    if (lua_type(L, index) == LUA_TSTRING) {
        size_t length;
        const char *name = lua_tolstring(L, index, &length);
        kin_type type = world->core && strlen(name) == length ? kin_type_find(world->core, name) : 0;
        return type ? kin_lua_type_handle(L, world, type) : NULL;
    }
    const kin_lua_handle *handle = kin_lua_test_handle(L, index);
    return handle && handle->world == world ? handle : NULL;
}

/* is_overlaid(world): nil for what is no world. */
static int is_overlaid(lua_State *L) {
    lua_pushboolean(L, to_overlaid_world(L, 1) != NULL);
    return kin_lua_test_world(L, 1) != NULL;
}

static const char *form_of(const kin_lua_handle *handle, const kin_ffi_key *key) {
    if (handle->field)
        return key->column.scalar == KIN_ANY ? "object" : key->column.scalar == KIN_BOOL ? "other" : "number";
    switch (handle->kind) {
    case KIN_COMPONENT: return "ref";
    case KIN_OBJECT: return "object";
    case KIN_LINK: return "number";
    default: return "other";
    }
}

/*
 * new_key(world, T): nil for junk, and false for a handle that has no key. Otherwise the key, the form of its values
 * and the address of the epoch, and for a component its tag and layout.
 */
static int new_key(lua_State *L) {
    kin_lua_world *world = to_overlaid_world(L, 1);
    const kin_lua_handle *handle = world ? to_handle(L, world, 2) : NULL;
    if (!handle) return 0;
    kin_ffi_key *key = lua_newuserdatauv(L, sizeof *key, 0);
    if (!fill_key(key, handle)) {
        lua_pushboolean(L, false);
        return 1;
    }
    double address = kin_ffi_epoch_address(world), tag = kin_ffi_tag(handle);
    lua_pushstring(L, form_of(handle, key));
    lua_pushnumber(L, address);
    if (handle->field || handle->kind != KIN_COMPONENT) return 3;
    lua_pushnumber(L, tag);
    kin_ffi_push_layout(L, handle);
    return 5;
}

/* new_plan(world, ...): the plan for a spawner's handles and how many arguments it takes, or nothing. */
static int new_plan(lua_State *L) {
    kin_lua_world *world = to_overlaid_world(L, 1);
    int count = lua_gettop(L) - 1;
    if (!world || count < 1 || count > KIN_FFI_MAX_ARGUMENTS) return 0;
    kin_ffi_plan *to = lua_newuserdatauv(L, sizeof *to, 0);
    to->count = count;
    int arguments = 0;
    for (int i = 0; i < count; i++) {
        const kin_lua_handle *handle = to_handle(L, world, i + 2);
        if (!handle || !fill_key(&to->keys[i], handle)) return 0;
        if (!handle->field && handle->kind != KIN_TAG && handle->kind != KIN_LINK) return 0;
        arguments += handle->kind != KIN_TAG;
    }
    lua_pushinteger(L, arguments);
    return 2;
}

const luaL_Reg kin_ffi_call_functions[] = {
    {"is_overlaid", is_overlaid},
    {"new_key", new_key},
    {"new_plan", new_plan},
    {NULL, NULL},
};
