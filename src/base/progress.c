#include "base/progress.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

enum {
    INTERVAL = 200 * 1000, /* microseconds between showings */
    LOG_INTERVAL = 10 * G_USEC_PER_SEC,
    WIDTH = 64, /* of the line */
    PARTS = 4,  /* each is shown, however quick */
    PACE_KNOWN_AFTER = 3 * G_USEC_PER_SEC,
    NEARLY_DONE = 10 * G_USEC_PER_SEC, /* no task is given up with so little left */
};

static const char *speaker; /* NULL while nothing is shown */
static bool is_terminal;

static uint64_t processes = 1;

static struct {
    int64_t deadline;
    void (*give_up)(void);
} limit;

static GMutex lock; /* guards the task */
static struct {
    const char *name;
    uint64_t bytes, done;
    int64_t began, shown;
} current;

void progress_show(const char *program, bool always)
{
    is_terminal = tcgetpgrp(STDERR_FILENO) == getpgrp();
    if (always || is_terminal)
        speaker = program;
}

void progress_divide(int count)
{
    processes = (uint64_t)count;
}

void progress_limit(int64_t deadline, void (*give_up)(void))
{
    limit.deadline = deadline;
    limit.give_up = give_up;
}

/* In microseconds. Some of the task must be done. */
static double time_left(int64_t now)
{
    return (double)(now - current.began) * (double)(current.bytes - current.done) /
           (double)current.done;
}

static bool is_too_slow(int64_t now)
{
    return limit.give_up && now - current.began >= PACE_KNOWN_AFTER &&
           time_left(now) > (double)MAX(limit.deadline - now, NEARLY_DONE);
}

/* A terminal gets one line that is written over, and left blank; spaces clear it on any. Elsewhere
 * each showing is a whole line, since launchers pass on nothing less. */
static void draw(void)
{
    if (!speaker)
        return;
    g_autoptr(GString) line = g_string_new(NULL);
    double done = (double)current.done / (double)current.bytes;
    if (current.name)
        g_string_printf(line, "%s: %s: %d%%", speaker, current.name, (int)(100 * done));
    if (current.name && current.done) {
        long left = (long)(time_left(current.shown) / G_USEC_PER_SEC + 0.5);
        g_string_append_printf(line, ", %ld:%02ld left", left / 60, left % 60);
    }
    if (is_terminal)
        (void)fprintf(stderr, "\r%-*s\r", WIDTH, line->str);
    else if (line->len)
        (void)fprintf(stderr, "%s\n", line->str);
}

void progress_begin(const char *task, uint64_t bytes)
{
    if (!speaker && !limit.give_up)
        return;
    g_mutex_lock(&lock);
    current.name = task;
    current.bytes = MAX(bytes / processes, 1);
    current.done = 0;
    current.began = current.shown = g_get_monotonic_time();
    draw();
    g_mutex_unlock(&lock);
}

void progress_advance(uint64_t bytes)
{
    if (!speaker && !limit.give_up)
        return;
    g_mutex_lock(&lock);
    uint64_t before = current.done;
    current.done = MIN(before + bytes, current.bytes);
    int64_t now = g_get_monotonic_time();
    if (current.name && current.done && is_too_slow(now)) {
        current.name = NULL;
        draw();
        limit.give_up();
    }
    if (current.name && current.done &&
        (now - current.shown > (is_terminal ? INTERVAL : LOG_INTERVAL) ||
         before * PARTS / current.bytes != current.done * PARTS / current.bytes)) {
        current.shown = now;
        draw();
    }
    g_mutex_unlock(&lock);
}

void progress_end(void)
{
    if (!speaker && !limit.give_up)
        return;
    g_mutex_lock(&lock);
    if (g_steal_pointer(&current.name))
        draw();
    g_mutex_unlock(&lock);
}
