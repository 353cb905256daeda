/* Hooks of MPI-IO. Offsets are recorded as given, in the units of the file's view. */
#ifndef WRAPPERS_MPI_IO_WRAPPERS_H
#define WRAPPERS_MPI_IO_WRAPPERS_H

#include "wrappers/wrapper.h"

void file_begin(struct mpi_call *call, MPI_File file);
void file_open_end(struct mpi_call *call, struct text path, int mode, MPI_File made);
void file_close_end(struct mpi_call *call);
void file_delete_begin(struct mpi_call *call, struct text path);

void seek_begin(struct mpi_call *call, MPI_File file, int64_t offset, int whence);
void seek_end(struct mpi_call *call, MPI_File file);
void shared_seek_end(struct mpi_call *call);

/* `offset` is -1 for access at a file pointer. */
void access_begin(struct mpi_call *call, MPI_File file, int64_t offset, int64_t count,
                  MPI_Datatype type);

/* One of `status` and `request` is NULL; both are for the first half of a split access. */
void access_end(struct mpi_call *call, const void *status, const void *request);
void split_end(struct mpi_call *call, const void *status);

#endif
