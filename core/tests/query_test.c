/* Queries, against a plain model and at their edges. */
#include "support/fixture.h"

#include <stdlib.h>
#include <string.h>

#include "kin/unstable/rows.h"

enum {
    POSITION = 1,
    RED,
    BIG,
    LIKES,  /* single, one-way */
    KNOWS,  /* list, one-way */
    PARENT, /* single, the inverse of CHILDREN; children outlive it */
    CHILDREN,
    TYPE_COUNT = CHILDREN,
    CLUSTERS = 70, /* each has a chunk, so they span several windows and two words of `occupied` */
    MAX_ENTITIES = 2048,
    MAX_KNOWN = 3,
    MAX_TERMS = 5
};

typedef struct member {
    kin_entity id; /* 0 once it is destroyed */
    uint32_t cluster;
    bool has[TYPE_COUNT + 1];
    kin_entity likes, parent, knows[MAX_KNOWN];
} member;

typedef struct scene {
    void *fixture;
    kin_test_heap *heap;
    kin_test_random random;
    kin_world *world;
    kin_field x;
    member members[MAX_ENTITIES];
    size_t count;
} scene;

static int set_up(void **state) {
    scene *self = *state = calloc(1, sizeof *self);
    kin_fixture_set_up(&self->fixture);
    self->world = kin_test_world(&self->fixture);
    self->heap = &((kin_fixture *)self->fixture)->heap;
    kin_test_declare(self->world, DESC(.name = "Position", FIELDS(FIELD("x", KIN_I32))));
    kin_test_declare(self->world, DESC(.name = "Red", .kind = KIN_TAG));
    kin_test_declare(self->world, DESC(.name = "Big", .kind = KIN_TAG));
    kin_test_declare(self->world, DESC(.name = "Likes", .kind = KIN_LINK));
    kin_test_declare(self->world, DESC(.name = "Knows", .kind = KIN_LINKS));
    kin_test_declare(self->world, DESC(.name = "Parent", .kind = KIN_LINK, .rules.inverse = "Children"));
    kin_test_declare(self->world, DESC(.name = "Children", .kind = KIN_LINKS));
    self->x = kin_field_find(self->world, POSITION, "x");
    return 0;
}

static int tear_down(void **state) {
    scene *self = *state;
    int outcome = kin_fixture_tear_down(&self->fixture);
    free(self);
    return outcome;
}

static kin_query query_of(scene *self, const kin_term *terms, size_t count) {
    kin_query query;
    OK(kin_query_init(&query, self->world, terms, count));
    return query;
}

static kin_entity spawn(scene *self, kin_type type, uint32_t cluster) {
    kin_entity entity;
    OK(kin_spawn(self->world, &(kin_value){.type = type}, type != 0, cluster, &entity));
    return entity;
}

/* ---- The model ---- */

static const member *find(const scene *self, kin_entity id) {
    for (size_t i = 0; id && i < self->count; i++)
        if (self->members[i].id == id) return &self->members[i];
    return NULL;
}

/* Returns whether `holder` links to `target`, or to any entity if `target` is 0. */
static bool model_links(const scene *self, const member *holder, kin_type type, kin_entity target) {
    if (type == CHILDREN) {
        for (size_t i = 0; i < self->count; i++) {
            const member *child = &self->members[i];
            if (child->id && child->parent == holder->id && (!target || child->id == target)) return true;
        }
        return false;
    }
    const kin_entity *targets = type == KNOWS ? holder->knows : type == LIKES ? &holder->likes : &holder->parent;
    for (int i = 0; i < (type == KNOWS ? MAX_KNOWN : 1); i++)
        if (targets[i] && (!target || targets[i] == target)) return true;
    return false;
}

static bool model_has(const scene *self, const member *holder, kin_type type) {
    if (!holder) return false;
    return type < LIKES || type == KNOWS ? holder->has[type] : model_links(self, holder, type, 0);
}

