/* Sums calls, time and bytes by rank, and works out the efficiencies from that. */
#include "run/rank_list.h"
#include "stats/profile/accumulator.h"

enum {
    NOTED_FRACTION = 100, /* of the time; less does not move an efficiency by a point */
    HANG_FRACTION = 10,   /* of the run; a call that has lasted less may just have been under way */
};

/* A moment on a rank's main thread: the one that initialised MPI. */
struct mark {
    bool is_set;
    nanos time;
    struct spent spent;
};

struct row {
    int rank;
    uint64_t count;
    struct traffic traffic;
    int main_thread;
    struct spent spent;  /* by the main thread */
    nanos counted;       /* by that thread, in calls that are not events */
    nanos other_threads; /* in MPI */
    struct mark from, to;
    struct mark stuck; /* the begin of a blocking call that never returned */
    bool aborted;
    nanos span, mpi, writing, useful; /* between `from` and `to` */
};

struct ranks {
    const struct run *run;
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
    *ranks = (struct ranks){run, worker->first_rank, count};
    state_add_part(state, ranks, ranks_save, ranks_merge);
    return ranks;
}

static void follow_leave(struct row *row, const struct step *step)
{
    const struct event *event = step->event;
    const struct call *call = event->call;
    row->count += call->count;
    if (call->unfinished) {
        row->aborted |= call->function->info.shape == SHAPE_ABORT;
        if (event->thread == row->main_thread && call->function->info.mode != MODE_POLL)
            row->stuck = (struct mark){true, call->begin, step->spent};
    } else if (call->function->info.shape == SHAPE_INIT) {
        row->to.is_set = false; /* a session may follow one that has ended */
        if (!row->from.is_set) {
            row->main_thread = event->thread;
            row->from = (struct mark){true, event->time, step->spent};
            row->other_threads = 0;
        }
    }
}

static void ranks_step(void *sums, const struct step *step)
{
    struct ranks *ranks = sums;
    const struct event *event = step->event;
    struct row *row = &ranks->rows[event->rank - ranks->first];
    for (const struct action *a = event->actions; a < event->actions + event->action_count; a++)
        traffic_add(&row->traffic, a->traffic);
    if (event->kind == EVENT_LEAVE)
        follow_leave(row, step);
    if (event->thread == row->main_thread)
        row->spent = step->spent;
    else
        row->other_threads += step->own;
    if (event->kind == EVENT_ENTER && event->call->function->info.shape == SHAPE_FINALIZE &&
        (event->call->function->info.variant != VARIANT_SESSION ||
         ranks->run->ranks[event->rank].state == RANK_FINISHED))
        row->to = (struct mark){true, event->time, row->spent};
}

/* An MPI_Init that was only counted is taken to be the rank's first call. */
static void ranks_total(void *sums, int number, const struct call_total *total)
{
    struct ranks *ranks = sums;
    struct row *row = &ranks->rows[number - ranks->first];
    const struct rank *rank = &ranks->run->ranks[number];
    row->count += total->count;
    traffic_add(&row->traffic, total->traffic);
    enum shape shape = total->function->info.shape;
    if (shape == SHAPE_INIT && !row->from.is_set) {
        row->main_thread = total->thread;
        row->from = (struct mark){true, rank->begin + total->time, {0, 0}};
    } else if (shape == SHAPE_FINALIZE && !row->to.is_set) {
        row->to = (struct mark){true, excess(rank->finalized, total->time), row->spent};
    } else if (shape != SHAPE_INIT && shape != SHAPE_FINALIZE) {
        *(total->thread == row->main_thread ? &row->counted : &row->other_threads) += total->time;
    }
}

static void row_finish(struct row *row, const struct rank *rank)
{
    struct mark to = row->to.is_set ? row->to : (struct mark){true, rank->end, row->spent};
    row->span = excess(to.time, row->from.time);
    row->mpi = MIN(excess(to.spent.mpi, row->from.spent.mpi) + row->counted, row->span);
    row->writing = MIN(excess(to.spent.writing, row->from.spent.writing), row->span - row->mpi);
    row->useful = row->span - row->mpi - row->writing;
}

/* Nothing records when a job is killed. So the length of a hang is known only while the job runs,
 * if MPI_Abort ended it, or as far as other ranks went on. Returns a sentence if it is not. */
