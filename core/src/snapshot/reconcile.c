/*
 * The third step of a load: making the arrivals' links obey the rules in force. Targets may have died meanwhile, the
 * side that stayed may have changed, the rules may be new, and the file may lie. Links are first surveyed and then
 * mended, and a consistent snapshot needs only the survey.
 */
#include <inttypes.h>

#include "links/sides.h"
#include "links/sources.h"
#include "snapshot/load.h"
#include "snapshot/neighbours.h"
#include "world/notes.h"

/* In the order in which they are mended. */
typedef enum flaw_kind {
    FLAW_STALE,      /* the target is gone, or stayed loaded and has let go of the holder */
    FLAW_CLAIMED,    /* the holder stayed loaded, and its target arrives without the inverse */
    FLAW_ONE_SIDED,  /* the inverse was not saved, or not declared then */
    FLAW_CONDEMNING, /* the target is gone, and takes the holder with it */
    FLAW_KIND_COUNT
} flaw_kind;

typedef struct flaw {
    kin_typedef *type;
    kin_entity holder;
    kin_entity target;
    flaw_kind kind;
} flaw;

typedef struct survey {
    kin_loader *loader;
    kin_world *world;
    KIN_ARRAY(flaw) flaws;
    kin_selection neighbours; /* of a part that returns */
    bool failed;
} survey;

static void report(survey *self, kin_typedef *type, kin_entity holder, kin_entity target, flaw_kind kind) {
    if (!KIN_SCRATCH_PUSH(self->world, self->flaws, ((flaw){type, holder, target, kind}))) self->failed = true;
}

static bool has_arrived(const kin_loader *loader, kin_entity entity) {
    return kin_status_of(loader->world, entity) == KIN_OK && kin_selection_has(&loader->arrived, kin_slot(entity));
}

static bool is_bereft(const kin_world *world, kin_entity entity) {
    return kin_bit(kin_chunk_of(world, kin_slot(entity))->bereft, kin_slot_index(kin_slot(entity)));
}

/* A target that kept its side of the link takes the holder along only if it had not let go of it before it died. */
static void survey_dead(survey *self, kin_typedef *type, kin_entity holder, kin_entity target, bool paired) {
    kin_target_rule rule = type->rules.on_target_destroyed;
    if (paired ? kin_takes_targets_along(type->rules.inverse) && is_bereft(self->world, holder)
               : rule == KIN_TARGET_DESTROY) {
        report(self, type, holder, target, FLAW_CONDEMNING);
    } else if (rule != KIN_TARGET_KEEP || (type->rules.inverse && kin_is_yet_to_come(self->world, target))) {
        report(self, type, holder, target, FLAW_STALE);
    }
}

/* The type that was the inverse when the snapshot was made, if both sides were saved then. */
static const kin_typedef *former_inverse(const kin_loader *loader, const kin_typedef *type) {
    const kin_arrival *arrivals = loader->arrivals, *end = arrivals + loader->image.type_count, *own = arrivals;
    while (own != end && own->type != type)
        own++;
    for (const kin_arrival *other = arrivals; own != end && other != end; other++) {
        if (strcmp(other->saved->name, own->saved->inverse) == 0) return other->type;
    }
    return NULL;
}

/* Whether the entities that stayed loaded have been keeping the other side of these links all along. */
static bool was_paired(const kin_loader *loader, const kin_typedef *type) {
    return loader->mode == KIN_LOAD_RETURN && kin_is_saved_pair(type) &&
           former_inverse(loader, type) == type->rules.inverse;
}

/* Whether a type that takes its targets along has gained, lost or changed its inverse since the snapshot. */
static bool has_new_pairing(const kin_loader *loader) {
    const kin_type_array *links = &loader->world->types.links;
    for (size_t i = 0; i < links->count; i++) {
        const kin_typedef *type = links->items[i];
        if (!kin_takes_targets_along(type)) continue;
        if (former_inverse(loader, type) != (kin_is_saved_pair(type) ? type->rules.inverse : NULL)) return true;
    }
    return false;
}

/* Then the bereft have no side of their own that could show that they had left the one that died. */
static bool condemn_bereft(kin_loader *loader) {
    kin_world *world = loader->world;
    for (uint32_t i = 0; i < loader->image.chunk_count; i++) {
        uint32_t chunk = loader->image.chunks[i].number;
        KIN_EACH_BIT(index, world->slots.chunks.items[chunk]->bereft) {
            kin_entity entity = kin_layout_entity(&world->layout, chunk * KIN_CHUNK_SLOTS + index);
            if (!KIN_SCRATCH_PUSH(world, loader->condemned, entity)) return false;
        }
    }
    return true;
}

