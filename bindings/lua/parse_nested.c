/*
 * Converts the tables of nested entities. parse.c keeps each such table in the scratch, and leaves its key there as the
 * target. They are numbered here once their holder's values are sorted, so the order of a table's keys does not matter.
 */
#include "lua/parse_nested.h"

#include "kin/prefab.h"
#include "kin/unstable/kinds.h"
#include "lua/errors.h"

typedef struct nesting {
    kin_lua_scratch *scratch;
    kin_lua_values *values;
    const char *prefab;
    uint32_t count; /* of the nested entities so far */
} nesting;

/* At its first declaration a prefab's name is not a type yet, so the core would never see that it contains itself. */
static void check_not_itself(const nesting *self, int index) {
    lua_State *L = self->scratch->L;
    if (!lua_istable(L, index)) return;
    lua_pushstring(L, self->prefab);
    bool is_named = lua_rawget(L, index) != LUA_TNIL;
    lua_pop(L, 1);
    kin_lua_check_revision(L, self->scratch->world, self->scratch->revision);
    if (is_named && !kin_type_find(self->scratch->world->core, self->prefab))
        kin_lua_error(L, "the prefab %s contains itself", self->prefab);
}

static void add_entity(nesting *self, int index, int depth);

static void add_targets(nesting *self, kin_value link, int depth) {
    lua_State *L = self->scratch->L;
    kin_entity *targets = (kin_entity *)link.data;
    for (size_t i = 0; i < link.size / sizeof *targets; i++) {
        if (!kin_is_nested(targets[i])) continue;
        if (depth > KIN_MAX_NESTING) kin_lua_error(L, "entities are nested more than %d levels deep", KIN_MAX_NESTING);
        if (self->count == KIN_MAX_NESTED) kin_lua_error(L, "more than %d entities are nested in one", KIN_MAX_NESTED);
        luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
        (void)lua_rawgeti(L, self->scratch->slot, (int)(uint32_t)targets[i]);
        targets[i] = kin_nested(++self->count);
        add_entity(self, lua_gettop(L), depth);
        lua_pop(L, 1);
    }
}

static void add_entity(nesting *self, int index, int depth) {
    kin_lua_values *values = self->values;
    if (self->prefab) check_not_itself(self, index);
    size_t first = values->count;
    values->has_nested = false;
    kin_lua_add_values(self->scratch, values, index);
    size_t end = values->count;
    for (size_t i = first; depth > 0 && i < end; i++)
        values->items[i].nested = self->count;
    if (!values->has_nested) return;
    for (size_t i = first; i < end; i++) {
        kin_value value = values->items[i];
        kin_lua_check_revision(self->scratch->L, self->scratch->world, self->scratch->revision);
        kin_kind kind = kin_type_describe(self->scratch->world->core, value.type)->kind;
        if (!value.field && value.data && kin_kind_has(kind, KIN_HAS_TARGETS)) add_targets(self, value, depth + 1);
    }
}

void kin_lua_add_nested_values(kin_lua_scratch *scratch, kin_lua_values *values, int index, const char *prefab) {
    values->may_nest = true;
    add_entity(&(nesting){scratch, values, prefab, 0}, lua_absindex(scratch->L, index), 0);
}
