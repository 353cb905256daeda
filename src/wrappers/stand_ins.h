/* Writes the marks that stand in for unrecorded calls: one mark for a call, or for a tally of many.
 * unrecorded.h decides which calls need one. */
#ifndef WRAPPERS_STAND_INS_H
#define WRAPPERS_STAND_INS_H

#include "wrappers/wrapper.h"

/* An unrecorded call, as the reader gets it. */
struct stand_in {
    uint64_t origin, handle;
    uint64_t request; /* the one that it starts, if it is MPI_Start or MPI_Startall */
    int64_t args[FIELD_COUNT], results[FIELD_COUNT];
    uint32_t function;
};

/* Describes a call on ROUTE_UNRECORDED, with the first `count` of its results. */
struct stand_in stand_in_for(const struct mpi_call *call, const int64_t *results, unsigned count);

/* Writes the mark. With a `count`, it only stands for so many places in the order of messages or
 * collectives. */
void stand_in_write(struct recorder *recorder, const struct stand_in *call, uint64_t count,
                    uint64_t time);

/* Writes the mark that the items of an unrecorded Wait or Test belong to, if it has written any. */
void stand_in_end_items(const struct mpi_call *call);

enum {
    MAX_TALLIES = 4096,
    TALLY_PLACES = 2 * MAX_TALLIES
};

/* A table of tallies, which one thread may use at a time. It starts zeroed. */
struct tallies {
    unsigned count;
    uint16_t places[TALLY_PLACES]; /* open addressing: a tally's position + 1 */
    /* So many messages on one channel, collectives in one scope, or starts of one request. */
    struct tally {
        uint64_t handle, count;
        uint32_t function;
        int peer, tag;
        uint32_t place;
    } list[MAX_TALLIES];
};

/* Writes the table first if it is full. With FUNCTION_Start, `handle` is a request. */
void tallies_add(struct tallies *tallies, const struct mpi_call *call, uint32_t function,
                 uint64_t handle, int64_t peer, int64_t tag);

/* Writes a mark for each tally, and empties the table. */
void tallies_write(struct tallies *tallies, struct recorder *recorder, uint64_t time);

#endif
