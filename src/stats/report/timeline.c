#include "stats/report/timeline.h"

enum {
    MOST_CELLS = 1 << 20,
    MOST_BINS = 1 << 16,
    MOST_CALLS = 1 << 18,
};

static enum hue one_sided_hue(enum shape shape)
{
    if (shape_has(shape, TRAIT_TRANSFER))
        return HUE_TRANSFER;
    if (shape_has(shape, TRAIT_PASSIVE))
        return HUE_PASSIVE;
    /* Making and freeing a window holds its ranks together as a fence does. */
    if (shape_has(shape, TRAIT_ACTIVE | TRAIT_COLLECTIVE))
        return HUE_ACTIVE;
    return HUE_OTHER;
}

static enum hue hue_of(const struct function_info *info)
{
    switch (info->family) {
    case FAMILY_P2P:
        return HUE_MESSAGE;
    case FAMILY_COLLECTIVE:
        return HUE_COLLECTIVE;
    case FAMILY_RMA:
        return one_sided_hue(info->shape);
    case FAMILY_IO:
        return HUE_FILE;
    default:
        return HUE_OTHER;
    }
}

struct timeline *timeline_new(struct run *run)
{
    int ranks_per_row = (run->rank_count - 1) / MOST_ROWS + 1;
    int rows = (run->rank_count - 1) / ranks_per_row + 1;
    unsigned shift = 0;
    while ((run->end - run->begin) >> shift >= (nanos)MIN(MOST_CELLS / rows, MOST_BINS))
        shift++;
    size_t bins = ((run->end - run->begin) >> shift) + 1;
    struct timeline *timeline = g_new(struct timeline, 1);
    *timeline = (struct timeline){
        .run = run,
        .hues = g_new(uint8_t, run->functions->len),
        .ranks_per_row = ranks_per_row,
        .rows = rows,
        .bins = bins,
        .shift = shift,
        .cells = g_malloc0_n((size_t)rows * bins, sizeof *timeline->cells),
        .calls = g_array_new(FALSE, FALSE, sizeof(struct kept_call)),
    };
    for (guint id = 0; id < run->functions->len; id++)
        timeline->hues[id] = hue_of(&((const struct function *)run->functions->pdata[id])->info);
    return timeline;
}

void timeline_free(struct timeline *timeline)
{
    g_free(timeline->hues);
    g_free(timeline->cells);
    g_array_unref(timeline->calls);
    g_free(timeline);
}

static inline void add_to_bins(struct timeline *timeline, int rank, const struct function *function,
                               nanos begin, nanos length)
{
    int row = timeline->ranks_per_row == 1 ? rank : rank / timeline->ranks_per_row;
    nanos(*cells)[HUES] = timeline->cells + (size_t)row * timeline->bins;
    enum hue hue = timeline->hues[function->id];
    nanos end = begin + length;
    size_t last = MIN(end >> timeline->shift, timeline->bins - 1);
    for (size_t bin = begin >> timeline->shift; bin < last; bin++) {
        nanos next = (bin + 1) << timeline->shift;
        cells[bin][hue] += next - begin;
        begin = next;
    }
    cells[last][hue] += end - begin;
}

void timeline_thin(struct timeline *timeline, size_t most)
{
    GArray *calls = timeline->calls;
    struct kept_call *all = (void *)calls->data;
    while (calls->len > most) {
        nanos least = UINT64_MAX;
        for (guint i = 0; i < calls->len; i++)
            least = MIN(least, all[i].length);
        timeline->shortest = least + least / 4 + 1;
        guint kept = 0;
        for (const struct kept_call *call = all; call < all + calls->len; call++) {
            if (call->length >= timeline->shortest && call->length > least)
                all[kept++] = *call;
            else
                add_to_bins(timeline, call->rank, call->function, call->begin, call->length);
        }
        g_array_set_size(calls, kept);
    }
}

__attribute__((noinline)) static void keep(struct timeline *timeline, const struct call *call,
                                           int rank, int thread)
{
    bool receives = call->has & HAS_SOURCE && call->function->info.shape != SHAPE_SENDRECV;
    bool has_peer = call->has & (HAS_PEER | HAS_ROOT | HAS_TARGET);
    struct kept_call kept = {
        .begin = call->begin - timeline->run->begin,
        .length = call->end - call->begin,
        .function = call->function,
        .site = call->site,
        .window = call->window,
        .polls = call->failed_poll ? call->count : 0,
        .rank = rank,
        .thread = thread,
        .peer = has_peer ? call->peer : PEER_NONE,
        .unfinished = call->unfinished,
    };
    if (receives)
        kept.peer = call->source;
    if (call->has & HAS_BYTES)
        kept.bytes = call->bytes;
    if (call->has & HAS_RECEIVED && !kept.bytes)
        kept.bytes = call->received;
    g_array_append_val(timeline->calls, kept);
    if (timeline->calls->len > MOST_CALLS)
        timeline_thin(timeline, MOST_CALLS * 3 / 4);
}

void timeline_add(struct timeline *timeline, const struct call *call, int rank, int thread)
{
    nanos length = call->end - call->begin;
    if (length >= timeline->shortest)
        keep(timeline, call, rank, thread);
    else
        add_to_bins(timeline, rank, call->function, call->begin - timeline->run->begin, length);
}
