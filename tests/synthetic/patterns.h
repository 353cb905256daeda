/* The programs that a synthetic run can pretend to be. */
#ifndef SYNTHETIC_PATTERNS_H
#define SYNTHETIC_PATTERNS_H

#include "writer.h"

struct pattern {
    const char *name, *help;
    void (*round)(struct writer *writer, int64_t number);
};

/* The last has no name. */
extern const struct pattern patterns[];

/* MPI_Init and MPI_Win_allocate; whole rounds, on each thread in turn, until they have made the
 * plan's calls; MPI_Win_free and MPI_Finalize. A killed rank stops instead of those two: an even
 * one in an MPI_Recv from the next, an odd one after 5 failed calls of MPI_Test. */
void pattern_write(const struct pattern *pattern, const struct plan *plan, int rank,
                   struct buffer *buffers);

#endif
