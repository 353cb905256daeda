/* A descriptor of the library's, in a process whose descriptors belong to the program: it may close
 * them, get their numbers back for its own files, or need every one. */
#ifndef TRACER_DESCRIPTOR_H
#define TRACER_DESCRIPTOR_H

#include <stdbool.h>
#include <sys/stat.h>

struct descriptor {
    int fd;         /* -1: closed */
    bool kept_open; /* between uses; not when descriptors are scarce */
    dev_t device;
    ino_t inode;
};

/* Takes over `fd`, and with it the file position, so all I/O must give its own offset. The result
 * is closed, with errno set, if `fd` is -1 or cannot be moved off a standard stream's number. */
struct descriptor descriptor_adopt(int fd);

/* Whether the number still stands for the file that was adopted. It asks no file server. */
bool descriptor_is_open(const struct descriptor *descriptor);

/* Whether `status` is that of the file that was adopted. */
bool descriptor_matches(const struct descriptor *descriptor, const struct stat *status);

/* Closes it, unless its number has become the program's. */
void descriptor_close(struct descriptor *descriptor);

/* Closes it if the program may need it. */
void descriptor_rest(struct descriptor *descriptor);

#endif
