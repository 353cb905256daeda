/* Writes the marks that stand in for calls which were left out: for one, or for a tally of many.
 * Which calls need one is for unrecorded.h to say. */
#ifndef WRAPPERS_STAND_INS_H
#define WRAPPERS_STAND_INS_H

#include "wrappers/wrapper.h"

/* A call that was left out, as the reader gets it. */
struct stand_in {
    uint64_t origin, handle;
    uint64_t request; /* the one that it starts, if it is MPI_Start or MPI_Startall */
    int64_t args[FIELD_COUNT], results[FIELD_COUNT];
    uint32_t function;
};

/* For a call on ROUTE_UNRECORDED, with the first `count` of its results. */
struct stand_in stand_in_for(const struct mpi_call *call, const int64_t *results, unsigned count);

/* With a `count`, it only takes so many places in the order of messages or collectives. */
void stand_in_write(struct recorder *recorder, const struct stand_in *call, uint64_t count,
                    uint64_t time);

/* The process has one table of tallies, which one thread may use at a time. It is written when it
 * is full, and writing empties it. With FUNCTION_Start, `handle` is a request. */
void tallies_add(const struct mpi_call *call, uint32_t function, uint64_t handle, int64_t peer,
                 int64_t tag);
void tallies_write(struct recorder *recorder, uint64_t time);

#endif
