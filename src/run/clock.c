/* One straight line for each host, through its earliest and latest anchors. Until they are
 * aligned, hosts stand against each other as their wall clocks say. */
#include "run/clock.h"

#include "run/source.h"

void clock_add_anchor(struct clock *clock, const struct anchor_definition *anchor)
{
    if (!clock->anchored || anchor->ticks < clock->first.ticks)
        clock->first = *anchor;
    if (!clock->anchored || anchor->ticks > clock->last.ticks)
        clock->last = *anchor;
    clock->anchored = true;
}

void clock_note_close(struct clock *clock)
{
    clock->finalized = clock->closed ? clock->closed : clock->last.ticks;
    clock->closed = clock->last.ticks;
}

static uint64_t rate_of(const struct clock *clock)
{
    const struct anchor_definition *first = &clock->first;
    const struct anchor_definition *last = &clock->last;
    if (!clock->counts_cycles || last->ticks == first->ticks || last->monotonic <= first->monotonic)
        return (uint64_t)1 << RATE_BITS;
    unsigned __int128 rate =
        ((unsigned __int128)(last->monotonic - first->monotonic) << RATE_BITS) /
        (last->ticks - first->ticks);
    return rate < UINT64_MAX ? (uint64_t)rate : UINT64_MAX;
}

void clocks_set_spans(struct run *run)
{
    run->end = 0;
    uint64_t now = (uint64_t)g_get_real_time() * 1000;
    for (struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        struct source *source = rank->source;
        if (!source)
            continue;
        rank->begin = clock_time(&source->clock, source->clock.first.ticks);
        rank->end = MAX(rank->begin, clock_time(&source->clock, source->latest));
        rank->finalized =
            source->clock.closed ? clock_time(&source->clock, source->clock.finalized) : rank->end;
        if (rank->state == RANK_RUNNING && now > run->realtime)
            rank->end = MAX(rank->end, now - run->realtime);
        run->end = MAX(run->end, rank->end);
    }
    /* Nothing says when a rank died, so it lasts as long as the run is known to have. */
    for (struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        if (rank->state == RANK_RUNNING || rank->state == RANK_DEAD)
            rank->end = run->end;
        if (rank->source) {
            rank->source->begin = rank->begin;
            rank->source->end = rank->end;
        }
    }
}

void clocks_start(struct run *run)
{
    g_autoptr(GHashTable) shared = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    run->realtime = UINT64_MAX;
    for (int rank = 0; rank < run->rank_count; rank++) {
        if (!run->ranks[rank].source)
            continue;
        const struct clock *own = &run->ranks[rank].source->clock;
        struct clock *host = g_hash_table_lookup(shared, own->name);
        if (!host) {
            host = g_new0(struct clock, 1);
            host->counts_cycles = own->counts_cycles;
            host->host = own->anchored ? run->alignment.clocks++ : NO_HOST;
            g_hash_table_insert(shared, (gpointer)own->name, host);
        }
        if (own->anchored) {
            clock_add_anchor(host, &own->first);
            clock_add_anchor(host, &own->last);
            run->realtime = MIN(run->realtime, own->first.realtime);
        }
    }
    if (run->realtime == UINT64_MAX)
        run->realtime = 0;

    for (int rank = 0; rank < run->rank_count; rank++) {
        if (!run->ranks[rank].source)
            continue;
        struct clock *own = &run->ranks[rank].source->clock;
        const struct clock *host = g_hash_table_lookup(shared, own->name);
        own->zero_ticks = host->first.ticks;
        own->zero_time = MIN(MAX(host->first.realtime, run->realtime) - run->realtime, LATEST_TIME);
        own->rate = rate_of(host);
        own->most_ticks =
            MIN(LATEST_TIME / ((own->rate >> RATE_BITS) + 1), UINT64_MAX - own->zero_ticks);
        own->host = host->host;
    }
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
