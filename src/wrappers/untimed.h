/* The short way through a poll's entry point, for a poll that joins a batch: see tracer/batch.h.
 *
 * It reads no clock, and fills in only as much of the call as a callback or a signal handler would
 * look at. If the poll does anything but fail within the batch, untimed_resume() fills in the rest,
 * and the usual hooks end it. Each begin hook of a poll in calls.txt has its untimed_ form here. */
#ifndef WRAPPERS_UNTIMED_H
#define WRAPPERS_UNTIMED_H

#include "tracer/nesting.h"
#include "wrappers/wrapper.h"

/* The usual way is a function of its own, which keeps its registers out of the short one. */
#define TIMED_POLL static __attribute__((noinline))

/* Its address never leaves the entry point, so the compiler keeps it in registers. */
struct untimed {
    struct mpi_call *call;
    enum function function;
    enum binding binding;
    uint64_t origin;
    /* The begin hook sets these. */
    struct recorder *recorder;
    uint64_t handle;
    struct poll_run *run;
};

/* False if the poll has to be timed. */
ALWAYS_INLINE bool untimed_find_run(struct untimed *poll)
{
    struct recorder *recorder = poll->recorder = recorder_current;
    if (unlikely((recorder->depth | atomic_load_explicit(&tracer_detours, memory_order_relaxed)) ||
                 recorder->batch.jiffy != jiffy_now() || --recorder->batch.left < 0))
        return false;
    struct poll_run *runs = poll->run = recorder->live->header.polls.runs;
    bool has_handle = !__builtin_constant_p(poll->handle);
    while (unlikely(poll->run->origin != poll->origin || poll->run->function != poll->function ||
                    (has_handle && poll->run->handle != poll->handle)))
        if (++poll->run >= runs + recorder->poll_run_count)
            return false;
    return true;
}

ALWAYS_INLINE bool untimed_open(struct untimed *poll)
{
    struct call *call = &poll->call->base;
    call->recorder = poll->recorder;
    call->function = (uint16_t)poll->function;
    call->depth = 0;
    call->poll_run = poll->run;
    call_note_open(call, poll->recorder, 0, poll->function, ROUTE_POLL);
    poll_run_step(poll->run);
    return true;
}

ALWAYS_INLINE bool untimed_plain_begin(struct untimed *poll)
{
    return untimed_find_run(poll) && untimed_open(poll);
}

ALWAYS_INLINE bool untimed_window_begin(struct untimed *poll, MPI_Win window)
{
    poll->handle = HANDLE(window);
    return untimed_plain_begin(poll);
}

ALWAYS_INLINE bool untimed_probe_begin(struct untimed *poll, int rank, int tag, MPI_Comm comm)
{
    poll->handle = HANDLE(comm);
    if (!untimed_find_run(poll))
        return false;
    poll->run->args[0] = peer_of(rank);
    poll->run->args[1] = tag_of(tag);
    return untimed_open(poll);
}

_Static_assert((int)LOCAL_REQUESTS <= MAX_AWAITED, "the live buffer lists all of a short list");

ALWAYS_INLINE bool untimed_completion_begin(struct untimed *poll, int count, const void *requests)
{
    if (unlikely(count < 1 || count > LOCAL_REQUESTS || !requests) || !untimed_find_run(poll))
        return false;
    struct live_header *header = &poll->recorder->live->header;
    header->awaited_count = (uint64_t)count;
    header->awaited[0] = poll->call->local_handles[0] =
        HANDLE(request_in(poll->binding, requests, 0));
    for (int i = 1; unlikely(i < count); i++)
        header->awaited[i] = poll->call->local_handles[i] =
            HANDLE(request_in(poll->binding, requests, i));
    poll->call->request_count = count;
    poll->call->requests = requests;
    return untimed_open(poll);
}

ALWAYS_INLINE bool untimed_peek_begin(struct untimed *poll, MPI_Request request)
{
    if (!untimed_find_run(poll))
        return false;
    struct live_header *header = &poll->recorder->live->header;
    poll->call->requests = NULL;
    header->awaited_count = poll->call->request_count = 1;
    header->awaited[0] = poll->call->local_handles[0] = HANDLE(request);
    return untimed_open(poll);
}

ALWAYS_INLINE void untimed_abandon_if_open(struct mpi_call *const *open)
{
    if (*open)
        nesting_abandon(&(*open)->base);
}

#define FORWARD_UNTIMED(call, statement) FORWARD_OR(untimed_abandon_if_open, call, statement)

/* True, and the call is closed, if the poll has failed and its batch is still open. A call that a
 * callback has made meanwhile changes the generation, and a mark ends the batch. */
ALWAYS_INLINE bool untimed_end_if_failed(const struct untimed *poll, int error, const int *flag)
{
    struct recorder *recorder = recorder_current;
    if (unlikely(error || *flag || recorder->generation != poll->call->base.generation ||
                 recorder->batch.jiffy != jiffy_now()))
        return false;
    poll_run_step(poll->call->base.poll_run);
    recorder->depth = 0;
    return true;
}

/* Makes the call what it would be had it begun the usual way. */
ALWAYS_INLINE void untimed_resume(const struct untimed *poll)
{
    struct mpi_call *call = poll->call;
    call->binding = poll->binding;
    call->ends_slowly = 0;
    call->handles = call->local_handles;
    call->base.route = ROUTE_POLL;
    call->base.origin = poll->origin;
    call->base.handle = poll->handle;
    call->base.args[0] = call->base.poll_run->args[0];
    call->base.args[1] = call->base.poll_run->args[1];
    call_resume_untimed_poll(&call->base);
}

#endif
