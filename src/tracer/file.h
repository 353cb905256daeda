/* One of this rank's files, which is opened again if its descriptor is gone. The caller takes
 * turns.
 */
#ifndef TRACER_FILE_H
#define TRACER_FILE_H

#include <stdint.h>
#include <sys/uio.h>

#include "tracer/descriptor.h"

struct file {
    const char *suffix; /* NULL: there is no file */
    struct descriptor descriptor;
    bool locked;
};

/* Creates the rank's file with this suffix. Returns 0 or an errno value, EEXIST if it is there. */
int file_create(struct file *file, const char *suffix);

/* Takes the lock by which readers tell that the process lives. False if it cannot hold one. */
bool file_lock(struct file *file);

/* Writes `parts`, which it uses up, at `end`, the file's size. Returns 0 or an errno value; what
 * fails leaves no trace. After a success, the descriptor is open until descriptor_rest(). */
int file_extend(struct file *file, struct iovec *parts, int count, uint64_t end);

/* Cuts the file, which file_extend() has just reached, back to `size`. */
void file_cut(const struct file *file, uint64_t size);

/* Closes and removes it, if there is one. */
void file_discard(struct file *file);

#endif
