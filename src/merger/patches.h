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
    char *folder;          /* for `late` */
    struct text_file late; /* sorted batches that wait for the end; made when needed */
    uint64_t late_count;
};

void patches_open(struct patches *patches, const char *folder);

/* Of at most MAX_HOLE bytes. True if enough have gathered for patches_flush(). */
bool patches_add(struct patches *patches, uint64_t offset, const char *text, size_t length);

/* If some lie before `recent`, they all wait in a temporary file. Those may be spread over a file
 * that is larger than memory, and so might the next be: it is then read only once for them all. */
void patches_flush(struct patches *patches, struct text_file *file, uint64_t recent);

/* Makes all changes that are left. */
void patches_close(struct patches *patches, struct text_file *file);

#endif
