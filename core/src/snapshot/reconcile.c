/*
 * The third step of a load: making the arrivals' links obey the current rules. A target may have died since the save,
 * an entity that stayed loaded may have changed its side, the rules may be new, or the file may be inconsistent. A
 * survey lists the flaws, and then they are repaired. A consistent snapshot needs only the survey.
 */
#include <inttypes.h>

#include "links/sides.h"
#include "links/sources.h"
#include "operations/refusal.h"
#include "snapshot/load.h"
#include "snapshot/neighbours.h"
#include "world/notes.h"

/* Flaws are repaired in the order of these kinds. */
typedef enum flaw_kind {
    FLAW_STALE,                 /* the target is dead, or stayed loaded and removed its side of the link */
    FLAW_ARRIVAL_LACKS_INVERSE, /* the holder stayed loaded, and its target arrives without the inverse */
    FLAW_ONE_SIDED,             /* the inverse side was not saved, or was not declared at the time of the save */
    FLAW_HOLDER_DIES,           /* the target is dead, and the rules require the holder to be destroyed too */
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
    kin_selection neighbours; /* KIN_LOAD_RETURN: the entities that stayed loaded and may link to the arrivals */
    bool failed;
} survey;

static void report(survey *self, kin_typedef *type, kin_entity holder, kin_entity target, flaw_kind kind) {
    if (!KIN_SCRATCH_PUSH(self->world, self->flaws, ((flaw){type, holder, target, kind}))) self->failed = true;
}

static bool has_arrived(const kin_loader *loader, kin_entity entity) {
    return kin_status_of(loader->world, entity) == KIN_OK && kin_selection_has(&loader->arrived, kin_slot(entity));
}

static bool was_orphaned_while_unloaded(const kin_world *world, kin_entity entity) {
    return kin_bit(kin_chunk_of(world, kin_slot(entity))->orphaned_while_unloaded, kin_slot_index(kin_slot(entity)));
}

/*
 * Reports a link to a dead target as a flaw, unless the rules keep such links. `paired` (see was_paired) means that the
 * target held the inverse side while the holder was unloaded. The holder is then destroyed only if the inverse type
 * destroys its targets, and the dead entity still linked to the holder when it died.
 */
static void survey_dead(survey *self, kin_typedef *type, kin_entity holder, kin_entity target, bool paired) {
    kin_target_rule rule = type->rules.on_target_destroyed;
    if (paired ? kin_link_destroys_targets(type->rules.inverse) && was_orphaned_while_unloaded(self->world, holder)
               : rule == KIN_TARGET_DESTROY) {
        report(self, type, holder, target, FLAW_HOLDER_DIES);
    } else if (rule != KIN_TARGET_KEEP || (type->rules.inverse && kin_is_future_id(self->world, target))) {
        report(self, type, holder, target, FLAW_STALE);
    }
}

/* Returns the type that was the inverse at the time of the save, if both sides were saved; otherwise NULL. */
static const kin_typedef *former_inverse(const kin_loader *loader, const kin_typedef *type) {
    const kin_staged_type *staged_types = loader->staged_types, *end = staged_types + loader->image.type_count,
                          *own = staged_types;
    while (own != end && own->type != type)
        own++;
    for (const kin_staged_type *other = staged_types; own != end && other != end; other++) {
        if (strcmp(other->saved->name, own->saved->inverse) == 0) return other->type;
    }
    return NULL;
}

/*
 * Returns whether this load returns unloaded entities, and `type` was saved together with the inverse that it has now.
 * If so, the entities that stayed loaded have held the inverse sides of the arrivals' links since the save.
 */
static bool was_paired(const kin_loader *loader, const kin_typedef *type) {
    return loader->mode == KIN_LOAD_RETURN && kin_is_saved_pair(type) &&
           former_inverse(loader, type) == type->rules.inverse;
}

/* Returns whether a type that destroys its targets has gained, lost or changed its inverse since the save. */
static bool has_new_pairing(const kin_loader *loader) {
    const kin_type_array *links = &loader->world->types.links;
    for (size_t i = 0; i < links->count; i++) {
        const kin_typedef *type = links->items[i];
        if (!kin_link_destroys_targets(type)) continue;
        if (former_inverse(loader, type) != (kin_is_saved_pair(type) ? type->rules.inverse : NULL)) return true;
    }
    return false;
}

