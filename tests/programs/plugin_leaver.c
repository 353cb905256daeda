/* Loads a library by a relative path from the folder of the first argument, and moves to the second
 * before it calls it. A third argument makes it join the library's code with the pages before it.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <mpi.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    MPI_Init(NULL, NULL);
    void *library = chdir(argv[1]) == 0 ? dlopen("./plugin.so", RTLD_NOW) : NULL;
    if (!library || chdir(argv[2]) != 0)
        return 1;
    void (*plugin)(void) = (void (*)(void))dlsym(library, "plugin");
    Dl_info found;
    if (argc > 3 && dladdr((void *)plugin, &found))
        mprotect(found.dli_fbase, 1, PROT_READ | PROT_EXEC);
    plugin();
    MPI_Finalize();
    return 0;
}
