/*
 * Declares grids and finds them. A grid's options are part of its system's declaration, so a transaction of systems
 * replaces or restores them with no help from here.
 */
#include "grids/grid_state.h"
#include "kin/unstable/grid_declaring.h"
#include "kin/unstable/system_changes.h"
#include "systems/scheduler.h"

#include <math.h>
#include <string.h>

static kin_status run_system(void *context, const kin_system_call *call) {
    return kin_grid_note(context, &call->query);
}

/* Returns the present declaration of the system with this name, or NULL unless that system updates a grid. */
static const kin_declaration *find_system(const kin_world *world, const char *name) {
    const kin_system *system = name ? kin_scheduler_find(world, name) : NULL;
    return system && system->declaration->desc.update == run_system ? system->declaration : NULL;
}

kin_grid *kin_grid_find(const kin_world *world, const char *name) {
    const kin_declaration *system = find_system(world, name);
    return system ? ((const kin_grid_declaration *)system->desc.context)->grid : NULL;
}

const char *kin_grid_name(const kin_grid *grid) {
    return grid->name;
}

uint32_t kin_grid_dimensions(const kin_grid *grid) {
    return grid->dimensions;
}

static kin_status update(kin_grid *grid) {
    if (kin_grid_find(grid->world, grid->name) != grid) return KIN_MISSING;
    const kin_declaration *system = find_system(grid->world, grid->name);
    return kin_grid_note(system->desc.context, &system->query);
}

kin_status kin_grid_update(kin_grid *grid) {
    const kin_status status = kin_check_not_migrating(grid->world);
    return status == KIN_OK ? update(grid) : status;
}

/* ---- The world's list of grids ---- */

static size_t size_with_name(const char *name) {
    return sizeof(kin_grid) + strlen(name) + 1;
}

/* The load can no longer fail, and the old notes are out of date, so a failure is left for searches to report. */
static void update_after_load(kin_world *world, void *state) {
    (void)world;
    for (kin_grid *grid = state; grid; grid = grid->next) {
        const kin_status status = update(grid);
        if (status != KIN_OK) kin_grid_clear(grid, status);
    }
}

static void free_grids(kin_world *world, void *state) {
    for (kin_grid *grid = state, *next; grid; grid = next) {
        next = grid->next;
        kin_free(world, grid->points, grid->size);
        kin_free(world, grid, size_with_name(grid->name));
    }
}

/* Returns the grid with this name and these dimensions, even if it has been removed. Makes it if there is none. */
static kin_grid *find_or_add(kin_world *world, const char *name, uint32_t dimensions) {
    kin_part *part = &world->parts[KIN_PART_GRIDS];
    for (kin_grid *grid = part->state; grid; grid = grid->next)
        if (grid->dimensions == dimensions && strcmp(grid->name, name) == 0) return grid;
    kin_grid *grid = kin_alloc(world, size_with_name(name));
    if (!grid) return NULL;
    *grid = (kin_grid){.world = world, .next = part->state, .dimensions = dimensions, .status = KIN_MISSING};
    memcpy(grid->name, name, strlen(name) + 1);
    *part = (kin_part){.state = grid, .reset = update_after_load, .free = free_grids};
    return grid;
}

/* ---- Declaring ---- */

static void release_declaration(void *context) {
    kin_grid *grid = ((kin_grid_declaration *)context)->grid;
    if (--grid->declaration_count == 0) kin_grid_clear(grid, KIN_MISSING);
    kin_free(grid->world, context, sizeof(kin_grid_declaration));
}