static inline bool has_side(const kin_typedef *type, kin_entity holder, kin_entity target) {
    if (type->store.kind == KIN_LINKS) return kin_side_exists(type, holder, target);
    const kin_block *block = kin_store_find(&type->store, kin_slot(holder));
    return block && *kin_block_target(block, kin_slot(holder)) == target;
}

typedef enum survey_scope {
    OUTWARD = 1,
    AMONG_ARRIVALS = 2
} survey_scope;

/* Targets lie all over memory, so sides are looked up many at a time, and their cache misses overlap. */
enum {
    BATCH_SIZE = 128
};

typedef struct batch {
    kin_typedef *type;
    unsigned scope;
    bool paired;
    size_t answered;
    size_t count;
    kin_entity holders[BATCH_SIZE];
    kin_entity targets[BATCH_SIZE];
} batch;

static void prefetch_targets(const kin_layout *layout, const batch *sides) {
    const kin_typedef *inverse = sides->scope & AMONG_ARRIVALS ? sides->type->rules.inverse : NULL;
    for (size_t i = 0; i < sides->count; i++) {
        uint32_t slot = kin_slot(sides->targets[i]);
        if (slot < layout->slot_count) KIN_PREFETCH(&layout->states[slot]);
        const kin_block *block = inverse ? kin_store_block(&inverse->store, kin_slot_chunk(slot)) : NULL;
        if (!block) continue;
        KIN_PREFETCH(&block->mask[kin_slot_index(slot) / 64]);
        KIN_PREFETCH(inverse->store.kind == KIN_LINK ? (void *)kin_block_target(block, slot)
                                                     : (void *)kin_block_list(block, slot));
    }
}

static void survey_batch(survey *self, batch *sides) {
    kin_typedef *type = sides->type;
    const kin_typedef *inverse = type->rules.inverse;
    prefetch_targets(&self->world->layout, sides);
    for (size_t i = 0; i < sides->count; i++) {
        kin_entity holder = sides->holders[i], target = sides->targets[i];
        kin_status status = kin_status_of(self->world, target);
        if (status == KIN_OK && kin_selection_has(&self->loader->arrived, kin_slot(target))) {
            if (!(sides->scope & AMONG_ARRIVALS) || has_side(inverse, target, holder)) {
                sides->answered++;
            } else {
                report(self, type, holder, target, FLAW_ONE_SIDED);
            }
        } else if ((sides->scope & OUTWARD) && status == KIN_ERR_DEAD) {
            survey_dead(self, type, holder, target, sides->paired);
        } else if ((sides->scope & OUTWARD) && status == KIN_OK && inverse && !has_side(inverse, target, holder)) {
            report(self, type, holder, target, sides->paired ? FLAW_STALE : FLAW_ONE_SIDED);
        } else if (status == KIN_ERR_NOT_LOADED && inverse) {
            kin_neighbours_add(self->world, target, holder);
        }
    }
    sides->count = 0;
}

/* Surveys the arrivals' links of one type. Returns how many of those among them have an inverse, or were not asked. */
static size_t survey_arrivals(survey *self, kin_typedef *type, unsigned scope) {
    batch sides = {.type = type, .scope = scope, .paired = was_paired(self->loader, type)};
    for (kin_holders holders = kin_holders_in(self->world, type, &self->loader->arrived); kin_holders_next(&holders);) {
        kin_targets targets = kin_holders_targets(&holders);
        for (uint32_t i = 0; i < targets.end; i++) {
            sides.holders[sides.count] = holders.entity;
            sides.targets[sides.count] = targets.items[i];
            if (++sides.count == BATCH_SIZE) survey_batch(self, &sides);
        }
    }
    survey_batch(self, &sides);
    return sides.answered;
}

static void survey_stayers(survey *self, kin_typedef *type) {
    for (kin_holders holders = kin_holders_in(self->world, type, &self->neighbours); kin_holders_next(&holders);) {
        kin_targets targets = kin_holders_targets(&holders);
        for (const kin_entity *at = targets.items, *end = at + targets.end; at != end; at++) {
            if (!has_arrived(self->loader, *at) || has_side(type->rules.inverse, *at, holders.entity)) continue;
            report(self, type, holders.entity, *at, FLAW_CLAIMED);
        }
    }
}

/* Of two inverse types, one is single if either is. It is the cheaper one to look into, and to follow. */
static bool is_narrow_side(const kin_typedef *type) {
    const kin_typedef *inverse = type->rules.inverse;
    if (!inverse) return true;
    return type->store.kind == inverse->store.kind ? type->id <= inverse->id : type->store.kind == KIN_LINK;
}

