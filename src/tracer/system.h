/* System calls as a guest in someone else's process must make them. */
#ifndef TRACER_SYSTEM_H
#define TRACER_SYSTEM_H

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

static inline void restore_errno(const int *saved)
{
    errno = *saved;
}

/* Gives errno its present value back when the enclosing block ends. */
#define KEEP_ERRNO const int kept_errno __attribute__((cleanup(restore_errno), unused)) = errno

pthread_mutex_t *system_shield(pthread_mutex_t *mutex);
void system_unshield(pthread_mutex_t *const *mutex);

/* Until the enclosing block ends: holds `mutex` unless it is NULL, keeps errno, and lets neither a
 * cancellation nor a signal handler into this thread. A handler may call MPI_Abort or exit(), and
 * would then wait for a lock that its own thread holds. */
#define SHIELDED(mutex)                                                                 \
    pthread_mutex_t *const shielded __attribute__((cleanup(system_unshield), unused)) = \
        system_shield(mutex)

/* Lets one signal through the shield, and unblocks it in each thread that leaves the shield. The
 * kernel kills a process whose thread has blocked the signal of its own fault. */
void system_never_block(int number);

/* Whether the word at this address can be read without a signal. It takes a system call, and holds
 * for all of the SMALLEST_PAGE around it. Keeps errno. */
bool system_can_read(uintptr_t address);

enum {
    SMALLEST_PAGE = 4096
};

/* Gives the calling thread a table of descriptors of its own, which is empty. What it opens from
 * then on takes no number from the program and reaches no child. False if the kernel refuses. */
bool system_unshare_descriptors(void);

/* Whether the calling thread has done that. It then has none of the process's descriptors. */
bool system_has_own_descriptors(void);

/* Give the absolute path, without links, of an open file or of `path`. Unlike realpath() they make
 * no request for each component. False if there is none. */
bool system_path_of(int fd, char real[PATH_MAX]);
bool system_real_path(const char *path, char real[PATH_MAX]);

/* Gives the absolute path of the file that a range of memory is mapped from. False if none is. */
bool system_mapped_path(uintptr_t start, uintptr_t end, char real[PATH_MAX]);

/* The kernel's id of the calling thread. */
pid_t system_tid(void);

/* The path of this process's executable. */
const char *system_program(void);

/* Reads the start of a file and terminates it. Returns its length, or 0 if it cannot be read. */
size_t system_read(const char *path, char *text, size_t size);
void system_read_line(const char *path, char *line, size_t size);

/* Writes all of `parts`, which it uses up, at `offset`, or with -1 at the file's position. Returns
 * 0 or an errno value. A size limit or a closed pipe raises no signal. */
int system_write(int fd, struct iovec *parts, int count, off_t offset);

/* Writes "mpitrace: ..." and a newline to standard error, in one piece. */
void system_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
