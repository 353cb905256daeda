/* mpi.h, with everything declared that the library exports. The generator reads it the same way. */
#ifndef WRAPPERS_MPI_API_H
#define WRAPPERS_MPI_API_H

/* Open MPI hides the functions that MPI 3 removed, but old binaries still call them. */
#define OMPI_OMIT_MPI1_COMPAT_DECLS 0
#define OMPI_WANT_MPI_INTERFACE_WARNING 0
#include <mpi.h>
#include <stdint.h>

/* Handles are integers in some MPIs and pointers in others. */
#define HANDLE(handle) \
    (sizeof(handle) == 4 ? (uint64_t)(uint32_t)(uintptr_t)(handle) : (uint64_t)(uintptr_t)(handle))

#endif