static bool model_matches(const scene *self, const member *entity, const kin_query *query) {
    if (!entity || !entity->id) return false;
    for (const kin_term *term = query->terms, *end = term + query->term_count; term != end; term++) {
        bool matches = true;
        switch (term->op) {
        case KIN_TERM_HAS: matches = model_has(self, entity, term->type); break;
        case KIN_TERM_NOT: matches = !model_has(self, entity, term->type); break;
        case KIN_TERM_OPTIONAL: break;
        case KIN_TERM_ANY:
            matches = model_has(self, entity, term->type);
            while (term + 1 != end && term[1].op == KIN_TERM_ANY && term[1].group == term->group)
                matches |= model_has(self, entity, (++term)->type);
            break;
        case KIN_TERM_VIA:
            matches = model_has(self, find(self, term->link == LIKES ? entity->likes : entity->parent), term->type);
            break;
        case KIN_TERM_TARGET: matches = model_links(self, entity, term->type, term->target); break;
        case KIN_TERM_LINKED: matches = model_links(self, entity, term->type, 0); break;
        case KIN_TERM_CLUSTER: matches = entity->cluster == term->group; break;
        default: fail();
        }
        if (!matches) return false;
    }
    return true;
}

static int by_slot(const void *a, const void *b) {
    return (int)kin_slot(*(const kin_entity *)a) - (int)kin_slot(*(const kin_entity *)b);
}

typedef struct id_list {
    kin_entity ids[MAX_ENTITIES];
    size_t count;
} id_list;

static void model_list(const scene *self, const kin_query *query, id_list *list) {
    list->count = 0;
    for (size_t i = 0; i < self->count; i++)
        if (model_matches(self, &self->members[i], query)) list->ids[list->count++] = self->members[i].id;
    qsort(list->ids, list->count, sizeof *list->ids, by_slot);
}

/* ---- Random changes and queries ---- */

static uint32_t below(scene *self, size_t bound) {
    return kin_test_random_below(&self->random, (uint32_t)bound);
}

static member *spawn_member(scene *self) {
    member *made = &self->members[self->count++];
    made->cluster = below(self, 2) ? 0 : below(self, CLUSTERS);
    made->id = spawn(self, 0, made->cluster);
    return made;
}

/* Picks a live member. If `popular`, half of the picks are among the first few, which then have many holders. */
static member *pick(scene *self, bool popular) {
    for (size_t i = below(self, popular && below(self, 2) ? 4 : self->count);; i = (i + 1) % self->count)
        if (self->members[i].id) return &self->members[i];
}

static void destroy_member(scene *self, member *victim) {
    OK(kin_destroy(self->world, victim->id));
    for (size_t i = 0; i < self->count; i++)
        if (self->members[i].parent == victim->id) self->members[i].parent = 0;
    victim->id = 0;
}

static void change_member(scene *self, member *holder) {
    kin_type type = 1 + below(self, PARENT);
    kin_entity target = pick(self, true)->id;
    if (below(self, 4) == 0) {
        assert_int_equal(kin_remove(self->world, holder->id, type),
                         model_has(self, holder, type) ? KIN_OK : KIN_MISSING);
        holder->has[type] = false;
        if (type == LIKES) holder->likes = 0;
        if (type == PARENT) holder->parent = 0;
        if (type == KNOWS) memset(holder->knows, 0, sizeof holder->knows);
    } else if (type == LIKES || type == PARENT) {
        assert_true(kin_link_add(self->world, holder->id, type, target, 0) <= KIN_EXISTS);
        *(type == LIKES ? &holder->likes : &holder->parent) = target;
    } else {
        assert_true(kin_add(self->world, holder->id, type) <= KIN_EXISTS);
        holder->has[type] = true;
        if (type != KNOWS || model_links(self, holder, KNOWS, target)) return;
        kin_entity *known = &holder->knows[below(self, MAX_KNOWN)];
        if (*known) OK(kin_link_remove(self->world, holder->id, KNOWS, *known, 0));
        *known = below(self, 4) ? target : 0;
        if (*known) OK(kin_link_add(self->world, holder->id, KNOWS, target, 0));
    }
}

static void change_something(scene *self) {
    if (below(self, 8) > 0 || self->count == MAX_ENTITIES) {
        change_member(self, pick(self, false));
        return;
    }
    destroy_member(self, pick(self, false));
    change_member(self, spawn_member(self));
}

static void populate(scene *self, uint64_t seed) {
    self->random = kin_test_random_new(seed);
    for (int i = 0; i < 400; i++)
        spawn_member(self);
    for (int i = 0; i < 2000; i++)
        change_something(self);
}

