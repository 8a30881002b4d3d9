/* Declaring types from Lua, one at a time or in a transaction that can be undone. */
#include "methods/declarations.h"

#include "kin/prefab.h"
#include "kin/unstable/scripted.h"
#include "lua/arguments.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/handle_cache.h"
#include "lua/handles.h"
#include "lua/objects.h"
#include "lua/parse.h"
#include "lua/parse_nested.h"
#include "lua/ref_methods.h"
#include "lua/scratch.h"
#include "lua/vault.h"
#include "lua/world_box.h"
#include "lua/world_object.h"
#include "methods/hooks.h"
#include "methods/visibility_methods.h"
#include "methods/world_methods.h"

/* The stack layout of `declare`. For a type with no fields, FIELDS holds a prefab's values or nil. */
enum {
    NAME = 2,
    FIELDS,
    OPTIONS,
    DEFAULTS,
    FUNCTIONS
};

#define COMMON_KEYS                                                                                                    \
    "guid", "version", "migrate", "save", "encode", "decode", "on_add", "on_delete", "copy_to", "on_load",             \
        "on_unload", "before_destroy"
#define LINK_KEYS                                                                                                      \
    COMMON_KEYS, "inverse", "on_target_destroyed", "owns", "acyclic", "clone", "max", "replace", "can_add", "fields",  \
        "defaults"

static const char *const *option_keys(kin_kind kind, bool is_prefab) {
    static const char *const of_values[] = {COMMON_KEYS, "defaults", NULL};
    static const char *const of_components[] = {COMMON_KEYS, "defaults", "label", "methods", NULL};
    static const char *const of_tags[] = {COMMON_KEYS, "hides", NULL};
    static const char *const of_prefabs[] = {COMMON_KEYS, "hides", "extends", NULL};
    static const char *const of_links[] = {LINK_KEYS, "ordered", NULL};
    if (kind == KIN_COMPONENT) return of_components;
    if (kind == KIN_TAG) return is_prefab ? of_prefabs : of_tags;
    return kin_kind_has(kind, KIN_HAS_TARGETS) ? of_links : of_values;
}

/* The next two functions leave the option on the stack, which keeps the returned text alive. */
static const char *push_guid(lua_State *L) {
    return kin_lua_push_option(L, OPTIONS, "guid", LUA_TNONE) ? kin_lua_check_name(L, -1, "option 'guid'") : NULL;
}

static const char *push_inverse(lua_State *L, kin_lua_world *world) {
    if (!kin_lua_push_option(L, OPTIONS, "inverse", LUA_TNONE)) return NULL;
    if (kin_lua_test_handle(L, -1)) return kin_lua_check_type(L, world, lua_gettop(L), KIN_LUA_LINK_KINDS)->name;
    return kin_lua_check_name(L, -1, "option 'inverse'");
}

static kin_link_rules read_rules(lua_State *L, kin_lua_world *world) {
    /* The names are in the order of their enums, whose value 0 is the default and has no name. */
    static const char *const target_rules[] = {"keep", "unlink", "destroy", NULL};
    static const char *const clone_rules[] = {"share", "drop", "deep", NULL};
    kin_link_rules rules = {.inverse = push_inverse(L, world)};
    rules.on_target_destroyed =
        (kin_target_rule)(kin_lua_choice_option(L, OPTIONS, "on_target_destroyed", target_rules, -1) + 1);
    rules.clone = (kin_clone_rule)(kin_lua_choice_option(L, OPTIONS, "clone", clone_rules, -1) + 1);
    rules.owns = kin_lua_boolean_option(L, OPTIONS, "owns", false);
    rules.acyclic = kin_lua_boolean_option(L, OPTIONS, "acyclic", false);
    rules.ordered = kin_lua_boolean_option(L, OPTIONS, "ordered", false);
    rules.no_replace = !kin_lua_boolean_option(L, OPTIONS, "replace", true);
    rules.max = (uint32_t)kin_lua_integer_option(L, OPTIONS, "max", 1, UINT32_MAX, 0);
    return rules;
}

/*
 * Stores the value at `index` as the table of Lua functions (hooks, migrate, encode and decode) of the type being
 * declared, and drops the entry cached under its id, `type`. It allocates only if the type's name is new.
 */
