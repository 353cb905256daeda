#include "tracer/sampler.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "tracer/clock.h"
#include "tracer/modules.h"
#include "tracer/recorder.h"
#include "tracer/ring.h"
#include "tracer/sampled_code.h"
#include "tracer/store.h"
#include "tracer/system.h"
#include "tracer/tasks.h"
#include "tracer/tracer.h"

enum {
    MICROSECOND = 1000,
    MILLISECOND = 1000 * MICROSECOND,
    SECOND = 1000 * MILLISECOND,

    /* Intervals start short, since programs make their threads early. With many threads they grow
     * past the usual, which keeps the cost of looking at each below a thousandth. */
    FIRST_INTERVAL = 4 * MILLISECOND,
    USUAL_INTERVAL = 250 * MILLISECOND,
    INTERVAL_FOR_A_TASK = 10 * MILLISECOND,
    LONGEST_INTERVAL = SECOND,
    RING_SPAN = 3 * (LONGEST_INTERVAL / 2),

    /* A second, made uneven so that samples do not keep step with a loop of 1, 5 or 10 ms. They go
     * round all phases of such a loop within 26 samples; nearer to a second, that takes longer. */
    UNEVEN_SECOND = 961803399,

    MOST_TASKS = 1024,
    MOST_AFFINITIES = 4 * MOST_TASKS,
    MOST_SWITCHES = 1024,
    COLLECTOR_STACK = 1 << 20,
};

struct task {
    pid_t tid; /* 0 if its number is free */
    bool is_of_mpi, was_tried;
    bool is_sampled;            /* its ring has been open since the last look */
    uint32_t thread;            /* as in struct task_times */
    uint64_t on_core, off_core; /* at the last look, in microseconds */
    uint64_t affinity;          /* a hash of the one that was recorded */
    struct ring ring;
};

static struct task tasks[MOST_TASKS];
static unsigned task_count; /* numbers from here on are free */
static struct sampler_definition sampler;

/* The last look, and the microseconds for which the process had run by then. */
static struct anchor_definition looked;
static uint64_t process_on_core;

static struct task_times rows[MOST_TASKS];
static struct raw_sample *samples;
static size_t sample_capacity;

/* The ticks at which pauses began (even places) and ended. Only the latest are kept. */
static _Atomic uint64_t switches[MOST_SWITCHES], switch_count;

static bool is_started, has_thread;
static pthread_t collector;
static pid_t collector_tid;
static pthread_key_t starter;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t woken;
static bool must_stop;

void sampler_switch(void)
{
    switches[switch_count % MOST_SWITCHES] = clock_ticks();
    switch_count++;
}

/* The number of switches up to then, which is odd in a pause or if it is no longer known. */
static uint64_t switches_until(uint64_t ticks)
{
    uint64_t count = switch_count;
    uint64_t until = count;
    while (until && count - until < MOST_SWITCHES && switches[(until - 1) % MOST_SWITCHES] > ticks)
        until--;
    return until && switch_count - until >= MOST_SWITCHES ? until | 1 : until;
}

/* Returns NULL if the thread is known already, or cannot be watched. */
static struct task *add_task(pid_t tid)
{
    unsigned free = task_count;
    for (unsigned i = task_count; i--;) {
        if (tasks[i].tid == tid)
            return NULL;
        free = i && !tasks[i].tid ? i : free;
    }
    if (free == MOST_TASKS || tid == collector_tid || !task_on_core(tid, &(uint64_t){0}))
        return NULL;
    task_count = MAX(task_count, free + 1);
    tasks[free] = (struct task){.tid = tid, .affinity = tasks[free].affinity};
    return &tasks[free];
}

static void add_task_of_program(pid_t tid)
{
    add_task(tid);
}

static void add_task_of_mpi(pid_t tid)
{
    struct task *task = add_task(tid);
    if (task)
        task->is_of_mpi = true;
}

static uint64_t period(void)
{
    return sampler.rate ? UNEVEN_SECOND / sampler.rate : 0;
}

static void note_refusal(int error)
{
    if (!error || error == ESRCH || sampler.refusal)
        return;
    char level[16];
    system_read_line("/proc/sys/kernel/perf_event_paranoid", level, sizeof level);
    sampler.paranoia = strtol(level, NULL, 10);
    sampler.refusal = (uint64_t)error;
    store_define(CHUNK_SAMPLER, 0, &sampler);
}

