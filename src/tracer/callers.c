#include "tracer/callers.h"

#include <sys/param.h>

#include "tracer/cache.h"
#include "tracer/clock.h"
#include "tracer/ids.h"
#include "tracer/memo.h"
#include "tracer/modules.h"
#include "tracer/python.h"
#include "tracer/store.h"
#include "tracer/system.h"
#include "tracer/tracer.h"
#include "tracer/unloads.h"
#include "tracer/unwind.h"

#define SITE_ORIGIN ((uint64_t)1 << 63) /* plus an id; no address of a program is this high */

enum {
    MOST_RAW_FRAMES = 96, /* with those that are hidden */
    BINDING_FRAMES = 3,   /* so many hidden frames are enough for most calls that have any */
    NEEDS_MORE = 1,       /* in place of an origin: too many of the frames were hidden */

    /* Stacks by time. */
    LEAST_PAUSE_NS = 100 * 1000,
    TIME_PER_COST = 500, /* a thread runs so many times as long as it spends on them */
    MOST_SAVED_NS = 250 * 1000 * 1000, /* of running without them, that pays for later ones */
    /* A stack that takes longer has lost its core, or has met a binary for the first time. */
    HIGHEST_COST_NS = 200 * 1000,
    LONGEST_COUNTDOWN = 16,
    INSTALMENTS = 64, /* a costly one lengthens about so many of the pauses that follow */
    /* A recursion can have any number of different stacks. After so many, they are cut short. */
    MOST_WHOLE_STACKS = 1 << 14,
    SHORT_STACK = 8,
    /* They are cut short, and then stop, when definitions take these parts of a kept size. */
    WHOLE_STACKS_IN_THE_SIZE = 6,
    STACKS_IN_THE_SIZE = 4,
};

static unsigned depth = 1;
static uint64_t least_pause; /* in ticks; 0 if stacks are not taken by time */
static struct memo stacks;   /* from the key of some frames to their origin */
static _Atomic unsigned stack_count;

void callers_setup(unsigned wanted)
{
    if (!wanted && UNWIND_IS_SAFE)
        least_pause = clock_ticks_in(LEAST_PAUSE_NS);
    if (wanted > 1) {
        depth = wanted;
        tracer_detours |= DETOUR_CALLERS;
    }
}

ALWAYS_INLINE uint64_t key_of(void *const *frames, unsigned count, uint64_t seed)
{
    uint64_t key = cache_mix(unloads_so_far() << 16 | seed);
    for (unsigned i = 0; i < count; i++)
        key = cache_key(key, (uintptr_t)frames[i]);
    return key;
}

static bool is_hidden(void *frame, bool is_innermost)
{
    static struct memo known;
    uint64_t key = key_of(&frame, 1, is_innermost);
    uint64_t answer = memo_get(&known, key);
    if (!answer) {
        answer = 1 + modules_hide((uintptr_t)frame, is_innermost);
        memo_put(&known, key, answer);
    }
    return answer - 1;
}

static __attribute__((cold)) uint64_t learn(void **frames, unsigned count, unsigned wanted,
                                            bool has_more)
{
    SHIELDED(NULL);
    unsigned kept = 0;
    for (unsigned i = 0; i < count && kept < wanted; i++)
        if (!is_hidden(frames[i], !kept))
            frames[kept++] = frames[i];
    if (kept < wanted && has_more)
        return NEEDS_MORE;
    stack_count += kept > 1;
    return SITE_ORIGIN | (kept ? id_of_stack(frames, kept) : 0);
}

/* The origin of the first `wanted` of these frames that are not hidden. It overwrites them. */
ALWAYS_INLINE uint64_t origin_of(void **frames, unsigned count, unsigned wanted, bool has_more)
{
    uint64_t key = key_of(frames, count, wanted << 1 | has_more);
    uint64_t origin = memo_get(&stacks, key);
    if (unlikely(!origin))
        memo_put(&stacks, key, origin = learn(frames, count, wanted, has_more));
    return origin;
}

/* Every stack is taken here. Returns the origin of up to `wanted` frames of this thread's call that
 * returns to `address`. A stack `by_time` can be done without, and is then 0. */
