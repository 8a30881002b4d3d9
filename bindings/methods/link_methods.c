/* A world's methods on links. */
#include "kin/link_fields.h"
#include "lua/access.h"
#include "lua/arguments.h"
#include "lua/cached_access.h"
#include "lua/edge_refs.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/handles.h"
#include "lua/parse_links.h"
#include "lua/push.h"
#include "lua/refs.h"
#include "lua/values.h"
#include "lua/world_box.h"
#include "lua/world_object.h"
#include "methods/world_methods.h"

/* The checked arguments of a method that is called with (entity, link type, target). */
typedef struct link {
    kin_lua_world *world;
    kin_entity entity;
    const kin_lua_handle *type;
    kin_entity target;
} link;

static inline link check_holder(lua_State *L, unsigned kinds) {
    link self = {.world = kin_lua_self(L)};
    self.entity = kin_lua_check_entity(L, 2);
    self.type = kin_lua_type_at(L, self.world, 3, kinds);
    return self;
}

static inline kin_entity check_target(lua_State *L, link self) {
    kin_entity target;
    if (!kin_lua_to_entity(L, 4, &target)) kin_lua_bad_value(L, 4, self.type->name, NULL, KIN_ENTITY, self.entity);
    return target;
}

static inline link check_link(lua_State *L, unsigned kinds) {
    link self = check_holder(L, kinds);
    self.target = check_target(L, self);
    return self;
}

static inline kin_status change_link(lua_State *L, link self, bool adding, unsigned flags) {
    kin_type type = self.type->type;
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, self.world, &frame);
    kin_status status = adding ? kin_link_add(core, self.entity, type, self.target, flags)
                               : kin_link_remove(core, self.entity, type, self.target, flags | KIN_LINK_TIDY);
    kin_lua_finish_lenient(&frame, status == KIN_ERR_REFUSED ? KIN_OK : status, type, self.entity);
    return status;
}

enum {
    RELATE_VALUES = 5, /* the stack index of relate's `values` */
    FEW_FIELDS = 8
};

static bool relate_with(lua_State *L, link self, const kin_value *values, size_t count) {
    bool is_new;
    kin_lua_frame frame;
    if (kin_entity_status(kin_lua_core(L, self.world), self.target) == KIN_ERR_DEAD) return false;
    kin_world *core = kin_lua_enter(L, self.world, &frame);
    kin_status status = kin_link_relate(core, self.entity, self.type->type, self.target, values, count, &is_new);
    kin_lua_finish_lenient(&frame, status == KIN_ERR_REFUSED ? KIN_OK : status, self.type->type, self.entity);
    return is_new;
}

/* Reads relate's table if it has only a few plain fields whose names are cached. Returns their number, or SIZE_MAX. */
static size_t read_plain_fields(lua_State *L, link self, kin_value *values, kin_lua_plain *cells) {
    const kin_link_pool *pool = self.type->store->pool;
    if (!pool || !lua_istable(L, RELATE_VALUES) || lua_getmetatable(L, RELATE_VALUES)) return SIZE_MAX;
    size_t count = 0;
    for (lua_pushnil(L); lua_next(L, RELATE_VALUES); lua_pop(L, 1), count++) {
        kin_lua_cached *entry = kin_lua_cache_entry(L, self.world, -2, pool->type);
        if (count == FEW_FIELDS || !kin_lua_is_plain_entry(entry) ||
            !kin_lua_to_plain(L, -1, entry->scalar, &cells[count]))
            return SIZE_MAX;
        values[count] = (kin_value){.field = entry->handle->field, .data = &cells[count], .size = entry->stride};
    }
    return count;
}

static bool relate_with_fields(lua_State *L, link self) {
    kin_value few[FEW_FIELDS];
    kin_lua_plain cells[FEW_FIELDS];
    kin_link_prefetch(self.world->core, self.type->store, self.target);
    size_t count = read_plain_fields(L, self, few, cells);
    if (count != SIZE_MAX) return relate_with(L, self, few, count);

    if (self.world->declaring) kin_lua_raise(L, self.world, KIN_ERR_SEALED, self.type->type, self.entity);
    lua_settop(L, RELATE_VALUES);
    kin_lua_scratch scratch;
    kin_lua_values values = {0};
    kin_lua_scratch_open(L, self.world, &scratch);
    scratch.entity = self.entity;
    kin_lua_add_link_fields(&scratch, &values, self.type, RELATE_VALUES);
    for (size_t i = 0; i < values.count; i++) {
        kin_lua_cache_field(L, self.world, values.items[i].field);
        kin_lua_check_revision(L, self.world, scratch.revision);
    }
    return relate_with(L, self, values.items, values.count);
}

