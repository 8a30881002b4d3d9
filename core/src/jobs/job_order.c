/* Collects the types and memory that a job uses, and finds the pending jobs that it must wait for. */
#include "jobs/job_state.h"

#include "kin/unstable/link_records.h"

#include <assert.h>
#include <inttypes.h>

static const char *name_of_use(const kin_world *world, const kin_use *use) {
    if (use->type) return kin_name_of(kin_typedef_of(world, use->type));
    for (size_t i = 0; i < world->types.links.count; i++)
        if ((uintptr_t)world->types.links.items[i]->own_pool == use->key)
            return kin_name_of(world->types.links.items[i]);
    return "a shared array";
}

/* Finds or adds the item of `jobs->uses` for `type`, or for the memory at `shared` if `type` is 0. */
static kin_use *use_of(kin_jobs *jobs, kin_type type, const void *shared) {
    uint64_t key = type ? type : (uintptr_t)shared;
    for (size_t i = 0; i < jobs->uses.count; i++)
        if (jobs->uses.items[i].key == key) return &jobs->uses.items[i];
    assert(jobs->uses.count < jobs->uses.capacity);
    jobs->uses.items[jobs->uses.count] = (kin_use){.key = key, .type = type};
    return &jobs->uses.items[jobs->uses.count++];
}

/* Jobs cannot conflict over tags or the targets of links, which change only with the world's structure. */
static bool has_data(const kin_world *world, kin_type type) {
    return !type || kin_kind_has(world->layout.stores[type]->kind, KIN_HAS_RECORDS);
}

static kin_use *add_use(kin_world *world, kin_type type, const void *shared, kin_access access, bool by_id) {
    kin_use *use = use_of(kin_jobs_of(world), type, shared);
    const kin_link_pool *pool = type ? world->layout.stores[type]->pool : NULL;
    if (pool && access != KIN_NO_ACCESS) {
        /* A type and its inverse count as one, so their records are used under the address of their pool. */
        for (uint32_t side = 0; side < 2 && pool->sides[side]; side++)
            use_of(kin_jobs_of(world), ((const kin_typedef *)pool->sides[side])->id, NULL);
        return add_use(world, 0, pool, access, by_id);
    }
    if (access == KIN_NO_ACCESS || !has_data(world, type)) return use;
    use->reads = true;
    use->writes |= access == KIN_WRITE;
    use->looks_up |= by_id;
    use->writes_others |= by_id && access == KIN_WRITE;
    return use;
}

/* `is_nested` says that the term lies inside another, so that its subject may be any entity. */
static void add_term(kin_world *world, const kin_term *term, bool is_nested) {
    const bool follows_link = term->op == KIN_TERM_VIA || term->op == KIN_TERM_UP || term->op == KIN_TERM_STEP;
    if (follows_link) add_use(world, term->link, NULL, KIN_NO_ACCESS, false);
    if (!kin_term_takes_type(term)) return;
    const bool looks_up = is_nested || follows_link;
    if (kin_term_reads_values(term)) {
        add_use(world, term->type, NULL, KIN_READ, looks_up);
        return;
    }
    const bool has_no_access = term->op == KIN_TERM_NOT || term->access == KIN_NO_ACCESS;
    /* Of the terms that name a link type, only kin.edge can write its records. */
    const bool only_reads = looks_up || (world->layout.stores[term->type]->pool && !kin_term_is_edge(term));
    add_use(world, term->type, NULL, has_no_access ? KIN_NO_ACCESS : only_reads ? KIN_READ : term->access, looks_up);
}

