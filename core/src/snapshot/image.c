/* Opens an image: checks a snapshot's header and sections, and indexes its chunks, types and entries. */
#include <inttypes.h>

#include "kin/buffer.h"
#include "kin/unstable/enum_init.h"
#include "kin/unstable/kinds.h"
#include "snapshot/image_reader.h"
#include "storage/link_list.h"
#include "types/record_values.h"

/* The minimum size of each kind of item in a file, in bytes. */
enum {
    MIN_ENUM_SIZE = 10,
    MIN_FIELD_SIZE = 11,
    MIN_CHUNK_SIZE = 32,
    MIN_TYPE_SIZE = 29,
    MIN_ENTRY_SIZE = 18,
    MIN_BLOCK_SIZE = 4 + KIN_MASK_SIZE
};

static void take_scope(kin_image_reader *in) {
    uint8_t scope = kin_image_take8(in);
    kin_image_require(in, scope <= KIN_SCOPE_CHUNK, "its scope is unknown");
    in->image->scope = (kin_scope)scope;
    in->image->number = kin_image_take32(in);
}

/* Skips the GRPS section of format 1, which counts the entities that each set of types has ever had. */
static void skip_groups(kin_image_reader *in) {
    kin_image_take(in, kin_image_take32(in), KIN_GROUP_SIZE);
}

static void take_sets(kin_image_reader *in) {
    in->image->set_run_count = kin_image_take32(in);
    in->image->set_runs = kin_image_take(in, in->image->set_run_count, KIN_SET_RUN_SIZE);
}

static void take_dead_ids(kin_image_reader *in) {
    kin_image *image = in->image;
    image->dead_id_count = kin_image_take32(in);
    image->dead_ids = kin_image_take(in, image->dead_id_count, sizeof(kin_entity));
    kin_entity previous = 0;
    for (uint32_t i = 0; i < image->dead_id_count && in->status == KIN_OK; i++) {
        kin_entity id = kin_load64(image->dead_ids + (size_t)i * sizeof id);
        kin_image_require(in, id > previous, "the dead ids are out of order");
        previous = id;
    }
}

static void take_runs(kin_image_reader *in, kin_image_chunk *chunk) {
    chunk->runs = in->at;
    for (uint32_t index = 0; index < KIN_CHUNK_SLOTS;) {
        uint32_t run = kin_image_take32(in), length = run % KIN_LONGEST_RUN + 1, version = run >> KIN_RUN_VERSION_SHIFT;
        kin_run_state state = kin_state_of_run(run);
        bool issued = version >= 1 && version <= (uint32_t)KIN_LAST_VERSION + (state == KIN_RUN_FREE);
        bool valid = issued && state <= KIN_RUN_ORPHANED_WHILE_UNLOADED && length <= KIN_CHUNK_SLOTS - index;
        if (!kin_image_require(in, valid, "a chunk's slots are not valid")) return;
        if (state >= KIN_RUN_UNLOADED) chunk->unloaded_count += length;
        if (state == KIN_RUN_ORPHANED_WHILE_UNLOADED) kin_set_bits(chunk->orphaned_while_unloaded, index, length);
        if (state == KIN_RUN_ALIVE) {
            kin_set_bits(chunk->alive, index, length);
            chunk->alive_count += length;
        }
        index += length;
    }
}

static bool chunk_fits_scope(const kin_image *image, const kin_image_chunk *chunk, uint32_t position) {
    if (image->scope == KIN_SCOPE_WORLD) return chunk->number == position;
    bool in_order = position == 0 || chunk->number > image->chunks[position - 1].number;
    uint32_t number = image->scope == KIN_SCOPE_CLUSTER ? chunk->cluster : chunk->number;
    return in_order && chunk->number < KIN_MAX_CHUNKS && chunk->alive_count && number == image->number;
}

