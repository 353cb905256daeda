#include "cli/watchdog.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/table.h"
#include "cli/cli.h"
#include "cli/process.h"
#include "cli/watch.h"
#include "clocks/align.h"
#include "engine/open.h"
#include "stats/status/words.h"

#define MINUTE (60 * SECOND)

enum {
    /* Work that a healthy job may cause takes at most this part of the time of one core. */
    IDLE_SHARE = 200,
    /* About what a diagnosis costs. */
    NANOS_A_BYTE = 50,
    NANOS_A_RANK = 100 * 1000,
};

/* The exit status of the watchdog's process, or of one that it has started for a diagnosis. */
enum outcome {
    OUTCOME_NONE = 10,
    OUTCOME_YOUNG_DEADLOCK,
    OUTCOME_PRINTED,
};

struct watched_run {
    uint64_t identity;
    char *path;
    struct watch *watch;
    bool is_reported;
    nanos longest_wait; /* of those in which all ranks waited, and that were diagnosed */
    nanos recheck;      /* when a deadlock that was too young is looked at again, or 0 */
};

struct watcher {
    const struct watchdog *watchdog;
    /* This clock counts only the watchdog's own sleep, so it stands while the job is suspended. */
    nanos now;
    nanos patience;  /* the shortest stall that matters */
    GPtrArray *runs; /* struct watched_run */
    nanos next_listing;
    nanos spent;  /* on diagnoses that may have disturbed a healthy job */
    nanos spared; /* the length of the present stall when the job was last left alone */
    bool has_warned;
};

static void free_run(gpointer data)
{
    struct watched_run *run = data;
    watch_free(run->watch);
    g_free(run->path);
    g_free(run);
}

/* A run may be moved while its job runs, and a script may make a new one in its place. */
static uint64_t identity_of(const struct launch *launch, const char *path)
{
    g_autofree char *mark = launch_mark(launch, path);
    struct stat status = {0};
    (void)stat(mark, &status);
    return table_key(table_key(status.st_ino, (uint64_t)status.st_mtim.tv_sec),
                     (uint64_t)status.st_mtim.tv_nsec);
}

static void list_runs(struct watcher *watcher)
{
    int64_t began = g_get_monotonic_time();
    g_autoptr(GHashTable) known =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_run);
    FOR_EACH_ITEM (struct watched_run, run, watcher->runs)
        g_hash_table_replace(known, &run->identity, run);
    g_ptr_array_set_size(watcher->runs, 0);
    g_autoptr(GPtrArray) paths = launch_runs(watcher->watchdog->launch);
    FOR_EACH_ITEM (const char, path, paths) {
        uint64_t identity = identity_of(watcher->watchdog->launch, path);
        struct watched_run *run = g_hash_table_lookup(known, &identity);
        g_hash_table_steal(known, &identity);
        if (!run) {
            run = g_new0(struct watched_run, 1);
            run->identity = identity;
            run->watch = watch_new(watcher->watchdog->job, watcher->patience / 4);
        }
        g_free(run->path);
        run->path = g_strdup(path);
        g_ptr_array_add(watcher->runs, run);
    }
    watcher->next_listing =
        watcher->now + (nanos)(g_get_monotonic_time() - began) * 1000 * IDLE_SHARE;
}

/* Only a diagnosis's own process calls this, so nothing is freed. */
static const struct job_status *read_status(const char *path)
{
    struct run *run = engine_open(path, NULL, NULL);
    if (!run)
        return NULL;
    clocks_align(run, NULL);
    return status_read(run);
}

/* How long the oldest certain deadlock has lasted, or 0 if there is none. */
static nanos deadlock_age(const struct job_status *status)
{
    nanos oldest = 0;
    FOR_EACH_ITEM (const struct hang, hang, status->hangs) {
        nanos age = hang->kind == HANG_DEADLOCK ? UINT64_MAX : 0;
        FOR_EACH (const struct dependency, step, hang->steps)
            age = MIN(age, MAX(step->thread->duration, 1));
        oldest = MAX(oldest, age);
    }
    return oldest;
}

