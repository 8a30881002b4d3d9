/* Working out the link rules from the declarations, and applying them to the links that exist. */
#include "declarations/link_rules.h"
#include "declarations/link_pools.h"
#include "entities/destroy.h"
#include "kin/link.h"
#include "links/cycles.h"
#include "links/sides.h"
#include "links/sources.h"
#include "operations/journal.h"
#include "operations/refusal.h"
#include "types/type_registry.h"
#include "world/notes.h"

#include <inttypes.h>
#include <string.h>

static kin_status set_inverse(kin_world *world, kin_typedef *type, kin_typedef *inverse) {
    const kin_typedef *former = type->rules.inverse;
    if (former && former != inverse) {
        return kin_fail(world, KIN_ERR_RULE, "%s cannot have both %s and %s as its inverse", kin_name_of(type),
                        kin_name_of(former), kin_name_of(inverse));
    }
    type->rules.inverse = inverse;
    return KIN_OK;
}

static kin_status pair_up(kin_world *world, kin_typedef *type) {
    const kin_link_rules *declared = &type->schema->info.rules;
    if (type->withdrawn || !declared->inverse) return KIN_OK;
    kin_typedef *inverse = kin_typedef_of(world, kin_type_find(world, declared->inverse));
    type->rules.waiting = !inverse;
    if (!inverse) return KIN_OK;
    if (!kin_is_link(inverse)) {
        return kin_fail(world, KIN_ERR_RULE, "%s cannot be the inverse of %s, since it is not a link type",
                        kin_name_of(inverse), kin_name_of(type));
    }
    if (inverse == type && declared->acyclic) {
        return kin_fail(world, KIN_ERR_RULE,
                        "%s cannot be both acyclic and its own inverse: each link would be a cycle", kin_name_of(type));
    }
    kin_status status = set_inverse(world, type, inverse);
    return status == KIN_OK ? set_inverse(world, inverse, type) : status;
}

static bool declares_refusals(const kin_typedef *type) {
    if (!type || type->withdrawn) return false;
    return type->schema->info.rules.max || type->schema->info.rules.no_replace || type->schema->hooks.can_add;
}

static void resolve_defaults(kin_typedef *type) {
    const kin_link_rules declared = type->withdrawn ? (kin_link_rules){0} : type->schema->info.rules;
    kin_rules *rules = &type->rules;
    rules->on_target_destroyed = declared.on_target_destroyed;
    if (declared.on_target_destroyed == KIN_TARGET_DEFAULT) {
        rules->on_target_destroyed = rules->inverse ? KIN_TARGET_UNLINK : KIN_TARGET_KEEP;
    }
    rules->acyclic = declared.acyclic || (rules->inverse && rules->inverse->schema->info.rules.acyclic);
    rules->owns = declared.owns;
    rules->ordered = declared.ordered;
    rules->no_replace = declared.no_replace;
    rules->max = declared.max;
    rules->may_refuse = declares_refusals(type) || declares_refusals(rules->inverse);
}

static kin_status resolve(kin_world *world, const kin_type_array *links) {
    kin_status status = KIN_OK;
    for (size_t i = 0; i < links->count; i++)
        links->items[i]->rules = (kin_rules){0};
    for (size_t i = 0; i < links->count && status == KIN_OK; i++)
        status = pair_up(world, links->items[i]);
    for (size_t i = 0; i < links->count && status == KIN_OK; i++)
        resolve_defaults(links->items[i]);
    return status;
}

static bool has_target_rule(const kin_rules *rules) {
    return rules->on_target_destroyed > KIN_TARGET_KEEP;
}

