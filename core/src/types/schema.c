/* Checking one description of a type, and laying out its blocks. */
#include "kin/unstable/link_records.h"
#include "types/recipe.h"
#include "types/type_registry.h"
#include "types/visibility_options.h"
#include "world/world_state.h"

#include <string.h>

static bool is_name(const char *name) {
    return name && *name && strlen(name) <= KIN_MAX_NAME_LENGTH;
}

static kin_status refuse(kin_world *world, const kin_type_desc *desc, const char *why) {
    return kin_fail(world, KIN_ERR_ARGUMENT, "%s: %s", desc->name, why);
}

static kin_status check_rules(kin_world *world, const kin_type_desc *desc) {
    const kin_link_rules *rules = &desc->rules;
    if (!kin_kind_has(desc->kind, KIN_HAS_TARGETS)) {
        bool any = rules->inverse || rules->on_target_destroyed || rules->clone || rules->owns || rules->acyclic ||
                   rules->ordered || rules->no_replace || rules->max || desc->hooks.can_add;
        return any ? refuse(world, desc, "only link types have link rules") : KIN_OK;
    }
    if (rules->inverse && !is_name(rules->inverse)) return refuse(world, desc, "its inverse is not a valid name");
    if ((unsigned)rules->on_target_destroyed > KIN_TARGET_DESTROY) {
        return refuse(world, desc, "there is no such rule for on_target_destroyed");
    }
    if ((unsigned)rules->clone > KIN_CLONE_DEEP) return refuse(world, desc, "there is no such rule for clone");
    if (rules->ordered && desc->kind != KIN_LINKS) return refuse(world, desc, "only a list of links can be ordered");
    if (rules->max && desc->kind != KIN_LINKS) return refuse(world, desc, "max is for lists of links only");
    if (rules->no_replace && desc->kind != KIN_LINK)
        return refuse(world, desc, "replace = false is for single links only");
    if (rules->on_target_destroyed == KIN_TARGET_DESTROY && desc->kind != KIN_LINK) {
        return refuse(world, desc, "on_target_destroyed = \"destroy\" is for single links only");
    }
    return KIN_OK;
}

static kin_status check(kin_world *world, const kin_type_desc *desc) {
    if (!desc || !is_name(desc->name)) {
        return kin_fail(world, KIN_ERR_ARGUMENT, "a type needs a name of 1 to %d bytes", KIN_MAX_NAME_LENGTH);
    }
    if ((unsigned)desc->kind >= KIN_KIND_COUNT) return refuse(world, desc, "there is no such kind of type");
    if (desc->guid && !is_name(desc->guid)) {
        return kin_fail(world, KIN_ERR_ARGUMENT, "%s: a guid has 1 to %d bytes", desc->name, KIN_MAX_NAME_LENGTH);
    }
    if (desc->field_count && !kin_kind_has(desc->kind, KIN_HAS_FIELDS | KIN_HAS_TARGETS)) {
        return refuse(world, desc, "only components, buffers and link types have fields");
    }
    if (!desc->field_count && desc->kind == KIN_BUFFER) return refuse(world, desc, "a buffer needs at least one field");
    if (desc->field_count && !desc->fields) return refuse(world, desc, "its fields are missing");
    if (desc->default_object && desc->kind != KIN_OBJECT) {
        return refuse(world, desc, "only an object type has a default object");
    }
    return check_rules(world, desc);
}

static bool copy_name(kin_world *world, const char **copy, const char *name) {
    *copy = name ? kin_string_copy(world, name) : NULL;
    return *copy || !name;
}

static kin_status describe(kin_world *world, kin_type_info *info, const kin_type_desc *desc) {
    *info = (kin_type_info){
        .kind = desc->kind, .rules = desc->rules, .version = desc->version, .transient = desc->transient};
    if (!copy_name(world, &info->rules.inverse, desc->rules.inverse) || !copy_name(world, &info->name, desc->name) ||
        !copy_name(world, &info->guid, desc->guid)) {
        return KIN_ERR_NOMEM;
    }
    kin_field_desc value = {.name = "value", .scalar = KIN_ANY, .default_value = &desc->default_object};
    kin_record_info record = {0};
    kin_status status = desc->kind == KIN_OBJECT
                            ? kin_record_info_init(world, &record, desc->name, &value, 1)
                            : kin_record_info_init(world, &record, desc->name, desc->fields, desc->field_count);
    if (status == KIN_OK) info->record = record;
    return status;
}

