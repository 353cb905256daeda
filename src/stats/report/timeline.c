#include "stats/report/timeline.h"

#include "run/rank_list.h"

enum {
    MOST_CELLS = 1 << 20,
    MOST_BINS = 1 << 16,
    MOST_CALLS = 1 << 18,
    RUNG_BITS = 3,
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

static inline void add_to_bins(struct timeline *timeline, int rank, uint32_t function, nanos begin,
                               nanos length)
{
    int row = timeline->ranks_per_row == 1 ? rank : rank / timeline->ranks_per_row;
    struct strip *strip =
        keyed_get(&timeline->strips, (uint64_t)row * HUES + timeline->hues[function]);
    nanos end = begin + length;
    size_t last = MIN(end >> timeline->shift, timeline->bins - 1);
    for (size_t bin = begin >> timeline->shift; bin < last; bin++) {
        nanos next = (bin + 1) << timeline->shift;
        strip->times[bin] += next - begin;
        begin = next;
    }
    strip->times[last] += end - begin;
}

/* Moves the calls that are shorter than `shortest` into the bins. */
static void raise_shortest(struct timeline *timeline, nanos shortest)
{
    struct kept_call *all = (void *)timeline->calls->data;
    timeline->shortest = MAX(timeline->shortest, shortest);
    guint kept = 0;
    for (guint i = 0; i < timeline->calls->len; i++) {
        if (all[i].length >= timeline->shortest)
            all[kept++] = all[i];
        else
            add_to_bins(timeline, all[i].rank, all[i].place.function, all[i].begin, all[i].length);
    }
    g_array_set_size(timeline->calls, kept);
}

/* `shortest` climbs a fixed ladder, of the numbers with three significant bits. So it ends on the
 * lowest rung with which the calls fit, in whatever order they come. */
void timeline_thin(struct timeline *timeline, size_t most)
{
    while (timeline->calls->len > most) {
        nanos least = UINT64_MAX;
        FOR_EACH (const struct kept_call, call, timeline->calls)
            least = MIN(least, call->length);
        unsigned low_bits = MAX(g_bit_storage(least), RUNG_BITS) - RUNG_BITS;
        raise_shortest(timeline, ((least >> low_bits) + 1) << low_bits);
    }
}

__attribute__((noinline)) static void keep(struct timeline *timeline, const struct event *event,
                                           nanos begin, nanos length)
{
    const struct call *call = event->call;
    bool receives = call->has & HAS_SOURCE && call->function->info.shape != SHAPE_SENDRECV;
    bool has_peer = call->has & (HAS_PEER | HAS_ROOT | HAS_TARGET);
    struct kept_call kept = {
        .begin = begin,
        .length = MIN(length, INT64_MAX), /* there is a rung above that */
        .place = {call->function->id, site_number(call->site),
                  call->window ? call->window->id : NO_WINDOW},
        .rank = event->rank,
        .thread = (uint16_t)event->thread,
        .peer = has_peer ? call->peer : PEER_NONE,
        .is_poll_run = call->failed_poll && call->count,
        .unfinished = call->unfinished,
    };
    if (receives)
        kept.peer = call->source;
    if (kept.is_poll_run)
        kept.amount = call->count;
    else if (call->has & HAS_BYTES && call->bytes)
        kept.amount = call->bytes;
    else if (call->has & HAS_RECEIVED)
        kept.amount = call->received;
    g_array_append_val(timeline->calls, kept);
    timeline_thin(timeline, MOST_CALLS);
}

/* Calls inside other calls are drawn as the outermost. */
static void take_event(void *state, const struct event *event)
{
    struct timeline *timeline = state;
    const struct call *call = event->call;
    if (event->kind != EVENT_LEAVE || call->depth)
        return;
    nanos begin = MAX(call->begin, timeline->origin);
    nanos end = MIN(call->end, timeline->origin + timeline->span);
    if (end < begin)
        return;
    if (end - begin >= timeline->shortest)
        keep(timeline, event, begin - timeline->origin, end - begin);
    else
        add_to_bins(timeline, event->rank, call->function->id, begin - timeline->origin,
                    end - begin);
}

static void save_calls(void *state, GByteArray *out)
{
    const struct timeline *timeline = state;
    bytes_put_array(out, timeline->calls);
    bytes_put_number(out, timeline->shortest);
}

static void merge_calls(void *state, struct byte_reader *in)
{
    struct timeline *timeline = state;
    bytes_get_array(in, timeline->calls);
    raise_shortest(timeline, bytes_get_number(in));
    timeline_thin(timeline, MOST_CALLS);
}

static void *open_state(void *context, const struct worker *worker G_GNUC_UNUSED)
{
    const struct focus *focus = context;
    const struct run *run = focus->run;
    nanos span = focus_end(focus) - focus_begin(focus);
    int ranks_per_row = (run->rank_count - 1) / MOST_ROWS + 1;
    int rows = (run->rank_count - 1) / ranks_per_row + 1;
    unsigned shift = 0;
    while (span >> shift >= (nanos)MIN(MOST_CELLS / rows, MOST_BINS))
        shift++;
    size_t bins = (span >> shift) + 1;
    struct timeline *timeline = g_new(struct timeline, 1);
    *timeline = (struct timeline){
        state_new(), run,  focus_begin(focus), span, .ranks_per_row = ranks_per_row, rows,
        bins,        shift};
    struct state *state = &timeline->state;
    timeline->hues = state_alloc(state, run->functions->len);
    timeline->calls = state_array(state, sizeof(struct kept_call));
    state_add_table(state, &timeline->strips, sizeof(struct strip) + bins * sizeof(nanos), NULL);
    state_add_part(state, timeline, save_calls, merge_calls);
    for (guint id = 0; id < run->functions->len; id++)
        timeline->hues[id] = hue_of(&function_numbered(run, id)->info);
    return timeline;
}

const struct pass_type timeline_pass = {.open = open_state,
                                        .close = state_free,
                                        .event = take_event,
                                        .save = state_save,
                                        .merge = state_merge};