static void take_chunks(kin_image_reader *in) {
    kin_image *image = in->image;
    image->chunks =
        kin_image_take_array(in, &image->chunk_count, KIN_MAX_CHUNKS, MIN_CHUNK_SIZE, sizeof *image->chunks);
    for (uint32_t i = 0; i < image->chunk_count && in->status == KIN_OK; i++) {
        kin_image_chunk *chunk = &image->chunks[i];
        chunk->number = kin_image_take32(in);
        chunk->cluster = kin_image_take32(in);
        chunk->signature = kin_image_take64(in);
        uint8_t unloaded_by = image->format > 1 ? kin_image_take8(in) : 0;
        take_runs(in, chunk);
        if (kin_image_require(in, unloaded_by <= (chunk->unloaded_count ? KIN_SCOPE_CHUNK : 0),
                              "a chunk's state is not valid"))
            chunk->unloaded_by = (kin_scope)unloaded_by;
        kin_image_require(in, !chunk->alive_count || !chunk->unloaded_count, "a chunk is loaded in part");
        kin_image_require(in, chunk_fits_scope(image, chunk, i), "a chunk is out of place");
        image->entity_count += chunk->alive_count;
        image->unloaded_count += chunk->unloaded_count;
    }
}

static void take_enum(kin_image_reader *in, kin_enum *enumeration) {
    uint32_t count = 0;
    const char **names =
        (const char **)kin_image_take_array(in, &count, KIN_MAX_ENUM_NAMES, KIN_MIN_NAME_SIZE, sizeof *names);
    for (uint32_t i = 0; i < count; i++) {
        names[i] = kin_image_take_name(in, false);
        kin_image_require(in, strlen(names[i]) <= KIN_MAX_NAME_LENGTH, "a name is not valid");
    }
    kin_image_require(in, !kin_enum_init(enumeration, names, count) && count > 0, "an enum is not valid");
    enumeration->count = count; /* which closing the image needs, even after a failure */
}

static void take_enums(kin_image_reader *in) {
    kin_image *image = in->image;
    image->enums = kin_image_take_array(in, &image->enum_count, UINT32_MAX, MIN_ENUM_SIZE, sizeof *image->enums);
    for (uint32_t i = 0; i < image->enum_count && in->status == KIN_OK; i++)
        take_enum(in, &image->enums[i]);
}

/* Reads a record's fields, and aligns each to 8 bytes, which is enough for every scalar. */
static void take_fields(kin_image_reader *in, kin_record_info *info) {
    kin_field_info *fields =
        kin_image_take_array(in, &info->field_count, KIN_MAX_FIELDS, MIN_FIELD_SIZE, sizeof *fields);
    info->fields = fields;
    for (uint32_t i = 0; i < info->field_count; i++) {
        const char *name = kin_image_take_name(in, false);
        uint8_t scalar = kin_image_take8(in);
        uint32_t length = kin_image_take32(in);
        const kin_enum *enumeration = NULL;
        if (scalar == KIN_ENUM_CODE && length < in->image->enum_count) {
            enumeration = &in->image->enums[length];
            scalar = KIN_U8;
            length = 0;
        }
        bool valid = scalar <= KIN_ANY && length <= (scalar < KIN_BOOL ? KIN_MAX_ARRAY_LENGTH : 0);
        valid = valid && strlen(name) <= KIN_MAX_NAME_LENGTH;
        for (uint32_t earlier = 0; earlier < i; earlier++)
            valid = valid && strcmp(fields[earlier].name, name) != 0;
        if (!kin_image_require(in, valid, "a field is not valid")) return;
        uint32_t size = (uint32_t)kin_scalar_size((kin_scalar)scalar) * (length ? length : 1);
        fields[i] = (kin_field_info){name, (kin_scalar)scalar, length, info->size, size, 0, enumeration};
        info->size += (size + 7) & ~UINT32_C(7);
        kin_image_require(in, info->size <= KIN_MAX_ROW_SIZE, "a record is too large");
    }
}

/*
 * Checks and skips the columns of `rows` records. `listed` means that the number of rows comes from a count in the
 * file, as for a buffer, a link list or an entry. A row with no fields then takes one byte, so that the file's size
 * still limits that count.
 */
