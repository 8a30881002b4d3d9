/* Checking that a script's declaration only repeats one that C has made. */
#include "declarations/host_types.h"
#include "kin/unstable/text.h"
#include "types/record_values.h"
#include "types/visibility_options.h"
#include "world/world_state.h"

#include <string.h>

static bool is_same_name(const char *given, const char *declared) {
    return !given || (declared && strcmp(given, declared) == 0);
}

static bool is_same_default(const kin_field_info *field, const void *given, const void *declared) {
    if (field->scalar != KIN_STRING) return memcmp(given, declared, field->size) == 0;
    return kin_texts_equal(*(const kin_text *)given, *(const kin_text *)declared);
}

static bool has_same_defaults(const kin_record_info *info, const kin_field_desc *fields, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const kin_field_info *field = kin_record_find(info, fields[i].name);
        const char *declared = (const char *)info->defaults + field->offset;
        if (fields[i].default_value && !is_same_default(field, fields[i].default_value, declared)) return false;
    }
    return true;
}

static bool has_same_rules(const kin_world *world, const kin_type_info *info, const kin_link_rules *given) {
    const kin_link_rules *declared = &info->rules;
    const kin_type_info *inverse = kin_type_describe(world, info->inverse);
    return is_same_name(given->inverse, inverse ? inverse->name : declared->inverse) &&
           (!given->on_target_destroyed || given->on_target_destroyed == declared->on_target_destroyed) &&
           (!given->clone || given->clone == declared->clone) && given->owns <= declared->owns &&
           given->acyclic <= declared->acyclic && given->ordered <= declared->ordered &&
           given->no_replace <= declared->no_replace && (!given->max || given->max == declared->max);
}

/* Describes how the declaration differs, or returns NULL. An option that it leaves out does not count. */
static const char *find_difference(const kin_world *world, const kin_type_info *info, const kin_type_desc *desc) {
    const kin_hooks *hooks = &desc->hooks;
    if (desc->kind != KIN_OBJECT && !kin_record_has_fields(&info->record, desc->fields, desc->field_count))
        return "other fields";
    if (hooks->on_add || hooks->on_delete || hooks->copy_to || hooks->on_load || hooks->on_unload ||
        hooks->before_destroy || hooks->can_add)
        return "hooks; use world:observe";
    if (desc->default_object || !has_same_defaults(&info->record, desc->fields, desc->field_count))
        return "other defaults";
    if (desc->prefab) return "the values of a prefab";
    if (!has_same_rules(world, info, &desc->rules)) return "other link rules";
    if (!is_same_name(desc->label, info->label)) return "another label";
    if (!kin_visibility_options_repeat_hides(info, desc)) return "another `hides`";
    bool same_options = !desc->migrate && is_same_name(desc->guid, info->guid) &&
                        (!desc->version || desc->version == info->version) && desc->transient <= info->transient;
    return same_options ? NULL : "other options for saving";
}

kin_status kin_types_check_repeats_host(kin_world *world, const kin_typedef *type, const kin_type_desc *desc) {
    const char *difference = find_difference(world, &type->schema->info, desc);
    if (!difference) return KIN_OK;
    return kin_fail(world, KIN_ERR_TYPE, "%s is declared in C, so a script cannot give it %s", desc->name, difference);
}
