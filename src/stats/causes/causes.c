#include "stats/causes/causes.h"

#include "run/places.h"
#include "run/rank_list.h"
#include "stats/causes/diffuse.h"
#include "stats/causes/gain.h"
#include "stats/causes/logger.h"
#include "stats/causes/path.h"
#include "stats/causes/rerun.h"

enum {
    /* A cause is listed from this share of the ranks' time, and above what the scheduler alone does
     * to a rank. */
    RUN_FRACTION = 100,
    LEAST_CAUSE_NS = 10 * 1000 * 1000,
    DIFFUSE_LEASTS = 3, /* small causes together must have so many times that */
    RANK_FRACTION = 10, /* of what its slowest rank caused: another rank belongs to it from there */
};

#define PLAIN_BEGIN offsetof(struct causes, small)
#define PLAIN_SIZE (offsetof(struct causes, list) - PLAIN_BEGIN)

static void save(void *data, GByteArray *out)
{
    const struct causes *causes = data;
    bytes_put(out, (const char *)causes + PLAIN_BEGIN, PLAIN_SIZE);
    bytes_put_array(out, causes->list);
    FOR_EACH (const struct cause, cause, causes->list)
        bytes_put_array(out, cause->ranks);
    bytes_put_array(out, causes->pieces);
    bytes_put_array(out, causes->by_rank);
    bytes_put_array(out, causes->segments);
    bytes_put_array(out, causes->diffuse_ranks);
}

static void load(void *data, struct byte_reader *in)
{
    struct causes *causes = data;
    bytes_get(in, (char *)causes + PLAIN_BEGIN, PLAIN_SIZE);
    bytes_get_array(in, causes->list);
    FOR_EACH (struct cause, cause, causes->list) {
        cause->ranks = state_array(&causes->state, sizeof(int));
        bytes_get_array(in, cause->ranks);
    }
    bytes_get_array(in, causes->pieces);
    bytes_get_array(in, causes->by_rank);
    bytes_get_array(in, causes->segments);
    bytes_get_array(in, causes->diffuse_ranks);
}

struct causes *causes_new(void)
{
    struct causes *causes = g_new0(struct causes, 1);
    causes->state = state_new();
    causes->list = state_array(&causes->state, sizeof(struct cause));
    causes->pieces = state_array(&causes->state, sizeof(struct path_piece));
    causes->by_rank = state_array(&causes->state, sizeof(nanos));
    causes->segments = state_array(&causes->state, sizeof(struct path_segment));
    causes->diffuse_ranks = state_array(&causes->state, sizeof(int));
    state_add_part(&causes->state, causes, save, load);
    return causes;
}

struct analysis {
    const struct wait_log *log;
    struct pieces pieces;
    struct causes *causes;
    uint8_t *cause_of;    /* by piece: 1 + the place of its cause in the list, or 0 */
    struct keyed on_path; /* struct share */
};

/* The ranks' time in the focus, with their waiting. */
static nanos time_of_ranks(const struct analysis *analysis)
{
    nanos time = analysis->log->waiting;
    for (uint32_t piece = 0; piece < analysis->pieces.codes->len; piece++)
        if (piece_code(&analysis->pieces, piece)->kind != CODE_PAUSE)
            time += analysis->pieces.times[piece];
    return time;
}

/* A piece that caused waiting, on its way to the list. */
struct candidate {
    struct cause cause;
    const struct charge *charge;
    const struct share *largest; /* NULL if no share of it was charged to a rank */
    struct candidate *joined;    /* the one that it is counted in, or itself */
    uint8_t place;               /* in the list, from 1 */
};

static bool has_rank(struct blame *blame, const struct candidate *candidate, int rank)
{
    const struct share *share =
        keyed_find(&blame->shares, share_key(candidate->largest->piece, rank));
    return share && share->time >= candidate->largest->time / RANK_FRACTION;
}

