/* Says what a run lacks. */
#include <inttypes.h>

#include "run/catalog.h"
#include "run/launch.h"
#include "run/rank_list.h"
#include "run/source.h"
#include "settings/size_text.h"

enum {
    MOST_RANGES = 8
};

enum gap {
    GAP_MISSING,
    GAP_CUT_OUT,
    GAP_RUNNING,
    GAP_DEAD,
    GAP_DAMAGED,
    GAP_UNKNOWN_HANDLE,
    GAP_LIMIT,   /* any of `limits` */
    GAP_OMISSION /* plus the number of its bit */
};

static const char *const sentences[] = {
    [GAP_MISSING] = "not traced",
    [GAP_CUT_OUT] = "cut out",
    [GAP_RUNNING] = "still running; this is what has happened so far",
    [GAP_DEAD] = "ended without finalizing MPI; calls that never returned are marked unfinished",
    [GAP_DAMAGED] = "damaged, so calls may be missing",
    [GAP_UNKNOWN_HANDLE] = "calls on handles whose creation was not recorded lack their traffic",
    [GAP_OMISSION] = "in summary mode, calls were only counted",
    "the filter left calls out, which were only counted",
    "during a pause, calls were only counted",
    "after the size limit was reached, calls were only counted",
    "after a write failed, calls were only counted",
    "threads that could get no buffer were not traced (a rank has at most 4096 at once)",
    "some regions and values are missing: those before MPI_Init outgrew the limit of 512 KiB",
    NULL, /* these two only add to the filter's */
    NULL,
    "after the run's limit on disk space was reached, calls were only counted",
    "calls went past the tracer, and were not even counted",
};

/* These leave a run complete. */
static const struct limit {
    enum omission bit;
    const char *sentence;
} limits[] = {
    {LIMITED_PEERS, "only a thread's first 768 totals have a peer; traffic by peer lacks the rest"},
    {LIMITED_SITES,
     "only a thread's first 1024 totals have a site; the rest are summed by function"},
    {LIMITED_DEPTH, "calls nest at most 8 deep; where they went deeper, the innermost one ends "
                    "early and is marked unfinished"},
    {LIMITED_DEFINITIONS, "once events have stopped, new communicators, windows and files get 16 "
                          "KiB; the later ones are not listed"},
};

static bool has_gap(const struct rank *rank, const struct cut *cut, unsigned gap)
{
    if (cut && !cut_keeps(cut, rank->number) && gap != GAP_DAMAGED)
        return gap == GAP_CUT_OUT;
    switch (gap) {
    case GAP_MISSING:
        return rank->state == RANK_MISSING;
    case GAP_CUT_OUT:
        return false;
    case GAP_RUNNING:
        return rank->state == RANK_RUNNING;
    case GAP_DEAD:
        return rank->state == RANK_DEAD && !rank->damaged;
    case GAP_LIMIT:
        return false;
    case GAP_DAMAGED:
        return rank->damaged;
    case GAP_UNKNOWN_HANDLE:
        return rank->source && rank->source->met_unknown_handle;
    default:
        return rank->omissions >> (gap - GAP_OMISSION) & 1;
    }
}

/* Those that would have been events. */
static uint64_t calls_only_counted(const struct run *run, const GArray *ranks)
{
    uint64_t calls = 0;
    FOR_EACH (const int, rank, ranks)
        FOR_EACH (const struct call_total, total, run->ranks[*rank].totals)
            calls += total->function->info.shape == SHAPE_QUERY ? 0 : total->count;
    return calls;
}

/* Each rank measures the free space as it starts, so the greatest figure is the earliest. */
static void append_limit(GString *line, const struct run *run, unsigned omission)
{
    struct limits_definition most = {0};
    for (const struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        struct limits_definition own = rank->source ? rank->source->limits : most;
        most.rank_size = MAX(most.rank_size, own.rank_size);
        if (own.run_size != UINT64_MAX)
            most.run_size = MAX(most.run_size, own.run_size);
    }
    if (omission == OMITTED_MAX_SIZE && most.rank_size)
        g_string_append_printf(line, " (%s a rank)", size_text(most.rank_size).text);
    if (omission == OMITTED_DISK_LIMIT && most.run_size)
        g_string_append_printf(line, " (%s for all ranks, a quarter of what was free)",
                               size_text(most.run_size).text);
}

