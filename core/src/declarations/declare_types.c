/* Declaring types, in transactions that can be undone. A declaration outside a transaction gets one of its own. */
#include "declarations/host_types.h"
#include "declarations/link_rules.h"
#include "declarations/migrate.h"
#include "declarations/prefabs.h"
#include "kin/unstable/declaring.h"
#include "kin/unstable/give_warning.h"
#include "kin/unstable/scripted.h"
#include "operations/operation.h"
#include "storage/ageing.h"
#include "storage/kept.h"
#include "storage/reach.h"
#include "types/type_registry.h"
#include "world/world_state.h"

#include <string.h>

typedef struct declaration {
    const kin_type_desc *desc;
    bool scripted;
} declaration;

static bool in_callback(const kin_world *world) {
    return world->operation_depth > 0 || world->layout.hook_depth > 0;
}

/* Checks that existing types may be changed now. */
static kin_status check_may_redeclare(kin_world *world) {
    if (in_callback(world)) return kin_fail(world, KIN_ERR_BUSY, "only new types can be declared inside a hook");
    return world->layout.frozen ? KIN_ERR_FROZEN : KIN_OK;
}

static kin_status open_transaction(kin_world *world) {
    if (world->layout.guard & KIN_GUARD_SEALED) return kin_refuse(world, KIN_ERR_SEALED);
    kin_await(world, 0, KIN_WRITE);
    world->layout.guard |= KIN_GUARD_SEALED;
    ++*world->layout.epoch;
    world->types.declaring = true;
    return KIN_OK;
}

static void close_transaction(kin_world *world) {
    world->layout.guard &= ~(uint32_t)KIN_GUARD_SEALED;
    world->types.declaring = false;
}

static void undo(kin_world *world) {
    kin_types *types = &world->types;
    types->on_commit = NULL;
    kin_warnings_end_transaction(world, true);
    while (types->replaced.count) {
        kin_replaced *change = &types->replaced.items[--types->replaced.count];
        if (change->schema) {
            kin_replaced_swap(world, change);
            kin_replaced_free(world, change);
        } else {
            kin_types_withdraw(world, change->type);
        }
    }
}

static void make_permanent(kin_world *world) {
    kin_types *types = &world->types;
    void (*on_commit)(void *context) = types->on_commit;
    types->on_commit = NULL;
    while (types->replaced.count)
        kin_replaced_free(world, &types->replaced.items[--types->replaced.count]);
    if (on_commit) on_commit(types->on_commit_context);
}

/* Returns the link type that is waiting for an inverse of this name, or NULL. */
static const kin_typedef *waiting_for(const kin_types *types, const char *name) {
    kin_types_search search = kin_types_search_for(&types->by_inverse, name);
    return kin_types_next_waiting(&search, name);
}

static kin_status commit(kin_world *world) {
    kin_status status = kin_prefabs_check(world);
    close_transaction(world);
    kin_operation operation;
    kin_operation_open(world, &operation);
    kin_following following = {0};
    if (status == KIN_OK) status = kin_following_begin(world, &following);
    if (status == KIN_OK) status = kin_rules_apply(world);
    kin_following_end(world, &following, status == KIN_OK);
    if (status == KIN_OK) {
        make_permanent(world);
        kin_warnings_end_transaction(world, false);
    } else {
        undo(world);
    }
    return kin_operation_end(world, &operation, status);
}

kin_status kin_declare_begin(kin_world *world) {
    if (world->types.declaring) return kin_fail(world, KIN_ERR_BUSY, "types are being declared already");
    if (in_callback(world)) return kin_refuse(world, KIN_ERR_BUSY);
    /* Unused memory cannot be reclaimed while a transaction is open, so a world with a memory limit frees it now. */
    if (world->memory.limit) kin_world_trim(world);
    return world->layout.frozen ? KIN_ERR_FROZEN : open_transaction(world);
}

kin_status kin_declare_commit(kin_world *world) {
    if (!world->types.declaring) return kin_fail(world, KIN_ERR_ARGUMENT, "no transaction of declarations is open");
    if (world->types.migrating) return kin_refuse(world, KIN_ERR_BUSY);
    return world->layout.frozen ? KIN_ERR_FROZEN : commit(world);
}

