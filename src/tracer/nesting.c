#include "tracer/nesting.h"

#include <sys/mman.h>
#include <unistd.h>

#include "tracer/modules.h"
#include "tracer/store.h"
#include "tracer/system.h"

enum {
    /* No stack that can run MPI is smaller, so frames that are closer share one. */
    SMALLEST_STACK = 16 << 10
};

/* Sends every call that is open now through nesting_return_to(). */
static void next_generation(struct recorder *recorder)
{
    recorder->generation += MAX_THREADS;
}

static void close_innermost(struct recorder *recorder)
{
    struct open_call *open = &recorder->open[recorder->depth - 1];
    nesting_record_open_polls(recorder);
    if (open->route == ROUTE_EVENT) {
        recorder_settle(recorder);
        if (tracer_detours & DETOUR_COUNTERS)
            counters_record(recorder);
        encoder_abandon(&recorder->encoder, clock_ticks());
        recorder_commit(recorder);
    }
    recorder->live->header.unrecorded.begin = 0;
    next_generation(recorder);
    open->closed_in = recorder->generation;
    recorder->depth--;
    recorder_make_room(recorder);
}

/* A fiber's stack may have been freed since its call began. */
static bool is_mapped(const struct call *call)
{
    KEEP_ERRNO;
    size_t page = (size_t)getpagesize();
    size_t offset = (uintptr_t)call % page;
    unsigned char resident[2];
    return mincore((char *)call - offset, offset + sizeof *call, resident) == 0 || errno != ENOMEM;
}

/* Whether the innermost open call has its frame above `address`, and that frame is intact. */
__attribute__((no_sanitize("address", "thread"))) static bool
innermost_surrounds(const struct recorder *recorder, uintptr_t address)
{
    const struct open_call *open = &recorder->open[recorder->depth - 1];
    const struct call *outer = open->call;
    if (address + CALL_SPACING > (uintptr_t)outer ||
        ((uintptr_t)outer - address > SMALLEST_STACK && !is_mapped(outer)))
        return false;
    return outer->recorder == recorder && outer->depth == recorder->depth - 1 &&
           outer->function == open->function;
}

static void close_calls_not_around(struct recorder *recorder, uintptr_t address)
{
    while (recorder->depth && !innermost_surrounds(recorder, address))
        close_innermost(recorder);
}

static bool made_by_mpi(const struct open_call *outer, const struct call *call)
{
    enum caller caller = modules_caller(call->origin);
    if (caller != CALLER_EITHER)
        return caller == CALLER_MPI;
    /* The address does not tell. But a Fortran binding calls the C function of the same name, and
     * MPI-IO is built on other MPI calls. */
    return outer->function == call->function ||
           tracer_functions[outer->function].family == FAMILY_IO;
}

bool nesting_find_place(const struct call *call)
{
    struct recorder *recorder = call->recorder;
    if (recorder_has_uncommitted(recorder))
        return recorder->depth < MAX_DEPTH; /* A signal handler must not close anything now. */
    close_calls_not_around(recorder, (uintptr_t)call);
    if (recorder->depth && made_by_mpi(&recorder->open[recorder->depth - 1], call))
        return false;
    if (recorder->depth == MAX_DEPTH) {
        store_note_omission(LIMITED_DEPTH);
        close_innermost(recorder);
    }
    return true;
}

void nesting_push(struct call *call)
{
    next_generation(call->recorder);
    call->depth = (uint16_t)call->recorder->depth;
    call_note_open(call, call->recorder, call->depth, call->function, call->route);
}

void nesting_record_open_polls(struct recorder *recorder)
{
    for (struct open_call *open = recorder->open; open < recorder->open + recorder->depth; open++) {
        if (open->route == ROUTE_POLL) {
            recorder_settle(recorder);
            open->route = ROUTE_EVENT;
        }
    }
}

struct recorder *nesting_prepare_mark(void)
{
    struct recorder *recorder = call_recorder();
    if (!recorder ||
        (recorder->depth ? recorder_has_uncommitted(recorder) : !recorder_settle_outside(recorder)))
        return NULL;
    close_calls_not_around(recorder, (uintptr_t)__builtin_frame_address(0) - CALL_SPACING);
    nesting_record_open_polls(recorder);
    return recorder;
}

bool nesting_return_to(const struct call *call)
{
    struct recorder *recorder = recorder_current;
    if (recorder != call->recorder || recorder->open[call->depth].closed_in > call->generation)
        return false;
    while (recorder->depth > call->depth + 1U)
        close_innermost(recorder);
    if (recorder->open[call->depth].route == ROUTE_EVENT)
        recorder_settle(recorder); /* A callback may have polled. */
    return true;
}

bool nesting_reopen(struct call *call)
{
    struct recorder *recorder = call_recorder();
    if (!recorder)
        return false;
    call->recorder = recorder;
    call->depth = (uint16_t)recorder->depth;
    call->may_write_marks = !(tracer_detours & DETOUR_STOPPED);
    call->was_closed_as_event = route_is_recorded(call->route);
    if (call->was_closed_as_event)
        call->route = ROUTE_UNRECORDED;
    call->has_own_time = false;
    if (call->route == ROUTE_UNRECORDED)
        nesting_record_open_polls(recorder);
    return true;
}

void nesting_abandon(const struct call *call)
{
    if (nesting_return_to(call))
        close_innermost(call->recorder);
}