/* Checks that no record which a row of a parallel job writes can be used by a row of another entity. */
static kin_status check_edges(kin_world *world, const kin_job_desc *desc, const kin_term *edge, const char *name) {
    const kin_link_pool *pool = world->layout.stores[edge->type]->pool;
    if (!pool) return KIN_OK;
    const bool is_symmetric = pool->sides[0] == pool->sides[1];
    bool is_shared = is_symmetric && edge->variable;
    for (const kin_term *other = desc->terms; other != desc->terms + desc->term_count; other++) {
        if (other == edge || !kin_term_is_edge(other) || other->access == KIN_NO_ACCESS) continue;
        is_shared |= world->layout.stores[other->type]->pool == pool && (is_symmetric || other->type != edge->type);
    }
    if (!is_shared) return KIN_OK;
    return kin_fail(world, KIN_ERR_ACCESS,
                    "the parallel job '%s' may not write the records of %s, since the rows of both ends of a link "
                    "would use one record: drop `parallel`, or use one kin.edge with no target",
                    name, kin_name_of(kin_typedef_of(world, edge->type)));
}

static kin_status check_parallel(kin_world *world, const kin_use *use, const char *name) {
    if (use->unsafe || !use->writes || !use->looks_up) return KIN_OK;
    return kin_fail(world, KIN_ERR_ACCESS,
                    use->writes_others
                        ? "the parallel job '%s' may not have %s in `writes`: drop `parallel`, use commands or events, "
                          "or answer for the races with `unsafe_writes`"
                        : "the parallel job '%s' may not look up %s, which it also writes: drop `parallel`, keep "
                          "what it reads in another type, or answer for the races with `unsafe_writes`",
                    name, name_of_use(world, use));
}

kin_status kin_job_uses_gather(kin_world *world, const kin_job_desc *desc, const char *name) {
    kin_jobs *jobs = kin_jobs_of(world);
    jobs->uses.count = 0;
    if (!KIN_RESERVE(world, jobs->uses, 4 * (size_t)desc->term_count + 3 * (size_t)desc->use_count))
        return KIN_ERR_NOMEM;
    for (uint32_t i = 0, outermost = 0, on_end = 0; i < desc->term_count; i++) {
        const kin_term *term = &desc->terms[i];
        const bool is_outermost = i == outermost;
        if (is_outermost) outermost += 1 + term->nested;
        if (term->op == KIN_TERM_ON && i >= on_end) on_end = i + 1 + term->nested;
        add_term(world, term, term->op == KIN_TERM_WHERE ? i < on_end : !is_outermost);
        if (!desc->parallel || !is_outermost || !kin_term_is_edge(term) || term->access != KIN_WRITE) continue;
        const kin_status status = check_edges(world, desc, term, name);
        if (status != KIN_OK) return status;
    }
    for (uint32_t i = 0; i < desc->use_count; i++) {
        const kin_job_use *use = &desc->uses[i];
        if (use->type ? !kin_typedef_of(world, use->type) : (uintptr_t)use->shared <= KIN_MAX_TYPES) {
            return kin_fail(world, KIN_ERR_TYPE, "job '%s': use %" PRIu32 " names no type and no memory", name, i);
        }
        add_use(world, use->type, use->shared, use->access, true)->unsafe |= use->unsafe;
    }
    kin_status status = KIN_OK;
    for (size_t i = 0; desc->parallel && status == KIN_OK && i < jobs->uses.count; i++)
        status = check_parallel(world, &jobs->uses.items[i], name);
    return status;
}

static bool add_after(kin_world *world, kin_jobs *jobs, kin_job id) {
    if (!kin_pending_of(jobs, id)) return true;
    if (!KIN_RESERVE(world, jobs->after, 1)) return false;
    jobs->after.items[jobs->after.count++] = id;
    return true;
}

/*
 * Adds to `jobs->after` the pending jobs that conflict with a new job's `use` of a type or of shared memory. A reader
 * waits for the last writer. A writer waits for the last writer and for every reader since.
 */
static bool add_conflicts(kin_world *world, kin_jobs *jobs, const kin_use *use) {
    const kin_map_entry *entry = use->reads ? kin_map_find(&jobs->last_use, use->key) : NULL;
    const kin_use *last = entry ? entry->pointer : NULL;
    if (!last) return true;
    for (const kin_use *reader = last; use->writes && !reader->writes; reader = reader->previous) {
        if (!add_after(world, jobs, reader->job)) return false;
        if (reader->previous_job <= jobs->delivered) break;
    }
    return add_after(world, jobs, last->writer);
}

