/* Memoised searches along links. None of them recurses, so a path may have any length. */
#include "query/path_memo.h"

#include "links/sources.h"

#include <string.h>

enum {
    PAGE_SIZE_IN_BYTES = KIN_CHUNK_SLOTS * sizeof(uint64_t)
};

/*
 * The answers in a memo. From FIRST_NUMBER on they count the slot that a climb ends at, an index in `open`, or the
 * version of an entity that was reached.
 */
enum {
    UNKNOWN,
    NO,
    YES,
    CLIMBING,
    FIRST_NUMBER
};

static void free_memo(kin_world *world, kin_path_memo *memo) {
    for (size_t i = 0; i < memo->pages.count; i++)
        if (memo->pages.items[i]) kin_scratch_resize(world, memo->pages.items[i], PAGE_SIZE_IN_BYTES, 0);
    KIN_SCRATCH_RELEASE(world, memo->pages);
}

void kin_paths_free(kin_paths *paths) {
    for (uint32_t i = 0; i < paths->most_asked + KIN_SPARE_PATH_MEMOS; i++)
        free_memo(paths->world, &paths->memos[i]);
    free_memo(paths->world, &paths->passing);
    free_memo(paths->world, &paths->visited);
    KIN_SCRATCH_RELEASE(paths->world, paths->frames);
    KIN_SCRATCH_RELEASE(paths->world, paths->open);
    KIN_SCRATCH_RELEASE(paths->world, paths->found);
}

static void empty(kin_world *world, kin_path_memo *memo) {
    if (++memo->generation == 0) {
        free_memo(world, memo);
        memo->generation = 1;
    }
    memo->epoch = *world->layout.epoch;
    memo->era = world->layout.era;
    memo->is_filled = memo->meets_future = memo->meets_unloaded = false;
}

static bool is_same(const kin_path_question *a, const kin_path_question *b) {
    return a->link == b->link && a->having == b->having && a->to == b->to && a->from == b->from &&
           a->subquery == b->subquery;
}

static bool is_current(const kin_paths *paths, const kin_path_memo *memo) {
    const kin_world *world = paths->world;
    const kin_path_question *question = &memo->question;
    if (question->subquery) return memo->round == paths->round;
    if (memo->era != world->layout.era || question->link->changed_at > memo->epoch) return false;
    if (memo->meets_future && *world->layout.epoch != memo->epoch) return false;
    if (memo->meets_unloaded && world->slots.restored_at > memo->epoch) return false;
    return !question->having || question->having->changed_at <= memo->epoch;
}

kin_path_memo *kin_paths_memo(kin_paths *paths, kin_path_question question, bool is_passing) {
    kin_path_memo *memo = is_passing ? &paths->passing : paths->memos;
    const uint32_t count = is_passing ? 0 : paths->most_asked + KIN_SPARE_PATH_MEMOS;
    for (uint32_t i = 1; i < count && !is_same(&memo->question, &question); i++) {
        kin_path_memo *other = &paths->memos[i];
        if (other->last_use < memo->last_use || is_same(&other->question, &question)) memo = other;
    }
    if (!is_same(&memo->question, &question) || !is_current(paths, memo)) empty(paths->world, memo);
    memo->question = question;
    memo->round = paths->round;
    memo->last_use = ++paths->uses;
    return memo;
}

static inline uint32_t answer_for(const kin_path_memo *memo, kin_entity entity) {
    const uint32_t slot = kin_slot(entity), chunk = kin_slot_chunk(slot);
    const uint64_t *page = chunk < memo->pages.count ? memo->pages.items[chunk] : NULL;
    const uint64_t entry = page ? page[kin_slot_index(slot)] : 0;
    return entry >> 32 == memo->generation ? (uint32_t)entry : UNKNOWN;
}

/* Empties the memo, since a search that stops half way leaves it with wrong answers. Returns false. */
static bool fail(kin_paths *paths, kin_path_memo *memo) {
    empty(paths->world, memo);
    paths->has_failed = true;
    return false;
}

