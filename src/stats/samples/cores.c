/* Finds ranks and threads that had to share cores, and makes the table of each rank's cores. */
#include "replay/describe.h"
#include "run/rank_list.h"
#include "stats/samples/sums.h"

enum {
    BUSY_FRACTION = 20, /* of the rank's time, for which a thread must want a core to need one */
    /* A short job loses this much to its own start, and to the launcher. */
    LEAST_LOST_NS = 50 * 1000 * 1000,
};

/* A thread that needs a core. */
struct occupant {
    const struct rank *rank;
    const struct core_set *cores;
};

/* Cores of one host, and the threads that can run nowhere else. */
struct crowd {
    const struct core_set *cores; /* NULL if there is no crowd */
    const struct rank *first;
    int threads;
    GArray *ranks;
};

static const struct core_set *affinity_of(const struct rank *rank, guint task)
{
    const GPtrArray *affinities = rank->sampling.affinities;
    return affinities && task < affinities->len ? affinities->pdata[task] : NULL;
}

static bool is_within(const struct core_set *part, const struct core_set *whole)
{
    int found = 0;
    for (int i = 0; part != whole && i < whole->count && found < part->count; i++)
        found += whole->cores[i] == part->cores[found];
    return part == whole || found == part->count;
}

static gint by_host_and_cores(gconstpointer left, gconstpointer right)
{
    const struct occupant *a = left;
    const struct occupant *b = right;
    return heavier_first((uint64_t)b->rank->host->id << 32 | b->cores->id,
                         (uint64_t)a->rank->host->id << 32 | a->cores->id);
}

static GArray *find_occupants(const struct sample_sums *sums)
{
    const struct run *run = sums->focus.run;
    GArray *occupants = g_array_new(FALSE, FALSE, sizeof(struct occupant));
    for (int number = 0; number < run->rank_count; number++) {
        const struct rank_sums *rank = &sums->ranks[number];
        nanos least = MAX(rank->times.watched / BUSY_FRACTION, LEAST_LOST_NS);
        for (guint i = 0; rank->tasks && i < rank->tasks->len; i++) {
            const struct task_sums *task = &g_array_index(rank->tasks, struct task_sums, i);
            struct occupant occupant = {&run->ranks[number], affinity_of(&run->ranks[number], i)};
            if (occupant.cores && (!i || task->on_core + task->off_core >= least))
                g_array_append_val(occupants, occupant);
        }
    }
    g_array_sort(occupants, by_host_and_cores);
    return occupants;
}

/* Keeps the crowd on the cores of `one`, if it has more threads for each core than `worst`. */
static void weigh_crowd(struct crowd *worst, const struct occupant *first,
                        const struct occupant *end, const struct occupant *one)
{
    struct crowd crowd = {one->cores, one->rank, .ranks = rank_list_new()};
    for (const struct occupant *other = first; other < end; other++) {
        if (is_within(other->cores, one->cores)) {
            crowd.threads++;
            g_array_append_val(crowd.ranks, other->rank->number);
        }
    }
    bool is_worse = worst->cores ? (int64_t)crowd.threads * worst->cores->count >
                                       (int64_t)worst->threads * crowd.cores->count
                                 : crowd.threads > crowd.cores->count;
    g_array_unref(is_worse ? worst->ranks : crowd.ranks);
    if (is_worse)
        *worst = crowd;
}

static struct crowd find_worst_crowd(const struct sample_sums *sums)
{
    g_autoptr(GArray) occupants = find_occupants(sums);
    struct crowd worst = {.ranks = rank_list_new()};
    const struct occupant *all = (const void *)occupants->data;
    for (guint first = 0, end = 0; first < occupants->len; first = end) {
        while (end < occupants->len && all[end].rank->host == all[first].rank->host)
            end++;
        for (guint i = first; i < end; i++)
            if (i == first || all[i].cores != all[i - 1].cores)
                weigh_crowd(&worst, all + first, all + end, all + i);
    }
    rank_list_settle(worst.ranks);
    return worst;
}

static double off_core_share(const struct sample_sums *sums, const GArray *ranks)
{
    nanos watched = 0;
    nanos off_core = 0;
    FOR_EACH (const int, rank, ranks) {
        watched += sums->ranks[*rank].times.watched;
        off_core += main_task(&sums->ranks[*rank]).off_core;
    }
    return MIN((double)off_core / (double)MAX(watched, 1), 1);
}

static char *advice_for(const struct crowd *crowd, bool is_pinned)
{
    int each = (crowd->threads + (int)crowd->ranks->len - 1) / (int)crowd->ranks->len;
    if (!is_pinned)
        return g_strdup("Start no more ranks and threads on a host than it has cores.");
    if (each == 1)
        return g_strdup("Give each rank its own core (mpirun --bind-to core, srun "
                        "--cpu-bind=cores), or start fewer.");
    return g_strdup_printf("Give each thread a core: --map-by slot:PE=%d (Open MPI), -bind-to "
                           "core:%d (MPICH) or srun -c %d.",
                           each, each, each);
}

