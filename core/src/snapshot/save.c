/* Writes a snapshot. The bytes depend only on the world's contents and on the ids that it will issue. */
#include "snapshot/save.h"

#include <inttypes.h>
#include <stdlib.h>

#include "kin/jobs.h"
#include "links/sides.h"
#include "snapshot/command_entries.h"
#include "snapshot/host_calls.h"
#include "snapshot/sets.h"
#include "storage/blocks.h"
#include "types/enums.h"

static bool is_whole(const kin_saver *saver) {
    return saver->desc->scope == KIN_SCOPE_WORLD;
}

/* Fills in a count that was not known when it was appended. */
static void fill_in_count(kin_writer *out, size_t at, uint32_t count) {
    if (out->status == KIN_OK) kin_store32(out->bytes.bytes + at, count);
}

static kin_run_state run_state(const kin_chunk *chunk, uint32_t index, uint32_t state) {
    if (state & KIN_STATE_FREE) return KIN_RUN_FREE;
    if (!(state & KIN_STATE_UNLOADED)) return KIN_RUN_ALIVE;
    if (state & KIN_STATE_DYING) return KIN_RUN_UNLOADED_DYING;
    return kin_bit(chunk->orphaned_while_unloaded, index) ? KIN_RUN_ORPHANED_WHILE_UNLOADED : KIN_RUN_UNLOADED;
}

static void save_chunk(kin_saver *saver, uint32_t number) {
    const kin_chunk *chunk = saver->world->slots.chunks.items[number];
    const uint32_t *states = saver->world->layout.states + (size_t)number * KIN_CHUNK_SLOTS;
    kin_writer_put32(&saver->out, number);
    kin_writer_put32(&saver->out, chunk->group ? chunk->group->cluster : 0);
    kin_writer_put64(&saver->out, chunk->group ? chunk->group->signature : 0);
    kin_writer_put8(&saver->out, chunk->unloaded ? chunk->unloaded_by : 0);
    for (uint32_t first = 0, end; first < KIN_CHUNK_SLOTS; first = end) {
        uint32_t limit = first + KIN_LONGEST_RUN < KIN_CHUNK_SLOTS ? first + KIN_LONGEST_RUN : KIN_CHUNK_SLOTS;
        kin_run_state state = run_state(chunk, first, states[first]);
        for (end = first + 1; end < limit && states[end] == states[first]; end++) {
            if (chunk->unloaded && run_state(chunk, end, states[end]) != state) break;
        }
        kin_writer_put32(&saver->out, (states[first] >> KIN_STATE_SHIFT) << KIN_RUN_VERSION_SHIFT |
                                          (uint32_t)state << KIN_RUN_STATE_SHIFT | (end - first - 1));
    }
}

static bool was_ever_used(const kin_world *world, uint32_t chunk) {
    const uint32_t *states = world->layout.states + (size_t)chunk * KIN_CHUNK_SLOTS;
    for (uint32_t index = 0; index < KIN_CHUNK_SLOTS; index++) {
        if (states[index] != (1 << KIN_STATE_SHIFT | KIN_STATE_FREE)) return true;
    }
    return false;
}

static void save_chunks(kin_saver *saver) {
    uint32_t count = (uint32_t)(is_whole(saver) ? saver->world->slots.chunks.count : saver->part.count);
    while (is_whole(saver) && count > 0 && !was_ever_used(saver->world, count - 1))
        count--;
    size_t section = kin_section_open(&saver->out, KIN_SECTION_CHUNKS);
    kin_writer_put32(&saver->out, count);
    for (uint32_t i = 0; i < count; i++)
        save_chunk(saver, is_whole(saver) ? i : saver->part.items[i].chunk);
    kin_section_close(&saver->out, section);
}

void kin_save_table(kin_saver *saver, uint32_t items, uint32_t pairs) {
    kin_writer_put32(&saver->tables, items);
    kin_writer_put32(&saver->tables, pairs);
    saver->table_count++;
}

uint32_t kin_save_class(kin_saver *saver, const char *name) {
    kin_writer_put_text(&saver->classes, kin_text_of(name));
    return saver->class_count++;
}

