#include "format/live.h"

static void put_counters(struct encoder *encoder, const struct polls *polls, const int64_t *values)
{
    if (polls->counter_count)
        encoder_counters(encoder, values, (unsigned)polls->counter_count);
}

static void put_begin(struct encoder *encoder, const struct fold *fold, uint64_t time)
{
    struct slot *slot = encoder_find(encoder, fold->function, fold->origin, fold->handle);
    if (!slot)
        slot = encoder_define(encoder, fold->function, fold->origin, fold->handle, fold->site);
    encoder_begin(encoder, slot, fold->args, FOLD_ARGS);
    encoder_stamp(encoder, time);
}

static void add_counted(int64_t *counters, const struct fold *fold, int64_t sign)
{
    for (unsigned i = 0; i < MAX_COUNTERS; i++)
        counters[i] =
            (int64_t)((uint64_t)counters[i] + (uint64_t)sign * (uint64_t)fold->counted[i]);
}

void folds_encode(struct encoder *encoder, const struct polls *polls, unsigned count)
{
    int64_t counters[MAX_COUNTERS];
    uint64_t end = 0;
    uint64_t ticks = 0;
    for (unsigned i = 0; i < MAX_COUNTERS; i++)
        counters[i] = polls->counters_at_end[i];
    for (const struct fold *fold = polls->folds; fold < polls->folds + count; fold++) {
        end = fold->end > end ? fold->end : end;
        ticks += fold->ticks;
        add_counted(counters, fold, -1);
    }

    uint64_t time = end - ticks;
    const struct fold *open = NULL;
    for (const struct fold *fold = polls->folds; fold < polls->folds + count; fold++) {
        uint64_t steps = fold->steps;
        if (steps % 2)
            open = fold;
        if (steps < 2)
            continue;
        put_counters(encoder, polls, counters);
        put_begin(encoder, fold, time);
        time += fold->ticks;
        add_counted(counters, fold, 1);
        put_counters(encoder, polls, counters);
        encoder_repeat(encoder, steps / 2, time > fold->first ? time - fold->first : 0);
        encoder_end(encoder, time, NULL, 0);
    }
    if (open) {
        put_counters(encoder, polls, polls->counters_at_begin);
        put_begin(encoder, open, open->begin);
    }
}
