/* From orders to maps. Orders only bound a clock, often loosely on one side, so the estimate starts
 * from the moments at which hosts leave collectives. It then takes on the smooth part of what the
 * orders still ask, coarse to fine, and at last is bent as little as will keep them exactly. */
#include <math.h>
#include <stdlib.h>

#include "reader/align/align.h"

#define LEAST_BEND 1e-9
#define FREE_BEND 1e-6     /* any clock may need this much, so it may be spent on a margin */
#define DOUBTFUL_BEND 4e-3 /* no working clock needs more, so an order is at fault */
#define MOST_BEND 1e6
#define MOST_DRIFT 2e-4    /* what noisy evidence may claim of a clock's rate */
#define ASSUMED_DRIFT 1e-4 /* of a clock against its map, for the uncertainty */
#define FARTHEST 0x1p57

enum {
    BEND_STEP = 4,
    MOST_BLOCKS = 256,                   /* over which the exits from collectives are averaged */
    SHORTEST_BLOCK = 1000 * 1000 * 1000, /* of those */
    MOST_MARGIN = 8192, /* what is to spare covers the orders that are not in the sample */
    LEAST_MARGIN = 32,
    MOST_SACRIFICES = 32,
    SMALL_REPAIR = 16, /* at most one order is broken for so many in the sample */
    TYPICAL_LATENCY = 1000,
    ENOUGH_FOR_A_MEDIAN = 1 << 15,
};

struct sample {
    double time, move, weight;
};

struct fit {
    struct aligner *aligner;
    struct graph *graph;
    int64_t *moves;
    double span; /* of the run */
    double bend; /* the last that was enough */
};

static struct sample *sample_at(const GArray *samples, guint index)
{
    return &g_array_index(samples, struct sample, index);
}

static void absorb(struct sample *mean, const struct sample *sample)
{
    mean->weight += sample->weight;
    mean->time += (sample->time - mean->time) * sample->weight / mean->weight;
    mean->move += (sample->move - mean->move) * sample->weight / mean->weight;
}

/* Replaces samples in order of time by their means over blocks, at least half a block apart. */
static void average(GArray *samples, double block)
{
    guint count = 0;
    for (guint i = 0; i < samples->len;) {
        struct sample mean = *sample_at(samples, i);
        double end = mean.time + block;
        while (++i < samples->len && sample_at(samples, i)->time < end)
            absorb(&mean, sample_at(samples, i));
        if (count && mean.time - sample_at(samples, count - 1)->time < block / 2)
            absorb(sample_at(samples, count - 1), &mean);
        else
            *sample_at(samples, count++) = mean;
    }
    g_array_set_size(samples, count);
}

static void limit_drift(struct sample *sample, const struct sample *neighbour)
{
    double most = MOST_DRIFT * fabs(sample->time - neighbour->time);
    sample->move = CLAMP(sample->move, neighbour->move - most, neighbour->move + most);
}

static void limit_drifts(GArray *means)
{
    guint best = 0;
    for (guint i = 0; i < means->len; i++)
        if (sample_at(means, i)->weight > sample_at(means, best)->weight)
            best = i;
    for (guint i = best + 1; i < means->len; i++)
        limit_drift(sample_at(means, i), sample_at(means, i - 1));
    for (guint i = best; i > 0; i--)
        limit_drift(sample_at(means, i - 1), sample_at(means, i));
}

static double slope(const struct sample *from)
{
    return (from[1].move - from->move) / (from[1].time - from->time);
}

/* What turns the line's corner at a mean into a parabola. A corner that the clock does not have
 * would take as much bend to undo at every finer step. */
static double rounding(const GArray *means, guint index, double time)
{
    if (index == 0 || index + 1 == means->len)
        return 0;
    const struct sample *corner = sample_at(means, index);
    double reach = MIN(corner->time - corner[-1].time, corner[1].time - corner->time) / 2;
    double inside = MAX(reach - fabs(time - corner->time), 0);
    return (slope(corner) - slope(corner - 1)) * inside * inside / (4 * reach);
}

