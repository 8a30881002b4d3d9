/* A world's types and field handles, and finding them by id or name. */
#include "types/type_registry.h"
#include "types/enums.h"
#include "types/visibility_options.h"
#include "world/world_state.h"

#include <stdlib.h>
#include <string.h>

static kin_typedef *typedef_at(const kin_world *world, kin_type type) {
    return (kin_typedef *)world->layout.stores[type];
}

static bool reserve_store(kin_world *world) {
    size_t needed = (size_t)world->layout.type_count + 2;
    return needed <= world->types.store_capacity ||
           kin_array_grow(world, (void *)&world->layout.stores, &world->types.store_capacity, needed,
                          sizeof(kin_store *), false);
}

static bool reserve_column(kin_world *world) {
    size_t needed = (size_t)world->layout.column_count + 2;
    return needed <= world->types.column_capacity ||
           kin_array_grow(world, (void *)&world->layout.columns, &world->types.column_capacity, needed,
                          sizeof(kin_column), false);
}

kin_status kin_types_init(kin_world *world) {
    if (!reserve_store(world) || !reserve_column(world)) return KIN_ERR_NOMEM;
    world->layout.stores[0] = NULL;
    world->layout.columns[0] = (kin_column){0};
    return KIN_OK;
}

/*
 * Types that are indexed under the same hash take consecutive keys in the map, skipping 0, which a map cannot hold. No
 * key is ever erased, so a search can stop at the first key that is absent.
 */
static uint64_t next_key(uint64_t key) {
    return key == UINT64_MAX ? 1 : key + 1;
}

kin_types_search kin_types_search_for(const kin_map *map, const char *name) {
    return (kin_types_search){map, next_key(kin_hash_string(name))};
}

kin_typedef *kin_types_search_next(kin_types_search *search) {
    const kin_map_entry *entry = kin_map_find(search->map, search->key);
    if (!entry) return NULL;
    search->key = next_key(search->key);
    return entry->pointer;
}

/* Adds the type to `map` under `name`, unless `name` is NULL. Returns false if there is no memory. */
static bool index_under(kin_world *world, kin_map *map, const char *name, kin_typedef *type) {
    if (!name) return true;
    kin_types_search search = kin_types_search_for(map, name);
    for (const kin_typedef *indexed; (indexed = kin_types_search_next(&search)) != NULL;)
        if (indexed == type) return true;
    kin_map_entry *entry = kin_map_put(world, map, search.key);
    if (entry) entry->pointer = type;
    return entry != NULL;
}

kin_status kin_types_index(kin_world *world, kin_typedef *type, const kin_schema *schema) {
    bool indexed = kin_visibility_options_index(world, type, schema) &&
                   index_under(world, &world->types.by_guid, schema->info.guid, type) &&
                   index_under(world, &world->types.by_inverse, schema->info.rules.inverse, type);
    return indexed ? KIN_OK : KIN_ERR_NOMEM;
}

kin_typedef *kin_types_next_waiting(kin_types_search *search, const char *name) {
    for (kin_typedef *type; (type = kin_types_search_next(search)) != NULL;) {
        const char *inverse = type->schema->info.rules.inverse;
        if (type->rules.waiting && inverse && strcmp(inverse, name) == 0) return type;
    }
    return NULL;
}

kin_typedef *kin_types_lookup(const kin_world *world, const char *name, kin_kind withdrawn_kind) {
    kin_typedef *withdrawn = NULL;
    kin_types_search search = kin_types_search_for(&world->types.by_name, name);
    for (kin_typedef *type; (type = kin_types_search_next(&search)) != NULL;) {
        if (strcmp(kin_name_of(type), name) != 0) continue;
        if (!type->withdrawn) return type;
        if (type->store.kind == (uint32_t)withdrawn_kind) withdrawn = type;
    }
    return withdrawn;
}

