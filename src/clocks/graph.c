/* Difference constraints, solved as longest paths. Bellman and Ford's rounds go host by host, and
 * settle all of a host's points in two sweeps, so few are needed. */
#include <stdlib.h>

#include "clocks/aligner.h"

#define UNREACHED (-((int64_t)1 << 61))
#define FARTHEST ((int64_t)1 << 58)
#define NO_PARENT UINT32_MAX
#define FROM_EARLIER (UINT32_MAX - 1) /* any other parent is an edge */
#define FROM_LATER (UINT32_MAX - 2)

enum {
    ROUNDS = 100,        /* plus two for each host; after that, the terms count as too hard */
    LAST_ROUNDS = 10000, /* when there are no easier terms */
    FEW_HOSTS = 16,
    LOOK_AHEAD = 64, /* edges */
};

struct constraint {
    uint32_t ends[2]; /* the earlier point, and the later */
    uint32_t twin;    /* its place in the other list */
    uint8_t source;
    bool half; /* of an order */
    bool given_up;
};

/* A search pushes points later. Mirrored, it follows edges backwards, and pushes them earlier. */
struct search {
    struct graph *graph;
    struct terms terms;
    uint32_t hosts; /* the first so many take part */
    int mirrored;
    int64_t *pushes;
};

/* Puts each stamp's time at the place of its host in `own`, unless that is NULL, and moves the
 * place on. */
static void deal_stamps(const struct aligner *aligner, uint32_t *places, nanos *own)
{
    for (guint i = 0; i < aligner->orders->len; i++) {
        const struct order *order = aligner->orders->pdata[i];
        if (is_distrusted(aligner, order->source))
            continue;
        for (uint32_t k = 0; k < order->before + order->after; k++) {
            uint32_t place = places[order->stamps[k].host]++;
            if (own)
                own[place] = order->stamps[k].time;
        }
    }
}

static void place_points(struct graph *graph, const struct aligner *aligner)
{
    uint32_t hosts = graph->host_count;
    g_autofree uint32_t *ends = g_new0(uint32_t, hosts + 1);
    deal_stamps(aligner, ends + 1, NULL);
    for (uint32_t host = 0; host < hosts; host++)
        ends[host + 1] += ends[host];
    size_t most = (size_t)ends[hosts] + aligner->orders->len + 1;
    nanos *own = graph->own = g_new0(nanos, most);
    graph->common = g_new0(int64_t, most);
    graph->parents = g_new(uint32_t, most);
    graph->firsts = g_new0(uint32_t, hosts + 2);
    deal_stamps(aligner, ends, own);
    for (uint32_t host = 0, next = 0; host < hosts; host++) {
        qsort(own + next, ends[host] - next, sizeof *own, sorted_compare);
        for (; next < ends[host]; next++) {
            if (graph->point_count > graph->firsts[host] &&
                own[graph->point_count - 1] == own[next])
                continue;
            own[graph->point_count] = own[next];
            graph->common[graph->point_count++] = clock_map_apply(aligner->maps[host], own[next]);
        }
        graph->firsts[host + 1] = graph->point_count;
    }
}

uint32_t graph_point(const struct graph *graph, struct stamp stamp)
{
    uint32_t first = graph->firsts[stamp.host];
    uint32_t count = graph->firsts[stamp.host + 1] - first;
    return first + (uint32_t)sorted_search(graph->own + first, count, sizeof(nanos), stamp.time);
}

/* A point between the two lists makes the edges as few as the stamps. */
static void add_edges(struct graph *graph, const struct order *order, GArray *edges)
{
    uint32_t count = order->before + order->after;
    struct constraint edge = {.source = (uint8_t)order->source, .half = count > 2};
    uint32_t between = edge.half ? graph->point_count++ : graph_point(graph, order->stamps[0]);
    for (uint32_t i = !edge.half; i < count; i++) {
        edge.ends[i >= order->before] = graph_point(graph, order->stamps[i]);
        edge.ends[i < order->before] = between;
        g_array_append_val(edges, edge);
    }
}

/* Copies, not indices: a search then reads them one after another. Each of the `edges` is left with
 * its place in the copy as its twin. */
