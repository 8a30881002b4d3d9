/* Keeps the most frequent of a function's exits. */
#include "tiers/tally.h"

#include <stdio.h>
#include <string.h>

kin_tally_place *kin_tally_find(kin_tally *tally, int32_t line, const char *text) {
    kin_tally_place *rarest = tally->places;
    for (kin_tally_place *place = tally->places; place != tally->places + KIN_TALLY_PLACES; place++) {
        if (place->line == line && strcmp(place->text, text) == 0) return place;
        if (place->exits < rarest->exits) rarest = place;
    }
    rarest->line = line;
    (void)snprintf(rarest->text, sizeof rarest->text, "%s", text);
    return rarest;
}

void kin_tally_halve(kin_tally *tally) {
    tally->rows /= 2;
    tally->exits /= 2;
    for (int i = 0; i < KIN_TALLY_PLACES; i++)
        tally->places[i].exits /= 2;
}

const kin_tally_place *kin_tally_most_frequent(const kin_tally *tally) {
    const kin_tally_place *most = tally->places;
    for (int i = 1; i < KIN_TALLY_PLACES; i++)
        if (tally->places[i].exits > most->exits) most = &tally->places[i];
    return most->exits ? most : NULL;
}
