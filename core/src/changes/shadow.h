/*
 * A shadow is a copy of one type, or of one field, as it was when a walk started. Comparing the world with the copy
 * finds every change, whoever made it, so no store anywhere has to announce itself.
 *
 * An entity has rows in a shadow: one for a component, an object or a single link, none for a tag, and any number for a
 * buffer or a list. The first field of a link's row is its target.
 */
#ifndef KIN_CHANGES_SHADOW_H
#define KIN_CHANGES_SHADOW_H

#include "world/world_state.h"

/* The part of a shadow that covers one chunk. */
typedef struct kin_shadow_page {
    uint64_t present[KIN_CHUNK_WORDS]; /* the slots that had the type */
    uint64_t touched[KIN_CHUNK_WORDS]; /* those of `present` that count as different, whatever their values */
    uint64_t cells[];                  /* a column for each field, or for a list one of pointers to a kin_buffer */
} kin_shadow_page;

typedef struct kin_shadow {
    const kin_typedef *type;
    const char *field_name; /* NULL for the whole type; the type owns it */
    uint32_t group;         /* of its term */
    bool is_list;
    bool owns_values;
    kin_record_info record;             /* the layout of a row. Each `handle` is the field's, or 0 for the target */
    KIN_ARRAY(kin_shadow_page *) pages; /* by chunk; NULL where unused */
} kin_shadow;

/* Makes an empty shadow with the fields that the type has now. After a failure there is nothing to free. */
kin_status kin_shadow_init(kin_world *world, kin_shadow *shadow, const kin_typedef *type, const char *field_name,
                           uint32_t group);
void kin_shadow_free(kin_world *world, kin_shadow *shadow);

/* Returns whether the type still has the shadow's fields. The calls that read the world need that. */
bool kin_shadow_is_current(const kin_shadow *shadow);

/* Returns the size of the shadow's pages, not counting what their cells own. */
size_t kin_shadow_bytes(const kin_shadow *shadow);

static inline kin_shadow_page *kin_shadow_page_of(const kin_shadow *shadow, uint32_t chunk) {
    return chunk < shadow->pages.count ? shadow->pages.items[chunk] : NULL;
}

static inline kin_buffer **kin_shadow_list(const kin_shadow_page *page, uint32_t slot) {
    return (kin_buffer **)(void *)page->cells + kin_slot_index(slot);
}

/* Returns how many rows a slot has, or -1 if it lacked the type. */
static inline int32_t kin_shadow_rows(const kin_shadow *shadow, uint32_t slot) {
    const kin_shadow_page *page = kin_shadow_page_of(shadow, kin_slot_chunk(slot));
    if (!page || !kin_bit(page->present, kin_slot_index(slot))) return -1;
    if (!shadow->is_list) return shadow->type->store.kind != KIN_TAG;
    return *kin_shadow_list(page, slot) ? (int32_t)(*kin_shadow_list(page, slot))->count : 0;
}

/* Returns the cell of a field in a row that exists. */
static inline void *kin_shadow_cell(const kin_shadow *shadow, const kin_field_info *field, uint32_t slot,
                                    uint32_t row) {
    const kin_shadow_page *page = shadow->pages.items[kin_slot_chunk(slot)];
    if (shadow->is_list)
        return (char *)(*kin_shadow_list(page, slot))->records + (size_t)row * shadow->record.size + field->offset;
    return (char *)page->cells + (size_t)field->offset * KIN_CHUNK_SLOTS + (size_t)kin_slot_index(slot) * field->size;
}

/* Returns the chunk's page, adding an empty one if necessary. Returns NULL if there is no memory. */
kin_shadow_page *kin_shadow_reserve_page(kin_world *world, kin_shadow *shadow, uint32_t chunk);

/* Marks a slot that lacked the type as having it, with zeroed rows. */
kin_status kin_shadow_add(kin_world *world, kin_shadow *shadow, uint32_t slot, uint32_t rows);

/* These mark some slots of one mask word, or a whole chunk, as lacking the type. */
void kin_shadow_forget(kin_world *world, kin_shadow *shadow, uint32_t chunk, uint32_t word, uint64_t bits);
void kin_shadow_forget_chunk(kin_world *world, kin_shadow *shadow, uint32_t chunk);

/* Makes a slot count as different until it is copied again, if it had the type. */
void kin_shadow_touch(kin_shadow *shadow, uint32_t slot);

/* ---- Taking values that another declaration of the type has had (shadow_convert.c) ---- */

/* Returns the shadow's field that the field at `position` of another declaration's shadow becomes, or NULL. */
const kin_field_info *kin_shadow_match_field(const kin_shadow *shadow, const kin_field_info *other, uint32_t position);

/* Copies a value to a zeroed cell, converting it. If that would change the value, it touches the slot instead. */
kin_status kin_shadow_convert(kin_world *world, kin_shadow *shadow, const kin_field_info *field, uint32_t slot,
                              uint32_t row, const kin_field_info *from_field, const void *from);

/* Touches every slot that has a row, as is right when the type has gained or lost a field. */
void kin_shadow_touch_all(kin_shadow *shadow);

/* Makes the shadow current, converting its values. After a failure it is as it was. */
kin_status kin_shadow_migrate(kin_world *world, kin_shadow *shadow);

/* ---- Comparing with the world, and copying from it (shadow_compare.c). The slots must be alive. ---- */

/* Adds to `different` the slots of `mask` that differ from the world. */
void kin_shadow_compare(kin_world *world, const kin_shadow *shadow, uint32_t chunk, const uint64_t *mask,
                        uint64_t *different);

/*
 * Copies the slots of `mask` from the world. The chunk's other slots must be equal to the world or be forgotten, since
 * some of them may be copied too. After a failure, some of the slots are left touched or without the type.
 */
kin_status kin_shadow_copy(kin_world *world, kin_shadow *shadow, uint32_t chunk, const uint64_t *mask);

/* Returns whether a slot that had the type has it still, with the same objects. */
bool kin_shadow_has_same_objects(kin_world *world, const kin_shadow *shadow, uint32_t slot);

/* Fills a slot's zeroed object cells from the world. It touches the slot if that is not possible. */
void kin_shadow_take_objects(kin_world *world, kin_shadow *shadow, uint32_t slot);

#endif