/* Stretches that reach one call from different ones are the same cause if the same rank is about as
 * late in them. The first round of a loop is such a stretch. `one` is the larger. */
static bool is_same_cause(const struct run *run, struct blame *blame, const struct candidate *one,
                          const struct candidate *other)
{
    const struct code *a = &one->cause.code;
    const struct code *b = &other->cause.code;
    double delays[] = {one->charge->delay * other->charge->direct,
                       other->charge->delay * one->charge->direct};
    return a->kind == CODE_STRETCH && b->kind == CODE_STRETCH && a->region == b->region &&
           one->largest && other->largest && has_rank(blame, one, other->largest->rank) &&
           delays[0] < 2 * delays[1] && delays[1] < 2 * delays[0] &&
           place_site(run, site_numbered(run, a->before.site)) ==
               place_site(run, site_numbered(run, b->before.site));
}

/* Fills `all`, by piece. Returns those that were not joined to a larger one, the costliest first.
 * What was charged to a pause is not followed. */
static GPtrArray *rank_candidates(const struct analysis *analysis, struct blame *blame,
                                  struct candidate *all)
{
    nanos *left = &analysis->causes->not_followed;
    g_autoptr(GPtrArray) charged = g_ptr_array_new();
    for (uint32_t piece = 0; piece < analysis->pieces.codes->len; piece++) {
        const struct charge *charge = &blame->charges[piece];
        const struct code *code = piece_code(&analysis->pieces, piece);
        nanos time = code->kind == CODE_PAUSE ? 0 : MIN((nanos)(charge->time + 0.5), *left);
        struct cause cause = {time, MIN((nanos)(charge->direct + 0.5), time), .code = *code};
        cause.caller_is_estimate =
            place_is_estimate(analysis->pieces.guessed[piece], analysis->pieces.times[piece]);
        all[piece] = (struct candidate){cause, charge, .joined = &all[piece]};
        *left -= time;
        if (time)
            g_ptr_array_add(charged, &all[piece]);
    }
    FOR_EACH_ITEM (const struct share, share, blame->shares.records)
        if (!all[share->piece].largest || share->time > all[share->piece].largest->time)
            all[share->piece].largest = share;
    list_sort_falling(charged, 0);
    GPtrArray *ranked = g_ptr_array_new();
    FOR_EACH_ITEM (struct candidate, candidate, charged) {
        guint same = 0;
        guint end = MIN(ranked->len, MOST_CAUSES);
        while (same < end &&
               !is_same_cause(analysis->log->focus.run, blame, ranked->pdata[same], candidate))
            same++;
        if (same == end) {
            g_ptr_array_add(ranked, candidate);
            continue;
        }
        candidate->joined = ranked->pdata[same];
        candidate->joined->cause.time += candidate->cause.time;
        candidate->joined->cause.direct += candidate->cause.direct;
    }
    return list_sort_falling(ranked, 0);
}

static void list_causes(struct analysis *analysis, struct blame *blame)
{
    struct causes *causes = analysis->causes;
    g_autofree struct candidate *all = g_new(struct candidate, analysis->pieces.codes->len);
    g_autoptr(GPtrArray) ranked = rank_candidates(analysis, blame, all);
    nanos least = MAX(time_of_ranks(analysis) / RUN_FRACTION, LEAST_CAUSE_NS);
    FOR_EACH_ITEM (struct candidate, candidate, ranked) {
        if (candidate->cause.time < least || !candidate->largest ||
            causes->list->len == MOST_CAUSES) {
            causes->small += candidate->cause.time;
            continue;
        }
        candidate->cause.rank = candidate->largest->rank;
        candidate->cause.ranks = state_array(&causes->state, sizeof(int));
        candidate->place = (uint8_t)g_array_append_val(causes->list, candidate->cause)->len;
    }
    for (uint32_t piece = 0; piece < analysis->pieces.codes->len; piece++)
        analysis->cause_of[piece] = all[piece].joined->place;
    FOR_EACH_ITEM (const struct share, share, blame->shares.records) {
        const struct candidate *owner = all[share->piece].joined;
        if (owner->place && share->time >= owner->largest->time / RANK_FRACTION)
            g_array_append_val(owner->cause.ranks, share->rank);
    }
    FOR_EACH (struct cause, cause, causes->list)
        rank_list_settle(cause->ranks);
    diffuse_find(analysis->log->focus.run, &analysis->pieces, blame, DIFFUSE_LEASTS * least,
                 causes);
}

