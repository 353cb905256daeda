/* Preloaded, it sets the wall clock off by WALL_SECONDS. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    const char *seconds = getenv("WALL_SECONDS");
    if (result == 0 && clock_id == CLOCK_REALTIME && seconds)
        tp->tv_sec += strtol(seconds, NULL, 10);
    return result;
}
