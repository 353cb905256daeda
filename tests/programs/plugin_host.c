/* Loads, calls and unloads each library that it is given, and prints where the function was. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    MPI_Init(NULL, NULL);
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        void (*plugin)(void) = (void (*)(void))dlsym(library, "plugin");
        plugin(); /* host */
        fprintf(stderr, "plugin at %p\n", (void *)plugin);
        dlclose(library);
    }
    MPI_Finalize();
    return 0;
}
