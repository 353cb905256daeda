/* An interpreter that gives the version in VERSION if that is set, and has a function for ctypes.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>

int Py_BytesMain(int argc, char **argv);

const char *Py_GetVersion(void)
{
    const char *(*real)(void) = dlsym(RTLD_NEXT, __func__);
    return getenv("VERSION") ? getenv("VERSION") : real();
}

void synchronize(void)
{
    MPI_Barrier(MPI_COMM_WORLD); /* in C */
}

int main(int argc, char **argv)
{
    return Py_BytesMain(argc, argv);
}
