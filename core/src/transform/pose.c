/* Computes one entity's world matrix from its ancestors, and changes an entity's parent without moving it. */
#include "transform/hierarchy.h"

#include <string.h>

/* How far a matrix may be from singular, or from the identity, and still count as such: a few float roundings. */
#define TOLERANCE 1e-6F
#define SHEAR_TOLERANCE 1e-5F

static bool is_finite(mat4 matrix) {
    return glm_vec4_isvalid(matrix[0]) && glm_vec4_isvalid(matrix[1]) && glm_vec4_isvalid(matrix[2]) &&
           glm_vec4_isvalid(matrix[3]);
}

/* Returns whether the axes span a volume. They are normalised first, so that a small scale is not seen as singular. */
static bool has_volume(mat4 matrix) {
    mat3 axes;
    for (int i = 0; i < 3; i++)
        glm_vec3_normalize_to(matrix[i], axes[i]);
    return fabsf(glm_mat3_det(axes)) > TOLERANCE;
}

/* Multiplies `matrix` from the left by the slot's local matrix. */
static void apply_local(const kin_hierarchy *hierarchy, uint32_t slot, mat4 matrix) {
    kin_local_transform local = kin_local_at(hierarchy, slot);
    mat4 own;
    kin_local_matrix(&local, own);
    vec4 *post = kin_post_at(hierarchy, slot);
    if (post) glm_mat4_mul(own, post, own);
    glm_mat4_mul(own, matrix, matrix);
}

/*
 * Multiplies `matrix` from the right by the inverse of the slot's local matrix. Returns false if that is singular. Each
 * factor is inverted separately, because rounding could hide a singular factor in the product.
 */
static bool apply_inverse(const kin_hierarchy *hierarchy, uint32_t slot, mat4 matrix) {
    mat4 inverse;
    vec4 *post = kin_post_at(hierarchy, slot);
    if (post) {
        if (!has_volume(post)) return false;
        glm_mat4_inv(post, inverse);
        glm_mat4_mul(matrix, inverse, matrix);
    }
    kin_local_transform local = kin_local_at(hierarchy, slot);
    if (local.scale == 0) return false;
    kin_local_matrix(&(kin_local_transform){0, 0, 0, -local.qx, -local.qy, -local.qz, local.qw, 1 / local.scale},
                     inverse);
    glm_translate(inverse, (vec3){-local.x, -local.y, -local.z});
    glm_mat4_mul(matrix, inverse, matrix);
    return true;
}

/* Computes the world matrix of an entity that has a transform, or its inverse. Entity 0 gives the identity. */
static kin_status chain_matrix(const kin_hierarchy *hierarchy, kin_entity entity, bool inverse, mat4 matrix) {
    glm_mat4_identity(matrix);
    /* Brent's cycle test: it needs no memory, at any depth. */
    kin_entity landmark = 0;
    for (size_t steps = 1; entity; steps++) {
        if (entity == landmark) return kin_hierarchy_fail_cycle(hierarchy, entity);
        if ((steps & (steps - 1)) == 0) landmark = entity;
        if (!inverse) apply_local(hierarchy, kin_slot(entity), matrix);
        if (inverse && !apply_inverse(hierarchy, kin_slot(entity), matrix)) return KIN_MISSING;
        entity = kin_transform_parent(hierarchy, kin_slot(entity));
    }
    return inverse && !is_finite(matrix) ? KIN_MISSING : KIN_OK;
}

static kin_status entity_matrix(kin_world *world, kin_entity entity, bool inverse, mat4 matrix) {
    kin_hierarchy hierarchy;
    kin_status status = kin_hierarchy_open(world, &hierarchy);
    if (status == KIN_OK) status = kin_check_alive(world, entity);
    if (status != KIN_OK) return status;
    return kin_has_transform(&hierarchy, entity) ? chain_matrix(&hierarchy, entity, inverse, matrix) : KIN_MISSING;
}

