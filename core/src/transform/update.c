/*
 * The system that computes LocalToWorld. Each chunk is processed in slot order, on any thread, which is correct for a
 * child whose parent comes before it in the same chunk. All other parents are computed first, each after its ancestors.
 * Nothing is cached between frames, so changing the hierarchy costs nothing extra.
 */
#include "jobs/parallel.h"
#include "transform/hierarchy.h"

#include <string.h>

enum {
    MIN_PER_THREAD = 8192, /* fewer entities take less time than waking another thread */
    MIN_TO_VECTORISE = 24  /* with at least this many entities in a mask word, all its 64 slots are computed by SIMD */
};

typedef struct pass {
    kin_hierarchy hierarchy;
    KIN_ARRAY(uint32_t) chunks; /* the chunks that have a LocalTransform */
    KIN_ARRAY(uint64_t) ahead;  /* a bit for each slot that compute_parents_ahead did; empty if there are no parents */
    KIN_ARRAY(uint32_t) path;   /* slots to compute once their ancestors are done */
    kin_entity on_cycle;
} pass;

static vec4 *world_matrix(const kin_hierarchy *hierarchy, uint32_t slot) {
    return kin_matrix_cell(hierarchy, hierarchy->worlds->blocks[kin_slot_chunk(slot)], KIN_WORLD_FIELD, slot);
}

/* Returns the world matrix of a Parent link's target, or NULL if the target is dead or has no transform. */
static vec4 *parent_matrix(const kin_hierarchy *hierarchy, kin_entity parent) {
    return kin_has_transform(hierarchy, parent) ? world_matrix(hierarchy, kin_slot(parent)) : NULL;
}

/* Multiplies a vector by the first three columns of `above`. */
static inline void transform_axis(mat4 above, const float axis[3], vec4 column) {
    glm_vec4_scale(above[0], axis[0], column);
    glm_vec4_muladds(above[1], axis[1], column);
    glm_vec4_muladds(above[2], axis[2], column);
}

static inline void compute_child(kin_axes axes, vec3 position, mat4 parent, mat4 result) {
    mat4 above, own;
    glm_mat4_copy(parent, above);
    transform_axis(above, axes.x, own[0]);
    transform_axis(above, axes.y, own[1]);
    transform_axis(above, axes.z, own[2]);
    transform_axis(above, position, own[3]);
    glm_vec4_add(own[3], above[3], own[3]);
    glm_mat4_copy(own, result);
}

/* The local transforms of 64 slots, with rotation x scale computed, in a layout that the compiler can vectorise. */
typedef struct batch {
    float axes[3][3][64];
    const float *position[3];
} batch;

static inline void store_axes(batch *to, uint32_t i, kin_axes axes) {
    to->axes[0][0][i] = axes.x[0], to->axes[0][1][i] = axes.x[1], to->axes[0][2][i] = axes.x[2];
    to->axes[1][0][i] = axes.y[0], to->axes[1][1][i] = axes.y[1], to->axes[1][2][i] = axes.y[2];
    to->axes[2][0][i] = axes.z[0], to->axes[2][1][i] = axes.z[1], to->axes[2][2][i] = axes.z[2];
}

static inline kin_axes load_axes(const batch *from, uint32_t i) {
    return (kin_axes){{from->axes[0][0][i], from->axes[0][1][i], from->axes[0][2][i]},
                      {from->axes[1][0][i], from->axes[1][1][i], from->axes[1][2][i]},
                      {from->axes[2][0][i], from->axes[2][1][i], from->axes[2][2][i]}};
}

/* Fills in at least the entries in `mask`, from the 64 slots that start at `first`. */
static inline void fill_batch(const kin_hierarchy *hierarchy, uint32_t first, uint64_t mask, batch *restrict to) {
    const kin_block *block = hierarchy->locals->blocks[kin_slot_chunk(first)];
    const float *in[KIN_LOCAL_FIELDS];
    for (int i = 0; i < KIN_LOCAL_FIELDS; i++)
        in[i] = kin_float_column(hierarchy, block, i) + kin_slot_index(first);
    memcpy(to->position, in, sizeof to->position);
    if (kin_count_bits(mask) >= MIN_TO_VECTORISE) {
        for (uint32_t i = 0; i < 64; i++) {
            store_axes(to, i, kin_axes_of(in[3][i], in[4][i], in[5][i], in[6][i], in[7][i]));
        }
        return;
    }
    for (; mask; mask &= mask - 1) {
        uint32_t i = kin_lowest_bit(mask);
        store_axes(to, i, kin_axes_of(in[3][i], in[4][i], in[5][i], in[6][i], in[7][i]));
    }
}

