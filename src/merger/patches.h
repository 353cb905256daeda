/* Small changes to a large file, gathered so that they cost few reads and writes. */
#ifndef MERGER_PATCHES_H
#define MERGER_PATCHES_H

#include <glib.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_HOLE = 71
};

/* After a failure nothing more is read or written. */
struct text_file {
    int descriptor;
    atomic_int error; /* the errno of the first failure */
};

void text_file_write(struct text_file *file, const void *bytes, size_t length, uint64_t offset);

struct patches {
    GArray *gathered;
    char *folder;           /* for `spill` */
    struct text_file spill; /* sorted batches that wait for the end; made when needed */
    uint64_t spilled_count;
};

void patches_open(struct patches *patches, const char *folder);

/* Adds a patch of at most MAX_HOLE bytes. True if enough have gathered for patches_flush(). */
bool patches_add(struct patches *patches, uint64_t offset, const char *text, size_t length);

/* Applies the gathered patches. If some lie before the offset `recent`, the batch goes to the spill
 * file instead: that part of the file may have left the page cache, and patches_close() then reads
 * it only once for all such batches. */
void patches_flush(struct patches *patches, struct text_file *file, uint64_t recent);

/* Makes all changes that are left. */
void patches_close(struct patches *patches, struct text_file *file);

#endif