static kin_query random_query(scene *self, kin_term *terms) {
    size_t count = below(self, below(self, 2) ? 3 : MAX_TERMS + 1);
    for (size_t i = 0; i < count; i++) {
        kin_term *term = &terms[i];
        *term = (kin_term){.type = 1 + below(self, TYPE_COUNT), .op = (kin_term_op)below(self, KIN_TERM_CLUSTER + 1)};
        if (i > 0 && term[-1].op == KIN_TERM_ANY && below(self, 2)) term->op = KIN_TERM_ANY;
        term->group = below(self, 2);
        term->link = below(self, 2) ? LIKES : PARENT;
        if (term->op == KIN_TERM_TARGET || term->op == KIN_TERM_LINKED) term->type = LIKES + below(self, 4);
        /* The target of a LIKES link may be a stale id. */
        const member *other = pick(self, true);
        term->target = other->likes && below(self, 2) ? other->likes : other->id;
    }
    return query_of(self, terms, count);
}

static kin_status collect(void *context, kin_entity entity) {
    id_list *list = context;
    list->ids[list->count++] = entity;
    return KIN_OK;
}

typedef struct run_walk {
    const kin_query *query;
    id_list list;
} run_walk;

static bool same_optionals(const kin_query *query, kin_entity a, kin_entity b) {
    for (uint32_t i = 0; i < query->term_count; i++) {
        kin_type type = query->terms[i].type;
        if (query->terms[i].op == KIN_TERM_OPTIONAL && kin_has(query->world, a, type) != kin_has(query->world, b, type))
            return false;
    }
    return true;
}

static kin_status collect_run(void *context, const kin_run *run) {
    run_walk *walk = context;
    kin_entity first = kin_run_entity(run, 0), last = walk->list.count ? walk->list.ids[walk->list.count - 1] : 0;
    bool could_have_gone_on = last && kin_slot(last) + 1 == run->first_slot && kin_slot_index(run->first_slot) > 0;
    assert_false(could_have_gone_on && same_optionals(walk->query, last, first));
    for (uint32_t i = 0; i < run->count; i++) {
        assert_true(same_optionals(walk->query, first, kin_run_entity(run, i)));
        collect(&walk->list, kin_run_entity(run, i));
    }
    return KIN_OK;
}

static void assert_same_ids(const id_list *got, const id_list *expected) {
    assert_int_equal(got->count, expected->count);
    assert_memory_equal(got->ids, expected->ids, got->count * sizeof *got->ids);
}

static void every_reader_agrees_with_the_model(void **state) {
    scene *self = *state;
    populate(self, 1);
    size_t with_matches = 0;
    for (int round = 0; round < 600; round++) {
        change_something(self);
        kin_term terms[MAX_TERMS];
        kin_query query = random_query(self, terms);
        id_list expected;
        model_list(self, &query, &expected);
        with_matches += expected.count > 0;

        assert_int_equal(kin_query_count(&query), expected.count);
        assert_int_equal(kin_query_first(&query), expected.count ? expected.ids[0] : 0);
        run_walk walk = {.query = &query};
        OK(kin_query_each(&query, collect, &walk.list));
        assert_same_ids(&walk.list, &expected);
        walk.list.count = 0;
        OK(kin_query_each_run(&query, collect_run, &walk));
        assert_same_ids(&walk.list, &expected);
        const member *other = pick(self, false);
        assert_int_equal(kin_query_matches(&query, other->id), model_matches(self, other, &query));
    }
    assert_true(with_matches > 300);
}

static void a_cursor_gives_those_that_matched_at_the_start_and_still_do(void **state) {
    scene *self = *state;
    populate(self, 2);
    size_t skipped = 0;
    for (int round = 0; round < 150; round++) {
        kin_term terms[MAX_TERMS];
        kin_query query = random_query(self, terms);
        id_list start;
        model_list(self, &query, &start);
        kin_cursor cursor;
        kin_span spans[2 * CLUSTERS];
        uint32_t span_count = kin_cursor_open(&cursor, &query, spans, 2 * CLUSTERS);
        assert_int_equal(span_count, cursor.span_count);
        assert_int_equal(cursor.count, start.count);
        for (size_t i = 0; i < start.count; i++) {
            bool matches = model_matches(self, find(self, start.ids[i]), &query);
            skipped += !matches;
            if (!matches) continue;
            assert_int_equal(kin_cursor_next(&cursor), start.ids[i]);
            if (below(self, 2)) change_something(self);
        }
        assert_int_equal(kin_cursor_next(&cursor), 0);
    }
    assert_true(skipped > 20);
}

