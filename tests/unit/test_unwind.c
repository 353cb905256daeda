#include <alloca.h>
#include <execinfo.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tracer/frame_rules.h"
#include "tracer/python.h"
#include "tracer/unloads.h"
#include "tracer/unwind.h"
#include "unit.h"

#define OWN_FRAME __attribute__((noinline)) static

enum {
    DEEPEST = 40,
    MOST_FRAMES = 2 * DEEPEST + 20,
    TABLE_ROOM = 1 << 16,
};

/* These stand in for the rest of the tracer. */
_Atomic uint64_t unloads_counted;

bool python_learn_module(const struct module *module __attribute__((unused)))
{
    return false;
}

static volatile int after; /* keeps calls from becoming jumps */

OWN_FRAME void compare_with_libc(void)
{
    void *ours[MOST_FRAMES];
    void *theirs[MOST_FRAMES];
    int count = backtrace(theirs, MOST_FRAMES);
    int first = 0;
    while (theirs[first] != __builtin_return_address(0))
        first++;
    /* The outermost frame is left out. */
    unsigned found = unwind(theirs[first], ours, MOST_FRAMES).count;
    assert_int_equal(found, count - first - UNWIND_IS_SAFE);
    assert_memory_equal(ours, theirs + first, found * sizeof *ours);
}

static void descend(int depth);

OWN_FRAME void with_large_frame(int depth)
{
    volatile char frame[9000];
    *frame = 0;
    descend(depth);
    after += *frame;
}

OWN_FRAME void with_growing_frame(int depth)
{
    volatile char *more = alloca(1 + random_below(5000));
    *more = 0;
    descend(depth);
    after += *more;
}

OWN_FRAME void with_aligned_frame(int depth)
{
    _Alignas(256) volatile char aligned[256];
    volatile char *more = alloca(1 + random_below(500));
    *more = *aligned = 0;
    descend(depth);
    after += *more + *aligned;
}

OWN_FRAME void with_saved_registers(int depth)
{
    int a = after, b = after, c = after, d = after, e = after, f = after;
    descend(depth);
    after += a ^ b ^ c ^ d ^ e ^ f;
    after += a * b * c * d * e * f;
}

static void descend(int depth)
{
    static void (*const ways[])(int) = {with_large_frame, with_growing_frame, with_aligned_frame,
                                        with_saved_registers};
    if (depth)
        ways[random_below(LENGTH(ways))](depth - 1);
    else
        compare_with_libc();
}

TEST(any_mix_of_frames_gives_what_libc_finds)
{
    for (int i = 0; i < 300; i++)
        descend((int)random_below(DEEPEST));
}

/* A copy of the start of this program's unwind tables, between pages that cannot be read. */
struct copy {
    struct module module;
    ElfW(Phdr) segments[2];
    uint8_t *bytes;
    size_t size;
    uintptr_t address; /* one that has a rule */
};

__attribute__((no_sanitize_address)) OWN_FRAME void copy_tables(struct copy *copy)
{
    struct module own;
    uintptr_t address = (uintptr_t)__builtin_return_address(0);
    assert_true(module_at(address, &own));
    const ElfW(Phdr) *index = own.segments;
    const ElfW(Phdr) *load = own.segments;
    while (index->p_type != PT_GNU_EH_FRAME)
        index++;
    while (load->p_type != PT_LOAD || index->p_vaddr - load->p_vaddr >= load->p_filesz)
        load++;
    copy->size = load->p_vaddr + load->p_filesz - index->p_vaddr;
    size_t room = (copy->size / TABLE_ROOM + 1) * TABLE_ROOM;
    uint8_t *all = mmap(NULL, room + 2UL * TABLE_ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    assert_int_equal(mprotect(all + TABLE_ROOM, room, PROT_READ | PROT_WRITE), 0);
    copy->bytes = all + TABLE_ROOM + room - copy->size;
    for (size_t i = 0; i < copy->size; i++) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        copy->bytes[i] = ((const volatile uint8_t *)(own.bias + index->p_vaddr))[i];
    copy->segments[0] = copy->segments[1] = *index;
    copy->segments[1].p_type = PT_LOAD;
    copy->segments[1].p_filesz = copy->size;
    copy->module = (struct module){.bias = (uintptr_t)copy->bytes - index->p_vaddr,
                                   .segments = copy->segments,
                                   .segment_count = 2};
    copy->address = address - own.bias + copy->module.bias;
    assert_true(frame_rule_at(&copy->module, copy->address).kind >= FRAME_PLAIN);
}

TEST(damaged_tables_give_some_rule_and_are_not_read_past_their_end)
{
    struct copy copy;
    copy_tables(&copy);
    uint8_t *sound = malloc(copy.size);
    memcpy(sound, copy.bytes, copy.size);
    for (int round = 0; round < 500; round++) {
        for (uint64_t left = 1 + random_below(copy.size / 8); left; left--)
            copy.bytes[random_below(copy.size)] = (uint8_t)random_integer();
        for (int i = 0; i < 20; i++)
            assert_in_range(
                frame_rule_at(&copy.module, copy.address + random_below(8000) - 4000).kind,
                FRAME_UNKNOWN, FRAME_ALIGNED);
        memcpy(copy.bytes, sound, copy.size);
    }
    free(sound);
}

/* A network file system takes a file's pages away when another host deletes it. */
TEST(tables_that_cannot_be_read_give_no_rule)
{
    struct copy copy;
    copy_tables(&copy);
    size_t skew = (uintptr_t)copy.bytes % (size_t)getpagesize();
    assert_int_equal(mprotect(copy.bytes - skew, skew + copy.size, PROT_NONE), 0);
    assert_int_equal(frame_rule_at(&copy.module, copy.address).kind, FRAME_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(any_mix_of_frames_gives_what_libc_finds),
        SEEDED(damaged_tables_give_some_rule_and_are_not_read_past_their_end),
        SEEDED(tables_that_cannot_be_read_give_no_rule)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
