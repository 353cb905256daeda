/* What the wrappers must know of a request when it starts or completes. The reader follows requests
 * by itself, so most have no entry here. Those that do are the ones whose status matters,
 * persistent ones, and ones whose start was unrecorded. */
#ifndef WRAPPERS_REQUESTS_H
#define WRAPPERS_REQUESTS_H

#include <stdlib.h>

#include "wrappers/handles.h"
#include "wrappers/wrapper.h"

/* MPICH 4.0 and 5.0 leave in the status of MPI_Isendrecv what an earlier request had there.
 * Under the standard ABI, the library may be theirs. */
#if defined(MPICH_NUMVERSION) || defined(MPI_ABI_VERSION)
#define EXCHANGES_HAVE_STATUS 0
#else
#define EXCHANGES_HAVE_STATUS 1
#endif

struct request {
    struct handle_entry entry;
    bool has_bytes; /* its status says how much was received, read or written */
    bool persistent;
    bool unrecorded;  /* the call that started it is in the totals, not an event */
    bool reported;    /* an item has given the reader its bytes */
    bool partitioned; /* set, like `tag`, only if it is persistent */
    uint8_t shape;
    uint16_t creator; /* the thread that made it; likewise set only if it is persistent */
    /* The call that its bytes are charged to, if they go to the totals. */
    uint32_t function;
    int peer, tag;
    uint64_t origin, comm;
    union {
        struct traffic each_start; /* if it is persistent */
        int64_t room;              /* for the message of an exchange that has no status */
    };
};

extern struct handle_table request_table __attribute__((visibility("hidden")));

enum {
    MAX_SPARE = 1 << 14
};

struct request *request_allocate(void);

/* Adds a blank entry. NULL if there is no memory. */
ALWAYS_INLINE struct request *request_add(struct mpi_call *call, uint64_t handle, uint64_t time)
{
    struct recorder *recorder = call->base.recorder;
    struct request *request = recorder->spare.first;
    if (likely(request)) {
        recorder->spare.first = request->entry.older;
        recorder->spare.count--;
    } else if (!(request = request_allocate())) {
        return NULL;
    }
    *request = (struct request){.entry = {.key = handle, .created = time}};
    handles_add(&request_table, &request->entry);
    return request;
}

/* Adds an entry for the operation that the call has started. NULL if there is no memory. */
ALWAYS_INLINE struct request *request_track_as(struct mpi_call *call, uint64_t handle,
                                               enum shape shape)
{
    bool has_peer = shape == SHAPE_SEND || shape == SHAPE_RECEIVE || shape == SHAPE_SENDRECV;
    struct request *request = request_add(call, handle, call->base.end);
    if (!request)
        return NULL;
    request->has_bytes = shape != SHAPE_SEND && shape != SHAPE_COLLECTIVE;
    request->unrecorded = call->base.route != ROUTE_EVENT;
    request->shape = shape;
    request->function = call->base.function;
    request->peer = has_peer ? (int)call->base.args[ARG_PEER] : PEER_NONE;
    request->origin = call->base.origin;
    request->comm = call->base.handle;
    return request;
}

/* Likewise for a call of any shape, and for one that has made its operation persistent. */
struct request *request_track(struct mpi_call *call, uint64_t handle, const int64_t *results);

/* Removes the entry, and keeps its memory for the thread's next request. */
ALWAYS_INLINE void request_remove(struct mpi_call *call, struct request *request)
{
    struct recorder *recorder = call->base.recorder;
    handles_remove(&request_table, &request->entry);
    if (unlikely(recorder->spare.count > MAX_SPARE)) {
        free(request);
        return;
    }
    request->entry.older = recorder->spare.first;
    recorder->spare.first = request;
    recorder->spare.count++;
}

/* Returns the entry of a request that the call was given, or NULL. */
ALWAYS_INLINE struct request *request_find(const struct mpi_call *call, uint64_t handle)
{
    return handles_find(&request_table, handle, call->base.begin);
}

/* Adds the bytes of a finished operation to the totals. */
void request_count_bytes(struct mpi_call *call, const struct request *request, int64_t bytes);

enum tracking {
    UNTRACKED,
    TRACKED,
    TRACKED_RECEIVE /* the same, but quicker, for MPI_Irecv */
};

/* Ends a call that makes a request, with room for that in `results`, which has `count` values. */
ALWAYS_INLINE void request_end_as(struct mpi_call *call, const void *request, int64_t *results,
                                  unsigned count, enum tracking tracking)
{
    if (unlikely(call->error)) {
        plain_end(call);
        return;
    }
    uint64_t handle = HANDLE(request_at(call, request, 0));
    results[RESULT_HANDLE] = (int64_t)handle;
    results[RESULT_VARIABLE] = (intptr_t)request;
    if (tracking == TRACKED_RECEIVE && ends_plainly(call)) {
        /* The bucket may be in another core's cache. It is fetched while the end is written. */
        __builtin_prefetch(bucket_of(&request_table, handle), true);
        call_end(&call->base, results, count);
        request_track_as(call, handle, SHAPE_RECEIVE);
        return;
    }
    if (tracking != UNTRACKED)
        request_track(call, handle, results);
    else if (handles_are_shared && unlikely(handles_find(&request_table, handle, UINT64_MAX)))
        request_add(call, handle, call->base.end); /* hides an earlier request's entry */
    end_with(call, results, count);
}

/* Ends a call of any mode whose status the tracer does not need. `request` is NULL if it blocks. */
void request_end(struct mpi_call *call, const void *request, int64_t *results, unsigned count);

/* Hooks: the usual ends of calls that make a request. */
ALWAYS_INLINE void nonblocking_end(struct mpi_call *call, const void *request)
{
    request_end_as(call, request, (int64_t[2]){0}, 2, UNTRACKED);
}

void tracked_end(struct mpi_call *call, const void *request);

#endif
