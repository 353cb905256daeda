/* This rank's two files. Any thread may call these; none changes errno.
 *
 * The first failure stops the recording of events for good and is told to the user once a job.
 * Later writes are still tried, since totals and definitions are small. */
#ifndef TRACER_STORE_H
#define TRACER_STORE_H

#include "format/live.h"
#include "tracer/job.h"

/* Creates the files, and writes `process` followed by what has been held in memory so far. False,
 * after a message, if this rank can record nothing. */
bool store_open(const struct job *job, const char *wanted, struct process_definition *process);

/* Call it when all ranks of the job have opened their files, as they have after MPI_Init. */
void store_settle(void);

bool store_append(enum chunk_type type, uint32_t thread, uint64_t sequence, const void *payload,
                  size_t size);
bool store_define(enum chunk_type type, uint32_t thread, const void *definition);

/* Whether the files are still to be made, and the memory that stands in for them is half full. */
bool store_is_crowded(void);

/* Writes an anchor, unless the last one is recent enough. */
void store_anchor(void);

/* A thread's buffer is plain memory until the files exist, and then moves into the live file at the
 * same address. NULL if there is no memory. */
struct live *store_new_buffer(uint32_t thread);

/* Notes, in a way that survives a kill, why calls are missing from the events. */
void store_note_omission(enum omission omission);

void store_note_finalized(bool finalized);

/* Says that MPI is finalized and the events file holds everything. */
void store_note_whole(void);

/* Removes the live file if the events file holds everything. */
void store_close(void);

#endif
