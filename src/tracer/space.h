/* Keeps a run within a quarter of the disk space that was free when it began, with no messages.
 *
 * Half of that is divided equally among the ranks. The other half is cut into grants, which go to
 * whichever ranks need more, so one busy rank among idle ones gets at least half of the whole.
 * The caller takes turns. */
#ifndef TRACER_SPACE_H
#define TRACER_SPACE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/statfs.h>

void space_setup(const struct statfs *disk);

/* Tells that the job has at least so many ranks. */
void space_expect_ranks(int count);

/* The whole run's, in bytes; UINT64_MAX on a file system that tells no size. */
uint64_t space_limit(void);

/* Whether this rank may write so many more bytes. It takes grants if it needs them. */
bool space_covers(uint64_t size);

/* What each rank can have, whatever the others take. */
uint64_t space_share(void);

/* These count bytes that have been written, and removed again. */
void space_use(uint64_t size);
void space_give_back(uint64_t size);

#endif
