/* The policy that picks a tier for `each`, systems and jobs, and says which it has picked. */
#ifndef KIN_TIERS_TIERS_H
#define KIN_TIERS_TIERS_H

#include "lua/world_object.h"
#include "queries/query_object.h"
#include "queries/tier.h"
#include "queries/walk.h"
#include "tiers/choice.h"
#include "tiers/tally.h"

/*
 * Does what q:each does, with the function at stack index `function`, and all above it as its trailing arguments. It
 * may raise, and leaves the stack as it was. `memo` is 0, or the index of a slot, such as an upvalue, that starts as
 * nil and is used only with this function. The prototype is cached there.
 */
void kin_tiers_each(lua_State *L, const kin_lua_query *query, int function, int memo);

/* What q:explain returns. The reason's text is empty only on the path "vector". */
typedef struct kin_tier_explanation {
    const char *path;
    kin_tier_reason reason;
    bool is_compiled; /* whether the vector tier accepts the function */
} kin_tier_explanation;

/*
 * Explains a function that lies on the stack as for kin_tiers_each. The exits are either those that the matches would
 * take now, or those that earlier walks have seen; `prefers_past` says which count if there are both.
 */
kin_tier_explanation kin_tiers_explain(lua_State *L, const kin_lua_query *query, int function, bool prefers_past);

/* The part's state in a world. */
typedef struct kin_tiers {
    bool is_forced; /* set by a spec: `forced` runs all that it accepts, and nothing is timed */
    kin_tier_id forced;
    uint64_t rows[KIN_TIER_COUNT]; /* the number of rows that each tier has run */
} kin_tiers;

/* The names that `explain` gives the tiers, by kin_tier_id and ending with NULL. */
extern const char *const kin_tier_names[KIN_TIER_COUNT + 1];

/* ---- Jobs. Each of a job's threads uses its own copy of the function's choice, and one copy is kept. ---- */

typedef struct kin_tier_share {
    kin_tiers tiers; /* counts only this thread's rows */
    kin_choice choice;
} kin_tier_share;

/* Returns the state that each of a job's threads starts with. Call it on the world's thread. */
kin_tier_share kin_tiers_new_share(const kin_lua_world *world, const kin_choice *choice);

/* Returns whether the vector tier leads or may be timed as a challenger. If not, the job needs no vector program. */
bool kin_tiers_may_use_vector(const kin_tier_share *share);

/* Runs the walk's `program` for as long as that needs no Lua state. Returns whether it has run all the rows. */
bool kin_tiers_run_without_lua(kin_lua_walk *walk, kin_tier_share *share);

/* Runs the rest of the rows, once the walk has its function. */
void kin_tiers_run_share(kin_lua_walk *walk, kin_tier_share *share);

/* Adds a finished share to the world's counts, and returns how many rows it ran. Call it on the world's thread. */
size_t kin_tiers_count_share(kin_lua_world *world, const kin_tier_share *share);

/* Returns the tier that a job starts with. Until one has run, that is a forecast, since a tier may yet refuse it. */
kin_tier_id kin_tiers_for_job(const kin_tier_share *share, bool is_compiled, bool has_jit);

/* ---- Shared by the files of this folder ---- */

/* A tier's fixed cost matters less the more rows there are, so queries of each size have their own choice. */
enum {
    KIN_SIZE_CLASSES = 5
};

/* What the policy keeps in a site. */
typedef struct kin_tier_history {
    kin_choice choices[KIN_SIZE_CLASSES];
    uint32_t latest; /* the size class of the latest walk */
    kin_tally tally;
} kin_tier_history;

/* The tiers by kin_tier_id. An entry is NULL if this build lacks the tier. */
extern const kin_tier *const kin_tier_table[KIN_TIER_COUNT];

/* Returns NULL if the walk may use any tier, and otherwise why it is interpreted. */
const char *kin_tiers_find_obstacle(const kin_lua_walk *walk);

/* Sets the walk's `site`, `prototype` and `reusable`, and returns the site's history. */
kin_tier_history *kin_tiers_find_history(kin_lua_walk *walk, int memo);

/* Returns the size class for a number of rows. The classes begin at 1, 4, 16, 64 and 256. */
static inline uint32_t kin_size_class(size_t count) {
    return (uint32_t)((count >= 4) + (count >= 16) + (count >= 64) + (count >= 256));
}

#endif