kin_status kin_types_append(kin_world *world, kin_schema *schema, kin_typedef **type) {
    kin_types *types = &world->types;
    if (world->layout.type_count == KIN_MAX_TYPES) {
        return kin_fail(world, KIN_ERR_LIMIT, "a world has at most %d types", KIN_MAX_TYPES);
    }
    bool is_link = kin_kind_has(schema->info.kind, KIN_HAS_TARGETS);
    if (!reserve_store(world) || (is_link && !KIN_RESERVE(world, types->links, 1))) return KIN_ERR_NOMEM;
    kin_typedef *made = kin_alloc_zeroed(world, sizeof *made);
    if (!made) return KIN_ERR_NOMEM;
    if (!index_under(world, &types->by_name, schema->info.name, made)) {
        kin_free(world, made, sizeof *made);
        return KIN_ERR_NOMEM;
    }
    made->store.kind = schema->info.kind;
    made->id = ++world->layout.type_count;
    made->withdrawn = true;
    made->schema = schema;
    world->layout.stores[made->id] = &made->store;
    if (is_link) types->links.items[types->links.count++] = made;
    *type = made;
    return KIN_OK;
}

static kin_field issued_handle(const kin_world *world, const kin_typedef *type, const kin_field_info *field) {
    for (size_t i = 0; i < type->fields.count; i++) {
        const kin_column *column = &world->layout.columns[type->fields.items[i]];
        if (column->scalar == field->scalar && column->length == field->length &&
            column->enumeration == field->enumeration && strcmp(type->field_names.items[i], field->name) == 0) {
            return type->fields.items[i];
        }
    }
    return 0;
}

static kin_field new_handle(kin_world *world, kin_typedef *type, const kin_field_info *field) {
    if (!reserve_column(world) || !KIN_RESERVE(world, type->fields, 1) || !KIN_RESERVE(world, type->field_names, 1)) {
        return 0;
    }
    char *name = kin_string_copy(world, field->name);
    if (!name) return 0;
    kin_field handle = ++world->layout.column_count;
    world->layout.columns[handle] = (kin_column){.store = &type->store,
                                                 .type = type->id,
                                                 .size = field->size,
                                                 .length = field->length,
                                                 .scalar = (uint8_t)field->scalar,
                                                 .enumeration = field->enumeration};
    type->fields.items[type->fields.count++] = handle;
    type->field_names.items[type->field_names.count++] = name;
    return handle;
}

const char *kin_types_field_name(const kin_world *world, kin_field field) {
    const kin_typedef *type = typedef_at(world, world->layout.columns[field].type);
    size_t at = 0;
    while (type->fields.items[at] != field)
        at++;
    return type->field_names.items[at];
}

kin_status kin_types_issue_fields(kin_world *world, kin_typedef *type, kin_schema *schema) {
    for (uint32_t i = 0; i < schema->info.record.field_count; i++) {
        kin_field_info *field = (kin_field_info *)&schema->info.record.fields[i];
        field->handle = issued_handle(world, type, field);
        if (!field->handle) field->handle = new_handle(world, type, field);
        if (!field->handle) return KIN_ERR_NOMEM;
    }
    return KIN_OK;
}

/* The columns of a link type follow its pool, which changes only at the commit (declarations/link_pools.c). */
static void retire_fields(kin_world *world, kin_typedef *type) {
    for (size_t i = 0; i < type->fields.count && !kin_is_link(type); i++)
        world->layout.columns[type->fields.items[i]].live = KIN_COLUMN_GONE;
    type->store.revision++;
    if (type->reach || kin_is_link(type)) world->types.reach_state = KIN_REACH_STALE;
    ++*world->layout.epoch;
}

void kin_types_install(kin_world *world, kin_typedef *type, kin_schema *schema) {
    retire_fields(world, type);
    for (uint32_t i = 0; i < schema->info.record.field_count && !kin_is_link(type); i++) {
        kin_column *column = &world->layout.columns[schema->info.record.fields[i].handle];
        column->column = schema->columns[i];
        column->index = (uint16_t)i;
        column->live = schema->info.kind == KIN_BUFFER ? KIN_COLUMN_BUFFERED : KIN_COLUMN_STORED;
    }
    schema->info.inverse = type->rules.inverse ? type->rules.inverse->id : 0;
    type->schema = schema;
    type->withdrawn = false;
    kin_hooks_refresh(world, type);
}