static void note_affinity(struct task *task)
{
    static unsigned noted;
    static uint8_t mask[CORE_MASK_SIZE];
    struct affinity_definition affinity = {(uint64_t)(task - tasks),
                                           {mask, task_affinity(task->tid, mask)}};
    uint64_t hash = hash_bytes(mask, affinity.cores.size, 0);
    if (affinity.cores.size && hash != task->affinity && noted < MOST_AFFINITIES &&
        store_define(CHUNK_AFFINITY, 0, &affinity)) {
        task->affinity = hash;
        noted++;
    }
}

/* Returns how far a running total of nanoseconds has come since the last time, in microseconds. */
static uint64_t advance(uint64_t *known, uint64_t total)
{
    uint64_t before = *known;
    *known = MAX(before, total / MICROSECOND);
    return *known - before;
}

/* Returns whether the task still exists. */
static bool read_times(struct task *task, struct task_times *row)
{
    task->thread = task->thread ? task->thread : recorder_of_task(task->tid);
    *row = (struct task_times){.task = (uint64_t)(task - tasks),
                               .flags = (task->is_sampled ? TASK_SAMPLED : 0) |
                                        (task->is_of_mpi ? TASK_OF_MPI : 0),
                               .thread = task->thread};
    uint64_t on_core;
    if (!task_on_core(task->tid, &on_core))
        return false;
    row->on_core = advance(&task->on_core, on_core);
    if (row->on_core)
        row->off_core = advance(&task->off_core, task_off_core(task->tid));
    return true;
}

static bool has_room_for(size_t count)
{
    if (count <= sample_capacity)
        return true;
    struct raw_sample *more = realloc(samples, 2 * count * sizeof *more);
    if (more) {
        samples = more;
        sample_capacity = 2 * count;
    }
    return more;
}

/* Adds the task's samples to the interval, which ends at `now`, as those of its next row. */
static void drain(struct task *task, struct samples_definition *interval,
                  const struct anchor_definition *now)
{
    double rate =
        (double)(now->ticks - looked.ticks) / (double)MAX(now->monotonic - looked.monotonic, 1);
    for (struct ring_sample sample; ring_next(&task->ring, &sample);) {
        uint64_t since = MAX(sample.time, looked.monotonic) - looked.monotonic;
        uint64_t ticks = looked.ticks + (uint64_t)((double)since * rate);
        if (switches_until(ticks) % 2 == 0 && has_room_for(interval->sample_count + 1))
            samples[interval->sample_count++] =
                (struct raw_sample){ticks, interval->row_count, 0, sample.address};
    }
}

static int earlier_first(const void *left, const void *right)
{
    uint64_t a = ((const struct raw_sample *)left)->ticks;
    uint64_t b = ((const struct raw_sample *)right)->ticks;
    return (a > b) - (a < b);
}

/* Reads what every task has done since the last look. The first task always has a row. */
static struct samples_definition look(void)
{
    struct anchor_definition now = clock_anchor();
    struct samples_definition interval = {looked.ticks, now.ticks, period(), .rows = rows};
    uint64_t total = 0;
    task_on_core(0, &total);
    interval.unseen = advance(&process_on_core, total);
    for (struct task *task = tasks; task < tasks + task_count; task++) {
        if (!task->tid)
            continue;
        struct task_times *row = &rows[interval.row_count];
        uint64_t earlier_samples = interval.sample_count;
        bool exists = read_times(task, row);
        drain(task, &interval, &now);
        if (!exists) {
            row->on_core = (interval.sample_count - earlier_samples) * period() / MICROSECOND;
            ring_close(&task->ring);
            task->tid = 0;
        }
        interval.unseen -= MIN(interval.unseen, row->on_core);
        interval.row_count +=
            task == tasks || row->on_core || interval.sample_count > earlier_samples;
    }
    interval.samples = samples;
    looked = now;
    return interval;
}

/* Summary mode gets its one interval. Otherwise samples stop when events do. */
static void record_interval(void)
{
    SHIELDED(NULL);
    tasks_list(add_task_of_program);
    struct samples_definition interval = look();
    uint64_t switched = switches_until(interval.begin);
    if (tracer_detours & OMITTED_TAIL || (switched % 2 && switched == switch_count))
        return;
    for (unsigned i = 0; i < interval.row_count; i++)
        if (tasks[rows[i].task].tid)
            note_affinity(&tasks[rows[i].task]);
    if (interval.sample_count)
        qsort(samples, interval.sample_count, sizeof *samples, earlier_first);
    if (system_has_own_descriptors())
        sampled_code_locate(samples, interval.sample_count);
    store_define(CHUNK_SAMPLES, 0, &interval);
}

/* The kernel can take a tenth of a second or more to open a ring. That time gets an interval of its
 * own, so that it is known to have no samples. */