static int diagnose_deadlock(void *path)
{
    const struct job_status *status = read_status(path);
    nanos age = status && status->live ? deadlock_age(status) : 0;
    if (age < MINUTE)
        return age ? OUTCOME_YOUNG_DEADLOCK : OUTCOME_NONE;
    g_autoptr(GString) out = g_string_new(NULL);
    duration_append(out, age);
    cli_note("the job in %s has been deadlocked for %s", (const char *)path, out->str);
    status_render_text(g_string_truncate(out, 0), status, false);
    (void)fprintf(stderr, "%s\n", out->str);
    return OUTCOME_PRINTED;
}

/* A diagnosis reads the whole run, on cores that the ranks may need. So it must either be cheap
 * against the time that has passed, or meet a job that only waits, and for longer than ever. */
static bool is_worth_diagnosing(struct watcher *watcher, struct watched_run *run)
{
    struct suspicion suspicion = watch_suspect(run->watch, watcher->now, MINUTE);
    if (!suspicion.length)
        return false;
    if (suspicion.all_wait && suspicion.length >= 2 * run->longest_wait) {
        run->longest_wait = suspicion.length;
        return true;
    }
    nanos cost = suspicion.bytes * NANOS_A_BYTE + (nanos)suspicion.ranks * NANOS_A_RANK;
    bool is_cheap = watcher->spent + cost <= watcher->now / IDLE_SHARE;
    watcher->spent += is_cheap ? cost : 0;
    return is_cheap;
}

static void look_for_deadlock(struct watcher *watcher, struct watched_run *run)
{
    if (run->is_reported ||
        !(run->recheck ? watcher->now >= run->recheck : is_worth_diagnosing(watcher, run)))
        return;
    int outcome = process_call(diagnose_deadlock, run->path);
    run->is_reported = outcome == OUTCOME_PRINTED;
    run->recheck = outcome == OUTCOME_YOUNG_DEADLOCK ? watcher->now + MINUTE / 4 : 0;
}

/* For how long no rank of any run has progressed. */
static nanos stall_of(const struct watcher *watcher)
{
    nanos stall = watcher->runs->len ? UINT64_MAX : 0;
    FOR_EACH_ITEM (const struct watched_run, run, watcher->runs)
        stall = MIN(stall, watch_stall(run->watch, watcher->now));
    return stall;
}

static const struct watched_run *run_in(const struct watcher *watcher, enum watch_state state)
{
    FOR_EACH_ITEM (const struct watched_run, run, watcher->runs)
        if (watch_state(run->watch) == state)
            return run;
    return NULL;
}

/* Looks at every rank of every run once more. */
static bool confirms_stall(struct watcher *watcher)
{
    list_runs(watcher);
    FOR_EACH_ITEM (struct watched_run, run, watcher->runs) {
        watch_look(run->watch, run->path, watcher->now);
        watch_survey(run->watch, watcher->now);
    }
    return stall_of(watcher) >= watcher->watchdog->timeout && !run_in(watcher, WATCH_OUTSIDE);
}

static void computing_append(GString *out, const struct job_status *status)
{
    g_autoptr(GArray) ranks = rank_list_new();
    bool any_in_mpi = false;
    for (int rank = 0; rank < status->run->rank_count; rank++) {
        if (status->run->ranks[rank].state != RANK_RUNNING)
            continue;
        if (status_call(status, rank, SHAPE_COUNT))
            any_in_mpi = true;
        else
            g_array_append_val(ranks, rank);
    }
    const struct hang *gravest = status->hangs->len ? status->hangs->pdata[0] : NULL;
    if (!ranks->len || (gravest && gravest->kind != HANG_WAITING))
        return;
    g_string_append(out, any_in_mpi ? "\nThis may be no hang: " : "\nNo rank was in MPI: ");
    rank_list_append(out, ranks);
    g_string_append_printf(out,
                           " %s only computing, or busy outside MPI.\n"
                           "    If that is as it should be, give a longer --hang-timeout.\n",
                           ranks->len == 1 ? "was" : "were");
}

static void announce_end(const struct watcher *watcher)
{
    g_autoptr(GString) time = g_string_new(NULL);
    duration_append(time, watcher->watchdog->timeout);
    cli_note("no rank has completed an MPI call for %s, so the job is ended (--hang-timeout)",
             time->str);
}

