#include "cli/watch.h"

#include <inttypes.h>

#include "cli/process.h"
#include "run/catalog.h"
#include "run/opening.h"
#include "run/pulse.h"
#include "run/rank_list.h"

enum {
    SENTINELS = 8,
};

/* Another host's stores to a mapped file arrive only when its kernel writes them back, which Linux
 * does within 35 s by default. */
#define REMOTE_LAG (120 * SECOND)

struct watched_rank {
    char *name; /* of its events file */
    struct pulse pulse;
    nanos seen;                           /* when the pulse was taken */
    nanos progress_since, position_since; /* when those were first seen to be what they are */
    nanos suspected; /* how long it had been at that position when that was last checked */
    bool is_polling;
};

struct watch {
    char *path;
    pid_t job;
    nanos survey_after;
    struct opening opening; /* its run is NULL until the folder could be listed */
    GHashTable *ranks;      /* by name */
    /* The first is the latest rank that was seen to progress. */
    GPtrArray *sentinels;
    GArray *local_pids;
    nanos listed, sentinels_seen, surveyed; /* when each was last done to all */
    nanos quiet_since;                      /* when progress was last seen */
    nanos stalled_since; /* every rank has been known to stand still from then on */
    nanos stopped;       /* when the job was last seen to be stopped */
    bool has_remote_ranks;
    bool is_surveyed; /* since `quiet_since` */
    enum watch_state state;
    char *alive_mark;
};

static void free_rank(gpointer data)
{
    struct watched_rank *rank = data;
    g_free(rank->name);
    g_free(rank);
}

struct watch *watch_new(pid_t job, nanos survey_after)
{
    struct watch *watch = g_new(struct watch, 1);
    *watch =
        (struct watch){.job = job,
                       .survey_after = survey_after,
                       .ranks = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_rank),
                       .sentinels = g_ptr_array_new(),
                       .local_pids = g_array_new(FALSE, FALSE, sizeof(int))};
    return watch;
}

void watch_free(struct watch *watch)
{
    if (watch->opening.run)
        opening_end(&watch->opening);
    g_hash_table_unref(watch->ranks);
    g_ptr_array_unref(watch->sentinels);
    g_array_unref(watch->local_pids);
    g_free(watch->alive_mark);
    g_free(watch->path);
    g_free(watch);
}

enum watch_state watch_state(const struct watch *watch)
{
    return watch->state;
}

static guint rank_count(const struct watch *watch)
{
    return watch->opening.run ? watch->opening.sources->len : 0;
}

static struct watched_rank *rank_at(struct watch *watch, guint index)
{
    const struct source *source = watch->opening.sources->pdata[index];
    struct watched_rank *rank = g_hash_table_lookup(watch->ranks, source->events_name);
    if (!rank) {
        rank = g_new0(struct watched_rank, 1);
        rank->name = g_strdup(source->events_name);
        g_hash_table_insert(watch->ranks, rank->name, rank);
    }
    return rank;
}

static void add_sentinel(struct watch *watch, struct watched_rank *rank)
{
    if (!g_ptr_array_find(watch->sentinels, rank, NULL))
        g_ptr_array_add(watch->sentinels, rank);
}

static void list_ranks(struct watch *watch, nanos now)
{
    struct opening opening;
    watch->listed = now;
    if (!opening_begin(&opening, watch->path, NULL))
        return;
    if (watch->opening.run)
        opening_end(&watch->opening);
    watch->opening = opening;
    g_ptr_array_set_size(watch->sentinels, (int)MIN(watch->sentinels->len, 1));
    for (uint64_t i = 0; i < SENTINELS && rank_count(watch); i++)
        add_sentinel(watch, rank_at(watch, (guint)(i * rank_count(watch) / SENTINELS)));
}

static void note_progress(struct watch *watch, nanos now)
{
    watch->quiet_since = now;
    watch->is_surveyed = false;
}

static void look_at(struct watch *watch, struct watched_rank *rank, nanos now)
{
    if (rank->seen == now)
        return;
    struct pulse pulse = pulse_take(watch->opening.run, rank->name);
    if (!rank->seen || pulse.position != rank->pulse.position) {
        rank->position_since = now;
        rank->suspected = 0;
    }
    if (!rank->seen || pulse.progress != rank->pulse.progress) {
        rank->progress_since = now;
        /* A rank that was last seen before the quiet began may have progressed back then. */
        if (rank->seen >= watch->quiet_since) {
            note_progress(watch, now);
            g_ptr_array_remove(watch->sentinels, rank);
            g_ptr_array_insert(watch->sentinels, 0, rank);
        }
    }
    rank->is_polling = rank->seen && pulse.polls != rank->pulse.polls;
    rank->pulse = pulse;
    rank->seen = now;
}

static bool may_run(const struct pulse *pulse)
{
    return pulse->is_alive || !pulse->is_on_this_host;
}

static enum watch_state find_state(struct watch *watch)
{
    int job_size = 1;
    int worlds = 0;
    bool runs = false;
    bool runs_here = false;
    bool is_outside = false;
    bool is_unseen = false;
    for (guint i = 0; i < rank_count(watch); i++) {
        const struct pulse *pulse = &rank_at(watch, i)->pulse;
        job_size = MAX(job_size, pulse->job_size);
        worlds += pulse->has_world;
        runs |= pulse->is_alive;
        runs_here |= pulse->is_alive && pulse->is_on_this_host;
        is_outside |= may_run(pulse) && pulse->has_finalized;
        is_unseen |= may_run(pulse) && pulse->has_world && !pulse->is_visible;
    }
    if (!runs)
        return WATCH_ENDED;
    if (!worlds || is_outside)
        return WATCH_OUTSIDE;
    return is_unseen || worlds < job_size ? WATCH_UNSEEN : runs_here ? WATCH_SEEN : WATCH_AFAR;
}

