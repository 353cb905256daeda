#include "stats/causes/path.h"

enum {
    SEGMENTS_OF_A_RUN = 1 << 14 /* that are long enough to stand alone */
};

struct walk {
    const struct wait_log *log;
    const struct pieces *pieces;
    struct keyed *shares;
    GArray *segments; /* the latest first */
    nanos shortest;
    nanos longest; /* of the pieces in the last segment */
};

static void add_segment(struct walk *walk, const struct track *track, nanos begin, nanos end)
{
    GArray *segments = walk->segments;
    struct path_segment segment = {begin, end, track->rank, (uint32_t)track->thread};
    struct path_segment *last =
        segments->len ? &g_array_index(segments, struct path_segment, segments->len - 1) : NULL;
    if (begin == end)
        return;
    if (last && last->rank == segment.rank && last->thread == segment.thread) {
        last->begin = begin;
    } else if (last && last->end - last->begin < walk->shortest && end - begin < walk->shortest) {
        segment.end = last->end;
        last->begin = begin;
        *last = end - begin > walk->longest ? segment : *last;
    } else {
        g_array_append_val(segments, segment);
        walk->longest = 0;
    }
    walk->longest = MAX(walk->longest, end - begin);
}

static inline void add_part(struct walk *walk, int rank, const struct log_step *step,
                            enum part part, nanos begin, nanos end)
{
    const struct wait_log *log = walk->log;
    nanos time = overlap_of(begin, end, log->focus.from, log->focus.to);
    if (time && log_stretch(log, step->stretch)->in_region)
        share_add(walk->shares, walk->pieces->piece_of[part_number(step->stretch, part)], rank,
                  (double)time);
}

/* Walks back along one thread from `*time`, up to a wait. Returns the thread that ended that, or
 * NO_TRACK. A wait with no recorded work behind it counts as time in its call, and so does one at
 * which the walk starts, so that it always gets on. */
static uint32_t walk_thread(struct walk *walk, struct log_cursor *cursor, nanos *time)
{
    const struct wait_log *log = walk->log;
    int rank = log->tracks[cursor->track].rank;
    nanos start = *time;
    log_rewind(log, cursor, start);
    struct log_step step;
    for (struct log_cursor ahead = *cursor; log_previous(log, &ahead, &step); *cursor = ahead) {
        add_part(walk, rank, &step, PART_INSIDE, step.release, MIN(step.end, start));
        const struct track *source = log_waited(&step) ? &log->tracks[step.source] : NULL;
        if (source && step.release < start && source->begin < step.release &&
            step.ready <= source->end) {
            *time = step.release;
            return step.source;
        }
        add_part(walk, rank, &step, source ? PART_INSIDE : PART_FLUSH, step.arrival,
                 MIN(step.release, start));
        add_part(walk, rank, &step, PART_OUTSIDE, step.begin, MIN(step.arrival, start));
        *time = step.begin;
    }
    return NO_TRACK;
}

void path_find(const struct wait_log *log, const struct pieces *pieces, struct keyed *shares,
               GArray *segments)
{
    g_autofree struct log_cursor *cursors = g_new(struct log_cursor, log->track_count);
    uint32_t track = NO_TRACK;
    nanos time = 0;
    for (uint32_t i = 0; i < log->track_count; i++) {
        cursors[i] = log_cursor_at_end(log, i);
        if (log->tracks[i].end > time) {
            track = i;
            time = log->tracks[i].end;
        }
    }
    struct walk walk = {log, pieces, shares, segments, .shortest = time / SEGMENTS_OF_A_RUN};
    while (track != NO_TRACK) {
        nanos end = time;
        uint32_t source = walk_thread(&walk, &cursors[track], &time);
        add_segment(&walk, &log->tracks[track], time, end);
        track = source;
    }
    struct path_segment *all = (void *)segments->data;
    for (guint i = 0; i < segments->len / 2; i++) {
        struct path_segment later = all[i];
        all[i] = all[segments->len - 1 - i];
        all[segments->len - 1 - i] = later;
    }
}
