/* Moves and rotates one LocalTransform record. */
#include "transform/hierarchy.h"

static void store_rotation(kin_local_transform *local, versor rotation) {
    glm_quat_normalize(rotation);
    local->qx = rotation[0];
    local->qy = rotation[1];
    local->qz = rotation[2];
    local->qw = rotation[3];
}

void kin_transform_local_set_rotation(kin_local_transform *local, versor rotation, versor turn) {
    versor product;
    glm_quat_mul(rotation, turn, product);
    store_rotation(local, product);
}

/*
 * Makes the quaternion of a turn about a unit axis. C libraries differ in the last bit of sinf and the like, and
 * rounding a double's result to a float hides that.
 */
static void make_turn(float angle, const vec3 axis, versor turn) {
    const float sine = (float)sin(angle / 2.0), cosine = (float)cos(angle / 2.0);
    glm_quat_init(turn, sine * axis[0], sine * axis[1], sine * axis[2], cosine);
}

static void rotate(kin_local_transform *transform, float angle, vec3 axis) {
    versor rotation, turn;
    kin_local_rotation(transform, rotation);
    make_turn(angle, axis, turn);
    kin_transform_local_set_rotation(transform, rotation, turn);
}

void kin_transform_translate(kin_local_transform *transform, float x, float y, float z) {
    transform->x += x;
    transform->y += y;
    transform->z += z;
}

void kin_transform_rotate_x(kin_local_transform *transform, float angle) {
    rotate(transform, angle, GLM_XUP);
}
void kin_transform_rotate_y(kin_local_transform *transform, float angle) {
    rotate(transform, angle, GLM_YUP);
}
void kin_transform_rotate_z(kin_local_transform *transform, float angle) {
    rotate(transform, angle, GLM_ZUP);
}

void kin_transform_set_angle(kin_local_transform *transform, float angle) {
    versor rotation;
    make_turn(angle, GLM_ZUP, rotation);
    store_rotation(transform, rotation);
}

/* Scales a vector to length 1 without overflow or underflow. Returns false if it is zero or not finite. */
static bool normalise(vec3 vector) {
    float largest = fmaxf(fabsf(vector[0]), fmaxf(fabsf(vector[1]), fabsf(vector[2])));
    if (largest == 0 || !glm_vec3_isvalid(vector)) return false;
    glm_vec3_divs(vector, largest, vector);
    glm_vec3_normalize(vector);
    return true;
}

/* Finds the unit vector perpendicular to `up` and `forward`. Returns false if they are nearly parallel. */
static bool find_side(vec3 up, vec3 forward, vec3 side) {
    if (!normalise(up)) return false;
    glm_vec3_cross(up, forward, side);
    if (glm_vec3_norm(side) < 1e-4F) return false;
    glm_vec3_muladds(forward, -glm_vec3_dot(side, forward), side);
    return normalise(side);
}

bool kin_transform_look_at(kin_local_transform *transform, const float target[3], const float up[3]) {
    mat3 axes = {[2] = {target[0] - transform->x, target[1] - transform->y, target[2] - transform->z}};
    if (!normalise(axes[2])) return false;
    bool found = up && find_side((vec3){up[0], up[1], up[2]}, axes[2], axes[0]);
    if (!found && !find_side(GLM_YUP, axes[2], axes[0])) find_side((vec3){0, 0, -axes[2][1]}, axes[2], axes[0]);
    glm_vec3_cross(axes[2], axes[0], axes[1]);
    versor rotation;
    glm_mat3_quat(axes, rotation);
    store_rotation(transform, rotation);
    return true;
}
