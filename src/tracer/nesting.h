/* Keeps a thread's records well nested when its calls are not.
 *
 * A callback makes calls inside a call. An exception or longjmp() leaves a call without its end.
 * Fibers that switch inside a callback end calls in any order, even on another thread. So a call
 * that seems to have been left is closed in the trace, and if it returns after all, the rest of it
 * is handled like an unrecorded call that has been counted already. */
#ifndef TRACER_NESTING_H
#define TRACER_NESTING_H

#include "tracer/call.h"

/* Closes the open calls that `call` is not inside. False if MPI itself has made `call`. */
bool nesting_find_place(const struct call *call);

/* Makes `call` the thread's innermost open call, once its route is decided. */
void nesting_push(struct call *call);

/* Writes the begins of the open polls, so that records can follow inside them. */
void nesting_record_open_polls(struct recorder *recorder);

/* Returns the thread's recorder, ready for a mark, even in a callback. NULL if there is none. */
struct recorder *nesting_prepare_mark(void);

/* Makes `call` the innermost call again, and closes those that were left open inside it. False if
 * `call` has been closed itself. */
bool nesting_return_to(const struct call *call);

/* Moves a call that was closed before it returned to this thread's recorder, on a route that only
 * counts. The caller gives it a total. False if the thread has no recorder. */
bool nesting_reopen(struct call *call);

/* Closes a call that an exception or a cancellation is leaving. */
void nesting_abandon(const struct call *call);

#endif
