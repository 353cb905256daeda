/* Aligns the hosts' clocks: fits maps, checks every order against them, and repairs. */
#include "clocks/align.h"

#include <stdlib.h>

#include "base/progress.h"
#include "replay/rank.h"
#include "run/catalog.h"
#include "run/source.h"

enum {
    PATIENCE = 16, /* checks in a row that may find no fewer broken orders than the best */
    EVENTS_BEFORE_INIT = 64,
    SMALL_WINDOW = 4 << 10,
};

static struct clock *clock_of(const struct run *run, int rank)
{
    struct source *source = run->ranks[rank].source;
    return source && source->clock.host != NO_HOST ? &source->clock : NULL;
}

/* When the rank left MPI_Init, or 0. */
static nanos end_of_init(struct run *run, int rank)
{
    nanos end = 0;
    struct rank_reader *reader = rank_reader_open(run, view_if_open(run), rank, SMALL_WINDOW);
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
    for (int rank = 0; rank < run->rank_count; rank++) {
        const struct clock *clock = clock_of(run, rank);
        if (clock)
            earliest = MIN(earliest, (int64_t)clock->zero_time + shifts[clock->host]);
    }
    for (int rank = 0; rank < run->rank_count; rank++) {
        struct clock *clock = clock_of(run, rank);
        if (clock)
            clock->zero_time =
                MIN(clock->zero_time + (nanos)shifts[clock->host] - (nanos)earliest, LATEST_TIME);
    }
    run->realtime += (uint64_t)earliest;
    clocks_set_spans(run);
}

/* Wall clocks may be far off, and the matcher would have to hold all that is sent in the
 * difference. Hosts leave MPI_Init at about the same moment. */
static void start_from_init(struct run *run)
{
    uint32_t hosts = run->alignment.clocks;
    g_autofree nanos *ends = g_new0(nanos, hosts);
    g_autofree int64_t *shifts = g_new0(int64_t, hosts);
    nanos first = 0;
    for (int rank = 0; rank < run->rank_count; rank++) {
        const struct clock *clock = clock_of(run, rank);
        if (!clock || ends[clock->host] || !(ends[clock->host] = end_of_init(run, rank)))
            continue;
        first = first ? first : ends[clock->host];
        shifts[clock->host] = (int64_t)first - (int64_t)ends[clock->host];
    }
    move_zeros(run, shifts);
}

static void note_spans(struct aligner *aligner)
{
    const struct run *run = aligner->run;
    for (int rank = 0; rank < run->rank_count; rank++) {
        const struct clock *clock = clock_of(run, rank);
        if (!clock)
            continue;
        nanos end = MIN(clock_time(clock, run->ranks[rank].source->latest), LATEST_EVIDENCE);
        aligner->begins[clock->host] = MIN(clock->zero_time, LATEST_EVIDENCE);
        aligner->ends[clock->host] = MAX(aligner->ends[clock->host], end);
        aligner->span = MAX(aligner->span, end);
    }
}

/* Memory depends on this, so no single host's damaged time may set it. */
static double usual_hours(const struct aligner *aligner)
{
    g_autofree nanos *ends = copy_of(aligner->ends, aligner->host_count * sizeof *ends);
    qsort(ends, aligner->host_count, sizeof *ends, compare_times);
    return (double)MAX(ends[(aligner->host_count - 1) / 2], HOUR) / HOUR;
}

