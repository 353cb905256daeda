#include "format/vocabulary.h"

#include <stddef.h>

#define NAME_AT(names, index) \
    ((names)[(index) < sizeof(names) / sizeof *(names) && (names)[index] ? (index) : 0])
#define ATOMIC_NAME(name, text) [ATOMIC_##name] = (text),
#define MPI_NAME(name) "MPI_" #name,
#define MPI_ERROR_NAME(name) "MPI_ERR_" #name,

const char *family_name(unsigned family)
{
    static const char *const names[FAMILY_COUNT] = {"other", "p2p", "collective", "rma",
                                                    "comm",  "io",  "datatype"};
    return NAME_AT(names, family);
}

const char *operator_name(unsigned op)
{
    static const char *const names[] = {"other", OPERATORS(MPI_NAME) ATOMIC_OPERATORS(ATOMIC_NAME)};
    return NAME_AT(names, op);
}

const char *datatype_name(unsigned datatype)
{
    static const char *const names[] = {"derived", DATATYPES(MPI_NAME) ATOMIC_TYPES(ATOMIC_NAME)};
    return NAME_AT(names, datatype);
}

const char *error_name(unsigned error)
{
    static const char *const names[] = {"MPI_SUCCESS", ERROR_CLASSES(MPI_ERROR_NAME)};
    return NAME_AT(names, error);
}
