#include "wrappers/fortran.h"

#include <pthread.h>

#include "tracer/system.h"
#include "wrappers/lookup.h"

struct sentinels sentinels;

static void *variable(const char *name)
{
    return lookup_fortran(name, name);
}

static void find_sentinels(void)
{
#ifdef OPEN_MPI
    const void *in_place = variable("mpi_fortran_in_place_");
    sentinels = (struct sentinels){{in_place, in_place},
                                   {MPI_F_STATUS_IGNORE, MPI_F_STATUS_IGNORE},
                                   {MPI_F_STATUSES_IGNORE, MPI_F_STATUSES_IGNORE}};
#else
    /* MPICH and its kin note their addresses only in the first Fortran call that needs them. */
    void (*note_addresses)(void) = variable("mpirinitf_");
    if (note_addresses)
        note_addresses();
    void **in_place = variable("MPIR_F_MPI_IN_PLACE");
    void **status = variable("MPI_F_STATUS_IGNORE");
    void **statuses = variable("MPI_F_STATUSES_IGNORE");
    sentinels = (struct sentinels){
        {in_place ? *in_place : NULL, variable("MPIR_F08_MPI_IN_PLACE")},
        {status ? *status : NULL, variable("MPIR_F08_MPI_STATUS_IGNORE_OBJ")},
        {statuses ? *statuses : NULL, variable("MPIR_F08_MPI_STATUSES_IGNORE_OBJ")}};
#endif
}

void *fortran_resolve(void *_Atomic *next, const char *name, const char *profiling_name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    KEEP_ERRNO;
    void *found = lookup_fortran(name, profiling_name);
    pthread_once(&once, find_sentinels);
    *next = found;
    return found;
}

struct text fortran_text(const char *text, size_t length)
{
    length = (unsigned)length; /* older compilers pass an int */
    while (length && text[length - 1] == ' ')
        length--;
    for (; length && *text == ' '; length--)
        text++;
    return (struct text){text, length};
}
