/* Loads each library that it is given, has it call back, and unloads it, all several times over. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static void called_back(void)
{
    usleep(500);
    MPI_Barrier(MPI_COMM_WORLD); /* called_back */
}

int main(int argc, char **argv)
{
    MPI_Init(NULL, NULL);
    for (int i = 0; i < 10 * (argc - 1); i++) {
        void *library = dlopen(argv[1 + i % (argc - 1)], RTLD_NOW);
        void (*plugin)(void (*)(void)) = (void (*)(void (*)(void)))dlsym(library, "plugin");
        plugin(called_back); /* host */
        printf("%p\n", (void *)plugin);
        dlclose(library);
    }
    MPI_Finalize();
    return 0;
}
