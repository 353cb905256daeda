/* Tells the user why a process that has an MPI is not traced, or not wholly.
 *
 * Only a job's first rank speaks, and only once; none does if tracing is switched off. The cause
 * is also left for `mpitrace run`, which would otherwise have to guess it. */
#ifndef LOADER_CAUSES_H
#define LOADER_CAUSES_H

#include "loader/object.h"

/* No build in `libdir` is for this MPI. */
void causes_tell_no_build(const char *libdir, const struct object *mpi);

/* The loader was opened in place of an MPI, and `libdir` has not just one build to choose. */
void causes_tell_no_choice(const char *libdir);

void causes_tell_unloadable(const char *reason);
void causes_tell_static_mpi(void);
void causes_tell_unpatched(const struct object *object, int error);

/* `reason` continues "its calls are not traced". */
void causes_tell_openshmem(const char *reason);

/* Speaks if a PMPI layer comes ahead of the loader. */
void causes_check_layer(void);

/* Call it at exit if the tracer for `mpi` has seen no MPI_Init. */
void causes_tell_no_init(const struct object *mpi);

#endif