/* Moves a host along the line through the means. It goes on past its ends as far as it is long. */
static void follow(struct graph *graph, uint32_t host, const GArray *means)
{
    guint at = 0;
    for (uint32_t point = graph->firsts[host]; means->len && point < graph->firsts[host + 1];
         point++) {
        double time = (double)graph->own[point];
        while (at + 2 < means->len && sample_at(means, at + 1)->time < time)
            at++;
        const struct sample *from = sample_at(means, at);
        double move = from->move;
        if (means->len > 1) {
            double part = (time - from->time) / (from[1].time - from->time);
            move += (from[1].move - from->move) * CLAMP(part, -1, 2) + rounding(means, at, time) +
                    rounding(means, at + 1, time);
        }
        int64_t *common = &graph->common[point];
        move = CLAMP(move, -FARTHEST - (double)*common, FARTHEST - (double)*common);
        *common += (int64_t)move;
        if (point > graph->firsts[host])
            *common = MAX(*common, common[-1]);
    }
}

/* A host's exit from a collective, and that of the collective's first host. */
struct exit {
    uint32_t point, leader;
    double weight;
};

static int compare_exits(const void *left, const void *right)
{
    const struct exit *a = left;
    const struct exit *b = right;
    return (a->point > b->point) - (a->point < b->point);
}

/* Two hosts leave no further apart than they stayed, so short stays count for most. */
static GArray *list_exits(const struct fit *fit)
{
    GArray *exits = g_array_new(FALSE, FALSE, sizeof(struct exit));
    for (guint i = 0; i < fit->aligner->orders->len; i++) {
        const struct order *order = fit->aligner->orders->pdata[i];
        if (!order->together || fit->aligner->distrusted >> order->ground & 1)
            continue;
        const struct stamp *in = order->stamps;
        const struct stamp *out = in + order->before;
        uint32_t leader = graph_point(fit->graph, out[0]);
        for (uint32_t k = 1; k < order->after; k++) {
            double stays = fabs((double)out[0].time - (double)in[0].time) +
                           fabs((double)out[k].time - (double)in[k].time) + TYPICAL_LATENCY;
            struct exit exit = {graph_point(fit->graph, out[k]), leader, 1 / (stays * stays)};
            g_array_append_val(exits, exit);
        }
    }
    g_array_sort(exits, compare_exits);
    return exits;
}

/* Leaders have lower numbers, so each is in place before those that follow it. */
static void match_exits(const struct fit *fit)
{
    struct graph *graph = fit->graph;
    g_autoptr(GArray) exits = list_exits(fit);
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
    guint next = 0;
    for (uint32_t host = 0; host < graph->host_count; host++) {
        g_array_set_size(samples, 0);
        for (; next < exits->len; next++) {
            const struct exit *exit = &g_array_index(exits, struct exit, next);
            if (exit->point >= graph->firsts[host + 1])
                break;
            int64_t lag = graph->common[exit->leader] - graph->common[exit->point];
            struct sample sample = {(double)graph->own[exit->point], (double)lag, exit->weight};
            g_array_append_val(samples, sample);
        }
        average(samples, MAX(fit->span / MOST_BLOCKS, SHORTEST_BLOCK));
        limit_drifts(samples);
        follow(graph, host, samples);
    }
}

enum outcome {
    SOLVED,
    DISTRUSTED, /* a ground has been given up, so the graph is out of date */
    HOPELESS,
};

/* Finds the moves, with about the least bend that has any. */
static enum outcome solve(struct fit *fit)
{
    enum ground weakest = GROUND_CERTAIN;
    fit->bend = CLAMP(fit->bend / (BEND_STEP * BEND_STEP), LEAST_BEND, DOUBTFUL_BEND / BEND_STEP);
    while (fit->bend <= DOUBTFUL_BEND &&
           graph_rules_out(fit->graph, (struct terms){.bend = fit->bend}))
        fit->bend *= BEND_STEP;
    while (fit->bend < MOST_BEND) {
        if (graph_solve(fit->graph, (struct terms){.bend = fit->bend}, fit->moves, &weakest))
            return SOLVED;
        if (fit->bend > DOUBTFUL_BEND && weakest != GROUND_CERTAIN) {
            fit->aligner->distrusted |= 1U << weakest;
            return DISTRUSTED;
        }
        fit->bend *= BEND_STEP;
    }
    struct terms last = {.bend = fit->bend, .sacrifice = true};
    for (int i = 0; i < MOST_SACRIFICES; i++) {
        if (graph_solve(fit->graph, last, fit->moves, &weakest))
            return SOLVED;
        fit->aligner->run->alignment.contradicted = true;
    }
    return HOPELESS;
}

