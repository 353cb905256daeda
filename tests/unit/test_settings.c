#include "settings/folder_name.h"
#include "settings/settings.h"
#include "settings/size_text.h"
#include "unit.h"

#include <ctype.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define READ(...) read_from((const char *[]){__VA_ARGS__, NULL})

struct outcome {
    struct settings settings;
    int complaints;
    char message[1024]; /* the last */
};

static void complain(const char *message, void *context)
{
    struct outcome *outcome = context;
    outcome->complaints++;
    (void)snprintf(outcome->message, sizeof outcome->message, "%s", message);
}

static struct outcome read_from(const char **environment)
{
    struct outcome outcome = {0};
    char **real = environ;
    environ = (char **)environment;
    settings_read(&outcome.settings, complain, &outcome);
    environ = real;
    return outcome;
}

static void assert_defaults(struct outcome outcome, int complaints)
{
    assert_null(outcome.settings.dir);
    assert_int_equal(outcome.settings.mode, TRACE_EVENTS);
    assert_false(outcome.settings.monotonic);
    assert_int_equal(outcome.complaints, complaints);
}

TEST(without_settings_events_are_traced)
{
    assert_defaults(read_from(NULL), 0);
    assert_defaults(READ("HOME=/", "MPITRACER=off", LAUNCH_VARIABLE "=1:/"), 0);
}

TEST(an_empty_variable_is_unset)
{
    for (size_t i = 0; i < setting_count; i++) {
        char entry[64];
        (void)snprintf(entry, sizeof entry, "%s=", setting_table[i].variable);
        assert_defaults(READ(entry), 0);
    }
}

TEST(a_folder_is_where_a_person_meant_it)
{
    static const char *const cases[][2] = {
        {" My Run=1 \r\n", "/here/My Run=1"},
        {"/a/b//", "/a/b"},
        {".", "/here"},
        {"a/./", "/here/a"},
        {"link/..", "/here/link/.."},
        {"a /", "/here/a "},
        {"/", "/"},
        {"~", "/my home"},
        {"~/a\r", "/my home/a"},
        {"a/~", "/here/a/~"},
        {"~no such user/a", "/here/~no such user/a"},
    };
    char path[PATH_MAX];
    setenv("HOME", "/my home", 1);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_true(folder_name_resolve(cases[i][0], "/here", path));
        assert_string_equal(path, cases[i][1]);
    }
    assert_true(folder_name_resolve("~root", "/here", path));
    assert_string_equal(path, getpwnam("root")->pw_dir);
    assert_defaults(READ("MPITRACE_DIR= \r"), 1);

    char long_name[PATH_MAX] = "";
    memset(long_name, 'a', sizeof long_name - 1);
    assert_false(folder_name_resolve(long_name, "/here", path));
}

TEST(a_size_is_written_in_its_largest_unit_and_never_rounded_up)
{
    assert_string_equal(size_text(0).text, "0 bytes");
    assert_string_equal(size_text(1023).text, "1023 bytes");
    assert_string_equal(size_text(1536).text, "1.5 KiB");
    assert_string_equal(size_text((8 << 20) - 1).text, "7.9 MiB");
    assert_string_equal(size_text(UINT64_MAX).text, "15.9 EiB");
}

static void write_carelessly(char entry[64], const char *variable, const char *word)
{
    char *at = entry + sprintf(entry, "%s=%s", variable, &" \t "[random_below(4)]);
    for (; *word; word++)
        *at++ = random_below(2) ? *word : (char)toupper(*word);
    (void)sprintf(at, "%s", &" \r\n"[random_below(4)]);
}

TEST(words_are_understood_in_any_case_and_among_blanks)
{
    const char *modes[] = {
        [TRACE_EVENTS] = "trace", [TRACE_SUMMARY] = "summary", [TRACE_OFF] = "off"};
    for (unsigned i = 0; i < 600; i++) {
        char mode[64], clock[64];
        write_carelessly(mode, "MPITRACE_MODE", modes[i % 3]);
        write_carelessly(clock, "MPITRACE_CLOCK", i % 2 ? "monotonic" : "auto");
        struct outcome outcome = READ(mode, clock);
        assert_int_equal(outcome.complaints, 0);
        assert_int_equal(outcome.settings.mode, i % 3);
        assert_int_equal(outcome.settings.monotonic, i % 2);
    }
}

