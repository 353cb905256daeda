/* Lets one program hold many scenarios, which scenarios.py finds again in the trace. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define PLAY(scenario) play(#scenario, scenario)

static int rank;      /* in the world */
static MPI_Comm comm; /* the scenario's own copy of the world, named after it */

static inline void check(int holds, const char *text, const char *file, int line)
{
    if (!holds) {
        fprintf(stderr, "%s:%d: rank %d: not true: %s\n", file, line, rank, text);
        exit(1);
    }
}

static inline int error_class(int code)
{
    int class_of_code;
    MPI_Error_class(code, &class_of_code);
    return class_of_code;
}

static inline void play(const char *name, void (*scenario)(void))
{
    char label[MPI_MAX_OBJECT_NAME];
    snprintf(label, sizeof label, "scenario %s", name);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_name(comm, label);
    scenario();
    MPI_Comm_free(&comm);
}

/* Orders the ranks without showing in the trace. */
static inline void untraced_barrier(void)
{
    PMPI_Barrier(MPI_COMM_WORLD);
}

#endif
