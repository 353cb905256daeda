/* What the ranks' files tell of how their job was launched, where that explains a fault. */
#ifndef RUN_LAUNCH_H
#define RUN_LAUNCH_H

#include "run/run.h"

/* Continues a sentence that says that the ranks in `missing` were not traced with the cause. */
void launch_explain_missing(GString *line, const struct run *run, const GArray *missing);

#endif
