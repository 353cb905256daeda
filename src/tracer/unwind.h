/* Walks the calling thread's stack, whatever state that is in.
 *
 * It reads no memory that it does not know to be readable, so a fiber or a wrong unwind table only
 * ends the walk early. It needs no descriptor, signal or allocation, and leaves the C++ runtime's
 * unwinder alone. */
#ifndef TRACER_UNWIND_H
#define TRACER_UNWIND_H

#include <stdbool.h>

/* Elsewhere libc's backtrace() does the walk, which is too slow and too trusting to be on by
 * default. */
#if defined(__x86_64__) || defined(__aarch64__)
#define UNWIND_IS_SAFE true
#else
#define UNWIND_IS_SAFE false
#endif

struct unwound {
    unsigned count;
    bool in_signal_handler; /* the frames end at the handler's */
};

/* Fills `frames` with up to `most` return addresses: `first`, and those further out. The count is 0
 * if `first` is not found. Keeps errno. */
struct unwound unwind(void *first, void **frames, unsigned most);

#endif
