/* Holds back the marks of unrecorded calls until the reader needs them. Most are never needed.
 *
 * - Messages, collectives and epochs with a group are only tallied. A tally is written as one mark.
 * - A call that opens something, such as a receive or a lock, is forgotten when that is closed.
 *
 * Where threads may be in MPI at once, each has its own tallies, open calls and lock. Another
 * thread takes that lock only to complete a request that was handed to it, or to write everything
 * out. */
#ifndef WRAPPERS_DEFERRED_H
#define WRAPPERS_DEFERRED_H

#include "wrappers/stand_ins.h"

enum open_kind {
    OPEN_REQUEST, /* a receive that has been posted */
    OPEN_MESSAGE, /* a message that a probe has matched */
    OPEN_LOCK,
    OPEN_ACCESS,
    OPEN_EXPOSURE
};

/* What the call has opened. `target` tells the locks of a window apart, and is 0 otherwise. */
struct opened {
    enum open_kind kind;
    uint64_t handle;
    int64_t target;
};

/* True only in a signal handler that has interrupted one of the functions below. It must then call
 * none of them. */
bool deferred_is_busy(void);

/* Adds one to a tally of the recorder numbered `thread`. With FUNCTION_Start, `handle` is a
 * request. */
void deferred_tally(const struct mpi_call *call, uint32_t thread, uint32_t function,
                    uint64_t handle, int64_t peer, int64_t tag);

/* Tallies a blocking receive, in its place among the open ones. */
void deferred_receive(const struct mpi_call *call, uint64_t comm, int64_t source, int64_t tag);

void deferred_open(const struct mpi_call *call, struct opened what, const struct stand_in *opener);

enum closing {
    CLOSED_UNKNOWN,   /* it is not held here: an event opened it, or its mark has been written */
    CLOSED_FORGOTTEN, /* the reader will never know of it */
    CLOSED_WRITTEN,   /* it is a request whose mark has been written */
};

/* A request that has taken a message gives that message's source and tag, and is tallied. All else
 * gives PEER_NONE. A matched message knows its own, and is tallied too. */
enum closing deferred_close(const struct mpi_call *call, struct opened what, int64_t source,
                            int64_t tag);

/* These write marks at the call's end time: those of one thread, of the thread that holds `what` if
 * any does, and of all threads. */
void deferred_write_thread(const struct mpi_call *call, uint32_t thread);
void deferred_write_holder(const struct mpi_call *call, struct opened what);
void deferred_write_all(const struct mpi_call *call);

/* Writes the locks and epochs that are open on the window of a call that is about to be an event.
 * It takes no lock if there are none. */
void deferred_write_window(const struct mpi_call *call);

/* Returns a number that has changed if, since it was last asked for, the reader may have learnt of
 * something new on this window. It is never 0. */
uint64_t deferred_window_generation(uint64_t window);

/* These set and clear DETOUR_PAUSE, unless that has been done, and write their marks. */
void deferred_pause(struct recorder *recorder);
void deferred_resume(struct recorder *recorder);

/* How many pauses have begun. */
uint64_t deferred_pauses(void);

#endif
