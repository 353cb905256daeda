/* How far reading has come, in bytes of the run's files. The reader does the counting, so whatever
 * reads a run only has to say when it starts and ends. There is one task at a time in a process. */
#ifndef READER_PROGRESS_H
#define READER_PROGRESS_H

#include "reader/run.h"

/* From here on, each task shows on standard error how far it is and how long it will take, if that
 * is the terminal in whose foreground the process runs, or else if `always`. */
void progress_show(const char *program, bool always);

/* `task` must last until progress_end(). */
void progress_begin(const char *task, uint64_t bytes);
void progress_advance(uint64_t bytes);
void progress_end(void);

/* What one pass over the events reads. */
uint64_t run_event_bytes(const struct run *run);
uint64_t rank_event_bytes(const struct rank *rank);

#endif
