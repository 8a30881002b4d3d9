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
 * Returns what q:explain reports for the function at stack index `function`, with all above it as its trailing
 * arguments. It describes the exits that the matches would take now, or those counted in earlier walks. If there are
 * both kinds, `prefers_past` selects the earlier walks' exits.
 */
kin_tier_explanation kin_tiers_explain(lua_State *L, const kin_lua_query *query, int function, bool prefers_past);

/* The part's state in a world. */
typedef struct kin_tiers {
    bool is_forced; /* set by a spec: `forced` runs all that it accepts, and nothing is timed */
    kin_tier_id forced;
    uint64_t rows[KIN_TIER_COUNT]; /* the number of rows that each tier has run */
    kin_spacing spacing;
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

/* Runs the rest of a thread's rows, on any tier. The job's function must be on the walk's Lua stack by now. */
void kin_tiers_run_share(kin_lua_walk *walk, kin_tier_share *share);

/* Adds a finished share to the world's counts, and returns how many rows it ran. Call it on the world's thread. */
size_t kin_tiers_count_share(kin_lua_world *world, const kin_tier_share *share);

/*
 * Returns the tier that a job starts with. Until a job has run the function, this is only a forecast, since the tier
 * may still refuse the function.
 */
kin_tier_id kin_tiers_for_job(const kin_tier_share *share, bool is_compiled, bool has_jit);

/* ---- Shared by the files of this folder ---- */

/*
 * A tier's fixed cost per walk matters less the more rows there are. So walks are sorted into classes by their number
 * of rows (kin_size_class), and each class has its own kin_choice.
 */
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

/*
 * Finds the vector tier's site for the walk's function and query, and returns the history that is kept there. Sets the
 * walk's `site`, `prototype` and `reusable`, and pushes the prototype. `memo` is as for kin_tiers_each.
 */
kin_tier_history *kin_tiers_find_history(kin_lua_walk *walk, int memo);

/* Returns the size class for a number of rows. The classes begin at 1, 4, 16, 64 and 256. */
static inline uint32_t kin_size_class(size_t count) {
    return (uint32_t)((count >= 4) + (count >= 16) + (count >= 64) + (count >= 256));
}

#endif
