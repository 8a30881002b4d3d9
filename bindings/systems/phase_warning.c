/* The warning for a phase whose name is probably a misspelling of another's. Such a phase would silently never run. */
#include "lua/errors.h"
#include "lua/on_warning.h"
#include "lua/world_object.h"
#include "systems/system_record.h"

#include <stdio.h>
#include <string.h>

enum {
    SHORTEST_NAME = 4, /* shorter names often differ by one letter on purpose, as "ui" and "ai" do */
    LONG_NAME = 9      /* from this length on, names that are two edits apart count as similar */
};

typedef struct search {
    const char *phase;
    size_t distance;
    char nearest[KIN_MAX_NAME_LENGTH + 1]; /* "" while there is none */
} search;

/* Returns whether the names are equal apart from their digits, as "layer1" and "layer2" are. */
static bool differ_only_in_digits(const char *a, const char *b) {
    static const char digits[] = "0123456789";
    for (;; a++, b++) {
        a += strspn(a, digits);
        b += strspn(b, digits);
        if (*a != *b || !*a) return *a == *b;
    }
}

static void compare(void *context, const char *other) {
    search *found = context;
    size_t length = strlen(found->phase), other_length = strlen(other);
    size_t longer = length > other_length ? length : other_length, shorter = length + other_length - longer;
    size_t allowed = shorter >= LONG_NAME ? 2 : longer >= SHORTEST_NAME ? 1 : 0;
    if (longer - shorter > allowed || differ_only_in_digits(found->phase, other)) return;
    kin_lua_guess guess = {.name = found->phase};
    kin_lua_guess_offer(&guess, other);
    if (!guess.hint[0] || guess.distance > allowed || (found->nearest[0] && guess.distance >= found->distance)) return;
    found->distance = guess.distance;
    (void)snprintf(found->nearest, sizeof found->nearest, "%s", other);
}

void kin_lua_warn_of_similar_phase(lua_State *L, kin_lua_world *world, const char *phase) {
    if (!world->core || !kin_warnings_wanted(world->core)) return;
    search found = {.phase = phase};
    kin_phases_visit(world->core, compare, &found);
    if (found.nearest[0])
        kin_lua_warn(L, world, "the phase '%s' has nearly the name of the phase '%s'; is one of them misspelt?", phase,
                     found.nearest);
}
