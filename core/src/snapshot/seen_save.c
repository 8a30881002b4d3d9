/*
 * Saves what the systems' own queries have last seen. The objects that a query remembers are not saved, since a load
 * makes new ones anyway. The snapshot says only whether they have been replaced since.
 */
#include "snapshot/seen_entries.h"

#include "systems/scheduler.h"

#include <inttypes.h>
#include <stdio.h>

void kin_seen_entry_name(char *name, uint64_t signature, uint32_t shadow, uint32_t field) {
    int length = snprintf(name, KIN_SEEN_NAME_SIZE, "%016" PRIx64, signature);
    if (shadow != KIN_NONE)
        length += snprintf(name + length, KIN_SEEN_NAME_SIZE - (size_t)length, ":%03" PRIu32, shadow);
    if (field != KIN_NONE) (void)snprintf(name + length, KIN_SEEN_NAME_SIZE - (size_t)length, ":%04" PRIu32, field);
}

typedef struct seen_saver {
    kin_saver *saver;
    const kin_seen *seen;
    char topic[sizeof KIN_TOPIC_SEEN + KIN_MAX_NAME_LENGTH];
    char name[KIN_SEEN_NAME_SIZE];
    KIN_ARRAY(kin_seen_entity_row) entities; /* the known ones in slot order, and then the departed ones */
    size_t known_count;
    KIN_ARRAY(kin_seen_shadow_row) rows;
} seen_saver;

static bool list_departed(seen_saver *self, const kin_entity_array *departed) {
    for (size_t i = 0; i < departed->count; i++) {
        const kin_seen_entity_row row = {departed->items[i], KIN_SEEN_DEPARTED};
        if (!KIN_SCRATCH_PUSH(self->saver->world, self->entities, row)) return false;
    }
    return true;
}

static bool list_entities(seen_saver *self) {
    for (uint32_t chunk = 0; chunk < self->seen->pages.count; chunk++) {
        const kin_seen_page *page = self->seen->pages.items[chunk];
        if (!page) continue;
        KIN_EACH_BIT(index, page->known) {
            const kin_seen_entity_row row = {kin_seen_entity(page, chunk * KIN_CHUNK_SLOTS + index),
                                             (uint8_t)((kin_bit(page->due, index) ? KIN_SEEN_DUE : 0) |
                                                       (kin_bit(page->visited, index) ? KIN_SEEN_VISITED : 0))};
            if (!KIN_SCRATCH_PUSH(self->saver->world, self->entities, row)) return false;
        }
    }
    self->known_count = self->entities.count;
    return list_departed(self, &self->seen->departed) && list_departed(self, &self->seen->departing) &&
           KIN_SCRATCH_RESERVE(self->saver->world, self->rows, self->known_count);
}

static void save_field(seen_saver *self, const kin_shadow *shadow, const kin_field_info *field, size_t row_count) {
    static const kin_object nil = 0;
    kin_save_entry(self->saver, self->topic, self->name, &(kin_record_info){.fields = field, .field_count = 1}, NULL,
                   row_count);
    if (field->scalar == KIN_ANY) {
        kin_save_cells(self->saver, field, &nil, 0, row_count);
        return;
    }
    for (size_t i = 0; i < self->known_count; i++) {
        const uint32_t slot = kin_slot(self->entities.items[i].entity);
        const int32_t rows = self->rows.items[i].rows;
        if (rows <= 0) continue;
        kin_save_cells(self->saver, field, kin_shadow_cell(shadow, field, slot, 0),
                       shadow->is_list ? shadow->record.size : field->size, (size_t)rows);
    }
}

static void save_shadow(seen_saver *self, uint32_t number) {
    kin_world *world = self->saver->world;
    const kin_shadow *shadow = &self->seen->shadows.items[number];
    size_t row_count = 0;
    for (size_t i = 0; i < self->known_count; i++) {
        const uint32_t slot = kin_slot(self->entities.items[i].entity);
        const int32_t rows = kin_shadow_rows(shadow, slot);
        const bool touched =
            rows >= 0 && (kin_bit(kin_shadow_page_of(shadow, kin_slot_chunk(slot))->touched, kin_slot_index(slot)) ||
                          (rows > 0 && !kin_shadow_has_same_objects(world, shadow, slot)));
        self->rows.items[i] = (kin_seen_shadow_row){rows, touched};
        if (rows > 0) row_count += (size_t)rows;
    }
    kin_seen_entry_name(self->name, self->seen->signature, number, KIN_NONE);
    kin_save_entry(self->saver, self->topic, self->name, &kin_seen_shadow_record, self->rows.items, self->known_count);
    for (uint32_t i = 0; i < shadow->record.field_count; i++) {
        kin_seen_entry_name(self->name, self->seen->signature, number, i);
        save_field(self, shadow, &shadow->record.fields[i], row_count);
    }
}

static void save_system(kin_saver *saver, const char *system, kin_seen *seen) {
    seen_saver self = {.saver = saver, .seen = seen};
    if (kin_seen_migrate(seen) != KIN_OK || !list_entities(&self)) {
        saver->out.status = KIN_ERR_NOMEM;
    } else if (self.entities.count > 0) {
        (void)snprintf(self.topic, sizeof self.topic, KIN_TOPIC_SEEN "%s", system);
        kin_seen_entry_name(self.name, seen->signature, KIN_NONE, KIN_NONE);
        kin_save_entry(saver, self.topic, self.name, &kin_seen_entity_record, self.entities.items, self.entities.count);
        for (uint32_t i = 0; i < seen->shadows.count; i++)
            save_shadow(&self, i);
    }
    KIN_SCRATCH_RELEASE(saver->world, self.entities);
    KIN_SCRATCH_RELEASE(saver->world, self.rows);
}

void kin_save_seen(kin_saver *saver) {
    if (!saver->world->parts[KIN_PART_CHANGES].state) return;
    const char *name = NULL;
    for (const kin_system *system; (system = kin_scheduler_next_by_name(saver->world, name)) != NULL;) {
        name = system->declaration->desc.name;
        kin_seen *seen = kin_system_saved_seen(system);
        if (seen && saver->out.status == KIN_OK) save_system(saver, name, seen);
    }
}
