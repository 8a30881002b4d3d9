/* The policy that picks a tier for `each`, systems and jobs, and says which it has picked. */
#ifndef KIN_TIERS_TIERS_H
#define KIN_TIERS_TIERS_H

#include "lua/tier.h"
#include "tiers/choice.h"

/*
 * Does what q:each does, with the function at stack index `function`, and all above it as its trailing arguments. It
 * may raise, and leaves the stack as it was.
 */
void kin_tiers_each(lua_State *L, const kin_lua_query *query, int function);

/* ---- Shared by the files of this folder ---- */

/* The part's state in a world. */
typedef struct kin_tiers {
    bool is_forced; /* by a spec: `forced` runs all that it accepts, and nothing is timed */
    kin_tier_id forced;
    uint64_t rows[KIN_TIER_COUNT]; /* that each tier has run */
} kin_tiers;

/* A tier's fixed cost matters less the more rows there are, so queries of each size have their own choice. */
enum {
    KIN_SIZE_CLASSES = 5
};

/* What the policy keeps in a site. */
typedef struct kin_tier_history {
    kin_choice choices[KIN_SIZE_CLASSES];
    uint32_t latest; /* the size class of the latest walk */
} kin_tier_history;

/* By kin_tier_id. An entry is NULL if this build lacks the tier. */
extern const kin_tier *const kin_tier_table[KIN_TIER_COUNT];

/* The same as `explain` names them, ending with NULL. */
extern const char *const kin_tier_names[KIN_TIER_COUNT + 1];

/* Returns NULL if the walk may use any tier, and otherwise why it is interpreted. */
const char *kin_tiers_find_obstacle(const kin_lua_walk *walk);

/* Sets the walk's `site`, `prototype` and `reusable`, and returns the site's history. */
kin_tier_history *kin_tiers_find_history(kin_lua_walk *walk);

/* The classes begin at 1, 4, 16, 64 and 256 rows. */
static inline uint32_t kin_size_class(size_t count) {
    return (uint32_t)((count >= 4) + (count >= 16) + (count >= 64) + (count >= 256));
}

/* q:explain (explain.c). */
int kin_tiers_query_explain(lua_State *L);

#endif