static void sort_edges(struct graph *graph, int mirrored, struct constraint *edges, uint32_t count)
{
    g_autofree uint32_t *places = g_new0(uint32_t, graph->point_count + 2);
    for (uint32_t i = 0; i < count; i++)
        places[edges[i].ends[!mirrored] + 1]++;
    for (uint32_t point = 0; point < graph->point_count; point++)
        places[point + 1] += places[point];
    graph->arrival_firsts[mirrored] = g_new(uint32_t, graph->host_count + 2);
    for (uint32_t host = 0; host < graph->host_count + 2; host++)
        graph->arrival_firsts[mirrored][host] = places[graph->firsts[host]];
    graph->arrivals[mirrored] = g_new(struct constraint, count);
    for (uint32_t i = 0; i < count; i++) {
        edges[i].twin = places[edges[i].ends[!mirrored]]++;
        graph->arrivals[mirrored][edges[i].twin] = edges[i];
        graph->arrivals[mirrored][edges[i].twin].twin = i;
    }
}

struct graph *graph_new(const struct aligner *aligner)
{
    struct graph *graph = g_new0(struct graph, 1);
    graph->host_count = aligner->host_count;
    GArray *edges = g_array_new(FALSE, FALSE, sizeof(struct constraint));
    place_points(graph, aligner);
    for (guint i = 0; i < aligner->orders->len; i++) {
        const struct order *order = aligner->orders->pdata[i];
        if (!is_distrusted(aligner, order->source))
            add_edges(graph, order, edges);
    }
    graph->firsts[graph->host_count + 1] = graph->point_count;
    uint32_t count = edges->len;
    sort_edges(graph, false, (void *)edges->data, count);
    g_array_unref(edges);
    sort_edges(graph, true, graph->arrivals[false], count);
    return graph;
}

void graph_free(struct graph *graph)
{
    for (int mirrored = 0; mirrored < 2; mirrored++) {
        g_free(graph->arrivals[mirrored]);
        g_free(graph->arrival_firsts[mirrored]);
    }
    g_free(graph->firsts);
    g_free(graph->own);
    g_free(graph->common);
    g_free(graph->parents);
    g_free(graph);
}

static inline bool push(const struct search *search, uint32_t from, uint32_t to, int64_t gain,
                        uint32_t parent)
{
    int64_t *pushes = search->pushes;
    if (pushes[from] == UNREACHED || pushes[from] + gain <= pushes[to])
        return false;
    pushes[to] = MIN(pushes[from] + gain, 2 * FARTHEST);
    search->graph->parents[to] = parent;
    return true;
}

/* By how much the time from `point` to the next may shrink, or grow. It never stands still. */
static inline int64_t give(const struct search *search, uint32_t point, bool shrinking)
{
    const struct graph *graph = search->graph;
    double amount = search->terms.bend * (double)(graph->own[point + 1] - graph->own[point]) + 1;
    int64_t most =
        shrinking ? MAX(graph->common[point + 1] - graph->common[point] - 1, 0) : FARTHEST;
    return amount < (double)most ? (int64_t)amount : most;
}

static bool settle_host(const struct search *search, uint32_t host)
{
    const struct graph *graph = search->graph;
    int mirrored = search->mirrored;
    bool moved = false;
    const uint32_t *firsts = graph->arrival_firsts[mirrored];
    for (uint32_t i = firsts[host]; i < firsts[host + 1]; i++) {
        const struct constraint *edge = &graph->arrivals[mirrored][i];
        /* The other ends lie in too many rows at once for the processor to follow. */
        uint32_t soon = edge[MIN(LOOK_AHEAD, firsts[host + 1] - 1 - i)].ends[mirrored];
        __builtin_prefetch(&search->pushes[soon]);
        __builtin_prefetch(&graph->common[soon]);
        int64_t lack = graph->common[edge->ends[0]] - graph->common[edge->ends[1]] +
                       (search->terms.margin >> edge->half);
        if (!edge->given_up)
            moved |= push(search, edge->ends[mirrored], edge->ends[!mirrored], lack, i);
    }
    if (!moved || host == graph->host_count)
        return moved;
    uint32_t first = graph->firsts[host];
    uint32_t last = graph->firsts[host + 1] - 1;
    for (uint32_t point = first; point < last; point++)
        push(search, point, point + 1, -give(search, point, !mirrored), FROM_EARLIER);
    for (uint32_t point = last; point > first; point--)
        push(search, point, point - 1, -give(search, point - 1, mirrored), FROM_LATER);
    return true;
}

static bool settle_all(const struct search *search, uint32_t round)
{
    uint32_t hosts = search->hosts;
    bool moved = settle_host(search, search->graph->host_count);
    for (uint32_t i = 0; i < hosts; i++)
        moved |= settle_host(search, round % 2 ? hosts - 1 - i : i);
    return moved;
}

