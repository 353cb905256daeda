/* One rank's events, in order of time.
 *
 * Memory does not grow with the length of the run, only with what is open at once. An event and
 * all that it points to, run definitions aside, is valid until the next one is asked for. */
#ifndef REPLAY_RANK_H
#define REPLAY_RANK_H

#include "replay/view.h"

/* Readers of different ranks are independent and may run on different threads. `buffer_size` is how
 * much of a file each of the rank's threads holds in memory; 0 chooses for speed. Events pass
 * through `view`, unless that is NULL. */
struct rank_reader *rank_reader_open(const struct run *run, const struct view *view, int rank,
                                     size_t buffer_size);
const struct event *rank_reader_next(struct rank_reader *reader); /* NULL after the last */
void rank_reader_close(struct rank_reader *reader);

/* No transfer is spilled that was issued after `*time`, which may move on. */
void rank_reader_spill_until(struct rank_reader *reader, const nanos *time);

/* The `buffer_size` for when all ranks are read at once. */
size_t buffer_size_for_all(const struct run *run);

/* What is known of a thread after its last event, in a rank that is running or dead. */
struct thread_end {
    bool exited;
    bool awaits_more; /* its latest Wait or Test may have had requests that lack their `awaiter` */
};
struct thread_end thread_end(const struct run *run, int rank, int thread);

#endif
