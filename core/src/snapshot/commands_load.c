/* Loads the buffers of kin_after, by recording each saved command again. That checks them as any others are checked. */
#include "snapshot/command_entries.h"

#include "kin/events.h"
#include "kin/link_fields.h"
#include "kin/prefab.h"
#include "types/record_values.h"

#include <math.h>
#include <stdlib.h>

#define FIELD(text, type, member)                                                                                      \
    { .name = (text), .scalar = (type), .offset = offsetof(kin_command_row, member), .size = sizeof zeroes.member }
#define LAYOUT(topic, fields, count)                                                                                   \
    { (topic), {(fields), (count), sizeof(kin_command_row), &zeroes}, }

static const kin_command_row zeroes;
static const kin_field_info time_fields[] = {FIELD("time", KIN_F64, times.due), FIELD("ready", KIN_F64, times.ready)};
static const kin_field_info entity_fields[] = {FIELD("entity", KIN_ENTITY, entity),
                                               FIELD("target", KIN_ENTITY, target)};
static const kin_field_info cluster_field = FIELD("cluster", KIN_U32, cluster);
static const kin_field_info owner_fields[] = {FIELD("position", KIN_U32, position), FIELD("nested", KIN_U32, nested)};
static const kin_field_info placeholder_fields[] = {FIELD("cell", KIN_U32, cell), FIELD("spawn", KIN_U32, spawn),
                                                    FIELD("nested", KIN_U32, nested)};
static const kin_field_info target_field = {.name = "target", .scalar = KIN_ENTITY, .size = sizeof(kin_entity)};

const kin_record_info kin_command_target_record = {&target_field, 1, sizeof(kin_entity), &zeroes};

const kin_command_layout kin_command_layouts[KIN_ENTRY_COUNT] = {
    [KIN_ENTRY_AFTER] = LAYOUT("after", time_fields, 2),
    [KIN_ENTRY_SPAWN] = LAYOUT("after:spawn", &cluster_field, 1),
    [KIN_ENTRY_SET] = LAYOUT("after:set", entity_fields, 1),
    [KIN_ENTRY_DESTROY] = LAYOUT("after:destroy", entity_fields, 1),
    [KIN_ENTRY_REMOVE] = LAYOUT("after:remove", entity_fields, 1),
    [KIN_ENTRY_RELATE] = LAYOUT("after:relate", entity_fields, 2),
    [KIN_ENTRY_UNRELATE] = LAYOUT("after:unrelate", entity_fields, 2),
    [KIN_ENTRY_SEND] = LAYOUT("after:send", entity_fields, 0),
    [KIN_ENTRY_ADD] = LAYOUT("after:add", entity_fields, 0),
    [KIN_ENTRY_VALUE] = LAYOUT("after:value", entity_fields, 0),
    [KIN_ENTRY_FIELD] = LAYOUT("after:field", entity_fields, 0),
    [KIN_ENTRY_OWNER] = LAYOUT("after:owner", owner_fields, 2),
    [KIN_ENTRY_PLACEHOLDERS] = LAYOUT("after:placeholders", placeholder_fields, 3),
};

/* Records in scratch memory, which own their strings and objects. */
typedef struct owned_rows {
    const kin_record_info *whole; /* their layout, or NULL if each is one `field` */
    kin_field_info field;
    const void *field_default;
    char *data;
    size_t count, capacity;
} owned_rows;

typedef struct reading {
    kin_loader *loader;
    kin_world *world;
    const kin_image_entry *entry;
    kin_commands *commands;  /* the buffer that is being filled */
    kin_entity_array spawns; /* its placeholders so far */

    /* The placeholders of the next entry, and how far their replacement has got. */
    KIN_ARRAY(kin_command_row) placeholders;
    size_t next_placeholder;
    uint32_t next_cell;

    /* The command that is recorded once its values have been read. KIN_ENTRY_AFTER stands for none. */
    kin_command_topic topic;
    kin_command_row row;
    kin_type type;         /* that it names, or 0 */
    kin_command_row owner; /* of the next value */
    KIN_ARRAY(kin_value) values;
    KIN_ARRAY(owned_rows) owned;
} reading;

static kin_command_topic topic_of(const kin_image_entry *entry) {
    int topic = 0;
    while (topic < KIN_ENTRY_COUNT && strcmp(kin_command_layouts[topic].topic, entry->topic) != 0)
        topic++;
    return (kin_command_topic)topic;
}