static void install_functions(lua_State *L, kin_lua_world *world, int index, kin_type type) {
    kin_lua_push_slot(L, world, KIN_VAULT_DECLARED);
    lua_pushvalue(L, NAME);
    lua_pushvalue(L, index);
    lua_rawset(L, -3);
    lua_pop(L, 1);
    kin_lua_push_item(L, world, KIN_VAULT_OPTIONS, (int)type);
    bool cached = lua_istable(L, -1);
    lua_pop(L, 1);
    if (!cached) return;
    lua_pushnil(L);
    kin_lua_pop_into_item(L, world, KIN_VAULT_OPTIONS, (int)type);
}

/*
 * Pushes the current table of Lua functions of the type being declared, or false, and returns its stack index. In a
 * transaction, the type's first declaration also saves that value in KIN_VAULT_UNDO.
 */
static int push_former_functions(lua_State *L, kin_lua_world *world) {
    kin_lua_push_slot(L, world, KIN_VAULT_DECLARED);
    lua_pushvalue(L, NAME);
    if (lua_rawget(L, -2) == LUA_TNIL) lua_pushboolean(L, false);
    int former = lua_gettop(L);
    if (!world->declaring) return former;
    kin_lua_push_slot(L, world, KIN_VAULT_UNDO);
    lua_pushvalue(L, NAME);
    if (lua_rawget(L, -2) == LUA_TNIL) {
        lua_pushvalue(L, NAME);
        lua_pushvalue(L, former);
        lua_rawset(L, -4);
    }
    lua_settop(L, former);
    return former;
}

static kin_type submit(lua_State *L, kin_lua_world *world, const kin_type_desc *desc) {
    kin_type existing = kin_type_find(kin_lua_core(L, world), desc->name), type = 0;
    int former = push_former_functions(L, world);
    install_functions(L, world, FUNCTIONS, existing);

    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, world, &frame);
    kin_status status = kin_scripted_declare(core, desc, &type);
    if (existing) {
        world->revision++;
        kin_lua_forget_fields(world, existing);
    }
    if (!type) install_functions(L, world, former, existing);
    lua_pushnil(world->vault);
    lua_replace(world->vault, KIN_VAULT_LASTING);
    kin_lua_finish(&frame, status, existing, 0);
    return type;
}

static kin_prefab_desc read_prefab(kin_lua_scratch *scratch, const char *name) {
    lua_State *L = scratch->L;
    kin_prefab_desc prefab = {0};
    if (kin_lua_push_option(L, OPTIONS, "extends", LUA_TNONE))
        prefab.extends = kin_lua_check_type(L, scratch->world, lua_gettop(L), KIN_LUA_ANY_KIND)->type;
    lua_pop(L, 1);
    kin_lua_values values = {0};
    kin_lua_add_nested_values(scratch, &values, FIELDS, name);
    prefab.values = values.items;
    prefab.value_count = values.count;
    return prefab;
}

