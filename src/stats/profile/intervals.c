#include "stats/profile/intervals.h"

#include "stats/profile/accumulator.h"

/* A slowdown is told of if efficiency falls by LEAST_FALL, and that loses more time than the
 * scheduler alone takes from a rank. The slow part and the part before it must each fill
 * LEAST_INTERVALS, and nearly all of each must be on its own side of the middle of the fall. */
#define LEAST_FALL 0.15
#define LEAST_STEADINESS 0.8
enum {
    LEAST_LOSS_NS = 100 * 1000 * 1000,
    LEAST_INTERVALS = 3
};

static void save(void *data, GByteArray *out)
{
    const struct intervals *intervals = data;
    bytes_put(out, intervals->sums, sizeof intervals->sums);
}

static void merge(void *data, struct byte_reader *in)
{
    for (int i = 0; i < MOST_INTERVALS; i++) {
        struct usage more;
        bytes_get(in, &more, sizeof more);
        usage_join(&((struct intervals *)data)->sums[i], more);
    }
}

static size_t index_of(const struct intervals *intervals, nanos time)
{
    return time / intervals->width - intervals->from / intervals->width;
}

struct intervals *intervals_new(struct state *state, const struct focus *focus)
{
    struct intervals *intervals = state_alloc(state, sizeof *intervals);
    *intervals = (struct intervals){1, focus_begin(focus), .to = focus_end(focus)};
    /* Widths are 1, 2 and 5 times the powers of ten. */
    for (int step = 0; index_of(intervals, intervals->to - 1) >= MOST_INTERVALS; step++)
        intervals->width = step % 3 == 1 ? intervals->width / 2 * 5 : intervals->width * 2;
    state_add_part(state, intervals, save, merge);
    return intervals;
}

nanos intervals_next_edge(const struct intervals *intervals, nanos time)
{
    if (time >= intervals->to)
        return NO_MORE_EVENTS;
    time = MAX(time, intervals->from);
    return time + MIN(intervals->width - time % intervals->width, intervals->to - time);
}

void intervals_add(struct intervals *intervals, nanos edge, struct spent spent)
{
    usage_add(&intervals->sums[index_of(intervals, edge - 1)], spent);
}

static nanos begin_of(const struct intervals *intervals, const struct usage *sum)
{
    nanos place = intervals->from / intervals->width + (nanos)(sum - intervals->sums);
    return MAX(place * intervals->width, intervals->from);
}

static nanos end_of(const struct intervals *intervals, const struct usage *sum)
{
    return intervals_next_edge(intervals, begin_of(intervals, sum));
}

/* Some neighbours in a list of intervals, each of which weighs as much as its longest rank. */
struct part {
    struct usage *const *first, *const *end;
    double time, efficiency;
};

static struct part part_of(const GPtrArray *list, guint first, guint end)
{
    struct usage *const *all = (void *)list->pdata;
    struct part part = {all + first, .end = all + end};
    for (struct usage *const *sum = part.first; sum < part.end; sum++) {
        part.time += (double)(*sum)->longest;
        part.efficiency += (double)(*sum)->longest * parallel_efficiency(*sum);
    }
    part.efficiency /= part.time;
    return part;
}

/* A set-up without MPI calls, such as a script's imports, looks efficient but is no measure for
 * what follows it. So calls must come in most of the intervals, or in more than its two ends
 * explain. */
static bool is_steady(struct part part, double middle)
{
    double agreeing = 0;
    int count = 0;
    int with_calls = 0;
    for (struct usage *const *sum = part.first; sum < part.end; sum++) {
        if ((parallel_efficiency(*sum) < middle) == (part.efficiency < middle)) {
            agreeing += (double)(*sum)->longest;
            count++;
            with_calls += (*sum)->mpi > 0;
        }
    }
    return count >= LEAST_INTERVALS && agreeing >= LEAST_STEADINESS * part.time &&
           (with_calls > LEAST_INTERVALS || 2 * with_calls > count);
}

/* Finds the part that differs most clearly from what came before it: the one for which a step fits
 * the efficiencies with the least sum of squares. */
static struct slowdown find_slowdown(const struct intervals *intervals, const GPtrArray *list)
{
    struct slowdown found = {0};
    double best = 0;
    for (guint first = 1; first < list->len; first++) {
        struct part before = part_of(list, 0, first);
        for (guint end = first + 1; end <= list->len; end++) {
            struct part slow = part_of(list, first, end);
            double fall = before.efficiency - slow.efficiency;
            double middle = slow.efficiency + fall / 2;
            /* A slow part ends only where the run recovers. */
            bool recovers = end < list->len && part_of(list, end, list->len).efficiency > middle &&
                            list->len - end >= LEAST_INTERVALS;
            double fit = fall * fall * before.time * slow.time / (before.time + slow.time);
            if (fit <= best || fall < LEAST_FALL || fall * slow.time < LEAST_LOSS_NS ||
                (end < list->len && !recovers) || !is_steady(before, middle) ||
                !is_steady(slow, middle))
                continue;
            best = fit;
            found = (struct slowdown){NULL, begin_of(intervals, *slow.first),
                                      recovers ? end_of(intervals, slow.end[-1]) : intervals->to,
                                      before.efficiency, slow.efficiency};
        }
    }
    return found;
}

static char *describe(const struct slowdown *slowdown, struct focus focus)
{
    GString *text = g_string_new(NULL);
    focus.from = slowdown->from;
    moment_append(g_string_append(text, "The run turns slow at "), slowdown->from);
    if (slowdown->to < focus_end(&focus))
        moment_append(g_string_append(text, " s, until "), focus.to = slowdown->to);
    g_string_append_printf(text, " s: efficiency falls from %.0f%% to %.0f%%. See why with",
                           100 * slowdown->before, 100 * slowdown->during);
    focus_append_options(text, &focus);
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}

static const struct column columns[] = {
    {"from", "from", COLUMN_SECONDS, false},
    {"to", "to", COLUMN_SECONDS, false},
    {"ranks", "ranks", COLUMN_INTEGER, false},
    {"seconds", "seconds", COLUMN_SECONDS, false},
    USAGE_COLUMNS("communication"),
    {0},
};

static void fill(json_t *cells, const void *item, const void *intervals)
{
    const struct usage *sum = item;
    cell_seconds(cells, begin_of(intervals, sum));
    cell_seconds(cells, end_of(intervals, sum));
    cell_count(cells, sum->ranks);
    cell_seconds(cells, sum->longest);
    usage_cells(cells, sum);
}

void intervals_finish(struct intervals *intervals, struct profile *profile)
{
    GPtrArray *used = g_ptr_array_new();
    for (int i = 0; i < MOST_INTERVALS; i++)
        if (intervals->sums[i].ranks)
            g_ptr_array_add(used, &intervals->sums[i]);
    struct sheet *sheet = &profile->sheets[BY_TIME];
    *sheet = (struct sheet){"intervals", "Efficiency over time", columns, fill, intervals,
                            used,        .is_ordered = true};
    unsigned omissions = run_omissions(profile->run);
    if (omissions & OMITTED_SUMMARY)
        sentence_add(&sheet->notes, "Summary mode does not record when calls were made.");
    if (omissions & OMITTED_FILTER)
        sentence_add(&sheet->notes, NOTE_FILTERED);
    if (omissions & OMITTED_TAIL)
        sentence_add(&sheet->notes, NOTE_STOPPED);
    if (!profile_ends_in_hang(profile))
        profile->slowdown = find_slowdown(intervals, used);
    if (profile->slowdown.from)
        profile->slowdown.text = describe(&profile->slowdown, profile->focus);
}
