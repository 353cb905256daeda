/* Packs a timeline for share/report/timeline_data.js, which unpacks it. */
#include "format/varint.h"
#include "replay/describe.h"
#include "run/places.h"
#include "stats/report/json.h"
#include "stats/report/timeline.h"

enum {
    REPEAT = 1 << HUES, /* in place of a bin's mask: a count of bins like the one before */
    FULL = 255,
    USUAL_BIN = 4,    /* bytes of the page */
    OTHER_KEYS = 100, /* likewise */
    FLAG_BITS = 4,
    LONGEST_RECORD = 12 * VARINT_MAX,
    MOST_EXAMPLES = 200,
    /* Each layer may take this part of what is left. The calls come last, and get the rest. */
    LAYER_FRACTION = 6,
};

G_STATIC_ASSERT(WAIT_KINDS <= 1 << FLAG_BITS);

static int row_end(const struct timeline *timeline, int row)
{
    return MIN((row + 1) * timeline->bins.ranks_per_row, timeline->run->rank_count);
}

static int threads_of(const struct timeline *timeline, int row)
{
    int threads = 0;
    for (int rank = row * timeline->bins.ranks_per_row; rank < row_end(timeline, row); rank++)
        threads += timeline->run->ranks[rank].thread_count;
    return threads;
}

/* The strips of a row that have any time. */
struct row_strips {
    unsigned count, hues[HUES];
    const nanos *times[HUES];
};

/* Writes a mask of the hues in the bins from `first` up to `end`, and then the share of `room` that
 * each takes. Returns the length. */
static size_t pack_bin(uint8_t *out, const struct row_strips *strips, size_t first, size_t end,
                       double room)
{
    uint8_t shares[HUES];
    unsigned mask = 0;
    size_t count = 0;
    for (unsigned i = 0; i < strips->count; i++) {
        nanos sum = 0;
        for (size_t bin = first; bin < end; bin++)
            sum += strips->times[i][bin];
        double share = (double)sum / room * FULL + 0.5;
        if (share >= 1) {
            mask |= 1U << strips->hues[i];
            shares[count++] = (uint8_t)MIN(share, FULL);
        }
    }
    uint8_t *at = varint_put(out, mask);
    for (size_t i = 0; i < count; i++)
        *at++ = shares[i];
    return (size_t)(at - out);
}

static void put_repeats(GByteArray *out, size_t repeats)
{
    if (!repeats)
        return;
    report_put(out, REPEAT);
    report_put(out, repeats);
}

