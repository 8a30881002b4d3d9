/* Compares two images: their entities, the values of each entity, and their entries. */
#include "kin/unstable/text.h"
#include "reflect/comparison.h"

#include "kin/unstable/bits.h"
#include "kin/unstable/kinds.h"
#include "types/record_values.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    SHOWN_BYTES = 80,
    SHOWN_ITEMS = 4
};

kin_difference *kin_comparison_add(kin_comparison *self) {
    const kin_difference_filter *filter = &self->filter;
    if (filter->entity && self->place.entity != filter->entity) return NULL;
    if (filter->type && !(self->place.type && strcmp(self->place.type, filter->type) == 0)) return NULL;
    const size_t position = self->total++;
    if (position < filter->offset || position - filter->offset >= self->capacity) return NULL;
    kin_difference *kept = &self->found[position - filter->offset];
    *kept = self->place;
    return kept;
}

kin_printer *kin_text_printer_open(kin_text_printer *self, char text[KIN_DIFFERENCE_TEXT_SIZE]) {
    self->sink = (kin_text_sink){text, KIN_DIFFERENCE_TEXT_SIZE - 1, 0};
    self->printer = (kin_printer){.syntax = KIN_SYNTAX_LUA,
                                  .write = kin_text_sink_write,
                                  .context = &self->sink,
                                  .max_items = SHOWN_ITEMS,
                                  .max_bytes = SHOWN_BYTES};
    return &self->printer;
}

/* Adds a difference whose texts are these. */
static void add_texts(kin_comparison *self, const char *before, const char *after) {
    kin_difference *found = kin_comparison_add(self);
    for (int side = 0; found && side < 2; side++)
        (void)snprintf(found->texts[side], sizeof found->texts[side], "%s", side ? after : before);
}

/* ---- Fields and rows ---- */

/* Adds a difference between two cells. A field is NULL on a side that lacks it. */
static kin_difference *add_cells(kin_comparison *self, const kin_field_info *const fields[2],
                                 const char *const cells[2]) {
    kin_difference *found = kin_comparison_add(self);
    for (int side = 0; found && side < 2; side++) {
        if (!fields[side]) continue;
        kin_text_printer text;
        kin_printer *printer = kin_text_printer_open(&text, found->texts[side]);
        if (fields[side]->scalar == KIN_ANY)
            kin_comparison_print_datum(self, side, kin_image_rows_datum(cells[side]), printer);
        else
            kin_print_field(printer, fields[side], cells[side]);
    }
    return found;
}

/* The fields have the same scalar and length, and hold no objects. */
static bool are_equal(const kin_field_info *const fields[2], const char *const cells[2]) {
    if (fields[0]->scalar == KIN_STRING)
        return kin_texts_equal(*(const kin_text *)(const void *)cells[0], *(const kin_text *)(const void *)cells[1]);
    if (!fields[0]->enumeration && !fields[1]->enumeration) return memcmp(cells[0], cells[1], fields[0]->size) == 0;
    const char *names[2];
    for (int side = 0; side < 2; side++)
        names[side] =
            fields[side]->enumeration ? kin_enum_name(fields[side]->enumeration, (uint8_t)*cells[side]) : NULL;
    return names[0] && names[1] && strcmp(names[0], names[1]) == 0;
}

static void add_first_element(kin_comparison *self, const kin_field_info *array, const char *const cells[2]) {
    const kin_field_info element = {.scalar = array->scalar, .size = array->size / array->length};
    size_t at = 0;
    while (memcmp(cells[0] + at, cells[1] + at, element.size) == 0)
        at += element.size;
    kin_difference *found =
        add_cells(self, (const kin_field_info *[]){&element, &element}, (const char *[]){cells[0] + at, cells[1] + at});
    if (found) (void)snprintf(found->path, sizeof found->path, "[%" PRIu64 "]", (uint64_t)(at / element.size + 1));
}

/* Compares a field of the two current records. Either of the fields may be NULL. */
static void compare_field(kin_comparison *self, const kin_field_info *before, const kin_field_info *after) {
    const kin_field_info *const fields[2] = {before, after};
    const char *const cells[2] = {(const char *)self->records[0] + (before ? before->offset : 0),
                                  (const char *)self->records[1] + (after ? after->offset : 0)};
    const bool are_alike = before && after && before->scalar == after->scalar && before->length == after->length;
    if (are_alike && before->scalar == KIN_ANY)
        kin_comparison_objects(self, kin_image_rows_datum(cells[0]), kin_image_rows_datum(cells[1]));
    else if (are_alike && are_equal(fields, cells))
        return;
    else if (are_alike && before->length)
        add_first_element(self, before, cells);
    else
        add_cells(self, fields, cells);
}