kin_status kin_transform_matrix(kin_world *world, kin_entity entity, float matrix[16]) {
    mat4 result;
    kin_status status = entity_matrix(world, entity, false, result);
    if (status == KIN_OK) memcpy(matrix, result, sizeof result);
    return status;
}

static kin_status map_point(kin_world *world, kin_entity entity, bool inverse, const float point[3], float result[3]) {
    mat4 matrix;
    kin_status status = entity_matrix(world, entity, inverse, matrix);
    if (status == KIN_OK) glm_mat4_mulv3(matrix, (vec3){point[0], point[1], point[2]}, 1, result);
    return status;
}

kin_status kin_transform_point(kin_world *world, kin_entity entity, const float point[3], float result[3]) {
    return map_point(world, entity, false, point, result);
}

kin_status kin_transform_inverse_point(kin_world *world, kin_entity entity, const float point[3], float result[3]) {
    return map_point(world, entity, true, point, result);
}

/* These two compute in doubles, because C libraries differ in the last bit of hypotf and atan2f. */
static float length_of(double x, double y) {
    return (float)hypot(x, y);
}

static float angle_of(double x, double y) {
    return (float)atan2(y, x);
}

kin_pose_2d kin_transform_pose_2d(const float matrix[16]) {
    float scale_x = length_of(matrix[0], matrix[1]), scale_y = length_of(matrix[4], matrix[5]);
    bool mirrored = matrix[0] * matrix[5] < matrix[1] * matrix[4];
    /* If the X axis has length 0, the angle is taken from the Y axis. */
    float angle = scale_x == 0 && scale_y != 0 ? angle_of(matrix[5], -matrix[4]) : angle_of(matrix[0], matrix[1]);
    return (kin_pose_2d){matrix[12], matrix[13], angle, scale_x, mirrored ? -scale_y : scale_y};
}

/*
 * Splits the axes of a matrix into rotation x scale x stretch, and returns the uniform scale. `stretch` gets what
 * remains: any shear and uneven scaling.
 */
static float decompose(mat4 matrix, versor rotation, mat3 stretch) {
    glm_mat4_pick3(matrix, stretch);
    glm_quat_identity(rotation);
    if (!has_volume(matrix)) {
        if (glm_vec3_norm2(stretch[0]) + glm_vec3_norm2(stretch[1]) + glm_vec3_norm2(stretch[2]) > 0) return 1;
        glm_mat3_identity(stretch);
        return 0;
    }
    float size = glm_vec3_norm(stretch[0]);
    glm_mat3_scale(stretch, 1 / size);
    const double volume = glm_mat3_det(stretch); /* cbrtf differs between C libraries */
    float rest = (float)cbrt(volume);
    glm_mat3_scale(stretch, 1 / rest);

    /*
     * Repeatedly averaging a matrix with its inverse transpose converges on the nearest rotation (polar decomposition).
     * With that choice of rotation, detaching an entity from a parent undoes the change that attaching it made.
     */
    mat3 nearest, other;
    glm_mat3_copy(stretch, nearest);
    for (int step = 0; step < 64; step++) {
        glm_mat3_inv(nearest, other);
        glm_mat3_transpose(other);
        float change = 0;
        for (int i = 0; i < 3; i++) {
            change += glm_vec3_distance(nearest[i], other[i]);
            glm_vec3_center(nearest[i], other[i], nearest[i]);
        }
        if (change < SHEAR_TOLERANCE) break;
    }
    glm_mat3_quat(nearest, rotation);
    glm_mat3_transpose(nearest);
    glm_mat3_mul(nearest, stretch, stretch);
    return size * rest;
}

static bool is_identity(mat3 matrix) {
    mat3 identity = GLM_MAT3_IDENTITY_INIT;
    for (int i = 0; i < 3; i++) {
        if (glm_vec3_distance(matrix[i], identity[i]) > SHEAR_TOLERANCE) return false;
    }
    return true;
}

/*
 * Updates `local` and `post`, an entity's LocalTransform and PostTransformMatrix, so that their product becomes change
 * x local x post. Returns whether `post` had to change, which it does if `change` shears or scales unevenly.
 */
