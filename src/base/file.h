/* Opens and reads regular files. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Opens a regular file in `folder`, without waiting on whatever else has that name. Returns -1 and
 * sets errno otherwise. `size` may be NULL. */
int file_open(int folder, const char *name, uint64_t *size);

/* Makes a file without a name in the folder for temporary files. Returns its descriptor, or -1. */
int file_temporary(void);

/* False, with errno set, unless all of the bytes could be read. */
bool file_read(int fd, void *bytes, size_t size, uint64_t offset);

#endif
