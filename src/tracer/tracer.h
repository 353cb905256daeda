/* The tracer's life in one process: from the first MPI call to exit. */
#ifndef TRACER_TRACER_H
#define TRACER_TRACER_H

#include <stdatomic.h>

#include "format/definitions.h"

/* Reasons for calls to leave the fast path. The low bits are those of enum omission. */
enum detour {
    DETOUR_STOPPED = OMITTED_SUMMARY | OMITTED_TAIL, /* for good */
    DETOUR_FILTER = OMITTED_FILTER,
    DETOUR_PAUSE = OMITTED_PAUSE,
    DETOUR_OFF = 1 << 11,
    DETOUR_COUNTERS = 1 << 12,
    DETOUR_CALLERS = 1 << 13,
};

extern _Atomic unsigned tracer_detours __attribute__((visibility("hidden")));

/* The functions that calls are numbered by. */
extern const struct function_info *tracer_functions;

/* Reads the settings. Call it once, at the first MPI call; it prints and creates nothing. */
void tracer_setup(const struct function_info *functions, size_t count, const char *mpi);

/* These bracket MPI_Init and MPI_Session_init, which may happen more than once. The run's files are
 * made before it if the launcher tells the rank, so that a job that hangs there leaves a trace. */
void tracer_before_init(void);
void tracer_after_init(int rank, int size);

/* Call it when MPI_Finalize or MPI_Session_finalize has been recorded to its end. */
void tracer_after_finalize(void);

/* From now on calls are only counted, for this reason. */
void tracer_leave_out(enum omission reason);

#endif
