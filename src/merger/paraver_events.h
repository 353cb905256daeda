/* What an event says in a Paraver trace, as pairs of a type and a value. */
#ifndef MERGER_PARAVER_EVENTS_H
#define MERGER_PARAVER_EVENTS_H

#include "format/records.h"
#include "merger/paraver.h"
#include "replay/event.h"

/* What a thread is in the middle of. It starts zeroed. */
struct prv_thread {
    unsigned depth;
    bool writing_out;
    bool has_reading;
    const struct prv_call *calls[MAX_DEPTH]; /* the innermost last */
    int64_t reading[MAX_COUNTERS];
    GArray *regions; /* their values; NULL until there is one */
};

static inline char *put_pair(char *at, uint32_t type, int64_t value)
{
    *at = ':';
    at = put_spread(at + 1, spread_digits(type), 8);
    *at = ':';
    return put_signed(at + 1, value);
}

/* Both write well under LINE_ROOM, and may write nothing. The second ends a write-out. */
char *paraver_put_event(char *at, struct paraver *paraver, struct prv_thread *thread,
                        const struct event *event);
char *paraver_put_written(char *at, struct prv_thread *thread);

#endif