/* Takes one row in a form that is chosen at random, out of a batch of a random length. */
static kin_entity take_row(scene *self, kin_rows *rows) {
    const uint32_t form = below(self, 3), limit = 1 + below(self, 100);
    double list[100];
    kin_batch batch;
    if (form == 0) return kin_rows_next(rows);
    if (form == 1) {
        const uint32_t count = kin_rows_peek_list(rows, limit, list, NULL);
        assert_in_range(count, 0, limit);
        for (uint32_t i = 0; i < count; i++)
            assert_true(kin_query_matches(&rows->cursor.query, (kin_entity)list[i]));
        kin_rows_take_list(rows, list, NULL, count > 0);
        return count ? (kin_entity)list[0] : 0;
    }
    if (!kin_rows_peek_mask(rows, limit, &batch)) return 0;
    uint32_t count = 0, first = 0;
    for (uint32_t index = batch.to; index-- > batch.from;) {
        count += kin_bit(batch.span->mask, index);
        if (kin_bit(batch.span->mask, index)) first = index;
    }
    assert_int_equal(count, batch.count);
    assert_in_range(count, 1, limit);
    assert_int_equal(kin_rows_take_mask(rows, &batch, first + 1), 1);
    return kin_layout_entity(kin_layout_of(self->world), batch.span->chunk * KIN_CHUNK_SLOTS + first);
}

static void assert_holders(const scene *self, const kin_rows *rows, const member *row) {
    const kin_query *query = &rows->cursor.query;
    uint32_t argument = 0;
    for (kin_argument found = {0}; kin_query_next_argument(query, &found);) {
        const kin_term *term = found.term;
        const member *holder =
            term->op != KIN_TERM_VIA ? row : find(self, term->link == LIKES ? row->likes : row->parent);
        const kin_entity expected = model_has(self, holder, term->type) ? holder->id : 0;
        assert_int_equal(kin_rows_holder(rows, argument++, kin_slot_index(kin_slot(row->id)), row->id), expected);
        assert_int_equal(kin_query_holder(query, (uint32_t)(term - query->terms), row->id), expected);
    }
}

static void rows_are_the_same_in_every_form_and_know_their_holders(void **state) {
    scene *self = *state;
    populate(self, 3);
    for (int round = 0; round < 100; round++) {
        kin_term terms[MAX_TERMS];
        kin_query query = random_query(self, terms);
        id_list start;
        model_list(self, &query, &start);
        kin_rows rows;
        kin_span spans[2 * CLUSTERS];
        kin_block *blocks[MAX_TERMS];
        const kin_entity *holders[MAX_TERMS];
        kin_cursor_open(&rows.cursor, &query, spans, 2 * CLUSTERS);
        kin_rows_start(&rows, blocks, holders);
        for (size_t i = 0; i < start.count; i++) {
            const member *row = find(self, start.ids[i]);
            if (!model_matches(self, row, &query)) continue;
            rows.budget = 0;
            assert_int_equal(take_row(self, &rows), 0);
            rows.budget = 1000;
            assert_int_equal(take_row(self, &rows), row->id);
            assert_int_equal(rows.budget, 999);
            assert_holders(self, &rows, row);
            if (round % 2 == 0 || below(self, 3)) continue;
            change_something(self);
        }
        assert_int_equal(take_row(self, &rows), 0);
    }
}

/* ---- Edge cases ---- */

static void bad_terms_are_refused(void **state) {
    scene *self = *state;
    static const kin_term many[KIN_MAX_TERMS + 1];
    static const struct {
        kin_term term;
        kin_status status;
    } cases[] = {{{.type = 0}, KIN_ERR_TYPE},
                 {{.type = TYPE_COUNT + 1, .op = KIN_TERM_NOT}, KIN_ERR_TYPE},
                 {{.type = RED, .op = KIN_TERM_TARGET}, KIN_ERR_TYPE},
                 {{.type = POSITION, .op = KIN_TERM_LINKED}, KIN_ERR_TYPE},
                 {{.type = RED, .op = KIN_TERM_VIA, .link = KNOWS}, KIN_ERR_TYPE},
                 {{.type = RED, .op = KIN_TERM_VIA}, KIN_ERR_TYPE},
                 {{.type = RED, .op = KIN_TERM_CLUSTER + 1}, KIN_ERR_ARGUMENT},
                 {{.type = RED, .access = KIN_NO_ACCESS + 1}, KIN_ERR_ARGUMENT}};
    kin_query query;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_int_equal(kin_query_init(&query, self->world, &cases[i].term, 1), cases[i].status);
    assert_int_equal(kin_query_init(&query, self->world, many, KIN_MAX_TERMS + 1), KIN_ERR_LIMIT);
    assert_int_equal(kin_query_init(&query, self->world, NULL, 1), KIN_ERR_ARGUMENT);
}

