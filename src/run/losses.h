/* Finds where among a damaged rank's events some are, or may be, missing. */
#ifndef RUN_LOSSES_H
#define RUN_LOSSES_H

#include "run/source.h"

/* The events file has no sound chunk between these offsets. Returns the header of the one chunk
 * that seems to have been there, or else one of the type CHUNK_TYPE_COUNT. */
struct chunk losses_guess(int fd, uint64_t from, uint64_t to);

/* Notes which threads the loss may concern. Returns its type, or else CHUNK_TYPE_COUNT. */
enum chunk_type losses_note(struct source *source, const struct checked_chunk *lost);

/* Once all segments are known: adds the gaps that no sequence number shows. */
void losses_mark(struct source *source);

bool losses_leave_a_gap(const struct source *source);

#endif
