/*
 * Records which ids were dead when a snapshot was saved, because the same number may name another entity in the world
 * that receives the copies. A whole-world snapshot has the state of every slot. A snapshot of a cluster or chunk lists
 * the dead ids that occur in its values.
 */
#include <stdlib.h>

#include "snapshot/save.h"

void kin_save_note_ids(kin_saver *saver, const uint8_t *ids, size_t count) {
    for (size_t i = 0; i < count; i++) {
        kin_entity id = kin_load64(ids + i * sizeof id);
        if (!id || kin_status_of(saver->world, id) != KIN_ERR_DEAD) continue;
        if (!KIN_SCRATCH_PUSH(saver->world, saver->dead_ids, id)) saver->out.status = KIN_ERR_NOMEM;
    }
}

void kin_save_dead_ids(kin_saver *saver) {
    if (saver->dead_ids.count == 0) return;
    kin_entity *ids = saver->dead_ids.items;
    qsort(ids, saver->dead_ids.count, sizeof *ids, kin_compare_ids);
    size_t count = 1;
    for (size_t i = 1; i < saver->dead_ids.count; i++) {
        if (ids[i] != ids[count - 1]) ids[count++] = ids[i];
    }
    size_t section = kin_section_open(&saver->out, KIN_SECTION_DEAD_IDS);
    kin_writer_put32(&saver->out, (uint32_t)count);
    for (size_t i = 0; i < count; i++)
        kin_writer_put64(&saver->out, ids[i]);
    kin_section_close(&saver->out, section);
}

static int compare_with_saved_id(const void *id, const void *saved) {
    kin_entity other = kin_load64(saved);
    return kin_compare_ids(id, &other);
}

static bool is_in_use(const kin_image_chunk *chunk, kin_entity id) {
    for (uint32_t end = 0, i = 0;; i++) {
        uint32_t run = kin_load32(chunk->runs + (size_t)i * 4);
        end += run % KIN_LONGEST_RUN + 1;
        if (end <= kin_slot_index(kin_slot(id))) continue;
        return kin_state_of_run(run) != KIN_RUN_FREE && run >> KIN_RUN_VERSION_SHIFT == id >> KIN_SLOT_BITS;
    }
}

bool kin_image_was_dead(const kin_image *image, kin_entity id) {
    const kin_image_chunk *chunk = kin_image_find_chunk(image, kin_slot_chunk(kin_slot(id)));
    if (chunk) return !is_in_use(chunk, id);
    if (image->scope == KIN_SCOPE_WORLD) return true;
    return image->dead_id_count &&
           bsearch(&id, image->dead_ids, image->dead_id_count, sizeof id, compare_with_saved_id);
}
