/* Declares the transform types and their system, and looks the types up again after they are redeclared. */
#include "kin/system.h"
#include "kin/unstable/scripted.h"
#include "kin/unstable/system_changes.h"
#include "transform/hierarchy.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const kin_local_transform no_transform = KIN_LOCAL_TRANSFORM_IDENTITY;
static const float identity[16] = {[0] = 1, [5] = 1, [10] = 1, [15] = 1};

/* clang-format off */
#define LOCAL_FIELD(name) {#name, KIN_F32, .default_value = &no_transform.name}
static const kin_field_desc local_fields[KIN_LOCAL_FIELDS] = {
    LOCAL_FIELD(x), LOCAL_FIELD(y), LOCAL_FIELD(z),
    LOCAL_FIELD(qx), LOCAL_FIELD(qy), LOCAL_FIELD(qz), LOCAL_FIELD(qw),
    LOCAL_FIELD(scale),
};
/* clang-format on */
static const kin_field_desc matrix_field = {"m", KIN_F32, .length = 16, .default_value = identity};

enum {
    LOCAL,
    POST,
    WORLD,
    PARENT,
    CHILDREN,
    TYPE_COUNT
};

static const kin_type_desc descs[TYPE_COUNT] = {
    [LOCAL] = {.name = "LocalTransform", .fields = local_fields, .field_count = KIN_LOCAL_FIELDS},
    [POST] = {.name = "PostTransformMatrix", .fields = &matrix_field, .field_count = 1},
    [WORLD] = {.name = "LocalToWorld", .fields = &matrix_field, .field_count = 1},
    [PARENT] = {.name = "Parent", .kind = KIN_LINK, .rules = {.inverse = "Children", .acyclic = true}},
    [CHILDREN] = {.name = "Children", .kind = KIN_LINKS, .rules = {.inverse = "Parent"}},
};

/* Looks up a type, which may be absent, and checks that it has the kind and fields that transforms need. */
static kin_status find_type(kin_world *world, const kin_type_desc *desc, kin_type *type, kin_field *fields) {
    *type = kin_type_find(world, desc->name);
    if (!*type) return KIN_OK;
    kin_kind kind = kin_type_describe(world, *type)->kind;
    if (kind != desc->kind) {
        return kin_fail(world, KIN_ERR_TYPE, "transforms need %s to be declared as %s, not as %s", desc->name,
                        kin_kind_name(desc->kind), kin_kind_name(kind));
    }
    for (uint32_t i = 0; i < desc->field_count; i++) {
        const kin_field_desc *wanted = &desc->fields[i];
        fields[i] = kin_field_find(world, *type, wanted->name);
        const kin_field_info *found = kin_field_describe(world, fields[i], NULL);
        if (found && found->scalar == wanted->scalar && found->length == wanted->length) continue;
        return kin_fail(world, KIN_ERR_FIELD, "transforms need %s to have the field %s = \"%s\"", desc->name,
                        wanted->name, wanted->length ? "f32[16]" : "f32");
    }
    return KIN_OK;
}

static kin_status find_types(kin_world *world, kin_type types[TYPE_COUNT], kin_field fields[KIN_TRANSFORM_FIELDS]) {
    kin_field *const fields_of[TYPE_COUNT] = {fields, fields + KIN_POST_FIELD, fields + KIN_WORLD_FIELD};
    kin_status status = KIN_OK;
    for (int i = 0; i < TYPE_COUNT && status == KIN_OK; i++) {
        status = find_type(world, &descs[i], &types[i], fields_of[i]);
    }
    return status;
}

/* The state kept in the world: the handles that were last looked up by name. */
typedef struct handles {
    kin_type types[TYPE_COUNT];
    kin_field fields[KIN_TRANSFORM_FIELDS];
} handles;

static void free_handles(kin_world *world, void *state) {
    kin_free(world, state, sizeof(handles));
}

static bool are_current(const kin_world *world, const handles *known) {
    for (int i = 0; i < KIN_TRANSFORM_FIELDS; i++) {
        if (world->layout.columns[known->fields[i]].live != KIN_COLUMN_STORED) return false;
    }
    return kin_typedef_of(world, known->types[PARENT]) != NULL;
}

static kin_transform_types public_types(const handles *known) {
    const kin_type *types = known->types;
    return (kin_transform_types){types[LOCAL], types[POST], types[WORLD], types[PARENT], types[CHILDREN]};
}

static kin_status fail_not_installed(kin_world *world) {
    kin_fail(world, KIN_ERR_TYPE, "transforms are not installed");
    return KIN_ERR_TYPE;
}

static kin_status refresh(kin_world *world, handles *known) {
    handles found = {0};
    kin_status status = find_types(world, found.types, found.fields);
    if (status != KIN_OK) return status;
    if (!are_current(world, &found)) return fail_not_installed(world);
    *known = found;
    return KIN_OK;
}