static uint32_t pusher_of(const struct search *search, uint32_t point)
{
    uint32_t parent = search->graph->parents[point];
    if (parent == NO_PARENT)
        return NO_PARENT;
    if (parent >= FROM_LATER)
        return parent == FROM_LATER ? point + 1 : point - 1;
    return search->graph->arrivals[search->mirrored][parent].ends[search->mirrored];
}

static void blame_cycle(const struct search *search, uint32_t start, enum order_source *weakest)
{
    const struct graph *graph = search->graph;
    struct constraint *worst = NULL;
    int64_t worst_lack = INT64_MIN;
    uint32_t point = start;
    do {
        if (graph->parents[point] < FROM_LATER) {
            struct constraint *edge = &graph->arrivals[search->mirrored][graph->parents[point]];
            int64_t lack = graph->common[edge->ends[0]] - graph->common[edge->ends[1]];
            *weakest = MAX(*weakest, edge->source);
            if (lack > worst_lack) {
                worst = edge;
                worst_lack = lack;
            }
        }
        point = pusher_of(search, point);
    } while (point != start);
    if (worst && search->terms.sacrifice)
        worst->given_up = graph->arrivals[!search->mirrored][worst->twin].given_up = true;
}

/* Points that push each other in a circle would go on for ever. */
static bool find_cycles(const struct search *search, enum order_source *weakest)
{
    const struct graph *graph = search->graph;
    g_autofree uint32_t *walks = g_new0(uint32_t, graph->point_count + 1);
    bool found = false;
    for (uint32_t start = 0; start < graph->firsts[search->hosts]; start++) {
        uint32_t point = start;
        for (; point != NO_PARENT && !walks[point]; point = pusher_of(search, point))
            walks[point] = start + 1;
        if (point != NO_PARENT && walks[point] == start + 1) {
            blame_cycle(search, point, weakest);
            found = true;
        }
    }
    return found;
}

/* The points from `first` up to `end` start where they are, and the others wherever they are put.
 */
static void start(const struct search *search, uint32_t first, uint32_t end)
{
    for (uint32_t point = 0; point < search->graph->point_count; point++) {
        search->pushes[point] = point >= first && point < end ? 0 : UNREACHED;
        search->graph->parents[point] = NO_PARENT;
    }
}

static bool push_apart(const struct search *search, enum order_source *weakest)
{
    const struct graph *graph = search->graph;
    uint32_t rounds = (search->terms.sacrifice ? LAST_ROUNDS : ROUNDS) + 2 * graph->host_count;
    start(search, 0, graph->firsts[search->hosts]);
    for (uint32_t round = 0; settle_all(search, round); round++)
        if (round == rounds || (round % 2 && find_cycles(search, weakest)))
            return false;
    for (uint32_t point = 0; point < graph->firsts[search->hosts]; point++)
        if (search->pushes[point] > FARTHEST)
            return false;
    return true;
}

bool graph_rules_out(struct graph *graph, struct terms terms)
{
    if (graph->host_count <= FEW_HOSTS)
        return false;
    g_autofree int64_t *pushes = g_new(int64_t, graph->point_count + 1);
    enum order_source weakest = ORDER_CERTAIN;
    return !push_apart(&(struct search){graph, terms, FEW_HOSTS, false, pushes}, &weakest);
}

/* Moving only later solves it, as does moving only earlier, and so does the mean of the two. */
bool graph_solve(struct graph *graph, struct terms terms, int64_t *moves,
                 enum order_source *weakest)
{
    g_autofree int64_t *earlier = g_new(int64_t, graph->point_count + 1);
    *weakest = ORDER_CERTAIN;
    if (!push_apart(&(struct search){graph, terms, graph->host_count, false, moves}, weakest) ||
        !push_apart(&(struct search){graph, terms, graph->host_count, true, earlier}, weakest))
        return false;
    for (uint32_t point = 0; point < graph->firsts[graph->host_count]; point++)
        moves[point] = (moves[point] - earlier[point]) >> 1;
    return true;
}

/* Whenever the rounds stop, what they have found so far is a true limit. */
void graph_leeway(struct graph *graph, uint32_t host, double bend, bool later, int64_t *leeway)
{
    struct search search = {graph, {.bend = bend}, graph->host_count, later, leeway};
    start(&search, graph->firsts[host], graph->firsts[host + 1]);
    for (uint32_t round = 0; round < ROUNDS + graph->host_count; round++)
        if (!settle_all(&search, round))
            break;
    for (uint32_t point = 0; point < graph->point_count; point++)
        leeway[point] = leeway[point] == UNREACHED ? INT64_MAX : MAX(-leeway[point], 0);
}
