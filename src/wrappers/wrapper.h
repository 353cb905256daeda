/* What every generated entry point does around its hooks, and what every hook ends in.
 *
 * An entry point is: enter(), a begin hook, the real call, returned(), an end hook. Hooks take C
 * values whatever the binding, except for arrays and for what the real call fills in: those they
 * read through the functions here. A hook asks MPI only about what the real call has accepted. */
#ifndef WRAPPERS_WRAPPER_H
#define WRAPPERS_WRAPPER_H

#include <stdlib.h>
#include <string.h>

#include "tracer/call.h"
#include "wrappers/terms.h"

#define EXPORT __attribute__((visibility("default")))
#define RETURN_ADDRESS ((uint64_t)(uintptr_t)__builtin_return_address(0))

enum binding {
    BINDING_C,
    BINDING_FORTRAN, /* mpif.h and `use mpi` */
    BINDING_F08
};

enum {
    LOCAL_REQUESTS = 64
};

struct mpi_call {
    struct call base;
    int error;

    _Alignas(uint64_t) enum binding binding; /* One store sets this and `ends_slowly`. */
    union {
        uint32_t ends_slowly; /* one test for both of these */
        struct {
            uint16_t has_counters, unsized_count;
        };
    };
    /* Arguments that wait for the call to succeed before their datatype may be looked at. */
    struct unsized {
        unsigned field;
        int64_t count;
        MPI_Datatype type;
    } unsized[2];

    /* These are for the calls that start, complete or free requests. */
    int request_count;
    int listed;           /* how many of the requests of an MPI_Startall have an item */
    const void *requests; /* the program's array */
    /* The handles as they were before the call. They are in `local_handles`, or else allocated,
     * with as many statuses behind them. */
    uint64_t *handles;
    uint64_t local_handles[LOCAL_REQUESTS];
    MPI_Status local_statuses[LOCAL_REQUESTS]; /* stand in for those that the program ignores */
};
_Static_assert(sizeof(struct mpi_call) >= CALL_SPACING, "nesting.c relies on this distance");

/* A string of any binding. It is not terminated, and may be NULL. */
struct text {
    const char *start;
    size_t length;
};

/* An array of int or of MPI_Count. */
struct counts {
    const void *array;
    size_t width;
};

/* Starts the tracer, unless that has been done. */
void wrappers_set_up(void);

bool enter_slowly(struct mpi_call *call);

/* Call it before a mark, which may close the thread's open calls as a call may. */
void note_overlap_with_completion(void);

/* Like enter_slowly() and end_slowly(), but quicker where counters are all that is unusual. */
bool enter_detoured(struct mpi_call *call);
void end_detoured(struct mpi_call *call, const int64_t *results, unsigned count);

/* False if the call is only to be forwarded. */
ALWAYS_INLINE bool enter(struct mpi_call *call, enum function function, enum route route,
                         enum binding binding, uint64_t origin)
{
    call->binding = binding;
    call->ends_slowly = 0;
    return call_enter(&call->base, function, route, origin) || enter_detoured(call);
}

ALWAYS_INLINE void drop_handles(struct mpi_call *call)
{
    if (unlikely(call->handles != call->local_handles))
        free(call->handles);
}

/* The one hook for a call whose end hook will not run. It closes the call and frees what it owns.
 */
void abandon(struct mpi_call *call);

ALWAYS_INLINE void abandon_if_open(struct mpi_call *const *open)
{
    if (*open)
        abandon(*open);
}

/* Makes the real call. An error handler may throw out of it, and a thread be cancelled in it. */
#define FORWARD(call, statement) FORWARD_OR(abandon_if_open, call, statement)

#define FORWARD_OR(give_up, call, statement)                               \
    do {                                                                   \
        struct mpi_call *open_ __attribute__((cleanup(give_up))) = (call); \
        statement;                                                         \
        open_ = NULL;                                                      \
    } while (0)

bool returned_after_other_calls(struct mpi_call *call);

/* Takes the real call's result. False if the call has been abandoned, and its end hook must not
 * run. */
ALWAYS_INLINE bool returned(struct mpi_call *call, int error)
{
    call->error = error;
    return call_return(&call->base) || returned_after_other_calls(call);
}

ALWAYS_INLINE const struct function_info *function_of(const struct mpi_call *call)
{
    return &function_table[call->base.function];
}

void begin_slowly(struct mpi_call *call, unsigned arg_count);

