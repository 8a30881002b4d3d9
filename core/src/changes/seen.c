/* The memory of baselines, the world's list of them, and kin_touch. */
#include "changes/seen.h"

#include "types/type_registry.h"

static kin_seen *first_seen(const kin_world *world) {
    return world->parts[KIN_PART_CHANGES].state;
}

static void free_seen(kin_seen *seen) {
    kin_world *world = seen->world;
    kin_seen_clear(seen);
    for (size_t i = 0; i < seen->shadows.count; i++)
        kin_shadow_free(world, &seen->shadows.items[i]);
    KIN_RELEASE(world, seen->shadows);
    if (seen->next) seen->next->previous = seen->previous;
    if (seen->previous)
        seen->previous->next = seen->next;
    else
        world->parts[KIN_PART_CHANGES].state = seen->next;
    kin_free(world, seen, sizeof *seen);
}

static void free_all(kin_world *world, void *state) {
    (void)world;
    for (kin_seen *seen = state, *next; seen; seen = next) {
        next = seen->next;
        free_seen(seen);
    }
}

kin_seen *kin_seen_new(kin_world *world, uint64_t signature) {
    kin_seen *seen = kin_alloc(world, sizeof *seen);
    if (!seen) return NULL;
    *seen = (kin_seen){.world = world, .next = first_seen(world), .users = 1, .signature = signature};
    if (seen->next) seen->next->previous = seen;
    world->parts[KIN_PART_CHANGES] = (kin_part){.state = seen, .free = free_all};
    return seen;
}

kin_status kin_seen_add_shadow(kin_seen *seen, const kin_typedef *type, const char *field_name, uint32_t group) {
    if (!KIN_RESERVE(seen->world, seen->shadows, 1)) return KIN_ERR_NOMEM;
    kin_status status =
        kin_shadow_init(seen->world, &seen->shadows.items[seen->shadows.count], type, field_name, group);
    if (status == KIN_OK) seen->shadows.count++;
    return status;
}

kin_seen *kin_seen_new_like(const kin_seen *model) {
    kin_seen *seen = kin_seen_new(model->world, model->signature);
    if (!seen) return NULL;
    seen->wants_only_newcomers = model->wants_only_newcomers;
    for (size_t i = 0; i < model->shadows.count; i++) {
        const kin_shadow *shadow = &model->shadows.items[i];
        if (kin_seen_add_shadow(seen, shadow->type, shadow->field_name, shadow->group) == KIN_OK) continue;
        free_seen(seen);
        return NULL;
    }
    return seen;
}

void kin_seen_release(kin_seen *seen) {
    if (seen && --seen->users == 0) free_seen(seen);
}

void kin_baseline_free(kin_baseline *baseline) {
    kin_seen_release(baseline->seen);
    baseline->seen = NULL;
}

static void take_contents(kin_seen *to, const kin_seen *from) {
    to->epoch = 0;
    to->pages = from->pages;
    to->departed = from->departed;
    to->departing = from->departing;
    to->shadows = from->shadows;
}

void kin_seen_swap(kin_seen *a, kin_seen *b) {
    const kin_seen held = *a;
    take_contents(a, b);
    take_contents(b, &held);
}

kin_status kin_seen_migrate(kin_seen *seen) {
    kin_status status = KIN_OK;
    for (size_t i = 0; i < seen->shadows.count && status == KIN_OK; i++)
        status = kin_shadow_migrate(seen->world, &seen->shadows.items[i]);
    return status;
}

size_t kin_seen_bytes(const kin_seen *seen) {
    size_t bytes = 0;
    for (size_t chunk = 0; chunk < seen->pages.count; chunk++)
        bytes += seen->pages.items[chunk] ? sizeof(kin_seen_page) : 0;
    for (size_t i = 0; i < seen->shadows.count; i++)
        bytes += kin_shadow_bytes(&seen->shadows.items[i]);
    return bytes;
}

/* ---- Pages ---- */

