/* Preloaded: sends the process the signal INTERRUPT_WITH just before its INTERRUPT_AT-th write to a
 * file or rename. A write then waits for the end, unless the signal only stops the process. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void count(int may_block)
{
    static atomic_int calls;
    const char *at = getenv("INTERRUPT_AT");
    const char *with = getenv("INTERRUPT_WITH");
    if (!at || !with || ++calls != strtol(at, NULL, 10))
        return;
    int number = (int)strtol(with, NULL, 10);
    kill(getpid(), number);
    if (may_block && number != SIGSTOP)
        for (;;)
            pause();
}

size_t fwrite(const void *ptr, size_t size, size_t n, FILE *s)
{
    size_t (*real)(const void *, size_t, size_t, FILE *) = dlsym(RTLD_NEXT, "fwrite");
    count(1);
    return real(ptr, size, n, s);
}

int rename(const char *old, const char *new)
{
    int (*real)(const char *, const char *) = dlsym(RTLD_NEXT, "rename");
    count(0);
    return real(old, new);
}