/* ---- Types ---- */

static int compare_with_name(const void *name, const void *type) {
    return strcmp(name, ((const kin_staged_type *)type)->saved->name);
}

static const kin_staged_type *find_saved_type(const kin_loader *loader, const char *name) {
    return bsearch(name, loader->staged_types, loader->image.type_count, sizeof(kin_staged_type), compare_with_name);
}

/* Returns the site of the objects in a value of this type. The fields of a link may be declared by its inverse. */
static kin_object_site site_of(const kin_loader *loader, const kin_staged_type *named) {
    const kin_typedef *inverse = named->type->rules.inverse;
    if (!inverse || !inverse->schema->info.record.field_count)
        return (kin_object_site){.type = named->type->id, .version = named->saved->version};
    const kin_staged_type *saved = find_saved_type(loader, named->saved->inverse);
    return (kin_object_site){.type = inverse->id, .version = saved ? saved->saved->version : 0};
}

/* Finds the type that the entry names. `*named` is NULL if the load leaves that type out. */
static kin_status find_type(const reading *self, const kin_staged_type **named) {
    const kin_staged_type *found = find_saved_type(self->loader, self->entry->name.bytes);
    *named = found && found->type ? found : NULL;
    if (!found) return KIN_ERR_DAMAGED;
    if (found->type) return KIN_OK;
    const kin_image_type *saved = found->saved;
    const kin_type_info *now = kin_type_describe(self->world, kin_type_find(self->world, saved->name));
    if (now && now->transient) return KIN_OK;
    if (now && now->kind != saved->kind) {
        return kin_fail(self->world, KIN_ERR_MIGRATION, "%s is of the kind '%s', but was saved as '%s'", now->name,
                        kin_kind_name(now->kind), kin_kind_name(saved->kind));
    }
    if (self->loader->desc->skip_unknown) return KIN_OK;
    return kin_fail(self->world, KIN_ERR_TYPE,
                    "a delayed command has the unknown type '%s'; declare it first, or load with skip_unknown",
                    saved->name);
}

void kin_load_find_command_instances(kin_loader *loader, kin_instance_source *sources) {
    const kin_image *image = &loader->image;
    for (uint32_t i = image->first_command; i < image->entry_count; i++) {
        const kin_image_entry *entry = &image->entries[i];
        const kin_command_topic topic = topic_of(entry);
        const kin_staged_type *named =
            topic == KIN_ENTRY_VALUE || topic == KIN_ENTRY_FIELD ? find_saved_type(loader, entry->name.bytes) : NULL;
        if (!named || !named->type) continue;
        kin_object_site site = site_of(loader, named);
        kin_image_rows rows = kin_load_rows(loader, &entry->record, entry->data, entry->rows);
        for (uint32_t field = 0; field < entry->record.field_count; field++) {
            site.field = entry->record.fields[field].name;
            for (size_t row = 0; entry->record.fields[field].scalar == KIN_ANY && row < entry->rows; row++) {
                const kin_datum datum = kin_datum_read(&rows.columns[field]);
                if (datum.instance && datum.kind != KIN_DATUM_REFERENCE && !sources[datum.instance - 1].site.type)
                    sources[datum.instance - 1] = (kin_instance_source){site, datum};
            }
        }
    }
}

/* ---- Rows ---- */

/* Converts a saved row to `to`, which borrows its strings and objects, and puts the placeholders back. */
static kin_status convert(reading *self, const kin_record_info *to_info, char *to, const kin_record_info *info,
                          const void *record) {
    const kin_field_info *misfit = kin_record_convert(to_info, to, info, record);
    if (misfit) {
        return kin_fail(self->world, KIN_ERR_MIGRATION, "the value of a delayed command does not fit %s.%s now",
                        self->entry->name.bytes, misfit->name);
    }
    for (const kin_field_info *field = info->fields; field != info->fields + info->field_count; field++) {
        if (field->scalar != KIN_ENTITY || self->next_placeholder == self->placeholders.count) continue;
        const kin_command_row *place = &self->placeholders.items[self->next_placeholder];
        if (place->cell != self->next_cell++) continue;
        self->next_placeholder++;
        if (!place->nested && (size_t)place->spawn - 1 >= self->spawns.count) return KIN_ERR_DAMAGED;
        const kin_entity entity = place->nested ? kin_nested(place->nested) : self->spawns.items[place->spawn - 1];
        const kin_field_info *now = kin_record_find(to_info, field->name);
        if (now && now->scalar == KIN_ENTITY) memcpy(to + now->offset, &entity, sizeof entity);
    }
    return KIN_OK;
}