/* If the narrow side has as many links among arrivals as the other has found in it, it has no others. */
static void survey_pair(survey *self, kin_typedef *narrow) {
    kin_typedef *wide = narrow->rules.inverse;
    size_t answered = survey_arrivals(self, wide, OUTWARD | AMONG_ARRIVALS);
    bool all_found = narrow->store.kind == KIN_LINK && answered == narrow->store.population;
    if (narrow != wide && !all_found && survey_arrivals(self, narrow, OUTWARD) != answered) {
        survey_arrivals(self, narrow, AMONG_ARRIVALS);
    }
    survey_stayers(self, wide);
    if (narrow != wide) survey_stayers(self, narrow);
}

static kin_status remove_side(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target) {
    if (!kin_journal_reserve(world, 1)) return KIN_ERR_NOMEM;
    kin_side_remove(world, type, holder, target, KIN_LINK_TIDY, KIN_REMOVED);
    return KIN_OK;
}

kin_status kin_load_unlink(kin_loader *loader, kin_typedef *type, kin_entity holder, kin_entity target) {
    kin_status status = remove_side(loader->world, type, holder, target);
    if (status != KIN_OK || !type->rules.inverse || kin_status_of(loader->world, target) != KIN_OK) return status;
    return remove_side(loader->world, type->rules.inverse, target, holder);
}

/* Gives the target its side of the link, unless that is single and another has the better claim to it. */
static kin_status answer(kin_loader *loader, const flaw *found) {
    kin_world *world = loader->world;
    kin_typedef *inverse = found->type->rules.inverse;
    kin_entity rival = inverse->store.kind == KIN_LINK ? kin_link_at(world, found->target, inverse->id, 0) : 0;
    if (rival && found->kind == FLAW_ONE_SIDED && has_arrived(loader, found->target) && has_arrived(loader, rival)) {
        return kin_fail(world, KIN_ERR_RULE,
                        "in the snapshot, entities %" PRIu64 " and %" PRIu64 " both claim the %s of entity %" PRIu64
                        ", which is a single link",
                        rival, found->holder, kin_name_of(inverse), found->target);
    }
    if (rival) {
        bool rival_stayed = kin_status_of(world, rival) == KIN_OK && !has_arrived(loader, rival);
        if (found->kind == FLAW_ONE_SIDED || rival_stayed) {
            return remove_side(world, found->type, found->holder, found->target);
        }
        kin_status status = kin_load_unlink(loader, inverse, found->target, rival);
        if (status != KIN_OK) return status;
    }
    return kin_side_add(world, inverse, found->target, found->holder, KIN_NOTE_SILENT);
}

static kin_status mend(kin_loader *loader, const flaw *found) {
    if (!kin_side_exists(found->type, found->holder, found->target)) return KIN_OK;
    if (found->kind == FLAW_STALE) return remove_side(loader->world, found->type, found->holder, found->target);
    if (found->kind == FLAW_CONDEMNING) {
        return KIN_SCRATCH_PUSH(loader->world, loader->condemned, found->holder) ? KIN_OK : KIN_ERR_NOMEM;
    }
    return kin_side_exists(found->type->rules.inverse, found->target, found->holder) ? KIN_OK : answer(loader, found);
}

kin_status kin_load_reconcile(kin_loader *loader) {
    kin_world *world = loader->world;
    const kin_type_array *links = &world->types.links;
    survey self = {.loader = loader, .world = world};
    if (loader->mode == KIN_LOAD_RETURN)
        self.failed = kin_neighbours_select(world, &loader->arrived, &self.neighbours) != KIN_OK;
    for (size_t i = 0; i < links->count; i++) {
        kin_typedef *type = links->items[i];
        if (type->rules.inverse && is_narrow_side(type)) survey_pair(&self, type);
        if (!type->rules.inverse && type->rules.on_target_destroyed != KIN_TARGET_KEEP) {
            survey_arrivals(&self, type, OUTWARD);
        }
    }
    if (loader->mode == KIN_LOAD_RETURN && has_new_pairing(loader) && !condemn_bereft(loader)) self.failed = true;
    kin_status status = self.failed ? KIN_ERR_NOMEM : KIN_OK;
    for (flaw_kind kind = FLAW_STALE; kind < FLAW_KIND_COUNT; kind++) {
        for (size_t i = 0; i < self.flaws.count && status == KIN_OK; i++) {
            if (self.flaws.items[i].kind == kind) status = mend(loader, &self.flaws.items[i]);
        }
    }
    KIN_SCRATCH_RELEASE(world, self.flaws);
    kin_selection_free(world, &self.neighbours);
    for (size_t i = 0; i < links->count && status == KIN_OK; i++) {
        kin_typedef *type = links->items[i];
        if (type->rules.acyclic && is_narrow_side(type)) status = kin_load_break_cycles(loader, type);
    }
    return status;
}
