#include "tracer/batch.h"

#include <sys/param.h>

#include "tracer/cache.h"
#include "tracer/call.h"

enum {
    WARM_UP = 4, /* timed polls before a batch: so many for each site of the loop, and once more */
    SHORTEST = 4,
    LONGEST = 256,
    PACE_BITS = 8,
    MEMORY = 64,          /* successful polls over which a slow one is forgotten */
    EXACT_PER_ERROR = 64, /* ticks of exact timing for each by which a guess may be wrong */
};

/* These times count in the gap that ends a loop, which is 500 ns. */
enum {
    BATCH_TIME = 8,     /* a batch is at most about so long, and a poll as long is slow */
    FIRST_EXACT = 2000, /* shows what a thread's polling is like before any guess is made */
    TRIAL = 8000,       /* of timed polling, which shows whether a loop works at all */
    LITTLE = TRIAL / EXACT_PER_ERROR, /* work that a trial may find, and the most that is trusted */
    CREDIT = 40000,          /* the most time without guesses that later ones can draw on */
    LONGEST_EXACT = 2000000, /* to which guesses can add up */
};

static uint64_t ticks_in(const struct recorder *recorder, uint64_t gaps)
{
    return gaps * recorder->spin.limit;
}

/* Keeps polls timed until `error` is a small share of the time. */
static void make_up_for(struct recorder *recorder, uint64_t now, uint64_t error)
{
    uint64_t from = MAX(recorder->batch.exact_until, now - MIN(now, ticks_in(recorder, CREDIT)));
    recorder->batch.exact_until =
        MIN(from + EXACT_PER_ERROR * error, now + ticks_in(recorder, LONGEST_EXACT));
    /* The delay that begins a trial counts against the loop, since the next may be far off. */
    if (recorder->batch.exact_until > now) {
        recorder->batch.trial.left = ticks_in(recorder, TRIAL);
        recorder->batch.trial.work = 2 * error;
    }
}

/* Adds a timed poll, and the work before it, to the trial that is under way. Trust is a small share
 * of the time without work, so little is lost if the loop begins to work while it lasts. */
static void add_to_trial(const struct call *call, uint64_t work)
{
    struct loop_trial *trial = &call->recorder->batch.trial;
    uint64_t little = ticks_in(call->recorder, LITTLE);
    trial->work += work;
    trial->left -= MIN(trial->left, work + MIN(call_duration(call), little));
    if (trial->left)
        return;
    uint64_t without_work = MIN(call->end - trial->worked, ticks_in(call->recorder, LONGEST_EXACT));
    trial->trust = trial->work < little ? without_work / EXACT_PER_ERROR : 0;
    /* Interrupts alone can fail a trial narrowly, which must not undo all earlier ones. */
    trial->worked = call->end - without_work * little / MAX(trial->work, little);
}

/* Whether the excess can be taken for polling without a guess. That uses up as much trust. */
static bool is_trusted(struct recorder *recorder, uint64_t excess)
{
    if (excess > MIN(recorder->batch.trial.trust, ticks_in(recorder, LITTLE)))
        return false;
    recorder->batch.trial.trust -= excess;
    return true;
}

/* An interrupt only ever adds time, so an estimate falls quickly and rises slowly. */
static uint64_t estimate(uint64_t usual, uint64_t latest)
{
    return latest < usual ? MIN((usual + latest) / 2, 2 * latest)
                          : usual + (MIN(latest - usual, usual) + 7) / 8;
}

static void open_batch(struct recorder *recorder, uint64_t now)
{
    struct poll_batch *batch = &recorder->batch;
    for (unsigned i = 0; i < recorder->poll_run_count; i++) {
        batch->runs[i].failed = recorder->live->header.polls.runs[i].steps / 2;
        /* A site that the loop seldom passes may have been timed only while it was cold. */
        batch->runs[i].cost = MIN(batch->runs[i].cost, ticks_in(recorder, BATCH_TIME) / SHORTEST);
    }
    batch->jiffy = jiffy_now();
    batch->is_open = true;
    /* With a fixed length, the timed polls could all fall on one site of the loop. */
    batch->left = batch->length - (cache_mix(now) >> 32 & (batch->length / SHORTEST - 1));
}

static __attribute__((noinline)) void follow_loop(const struct call *call, struct batch_run *run)
{
    struct recorder *recorder = call->recorder;
    struct poll_batch *batch = &recorder->batch;
    uint64_t duration = call_duration(call);
    uint64_t gap = call->begin - MIN(call->begin, batch->loop_end);
    batch->loop_end = call->end;
    if (batch->trial.left && run->cost)
        add_to_trial(call, gap);
    if (gap || !run->cost || unlikely(duration >= ticks_in(recorder, BATCH_TIME))) {
        run->cost = run->cost ? run->cost : duration + 1;
        batch->warm_up = 0;
    } else if (batch->warm_up < WARM_UP * (recorder->poll_run_count + 1)) {
        run->cost = run->is_in_loop ? estimate(run->cost, duration + 1) : duration + 1;
        run->is_in_loop = true;
        batch->warm_up++;
        batch->length = SHORTEST;
        batch->pace = 1 << PACE_BITS;
        if (unlikely(!batch->exact_until)) {
            batch->exact_until = call->end + ticks_in(recorder, FIRST_EXACT);
            batch->trial.worked = call->end;
        }
    } else if (call->end < batch->exact_until || batch->trial.left ||
               SHORTEST * run->cost > ticks_in(recorder, BATCH_TIME)) {
        batch->warm_up = WARM_UP;
    } else {
        open_batch(recorder, call->end);
    }
}