/* Opens the call with the first `count` of `args`, as its shape lists them. */
ALWAYS_INLINE void begin_with(struct mpi_call *call, uint64_t handle, const int64_t *args,
                              unsigned count)
{
    call->base.handle = handle;
#pragma GCC unroll 8
    for (unsigned i = 0; i < count; i++)
        call->base.args[i] = args[i];
    if (likely(call->base.route == ROUTE_EVENT))
        call_begin(&call->base, count);
    else
        begin_slowly(call, count);
}

/* Likewise, for a call that may be a poll. */
ALWAYS_INLINE void begin_poll_with(struct mpi_call *call, uint64_t handle, int64_t first,
                                   int64_t second)
{
    if (call->base.route != ROUTE_POLL) {
        begin_with(call, handle, (int64_t[]){first, second}, POLL_ARGS);
        return;
    }
    call->base.handle = handle;
    call->base.args[0] = first;
    call->base.args[1] = second;
    call_begin_poll(&call->base);
}

void end_slowly(struct mpi_call *call, const int64_t *results, unsigned count);

ALWAYS_INLINE bool ends_plainly(const struct mpi_call *call)
{
    return likely(!((unsigned)call->error | call->ends_slowly | call->base.route)) &&
           !call_needs_stack(&call->base);
}

/* Closes the call with its error, if any, and the first `count` of `results`. */
ALWAYS_INLINE void end_with(struct mpi_call *call, const int64_t *results, unsigned count)
{
    if (ends_plainly(call))
        call_end(&call->base, results, count);
    else
        end_detoured(call, results, count);
}

/* True, and the call is closed, if it succeeded and left `*flag` false. `flag` may be NULL. */
ALWAYS_INLINE bool end_if_failed_poll(struct mpi_call *call, const int *flag)
{
    if (!flag)
        return false;
    call->base.recorder->spin.last_end = call->base.end;
    if (unlikely(call->error) || *flag)
        return false;
    call_end_failed_poll(&call->base);
    return true;
}

/* Corrects an argument, between returned() and the end. */
void amend(struct mpi_call *call, unsigned field, int64_t value);

/* Fills in the arguments that are `unsized`, if the call succeeded. The end does so by itself. */
void amend_sizes(struct mpi_call *call);

/* Adds bytes, but no call, to this thread's totals. `peer` is a rank of `comm`. */
void count_traffic(struct mpi_call *call, uint32_t function, uint64_t origin, uint64_t comm,
                   int peer, struct traffic traffic);

/* These are the hooks of calls for which calls.txt names none. */
void plain_begin(struct mpi_call *call);
void plain_end(struct mpi_call *call);
void poll_end(struct mpi_call *call, const int *flag);

ALWAYS_INLINE void query_begin(struct mpi_call *call)
{
    call_begin_query(&call->base);
}

ALWAYS_INLINE void query_end(struct mpi_call *call)
{
    call_end_query(&call->base);
}

ALWAYS_INLINE void quick_end(struct mpi_call *call)
{
    end_with(call, NULL, 0);
}

static inline struct text c_text(const char *text)
{
    return (struct text){text, text ? strlen(text) : 0};
}

#if HAVE_FORTRAN
#define FROM_FORTRAN(binding, kind, array, i) \
    (binding) != BINDING_C ? PMPI_##kind##_f2c(((const MPI_Fint *)(array))[i]):
#else
#define FROM_FORTRAN(binding, kind, array, i) (void)(binding),
#endif

ALWAYS_INLINE MPI_Request request_in(enum binding binding, const void *requests, int i)
{
    return FROM_FORTRAN(binding, Request, requests, i)((const MPI_Request *)requests)[i];
}

ALWAYS_INLINE MPI_Request request_at(const struct mpi_call *call, const void *requests, int i)
{
    return request_in(call->binding, requests, i);
}

ALWAYS_INLINE MPI_Datatype datatype_at(const struct mpi_call *call, const void *types, int i)
{
    return FROM_FORTRAN(call->binding, Type, types, i)((const MPI_Datatype *)types)[i];
}

/* Fortran's statuses have the layout of C's, but not their alignment. */
ALWAYS_INLINE MPI_Status status_at(const void *statuses, int i)
{
    MPI_Status status;
    memcpy(&status, (const char *)statuses + (size_t)i * sizeof status, sizeof status);
    return status;
}

/* Returns the status to forward: the program's, or the call's own if the program ignores it. */
ALWAYS_INLINE void *status_to_fill(struct mpi_call *call, void *status, bool ignored)
{
    return ignored ? call->local_statuses : status;
}

#endif