static char *describe_unknown_hang(const struct row *rows, const struct run *run, nanos span)
{
    g_autoptr(GArray) stuck = rank_list_new();
    nanos latest = 0;
    for (const struct row *row = rows; row < rows + run->rank_count; row++) {
        if (row->aborted || run->ranks[row->rank].state == RANK_RUNNING)
            return NULL;
        if (row->stuck.is_set && !row->to.is_set && run->ranks[row->rank].state == RANK_DEAD) {
            g_array_append_val(stuck, row->rank);
            latest = MAX(latest, row->stuck.time);
        }
    }
    if (!stuck->len || excess(run->end, latest) >= span / HANG_FRACTION)
        return NULL;
    GString *text = g_string_new("Efficiency is not known: ");
    rank_list_append(text, stuck);
    g_string_append(text, " never returned from MPI, and nothing shows for how long.");
    return g_string_free(text, FALSE);
}

static struct efficiency efficiency_of(const struct row *rows, const struct run *run)
{
    int rank_count = run->rank_count;
    struct efficiency result = {0};
    struct row all = {0};
    nanos most_useful = 0;
    int unfinished = 0;
    int damaged = 0;
    for (const struct row *row = rows; row < rows + rank_count; row++) {
        if (!row->from.is_set || !row->span)
            continue;
        result.ranks++;
        result.time = MAX(result.time, row->span);
        most_useful = MAX(most_useful, row->useful);
        unfinished += !row->to.is_set;
        damaged += run->ranks[row->rank].damaged;
        all.span += row->span;
        all.mpi += row->mpi;
        all.writing += row->writing;
        all.useful += row->useful;
        all.other_threads += row->other_threads;
    }
    result.unknown = result.ranks
                         ? describe_unknown_hang(rows, run, result.time)
                         : g_strdup("Efficiency is not known: no rank is seen to leave MPI_Init.");
    if (result.unknown)
        return result;
    double mean_useful = (double)all.useful / result.ranks;
    result.mpi = all.mpi;
    result.mpi_share = (double)all.mpi / (double)MAX(all.span, 1);
    result.load_balance = most_useful ? mean_useful / (double)most_useful : 1;
    result.communication = (double)most_useful / (double)result.time;
    result.parallel = mean_useful / (double)result.time;

    if (result.ranks < rank_count)
        sentence_add(&result.notes, "These figures are of %d of the %d ranks.", result.ranks,
                     rank_count);
    if (unfinished)
        sentence_add(
            &result.notes,
            "%d rank%s had not reached MPI_Finalize, and count%s up to the end of the run.",
            unfinished, plural(unfinished), unfinished == 1 ? "s" : "");
    if (damaged)
        sentence_add(&result.notes,
                     "On %d damaged rank%s, the time of calls that are lost counts as useful.",
                     damaged, plural(damaged));
    if (all.other_threads > all.span / NOTED_FRACTION)
        sentence_add(
            &result.notes,
            "These figures are of each rank's main thread; other threads spent %.3f s in MPI.",
            seconds_of(all.other_threads));
    if (all.writing > all.span / NOTED_FRACTION)
        sentence_add(&result.notes,
                     "Writing the trace took %.0f%% of the time, which counts against "
                     "communication efficiency.",
                     100 * (double)all.writing / (double)result.time / result.ranks);
    return result;
}

static const struct column columns[] = {
    {"rank", "rank", COLUMN_INTEGER, false},
    {"threads", NULL, COLUMN_INTEGER, false},
    {"count", "calls", COLUMN_INTEGER, false},
    {"seconds", "seconds", COLUMN_SECONDS, false},
    {"useful_seconds", "useful", COLUMN_SECONDS, false},
    {"mpi_seconds", "in MPI", COLUMN_SECONDS, false},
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
    cell_seconds(cells, row->span);
    cell_seconds(cells, row->useful);
    cell_seconds(cells, row->mpi);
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
    for (int rank = 0; rank < run->rank_count; rank++) {
        rows[rank].rank = rank;
        if (rows[rank].from.is_set)
            row_finish(&rows[rank], &run->ranks[rank]);
        if (run->ranks[rank].state != RANK_MISSING)
            g_ptr_array_add(items, &rows[rank]);
    }
    profile->efficiency = efficiency_of(rows, run);
    profile->base = profile->efficiency.time * (nanos)profile->efficiency.ranks;
    profile->sheets[BY_RANK] =
        (struct sheet){"by_rank", "Ranks", columns, fill, profile, items, .is_ordered = true};
}

const struct accumulator ranks_accumulator = {ranks_open, NULL, ranks_step, ranks_total,
                                              ranks_finish};
