#include "stats/waits/findings.h"

#include "run/places.h"
#include "run/rank_list.h"

enum {
    /* Pairs of ranks can be many. When a rank has its share of them, the smaller half go; their
     * spots keep the time. */
    ALL_PAIRS = 1 << 18,
    LEAST_PAIRS = 16,
    /* A spot matters from this share of the run, and above what the scheduler alone does to a
     * rank. An empty flush is no accident of scheduling, so less of it counts. */
    RUN_FRACTION = 200,
    LEAST_WAIT_NS = 10 * 1000 * 1000,
    LEAST_FLUSHING_NS = 1000 * 1000,
    CRUMB_FRACTION = 20,
};

/* The waits of one rank that have the same kind, call, region and cause. */
struct sum {
    struct entry entry;
    nanos time, guessed;
    uint64_t count;
    uint32_t kind, function, site, cause_function, cause_site;
    int cause_rank;
    uint32_t region;
};

/* What one rank or region has cost one spot, and the rank's costliest place there. */
struct blame {
    struct entry entry;
    struct place cause;
    nanos time;
};

/* The waits of one kind at one caller; or, for the line that makes the call, its largest caller's.
 */
struct weight {
    struct entry entry;
    nanos time;
};

struct wait_sums {
    struct state *state;
    const struct run *run;
    struct keyed **by_rank; /* struct sum; NULL until the rank has waited */
    struct keyed dropped;   /* likewise, for any rank and cause */

    /* For ranking. */
    struct keyed *by_stack;
    struct keyed weights; /* struct weight */
    nanos least;
    struct keyed spots, findings; /* all of them, whether they matter or not */
    nanos length;
};

static void free_rank(struct wait_sums *sums, int rank)
{
    if (sums->by_rank[rank])
        keyed_free(sums->by_rank[rank]);
    g_clear_pointer(&sums->by_rank[rank], g_free);
}

static void free_sums(void *data)
{
    struct wait_sums *sums = data;
    for (int rank = 0; rank < sums->run->rank_count; rank++)
        free_rank(sums, rank);
    keyed_free(&sums->spots);
    keyed_free(&sums->findings);
}

static struct keyed *sums_of(struct wait_sums *sums, int rank)
{
    if (!sums->by_rank[rank]) {
        sums->by_rank[rank] = g_new(struct keyed, 1);
        *sums->by_rank[rank] = keyed_new(sizeof(struct sum));
        pool_reserve(&sums->by_rank[rank]->pool, sizeof(struct sum), LEAST_PAIRS);
    }
    return sums->by_rank[rank];
}

static uint64_t call_key(uint64_t seed, uint32_t function, uint32_t site)
{
    return table_key(seed, (uint64_t)function << 32 | site);
}

static void add_sum(void *record, const void *other)
{
    struct sum *sum = record;
    struct sum more = *(const struct sum *)other;
    more.entry = sum->entry;
    more.time += sum->time;
    more.guessed += sum->guessed;
    more.count += sum->count;
    *sum = more;
}

static void save_ranks(void *data, GByteArray *out)
{
    const struct wait_sums *sums = data;
    for (int rank = 0; rank < sums->run->rank_count; rank++) {
        if (sums->by_rank[rank]) {
            bytes_put_number(out, (uint64_t)rank + 1);
            keyed_save(sums->by_rank[rank], out);
        }
    }
    bytes_put_number(out, 0);
}

static void merge_ranks(void *sums, struct byte_reader *in)
{
    for (uint64_t rank; (rank = bytes_get_number(in));)
        keyed_merge(sums_of(sums, (int)rank - 1), in, add_sum);
}

static nanos *new_times(struct state *state, size_t count)
{
    nanos *times = state_alloc(state, count * sizeof *times);
    state_add_sums(state, times, count * sizeof *times);
    return times;
}

struct findings *findings_new(struct state *state, const struct run *run)
{
    struct wait_sums *sums = state_alloc(state, sizeof *sums);
    *sums = (struct wait_sums){state, .run = run};
    sums->by_rank = state_alloc(state, run->rank_count * sizeof(void *));
    sums->spots = keyed_new(sizeof(struct hot_spot));
    sums->findings = keyed_new(sizeof(struct finding));
    state_add_part(state, state_own(state, sums, free_sums), save_ranks, merge_ranks);
    state_add_table(state, &sums->dropped, sizeof(struct sum), add_sum);

    struct findings *findings = state_alloc(state, sizeof *findings);
    *findings = (struct findings){
        .spots = state_list(state, NULL), .findings = state_list(state, NULL), .sums = sums};
    findings->by_stack = keyed_new(sizeof(struct waiting_at));
    sums->by_stack = state_own(state, &findings->by_stack, (GDestroyNotify)keyed_free);
    state_add_sums(state, findings->totals, sizeof findings->totals);
    findings->waited = new_times(state, run->rank_count);
    findings->caused = new_times(state, run->rank_count);
    findings->waited_in = new_times(state, run->functions->len);
    findings->in_region = new_times(state, run->texts->len);
    findings->in_innermost = new_times(state, run->texts->len);
    findings->contention = new_times(state, run->windows->len);
    return findings;
}