static void nothing_links_to_no_entity(void **state) {
    scene *self = *state;
    kin_entity holder = spawn(self, 0, 0);
    for (kin_type type = LIKES; type <= CHILDREN; type++) {
        assert_true(kin_link_add(self->world, holder, type, holder, 0) <= KIN_EXISTS);
        kin_term term = {.type = type, .op = KIN_TERM_TARGET};
        kin_query query = query_of(self, &term, 1);
        assert_int_equal(kin_query_count(&query), 0);
        term.target = holder;
        assert_int_equal(kin_query_count(&query), 1);
    }
}

static void a_cursor_without_room_is_empty_and_asks_for_enough(void **state) {
    scene *self = *state;
    for (uint32_t cluster = 0; cluster < CLUSTERS; cluster++)
        spawn(self, RED, cluster);
    kin_query query = query_of(self, NULL, 0);
    kin_cursor cursor;
    kin_span spans[CLUSTERS];
    assert_int_equal(kin_cursor_open(&cursor, &query, NULL, 0), CLUSTERS);
    assert_int_equal(kin_cursor_open(&cursor, &query, spans, CLUSTERS - 1), CLUSTERS);
    assert_int_equal(cursor.count, 0);
    assert_int_equal(kin_cursor_next(&cursor), 0);
    assert_int_equal(kin_cursor_open(&cursor, &query, spans, CLUSTERS), CLUSTERS);
    assert_int_equal(cursor.count, CLUSTERS);

    id_list list = {0};
    kin_test_heap_fail_at(self->heap, 1);
    assert_int_equal(kin_query_each(&query, collect, &list), KIN_ERR_NOMEM);
    assert_int_equal(list.count, 0);
}

static void a_target_term_works_without_memory_for_its_index(void **state) {
    scene *self = *state;
    kin_entity idol = spawn(self, 0, 0);
    for (uint32_t cluster = 0; cluster < 20; cluster++)
        OK(kin_link_add(self->world, spawn(self, 0, cluster), LIKES, cluster % 4 ? idol + cluster : idol, 0));
    kin_term term = {.type = LIKES, .op = KIN_TERM_TARGET, .target = idol};
    for (size_t n = 1; n == 1 || self->heap->failures; n++) {
        kin_test_heap_fail_at(self->heap, n);
        kin_query query = query_of(self, &term, 1);
        assert_int_equal(kin_query_count(&query), 5);
    }
    kin_test_heap_fail_at(self->heap, 0);
}

static kin_status inspect_run(void *context, const kin_run *run) {
    scene *self = context;
    int32_t *x = kin_run_column(run, self->x);
    for (uint32_t i = 0; i < run->count; i++)
        x[i] = (int32_t)i;
    assert_null(kin_run_column(run, 0));
    assert_null(kin_run_column(run, self->x + 1));
    assert_null(kin_run_targets(run, KNOWS));
    assert_null(kin_run_targets(run, PARENT));
    assert_int_equal(kin_run_targets(run, LIKES)[run->count - 1], kin_run_entity(run, 0));
    assert_int_equal(kin_run_entity(run, run->count), 0);
    assert_int_equal(kin_destroy(self->world, kin_run_entity(run, 0)), KIN_ERR_FROZEN);
    assert_int_equal(kin_query_destroy(&(kin_query){self->world, NULL, .term_count = 0}, NULL), KIN_ERR_FROZEN);
    return KIN_ERR_RANGE;
}

static void a_run_gives_the_columns_that_all_of_it_has(void **state) {
    scene *self = *state;
    kin_entity ids[70];
    OK(kin_spawn_many(self->world, 70, &(kin_value){.type = POSITION}, 1, 0, ids));
    for (int i = 0; i < 70; i++)
        OK(kin_link_add(self->world, ids[i], LIKES, ids[0], 0));
    OK(kin_link_add(self->world, ids[0], PARENT, ids[1], 0));
    kin_entity beyond = spawn(self, POSITION, 1);
    kin_query query = query_of(self, &(kin_term){.type = POSITION}, 1);
    assert_int_equal(kin_query_each_run(&query, inspect_run, self), KIN_ERR_RANGE);
    assert_int_equal(*(const int32_t *)kin_field_read(self->world, ids[69], self->x), 69);
    OK(kin_destroy(self->world, beyond));
}

