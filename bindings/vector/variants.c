/*
 * Finds a variant whose guards pass, and decides when a new one is worth making. If several variants in a row are
 * short-lived, the next is "cautious": it does not rely on the inputs that made them invalid, and entities that need
 * those inputs exit. If those exits then cost more than the translations did, the cautious variant is dropped.
 */
#include "lua/compile_zones.h"
#include "lua/objects.h"
#include "lua/parts.h"
#include "lua/world_object.h"
#include "vector/cache.h"

#include <string.h>

/* The key of the scratch memory in the part's table. */
enum {
    SCRATCH = 1
};

/* What a translation costs, in entities that could have been interpreted instead. */
enum {
    TRANSLATION_COST = KIN_LUAJIT ? 2000 : 200,
    INSTRUCTION_COST = KIN_LUAJIT ? 16 : 2,
    LARGE_TRANSLATION_COST = 2 * TRANSLATION_COST
};

/* How many instructions Lua runs in the time of one step of the translator. */
enum {
    INSTRUCTIONS_PER_WORK = KIN_LUAJIT ? 64 : 16
};

enum {
    SHORT_LIFE = 32,          /* a variant that lasts fewer walks than this is short-lived */
    MAX_CAUTION_BACKOFF = 12, /* each level doubles how many short-lived variants lead to a cautious one */
    ADVISORY_PERIOD = 256     /* inputs that only exiting entities read are checked once in this many binds */
};

static int64_t cost_of(const kin_vt_variant *variant) {
    return TRANSLATION_COST + (int64_t)variant->effort * INSTRUCTION_COST;
}

static void reserve_scratch(const kin_vt_call *call, size_t size) {
    kin_vt_compiler *compiler = call->compiler;
    if (size <= compiler->scratch_size) return;
    kin_lua_push_part_table(call->L, call->query->world, KIN_LUA_PART_vector);
    void *scratch = lua_newuserdatauv(call->L, size, 0);
    /* A finalizer may have reserved more. */
    if (size > compiler->scratch_size) {
        lua_rawseti(call->L, -2, SCRATCH);
        compiler->scratch = memset(scratch, 0, size);
        compiler->scratch_size = size;
    } else {
        lua_pop(call->L, 1);
    }
    lua_pop(call->L, 1);
}

/* Returns one variant if its guards pass, and otherwise NULL. The prototype's user value must be on top. */
static const kin_vt_variant *try_variant(const kin_vt_call *call, kin_vt_site *site, uint32_t which,
                                         bool checks_advisory, const kin_vt_input **failed) {
    lua_State *L = call->L;
    const kin_vt_variant *variant = site->variants[which];
    if (variant->refused_up_to && site->entities > variant->refused_up_to) return NULL;
    (lua_rawgeti)(L, -1, site->first_key + (int)which);
    const int kept = lua_gettop(L);
    const uint32_t count = variant->input_count + (checks_advisory ? variant->advisory_count : 0);
    if (kin_vt_check_guards(call, kept, variant, count, failed)) {
        site->latest = which;
        return variant;
    }
    lua_settop(L, kept - 1);
    return NULL;
}

/* Returns the kin_vt_blame code for an input whose guard failed, or 0 if no translation could avoid relying on it. */
static uint32_t blame_for(const kin_vt_input *input) {
    const bool is_number = input->class >= KIN_VT_CLASS_REAL && input->class <= KIN_VT_CLASS_BIG_INTEGER;
    if (input->searched) return kin_vt_blame(input->searched, KIN_VT_RELIES_ON_KEYS);
    if (input->pin == KIN_VT_PIN_VALUE && is_number) return kin_vt_blame(input->route, KIN_VT_RELIES_ON_NUMBER);
    return input->source <= KIN_VT_SOURCE_ARGUMENT ? 0 : kin_vt_blame(input->route, KIN_VT_RELIES_ON_CLASS);
}

/*
 * Returns a variant whose guards pass, or NULL. Variants with a program are tried before refusals, since a refusal has
 * few guards and may pass as well. If an input of the variant that was used last has changed, `*blame` is set to the
 * kin_vt_blame code for that input.
 */
static const kin_vt_variant *find_variant(const kin_vt_call *call, kin_vt_site *site, bool checks_advisory,
                                          uint32_t *blame) {
    const uint32_t latest = site->latest;
    for (uint32_t i = 0; i < 2 * KIN_VT_SITE_VARIANTS; i++) {
        const uint32_t which = (latest + i) % KIN_VT_SITE_VARIANTS;
        const kin_vt_variant *variant = site->variants[which];
        if (!variant || (variant->program != NULL) != (i < KIN_VT_SITE_VARIANTS)) continue;
        const kin_vt_input *failed = NULL;
        if (try_variant(call, site, which, checks_advisory, &failed)) return variant;
        /* A finalizer may have replaced the variant. */
        if (failed && which == latest && site->variants[which] == variant) *blame = blame_for(failed);
    }
    return NULL;
}

static void note_end_of_variant(kin_vt_site *site, uint32_t blame) {
    if (site->walks >= SHORT_LIFE) {
        site->short_lived_count = 0;
        memset(site->blames, 0, sizeof site->blames);
    } else if (blame) {
        site->blames[site->short_lived_count++ % KIN_VT_SITE_BLAMES] = blame;
    }
}