/* The two halves share nothing that they change, so two cores can take one each. */
static void analyse(struct exchange *exchange, void *context)
{
    struct analysis *analysis = context;
    const struct wait_log *log = analysis->log;
    struct causes *causes = analysis->causes;
    if (exchange->worker == 0) {
        struct blame blame = blame_find(log, &analysis->pieces);
        list_causes(analysis, &blame);
        if (causes->list->len)
            gain_find(log, &analysis->pieces, analysis->cause_of, blame.charges, causes);
        blame_free(&blame);
    }
    if (exchange->worker == exchange->workers - 1) {
        causes->ideal_time = rerun_on_ideal_network(log);
        path_find(log, &analysis->pieces, &analysis->on_path, causes->segments);
    }
}

static void sum_path(struct analysis *analysis)
{
    const struct wait_log *log = analysis->log;
    struct causes *causes = analysis->causes;
    nanos ranks = 0;
    for (const struct track *track = log->tracks; track < log->tracks + log->track_count; track++) {
        ranks += track->is_main;
        causes->job_time = MAX(causes->job_time, track->is_main ? track->end - track->begin : 0);
    }
    g_autofree nanos *by_piece = g_new0(nanos, analysis->pieces.codes->len);
    g_autofree nanos *by_rank = g_new0(nanos, log->focus.run->rank_count);
    FOR_EACH_ITEM (const struct share, share, analysis->on_path.records) {
        if (piece_code(&analysis->pieces, share->piece)->kind == CODE_PAUSE)
            continue;
        by_piece[share->piece] += (nanos)share->time;
        by_rank[share->rank] += (nanos)share->time;
        guint place = analysis->cause_of[share->piece];
        struct cause *cause = place ? &g_array_index(causes->list, struct cause, place - 1) : NULL;
        if (cause && rank_list_has(cause->ranks, share->rank))
            cause->critical += (nanos)share->time;
    }
    g_array_append_vals(causes->by_rank, by_rank, (guint)log->focus.run->rank_count);
    for (uint32_t piece = 0; piece < analysis->pieces.codes->len; piece++) {
        struct path_piece sum = {by_piece[piece], analysis->pieces.times[piece] / MAX(ranks, 1),
                                 *piece_code(&analysis->pieces, piece)};
        if ((sum.time || sum.mean) && sum.code.kind != CODE_PAUSE)
            g_array_append_val(causes->pieces, sum);
        causes->path_time += sum.time;
        causes->imbalance += sum.time - MIN(sum.mean, sum.time);
    }
}

struct causes *causes_find(struct wait_log *log, void *logger, struct exchange *processes)
{
    bool can_read = log_finish(log, processes);
    struct causes *causes = logger ? causes_new() : NULL;
    if (logger) {
        logger_finish(logger);
        causes->not_followed = log->waiting;
        causes->doubts = log->doubts;
    }
    if (logger && can_read) {
        struct analysis analysis = {log, pieces_new(log), causes,
                                    .on_path = keyed_new(sizeof(struct share))};
        analysis.cause_of = g_new(uint8_t, analysis.pieces.codes->len);
        threads_run(MIN(cores_at_hand(), 2), analyse, &analysis);
        sum_path(&analysis);
        g_free(analysis.cause_of);
        keyed_free(&analysis.on_path);
        pieces_free(&analysis.pieces);
    }
    g_clear_pointer(&logger, state_free);
    log_free(log);
    return causes;
}
