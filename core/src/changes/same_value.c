/* Comparing the values of a field, one or 64 at a time. */
#include "changes/same_value.h"

#include "kin/changes.h"

#define INTEGERS_DIFFER(a, b) ((a) != (b))

#define DEFINE_DIFFERENCES(name, T, DIFFER)                                                                            \
    static uint64_t name(const T *a, const T *b) {                                                                     \
        uint8_t flags[64];                                                                                             \
        for (int i = 0; i < 64; i++)                                                                                   \
            flags[i] = (uint8_t)DIFFER(a[i], b[i]);                                                                    \
        return kin_pack_flags(flags);                                                                                  \
    }

/* NOLINTBEGIN(misc-redundant-expression): a float is compared with itself to find a NaN. */
DEFINE_DIFFERENCES(differences_f32, float, KIN_FLOATS_DIFFER)
DEFINE_DIFFERENCES(differences_f64, double, KIN_FLOATS_DIFFER)
DEFINE_DIFFERENCES(differences8, uint8_t, INTEGERS_DIFFER)
DEFINE_DIFFERENCES(differences16, uint16_t, INTEGERS_DIFFER)
DEFINE_DIFFERENCES(differences32, uint32_t, INTEGERS_DIFFER)
DEFINE_DIFFERENCES(differences64, uint64_t, INTEGERS_DIFFER)

uint64_t kin_word_differences(const kin_field_info *field, const void *a, const void *b) {
    if (memcmp(a, b, (size_t)field->size * 64) == 0) return 0;
    if (field->scalar == KIN_F32) return differences_f32(a, b);
    if (field->scalar == KIN_F64) return differences_f64(a, b);
    switch (field->size) {
    case sizeof(uint8_t): return differences8(a, b);
    case sizeof(uint16_t): return differences16(a, b);
    case sizeof(uint32_t): return differences32(a, b);
    default: return differences64(a, b);
    }
}

#define DEFINE_SAME_FLOATS(name, T)                                                                                    \
    static bool name(const char *a, const char *b, size_t size) {                                                      \
        for (size_t at = 0; at < size; at += sizeof(T)) {                                                              \
            T left, right;                                                                                             \
            memcpy(&left, a + at, sizeof left);                                                                        \
            memcpy(&right, b + at, sizeof right);                                                                      \
            if (KIN_FLOATS_DIFFER(left, right)) return false;                                                          \
        }                                                                                                              \
        return true;                                                                                                   \
    }

DEFINE_SAME_FLOATS(same_f32, float)
DEFINE_SAME_FLOATS(same_f64, double)
/* NOLINTEND(misc-redundant-expression) */

void kin_world_set_object_identity(kin_world *world, bool (*same)(void *context, kin_object a, kin_object b)) {
    if (!world->owns_object) world->same_objects = same;
}

static bool same_objects(const kin_world *world, kin_object a, kin_object b) {
    return a == b || (a && b && world->same_objects && world->same_objects(world->objects.context, a, b));
}

bool kin_same_value(const kin_world *world, const kin_field_info *field, const void *a, const void *b) {
    switch (field->scalar) {
    case KIN_F32: return same_f32(a, b, field->size);
    case KIN_F64: return same_f64(a, b, field->size);
    case KIN_STRING: return kin_texts_equal(*(const kin_text *)a, *(const kin_text *)b);
    case KIN_ANY: return same_objects(world, *(const kin_object *)a, *(const kin_object *)b);
    default: return memcmp(a, b, field->size) == 0;
    }
}
