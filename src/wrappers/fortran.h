/* Looks at Fortran's arguments. What is forwarded is always the original. */
#ifndef WRAPPERS_FORTRAN_H
#define WRAPPERS_FORTRAN_H

#include "wrappers/datatypes.h"
#include "wrappers/objects.h"

_Static_assert(_Generic((MPI_Fint)0, int : 1, default : 0),
               "hooks read INTEGER and LOGICAL as int");
#ifdef MPI_F_STATUS_SIZE
_Static_assert(MPI_F_STATUS_SIZE * sizeof(int) == sizeof(MPI_Status), "statuses have one layout");
#endif

/* The addresses that stand for a constant: in mpif.h and `use mpi`, and in `use mpi_f08`. */
struct sentinels {
    const void *in_place[2], *status_ignore[2], *statuses_ignore[2];
};
extern struct sentinels sentinels __attribute__((visibility("hidden")));

/* Finds what an entry point forwards to, and keeps it in `*next`. It also sets the sentinels. */
void *fortran_resolve(void *_Atomic *next, const char *name, const char *profiling_name);

ALWAYS_INLINE void *fortran_next(void *_Atomic *next, const char *name, const char *profiling_name)
{
    void *found = atomic_load_explicit(next, memory_order_acquire);
    return likely(found) ? found : fortran_resolve(next, name, profiling_name);
}

ALWAYS_INLINE const void *fortran_buffer(const void *buffer, enum binding binding)
{
    return buffer == sentinels.in_place[binding == BINDING_F08] ? MPI_IN_PLACE : buffer;
}

/* An array descriptor starts with the array's address. */
ALWAYS_INLINE const void *described_buffer(const void *descriptor)
{
    return fortran_buffer(*(const void *const *)descriptor, BINDING_F08);
}

/* Programs mix the two up, and some MPIs let them. */
ALWAYS_INLINE bool fortran_ignores(const void *status, enum binding binding)
{
    return status == sentinels.status_ignore[binding == BINDING_F08] ||
           status == sentinels.statuses_ignore[binding == BINDING_F08];
}

/* Open MPI's conversions are searches, as costly as the rest of a wrapper. Where `keep` holds, the
 * result stays good until `converted` is next cleared. */
#ifdef OPEN_MPI
#define CONVERSION(name, type, kind, keep)                              \
    ALWAYS_INLINE type name##_from_fortran(const void *argument)        \
    {                                                                   \
        unsigned index = *(const unsigned *)argument;                   \
        type handle = index < CONVERTED ? converted.name[index] : NULL; \
        if (likely(handle))                                             \
            return handle;                                              \
        handle = PMPI_##kind##_f2c((MPI_Fint)index);                    \
        if (index < CONVERTED && (keep))                                \
            converted.name[index] = handle;                             \
        return handle;                                                  \
    }
#else
#define CONVERSION(name, type, kind, keep)                       \
    ALWAYS_INLINE type name##_from_fortran(const void *argument) \
    {                                                            \
        return PMPI_##kind##_f2c(*(const MPI_Fint *)argument);   \
    }
#endif
CONVERSION(comm, MPI_Comm, Comm, true)
CONVERSION(win, MPI_Win, Win, true)
CONVERSION(type, MPI_Datatype, Type, (uint8_t)datatype_facts(handle) != DATATYPE_DERIVED)
CONVERSION(op, MPI_Op, Op, operator_of(handle) != OPERATOR_OTHER)

/* Without the blanks that MPI strips too. */
struct text fortran_text(const char *text, size_t length);

#endif