kin_status kin_hierarchy_open(kin_world *world, kin_hierarchy *hierarchy) {
    handles *known = world->parts[KIN_PART_TRANSFORMS].state;
    if (!known) return fail_not_installed(world);
    if (!are_current(world, known)) {
        kin_status status = refresh(world, known);
        if (status != KIN_OK) return status;
    }
    const kin_layout *layout = &world->layout;
    if (layout->guard & KIN_GUARD_JOBS) {
        kin_await(world, known->types[LOCAL], KIN_READ);
        kin_await(world, known->types[POST], KIN_READ);
    }
    hierarchy->world = world;
    hierarchy->types = public_types(known);
    for (int i = 0; i < KIN_TRANSFORM_FIELDS; i++) {
        hierarchy->fields[i] = known->fields[i];
        hierarchy->columns[i] = layout->columns[known->fields[i]].column;
    }
    hierarchy->locals = layout->stores[known->types[LOCAL]];
    hierarchy->posts = layout->stores[known->types[POST]];
    hierarchy->worlds = layout->stores[known->types[WORLD]];
    hierarchy->parents = layout->stores[known->types[PARENT]];
    return KIN_OK;
}

kin_status kin_hierarchy_fail_cycle(const kin_hierarchy *hierarchy, kin_entity entity) {
    enum {
        SHOWN = 16,
        STEP_SIZE = 24
    };
    char path[(SHOWN + 1) * STEP_SIZE];
    int length = 0;
    kin_entity at = entity;
    for (int shown = 0; shown < SHOWN && (shown == 0 || at != entity); shown++) {
        length += snprintf(path + length, STEP_SIZE, "%" PRIu64 " -> ", at);
        at = kin_transform_parent(hierarchy, kin_slot(at));
    }
    return kin_fail(hierarchy->world, KIN_ERR_CYCLE, "transforms cannot follow a cycle of Parent: %s%s%" PRIu64, path,
                    at == entity ? "" : "... -> ", entity);
}

static kin_status run_system(void *context, const kin_system_call *call) {
    (void)context;
    return kin_transform_update(call->world);
}

/*
 * Returns whether the type `descs[index]` still has to be declared. Children is not declared if a Parent already exists
 * that does not name Children as its inverse.
 */
static bool is_wanted(const kin_world *world, const kin_type types[TYPE_COUNT], int index) {
    if (types[index]) return false;
    if (index != CHILDREN || !types[PARENT]) return true;
    const char *inverse = kin_type_describe(world, types[PARENT])->rules.inverse;
    return inverse && strcmp(inverse, descs[CHILDREN].name) == 0;
}

typedef kin_status (*declarer)(kin_world *world, const kin_type_desc *desc, kin_type *type);

static kin_status declare_absent(kin_world *world, declarer declare, handles *found) {
    for (int i = 0; i < TYPE_COUNT; i++) {
        kin_status status = is_wanted(world, found->types, i) ? declare(world, &descs[i], &found->types[i]) : KIN_OK;
        if (status != KIN_OK) return status;
    }
    return KIN_OK;
}

static kin_status declare_system(kin_world *world, bool scripted) {
    static const kin_system_desc system = {.name = "local_to_world", .phase = KIN_POST_UPDATE, .update = run_system};
    if (!scripted) return kin_system_declare(world, &system);
    return kin_system_is_native(world, system.name) ? KIN_OK : kin_system_declare_scripted(world, &system);
}

static kin_status install(kin_world *world, bool scripted, kin_transform_types *types) {
    handles found = {0};
    kin_status status = find_types(world, found.types, found.fields);
    if (status != KIN_OK) return status;
    kin_part *part = &world->parts[KIN_PART_TRANSFORMS];
    if (!part->state) *part = (kin_part){.state = kin_alloc_zeroed(world, sizeof found), .free = free_handles};
    if (!part->state) return KIN_ERR_NOMEM;

    /* If no transaction is open, begin one, so that a failure declares nothing. */
    bool owns_transaction = kin_declare_begin(world) == KIN_OK;
    status = declare_absent(world, scripted ? kin_scripted_declare : kin_declare, &found);
    if (status == KIN_OK) status = declare_system(world, scripted);
    if (owns_transaction && status == KIN_OK) {
        status = kin_declare_commit(world);
    } else if (owns_transaction) {
        kin_declare_abort(world);
    }
    if (status == KIN_OK) status = refresh(world, part->state);
    if (status == KIN_OK && types) *types = public_types(part->state);
    return status;
}

kin_status kin_transform_install(kin_world *world, kin_transform_types *types) {
    return install(world, false, types);
}

kin_status kin_scripted_transform_install(kin_world *world, kin_transform_types *types) {
    return install(world, true, types);
}