static kin_status check_desc(kin_world *world, const kin_grid_desc *desc) {
    if (!desc || !desc->name || !desc->name[0] || strlen(desc->name) > KIN_MAX_NAME_LENGTH)
        return kin_fail(world, KIN_ERR_ARGUMENT, "the name of a grid must have 1 to 255 bytes");
    if (!(desc->cell > 0) || !isnormal(desc->cell))
        return kin_fail(world, KIN_ERR_ARGUMENT, "grid '%s': `cell` must be a positive, finite number", desc->name);
    if (desc->term_count && !desc->terms) return kin_fail(world, KIN_ERR_ARGUMENT, "the query's terms are NULL");
    if (desc->term_count > KIN_MAX_TERMS - KIN_GRID_AXES)
        return kin_fail(world, KIN_ERR_LIMIT, "a grid's query has at most %d terms", KIN_MAX_TERMS - KIN_GRID_AXES);
    for (size_t i = 0; i < desc->term_count; i++) {
        if (desc->terms[i].op == KIN_TERM_CHANGED)
            return kin_fail(world, KIN_ERR_ARGUMENT, "grid '%s' notes all its matches, so its query cannot use changed",
                            desc->name);
    }
    return KIN_OK;
}

/* Fills in the fields of `declaration`, and writes a term that reads each of them to `terms`. */
static kin_status read_fields(kin_world *world, const kin_grid_desc *desc, uint32_t dimensions,
                              kin_grid_declaration *declaration, kin_term *terms) {
    const kin_field fields[KIN_GRID_AXES] = {desc->x, desc->y, desc->z};
    for (uint32_t axis = 0; axis < dimensions; axis++) {
        if (!kin_grid_coordinate_column(world, fields[axis]))
            return kin_fail(world, KIN_ERR_FIELD, "grid '%s': `%c` must be a component's field that holds one number",
                            desc->name, "xyz"[axis]);
        const char *name = kin_field_describe(world, fields[axis], &declaration->types[axis])->name;
        memcpy(declaration->fields[axis], name, strlen(name) + 1);
        terms[axis] = (kin_term){.type = declaration->types[axis], .access = KIN_READ};
    }
    return KIN_OK;
}

typedef kin_status (*system_declarer)(kin_world *world, const kin_system_desc *desc);

static kin_status declare(kin_world *world, const kin_grid_desc *desc, system_declarer declare_system,
                          kin_grid **result) {
    kin_status status = check_desc(world, desc);
    if (status != KIN_OK) return status;
    const uint32_t dimensions = desc->z ? 3 : 2;
    kin_grid_declaration draft = {.cell = desc->cell};
    kin_term terms[KIN_MAX_TERMS];
    for (size_t i = 0; i < desc->term_count; i++) {
        terms[i] = desc->terms[i];
        if (terms[i].access == KIN_WRITE) terms[i].access = KIN_READ;
    }
    status = read_fields(world, desc, dimensions, &draft, terms + desc->term_count);
    if (status != KIN_OK) return status;

    kin_grid *grid = draft.grid = find_or_add(world, desc->name, dimensions);
    kin_grid_declaration *declaration = grid ? kin_alloc(world, sizeof draft) : NULL;
    if (!declaration) return kin_refuse(world, KIN_ERR_NOMEM);
    *declaration = draft;
    if (grid->declaration_count++ == 0) kin_grid_clear(grid, KIN_OK);
    status = declare_system(world, &(kin_system_desc){.name = desc->name,
                                                      .phase = desc->phase ? desc->phase : KIN_PRE_UPDATE,
                                                      .terms = terms,
                                                      .term_count = desc->term_count + dimensions,
                                                      .before = desc->before,
                                                      .before_count = desc->before_count,
                                                      .after = desc->after,
                                                      .after_count = desc->after_count,
                                                      .update = run_system,
                                                      .context = declaration,
                                                      .release = release_declaration});
    /* KIN_ERR_HOOK comes from another system's callback, after the declaration has been accepted. */
    if (status != KIN_OK && status != KIN_ERR_HOOK)
        release_declaration(declaration);
    else if (result)
        *result = grid;
    return status;
}

kin_status kin_grid_declare(kin_world *world, const kin_grid_desc *desc, kin_grid **grid) {
    return declare(world, desc, kin_system_declare, grid);
}

kin_status kin_grid_declare_scripted(kin_world *world, const kin_grid_desc *desc, kin_grid **grid) {
    return declare(world, desc, kin_system_declare_scripted, grid);
}
