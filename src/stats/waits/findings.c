#include "stats/waits/findings.h"

#include "reader/rank_list.h"
#include "reader/symbols.h"
#include "reader/table.h"

enum {
    /* Pairs of ranks can be many. At this number the smaller half go; their spots keep the time. */
    MAX_PAIRS = 1 << 18,
    /* A spot matters from this share of the run, and above what the scheduler alone does to a
     * rank. An empty flush is no accident of scheduling, so less of it counts. */
    RUN_FRACTION = 200,
    LEAST_WAIT_NS = 10 * 1000 * 1000,
    LEAST_FLUSHING_NS = 1000 * 1000,
    CRUMB_FRACTION = 20,
};

struct spot_entry {
    struct entry entry;
    struct hot_spot spot;
};

struct pair {
    struct entry entry;
    struct finding finding;
    struct hot_spot *spot;
};

struct tally {
    struct run *run;
    const struct site **lines; /* by site: the first that was seen on the same line */
    GHashTable *sites_by_line;
    struct table spot_table, pair_table;
    GPtrArray *spots, *pairs;
};

static void spot_entry_free(gpointer data)
{
    struct spot_entry *entry = data;
    g_array_unref(entry->spot.ranks);
    g_array_unref(entry->spot.causes);
    g_free(entry);
}

struct findings *findings_new(struct run *run)
{
    struct tally *tally = g_new(struct tally, 1);
    *tally = (struct tally){
        .run = run,
        .lines = g_new0(const struct site *, run->sites->len),
        .sites_by_line = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .spots = g_ptr_array_new_with_free_func(spot_entry_free),
        .pairs = g_ptr_array_new_with_free_func(g_free),
    };
    struct findings *findings = g_new(struct findings, 1);
    *findings = (struct findings){.waited = g_new0(nanos, run->rank_count),
                                  .caused = g_new0(nanos, run->rank_count),
                                  .spots = g_ptr_array_new(),
                                  .findings = g_ptr_array_new(),
                                  .tally = tally};
    return findings;
}

void findings_free(struct findings *findings)
{
    struct tally *tally = findings->tally;
    table_free(&tally->spot_table);
    table_free(&tally->pair_table);
    g_ptr_array_unref(tally->spots);
    g_ptr_array_unref(tally->pairs);
    g_hash_table_unref(tally->sites_by_line);
    g_free(tally->lines);
    g_free(tally);
    g_ptr_array_unref(findings->spots);
    g_ptr_array_unref(findings->findings);
    g_free(findings->waited);
    g_free(findings->caused);
    g_free(findings);
}

static struct place on_its_line(struct tally *tally, struct place place)
{
    if (!place.site)
        return place;
    const struct site **line = &tally->lines[place.site->id];
    if (!*line) {
        const struct location *at = site_location(tally->run, place.site);
        char *name = g_strconcat(at->label, "\n", at->file, NULL);
        const struct site *first = g_hash_table_lookup(tally->sites_by_line, name);
        *line = first ? first : place.site;
        g_hash_table_insert(tally->sites_by_line, name, (gpointer)*line);
    }
    place.site = *line;
    return place;
}

static uint64_t call_key(uint64_t seed, const struct place *place)
{
    return table_key(table_key(seed, (uintptr_t)place->function), (uintptr_t)place->site);
}

static struct hot_spot *spot_of(struct tally *tally, enum wait_kind kind, const struct place *place)
{
    struct spot_entry *entry = (void *)table_first(&tally->spot_table, call_key(kind, place));
    if (!entry) {
        entry = g_new(struct spot_entry, 1);
        entry->spot = (struct hot_spot){.kind = kind,
                                        .function = place->function,
                                        .site = place->site,
                                        .ranks = rank_list_new(),
                                        .causes = rank_list_new()};
        table_add(&tally->spot_table, &entry->entry, call_key(kind, place));
        g_ptr_array_add(tally->spots, entry);
    }
    return &entry->spot;
}

static int falling(nanos a, nanos b)
{
    return (a < b) - (a > b);
}

static int pairs_by_time(gconstpointer a, gconstpointer b)
{
    return falling((*(struct pair *const *)a)->finding.time,
                   (*(struct pair *const *)b)->finding.time);
}

