/* Packs a timeline for share/report/timeline_data.js, which unpacks it. */
#include "format/varint.h"
#include "replay/describe.h"
#include "run/rank_list.h"
#include "run/symbols.h"
#include "stats/report/json.h"

#include "stats/report/timeline.h"

enum {
    REPEAT = 1 << HUES, /* in place of a bin's mask: a count of bins like the one before */
    FULL = 255,
    LONGEST_CALL = 5 * VARINT_MAX,
    USUAL_BIN = 4,   /* bytes of the page */
    OTHER_KEYS = 80, /* likewise */
};

static void put(GByteArray *out, uint64_t number)
{
    uint8_t bytes[VARINT_MAX];
    g_byte_array_append(out, bytes, (guint)(varint_put(bytes, number) - bytes));
}

static json_t *as_base64(GByteArray *bytes)
{
    g_autofree char *text = g_base64_encode(bytes->data, bytes->len);
    g_byte_array_unref(bytes);
    return json_string_nocheck(text);
}

/* At least what calls or bins take in the page. Their packed bytes need no escapes, so this is much
 * quicker than writing them. */
static size_t packed_size(const json_t *part)
{
    const json_t *places = json_object_get(part, "places");
    return json_string_length(json_object_get(part, "packed")) + OTHER_KEYS +
           (places ? report_json_size(places) : 0);
}

static int row_end(const struct timeline *timeline, int row)
{
    return MIN((row + 1) * timeline->ranks_per_row, timeline->run->rank_count);
}

/* Counts the threads of those of the row's ranks that are below `end`. */
static int threads_before(const struct timeline *timeline, int row, int end)
{
    int threads = 0;
    for (int rank = row * timeline->ranks_per_row; rank < end; rank++)
        threads += timeline->run->ranks[rank].thread_count;
    return threads;
}

/* Writes a mask of the hues in the bins from `first` up to `end`, and then the share of `room` that
 * each takes. Returns the length. */
static size_t pack_bin(uint8_t out[1 + HUES], const struct strip *const strips[HUES], size_t first,
                       size_t end, double room)
{
    size_t length = 1;
    out[0] = 0;
    for (int hue = 0; hue < HUES; hue++) {
        if (!strips[hue])
            continue;
        nanos sum = 0;
        for (size_t bin = first; bin < end; bin++)
            sum += strips[hue]->times[bin];
        double share = (double)sum / room * FULL + 0.5;
        if (share >= 1) {
            out[0] |= 1 << hue;
            out[length++] = (uint8_t)MIN(share, FULL);
        }
    }
    return length;
}

static void put_repeats(GByteArray *out, size_t repeats)
{
    if (repeats)
        put(g_byte_array_append(out, &(uint8_t){REPEAT}, 1), repeats);
}

static void pack_row(GByteArray *out, const struct timeline *timeline, int row, size_t join)
{
    int threads = threads_before(timeline, row, row_end(timeline, row));
    double room = (double)(join << timeline->shift) * MAX(threads, 1);
    const struct strip *strips[HUES];
    for (int hue = 0; hue < HUES; hue++)
        strips[hue] = (void *)table_first(&timeline->strips.index, (uint64_t)row * HUES + hue);
    uint8_t before[1 + HUES] = {REPEAT};
    size_t repeats = 0;
    for (size_t at = 0; at < timeline->bins; at += join) {
        uint8_t bin[1 + HUES];
        size_t length = pack_bin(bin, strips, at, MIN(at + join, timeline->bins), room);
        if (memcmp(bin, before, length) == 0) {
            repeats++;
            continue;
        }
        put_repeats(out, repeats);
        repeats = 0;
        g_byte_array_append(out, memcpy(before, bin, length), (guint)length);
    }
    put_repeats(out, repeats);
}

static json_t *pack_bins(const struct timeline *timeline, size_t budget)
{
    for (size_t join = 1;; join += (join + 3) / 4) {
        GByteArray *out = g_byte_array_new();
        for (int row = 0; row < timeline->rows; row++)
            pack_row(out, timeline, row, join);
        json_t *bins =
            json_pack("{s:I, s:I, s:o}", "count", (json_int_t)((timeline->bins + join - 1) / join),
                      "width", (json_int_t)join << timeline->shift, "packed", as_base64(out));
        if (packed_size(bins) <= budget || join >= timeline->bins)
            return bins;
        json_decref(bins);
    }
}

/* Calls of one function, at one site and on one window share their words. */
struct numbered_place {
    struct entry entry;
    size_t number; /* from 1 */
};

static size_t place_number(const struct timeline *timeline, struct keyed *known, json_t *places,
                           struct call_place at)
{
    const struct run *run = timeline->run;
    struct numbered_place *place =
        keyed_get(known, table_key((uint64_t)at.function << 32 | at.site, at.window));
    if (!place->number) {
        const char *window =
            at.window == NO_WINDOW ? "" : window_label(run, run->windows->pdata[at.window]);
        json_array_append_new(
            places, json_pack("[i, o, o, o]", timeline->hues[at.function],
                              report_name(function_numbered(run, at.function)->info.name),
                              report_name(site_location(run, site_numbered(run, at.site))->label),
                              report_name(window)));
        place->number = json_array_size(places);
    }
    return place->number - 1;
}