kin_seen_page *kin_seen_reserve_page(kin_seen *seen, uint32_t chunk) {
    if (chunk >= seen->pages.count && !KIN_RESERVE(seen->world, seen->pages, chunk + 1 - seen->pages.count))
        return NULL;
    while (seen->pages.count <= chunk)
        seen->pages.items[seen->pages.count++] = NULL;
    if (!seen->pages.items[chunk]) seen->pages.items[chunk] = kin_alloc_zeroed(seen->world, sizeof(kin_seen_page));
    return seen->pages.items[chunk];
}

void kin_seen_forget(kin_seen *seen, uint32_t chunk, uint32_t word, uint64_t bits) {
    kin_seen_page *page = seen->pages.items[chunk];
    page->known[word] &= ~bits;
    page->due[word] &= ~bits;
    page->visited[word] &= ~bits;
    page->first_visit[word] &= ~bits;
    page->unchanged[word] &= ~bits;
    for (size_t i = 0; i < seen->shadows.count; i++)
        kin_shadow_forget(seen->world, &seen->shadows.items[i], chunk, word, bits);
}

void kin_seen_forget_chunk(kin_seen *seen, uint32_t chunk) {
    for (size_t i = 0; i < seen->shadows.count; i++)
        kin_shadow_forget_chunk(seen->world, &seen->shadows.items[i], chunk);
    kin_free(seen->world, seen->pages.items[chunk], sizeof(kin_seen_page));
    seen->pages.items[chunk] = NULL;
}

void kin_seen_clear(kin_seen *seen) {
    for (uint32_t chunk = 0; chunk < seen->pages.count; chunk++)
        kin_seen_forget_chunk(seen, chunk);
    KIN_RELEASE(seen->world, seen->pages);
    KIN_RELEASE(seen->world, seen->departed);
    KIN_RELEASE(seen->world, seen->departing);
}

static bool is_valid_word(const kin_seen *seen, uint32_t chunk, uint32_t word) {
    const kin_seen_page *page = kin_seen_page_of(seen, chunk);
    uint64_t used = page ? page->due[word] | page->visited[word] | page->first_visit[word] | page->unchanged[word] : 0;
    for (size_t i = 0; i < seen->shadows.count; i++) {
        const kin_shadow_page *copy = kin_shadow_page_of(&seen->shadows.items[i], chunk);
        if (copy && (!page || copy->touched[word] & ~copy->present[word])) return false;
        if (copy) used |= copy->present[word];
    }
    return !page || !(used & ~page->known[word]);
}

bool kin_seen_all_valid(const kin_world *world) {
    for (const kin_seen *seen = first_seen(world); seen; seen = seen->next) {
        for (uint32_t word = 0; word < seen->pages.count * KIN_CHUNK_WORDS; word++)
            if (!is_valid_word(seen, word / KIN_CHUNK_WORDS, word % KIN_CHUNK_WORDS)) return false;
    }
    return true;
}

/* ---- Touching ---- */

static bool is_affected_by_touch(const kin_shadow *shadow) {
    return !shadow->field_name || (shadow->record.field_count == 1 && shadow->record.fields->scalar == KIN_ANY);
}

kin_status kin_touch(kin_world *world, kin_entity entity, kin_type type) {
    const kin_typedef *touched = kin_typedef_of(world, type);
    if (!touched) return kin_fail_type(world, type, "a type");
    kin_status status = kin_check_alive(world, entity);
    if (status != KIN_OK) return status;
    if (world->layout.guard & KIN_GUARD_SEALED) return kin_refuse(world, KIN_ERR_SEALED);
    if (!kin_store_find(&touched->store, kin_slot(entity))) return KIN_MISSING;
    for (kin_seen *seen = first_seen(world); seen; seen = seen->next) {
        for (size_t i = 0; i < seen->shadows.count; i++) {
            kin_shadow *shadow = &seen->shadows.items[i];
            if (shadow->type == touched && is_affected_by_touch(shadow) && kin_seen_find(seen, entity))
                kin_shadow_touch(shadow, kin_slot(entity));
        }
    }
    return KIN_OK;
}