static __attribute__((noinline)) uint64_t take_stack(uint64_t address, unsigned wanted,
                                                     bool by_time)
{
    void *site = (void *)address; /* NOLINT(performance-no-int-to-ptr): it was a pointer */
    void *frames[MOST_RAW_FRAMES];
    /* A script's lines need no unwinding. */
    frames[0] = site;
    unsigned count = is_hidden(site, true) ? python_replace_frames(frames, 1, wanted) : 0;
    if (count)
        return origin_of(frames, count, wanted, false);
    uint64_t origin = NEEDS_MORE;
    for (unsigned most = wanted + (wanted == 1) * BINDING_FRAMES; origin == NEEDS_MORE;
         most = MIN(most + MAX(most / 2, BINDING_FRAMES), MOST_RAW_FRAMES)) {
        frames[0] = site;
        struct unwound found = unwind(site, frames, most);
        /* Defining a site allocates, and a handler may have interrupted the allocator. */
        if (by_time && (found.in_signal_handler || !found.count))
            return 0;
        count = python_is_present ? python_replace_frames(frames, found.count, most) : 0;
        origin = origin_of(frames, count ? count : MAX(found.count, 1), wanted,
                           !count && found.count == most && most < MOST_RAW_FRAMES);
    }
    return origin;
}

uint64_t callers_origin(uint64_t address)
{
    void *site = (void *)address; /* NOLINT(performance-no-int-to-ptr): it was a pointer */
    uint64_t origin = depth == 1 ? origin_of(&site, 1, 1, true) : NEEDS_MORE;
    return origin == NEEDS_MORE ? take_stack(address, depth, false) : origin;
}

uint32_t id_of_site(uint64_t origin)
{
    if (!origin || origin & SITE_ORIGIN)
        return (uint32_t)origin;
    void *site = (void *)origin; /* NOLINT(performance-no-int-to-ptr): it was a pointer */
    uint64_t alone = origin_of(&site, 1, 1, true);
    if (alone != NEEDS_MORE)
        return (uint32_t)alone;
    tracer_detours |= DETOUR_CALLERS;
    return (uint32_t)take_stack(origin, 1, false);
}

/* Charges the stack that was begun then, and says when the next is due. A pause varies by half its
 * length either way, or it would fall into step with a loop. */
static void plan_next(struct stack_timer *timer, uint64_t began, bool was_due)
{
    uint64_t now = MAX(clock_ticks(), began);
    uint64_t saved = MIN(began, least_pause * (MOST_SAVED_NS / LEAST_PAUSE_NS));
    uint64_t cost = MIN(now - began, least_pause * (HIGHEST_COST_NS / LEAST_PAUSE_NS));
    timer->paid_at = MAX(timer->paid_at, began - saved) + cost * TIME_PER_COST;
    if (!was_due)
        return;
    uint64_t pause = MAX((MAX(timer->paid_at, now) - now) / INSTALMENTS, least_pause);
    uint64_t random = cache_mix(now);
    timer->due = now + pause / 2 + (random >> 8) % pause;
    /* Time alone would seldom choose a short call that follows another at once, as the send of a
     * halo exchange does. So a call is also chosen by count, now and then. */
    unsigned ahead = (random >> 32) % (2 * LONGEST_COUNTDOWN);
    if (!timer->countdown && ahead < LONGEST_COUNTDOWN)
        timer->countdown = 1 + ahead;
}

uint32_t callers_by_time(struct stack_timer *timer, uint64_t end, uint64_t origin, uint64_t address)
{
    timer->deadline = UINT64_MAX; /* also for a signal handler's calls meanwhile */
    if (!least_pause)
        return 0;
    uint64_t stack = 0;
    if ((timer->countdown && !--timer->countdown) || end >= timer->due) {
        if (store_definitions_exceed(STACKS_IN_THE_SIZE))
            return 0;
        bool is_whole =
            stack_count < MOST_WHOLE_STACKS && !store_definitions_exceed(WHOLE_STACKS_IN_THE_SIZE);
        uint64_t began = clock_ticks();
        stack = take_stack(origin & SITE_ORIGIN ? address : origin,
                           is_whole ? MAX_FRAMES : SHORT_STACK, true);
        plan_next(timer, began, end >= timer->due);
    }
    timer->deadline = timer->countdown ? 0 : timer->due;
    return (uint32_t)stack;
}