/* Groups the calls by thread, and keeps the order of each thread's. */
static void sort_calls(struct timeline *timeline)
{
    const struct run *run = timeline->run;
    g_autofree guint *first_threads = g_new0(guint, run->rank_count + 1);
    for (int rank = 0; rank < run->rank_count; rank++)
        first_threads[rank + 1] = first_threads[rank] + (guint)run->ranks[rank].thread_count;
    g_autofree guint *places = g_new0(guint, first_threads[run->rank_count] + 1);
    FOR_EACH (const struct kept_call, call, timeline->calls)
        places[first_threads[call->rank] + call->thread + 1]++;
    for (guint thread = 1; thread < first_threads[run->rank_count]; thread++)
        places[thread] += places[thread - 1];
    g_autofree struct kept_call *sorted = g_new(struct kept_call, timeline->calls->len);
    FOR_EACH (const struct kept_call, call, timeline->calls)
        sorted[places[first_threads[call->rank] + call->thread]++] = *call;
    if (sorted)
        memcpy(timeline->calls->data, sorted, timeline->calls->len * sizeof *sorted);
}

/* Writes for each thread its rank, its number, its lane in the row, and how many calls follow. */
static json_t *pack_calls(const struct timeline *timeline)
{
    struct keyed known = keyed_new(sizeof(struct numbered_place));
    json_t *places = json_array();
    GByteArray *out = g_byte_array_new();
    const struct kept_call *calls = (void *)timeline->calls->data;
    for (guint first = 0, end = 0; first < timeline->calls->len; first = end) {
        const struct kept_call *call = &calls[first];
        while (end < timeline->calls->len && calls[end].rank == call->rank &&
               calls[end].thread == call->thread)
            end++;
        put(out, call->rank);
        put(out, call->thread);
        put(out, threads_before(timeline, call->rank / timeline->ranks_per_row, call->rank) +
                     call->thread);
        put(out, end - first);
        guint used = out->len;
        uint8_t *at = g_byte_array_set_size(out, used + (end - first) * LONGEST_CALL)->data + used;
        for (nanos now = 0; call < calls + end; now = call->begin + call->length, call++) {
            at = varint_put(at, place_number(timeline, &known, places, call->place) << 2 |
                                    call->is_poll_run << 1 | call->unfinished);
            at = varint_put(at, call->begin - now);
            at = varint_put(at, call->length);
            at = varint_put(at, call->amount);
            at = varint_put(at, MAX(call->peer, -1) + 1);
        }
        g_byte_array_set_size(out, (guint)(at - out->data));
    }
    keyed_free(&known);
    return json_pack("{s:o, s:o}", "places", places, "packed", as_base64(out));
}

static json_t *calls_within(struct timeline *timeline, size_t budget)
{
    for (;;) {
        json_t *calls = pack_calls(timeline);
        size_t size = packed_size(calls);
        if (size <= budget || !timeline->calls->len)
            return calls;
        json_decref(calls);
        timeline_thin(timeline, timeline->calls->len * budget / size);
    }
}

/* Writes for each row when it began and ended, its threads, its gravest state, and whether calls
 * are left out. */
static json_t *pack_rows(const struct timeline *timeline)
{
    const struct run *run = timeline->run;
    GByteArray *out = g_byte_array_new();
    for (int row = 0; row < timeline->rows; row++) {
        nanos begin = run->end;
        nanos end = 0;
        enum rank_state state = RANK_MISSING;
        bool partial = false;
        for (int number = row * timeline->ranks_per_row; number < row_end(timeline, row);
             number++) {
            const struct rank *rank = &run->ranks[number];
            partial |= rank_is_lossy(rank);
            if (rank->state == RANK_MISSING)
                continue;
            begin = MIN(begin, rank->begin);
            end = MAX(end, rank->end);
            if (rank->state != RANK_FINISHED || state == RANK_MISSING)
                state = rank->state;
        }
        put(out, MIN(begin - MIN(begin, timeline->origin), timeline->span));
        put(out, MIN(end - MIN(end, timeline->origin), timeline->span));
        put(out, threads_before(timeline, row, row_end(timeline, row)));
        put(out, state << 1 | partial);
    }
    return as_base64(out);
}

json_t *timeline_json(struct timeline *timeline, size_t budget)
{
    sort_calls(timeline);
    json_t *calls = timeline->shortest ? NULL : calls_within(timeline, budget);
    json_t *bins = NULL;
    if (timeline->shortest) {
        json_decref(calls);
        size_t for_bins = MIN(budget / 2, (size_t)timeline->rows * timeline->bins * USUAL_BIN);
        calls = calls_within(timeline, budget - for_bins);
        bins = pack_bins(timeline, budget - packed_size(calls));
    }
    return json_pack("{s:I, s:I, s:i, s:I, s:o, s:o, s:o?}", "origin", (json_int_t)timeline->origin,
                     "span", (json_int_t)timeline->span, "ranks_per_row", timeline->ranks_per_row,
                     "shortest", (json_int_t)timeline->shortest, "rows", pack_rows(timeline),
                     "calls", calls, "bins", bins);
}
