/* Runs a walk: gives each turn to the tier that the choice names, and runs the vector tier's exits on later tiers. */
#include "ffi/ffi.h"
#include "kin/unstable/platform.h"
#include "lua/access.h"
#include "lua/world_object.h"
#include "queries/query_object.h"
#include "queries/tier.h"
#include "queries/walk.h"
#include "scalar/scalar_tier.h"
#include "tiers/tiers.h"
#include "vector/cache.h"

const kin_tier *const kin_tier_table[KIN_TIER_COUNT] = {[KIN_TIER_VECTOR] = &kin_vector_tier,
                                                        [KIN_TIER_FFI] = KIN_LUAJIT ? &kin_ffi_tier : NULL,
                                                        [KIN_TIER_SCALAR] = &kin_scalar_tier,
                                                        [KIN_TIER_INTERPRETED] = &kin_interpreted_tier};

const char *const kin_tier_names[KIN_TIER_COUNT + 1] = {"vector", "ffi", "scalar", "interpreted", NULL};

/*
 * An entity that exits the vector tier costs several times as much as if another tier had run it from the start. So the
 * vector tier is dropped without timing once a walk has more exits than FREE_EXITS plus one for every ROWS_PER_EXIT
 * rows.
 */
enum {
    FREE_EXITS = 16,
    ROWS_PER_EXIT = 4
};

/* What is known of the tiers during one walk. */
typedef struct runner {
    kin_lua_walk *walk;
    kin_tiers *tiers;
    kin_choice *choice; /* NULL if there is nothing to choose */
    kin_tally *tally;   /* NULL if only the interpreted tier can run */
    size_t count;
    size_t exits;
    unsigned opened, dropped; /* a bit for each tier */
    unsigned answered;        /* the tiers that have run a row, or whose refusal has been reported to the choice */
    int kept[KIN_TIER_COUNT];
} runner;

const char *kin_tiers_find_obstacle(const kin_lua_walk *walk) {
    if (!walk->query->world->compile) return "the world has compile = false";
    return kin_vt_find_obstacle(walk->L, walk->query, walk->function);
}

static void add_history(lua_State *L, kin_vt_site *site, int prototype) {
    lua_getiuservalue(L, prototype, 1);
    kin_tier_history *history = lua_newuserdatauv(L, sizeof *history, 0);
    *history = (kin_tier_history){0};
    lua_rawsetp(L, -2, history);
    lua_pop(L, 1);
    site->history = history;
}

kin_tier_history *kin_tiers_find_history(kin_lua_walk *walk, int memo) {
    lua_State *L = walk->L;
    const kin_prototype *known = memo ? lua_touserdata(L, memo) : NULL;
    kin_vt_site *site = known ? known->latest : NULL;
    if (site && site->shape == walk->query->shape && site->history) {
        lua_pushvalue(L, memo);
        site->walks++;
    } else {
        kin_vt_call call = kin_vt_call_of(L, walk->query, walk->function, walk->function + 1, walk->extra_count);
        site = kin_vt_find_site(&call);
        if (!site->history) add_history(L, site, call.prototype);
        if (memo) lua_copy(L, call.prototype, memo);
    }
    walk->site = site;
    walk->prototype = lua_gettop(L);
    walk->reusable |= site->unkept;
    return site->history;
}

/* Returns whether the tier can run rows of this walk, and opens it if need be. */
static inline bool is_ready(runner *self, kin_tier_id id) {
    if (self->dropped >> id & 1) return false;
    if (self->opened >> id & 1) return true;
    self->kept[id] = lua_gettop(self->walk->L) + 1;
    const bool accepts = kin_tier_table[id] && kin_tier_table[id]->open(self->walk, NULL);
    if (!accepts) lua_settop(self->walk->L, self->kept[id] - 1);
    *(accepts ? &self->opened : &self->dropped) |= 1U << id;
    return accepts;
}

/* Runs one tier until it stops. */
static inline kin_tier_stop run_once(runner *self, kin_tier_id id) {
    if (!is_ready(self, id)) return KIN_TIER_REFUSED;
    kin_rows *rows = &self->walk->rows;
    const size_t budget = rows->budget;
    const kin_tier_stop stop = kin_tier_table[id]->run(self->walk, self->kept[id]);
    self->tiers->rows[id] += budget - rows->budget;
    if (id == KIN_TIER_VECTOR) self->tally->rows += budget - rows->budget;
    if (rows->budget != budget || stop == KIN_TIER_EXITED) self->answered |= 1U << id;
    if (stop >= KIN_TIER_REFUSED) self->dropped |= 1U << id;
    return stop;
}

