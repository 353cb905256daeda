/* Finds the run's folder: the same one on every rank, and never another run's. */
#ifndef TRACER_FOLDER_H
#define TRACER_FOLDER_H

#include "tracer/job.h"

/* What a rank's events file is called until its first chunks are written. */
#define DRAFT_SUFFIX ".new"

/* Creates the draft of this rank's events file in `wanted`, or by default if that is NULL, or
 * beside it if it holds another run. Returns the descriptor, or -1 with errno set. */
int folder_join(const struct job *joining, const char *wanted);

/* The absolute path of the folder that was joined, or that could not be. */
const char *folder_path(void);

/* Open or remove this rank's file with the suffix; as open() for reading and writing, and unlink().
 */
int folder_open(const char *suffix, int flags);
int folder_remove(const char *suffix);

/* Makes the draft the events file; as rename(). */
int folder_publish(void);

/* Call it once MPI has started: by then every rank has found the folder. */
void folder_settle(void);

/* Likewise. A rank that filled a gap in an older run with the same key moves its files to where the
 * other ranks of its job have gone. */
void folder_rejoin(void);

/* True for the first rank of the job that asks, so that a trouble is told once. It takes neither a
 * descriptor nor disk space. */
bool folder_take_turn_to_speak(void);

#endif