static void drop_smaller_half(struct wait_sums *sums, struct keyed *own)
{
    list_sort_falling(own->records, offsetof(struct sum, time));
    for (guint last = own->records->len - 1, half = last / 2; last > half; last--) {
        const struct sum *sum = own->records->pdata[last];
        add_sum(keyed_get(&sums->dropped, call_key(sum->kind, sum->function, sum->site)), sum);
        keyed_remove(own, last);
    }
}

void findings_add(struct findings *findings, const struct wait *wait, nanos time)
{
    const struct point *waiter = &wait->waiter;
    const struct point *cause = &wait->cause;
    findings->totals[wait->kind] += time;
    if (wait->kind == NOT_JUDGED)
        return;
    findings->waited_in[waiter->function] += time;
    findings->waited[waiter->rank] += time;
    findings->caused[cause->rank] += time;
    if (wait->kind == LOCK_CONTENTION && wait->window)
        findings->contention[wait->window->id] += time;
    uint32_t region = region_number(wait->nesting);
    if (region)
        findings->in_innermost[region - 1] += time;
    for (const struct nesting *at = wait->nesting; at; at = at->outer)
        findings->in_region[at->region->id] += at->recursive ? 0 : time;

    struct keyed *own = sums_of(findings->sums, waiter->rank);
    uint64_t key = ((uint64_t)region * MAX_RANKS + (uint64_t)cause->rank) * WAIT_KINDS + wait->kind;
    key = call_key(call_key(key, waiter->function, waiter->site), cause->function, cause->site);
    struct sum *sum = keyed_find(own, key);
    if (!sum) {
        if (own->records->len >=
            (guint)MAX(ALL_PAIRS / findings->sums->run->rank_count, LEAST_PAIRS))
            drop_smaller_half(findings->sums, own);
        sum = keyed_add(own, key);
        *sum = (struct sum){sum->entry,
                            0,
                            0,
                            0,
                            wait->kind,
                            waiter->function,
                            waiter->site,
                            cause->function,
                            cause->site,
                            cause->rank,
                            region};
    }
    sum->time += time;
    sum->guessed += waiter->stack_is_guess ? time : 0;
    sum->count++;
}

static struct place place_of(const struct run *run, int rank, uint32_t function, uint32_t site,
                             bool with_callers)
{
    const struct site *stack = site_numbered(run, site);
    return (struct place){rank, function_numbered(run, function),
                          place_site(run, stack && !with_callers ? stack->bare : stack)};
}

static uint64_t place_key(uint64_t seed, const struct place *place)
{
    return call_key(seed, place->function->id, site_number(place->site));
}

static nanos *weight_of(struct wait_sums *sums, const struct sum *sum, bool with_callers)
{
    struct place place = place_of(sums->run, 0, sum->function, sum->site, with_callers);
    uint64_t key = place_key(2 * sum->kind + with_callers, &place);
    return &((struct weight *)keyed_get(&sums->weights, key))->time;
}

static void weigh(struct wait_sums *sums, const struct keyed *table)
{
    FOR_EACH_ITEM (const struct sum, sum, table->records) {
        nanos time = *weight_of(sums, sum, true) += sum->time;
        nanos *largest = weight_of(sums, sum, false);
        *largest = MAX(*largest, time);
    }
}

/* A wrapper is named itself if its waits are spread so thinly over callers that none would be
 * listed. A needless flush is the wrapper's own doing. */
static bool names_caller(struct wait_sums *sums, const struct sum *sum)
{
    return sum->kind != EMPTY_FLUSH && *weight_of(sums, sum, false) >= sums->least;
}

static struct hot_spot *add_to_spot(struct wait_sums *sums, const struct sum *sum)
{
    struct place place = place_of(sums->run, 0, sum->function, sum->site, names_caller(sums, sum));
    struct hot_spot *spot = keyed_get(&sums->spots, place_key(sum->kind, &place));
    if (!spot->ranks) {
        *spot = (struct hot_spot){spot->entry, sum->kind, place.function, .site = place.site};
        spot->ranks = state_array(sums->state, sizeof(int));
        spot->causes = state_array(sums->state, sizeof(int));
    }
    spot->time += sum->time;
    spot->count += sum->count;
    const struct site *stack = site_numbered(sums->run, sum->site);
    spot->guessed += place_wrapper(sums->run, place.site) ? sum->guessed : 0;

