/* How far reading has come, in bytes of the run's files. The reader does the counting, so whatever
 * reads a run only has to say when it starts and ends. There is one task at a time in a process. */
#ifndef READER_PROGRESS_H
#define READER_PROGRESS_H

#include "reader/run.h"

struct progress {
    const char *task;    /* "writing otf2"; NULL once it has ended */
    double done;         /* from 0 to 1 */
    double seconds_left; /* negative while that is unknown */
};

/* Has `show` called a few times a second during each task, on any thread but one at a time. */
void progress_watch(void (*show)(const struct progress *progress));

/* `task` must last until progress_end(). */
void progress_begin(const char *task, uint64_t bytes);
void progress_advance(uint64_t bytes);
void progress_end(void);

/* What one pass over the events reads. */
uint64_t run_event_bytes(const struct run *run);

#endif
