#include "stats/profile.h"

#include <stdlib.h>
#include <string.h>

#include "format/records.h"
#include "reader/stream.h"
#include "stats/waits.h"

void profile_row_add(struct profile_row *row, uint64_t count, nanos time, struct traffic traffic)
{
    row->count += count;
    row->time += time;
    row->traffic.sent += traffic.sent;
    row->traffic.received += traffic.received;
}

/* Each stretch of a thread's time goes to the innermost call that is open, unless it is a
 * write-out. */
struct thread {
    struct profile_row *open[MAX_DEPTH]; /* the innermost last */
    unsigned depth;
    nanos charged; /* time up to here is accounted for */
};

static void charge_until(struct thread *thread, nanos time)
{
    if (time <= thread->charged)
        return;
    if (thread->depth)
        thread->open[thread->depth - 1]->time += time - thread->charged;
    thread->charged = time;
}

static void add_event(struct profile_row *rows, struct thread *thread, const struct event *event)
{
    charge_until(thread, event->time);
    if (event->kind == EVENT_ENTER) {
        struct profile_row *row = &rows[event->call->function->id];
        row->count += event->call->count;
        thread->open[thread->depth++] = row;
    } else if (event->kind == EVENT_LEAVE) {
        thread->depth--;
    } else if (event->kind == EVENT_WRITE_OUT) {
        thread->charged = MAX(thread->charged, event->end);
    }
    for (size_t i = 0; i < event->action_count; i++) {
        const struct action *action = &event->actions[i];
        if (action->traffic.sent || action->traffic.received)
            profile_row_add(&rows[action->operation->starter->id], 0, 0, action->traffic);
    }
}

static void add_events(struct profile *profile, struct run *run,
                       const struct analysis_options *options)
{
    g_autofree struct thread **threads = (void *)per_thread_new(run, sizeof(struct thread));
    struct stream *stream = stream_open(run);
    for (const struct event *event; (event = stream_next(stream));) {
        add_event(profile->rows, &threads[event->rank][event->thread], event);
        counter_sums_add(profile->counters, event);
        if (profile->sites)
            site_sums_add(profile->sites, event);
        regions_feed(profile->regions, event);
        diagnosis_feed(profile->diagnosis, event);
        if (options->observe)
            options->observe(options->context, event);
    }
    stream_close(stream);
    diagnosis_finish(profile->diagnosis);
}

static void add_totals(struct profile *profile, const struct rank *rank)
{
    for (guint i = 0; i < rank->totals->len; i++) {
        const struct call_total *total = &g_array_index(rank->totals, struct call_total, i);
        profile_row_add(&profile->rows[total->function->id], total->count, total->time,
                        total->traffic);
    }
    profile->thread_time += (rank->end - rank->begin) * (nanos)rank->thread_count;
}

static int by_falling_time(const void *left, const void *right)
{
    const struct profile_row *a = left;
    const struct profile_row *b = right;
    if (a->time != b->time)
        return a->time > b->time ? -1 : 1;
    return strcmp(a->function->info.name, b->function->info.name);
}

struct profile *profile_read(struct run *run)
{
    return profile_read_by(run, BY_NOTHING);
}

struct profile *profile_read_by(struct run *run, enum site_grouping grouping)
{
    return profile_read_with(run, &(struct analysis_options){.sites = grouping == BY_SITE,
                                                             .stacks = grouping == BY_STACK});
}

struct profile *profile_read_with(struct run *run, const struct analysis_options *options)
{
    enum site_grouping grouping = options->sites ? BY_SITE : BY_NOTHING;
    grouping = options->stacks ? BY_STACK : grouping;
    guint functions = run->functions->len;
    struct profile *profile = g_malloc0(sizeof *profile + functions * sizeof *profile->rows);
    profile->run = run;
    profile->counters = counter_sums_new(run);
    profile->sites = grouping == BY_NOTHING ? NULL : site_sums_new(run, grouping);
    profile->regions = regions_new(run);
    profile->diagnosis = diagnosis_new(run);
    add_events(profile, run, options);
    for (int rank = 0; rank < run->rank_count; rank++)
        if (run->ranks[rank].state != RANK_MISSING)
            add_totals(profile, &run->ranks[rank]);
    profile->complete = run_is_complete(run);

    for (guint id = 0; id < functions; id++) {
        struct profile_row row = profile->rows[id];
        row.function = run->functions->pdata[id];
        profile_row_add(&profile->total, row.count, row.time, row.traffic);
        if (row.count)
            profile->rows[profile->row_count++] = row;
    }
    qsort(profile->rows, profile->row_count, sizeof *profile->rows, by_falling_time);
    return profile;
}

void profile_free(struct profile *profile)
{
    counter_sums_free(profile->counters);
    g_clear_pointer(&profile->sites, site_sums_free);
    diagnosis_free(profile->diagnosis);
    regions_free(profile->regions);
    g_free(profile);
}
