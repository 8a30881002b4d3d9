/* Saves and loads a world's time, its seed, its random sequences and the timers of its phases. */
#include "snapshot/time_entries.h"

#include "systems/frame_plan.h"
#include "types/record_values.h"

#include <math.h>
#include <stdlib.h>

#define TOPIC_PHASE "phase"
#define TOPIC_RANDOM "random"
#define TOPIC_SEED "seed"
#define TOPIC_TIME "time"

/* The record of any of these entries. */
typedef union row {
    double seconds;
    int64_t seed;
    kin_sequence_position position;
} row;

static const row zeroes = {.position = {0, 0}};
static const kin_field_info owed_field = {.name = "owed", .scalar = KIN_F64, .size = sizeof(double)};
static const kin_field_info seconds_field = {.name = "seconds", .scalar = KIN_F64, .size = sizeof(double)};
static const kin_field_info seed_field = {.name = "seed", .scalar = KIN_I64, .size = sizeof(int64_t)};
static const kin_field_info position_fields[] = {
    {.name = "draws", .scalar = KIN_I64, .offset = offsetof(kin_sequence_position, draws), .size = sizeof(int64_t)},
    {.name = "walks", .scalar = KIN_I64, .offset = offsetof(kin_sequence_position, walks), .size = sizeof(int64_t)},
};

static const kin_record_info phase_record = {&owed_field, 1, sizeof(double), &zeroes};
static const kin_record_info time_record = {&seconds_field, 1, sizeof(double), &zeroes};
static const kin_record_info seed_record = {&seed_field, 1, sizeof(int64_t), &zeroes};
static const kin_record_info position_record = {position_fields, 2, sizeof(kin_sequence_position), &zeroes};

/* ---- Saving ---- */

static int compare_timers(const void *left, const void *right) {
    return strcmp(((const kin_phase_timer *)left)->name, ((const kin_phase_timer *)right)->name);
}

void kin_save_phase_timers(kin_saver *saver) {
    const kin_frame_plan *plan = kin_scheduler_of(saver->world) ? kin_scheduler_of(saver->world)->plan : NULL;
    if (!plan) return;
    kin_phase_timer timers[KIN_MAX_PHASES];
    size_t count = 0;
    for (size_t i = 0; i < plan->phases.count; i++) {
        const kin_planned_phase *phase = plan->phases.items[i];
        if (phase->timer.owed != 0) timers[count++] = (kin_phase_timer){phase->name->text, phase->timer.owed};
    }
    qsort(timers, count, sizeof *timers, compare_timers);
    for (size_t i = 0; i < count; i++)
        kin_save_entry(saver, TOPIC_PHASE, timers[i].name, &phase_record, &timers[i].owed, 1);
}

static bool is_transient(const kin_world *world, const kin_sequence *sequence) {
    kin_system_info info;
    return kin_system_find(world, sequence->name, &info) && info.transient;
}

void kin_save_sequences(kin_saver *saver) {
    const kin_sequence *sequence;
    for (size_t i = 0; (sequence = kin_random_sequence_at(saver->world, i)) != NULL; i++) {
        if ((sequence->position.draws || sequence->position.walks) && !is_transient(saver->world, sequence))
            kin_save_entry(saver, TOPIC_RANDOM, sequence->name, &position_record, &sequence->position, 1);
    }
}

void kin_save_seed(kin_saver *saver) {
    if (saver->world->seed) kin_save_entry(saver, TOPIC_SEED, "", &seed_record, &saver->world->seed, 1);
}

void kin_save_time(kin_saver *saver) {
    const double *time = &saver->world->layout.time;
    if (*time > 0) kin_save_entry(saver, TOPIC_TIME, "", &time_record, time, 1);
}

/* ---- Loading ---- */

typedef struct reading {
    const kin_record_info *info;
    row row;
} reading;

static kin_status take_row(kin_loader *loader, void *context, const kin_record_info *info, const void *record) {
    (void)loader;
    reading *result = context;
    return kin_record_convert(result->info, &result->row, info, record) ? KIN_ERR_DAMAGED : KIN_OK;
}

static const kin_record_info *record_of(const char *topic) {
    if (strcmp(topic, TOPIC_PHASE) == 0) return &phase_record;
    if (strcmp(topic, TOPIC_RANDOM) == 0) return &position_record;
    if (strcmp(topic, TOPIC_SEED) == 0) return &seed_record;
    return strcmp(topic, TOPIC_TIME) == 0 ? &time_record : NULL;
}

kin_status kin_time_entries_read(kin_loader *loader, kin_time_entries *staged, const kin_image_entry *entry) {
    reading read = {.info = record_of(entry->topic)};
    if (!read.info) return KIN_OK;
    const char *name = entry->name.bytes;
    if (entry->rows != 1 || entry->name.length > KIN_MAX_NAME_LENGTH || strlen(name) != entry->name.length)
        return KIN_ERR_DAMAGED;
    kin_image_rows rows = kin_load_rows(loader, &entry->record, entry->data, entry->rows);
    kin_status status =
        kin_load_row(loader, &rows, &(kin_object_site){.topic = entry->topic, .name = name}, take_row, &read);
    if (status != KIN_OK) return status;

    if (read.info == &position_record) return kin_random_stage(loader->world, &staged->random, name, read.row.position);
    if (read.info == &seed_record) {
        staged->random.seed = read.row.seed;
        return KIN_OK;
    }
    if (!isfinite(read.row.seconds)) return KIN_ERR_DAMAGED;
    if (read.info == &time_record) {
        staged->time = read.row.seconds;
        return staged->time > 0 ? KIN_OK : KIN_ERR_DAMAGED;
    }
    const kin_phase_timer timer = {name, read.row.seconds};
    return KIN_SCRATCH_PUSH(loader->world, staged->timers, timer) ? KIN_OK : KIN_ERR_NOMEM;
}

kin_status kin_time_entries_keep_transient(kin_world *world, kin_time_entries *staged) {
    kin_status status = KIN_OK;
    const kin_sequence *sequence;
    for (size_t i = 0; status == KIN_OK && (sequence = kin_random_sequence_at(world, i)) != NULL; i++) {
        if (is_transient(world, sequence))
            status = kin_random_stage(world, &staged->random, sequence->name, sequence->position);
    }
    return status;
}

static void restore_timers(kin_world *world, const kin_time_entries *staged) {
    const kin_frame_plan *plan = kin_scheduler_of(world)->plan;
    for (size_t i = 0; plan && i < plan->phases.count; i++)
        plan->phases.items[i]->timer = (kin_timer){0};
    for (size_t i = 0; i < staged->timers.count; i++) {
        kin_planned_phase *phase = kin_frame_plan_find(world, staged->timers.items[i].name);
        if (phase) phase->timer.owed = staged->timers.items[i].owed;
    }
}

void kin_time_entries_finish(kin_world *world, kin_time_entries *staged, bool commit) {
    if (commit) {
        world->layout.time = staged->time;
        restore_timers(world, staged);
    }
    kin_random_finish_load(world, &staged->random, commit);
    KIN_SCRATCH_RELEASE(world, staged->timers);
}
