/* How far reading has come, in bytes of the run's files. The reader does the counting, so whatever
 * reads a run only has to say when it starts and ends. There is one task at a time in a process. */
#ifndef BASE_PROGRESS_H
#define BASE_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

/* From here on, each task shows on standard error how far it is and how long it will take, if that
 * is the terminal in whose foreground the process runs, or else if `always`. */
void progress_show(const char *program, bool always);

/* From here on, this process is one of so many, and expects its share of the bytes of a task. */
void progress_divide(int count);

/* From here on, `give_up` is called once the pace of a task shows that it will end after
 * `deadline`, a g_get_monotonic_time(). Any thread may call it, and it must not return. NULL lifts
 * the limit. */
void progress_limit(int64_t deadline, void (*give_up)(void));

/* `task` must last until progress_end(). */
void progress_begin(const char *task, uint64_t bytes);
void progress_advance(uint64_t bytes);
void progress_end(void);

#endif
