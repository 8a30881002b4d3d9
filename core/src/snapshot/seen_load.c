/*
 * Restores what the systems' own queries have last seen. The entries' names start with the signature of the query's
 * terms, so a system whose terms have changed since the save finds none, and starts anew.
 */
#include "snapshot/seen_entries.h"

#include "systems/scheduler.h"
#include "types/record_values.h"

static const kin_seen_entity_row zeroes;

static const kin_field_info entity_fields[] = {
    {.name = "entity", .scalar = KIN_ENTITY, .size = sizeof(kin_entity)},
    {.name = "state", .scalar = KIN_U8, .offset = offsetof(kin_seen_entity_row, state), .size = sizeof(uint8_t)},
};
static const kin_field_info shadow_fields[] = {
    {.name = "rows", .scalar = KIN_I32, .size = sizeof(int32_t)},
    {.name = "touched", .scalar = KIN_BOOL, .offset = offsetof(kin_seen_shadow_row, touched), .size = sizeof(bool)},
};

const kin_record_info kin_seen_entity_record = {entity_fields, 2, sizeof(kin_seen_entity_row), &zeroes};
const kin_record_info kin_seen_shadow_record = {shadow_fields, 2, sizeof(kin_seen_shadow_row), &zeroes};

typedef struct seen_loader {
    kin_loader *loader;
    kin_seen *seen;
    const kin_image_entry *entry; /* the last one read */
    KIN_ARRAY(uint32_t) slots;    /* of the known entities, ascending */
    kin_shadow *shadow;
    const kin_field_info *field;
    size_t at;          /* among `slots` */
    uint32_t row;       /* of that slot */
    uint64_t rows_left; /* how many more rows the entries of the shadow's fields have values for */
} seen_loader;

/* Returns the entry after the last one read if it has this name, and otherwise NULL. */
static const kin_image_entry *next_entry(const seen_loader *self, const kin_image_entry *after, uint32_t shadow,
                                         uint32_t field) {
    const kin_image *image = &self->loader->image;
    const kin_image_entry *entry = after + 1;
    char name[KIN_SEEN_NAME_SIZE];
    kin_seen_entry_name(name, self->seen->signature, shadow, field);
    if (entry == image->entries + image->entry_count || strcmp(entry->topic, after->topic) != 0) return NULL;
    return kin_text_compare(entry->name, kin_text_of(name)) == 0 ? entry : NULL;
}

static kin_status read_rows(seen_loader *self, kin_row_fn take) {
    self->at = self->row = 0;
    return kin_load_entry_rows(self->loader, self->entry, take, self);
}

static kin_status take_entity(kin_loader *loader, void *context, const kin_record_info *info, const void *record) {
    seen_loader *self = context;
    kin_seen_entity_row row;
    if (kin_record_convert(&kin_seen_entity_record, &row, info, record) || row.entity >> KIN_SLOT_BITS == 0)
        return KIN_ERR_DAMAGED;
    if (row.state & KIN_SEEN_DEPARTED) {
        if (!KIN_RESERVE(loader->world, self->seen->departed, 1)) return KIN_ERR_NOMEM;
        self->seen->departed.items[self->seen->departed.count++] = row.entity;
        return KIN_OK;
    }
    const uint32_t slot = kin_slot(row.entity), index = kin_slot_index(slot);
    if (self->slots.count > 0 && slot <= self->slots.items[self->slots.count - 1]) return KIN_ERR_DAMAGED;
    kin_seen_page *page = kin_seen_reserve_page(self->seen, kin_slot_chunk(slot));
    if (!page || !KIN_SCRATCH_PUSH(loader->world, self->slots, slot)) return KIN_ERR_NOMEM;
    page->states[index] = (uint32_t)(row.entity >> KIN_SLOT_BITS) << KIN_STATE_SHIFT;
    kin_set_bit(page->known, index);
    if (row.state & KIN_SEEN_DUE) kin_set_bit(page->due, index);
    if (row.state & KIN_SEEN_VISITED) kin_set_bit(page->visited, index);
    return KIN_OK;
}

static kin_status take_presence(kin_loader *loader, void *context, const kin_record_info *info, const void *record) {
    seen_loader *self = context;
    kin_shadow *shadow = self->shadow;
    kin_seen_shadow_row row;
    if (kin_record_convert(&kin_seen_shadow_record, &row, info, record)) return KIN_ERR_DAMAGED;
    const uint32_t slot = self->slots.items[self->at++];
    if (row.rows < 0) return KIN_OK;
    if (!shadow->is_list && row.rows != (shadow->type->store.kind != KIN_TAG)) return KIN_ERR_DAMAGED;
    if (self->rows_left != UINT64_MAX) {
        if ((uint64_t)row.rows > self->rows_left) return KIN_ERR_DAMAGED;
        self->rows_left -= (uint64_t)row.rows;
    } else if (row.rows > 1 && shadow->record.field_count > 0) {
        /* No saved values limit the count. The slot is touched anyway, since the type has gained fields. */
        row.rows = 1;
    }
    kin_status status = kin_shadow_add(loader->world, shadow, slot, (uint32_t)row.rows);
    if (row.touched) kin_shadow_touch(shadow, slot);
    return status;
}