void kin_save_table_class(kin_saver *saver, uint32_t class_number) {
    kin_writer_put32(&saver->table_classes, saver->table_count - 1);
    kin_writer_put32(&saver->table_classes, class_number);
    saver->table_class_count++;
}

void kin_save_table_datum(kin_saver *saver, const kin_datum *datum) {
    kin_writer_put_datum(&saver->tables, datum);
}

static void save_object(kin_saver *saver, kin_object object) {
    kin_datum datum = {.kind = KIN_DATUM_NIL};
    if (object) saver->out.status = saver->host->encode(saver->host->context, saver, &saver->site, object, &datum);
    if (datum.instance > saver->instance_count) saver->instance_count = datum.instance;
    kin_writer_put_datum(&saver->out, &datum);
}

static void save_plain(kin_saver *saver, const kin_field_info *field, const void *cells, size_t size) {
    uint8_t *to = size ? kin_writer_append(&saver->out, size) : NULL;
    if (!to) return;
    bool has_names = !field->enumeration || kin_enum_holds(field->enumeration, cells, size);
    if (has_names && kin_snapshot_cells_encode(to, cells, size, field->scalar)) {
        if (field->scalar == KIN_ENTITY && !is_whole(saver)) kin_save_note_ids(saver, to, size / sizeof(kin_entity));
        return;
    }
    const kin_object_site *site = &saver->site;
    saver->out.status = kin_fail(saver->world, KIN_ERR_INVALID, "%s.%s holds a value that is out of range for %s",
                                 site->type ? kin_type_describe(saver->world, site->type)->name : site->topic,
                                 field->name, field->enumeration ? "its enum" : kin_scalar_name(field->scalar));
}

void kin_save_cells(kin_saver *saver, const kin_field_info *field, const void *cells, size_t stride, size_t count) {
    if (!kin_scalar_is_owned(field->scalar) && stride == field->size) {
        save_plain(saver, field, cells, count * stride);
        return;
    }
    saver->site.field = field->name;
    for (size_t i = 0; i < count && saver->out.status == KIN_OK; i++) {
        const void *cell = (const char *)cells + i * stride;
        if (field->scalar == KIN_STRING) {
            kin_writer_put_text(&saver->out, *(const kin_text *)cell);
        } else if (field->scalar == KIN_ANY) {
            save_object(saver, *(const kin_object *)cell);
        } else {
            save_plain(saver, field, cell, field->size);
        }
    }
}

/* Adds an enum to the ENUM section, and returns its number there. */
static uint32_t save_enum(kin_saver *saver, const kin_enum *enumeration) {
    kin_writer_put32(&saver->enums, enumeration->count);
    for (uint32_t i = 0; i < enumeration->count; i++)
        kin_writer_put_text(&saver->enums, kin_text_of(enumeration->names[i]));
    return saver->enum_count++;
}

void kin_save_fields(kin_saver *saver, const kin_record_info *info) {
    kin_writer_put32(&saver->out, info->field_count);
    for (uint32_t i = 0; i < info->field_count; i++) {
        const kin_field_info *field = &info->fields[i];
        kin_writer_put_text(&saver->out, kin_text_of(field->name));
        kin_writer_put8(&saver->out, field->enumeration ? (uint8_t)KIN_ENUM_CODE : (uint8_t)field->scalar);
        kin_writer_put32(&saver->out, field->enumeration ? save_enum(saver, field->enumeration) : field->length);
    }
}

static const kin_field_info target_field = {.name = "target", .scalar = KIN_ENTITY, .size = sizeof(kin_entity)};

static void save_column(kin_saver *saver, const kin_field_info *field, const kin_block *block, size_t column,
                        uint32_t base) {
    const char *cells = (const char *)block + column;
    if (field->scalar == KIN_ANY) {
        KIN_EACH_BIT(index, block->mask) {
            saver->site.entity = kin_layout_entity(&saver->world->layout, base + index);
            kin_save_cells(saver, field, cells + (size_t)index * field->size, field->size, 1);
        }
        return;
    }
    for (kin_bit_run run = {0}; kin_snapshot_mask_next_run(block->mask, &run);) {
        kin_save_cells(saver, field, cells + (size_t)run.first * field->size, field->size, run.end - run.first);
    }
}

