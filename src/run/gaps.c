/* Says what a run lacks. */
#include <inttypes.h>

#include "run/catalog.h"
#include "run/rank_list.h"
#include "run/source.h"
#include "settings/size_text.h"

enum {
    MOST_RANGES = 8
};

/* What may be wrong with a rank, beside what its tracer has left out. */
enum condition {
    IS_MISSING = 1,
    IS_CUT_OUT = 2,
    IS_RUNNING = 4,
    IS_DEAD = 8,
    IS_DAMAGED = 16,
    HAS_UNKNOWN_HANDLE = 32,
};

/* Each has a condition or an omission. Those of LIMITED_ANY leave a run complete. */
static const struct gap {
    enum condition condition;
    enum omission omission;
    const char *sentence;
} gaps[] = {
    {IS_MISSING, 0, "not traced"},
    {IS_CUT_OUT, 0, "cut out"},
    {IS_RUNNING, 0, "still running; this is what has happened so far"},
    {IS_DEAD, 0, "ended without finalizing MPI; calls that never returned are marked unfinished"},
    {IS_DAMAGED, 0, "damaged, so calls may be missing"},
    {HAS_UNKNOWN_HANDLE, 0, "calls on handles whose creation was not recorded lack their traffic"},
    {0, OMITTED_SUMMARY, "in summary mode, calls were only counted"},
    {0, OMITTED_FILTER, "the filter left calls out, which were only counted"},
    {0, OMITTED_PAUSE, "during a pause, calls were only counted"},
    {0, OMITTED_MAX_SIZE, "after the size limit was reached, calls were only counted"},
    {0, OMITTED_WRITE_FAILED, "after a write failed, calls were only counted"},
    {0, OMITTED_THREADS,
     "threads that could get no buffer were not traced (a rank has at most 4096 at once)"},
    {0, OMITTED_EARLY_MARKS,
     "some regions and values are missing: those before MPI_Init outgrew the limit of 512 KiB"},
    {0, OMITTED_DISK_LIMIT,
     "after the run's limit on disk space was reached, calls were only counted"},
    {0, OMITTED_BYPASS, "calls went past the tracer, and were not even counted"},
    {0, OMITTED_FUNCTIONS,
     "a thread's 2048 totals were all in use; calls of further functions that were only to be "
     "counted are missing"},
    {0, OMITTED_OLD, "only the newest events were kept; the earlier calls are in the totals"},
    {0, LIMITED_NAMES,
     "names may take a third of the kept size; regions and values with later names are missing"},
    {0, LIMITED_PEERS,
     "only a thread's first 768 totals have a peer; traffic by peer lacks the rest"},
    {0, LIMITED_SITES,
     "only a thread's first 1024 totals have a site; the rest are summed by function"},
    {0, LIMITED_DEPTH,
     "calls nest at most 8 deep; where they went deeper, the innermost one ends early and is "
     "marked "
     "unfinished"},
    {0, LIMITED_DEFINITIONS,
     "once events have stopped, new communicators, windows and files get 16 KiB; the later ones "
     "are "
     "not listed"},
};

static unsigned conditions_of(const struct rank *rank)
{
    unsigned conditions = rank->damaged ? IS_DAMAGED : 0;
    if (rank->state == RANK_MISSING)
        return conditions | IS_MISSING;
    if (rank->state == RANK_RUNNING)
        conditions |= IS_RUNNING;
    if (rank->state == RANK_DEAD && !rank->damaged)
        conditions |= IS_DEAD;
    return conditions | (rank->source->met_unknown_handle ? HAS_UNKNOWN_HANDLE : 0);
}

