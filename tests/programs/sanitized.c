/* One barrier, for builds with sanitizers. With an argument, it then writes past an allocation. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef OWN_OPTIONS
const char *__asan_default_options(void)
{
    return "exitcode=42";
}
#endif

int main(int argc, char **argv)
{
    (void)argv;
    MPI_Init(NULL, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    printf("ASAN_OPTIONS=%s\n", getenv("ASAN_OPTIONS"));
    volatile char *byte = malloc(1);
    byte[argc - 1] = 0;
    free((void *)byte);
    return 0;
}
