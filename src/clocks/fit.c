/* From orders to maps. Orders only bound a clock, often loosely on one side, so the estimate starts
 * from the moments at which hosts leave collectives. It then takes on the smooth part of what the
 * orders still ask, coarse to fine, and at last is bent as little as will keep them exactly. */
#include <math.h>

#include "clocks/aligner.h"

#define LEAST_BEND 1e-9
#define FREE_BEND 1e-6     /* any clock may need this much, so it may be spent on a margin */
#define DOUBTFUL_BEND 4e-3 /* no working clock needs more, so an order is at fault */
#define MOST_BEND 1e6
#define ASSUMED_DRIFT 1e-4 /* of a clock against its map, for the uncertainty */

enum {
    BEND_STEP = 4,
    DRIFT_LEVELS = 2, /* of smoothing, over halves of the run */
    FINE_LEVELS = 10, /* from half of it, or of an hour, each twice as fine as the last */
    DETAIL_LEVEL = 7, /* the first that can improve maps that are roughly right */
    CENTRINGS = 3,
    CENTRING_BLOCKS = 128,
    MOST_MARGIN = 8192, /* what is to spare covers the orders that are not in the sample */
    NARROW_MARGIN = 4096,
    LEAST_MARGIN = 32,
    MOST_SACRIFICES = 32,
    SMALL_REPAIR = 2, /* at most one order is broken for so many in the sample */
    ENOUGH_FOR_A_MEDIAN = 1 << 15,
};

struct fit {
    struct aligner *aligner;
    struct graph *graph;
    int64_t *moves;
    double bend; /* the last that was enough */
};

enum outcome {
    SOLVED,
    DISTRUSTED, /* a source has been given up, so the graph is out of date */
    HOPELESS,
};

/* Finds the moves, with about the least bend that has any. */
static enum outcome solve(struct fit *fit)
{
    enum order_source weakest = ORDER_CERTAIN;
    fit->bend = CLAMP(fit->bend / (BEND_STEP * BEND_STEP), LEAST_BEND, DOUBTFUL_BEND / BEND_STEP);
    while (fit->bend <= DOUBTFUL_BEND &&
           graph_rules_out(fit->graph, (struct terms){.bend = fit->bend}))
        fit->bend *= BEND_STEP;
    while (fit->bend < MOST_BEND) {
        if (graph_solve(fit->graph, (struct terms){.bend = fit->bend}, fit->moves, &weakest))
            return SOLVED;
        if (fit->bend > DOUBTFUL_BEND && weakest != ORDER_CERTAIN) {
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

static void move_exactly(const struct fit *fit)
{
    struct graph *graph = fit->graph;
    for (uint32_t point = 0; point < graph->firsts[graph->host_count]; point++)
        graph->common[point] += fit->moves[point];
}

/* After solve(). Finds moves that leave a margin, if a little more bend will do. */
static bool make_room(const struct fit *fit, int64_t margin, double free_bend)
{
    enum order_source weakest = ORDER_CERTAIN;
    struct terms terms = {.bend = MAX(fit->bend * BEND_STEP, free_bend), .margin = margin};
    return graph_solve(fit->graph, terms, fit->moves, &weakest);
}

/* Returns the widest margin, up to `most`, that there is room for, or 0. A narrow one gets less
 * bend: with more, the maps would dodge the sample's orders and break those between. */
static int64_t widen_margin(const struct fit *fit, int64_t most)
{
    for (int64_t margin = most; margin >= LEAST_MARGIN; margin /= 2)
        if (make_room(fit, margin, FREE_BEND * MIN((double)margin / NARROW_MARGIN, 1)))
            return margin;
    return 0;
}

/* The solver moves no further than it must, which leaves a clock at the edge of what the sample
 * allows, where the orders outside it break. Twice the margin's moves take it towards the middle.
 */
static enum outcome centre(struct fit *fit, double block)
{
    struct graph *graph = fit->graph;
    int64_t *margin = &fit->aligner->margin;
    move_exactly(fit);
    *margin = widen_margin(fit, MOST_MARGIN);
    for (int i = 0; i < CENTRINGS && *margin && fit->bend < FREE_BEND; i++) {
        for (uint32_t point = 0; point < graph->firsts[graph->host_count]; point++)
            fit->moves[point] *= 2;
        graph_move_smoothly(graph, fit->moves, block);
        *margin = widen_margin(fit, *margin);
    }
    return *margin ? SOLVED : solve(fit);
}

static enum outcome fit_afresh(struct fit *fit)
{
    const struct aligner *aligner = fit->aligner;
    double period = (double)MIN(aligner->span, HOUR);
    if (!aligner->maps[0])
        graph_match_exits(fit->graph, aligner);
    enum outcome outcome = solve(fit);
    bool roughly_right = aligner->maps[0] || fit->bend < FREE_BEND;
    for (int level = roughly_right ? DETAIL_LEVEL : -DRIFT_LEVELS; level < FINE_LEVELS; level++) {
        if (outcome != SOLVED || fit->bend <= LEAST_BEND)
            break;
        double block = level < 0 ? (double)aligner->span / 2 : ldexp(period / 2, -level);
        graph_move_smoothly(fit->graph, fit->moves, block);
        outcome = solve(fit);
    }
    return outcome == SOLVED ? centre(fit, period / CENTRING_BLOCKS) : outcome;
}

/* Moves only what is broken, and hardly further than that: all else has just been found right, and
 * a wide margin for one order would be taken from its neighbours. */
static enum outcome mend(struct fit *fit)
{
    enum outcome outcome = solve(fit);
    return outcome != SOLVED || make_room(fit, LEAST_MARGIN, FREE_BEND) ? outcome : solve(fit);
}

static enum outcome estimate(struct fit *fit)
{
    const struct aligner *aligner = fit->aligner;
    bool small = aligner->maps[0] && aligner->broken <= aligner->orders->len / SMALL_REPAIR;
    enum outcome outcome = small ? mend(fit) : fit_afresh(fit);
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

    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(nanos));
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
            g_array_append_vals(all, &(nanos){(nanos)MAX(earlier[point], later[point])}, 1);
    }
    g_array_sort(all, sorted_compare);
    result->worst = (nanos)MIN(worst, (double)LATEST_TIME);
    result->typical = all->len ? g_array_index(all, nanos, all->len / 2) : 0;
}

int64_t maps_fit(struct aligner *aligner)
{
    struct fit fit = {.aligner = aligner};
    struct shifts shifts = {INT64_MAX, INT64_MIN};
    bool known = true;
    for (enum outcome outcome = DISTRUSTED; outcome == DISTRUSTED;) {
        fit.graph = graph_new(aligner);
        fit.moves = g_new(int64_t, fit.graph->point_count + 1);
        fit.bend = LEAST_BEND;
        outcome = estimate(&fit);
        known &= outcome == SOLVED && aligner->maps[0];
        for (uint32_t host = 0; host < aligner->host_count; host++) {
            struct clock_map *map = outcome == DISTRUSTED ? NULL : map_of(&fit, host);
            if (known)
                clock_map_compare(aligner->maps[host], map, &shifts);
            g_free(aligner->maps[host]);
            aligner->maps[host] = map;
        }
        if (outcome != DISTRUSTED)
            measure(&fit, &aligner->run->alignment);
        g_free(fit.moves);
        graph_free(fit.graph);
    }
    return known ? shifts.most - shifts.least : INT64_MAX;
}
