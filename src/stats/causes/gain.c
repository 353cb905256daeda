/* In the replay, each time that a slow rank runs a cause's piece takes only as long as the other
 * ranks took when they last ran it. That follows work which varies over time, and a cause which
 * moves between ranks. A rank that runs the piece more often than the others has each time cut
 * further. */
#include "stats/causes/gain.h"

#include "run/rank_list.h"
#include "stats/causes/rerun.h"

enum {
    NOISE_FRACTION = 20,  /* of a rank's time in a piece; a smaller excess does not make it slow */
    IN_TURN_FRACTION = 4, /* of the delay that waiters saw, below which ranks are equally slow */
    MORE_OFTEN_PERCENT = 80, /* the others' count, below which the count is the difference */
    MAGNITUDES = 64,
};

/* One rank's visits to a piece, or to its counterpart. */
struct visits {
    double in_piece, time, count;
    double latest; /* how long the last one took, in the replay */
    bool is_slow, is_peer;
};

struct fix {
    struct cause *cause;
    enum part part;
    double delay, direct, under_lock; /* as in struct charge, of all its pieces */
    struct visits *ranks;
    double peers, peers_latest, peers_count; /* the number of peers, and sums over them */
    double kept_share;                       /* of what is cut, if all ranks share it */
    struct {
        double time, count;
    } cuts[MAGNITUDES]; /* by the bits in their nanoseconds */
};

/* A stretch has a bit for each fix whose piece it is, and above those for each that it is like. */
struct plan {
    const struct wait_log *log;
    struct fix fixes[MOST_REPLAYED];
    size_t count;
    uint8_t *changes;
};
_Static_assert(2 * MOST_REPLAYED <= 8, "the bits of a stretch fit a byte");

static void mark_stretches(struct plan *plan, const struct pieces *pieces, const uint8_t *cause_of,
                           const struct charge *charges, size_t number)
{
    struct fix *fix = &plan->fixes[number];
    guint count = plan->log->stretches->len;
    bool in_region = false; /* If the focus's region has the piece, only its visits there count. */
    g_autofree bool *is_like = g_new0(bool, pieces->codes->len);
    for (uint32_t piece = 0; piece < pieces->codes->len; piece++) {
        if (cause_of[piece] == number + 1) {
            is_like[charges[piece].counterpart] |= charges[piece].largest > 0;
            fix->delay += charges[piece].delay;
            fix->direct += charges[piece].direct;
            fix->under_lock += charges[piece].under_lock;
        }
    }
    for (uint32_t stretch = 0; stretch < count; stretch++) {
        if (cause_of[pieces->piece_of[part_number(stretch, fix->part)]] == number + 1) {
            plan->changes[stretch] |= 1 << number;
            in_region |= log_stretch(plan->log, stretch)->in_region;
            is_like[pieces->piece_of[part_number(stretch, fix->part)]] = true;
        }
    }
    for (uint32_t stretch = 0; stretch < count; stretch++)
        if (is_like[pieces->piece_of[part_number(stretch, fix->part)]] &&
            (!in_region || log_stretch(plan->log, stretch)->in_region))
            plan->changes[stretch] |= 1 << (MOST_REPLAYED + number);
}

/* How long the step visits the fix's piece or its like; 0 if it does not, or not within the focus's
 * span of time. Ranks can be compared only where all of them have kept their events. */
static inline double visit_of(const struct plan *plan, size_t number, const struct log_step *step)
{
    const struct focus *focus = &plan->log->focus;
    bool is_visit = plan->changes[step->stretch] & 1 << (MOST_REPLAYED + number) &&
                    step->end > MAX(focus->from, focus->run->all_kept_from) &&
                    step->begin < focus->to;
    return is_visit ? (double)log_part_time(step, plan->fixes[number].part) : 0;
}