static kin_status read_rows(reading *self, kin_object_site site, kin_row_fn take) {
    const kin_image_entry *entry = self->entry;
    site.topic = entry->topic;
    site.name = entry->name.bytes;
    kin_image_rows rows = kin_load_rows(self->loader, &entry->record, entry->data, entry->rows);
    kin_status status = KIN_OK;
    for (size_t row = 0; row < entry->rows && status == KIN_OK; row++)
        status = kin_load_row(self->loader, &rows, &site, take, self);
    return status;
}

static kin_status take_command(kin_loader *loader, void *context, const kin_record_info *info, const void *record) {
    (void)loader;
    reading *self = context;
    return convert(self, &kin_command_layouts[self->topic].record, (char *)&self->row, info, record);
}

static kin_status take_owner(kin_loader *loader, void *context, const kin_record_info *info, const void *record) {
    (void)loader;
    kin_command_row *owner = &((reading *)context)->owner;
    return kin_record_convert(&kin_command_layouts[KIN_ENTRY_OWNER].record, owner, info, record) ? KIN_ERR_DAMAGED
                                                                                                 : KIN_OK;
}

static kin_status take_placeholder(kin_loader *loader, void *context, const kin_record_info *info, const void *record) {
    kin_command_row row;
    if (kin_record_convert(&kin_command_layouts[KIN_ENTRY_PLACEHOLDERS].record, &row, info, record))
        return KIN_ERR_DAMAGED;
    return KIN_SCRATCH_PUSH(loader->world, ((reading *)context)->placeholders, row) ? KIN_OK : KIN_ERR_NOMEM;
}

static kin_record_info layout_of(const owned_rows *rows) {
    return rows->whole ? *rows->whole : (kin_record_info){&rows->field, 1, rows->field.size, rows->field_default};
}

/* The room after the last of the rows takes each one while it is still borrowed. */
static kin_status take_owned(kin_loader *loader, void *context, const kin_record_info *info, const void *record) {
    reading *self = context;
    owned_rows *rows = &self->owned.items[self->owned.count - 1];
    const kin_record_info layout = layout_of(rows);
    char *borrowed = rows->data + rows->capacity * layout.size;
    kin_status status = convert(self, &layout, borrowed, info, record);
    if (status == KIN_OK)
        status = kin_record_copy(loader->world, &layout, rows->data + rows->count * layout.size, borrowed, false);
    rows->count += status == KIN_OK;
    return status;
}

/* Reads the entry's rows in the layout that `rows` has, and keeps them until the command has been recorded. */
static kin_status read_owned(reading *self, owned_rows rows, kin_object_site site, kin_value *value) {
    const size_t size = layout_of(&rows).size;
    rows.capacity = self->entry->rows;
    if ((size && rows.capacity > SIZE_MAX / 2 / size) || !kin_memory_has_room(self->world, rows.capacity * size) ||
        !KIN_SCRATCH_RESERVE(self->world, self->owned, 1) ||
        !KIN_SCRATCH_NEW(self->world, rows.data, (rows.capacity + 1) * size))
        return KIN_ERR_NOMEM;
    self->owned.items[self->owned.count++] = rows;
    value->data = rows.data;
    value->size = rows.capacity * size;
    return read_rows(self, site, take_owned);
}

static void release_values(reading *self) {
    for (size_t i = 0; i < self->owned.count; i++) {
        const owned_rows *rows = &self->owned.items[i];
        const kin_record_info layout = layout_of(rows);
        for (size_t row = 0; row < rows->count; row++)
            kin_record_release(self->world, &layout, rows->data + row * layout.size);
        KIN_SCRATCH_FREE(self->world, rows->data, (rows->capacity + 1) * layout.size);
    }
    self->owned.count = self->values.count = 0;
}

/* ---- Commands ---- */

