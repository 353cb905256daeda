/* Tells the reader what it must know of calls that a pause or the filter left out, in space that
 * does not grow with their number. Such calls are in the totals, with all their bytes.
 *
 * - What they end that the reader saw begin, such as a request or a lock, is written at once.
 * - What they begin is written when the reader could first miss it, if it is still open then.
 * - The messages and collectives of a pause are tallied, so that later ones find their partners.
 *
 * Any thread may call these. They do nothing once events have stopped for good. */
#ifndef WRAPPERS_UNRECORDED_H
#define WRAPPERS_UNRECORDED_H

#include "wrappers/requests.h"

void unrecorded_pause(struct recorder *recorder);
void unrecorded_resume(struct recorder *recorder);

/* Under a filter, for each call that is to be an event, before it begins. */
void unrecorded_before_event(const struct mpi_call *call);

/* For each call on ROUTE_UNRECORDED, once it has all its arguments and `count` results. */
void unrecorded_end(struct mpi_call *call, const int64_t *results, unsigned count);

/* A call on ROUTE_UNRECORDED has started this persistent request. */
void unrecorded_start(const struct mpi_call *call, const struct request *request);

/* A `counted` request is over; `status` says what it received, or is NULL. Returns whether the
 * reader has been told of it, and so needs an item. */
bool unrecorded_finish(const struct mpi_call *call, const struct request *request,
                       const MPI_Status *status);

/* Whether the request with this handle and variable, which is over, is known to have started unseen
 * though it has no entry that says so. */
bool unrecorded_forget(const int64_t *values);

/* A call on ROUTE_UNRECORDED has freed this request. Call it before unrecorded_finish(). */
void unrecorded_free(const struct mpi_call *call, const struct request *request);

/* Writes the call as it is, for what it ends. */
void unrecorded_report(const struct mpi_call *call, const int64_t *results, unsigned count);

#endif