static kin_status take_value(kin_loader *loader, void *context, const kin_record_info *info, const void *record) {
    seen_loader *self = context;
    for (; (int32_t)self->row >= kin_shadow_rows(self->shadow, self->slots.items[self->at]); self->row = 0)
        self->at++;
    return kin_shadow_convert(loader->world, self->shadow, self->field, self->slots.items[self->at], self->row++,
                              info->fields, record);
}

static kin_status read_fields(seen_loader *self, uint32_t number, uint32_t row_count) {
    kin_shadow *shadow = self->shadow;
    uint64_t filled[KIN_MAX_FIELDS / 64 + 1] = {0};
    uint32_t count = 0;
    bool is_complete = true;
    for (const kin_image_entry *entry; (entry = next_entry(self, self->entry, number, count)) != NULL; count++) {
        self->entry = entry;
        if (entry->record.field_count != 1 || entry->rows != row_count) return KIN_ERR_DAMAGED;
        const kin_field_info *saved = entry->record.fields;
        const kin_field_info *field = self->field = kin_shadow_match_field(shadow, saved, count);
        if (!field || (field->scalar == KIN_ANY) != (saved->scalar == KIN_ANY)) {
            is_complete = false;
            continue;
        }
        const uint32_t position = (uint32_t)(field - shadow->record.fields);
        if (kin_bit(filled, position)) return KIN_ERR_DAMAGED;
        kin_set_bit(filled, position);
        kin_status status = field->scalar == KIN_ANY ? KIN_OK : read_rows(self, take_value);
        if (status != KIN_OK) return status;
    }
    if (!is_complete || count != shadow->record.field_count) kin_shadow_touch_all(shadow);
    return KIN_OK;
}

static kin_status read_shadow(seen_loader *self, uint32_t number) {
    self->shadow = &self->seen->shadows.items[number];
    self->entry = next_entry(self, self->entry, number, KIN_NONE);
    if (!self->entry || self->entry->rows != self->slots.count) return KIN_ERR_DAMAGED;
    const kin_image_entry *values = next_entry(self, self->entry, number, 0);
    self->rows_left = values ? values->rows : UINT64_MAX;
    kin_status status = read_rows(self, take_presence);
    if (status != KIN_OK) return status;
    return values && self->rows_left > 0 ? KIN_ERR_DAMAGED : read_fields(self, number, values ? values->rows : 0);
}

kin_status kin_seen_entries_read(kin_loader *loader, kin_seen_entries *staged, const kin_image_entry *entry) {
    kin_world *world = loader->world;
    const char *name = entry->topic + sizeof KIN_TOPIC_SEEN - 1;
    const kin_seen *model = kin_system_saved_seen(kin_scheduler_find(world, name));
    if (!model) return KIN_OK;
    char first[KIN_SEEN_NAME_SIZE];
    kin_seen_entry_name(first, model->signature, KIN_NONE, KIN_NONE);
    if (kin_text_compare(entry->name, kin_text_of(first)) != 0) return KIN_OK;

    seen_loader self = {.loader = loader, .entry = entry};
    if (!KIN_SCRATCH_RESERVE(world, *staged, 1) || (self.seen = kin_seen_new_like(model)) == NULL) return KIN_ERR_NOMEM;
    staged->items[staged->count++] = (kin_staged_seen){name, self.seen};
    kin_status status = read_rows(&self, take_entity);
    for (uint32_t i = 0; i < self.seen->shadows.count && status == KIN_OK; i++)
        status = read_shadow(&self, i);
    KIN_SCRATCH_RELEASE(world, self.slots);
    return status;
}

static void take_objects(kin_world *world, kin_shadow *shadow) {
    if (!shadow->owns_values || !kin_shadow_is_current(shadow)) return;
    for (uint32_t chunk = 0; chunk < shadow->pages.count; chunk++) {
        const kin_shadow_page *page = shadow->pages.items[chunk];
        if (!page) continue;
        KIN_EACH_BIT(index, page->present) {
            const uint32_t slot = chunk * KIN_CHUNK_SLOTS + index;
            if (kin_shadow_rows(shadow, slot) > 0) kin_shadow_take_objects(world, shadow, slot);
        }
    }
}

static void apply(kin_world *world, const kin_seen_entries *staged) {
    for (const kin_system *system = kin_scheduler_of(world)->oldest; system; system = system->newer)
        if (kin_system_saved_seen(system)) kin_seen_clear(kin_system_saved_seen(system));
    for (size_t i = 0; i < staged->count; i++) {
        kin_seen *seen = kin_system_saved_seen(kin_scheduler_find(world, staged->items[i].system));
        if (!seen || seen->signature != staged->items[i].seen->signature) continue;
        kin_seen_swap(seen, staged->items[i].seen);
        for (size_t shadow = 0; shadow < seen->shadows.count; shadow++)
            take_objects(world, &seen->shadows.items[shadow]);
    }
}

void kin_seen_entries_finish(kin_world *world, kin_seen_entries *staged, bool commit) {
    if (commit) apply(world, staged);
    for (size_t i = 0; i < staged->count; i++)
        kin_seen_release(staged->items[i].seen);
    KIN_SCRATCH_RELEASE(world, *staged);
}

size_t kin_seen_entries_bytes(const kin_world *world) {
    const kin_scheduler *scheduler = kin_scheduler_of(world);
    size_t bytes = 0;
    for (const kin_system *system = scheduler ? scheduler->oldest : NULL; system; system = system->newer)
        if (kin_system_saved_seen(system)) bytes += kin_seen_bytes(kin_system_saved_seen(system));
    return bytes;
}
