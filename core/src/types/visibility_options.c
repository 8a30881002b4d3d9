/* Checking, copying and indexing the options `label` and `hides`. */
#include "types/visibility_options.h"

#include "types/record_values.h"
#include "world/world_state.h"

#include <string.h>

static kin_status find_label(kin_world *world, kin_schema *schema, const kin_type_desc *desc) {
    if (desc->kind != KIN_COMPONENT)
        return kin_fail(world, KIN_ERR_ARGUMENT, "%s: only a component has a label", desc->name);
    const kin_field_info *field = kin_record_find(&schema->info.record, desc->label);
    if (!field) return kin_fail(world, KIN_ERR_FIELD, "%s has no field '%s' for its label", desc->name, desc->label);
    if (field->scalar != KIN_STRING)
        return kin_fail(world, KIN_ERR_FIELD, "%s.%s cannot be a label, since it is not a string", desc->name,
                        field->name);
    schema->info.label = field->name;
    schema->label_index = (uint32_t)(field - schema->info.record.fields);
    return KIN_OK;
}

static kin_status check_link_name(kin_world *world, const char *tag, const char *name) {
    if (!name || !*name || strlen(name) > KIN_MAX_NAME_LENGTH)
        return kin_fail(world, KIN_ERR_ARGUMENT, "%s: a link type that it hides through has no valid name", tag);
    const kin_typedef *link = kin_typedef_of(world, kin_type_find(world, name));
    if (link ? kin_is_link(link) : strcmp(name, tag) != 0) return KIN_OK;
    return kin_fail(world, KIN_ERR_TYPE, "%s cannot hide through %s, which is not a link type", tag, name);
}

static kin_status copy_links(kin_world *world, kin_type_info *info, const kin_type_desc *desc) {
    const uint32_t count = desc->hides_through_count;
    if (count > KIN_MAX_HIDING_LINKS)
        return kin_fail(world, KIN_ERR_LIMIT, "%s: a tag hides through at most %d link types", desc->name,
                        KIN_MAX_HIDING_LINKS);
    if (!desc->hides_through)
        return kin_fail(world, KIN_ERR_ARGUMENT, "%s: the link types that it hides through are missing", desc->name);
    const char **names = kin_alloc_zeroed(world, count * sizeof *names);
    if (!names) return KIN_ERR_NOMEM;
    info->hides_through = names;
    info->hides_through_count = count;
    for (uint32_t i = 0; i < count; i++) {
        kin_status status = check_link_name(world, desc->name, desc->hides_through[i]);
        if (status != KIN_OK) return status;
        names[i] = kin_string_copy(world, desc->hides_through[i]);
        if (!names[i]) return KIN_ERR_NOMEM;
    }
    return KIN_OK;
}

kin_status kin_visibility_options_copy(kin_world *world, kin_schema *schema, const kin_type_desc *desc) {
    schema->info.hides = desc->hides || desc->hides_through_count;
    if (schema->info.hides && desc->kind != KIN_TAG)
        return kin_fail(world, KIN_ERR_ARGUMENT, "%s: only a tag hides", desc->name);
    if (desc->label) return find_label(world, schema, desc);
    return desc->hides_through_count ? copy_links(world, &schema->info, desc) : KIN_OK;
}

void kin_visibility_options_free(kin_world *world, kin_type_info *info) {
    for (uint32_t i = 0; i < info->hides_through_count; i++)
        kin_string_free(world, info->hides_through[i]);
    kin_free(world, (const void *)info->hides_through, info->hides_through_count * sizeof *info->hides_through);
}

static bool insert_by_id(kin_world *world, kin_type_array *types, kin_typedef *type) {
    size_t at = types->count;
    while (at > 0 && types->items[at - 1]->id > type->id)
        at--;
    if (at > 0 && types->items[at - 1] == type) return true;
    if (!KIN_RESERVE(world, *types, 1)) return false;
    for (size_t i = types->count++; i > at; i--)
        types->items[i] = types->items[i - 1];
    types->items[at] = type;
    return true;
}

bool kin_visibility_options_index(kin_world *world, kin_typedef *type, const kin_schema *schema) {
    if (schema->info.label) return insert_by_id(world, &world->types.labelled, type);
    return !schema->info.hides || insert_by_id(world, &world->types.hiding, type);
}

/* Returns whether each of the `count` names is among the `other_count` others. */
static bool is_subset(const char *const *names, uint32_t count, const char *const *others, uint32_t other_count) {
    for (uint32_t i = 0; i < count; i++) {
        uint32_t at = 0;
        while (at < other_count && strcmp(names[i], others[at]) != 0)
            at++;
        if (at == other_count) return false;
    }
    return true;
}

bool kin_visibility_options_repeat_hides(const kin_type_info *info, const kin_type_desc *desc) {
    if (!desc->hides && !desc->hides_through_count) return true;
    return info->hides &&
           is_subset(desc->hides_through, desc->hides_through_count, info->hides_through, info->hides_through_count) &&
           is_subset(info->hides_through, info->hides_through_count, desc->hides_through, desc->hides_through_count);
}
