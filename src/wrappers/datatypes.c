#include "wrappers/datatypes.h"

/* An MPI need not have these. */
#ifndef MPI_INTEGER1
#define MPI_INTEGER1 MPI_DATATYPE_NULL
#endif
#ifndef MPI_INTEGER2
#define MPI_INTEGER2 MPI_DATATYPE_NULL
#endif
#ifndef MPI_INTEGER4
#define MPI_INTEGER4 MPI_DATATYPE_NULL
#endif
#ifndef MPI_INTEGER8
#define MPI_INTEGER8 MPI_DATATYPE_NULL
#endif
#ifndef MPI_REAL4
#define MPI_REAL4 MPI_DATATYPE_NULL
#define MPI_COMPLEX8 MPI_DATATYPE_NULL
#endif
#ifndef MPI_REAL8
#define MPI_REAL8 MPI_DATATYPE_NULL
#define MPI_COMPLEX16 MPI_DATATYPE_NULL
#endif

struct cache datatype_cache;

#define AS_HANDLE(name) MPI_##name,
static const MPI_Datatype predefined[] = {MPI_DATATYPE_NULL, DATATYPES(AS_HANDLE)};
enum {
    PREDEFINED_COUNT = sizeof predefined / sizeof(MPI_Datatype)
};

uint64_t datatype_ask(MPI_Datatype type)
{
    unsigned name = DATATYPE_DERIVED;
    for (unsigned i = PREDEFINED_COUNT - 1; i > DATATYPE_DERIVED; i--)
        name = predefined[i] == type ? i : name;
    MPI_Count size = 0;
    if (type != MPI_DATATYPE_NULL)
        real.Type_size_x(type, &size);
    uint64_t facts = (uint64_t)(size > 0 ? size : 0) << TYPE_SIZE_SHIFT | TYPE_KNOWN | name;
    cache_put(&datatype_cache, HANDLE(type), facts);
    return facts;
}

void datatypes_setup(void)
{
    for (int i = 0; i < PREDEFINED_COUNT; i++)
        datatype_learn(predefined[i]);
}

void datatype_committed(struct mpi_call *call, MPI_Datatype type)
{
    (void)call;
    datatype_ask(type);
}

/* This runs before the real call, since another thread may get the handle right after that. */
void datatype_to_be_freed(struct mpi_call *call, MPI_Datatype type)
{
    (void)call;
    cache_put(&datatype_cache, HANDLE(type), 0);
}
