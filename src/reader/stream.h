/* The events of all ranks, as rank.h gives them, in strict order of time. With thousands of ranks,
 * slices.h is several times quicker. */
#ifndef READER_STREAM_H
#define READER_STREAM_H

#include "replay/event.h"

struct stream *stream_open(struct run *run);
const struct event *stream_next(struct stream *stream); /* NULL after the last */
void stream_close(struct stream *stream);

#endif