static void take_columns(kin_image_reader *in, const kin_record_info *info, uint64_t rows, bool listed) {
    if (listed && info->field_count == 0) kin_image_take(in, rows, 1);
    for (uint32_t i = 0; i < info->field_count && in->status == KIN_OK; i++) {
        kin_scalar scalar = info->fields[i].scalar;
        if (!kin_scalar_is_owned(scalar)) kin_image_take(in, rows, info->fields[i].size);
        for (uint64_t row = 0; scalar == KIN_STRING && row < rows && in->status == KIN_OK; row++)
            kin_image_take_text(in);
        for (uint64_t row = 0; scalar == KIN_ANY && row < rows && in->status == KIN_OK; row++)
            kin_image_take_datum(in);
    }
}

static void take_block(kin_image_reader *in, const kin_image_type *type, kin_image_block *block) {
    block->chunk = kin_image_find_chunk(in->image, kin_image_take32(in));
    bool in_order = block->chunk && (block == type->blocks || block->chunk > block[-1].chunk);
    if (!kin_image_require(in, in_order, "a block is out of place") || !block->chunk) return;
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
        block->mask[word] = kin_image_take64(in);
        block->count += kin_count_bits(block->mask[word]);
        kin_image_require(in, !(block->mask[word] & ~block->chunk->alive[word]),
                          "a type is on an entity that is not alive");
    }
    kin_image_require(in, block->count > 0, "a block is empty");
    uint64_t rows = block->count;
    bool listed = type->kind == KIN_BUFFER || type->kind == KIN_LINKS;
    if (listed && (block->lengths = kin_image_take(in, block->count, 4)) != NULL) {
        uint32_t longest = 0;
        rows = 0;
        for (uint32_t holder = 0; holder < block->count; holder++) {
            uint32_t length = kin_load32(block->lengths + (size_t)holder * 4);
            if (length > longest) longest = length;
            rows += length;
        }
        kin_image_require(in, longest <= (type->kind == KIN_LINKS ? KIN_MAX_LIST_LENGTH : KIN_MAX_BUFFER_LENGTH),
                          "a list is too long");
    }
    block->data = in->at;
    take_columns(in, &type->record, rows, listed);
    block->rows = (size_t)rows;
}

static bool fields_fit_kind(const kin_record_info *info, uint8_t kind) {
    if (kin_kind_has(kind, KIN_HAS_FIELDS)) return true;
    if (kind == KIN_TAG) return info->field_count == 0;
    if (kind >= KIN_KIND_COUNT || info->field_count != 1) return false;
    if (kind == KIN_OBJECT) return info->fields[0].scalar == KIN_ANY && strcmp(info->fields[0].name, "value") == 0;
    return info->fields[0].scalar == KIN_ENTITY;
}

static void take_type(kin_image_reader *in, kin_image_type *type) {
    const uint8_t *start = in->at;
    type->name = kin_image_take_name(in, false);
    type->guid = kin_image_take_name(in, true);
    type->inverse = kin_image_take_name(in, true);
    uint8_t kind = kin_image_take8(in);
    type->version = kin_image_take32(in);
    take_fields(in, &type->record);
    if (in->status != KIN_OK || !kin_image_require(in, fields_fit_kind(&type->record, kind), "a type is not valid"))
        return;
    type->kind = (kin_kind)kind;
    type->blocks = kin_image_take_array(in, &type->block_count, KIN_MAX_CHUNKS, MIN_BLOCK_SIZE, sizeof *type->blocks);
    for (uint32_t i = 0; i < type->block_count && in->status == KIN_OK; i++) {
        take_block(in, type, &type->blocks[i]);
        type->population += type->blocks[i].count;
        type->rows += type->blocks[i].rows;
    }
    type->size = (size_t)(in->at - start);
}