static kin_status read_value(reading *self, kin_command_topic topic) {
    const kin_staged_type *named;
    kin_status status = self->topic == KIN_ENTRY_AFTER ? KIN_ERR_DAMAGED : find_type(self, &named);
    if (status != KIN_OK || !named) return status;
    kin_object_site site = site_of(self->loader, named);
    site.entity = kin_is_placeholder(self->row.entity) ? 0 : self->row.entity;
    const kin_record_info *record = &kin_type_describe(self->world, site.type)->record;
    const bool is_list = topic == KIN_ENTRY_VALUE && kin_kind_has(named->type->store.kind, KIN_HAS_LIST);
    if (topic != KIN_ENTRY_ADD && !is_list && self->entry->rows != 1) return KIN_ERR_DAMAGED;

    kin_value value = {.type = named->type->id, .nested = self->owner.nested};
    if (topic == KIN_ENTRY_VALUE) {
        const owned_rows rows = {.whole = kin_is_link(named->type) ? &kin_command_target_record : record};
        status = read_owned(self, rows, site, &value);
    } else if (topic == KIN_ENTRY_FIELD) {
        if (self->entry->record.field_count != 1) return KIN_ERR_DAMAGED;
        /* As at playback, a field that is no longer declared is left out, and its component is still added. */
        const kin_field_info *field = kin_record_find(record, self->entry->record.fields[0].name);
        if (!field && kin_is_link(named->type)) return KIN_OK;
        if (field) {
            owned_rows rows = {.field = *field, .field_default = (const char *)record->defaults + field->offset};
            rows.field.offset = 0;
            value.field = field->handle;
            value.target_index = self->owner.position;
            status = read_owned(self, rows, site, &value);
        }
    }
    return status != KIN_OK || KIN_SCRATCH_PUSH(self->world, self->values, value) ? status : KIN_ERR_NOMEM;
}

static kin_status read_send(reading *self) {
    const char *name = self->entry->name.bytes;
    const kin_event event = kin_event_find(self->world, name);
    if (!event && self->loader->desc->skip_unknown) return KIN_OK;
    if (!event) {
        return kin_fail(self->world, KIN_ERR_TYPE,
                        "a delayed command has the unknown event '%s'; declare it first, or load with skip_unknown",
                        name);
    }
    kin_value value;
    const owned_rows rows = {.whole = &kin_event_describe(self->world, event)->record};
    kin_status status = read_owned(self, rows, (kin_object_site){.type = 0}, &value);
    return status == KIN_OK ? kin_commands_send(self->commands, event, value.data, value.size) : status;
}

static kin_entity *targets_of(const reading *self, const kin_value *value, size_t *count) {
    const bool has_targets = !value->field && kin_is_link(kin_typedef_of(self->world, value->type));
    *count = has_targets ? value->size / sizeof(kin_entity) : 0;
    return (kin_entity *)value->data;
}

/*
 * Drops the values of the nested entities whose link has been left out, and numbers the others again. `numbers` is an
 * empty map, which comes to have the new number of each entity that stays.
 */
static kin_status prune_nested(reading *self, kin_map *numbers, kin_entity_array *sorted) {
    size_t kept = 0, count;
    for (size_t i = 0; i < self->values.count; i++) {
        const kin_value value = self->values.items[i];
        if (value.nested && !kin_map_find(numbers, kin_nested(value.nested))) continue;
        self->values.items[kept++] = value;
        for (const kin_entity *target = targets_of(self, &value, &count); count > 0; count--, target++) {
            if (kin_is_nested(*target) &&
                (!kin_map_put(self->world, numbers, *target) || !KIN_SCRATCH_PUSH(self->world, *sorted, *target)))
                return KIN_ERR_NOMEM;
        }
    }
    self->values.count = kept;
    if (sorted->count) qsort(sorted->items, sorted->count, sizeof *sorted->items, kin_compare_ids);
    for (size_t i = 0; i < sorted->count; i++)
        kin_map_find(numbers, sorted->items[i])->value = i + 1;
    for (kin_value *value = self->values.items; kept > 0; kept--, value++) {
        if (value->nested) value->nested = (uint32_t)kin_map_find(numbers, kin_nested(value->nested))->value;
        for (kin_entity *target = targets_of(self, value, &count); count > 0; count--, target++)
            if (kin_is_nested(*target)) *target = kin_nested((uint32_t)kin_map_find(numbers, *target)->value);
    }
    return KIN_OK;
}