    struct waiting_at *at = keyed_get(sums->by_stack, call_key(0, sum->function, sum->site));
    *at = (struct waiting_at){at->entry, place.function, stack, at->time + sum->time};
    return spot;
}

/* Sums whose sites are the same lines make one finding. */
static void add_to_finding(struct wait_sums *sums, int rank, const struct sum *sum)
{
    struct hot_spot *spot = add_to_spot(sums, sum);
    struct place cause = place_of(sums->run, sum->cause_rank, sum->cause_function, sum->cause_site,
                                  names_caller(sums, sum));
    uint64_t key = table_key(place_key(table_key(spot->entry.key, sum->region), &cause),
                             (uint64_t)rank << 32 | (uint32_t)cause.rank);
    struct finding *finding = keyed_get(&sums->findings, key);
    finding->spot = spot;
    finding->waiter = (struct place){rank, spot->function, spot->site};
    finding->cause = cause;
    finding->region = sum->region;
    finding->time += sum->time;
    finding->count += sum->count;
}

static bool matters(const struct findings *findings, const struct hot_spot *spot)
{
    if (spot->kind == EMPTY_FLUSH)
        return spot->time >= MAX(findings->sums->length / RUN_FRACTION, LEAST_FLUSHING_NS);
    return spot->time >= findings->least;
}

static void find_regions(struct wait_sums *sums)
{
    struct keyed regions = keyed_new(sizeof(struct blame));
    FOR_EACH_ITEM (const struct finding, finding, sums->findings.records) {
        struct hot_spot *spot = finding->spot;
        struct blame *sum = keyed_get(&regions, table_key((uintptr_t)spot, finding->region));
        sum->time += finding->time;
        if (sum->time > MAX(spot->region_time, spot->time / 2)) {
            spot->region = finding->region;
            spot->region_time = sum->time;
        }
    }
    keyed_free(&regions);
}

/* Findings come by falling time, so a cause's first in a spot has its worst place there. */
static void blame(struct keyed *causes, const struct finding *finding)
{
    struct hot_spot *spot = finding->spot;
    uint64_t key = table_key((uintptr_t)spot, (uint64_t)finding->cause.rank);
    struct blame *sum = keyed_get(causes, key);
    if (!sum->time) {
        sum->cause = finding->cause;
        g_array_append_val(spot->causes, sum->cause.rank);
    }
    sum->time += finding->time;
    if (sum->time > spot->cause_time) {
        spot->cause = sum->cause;
        spot->cause_time = sum->time;
    }
    g_array_append_val(spot->ranks, finding->waiter.rank);
}

/* The sorts are stable, and start from the order of the ranks. */
void findings_rank(struct findings *findings, nanos length)
{
    struct wait_sums *sums = findings->sums;
    sums->length = length;
    sums->least = findings->least = MAX(length / RUN_FRACTION, LEAST_WAIT_NS);
    sums->weights = keyed_new(sizeof(struct weight));
    for (int rank = 0; rank < sums->run->rank_count; rank++)
        if (sums->by_rank[rank])
            weigh(sums, sums->by_rank[rank]);
    weigh(sums, &sums->dropped);
    for (int rank = 0; rank < sums->run->rank_count; rank++) {
        if (sums->by_rank[rank])
            FOR_EACH_ITEM (const struct sum, sum, sums->by_rank[rank]->records)
                add_to_finding(sums, rank, sum);
        free_rank(sums, rank);
    }
    FOR_EACH_ITEM (const struct sum, sum, sums->dropped.records)
        add_to_spot(sums, sum);
    keyed_free(&sums->weights);
    find_regions(sums);

    g_autoptr(GPtrArray) ranked = g_ptr_array_new();
    FOR_EACH_ITEM (struct finding, finding, sums->findings.records)
        if (matters(findings, finding->spot))
            g_ptr_array_add(ranked, finding);
    list_sort_falling(ranked, offsetof(struct finding, time));
    struct keyed causes = keyed_new(sizeof(struct blame));
    FOR_EACH_ITEM (struct finding, finding, ranked) {
        /* Beside a spot's large findings, its crumbs would only mislead. */
        struct hot_spot *spot = finding->spot;
        spot->largest = MAX(spot->largest, finding->time);
        if (finding->time < MIN(spot->largest / CRUMB_FRACTION, findings->least))
            continue;
        blame(&causes, finding);
        if (findings->findings->len < MAX_FINDINGS)
            g_ptr_array_add(findings->findings, finding);
    }
    keyed_free(&causes);
    FOR_EACH_ITEM (struct hot_spot, spot, sums->spots.records) {
        rank_list_settle(spot->ranks);
        rank_list_settle(spot->causes);
        if (spot->ranks->len)
            g_ptr_array_add(findings->spots, spot);
    }
    list_sort_falling(findings->spots, offsetof(struct hot_spot, time));
}