static void take_types(kin_image_reader *in) {
    kin_image *image = in->image;
    image->types = kin_image_take_array(in, &image->type_count, KIN_MAX_TYPES, MIN_TYPE_SIZE, sizeof *image->types);
    for (uint32_t i = 0; i < image->type_count && in->status == KIN_OK; i++) {
        take_type(in, &image->types[i]);
        kin_image_require(in, i == 0 || strcmp(image->types[i - 1].name, image->types[i].name) < 0,
                          "types are out of order");
    }
}

static void take_link_block(kin_image_reader *in, kin_image_links *links, kin_image_link_block *block) {
    block->number = kin_image_take32(in);
    bool in_order = block->number < KIN_MAX_POOL_BLOCKS && (block == links->blocks || block->number > block[-1].number);
    kin_image_require(in, in_order, "a block is out of place");
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
        block->mask[word] = kin_image_take64(in);
        block->count += kin_count_bits(block->mask[word]);
    }
    kin_image_require(in, block->count > 0, "a block is empty");
    block->ends = kin_image_take(in, block->count, 2 * sizeof(kin_entity));
    if (in->image->scope != KIN_SCOPE_WORLD) block->former_numbers = kin_image_take(in, block->count, sizeof(uint32_t));
    block->data = in->at;
    take_columns(in, &links->record, block->count, false);
    links->count += block->count;
}

static void take_link_records(kin_image_reader *in) {
    for (uint32_t count = kin_image_take32(in), least = 0; count > 0 && in->status == KIN_OK; count--) {
        const uint8_t *start = in->at;
        uint32_t position = kin_image_take32(in);
        kin_image_type *type =
            position >= least && position < in->image->type_count ? &in->image->types[position] : NULL;
        if (!kin_image_require(in, type && kin_kind_has(type->kind, KIN_HAS_TARGETS),
                               "records belong to no link type") ||
            !type)
            return;
        least = position + 1;
        kin_image_links *links = &type->links;
        take_fields(in, &links->record);
        kin_image_require(in, links->record.field_count > 0, "the records of links have no fields");
        links->blocks =
            kin_image_take_array(in, &links->block_count, KIN_MAX_POOL_BLOCKS, MIN_BLOCK_SIZE, sizeof *links->blocks);
        for (uint32_t i = 0; i < links->block_count && in->status == KIN_OK; i++)
            take_link_block(in, links, &links->blocks[i]);
        type->size += (size_t)(in->at - start);
    }
}

static void take_labels(kin_image_reader *in) {
    kin_image *image = in->image;
    image->labels = kin_image_take_array(in, &image->label_count, image->type_count, 8, sizeof *image->labels);
    for (uint32_t i = 0; i < image->label_count && in->status == KIN_OK; i++) {
        const uint32_t type_index = kin_image_take32(in), field = kin_image_take32(in);
        const kin_image_type *type = type_index < image->type_count ? &image->types[type_index] : NULL;
        const bool is_valid = type && type->kind == KIN_COMPONENT && field < type->record.field_count &&
                              type->record.fields[field].scalar == KIN_STRING;
        if (is_valid) image->labels[i] = (kin_image_label){type, &type->record.fields[field]};
        kin_image_require(in, is_valid, "a label is not a string field of a component");
    }
}

static void take_entry(kin_image_reader *in, kin_image_entry *entry) {
    entry->topic = kin_image_take_name(in, false);
    entry->name = kin_image_take_text(in);
    take_fields(in, &entry->record);
    entry->rows = kin_image_take32(in);
    entry->data = in->at;
    take_columns(in, &entry->record, entry->rows, true);
}

static void take_entries(kin_image_reader *in) {
    kin_image *image = in->image;
    image->entries = kin_image_take_array(in, &image->entry_count, UINT32_MAX, MIN_ENTRY_SIZE, sizeof *image->entries);
    for (uint32_t i = 0; i < image->entry_count && in->status == KIN_OK; i++) {
        kin_image_entry *entry = &image->entries[i];
        take_entry(in, entry);
        int order = i == 0 ? -1 : strcmp(entry[-1].topic, entry->topic);
        kin_image_require(in, (order ? order : kin_text_compare(entry[-1].name, entry->name)) < 0,
                          "entries are out of order");
    }
    image->first_command = image->entry_count;
}