/* Finds a field by name. It is usually at the same position on both sides. */
static const kin_field_info *find_field(const kin_record_info *info, uint32_t position, const char *name) {
    if (position < info->field_count && strcmp(info->fields[position].name, name) == 0) return &info->fields[position];
    return kin_record_find(info, name);
}

static void compare_records(kin_comparison *self, const kin_image_rows rows[2], bool names_fields) {
    for (int side = 0; side < 2; side++) {
        for (uint32_t i = 0; i < rows[side].info->field_count; i++) {
            const kin_field_info *own = &rows[side].info->fields[i];
            const kin_field_info *other = find_field(rows[!side].info, i, own->name);
            self->place.field = names_fields ? own->name : NULL;
            if (side == 0) compare_field(self, own, other);
            if (side == 1 && !other) compare_field(self, NULL, own);
        }
    }
    self->place.field = NULL;
}

static void skip_rows(kin_comparison *self, int side, const kin_image_rows *rows, size_t count) {
    for (; count > 0; count--)
        kin_image_rows_next(rows, self->records[side]);
}

/* Reads `counts[side]` rows of each side, and compares them up to the first that differ. */
static void compare_rows(kin_comparison *self, const kin_image_rows rows[2], const size_t counts[2], bool is_list,
                         bool names_fields) {
    const size_t total = self->total;
    size_t row = 0;
    for (; row < counts[0] && row < counts[1] && self->total == total; row++) {
        skip_rows(self, 0, &rows[0], 1);
        skip_rows(self, 1, &rows[1], 1);
        self->place.row = is_list ? row + 1 : 0;
        compare_records(self, rows, names_fields);
    }
    self->place.row = 0;
    char lengths[2][32];
    for (int side = 0; side < 2; side++) {
        skip_rows(self, side, &rows[side], counts[side] - row);
        if (counts[0] == counts[1]) continue;
        (void)snprintf(lengths[side], sizeof lengths[side], "%" PRIu64 " item%s", (uint64_t)counts[side],
                       counts[side] == 1 ? "" : "s");
    }
    if (counts[0] != counts[1]) add_texts(self, lengths[0], lengths[1]);
}

/* ---- Entities ---- */

/* One chunk of both sides. */
typedef struct chunk_pair {
    const kin_image_chunk *chunks[2];
    kin_entity entities[2][KIN_CHUNK_SLOTS]; /* 0 for a free slot */
} chunk_pair;

static void describe_entity(const kin_image_chunk *chunk, uint32_t index, char text[KIN_DIFFERENCE_TEXT_SIZE]) {
    const char *state = kin_bit(chunk->alive, index) ? "alive" : "not loaded";
    (void)snprintf(text, KIN_DIFFERENCE_TEXT_SIZE, chunk->cluster ? "%s in cluster %" PRIu32 : "%s", state,
                   chunk->cluster);
}

/* Returns whether the slot holds the same live entity on both sides. */
static bool is_on_both_sides(const chunk_pair *pair, uint32_t index) {
    return pair->chunks[0] && pair->chunks[1] && pair->entities[0][index] == pair->entities[1][index] &&
           kin_bit(pair->chunks[0]->alive, index) && kin_bit(pair->chunks[1]->alive, index);
}

static void compare_slot(kin_comparison *self, const chunk_pair *pair, uint32_t index) {
    const kin_entity ids[2] = {pair->entities[0][index], pair->entities[1][index]};
    if (ids[0] == ids[1] &&
        (!ids[0] || (pair->chunks[0]->cluster == pair->chunks[1]->cluster &&
                     kin_bit(pair->chunks[0]->alive, index) == kin_bit(pair->chunks[1]->alive, index))))
        return;
    for (int side = 0; side < (ids[0] == ids[1] ? 1 : 2); side++) {
        self->place = (kin_difference){.kind = KIN_DIFFERENCE_ENTITY, .entity = ids[side]};
        kin_difference *found = ids[side] ? kin_comparison_add(self) : NULL;
        for (int holder = 0; found && holder < 2; holder++)
            if (ids[holder] == ids[side]) describe_entity(pair->chunks[holder], index, found->texts[holder]);
    }
}

