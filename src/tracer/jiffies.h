/* A clock that costs one load: a word that the kernel changes at each timer interrupt, every 1 to
 * 10 ms. It is the nanoseconds of CLOCK_REALTIME_COARSE, in the page that the vDSO reads. */
#ifndef TRACER_JIFFIES_H
#define TRACER_JIFFIES_H

#include "format/varint.h"

#define NO_JIFFY UINT64_MAX /* jiffy_now() never returns it */

extern const volatile uint64_t *jiffies_word __attribute__((visibility("hidden")));

/* Call it once. Where the kernel maps no such word, this clock stands still. */
void jiffies_setup(void);

ALWAYS_INLINE uint64_t jiffy_now(void)
{
    return *jiffies_word;
}

#endif