static void move_smoothly(const struct fit *fit, double block)
{
    struct graph *graph = fit->graph;
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
    for (uint32_t host = 0; host < graph->host_count; host++) {
        uint32_t first = graph->firsts[host];
        g_array_set_size(samples, graph->firsts[host + 1] - first);
        for (guint i = 0; i < samples->len; i++)
            *sample_at(samples, i) =
                (struct sample){(double)graph->own[first + i], (double)fit->moves[first + i], 1};
        average(samples, block);
        follow(graph, host, samples);
    }
}

/* After solve(). */
static void move_exactly(const struct fit *fit)
{
    struct graph *graph = fit->graph;
    g_autofree int64_t *roomier = g_new(int64_t, graph->point_count + 1);
    enum ground weakest = GROUND_CERTAIN;
    struct terms terms = {.bend = MAX(fit->bend * BEND_STEP, FREE_BEND), .margin = MOST_MARGIN};
    while (terms.margin >= LEAST_MARGIN && !graph_solve(graph, terms, roomier, &weakest))
        terms.margin /= 2;
    fit->aligner->margin = terms.margin >= LEAST_MARGIN ? terms.margin : 0;
    const int64_t *moves = fit->aligner->margin ? roomier : fit->moves;
    for (uint32_t point = 0; point < graph->firsts[graph->host_count]; point++)
        graph->common[point] += moves[point];
}

static enum outcome estimate(struct fit *fit)
{
    static const int blocks[] = {2, 2, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024};
    /* A small repair leaves alone what it can, as most of that has just been found right. */
    const struct aligner *aligner = fit->aligner;
    bool small = aligner->maps[0] && aligner->broken <= aligner->orders->len / SMALL_REPAIR;
    size_t levels = small ? 0 : G_N_ELEMENTS(blocks);
    if (!aligner->maps[0])
        match_exits(fit);
    enum outcome outcome = solve(fit);
    for (size_t i = 0; i < levels && outcome == SOLVED && fit->bend > LEAST_BEND; i++) {
        move_smoothly(fit, fit->span / blocks[i]);
        outcome = solve(fit);
    }
    if (outcome == SOLVED)
        move_exactly(fit);
    return outcome;
}

/* The knot at `own`, which lies beyond `end`, the first or last point of a host. The host's recent
 * drift goes on, for at most as long as it was seen. */
static struct knot extend(const struct graph *graph, uint32_t end, uint32_t other_end, nanos own)
{
    const double recent = 1.0 / 64;
    double seen = fabs((double)graph->own[other_end] - (double)graph->own[end]);
    uint32_t inner = end;
    double apart = 0;
    while (inner != other_end && fabs(apart) < seen * recent) {
        inner = inner < other_end ? inner + 1 : inner - 1;
        apart = (double)graph->own[inner] - (double)graph->own[end];
    }
    double drift =
        inner == end ? 0 : (double)(graph->common[inner] - graph->common[end]) / apart - 1;
    int64_t beyond = (int64_t)own - (int64_t)graph->own[end];
    double gain = CLAMP(drift, -MOST_DRIFT, MOST_DRIFT) * CLAMP((double)beyond, -seen, seen);
    return (struct knot){own, graph->common[end] + beyond + (int64_t)gain};
}

static struct clock_map *map_of(const struct fit *fit, uint32_t host)
{
    const struct graph *graph = fit->graph;
    uint32_t first = graph->firsts[host];
    uint32_t count = graph->firsts[host + 1] - first;
    if (!count)
        return clock_map_new(&(struct knot){0, 0}, 1);
    uint32_t last = first + count - 1;
    g_autofree struct knot *knots = g_new(struct knot, count + 2);
    count = 0;
    if (graph->own[first] > 0)
        knots[count++] = extend(graph, first, last, 0);
    for (uint32_t point = first; point <= last; point++)
        knots[count++] = (struct knot){graph->own[point], graph->common[point]};
    if (fit->aligner->ends[host] > graph->own[last])
        knots[count++] = extend(graph, last, first, fit->aligner->ends[host]);
    return clock_map_new(knots, count);
}

