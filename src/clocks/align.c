/* Fits maps to a sample of the orders, checks every order against them, and repairs. Among several
 * processes all read the events, and the first does the rest. */
#include "clocks/align.h"

#include "base/progress.h"
#include "clocks/aligner.h"
#include "replay/rank.h"
#include "run/cache.h"
#include "run/source.h"

#define KEPT_NAME "clocks"

enum {
    PATIENCE = 16, /* checks in a row that may find no fewer broken orders than the best */
    EVENTS_BEFORE_INIT = 64,
    SMALL_WINDOW = 4 << 10,
};

static struct clock *clock_of(const struct run *run, uint32_t host)
{
    return run->clocks->pdata[host];
}

/* When the rank left MPI_Init, or 0. */
static nanos end_of_init(struct run *run, int rank)
{
    nanos end = 0;
    struct rank_reader *reader = rank_reader_open(run, NULL, rank, SMALL_WINDOW);
    const struct event *event;
    for (int i = 0; !end && i < EVENTS_BEFORE_INIT && (event = rank_reader_next(reader)); i++) {
        const struct call *call = event->call;
        if (call && call->function->info.shape == SHAPE_INIT &&
            call->function->info.variant != VARIANT_SESSION && !call->unfinished)
            end = call->end;
    }
    rank_reader_close(reader);
    return end;
}

/* Shifts each host's own time, and then all alike so that the run begins at 0. */
static void move_zeros(struct run *run, const int64_t *shifts)
{
    int64_t earliest = INT64_MAX;
    for (uint32_t host = 0; host < run->clocks->len; host++)
        earliest = MIN(earliest, (int64_t)clock_of(run, host)->zero_time + shifts[host]);
    for (uint32_t host = 0; host < run->clocks->len; host++) {
        nanos *zero = &clock_of(run, host)->zero_time;
        *zero = MIN(*zero + (nanos)shifts[host] - (nanos)earliest, LATEST_TIME);
    }
    run->realtime += (uint64_t)earliest;
    clocks_set_spans(run);
}

static void take_ends(void *data, struct byte_reader in)
{
    for (nanos *end = data; in.at < in.end; end++) {
        nanos other = bytes_get_number(&in);
        *end = *end ? *end : other;
    }
}

/* Wall clocks may be far off, and all that is sent in the difference would be in flight at once.
 * Hosts leave MPI_Init at about the same moment, so the first rank of each that did is asked. */
static void start_from_init(const struct aligner *aligner)
{
    struct run *run = aligner->run;
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    size_t size = aligner->host_count * sizeof(nanos);
    nanos *ends = memset(g_byte_array_set_size(bytes, (guint)size)->data, 0, size);
    for (int rank = 0; rank < run->rank_count; rank++)
        if (aligner->hosts[rank] != NO_HOST && !ends[aligner->hosts[rank]] &&
            exchange_reads(aligner->processes, run->rank_count, rank))
            ends[aligner->hosts[rank]] = end_of_init(run, rank);
    exchange_gather(aligner->processes, bytes, take_ends, ends);
    exchange_broadcast(aligner->processes, bytes);
    ends = (void *)bytes->data;

    g_autofree int64_t *shifts = g_new0(int64_t, aligner->host_count);
    nanos first = 0;
    for (uint32_t host = 0; host < aligner->host_count; host++) {
        first = first ? first : ends[host];
        shifts[host] = ends[host] ? (int64_t)first - (int64_t)ends[host] : 0;
    }
    move_zeros(run, shifts);
}

static void note_spans(struct aligner *aligner)
{
    const struct run *run = aligner->run;
    for (int rank = 0; rank < run->rank_count; rank++) {
        if (aligner->hosts[rank] == NO_HOST)
            continue;
        const struct clock *clock = clock_of(run, aligner->hosts[rank]);
        nanos end = MIN(clock_time(clock, run->ranks[rank].source->latest), LATEST_EVIDENCE);
        aligner->begins[clock->host] = MIN(clock->zero_time, LATEST_EVIDENCE);
        aligner->ends[clock->host] = MAX(aligner->ends[clock->host], end);
        aligner->span = MAX(aligner->span, end);
    }
}

/* Memory depends on this, so no single host's damaged time may set it. */
static double usual_hours(const struct aligner *aligner)
{
    g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(nanos));
    g_array_sort(g_array_append_vals(ends, aligner->ends, aligner->host_count), sorted_compare);
    return (double)MAX(g_array_index(ends, nanos, (ends->len - 1) / 2), HOUR) / HOUR;
}

static void save_maps(const struct aligner *aligner, GByteArray *out)
{
    for (uint32_t host = 0; aligner->maps[0] && host < aligner->host_count; host++) {
        const struct clock_map *map = aligner->maps[host];
        bytes_put_number(out, map->count);
        bytes_put(out, map->knots, map->count * sizeof *map->knots);
    }
}

/* Reads all that is left of `in`. */
static void load_maps(struct aligner *aligner, struct byte_reader *in)
{
    for (uint32_t host = 0; in->at < in->end; host++) {
        uint32_t count = (uint32_t)bytes_get_number(in);
        g_autofree struct knot *knots = g_new(struct knot, count);
        bytes_get(in, knots, count * sizeof *knots);
        g_free(aligner->maps[host]);
        aligner->maps[host] = clock_map_new(knots, count);
    }
}

