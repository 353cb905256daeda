#include "reader/progress.h"

#include "reader/source.h"

enum {
    INTERVAL = 200 * 1000, /* microseconds between showings */
    PARTS = 4,             /* each is shown, however quick */
};

static void (*watcher)(const struct progress *progress);

static GMutex lock; /* guards the task */
static struct {
    const char *name;
    uint64_t bytes, done;
    int64_t began, shown;
} current;

void progress_watch(void (*show)(const struct progress *progress))
{
    watcher = show;
}

void progress_begin(const char *task, uint64_t bytes)
{
    if (!watcher)
        return;
    g_mutex_lock(&lock);
    current.name = task;
    current.bytes = MAX(bytes, 1);
    current.done = 0;
    current.began = current.shown = g_get_monotonic_time();
    watcher(&(struct progress){task, 0, -1});
    g_mutex_unlock(&lock);
}

void progress_advance(uint64_t bytes)
{
    if (!watcher)
        return;
    g_mutex_lock(&lock);
    uint64_t before = current.done;
    current.done = MIN(before + bytes, current.bytes);
    int64_t now = g_get_monotonic_time();
    if (current.name && current.done &&
        (now - current.shown > INTERVAL ||
         before * PARTS / current.bytes != current.done * PARTS / current.bytes)) {
        double done = (double)current.done / (double)current.bytes;
        double seconds = (double)(now - current.began) / G_USEC_PER_SEC;
        current.shown = now;
        watcher(&(struct progress){current.name, done, seconds * (1 - done) / done});
    }
    g_mutex_unlock(&lock);
}

void progress_end(void)
{
    if (!watcher)
        return;
    g_mutex_lock(&lock);
    if (g_steal_pointer(&current.name))
        watcher(&(struct progress){NULL, 1, 0});
    g_mutex_unlock(&lock);
}

static uint64_t rank_event_bytes(const struct rank *rank)
{
    uint64_t bytes = 0;
    for (guint thread = 0; rank->source && !rank->cut_out && thread < rank->source->threads->len;
         thread++) {
        const GArray *segments = source_thread(rank->source, thread)->segments;
        for (guint i = 0; i < segments->len; i++)
            bytes += g_array_index(segments, struct segment, i).size;
    }
    return bytes;
}

uint64_t run_event_bytes(const struct run *run)
{
    uint64_t bytes = 0;
    for (int rank = 0; rank < run->rank_count; rank++)
        bytes += rank_event_bytes(&run->ranks[rank]);
    return bytes;
}
