/* world:phase and world:alpha. */
#include "claims/claims.h"
#include "lua/arguments.h"
#include "lua/errors.h"
#include "lua/world_box.h"
#include "systems/system_record.h"

/* The stack layout of world:phase. OPTIONS is a copy of the caller's table, GIVEN. */
enum {
    WORLD = 1,
    NAME,
    GIVEN,
    OPTIONS
};

int kin_lua_world_phase(lua_State *L) {
    static const char *const keys[] = {"fixed", "max_steps", "before", "after", NULL};
    kin_lua_world *world = kin_lua_check_world(L, WORLD);
    lua_settop(L, GIVEN);
    kin_phase_desc desc = {.name = kin_lua_check_name(L, NAME, "a phase's name")};
    const bool has_options = kin_lua_check_options(L, GIVEN, keys);
    lua_newtable(L);
    if (has_options) kin_lua_copy_options(L, GIVEN, OPTIONS, keys);
    desc.fixed = kin_lua_read_period(L, OPTIONS, "fixed");
    desc.max_steps = kin_lua_read_max_steps(L, OPTIONS);
    desc.before = kin_lua_read_phase_names(L, OPTIONS, "before", &desc.before_count);
    desc.after = kin_lua_read_phase_names(L, OPTIONS, "after", &desc.after_count);
    kin_lua_script_claim(L, world, "phase", desc.name);

    kin_world *core = kin_lua_core(L, world);
    const bool is_new = !kin_phase_is_known(core, desc.name);
    kin_status status = kin_phase_declare_scripted(core, &desc);
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
    if (is_new) kin_lua_warn_of_similar_phase(L, world, desc.name);
    for (size_t i = 0; world->core && i < desc.before_count + desc.after_count; i++) {
        const char *other = i < desc.before_count ? desc.before[i] : desc.after[i - desc.before_count];
        if (!kin_phase_is_known(world->core, other)) kin_lua_warn_of_similar_phase(L, world, other);
    }
    return 0;
}

static void offer_phase(void *guess, const char *phase) {
    kin_lua_guess_offer(guess, phase);
}

int kin_lua_world_alpha(lua_State *L) {
    const kin_world *core = kin_lua_self(L)->core;
    const char *name = kin_lua_check_name(L, NAME, "a phase's name");
    double alpha;
    if (kin_phase_alpha(core, name, &alpha) == KIN_OK) {
        lua_pushnumber(L, alpha);
        return 1;
    }
    if (kin_phase_is_known(core, name)) kin_lua_error(L, "the phase '%s' has no fixed step", name);
    kin_lua_guess guess = {.name = name};
    kin_phases_visit(core, offer_phase, &guess);
    kin_lua_error(L, "there is no phase '%s'%s", name, guess.hint);
}