static void count_visits(struct plan *plan, uint32_t track)
{
    struct log_cursor cursor = log_cursor_at_begin(plan->log, track);
    for (struct log_step step; log_next(plan->log, &cursor, &step);) {
        for (size_t i = 0; plan->changes[step.stretch] && i < plan->count; i++) {
            struct visits *visits = &plan->fixes[i].ranks[plan->log->tracks[track].rank];
            double time = visit_of(plan, i, &step);
            visits->in_piece += plan->changes[step.stretch] & 1 << i ? time : 0;
            visits->time += time;
            visits->count += time > 0;
        }
    }
}

/* A rank is slow too if its time in the piece is nearer to the slowest's than to the quickest's.
 * The others are its peers; where all are slow, each is compared with the rest. */
static void choose_ranks(const struct run *run, struct fix *fix)
{
    struct cause *cause = fix->cause;
    const struct visits *end = fix->ranks + run->rank_count;
    double most = fix->ranks[cause->rank].in_piece;
    double least = most;
    int present = 0;
    for (int rank = 0; rank < run->rank_count; rank++) {
        present += run->ranks[rank].state != RANK_MISSING;
        least = fix->ranks[rank].count > 0 ? MIN(least, fix->ranks[rank].in_piece) : least;
    }
    for (int rank = 0; most - least > most / NOISE_FRACTION && rank < run->rank_count; rank++)
        if (fix->ranks[rank].in_piece > (most + least) / 2)
            g_array_append_val(cause->ranks, rank);
    rank_list_settle(cause->ranks);
    FOR_EACH (const int, rank, cause->ranks)
        fix->ranks[*rank].is_slow = true;
    bool all_are_slow = (int)cause->ranks->len == present;
    cause->can_share =
        !all_are_slow && fix->part == PART_OUTSIDE && cause->code.kind == CODE_STRETCH;
    fix->kept_share = cause->can_share ? (double)cause->ranks->len / present : 0;
    for (struct visits *visits = fix->ranks; visits < end; visits++) {
        visits->is_peer = visits->count > 0 && (all_are_slow || !visits->is_slow) &&
                          fix->part != PART_FLUSH && cause->code.kind != CODE_WRITE_OUT;
        if (!visits->is_peer)
            continue;
        fix->peers++;
        fix->peers_latest += visits->latest = visits->time / visits->count;
        fix->peers_count += visits->count;
    }
}

/* How often the peers visit the piece for each of this rank's visits, up to 1. */
static double frequency_of(const struct fix *fix, const struct visits *own)
{
    return fix->peers > 0 ? MIN(fix->peers_count / fix->peers / own->count, 1) : 0;
}

static double cut_of(const struct fix *fix, const struct visits *own, double time)
{
    double others = fix->peers - own->is_peer;
    if (others <= 0)
        return time;
    double usual = (fix->peers_latest - (own->is_peer ? own->latest : 0)) / others;
    return time - CLAMP(usual, 0, time) * frequency_of(fix, own);
}

/* Each fix has two what-ifs, as in struct cause. Two more have all fixes together, and the
 * last has no waits for locks. */
static void shorten(void *context, uint32_t track, const struct log_step *step, bool in_call,
                    int64_t *leads)
{
    struct plan *plan = context;
    for (size_t i = 0; i < plan->count; i++) {
        struct fix *fix = &plan->fixes[i];
        double time = in_call == (fix->part != PART_OUTSIDE) ? visit_of(plan, i, step) : 0;
        if (time <= 0)
            continue;
        struct visits *own = &fix->ranks[plan->log->tracks[track].rank];
        if (own->is_slow && plan->changes[step->stretch] & 1 << i) {
            double cut = cut_of(fix, own, time);
            unsigned magnitude = g_bit_storage((gulong)cut) - 1;
            fix->cuts[magnitude].time += cut;
            fix->cuts[magnitude].count++;
            int64_t shared = (int64_t)(cut * (1 - fix->kept_share));
            leads[2 * i] += (int64_t)cut;
            leads[2 * i + 1] += shared;
            leads[2 * plan->count] += (int64_t)cut;
            leads[2 * plan->count + 1] += shared;
        }
        if (own->is_peer) {
            fix->peers_latest += time - own->latest;
            own->latest = time;
        }
    }
}