/* Returns the only link type that can destroy an entity which has no saved link back, or 0 if there are several. */
static kin_type only_owning_link(const kin_world *world) {
    kin_type found = 0;
    for (size_t i = 0; i < world->types.links.count; i++) {
        const kin_typedef *type = world->types.links.items[i];
        if (!type->rules.owns || kin_is_saved_pair(type)) continue;
        if (found) return 0;
        found = type->id;
    }
    return found;
}

bool kin_load_list_orphan(kin_loader *loader, kin_entity entity) {
    kin_world *world = loader->world;
    const kin_map_entry *noted = kin_map_find(&world->dying.unloaded_links, entity);
    kin_death death = {.entity = entity, .link = noted ? (kin_type)noted->value : only_owning_link(world)};
    return KIN_SCRATCH_PUSH(world, loader->to_destroy, death);
}

/*
 * Adds to `to_destroy` every arrival whose owner died while the arrival was unloaded. An owner is the holder of a link
 * that destroys its targets. This is needed after a change of inverses, when the arrival has no saved link back that
 * could show whether it still belonged to that owner.
 */
static bool list_orphans_for_destruction(kin_loader *loader) {
    kin_world *world = loader->world;
    for (uint32_t i = 0; i < loader->image.chunk_count; i++) {
        uint32_t chunk = loader->image.chunks[i].number;
        KIN_EACH_BIT(index, world->slots.chunks.items[chunk]->orphaned_while_unloaded) {
            kin_entity entity = kin_layout_entity(&world->layout, chunk * KIN_CHUNK_SLOTS + index);
            if (!kin_load_list_orphan(loader, entity)) return false;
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

/* Targets are scattered in memory, so links are checked many at a time, which lets their cache misses overlap. */
enum {
    LINK_GROUP_SIZE = 128
};

typedef struct link_group {
    kin_typedef *type;
    unsigned scope;
    bool paired;
    size_t matched;
    size_t count;
    kin_entity holders[LINK_GROUP_SIZE];
    kin_entity targets[LINK_GROUP_SIZE];
} link_group;

static void prefetch_targets(const kin_layout *layout, const link_group *sides) {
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

static void survey_link_group(survey *self, link_group *sides) {
    kin_typedef *type = sides->type;
    const kin_typedef *inverse = type->rules.inverse;
    prefetch_targets(&self->world->layout, sides);
    for (size_t i = 0; i < sides->count; i++) {
        kin_entity holder = sides->holders[i], target = sides->targets[i];
        kin_status status = kin_status_of(self->world, target);
        if (status == KIN_OK && kin_selection_has(&self->loader->arrived, kin_slot(target))) {
            if (!(sides->scope & AMONG_ARRIVALS) || has_side(inverse, target, holder)) {
                sides->matched++;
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

/*
 * Lists the flaws in the arrivals' links of one type. In `scope`, OUTWARD checks the links to entities that are not
 * arrivals, and AMONG_ARRIVALS the links between two arrivals. Returns the number of links between two arrivals: only
 * those that have their inverse side with AMONG_ARRIVALS, and all of them without it.
 */
static size_t survey_arrivals(survey *self, kin_typedef *type, unsigned scope) {
    link_group sides = {.type = type, .scope = scope, .paired = was_paired(self->loader, type)};
    for (kin_holders holders = kin_holders_in(self->world, type, &self->loader->arrived); kin_holders_next(&holders);) {
        kin_targets targets = kin_holders_targets(&holders);
        for (uint32_t i = 0; i < targets.end; i++) {
            sides.holders[sides.count] = holders.entity;
            sides.targets[sides.count] = targets.items[i];
            if (++sides.count == LINK_GROUP_SIZE) survey_link_group(self, &sides);
        }
    }
    survey_link_group(self, &sides);
    return sides.matched;
}

static void survey_neighbours(survey *self, kin_typedef *type) {
    for (kin_holders holders = kin_holders_in(self->world, type, &self->neighbours); kin_holders_next(&holders);) {
        kin_targets targets = kin_holders_targets(&holders);
        for (const kin_entity *at = targets.items, *end = at + targets.end; at != end; at++) {
            if (!has_arrived(self->loader, *at) || has_side(type->rules.inverse, *at, holders.entity)) continue;
            report(self, type, holders.entity, *at, FLAW_ARRIVAL_LACKS_INVERSE);
        }
    }
}

/*
 * Returns true for exactly one type of an inverse pair: the single link, which is cheaper to search and follow than a
 * list, or the lower id if both are of one kind. It also returns true for a type that has no inverse.
 */
static bool is_narrow_side(const kin_typedef *type) {
    const kin_typedef *inverse = type->rules.inverse;
    if (!inverse) return true;
    return type->store.kind == inverse->store.kind ? type->id <= inverse->id : type->store.kind == KIN_LINK;
}

/*
 * Lists the flaws of both types of an inverse pair. Checking `wide`, the inverse of `narrow`, counts the links between
 * arrivals that have both sides. If `narrow` has exactly that many links between arrivals, all of them were counted, so
 * their inverse sides need not be looked up.
 */
static void survey_pair(survey *self, kin_typedef *narrow) {
    kin_typedef *wide = narrow->rules.inverse;
    size_t matched = survey_arrivals(self, wide, OUTWARD | AMONG_ARRIVALS);
    bool all_found = narrow->store.kind == KIN_LINK && matched == narrow->store.population;
    if (narrow != wide && !all_found && survey_arrivals(self, narrow, OUTWARD) != matched) {
        survey_arrivals(self, narrow, AMONG_ARRIVALS);
    }
    survey_neighbours(self, wide);
    if (narrow != wide) survey_neighbours(self, narrow);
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

/*
 * Adds the missing inverse side, from `found->target` to `found->holder`. If the inverse is a single link that already
 * points at another entity, one of the two links is removed, or the load fails if the snapshot itself has the conflict.
 */
static kin_status add_inverse_side(kin_loader *loader, const flaw *found) {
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
    bool is_outsider = loader->mode == KIN_LOAD_ADD && !has_arrived(loader, found->target);
    if (is_outsider && kin_refusal_is_full(inverse, found->target))
        return remove_side(world, found->type, found->holder, found->target);
    return kin_side_add(world, inverse, found->target, found->holder, KIN_NOTE_SILENT);
}

static kin_status repair(kin_loader *loader, const flaw *found) {
    if (!kin_side_exists(found->type, found->holder, found->target)) return KIN_OK;
    if (found->kind == FLAW_STALE) return remove_side(loader->world, found->type, found->holder, found->target);
    if (found->kind == FLAW_HOLDER_DIES) {
        const kin_typedef *inverse = found->type->rules.inverse;
        kin_death death = {.entity = found->holder,
                           .link = inverse && inverse->rules.owns ? inverse->id : found->type->id};
        return KIN_SCRATCH_PUSH(loader->world, loader->to_destroy, death) ? KIN_OK : KIN_ERR_NOMEM;
    }
    return kin_side_exists(found->type->rules.inverse, found->target, found->holder) ? KIN_OK
                                                                                     : add_inverse_side(loader, found);
}

/* Checks the arrivals' lists against their `max`, and the lists that the repairs since `mark` have changed. */
static kin_status check_lengths(kin_loader *loader, size_t mark) {
    kin_world *world = loader->world;
    kin_status status = KIN_OK;
    for (size_t i = 0; i < world->types.links.count; i++) {
        const kin_typedef *type = world->types.links.items[i];
        if (!type->rules.max) continue;
        for (kin_holders at = kin_holders_in(world, type, &loader->arrived); status == KIN_OK && kin_holders_next(&at);)
            status = kin_refusal_check_length(world, type, at.entity);
    }
    for (size_t i = mark; i < world->journal.notes.count && status == KIN_OK; i++) {
        const kin_note *note = &world->journal.notes.items[i];
        status = kin_refusal_check_length(world, note->type, note->holder);
    }
    return status;
}

kin_status kin_load_reconcile(kin_loader *loader) {
    kin_world *world = loader->world;
    size_t mark = world->journal.notes.count;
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
    if (loader->mode == KIN_LOAD_RETURN && has_new_pairing(loader) && !list_orphans_for_destruction(loader))
        self.failed = true;
    kin_status status = self.failed ? KIN_ERR_NOMEM : KIN_OK;
    for (flaw_kind kind = FLAW_STALE; kind < FLAW_KIND_COUNT; kind++) {
        for (size_t i = 0; i < self.flaws.count && status == KIN_OK; i++) {
            if (self.flaws.items[i].kind == kind) status = repair(loader, &self.flaws.items[i]);
        }
    }
    KIN_SCRATCH_RELEASE(world, self.flaws);
    kin_selection_free(world, &self.neighbours);
    for (size_t i = 0; i < links->count && status == KIN_OK; i++) {
        kin_typedef *type = links->items[i];
        if (type->rules.acyclic && is_narrow_side(type)) status = kin_load_break_cycles(loader, type);
    }
    return status == KIN_OK ? check_lengths(loader, mark) : status;
}
