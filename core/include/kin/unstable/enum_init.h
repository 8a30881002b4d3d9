/* Making a kin_enum that borrows its names, for code that needs one before a world has declared it. Not installed. */
#ifndef KIN_UNSTABLE_ENUM_INIT_H
#define KIN_UNSTABLE_ENUM_INIT_H

#include "kin/type.h"

/* Makes an enum of 1 to KIN_MAX_ENUM_NAMES names. Returns a name that occurs twice, or NULL if all are distinct. */
const char *kin_enum_init(kin_enum *enumeration, const char *const *names, uint32_t count);

#endif
