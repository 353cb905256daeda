/* The threads' buffers, and the file that they are mapped from. The caller takes turns. */
#ifndef TRACER_LIVE_FILE_H
#define TRACER_LIVE_FILE_H

#include "format/live.h"
#include "tracer/file.h"

/* An empty buffer in plain memory. NULL if there is no memory. */
struct live *live_buffer_new(void);

/* Empties a buffer that is no longer intact, and makes it plain memory. */
void live_buffer_renew(struct live *buffer);

/* Asks Btrfs to change the pages of the new file in place, rather than want room for a copy. */
void live_file_forbid_copies(const struct file *file);

/* Moves the thread's buffer to the end of the file, at the same address. Returns 0 or an errno
 * value; after a failure the buffer is still plain memory. */
int live_file_attach(struct file *file, struct live *buffer, uint32_t thread, uint64_t job_key);

#endif
