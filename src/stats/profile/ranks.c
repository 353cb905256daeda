/* Sums calls, time and bytes by rank, and works out the efficiencies from that. */
#include "run/rank_list.h"
#include "stats/profile/accumulator.h"
#include "stats/sheet/terminal.h"

enum {
    NOTED_FRACTION = 100, /* of the time; less does not move an efficiency by a point */
    HANG_FRACTION = 10,   /* of the run; a call that has lasted less may just have been under way */
    LOST_SAMPLES_NS = 250 * 1000 * 1000, /* what a kill takes of a rank's samples */
    /* Ranks that finish early are told of from this part of the time, and from more than they
     * differ by in leaving MPI_Init. */
    EARLY_FRACTION = 10,
    LEAST_EARLY_NS = 100 * 1000 * 1000,
};

/* Times are those inside the focus. */
struct row {
    int rank;
    uint64_t count;
    struct traffic traffic;
    nanos length;
    struct spent span;   /* of the main thread, from MPI_Init to MPI_Finalize */
    nanos paused_mpi;    /* in the calls that its pauses counted */
    nanos dropped;       /* the part of the span that lies before the kept one */
    nanos other_threads; /* in MPI */
    nanos stuck_since;   /* the begin of a blocking call that never returned */
    bool is_stuck, aborted, finalized;
    bool in_focus; /* any thread ever is */
};

struct ranks {
    int first, count;
    struct row rows[];
};

static void ranks_save(void *sums, GByteArray *out)
{
    const struct ranks *ranks = sums;
    bytes_put_number(out, (uint64_t)ranks->first);
    bytes_put_number(out, (uint64_t)ranks->count);
    bytes_put(out, ranks->rows, (size_t)ranks->count * sizeof *ranks->rows);
}

static void ranks_merge(void *sums, struct byte_reader *in)
{
    struct row *first = ((struct ranks *)sums)->rows + bytes_get_number(in);
    bytes_get(in, first, bytes_get_number(in) * sizeof *first);
}

static void *ranks_open(struct state *state, const struct run *run, const struct worker *worker)
{
    int count = state_end_rank(run, worker) - worker->first_rank;
    struct ranks *ranks = state_alloc(state, sizeof *ranks + (size_t)count * sizeof *ranks->rows);
    *ranks = (struct ranks){worker->first_rank, count};
    state_add_part(state, ranks, ranks_save, ranks_merge);
    return ranks;
}

static void follow_leave(struct row *row, const struct step *step)
{
    const struct call *call = step->event->call;
    const struct focus *focus = step->rank->focus;
    row->count += step->in_focus ? call->count : 0;
    if (!call->unfinished)
        return;
    row->aborted |= call->function->info.shape == SHAPE_ABORT;
    if (step->event->thread == step->rank->main_thread && call->function->info.mode != MODE_POLL &&
        focus_has(focus, call->nesting, MAX(call->begin, focus->from))) {
        row->is_stuck = true;
        row->stuck_since = call->begin;
    }
}

/* Whether its pauses hold all that the rank only counted, apart from local queries. */
static bool counts_only_in_pauses(const struct rank *rank)
{
    return rank->omissions & OMITTED_PAUSE &&
           !(rank->omissions & (OMITTED_SUMMARY | OMITTED_FILTER | OMITTED_TAIL | OMITTED_OLD));
}

/* Totals say how much of the time without events was in MPI, but not when. */
static void add_totals(struct row *row, const struct rank_timing *timing)
{
    nanos counted = 0;
    FOR_EACH (const struct call_total, total, timing->rank->totals) {
        row->count += total->count;
        traffic_add(&row->traffic, total->traffic);
        if (!shape_has(total->function->info.shape, TRAIT_LIFETIME))
            *(total->thread == timing->main_thread ? &counted : &row->other_threads) += total->time;
    }
    if (counts_only_in_pauses(timing->rank)) {
        row->paused_mpi = MIN(counted, row->span.paused);
        counted -= row->paused_mpi;
    } else {
        row->span.paused = 0;
    }
    row->span.mpi += MIN(counted, useful_time(row->span));
    const struct rank *rank = timing->rank;
    row->span.writing +=
        MIN(rank_dropped_writing(rank, timing->main_thread), useful_time(row->span));
    row->dropped = MIN(excess(rank->kept_from, rank->begin + timing->at_begin.all), row->span.all);
}

