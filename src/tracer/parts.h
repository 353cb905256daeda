/* The files that a rank's newest chunks are in, under MPITRACE_KEEP_LAST. Each begins with a
 * checkpoint, so the oldest can be removed at any moment. The caller takes turns. */
#ifndef TRACER_PARTS_H
#define TRACER_PARTS_H

#include "tracer/file.h"

/* How many parts have been begun. */
uint64_t parts_begun(void);

/* The bytes of the newest part that follow its checkpoint. */
uint64_t parts_newest_size(void);

/* Removes old parts, never the newest, until all take at most `size` bytes. False if they still
 * take more. */
bool parts_shrink(uint64_t size);

/* These write `pieces`, which have `size` bytes, to a new part or to the newest. They return 0 or
 * an errno value; what fails leaves no trace. */
int parts_begin(struct iovec *pieces, int count, uint64_t size);
int parts_extend(struct iovec *pieces, int count, uint64_t size);

#endif
