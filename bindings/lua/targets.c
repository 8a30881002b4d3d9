/* Copies the targets of an entity's link into a plain table. */
#include "lua/handles.h"
#include "lua/refs.h"
#include "lua/world_object.h"

/* Returns the link's cells. The first `*end` of them hold `*count` targets, and 0 for each hole in a list. */
static const kin_entity *find_targets(lua_State *L, const kin_lua_handle *type, kin_entity entity, uint32_t *count,
                                      uint32_t *end) {
    uint32_t slot = kin_slot(entity);
    bool alive = kin_layout_alive(kin_layout_of(kin_lua_core(L, type->world)), entity);
    const kin_block *block = alive ? kin_store_find(type->store, slot) : NULL;
    *count = *end = block != NULL;
    if (!block) return NULL;
    if (type->kind == KIN_LINK) return kin_block_target(block, slot);
    const kin_list *list = *kin_block_list(block, slot);
    *count = list->count;
    *end = list->end;
    return list->items;
}

void kin_lua_push_targets(lua_State *L, const kin_lua_handle *type, kin_entity entity) {
    uint32_t count, end;
    find_targets(L, type, entity, &count, &end);
    lua_createtable(L, (int)count, 0);
    const kin_entity *targets = find_targets(L, type, entity, &count, &end);
    int filled = 0;
    for (uint32_t i = 0; i < end; i++) {
        if (!targets[i]) continue;
        kin_lua_push_integer(L, (int64_t)targets[i]);
        lua_rawseti(L, -2, ++filled);
    }
}