/* Returns the position of the first type whose id is at least `id`. */
static size_t position_of(const kin_type_array *types, kin_type id) {
    size_t low = 0;
    for (size_t high = types->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (types->items[middle]->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Adds each of these types to `watchers` or removes it, according to its rules. The array must have room for all. */
static void update_watchers(kin_world *world, const kin_type_array *links) {
    kin_type_array *watchers = &world->types.watchers;
    for (size_t i = 0; i < links->count; i++) {
        kin_typedef *type = links->items[i];
        size_t at = position_of(watchers, type->id);
        kin_typedef **place = watchers->items + at;
        bool listed = at < watchers->count && *place == type;
        bool watches = !type->rules.inverse && has_target_rule(&type->rules);
        if (listed && !watches) memmove((void *)place, (void *)(place + 1), (--watchers->count - at) * sizeof(void *));
        if (listed || !watches) continue;
        memmove((void *)(place + 1), (void *)place, (watchers->count++ - at) * sizeof(void *));
        *place = type;
    }
}

static kin_status add_mirror(kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target) {
    kin_typedef *inverse = type->rules.inverse;
    if (kin_side_exists(inverse, target, holder)) return KIN_OK;
    kin_entity other_holder = inverse->store.kind == KIN_LINK ? kin_link_at(world, target, inverse->id, 0) : 0;
    if (!other_holder) return kin_side_add(world, inverse, target, holder, KIN_SIDE_UNRECORDED);
    return kin_fail(world, KIN_ERR_RULE,
                    "%s cannot become the inverse of %s: entity %" PRIu64 " links to entity %" PRIu64
                    ", whose single %s is entity %" PRIu64,
                    kin_name_of(inverse), kin_name_of(type), holder, target, kin_name_of(inverse), other_holder);
}

static kin_status add_mirrors(kin_world *world, const kin_typedef *type) {
    kin_status status = KIN_OK;
    uint32_t slot = 0;
    for (kin_entity holder; status == KIN_OK && (holder = kin_link_next_holder(world, type, &slot));) {
        kin_targets targets = kin_targets_of(type, holder);
        for (uint32_t i = 0; i < targets.end && status == KIN_OK; i++) {
            if (kin_layout_alive(&world->layout, targets.items[i]))
                status = add_mirror(world, type, holder, targets.items[i]);
        }
    }
    return status;
}

static kin_status remove_stale(kin_world *world, kin_typedef *type, kin_deaths *to_destroy) {
    uint32_t slot = 0;
    for (kin_entity holder; (holder = kin_link_next_holder(world, type, &slot));) {
        for (size_t index = kin_targets_of(type, holder).count; index-- > 0;) {
            kin_entity target = kin_link_at(world, holder, type->id, index);
            if (kin_status_of(world, target) != KIN_ERR_DEAD) continue;
            bool destroys_holder = type->rules.on_target_destroyed == KIN_TARGET_DESTROY;
            kin_death death = {.entity = holder, .link = type->id};
            if (destroys_holder && !KIN_SCRATCH_PUSH(world, *to_destroy, death)) return KIN_ERR_NOMEM;
            /* before_destroy runs ahead of any on_delete of the holder, so this link stays until the holder dies. */
            if (destroys_holder && kin_dying_has_hook(world, holder)) continue;
            if (!kin_journal_reserve(world, 1)) return KIN_ERR_NOMEM;
            kin_side_remove(world, type, holder, target, KIN_LINK_TIDY, KIN_TARGET_DESTROYED);
        }
    }
    return KIN_OK;
}

static kin_status check_lengths(kin_world *world, const kin_typedef *type) {
    kin_status status = KIN_OK;
    uint32_t slot = 0;
    for (kin_entity holder; status == KIN_OK && (holder = kin_link_next_holder(world, type, &slot));)
        status = kin_refusal_check_length(world, type, holder);
    return status;
}

/*
 * Makes the existing links obey the new rules. `former` holds the previous rules of each type in `links`. Each loop
 * covers all the types before the next begins, since it needs the previous loop to have handled both a type and its
 * inverse.
 */
static kin_status enforce_rules(kin_world *world, const kin_type_array *links, const kin_rules *former,
                                kin_deaths *to_destroy) {
    kin_status status = KIN_OK;
    for (size_t i = 0; i < links->count && status == KIN_OK; i++) {
        const kin_rules *rules = &links->items[i]->rules;
        if (!rules->inverse && (has_target_rule(rules) || rules->acyclic))
            status = kin_sources_build(world, links->items[i]);
    }
    for (size_t i = 0; i < links->count && status == KIN_OK; i++) {
        kin_typedef *type = links->items[i];
        if (has_target_rule(&type->rules) && !has_target_rule(&former[i]))
            status = remove_stale(world, type, to_destroy);
    }
    for (size_t i = 0; i < links->count && status == KIN_OK; i++) {
        const kin_typedef *type = links->items[i];
        if (type->rules.inverse && type->rules.inverse != former[i].inverse) status = add_mirrors(world, type);
    }
    for (size_t i = 0; i < links->count && status == KIN_OK; i++) {
        const kin_typedef *type = links->items[i];
        bool is_new = !former[i].acyclic || type->rules.inverse != former[i].inverse;
        if (type->rules.acyclic && is_new) status = kin_cycle_check_all(world, type);
        bool may_be_over = type->rules.max != former[i].max || type->rules.inverse != former[i].inverse;
        if (status == KIN_OK && type->rules.max && may_be_over) status = check_lengths(world, type);
    }
    return status;
}

static kin_status apply(kin_world *world, const kin_type_array *links, const kin_rules *former) {
    kin_deaths to_destroy = {0};
    kin_pool_changes pools = {0};
    size_t note_mark = world->journal.notes.count;
    kin_status status = resolve(world, links);
    if (status == KIN_OK) status = kin_pool_changes_migrate(world, links, &pools);
    if (status == KIN_OK) status = enforce_rules(world, links, former, &to_destroy);
    update_watchers(world, links);
    for (size_t i = 0; i < to_destroy.count && status == KIN_OK; i++)
        status = kin_dying_mark_by_rule(world, to_destroy.items[i].entity, to_destroy.items[i].link);
    if (status == KIN_OK) status = kin_pool_changes_assign(world, &pools);
    if (status == KIN_OK) kin_pool_changes_install(world, links, &pools, note_mark);
    kin_pool_changes_free(world, &pools);
    KIN_SCRATCH_RELEASE(world, to_destroy);
    return status;
}

static kin_status apply_or_undo(kin_world *world, const kin_type_array *links) {
    KIN_ARRAY(kin_rules) former = {0};
    if (!KIN_RESERVE(world, world->types.watchers, links->count) || !KIN_SCRATCH_RESERVE(world, former, links->count)) {
        return KIN_ERR_NOMEM;
    }
    for (size_t i = 0; i < links->count; i++)
        former.items[i] = links->items[i]->rules;
    size_t note_mark = world->journal.notes.count;
    size_t dying_mark = world->dying.queue.count;
    kin_status status = apply(world, links, former.items);
    if (status != KIN_OK) {
        kin_dying_unmark(world, dying_mark);
        kin_journal_undo(world, note_mark);
        for (size_t i = 0; i < links->count; i++)
            links->items[i]->rules = former.items[i];
        update_watchers(world, links);
    }
    for (size_t i = 0; i < links->count; i++) {
        kin_typedef *type = links->items[i];
        if (type->rules.inverse && type->indexed) kin_sources_free(world, type);
        if (status != KIN_OK) continue;
        type->schema->info.inverse = type->rules.inverse ? type->rules.inverse->id : 0;
        if (type->rules.inverse != former.items[i].inverse) kin_hooks_refresh(world, type);
    }
    KIN_SCRATCH_RELEASE(world, former);
    return status;
}

/* Adds a link type and its current inverse to `links`. It ignores NULL and other kinds of type. */
static bool add_pair(kin_world *world, kin_type_array *links, kin_typedef *type) {
    if (!type || !kin_is_link(type)) return true;
    return KIN_SCRATCH_PUSH(world, *links, type) &&
           (!type->rules.inverse || KIN_SCRATCH_PUSH(world, *links, type->rules.inverse));
}

/* Adds the link types whose rules may change now that this type is declared. */
static bool add_affected(kin_world *world, kin_type_array *links, kin_typedef *declared) {
    kin_typedef *named = kin_typedef_of(world, kin_type_find(world, declared->schema->info.rules.inverse));
    if (!add_pair(world, links, declared) || !add_pair(world, links, named)) return false;
    kin_types_search search = kin_types_search_for(&world->types.by_inverse, kin_name_of(declared));
    for (kin_typedef *waiting; (waiting = kin_types_next_waiting(&search, kin_name_of(declared))) != NULL;)
        if (!add_pair(world, links, waiting)) return false;
    return true;
}

kin_status kin_rules_apply(kin_world *world) {
    kin_type_array links = {0};
    kin_status status = KIN_OK;
    for (size_t i = 0; i < world->types.replaced.count && status == KIN_OK; i++)
        if (!add_affected(world, &links, world->types.replaced.items[i].type)) status = KIN_ERR_NOMEM;
    if (status == KIN_OK && links.count > 0) {
        kin_types_sort_distinct(&links);
        status = apply_or_undo(world, &links);
    }
    KIN_SCRATCH_RELEASE(world, links);
    return status;
}