static int diagnose_stall(void *data)
{
    struct watcher *watcher = data;
    g_autoptr(GString) out = g_string_new(NULL);
    FOR_EACH_ITEM (const struct watched_run, run, watcher->runs) {
        enum watch_state state = watch_state(run->watch);
        const struct job_status *status = state == WATCH_ENDED ? NULL : read_status(run->path);
        /* From afar, a job that its scheduler has suspended looks like one that computes. */
        if (state == WATCH_AFAR && !(status && deadlock_age(status)))
            return OUTCOME_NONE;
        if (!status)
            continue;
        text_append(g_string_append_c(out, '\n'), run->path);
        status_render_text(g_string_append(out, ": "), status, false);
        computing_append(out, status);
    }
    /* Reading a large run takes a while. */
    if (!confirms_stall(watcher))
        return OUTCOME_NONE;
    announce_end(watcher);
    (void)fprintf(stderr, "%s\n", out->str);
    return OUTCOME_PRINTED;
}

static void warn_once(struct watcher *watcher, const struct watched_run *run, const char *reason)
{
    if (!watcher->has_warned)
        cli_note("the job in %s seems to make no progress, but --hang-timeout leaves it alone: %s",
                 run->path, reason);
    watcher->has_warned = true;
}

static bool has_timed_out(struct watcher *watcher)
{
    nanos stall = stall_of(watcher);
    if (stall < watcher->spared)
        watcher->spared = 0;
    bool any_runs = false;
    FOR_EACH_ITEM (const struct watched_run, run, watcher->runs)
        any_runs |= watch_state(run->watch) != WATCH_ENDED;
    if (!any_runs || stall < MAX(watcher->watchdog->timeout, 2 * watcher->spared))
        return false;
    watcher->spared = stall;
    if (!confirms_stall(watcher))
        return false;
    const struct watched_run *unseen = run_in(watcher, WATCH_UNSEEN);
    const struct watched_run *afar = run_in(watcher, WATCH_AFAR);
    if (unseen)
        warn_once(watcher, unseen, "the calls of some ranks cannot be seen from here");
    if (unseen || !(afar || run_in(watcher, WATCH_SEEN)))
        return false;
    int outcome = process_call(diagnose_stall, watcher);
    if (outcome == OUTCOME_PRINTED)
        return true;
    if (afar)
        warn_once(watcher, afar, "it is not certainly deadlocked, and no rank runs on this host");
    /* A diagnosis that has failed, as for lack of memory, must not keep the job alive. */
    if (afar || outcome == OUTCOME_NONE || !confirms_stall(watcher))
        return false;
    announce_end(watcher);
    return true;
}

/* Ticks are a hundredth of the time that has passed, which is how exactly a hang's end is known. */
static int watch_job(void *data)
{
    const struct watchdog *watchdog = data;
    struct watcher watcher = {.watchdog = watchdog, .runs = g_ptr_array_new()};
    watcher.patience = watchdog->timeout ? CLAMP(watchdog->timeout, SECOND / 10, MINUTE) : MINUTE;
    process_allow_many_files(); /* Each run stays open, and a script may make thousands. */
    for (;;) {
        nanos tick = MIN(MAX(watcher.now / 100, SECOND / 4), watcher.patience / 10);
        g_usleep(tick / 1000);
        watcher.now += tick;
        if (watcher.now >= watcher.next_listing)
            list_runs(&watcher);
        FOR_EACH_ITEM (struct watched_run, run, watcher.runs)
            watch_look(run->watch, run->path, watcher.now);
        if (watchdog->timeout && has_timed_out(&watcher))
            return OUTCOME_PRINTED;
        FOR_EACH_ITEM (struct watched_run, run, watcher.runs)
            look_for_deadlock(&watcher, run);
    }
}

void watchdog_start(struct watchdog *watchdog, pid_t job)
{
    watchdog->job = job;
    watchdog->pid = process_fork(watch_job, watchdog);
    if (watchdog->pid < 0 && watchdog->timeout)
        cli_note("--hang-timeout has no effect: cannot start a process: %s", g_strerror(errno));
}

void watchdog_stop(struct watchdog *watchdog)
{
    if (watchdog->pid > 0 && kill(watchdog->pid, SIGKILL) == 0)
        waitpid(watchdog->pid, NULL, 0);
    watchdog->pid = 0;
}

bool watchdog_has_found_hang(struct watchdog *watchdog)
{
    int status = 0;
    if (watchdog->pid <= 0 || waitpid(watchdog->pid, &status, WNOHANG) == 0)
        return false;
    watchdog->pid = 0;
    return WIFEXITED(status) && WEXITSTATUS(status) == OUTCOME_PRINTED;
}