TEST(a_bad_value_keeps_its_default_and_says_what_was_expected)
{
    assert_defaults(READ("MPITRACE_MODE=of", "MPITRACE_MODE=offf", "MPITRACE_MODE=off off"), 3);
    struct outcome outcome = READ("MPITRACE_MODE=fast", "MPITRACE_CLOCK=monotonic");
    assert_string_equal(outcome.message, "MPITRACE_MODE=fast: expected trace, summary or off");
    assert_true(outcome.settings.monotonic);
}

TEST(an_unknown_variable_is_named_with_the_known_ones_but_not_its_value)
{
    assert_defaults(READ("mpitrace_mode=off", "MPITRACE_MODES=off", "MPITRACE_MODE"), 3);
    struct outcome outcome = READ("MPITRACE_FOLDER=private");
    assert_non_null(strstr(outcome.message, "MPITRACE_FOLDER is not a setting"));
    assert_null(strstr(outcome.message, "private"));
    for (size_t i = 0; i < setting_count; i++)
        assert_non_null(strstr(outcome.message, setting_table[i].variable));
}

TEST(a_size_is_read_as_people_write_it)
{
    static const struct {
        const char *entry;
        uint64_t bytes;
    } sizes[] = {
        {"MPITRACE_MAX_SIZE=64M", 64 << 20},     {"MPITRACE_MAX_SIZE=64mib", 64 << 20},
        {"MPITRACE_MAX_SIZE= 64 MB ", 64000000}, {"MPITRACE_MAX_SIZE=1.5G", 3 << 29},
        {"MPITRACE_MAX_SIZE=.5k", 512},          {"MPITRACE_MAX_SIZE=4096", 4096},
        {"MPITRACE_MAX_SIZE=10 bytes", 10},      {"MPITRACE_MAX_SIZE=2T", 2ULL << 40},
    };
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        assert_int_equal(READ(sizes[i].entry).settings.max_size, sizes[i].bytes);
    assert_defaults(READ("MPITRACE_MAX_SIZE=M", "MPITRACE_MAX_SIZE=1,5G", "MPITRACE_MAX_SIZE=1e3",
                         "MPITRACE_MAX_SIZE=99999999999T"),
                    4);
}

TEST(a_complaint_is_one_plain_line_with_its_advice_whatever_was_typed)
{
    const char *starts[] = {"MPITRACE_MODE=x", "MPITRACE_x"};
    for (int i = 0; i < 1000; i++) {
        char entry[2000] = {0};
        char *rest = stpcpy(entry, starts[i % 2]);
        random_fill((uint8_t *)rest, random_below(sizeof entry - 20));
        struct outcome outcome = READ(entry);
        assert_defaults(outcome, 1);
        assert_non_null(strstr(outcome.message, ": expected "));
        for (const char *at = outcome.message; *at; at++)
            assert_false(iscntrl((unsigned char)*at));
    }
}

TEST(each_option_is_spelt_as_its_variable)
{
    for (const struct setting *s = setting_table; s < setting_table + setting_count; s++) {
        char variable[64] = "MPITRACE_";
        for (size_t i = 0, at = strlen(variable); s->option[i]; i++)
            variable[at + i] = s->option[i] == '-' ? '_' : (char)toupper(s->option[i]);
        assert_string_equal(s->variable, variable);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(without_settings_events_are_traced),
        SEEDED(an_empty_variable_is_unset),
        SEEDED(a_folder_is_where_a_person_meant_it),
        SEEDED(a_size_is_written_in_its_largest_unit_and_never_rounded_up),
        SEEDED(words_are_understood_in_any_case_and_among_blanks),
        SEEDED(a_bad_value_keeps_its_default_and_says_what_was_expected),
        SEEDED(an_unknown_variable_is_named_with_the_known_ones_but_not_its_value),
        SEEDED(a_size_is_read_as_people_write_it),
        SEEDED(a_complaint_is_one_plain_line_with_its_advice_whatever_was_typed),
        SEEDED(each_option_is_spelt_as_its_variable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
