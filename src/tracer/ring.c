/* The system calls go past libc, where an MPI may have hooks that expect only its own threads. */
#include "tracer/ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    SAMPLE_SIZE = sizeof(struct perf_event_header) + sizeof(struct ring_sample)
};

int ring_open(struct ring *ring, pid_t tid, uint64_t period, uint64_t span)
{
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = period,
                                    .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME,
                                    .exclude_kernel = true,
                                    .exclude_hv = true,
                                    .use_clockid = true,
                                    .clockid = CLOCK_MONOTONIC};
    long fd = syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return errno;
    size_t page = (size_t)getpagesize();
    size_t size = page;
    while (size < span / period * SAMPLE_SIZE)
        size *= 2;
    long address = syscall(SYS_mmap, NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0L);
    /* Here the kernel means that the user may lock no more memory. */
    int error = address != -1 ? 0 : errno == EPERM ? ENOMEM : errno;
    syscall(SYS_close, fd);
    if (!error)
        *ring = (struct ring){(void *)address, size}; /* NOLINT(performance-no-int-to-ptr) */
    return error;
}

/* Records are made of words, and may wrap around between any two. */
static const void *word_at(const struct ring *ring, uint64_t position)
{
    return (const char *)ring->control + getpagesize() + position % ring->size;
}

bool ring_next(struct ring *ring, struct ring_sample *sample)
{
    struct perf_event_mmap_page *control = ring->control;
    bool found = false;
    while (control && !found &&
           control->data_tail < __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE)) {
        uint64_t tail = control->data_tail;
        const struct perf_event_header *header = word_at(ring, tail);
        found = header->type == PERF_RECORD_SAMPLE;
        if (found)
            *sample = (struct ring_sample){*(const uint64_t *)word_at(ring, tail + 8),
                                           *(const uint64_t *)word_at(ring, tail + 16)};
        __atomic_store_n(&control->data_tail, tail + header->size, __ATOMIC_RELEASE);
    }
    return found;
}

void ring_close(struct ring *ring)
{
    if (ring->control)
        syscall(SYS_munmap, ring->control, (size_t)getpagesize() + ring->size);
    ring->control = NULL;
}
