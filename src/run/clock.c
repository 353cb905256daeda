/* One straight line for each host, through its earliest and latest anchors. Until they are
 * aligned, hosts stand against each other as their wall clocks say. */
#include "run/clock.h"

#include "run/catalog.h"
#include "run/source.h"

void anchors_add(struct anchors *anchors, const struct anchor_definition *anchor)
{
    if (!anchors->any || anchor->ticks < anchors->first.ticks)
        anchors->first = *anchor;
    if (!anchors->any || anchor->ticks > anchors->last.ticks)
        anchors->last = *anchor;
    anchors->any = true;
}

static uint64_t rate_of(const struct anchors *anchors)
{
    const struct anchor_definition *first = &anchors->first;
    const struct anchor_definition *last = &anchors->last;
    if (!anchors->counts_cycles || last->ticks == first->ticks ||
        last->monotonic <= first->monotonic)
        return (uint64_t)1 << RATE_BITS;
    unsigned __int128 rate =
        ((unsigned __int128)(last->monotonic - first->monotonic) << RATE_BITS) /
        (last->ticks - first->ticks);
    return rate < UINT64_MAX ? (uint64_t)rate : UINT64_MAX;
}

void clocks_set_spans(struct run *run)
{
    run->end = run->all_kept_from = 0;
    run->kept_from = UINT64_MAX;
    uint64_t now = (uint64_t)g_get_real_time() * 1000;
    for (struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        const struct source *source = rank->source;
        if (!source)
            continue;
        rank->begin = clock_time(source->clock, source->anchors.first.ticks);
        rank->end = rank->last_record = MAX(rank->begin, clock_time(source->clock, source->latest));
        const struct thread_source *first =
            &g_array_index(source->threads, struct thread_source, 0);
        if (first->has_checkpoint)
            rank->kept_from =
                CLAMP(clock_time(source->clock, first->dropped.time), rank->begin, rank->end);
        rank->finalized = source->closed ? clock_time(source->clock, source->finalized) : rank->end;
        if (rank->state == RANK_RUNNING && now > run->realtime)
            rank->end = MAX(rank->end, now - run->realtime);
        if (rank->state == RANK_DEAD && run->alive > run->realtime)
            rank->end = MAX(rank->end, MIN(run->alive - run->realtime, LATEST_TIME));
        run->end = MAX(run->end, rank->end);
        run->kept_from = MIN(run->kept_from, rank->kept_from);
        run->all_kept_from = MAX(run->all_kept_from, rank->kept_from);
    }
    run->kept_from = MIN(run->kept_from, run->all_kept_from);
    /* Nothing says when a rank died, so it lasts as long as the run is known to have. */
    for (struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++)
        if (rank->state == RANK_RUNNING || rank->state == RANK_DEAD)
            rank->end = run->end;
}

/* Adds a rank's anchors to the clock of their counter. */
static const struct clock *join_clock(struct run *run, GHashTable *by_counter,
                                      const struct anchors *anchors)
{
    static const struct clock unknown = {
        .host = NO_HOST, .rate = (uint64_t)1 << RATE_BITS, .most_ticks = LATEST_TIME / 2};
    if (!anchors->any)
        return &unknown;
    struct clock *clock = g_hash_table_lookup(by_counter, &anchors->counter);
    if (!clock) {
        clock = catalog_append(run->clocks, sizeof *clock);
        clock->anchors = *anchors;
        g_hash_table_insert(by_counter, &clock->anchors.counter, clock);
    }
    anchors_add(&clock->anchors, &anchors->first);
    anchors_add(&clock->anchors, &anchors->last);
    run->realtime = MIN(run->realtime, anchors->first.realtime);
    return clock;
}

void clocks_start(struct run *run)
{
    g_autoptr(GHashTable) by_counter = g_hash_table_new(g_int64_hash, g_int64_equal);
    run->realtime = UINT64_MAX;
    for (const struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++)
        if (rank->source)
            rank->source->clock = join_clock(run, by_counter, &rank->source->anchors);
    if (run->realtime == UINT64_MAX)
        run->realtime = 0;

    for (guint host = 0; host < run->clocks->len; host++) {
        struct clock *clock = run->clocks->pdata[host];
        const struct anchor_definition *first = &clock->anchors.first;
        clock->zero_ticks = first->ticks;
        clock->zero_time = MIN(MAX(first->realtime, run->realtime) - run->realtime, LATEST_TIME);
        clock->rate = rate_of(&clock->anchors);
        clock->most_ticks =
            MIN(LATEST_TIME / ((clock->rate >> RATE_BITS) + 1), UINT64_MAX - clock->zero_ticks);
    }
    run->alignment.clocks = run->clocks->len;
    clocks_set_spans(run);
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
