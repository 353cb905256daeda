#include "stats/waits/longest.h"

#include "run/places.h"

enum {
    MOST_WAITS = 1 << 15,
    MOST_MESSAGES = 1 << 15,
    MOST_BINS = 1 << 18,
};

struct example {
    struct entry entry;
    struct kept_wait wait;
};

static uint64_t example_key(unsigned kind, uint32_t function, uint32_t site)
{
    return ((uint64_t)function * WAIT_KINDS + kind) << 32 | site;
}

/* The order is a full one, so that the choice does not depend on the workers. */
static inline void keep_longer(struct kept_wait *kept, const struct kept_wait *other)
{
    const struct span *a = &kept->span;
    const struct span *b = &other->span;
    if (other->time != kept->time ? other->time > kept->time
        : b->begin != a->begin    ? b->begin < a->begin
        : b->rank != a->rank      ? b->rank < a->rank
                                  : b->thread < a->thread)
        *kept = *other;
}

static void merge_example(void *kept, const void *other)
{
    keep_longer(&((struct example *)kept)->wait, &((const struct example *)other)->wait);
}

static inline void drop_wait(void *context, const struct span *span)
{
    struct longest *longest = context;
    const struct kept_wait *wait = (const void *)span;
    nanos end = span->begin + span->length;
    bins_add(&longest->bins, span->rank, 0, end - wait->time, end);
    struct example *example =
        keyed_get(&longest->examples, example_key(span->flags, wait->function, wait->site));
    keep_longer(&example->wait, wait);
}

struct longest *longest_new(struct state *state, const struct focus *focus)
{
    struct longest *longest = state_alloc(state, sizeof *longest);
    longest->waits = (struct sieve){.most = MOST_WAITS, .drop = drop_wait, .context = longest};
    longest->messages.most = MOST_MESSAGES;
    bins_open(&longest->bins, state, focus, MOST_BINS);
    state_add_table(state, &longest->examples, sizeof(struct example), merge_example);
    sieve_open(&longest->waits, state, sizeof(struct kept_wait));
    sieve_open(&longest->messages, state, sizeof(struct kept_arrow));
    return longest;
}

void longest_take_wait(struct longest *longest, const struct wait *wait)
{
    const struct point *waiter = &wait->waiter;
    if (wait->kind == NOT_JUDGED || !bins_touch(&longest->bins, waiter->time, wait->end))
        return;
    struct kept_wait kept = {
        {waiter->time, wait->end - waiter->time, waiter->rank, waiter->thread, wait->kind, 0},
        wait->time,
        waiter->function,
        waiter->site,
        wait->cause};
    if (wait->time >= longest->waits.least)
        sieve_add(&longest->waits, &kept.span, wait->time);
    else
        drop_wait(longest, &kept.span);
}

void longest_take_pairing(struct longest *longest, const struct pairing *pairing)
{
    const struct half *from = pairing->from;
    const struct half *to = pairing->to;
    nanos weight = MAX(from->ending.end - from->ending.begin, to->ending.end - to->ending.begin);
    nanos begin = MIN(from->start.time, to->ending.end);
    if (weight < longest->messages.least || to->kind != HALF_RECEIVE ||
        to->ending.outcome != ACTION_DONE || from->unrecorded || from->skipped || to->skipped ||
        !bins_touch(&longest->bins, begin, to->ending.end))
        return;
    struct kept_arrow kept = {
        {begin, to->ending.end - begin, to->start.rank, .thread = to->ending.thread},
        from->start.rank,
        from->start.thread};
    sieve_add(&longest->messages, &kept.span, weight);
}

void longest_examples(const struct longest *longest, const struct run *run,
                      const struct findings *findings, struct sieve *examples)
{
    struct keyed by_place = keyed_new(sizeof(struct example));
    FOR_EACH_ITEM (const struct example, example, longest->examples.records) {
        const struct kept_wait *wait = &example->wait;
        uint32_t place = site_number(place_site(run, site_numbered(run, wait->site)));
        merge_example(keyed_get(&by_place, example_key(wait->span.flags, wait->function, place)),
                      example);
    }
    FOR_EACH_ITEM (const struct hot_spot, spot, findings->spots) {
        uint32_t place = site_number(place_site(run, spot->site));
        struct example *example =
            keyed_find(&by_place, example_key(spot->kind, spot->function->id, place));
        if (example && spot->time >= examples->least)
            sieve_add(examples, &example->wait.span, spot->time);
    }
    keyed_free(&by_place);
}