static void compute_one(const kin_hierarchy *hierarchy, uint32_t slot, vec4 *above) {
    kin_local_transform local = kin_local_at(hierarchy, slot);
    kin_axes axes = kin_axes_of(local.qx, local.qy, local.qz, local.qw, local.scale);
    vec3 position = {local.x, local.y, local.z};
    vec4 *result = world_matrix(hierarchy, slot), *post = kin_post_at(hierarchy, slot);
    if (above) {
        compute_child(axes, position, above, result);
    } else {
        kin_axes_matrix(axes, position, result);
    }
    if (post) glm_mat4_mul(result, post, result);
}

/* Computes a parent's world matrix, after those of its ancestors that are not done. Returns false without memory. */
static bool compute_with_ancestors(pass *work, kin_entity entity) {
    const kin_hierarchy *hierarchy = &work->hierarchy;
    do {
        if (!KIN_SCRATCH_PUSH(hierarchy->world, work->path, kin_slot(entity))) return false;
        kin_set_bit(work->ahead.items, kin_slot(entity));
        entity = kin_transform_parent(hierarchy, kin_slot(entity));
    } while (entity && !kin_bit(work->ahead.items, kin_slot(entity)));

    vec4 *above = entity ? world_matrix(hierarchy, kin_slot(entity)) : NULL;
    for (size_t i = 0; above && i < work->path.count; i++) {
        if (work->path.items[i] != kin_slot(entity)) continue;
        if (!work->on_cycle) work->on_cycle = entity;
        above = NULL;
    }
    while (work->path.count) {
        uint32_t slot = work->path.items[--work->path.count];
        compute_one(hierarchy, slot, above);
        above = world_matrix(hierarchy, slot);
    }
    return true;
}

/* Computes the parents that do not precede their children in the same chunk. Every cycle contains such a parent. */
static bool compute_parents_ahead(pass *work) {
    const kin_hierarchy *hierarchy = &work->hierarchy;
    if (hierarchy->parents->population == 0) return true;
    size_t words = hierarchy->world->layout.slot_count / 64;
    if (!KIN_SCRATCH_RESERVE(hierarchy->world, work->ahead, words)) return false;
    memset(work->ahead.items, 0, words * sizeof(uint64_t));

    kin_entity previous = 0;
    for (size_t i = 0; i < work->chunks.count; i++) {
        const kin_block *locals = hierarchy->locals->blocks[work->chunks.items[i]];
        const kin_block *links = kin_store_block(hierarchy->parents, work->chunks.items[i]);
        uint32_t first = work->chunks.items[i] * KIN_CHUNK_SLOTS;
        for (uint32_t word = 0; links && word < KIN_CHUNK_WORDS; word++) {
            const kin_entity *targets = kin_block_target(links, word * 64);
            for (uint64_t mask = links->mask[word] & locals->mask[word]; mask; mask &= mask - 1) {
                kin_entity parent = targets[kin_lowest_bit(mask)];
                if (parent == previous || kin_slot(parent) - first < word * 64 + kin_lowest_bit(mask)) continue;
                previous = parent;
                if (kin_slot(parent) / 64 >= words || kin_bit(work->ahead.items, kin_slot(parent))) continue;
                if (kin_has_transform(hierarchy, parent) && !compute_with_ancestors(work, parent)) return false;
            }
        }
    }
    return true;
}

/* Computes the world matrices of the entities in `mask`, among the 64 slots that start at `first`. */
static void compute_word(const kin_hierarchy *hierarchy, uint32_t first, uint64_t mask) {
    batch locals;
    fill_batch(hierarchy, first, mask, &locals);
    uint32_t word = kin_slot_index(first) / 64;
    mat4 *results = (mat4 *)world_matrix(hierarchy, first);
    const kin_block *links = kin_store_block(hierarchy->parents, kin_slot_chunk(first));
    const kin_block *posts = kin_store_block(hierarchy->posts, kin_slot_chunk(first));

    uint64_t linked = links ? links->mask[word] : 0, stretched = posts ? posts->mask[word] : 0;
    kin_entity previous = 0;
    vec4 *above = NULL;
    for (; mask; mask &= mask - 1) {
        uint32_t i = kin_lowest_bit(mask);
        kin_entity parent = linked >> i & 1 ? *kin_block_target(links, first + i) : 0;
        if (parent != previous) above = parent_matrix(hierarchy, parent);
        previous = parent;
        vec3 position = {locals.position[0][i], locals.position[1][i], locals.position[2][i]};
        if (above) {
            compute_child(load_axes(&locals, i), position, above, results[i]);
        } else {
            kin_axes_matrix(load_axes(&locals, i), position, results[i]);
        }
        if (stretched >> i & 1) {
            glm_mat4_mul(results[i], kin_matrix_cell(hierarchy, posts, KIN_POST_FIELD, first + i), results[i]);
        }
    }
}

