/* What scripts need of grids beyond kin/grid.h. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_GRID_DECLARING_H
#define KIN_UNSTABLE_GRID_DECLARING_H

#include "kin/grid.h"

/* Declares a grid on behalf of a script. It refuses the name of a system that C has declared. */
kin_status kin_grid_declare_scripted(kin_world *world, const kin_grid_desc *desc, kin_grid **grid);

#endif