static bool add_page(kin_world *world, kin_path_memo *memo, uint32_t chunk) {
    if (chunk >= memo->pages.count && !KIN_SCRATCH_RESERVE(world, memo->pages, chunk + 1 - memo->pages.count))
        return false;
    while (memo->pages.count <= chunk)
        memo->pages.items[memo->pages.count++] = NULL;
    uint64_t *page = memo->pages.items[chunk] = kin_scratch_resize(world, NULL, 0, PAGE_SIZE_IN_BYTES);
    if (page) memset(page, 0, PAGE_SIZE_IN_BYTES);
    return page != NULL;
}

/* Returns false if there is no memory, which cannot happen for an entity that has an answer already. */
static inline bool set_answer(kin_paths *paths, kin_path_memo *memo, kin_entity entity, uint32_t answer) {
    const uint32_t slot = kin_slot(entity), chunk = kin_slot_chunk(slot);
    if ((chunk >= memo->pages.count || !memo->pages.items[chunk]) && !add_page(paths->world, memo, chunk))
        return fail(paths, memo);
    memo->pages.items[chunk][kin_slot_index(slot)] = (uint64_t)memo->generation << 32 | answer;
    paths->work++;
    return true;
}

kin_subquery_answer kin_paths_answer(const kin_path_memo *memo, kin_entity entity) {
    return (kin_subquery_answer)answer_for(memo, entity);
}

void kin_paths_set_answer(kin_paths *paths, kin_path_memo *memo, kin_entity entity, kin_subquery_answer answer) {
    set_answer(paths, memo, entity, answer);
}

/* ---- Single links ---- */

static kin_entity parent_of(const kin_typedef *link, kin_entity entity) {
    const kin_block *block = kin_store_find(&link->store, kin_slot(entity));
    return block ? *kin_block_target(block, kin_slot(entity)) : 0;
}

kin_entity kin_paths_climb(kin_paths *paths, kin_path_memo *memo, kin_entity entity) {
    const kin_layout *layout = &paths->world->layout;
    const kin_path_question *question = &memo->question;
    uint32_t answer = NO;
    size_t steps = 0;
    for (kin_entity at = entity; kin_layout_alive(layout, at); at = parent_of(question->link, at), steps++) {
        const bool is_end =
            question->having ? kin_store_find(&question->having->store, kin_slot(at)) != NULL : at == question->to;
        const uint32_t known = is_end ? FIRST_NUMBER + kin_slot(at) : answer_for(memo, at);
        if (known != UNKNOWN) {
            /* Meeting an entity of this same climb means that the links form a cycle. */
            answer = known == CLIMBING ? NO : known;
            break;
        }
        if (!set_answer(paths, memo, at, CLIMBING)) return 0;
    }
    for (; steps > 0; steps--, entity = parent_of(question->link, entity))
        set_answer(paths, memo, entity, answer);
    return answer == NO ? 0 : kin_layout_entity(layout, answer - FIRST_NUMBER);
}

/* ---- Lists ---- */

static bool enter(kin_paths *paths, kin_path_memo *memo, kin_entity entity) {
    const uint32_t index = (uint32_t)paths->open.count;
    const kin_path_frame frame = {entity, 0, index, index};
    if (!KIN_SCRATCH_PUSH(paths->world, paths->open, entity) || !KIN_SCRATCH_PUSH(paths->world, paths->frames, frame))
        return fail(paths, memo);
    return set_answer(paths, memo, entity, FIRST_NUMBER + index);
}

static void close_from(kin_paths *paths, kin_path_memo *memo, uint32_t index, uint32_t answer) {
    while (paths->open.count > index)
        set_answer(paths, memo, paths->open.items[--paths->open.count], answer);
}

/*
 * This is Tarjan's search for strongly connected components. Every open entity reaches the one that is being searched,
 * so they all reach the end once that one does. A component that is finished without that reaches it nowhere.
 */
