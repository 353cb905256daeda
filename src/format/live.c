#include "format/live.h"

static void put_counters(struct encoder *encoder, const struct polls *polls, const int64_t *values)
{
    if (polls->counter_count)
        encoder_counters(encoder, values, (unsigned)polls->counter_count);
}

static void put_begin(struct encoder *encoder, const struct poll_run *run, uint64_t time)
{
    struct slot *slot = encoder_find(encoder, run->function, run->origin, run->handle);
    if (!slot)
        slot = encoder_define(encoder, run->function, run->origin, run->handle, run->site);
    encoder_begin(encoder, slot, run->args, POLL_ARGS);
    encoder_stamp(encoder, time);
}

static void add_counted(int64_t *counters, const struct poll_run *run, int64_t sign)
{
    for (unsigned i = 0; i < MAX_COUNTERS; i++)
        counters[i] = (int64_t)((uint64_t)counters[i] + (uint64_t)sign * (uint64_t)run->counted[i]);
}

void poll_runs_encode(struct encoder *encoder, const struct polls *polls, unsigned count)
{
    int64_t counters[MAX_COUNTERS];
    uint64_t end = 0;
    uint64_t ticks = 0;
    for (unsigned i = 0; i < MAX_COUNTERS; i++)
        counters[i] = polls->counters_at_end[i];
    for (const struct poll_run *run = polls->runs; run < polls->runs + count; run++) {
        end = run->end > end ? run->end : end;
        ticks += run->ticks;
        add_counted(counters, run, -1);
    }

    uint64_t time = end - ticks;
    const struct poll_run *open = NULL;
    for (const struct poll_run *run = polls->runs; run < polls->runs + count; run++) {
        uint64_t steps = run->steps;
        if (steps % 2)
            open = run;
        if (steps < 2)
            continue;
        put_counters(encoder, polls, counters);
        put_begin(encoder, run, time);
        time += run->ticks;
        add_counted(counters, run, 1);
        put_counters(encoder, polls, counters);
        encoder_repeat(encoder, steps / 2, time > run->first ? time - run->first : 0);
        encoder_end(encoder, time, NULL, 0);
    }
    if (open) {
        put_counters(encoder, polls, polls->counters_at_begin);
        put_begin(encoder, open, open->begin);
    }
}