static void compute_chunks(void *context, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const pass *work = context;
    for (size_t i = begin; i < end; i++) {
        uint32_t chunk = work->chunks.items[i];
        for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
            uint64_t mask = work->hierarchy.locals->blocks[chunk]->mask[word];
            if (work->ahead.items) mask &= ~work->ahead.items[chunk * KIN_CHUNK_WORDS + word];
            if (mask) compute_word(&work->hierarchy, chunk * KIN_CHUNK_SLOTS + word * 64, mask);
        }
    }
}

static kin_status compute_all(pass *work) {
    kin_world *world = work->hierarchy.world;
    const kin_bitset *occupied = &kin_typedef_of(world, work->hierarchy.types.local_transform)->occupied;
    for (uint32_t at = kin_bitset_next(occupied, 0); at != KIN_NONE; at = kin_bitset_next(occupied, at + 1)) {
        if (!KIN_SCRATCH_PUSH(world, work->chunks, at)) return KIN_ERR_NOMEM;
    }
    if (work->chunks.count == 0) return KIN_OK;
    if (!compute_parents_ahead(work)) return KIN_ERR_NOMEM;
    size_t min_chunks = (uint64_t)MIN_PER_THREAD * work->chunks.count / work->hierarchy.locals->population;
    kin_parallel_for(world, work->chunks.count, min_chunks, compute_chunks, work);
    return work->on_cycle ? kin_hierarchy_fail_cycle(&work->hierarchy, work->on_cycle) : KIN_OK;
}

/*
 * Adds LocalToWorld to entities with a LocalTransform, or else removes it from those without. Returns KIN_EXISTS if
 * neither was needed.
 */
static kin_status sync_local_to_world(kin_world *world, const kin_transform_types *types) {
    kin_term lacking[] = {{.type = types->local_transform, .access = KIN_NO_ACCESS},
                          {.type = types->local_to_world, .op = KIN_TERM_NOT, .access = KIN_NO_ACCESS}};
    kin_term stale[] = {{.type = types->local_to_world, .access = KIN_NO_ACCESS},
                        {.type = types->local_transform, .op = KIN_TERM_NOT, .access = KIN_NO_ACCESS}};
    kin_query query = {.world = world, .terms = lacking, .term_count = 2, .sees_hidden = true};
    if (kin_query_first(&query)) return kin_query_set(&query, &(kin_value){.type = types->local_to_world}, 1, NULL);
    query.terms = stale;
    return kin_query_first(&query) ? kin_query_remove(&query, types->local_to_world, NULL) : KIN_EXISTS;
}

kin_status kin_transform_update(kin_world *world) {
    if (world->layout.hook_depth > 0) return kin_refuse(world, KIN_ERR_BUSY);
    pass work = {0};
    kin_status status = KIN_OK, hooks = KIN_OK;
    /*
     * Adding or removing LocalToWorld runs its hooks, which may change anything. So repeat until exactly the entities
     * with a LocalTransform have a LocalToWorld.
     */
    for (int round = 0; status != KIN_EXISTS; round++) {
        if (round == KIN_MAX_HOOK_DEPTH) {
            return kin_fail(world, KIN_ERR_TOO_DEEP, "the hooks of LocalToWorld keep adding or removing transforms");
        }
        status = kin_hierarchy_open(world, &work.hierarchy);
        if (status == KIN_OK) status = sync_local_to_world(world, &work.hierarchy.types);
        if (status == KIN_ERR_HOOK) {
            hooks = status;
        } else if (status != KIN_OK && status != KIN_EXISTS) {
            return status;
        }
    }
    status = kin_begin_write(world, work.hierarchy.types.local_to_world);
    if (status == KIN_OK) status = compute_all(&work);
    KIN_SCRATCH_RELEASE(world, work.chunks);
    KIN_SCRATCH_RELEASE(world, work.ahead);
    KIN_SCRATCH_RELEASE(world, work.path);
    return hooks != KIN_OK ? hooks : status;
}
