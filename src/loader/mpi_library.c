#include "loader/mpi_library.h"

#include <ctype.h>
#include <string.h>

/* Every MPI defines it, and no PMPI layer has reason to. */
#define TELLTALE "PMPI_Wtick"

enum {
    MAX_VERSION_LENGTH = 1 << 14 /* more than any MPI's MPI_MAX_LIBRARY_VERSION_STRING */
};

bool mpi_library_is(const struct object *object)
{
    return object_address(object, TELLTALE);
}

bool mpi_library_first(struct object *mpi)
{
    return object_defining(TELLTALE, mpi);
}

static bool is_mpi(const struct object *object, void *context)
{
    (void)context;
    return mpi_library_is(object);
}

bool mpi_library_has_appeared(void)
{
    static unsigned long long objects_seen;
    static bool has_appeared;
    unsigned first_new;
    if (!has_appeared && objects_find_new(&objects_seen, &first_new))
        has_appeared = objects_visit_from(first_new, is_mpi, NULL);
    return has_appeared;
}

/* The library's constructors may not have run yet. These two families do not need them to tell
 * their version, but one that only passes calls on to another MPI would. */
static bool knows_its_version(const struct object *mpi)
{
    return object_address(mpi, "ompi_mpi_comm_world") || object_address(mpi, "MPIR_Dup_fn");
}

const char *mpi_library_describe(const struct object *mpi)
{
    static char version[MAX_VERSION_LENGTH];
    int (*get_version)(char *, int *) = object_address(mpi, "PMPI_Get_library_version");
    if (!get_version || !knows_its_version(mpi) || get_version(version, &(int){0}) != 0)
        return mpi->path;
    /* "MPICH Version:\t4.0.2\n..." or "Open MPI v4.1.4, package..." */
    size_t length = 0;
    for (const char *at = version; *at && !strchr(",\n", *at); at++)
        if (!isspace((unsigned char)at[0]) || !isspace((unsigned char)at[1]))
            version[length++] = isspace((unsigned char)*at) ? ' ' : *at;
    version[length] = '\0';
    return version;
}

bool mpi_library_was_started(const struct object *mpi)
{
    int (*initialized)(int *) = object_address(mpi, "PMPI_Initialized");
    int flag = 0;
    return initialized && initialized(&flag) == 0 && flag;
}