static void pack_row(GByteArray *out, const struct bins *bins, int row, int threads, size_t join)
{
    double room = (double)(join << bins->shift) * MAX(threads, 1);
    struct row_strips strips = {0};
    for (unsigned hue = 0; hue < HUES; hue++) {
        const struct strip *strip = bins_strip(bins, row, hue);
        if (strip) {
            strips.hues[strips.count] = hue;
            strips.times[strips.count++] = strip->times;
        }
    }
    uint8_t before[VARINT_MAX + HUES] = {0};
    size_t repeats = 0;
    for (size_t at = 0; at < bins->count; at += join) {
        uint8_t bin[sizeof before];
        size_t length = pack_bin(bin, &strips, at, MIN(at + join, bins->count), room);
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

/* Returns NULL if the bins are empty. This and sieve_json() take what they use from `*left`. */
static json_t *bins_json(const struct timeline *timeline, const struct bins *bins, size_t budget,
                         size_t *left)
{
    for (size_t join = 1; bins->strips.records->len;) {
        g_autoptr(GByteArray) out = g_byte_array_new();
        for (int row = 0; row < bins->rows; row++)
            pack_row(out, bins, row, threads_of(timeline, row), join);
        size_t size = report_packed_size(out) + OTHER_KEYS;
        if (size <= budget || join >= bins->count) {
            *left -= MIN(size, *left);
            return json_pack("{s:I, s:I, s:o}", "count",
                             (json_int_t)((bins->count + join - 1) / join), "width",
                             (json_int_t)join << bins->shift, "packed", report_packed(out));
        }
        join = MAX(join + (join + 3) / 4, join * size / MAX(budget, 1));
    }
    return NULL;
}

/* Spans that have the same words share them, by their number in `names`. */
struct packer {
    const struct timeline *timeline;
    struct keyed known;
    json_t *names;
};

struct numbered {
    struct entry entry;
    size_t number; /* from 1 */
};

static size_t add_place(struct packer *packer, struct call_place at)
{
    const struct run *run = packer->timeline->run;
    const struct site *site = site_numbered(run, at.site);
    const struct location *location = place_location(run, site);
    at.site = site_number(place_site(run, site));
    struct numbered *same =
        keyed_get(&packer->known, ~table_key((uint64_t)at.function << 32 | at.site, at.window));
    if (!same->number) {
        const char *window =
            at.window == NO_WINDOW ? "" : window_label(run, run->windows->pdata[at.window]);
        json_array_append_new(packer->names,
                              json_pack("[i, o, o, o, o]", packer->timeline->hues[at.function],
                                        report_name(function_numbered(run, at.function)->info.name),
                                        report_name(location->label),
                                        report_name(location->function ? location->owner : ""),
                                        report_name(window)));
        same->number = json_array_size(packer->names);
    }
    return same->number;
}

static inline uint8_t *put_place(struct packer *packer, uint8_t *at, struct call_place place)
{
    struct numbered *known = keyed_get(
        &packer->known, table_key((uint64_t)place.function << 32 | place.site, place.window));
    if (!known->number)
        known->number = add_place(packer, place);
    return varint_put(at, known->number - 1);
}

/* Each of these writes what a record has beyond its span. */
typedef uint8_t *put_record(struct packer *packer, uint8_t *at, const void *record);

static uint8_t *put_call(struct packer *packer, uint8_t *at, const void *record)
{
    const struct kept_call *call = record;
    at = varint_put(put_place(packer, at, call->place), call->amount);
    if (call->span.flags & CALL_IS_POLL_RUN)
        return varint_put(at, call->polled);
    if (call->span.flags & CALL_HAS_PEERS)
        return varint_put(varint_put(at, MAX(call->peer, -1) + 1), MAX(call->source, -1) + 1);
    return at;
}

static uint8_t *put_wait(struct packer *packer, uint8_t *at, const void *record)
{
    const struct kept_wait *wait = record;
    const struct point *cause = &wait->cause;
    at = put_place(packer, at, (struct call_place){wait->function, wait->site, NO_WINDOW});
    at = put_place(packer, at, (struct call_place){cause->function, cause->site, NO_WINDOW});
    at = varint_put(at, wait->span.length - wait->time);
    at = varint_put(varint_put(at, zigzag(cause->rank - wait->span.rank)), cause->thread);
    return varint_put(at, zigzag((int64_t)(cause->time - wait->span.begin - wait->span.length)));
}

static uint8_t *put_arrow(struct packer *packer G_GNUC_UNUSED, uint8_t *at, const void *record)
{
    const struct kept_arrow *arrow = record;
    return varint_put(varint_put(at, zigzag(arrow->peer - arrow->span.rank)), arrow->peer_thread);
}

static uint8_t *put_region(struct packer *packer, uint8_t *at, const void *record)
{
    uint32_t number = (uint32_t)((const struct kept_region *)record)->number;
    struct numbered *known = keyed_get(&packer->known, number);
    if (!known->number) {
        json_array_append_new(packer->names,
                              report_name(region_name(packer->timeline->run, number)));
        known->number = json_array_size(packer->names);
    }
    return varint_put(at, known->number - 1);
}

/* Writes for each rank its number and how many records follow. `put` may be NULL. */
static void pack_sieve(GByteArray *out, struct packer *packer, const struct sieve *sieve,
                       put_record *put)
{
    g_autofree const struct span **spans = sieve_by_rank(sieve, packer->timeline->run->rank_count);
    uint8_t buffer[64 * LONGEST_RECORD];
    uint8_t *at = buffer;
    for (guint i = 0, end = 0; i < sieve->spans->len;) {
        while (end < sieve->spans->len && spans[end]->rank == spans[i]->rank)
            end++;
        at = varint_put(varint_put(at, spans[i]->rank), end - i);
        for (nanos now = packer->timeline->bins.origin; i < end; i++) {
            const struct span *span = spans[i];
            at = varint_put(at, (uint64_t)span->thread << FLAG_BITS | span->flags);
            at = varint_put(varint_put(at, zigzag((int64_t)(span->begin - now))), span->length);
            at = put ? put(packer, at, span) : at;
            now = span->begin + span->length;
            if (at > buffer + sizeof buffer - (size_t)2 * LONGEST_RECORD) {
                g_byte_array_append(out, buffer, (guint)(at - buffer));
                at = buffer;
            }
        }
    }
    g_byte_array_append(out, buffer, (guint)(at - buffer));
}

static json_t *sieve_json(const struct timeline *timeline, struct sieve *sieve, put_record *put,
                          size_t budget, size_t *left)
{
    for (size_t most = sieve->most;;) {
        sieve_thin(sieve, most);
        g_autoptr(GByteArray) out = g_byte_array_new();
        json_auto_t *names = json_array();
        struct packer packer = {timeline, keyed_new(sizeof(struct numbered)), names};
        pack_sieve(out, &packer, sieve, put);
        keyed_free(&packer.known);
        size_t size = report_packed_size(out) + report_json_size(names) + OTHER_KEYS;
        if (size <= budget || !sieve->spans->len) {
            *left -= MIN(size, *left);
            return json_pack("{s:I, s:O, s:o}", "least", (json_int_t)sieve->least, "names", names,
                             "packed", report_packed(out));
        }
        most = sieve->spans->len * budget / size;
    }
}

/* Writes for each row when it began and ended, its gravest state, and whether calls are left out.
 */
static json_t *rows_json(const struct timeline *timeline)
{
    const struct run *run = timeline->run;
    const struct bins *bins = &timeline->bins;
    g_autoptr(GByteArray) out = g_byte_array_new();
    for (int row = 0; row < bins->rows; row++) {
        nanos begin = run->end;
        nanos end = 0;
        enum rank_state state = RANK_MISSING;
        bool partial = false;
        for (int number = row * bins->ranks_per_row; number < row_end(timeline, row); number++) {
            const struct rank *rank = &run->ranks[number];
            partial |= rank_is_lossy(rank);
            if (rank->state == RANK_MISSING)
                continue;
            begin = MIN(begin, MAX(rank->begin, rank->kept_from));
            end = MAX(end, rank->end);
            if (rank->state != RANK_FINISHED || state == RANK_MISSING)
                state = rank->state;
        }
        report_put(out, MIN(excess(begin, bins->origin), bins->span));
        report_put(out, MIN(excess(end, bins->origin), bins->span));
        report_put(out, state << 1 | partial);
    }
    return report_packed(out);
}

/* Writes how many ranks in a row have the same number of threads, and that number. */
static json_t *threads_json(const struct run *run)
{
    g_autoptr(GByteArray) out = g_byte_array_new();
    for (int first = 0, end = 0; first < run->rank_count; first = end) {
        int threads = run->ranks[first].thread_count;
        while (end < run->rank_count && run->ranks[end].thread_count == threads)
            end++;
        report_put(out, end - first);
        report_put(out, threads);
    }
    return report_packed(out);
}

static void add_layer(json_t *layers, const char *key, const struct timeline *timeline,
                      struct sieve *sieve, put_record *put, size_t *left)
{
    json_object_set_new(layers, key,
                        sieve_json(timeline, sieve, put, *left / LAYER_FRACTION, left));
}

static void add_waits(json_t *layers, struct timeline *timeline, const struct profile *profile,
                      size_t *left)
{
    struct longest *longest = profile->diagnosis->longest;
    add_layer(layers, "waits", timeline, &longest->waits, put_wait, left);
    struct sieve examples = {state_array(&timeline->state, sizeof(struct kept_wait)),
                             .most = MOST_EXAMPLES};
    longest_examples(longest, timeline->run, profile->diagnosis->findings, &examples);
    add_layer(layers, "examples", timeline, &examples, put_wait, left);
    json_object_set_new(layers, "wait_bins",
                        bins_json(timeline, &longest->bins, *left / LAYER_FRACTION, left));
    add_layer(layers, "messages", timeline, &longest->messages, put_arrow, left);

    const GArray *segments = profile->causes->segments;
    struct sieve path = {state_array(&timeline->state, sizeof(struct span)),
                         .most = segments->len + 4};
    FOR_EACH (const struct path_segment, segment, segments) {
        struct span span = {segment->begin, segment->end - segment->begin, segment->rank,
                            .thread = (uint16_t)segment->thread};
        if (bins_touch(&timeline->bins, segment->begin, segment->end))
            sieve_add(&path, &span, span.length);
    }
    add_layer(layers, "path", timeline, &path, NULL, left);
}

json_t *timeline_json(struct timeline *timeline, const struct profile *profile, size_t budget)
{
    const struct bins *bins = &timeline->bins;
    json_t *layers = json_pack("{s:I, s:I, s:i, s:o, s:o}", "origin", (json_int_t)bins->origin,
                               "span", (json_int_t)bins->span, "ranks_per_row", bins->ranks_per_row,
                               "rows", rows_json(timeline), "threads", threads_json(timeline->run));
    size_t left = excess(budget, report_json_size(layers));
    add_waits(layers, timeline, profile, &left);
    add_layer(layers, "regions", timeline, &timeline->regions, put_region, &left);
    add_layer(layers, "transfers", timeline, &timeline->transfers, put_arrow, &left);

    /* Bins need room as soon as any call goes into them. */
    sieve_thin(&timeline->calls, timeline->calls.most);
    size_t whole = left;
    json_t *calls = timeline->calls.least
                        ? NULL
                        : sieve_json(timeline, &timeline->calls, put_call, left, &left);
    if (timeline->calls.least) {
        json_decref(calls);
        left = whole;
        size_t for_bins = MIN(left / 2, (size_t)bins->rows * bins->count * USUAL_BIN);
        calls = sieve_json(timeline, &timeline->calls, put_call, left - for_bins, &left);
        json_object_set_new(layers, "bins", bins_json(timeline, bins, left, &left));
    }
    json_object_set_new(layers, "calls", calls);
    return layers;
}
