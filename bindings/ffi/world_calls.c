/* Versions of the world's most frequent methods that a LuaJIT trace can call through the FFI. */
#include "ffi/ffi.h"
#include "ffi/numbers.h"
#include "kin/link.h"
#include "kin/resources.h"
#include "kin/unstable/field_search.h"
#include "kin/unstable/unhooked.h"
#include "lua/handles.h"
#include "lua/values.h"
#include "lua/world_object.h"

#include <string.h>

/* The types and fields that one world:spawner function sets. Each but a tag takes one argument of that function. */
struct kin_ffi_plan {
    int count;
    const kin_lua_handle *handles[KIN_FFI_MAX_ARGUMENTS];
    kin_ffi_key keys[KIN_FFI_MAX_ARGUMENTS];
};

static int answer(bool yes) {
    return yes ? KIN_FFI_TRUE : KIN_FFI_FALSE;
}

/*
 * Converts `number` to `*id` and returns the key's core world. Returns NULL if the number cannot be an entity id, or if
 * kin_ffi_core_for refuses the key.
 */
static inline kin_world *core_and_id(const kin_ffi_key *key, double number, kin_entity *id) {
    return kin_ffi_to_entity(number, id) ? kin_ffi_core_for(key) : NULL;
}

/* Adding a type runs Lua if it has an on_add hook, and may do so if it is a prefab or has an object as a default. */
static bool can_add_without_lua(const kin_ffi_key *key) {
    return !(kin_ffi_store_of(key)->hooked & (KIN_HOOKED_ADD | KIN_HOOKED_PREFAB)) && !key->has_objects;
}

int kin_ffi_destroy(kin_ffi_key *key, double entity) {
    kin_entity id;
    kin_world *core = core_and_id(key, entity, &id);
    if (!core) return KIN_FFI_DECLINED;
    kin_status status = kin_destroy_unless_hooked(core, id);
    return status == KIN_OK || status == KIN_ERR_DEAD ? answer(status == KIN_OK) : KIN_FFI_DECLINED;
}

/* Returns the key of the resource's value in the world's table of objects, or 0 to leave the call to the binding. */
double kin_ffi_resource(kin_ffi_key *key, const char *name, int length) {
    const kin_world *core = key->world->core;
    const kin_resource *found = core && strlen(name) == (size_t)length ? kin_resource_find(core, name) : NULL;
    return found ? (uint32_t)found->object : 0;
}

static int done(kin_status status) {
    return status == KIN_OK || status == KIN_EXISTS ? KIN_FFI_OK : KIN_FFI_DECLINED;
}

/* Sets a field of a component that the entity may lack. */
static int set_field(const kin_ffi_key *key, double entity, const void *cell) {
    kin_entity id;
    kin_world *core = core_and_id(key, entity, &id);
    if (!core || !can_add_without_lua(key)) return KIN_FFI_DECLINED;
    return done(kin_set_field(core, id, (kin_field)key->field, cell, kin_lua_scalar_size((kin_scalar)key->form)));
}

int kin_ffi_set_number(kin_ffi_key *key, double entity, double value) {
    if (!key->field) return kin_ffi_link(key, entity, value, KIN_FFI_SINGLE) ? KIN_FFI_OK : KIN_FFI_DECLINED;
    kin_ffi_cell cell;
    if (!kin_ffi_write_number((kin_scalar)key->form, value, &cell)) return KIN_FFI_DECLINED;
    return set_field(key, entity, &cell);
}

int kin_ffi_add(kin_ffi_key *key, double entity) {
    kin_entity id;
    kin_world *core = core_and_id(key, entity, &id);
    if (!core || !can_add_without_lua(key)) return KIN_FFI_DECLINED;
    uint32_t kind = kin_ffi_store_of(key)->kind;
    if (kind == KIN_OBJECT || kind == KIN_LINK || (kind == KIN_BUFFER && key->field)) return KIN_FFI_DECLINED;
    return done(kin_add(core, id, (kin_type)key->type));
}

int kin_ffi_remove(kin_ffi_key *key, double entity) {
    kin_entity id;
    kin_world *core = core_and_id(key, entity, &id);
    if (!core || key->field || kin_ffi_store_of(key)->hooked & KIN_HOOKED_DELETE) return KIN_FFI_DECLINED;
    kin_status status = kin_remove(core, id, (kin_type)key->type);
    return status == KIN_OK || status == KIN_MISSING ? answer(status == KIN_OK) : KIN_FFI_DECLINED;
}

static bool is_link(const kin_ffi_key *key, int how) {
    uint32_t kind = kin_ffi_store_of(key)->kind;
    return (kind == KIN_LINK && !(how & KIN_FFI_LIST)) || (kind == KIN_LINKS && !(how & KIN_FFI_SINGLE));
}

/* Declines for a dead entity or target, since each Lua method treats those in its own way. */
int kin_ffi_link(kin_ffi_key *key, double entity, double target, int how) {
    kin_entity from, to;
    kin_world *core = core_and_id(key, entity, &from);
    if (!core || kin_ffi_store_of(key)->hooked || key->has_objects || !is_link(key, how) ||
        !kin_ffi_to_entity(target, &to) || !kin_layout_alive(kin_layout_of(core), to))
        return KIN_FFI_DECLINED;
    kin_type type = (kin_type)key->type;
    switch (how & KIN_FFI_UNLINK ? kin_link_remove(core, from, type, to, KIN_LINK_TIDY)
                                 : kin_link_add(core, from, type, to, 0)) {
    case KIN_OK: return KIN_FFI_OK;
    case KIN_EXISTS: return KIN_FFI_EXISTS;
    case KIN_MISSING: return KIN_FFI_MISSING;
    default: return KIN_FFI_DECLINED;
    }
}

