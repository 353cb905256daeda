#include "replay/guesser.h"

enum {
    BITS_OF_A_SITE = 21,
    /* The tables of all ranks have about 1 << ALL_BITS entries. */
    ALL_BITS = 22,
    LEAST_BITS = 7,
    MOST_BITS = 16,
};

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return (hash ^ hash >> 29 ^ value) * 0x9e3779b97f4a7c15;
}

/* Times are alike if they have as many digits in base 4. All below 1 us are. */
static unsigned magnitude(nanos time)
{
    return g_bit_storage(time | 1023) / 2 + g_bit_storage(time | 1023) % 2;
}

static void make_table(struct guesser *guesser, const struct run *run)
{
    int bits = ALL_BITS - (int)g_bit_storage((gulong)run->rank_count);
    guesser->bits = (unsigned)CLAMP(bits, LEAST_BITS, MOST_BITS);
    guesser->stacks = g_new0(uint32_t, (size_t)1 << guesser->bits);
}

/* An entry has no key: any stack of the same site is a possible guess, and any other is ignored. */
static void choose_among_stacks(struct guesser *guesser, const struct run *run, struct call *call)
{
    nanos work = call->begin - MIN(guesser->last_end, call->begin);
    uint64_t hashes[3] = {mix(1, call->site->id)};
    hashes[1] = mix(hashes[0], guesser->history << 1);
    hashes[2] = mix(hashes[1], magnitude(work) << 8 | magnitude(call->end - call->begin));
    if (call->stack != call->site && !guesser->stacks)
        make_table(guesser, run);
    for (size_t i = G_N_ELEMENTS(hashes); guesser->stacks && i-- > 0;) {
        uint32_t *entry = &guesser->stacks[hashes[i] >> (64 - guesser->bits)];
        const struct site *stack = *entry ? run->sites->pdata[*entry - 1] : NULL;
        if (call->stack != call->site) {
            *entry = call->stack->id + 1;
        } else if (stack && stack->bare == call->site) {
            call->stack = stack;
            call->stack_is_guess = true;
            return;
        }
    }
}

void guesser_learn_or_guess(struct guesser *guesser, const struct run *run, struct call *call)
{
    const struct site *site = call->site;
    if (site->has_several_stacks)
        choose_among_stacks(guesser, run, call);
    if (call->stack == site) {
        call->stack = site->first_stack;
        call->stack_is_guess = true;
    }
    guesser->last_end = call->end;
    /* How many polls fail is a matter of chance. */
    if (!call->failed_poll)
        guesser->history =
            guesser->history << BITS_OF_A_SITE | mix(1, site->id) >> (64 - BITS_OF_A_SITE);
}

void guesser_free(struct guesser *guesser)
{
    g_free(guesser->stacks);
}
