#include "stats/profile/profile.h"

#include <string.h>

#include "format/records.h"
#include "reader/stream.h"
#include "stats/per_thread.h"
#include "stats/profile/accumulator.h"

static const struct accumulator *const accumulators[] = {
    &calls_accumulator,    &ranks_accumulator,   &regions_accumulator,
    &counters_accumulator, &traffic_accumulator, &windows_accumulator};

enum {
    ACCUMULATORS = G_N_ELEMENTS(accumulators)
};

struct thread {
    unsigned depth;
    nanos charged; /* time up to here is accounted for */
    struct spent spent;
    struct open_call open[MAX_DEPTH]; /* the innermost last */
};

/* Each stretch of a thread's time goes to the innermost call that is open, unless it is a
 * write-out. */
static struct step thread_step(struct thread *thread, const struct event *event)
{
    struct step step = {event, .inside = thread->depth ? &thread->open[thread->depth - 1] : NULL};
    if (event->time > thread->charged) {
        step.own = step.inside ? event->time - thread->charged : 0;
        thread->spent.mpi += step.own;
        thread->charged = event->time;
    }
    const struct call *call = event->call;
    if (event->kind == EVENT_ENTER) {
        thread->open[thread->depth++] =
            (struct open_call){call->function, call->site, call->window};
    } else if (event->kind == EVENT_LEAVE) {
        thread->depth--;
    } else if (event->kind == EVENT_WRITE_OUT && event->end > thread->charged) {
        thread->spent.writing += event->end - thread->charged;
        thread->charged = event->end;
    }
    step.spent = thread->spent;
    return step;
}

static void add_events(struct profile *profile)
{
    size_t active[ACCUMULATORS];
    size_t active_count = 0;
    for (size_t i = 0; i < ACCUMULATORS; i++)
        if (!accumulators[i]->needs_steps || accumulators[i]->needs_steps(profile->run))
            active[active_count++] = i;

    struct pass pass = {&diagnosis_pass, profile->run, NULL};
    engine_run(&(struct reading){.run = profile->run}, &pass, 1);
    profile->diagnosis = pass.result;
    g_autofree struct thread **threads = (void *)per_thread_new(profile->run, sizeof **threads);
    struct stream *stream = stream_open(profile->run);
    for (const struct event *event; (event = stream_next(stream));) {
        struct step step = thread_step(&threads[event->rank][event->thread], event);
        for (size_t i = 0; i < active_count; i++)
            accumulators[active[i]]->step(profile->sums[active[i]], &step);
        if (profile->options.observe)
            profile->options.observe(profile->options.context, event);
    }
    stream_close(stream);
    diagnosis_finish(profile->diagnosis);
}

static void add_rank(struct profile *profile, const struct rank *rank)
{
    for (size_t i = 0; i < ACCUMULATORS; i++)
        for (guint n = 0; accumulators[i]->total && n < rank->totals->len; n++)
            accumulators[i]->total(profile->sums[i], rank->number,
                                   &g_array_index(rank->totals, struct call_total, n));
    profile->rank_time += rank->end - rank->begin;
    if (!profile->program) {
        const char *slash = strrchr(rank->program, '/');
        profile->program = slash ? slash + 1 : rank->program;
    }
}

struct profile *profile_read(struct run *run, const struct analysis_options *options)
{
    struct profile *profile = g_new(struct profile, 1);
    *profile = (struct profile){.run = run,
                                .options = *options,
                                .facts = json_object(),
                                .sums = g_new(void *, ACCUMULATORS)};
    for (size_t i = 0; i < ACCUMULATORS; i++)
        profile->sums[i] = accumulators[i]->start(profile);
    add_events(profile);
    for (int rank = 0; rank < run->rank_count; rank++)
        if (run->ranks[rank].state != RANK_MISSING)
            add_rank(profile, &run->ranks[rank]);
    profile->complete = run_is_complete(run);

    for (size_t i = 0; i < ACCUMULATORS; i++)
        accumulators[i]->finish(profile->sums[i], profile);
    diagnosis_sheets(profile);
    for (struct sheet *sheet = profile->sheets; sheet < profile->sheets + TOPICS; sheet++)
        if (sheet->items)
            sheet_cut(sheet, options->most_rows);
    return profile;
}

void profile_free(struct profile *profile)
{
    for (int topic = 0; topic < TOPICS; topic++)
        sheet_clear(&profile->sheets[topic]);
    for (size_t i = 0; i < ACCUMULATORS; i++)
        accumulators[i]->free(profile->sums[i]);
    g_ptr_array_unref(profile->efficiency.notes);
    diagnosis_pass.close(profile->diagnosis);
    json_decref(profile->facts);
    g_free(profile->sums);
    g_free(profile);
}
