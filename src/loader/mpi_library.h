/* Recognises an MPI library among the loaded objects, and asks it what every MPI can answer. */
#ifndef LOADER_MPI_LIBRARY_H
#define LOADER_MPI_LIBRARY_H

#include "loader/object.h"

bool mpi_library_is(const struct object *object);

/* The one that was loaded first, which is the one that the process's references are bound to. */
bool mpi_library_first(struct object *mpi);

/* False as long as no call has found an MPI loaded. It looks at each object only once, so call it
 * only while no other thread can load a library. */
bool mpi_library_has_appeared(void);

/* Like "Open MPI v4.1.4", or the library's path. It holds until the next call. */
const char *mpi_library_describe(const struct object *mpi);

/* Whether MPI_Init has been called in it, by whatever way. */
bool mpi_library_was_started(const struct object *mpi);

#endif
