/* This rank's files. Any thread may call these; none changes errno.
 *
 * The first failure, or the run's limit on disk space, stops the recording of events for good and
 * is told to the user once a job. Later writes are still tried, since totals and definitions are
 * small. */
#ifndef TRACER_STORE_H
#define TRACER_STORE_H

#include <sys/types.h>

#include "format/live.h"
#include "tracer/job.h"

/* Creates the files, and writes `process` followed by what has been held in memory so far. False,
 * after a message, if this rank can record nothing. */
bool store_open(const struct job *job, const char *wanted, struct process_definition *process);

/* Call it when MPI_Init has been recorded as begun. Until store_after_init(), MPI finds the action
 * for SIGBUS that it would find untraced: Open MPI installs its own only in place of the default.
 */
void store_before_init(void);
void store_after_init(int rank, int size);

/* Writes the first `size` bytes of the thread's records. It also fails, but stops nothing, if the
 * buffer is no longer intact. */
bool store_events(uint32_t thread, uint64_t sequence, size_t size);

/* Frequent definitions wait in the live file, where readers find them, for the next write. */
bool store_define(enum chunk_type type, uint32_t thread, const void *definition);

/* From MPI_Init on, events go to parts, of which the oldest is removed to stay within this size. */
void store_keep_last(uint64_t size);

/* That size, or less if the rank's share of the disk is too small for it. */
uint64_t store_kept_size(void);

/* Whether the definitions, which are never dropped, take more than that size divided by `parts`.
 * It takes no lock. */
bool store_definitions_exceed(unsigned parts);

bool store_part_is_full(void);

/* Begins a part with the chunks that `make_checkpoint` gives to `put`. */
typedef bool store_put(enum chunk_type type, uint32_t thread, const void *definition);
void store_begin_part(bool (*make_checkpoint)(uint32_t thread, store_put *put), uint32_t thread);

/* Whether the files are still to be made, and the memory that stands in for them is half full. */
bool store_is_crowded(void);

/* Defines an anchor, unless the last one is recent enough. */
void store_anchor(void);

/* The buffer of the next thread, counting from 0. It is plain memory until the files exist, and
 * then moves into the live file at the same address. NULL if there is no memory. */
struct live *store_new_buffer(void);

/* Records and tells that the thread's buffer is no longer intact, and gives the live file up. */
void store_note_loss(uint32_t thread, const struct loss_definition *loss);

/* An extra is a file that one rank adds to the run for all, named by its path from RUN/raw. Rank 0
 * comes first as a rule, and so does not look whether the run has it already. */
bool store_may_lack_extra(const char *name);

/* Returns a descriptor for writing, or -1, also if another rank was first. */
int store_create_extra(const char *subfolder, const char *name, mode_t mode);
bool store_link_extra(const char *source, const char *name);

/* Takes the disk space for an extra out of this rank's part, unless it would crowd events out. */
bool store_reserve_extra(uint64_t size);

/* Notes, in a way that survives a kill, why calls are missing from the events. */
void store_note_omission(enum omission omission);

void store_note_finalized(bool is_finalized);

/* Says that MPI is finalized and the events file holds everything. */
void store_note_whole(void);

/* Removes the live file if the events file holds everything. */
void store_close(void);

#endif