/* Drops all tiers but the interpreted one if Lua code has meanwhile set a debug hook or begun to declare types. */
static void look_for_obstacle(runner *self) {
    if (!self->walk->site || !kin_tiers_find_obstacle(self->walk)) return;
    self->dropped = (1U << KIN_TIER_INTERPRETED) - 1;
    self->choice = NULL;
}

/* Runs the row at which the vector tier has stopped. */
static void run_exited_row(runner *self) {
    kin_rows *rows = &self->walk->rows;
    const size_t budget = rows->budget;
    const kin_vt_exit *exit = self->walk->exit;
    kin_tally_place *place = exit ? kin_tally_find(self->tally, exit->line, exit->reason) : NULL;
    rows->budget = 1;
    if (run_once(self, KIN_TIER_SCALAR) != KIN_TIER_DONE && rows->budget) run_once(self, KIN_TIER_INTERPRETED);
    rows->budget = budget - (1 - rows->budget);
    /*
     * The exit is counted only after its row has run. So a row that raises an error is not counted, as it says nothing
     * of the function's speed.
     */
    self->exits++;
    if (self->choice) self->choice->has_exits = true;
    self->tally->rows++;
    self->tally->exits++;
    if (place) place->exits++;
    look_for_obstacle(self);
}

/*
 * Runs rows on a tier, and those that exit it on a later tier, until the rows end or `rows.budget` is spent. Returns
 * false if the tier is dropped from this walk before then.
 */
static bool run_tier(runner *self, kin_tier_id id) {
    kin_tier_stop stop;
    while ((stop = run_once(self, id)) == KIN_TIER_EXITED) {
        run_exited_row(self);
        if (self->choice && self->exits > FREE_EXITS + self->count / ROWS_PER_EXIT) {
            self->dropped |= 1U << id;
            kin_choice_drop(self->choice, id, self->count, KIN_DROP_IS_SLOW);
        }
    }
    /* A refusal in the middle of a walk is not reported, since the tier may well accept the next walk. */
    if (stop != KIN_TIER_DONE && self->choice && !(self->answered >> id & 1))
        kin_choice_drop(self->choice, id, self->count, stop == KIN_TIER_WAITING ? KIN_DROP_WAITS : KIN_DROP_REFUSES);
    self->answered |= 1U << id;
    return stop == KIN_TIER_DONE;
}

/* Runs rows on the first tier, from `id` on, that takes them. */
static inline void run_untimed(runner *self, kin_tier_id id) {
    for (; !run_tier(self, id); id++)
        look_for_obstacle(self);
}

/*
 * Runs and times a turn until the rows' budget is spent, the tier is dropped, or the cost limit is exceeded. A
 * challenger that has to wait for another function's runs no rows.
 */
static void run_timed(runner *self, const kin_turn *turn) {
    kin_choice *choice = self->choice;
    kin_spacing *spacing = &self->tiers->spacing;
    kin_rows *rows = &self->walk->rows;
    const size_t budget = rows->budget;
    const bool is_challenger = turn->tier != choice->leader;
    const double start = kin_clock_seconds();
    if (is_challenger && !kin_spacing_allows(spacing, choice, start)) return;
    double seconds = 0;
    size_t done = 0;
    bool is_valid = true;
    for (size_t goal = kin_turn_next_goal(turn, budget, 0, 0);;) {
        rows->budget = goal - done;
        is_valid = run_tier(self, turn->tier);
        done = goal - rows->budget;
        seconds = kin_clock_seconds() - start;
        if (!is_valid || done < goal) break;
        goal = kin_turn_next_goal(turn, budget, done, seconds);
        if (goal == done) break;
        look_for_obstacle(self);
    }
    rows->budget = budget - done;
    if (is_challenger) kin_spacing_record(spacing, choice, budget, done, seconds, start + seconds);
    if (is_valid) kin_choice_report(choice, turn, self->count, done, seconds);
}

/* Runs the walk in turns, so that a check or a contest can take place during it. */
static void run_turns(runner *self) {
    kin_choice *choice = self->choice;
    kin_rows *rows = &self->walk->rows;
    for (size_t left = self->count; left > 0;) {
        const kin_turn turn = kin_choice_next_turn(choice, self->count);
        const size_t length = rows->budget = turn.rows < left ? turn.rows : left;
        if (turn.is_timed) run_timed(self, &turn);
        if (rows->budget > 0) {
            if (turn.is_timed) look_for_obstacle(self);
            run_untimed(self, choice->leader);
        }
        if (!turn.is_timed) kin_choice_report(choice, &turn, self->count, length - rows->budget, 0);
        if (rows->budget > 0) return;
        left -= length;
        if (left > 0) look_for_obstacle(self);
    }
}

