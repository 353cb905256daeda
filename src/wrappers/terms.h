/* Turns this MPI's constants into the format's, which are the same for every MPI. */
#ifndef WRAPPERS_TERMS_H
#define WRAPPERS_TERMS_H

#include "format/varint.h"
#include "format/vocabulary.h"
#include "functions.h"

ALWAYS_INLINE int peer_of(int rank)
{
    if (likely(rank >= 0))
        return rank;
    return rank == MPI_PROC_NULL    ? PEER_NULL
           : rank == MPI_ANY_SOURCE ? PEER_ANY
           : rank == MPI_ROOT       ? PEER_ROOT
                                    : PEER_NONE;
}

ALWAYS_INLINE int tag_of(int tag)
{
    return tag == MPI_ANY_TAG ? TAG_ANY : tag;
}

ALWAYS_INLINE int assertion_of(int assertion)
{
    if (likely(!assertion))
        return 0;
    return (assertion & MPI_MODE_NOCHECK ? ASSERT_NOCHECK : 0) |
           (assertion & MPI_MODE_NOSTORE ? ASSERT_NOSTORE : 0) |
           (assertion & MPI_MODE_NOPUT ? ASSERT_NOPUT : 0) |
           (assertion & MPI_MODE_NOPRECEDE ? ASSERT_NOPRECEDE : 0) |
           (assertion & MPI_MODE_NOSUCCEED ? ASSERT_NOSUCCEED : 0);
}

ALWAYS_INLINE enum rma_operator operator_of(MPI_Op op)
{
#define IS_OPERATOR(name) op == MPI_##name ? OPERATOR_##name:
    return OPERATORS(IS_OPERATOR) OPERATOR_OTHER;
#undef IS_OPERATOR
}

/* The accessors cost as much as the rest of a wrapper, so the two layouts that most MPIs share
 * are read directly. Each is fixed by its MPI's binary interface. */
ALWAYS_INLINE int64_t status_bytes(const MPI_Status *status)
{
#if defined(OPEN_MPI)
    return (int64_t)status->_ucount;
#elif defined(MPICH_NUMVERSION)
    return (int64_t)((unsigned)status->count_hi_and_cancelled >> 1) << 32 |
           (unsigned)status->count_lo;
#else
    MPI_Count bytes = 0;
    real.Get_elements_x(status, MPI_BYTE, &bytes);
    return bytes;
#endif
}

enum error_class error_class_of(int code);
enum file_mode file_mode_of(int mode);
enum whence whence_of(int whence);

#endif
