/* Moves hosts along smooth curves, since a clock is smooth and the evidence on it is noisy. */
#include <math.h>

#include "clocks/aligner.h"

#define FARTHEST 0x1p57

enum {
    MOST_BLOCKS = 256, /* an hour, over which exits from collectives are averaged */
    SHORTEST_BLOCK = 1000 * 1000 * 1000, /* of those */
    TYPICAL_LATENCY = 1000,
};

struct sample {
    double time, move, weight;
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
    uint64_t point;
    uint32_t leader;
    double weight;
};

/* Two hosts leave no further apart than they stayed, so short stays count for most. */
static GArray *list_exits(const struct graph *graph, const struct aligner *aligner)
{
    GArray *exits = g_array_new(FALSE, FALSE, sizeof(struct exit));
    for (guint i = 0; i < aligner->orders->len; i++) {
        const struct order *order = aligner->orders->pdata[i];
        if (!order->together || is_distrusted(aligner, order->source))
            continue;
        const struct stamp *in = order->stamps;
        const struct stamp *out = in + order->before;
        uint32_t leader = graph_point(graph, out[0]);
        for (uint32_t k = 1; k < order->after; k++) {
            double stays = fabs((double)out[0].time - (double)in[0].time) +
                           fabs((double)out[k].time - (double)in[k].time) + TYPICAL_LATENCY;
            struct exit exit = {graph_point(graph, out[k]), leader, 1 / (stays * stays)};
            g_array_append_val(exits, exit);
        }
    }
    g_array_sort(exits, sorted_compare);
    return exits;
}

/* Leaders have lower numbers, so each is in place before those that follow it. */
void graph_match_exits(struct graph *graph, const struct aligner *aligner)
{
    g_autoptr(GArray) exits = list_exits(graph, aligner);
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
        average(samples, MAX((double)MIN(aligner->span, HOUR) / MOST_BLOCKS, SHORTEST_BLOCK));
        limit_drifts(samples);
        follow(graph, host, samples);
    }
}

void graph_move_smoothly(struct graph *graph, const int64_t *moves, double block)
{
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
    for (uint32_t host = 0; host < graph->host_count; host++) {
        uint32_t first = graph->firsts[host];
        g_array_set_size(samples, graph->firsts[host + 1] - first);
        for (guint i = 0; i < samples->len; i++)
            *sample_at(samples, i) =
                (struct sample){(double)graph->own[first + i], (double)moves[first + i], 1};
        average(samples, block);
        follow(graph, host, samples);
    }
}
