/* A buffer in which the kernel notes where a thread is, each time that it has run for a period.
 * The thread gets no signal, and the buffer needs no descriptor. A child does not inherit it. */
#ifndef TRACER_RING_H
#define TRACER_RING_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct ring {
    struct perf_event_mmap_page *control; /* NULL unless the ring is open */
    size_t size;                          /* of the records, which follow that page */
};

struct ring_sample {
    uint64_t address;
    uint64_t time; /* as clock_monotonic() has it */
};

/* Starts to sample a thread of this process in user mode. The ring holds at least the samples of
 * `span` nanoseconds. Returns 0 or an errno value. */
int ring_open(struct ring *ring, pid_t tid, uint64_t period, uint64_t span);

/* Takes the oldest sample. False if there is none, or the ring is not open. */
bool ring_next(struct ring *ring, struct ring_sample *sample);

void ring_close(struct ring *ring);

#endif