void kin_declare_abort(kin_world *world) {
    if (!world->types.declaring || world->types.migrating) return;
    undo(world);
    close_transaction(world);
}

void kin_declare_on_commit(kin_world *world, void (*on_commit)(void *context), void *context) {
    world->types.on_commit = on_commit;
    world->types.on_commit_context = context;
}

static kin_status check_guid(kin_world *world, const kin_typedef *self, const kin_schema *schema) {
    const char *guid = schema->info.guid;
    if (!guid) return KIN_OK;
    kin_types_search search = kin_types_search_for(&world->types.by_guid, guid);
    for (const kin_typedef *other; (other = kin_types_search_next(&search)) != NULL;) {
        if (other->withdrawn || other == self) continue;
        if (!other->schema->info.guid || strcmp(other->schema->info.guid, guid) != 0) continue;
        return kin_fail(world, KIN_ERR_ARGUMENT, "%s: the guid '%s' belongs to %s", schema->info.name, guid,
                        kin_name_of(other));
    }
    return KIN_OK;
}

/* Copies the fields of `desc` into `fields` in the order of `old`. Returns false unless both have the same fields. */
static bool in_old_order(const kin_record_info *old, const kin_type_desc *desc, kin_field_desc *fields) {
    memset(fields, 0, old->field_count * sizeof *fields);
    for (uint32_t i = 0; i < old->field_count; i++) {
        const kin_field_desc *field = &desc->fields[i];
        const kin_field_info *same = field->name ? kin_record_find(old, field->name) : NULL;
        if (!same || !kin_field_has_type(same, field)) return false;
        if (fields[same - old->fields].name) return false;
        fields[same - old->fields] = *field;
    }
    return true;
}

/*
 * Makes the schema of a redeclaration. If C declared the old schema with the same fields, they keep their old order,
 * which C's structs rely on. If a script declared it, the order in `desc` is used.
 */
static kin_status successor_schema(kin_world *world, const kin_typedef *type, declaration made, kin_schema **schema) {
    const kin_type_desc *desc = made.desc;
    const kin_record_info *old = &type->schema->info.record;
    if (type->schema->scripted || !desc->fields || desc->field_count < 2 || desc->field_count != old->field_count) {
        return kin_schema_new(world, desc, schema);
    }
    size_t size = old->field_count * sizeof(kin_field_desc);
    kin_field_desc *fields = kin_scratch_resize(world, NULL, 0, size);
    if (!fields) return KIN_ERR_NOMEM;
    kin_type_desc ordered = *desc;
    if (in_old_order(old, desc, fields)) ordered.fields = fields;
    kin_status status = kin_schema_new(world, &ordered, schema);
    kin_scratch_resize(world, fields, size, 0);
    return status;
}

static kin_status declare_again(kin_world *world, kin_typedef *type, declaration made) {
    const kin_type_desc *desc = made.desc;
    if ((uint32_t)desc->kind != type->store.kind) {
        return kin_fail(world, KIN_ERR_TYPE, "%s was declared as a type of the kind '%s', which cannot change",
                        desc->name, kin_kind_name((kin_kind)type->store.kind));
    }
    if (made.scripted && !type->schema->scripted) return kin_types_check_repeats_host(world, type, desc);
    kin_replaced change = {.type = type};
    kin_status status = check_may_redeclare(world);
    if (status == KIN_OK) status = successor_schema(world, type, made, &change.schema);
    if (status == KIN_OK) status = kin_prefab_attach(world, change.schema, desc);
    if (status == KIN_OK) status = check_guid(world, type, change.schema);
    if (status == KIN_OK) status = kin_types_issue_fields(world, type, change.schema);
    if (status == KIN_OK) status = kin_types_index(world, type, change.schema);
    if (status == KIN_OK) status = kin_reach_reserve_tag(world, type, change.schema);
    if (status == KIN_OK) status = kin_migrate_blocks(world, &change);
    if (status != KIN_OK) {
        kin_replaced_free(world, &change);
        return status;
    }
    change.schema->scripted = made.scripted;
    kin_kept_warn(world, &change);
    kin_replaced_swap(world, &change);
    world->types.replaced.items[world->types.replaced.count++] = change;
    return KIN_OK;
}

