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

/* The part of the run that the options choose; its `ranks` are for g_free(). False, after saying
 * why, if the run has no such part. */
bool cut_choose(const struct command *command, const struct cut_options *options,
                const struct run *run, struct cut *cut);

#endif
