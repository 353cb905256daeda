/* A library whose one function, which FUNCTION names, computes for a time on a core. */
#include <time.h>

static double time_on_core(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void FUNCTION(double seconds);

void FUNCTION(double seconds)
{
    for (double end = time_on_core() + seconds; time_on_core() < end;)
        for (volatile int i = 0; i < 100000; i++)
            ;
}
