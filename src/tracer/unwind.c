#include "tracer/unwind.h"

#include <execinfo.h>

#include "tracer/cache.h"
#include "tracer/frame_rules.h"
#include "tracer/memo.h"
#include "tracer/system.h"
#include "tracer/unloads.h"

enum {
    MOST_OWN_FRAMES = 16, /* those of the tracer, which come before the first one wanted */
    WORD = sizeof(uintptr_t),
    /* The kernel maps nothing else so close below the main thread's stack. */
    STACK_GAP = 1 << 20,
};

#if UNWIND_IS_SAFE

extern void *__libc_stack_end;

struct walk {
    uintptr_t address; /* where the frame's call returns to */
    uintptr_t bases[BASE_COUNT];
    uintptr_t readable, readable_end;
};

union packed_rule {
    struct frame_rule rule;
    uint64_t bits;
};
_Static_assert(sizeof(struct frame_rule) == sizeof(uint64_t), "a memo holds a rule as one word");

static struct memo rules; /* by address, and by how many libraries have been unloaded */

static __attribute__((cold, noinline)) uint64_t learn_rule(uint64_t key, uintptr_t address)
{
    SHIELDED(NULL);
    struct module module;
    union packed_rule packed = {.rule.kind = FRAME_UNKNOWN};
    if (!module_at(address - 1, &module))
        return packed.bits; /* A library may yet be loaded there. */
    packed.rule = frame_rule_at(&module, address);
    memo_put(&rules, key, packed.bits);
    return packed.bits;
}

static __attribute__((noinline)) bool can_read(struct walk *walk, uintptr_t address)
{
    if (!system_can_read(address))
        return false;
    uintptr_t page = address - address % SMALLEST_PAGE;
    if (page != walk->readable_end)
        walk->readable = page;
    walk->readable_end = page + SMALLEST_PAGE;
    return true;
}

/* Returns the word that is so many words from `base`, or 0 if it cannot be read. */
__attribute__((no_sanitize("address", "thread"))) static inline uintptr_t
word_at(struct walk *walk, uintptr_t base, int64_t words)
{
    uintptr_t address = (base + (uintptr_t)words * WORD) & -(uintptr_t)WORD;
    bool is_known = address >= walk->readable && address < walk->readable_end;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr, *.NullDereference): it is known to be readable */
    return likely(is_known) || can_read(walk, address) ? *(const uintptr_t *)address : 0;
}

ALWAYS_INLINE uintptr_t restored(struct walk *walk, enum frame_base which, uintptr_t returns_at,
                                 int place, bool is_from_fp)
{
    if (place == SAVED_NOWHERE && !is_from_fp)
        return walk->bases[which];
    return place == SAVED_LOST
               ? 0
               : word_at(walk, is_from_fp ? walk->bases[BASE_FP] : returns_at, place);
}

/* Moves on to the caller's frame. False if there is none further up the stack. */
ALWAYS_INLINE bool step(struct walk *walk, struct frame_rule rule)
{
    if (rule.kind < FRAME_PLAIN)
        return false;
    uintptr_t base = walk->bases[rule.base];
    uintptr_t frame = rule.kind == FRAME_PLAIN ? base + (uintptr_t)rule.offset * WORD
                                               : word_at(walk, base, rule.offset);
    if (frame <= walk->bases[BASE_SP])
        return false;
    uintptr_t returns_at = frame + (uintptr_t)rule.return_address * WORD;
    uintptr_t fp = restored(walk, BASE_FP, returns_at, rule.fp, rule.fp_is_from_fp);
    walk->bases[BASE_SPARE] =
        restored(walk, BASE_SPARE, returns_at, rule.spare, rule.spare_is_from_fp);
    walk->bases[BASE_FP] = fp;
    walk->bases[BASE_SP] = frame;
    walk->address = word_at(walk, returns_at, 0);
#ifdef __aarch64__
    walk->address &= ((uintptr_t)1 << 48) - 1; /* without its authentication code */
#endif
    return walk->address;
}

/* Starts in the function that this is inlined into. */
ALWAYS_INLINE void start(struct walk *walk)
{
#ifdef __aarch64__
    __asm__ volatile("stp x29, x19, [%2]; mov %1, sp; 1: adr %0, 1b"
#else
    __asm__ volatile("mov %%rbp, (%2); mov %%rbx, 8(%2); mov %%rsp, %1; 1: lea 1b(%%rip), %0"
#endif
                     : "=r"(walk->address), "=r"(walk->bases[BASE_SP])
                     : "r"(&walk->bases[BASE_FP])
                     : "memory");
    uintptr_t sp = walk->bases[BASE_SP];
    uintptr_t top = (uintptr_t)__libc_stack_end;
    walk->readable = sp;
    walk->readable_end = top - sp < STACK_GAP ? top : sp - sp % SMALLEST_PAGE + SMALLEST_PAGE;
}

struct unwound unwind(void *first, void **frames, unsigned most)
{
    struct walk walk = {0};
    start(&walk);
    struct unwound result = {0};
    uint64_t unloads = cache_mix(unloads_so_far());
    for (unsigned skipped = 0; skipped < MOST_OWN_FRAMES;) {
        void *address = (void *)walk.address; /* NOLINT(performance-no-int-to-ptr): it was one */
        if (result.count || address == first)
            frames[result.count++] = address;
        else
            skipped++;
        if (result.count == most)
            break;
        uint64_t key = unloads ^ walk.address;
        union packed_rule packed = {.bits = memo_get(&rules, key)};
        if (unlikely(!packed.bits))
            packed.bits = learn_rule(key, walk.address);
        if (!step(&walk, packed.rule)) {
            result.in_signal_handler = packed.rule.kind == FRAME_OF_SIGNAL;
            /* The frames that the kernel and the start-up code make are not the program's. */
            result.count -= result.count > 1 && packed.rule.kind != FRAME_UNKNOWN &&
                            packed.rule.kind < FRAME_PLAIN;
            break;
        }
    }
    return result;
}

#else

struct unwound unwind(void *first, void **frames, unsigned most)
{
    SHIELDED(NULL);
    void *all[MOST_OWN_FRAMES + most];
    int count = backtrace(all, (int)(MOST_OWN_FRAMES + most));
    struct unwound result = {0};
    for (int i = 0; i < count && result.count < most; i++)
        if (result.count || all[i] == first)
            frames[result.count++] = all[i];
    return result;
}

#endif
