/* Writes what a program says of itself, on the recorder that call_interject() gave. */
#ifndef TRACER_MARKS_H
#define TRACER_MARKS_H

#include "tracer/recorder.h"

/* A region's begin or end, or a value. `name` need not be terminated. */
void mark_named(struct recorder *recorder, enum mark mark, const char *name, size_t length,
                double value);

/* These only write the mark; DETOUR_PAUSE is the caller's. */
void mark_pause(struct recorder *recorder);
void mark_resume(struct recorder *recorder);

#endif