/* Appends the entries of the delayed commands to the others. */
static void take_commands(kin_image_reader *in) {
    kin_image *image = in->image;
    const uint32_t count = kin_image_take32(in), first = image->entry_count;
    if (!kin_image_has_room(in, count, MIN_ENTRY_SIZE) ||
        !kin_image_require(in, count <= UINT32_MAX - first, "a count is too high"))
        return;
    kin_image_entry *entries;
    if (!KIN_SCRATCH_NEW(in->world, entries, first + count)) {
        in->status = KIN_ERR_NOMEM;
        return;
    }
    if (first) memcpy(entries, image->entries, first * sizeof *entries);
    KIN_SCRATCH_FREE(in->world, image->entries, first);
    image->entries = entries;
    image->entry_count += count;
    for (uint32_t i = first; i < image->entry_count && in->status == KIN_OK; i++)
        take_entry(in, &entries[i]);
}

/* Sections are read in this order, each after those that it depends on. The file's order may differ. */
static const struct section {
    const char *tag;
    void (*take)(kin_image_reader *in);
    bool required;
} sections[] = {
    {KIN_SECTION_ENUMS, take_enums, false},
    {KIN_SECTION_SCOPE, take_scope, true},
    {KIN_SECTION_GROUPS, skip_groups, false},
    {KIN_SECTION_CHUNKS, take_chunks, true},
    {KIN_SECTION_INSTANCES, kin_image_take_instances, false},
    {KIN_SECTION_TABLES, kin_image_take_tables, false},
    {KIN_SECTION_CLASSES, kin_image_take_classes, false},
    {KIN_SECTION_TABLE_CLASSES, kin_image_take_table_classes, false},
    {KIN_SECTION_TYPES, take_types, true},
    {KIN_SECTION_ENTRIES, take_entries, false},
    {KIN_SECTION_SETS, take_sets, false},
    {KIN_SECTION_DEAD_IDS, take_dead_ids, false},
    {KIN_SECTION_COMMANDS, take_commands, false},
    {KIN_SECTION_LABELS, take_labels, false},
    {KIN_SECTION_LINK_RECORDS, take_link_records, false},
};

enum {
    SECTION_COUNT = sizeof sections / sizeof *sections
};

typedef struct extent {
    const uint8_t *start;
    const uint8_t *end;
} extent;

static void find_sections(kin_image_reader *in, extent *found) {
    while (in->at < in->end) {
        const uint8_t *tag = kin_image_take(in, 1, KIN_TAG_SIZE);
        const uint8_t *start = kin_image_take(in, kin_image_take64(in), 1);
        if (!tag || !start) return;
        size_t known = 0;
        while (known < SECTION_COUNT && memcmp(sections[known].tag, tag, KIN_TAG_SIZE) != 0)
            known++;
        if (known < SECTION_COUNT) {
            kin_image_require(in, !found[known].start, "a section is there twice");
            found[known] = (extent){start, in->at};
        } else if (tag[0] < 'a' || tag[0] > 'z') {
            in->status = kin_fail(in->world, KIN_ERR_NEWER,
                                  "the snapshot was written by a newer kin: it needs the section '%.4s'", tag);
        }
    }
}

