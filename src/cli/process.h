/* Starts, looks at and ends processes of this host. */
#ifndef CLI_PROCESS_H
#define CLI_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

/* Runs `work` in a copy of this process, which must have only one thread. The copy exits with what
 * `work` returns. It dies with this process, and is the kernel's first choice if memory runs out.
 * Returns its id, or -1. */
pid_t process_fork(int (*work)(void *data), void *data);

/* Likewise, and waits for it. Returns its exit status, or -1 if it was killed or did not start. */
int process_call(int (*work)(void *data), void *data);

/* Raises this process's limit on open files as far as it may. A job must not inherit that. */
void process_allow_many_files(void);

/* Whether a signal or a debugger has stopped it. */
bool process_is_stopped(pid_t pid);

/* Sends SIGTERM to a child of this process and to all its descendants, and SIGKILL to those that
 * are left after ten seconds. The caller must still wait for the child. */
void process_end_tree(pid_t child);

#endif
