#include "tracer/callers.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdio.h>

#include "config.h"
#include "tracer/cache.h"
#include "tracer/ids.h"
#include "tracer/memo.h"
#include "tracer/modules.h"
#include "tracer/python.h"
#include "tracer/system.h"
#include "tracer/tracer.h"
#include "tracer/unloads.h"

#define SITE_ORIGIN ((uint64_t)1 << 63) /* plus an id; no address of a program is this high */

enum {
    MOST_OWN_FRAMES = 12,
    MOST_FRAMES = 160, /* with those that are hidden */
    HAS_HIDDEN = 1,    /* stored in place of an origin if some of the frames are hidden */
};

static unsigned depth = 1;
static struct memo stacks; /* from the key of some frames to their origin */

static int (*fast_backtrace)(void **frames, int most);
static char trouble[256];

/* libunwind also defines _Unwind_*, which must not take the place of libgcc's. */
static void load_libunwind(void)
{
#ifdef LIBUNWIND_LIBRARY
    void *library = dlopen(LIBUNWIND_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    fast_backtrace = library ? dlsym(library, "unw_backtrace") : NULL;
    if (!fast_backtrace)
        (void)snprintf(trouble, sizeof trouble, "%s", dlerror());
#endif
}

static void load_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_libunwind);
}

void callers_setup(unsigned wanted)
{
    if (wanted <= 1)
        return;
    depth = wanted;
    load_once();
    tracer_detours |= DETOUR_CALLERS;
}

void callers_report(void)
{
    if (trouble[0])
        system_say("callers are found the slow way, without libunwind: %s", trouble);
}

/* libunwind remembers the layout of frames by address, and cannot be made to forget. Where it meets
 * a new one, it makes system calls that a thread could be cancelled in. */
ALWAYS_INLINE int unwind(void **frames, int most)
{
    KEEP_ERRNO;
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int count = (fast_backtrace && !unloads_so_far() ? fast_backtrace : backtrace)(frames, most);
    pthread_setcancelstate(cancel_state, NULL);
    return count;
}

ALWAYS_INLINE uint64_t key_of(void *const *frames, unsigned count)
{
    uint64_t key = cache_mix(unloads_so_far() + 1);
    for (unsigned i = 0; i < count; i++) {
        key = cache_mix(key ^ (uintptr_t)frames[i]);
        key ^= key >> 32;
    }
    return key;
}

static bool is_hidden(void *frame)
{
    static struct memo known;
    uint64_t key = key_of(&frame, 1);
    uint64_t answer = memo_get(&known, key);
    if (!answer) {
        answer = 1 + modules_hide((uintptr_t)frame);
        memo_put(&known, key, answer);
    }
    return answer - 1;
}

static __attribute__((cold)) uint64_t learn(uint64_t key, void *const *frames, unsigned count)
{
    KEEP_ERRNO;
    bool hidden = false;
    for (unsigned i = 0; i < count; i++)
        hidden |= is_hidden(frames[i]);
    uint64_t origin = hidden ? HAS_HIDDEN : SITE_ORIGIN | id_of_stack(frames, count);
    memo_put(&stacks, key, origin);
    return origin;
}

ALWAYS_INLINE uint64_t origin_of(void *const *frames, unsigned count)
{
    uint64_t key = key_of(frames, count);
    uint64_t origin = memo_get(&stacks, key);
    return likely(origin) ? origin : learn(key, frames, count);
}

/* Where `address` is among the frames, or `count`. Those before it are the tracer's. */
ALWAYS_INLINE int position_of(void *address, void *const *frames, int count)
{
    int at = 0;
    while (at < count && frames[at] != address)
        at++;
    return at;
}

/* Returns 0 unless the call was made for a Python script, whose lines need no unwinding. */
static uint64_t origin_in_script(void *address)
{
    void *frames[MAX_CALLERS];
    frames[0] = address;
    unsigned count = python_replace_frames(frames, 1, depth);
    return count ? origin_of(frames, count) : 0;
}

/* Returns the origin of a stack without its hidden frames. A short unwind is tried first, since a
 * binding adds only a frame or two. */
static __attribute__((noinline)) uint64_t origin_past_hidden(void *address)
{
    void *frames[MOST_FRAMES];
    uint64_t in_script = origin_in_script(address);
    if (in_script)
        return in_script;
    load_once();
    for (int most = MOST_OWN_FRAMES + (int)depth;; most = MOST_FRAMES) {
        int count = unwind(frames, most);
        unsigned kept = 0;
        for (int i = position_of(address, frames, count); i < count && kept < depth; i++)
            if (!is_hidden(frames[i]))
                frames[kept++] = frames[i];
        if (kept == depth || count < most || most == MOST_FRAMES)
            return kept ? origin_of(frames, kept) : 0;
    }
}

uint64_t callers_origin(uint64_t address)
{
    /* How many frames of the tracer's come first depends on the compiler, and seldom changes. */
    static _Thread_local int own_frames __attribute__((tls_model("initial-exec"))) =
        MOST_OWN_FRAMES;
    void *site = (void *)address; /* NOLINT(performance-no-int-to-ptr): it was a pointer */
    uint64_t origin;
    if (depth == 1) {
        origin = origin_of(&site, 1);
    } else {
        void *frames[MOST_OWN_FRAMES + MAX_CALLERS];
        int expected = own_frames;
        int count = unwind(frames, expected + (int)depth);
        int own = position_of(site, frames, count);
        if (unlikely(own != expected))
            own_frames = own < expected && own < count ? own : MOST_OWN_FRAMES;
        if (unlikely(own == count || own > expected)) {
            origin = origin_past_hidden(site);
            return origin || is_hidden(site) ? origin : origin_of(&site, 1);
        }
        origin =
            origin_of(frames + own, count - own < (int)depth ? (unsigned)(count - own) : depth);
    }
    return likely(origin != HAS_HIDDEN) ? origin : origin_past_hidden(site);
}

uint32_t id_of_site(uint64_t origin)
{
    if (!origin || origin & SITE_ORIGIN)
        return (uint32_t)origin;
    void *site = (void *)origin; /* NOLINT(performance-no-int-to-ptr): it was a pointer */
    origin = origin_of(&site, 1);
    if (origin != HAS_HIDDEN)
        return (uint32_t)origin;
    tracer_detours |= DETOUR_CALLERS;
    return (uint32_t)origin_past_hidden(site);
}
