/*
 * Making a ref costs an allocation now and a sweep later, and programs ask for the same ones again and again. A ref
 * that nothing re-aims never changes, so the recent ones wait in a weak array and are handed out once more.
 */
#include "lua/internals.h"

enum {
    FIRST_SIZE = 64,
    LAST_SIZE = 1 << 16
};

/* Neighbouring entities get neighbouring items, so that a walk stays in the processor's cache. */
static int item_for(const kin_lua_box *box, const kin_lua_ref *ref, bool is_view) {
    uint32_t start = (2 * ref->type->type + ref->read_only + (ref->position << 17)) * UINT32_C(0x9e3779b9) >> 16;
    uint32_t item = start + kin_slot(ref->entity);
    /* A buffer's view looks like the ref to its first record, so views take the odd items and records the even ones. */
    if (ref->type->kind == KIN_BUFFER) item = 2 * item + is_view;
    return (int)(item & (box->shared_ref_size - 1)) + 1;
}

/* The array never rehashes, since its keys stay within the size that it was made with. */
static void replace_array(lua_State *L, kin_lua_box *box, uint32_t size) {
    lua_createtable(L, (int)size, 0);
    kin_lua_push_weak_table(L, "v");
    lua_getmetatable(L, -1);
    lua_setmetatable(L, -3);
    lua_pop(L, 1);
    kin_lua_pop_into_slot(L, &box->world, KIN_VAULT_SHARED_REFS);
    box->shared_ref_size = size;
    box->shared_ref_clashes = 0;
}

static void push_new(lua_State *L, kin_lua_box *box, const kin_lua_ref *model, bool is_view) {
    uint32_t size = box->shared_ref_size;
    if (size < LAST_SIZE && box->shared_ref_clashes >= size / 2) replace_array(L, box, size ? 4 * size : FIRST_SIZE);
    kin_lua_push_new_ref(L, model, is_view);
    lua_pushvalue(L, -1);
    lua_xmove(L, box->world.vault, 1);
    lua_rawseti(box->world.vault, KIN_VAULT_SHARED_REFS, item_for(box, model, is_view));
}

static bool can_stand_for(const kin_lua_ref *found, const kin_lua_ref *model, bool is_view) {
    if (!kin_lua_same_place(found, model) || found->read_only != model->read_only) return false;
    if (found->stamp == model->stamp) return true;
    /* Only a buffer's record remembers what came before an assignment. */
    return (is_view || model->type->kind != KIN_BUFFER) && kin_lua_is_fresh(found);
}

void kin_lua_push_shared_ref(lua_State *L, const kin_lua_ref *model, bool is_view) {
    kin_lua_box *box = kin_lua_box_of(model->type->world);
    lua_State *vault = box->world.vault;
    if (box->shared_ref_size) {
        (lua_rawgeti)(vault, KIN_VAULT_SHARED_REFS, item_for(box, model, is_view));
        const kin_lua_ref *found = lua_touserdata(vault, -1);
        if (found && can_stand_for(found, model, is_view)) {
            lua_xmove(vault, L, 1);
            return;
        }
        box->shared_ref_clashes += found != NULL;
        lua_pop(vault, 1);
    }
    push_new(L, box, model, is_view);
}