/* Runs a walk. A job passes its own `choice`; if that is NULL, the site's is used. */
static void run_walk(kin_lua_walk *walk, kin_tiers *tiers, kin_choice *choice, int memo) {
    runner self = {.walk = walk, .tiers = tiers, .count = walk->rows.cursor.count};
    if (kin_tiers_find_obstacle(walk)) {
        run_once(&self, KIN_TIER_INTERPRETED);
        return;
    }
    kin_tier_history *history = kin_tiers_find_history(walk, memo);
    self.tally = &history->tally;
    if (self.tally->rows >= KIN_TALLY_ROWS) kin_tally_halve(self.tally);
    /* The budget is the exact number of matches, so a tier stops at the last row without searching for another. */
    walk->rows.budget = self.count;
    kin_vt_credit_entities(KIN_LUA_STATE(walk->query->world, vector), walk->site, self.count);
    if (self.tiers->is_forced) {
        run_untimed(&self, self.tiers->forced);
        return;
    }
    history->latest = kin_size_class(self.count);
    self.choice = choice ? choice : &history->choices[history->latest];
    if (kin_choice_rests(self.choice, self.count))
        run_untimed(&self, self.choice->leader);
    else
        run_turns(&self);
}

void kin_tiers_each(lua_State *L, const kin_lua_query *query, int function, int memo) {
    kin_lua_walk walk;
    kin_lua_walk_open(L, &walk, query, function);
    if (walk.rows.cursor.count) run_walk(&walk, KIN_LUA_STATE(query->world, tiers), NULL, memo);
    kin_lua_walk_close(&walk);
}

/* ---- Jobs ---- */

kin_tier_share kin_tiers_new_share(const kin_lua_world *world, const kin_choice *choice) {
    const kin_tiers *tiers = KIN_LUA_STATE(world, tiers);
    return (kin_tier_share){{.is_forced = tiers->is_forced, .forced = tiers->forced}, *choice};
}

static kin_tier_id first_tier(const kin_tier_share *share) {
    return share->tiers.is_forced ? share->tiers.forced : (kin_tier_id)share->choice.leader;
}

bool kin_tiers_may_use_vector(const kin_tier_share *share) {
    const kin_choice *choice = &share->choice;
    /*
     * If a contest began during a job that had no vector program, the vector tier was recorded as refusing. So a
     * refusal also makes the tier due, and the next job gets a program with which to try it again.
     */
    const bool is_due = choice->stage > KIN_CHOICE_RESTING || (choice->refused >> KIN_TIER_VECTOR & 1);
    return first_tier(share) == KIN_TIER_VECTOR || (!share->tiers.is_forced && is_due);
}

/*
 * No other tier is timed here. They all need a Lua state, and entering one costs a small job more than a faster tier
 * could save.
 */
bool kin_tiers_run_without_lua(kin_lua_walk *walk, kin_tier_share *share) {
    if (!walk->program || first_tier(share) != KIN_TIER_VECTOR) return false;
    const size_t budget = walk->rows.budget;
    walk->has_exited = false;
    const kin_tier_stop stop = kin_vector_tier.run(walk, 0);
    share->tiers.rows[KIN_TIER_VECTOR] += budget - walk->rows.budget;
    return stop == KIN_TIER_DONE;
}

void kin_tiers_run_share(kin_lua_walk *walk, kin_tier_share *share) {
    kin_lua_set_current(walk->query->world, &walk->rows.slot, 1);
    run_walk(walk, &share->tiers, &share->choice, 0);
    /*
     * The job's task learns that its last row has been run only when the next row is asked for. A turn whose budget
     * ended exactly at the last row has not asked, so ask now.
     */
    kin_rows_refill(&walk->rows);
}

size_t kin_tiers_count_share(kin_lua_world *world, const kin_tier_share *share) {
    kin_tiers *tiers = KIN_LUA_STATE(world, tiers);
    uint64_t total = 0;
    for (int id = 0; id < KIN_TIER_COUNT; id++) {
        tiers->rows[id] += share->tiers.rows[id];
        total += share->tiers.rows[id];
    }
    return (size_t)total;
}

kin_tier_id kin_tiers_for_job(const kin_tier_share *share, bool is_compiled, bool has_jit) {
    kin_tier_id id = first_tier(share);
    while ((id == KIN_TIER_VECTOR && !is_compiled) || (id == KIN_TIER_FFI && !has_jit))
        id++;
    return id;
}