int kin_ffi_related(kin_ffi_key *key, double entity, double target) {
    kin_entity from, to;
    const kin_world *core = core_and_id(key, entity, &from);
    if (!core || !is_link(key, 0) || !kin_ffi_to_entity(target, &to) || !to) return KIN_FFI_DECLINED;
    return answer(kin_link_find(core, from, (kin_type)key->type, to, NULL));
}

/*
 * Returns the number of the entity's targets, or -1 to decline. If that number equals `room`, the targets are also
 * copied into the staged table (staged.c). So Lua calls this once to count, and again with a table of that size.
 */
int kin_ffi_targets(kin_ffi_key *key, double entity, int room) {
    kin_entity id;
    const kin_world *core = core_and_id(key, entity, &id);
    if (!core || !is_link(key, 0)) return -1;
    if (!kin_layout_alive(kin_layout_of(core), id)) return 0;
    const kin_block *block = kin_store_find(kin_ffi_store_of(key), kin_slot(id));
    if (!block) return 0;
    const kin_list *list = key->form == KIN_FFI_LINK ? NULL : *kin_block_list(block, kin_slot(id));
    const int count = list ? (int)list->count : 1;
    if (count == 0 || count != room) return count;
    const kin_entity *items = list ? list->items : kin_block_target(block, kin_slot(id));
    return kin_ffi_fill_staged(key->world, items, list ? list->end : 1) ? count : -1;
}

static double find(const kin_ffi_key *key, const void *value) {
    kin_world *core = kin_ffi_core_for(key);
    if (!core || !kin_column_is_searchable(&kin_layout_of(core)->columns[key->field])) return -1;
    return (double)(int64_t)kin_field_search(core, (kin_field)key->field, value, 0, false);
}

double kin_ffi_find_text(kin_ffi_key *key, const char *bytes, int length) {
    if (key->form == KIN_STRING) return find(key, &(kin_text){bytes, (size_t)length});
    const kin_world *core = kin_ffi_core_for(key);
    const kin_enum *enumeration = core ? kin_layout_of(core)->columns[key->field].enumeration : NULL;
    const int position = enumeration ? kin_enum_position(enumeration, bytes, (size_t)length) : -1;
    return position < 0 ? -1 : find(key, &(uint8_t){(uint8_t)position});
}

double kin_ffi_find_number(kin_ffi_key *key, double value) {
    kin_ffi_cell cell;
    return key->form <= KIN_ENTITY && kin_ffi_write_number((kin_scalar)key->form, value, &cell) ? find(key, &cell) : -1;
}

/* Returns the new entity, or 0 to decline. */
double kin_ffi_spawn(kin_ffi_plan *plan, const double *arguments) {
    kin_value values[KIN_FFI_MAX_ARGUMENTS];
    kin_ffi_cell cells[KIN_FFI_MAX_ARGUMENTS];
    for (int i = 0; i < plan->count; i++) {
        kin_ffi_key *key = &plan->keys[i];
        if (!kin_ffi_core_for(key) && !(kin_ffi_fill_key(key, key->world, plan->handles[i]) && kin_ffi_core_for(key)))
            return 0;
        if (kin_ffi_store_of(key)->hooked & ~(uint32_t)KIN_HOOKED_PREFAB || key->has_objects) return 0;
        values[i] = (kin_value){.type = (kin_type)key->type, .field = (kin_field)key->field};
        if (key->form == KIN_FFI_TAG) continue;
        kin_scalar scalar = key->form == KIN_FFI_LINK ? KIN_ENTITY : (kin_scalar)key->form;
        if (!kin_ffi_write_number(scalar, *arguments++, &cells[i])) return 0;
        values[i].data = &cells[i];
        values[i].size = kin_lua_scalar_size(scalar);
    }
    kin_entity entity;
    if (kin_spawn_unless_hooked(plan->keys[0].world->core, values, (size_t)plan->count, &entity) != KIN_OK) return 0;
    return (double)(int64_t)entity;
}

/*
 * new_plan(world, ...): takes the arguments of world:spawner. Returns a kin_ffi_plan and the number of arguments that
 * the spawner takes, or nothing if the overlay cannot handle those types and fields.
 */
static int new_plan(lua_State *L) {
    kin_lua_world *world = kin_ffi_to_world(L, 1);
    int count = lua_gettop(L) - 1;
    if (!world || count < 1 || count > KIN_FFI_MAX_ARGUMENTS) return 0;
    kin_ffi_plan *to = lua_newuserdatauv(L, sizeof *to, 0);
    to->count = count;
    int arguments = 0;
    for (int i = 0; i < count; i++) {
        const kin_lua_handle *handle = to->handles[i] = kin_ffi_to_handle(L, world, i + 2);
        if (!handle || !kin_ffi_fill_key(&to->keys[i], world, handle)) return 0;
        int form = to->keys[i].form;
        if (form > KIN_ENTITY && form != KIN_FFI_TAG && form != KIN_FFI_LINK) return 0;
        arguments += form != KIN_FFI_TAG;
    }
    lua_pushinteger(L, arguments);
    return 2;
}

const luaL_Reg kin_ffi_call_functions[] = {{"new_plan", new_plan}, {NULL, NULL}};