static void save_buffers(kin_saver *saver, const kin_record_info *info, const kin_block *block, uint32_t base) {
    size_t rows = 0;
    KIN_EACH_BIT(index, block->mask) {
        kin_writer_put32(&saver->out, (*kin_block_buffer(block, index))->count);
        rows += (*kin_block_buffer(block, index))->count;
    }
    for (size_t row = 0; info->field_count == 0 && row < rows; row++)
        kin_writer_put8(&saver->out, 0);
    for (const kin_field_info *field = info->fields; field != info->fields + info->field_count; field++) {
        KIN_EACH_BIT(index, block->mask) {
            const kin_buffer *buffer = *kin_block_buffer(block, index);
            saver->site.entity = kin_layout_entity(&saver->world->layout, base + index);
            kin_save_cells(saver, field, (const char *)buffer->records + field->offset, info->size, buffer->count);
        }
    }
}

/* The lengths precede the targets in the file. They are filled in during the loop, so each list is visited once. */
static void save_lists(kin_saver *saver, const kin_block *block) {
    enum {
        LISTS_AHEAD = 24
    };
    size_t length_at = saver->out.bytes.size;
    if (!kin_writer_append(&saver->out, (size_t)block->count * 4)) return;
    for (kin_bit_run run = {0}; kin_snapshot_mask_next_run(block->mask, &run);) {
        for (uint32_t index = run.first; index < run.end; index++, length_at += 4) {
            const kin_list *list = *kin_block_list(block, index);
            KIN_PREFETCH(*kin_block_list(block, index + LISTS_AHEAD)); /* the index wraps around */
            uint8_t *to = kin_writer_append(&saver->out, list->count * sizeof(kin_entity));
            if (!to) return;
            kin_store32(saver->out.bytes.bytes + length_at, list->count);
            for (const kin_entity *item = list->items, *end = item + list->end; item != end; item++) {
                if (!*item) continue;
                kin_store64(to, *item);
                to += sizeof *item;
            }
            if (!is_whole(saver)) kin_save_note_ids(saver, to - list->count * sizeof(kin_entity), list->count);
        }
    }
}

static void save_block(kin_saver *saver, const kin_typedef *type, uint32_t chunk) {
    const kin_block *block = type->store.blocks[chunk];
    const kin_record_info *info = &type->schema->info.record;
    uint32_t base = chunk * KIN_CHUNK_SLOTS;
    kin_writer_put32(&saver->out, chunk);
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++)
        kin_writer_put64(&saver->out, block->mask[word]);
    switch (type->store.kind) {
    case KIN_BUFFER: save_buffers(saver, info, block, base); break;
    case KIN_LINK: save_column(saver, &target_field, block, KIN_BLOCK_HEADER, base); break;
    case KIN_LINKS: save_lists(saver, block); break;
    default:
        for (uint32_t i = 0; i < info->field_count; i++) {
            save_column(saver, &info->fields[i], block, type->schema->columns[i], base);
        }
    }
}

uint32_t kin_save_next_chunk(const kin_saver *saver, const kin_typedef *type, uint32_t from) {
    if (is_whole(saver)) return kin_bitset_next(&type->occupied, from);
    const kin_selected_chunk *next = kin_selection_next_with(&saver->part, type, from);
    return next ? next->chunk : KIN_NONE;
}

static void save_type(kin_saver *saver, const kin_typedef *type) {
    static const kin_record_info link_row = {.fields = &target_field, .field_count = 1};
    const kin_type_info *info = &type->schema->info;
    kin_writer *out = &saver->out;
    saver->site = (kin_object_site){.type = type->id, .version = info->version};
    kin_writer_put_text(out, kin_text_of(info->name));
    kin_writer_put_text(out, kin_text_of(info->guid));
    kin_writer_put_text(out, kin_text_of(type->rules.inverse ? kin_name_of(type->rules.inverse) : NULL));
    kin_writer_put8(out, (uint8_t)info->kind);
    kin_writer_put32(out, info->version);
    kin_save_fields(saver, kin_is_link(type) ? &link_row : &info->record);
    size_t count_at = out->bytes.size;
    uint32_t count = 0;
    kin_writer_put32(out, 0);
    for (uint32_t chunk = kin_save_next_chunk(saver, type, 0); chunk != KIN_NONE;
         chunk = kin_save_next_chunk(saver, type, chunk + 1)) {
        save_block(saver, type, chunk);
        count++;
    }
    fill_in_count(out, count_at, count);
}

