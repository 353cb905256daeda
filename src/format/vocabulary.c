#include "format/vocabulary.h"

#include <stddef.h>

#define NAME_AT(names, index) ((names)[(index) < sizeof(names) / sizeof *(names) ? (index) : 0])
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
    static const char *const names[] = {"other", OPERATORS(MPI_NAME)};
    return NAME_AT(names, op);
}

const char *datatype_name(unsigned datatype)
{
    static const char *const names[] = {"derived", DATATYPES(MPI_NAME)};
    return NAME_AT(names, datatype);
}

const char *error_name(unsigned error)
{
    static const char *const names[] = {"MPI_SUCCESS", ERROR_CLASSES(MPI_ERROR_NAME)};
    return NAME_AT(names, error);
}

struct traffic traffic_at_start(const struct function_info *function, const int64_t *args,
                                const int64_t *results)
{
    if (function->shape == SHAPE_COLLECTIVE)
        return (struct traffic){(uint64_t)results[RESULT_SENT], (uint64_t)results[RESULT_RECEIVED]};
    if (args[ARG_PEER] == PEER_NULL)
        return (struct traffic){0, 0};
    switch (function->shape) {
    case SHAPE_SEND:
    case SHAPE_SENDRECV:
    case SHAPE_PUT:
        return (struct traffic){(uint64_t)args[ARG_BYTES], 0};
    case SHAPE_GET:
        return (struct traffic){0, (uint64_t)args[ARG_BYTES]};
    case SHAPE_ATOMIC:
        return (struct traffic){(uint64_t)args[ARG_BYTES], (uint64_t)args[ARG_FETCHED]};
    default:
        return (struct traffic){0, 0};
    }
}

struct traffic traffic_at_finish(enum shape shape, uint64_t bytes)
{
    return shape == SHAPE_FILE_WRITE ? (struct traffic){bytes, 0} : (struct traffic){0, bytes};
}
