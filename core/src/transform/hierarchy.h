/* What the transform files share: the handles of the transform types, and the arithmetic for one entity. */
#ifndef KIN_TRANSFORM_HIERARCHY_H
#define KIN_TRANSFORM_HIERARCHY_H

#include "kin/transform.h"
#include "world/world_state.h"

/* Stops cglm from assuming SIMD alignment: matrices lie in blocks, which have only the host allocator's alignment. */
#define CGLM_ALL_UNALIGNED

/*
 * Makes cglm use its plain C on every processor, so that all compute the same bits. Its versions for SSE, AVX and NEON
 * add in different orders, and fuse multiplications with additions whatever -ffp-contract says. It has no option for
 * this, so it is kept from seeing the instruction sets. The compiler still vectorises the plain C.
 */
#define cglm_intrin_h
#undef __SSE__
#undef __SSE2__
#undef __AVX__
#undef __wasm_simd128__
#include <cglm/affine.h>
#include <cglm/mat3.h>
#include <cglm/mat4.h>
#include <cglm/quat.h>

/*
 * Indices into a kin_hierarchy's `fields` and `columns`: LocalTransform's fields in the order of kin_local_transform,
 * then the matrix of PostTransformMatrix, and then that of LocalToWorld.
 */
enum {
    KIN_LOCAL_FIELDS = sizeof(kin_local_transform) / sizeof(float),
    KIN_POST_FIELD = KIN_LOCAL_FIELDS,
    KIN_WORLD_FIELD,
    KIN_TRANSFORM_FIELDS
};

/* The transform types' handles and stores. They are valid until a type is declared, which a hook may do. */
typedef struct kin_hierarchy {
    kin_world *world;
    kin_transform_types types;
    kin_field fields[KIN_TRANSFORM_FIELDS];
    uint32_t columns[KIN_TRANSFORM_FIELDS];
    const kin_store *locals;
    const kin_store *posts;
    const kin_store *worlds;
    const kin_store *parents;
} kin_hierarchy;

/* Fills `hierarchy`, and waits for the jobs that write LocalTransform or PostTransformMatrix. */
kin_status kin_hierarchy_open(kin_world *world, kin_hierarchy *hierarchy);

/* Sets an error that shows the cycle of parents through `entity`. Returns KIN_ERR_CYCLE. */
kin_status kin_hierarchy_fail_cycle(const kin_hierarchy *hierarchy, kin_entity entity);

/* Returns whether the entity is alive and has a LocalTransform. Any id may be passed. */
static inline bool kin_has_transform(const kin_hierarchy *hierarchy, kin_entity entity) {
    return kin_layout_alive(&hierarchy->world->layout, entity) && kin_store_find(hierarchy->locals, kin_slot(entity));
}

/* Returns the parent whose transform applies to the entity in `slot`, or 0. */
static inline kin_entity kin_transform_parent(const kin_hierarchy *hierarchy, uint32_t slot) {
    const kin_block *block = kin_store_find(hierarchy->parents, slot);
    kin_entity parent = block ? *kin_block_target(block, slot) : 0;
    return parent && kin_has_transform(hierarchy, parent) ? parent : 0;
}

static inline float *kin_float_column(const kin_hierarchy *hierarchy, const kin_block *block, int field) {
    return (float *)(void *)((char *)block + hierarchy->columns[field]);
}

static inline vec4 *kin_matrix_cell(const kin_hierarchy *hierarchy, const kin_block *block, int field, uint32_t slot) {
    return (vec4 *)kin_float_column(hierarchy, block, field) + 4 * kin_slot_index(slot);
}

/* Returns the slot's LocalTransform, which must exist. */
static inline kin_local_transform kin_local_at(const kin_hierarchy *hierarchy, uint32_t slot) {
    const kin_block *block = hierarchy->locals->blocks[kin_slot_chunk(slot)];
#define AT(field) kin_float_column(hierarchy, block, field)[kin_slot_index(slot)]
    return (kin_local_transform){AT(0), AT(1), AT(2), AT(3), AT(4), AT(5), AT(6), AT(7)};
#undef AT
}

/* Returns the slot's PostTransformMatrix, or NULL. */
static inline vec4 *kin_post_at(const kin_hierarchy *hierarchy, uint32_t slot) {
    const kin_block *block = kin_store_find(hierarchy->posts, slot);
    return block ? kin_matrix_cell(hierarchy, block, KIN_POST_FIELD, slot) : NULL;
}

/* The columns of the matrix rotation x scale: the transformed X, Y and Z axes. */
typedef struct kin_axes {
    float x[3], y[3], z[3];
} kin_axes;

/*
 * Converts a quaternion and a scale to axes. glm_quat_mat3 is not used: it is wrong for quaternions that are not of
 * unit length, and its branches keep loops from being vectorised. FLT_MIN avoids a division by zero for a zero
 * quaternion, and is too small to affect any other.
 */
static inline kin_axes kin_axes_of(float x, float y, float z, float w, float scale) {
    float twice = 2 / (x * x + y * y + z * z + w * w + FLT_MIN);
    float tx = x * twice * scale, ty = y * twice * scale, tz = z * twice * scale;
    float xx = x * tx, yy = y * ty, zz = z * tz, xy = x * ty, xz = x * tz, yz = y * tz;
    float wx = w * tx, wy = w * ty, wz = w * tz;
    return (kin_axes){{scale - (yy + zz), xy + wz, xz - wy},
                      {xy - wz, scale - (xx + zz), yz + wx},
                      {xz + wy, yz - wx, scale - (xx + yy)}};
}

static inline void kin_axes_matrix(kin_axes axes, vec3 position, mat4 matrix) {
    glm_vec4(axes.x, 0, matrix[0]);
    glm_vec4(axes.y, 0, matrix[1]);
    glm_vec4(axes.z, 0, matrix[2]);
    glm_vec4(position, 1, matrix[3]);
}

/* Computes the matrix translation x rotation x scale. */
static inline void kin_local_matrix(const kin_local_transform *local, mat4 matrix) {
    kin_axes axes = kin_axes_of(local->qx, local->qy, local->qz, local->qw, local->scale);
    kin_axes_matrix(axes, (vec3){local->x, local->y, local->z}, matrix);
}

/* Sets the transform's rotation to `rotation` x `turn`, normalised. */
void kin_transform_local_set_rotation(kin_local_transform *local, versor rotation, versor turn);

/* Copies the transform's rotation to `rotation`, normalised. */
static inline void kin_local_rotation(const kin_local_transform *local, versor rotation) {
    glm_quat_normalize_to((versor){local->qx, local->qy, local->qz, local->qw}, rotation);
}

#endif