static void end_rank(struct row *row, const struct rank_timing *timing)
{
    row->span = timing_span(timing);
    row->finalized = timing->has_ended;
    row->length = timing->threads[timing->main_thread].spent.all;
    for (int thread = 0; thread < timing->rank->thread_count; thread++) {
        const struct spent *spent = &timing->threads[thread].spent;
        row->other_threads += thread == timing->main_thread ? 0 : spent->mpi;
        row->in_focus |= spent->all > 0;
    }
    if (focus_is_all(timing->focus))
        add_totals(row, timing);
}

static void ranks_step(void *sums, const struct step *step)
{
    struct ranks *ranks = sums;
    const struct event *event = step->event;
    struct row *row = &ranks->rows[event->rank - ranks->first];
    for (const struct action *a = step->actions; a < step->end_action; a++)
        traffic_add(&row->traffic, a->traffic);
    if (event->kind == EVENT_LEAVE)
        follow_leave(row, step);
    else if (event->kind == EVENT_END)
        end_rank(row, step->rank);
}

/* Samples go on during a hang, so one that they do not show was no longer than what a kill loses.
 */
static bool would_show_hang(const struct rank *rank, nanos span)
{
    return rank->sampling.sampler.rate && rank->sampling.time &&
           !(rank->omissions & (OMITTED_PAUSE | OMITTED_TAIL)) &&
           span / HANG_FRACTION >= LOST_SAMPLES_NS;
}

/* The length of a hang is known only while the job runs, if the watchdog saw it, if MPI_Abort ended
 * it, or as far as samples or other ranks went on. Returns a sentence if it is not. */
static char *describe_unknown_hang(const struct row *rows, const struct run *run, nanos span,
                                   const struct interface_words *words)
{
    g_autoptr(GArray) stuck = rank_list_new();
    nanos latest = 0;
    for (const struct row *row = rows; row < rows + run->rank_count; row++) {
        if (row->aborted || run->ranks[row->rank].state == RANK_RUNNING)
            return NULL;
        if (row->is_stuck && !row->finalized && run->ranks[row->rank].state == RANK_DEAD &&
            !would_show_hang(&run->ranks[row->rank], span)) {
            g_array_append_val(stuck, row->rank);
            latest = MAX(latest, row->stuck_since);
        }
    }
    if (!stuck->len || excess(run->end, latest) >= span / HANG_FRACTION)
        return NULL;
    GString *text = g_string_new("Efficiency is not known: ");
    rank_list_append(text, stuck);
    g_string_append_printf(text, " never returned from %s, and nothing shows for how long.",
                           words->name);
    return g_string_free(text, FALSE);
}

/* What the notes on the efficiencies count, over the ranks that have a span. */
struct census {
    int ranks, unfinished, damaged;
    struct spent spent;
    nanos paused_mpi, other_threads;
    nanos longest, least_paused;
    int last_rank; /* that has the longest span */
    bool has_mixed_pauses;
};

static struct census census_of(const struct row *rows, const struct run *run)
{
    struct census all = {0};
    for (const struct row *row = rows; row < rows + run->rank_count; row++) {
        const struct rank *rank = &run->ranks[row->rank];
        if (!row->span.all)
            continue;
        all.least_paused = all.ranks++ ? MIN(all.least_paused, row->span.paused) : row->span.paused;
        all.last_rank = row->span.all > all.longest ? row->rank : all.last_rank;
        all.longest = MAX(all.longest, row->span.all);
        all.unfinished += !row->finalized;
        all.damaged += rank->damaged;
        all.has_mixed_pauses |= rank->omissions & OMITTED_PAUSE && !counts_only_in_pauses(rank);
        all.spent = spent_plus(all.spent, row->span);
        all.paused_mpi += row->paused_mpi;
        all.other_threads += row->other_threads;
    }
    return all;
}