static void open_rings(void)
{
    uint64_t begin = clock_monotonic();
    bool has_opened = false;
    for (struct task *task = tasks; task < tasks + task_count; task++) {
        if (task->tid && !task->was_tried && !task->is_of_mpi) {
            note_refusal(ring_open(&task->ring, task->tid, period(), RING_SPAN));
            has_opened = true;
        }
        task->was_tried = true;
    }
    if (has_opened && clock_monotonic() - begin > FIRST_INTERVAL)
        record_interval();
    for (struct task *task = tasks; task < tasks + task_count; task++)
        task->is_sampled = task->ring.control;
}

/* Returns false if the sampler is to stop. */
static bool rest(uint64_t duration)
{
    uint64_t end = clock_monotonic() + duration;
    struct timespec until = {(time_t)(end / SECOND), (long)(end % SECOND)};
    pthread_mutex_lock(&lock);
    while (!must_stop && pthread_cond_timedwait(&woken, &lock, &until) == 0)
        ;
    bool goes_on = !must_stop;
    pthread_mutex_unlock(&lock);
    return goes_on;
}

/* Leaving a shield lets the signal of the library's own faults in. */
static void block_every_signal(sigset_t *previous)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, previous);
}

/* The collector's thread. It returns 0, or the errno value for which it could not do its work. */
static void *collect(void *unused)
{
    (void)unused;
    if (!system_unshare_descriptors())
        return (void *)(intptr_t)errno; /* NOLINT(performance-no-int-to-ptr) */
    collector_tid = system_tid();
    pthread_setname_np(pthread_self(), "mpitrace");
    for (uint64_t interval = FIRST_INTERVAL; !(tracer_detours & OMITTED_TAIL);) {
        bool goes_on = rest(interval);
        record_interval();
        if (!goes_on)
            break;
        open_rings();
        block_every_signal(NULL);
        uint64_t usual = MAX(USUAL_INTERVAL, (uint64_t)task_count * INTERVAL_FOR_A_TASK);
        interval = MIN(MIN(2 * interval, usual), LONGEST_INTERVAL);
    }
    for (struct task *task = tasks; task < tasks + task_count; task++)
        ring_close(&task->ring);
    return NULL;
}

/* The collector ends before the thread that started it does, so it never keeps a process alive. */
static void stop_with_starter(void *unused)
{
    (void)unused;
    sampler_stop();
}

static int setup_error;

static void set_up(void)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&woken, &attributes);
    sampled_code_setup();
    setup_error = pthread_key_create(&starter, stop_with_starter);
}

/* Returns 0 or an errno value. */
static int start_collector(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    if (setup_error)
        return setup_error;
    /* The default stack is as large as `ulimit -s`, which may be gigabytes. The program's
     * thread-local variables are taken out of it, and may leave only a few kilobytes. */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, COLLECTOR_STACK + modules_thread_local_size());
    sigset_t mask;
    must_stop = false;
    block_every_signal(&mask);
    int error = pthread_setspecific(starter, &collector);
    error = error ? error : pthread_create(&collector, &attributes, collect, NULL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    pthread_attr_destroy(&attributes);
    has_thread = !error;
    return error;
}

/* Returns as collect() does. */
static int stop_collector(void)
{
    pthread_mutex_lock(&lock);
    must_stop = true;
    pthread_cond_signal(&woken);
    pthread_mutex_unlock(&lock);
    void *error = NULL;
    pthread_join(collector, &error);
    return (int)(intptr_t)error;
}

/* This makes sampler_stop() safe when the starter ends while another thread finalizes MPI. */
static pthread_mutex_t control = PTHREAD_MUTEX_INITIALIZER;

void sampler_before_init(void)
{
    SHIELDED(&control);
    if (is_started)
        return;
    task_count = 0;
    collector_tid = 0;
    add_task(system_tid());
    tasks_list(add_task_of_program);
}

void sampler_start(unsigned rate)
{
    SHIELDED(&control);
    if (is_started || !task_count)
        return;
    sampler = (struct sampler_definition){rate, .cores = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN)};
    store_define(CHUNK_SAMPLER, 0, &sampler);
    note_affinity(tasks);
    tasks_list(add_task_of_mpi);
    look();
    is_started = true;
    has_thread = false;
    if (rate)
        note_refusal(start_collector());
}

void sampler_stop(void)
{
    /* A forked child has no collector. */
    if (tracer_detours & DETOUR_OFF)
        return;
    SHIELDED(&control);
    if (!is_started)
        return;
    is_started = false;
    int error = has_thread ? stop_collector() : 0;
    note_refusal(error);
    if (!has_thread || error)
        record_interval();
}
