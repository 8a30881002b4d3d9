/* Readable text of an entity, for logs and debuggers. */
#ifndef KIN_INSPECT_H
#define KIN_INSPECT_H

#include "kin/world.h"

/*
 * Writes all that the entity holds as text, a line for each type, with the labels of its targets. As snprintf does, it
 * writes at most `size` bytes, which end with a 0, and returns the length of the whole text. An object is shown as its
 * handle. The wording is for people, and may change.
 */
KIN_API size_t kin_inspect(kin_world *world, kin_entity entity, char *text, size_t size);

#endif
