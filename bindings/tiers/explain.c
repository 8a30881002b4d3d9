/* q:explain: which tier runs a function, and why it is not the vector tier alone. */
#include <stdio.h>

#include "compile/cache.h"
#include "tiers/tiers.h"

typedef struct explanation {
    const char *path;
    kin_tier_reason reason;
} explanation;

static bool accepts(kin_lua_walk *walk, kin_tier_id id, kin_tier_reason *reason) {
    const int top = lua_gettop(walk->L);
    const bool result = kin_tier_table[id] && kin_tier_table[id]->open(walk, reason);
    lua_settop(walk->L, top);
    return result;
}

/* Returns the tier that the next walk will start with. */
static kin_tier_id find_tier(kin_lua_walk *walk, kin_choice *choice, bool vector_accepts) {
    const kin_tiers *tiers = KIN_LUA_STATE(walk->query->world, tiers);
    /* The vector tier may have refused only because the function had to wait to be compiled, which it now is. */
    if (vector_accepts && choice->refused >> KIN_TIER_VECTOR & 1) *choice = (kin_choice){.serial = choice->serial + 1};
    kin_tier_id id = tiers->is_forced ? tiers->forced : (kin_tier_id)choice->leader;
    while (!(id == KIN_TIER_VECTOR ? vector_accepts : accepts(walk, id, &(kin_tier_reason){0})))
        id++;
    return id;
}

static void explain(kin_lua_walk *walk, explanation *result) {
    *result = (explanation){.path = kin_tier_names[KIN_TIER_INTERPRETED]};
    kin_tier_reason *reason = &result->reason;
    const char *obstacle = kin_tiers_find_obstacle(walk);
    if (obstacle) {
        (void)snprintf(reason->text, sizeof reason->text, "%s", obstacle);
        return;
    }
    kin_tier_history *history = kin_tiers_find_history(walk);
    const size_t count = walk->rows.cursor.count;
    const bool vector_accepts = accepts(walk, KIN_TIER_VECTOR, reason);
    const kin_tier_id id =
        find_tier(walk, &history->choices[count ? kin_size_class(count) : history->latest], vector_accepts);
    result->path = id == KIN_TIER_VECTOR && *reason->text ? "mixed" : kin_tier_names[id];
    if (id != KIN_TIER_VECTOR && !*reason->text)
        (void)snprintf(reason->text, sizeof reason->text, "was measured to be slower on the vector path");
}

int kin_tiers_query_explain(lua_State *L) {
    const kin_lua_query *query = kin_lua_check_query(L, 1);
    kin_lua_check_function(L, 2);
    kin_lua_walk walk;
    explanation result;
    kin_lua_walk_open(L, &walk, query, 2);
    explain(&walk, &result);
    kin_lua_walk_close(&walk);

    lua_pushstring(L, result.path);
    if (!*result.reason.text) return 1;
    if (result.reason.line)
        lua_pushinteger(L, result.reason.line);
    else
        lua_pushnil(L);
    lua_pushstring(L, result.reason.text);
    return 3;
}
