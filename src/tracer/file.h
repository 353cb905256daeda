/* One of this rank's files, in a process whose descriptors belong to the program: it may close
 * them, get their numbers back for its own files, or need every one. The caller takes turns. */
#ifndef TRACER_FILE_H
#define TRACER_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

struct file {
    const char *suffix; /* NULL: there is no file */
    int fd;
    bool kept_open; /* between uses; not when descriptors are scarce */
    bool locked;
    dev_t device;
    ino_t inode;
};

/* Takes over `fd`, which is open on the rank's file with this suffix. */
struct file file_adopt(int fd, const char *suffix);

/* Takes the lock by which readers tell that the process lives. False if it cannot hold one. */
bool file_lock(struct file *file);

/* Writes `parts`, which it uses up, at `end`, the file's size. Returns 0 or an errno value; what
 * fails leaves no trace. After a success, `fd` is open until file_rest(). */
int file_extend(struct file *file, struct iovec *parts, int count, uint64_t end);

/* Cuts the file, which file_extend() has just reached, back to `size`. */
void file_cut(const struct file *file, uint64_t size);

/* Gives the descriptor back if the program may need it. */
void file_rest(struct file *file);

/* Closes and removes it. */
void file_discard(struct file *file);

#endif
