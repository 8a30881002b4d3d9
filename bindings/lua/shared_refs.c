/*
 * A world's cache of refs and views. Each new ref has to be allocated and collected, and programs ask for the same ones
 * in every frame. A ref never changes unless a walk reuses it, so a world keeps the refs that it has made, up to a
 * limit, and returns them again. The cache is strong, since a generational collector would empty a weak table before
 * the next frame.
 */
#include "lua/refs.h"
#include "lua/vault.h"
#include "lua/world_box.h"
#include "lua/world_object.h"

enum {
    MAX_KEPT = 1 << 16,
    MAX_MISSES_WHEN_FULL = 16 * MAX_KEPT, /* a full cache may be stale, so this many misses empty it */
    MIN_ADDED_BEFORE_PRUNING = 256,
    KEPT_POSITIONS = 16 /* only a buffer's first records are cached */
};

/* A ref's position in the cache, which is KIN_VAULT_SHARED_REFS[group][item]. */
typedef struct address {
    int group;
    int item;
} address;

static inline address address_of(const kin_lua_ref *ref, bool is_record) {
    uint32_t slot = kin_slot(ref->entity);
    return (address){(int)(4 * ref->type->type + 2 * is_record + ref->read_only),
                     (int)(is_record ? slot * KEPT_POSITIONS + ref->position : slot) + 1};
}

/*
 * Tells whether the cached ref `found` can be returned in place of `model`. The stamps must be equal only for a ref to
 * a buffer's record, whose stamp selects the overwritten value that it reads (overwritten.h).
 */
static inline bool is_equivalent(const kin_lua_ref *found, const kin_lua_ref *model, bool is_record) {
    if (found->entity != model->entity || found->era != model->era) return false;
    return found->stamp == model->stamp || (!is_record && kin_lua_ref_is_current(found));
}

/* Removes the key on top from the table at `table`, and leaves the key for lua_next. */
static void remove_key(lua_State *vault, int table) {
    lua_pushvalue(vault, -1);
    lua_pushnil(vault);
    lua_rawset(vault, table);
}

/* Drops the refs of entities that have died, and those that a load has ended. It allocates nothing. */
static void prune(kin_lua_box *box) {
    lua_State *vault = box->world.vault;
    const kin_layout *layout = kin_layout_of(box->world.core);
    box->shared_refs = 0;
    for (lua_pushnil(vault); lua_next(vault, KIN_VAULT_SHARED_REFS);) {
        const int group = lua_gettop(vault);
        uint32_t kept = 0;
        for (lua_pushnil(vault); lua_next(vault, group);) {
            const kin_lua_ref *ref = lua_touserdata(vault, -1);
            lua_pop(vault, 1);
            if (ref->era == layout->era && kin_layout_alive(layout, ref->entity))
                kept++;
            else
                remove_key(vault, group);
        }
        lua_pop(vault, 1);
        if (kept == 0) remove_key(vault, KIN_VAULT_SHARED_REFS);
        box->shared_refs += kept;
    }
}

/* Slots pass from one type to another, so without this the cache would grow while the population stays the same. */
static void prune_if_grown(kin_lua_box *box) {
    const uint32_t before = box->refs_after_pruning;
    if (box->shared_refs < before + before / 8 + MIN_ADDED_BEFORE_PRUNING || !box->world.core) return;
    const uint64_t epoch = *kin_layout_of(box->world.core)->epoch;
    if (epoch != box->pruning_epoch) prune(box);
    box->pruning_epoch = epoch;
    box->refs_after_pruning = box->shared_refs;
}

static bool has_room(kin_lua_box *box) {
    if (box->shared_refs < MAX_KEPT) {
        prune_if_grown(box);
        return true;
    }
    if (++box->shared_refs < MAX_KEPT + MAX_MISSES_WHEN_FULL) return false;
    kin_lua_empty_slot(&box->world, KIN_VAULT_SHARED_REFS);
    box->shared_refs = box->refs_after_pruning = 0;
    return true;
}

/* Caches the ref on top, and leaves it on the stack. */
static void add_to_cache(lua_State *L, const kin_lua_world *world, address at) {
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

/* Pushes a new ref, and caches it if there is room. `replaces` is set if an outdated ref is cached at `at`. */
static void push_new(lua_State *L, const kin_lua_ref *model, bool is_view, address at, bool replaces) {
    kin_lua_box *box = kin_lua_box_of(model->type->world);
    kin_lua_push_new_ref(L, model, is_view);
    /*
     * A ref to a buffer's record with `any` fields is not cached. Its metatable holds the objects of overwritten
     * records (overwritten.h), which the cache would then keep alive for ever.
     */
    if (!is_view && model->type->kind == KIN_BUFFER && kin_lua_has_objects(model->type)) return;
    if (!replaces && !has_room(box)) return;
    box->shared_refs += !replaces;
    add_to_cache(L, &box->world, at);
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
    bool is_hit = found && is_equivalent(found, model, is_record);
    if (is_hit) lua_xmove(vault, L, 1);
    lua_settop(vault, KIN_VAULT_TOP);
    if (!is_hit) push_new(L, model, is_view, at, found != NULL);
}
