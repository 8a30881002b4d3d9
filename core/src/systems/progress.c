/* How far a world has come: its frame count, `once` keys and timers, and whether it has been asked to quit. */
#include "systems/scheduler.h"

#include <math.h>
#include <string.h>

uint64_t kin_frame(const kin_world *world) {
    return kin_scheduler_of(world) ? kin_scheduler_of(world)->frame : 0;
}

kin_status kin_quit(kin_world *world) {
    kin_scheduler *scheduler = kin_scheduler_need(world);
    if (!scheduler) return KIN_ERR_NOMEM;
    scheduler->quitting = true;
    return KIN_OK;
}

bool kin_quitting(const kin_world *world) {
    return kin_scheduler_of(world) && kin_scheduler_of(world)->quitting;
}

kin_status kin_once(kin_world *world, const char *key) {
    if (!key) return kin_refuse(world, KIN_ERR_ARGUMENT);
    kin_scheduler *scheduler = kin_scheduler_need(world);
    if (!scheduler) return KIN_ERR_NOMEM;
    size_t low = 0, high = scheduler->once_keys.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(scheduler->once_keys.items[middle], key);
        if (order == 0) return KIN_EXISTS;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    char *copy = KIN_RESERVE(world, scheduler->once_keys, 1) ? kin_string_copy(world, key) : NULL;
    if (!copy) return KIN_ERR_NOMEM;
    char **keys = scheduler->once_keys.items;
    memmove(keys + low + 1, keys + low, (scheduler->once_keys.count++ - low) * sizeof *keys);
    keys[low] = copy;
    return KIN_OK;
}

const char *kin_once_key(const kin_world *world, size_t index) {
    const kin_scheduler *scheduler = kin_scheduler_of(world);
    return scheduler && index < scheduler->once_keys.count ? scheduler->once_keys.items[index] : NULL;
}

const char *kin_next_timer(const kin_world *world, const char *previous, kin_timer *timer) {
    const kin_scheduler *scheduler = kin_scheduler_of(world);
    const char *next = NULL;
    for (size_t i = 0; scheduler && i < scheduler->systems.count; i++) {
        const kin_system *system = scheduler->systems.items[i];
        const char *name = system->declaration->desc.name;
        if (system->removed || !kin_has_timer(&system->declaration->desc)) continue;
        if ((previous && strcmp(name, previous) <= 0) || (next && strcmp(name, next) > 0)) continue;
        next = name;
        *timer = system->timer;
    }
    return next;
}

/* Copies text that must hold no zero and follow `previous`, unless that is NULL. */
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
    if (!KIN_RESERVE(world, progress->keys, 1)) return KIN_ERR_NOMEM;
    char **added = &progress->keys.items[progress->keys.count];
    kin_status status = copy_in_order(world, key, length, progress->keys.count ? added[-1] : NULL, added);
    if (status == KIN_OK) progress->keys.count++;
    return status;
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
    return kin_scheduler_need(world) ? KIN_OK : KIN_ERR_NOMEM;
}

void kin_progress_apply(kin_world *world, kin_progress *progress) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    scheduler->frame = progress->frame;
    kin_key_array replaced = scheduler->once_keys;
    scheduler->once_keys = progress->keys;
    progress->keys = replaced;
    for (size_t i = 0; i < scheduler->systems.count; i++)
        scheduler->systems.items[i]->timer = (kin_timer){0};
    for (size_t i = 0; i < progress->timers.count; i++) {
        kin_system *system = kin_scheduler_find(world, progress->timers.items[i].name);
        if (system) system->timer = progress->timers.items[i].timer;
    }
}

void kin_progress_free(kin_world *world, kin_progress *progress) {
    for (size_t i = 0; i < progress->keys.count; i++)
        kin_string_free(world, progress->keys.items[i]);
    for (size_t i = 0; i < progress->timers.count; i++)
        kin_string_free(world, progress->timers.items[i].name);
    KIN_RELEASE(world, progress->keys);
    KIN_RELEASE(world, progress->timers);
}
