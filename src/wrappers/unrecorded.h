/* Tells the reader what it must know of unrecorded calls: those that a pause or the filter left
 * out. The calls themselves are in the totals, with all their bytes.
 *
 * - If such a call ends something that the reader saw begin, such as a request or a lock, its mark
 *   is written at once.
 * - If it begins something, its mark is written just before the reader could miss it, and only if
 *   that is still open then.
 * - The messages and collectives of a pause are tallied, so that later ones find their partners.
 *
 * Any thread may call these. They do nothing once events have stopped for good. */
#ifndef WRAPPERS_UNRECORDED_H
#define WRAPPERS_UNRECORDED_H

#include "wrappers/requests.h"

void unrecorded_pause(struct recorder *recorder);
void unrecorded_resume(struct recorder *recorder);

/* Whether an event of this function may depend on a call that the filter has left out. */
ALWAYS_INLINE bool unrecorded_may_precede(const struct function_info *function)
{
    return function->family == FAMILY_RMA || function->shape == SHAPE_RECEIVE_MATCHED;
}

/* Writes the marks that such an event depends on. It has its arguments, and has not begun. */
void unrecorded_before_event(struct mpi_call *call);

/* Follows a call on ROUTE_UNRECORDED, once it has all its arguments and `count` results. */
void unrecorded_end(struct mpi_call *call, const int64_t *results, unsigned count);

/* Notes that a call on ROUTE_UNRECORDED has started this persistent request. */
void unrecorded_start(const struct mpi_call *call, const struct request *request);

/* Notes that a request with an unrecorded start has completed. `status` says what it received, or
 * is NULL. Returns whether the reader knows of the request, and so needs an item. */
bool unrecorded_finish(const struct mpi_call *call, const struct request *request,
                       const MPI_Status *status);

/* Returns whether a completed request that has no entry is known to have had an unrecorded start,
 * and forgets it. `values` are those of its item. */
bool unrecorded_forget(const int64_t *values);

/* Notes that a call on ROUTE_UNRECORDED has freed this request. Call it before
 * unrecorded_finish(). */
void unrecorded_free(const struct mpi_call *call, const struct request *request);

/* Writes the call's mark at once, because it ends something that the reader saw begin. */
void unrecorded_report(const struct mpi_call *call, const int64_t *results, unsigned count);

#endif
