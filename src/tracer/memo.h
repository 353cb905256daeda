/* A map of words that only grows, for results that are too costly to work out twice. All threads
 * share it without a lock, and a signal handler may use it. It starts zeroed. */
#ifndef TRACER_MEMO_H
#define TRACER_MEMO_H

#include <stdint.h>

enum {
    MEMO_LEVELS = 9
};

/* Each level is a hash table four times as large as the one before, and takes its overflow. */
struct memo {
    struct memo_entry *_Atomic levels[MEMO_LEVELS];
};

/* Returns 0 if the key has no value. */
uint64_t memo_get(struct memo *memo, uint64_t key);

/* Does nothing if there is no memory. Keeps errno. */
void memo_put(struct memo *memo, uint64_t key, uint64_t value);

#endif
