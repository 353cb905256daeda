/* Usage: loading_host [STEP]...
 *
 * Takes the steps in turn: `now`, `lazy` and `deep` say how the next libraries are opened, `close`
 * closes the last, a path opens a library, and any other word calls that function of it. Then it
 * prints each MPI library that is loaded. With -DSTARTS_MPI, the steps are taken inside MPI. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef STARTS_MPI
#include <mpi.h>
#endif

static int print_if_mpi(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size, (void)context;
    const char *name = basename(info->dlpi_name);
    if (strstr(name, "libmpi") && !strstr(name, "libmpitrace"))
        printf("loaded %s\n", info->dlpi_name);
    return 0;
}

static void *found(void *result)
{
    if (!result) {
        fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return result;
}

int main(int argc, char **argv)
{
#ifdef STARTS_MPI
    MPI_Init(NULL, NULL);
#endif
    int binding = RTLD_NOW, scope = RTLD_LOCAL;
    void *library = NULL;
    for (char **step = argv + 1; step < argv + argc; step++) {
        if (strcmp(*step, "now") == 0 || strcmp(*step, "lazy") == 0)
            binding = **step == 'n' ? RTLD_NOW : RTLD_LAZY;
        else if (strcmp(*step, "deep") == 0)
            scope = RTLD_DEEPBIND;
        else if (strcmp(*step, "close") == 0)
            dlclose(found(library));
        else if (strchr(*step, '/'))
            library = found(dlopen(*step, binding | scope));
        else
            ((int (*)(int, char **))found(dlsym(library, *step)))(0, NULL);
    }
#ifdef STARTS_MPI
    MPI_Finalize();
#endif
    dl_iterate_phdr(print_if_mpi, NULL);
    return 0;
}