static const kin_image_block *find_block(const kin_image_type *type, const kin_image_chunk *chunk) {
    uint32_t low = 0, high = type && chunk ? type->block_count : 0;
    while (low < high) {
        const uint32_t middle = (low + high) / 2;
        if (type->blocks[middle].chunk == chunk) return &type->blocks[middle];
        if (type->blocks[middle].chunk < chunk)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

/* Compares one type in a chunk. The type is NULL on a side that lacks it. */
static void compare_blocks(kin_comparison *self, const chunk_pair *pair, const kin_image_type *const types[2]) {
    const kin_image_block *blocks[2];
    kin_image_rows rows[2];
    uint64_t either[KIN_CHUNK_WORDS] = {0};
    for (int side = 0; side < 2; side++) {
        blocks[side] = find_block(types[side], pair->chunks[side]);
        if (!blocks[side]) continue;
        rows[side] =
            kin_image_rows_open(&types[side]->record, blocks[side]->data, blocks[side]->rows, self->columns[side]);
        for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++)
            either[word] |= blocks[side]->mask[word];
    }
    const kin_image_type *type = types[0] ? types[0] : types[1];
    self->place = (kin_difference){.type = type->name};
    uint32_t holders[2] = {0, 0};
    KIN_EACH_BIT(index, either) {
        bool has[2];
        size_t counts[2];
        for (int side = 0; side < 2; side++) {
            has[side] = blocks[side] && kin_bit(blocks[side]->mask, index);
            counts[side] = has[side] ? kin_image_row_count(blocks[side], holders[side]++) : 0;
        }
        self->place.entity = pair->entities[0][index];
        self->place.kind = has[0] && has[1] ? KIN_DIFFERENCE_VALUE : KIN_DIFFERENCE_TYPE;
        if (is_on_both_sides(pair, index) && has[0] && has[1]) {
            compare_rows(self, rows, counts, kin_kind_has(type->kind, KIN_HAS_LIST),
                         kin_kind_has(type->kind, KIN_HAS_FIELDS));
            continue;
        }
        if (is_on_both_sides(pair, index)) add_texts(self, has[0] ? "present" : "", has[1] ? "present" : "");
        for (int side = 0; side < 2; side++)
            skip_rows(self, side, &rows[side], counts[side]);
    }
}

static void compare_chunk(kin_comparison *self, chunk_pair *pair) {
    for (int side = 0; side < 2; side++) {
        uint32_t states[KIN_CHUNK_SLOTS];
        if (pair->chunks[side]) kin_image_states(pair->chunks[side], states);
        for (uint32_t index = 0; index < KIN_CHUNK_SLOTS; index++) {
            const bool is_used = pair->chunks[side] && !(states[index] & KIN_STATE_FREE);
            pair->entities[side][index] = is_used ? kin_image_entity(pair->chunks[side], states, index) : 0;
        }
    }
    for (uint32_t index = 0; index < KIN_CHUNK_SLOTS; index++)
        compare_slot(self, pair, index);
    if (!pair->chunks[0] || !pair->chunks[1]) return;
    const kin_image *a = self->images[0], *b = self->images[1];
    for (uint32_t i = 0, j = 0; i < a->type_count || j < b->type_count;) {
        const int order = i == a->type_count ? 1 : j == b->type_count ? -1 : strcmp(a->types[i].name, b->types[j].name);
        const kin_image_type *const types[2] = {order <= 0 ? &a->types[i++] : NULL, order >= 0 ? &b->types[j++] : NULL};
        compare_blocks(self, pair, types);
    }
}

static void compare_entities(kin_comparison *self) {
    const kin_image *a = self->images[0], *b = self->images[1];
    for (uint32_t i = 0, j = 0; i < a->chunk_count || j < b->chunk_count;) {
        const uint32_t first = i < a->chunk_count ? a->chunks[i].number : KIN_MAX_CHUNKS;
        const uint32_t second = j < b->chunk_count ? b->chunks[j].number : KIN_MAX_CHUNKS;
        chunk_pair pair;
        pair.chunks[0] = first <= second ? &a->chunks[i++] : NULL;
        pair.chunks[1] = second <= first ? &b->chunks[j++] : NULL;
        compare_chunk(self, &pair);
    }
}

/* ---- The records of links ---- */

/* A link keeps the number of its record, so only the records at the same position can be of the same link. */
static void compare_link_blocks(kin_comparison *self, const kin_image_type *const types[2],
                                const kin_image_link_block *const blocks[2]) {
    kin_image_rows rows[2];
    for (int side = 0; side < 2; side++)
        rows[side] = kin_image_rows_open(&types[side]->links.record, blocks[side]->data, blocks[side]->count,
                                         self->columns[side]);
    uint32_t next[2] = {0, 0};
    for (uint32_t index = 0; index < KIN_CHUNK_SLOTS; index++) {
        kin_entity ends[2][2] = {{0, 0}, {0, 0}};
        for (int side = 0; side < 2; side++) {
            if (!kin_bit(blocks[side]->mask, index)) continue;
            skip_rows(self, side, &rows[side], 1);
            ends[side][0] = kin_image_link_end(blocks[side], 0, next[side]);
            ends[side][1] = kin_image_link_end(blocks[side], 1, next[side]++);
        }
        if (!ends[0][0] || ends[0][0] != ends[1][0] || ends[0][1] != ends[1][1]) continue;
        self->place.entity = ends[0][0];
        self->place.target = ends[0][1];
        compare_records(self, rows, true);
    }
}

static void compare_link_records(kin_comparison *self, const kin_image_type *const types[2]) {
    const kin_image_links *a = &types[0]->links, *b = &types[1]->links;
    self->place = (kin_difference){.kind = KIN_DIFFERENCE_VALUE, .type = types[0]->name};
    for (uint32_t i = 0, j = 0; i < a->block_count && j < b->block_count;) {
        const kin_image_link_block *const blocks[2] = {&a->blocks[i], &b->blocks[j]};
        if (blocks[0]->number == blocks[1]->number) compare_link_blocks(self, types, blocks);
        i += blocks[0]->number <= blocks[1]->number;
        j += blocks[1]->number <= blocks[0]->number;
    }
}

static void compare_links(kin_comparison *self) {
    const kin_image *a = self->images[0], *b = self->images[1];
    for (uint32_t i = 0, j = 0; i < a->type_count && j < b->type_count;) {
        const int order = strcmp(a->types[i].name, b->types[j].name);
        if (order == 0) compare_link_records(self, (const kin_image_type *[]){&a->types[i], &b->types[j]});
        i += order <= 0;
        j += order >= 0;
    }
}

/* ---- Entries ---- */

static int compare_names(const kin_image_entry *a, const kin_image_entry *b) {
    const int order = strcmp(a->topic, b->topic);
    return order ? order : kin_text_compare(a->name, b->name);
}

/* Compares the entries of one topic and name. Either may be NULL. */
static void compare_entry(kin_comparison *self, const kin_image_entry *before, const kin_image_entry *after) {
    const kin_image_entry *named = before ? before : after;
    if (!named) return;
    self->place = (kin_difference){.kind = KIN_DIFFERENCE_ENTRY, .topic = named->topic, .name = named->name.bytes};
    if (!before || !after) {
        add_texts(self, before ? "present" : "", after ? "present" : "");
        return;
    }
    const kin_image_rows rows[2] = {kin_image_rows_open(&before->record, before->data, before->rows, self->columns[0]),
                                    kin_image_rows_open(&after->record, after->data, after->rows, self->columns[1])};
    compare_rows(self, rows, (size_t[]){before->rows, after->rows}, before->rows != 1 || after->rows != 1, true);
}

static void compare_entries(kin_comparison *self) {
    const kin_image *a = self->images[0], *b = self->images[1];
    uint32_t i = 0, j = 0;
    while (i < a->first_command || j < b->first_command) {
        const int order = i == a->first_command   ? 1
                          : j == b->first_command ? -1
                                                  : compare_names(&a->entries[i], &b->entries[j]);
        const kin_image_entry *before = order <= 0 ? &a->entries[i++] : NULL;
        compare_entry(self, before, order >= 0 ? &b->entries[j++] : NULL);
    }
    for (const size_t total = self->total; (i < a->entry_count || j < b->entry_count) && self->total == total;
         i++, j++) {
        const kin_image_entry *before = i < a->entry_count ? &a->entries[i] : NULL;
        const kin_image_entry *after = j < b->entry_count ? &b->entries[j] : NULL;
        compare_entry(self, before, before && after && compare_names(before, after) != 0 ? NULL : after);
    }
}

kin_status kin_image_compare(kin_world *world, const kin_image *before, const kin_image *after,
                             kin_difference_filter filter, kin_difference *found, size_t capacity, size_t *total) {
    kin_comparison *self;
    if (!KIN_SCRATCH_NEW(world, self, 1)) return KIN_ERR_NOMEM;
    self->world = world;
    self->images[0] = before;
    self->images[1] = after;
    self->filter = filter;
    self->found = found;
    self->capacity = capacity;
    self->seen_pairs.scratch = true;
    compare_entities(self);
    compare_links(self);
    compare_entries(self);
    const kin_status status = self->status;
    *total = self->total;
    kin_map_free(world, &self->seen_pairs);
    KIN_SCRATCH_RELEASE(world, self->pairs);
    KIN_SCRATCH_FREE(world, self, 1);
    return status;
}