void kin_types_withdraw(kin_world *world, kin_typedef *type) {
    retire_fields(world, type);
    type->withdrawn = true;
    kin_observers_drop(world, type);
}

static void typedef_free(kin_world *world, kin_typedef *type) {
    for (size_t i = 0; i < type->field_names.count; i++)
        kin_string_free(world, type->field_names.items[i]);
    KIN_RELEASE(world, type->field_names);
    KIN_RELEASE(world, type->fields);
    KIN_RELEASE(world, type->observers);
    kin_bitset_free(world, &type->occupied);
    kin_free(world, (void *)type->store.blocks, type->store.block_count * sizeof(kin_block *));
    kin_schema_free(world, type->schema);
    kin_free(world, type, sizeof *type);
}

void kin_types_free(kin_world *world) {
    kin_types *types = &world->types;
    for (; world->layout.type_count > 0; world->layout.type_count--)
        typedef_free(world, typedef_at(world, world->layout.type_count));
    world->layout.column_count = 0;
    kin_array_release(world, (void *)&world->layout.stores, &types->store_capacity, sizeof(kin_store *), false);
    kin_array_release(world, (void *)&world->layout.columns, &types->column_capacity, sizeof(kin_column), false);
    kin_map_free(world, &types->by_name);
    kin_map_free(world, &types->by_guid);
    kin_map_free(world, &types->by_inverse);
    kin_enums_free(world);
    KIN_RELEASE(world, types->links);
    KIN_RELEASE(world, types->watchers);
    KIN_RELEASE(world, types->labelled);
    KIN_RELEASE(world, types->hiding);
    KIN_RELEASE(world, types->replaced);
}

static int compare_ids(const void *a, const void *b) {
    return (int)(*(kin_typedef *const *)a)->id - (int)(*(kin_typedef *const *)b)->id;
}

void kin_types_sort_distinct(kin_type_array *types) {
    if (types->count < 2) return;
    qsort((void *)types->items, types->count, sizeof(void *), compare_ids);
    size_t kept = 1;
    for (size_t i = 1; i < types->count; i++)
        if (types->items[i] != types->items[kept - 1]) types->items[kept++] = types->items[i];
    types->count = kept;
}

kin_type kin_type_find(const kin_world *world, const char *name) {
    const kin_typedef *type = name ? kin_types_lookup(world, name, KIN_COMPONENT) : NULL;
    return type && !type->withdrawn ? type->id : 0;
}

kin_field kin_field_find(const kin_world *world, kin_type type, const char *name) {
    const kin_type_info *info = kin_type_describe(world, type);
    if (!info || !name || kin_kind_has(info->kind, KIN_HAS_TARGETS)) return 0;
    const kin_field_info *field = kin_record_find(&info->record, name);
    return field ? field->handle : 0;
}

uint32_t kin_type_count(const kin_world *world) {
    return world->layout.type_count;
}

const kin_type_info *kin_type_describe(const kin_world *world, kin_type type) {
    const kin_typedef *found = kin_typedef_of(world, type);
    return found ? &found->schema->info : NULL;
}

const kin_field_info *kin_field_describe(const kin_world *world, kin_field field, kin_type *type) {
    const kin_column *column = kin_field_column(world, field);
    bool is_known = column->live && column->live != KIN_COLUMN_POOLED;
    if (type) *type = is_known ? column->type : 0;
    return is_known ? &typedef_at(world, column->type)->schema->info.record.fields[column->index] : NULL;
}

size_t kin_type_population(const kin_world *world, kin_type type) {
    const kin_typedef *found = kin_typedef_of(world, type);
    return found ? found->store.population : 0;
}

kin_status kin_fail_type(kin_world *world, kin_type type, const char *expected) {
    const kin_typedef *found = kin_typedef_of(world, type);
    if (!found) return kin_fail(world, KIN_ERR_TYPE, "there is no type with the id %u", (unsigned)type);
    return kin_fail(world, KIN_ERR_TYPE, "%s is of the kind \"%s\", but this call takes %s", kin_name_of(found),
                    kin_kind_name(found->store.kind), expected);
}