static kin_status check_header(kin_world *world, const uint8_t *bytes, size_t size) {
    if (size == 0) return kin_fail(world, KIN_ERR_TRUNCATED, "the snapshot is cut short: it is empty");
    if (memcmp(bytes, KIN_MAGIC, size < KIN_MAGIC_SIZE ? size : KIN_MAGIC_SIZE) != 0) {
        return kin_fail(world, KIN_ERR_NOT_SNAPSHOT, "not a kin snapshot");
    }
    if (size < KIN_SNAPSHOT_HEADER_SIZE) {
        return kin_fail(world, KIN_ERR_TRUNCATED, "the snapshot is cut short: it ends inside its header");
    }
    uint32_t format = kin_load32(bytes + KIN_FORMAT_AT);
    if (format > KIN_SNAPSHOT_FORMAT) {
        return kin_fail(world, KIN_ERR_NEWER,
                        "the snapshot was written by a newer kin: its format version is %" PRIu32
                        ", and kin " KIN_VERSION " reads up to %d",
                        format, KIN_SNAPSHOT_FORMAT);
    }
    uint64_t claimed = kin_load64(bytes + KIN_SIZE_AT);
    bool intact = kin_load64(bytes + KIN_CHECKSUM_AT) == kin_snapshot_checksum(bytes, size);
    if (!intact && claimed > size) {
        return kin_fail(world, KIN_ERR_TRUNCATED,
                        "the snapshot is cut short: it has %" PRIu64 " of its %" PRIu64 " bytes", (uint64_t)size,
                        claimed);
    }
    if (!intact) return kin_fail(world, KIN_ERR_DAMAGED, "the snapshot is damaged: its checksum does not match");
    if (claimed != size || format == 0 || kin_load32(bytes + KIN_RESERVED_AT) != 0) {
        return kin_fail(world, KIN_ERR_DAMAGED, "the snapshot is damaged: its header is not valid");
    }
    return KIN_OK;
}

kin_status kin_image_open(kin_world *world, const void *bytes, size_t size, kin_image *image) {
    *image = (kin_image){.size = size};
    kin_status status = check_header(world, bytes, size);
    if (status != KIN_OK) return status;
    const uint8_t *start = bytes;
    image->format = kin_load32(start + KIN_FORMAT_AT);

    kin_image_reader in = {world, image, start, start + KIN_SNAPSHOT_HEADER_SIZE, start + size, KIN_OK};
    extent found[SECTION_COUNT] = {{NULL, NULL}};
    find_sections(&in, found);
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        if (!kin_image_require(&in, found[i].start || !sections[i].required, "a section is missing")) break;
        if (!found[i].start) continue;
        in.at = found[i].start;
        in.end = found[i].end;
        sections[i].take(&in);
        kin_image_require(&in, in.at == in.end, "a section has bytes left over");
    }
    kin_image_check_instances(&in);
    if (in.status != KIN_OK) kin_make_printable(world->error);
    return in.status;
}

void kin_image_close(kin_world *world, kin_image *image) {
    for (uint32_t i = 0; i < image->type_count; i++) {
        KIN_SCRATCH_FREE(world, image->types[i].record.fields, image->types[i].record.field_count);
        KIN_SCRATCH_FREE(world, image->types[i].blocks, image->types[i].block_count);
        const kin_image_links *links = &image->types[i].links;
        KIN_SCRATCH_FREE(world, links->record.fields, links->record.field_count);
        KIN_SCRATCH_FREE(world, links->blocks, links->block_count);
    }
    for (uint32_t i = 0; i < image->entry_count; i++) {
        KIN_SCRATCH_FREE(world, image->entries[i].record.fields, image->entries[i].record.field_count);
    }
    for (uint32_t i = 0; i < image->enum_count; i++) {
        KIN_SCRATCH_FREE(world, image->enums[i].names, image->enums[i].count);
    }
    KIN_SCRATCH_FREE(world, image->enums, image->enum_count);
    KIN_SCRATCH_FREE(world, image->class_names, image->class_count);
    KIN_SCRATCH_FREE(world, image->chunks, image->chunk_count);
    KIN_SCRATCH_FREE(world, image->types, image->type_count);
    KIN_SCRATCH_FREE(world, image->labels, image->label_count);
    KIN_SCRATCH_FREE(world, image->entries, image->entry_count);
    KIN_SCRATCH_FREE(world, image->tables, image->table_count);
    KIN_SCRATCH_FREE(world, image->instances, image->instance_count);
    *image = (kin_image){0};
}