/* The usual cut is the mean of those near the size that most time was cut in. So neither the visits
 * that were not slow nor a few long ones move it. */
static void describe(const struct fix *fix)
{
    struct cause *cause = fix->cause;
    double all = 0;
    double time = 0;
    double count = 1;
    for (size_t i = 0; i + 1 < MAGNITUDES; i++) {
        all += fix->cuts[i].time;
        if (fix->cuts[i].time + fix->cuts[i + 1].time > time) {
            time = fix->cuts[i].time + fix->cuts[i + 1].time;
            count = fix->cuts[i].count + fix->cuts[i + 1].count;
        }
    }
    const struct visits *slowest = &fix->ranks[cause->rank];
    if (slowest->count <= 0)
        return;
    double delay = fix->direct > 0 ? fix->delay / fix->direct : 0;
    if (fix->peers <= slowest->is_peer)
        cause->difference = DIFFERENCE_ALONE;
    else if (slowest->is_peer && fix->under_lock > fix->direct / 2)
        cause->difference = DIFFERENCE_LOCKED;
    else if (100 * frequency_of(fix, slowest) < MORE_OFTEN_PERCENT)
        cause->difference = DIFFERENCE_MORE;
    else if (slowest->is_peer && time / count < delay / IN_TURN_FRACTION)
        cause->difference = DIFFERENCE_IN_TURN;
    else
        cause->difference = DIFFERENCE_LONGER;
    bool each_time = cause->difference == DIFFERENCE_LONGER;
    cause->moves = slowest->is_peer || (each_time && count < cause->ranks->len);
    cause->longer = (nanos)(each_time ? time / count : all / cause->ranks->len);
    cause->count = (uint64_t)(each_time ? MAX(count / cause->ranks->len + 0.5, 1) : slowest->count);
}

void gain_find(const struct wait_log *log, const struct pieces *pieces, const uint8_t *cause_of,
               const struct charge *charges, struct causes *causes)
{
    size_t count = MIN(causes->list->len, MOST_REPLAYED);
    const struct run *run = log->focus.run;
    struct plan plan = {log, .count = count, .changes = g_new0(uint8_t, log->stretches->len)};
    for (size_t i = 0; i < count; i++) {
        struct cause *cause = &g_array_index(causes->list, struct cause, i);
        enum part part = cause->code.kind == CODE_CALL    ? PART_INSIDE
                         : cause->code.kind == CODE_FLUSH ? PART_FLUSH
                                                          : PART_OUTSIDE;
        plan.fixes[i] = (struct fix){cause, part, .ranks = g_new0(struct visits, run->rank_count)};
        mark_stretches(&plan, pieces, cause_of, charges, i);
    }
    for (uint32_t track = 0; track < log->track_count; track++)
        count_visits(&plan, track);
    for (size_t i = 0; i < count; i++)
        choose_ranks(run, &plan.fixes[i]);

    nanos gains[2 * (MOST_REPLAYED + 1) + 1];
    rerun_what_ifs(log, &(struct what_ifs){2 * (count + 1) + 1, plan.changes, shorten, &plan},
                   gains);
    for (size_t i = 0; i < count; i++) {
        describe(&plan.fixes[i]);
        struct cause *cause = plan.fixes[i].cause;
        bool is_locked = cause->difference == DIFFERENCE_LOCKED;
        cause->gain = gains[is_locked ? 2 * (count + 1) : 2 * i];
        cause->shared_gain = is_locked ? cause->gain : gains[2 * i + 1];
        g_free(plan.fixes[i].ranks);
    }
    causes->gain = gains[2 * count];
    causes->shared_gain = gains[2 * count + 1];
    g_free(plan.changes);
}