/* Marks the jobs in `after`, and every job that they wait for, as `covered`. */
static void mark_covered(kin_jobs *jobs) {
    for (size_t i = jobs->head; i < jobs->pending.count; i++)
        jobs->pending.items[i]->covered = false;
    for (size_t i = 0; i < jobs->after.count; i++)
        kin_pending_of(jobs, jobs->after.items[i])->covered = true;
    for (size_t i = jobs->pending.count; i-- > jobs->head;) {
        const kin_pending *job = jobs->pending.items[i];
        for (size_t a = 0; job->covered && a < job->after_count; a++)
            if (job->after[a] > jobs->delivered) kin_pending_of(jobs, job->after[a])->covered = true;
    }
}

static kin_status check_covered(kin_world *world, size_t from, const kin_use *use, const char *name) {
    const kin_jobs *jobs = kin_jobs_of(world);
    for (size_t i = from; i < jobs->after.count; i++) {
        const kin_pending *other = kin_pending_of(jobs, jobs->after.items[i]);
        if (other->covered) continue;
        return kin_fail(world, KIN_ERR_CONFLICT,
                        "the job '%s' %s %s, which the pending job '%s' %s: put that job in `after`, or complete it "
                        "first",
                        name, use->writes ? "writes" : "reads", name_of_use(world, use), other->name,
                        use->writes ? "uses" : "writes");
    }
    return KIN_OK;
}

kin_status kin_job_order_gather(kin_world *world, const kin_job_desc *desc, const char *name) {
    kin_jobs *jobs = kin_jobs_of(world);
    jobs->after.count = 0;
    for (uint32_t i = 0; i < desc->after_count; i++) {
        if (desc->after[i] > jobs->delivered + world->pending_jobs) {
            return kin_fail(world, KIN_ERR_ARGUMENT, "job '%s': there is no job %" PRIu64, name, desc->after[i]);
        }
        if (!add_after(world, jobs, desc->after[i])) return KIN_ERR_NOMEM;
    }
    if (desc->strict) mark_covered(jobs);
    for (size_t i = 0; i < jobs->uses.count; i++) {
        size_t from = jobs->after.count;
        if (!add_conflicts(world, jobs, &jobs->uses.items[i])) return KIN_ERR_NOMEM;
        kin_status status = desc->strict ? check_covered(world, from, &jobs->uses.items[i], name) : KIN_OK;
        if (status != KIN_OK) return status;
    }
    return KIN_OK;
}

static void drop_entry_if(kin_jobs *jobs, const kin_use *use, const kin_use *last) {
    kin_map_entry *entry = use->reads ? kin_map_find(&jobs->last_use, use->key) : NULL;
    if (entry && entry->pointer == last) kin_map_erase(&jobs->last_use, entry);
}

bool kin_job_uses_chain(kin_world *world, kin_pending *job) {
    kin_jobs *jobs = kin_jobs_of(world);
    for (uint32_t i = 0; i < job->use_count; i++) {
        if (!job->uses[i].reads || kin_map_put(world, &jobs->last_use, job->uses[i].key)) continue;
        while (i-- > 0)
            drop_entry_if(jobs, &job->uses[i], NULL);
        return false;
    }
    for (kin_use *use = job->uses; use < job->uses + job->use_count; use++) {
        if (!use->reads) continue;
        kin_map_entry *entry = kin_map_find(&jobs->last_use, use->key);
        use->job = job->id;
        use->previous = entry->pointer;
        use->previous_job = use->previous ? use->previous->job : 0;
        use->writer = use->writes ? job->id : use->previous ? use->previous->writer : 0;
        entry->pointer = use;
    }
    return true;
}

void kin_job_uses_unchain(kin_jobs *jobs, const kin_pending *job) {
    for (uint32_t i = 0; i < job->use_count; i++)
        drop_entry_if(jobs, &job->uses[i], &job->uses[i]);
}
