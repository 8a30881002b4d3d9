/* All of kin's core. */
#ifndef KIN_KIN_H
#define KIN_KIN_H

#include "kin/buffer.h"
#include "kin/entity.h"
#include "kin/link.h"
#include "kin/query.h"
#include "kin/type.h"
#include "kin/world.h"

#endif