static size_t cell_size(const kin_type_info *info) {
    switch (info->kind) {
    case KIN_LINK: return sizeof(kin_entity);
    case KIN_LINKS:
    case KIN_BUFFER: return sizeof(void *);
    default: return 0;
    }
}

static kin_status lay_out(kin_world *world, kin_schema *schema) {
    const kin_record_info *record = &schema->info.record;
    schema->block_size = KIN_BLOCK_HEADER + KIN_CHUNK_SLOTS * cell_size(&schema->info);
    if (record->field_count == 0) return KIN_OK;
    schema->columns = kin_alloc_zeroed(world, record->field_count * sizeof *schema->columns);
    if (!schema->columns) return KIN_ERR_NOMEM;
    schema->pool_block_size = sizeof(kin_link_block);
    size_t *end = kin_kind_has(schema->info.kind, KIN_HAS_TARGETS) ? &schema->pool_block_size : &schema->block_size;
    for (uint32_t i = 0; i < record->field_count && schema->info.kind != KIN_BUFFER; i++) {
        schema->columns[i] = (uint32_t)*end;
        *end += (size_t)KIN_CHUNK_SLOTS * record->fields[i].size;
    }
    return KIN_OK;
}

kin_status kin_schema_new(kin_world *world, const kin_type_desc *desc, kin_schema **schema) {
    kin_status status = check(world, desc);
    if (status != KIN_OK) return status;
    kin_schema *made = kin_alloc_zeroed(world, sizeof *made);
    if (!made) return KIN_ERR_NOMEM;
    status = describe(world, &made->info, desc);
    if (status == KIN_OK) status = kin_visibility_options_copy(world, made, desc);
    if (status == KIN_OK) status = lay_out(world, made);
    if (status != KIN_OK) {
        kin_schema_free(world, made);
        return status;
    }
    made->hooks = desc->hooks;
    made->migrate = desc->migrate;
    made->keeps_lost_values = desc->keep_lost_values;
    made->identity = kin_hash_string(desc->guid ? desc->guid : desc->name);
    bool owns_values = kin_record_owns_values(&made->info.record);
    made->pool_owns_values = owns_values && kin_kind_has(desc->kind, KIN_HAS_TARGETS);
    made->owns_values = owns_values && !made->pool_owns_values;
    made->owns_memory = made->owns_values || kin_kind_has(desc->kind, KIN_HAS_LIST);
    made->is_plain = !made->owns_memory && !kin_kind_has(desc->kind, KIN_HAS_TARGETS);
    *schema = made;
    return KIN_OK;
}

void kin_schema_free(kin_world *world, kin_schema *schema) {
    if (!schema) return;
    kin_type_info *info = &schema->info;
    kin_free(world, schema->columns, info->record.field_count * sizeof *schema->columns);
    kin_recipe_free(world, schema->prefab);
    kin_record_info_free(world, &info->record);
    kin_visibility_options_free(world, info);
    kin_string_free(world, info->name);
    kin_string_free(world, info->guid);
    kin_string_free(world, info->rules.inverse);
    kin_free(world, schema, sizeof *schema);
}

static const char *name_at(const char *const *names, size_t count, unsigned index) {
    return index < count ? names[index] : NULL;
}

const char *kin_scalar_name(kin_scalar scalar) {
    static const char *const names[] = {"f32", "f64", "i8",   "i16",    "i32",    "i64", "u8",
                                        "u16", "u32", "bool", "entity", "string", "any"};
    return name_at(names, sizeof names / sizeof *names, scalar);
}

const char *kin_kind_name(kin_kind kind) {
    static const char *const names[] = {"component", "tag", "object", "buffer", "link", "links"};
    return name_at(names, sizeof names / sizeof *names, kind);
}

const char *kin_reason_name(kin_reason reason) {
    static const char *const names[] = {"removed", "replaced", "destroyed", "target_destroyed", "closed"};
    return name_at(names, sizeof names / sizeof *names, reason);
}
