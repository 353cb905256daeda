#include "loader/marks.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "tracer/system.h"

enum {
    MOST_HELD_BYTES = 1 << 20 /* a process may never load MPI */
};

struct held_mark {
    struct held_mark *next;
    pthread_t thread;
    int request;
    double value;
    size_t length;
    char name[];
};

static _Atomic mpitrace_function connected;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct held_mark *held, **held_end = &held;
static size_t held_bytes;
static bool is_paused;

/* False if a tracer has been connected in the meantime. */
static __attribute__((noinline)) bool hold(int request, const char *name, size_t length,
                                           double value)
{
    SHIELDED(&lock);
    if (connected)
        return false;
    if (request == MPITRACE_PAUSE || request == MPITRACE_RESUME) {
        is_paused = request == MPITRACE_PAUSE;
        return true;
    }
    size_t size = sizeof(struct held_mark) + length;
    struct held_mark *mark = name && held_bytes < MOST_HELD_BYTES ? malloc(size) : NULL;
    if (mark) {
        *mark = (struct held_mark){NULL, pthread_self(), request, value, length};
        memcpy(mark->name, name, length);
        *held_end = mark;
        held_end = &mark->next;
        held_bytes += size;
    }
    return true;
}

static void serve(int request, const char *name, size_t length, double value)
{
    if (atomic_load_explicit(&connected, memory_order_acquire) ||
        !hold(request, name, length, value))
        connected(request, name, length, value);
}

__attribute__((visibility("default"))) const mpitrace_function mpitrace_entry = serve;

void marks_connect(mpitrace_function tracer)
{
    SHIELDED(&lock);
    while (held) {
        struct held_mark *mark = held;
        /* A region belongs to its thread, and this one cannot open it for another. */
        if (mark->request == MPITRACE_VALUE || pthread_equal(mark->thread, pthread_self()))
            tracer(mark->request, mark->name, mark->length, mark->value);
        held = mark->next;
        free(mark);
    }
    if (is_paused)
        tracer(MPITRACE_PAUSE, NULL, 0, 0);
    connected = tracer;
}
