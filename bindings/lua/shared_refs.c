/*
 * Making a ref costs an allocation now and a sweep later, and programs ask for the same ones frame after frame. A ref
 * that nothing re-aims never changes, so a world keeps those that it has made, up to a limit, and hands them out again.
 * It keeps them strongly, since a generational collector would empty a weak table before the next frame.
 */
#include "lua/refs.h"
#include "lua/vault.h"
#include "lua/world_box.h"
#include "lua/world_object.h"

enum {
    MAX_KEPT = 1 << 16,
    MAX_TURNED_AWAY = 16 * MAX_KEPT, /* then it starts afresh, since those that it has may be out of use */
    KEPT_POSITIONS = 16              /* of each buffer */
};

/* The vault's table holds a table for each group of refs, in which each has its item. */
typedef struct address {
    int group;
    int item;
} address;

static inline address address_of(const kin_lua_ref *ref, bool is_record) {
    uint32_t slot = kin_slot(ref->entity);
    return (address){(int)(4 * ref->type->type + 2 * is_record + ref->read_only),
                     (int)(is_record ? slot * KEPT_POSITIONS + ref->position : slot) + 1};
}

/* Only a buffer's record remembers what came before an assignment. */
static inline bool can_stand_for(const kin_lua_ref *found, const kin_lua_ref *model, bool is_record) {
    if (found->entity != model->entity || found->era != model->era) return false;
    return found->stamp == model->stamp || (!is_record && kin_lua_is_fresh(found));
}

static bool has_room(kin_lua_box *box) {
    if (box->shared_refs < MAX_KEPT) return true;
    if (++box->shared_refs < MAX_KEPT + MAX_TURNED_AWAY) return false;
    kin_lua_empty_slot(&box->world, KIN_VAULT_SHARED_REFS);
    box->shared_refs = 0;
    return true;
}

/* Keeps the ref on top, and leaves it there. */
static void keep(lua_State *L, const kin_lua_world *world, address at) {
    kin_lua_push_item(L, world, KIN_VAULT_SHARED_REFS, at.group);
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
        lua_newtable(L);
        lua_pushvalue(L, -1);
        kin_lua_pop_into_item(L, world, KIN_VAULT_SHARED_REFS, at.group);
    }
    lua_pushvalue(L, -2);
    lua_rawseti(L, -2, at.item);
    lua_pop(L, 1);
}

/* `replaces` tells that an outdated one has its place. */
static void push_new(lua_State *L, const kin_lua_ref *model, bool is_view, address at, bool replaces) {
    kin_lua_box *box = kin_lua_box_of(model->type->world);
    kin_lua_push_new_ref(L, model, is_view);
    /* Such a ref would keep the objects of overwritten records alive for good. */
    if (!is_view && model->type->kind == KIN_BUFFER && kin_lua_has_objects(model->type)) return;
    if (!replaces && !has_room(box)) return;
    box->shared_refs += !replaces;
    keep(L, &box->world, at);
}

void kin_lua_push_shared_ref(lua_State *L, const kin_lua_ref *model, bool is_view) {
    lua_State *vault = model->type->world->vault;
    bool is_record = !is_view && model->type->kind == KIN_BUFFER;
    if (model->position >= KEPT_POSITIONS) {
        kin_lua_push_new_ref(L, model, is_view);
        return;
    }
    address at = address_of(model, is_record);
    const kin_lua_ref *found = NULL;
    if (lua_rawgeti(vault, KIN_VAULT_SHARED_REFS, at.group) == LUA_TTABLE) {
        (lua_rawgeti)(vault, -1, at.item);
        found = lua_touserdata(vault, -1);
    }
    bool serves = found && can_stand_for(found, model, is_record);
    if (serves) lua_xmove(vault, L, 1);
    lua_settop(vault, KIN_VAULT_TOP);
    if (!serves) push_new(L, model, is_view, at, found != NULL);
}