static inline bool reaches_end(kin_paths *paths, kin_path_memo *memo, kin_entity entity, kin_path_test test,
                               void *context) {
    const kin_typedef *link = memo->question.link;
    if (!kin_store_find(&link->store, kin_slot(entity))) return false;
    if (answer_for(memo, entity) != UNKNOWN) return answer_for(memo, entity) == YES;
    paths->open.count = paths->frames.count = 0;
    if (!enter(paths, memo, entity)) return false;
    while (paths->frames.count > 0) {
        kin_path_frame *frame = &paths->frames.items[paths->frames.count - 1];
        const kin_targets targets = kin_targets_of(link, frame->entity);
        if (frame->position == targets.end) {
            if (frame->lowest == frame->index) close_from(paths, memo, frame->index, NO);
            if (--paths->frames.count > 0 && frame->lowest < frame[-1].lowest) frame[-1].lowest = frame->lowest;
            continue;
        }
        const kin_entity target = targets.items[frame->position++];
        if (!kin_layout_alive(&paths->world->layout, target)) continue;
        const bool has_links = kin_store_find(&link->store, kin_slot(target)) != NULL;
        const bool is_end = test ? test(context, target) : target == memo->question.to;
        const uint32_t answer = is_end ? YES : has_links ? answer_for(memo, target) : NO;
        if (answer == YES) {
            close_from(paths, memo, 0, YES);
            return true;
        }
        if (answer >= FIRST_NUMBER && answer - FIRST_NUMBER < frame->lowest) frame->lowest = answer - FIRST_NUMBER;
        if (answer == UNKNOWN && !enter(paths, memo, target)) return false;
    }
    return false;
}

bool kin_paths_reach(kin_paths *paths, kin_path_memo *memo, kin_entity entity) {
    const kin_typedef *link = memo->question.link;
    if (link->store.kind == KIN_LINK) return kin_paths_climb(paths, memo, parent_of(link, entity)) != 0;
    return reaches_end(paths, memo, entity, NULL, NULL);
}

bool kin_paths_reach_passing(kin_paths *paths, kin_path_memo *memo, kin_entity entity, kin_path_test test,
                             void *context) {
    return reaches_end(paths, memo, entity, test, context);
}

kin_targets kin_holders_of(const kin_typedef *link, kin_entity target) {
    return link->rules.inverse ? kin_targets_of(link->rules.inverse, target)
                               : kin_list_targets(kin_sources_of(link, target));
}

static uint32_t mark_of(kin_entity entity) {
    return FIRST_NUMBER + (uint32_t)(entity >> KIN_SLOT_BITS);
}

/* A breadth-first search, which marks what it finds in `memo` and uses `found` as its queue. */
static bool search(kin_paths *paths, kin_path_memo *memo, const kin_typedef *link, kin_entity entity, bool backward,
                   size_t budget) {
    kin_world *world = paths->world;
    for (size_t next = paths->found.count;; entity = paths->found.items[next++]) {
        const kin_targets targets = backward ? kin_holders_of(link, entity) : kin_targets_of(link, entity);
        if (targets.count > budget) return false;
        budget -= targets.count;
        if (!KIN_SCRATCH_RESERVE(world, paths->found, targets.count)) return fail(paths, memo);
        for (uint32_t i = 0; i < targets.end; i++) {
            const kin_entity target = targets.items[i];
            if (!kin_layout_alive(&world->layout, target)) {
                const bool is_unloaded = target && kin_status_of(world, target) == KIN_ERR_NOT_LOADED;
                memo->meets_unloaded |= is_unloaded;
                memo->meets_future |= target && !is_unloaded && kin_is_future_id(world, target);
            } else if (answer_for(memo, target) == UNKNOWN) {
                if (!set_answer(paths, memo, target, mark_of(target))) return false;
                paths->found.items[paths->found.count++] = target;
            }
        }
        if (next == paths->found.count) return true;
    }
}

bool kin_paths_are_reached(kin_paths *paths, kin_path_memo *memo, kin_entity entity) {
    if (!memo->is_filled) {
        const size_t count = paths->found.count;
        memo->is_filled = search(paths, memo, memo->question.link, memo->question.from, false, SIZE_MAX);
        paths->found.count = count;
    }
    return answer_for(memo, entity) == mark_of(entity);
}

bool kin_paths_collect(kin_paths *paths, const kin_typedef *link, kin_entity start, bool backward, size_t budget) {
    empty(paths->world, &paths->visited);
    if (!kin_layout_alive(&paths->world->layout, start)) return true;
    return search(paths, &paths->visited, link, start, backward, budget);
}