static bool may_translate(const kin_vt_call *call, const kin_vt_site *site) {
    const bool is_free = site->translations < KIN_VT_SITE_VARIANTS && (!site->effort || site->translations > 0);
    if (!is_free && site->debt > 0) return false;
    return kin_vt_budget_allows(&call->compiler->budget, kin_lua_core(call->L, call->query->world)) ||
           call->compiler->ignores_budget;
}

/*
 * Sets a translation's work limit. A function first gets one frame's work. If that was too little, it gets two frames'
 * work plus the time that the walk would take in Lua. If that is too little as well, the function is refused until it
 * has far more entities.
 */
static void set_limit(const kin_vt_site *site, kin_vt_translation *options) {
    options->work_limit = KIN_VT_FRAME_WORK;
    if (!site->effort) return;
    const double limit = 2.0 * KIN_VT_FRAME_WORK + (double)site->entities * site->effort / INSTRUCTIONS_PER_WORK;
    options->work_limit = limit < KIN_VT_MAX_TRANSLATION_WORK ? (uint32_t)limit : KIN_VT_MAX_TRANSLATION_WORK;
    options->refused_up_to = 2 * site->entities + KIN_VT_FRAME_WORK * INSTRUCTIONS_PER_WORK / site->effort + 1;
}

/* Translates the function and adds the variant to the site. The prototype's user value must be on top. */
static const kin_vt_variant *add_variant(const kin_vt_call *call, kin_vt_site *site, uint32_t blame,
                                         bool is_unlimited) {
    kin_vt_compiler *compiler = call->compiler;
    note_end_of_variant(site, blame);
    const kin_vt_variant *latest = site->variants[site->latest];
    kin_vt_translation options = {.work_limit = KIN_VT_MAX_TRANSLATION_WORK};
    if (!is_unlimited && !compiler->ignores_budget) set_limit(site, &options);
    if (site->short_lived_count >= (uint32_t)KIN_VT_SITE_VARIANTS << site->caution_backoff)
        options.blames = site->blames;
    if (latest && !latest->program) {
        memcpy(options.refused_for, latest->reason, sizeof options.refused_for);
        options.refused_line = latest->line;
    }
    kin_lua_begin_compiling(call->L, call->query->world, call->function);
    const kin_vt_variant *variant = kin_vt_translate(call, &options);
    kin_lua_end_compiling(call->query->world);
    kin_vt_budget_spend(&compiler->budget, options.work);
    if (!variant) {
        site->effort = options.effort + 1;
        site->debt = LARGE_TRANSLATION_COST;
        return NULL;
    }
    reserve_scratch(call, variant->scratch_size);
    const uint32_t which = site->translations++ % KIN_VT_SITE_VARIANTS;
    lua_rawseti(call->L, -2, site->first_key + (int)which);
    site->variants[which] = variant;
    site->debt = cost_of(variant);
    site->walks = 0;
    site->slow = 0;
    compiler->translations++;
    return try_variant(call, site, which, false, &(const kin_vt_input *){NULL});
}

/*
 * Drops the latest variant if it is cautious, which means that entities exit where they need an input that kept
 * changing, and those exits have cost more than translating again for each walk would have.
 */
static void drop_slow_cautious_variant(kin_vt_site *site) {
    const kin_vt_variant *variant = site->variants[site->latest];
    if (!variant || !variant->is_cautious) return;
    if (site->slow <= cost_of(variant) * ((int64_t)site->walks + KIN_VT_SITE_VARIANTS)) return;
    site->variants[site->latest] = NULL;
    site->short_lived_count = 0;
    site->caution_backoff += site->caution_backoff < MAX_CAUTION_BACKOFF;
}

const kin_vt_variant *kin_vt_bind(const kin_vt_call *call, kin_vt_site *site, bool is_unlimited) {
    uint32_t blame = 0;
    drop_slow_cautious_variant(site);
    for (uint32_t i = 0; is_unlimited && i < KIN_VT_SITE_VARIANTS; i++)
        if (site->variants[i] && site->variants[i]->refused_up_to) site->variants[i] = NULL;
    lua_getiuservalue(call->L, call->prototype, 1);
    const bool checks_advisory = is_unlimited || (++site->binds % ADVISORY_PERIOD == 0 && may_translate(call, site));
    const kin_vt_variant *variant = find_variant(call, site, checks_advisory, &blame);
    if (!variant && (is_unlimited || may_translate(call, site))) variant = add_variant(call, site, blame, is_unlimited);
    if (!variant) lua_pop(call->L, 1);
    return variant;
}

static bool is_true(const void *context, kin_object object) {
    const kin_vt_call *call = context;
    kin_lua_push_object(call->L, call->query->world, object);
    const bool truth = lua_toboolean(call->L, -1);
    lua_pop(call->L, 1);
    return truth;
}

kin_vector_run kin_vt_run_of(const kin_vt_call *call, const kin_vt_variant *variant) {
    kin_vt_compiler *compiler = call->compiler;
    return (kin_vector_run){.program = variant->survey,
                            .layout = kin_layout_of(call->query->query.world),
                            .inputs = compiler->inputs,
                            .totals = compiler->totals,
                            .scratch = compiler->scratch,
                            .level = compiler->level,
                            .is_true = is_true,
                            .context = call};
}