/* A job that is suspended, or held by a debugger, does not hang. */
static bool is_stopped(const struct watch *watch)
{
    FOR_EACH (const int, pid, watch->local_pids)
        if (process_is_stopped(*pid))
            return true;
    return false;
}

void watch_survey(struct watch *watch, nanos now)
{
    list_ranks(watch, now);
    watch->is_surveyed = true;
    watch->surveyed = watch->sentinels_seen = now;
    watch->stalled_since = watch->quiet_since;
    g_array_set_size(watch->local_pids, 0);
    g_array_append_val(watch->local_pids, watch->job);
    for (guint i = 0; i < rank_count(watch); i++) {
        struct watched_rank *rank = rank_at(watch, i);
        rank->seen -= rank->seen == now; /* A confirming survey must look again. */
        look_at(watch, rank, now);
        watch->has_remote_ranks |= rank->pulse.raw_size && !rank->pulse.is_on_this_host;
        watch->stalled_since = MAX(watch->stalled_since, rank->progress_since);
        if (rank->pulse.pid)
            g_array_append_val(watch->local_pids, rank->pulse.pid);
    }
    watch->state = find_state(watch);
    if (is_stopped(watch))
        watch->stopped = now;
}

static void look_at_sentinels(struct watch *watch, nanos now)
{
    if (!watch->sentinels->len)
        return;
    look_at(watch, watch->sentinels->pdata[0], now);
    if (watch->quiet_since == now && now - watch->sentinels_seen < watch->survey_after)
        return;
    watch->sentinels_seen = now;
    /* A look only ever moves its own rank to the front. */
    for (guint i = 1; i < watch->sentinels->len; i++)
        look_at(watch, watch->sentinels->pdata[i], now);
}

/* The mark gives a hang its length, even if the scheduler later kills this process with the job. */
static void mark_if_alive(struct watch *watch)
{
    bool runs = false;
    FOR_EACH_ITEM (const struct watched_rank, rank, watch->sentinels)
        runs |= rank->pulse.is_alive && rank->pulse.has_world && !rank->pulse.has_finalized;
    if (!runs)
        return;
    g_autofree char *old = watch->alive_mark;
    watch->alive_mark = g_strdup_printf(ALIVE_MARK "%" PRId64 "000", g_get_real_time());
    raw_move_mark(watch->opening.run->private_->raw, old, watch->alive_mark);
}

static bool lacks_ranks(const struct watch *watch)
{
    const struct watched_rank *first = watch->sentinels->len ? watch->sentinels->pdata[0] : NULL;
    return !first || rank_count(watch) < (guint)first->pulse.job_size;
}

void watch_look(struct watch *watch, const char *path, nanos now)
{
    if (!watch->path)
        note_progress(watch, now);
    g_free(watch->path);
    watch->path = g_strdup(path);
    if (watch->is_surveyed && watch->state == WATCH_ENDED) {
        /* A task of a farm may yet begin, but a script may also leave thousands of runs. */
        if (now - watch->quiet_since >= 2 * (watch->surveyed - watch->quiet_since))
            watch_survey(watch, now);
        return;
    }
    if (lacks_ranks(watch) && (!rank_count(watch) || now - watch->listed >= watch->survey_after))
        list_ranks(watch, now);
    look_at_sentinels(watch, now);
    if (now - watch->quiet_since >= MIN(watch->survey_after, SECOND))
        mark_if_alive(watch);
    if (!watch->is_surveyed && now - watch->quiet_since >= watch->survey_after)
        watch_survey(watch, now);
    if (watch->is_surveyed && is_stopped(watch))
        watch->stopped = now;
}

nanos watch_stall(const struct watch *watch, nanos now)
{
    nanos since =
        MAX(watch->stalled_since, watch->stopped) + (watch->has_remote_ranks ? REMOTE_LAG : 0);
    return watch->is_surveyed ? now - MIN(since, now) : 0;
}

static bool is_due(const struct watched_rank *rank, nanos now, nanos least)
{
    return rank->seen == now && now - rank->position_since >= MAX(least, 2 * rank->suspected);
}

struct suspicion watch_suspect(struct watch *watch, nanos now, nanos least)
{
    struct suspicion suspicion = {.ranks = (int)rank_count(watch)};
    bool any_is_due = false;
    FOR_EACH_ITEM (const struct watched_rank, rank, watch->sentinels) {
        any_is_due |= is_due(rank, now, least);
        suspicion.bytes += rank->pulse.raw_size * rank_count(watch) / watch->sentinels->len;
    }
    if (!any_is_due || now - watch->stopped < least)
        return suspicion;
    if (watch->is_surveyed)
        watch_survey(watch, now);
    suspicion.all_wait = watch->is_surveyed;
    for (guint i = 0; i < rank_count(watch); i++) {
        struct watched_rank *rank = rank_at(watch, i);
        bool is_candidate = is_due(rank, now, least);
        if (is_candidate)
            rank->suspected = now - rank->position_since;
        if (!rank->pulse.is_alive || !rank->pulse.has_world ||
            !(suspicion.all_wait || (is_candidate && !suspicion.length)))
            continue;
        bool is_blocked = pulse_is_blocked(watch->opening.run, rank->name);
        suspicion.all_wait &= is_blocked || rank->is_polling;
        if (is_blocked && is_candidate)
            suspicion.length = MAX(suspicion.length, rank->suspected);
    }
    return suspicion;
}
