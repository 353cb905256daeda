#include <glib/gstdio.h>

#include "merger/sorter.h"
#include "unit.h"

enum {
    SOURCES = 20,
    LINES = 60000,
    HOLE = 8
};

struct line {
    uint64_t time;
    int number;
    size_t padding;
    struct sorted_hole hole;
    bool is_open;
};

static struct line lines[LINES];

static char *put_line(char *at, const struct line *line)
{
    at = put_padded(at, line->number, HOLE);
    memset(at, 'a' + line->number % 26, line->padding);
    return put_text(at + line->padding, "\n");
}

static void write_line(struct sorter *sorter, struct line *line)
{
    char *at = sorter_room(sorter, line->time);
    sorter->at = put_line(at, line);
    memset(at, '?', HOLE);
    sorter_hole(sorter, &line->hole, at);
    line->is_open = true;
}

/* Of a hole that has left the sorter, the offset is enough. */
static void fill_line(struct sorter *sorter, struct line *line)
{
    char text[2 * HOLE];
    if (!line->is_open)
        return;
    if (hole_is_sorted(&line->hole) && random_below(2))
        line->hole.hole.text = NULL;
    put_padded(text, line->number, HOLE);
    sorter_fill(sorter, &line->hole, 0, text, HOLE);
    line->is_open = false;
}

/* Sources take turns, each with a time of its own that moves on by up to 2^bits. */
static void write_lines(struct sorter *sorter, unsigned bits)
{
    uint64_t times[SOURCES] = {0};
    for (int i = 0, source = 0; i < LINES; i++) {
        source = random_below(30) ? source : (int)random_below(SOURCES);
        times[source] += random_number() >> (64 - bits);
        size_t longest = random_below(500) ? 100 : LINE_ROOM - 3 * HOLE;
        lines[i] = (struct line){times[source], i, .padding = random_below(longest)};
        write_line(sorter, &lines[i]);
        int reach = 1 << random_below(16);
        fill_line(sorter, &lines[i - random_below(MIN(i + 1, reach))]);
        uint64_t horizon = UINT64_MAX;
        for (int other = 0; other < SOURCES; other++)
            horizon = MIN(horizon, times[other]);
        if (!random_below(200))
            sorter_release(sorter, horizon);
    }
    for (int i = 0; i < LINES; i++)
        fill_line(sorter, &lines[i]);
}

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left;
    const struct line *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return a->number - b->number;
}

TEST(lines_come_out_by_time_then_as_written_with_their_holes_filled)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "text", NULL);
    for (unsigned bits = 1; bits < 50; bits += 12) {
        struct output out;
        struct sorter sorter;
        output_open(&out, folder, "text", 600000);
        sorter_open(&sorter, &out);
        write_lines(&sorter, bits);
        sorter_release(&sorter, UINT64_MAX);
        sorter_close(&sorter);
        assert_true(output_close(&out, NULL));

        g_autofree char *text = NULL;
        size_t size = 0;
        assert_true(g_file_get_contents(path, &text, &size, NULL));
        g_unlink(path);
        qsort(lines, LINES, sizeof *lines, compare_lines);
        const char *at = text;
        for (int i = 0; i < LINES; i++) {
            char expected[OUTPUT_ROOM];
            size_t length = put_line(expected, &lines[i]) - expected;
            assert_true(at + length <= text + size);
            assert_memory_equal(at, expected, length);
            at += length;
        }
        assert_ptr_equal(at, text + size);
    }
    g_rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(lines_come_out_by_time_then_as_written_with_their_holes_filled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