/* Estimates a type's saved size, so that the output seldom has to grow. Strings and long buffers are left out. */
static size_t estimate_size(const kin_saver *saver, const kin_typedef *type) {
    size_t cell = type->store.kind == KIN_LINKS ? 4 : type->schema->info.record.size, size = 256;
    /*
     * If the link has an inverse, count a second id for each holder. The inverse may be a list, and the estimate for a
     * list covers only its length and not its items.
     */
    if (type->store.kind == KIN_LINK) cell = sizeof(kin_entity) * (type->rules.inverse ? 2 : 1);
    for (uint32_t chunk = kin_save_next_chunk(saver, type, 0); chunk != KIN_NONE;
         chunk = kin_save_next_chunk(saver, type, chunk + 1)) {
        size += 4 + KIN_MASK_SIZE + type->store.blocks[chunk]->count * cell;
    }
    return size;
}

static int compare_types(const void *left, const void *right) {
    return strcmp(kin_name_of(*(kin_typedef *const *)left), kin_name_of(*(kin_typedef *const *)right));
}

/*
 * Returns whether the snapshot includes the type. A snapshot of a cluster or chunk includes the link types of inverse
 * pairs even if none of its entities has them, so that a load can tell whether a type's inverse has changed since.
 */
static bool saves_type(const kin_saver *saver, const kin_typedef *type) {
    if (type->schema->info.transient) return false;
    /* The records are saved under the type that declares them, even if only its inverse has holders. */
    if (is_whole(saver) && type->own_pool && type->own_pool->store.population > 0) return true;
    if (saver->named_by_commands && saver->named_by_commands[type->id]) return true;
    return kin_save_next_chunk(saver, type, 0) != KIN_NONE ||
           (saver->desc->scope != KIN_SCOPE_WORLD && kin_is_saved_pair(type));
}

static bool add_if_saved(const kin_saver *saver, kin_type_array *types, kin_typedef *type) {
    return type->withdrawn || !saves_type(saver, type) || KIN_SCRATCH_PUSH(saver->world, *types, type);
}

/* Lists the types to save, sorted by name. For a cluster or chunk, only its types and the link types are examined. */
static bool list_types(const kin_saver *saver, kin_type_array *types) {
    kin_world *world = saver->world;
    bool has_room = true;
    for (kin_type id = 1; is_whole(saver) && id <= world->layout.type_count && has_room; id++)
        has_room = add_if_saved(saver, types, (kin_typedef *)world->layout.stores[id]);
    for (size_t i = 0; !is_whole(saver) && i < world->types.links.count && has_room; i++)
        has_room =
            !world->types.links.items[i]->rules.inverse || add_if_saved(saver, types, world->types.links.items[i]);
    for (size_t i = 0; i < saver->part.count; i++) {
        uint32_t chunk = saver->part.items[i].chunk;
        const kin_type_array *present = &world->slots.chunks.items[chunk]->types;
        for (size_t at = 0; at < present->count && has_room; at++) {
            kin_typedef *type = present->items[at];
            if (!type->rules.inverse && kin_save_next_chunk(saver, type, 0) == chunk)
                has_room = add_if_saved(saver, types, type);
        }
    }
    if (types->count > 0) qsort(types->items, types->count, sizeof(kin_typedef *), compare_types);
    return has_room;
}

