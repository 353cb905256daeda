/* Finds where among a damaged rank's events some are, or may be, missing. */
#ifndef RUN_LOSSES_H
#define RUN_LOSSES_H

#include "run/source.h"

/* The events file has no sound chunk between these offsets. Returns the type of the one chunk that
 * seems to have been there, or else CHUNK_TYPE_COUNT. */
enum chunk_type losses_note(struct source *source, int fd, uint64_t from, uint64_t to);

/* Once all segments are known: adds the gaps that no sequence number shows. */
void losses_mark(struct source *source);

bool losses_leave_a_gap(const struct source *source);

#endif