void batch_follow(const struct call *call)
{
    struct poll_batch *batch = &call->recorder->batch;
    struct batch_run *run = &batch->runs[call->poll_run - call->recorder->live->header.polls.runs];
    /* A loop that works before each of its polls never warms up, so nothing else changes. */
    if (call->begin > batch->loop_end && !batch->warm_up && run->cost && !batch->trial.left)
        batch->loop_end = call->end;
    else
        follow_loop(call, run);
}

/* What an open batch has come to. */
struct tally {
    uint64_t now, passed;
    unsigned run_count;
    uint64_t polls;
    uint64_t cost, costs[MAX_POLL_RUNS]; /* of those polls, and of each run's */
    uint64_t explained;                  /* the part of `passed` that they would usually take */
    bool in_one_jiffy;
    struct poll_run *open; /* of the untimed poll that is under way, or NULL */
};

ALWAYS_INLINE void close_batch(struct recorder *recorder, struct tally *tally)
{
    struct poll_batch *batch = &recorder->batch;
    tally->now = clock_ticks();
    tally->passed = tally->now - MIN(tally->now, recorder->spin.last_end);
    tally->in_one_jiffy = batch->jiffy == jiffy_now();
    tally->polls = tally->cost = 0;
    tally->open = NULL;
    tally->run_count = recorder->poll_run_count;
    batch->is_open = false;
    batch->jiffy = NO_JIFFY;
    for (unsigned i = 0; i < tally->run_count; i++) {
        struct poll_run *run = &recorder->live->header.polls.runs[i];
        uint64_t steps = run->steps;
        uint64_t polls = steps / 2 - MIN(steps / 2, batch->runs[i].failed);
        tally->polls += polls;
        tally->cost += tally->costs[i] = polls * batch->runs[i].cost;
        tally->open = steps % 2 ? run : tally->open;
    }
    tally->explained = MIN(tally->cost * batch->pace >> PACE_BITS, tally->passed);
    recorder->spin.polls += tally->polls;
}

/* Shares the ticks out among the runs, by what their polls cost. */
ALWAYS_INLINE void charge(struct recorder *recorder, const struct tally *tally, uint64_t ticks)
{
    if (!tally->cost)
        return;
    recorder->batch.loop_end = recorder->spin.last_end += ticks;
    for (unsigned i = 0; i < tally->run_count; i++) {
        struct poll_run *run = &recorder->live->header.polls.runs[i];
        if (!tally->costs[i])
            continue;
        run->end = recorder->spin.last_end;
        run->ticks +=
            tally->costs[i] == tally->cost ? ticks : ticks * tally->costs[i] / tally->cost;
    }
}

void batch_end_before_poll(struct recorder *recorder)
{
    struct poll_batch *batch = &recorder->batch;
    struct tally tally;
    close_batch(recorder, &tally);
    uint64_t excess = tally.passed - tally.explained;
    bool is_explained = excess < recorder->spin.limit ||
                        (tally.in_one_jiffy && tally.cost && is_trusted(recorder, excess));
    if (is_explained || (tally.cost && spin_lost_core(&recorder->spin, excess))) {
        charge(recorder, &tally, tally.passed);
    } else if (tally.in_one_jiffy && tally.cost) {
        /* The excess may be inside polls or between them, so half of it is the safest guess. */
        charge(recorder, &tally, tally.explained + excess / 2);
        batch->loop_end = recorder->spin.last_end = tally.now;
        make_up_for(recorder, tally.now, excess / 2);
    } else {
        charge(recorder, &tally, tally.explained);
    }
    /* Costs are measured anew in each jiffy, or work that grows slowly would pass for polls. */
    if (!is_explained || !tally.in_one_jiffy || !tally.cost) {
        batch->warm_up = WARM_UP;
        return;
    }
    uint64_t pace = (tally.passed << PACE_BITS) / tally.cost + 1;
    batch->pace = batch->length == SHORTEST ? pace : estimate(batch->pace, pace);
    if (2 * tally.passed < ticks_in(recorder, BATCH_TIME))
        batch->length = MIN(2 * batch->length, LONGEST);
}

void batch_end(struct recorder *recorder)
{
    struct poll_batch *batch = &recorder->batch;
    struct tally tally;
    close_batch(recorder, &tally);
    charge(recorder, &tally, tally.explained);
    batch->warm_up = 0;
    /* The excess is taken to be work, or else to belong to the poll that is under way. That is a
     * guess as far as it is more than a successful poll has been seen to take. */
    uint64_t excess = tally.passed - tally.explained;
    if (tally.open) {
        tally.open->begin = batch->guessed_begin = recorder->spin.last_end;
        excess -= MIN(excess, batch->success);
    }
    if (tally.in_one_jiffy && tally.polls && excess >= recorder->spin.limit &&
        !(tally.open && (is_trusted(recorder, excess) || spin_lost_core(&recorder->spin, excess))))
        make_up_for(recorder, tally.now, excess);
}

void batch_follow_success(const struct call *call)
{
    struct poll_batch *batch = &call->recorder->batch;
    uint64_t most = 2 * batch->success + ticks_in(call->recorder, BATCH_TIME);
    batch->success -= batch->success / MEMORY;
    if (call->begin == batch->guessed_begin)
        return;
    batch->success = MAX(batch->success, MIN(call_duration(call), most));
    if (batch->trial.left && batch->loop_end >= call->recorder->encoder.time)
        add_to_trial(call, call->begin - MIN(call->begin, batch->loop_end));
}
