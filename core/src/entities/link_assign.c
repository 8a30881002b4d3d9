/* Giving a holder all its targets at once. */
#include "entities/link_change.h"
#include "kin/link.h"
#include "links/sides.h"
#include "operations/edges.h"
#include "world/notes.h"

#include <inttypes.h>

enum {
    SEARCHED_LENGTH = 16
};

/* An array of target ids, in which set_has can look up an id. */
typedef struct id_set {
    const kin_entity *ids;
    size_t count;
    kin_map index; /* filled only if there are more than SEARCHED_LENGTH ids */
} id_set;

static bool set_has(const id_set *set, kin_entity id) {
    if (set->index.count > 0) return kin_map_find(&set->index, id) != NULL;
    for (size_t i = 0; i < set->count; i++) {
        if (set->ids[i] == id) return true;
    }
    return false;
}

static kin_status fill_set(kin_world *world, const kin_typedef *type, id_set *set, size_t count) {
    for (; set->count < count; set->count++) {
        kin_entity id = set->ids[set->count];
        if (id == 0) return kin_edge_check_target(world, type, id);
        if (set_has(set, id)) {
            return kin_fail(world, KIN_ERR_DUPLICATE, "%s would hold entity %" PRIu64 " twice", kin_name_of(type), id);
        }
        if (count > SEARCHED_LENGTH && !kin_map_put(world, &set->index, id)) return KIN_ERR_NOMEM;
    }
    return KIN_OK;
}

static kin_status remove_others(kin_world *world, kin_typedef *type, kin_entity holder, const id_set *kept) {
    for (size_t index = 0;;) {
        kin_entity target = kin_link_at(world, holder, type->id, index);
        if (!target) return KIN_OK;
        if (set_has(kept, target)) {
            index++;
        } else if (kin_journal_reserve(world, 2)) {
            kin_edge_remove(world, type, holder, target, 0, KIN_REMOVED);
        } else {
            return KIN_ERR_NOMEM;
        }
    }
}

static kin_status add_unless_dying(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target,
                                   unsigned how) {
    if (kin_status_of(world, holder) == KIN_ERR_DYING) {
        return kin_side_exists(type, holder, target) ? KIN_OK : KIN_ERR_DYING;
    }
    kin_status status = kin_edge_add(world, type, holder, target, how);
    if (status == KIN_ERR_REFUSED && (how & KIN_LINK_SKIP_REFUSED)) return KIN_OK;
    return status == KIN_EXISTS || status == KIN_ERR_DYING ? KIN_OK : status;
}

static kin_status assign_list(kin_world *world, kin_typedef *type, kin_entity holder, const kin_entity *targets,
                              size_t count, unsigned how) {
    id_set wanted = {.ids = targets, .index.scratch = true};
    kin_status status = fill_set(world, type, &wanted, count);
    if (status == KIN_OK) status = kin_edges_check_targets(world, type, holder, targets, count);
    if (status == KIN_OK && !(how & KIN_EDGE_KEEP_OTHERS)) status = remove_others(world, type, holder, &wanted);
    kin_map_free(world, &wanted.index);
    if (status == KIN_OK) status = kin_list_side_add(world, type, holder);
    for (size_t i = 0; i < count && status == KIN_OK; i++)
        status = add_unless_dying(world, type, holder, targets[i], how);
    return status;
}

kin_status kin_edges_assign(kin_world *world, kin_typedef *type, kin_entity holder, const kin_entity *targets,
                            size_t count, unsigned how) {
    if (type->store.kind == KIN_LINKS) return assign_list(world, type, holder, targets, count, how);
    if (count > 0 && targets[0]) return add_unless_dying(world, type, holder, targets[0], how);
    return how & KIN_EDGE_KEEP_OTHERS ? KIN_OK : kin_edges_remove_all(world, type, holder, KIN_REMOVED, true);
}

void kin_edges_order(kin_world *world, kin_typedef *type, kin_entity holder, const kin_entity *targets, size_t count) {
    const kin_block *block = kin_store_find(&type->store, kin_slot(holder));
    if (!block || type->store.kind != KIN_LINKS || count == 0) return;
    kin_list_move_to_front(*kin_block_list(block, kin_slot(holder)), targets, count);
    ++*world->layout.epoch;
}

kin_status kin_link_reorder(kin_world *world, kin_entity entity, kin_type type, const kin_entity *targets,
                            size_t count) {
    kin_typedef *list;
    kin_status status = kin_link_begin_list_change(world, entity, type, &list);
    if (status != KIN_OK) return status;
    bool are_its_own = count == kin_targets_of(list, entity).count;
    for (size_t i = 0; i < count && are_its_own; i++)
        are_its_own = kin_link_find(world, entity, type, targets[i], NULL);
    id_set given = {.ids = targets, .index.scratch = true};
    status = are_its_own ? fill_set(world, list, &given, count) : KIN_ERR_ARGUMENT;
    kin_map_free(world, &given.index);
    if (status == KIN_OK) kin_edges_order(world, list, entity, targets, count);
    if (status == KIN_OK || status == KIN_ERR_NOMEM) return status;
    return kin_fail(world, KIN_ERR_ARGUMENT, "a new order for the %s of entity %" PRIu64 " must name each target once",
                    kin_name_of(list), entity);
}
