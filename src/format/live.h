/* A thread's buffer as it lies in the rank's live file, which is an array of these.
 *
 * The thread writes here through a shared mapping, so the kernel keeps it when the process is
 * killed and another process can read it at any time. Every change becomes true with one store.
 * Numbers are in the byte order of the machine that ran. */
#ifndef FORMAT_LIVE_H
#define FORMAT_LIVE_H

#include <stdatomic.h>

#include "format/encoder.h"

enum {
    LIVE_SIZE = 256 << 10,
    LIVE_HEADER_SIZE = 8 << 10,
    LIVE_PENDING_SIZE = 16 << 10,
    LIVE_MAGIC = 0x4c54504d, /* "MPTL" */
    MAX_POLL_RUNS = 16,
    MAX_AWAITED = 64,
    POLL_ARGS = 2,
    /* What poll_runs_encode() may write: a slot, two sets of counters and three short records each.
     */
    POLL_RUNS_MAX_SIZE = (MAX_POLL_RUNS + 1) * 3 * RECORD_MAX,
};

/* The failed polls from one site since the thread's last other event. */
struct poll_run {
    uint64_t origin, handle;
    uint32_t function, site;
    _Atomic uint64_t steps; /* one at each begin and one at each failure: odd inside a poll */
    uint64_t first, begin, end, ticks;
    int64_t args[POLL_ARGS];       /* of the latest */
    int64_t counted[MAX_COUNTERS]; /* summed over the polls */
};

struct polls {
    uint64_t counter_count;
    int64_t counters_at_begin[MAX_COUNTERS], counters_at_end[MAX_COUNTERS]; /* of the latest */
    struct poll_run runs[MAX_POLL_RUNS];
};

/* The call that a thread is in, when that call is only counted. */
struct unrecorded_call {
    _Atomic uint64_t begin; /* 0: none */
    uint64_t handle;
    uint32_t function, site;
    int64_t args[FIELD_COUNT];
};

struct live_header {
    uint32_t magic, version;
    uint64_t job, pid;
    _Atomic uint64_t sequence;  /* the chunk that `events` will become */
    _Atomic uint64_t committed; /* bytes of events, and 2^32 times the number of poll runs */
    _Atomic uint64_t total_count;
    uint64_t in_use; /* 0 between one thread's exit and the next thread that takes the buffer */

    /* About the whole rank; set in the first buffer only. */
    _Atomic uint64_t events_size; /* what the events file is known to hold */
    _Atomic uint64_t omissions;
    _Atomic uint64_t write_errno;
    _Atomic uint64_t finalized;

    /* The requests given to the latest Wait or Test: their number, and the first of them. */
    uint64_t awaited_count;
    uint64_t awaited[MAX_AWAITED];
    struct unrecorded_call unrecorded;
    struct polls polls;
    uint64_t last_counted; /* when the latest call that was left out returned */

    /* In the first buffer only: where the events file will end once it has the pending chunks.
     * There are none unless this is past `events_size`, so the store to that also drops them. */
    _Atomic uint64_t pending_end;

    /* When the latest call returned that was not a failed poll, whether it is an event or not. */
    uint64_t last_completed;
};

struct live {
    union {
        struct live_header header;
        uint8_t header_space[LIVE_HEADER_SIZE];
    };
    struct total totals[MAX_TOTALS];
    uint8_t events[LIVE_SIZE - LIVE_HEADER_SIZE - MAX_TOTALS * sizeof(struct total) -
                   LIVE_PENDING_SIZE];
    /* In format 1, `events` goes on to the end. */
    uint8_t pending[LIVE_PENDING_SIZE - sizeof(uint32_t)]; /* whole chunks, with their checksums */
    uint32_t end_magic;
};
_Static_assert(sizeof(struct live) == LIVE_SIZE, "a buffer fills whole pages");

/* For the process that writes it: false once it has lost any of its contents with its file. */
static inline bool live_is_intact(const volatile struct live *live)
{
    return live->header.magic == LIVE_MAGIC && live->end_magic == LIVE_MAGIC;
}

/* Writes the first `count` poll runs as one call each, as long as its polls took together, back to
 * back and ending where the last poll did. A poll that is still open follows as a begin. */
void poll_runs_encode(struct encoder *encoder, const struct polls *polls, unsigned count);

#endif
