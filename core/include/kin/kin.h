/* Includes every public header of kin's core. */
#ifndef KIN_KIN_H
#define KIN_KIN_H

#include "kin/buffer.h"
#include "kin/changes.h"
#include "kin/clock.h"
#include "kin/commands.h"
#include "kin/entity.h"
#include "kin/events.h"
#include "kin/find.h"
#include "kin/gather.h"
#include "kin/grid.h"
#include "kin/hiding.h"
#include "kin/inspect.h"
#include "kin/jobs.h"
#include "kin/label.h"
#include "kin/link.h"
#include "kin/link_fields.h"
#include "kin/phase.h"
#include "kin/prefab.h"
#include "kin/profiler.h"
#include "kin/query.h"
#include "kin/random.h"
#include "kin/resources.h"
#include "kin/snapshot.h"
#include "kin/system.h"
#include "kin/transform.h"
#include "kin/type.h"
#include "kin/warnings.h"
#include "kin/world.h"

#endif