/* MPI_Finalize has no waits, so nothing else tells of a rank that all others wait for there. */
static char *describe_early_ends(const struct census *all, const struct interface_words *words)
{
    nanos early = all->longest - all->spent.all / (nanos)all->ranks;
    if (early < MAX(all->longest / EARLY_FRACTION, LEAST_EARLY_NS))
        return NULL;
    g_autoptr(GString) time = g_string_new(NULL);
    time_append(time, early);
    return g_strdup_printf("Rank %d finished last. A mean rank reached %s %s earlier, which wastes "
                           "%.0f%% of the time.",
                           all->last_rank, words->finalize, time->str,
                           100 * (double)early / (double)all->longest);
}

static void add_notes(char ***notes, const struct census *all, const struct usage *usage,
                      const struct focus *focus, const struct interface_words *words)
{
    const struct run *run = focus->run;
    nanos noted = all->spent.all / NOTED_FRACTION;
    if ((int)usage->ranks < run->rank_count)
        sentence_add(notes, "These figures are of %d of the %d ranks.", (int)usage->ranks,
                     run->rank_count);
    if (all->spent.paused > noted)
        sentence_add(notes,
                     "These figures leave out %.3f s a rank in which calls were only counted.",
                     seconds_of(all->spent.paused) / all->ranks);
    if (all->has_mixed_pauses && focus_is_all(focus))
        sentence_add(notes,
                     "These figures take in the pauses, since other calls were only counted too.");
    if (run_omissions(run) & OMITTED_FILTER && !focus_is_all(focus))
        sentence_add(notes, NOTE_FILTERED);
    if (all->unfinished && focus->to > run->end)
        sentence_add(notes, "%d rank%s had not reached %s, and count%s up to the end of the run.",
                     all->unfinished, plural(all->unfinished), words->finalize,
                     all->unfinished == 1 ? "s" : "");
    if (all->damaged)
        sentence_add(notes,
                     "On %d damaged rank%s, the time of calls that are lost counts as useful.",
                     all->damaged, plural(all->damaged));
    if (all->other_threads > noted)
        sentence_add(
            notes,
            "These figures are of each rank's main thread; other threads spent %.3f s in %s.",
            seconds_of(all->other_threads), words->name);
    if (all->spent.writing > noted)
        sentence_add(notes,
                     "Writing the trace took %.0f%% of the time, which counts against "
                     "communication efficiency.",
                     100 * (double)all->spent.writing / (double)all->longest / all->ranks);
}

static struct efficiency efficiency_of(const struct row *rows, const struct focus *focus,
                                       const struct interface_words *words)
{
    const struct run *run = focus->run;
    struct census all = census_of(rows, run);
    struct usage usage = {0};
    for (const struct row *row = rows; row < rows + run->rank_count; row++)
        if (row->span.all)
            usage_add(&usage, spent_since(row->span, (struct spent){all.least_paused,
                                                                    .paused = all.least_paused}));
    struct efficiency result = {
        .ranks = all.ranks, .unfinished = all.unfinished, .time = usage.longest};
    if (focus_is_all(focus)) {
        result.time = all.longest;
        result.paused = all.least_paused;
    }
    if (usage.ranks)
        result.unknown = describe_unknown_hang(rows, run, result.time, words);
    else
        result.unknown =
            g_strconcat("Efficiency is not known: ",
                        all.ranks             ? "calls were only counted."
                        : focus_is_all(focus) ? "no rank is seen to leave MPI_Init."
                                              : "no rank's main thread is in this part "
                                                "between MPI_Init and MPI_Finalize.",
                        NULL);
    if (result.unknown)
        return result;
    result.mpi = all.spent.mpi + all.paused_mpi;
    result.mpi_share =
        (double)result.mpi / (double)(all.spent.all - (focus_is_all(focus) ? 0 : all.spent.paused));
    result.load_balance = load_balance(&usage);
    result.communication = communication_efficiency(&usage);
    result.parallel = parallel_efficiency(&usage);
    add_notes(&result.notes, &all, &usage, focus, words);
    if (!all.unfinished && focus_is_all(focus))
        result.early_ends = describe_early_ends(&all, words);
    return result;
}

