#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "run/cache.h"
#include "run/catalog.h"
#include "unit.h"

#define TEXT(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})
#define IN_A_RUN(test) cmocka_unit_test_setup_teardown(test, make_run, remove_run)

static struct run_private private_;
static struct run run = {.private_ = &private_};
static char *folder, *entry;

static int make_run(void **state)
{
    run.folder = run.path = g_dir_make_tmp(NULL, NULL);
    g_autofree char *raw = g_build_filename(run.path, "raw", NULL);
    g_mkdir_with_parents(raw, 0700);
    private_.raw = raw_new(run.path, NULL);
    rmdir(raw);
    folder = g_build_filename(run.path, CACHE_FOLDER, NULL);
    entry = g_build_filename(folder, "entry", NULL);
    return seed(state);
}

/* This fails if a test has left anything but the entry behind. */
static int remove_run(void **state __attribute__((unused)))
{
    unlink(entry);
    int status = rmdir(folder) || rmdir(run.path);
    raw_free(private_.raw);
    g_free(entry);
    g_free(folder);
    g_free(run.path);
    return status;
}

static bool holds(struct bytes key, struct bytes expected)
{
    g_autoptr(GBytes) found = cache_load(&run, "entry", key);
    g_autoptr(GBytes) wanted = g_bytes_new(expected.data, expected.size);
    return found && g_bytes_equal(found, wanted);
}

TEST(an_entry_comes_back_only_under_its_latest_key)
{
    assert_null(cache_load(&run, "entry", TEXT("one")));
    assert_true(cache_save(&run, "entry", TEXT("one"), TEXT("first")));
    assert_true(holds(TEXT("one"), TEXT("first")));
    assert_null(cache_load(&run, "entry", TEXT("two")));
    assert_true(cache_save(&run, "entry", TEXT("two"), (struct bytes){0}));
    assert_true(holds(TEXT("two"), TEXT("")));
    assert_null(cache_load(&run, "entry", TEXT("one")));
}

static void assert_refused(const char *bytes, size_t size)
{
    unlink(entry);
    assert_true(g_file_set_contents(entry, bytes, (gssize)size, NULL));
    assert_null(cache_load(&run, "entry", TEXT("key")));
}

TEST(every_flipped_bit_and_every_wrong_length_is_noticed)
{
    assert_true(cache_save(&run, "entry", TEXT("key"), TEXT("content")));
    g_autofree char *bytes = NULL;
    size_t size = 0;
    assert_true(g_file_get_contents(entry, &bytes, &size, NULL));
    assert_refused(bytes, size + 1);
    for (size_t at = 0; at < size; at++) {
        assert_refused(bytes, at);
        uint8_t bit = (uint8_t)(1 << random_below(8));
        ((uint8_t *)bytes)[at] ^= bit;
        assert_refused(bytes, size);
        ((uint8_t *)bytes)[at] ^= bit;
    }
}

TEST(a_save_that_fails_leaves_the_earlier_entry)
{
    static const uint8_t large[100000];
    assert_true(cache_save(&run, "entry", TEXT("key"), TEXT("earlier")));
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof large, before.rlim_max});
    bool saved = cache_save(&run, "entry", TEXT("key"), (struct bytes){large, sizeof large});
    setrlimit(RLIMIT_FSIZE, &before);
    assert_false(saved);
    assert_true(holds(TEXT("key"), TEXT("earlier")));
}

static gpointer save_and_load(gpointer content)
{
    for (int i = 0; i < 10; i++) {
        bool saved = cache_save(&run, "entry", TEXT("key"), *(struct bytes *)content);
        g_autoptr(GBytes) found = cache_load(&run, "entry", TEXT("key"));
        if (!saved || !found)
            return NULL;
    }
    return content;
}

TEST(concurrent_writers_always_leave_a_whole_entry)
{
    struct bytes contents[] = {TEXT("short"), TEXT("somewhat longer")};
    GThread *other = g_thread_new(NULL, save_and_load, &contents[0]);
    assert_non_null(save_and_load(&contents[1]));
    assert_non_null(g_thread_join(other));
    assert_true(holds(TEXT("key"), contents[0]) || holds(TEXT("key"), contents[1]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_RUN(an_entry_comes_back_only_under_its_latest_key),
        IN_A_RUN(every_flipped_bit_and_every_wrong_length_is_noticed),
        IN_A_RUN(a_save_that_fails_leaves_the_earlier_entry),
        IN_A_RUN(concurrent_writers_always_leave_a_whole_entry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
