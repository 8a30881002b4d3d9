/* What each kind of type has. Code asks for a trait, and never relies on the order of the kinds. Not installed. */
#ifndef KIN_UNSTABLE_KINDS_H
#define KIN_UNSTABLE_KINDS_H

#include "kin/type.h"

enum {
    KIN_KIND_COUNT = KIN_LINKS + 1
};

typedef enum kin_trait {
    KIN_HAS_FIELDS = 1,  /* its declaration names fields */
    KIN_HAS_RECORDS = 2, /* it holds values that can be written with no structural change */
    KIN_HAS_TARGETS = 4, /* it holds links */
    KIN_HAS_LIST = 8     /* an entity has any number of records or targets, behind a pointer */
} kin_trait;

/* Returns whether the kind has any of the traits. An invalid kind has none. */
static inline bool kin_kind_has(uint32_t kind, unsigned traits) {
    static const uint8_t table[KIN_KIND_COUNT] = {
        [KIN_COMPONENT] = KIN_HAS_FIELDS | KIN_HAS_RECORDS,
        [KIN_TAG] = 0,
        [KIN_OBJECT] = KIN_HAS_RECORDS,
        [KIN_BUFFER] = KIN_HAS_FIELDS | KIN_HAS_RECORDS | KIN_HAS_LIST,
        [KIN_LINK] = KIN_HAS_TARGETS,
        [KIN_LINKS] = KIN_HAS_TARGETS | KIN_HAS_LIST,
    };
    return kind < KIN_KIND_COUNT && (table[kind] & traits) != 0;
}

#endif
