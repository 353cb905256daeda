/* Finds the run's folder: the same one on every rank, and never another run's. */
#ifndef TRACER_FOLDER_H
#define TRACER_FOLDER_H

#include "tracer/job.h"

/* Creates this rank's events file in `wanted`, or by default if that is NULL, or beside it if it
 * holds another run. Returns the descriptor, or -1 with errno set. */
int folder_join(const struct job *joining, const char *wanted);

/* The absolute path of the folder that was joined, or that could not be. */
const char *folder_path(void);

/* Create or remove this rank's file with the suffix; as open() and unlink(). */
int folder_create(const char *suffix);
int folder_remove(const char *suffix);

/* Call it once MPI has started: by then every rank has found the folder. */
void folder_settle(void);

/* True for the first rank of the job that asks, so that a trouble is told once. It takes neither a
 * descriptor nor disk space. */
bool folder_take_turn_to_speak(void);

#endif
