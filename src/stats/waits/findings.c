#include "stats/waits/findings.h"

#include "base/keyed.h"
#include "run/rank_list.h"
#include "run/symbols.h"

enum {
    /* Pairs of ranks can be many. When a rank has its share of them, the smaller half go; their
     * spots keep the time. */
    ALL_PAIRS = 1 << 18,
    LEAST_PAIRS = 32,
    /* A spot matters from this share of the run, and above what the scheduler alone does to a
     * rank. An empty flush is no accident of scheduling, so less of it counts. */
    RUN_FRACTION = 200,
    LEAST_WAIT_NS = 10 * 1000 * 1000,
    LEAST_FLUSHING_NS = 1000 * 1000,
    CRUMB_FRACTION = 20,
};

/* The waits of one rank that have the same kind, call and cause. */
struct sum {
    struct entry entry;
    nanos time;
    uint64_t count;
    uint32_t kind, function, site, cause_function, cause_site;
    int cause_rank;
};

struct spot_entry {
    struct entry entry;
    struct hot_spot spot;
};

/* Sums whose sites are the same lines. */
struct pair {
    struct finding finding;
    struct hot_spot *spot;
};

/* What one rank has cost one spot, and its costliest place there. */
struct blame {
    struct entry entry;
    struct place cause;
    nanos time;
};

struct wait_sums {
    const struct run *run;
    struct keyed **by_rank; /* struct sum; NULL until the rank has waited */
    struct keyed dropped;   /* likewise, for any rank and cause */

    /* For ranking. */
    const struct site **lines; /* by site: the first that was seen on the same line */
    GHashTable *sites_by_line;
    struct keyed spots;
    GArray *pairs;
};

/* The arrays by rank and by function are one block. */
static size_t times_of(const struct run *run)
{
    return 2 * ((size_t)run->rank_count + run->functions->len);
}

struct findings *findings_new(const struct run *run)
{
    struct wait_sums *sums = g_new(struct wait_sums, 1);
    *sums = (struct wait_sums){
        .run = run,
        .by_rank = g_new0(struct keyed *, run->rank_count),
        .dropped = keyed_new(sizeof(struct sum)),
        .lines = g_new0(const struct site *, run->sites->len),
        .sites_by_line = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .spots = keyed_new(sizeof(struct spot_entry)),
        .pairs = g_array_new(FALSE, FALSE, sizeof(struct pair)),
    };
    struct findings *findings = g_new(struct findings, 1);
    *findings = (struct findings){.waited = g_new0(nanos, times_of(run)),
                                  .spots = g_ptr_array_new(),
                                  .findings = g_ptr_array_new(),
                                  .sums = sums};
    findings->caused = findings->waited + run->rank_count;
    findings->waited_in = findings->caused + run->rank_count;
    findings->unjudged_in = findings->waited_in + run->functions->len;
    return findings;
}

void findings_free(struct findings *findings)
{
    struct wait_sums *sums = findings->sums;
    for (int rank = 0; rank < sums->run->rank_count; rank++) {
        if (sums->by_rank[rank])
            keyed_free(sums->by_rank[rank]);
        g_free(sums->by_rank[rank]);
    }
    for (guint i = 0; i < sums->spots.records->len; i++) {
        struct spot_entry *entry = sums->spots.records->pdata[i];
        g_array_unref(entry->spot.ranks);
        g_array_unref(entry->spot.causes);
    }
    keyed_free(&sums->dropped);
    keyed_free(&sums->spots);
    g_array_unref(sums->pairs);
    g_hash_table_unref(sums->sites_by_line);
    g_free(sums->by_rank);
    g_free(sums->lines);
    g_free(sums);
    g_ptr_array_unref(findings->spots);
    g_ptr_array_unref(findings->findings);
    g_free(findings->waited);
    g_free(findings);
}

static struct keyed *sums_of(struct wait_sums *sums, int rank)
{
    if (!sums->by_rank[rank]) {
        sums->by_rank[rank] = g_new(struct keyed, 1);
        *sums->by_rank[rank] = keyed_new(sizeof(struct sum));
    }
    return sums->by_rank[rank];
}

static uint64_t call_key(uint64_t seed, uint32_t function, uint32_t site)
{
    return table_key(seed, (uint64_t)function << 32 | site);
}

static int falling(nanos a, nanos b)
{
    return (a < b) - (a > b);
}

static int sums_by_time(gconstpointer a, gconstpointer b)
{
    return falling((*(struct sum *const *)a)->time, (*(struct sum *const *)b)->time);
}