/* Says which fields of the saved types are labels, for the tools that read a snapshot without its script. */
static void save_labels(kin_saver *saver, const kin_type_array *saved) {
    const kin_type_array *labelled = &saver->world->types.labelled;
    size_t section = 0;
    uint32_t count = 0;
    for (size_t i = 0; i < labelled->count && saved->count > 0; i++) {
        const kin_schema *schema = labelled->items[i]->schema;
        kin_typedef **found =
            bsearch(&labelled->items[i], saved->items, saved->count, sizeof(kin_typedef *), compare_types);
        if (!found || *found != labelled->items[i] || !schema->info.label) continue;
        if (count++ == 0) {
            section = kin_section_open(&saver->out, KIN_SECTION_LABELS);
            kin_writer_put32(&saver->out, 0);
        }
        kin_writer_put32(&saver->out, (uint32_t)(found - saved->items));
        kin_writer_put32(&saver->out, schema->label_index);
    }
    if (count == 0) return;
    fill_in_count(&saver->out, section, count);
    kin_section_close(&saver->out, section);
}

static void save_types(kin_saver *saver) {
    kin_type_array types = {0};
    if (!list_types(saver, &types)) saver->out.status = KIN_ERR_NOMEM;
    size_t estimate = 1024;
    for (size_t i = 0; i < types.count; i++)
        estimate += estimate_size(saver, types.items[i]);
    kin_writer_reserve(&saver->out, estimate);
    for (size_t i = 0; saver->host->survey && i < types.count && saver->out.status == KIN_OK; i++)
        (kin_is_link(types.items[i]) ? kin_save_survey_link_records : kin_save_survey)(saver, types.items[i]);
    size_t section = kin_section_open(&saver->out, KIN_SECTION_TYPES);
    kin_writer_put32(&saver->out, (uint32_t)types.count);
    for (size_t i = 0; i < types.count && saver->out.status == KIN_OK; i++)
        save_type(saver, types.items[i]);
    kin_section_close(&saver->out, section);
    kin_save_link_records(saver, &types);
    save_labels(saver, &types);
    KIN_SCRATCH_RELEASE(saver->world, types);
}

/* Appends a section that is a list of the `count` items in `items`, unless there are none. */
static void save_list_section(kin_writer *out, const char *tag, const kin_writer *items, uint32_t count) {
    if (out->status == KIN_OK) out->status = items->status;
    if (count == 0) return;
    size_t section = kin_section_open(out, tag);
    kin_writer_put32(out, count);
    kin_writer_put_bytes(out, items->bytes.bytes, items->bytes.size);
    kin_section_close(out, section);
}

static void save_sections(kin_saver *saver) {
    kin_writer *out = &saver->out;
    bool whole = saver->desc->scope == KIN_SCOPE_WORLD;
    size_t section = kin_section_open(out, KIN_SECTION_SCOPE);
    kin_writer_put8(out, (uint8_t)saver->desc->scope);
    kin_writer_put32(out, whole ? 0 : saver->desc->number);
    kin_section_close(out, section);
    if (whole) kin_snapshot_sets_save(saver->world, out);
    save_chunks(saver);
    if (whole) kin_save_survey_commands(saver);
    save_types(saver);
    if (whole) {
        section = kin_section_open(out, KIN_SECTION_ENTRIES);
        kin_writer_put32(out, 0);
        kin_save_extras(saver);
        fill_in_count(out, section, saver->entry_count);
        kin_section_close(out, section);
    }
    kin_save_commands(saver);
    kin_save_dead_ids(saver);
    if (saver->instance_count > 0) {
        section = kin_section_open(out, KIN_SECTION_INSTANCES);
        kin_writer_put32(out, saver->instance_count);
        kin_section_close(out, section);
    }
    save_list_section(out, KIN_SECTION_ENUMS, &saver->enums, saver->enum_count);
    save_list_section(out, KIN_SECTION_TABLES, &saver->tables, saver->table_count);
    save_list_section(out, KIN_SECTION_CLASSES, &saver->classes, saver->class_count);
    save_list_section(out, KIN_SECTION_TABLE_CLASSES, &saver->table_classes, saver->table_class_count);
}

