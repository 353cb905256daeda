/* Preloaded, it counts how often the tracer reads the clock under MPITRACE_CLOCK=monotonic, and
 * prints that at exit. It is for programs that call MPI from one thread. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static unsigned long reads;

static bool is_in_tracer(void *address)
{
    static struct {
        void *address;
        bool answer;
    } known[251];
    __typeof__(known + 0) entry = &known[(size_t)address % 251];
    Dl_info module;
    if (entry->address != address) {
        entry->answer = dladdr(address, &module) && strstr(module.dli_fname, "/tracer.so");
        entry->address = address;
    }
    return entry->answer;
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    static int (*real)(clockid_t, struct timespec *);
    if (!real)
        real = dlsym(RTLD_NEXT, __func__);
    if (is_in_tracer(__builtin_return_address(0)))
        reads++;
    return real(clock_id, tp);
}

__attribute__((destructor)) static void report(void)
{
    if (reads)
        printf("\nclock reads: %lu\n", reads);
}
