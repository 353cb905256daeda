/* The tracer's side of mpitrace.h, and MPI_Pcontrol. */
#include "mpitrace.h"

#include "tracer/marks.h"
#include "tracer/nesting.h"
#include "tracer/system.h"
#include "wrappers/mpi_init_wrappers.h"
#include "wrappers/unrecorded.h"

static void serve(int request, const char *name, size_t length, double value)
{
    static const enum mark marks[] = {[MPITRACE_REGION_BEGIN] = MARK_REGION_BEGIN,
                                      [MPITRACE_REGION_END] = MARK_REGION_END,
                                      [MPITRACE_VALUE] = MARK_VALUE};
    KEEP_ERRNO;
    wrappers_set_up();
    note_overlap_with_completion();
    struct recorder *recorder = nesting_prepare_mark();
    if (!recorder)
        return;
    if (request == MPITRACE_PAUSE)
        unrecorded_pause(recorder);
    else if (request == MPITRACE_RESUME)
        unrecorded_resume(recorder);
    else if (name && request >= 0 && request <= MPITRACE_VALUE)
        mark_named(recorder, marks[request], name, length, value);
}

EXPORT const mpitrace_function mpitrace_entry = serve;

void control_begin(struct mpi_call *call, int level)
{
    KEEP_ERRNO;
    struct recorder *recorder = call->base.recorder;
    if ((level == 0 || level == 1) && !recorder_has_uncommitted(recorder)) {
        nesting_record_open_polls(recorder);
        (level ? unrecorded_resume : unrecorded_pause)(recorder);
    }
    query_begin(call);
}
