#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "merger/patches.h"
#include "unit.h"

enum {
    CELLS = 400000,
    CELL = 8,
    STRIDE = 7919, /* a prime, so that each cell is reached once */
    PATCHED = 350000
};

static char expected[CELLS * CELL], found[CELLS * CELL];

/* Every other batch has to wait. Returns the file's error. */
static int patch_file(const char *folder)
{
    g_autofree char *path = NULL;
    struct text_file file = {.descriptor = g_file_open_tmp(NULL, &path, NULL)};
    unlink(path);
    random_fill((uint8_t *)expected, sizeof expected);
    text_file_write(&file, expected, sizeof expected, 0);
    struct patches patches;
    patches_open(&patches, folder);
    for (uint64_t i = 0, batches = 0; i < PATCHED; i++) {
        uint64_t offset = i * STRIDE % CELLS * CELL;
        size_t length = 1 + random_below(CELL);
        random_fill((uint8_t *)expected + offset, length);
        if (patches_add(&patches, offset, expected + offset, length))
            patches_flush(&patches, &file, batches++ % 2 ? 0 : sizeof expected);
    }
    assert_int_equal(patches.spilled_count, 3);
    patches_close(&patches, &file);
    assert_true(file_read(file.descriptor, found, sizeof found, 0));
    close(file.descriptor);
    return file.error;
}

TEST(patches_in_any_order_change_their_bytes_and_no_others)
{
    assert_int_equal(patch_file(g_get_tmp_dir()), 0);
    assert_memory_equal(found, expected, sizeof found);
}

TEST(having_nowhere_to_wait_is_an_error_of_the_file)
{
    assert_int_equal(patch_file("/dev/null"), ENOTDIR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(patches_in_any_order_change_their_bytes_and_no_others),
        SEEDED(having_nowhere_to_wait_is_an_error_of_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
