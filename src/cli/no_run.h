/* Finds out why a job left no run, or a run without some of its ranks. */
#ifndef CLI_NO_RUN_H
#define CLI_NO_RUN_H

#include <stdbool.h>

#include "cli/launch.h"

/* Says why nothing was traced. `job` is the command, and `status` is from waitpid(). `reported` is
 * the cause that a rank gave, or NULL. */
void no_run_explain(const struct launch *launch, char **job, int status, const char *reported);

/* Says so, and returns true, if the run at `path` has no rank's file and its disk is full. */
bool no_run_explain_full_disk(const char *path);

/* Says so if the command names a program that cannot be traced because it is linked statically. */
void no_run_name_static_program(char **job);

#endif
