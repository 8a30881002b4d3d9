/*
 * Transform hierarchies. Axes are right-handed and angles are in radians. A matrix is 16 floats, column by column,
 * with its translation in [12..14].
 */
#ifndef KIN_TRANSFORM_H
#define KIN_TRANSFORM_H

#include "kin/world.h"

/* The record of LocalTransform. The quaternion need not be of unit length, and a zero one stands for no rotation. */
typedef struct kin_local_transform {
    float x, y, z;
    float qx, qy, qz, qw;
    float scale;
} kin_local_transform;

/* clang-format off */
#define KIN_LOCAL_TRANSFORM_IDENTITY {0, 0, 0, 0, 0, 0, 1, 1}
/* clang-format on */

typedef struct kin_transform_types {
    kin_type local_transform;
    kin_type post_transform_matrix; /* `m`, a matrix: non-uniform scale and shear */
    kin_type local_to_world;        /* `m`, a matrix: added, written and removed by kin_transform_update */
    kin_type parent;
    kin_type children; /* 0 if the world already had a Parent type without Children */
} kin_transform_types;

/*
 * Declares the transform types that the world lacks, and the system "local_to_world" in "post_update". Types that the
 * world has already are used as they are. It may be called any number of times. `types` may be NULL.
 */
KIN_API kin_status kin_transform_install(kin_world *world, kin_transform_types *types);

/*
 * Updates all transforms, as the system "local_to_world" does. Each entity with a LocalTransform gets this
 * LocalToWorld:
 *
 * parent's LocalToWorld x translation x rotation x scale x PostTransformMatrix
 *
 * An entity whose parent has no LocalTransform, or is not alive, is a root. If Parent allows a cycle, one entity of it
 * counts as a root, everything is still computed, and the result is KIN_ERR_CYCLE.
 */
KIN_API kin_status kin_transform_update(kin_world *world);

/*
 * These move or rotate a record, and touch no world. Rotations are about the transform's own axes, and leave a unit
 * quaternion.
 */
KIN_API void kin_transform_translate(kin_local_transform *transform, float x, float y, float z);
KIN_API void kin_transform_rotate_x(kin_local_transform *transform, float angle);
KIN_API void kin_transform_rotate_y(kin_local_transform *transform, float angle);
KIN_API void kin_transform_rotate_z(kin_local_transform *transform, float angle);

/* Replaces the rotation with one about Z. */
KIN_API void kin_transform_set_angle(kin_local_transform *transform, float angle);

/*
 * Turns +Z towards a point in the parent's space, and +Y as close to `up` as possible. A NULL `up` means (0, 1, 0).
 * Returns false, and changes nothing, if there is no direction from the transform to the point.
 */
KIN_API bool kin_transform_look_at(kin_local_transform *transform, const float target[3], const float up[3]);

/*
 * These compute an entity's world matrix, convert a point from its space to world space, and convert a point back. They
 * use the current LocalTransforms, and take time proportional to the entity's depth. They return KIN_MISSING if the
 * entity has no LocalTransform or the inverse does not exist. `point` and `result` may be the same array.
 */
KIN_API kin_status kin_transform_matrix(kin_world *world, kin_entity entity, float matrix[16]);
KIN_API kin_status kin_transform_point(kin_world *world, kin_entity entity, const float point[3], float result[3]);
KIN_API kin_status kin_transform_inverse_point(kin_world *world, kin_entity entity, const float point[3],
                                               float result[3]);

/* A position, angle and scale in the XY plane. A mirror image has a negative `scale_y`. */
typedef struct kin_pose_2d {
    float x, y, angle, scale_x, scale_y;
} kin_pose_2d;

/* Returns the pose of a matrix as seen along Z, ignoring shear. */
KIN_API kin_pose_2d kin_transform_pose_2d(const float matrix[16]);

/*
 * Sets the entity's Parent, or removes it if `parent` is 0. With `keep_world`, the LocalTransform changes so that the
 * entity keeps its pose in world space, and a PostTransformMatrix takes the part that a LocalTransform cannot express.
 * Returns KIN_MISSING if no local pose achieves that, as under a parent of scale 0.
 */
KIN_API kin_status kin_transform_set_parent(kin_world *world, kin_entity entity, kin_entity parent, bool keep_world);

#endif