static void drop_smaller_half(struct tally *tally)
{
    g_ptr_array_sort(tally->pairs, pairs_by_time);
    for (guint i = MAX_PAIRS / 2; i < MAX_PAIRS; i++)
        table_remove(&tally->pair_table, tally->pairs->pdata[i]);
    g_ptr_array_set_size(tally->pairs, MAX_PAIRS / 2);
}

void findings_add(struct findings *findings, enum wait_kind kind, const struct place *waiter,
                  const struct place *cause, nanos time)
{
    if (!time)
        return;
    findings->totals[kind] += time;
    findings->waited[waiter->rank] += time;
    findings->caused[cause->rank] += time;

    struct tally *tally = findings->tally;
    struct finding new = {kind, on_its_line(tally, *waiter), on_its_line(tally, *cause), 0, 0};
    uint64_t key = call_key(call_key(kind, &new.waiter), &new.cause);
    key = table_key(key, (uint64_t)waiter->rank << 32 | (uint32_t)cause->rank);
    struct pair *pair = (void *)table_first(&tally->pair_table, key);
    if (!pair) {
        if (tally->pairs->len == MAX_PAIRS)
            drop_smaller_half(tally);
        pair = g_new(struct pair, 1);
        *pair = (struct pair){.finding = new, .spot = spot_of(tally, kind, &new.waiter)};
        table_add(&tally->pair_table, &pair->entry, key);
        g_ptr_array_add(tally->pairs, pair);
    }
    pair->finding.time += time;
    pair->finding.count++;
    pair->spot->time += time;
    pair->spot->count++;
}

static bool matters(const struct findings *findings, const struct hot_spot *spot)
{
    const struct run *run = findings->tally->run;
    if (spot->kind == EMPTY_FLUSH)
        return spot->time >= MAX((run->end - run->begin) / RUN_FRACTION, LEAST_FLUSHING_NS);
    return spot->time >= findings->least;
}

static int spots_by_time(gconstpointer a, gconstpointer b)
{
    return falling((*(struct hot_spot *const *)a)->time, (*(struct hot_spot *const *)b)->time);
}

/* Pairs come by falling time, so the first of each spot and cause has that cause's worst place. */
static void blame(GHashTable *sums, const struct pair *pair)
{
    struct hot_spot *spot = pair->spot;
    gpointer key = GSIZE_TO_POINTER(table_key((uintptr_t)spot, (uint64_t)pair->finding.cause.rank));
    struct finding *sum = g_hash_table_lookup(sums, key);
    if (!sum) {
        sum = g_new0(struct finding, 1);
        sum->cause = pair->finding.cause;
        g_hash_table_insert(sums, key, sum);
        g_array_append_val(spot->causes, sum->cause.rank);
    }
    sum->time += pair->finding.time;
    if (sum->time > spot->cause_time) {
        spot->cause = sum->cause;
        spot->cause_time = sum->time;
    }
    g_array_append_val(spot->ranks, pair->finding.waiter.rank);
}

void findings_rank(struct findings *findings)
{
    struct tally *tally = findings->tally;
    findings->least = MAX((tally->run->end - tally->run->begin) / RUN_FRACTION, LEAST_WAIT_NS);
    g_ptr_array_sort(tally->pairs, pairs_by_time);
    g_autoptr(GHashTable) sums = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; i < tally->pairs->len; i++) {
        struct pair *pair = tally->pairs->pdata[i];
        if (!matters(findings, pair->spot))
            continue;
        /* Beside a spot's large findings, its crumbs would only mislead. */
        struct hot_spot *spot = pair->spot;
        spot->largest = MAX(spot->largest, pair->finding.time);
        if (pair->finding.time < MIN(spot->largest / CRUMB_FRACTION, findings->least))
            continue;
        blame(sums, pair);
        if (findings->findings->len < MAX_FINDINGS)
            g_ptr_array_add(findings->findings, &pair->finding);
    }
    for (guint i = 0; i < tally->spots->len; i++) {
        struct hot_spot *spot = &((struct spot_entry *)tally->spots->pdata[i])->spot;
        rank_list_settle(spot->ranks);
        rank_list_settle(spot->causes);
        if (spot->ranks->len)
            g_ptr_array_add(findings->spots, spot);
    }
    g_ptr_array_sort(findings->spots, spots_by_time);
}