static int world_relate(lua_State *L) {
    link self = check_link(L, KIN_LUA_LINK_KINDS);
    bool has_values = lua_toboolean(L, RELATE_VALUES);
    kin_lua_core(L, self.world);
    if (has_values && kin_lua_link_record(self.type)) {
        lua_pushboolean(L, relate_with_fields(L, self));
        return 1;
    }
    bool target_is_dead = kin_entity_status(self.world->core, self.target) == KIN_ERR_DEAD;
    lua_pushboolean(L, !target_is_dead && change_link(L, self, true, 0) == KIN_OK);
    if (has_values) kin_lua_warn_of_ignored_fields(L, self.type, RELATE_VALUES);
    return 1;
}

static int world_unrelate(lua_State *L) {
    lua_pushboolean(L, change_link(L, check_link(L, KIN_LUA_LINK_KINDS), false, 0) == KIN_OK);
    return 1;
}

static int world_related(lua_State *L) {
    link self = check_holder(L, KIN_LUA_LINK_KINDS);
    kin_lua_check_permit(L, self.type, self.entity, KIN_READ);
    /* A job may ask about the target 0, which nothing is related to. */
    self.target = self.world->guest ? kin_lua_check_entity(L, 4) : check_target(L, self);
    lua_pushboolean(L, kin_link_find(self.world->core, self.entity, self.type->type, self.target, NULL));
    return 1;
}

void kin_lua_push_status(lua_State *L, kin_status status) {
    switch (status) {
    case KIN_OK: lua_pushliteral(L, "ok"); break;
    case KIN_EXISTS: lua_pushliteral(L, "already_exists"); break;
    case KIN_MISSING: lua_pushliteral(L, "not_exists"); break;
    case KIN_ERR_REFUSED: lua_pushliteral(L, "refused"); break;
    case KIN_ERR_NOT_LOADED:
    case KIN_ERR_TARGET_NOT_LOADED: lua_pushliteral(L, "not_loaded"); break;
    default: lua_pushliteral(L, "not_actual"); break;
    }
}

static inline int try_change(lua_State *L, kin_kind kind, bool adding) {
    link self = check_link(L, 1U << kind);
    int cyclic = lua_type(L, 5);
    if (cyclic > LUA_TBOOLEAN) kin_lua_expected(L, 5, "a boolean for `cyclic`");
    kin_lua_push_status(
        L, change_link(L, self, adding, cyclic == LUA_TBOOLEAN && lua_toboolean(L, 5) ? 0 : KIN_LINK_QUIET));
    return 1;
}

static int world_try_add_link(lua_State *L) {
    return try_change(L, KIN_LINK, true);
}

static int world_try_delete_link(lua_State *L) {
    return try_change(L, KIN_LINK, false);
}

static int world_try_add_item(lua_State *L) {
    return try_change(L, KIN_LINKS, true);
}

static int world_try_delete_item(lua_State *L) {
    return try_change(L, KIN_LINKS, false);
}

static int world_deep_destroy(lua_State *L) {
    link self = check_holder(L, KIN_LUA_LINK_KINDS);
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, self.world, &frame);
    kin_lua_finish_lenient(&frame, kin_deep_destroy(core, self.entity, self.type->type), self.type->type, self.entity);
    return 0;
}

static int world_targets(lua_State *L) {
    link self = check_holder(L, KIN_LUA_LINK_KINDS);
    kin_lua_check_permit(L, self.type, self.entity, KIN_READ);
    kin_lua_push_targets(L, self.type, self.entity);
    return 1;
}

static int return_found_entities(lua_State *L, kin_status (*find)(kin_world *, kin_entity, kin_type, kin_entities *)) {
    link self = check_holder(L, KIN_LUA_LINK_KINDS);
    lua_newtable(L);
    kin_entities *found = &kin_lua_box_of(self.world)->found;
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, self.world, &frame);
    kin_status status = find(core, self.entity, self.type->type, found);
    if (kin_lua_finish_lenient(&frame, status, self.type->type, self.entity) == KIN_OK)
        kin_lua_fill_entities(L, found->ids, found->count);
    kin_entities_free(core, found);
    *found = (kin_entities){0};
    return 1;
}

static int world_sources(lua_State *L) {
    return return_found_entities(L, kin_link_sources);
}

static int world_walk(lua_State *L) {
    return return_found_entities(L, kin_link_walk);
}

const luaL_Reg kin_lua_link_reading_methods[] = {{"related", world_related},
                                                 {"targets", world_targets},
                                                 {"edge", kin_lua_world_edge},
                                                 {"edges", kin_lua_world_edges},
                                                 {NULL, NULL}};

const luaL_Reg kin_lua_link_methods[] = {{"relate", world_relate},
                                         {"unrelate", world_unrelate},
                                         {"try_add_link", world_try_add_link},
                                         {"try_delete_link", world_try_delete_link},
                                         {"try_add_item", world_try_add_item},
                                         {"try_delete_item", world_try_delete_item},
                                         {"deep_destroy", world_deep_destroy},
                                         {"sources", world_sources},
                                         {"walk", world_walk},
                                         {NULL, NULL}};
