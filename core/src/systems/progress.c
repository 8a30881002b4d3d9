/* The scheduler's frame count, `once` keys, timers and quit flag, and how a load restores the first three. */
#include "systems/progress.h"
#include "storage/ageing.h"
#include "systems/scheduler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

uint64_t kin_frame(const kin_world *world) {
    return kin_scheduler_of(world) ? kin_scheduler_of(world)->frame : 0;
}

kin_status kin_quit(kin_world *world) {
    kin_scheduler *scheduler = kin_scheduler_get_or_create(world);
    if (!scheduler) return KIN_ERR_NOMEM;
    scheduler->quitting = true;
    return KIN_OK;
}

bool kin_quitting(const kin_world *world) {
    return kin_scheduler_of(world) && kin_scheduler_of(world)->quitting;
}

/* Returns the map key under which the string `key` is in `keys->index`, or under which it would be added. */
static uint64_t find_key(const kin_key_set *keys, const char *key, bool *found) {
    for (uint64_t hash = kin_hash_string(key) | 1;; hash += 2) {
        const kin_map_entry *entry = kin_map_find(&keys->index, hash);
        *found = entry != NULL;
        if (!entry || strcmp(entry->pointer, key) == 0) return hash;
    }
}

/* Adds a string that is not in the set, and takes ownership of it. If there is no memory, the string is freed. */
static kin_status add_key(kin_world *world, kin_key_set *keys, char *key) {
    bool found;
    uint64_t hash = find_key(keys, key, &found);
    kin_map_entry *entry = KIN_RESERVE(world, keys->list, 1) ? kin_map_put(world, &keys->index, hash) : NULL;
    if (!entry) {
        kin_string_free(world, key);
        return KIN_ERR_NOMEM;
    }
    entry->pointer = keys->list.items[keys->list.count++] = key;
    return KIN_OK;
}

void kin_progress_key_set_free(kin_world *world, kin_key_set *keys) {
    for (size_t i = 0; i < keys->list.count; i++)
        kin_string_free(world, keys->list.items[i]);
    KIN_RELEASE(world, keys->list);
    kin_map_free(world, &keys->index);
}

static kin_status note_once(kin_world *world, const char *key) {
    kin_scheduler *scheduler = kin_scheduler_get_or_create(world);
    if (!scheduler) return KIN_ERR_NOMEM;
    bool found;
    find_key(&scheduler->once_keys, key, &found);
    if (found) return KIN_EXISTS;
    char *copy = kin_string_copy(world, key);
    scheduler->once_keys.unsorted = true;
    return copy ? add_key(world, &scheduler->once_keys, copy) : KIN_ERR_NOMEM;
}

kin_status kin_once(kin_world *world, const char *key) {
    if (!key) return kin_refuse(world, KIN_ERR_ARGUMENT);
    kin_status status = note_once(world, key);
    return status == KIN_ERR_NOMEM && kin_storage_reclaim(world) ? note_once(world, key) : status;
}

static int compare_keys(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

const char *kin_progress_once_key(const kin_world *world, size_t index) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    if (!scheduler || index >= scheduler->once_keys.list.count) return NULL;
    kin_key_set *keys = &scheduler->once_keys;
    if (keys->unsorted) qsort(keys->list.items, keys->list.count, sizeof(char *), compare_keys);
    keys->unsorted = false;
    return keys->list.items[index];
}

const char *kin_progress_next_timer(const kin_world *world, const char *previous, kin_timer *timer) {
    for (const kin_system *system; (system = kin_scheduler_next_by_name(world, previous)) != NULL;) {
        previous = system->declaration->desc.name;
        if (!kin_has_timer(&system->declaration->desc) || system->declaration->desc.transient) continue;
        *timer = system->timer;
        return previous;
    }
    return NULL;
}

/* Copies text, which must contain no zero byte and must sort after `previous`, unless that is NULL. */
static kin_status copy_in_order(kin_world *world, const char *text, size_t length, const char *previous, char **copy) {
    if (length && memchr(text, 0, length)) return kin_refuse(world, KIN_ERR_DAMAGED);
    char *string = kin_alloc(world, length + 1);
    if (!string) return KIN_ERR_NOMEM;
    if (length) memcpy(string, text, length);
    string[length] = 0;
    if (previous && strcmp(previous, string) >= 0) {
        kin_string_free(world, string);
        return kin_refuse(world, KIN_ERR_DAMAGED);
    }
    *copy = string;
    return KIN_OK;
}

kin_status kin_progress_add_key(kin_world *world, kin_progress *progress, const char *key, size_t length) {
    size_t count = progress->keys.list.count;
    char *copy = NULL;
    kin_status status = copy_in_order(world, key, length, count ? progress->keys.list.items[count - 1] : NULL, &copy);
    return copy ? add_key(world, &progress->keys, copy) : status;
}

kin_status kin_progress_add_timer(kin_world *world, kin_progress *progress, const char *name, size_t length,
                                  kin_timer timer) {
    if (!isfinite(timer.owed) || !isfinite(timer.elapsed) || timer.elapsed < 0)
        return kin_refuse(world, KIN_ERR_DAMAGED);
    if (!KIN_RESERVE(world, progress->timers, 1)) return KIN_ERR_NOMEM;
    kin_named_timer *added = &progress->timers.items[progress->timers.count];
    added->timer = timer;
    kin_status status =
        copy_in_order(world, name, length, progress->timers.count ? added[-1].name : NULL, &added->name);
    if (status == KIN_OK) progress->timers.count++;
    return status;
}

kin_status kin_progress_prepare(kin_world *world) {
    return kin_scheduler_get_or_create(world) ? KIN_OK : KIN_ERR_NOMEM;
}

void kin_progress_apply(kin_world *world, kin_progress *progress) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    scheduler->frame = progress->frame;
    kin_key_set replaced = scheduler->once_keys;
    scheduler->once_keys = progress->keys;
    progress->keys = replaced;
    for (kin_system *system = scheduler->oldest; system; system = system->newer)
        if (!system->declaration->desc.transient) system->timer = (kin_timer){0};
    for (size_t i = 0; i < progress->timers.count; i++) {
        kin_system *system = kin_scheduler_find(world, progress->timers.items[i].name);
        if (system && !system->declaration->desc.transient) system->timer = progress->timers.items[i].timer;
    }
}

void kin_progress_free(kin_world *world, kin_progress *progress) {
    kin_progress_key_set_free(world, &progress->keys);
    for (size_t i = 0; i < progress->timers.count; i++)
        kin_string_free(world, progress->timers.items[i].name);
    KIN_RELEASE(world, progress->timers);
}