static void add_sum(void *record, const void *other)
{
    struct sum *sum = record;
    struct sum more = *(const struct sum *)other;
    more.entry = sum->entry;
    more.time += sum->time;
    more.count += sum->count;
    *sum = more;
}

static void drop_smaller_half(struct wait_sums *sums, struct keyed *own)
{
    g_ptr_array_sort(own->records, sums_by_time);
    for (guint last = own->records->len - 1, half = last / 2; last > half; last--) {
        const struct sum *sum = own->records->pdata[last];
        add_sum(keyed_get(&sums->dropped, call_key(sum->kind, sum->function, sum->site)), sum);
        keyed_remove(own, last);
    }
}

void findings_add(struct findings *findings, const struct wait *wait)
{
    const struct point *waiter = &wait->waiter;
    const struct point *cause = &wait->cause;
    findings->totals[wait->kind] += wait->time;
    if (wait->kind == NOT_JUDGED) {
        findings->unjudged_in[waiter->function] += wait->time;
        return;
    }
    findings->waited_in[waiter->function] += wait->time;
    findings->waited[waiter->rank] += wait->time;
    findings->caused[cause->rank] += wait->time;

    struct keyed *own = sums_of(findings->sums, waiter->rank);
    uint64_t key = (uint64_t)cause->rank * WAIT_KINDS + wait->kind;
    key = call_key(call_key(key, waiter->function, waiter->site), cause->function, cause->site);
    struct sum *sum = keyed_find(own, key);
    if (!sum) {
        if (own->records->len >=
            (guint)MAX(ALL_PAIRS / findings->sums->run->rank_count, LEAST_PAIRS))
            drop_smaller_half(findings->sums, own);
        sum = keyed_add(own, key);
        *sum = (struct sum){
            sum->entry,      0,           0,          wait->kind, waiter->function, waiter->site,
            cause->function, cause->site, cause->rank};
    }
    sum->time += wait->time;
    sum->count++;
}

void findings_save(const struct findings *findings, GByteArray *out)
{
    const struct wait_sums *sums = findings->sums;
    bytes_put(out, findings->totals, sizeof findings->totals);
    bytes_put(out, findings->waited, times_of(sums->run) * sizeof(nanos));
    keyed_save(&sums->dropped, out);
    for (int rank = 0; rank < sums->run->rank_count; rank++) {
        if (sums->by_rank[rank]) {
            bytes_put_number(out, (uint64_t)rank + 1);
            keyed_save(sums->by_rank[rank], out);
        }
    }
    bytes_put_number(out, 0);
}

void findings_merge(struct findings *findings, struct byte_reader *in)
{
    struct wait_sums *sums = findings->sums;
    bytes_add_numbers(in, findings->totals, G_N_ELEMENTS(findings->totals));
    bytes_add_numbers(in, findings->waited, times_of(sums->run));
    keyed_merge(&sums->dropped, in, add_sum);
    for (uint64_t rank; (rank = bytes_get_number(in));)
        keyed_merge(sums_of(sums, (int)rank - 1), in, add_sum);
}

static struct place place_on_line(struct wait_sums *sums, int rank, uint32_t function,
                                  uint32_t site_number)
{
    const struct site *site = site_numbered(sums->run, site_number);
    if (site && !sums->lines[site->id]) {
        const struct location *at = site_location(sums->run, site);
        char *name = g_strconcat(at->label, "\n", at->file, NULL);
        const struct site *first = g_hash_table_lookup(sums->sites_by_line, name);
        sums->lines[site->id] = first ? first : site;
        g_hash_table_insert(sums->sites_by_line, name, (gpointer)sums->lines[site->id]);
    }
    return (struct place){rank, function_numbered(sums->run, function),
                          site ? sums->lines[site->id] : NULL};
}

static uint64_t place_key(uint64_t seed, const struct place *place)
{
    return call_key(seed, place->function->id, site_number(place->site));
}

static struct hot_spot *add_to_spot(struct wait_sums *sums, const struct sum *sum)
{
    struct place place = place_on_line(sums, 0, sum->function, sum->site);
    struct hot_spot *spot =
        &((struct spot_entry *)keyed_get(&sums->spots, place_key(sum->kind, &place)))->spot;
    if (!spot->ranks)
        *spot = (struct hot_spot){.kind = sum->kind,
                                  .function = place.function,
                                  .site = place.site,
                                  .ranks = rank_list_new(),
                                  .causes = rank_list_new()};
    spot->time += sum->time;
    spot->count += sum->count;
    return spot;
}

