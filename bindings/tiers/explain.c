/* q:explain: which tier runs a function, and why it is not the vector tier alone. */
#include "lua/world_object.h"
#include "queries/query_object.h"
#include "queries/tier.h"
#include "queries/walk.h"
#include "tiers/tiers.h"
#include "vector/cache.h"

#include <stdio.h>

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

static void set_text(kin_tier_reason *reason, const char *text) {
    (void)snprintf(reason->text, sizeof reason->text, "%s", text);
}

static void apply_tally(kin_tier_reason *reason, const kin_tally *tally, bool prefers_past) {
    if (tally->rows == 0 || (reason->share > 0 && !prefers_past)) return;
    const kin_tally_place *place = kin_tally_most_frequent(tally);
    reason->share = place ? (double)tally->exits / (double)tally->rows : 0;
    if (!place) return;
    reason->line = place->line;
    set_text(reason, place->text);
}

static void explain(kin_lua_walk *walk, kin_tier_explanation *result, bool prefers_past) {
    kin_tier_reason *reason = &result->reason;
    kin_tier_history *history = kin_tiers_find_history(walk, 0);
    const size_t count = walk->rows.cursor.count;
    kin_choice *choice = &history->choices[count ? kin_size_class(count) : history->latest];
    result->is_compiled = accepts(walk, KIN_TIER_VECTOR, reason);
    const kin_tier_id id = find_tier(walk, choice, result->is_compiled);
    /* The tally counts exits only while the vector tier runs, so it may be long out of date if another tier leads. */
    if (result->is_compiled) apply_tally(reason, &history->tally, prefers_past && id == KIN_TIER_VECTOR);
    result->path = id == KIN_TIER_VECTOR && *reason->text ? "mixed" : kin_tier_names[id];
    if (!result->is_compiled) {
        reason->share = 1;
    } else if (id != KIN_TIER_VECTOR && reason->share == 0) {
        reason->line = 0;
        set_text(reason, "was measured to be slower on the vector path");
    }
}

kin_tier_explanation kin_tiers_explain(lua_State *L, const kin_lua_query *query, int function, bool prefers_past) {
    kin_tier_explanation result = {0};
    kin_lua_walk walk;
    kin_lua_query looking = *query;
    looking.query = kin_query_looking(&query->query);
    kin_lua_walk_open(L, &walk, &looking, function);
    const char *obstacle = kin_tiers_find_obstacle(&walk);
    if (obstacle) {
        result.path = kin_tier_names[KIN_TIER_INTERPRETED];
        result.reason.share = 1;
        set_text(&result.reason, obstacle);
    } else {
        explain(&walk, &result, prefers_past);
    }
    kin_lua_walk_close(&walk);
    return result;
}
