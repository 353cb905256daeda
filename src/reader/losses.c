/* Finds where among a damaged rank's events some may be missing. */
#include "reader/source.h"

bool source_has_gap(const struct source *source)
{
    for (guint thread = 0; thread < source->threads->len; thread++) {
        const GArray *segments =
            g_array_index(source->threads, struct thread_source, thread).segments;
        for (guint i = 0; i < segments->len; i++)
            if (g_array_index(segments, struct segment, i).after_gap)
                return true;
    }
    return false;
}

/* What one thread has lost at its end is missing between the events of the others. */
static void mark_lost_ends(struct source *source)
{
    for (guint number = 0; number < source->threads->len; number++) {
        const struct thread_source *thread = source_thread(source, number);
        GArray *segments = thread->segments;
        uint64_t last =
            segments->len ? g_array_index(segments, struct segment, segments->len - 1).offset : 0;
        if (!thread->snapshot && last < source->sound_from)
            g_array_append_vals(segments, &(struct segment){.after_gap = true}, 1);
    }
}

/* A thread that left no sign may have made calls at any time. */
static void mark_lost_threads(struct source *source)
{
    g_array_prepend_vals(source_thread(source, 0)->segments, &(struct segment){.after_gap = true},
                         1);
}

void losses_place(struct run *run)
{
    int most_threads = 1;
    for (int rank = 0; rank < run->rank_count; rank++)
        most_threads = MAX(most_threads, run->ranks[rank].thread_count);
    for (struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        struct source *source = rank->source;
        if (!rank->damaged)
            continue;
        if (rank->thread_count > 1)
            mark_lost_ends(source);
        if (source->sound_from == UINT64_MAX && rank->thread_count < most_threads)
            mark_lost_threads(source);
        rank->has_gap = source_has_gap(source);
    }
}
