/* Comparing the values of a field, one or 64 at a time. */
#include "changes/same_value.h"

#include "kin/changes.h"
#include "types/value_equality.h"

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
/* NOLINTEND(misc-redundant-expression) */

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

void kin_world_set_object_identity(kin_world *world, bool (*same)(void *context, kin_object a, kin_object b)) {
    if (!world->owns_object) world->same_objects = same;
}

bool kin_same_value(const kin_world *world, const kin_field_info *field, const void *a, const void *b) {
    return kin_values_equal(field, a, b, world->same_objects, world->objects.context);
}