static bool has_gap(const struct rank *rank, const struct cut *cut, const struct gap *gap)
{
    if (cut && !cut_keeps(cut, rank->number) && gap->condition != IS_DAMAGED)
        return gap->condition == IS_CUT_OUT;
    return gap->condition ? conditions_of(rank) & gap->condition
                          : (rank->omissions | rank->limits) & gap->omission;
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
        most.kept_size = MAX(most.kept_size, rank->source ? rank->source->parts.kept_size : 0);
        if (own.run_size != UINT64_MAX)
            most.run_size = MAX(most.run_size, own.run_size);
    }
    uint64_t rank_size =
        omission == OMITTED_OLD || !most.rank_size ? most.kept_size : most.rank_size;
    if (omission & (OMITTED_MAX_SIZE | OMITTED_OLD) && rank_size)
        g_string_append_printf(line, " (%s a rank)", size_text(rank_size).text);
    if (omission == OMITTED_DISK_LIMIT && most.run_size)
        g_string_append_printf(line, " (%s for all ranks, a quarter of what was free)",
                               size_text(most.run_size).text);
}

static char *describe_gap(const struct run *run, const struct gap *gap, const GArray *ranks)
{
    const struct rank *first = &run->ranks[g_array_index(ranks, int, 0)];
    GString *line = g_string_new(NULL);
    rank_list_append_most(line, ranks, MOST_RANGES);
    g_string_append_printf(line, ": %s", gap->sentence);
    if (gap->condition == IS_MISSING)
        launch_explain_missing(line, run, ranks);
    if (gap->omission == OMITTED_BYPASS && first->source->bypassed_by)
        g_string_append_printf(line, ", because of %s; 'mpitrace run --below' sees them",
                               first->source->bypassed_by);
    append_limit(line, run, gap->omission);
    if (gap->omission == OMITTED_WRITE_FAILED && first->write_errno)
        g_string_append_printf(line, " (%s): %" PRIu64 " calls are not in the trace",
                               g_strerror(first->write_errno), calls_only_counted(run, ranks));
    return g_string_free(line, FALSE);
}

static char **gaps_except(const struct run *run, const struct cut *cut, unsigned conditions)
{
    GPtrArray *lines = g_ptr_array_new();
    for (const struct gap *gap = gaps; gap < gaps + G_N_ELEMENTS(gaps); gap++) {
        g_autoptr(GArray) ranks = rank_list_new();
        for (int rank = 0; rank < run->rank_count; rank++)
            if (has_gap(&run->ranks[rank], cut, gap))
                g_array_append_val(ranks, rank);
        if (ranks->len && !(gap->condition & conditions))
            g_ptr_array_add(lines, describe_gap(run, gap, ranks));
    }
    if (cut && (cut->from > 0 || cut->to < run->end))
        g_ptr_array_add(lines, g_strdup_printf("cut to the time from %.6f s to %.6f s",
                                               (double)cut->from / 1e9,
                                               (double)MIN(cut->to, run->end) / 1e9));
    g_ptr_array_add(lines, NULL);
    return (char **)g_ptr_array_free(lines, FALSE);
}

char **run_gaps(const struct run *run, const struct cut *cut)
{
    return gaps_except(run, cut, 0);
}

char **run_gaps_in_recording(const struct run *run)
{
    return gaps_except(run, NULL, IS_RUNNING | IS_DEAD);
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

bool run_has_rank_in(const struct run *run, enum rank_state state)
{
    for (int rank = 0; rank < run->rank_count; rank++)
        if (run->ranks[rank].state == state)
            return true;
    return false;
}

bool run_is_unfinished(const struct run *run)
{
    return run_has_rank_in(run, RANK_DEAD) || run_has_rank_in(run, RANK_RUNNING);
}

bool run_is_complete(const struct run *run)
{
    for (const struct gap *gap = gaps; gap < gaps + G_N_ELEMENTS(gaps); gap++)
        for (int rank = 0; !(gap->omission & LIMITED_ANY) && rank < run->rank_count; rank++)
            if (has_gap(&run->ranks[rank], NULL, gap))
                return false;
    return true;
}

const GPtrArray *run_damage(const struct run *run)
{
    return run->private_->damage;
}

char **run_describe_damage(const struct run *run)
{
    const guint most = 20;
    const GPtrArray *damage = run_damage(run);
    char **lines = g_new0(char *, most + 2);
    for (guint i = 0; i < MIN(damage->len, most); i++)
        lines[i] = g_strdup(damage->pdata[i]);
    if (damage->len > most)
        lines[most] =
            g_strdup_printf("these are the first %u of %u damaged files", most, damage->len);
    return lines;
}