static int declare(lua_State *L, kin_kind kind, bool is_prefab) {
    kin_lua_world *world = kin_lua_self(L);
    bool has_fields = kin_kind_has(kind, KIN_HAS_FIELDS);
    lua_settop(L, has_fields || is_prefab ? OPTIONS : OPTIONS - 1);
    if (!has_fields && !is_prefab) {
        lua_pushnil(L);
        lua_insert(L, FIELDS);
    }
    luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
    kin_type_desc desc = {.name = kin_lua_check_name(L, NAME, "a type's name"), .kind = kind};
    kin_lua_check_options(L, OPTIONS, option_keys(kind, is_prefab));
    bool is_link = kin_kind_has(kind, KIN_HAS_TARGETS);
    if (is_link) {
        has_fields = kin_lua_push_option(L, OPTIONS, "fields", LUA_TTABLE);
        lua_replace(L, FIELDS);
    }
    if (kin_lua_push_option(L, OPTIONS, "defaults", has_fields ? LUA_TTABLE : LUA_TNONE) && is_link && !has_fields)
        kin_lua_error(L, "%s has `defaults` but no `fields`; give both on the side that declares the fields",
                      desc.name);
    kin_lua_read_hooks(L, world, OPTIONS, &desc);
    desc.guid = push_guid(L);
    desc.version = (uint32_t)kin_lua_integer_option(L, OPTIONS, "version", 0, UINT32_MAX, 0);
    desc.transient = !kin_lua_boolean_option(L, OPTIONS, "save", true);
    desc.keep_lost_values = world->declaring;
    if (is_link) desc.rules = read_rules(L, world);

    kin_lua_push_option(L, OPTIONS, "methods", LUA_TTABLE);
    int methods = lua_gettop(L);

    kin_lua_scratch scratch;
    kin_lua_scratch_open(L, world, &scratch);
    if (has_fields) desc.fields = kin_lua_to_fields(&scratch, FIELDS, DEFAULTS, desc.name, &desc.field_count);
    kin_lua_read_visibility_options(&scratch, OPTIONS, &desc);
    if (kind == KIN_OBJECT) desc.default_object = kin_lua_lend(&scratch, DEFAULTS);
    kin_prefab_desc prefab = is_prefab ? read_prefab(&scratch, desc.name) : (kin_prefab_desc){0};
    if (is_prefab) desc.prefab = &prefab;
    kin_lua_check_methods(L, methods, &desc);
    KIN_LUA_EACH_PART(world, part) {
        if (part->declaring) part->declaring(L, world, desc.name);
        lua_settop(L, scratch.slot);
    }
    const kin_lua_handle *type = kin_lua_type_handle(L, world, submit(L, world, &desc));
    if (has_fields && kin_lua_fields_are_ordered(L, FIELDS))
        kin_lua_check_field_order(L, desc.name, desc.fields, desc.field_count, &kin_lua_type_info(L, type)->record);
    if (kind == KIN_COMPONENT) kin_lua_set_methods(L, world, type->type, methods);
    kin_lua_push_handle(L, type);
    return 1;
}

#define DECLARER(name, kind)                                                                                           \
    static int name(lua_State *L) {                                                                                    \
        return declare(L, kind, false);                                                                                \
    }

DECLARER(world_component, KIN_COMPONENT)
DECLARER(world_tag, KIN_TAG)
DECLARER(world_object, KIN_OBJECT)
DECLARER(world_buffer, KIN_BUFFER)
DECLARER(world_link, KIN_LINK)
DECLARER(world_links, KIN_LINKS)

static int world_prefab(lua_State *L) {
    return declare(L, KIN_TAG, true);
}

void kin_lua_declare_begin(lua_State *L, kin_lua_world *world) {
    kin_status status = kin_declare_begin(kin_lua_core(L, world));
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
    world->declaring = true;
}

/* Restores the functions that the types had before the transaction. It adds no keys, so it does not allocate. */
static void restore_functions(kin_lua_world *world) {
    lua_State *vault = world->vault;
    for (lua_pushnil(vault); lua_next(vault, KIN_VAULT_UNDO);) {
        lua_pushvalue(vault, -2);
        if (lua_rawget(vault, KIN_VAULT_DECLARED) != LUA_TNIL) {
            lua_pushvalue(vault, -3);
            lua_pushvalue(vault, -3);
            lua_rawset(vault, KIN_VAULT_DECLARED);
        }
        lua_pop(vault, 2);
    }
    kin_lua_empty_slot(world, KIN_VAULT_OPTIONS);
    kin_lua_cache_clear(world);
}

static void end_transaction(kin_lua_world *world, bool undone) {
    if (undone) restore_functions(world);
    if (undone) kin_lua_restore_methods(world);
    kin_lua_empty_slot(world, KIN_VAULT_UNDO);
    world->revision++;
    kin_lua_forget_fields(world, 0);
}

kin_status kin_lua_declare_commit(kin_lua_world *world) {
    world->declaring = false;
    kin_status status = kin_declare_commit(world->core);
    end_transaction(world, status != KIN_OK && status != KIN_ERR_HOOK);
    return status;
}

void kin_lua_declare_abort(kin_lua_world *world) {
    if (!world->core || !world->declaring) return;
    world->declaring = false;
    kin_declare_abort(world->core);
    end_transaction(world, true);
}

const luaL_Reg kin_lua_declare_methods[] = {
    {"component", world_component}, {"tag", world_tag},     {"object", world_object}, {"buffer", world_buffer},
    {"link", world_link},           {"links", world_links}, {"prefab", world_prefab}, {NULL, NULL}};