static int compare_doubles(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

/* A clock that has had to be bent further is known to be less steady. */
static double drift_of(const struct fit *fit)
{
    return CLAMP(fit->bend, ASSUMED_DRIFT, 1);
}

/* Between points, and beyond them, a clock may have strayed further. */
static double worst_leeway(const struct fit *fit, uint32_t host, const int64_t *leeway)
{
    const nanos *own = fit->graph->own;
    uint32_t first = fit->graph->firsts[host];
    uint32_t last = fit->graph->firsts[host + 1] - 1;
    double before = (double)own[first] - (double)fit->aligner->begins[host];
    double after = (double)fit->aligner->ends[host] - (double)own[last];
    double worst = MAX((double)leeway[first] + drift_of(fit) * MAX(before, 0),
                       (double)leeway[last] + drift_of(fit) * MAX(after, 0));
    for (uint32_t point = first; point < last; point++) {
        double stray = drift_of(fit) * (double)(own[point + 1] - own[point]);
        worst = MAX(worst, ((double)leeway[point] + (double)leeway[point + 1] + stray) / 2);
    }
    return worst;
}

/* All is measured against the first host that has any points. */
static void measure(const struct fit *fit, struct alignment *result)
{
    struct graph *graph = fit->graph;
    uint32_t reference = 0;
    while (reference + 1 < graph->host_count && !graph->firsts[reference + 1])
        reference++;
    g_autofree int64_t *earlier = g_new(int64_t, graph->point_count + 1);
    g_autofree int64_t *later = g_new(int64_t, graph->point_count + 1);
    graph_leeway(graph, reference, drift_of(fit), false, earlier);
    graph_leeway(graph, reference, drift_of(fit), true, later);

    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(double));
    uint32_t stride = 1 + graph->point_count / ENOUGH_FOR_A_MEDIAN;
    double worst = 0;
    result->loose = 0;
    for (uint32_t host = 0; host < graph->host_count; host++) {
        uint32_t first = graph->firsts[host];
        uint32_t end = graph->firsts[host + 1];
        if (host == reference)
            continue;
        if (first == end || MAX(earlier[first], later[first]) == INT64_MAX) {
            result->loose++;
            continue;
        }
        double worsts[] = {worst_leeway(fit, host, earlier), worst_leeway(fit, host, later)};
        worst = MAX(worst, MAX(worsts[0], worsts[1]));
        for (uint32_t point = first; point < end; point += stride)
            g_array_append_vals(all, &(double){(double)MAX(earlier[point], later[point])}, 1);
    }
    g_array_sort(all, compare_doubles);
    result->worst = (nanos)MIN(worst, (double)LATEST_TIME);
    result->typical = all->len ? (nanos)g_array_index(all, double, all->len / 2) : 0;
}

void maps_fit(struct aligner *aligner)
{
    struct fit fit = {.aligner = aligner, .span = 1};
    for (uint32_t host = 0; host < aligner->host_count; host++)
        fit.span = MAX(fit.span, (double)aligner->ends[host]);
    for (enum outcome outcome = DISTRUSTED; outcome == DISTRUSTED;) {
        fit.graph = graph_new(aligner);
        fit.moves = g_new(int64_t, fit.graph->point_count + 1);
        fit.bend = LEAST_BEND;
        outcome = estimate(&fit);
        for (uint32_t host = 0; host < aligner->host_count; host++) {
            g_clear_pointer(&aligner->maps[host], clock_map_free);
            if (outcome != DISTRUSTED)
                aligner->maps[host] = map_of(&fit, host);
        }
        if (outcome != DISTRUSTED)
            measure(&fit, &aligner->run->alignment);
        g_free(fit.moves);
        graph_free(fit.graph);
    }
}
