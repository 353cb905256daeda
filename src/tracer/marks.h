/* Writes the program's regions, values and pauses, on a recorder that is ready for a mark. */
#ifndef TRACER_MARKS_H
#define TRACER_MARKS_H

#include "tracer/recorder.h"

/* Writes a region's begin or end, or a value. `name` need not be terminated. */
void mark_named(struct recorder *recorder, enum mark mark, const char *name, size_t length,
                double value);

/* These only write the mark. The caller sets and clears DETOUR_PAUSE, and lets one thread at a time
 * call them. */
void mark_pause(struct recorder *recorder);
void mark_resume(struct recorder *recorder);

/* Writes the pause or the regions that began when there was no room for marks, and are still open.
 * Call it before the begin of MPI_Init. */
void marks_before_init(struct recorder *recorder);

#endif
