/* The generated table by which the loader finds the wrappers. */
#ifndef WRAPPERS_PLUGIN_H
#define WRAPPERS_PLUGIN_H

#include "functions.h"
#include "loader/plugin.h"

extern const struct entry_point entry_points[ENTRY_POINT_COUNT];

#endif