/* Adds a pair for each of the rank's sums, or for several whose sites are the same lines. */
static void add_pairs(struct wait_sums *sums, int rank, GHashTable *places)
{
    const GPtrArray *own = sums->by_rank[rank]->records;
    g_hash_table_remove_all(places);
    for (guint i = 0; i < own->len; i++) {
        const struct sum *sum = own->pdata[i];
        struct pair pair = {
            {sum->kind, place_on_line(sums, rank, sum->function, sum->site),
             place_on_line(sums, sum->cause_rank, sum->cause_function, sum->cause_site), sum->time,
             sum->count},
            add_to_spot(sums, sum)};
        gpointer key = GSIZE_TO_POINTER(table_key(
            place_key((uintptr_t)pair.spot, &pair.finding.cause), (uint64_t)sum->cause_rank));
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, key));
        if (place) {
            g_array_index(sums->pairs, struct pair, place - 1).finding.time += sum->time;
            g_array_index(sums->pairs, struct pair, place - 1).finding.count += sum->count;
        } else {
            g_hash_table_insert(places, key,
                                GUINT_TO_POINTER(g_array_append_val(sums->pairs, pair)->len));
        }
    }
    keyed_free(sums->by_rank[rank]);
    g_clear_pointer(&sums->by_rank[rank], g_free);
}

static bool matters(const struct findings *findings, const struct hot_spot *spot)
{
    if (spot->kind == EMPTY_FLUSH)
        return spot->time >= MAX(findings->sums->run->end / RUN_FRACTION, LEAST_FLUSHING_NS);
    return spot->time >= findings->least;
}

static int pairs_by_time(gconstpointer a, gconstpointer b)
{
    return falling(((const struct pair *)a)->finding.time, ((const struct pair *)b)->finding.time);
}

static int spots_by_time(gconstpointer a, gconstpointer b)
{
    return falling((*(struct hot_spot *const *)a)->time, (*(struct hot_spot *const *)b)->time);
}

/* Pairs come by falling time, so the first of each spot and cause has that cause's worst place. */
static void blame(struct keyed *causes, const struct pair *pair)
{
    struct hot_spot *spot = pair->spot;
    uint64_t key = table_key((uintptr_t)spot, (uint64_t)pair->finding.cause.rank);
    struct blame *sum = keyed_get(causes, key);
    if (!sum->time) {
        sum->cause = pair->finding.cause;
        g_array_append_val(spot->causes, sum->cause.rank);
    }
    sum->time += pair->finding.time;
    if (sum->time > spot->cause_time) {
        spot->cause = sum->cause;
        spot->cause_time = sum->time;
    }
    g_array_append_val(spot->ranks, pair->finding.waiter.rank);
}

/* The sorts are stable, and start from the order of the ranks. */
void findings_rank(struct findings *findings)
{
    struct wait_sums *sums = findings->sums;
    findings->least = MAX(sums->run->end / RUN_FRACTION, LEAST_WAIT_NS);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    for (int rank = 0; rank < sums->run->rank_count; rank++)
        if (sums->by_rank[rank])
            add_pairs(sums, rank, places);
    for (guint i = 0; i < sums->dropped.records->len; i++)
        add_to_spot(sums, sums->dropped.records->pdata[i]);

    guint kept = 0;
    FOR_EACH (struct pair, pair, sums->pairs)
        if (matters(findings, pair->spot))
            g_array_index(sums->pairs, struct pair, kept++) = *pair;
    g_array_sort(g_array_set_size(sums->pairs, kept), pairs_by_time);
    struct keyed causes = keyed_new(sizeof(struct blame));
    FOR_EACH (struct pair, pair, sums->pairs) {
        /* Beside a spot's large findings, its crumbs would only mislead. */
        struct hot_spot *spot = pair->spot;
        spot->largest = MAX(spot->largest, pair->finding.time);
        if (pair->finding.time < MIN(spot->largest / CRUMB_FRACTION, findings->least))
            continue;
        blame(&causes, pair);
        if (findings->findings->len < MAX_FINDINGS)
            g_ptr_array_add(findings->findings, &pair->finding);
    }
    keyed_free(&causes);
    for (guint i = 0; i < sums->spots.records->len; i++) {
        struct hot_spot *spot = &((struct spot_entry *)sums->spots.records->pdata[i])->spot;
        rank_list_settle(spot->ranks);
        rank_list_settle(spot->causes);
        if (spot->ranks->len)
            g_ptr_array_add(findings->spots, spot);
    }
    g_ptr_array_sort(findings->spots, spots_by_time);
}