static kin_status record_spawn(reading *self) {
    kin_map numbers = {.scratch = true};
    kin_entity_array sorted = {0};
    kin_status status = prune_nested(self, &numbers, &sorted);
    kin_map_free(self->world, &numbers);
    KIN_SCRATCH_RELEASE(self->world, sorted);
    if (status != KIN_OK) return status;
    if (!KIN_SCRATCH_PUSH(self->world, self->spawns, 0)) return KIN_ERR_NOMEM;
    return kin_commands_spawn(self->commands, self->values.items, self->values.count, self->row.cluster,
                              &self->spawns.items[self->spawns.count - 1]);
}

static kin_status record_command(reading *self) {
    const kin_command_row *row = &self->row;
    kin_commands *commands = self->commands;
    const kin_value *values = self->values.items;
    const size_t count = self->values.count;
    switch (self->topic) {
    case KIN_ENTRY_SPAWN: return record_spawn(self);
    case KIN_ENTRY_SET: return kin_commands_set(commands, row->entity, values, count);
    case KIN_ENTRY_DESTROY: return kin_commands_destroy(commands, row->entity);
    default: break;
    }
    if (!self->type) return KIN_OK;
    if (self->topic == KIN_ENTRY_REMOVE) return kin_commands_remove(commands, row->entity, self->type);
    if (self->topic == KIN_ENTRY_RELATE)
        return kin_commands_relate_with(commands, row->entity, self->type, row->target, values, count);
    return kin_commands_unrelate(commands, row->entity, self->type, row->target);
}

/* Records the command whose values have been read, if there is one. */
static kin_status finish_command(reading *self) {
    kin_status status = self->topic == KIN_ENTRY_AFTER ? KIN_OK : record_command(self);
    release_values(self);
    self->topic = KIN_ENTRY_AFTER;
    self->type = 0;
    return status == KIN_ERR_TYPE || status == KIN_ERR_FIELD ? KIN_ERR_DAMAGED : status;
}

static kin_status begin_command(reading *self, kin_command_topic topic) {
    kin_status status = finish_command(self);
    if (status != KIN_OK) return status;
    if (self->entry->rows != 1 || (!self->commands && topic != KIN_ENTRY_AFTER)) return KIN_ERR_DAMAGED;
    if (topic == KIN_ENTRY_SEND) return read_send(self);
    self->topic = topic;
    status = read_rows(self, (kin_object_site){.type = 0}, take_command);
    if (status == KIN_OK && topic >= KIN_ENTRY_REMOVE) {
        const kin_staged_type *named;
        status = find_type(self, &named);
        self->type = named ? named->type->id : 0;
    }
    if (status != KIN_OK || topic != KIN_ENTRY_AFTER) return status;
    if (isnan(self->row.times.due) || isnan(self->row.times.ready)) return KIN_ERR_DAMAGED;
    self->spawns.count = 0;
    return kin_delays_stage(self->world, self->row.times, &self->commands);
}

static kin_status read_entry(reading *self) {
    const kin_command_topic topic = topic_of(self->entry);
    if (topic == KIN_ENTRY_COUNT) return KIN_ERR_DAMAGED;
    if (topic == KIN_ENTRY_PLACEHOLDERS) return read_rows(self, (kin_object_site){.type = 0}, take_placeholder);
    if (topic == KIN_ENTRY_OWNER) return read_rows(self, (kin_object_site){.type = 0}, take_owner);
    kin_status status = topic < KIN_ENTRY_ADD ? begin_command(self, topic) : read_value(self, topic);
    self->placeholders.count = self->next_placeholder = self->next_cell = 0;
    self->owner = zeroes;
    return status;
}

kin_status kin_load_commands(kin_loader *loader) {
    kin_world *world = loader->world;
    reading self = {.loader = loader, .world = world};
    kin_status status = KIN_OK;
    for (uint32_t i = loader->image.first_command; i < loader->image.entry_count && status == KIN_OK; i++) {
        self.entry = &loader->image.entries[i];
        status = read_entry(&self);
    }
    if (status == KIN_OK) status = finish_command(&self);
    release_values(&self);
    KIN_SCRATCH_RELEASE(world, self.spawns);
    KIN_SCRATCH_RELEASE(world, self.placeholders);
    KIN_SCRATCH_RELEASE(world, self.values);
    KIN_SCRATCH_RELEASE(world, self.owned);
    if (status != KIN_ERR_DAMAGED && status != KIN_ERR_ARGUMENT) return status;
    return kin_fail(world, KIN_ERR_DAMAGED, "the snapshot is damaged: a delayed command is not valid");
}
