/* The builds that are installed in a prefix, one for each MPI.
 *
 * A build is the folder LIBDIR/mpitrace/SONAME/NAME, such as libmpi.so.40/openmpi-4.1.4. The soname
 * of an MPI library stands for its binary interface, so a process looks into only one folder. If
 * the MPI comes with an OpenSHMEM, a folder with that library's soname in the build has a tracer
 * for both. */
#ifndef LOADER_BUILDS_H
#define LOADER_BUILDS_H

#include <stddef.h>

#define BUILDS_FOLDER "mpitrace"
#define BUILD_TRACER "tracer.so"
#define BUILD_MERGER "mpitrace-merge"

struct builds {
    char **folders;
    size_t count;
};

/* The builds for MPI libraries of that soname, or all builds if it is NULL, in order of name. */
struct builds builds_find(const char *libdir, const char *soname);

/* Moves to the front the build that best fits an MPI which describes itself with this text, as by
 * MPI_Get_library_version: one for the same implementation, and then for the nearest version. */
void builds_prefer(struct builds *builds, const char *description);

void builds_free(struct builds *builds);

/* What a build was configured with, in words for the user. Empty if it cannot be read. */
struct build_facts {
    char mpi[128], papi[512];
};
struct build_facts build_facts(const char *folder);

/* The libdir that was installed with the running command, to be freed. NULL on failure. */
char *builds_libdir_of_command(void);

#endif
