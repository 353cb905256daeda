/* Preloaded, it tells ThreadSanitizer how GLib orders threads. GLib builds its locks on futexes and
 * is not instrumented, so the sanitizer would take all that they guard for races. */
#define _GNU_SOURCE
#include <dlfcn.h>

void acquire(void *address) __asm__("__tsan_acquire");
void release(void *address) __asm__("__tsan_release");
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);

/* GLib's own definition of the function that this is used in. */
#define REAL(function)                         \
    ({                                         \
        static void *_Atomic real;             \
        if (!real)                             \
            real = dlsym(RTLD_NEXT, __func__); \
        (__typeof__(function) *)real;          \
    })

void g_mutex_lock(void *mutex)
{
    REAL(g_mutex_lock)(mutex);
    acquire(mutex);
}

void g_mutex_unlock(void *mutex)
{
    release(mutex);
    REAL(g_mutex_unlock)(mutex);
}

void g_cond_wait(void *condition, void *mutex)
{
    release(mutex);
    REAL(g_cond_wait)(condition, mutex);
    acquire(mutex);
}

int g_once_init_enter(void *location)
{
    int first = REAL(g_once_init_enter)(location);
    acquire(location);
    return first;
}

void g_once_init_leave(void *location, unsigned long value)
{
    release(location);
    REAL(g_once_init_leave)(location, value);
}

void g_async_queue_push(void *queue, void *item)
{
    release(queue);
    REAL(g_async_queue_push)(queue, item);
}

void g_async_queue_push_front(void *queue, void *item)
{
    release(queue);
    REAL(g_async_queue_push_front)(queue, item);
}

/* The queue frees a node here that the other thread allocated after its release. */
void *g_async_queue_pop(void *queue)
{
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
    void *item = REAL(g_async_queue_pop)(queue);
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    acquire(queue);
    return item;
}
