/* What the loader finds in tracer.so. The generated table of entry points defines it. */
#ifndef WRAPPERS_PLUGIN_H
#define WRAPPERS_PLUGIN_H

#include "loader/plugin.h"
#include "wrappers/mpi_init_wrappers.h"

extern const struct loader_services *loader;

#define DEFINE_PLUGIN(entry_points)                                                            \
    EXPORT const struct plugin PLUGIN_SYMBOL = {entry_points,                                  \
                                                sizeof(entry_points) / sizeof *(entry_points), \
                                                &mpitrace_entry, &init_was_called, &loader}

#endif
