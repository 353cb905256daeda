/* The exchange between the processes of an MPI job. It calls only PMPI, so that a tracer which the
 * job's environment still preloads does not trace it. */
#ifndef CLI_MPI_PROCESSES_H
#define CLI_MPI_PROCESSES_H

#include "engine/exchange.h"

/* These initialize and finalize MPI. Each process of MPI_COMM_WORLD is one worker. */
struct exchange *processes_open(int *argc, char ***argv);
void processes_close(struct exchange *exchange);

#endif
