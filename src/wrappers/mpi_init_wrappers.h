/* Hooks of the calls that start and end MPI. */
#ifndef WRAPPERS_MPI_INIT_WRAPPERS_H
#define WRAPPERS_MPI_INIT_WRAPPERS_H

#include "wrappers/wrapper.h"

/* Whether a call that starts MPI or OpenSHMEM has reached the tracer. */
extern bool init_was_called;

void init_begin(struct mpi_call *call);
void world_opened(struct mpi_call *call);
void finalize_end(struct mpi_call *call);
void world_closed(void);
void control_begin(struct mpi_call *call, int level);
void abort_begin(struct mpi_call *call, MPI_Comm comm, int code);

#ifdef MPI_SESSION_NULL
void session_opened(struct mpi_call *call, MPI_Session session);
void session_to_be_closed(struct mpi_call *call, MPI_Session session);
#endif

#endif