/* The other processes read the events as often as the first tells them what to check. */
static void follow_first(struct aligner *aligner)
{
    g_autoptr(GByteArray) plan = g_byte_array_new();
    for (;;) {
        exchange_broadcast(aligner->processes, plan);
        if (!plan->len)
            return;
        struct byte_reader in = bytes_read(plan->data, plan->len);
        aligner->stamps = bytes_get_number(&in);
        aligner->margin = (int64_t)bytes_get_number(&in);
        aligner->broken = bytes_get_number(&in);
        aligner->distrusted = (unsigned)bytes_get_number(&in);
        load_maps(aligner, &in);
        orders_gather(aligner);
    }
}

static struct verdict read_once(struct aligner *aligner, const char *task)
{
    if (aligner->processes) {
        g_autoptr(GByteArray) plan = g_byte_array_new();
        uint64_t numbers[] = {aligner->stamps, (uint64_t)aligner->margin, aligner->broken,
                              aligner->distrusted};
        bytes_put(plan, numbers, sizeof numbers);
        save_maps(aligner, plan);
        exchange_broadcast(aligner->processes, plan);
    }
    progress_begin(task, run_event_bytes(aligner->run));
    struct verdict verdict = orders_gather(aligner);
    progress_end();
    return verdict;
}

/* Every repair keeps more orders for good, so a run without contradictions comes to an end with
 * none broken. A repair that takes less from any order than all had to spare needs no check. */
static void fit_and_check(struct aligner *aligner)
{
    struct verdict verdict = read_once(aligner, "aligning clocks");
    struct alignment *result = &aligner->run->alignment;
    uint64_t fewest = UINT64_MAX;
    int in_vain = 0;
    result->passes = 1;
    do {
        if (maps_fit(aligner) <= verdict.spare && !result->contradicted) {
            result->broken = 0;
            return;
        }
        verdict = read_once(aligner, "checking clocks");
        result->passes++;
        result->broken = verdict.certain;
        aligner->broken = verdict.broken;
        if (result->contradicted && verdict.broken == fewest)
            break;
        in_vain = verdict.broken < fewest ? 0 : in_vain + 1;
        fewest = MIN(fewest, verdict.broken);
    } while (aligner->broken && in_vain < PATIENCE);
}

static void begin_at_zero(struct aligner *aligner)
{
    int64_t earliest = INT64_MAX;
    for (uint32_t host = 0; host < aligner->host_count; host++)
        earliest = MIN(earliest, clock_map_apply(aligner->maps[host], aligner->begins[host]));
    for (uint32_t host = 0; host < aligner->host_count; host++)
        for (uint32_t i = 0; i < aligner->maps[host]->count; i++)
            aligner->maps[host]->knots[i].common -= earliest;
    aligner->run->realtime += (uint64_t)earliest;
}

/* Returns the result as install() reads it; on any but the first process, nothing. */
static GByteArray *align(struct aligner *aligner)
{
    struct run *run = aligner->run;
    GByteArray *result = g_byte_array_new();
    g_autofree nanos *begins = g_new0(nanos, aligner->host_count);
    g_autofree nanos *ends = g_new0(nanos, aligner->host_count);
    g_autoptr(GPtrArray) orders = g_ptr_array_new();
    g_autoptr(GPtrArray) memory = g_ptr_array_new_with_free_func(g_free);
    aligner->begins = begins;
    aligner->ends = ends;
    aligner->orders = orders;
    aligner->order_memory = memory;
    start_from_init(aligner);
    note_spans(aligner);
    aligner->hours = usual_hours(aligner);
    if (!exchange_is_first(aligner->processes)) {
        follow_first(aligner);
        return result;
    }
    fit_and_check(aligner);
    exchange_broadcast(aligner->processes, result);
    begin_at_zero(aligner);
    bytes_put(result, &run->alignment, sizeof run->alignment);
    bytes_put_number(result, run->realtime);
    for (uint32_t host = 0; host < aligner->host_count; host++)
        bytes_put_number(result, clock_of(run, host)->zero_time);
    save_maps(aligner, result);
    return result;
}

static void install(struct aligner *aligner, const GByteArray *result)
{
    struct run *run = aligner->run;
    struct byte_reader in = bytes_read(result->data, result->len);
    bytes_get(&in, &run->alignment, sizeof run->alignment);
    run->realtime = bytes_get_number(&in);
    for (uint32_t host = 0; host < aligner->host_count; host++)
        clock_of(run, host)->zero_time = bytes_get_number(&in);
    load_maps(aligner, &in);
    for (uint32_t host = 0; host < aligner->host_count; host++)
        clock_of(run, host)->map = aligner->maps[host];
    clocks_set_spans(run);
}

void clocks_align(struct run *run, struct exchange *processes)
{
    if (run->alignment.clocks < 2)
        return;
    g_autofree uint32_t *hosts = g_new0(uint32_t, run->rank_count);
    for (int rank = 0; rank < run->rank_count; rank++)
        hosts[rank] = run->ranks[rank].source ? run->ranks[rank].source->clock->host : NO_HOST;
    g_autofree struct clock_map **maps = g_new0(struct clock_map *, run->clocks->len);
    struct aligner aligner = {run, processes, hosts, run->clocks->len, .span = 1, .maps = maps};

    uint64_t fingerprint = run_fingerprint(run);
    struct bytes key = {(const uint8_t *)&fingerprint, sizeof fingerprint};
    bool keeps = fingerprint && exchange_is_first(processes);
    GBytes *kept = keeps ? cache_load(run, KEPT_NAME, key) : NULL;
    g_autoptr(GByteArray) result = kept ? g_bytes_unref_to_array(kept) : g_byte_array_new();
    exchange_broadcast(processes, result);
    if (!result->len) {
        g_byte_array_unref(result);
        result = align(&aligner);
        exchange_broadcast(processes, result);
        if (keeps)
            cache_save(run, KEPT_NAME, key, (struct bytes){result->data, result->len});
    }
    install(&aligner, result);
}