static const struct column columns[] = {
    {"rank", "rank", COLUMN_INTEGER, false},
    {"threads", NULL, COLUMN_INTEGER, false},
    {"count", "calls", COLUMN_INTEGER, false},
    {"seconds", "seconds", COLUMN_SECONDS, false},
    {"useful_seconds", "useful", COLUMN_SECONDS, false},
    {"mpi_seconds", "in MPI", COLUMN_SECONDS, false},
    {"paused_seconds", NULL, COLUMN_SECONDS, false},
    {"other_threads_mpi_seconds", NULL, COLUMN_SECONDS, false},
    {"waited_seconds", "waited", COLUMN_SECONDS, false},
    {"caused_seconds", "caused", COLUMN_SECONDS, false},
    {"bytes_sent", "sent", COLUMN_BYTES, false},
    {"bytes_received", "received", COLUMN_BYTES, false},
    {"host", "host", COLUMN_TEXT, false},
    {0},
};

static void fill(json_t *cells, const void *item, const void *context)
{
    const struct row *row = item;
    const struct profile *profile = context;
    const struct findings *findings = profile->diagnosis->findings;
    const struct rank *rank = &profile->run->ranks[row->rank];
    cell_rank(cells, row->rank);
    cell_count(cells, (uint64_t)rank->thread_count);
    cell_count(cells, row->count);
    cell_seconds(cells, row->span.all);
    cell_seconds(cells, useful_time(row->span));
    cell_seconds(cells, row->span.mpi + row->paused_mpi);
    cell_seconds(cells, row->span.paused);
    cell_seconds(cells, row->other_threads);
    cell_seconds(cells, findings->waited[row->rank]);
    cell_seconds(cells, findings->caused[row->rank]);
    cell_count(cells, row->traffic.sent);
    cell_count(cells, row->traffic.received);
    cell_text(cells, rank->host->name);
}

static void ranks_finish(void *sums, struct profile *profile)
{
    const struct run *run = profile->run;
    struct row *rows = ((struct ranks *)sums)->rows;
    GPtrArray *items = g_ptr_array_new();
    nanos dropped = 0;
    nanos spans = 0;
    profile->is_empty = !focus_is_all(&profile->focus);
    for (int rank = 0; rank < run->rank_count; rank++) {
        rows[rank].rank = rank;
        profile->rank_time += rows[rank].length;
        dropped += rows[rank].dropped;
        spans += rows[rank].span.all;
        profile->length = MAX(profile->length, rows[rank].length);
        profile->is_empty &= !rows[rank].in_focus;
        if (run->ranks[rank].state != RANK_MISSING)
            g_ptr_array_add(items, &rows[rank]);
    }
    profile->efficiency = efficiency_of(rows, &profile->focus, profile->words);
    profile->base = profile->efficiency.time * (nanos)profile->efficiency.ranks;
    profile->kept_base = dropped ? spans - dropped : profile->base;
    profile->sheets[BY_RANK] =
        (struct sheet){"by_rank", "Ranks", columns, fill, profile, items, .is_ordered = true};
}

const struct accumulator ranks_accumulator = {ranks_open, NULL, ranks_step, NULL, ranks_finish};
