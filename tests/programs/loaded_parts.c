/* Parts of a job, for loading_host.c to call. With -DAT_LOAD, loading it starts MPI. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

/* Of MPI 4, which not every MPI has. */
extern char partitioned_send[] __asm__("MPI_Psend_init") __attribute__((weak));

#ifdef AT_LOAD
__attribute__((constructor))
#endif
void start(void)
{
    MPI_Init(NULL, NULL);
}

void start_past_the_tracer(void)
{
    PMPI_Init(NULL, NULL);
}

void sum(void)
{
    static int (*const reduce)(const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm) =
        MPI_Allreduce;
    int (*const volatile *through_data)(const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm) =
        &reduce;
    int one = 1, ranks = 0;
    (*through_data)(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("sum %d\n", ranks);
}

void probe(void)
{
    printf("weak %d, by name %d\n", partitioned_send != NULL,
           dlsym(RTLD_DEFAULT, "MPI_Psend_init") != NULL);
}

void finish(void)
{
    MPI_Finalize();
}