static kin_status count_and_fail(void *context, const kin_hook_call *call) {
    (void)call;
    ++*(int *)context;
    return KIN_ERR_HOOK;
}

static void bulk_changes_go_on_after_a_failed_hook(void **state) {
    scene *self = *state;
    int calls = 0;
    kin_observer observer;
    kin_hooks hooks = {.on_add = count_and_fail, .on_delete = count_and_fail, .context = &calls};
    OK(kin_observe(self->world, BIG, &hooks, &observer));
    OK(kin_spawn_many(self->world, 3, &(kin_value){.type = RED}, 1, 0, NULL));
    spawn(self, 0, 0);
    kin_query red = query_of(self, &(kin_term){.type = RED}, 1), all = query_of(self, NULL, 0);
    size_t count;
    assert_int_equal(kin_query_set(&red, &(kin_value){.type = BIG}, 1, &count), KIN_ERR_HOOK);
    assert_int_equal(count, 3);
    assert_int_equal(kin_query_remove(&all, BIG, &count), KIN_ERR_HOOK);
    assert_int_equal(count, 3);
    assert_int_equal(kin_query_set(&all, &(kin_value){.type = BIG}, 1, NULL), KIN_ERR_HOOK);
    assert_int_equal(kin_query_destroy(&red, &count), KIN_ERR_HOOK);
    assert_int_equal(count, 3);
    assert_int_equal(calls, 3 + 3 + 4 + 3);
    assert_int_equal(kin_world_count(self->world), 1);

    assert_int_equal(kin_query_remove(&all, 0, &count), KIN_ERR_TYPE);
    assert_int_equal(kin_query_set(&all, &(kin_value){.type = TYPE_COUNT + 1}, 1, &count), KIN_ERR_TYPE);
    assert_int_equal(count, 0);
}

static void destroying_counts_matches_that_a_cascade_destroys(void **state) {
    scene *self = *state;
    kin_test_declare(self->world, DESC(.name = "Children", .kind = KIN_LINKS, .rules.owns = true));
    kin_entity parent = spawn(self, RED, 0);
    OK(kin_link_add(self->world, spawn(self, RED, 0), PARENT, parent, 0));
    OK(kin_link_add(self->world, spawn(self, BIG, 0), PARENT, parent, 0));
    size_t count;
    OK(kin_query_destroy(&(kin_query){self->world, &(kin_term){.type = RED}, .term_count = 1}, &count));
    assert_int_equal(count, 2);
    assert_int_equal(kin_world_count(self->world), 0);
}

static void destroying_without_memory_says_how_many_died(void **state) {
    scene *self = *state;
    kin_query all = query_of(self, NULL, 0);
    kin_status status = KIN_ERR_NOMEM;
    for (size_t n = 1; status != KIN_OK; n++) {
        OK(kin_spawn_many(self->world, 3000 - kin_world_count(self->world), NULL, 0, 0, NULL));
        size_t count;
        kin_test_heap_fail_at(self->heap, n);
        status = kin_query_destroy(&all, &count);
        kin_test_heap_fail_at(self->heap, 0);
        assert_true(status == KIN_OK || status == KIN_ERR_NOMEM);
        assert_int_equal(count, 3000 - kin_world_count(self->world));
        OK(kin_world_validate(self->world));
    }
    assert_int_equal(kin_world_count(self->world), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {TEST(every_reader_agrees_with_the_model),
                                       TEST(a_cursor_gives_those_that_matched_at_the_start_and_still_do),
                                       TEST(rows_are_the_same_in_every_form_and_know_their_holders),
                                       TEST(bad_terms_are_refused),
                                       TEST(nothing_links_to_no_entity),
                                       TEST(a_cursor_without_room_is_empty_and_asks_for_enough),
                                       TEST(a_target_term_works_without_memory_for_its_index),
                                       TEST(a_run_gives_the_columns_that_all_of_it_has),
                                       TEST(bulk_changes_go_on_after_a_failed_hook),
                                       TEST(destroying_counts_matches_that_a_cascade_destroys),
                                       TEST(destroying_without_memory_says_how_many_died)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
