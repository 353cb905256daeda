/* The options that choose a part of a run: --from, --to and --ranks. */
#ifndef CLI_CUT_H
#define CLI_CUT_H

#include "cli/cli.h"

/* As they were typed; each may be NULL. */
struct cut_options {
    const char *from, *to, *ranks;
};

/* Refuses what is wrong whatever the run, for `command`. */
void cut_check(const struct command *command, const struct cut_options *options);

/* For each rank of the run, whether it is in a list that cut_check() has passed; for g_free().
 * NULL, after saying why, if the run lacks one of them. */
bool *cut_ranks(const struct command *command, const char *list, const struct run *run);

/* Cuts the run, if any option was given. False, after saying why, if it has no such part. */
bool cut_apply(const struct command *command, const struct cut_options *options, struct run *run);

#endif
