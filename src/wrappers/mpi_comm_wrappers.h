/* Hooks of the calls that make, name and free communicators. */
#ifndef WRAPPERS_MPI_COMM_WRAPPERS_H
#define WRAPPERS_MPI_COMM_WRAPPERS_H

#include "wrappers/wrapper.h"

void comm_begin(struct mpi_call *call, MPI_Comm comm);

/* The new communicator has the members of the old one, or new ones. `request` may be NULL. */
void comm_copy_end(struct mpi_call *call, MPI_Comm made, const void *request);
void comm_derive_end(struct mpi_call *call, MPI_Comm made);

/* Ends a call that only the new communicator's members make. They all gave this tag. */
void comm_gather_end(struct mpi_call *call, MPI_Comm made, int tag);
void comm_gather_named_end(struct mpi_call *call, MPI_Comm made, struct text tag);

void comm_free_end(struct mpi_call *call);
void comm_named(struct mpi_call *call, MPI_Comm comm, struct text name);

#endif