/* Giving an inverse to a type that is in use changes its links, so it has the restrictions of a redeclaration. */
static kin_status check_inverse(kin_world *world, const kin_schema *schema) {
    const kin_typedef *inverse = waiting_for(&world->types, schema->info.name);
    if (!inverse) inverse = kin_typedef_of(world, kin_type_find(world, schema->info.rules.inverse));
    if (!inverse || inverse->store.population == 0) return KIN_OK;
    if (!in_callback(world)) return check_may_redeclare(world);
    return kin_fail(world, KIN_ERR_BUSY, "%s is in use, so it cannot be given an inverse inside a hook",
                    kin_name_of(inverse));
}

/* Declares a new type. `*type` is a withdrawn type to reuse, or NULL. */
static kin_status declare_new(kin_world *world, kin_typedef **type, declaration made) {
    kin_schema *schema = NULL;
    kin_status status = kin_schema_new(world, made.desc, &schema);
    if (status == KIN_OK) status = kin_prefab_attach(world, schema, made.desc);
    if (status == KIN_OK) status = check_guid(world, NULL, schema);
    if (status == KIN_OK) status = check_inverse(world, schema);
    if (status == KIN_OK && !*type) status = kin_types_append(world, schema, type);
    if (status != KIN_OK) {
        kin_schema_free(world, schema);
        return status;
    }
    if ((*type)->schema != schema) kin_schema_free(world, (*type)->schema);
    (*type)->schema = schema;
    schema->scripted = made.scripted;
    status = kin_types_issue_fields(world, *type, schema);
    if (status == KIN_OK) status = kin_types_index(world, *type, schema);
    if (status == KIN_OK) status = kin_reach_reserve_tag(world, *type, schema);
    if (status != KIN_OK) return status;
    kin_types_install(world, *type, schema);
    world->types.replaced.items[world->types.replaced.count++] = (kin_replaced){.type = *type};
    return KIN_OK;
}

static kin_status declare_in_transaction(kin_world *world, declaration made, kin_type *id) {
    const kin_type_desc *desc = made.desc;
    if (!KIN_RESERVE(world, world->types.replaced, 1)) return KIN_ERR_NOMEM;
    kin_typedef *type = desc && desc->name ? kin_types_lookup(world, desc->name, desc->kind) : NULL;
    kin_status status = type && !type->withdrawn ? declare_again(world, type, made) : declare_new(world, &type, made);
    if (status == KIN_OK) *id = type->id;
    return status;
}

static kin_status declare_alone(kin_world *world, declaration made, kin_type *id) {
    kin_status status = open_transaction(world);
    if (status != KIN_OK) return status;
    status = declare_in_transaction(world, made, id);
    if (status == KIN_OK) return commit(world);
    kin_declare_abort(world);
    return status;
}

static kin_status try_to_declare(kin_world *world, declaration made, kin_type *id) {
    return world->types.declaring ? declare_in_transaction(world, made, id) : declare_alone(world, made, id);
}

static kin_status declare(kin_world *world, declaration made, kin_type *type) {
    if (type) *type = 0;
    if (kin_check_not_migrating(world) != KIN_OK) return KIN_ERR_BUSY;
    kin_type id = 0;
    kin_status status = try_to_declare(world, made, &id);
    if (status == KIN_ERR_NOMEM && kin_storage_reclaim(world)) status = try_to_declare(world, made, &id);
    if (type && (status == KIN_OK || status == KIN_ERR_HOOK)) *type = id;
    return status;
}

kin_status kin_declare(kin_world *world, const kin_type_desc *desc, kin_type *type) {
    return declare(world, (declaration){desc, false}, type);
}

kin_status kin_scripted_declare(kin_world *world, const kin_type_desc *desc, kin_type *type) {
    return declare(world, (declaration){desc, true}, type);
}
