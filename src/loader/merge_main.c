/* bin/mpitrace-merge: starts the merger of the build whose MPI has launched this process. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loader/builds.h"

/* Open MPI is started through PMIx, and MPICH and its derivatives through PMI. */
static void prefer_the_launchers(struct builds *builds)
{
    const char *version = getenv("OMPI_VERSION");
    char open_mpi[64];
    (void)snprintf(open_mpi, sizeof open_mpi, "Open MPI %s", version ? version : "");
    if (getenv("OMPI_COMM_WORLD_RANK") || getenv("PMIX_RANK"))
        builds_prefer(builds, open_mpi);
    else
        builds_prefer(builds, getenv("I_MPI_ROOT") ? "Intel MPI" : "MPICH, Cray MPICH or MVAPICH");
}

int main(int argc, char **argv)
{
    (void)argc;
    char *libdir = builds_libdir_of_command();
    struct builds builds = libdir ? builds_find(libdir, NULL) : (struct builds){0};
    if (builds.count) {
        prefer_the_launchers(&builds);
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%s/" BUILD_MERGER, builds.folders[0]);
        execv(path, argv);
        (void)fprintf(stderr, "mpitrace-merge: cannot run %s: %s\n", path, strerror(errno));
    } else {
        (void)fprintf(stderr,
                      "mpitrace-merge: no build for an MPI is installed in %s/" BUILDS_FOLDER
                      "; 'mpitrace merge' needs none\n",
                      libdir ? libdir : "lib");
    }
    builds_free(&builds);
    free(libdir);
    return EXIT_FAILURE;
}