static char *describe_gap(const struct run *run, unsigned gap, const GArray *ranks)
{
    int first = g_array_index(ranks, int, 0);
    GString *line = g_string_new(NULL);
    rank_list_append_most(line, ranks, MOST_RANGES);
    g_string_append_printf(line, ": %s", sentences[gap]);
    if (gap == GAP_MISSING)
        launch_explain_missing(line, run, ranks);
    const struct source *source = run->ranks[first].source;
    if (gap >= GAP_OMISSION && 1U << (gap - GAP_OMISSION) == OMITTED_BYPASS && source->bypassed_by)
        g_string_append_printf(line, ", because of %s; 'mpitrace run --below' sees them",
                               source->bypassed_by);
    if (gap >= GAP_OMISSION)
        append_limit(line, run, 1U << (gap - GAP_OMISSION));
    int write_errno = run->ranks[first].write_errno;
    if (gap >= GAP_OMISSION && 1U << (gap - GAP_OMISSION) == OMITTED_WRITE_FAILED && write_errno)
        g_string_append_printf(line, " (%s): %" PRIu64 " calls are not in the trace",
                               g_strerror(write_errno), calls_only_counted(run, ranks));
    return g_string_free(line, FALSE);
}

static void add_limits(GPtrArray *lines, const struct run *run, const struct cut *cut)
{
    for (const struct limit *limit = limits; limit < limits + G_N_ELEMENTS(limits); limit++) {
        g_autoptr(GArray) ranks = rank_list_new();
        for (int rank = 0; rank < run->rank_count; rank++)
            if (run->ranks[rank].limits & limit->bit && (!cut || cut_keeps(cut, rank)))
                g_array_append_val(ranks, rank);
        if (!ranks->len)
            continue;
        GString *line = g_string_new(NULL);
        rank_list_append_most(line, ranks, MOST_RANGES);
        g_string_append_printf(line, ": %s", limit->sentence);
        g_ptr_array_add(lines, g_string_free(line, FALSE));
    }
}

static char **gaps_except(const struct run *run, const struct cut *cut, unsigned skipped)
{
    GPtrArray *lines = g_ptr_array_new();
    for (unsigned gap = 0; gap < G_N_ELEMENTS(sentences); gap++) {
        g_autoptr(GArray) ranks = rank_list_new();
        for (int rank = 0; rank < run->rank_count; rank++)
            if (has_gap(&run->ranks[rank], cut, gap))
                g_array_append_val(ranks, rank);
        if (ranks->len && sentences[gap] && !(skipped >> gap & 1))
            g_ptr_array_add(lines, describe_gap(run, gap, ranks));
    }
    if (!(skipped >> GAP_LIMIT & 1))
        add_limits(lines, run, cut);
    if (cut && (cut->from > 0 || cut->to < run->end))
        g_ptr_array_add(lines, g_strdup_printf("cut to the time from %.6f s to %.6f s",
                                               (double)cut->from / 1e9,
                                               (double)MIN(cut->to, run->end) / 1e9));
    g_ptr_array_add(lines, NULL);
    return (char **)g_ptr_array_free(lines, FALSE);
}

char **run_gaps(const struct run *run)
{
    return gaps_except(run, NULL, 0);
}

char **run_gaps_in_cut(const struct run *run, const struct cut *cut)
{
    return gaps_except(run, cut, 0);
}

char **run_gaps_in_recording(const struct run *run)
{
    return gaps_except(run, NULL, 1U << GAP_RUNNING | 1U << GAP_DEAD);
}

char *run_unbalanced(const struct run *run)
{
    g_autoptr(GArray) ranks = rank_list_new();
    for (int rank = 0; rank < run->rank_count; rank++)
        if (run->ranks[rank].source && run->ranks[rank].source->unbalanced)
            g_array_append_val(ranks, rank);
    if (!ranks->len)
        return NULL;
    const struct text *first = run->ranks[g_array_index(ranks, int, 0)].source->unbalanced;
    GString *line = g_string_new(NULL);
    rank_list_append_most(line, ranks, MOST_RANGES);
    g_string_append_printf(
        line,
        ": unbalanced regions, the first being '%s'; one that lacks its end "
        "ends with what is around it, and an end that lacks its begin is ignored",
        first->text);
    return g_string_free(line, FALSE);
}

unsigned run_omissions(const struct run *run)
{
    unsigned omissions = 0;
    for (int rank = 0; rank < run->rank_count; rank++)
        omissions |= run->ranks[rank].omissions;
    return omissions;
}

bool run_is_unfinished(const struct run *run)
{
    for (const struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++)
        if (rank->state == RANK_DEAD || rank->state == RANK_RUNNING)
            return true;
    return false;
}

bool run_is_complete(const struct run *run)
{
    g_auto(GStrv) gaps = gaps_except(run, NULL, 1U << GAP_LIMIT);
    return !*gaps;
}

const GPtrArray *run_damage(const struct run *run)
{
    return run->private_->damage;
}