static bool move_pose(mat4 change, kin_local_transform *local, mat4 post) {
    versor turn, own;
    mat3 stretch;
    vec3 position;
    kin_local_rotation(local, own);
    local->scale *= decompose(change, turn, stretch);
    kin_transform_local_set_rotation(local, turn, own);
    glm_mat4_mulv3(change, (vec3){local->x, local->y, local->z}, 1, position);
    local->x = position[0];
    local->y = position[1];
    local->z = position[2];
    if (is_identity(stretch)) return false;

    /*
     * In the product, `stretch` stands left of the entity's own rotation R, but PostTransformMatrix stands right of R.
     * So `post` is multiplied by inverse(R) x stretch x R, which has the same effect.
     */
    mat4 rotation, inverse, stretched = GLM_MAT4_IDENTITY_INIT;
    glm_mat4_ins3(stretch, stretched);
    glm_quat_mat4(own, rotation);
    glm_mat4_transpose_to(rotation, inverse);
    glm_mat4_mul(stretched, rotation, stretched);
    glm_mat4_mul(inverse, stretched, stretched);
    glm_mat4_mul(stretched, post, post);
    return true;
}

/* Computes the matrix from the space of parent `from` to that of parent `to`. Either may be 0, for world space. */
static kin_status change_of_space(const kin_hierarchy *hierarchy, kin_entity from, kin_entity to, mat4 change) {
    mat4 inverse;
    kin_status status = chain_matrix(hierarchy, from, false, change);
    if (status == KIN_OK) status = chain_matrix(hierarchy, to, true, inverse);
    if (status != KIN_OK) return status;
    glm_mat4_mul(inverse, change, change);
    return is_finite(change) ? KIN_OK : KIN_MISSING;
}

kin_status kin_transform_set_parent(kin_world *world, kin_entity entity, kin_entity parent, bool keep_world) {
    kin_hierarchy hierarchy;
    kin_status status = kin_hierarchy_open(world, &hierarchy);
    if (status == KIN_OK) status = kin_status_of(world, entity);
    if (status != KIN_OK) return status;
    /*
     * Refuse a dying parent here. kin_set would skip the link to it, but still store the LocalTransform that is
     * computed below relative to that parent.
     */
    status = parent ? kin_status_of(world, parent) : KIN_OK;
    if (status == KIN_ERR_DEAD) return KIN_ERR_TARGET_DEAD;
    if (status == KIN_ERR_NOT_LOADED) return KIN_ERR_TARGET_NOT_LOADED;
    if (status != KIN_OK) return status;

    kin_value values[2 + KIN_LOCAL_FIELDS] = {{.type = hierarchy.types.parent, .data = &parent, .size = sizeof parent}};
    if (!keep_world || !kin_has_transform(&hierarchy, entity)) return kin_set(world, entity, values, 1);
    kin_entity from = kin_transform_parent(&hierarchy, kin_slot(entity));
    kin_entity to = kin_has_transform(&hierarchy, parent) ? parent : 0;
    if (from == to) return kin_set(world, entity, values, 1);

    mat4 change, post = GLM_MAT4_IDENTITY_INIT;
    status = change_of_space(&hierarchy, from, to, change);
    if (status != KIN_OK) return status;
    kin_local_transform local = kin_local_at(&hierarchy, kin_slot(entity));
    vec4 *stored_post = kin_post_at(&hierarchy, kin_slot(entity));
    if (stored_post) glm_mat4_copy(stored_post, post);

    size_t count = 1;
    if (move_pose(change, &local, post)) {
        values[count++] = (kin_value){.field = hierarchy.fields[KIN_POST_FIELD], .data = post, .size = sizeof post};
    }
    for (size_t i = 0; i < KIN_LOCAL_FIELDS; i++) {
        const void *data = (const char *)&local + i * sizeof(float);
        values[count++] = (kin_value){.field = hierarchy.fields[i], .data = data, .size = sizeof(float)};
    }
    return kin_set(world, entity, values, count);
}
