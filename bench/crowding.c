/* Prints, every few milliseconds until its input ends, how crowded the core is that it runs on.
 *
 * Work on the core's other hardware thread, which in a virtual machine may be a stranger's, slows a
 * loop that could fill the core, but hardly one that waits for its own results. The figure is the
 * time of the first over that of the second, so the core's frequency does not change it. */
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include "nanoseconds.h"

enum {
    STEPS = 2000,
    PAUSE_MS = 5
};

/* The compiler has to compute each of these, one by one. */
#define KEEP(value) __asm__ volatile("" : "+r"(value))

static double wide(void)
{
    uint64_t sum = 0;
    uint64_t difference = 0;
    uint64_t odd = 0;
    uint64_t any = 0;
    uint64_t begin = nanoseconds();
    for (uint64_t step = 0; step < STEPS; step++) {
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) {
            sum += step, difference -= step, odd ^= step, any |= step;
            KEEP(sum);
            KEEP(difference);
            KEEP(odd);
            KEEP(any);
        }
    }
    return (double)(nanoseconds() - begin);
}

static double narrow(void)
{
    uint64_t power = 3;
    uint64_t begin = nanoseconds();
    for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++) {
            power *= power;
            KEEP(power);
        }
    }
    return (double)(nanoseconds() - begin);
}

int main(void)
{
    do
        printf("%.3f\n", wide() / narrow());
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, PAUSE_MS) == 0);
    return 0;
}
