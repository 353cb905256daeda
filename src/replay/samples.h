/* Gives a pass the samples of its ranks, in step with their events.
 *
 * A sample is no event, so a pass that has no use for samples never meets one. */
#ifndef REPLAY_SAMPLES_H
#define REPLAY_SAMPLES_H

#include "replay/view.h"

struct sample {
    int rank, task;
    int thread; /* from the rank's `thread_count` on, one that has made no MPI call */
    nanos time;
    nanos weight; /* the time on a core that it stands for */
    const struct sampled_code *code;
    bool in_mpi; /* its thread was in a call, or in MPI's code */
};

/* What a rank's threads did between two moments. It comes before its samples. */
struct sampled_interval {
    int rank;
    nanos begin, end;
    const struct samples_definition *raw;
};

struct sample_handlers {
    void (*sample)(void *context, const struct sample *sample);
    void (*interval)(void *context, const struct sampled_interval *interval); /* or NULL */
};

struct rank_samples {
    nanos due;            /* of the next sample or interval; UINT64_MAX if there is none */
    nanos *in_call_until; /* by thread; NULL if the rank has no samples */
    struct sample_cursor *cursor;
};

struct sample_feed {
    const struct run *run;
    const struct view *view; /* or NULL; samples outside its span are left out */
    const struct sample_handlers *handlers;
    void *context;
    int first_rank, end_rank;
    struct rank_samples *ranks;
};

struct sample_feed sample_feed_new(const struct run *run, const struct view *view, int first_rank,
                                   int end_rank, const struct sample_handlers *handlers,
                                   void *context);
void sample_feed_free(struct sample_feed *feed);

/* Hands over the rank's samples from before `time`, up to which it must have no more events. */
void sample_feed_until(struct sample_feed *feed, int rank, nanos time);

/* Call it with each event, before dealing with that. Returns false if the rank has no samples. */
static inline bool sample_feed_follow(struct sample_feed *feed, const struct event *event)
{
    struct rank_samples *own = &feed->ranks[event->rank - feed->first_rank];
    if (!own->in_call_until)
        return false;
    if (G_UNLIKELY(own->due < event->time))
        sample_feed_until(feed, event->rank, event->time);
    /* A run of failed polls is not shown where its polls were. */
    if (event->kind == EVENT_ENTER && !event->call->depth && !event->call->failed_poll)
        own->in_call_until[event->thread] = event->call->end;
    return true;
}

/* The number of a rank's threads in a viewer: those that call MPI, and then the others that have
 * samples. */
static inline int view_row_count(const struct run *run, const struct view *view, int rank)
{
    const GArray *others = view_shows(run, view, rank) ? run->ranks[rank].sampling.tasks : NULL;
    return view_thread_count(run, view, rank) + (others ? (int)others->len : 0);
}

#endif
