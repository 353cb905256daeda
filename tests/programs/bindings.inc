! Lets one Fortran source serve mpif.h, `use mpi` (MODULE) and `use mpi_f08` (F08).
#if defined(F08)
#define USE_MPI use mpi_f08
#define INCLUDE_MPI
#define ADDRESS type(c_ptr)
#elif defined(MODULE)
#define USE_MPI use mpi
#define INCLUDE_MPI
#define ADDRESS type(c_ptr)
#else
#define USE_MPI
#define INCLUDE_MPI include 'mpif.h'
#define ADDRESS integer(MPI_ADDRESS_KIND)
#endif

#if defined(F08)
#define HANDLE(kind) type(kind)
#define STATUS(name) type(MPI_Status) :: name
#define TAG_OF(status) status%MPI_TAG
#define IERROR
#else
#define HANDLE(kind) integer
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define TAG_OF(status) status(MPI_TAG)
#define IERROR , ierr
#endif