static struct verdict read_once(struct aligner *aligner, const char *task)
{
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

/* Takes over the maps. */
static void install(struct run *run, struct clock_map **maps)
{
    run->private_->maps = maps;
    for (int rank = 0; rank < run->rank_count; rank++) {
        struct clock *clock = clock_of(run, rank);
        if (clock)
            clock->map = maps[clock->host];
    }
    clocks_set_spans(run);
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

void run_align(struct run *run)
{
    uint32_t hosts = run->alignment.clocks;
    if (hosts < 2)
        return;
    struct aligner aligner = {.run = run,
                              .host_count = hosts,
                              .begins = g_new0(nanos, hosts),
                              .ends = g_new0(nanos, hosts),
                              .span = 1,
                              .maps = g_new0(struct clock_map *, hosts),
                              .orders = g_ptr_array_new(),
                              .order_memory = g_ptr_array_new_with_free_func(g_free)};
    start_from_init(run);
    note_spans(&aligner);
    aligner.hours = usual_hours(&aligner);
    fit_and_check(&aligner);
    begin_at_zero(&aligner);
    install(run, aligner.maps);
    g_ptr_array_unref(aligner.orders);
    g_ptr_array_unref(aligner.order_memory);
    g_free(aligner.begins);
    g_free(aligner.ends);
}

static void put(GByteArray *out, const void *bytes, size_t size)
{
    g_byte_array_append(out, bytes, (guint)size);
}

static const uint8_t *get(const uint8_t *in, void *bytes, size_t size)
{
    memcpy(bytes, in, size);
    return in + size;
}

GByteArray *run_export_alignment(const struct run *run)
{
    GByteArray *out = g_byte_array_new();
    put(out, &run->alignment, sizeof run->alignment);
    put(out, &run->realtime, sizeof run->realtime);
    for (int rank = 0; rank < run->rank_count; rank++)
        if (clock_of(run, rank))
            put(out, &clock_of(run, rank)->zero_time, sizeof(nanos));
    for (uint32_t host = 0; run->private_->maps && host < run->alignment.clocks; host++) {
        const struct clock_map *map = run->private_->maps[host];
        put(out, &map->count, sizeof map->count);
        put(out, map->knots, map->count * sizeof *map->knots);
    }
    return out;
}

void run_import_alignment(struct run *run, const GByteArray *exported)
{
    const uint8_t *in = get(exported->data, &run->alignment, sizeof run->alignment);
    in = get(in, &run->realtime, sizeof run->realtime);
    for (int rank = 0; rank < run->rank_count; rank++)
        if (clock_of(run, rank))
            in = get(in, &clock_of(run, rank)->zero_time, sizeof(nanos));
    if (run->alignment.clocks < 2)
        return;
    struct clock_map **maps = g_new(struct clock_map *, run->alignment.clocks);
    for (uint32_t host = 0; host < run->alignment.clocks; host++) {
        uint32_t count = 0;
        in = get(in, &count, sizeof count);
        g_autofree struct knot *knots = g_new(struct knot, count);
        in = get(in, knots, count * sizeof *knots);
        maps[host] = clock_map_new(knots, count);
    }
    install(run, maps);
}

static void uncertainty_append(GString *out, nanos time)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    size_t unit = 0;
    double scaled = (double)time;
    for (; scaled >= 1000 && unit + 1 < G_N_ELEMENTS(units); unit++)
        scaled /= 1000;
    g_string_append_printf(out, "%.*f %s", unit && scaled < 10, scaled, units[unit]);
}

char *run_describe_alignment(const struct run *run)
{
    const struct alignment *alignment = &run->alignment;
    if (alignment->clocks < 2)
        return NULL;
    GString *out = g_string_new(NULL);
    g_string_printf(out, "%u clocks", alignment->clocks);
    if (alignment->loose)
        g_string_append_printf(out,
                               "; %u of them may be off by any amount, for lack of communication "
                               "in both directions",
                               alignment->loose);
    if (alignment->loose + 1 < alignment->clocks) {
        g_string_append(out, alignment->loose ? "; the others are" : ",");
        g_string_append(out, " aligned to within ");
        uncertainty_append(out, alignment->typical);
        g_string_append(out, " where hosts communicate, and ");
        uncertainty_append(out, alignment->worst);
        g_string_append(out, " at worst");
    }
    if (alignment->broken)
        g_string_append_printf(out,
                               "; %s, so %" G_GUINT64_FORMAT
                               " of the messages and collectives seem to end before they began",
                               alignment->contradicted ? "the events contradict each other"
                                                       : "the alignment did not settle",
                               alignment->broken);
    return g_string_free(out, FALSE);
}
