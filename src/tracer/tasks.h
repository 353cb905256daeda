/* What the kernel knows of this process's threads. The system calls go past libc, where a tool
 * that watches the program's files may have hooks. */
#ifndef TRACER_TASKS_H
#define TRACER_TASKS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    CORE_MASK_SIZE = 8192 / 8 /* bytes, for the most cores that Linux can be built for */
};

/* Gives each thread's id to `visit`. */
void tasks_list(void (*visit)(pid_t tid));

/* Gives the nanoseconds for which a thread has run, or with a `tid` of 0 all that the process ever
 * had. False if the process has no such thread. */
bool task_on_core(pid_t tid, uint64_t *time);

/* The nanoseconds for which a thread could have run but had no core; 0 if that is not known. */
uint64_t task_off_core(pid_t tid);

/* Sets a bit for each core that the thread may run on. Returns the bytes that hold any. */
size_t task_affinity(pid_t tid, uint8_t mask[CORE_MASK_SIZE]);

#endif