kin_status kin_save_now(kin_world *world, const kin_save_desc *desc, const kin_snapshot_host *host,
                        kin_snapshot *snapshot) {
    kin_saver saver = {
        world, desc, host, .out = {world, *snapshot, KIN_OK}, .tables = {.world = world}, .enums = {.world = world}};
    saver.classes = saver.table_classes = (kin_writer){.world = world};
    kin_writer *out = &saver.out;
    out->bytes.size = 0;
    kin_snapshot_seal_world(world);
    if (host->begin_save) out->status = host->begin_save(host->context);
    kin_writer_put_bytes(out, KIN_MAGIC, KIN_MAGIC_SIZE);
    kin_writer_put32(out, KIN_SNAPSHOT_FORMAT);
    kin_writer_put32(out, 0);
    kin_writer_put64(out, 0);
    kin_writer_put64(out, 0);
    if (out->status == KIN_OK && !is_whole(&saver))
        out->status = kin_snapshot_select_scope(world, &saver.part, desc->scope, desc->number);
    save_sections(&saver);
    kin_selection_free(world, &saver.part);
    KIN_SCRATCH_RELEASE(world, saver.dead_ids);
    if (out->status == KIN_OK) kin_snapshot_finish_header(out->bytes.bytes, out->bytes.size);
    if (out->status == KIN_OK && host->end_save) out->status = host->end_save(host->context, &out->bytes);
    kin_snapshot_unseal_world(world);
    kin_snapshot_free(world, &saver.tables.bytes);
    kin_snapshot_free(world, &saver.enums.bytes);
    kin_snapshot_free(world, &saver.classes.bytes);
    kin_snapshot_free(world, &saver.table_classes.bytes);
    if (out->status != KIN_OK) out->bytes.size = 0;
    *snapshot = out->bytes;
    return out->status;
}

/*
 * Refuses to save a cluster that is unloaded, since the new snapshot could overwrite the one that holds its entities. A
 * chunk that was unloaded by itself has its own snapshot, so the rest of its cluster may be saved.
 */
static kin_status check_cluster(kin_world *world, uint32_t cluster) {
    const kin_chunk_numbers *chunks = kin_cluster_chunks(world, cluster);
    bool has_live = false, has_unloaded = false, was_unloaded = false;
    for (size_t i = 0; i < chunks->count; i++) {
        const kin_chunk *chunk = world->slots.chunks.items[chunks->items[i]];
        has_live |= chunk->alive_count > 0;
        has_unloaded |= chunk->unloaded;
        was_unloaded |= chunk->unloaded && chunk->unloaded_by != KIN_SCOPE_CHUNK;
    }
    if (has_live ? !was_unloaded : !has_unloaded) return KIN_OK;
    return kin_fail(world, KIN_ERR_NOT_LOADED, "cluster %" PRIu32 " is not loaded%s", cluster,
                    has_live ? ", though entities have been spawned into it; load its snapshot first" : "");
}

static kin_status check_scope(kin_world *world, const kin_save_desc *desc) {
    if (desc->scope == KIN_SCOPE_WORLD) return KIN_OK;
    if (desc->scope == KIN_SCOPE_CLUSTER) return check_cluster(world, desc->number);
    if (desc->scope != KIN_SCOPE_CHUNK) return kin_refuse(world, KIN_ERR_ARGUMENT);
    if (desc->number >= world->slots.chunks.count) return kin_fail(world, KIN_ERR_RANGE, "there is no such chunk");
    if (!world->slots.chunks.items[desc->number]->unloaded) return KIN_OK;
    return kin_fail(world, KIN_ERR_NOT_LOADED, "the chunk is not loaded");
}

kin_status kin_save_begin(kin_world *world, const kin_save_desc *desc) {
    kin_status status = kin_snapshot_check_idle(world);
    if (status == KIN_OK && !world->layout.frozen) status = kin_world_complete(world);
    if (status != KIN_OK) return status;
    kin_await(world, 0, KIN_WRITE);
    return check_scope(world, desc);
}

kin_status kin_save_with(kin_world *world, const kin_save_desc *desc, const kin_snapshot_host *host,
                         kin_snapshot *snapshot) {
    kin_status status = kin_save_begin(world, desc);
    return status == KIN_OK ? kin_save_now(world, desc, host, snapshot) : status;
}