static void describe_crowd(struct core_verdict *verdict, const struct sample_sums *sums,
                           const struct crowd *crowd, bool is_pinned)
{
    static const char *const headings[2][2] = {
        {"The ranks shared a core", "The ranks shared cores"},
        {"Threads shared a core", "Threads shared cores"}};
    const struct core_set *set = crowd->cores;
    bool has_threads = crowd->threads > (int)crowd->ranks->len;
    verdict->heading = headings[has_threads][set->count > 1];
    GString *text = g_string_new(NULL);
    if (has_threads)
        g_string_printf(text, "%d threads of ", crowd->threads);
    rank_list_append(text, crowd->ranks);
    if (is_pinned) {
        g_string_append_printf(text, " were pinned to core%s ", plural((uint64_t)set->count));
        ranks_append(text, set->cores, (size_t)set->count, FEW_RANGES);
    } else {
        g_string_append_printf(text, " ran on the %d core%s", set->count,
                               plural((uint64_t)set->count));
    }
    text_append(g_string_append(text, " of "), crowd->first->host->name);
    g_string_append_printf(text, ", and waited for a core for %.0f%% of the time",
                           100 * off_core_share(sums, crowd->ranks));
    verdict->text = g_string_free(text, FALSE);
    verdict->advice = advice_for(crowd, is_pinned);
}

static void describe_loss(struct core_verdict *verdict, const struct sample_sums *sums,
                          const GArray *lacking)
{
    GString *text = g_string_new(NULL);
    rank_list_append(text, lacking);
    g_string_append_printf(text, " waited for a core for %.0f%% of the time",
                           100 * off_core_share(sums, lacking));
    verdict->heading = "The ranks shared cores with other work";
    verdict->text = g_string_free(text, FALSE);
    verdict->advice = g_strdup("Use hosts that run nothing else, bind ranks to cores, and lift any "
                               "container's CPU limit.");
}

struct core_verdict cores_judge(const struct sample_sums *sums)
{
    struct core_verdict verdict = {0};
    g_autoptr(GArray) lacking = rank_list_new();
    for (int number = 0; number < sums->focus.run->rank_count; number++) {
        const struct rank_sums *rank = &sums->ranks[number];
        nanos off_core = MIN(main_task(rank).off_core, rank->times.watched);
        verdict.watched += rank->times.watched;
        verdict.off_core += off_core;
        verdict.asleep += time_asleep(rank);
        if (off_core >= LEAST_LOST_NS && lacks_core(off_core, rank->times.watched))
            g_array_append_val(lacking, number);
    }
    struct crowd crowd = find_worst_crowd(sums);
    bool is_pinned =
        crowd.cores && (uint64_t)crowd.cores->count < crowd.first->sampling.sampler.cores;
    if (is_pinned || (crowd.cores && lacking->len))
        describe_crowd(&verdict, sums, &crowd, is_pinned);
    else if (lacking->len)
        describe_loss(&verdict, sums, lacking);
    g_array_unref(crowd.ranks);
    return verdict;
}

static const struct column columns[] = {
    {"rank", "rank", COLUMN_INTEGER, false},
    {"on_core_seconds", "on a core", COLUMN_SECONDS, false},
    {"off_core_seconds", "no core", COLUMN_SECONDS, false},
    {"asleep_seconds", "asleep or I/O", COLUMN_SECONDS, false},
    {"threads", "threads", COLUMN_INTEGER, false},
    {"thread_efficiency", "their efficiency", COLUMN_SHARE, false},
    {"affinity", "may run on", COLUMN_TEXT, false},
    {"host", "host", COLUMN_TEXT, false},
    {0},
};

static void fill(json_t *cells, const void *item, const void *context)
{
    const struct sample_sums *sums = context;
    const struct rank *rank = item;
    const struct rank_sums *own = &sums->ranks[rank->number];
    struct thread_verdict threads = threads_judge(sums, rank->number, rank->number + 1);
    const struct core_set *set = affinity_of(rank, 0);
    g_autoptr(GString) cores = g_string_new(NULL);
    if (set)
        ranks_append(cores, set->cores, (size_t)set->count, SIZE_MAX);
    cell_rank(cells, rank->number);
    cell_seconds(cells, main_task(own).on_core);
    cell_seconds(cells, main_task(own).off_core);
    cell_seconds(cells, time_asleep(own));
    cell_count(cells, (uint64_t)threads.most);
    cell_real(cells, threads.efficiency);
    cell_text(cells, set ? cores->str : NULL);
    cell_text(cells, rank->host->name);
}

struct sheet cores_sheet(const struct sampled *sampled)
{
    const struct sample_sums *sums = sampled->sums;
    const struct run *run = sums->focus.run;
    GPtrArray *ranks = g_ptr_array_new();
    for (int rank = 0; rank < run->rank_count; rank++)
        if (sums->ranks[rank].times.watched)
            g_ptr_array_add(ranks, &run->ranks[rank]);
    struct sheet sheet = {"cores", "Cores", columns, fill, sums, ranks, .is_ordered = true};
    if (ranks->len && sums->focus.region)
        sentence_add(&sheet.notes, "The kernel's times are not only those of the region.");
    return sheet;
}
