/* The options that choose a part of a run: --from, --to, --ranks and --region. */
#ifndef CLI_CUT_H
#define CLI_CUT_H

#include "cli/cli.h"
#include "stats/profile/profile.h"

/* As they were typed; each may be NULL. */
struct cut_options {
    const char *from, *to, *ranks, *region;
};

/* A command lists these among its options and in its help, and hands them to cut_take_option(). */
enum {
    OPTION_FROM = 1 << 13,
    OPTION_TO,
    OPTION_REGION
};
/* clang-format off */
#define SPAN_OPTIONS \
    {"from", required_argument, NULL, OPTION_FROM}, {"to", required_argument, NULL, OPTION_TO}
#define FOCUS_OPTIONS SPAN_OPTIONS, {"region", required_argument, NULL, OPTION_REGION}
/* clang-format on */
#define SPAN_HELP                                                              \
    "      --from TIME\n"                                                      \
    "              leave out what is before TIME, such as 1.5s, 200ms or 2m\n" \
    "      --to TIME\n"                                                        \
    "              leave out what is after TIME\n"
#define FOCUS_HELP                    \
    SPAN_HELP "      --region NAME\n" \
              "              leave out what is outside this region of the program\n"

/* Returns false if the option that was just read is none of those. */
bool cut_take_option(struct cut_options *options, int option);

/* Says what is wrong whatever the run, for g_free(); or returns NULL. */
char *cut_misuse(const struct cut_options *options);

/* Refuses that, for `command`. */
void cut_check(const struct command *command, const struct cut_options *options);

/* These take options that have been checked, and return false, after saying why, if the run has no
 * such part. The cut's `ranks` are for g_free(). */
bool cut_choose(const struct cut_options *options, const struct run *run, struct cut *cut);
bool cut_choose_focus(const struct cut_options *options, const struct run *run,
                      struct focus *focus);

/* Only the analysis shows whether any thread is ever in its focus. Says so if none is. */
bool cut_was_found(const struct profile *profile);

#endif
