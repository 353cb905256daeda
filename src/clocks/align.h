/* Puts all hosts of a run on one clock. It is the last step of opening a run. */
#ifndef CLOCKS_ALIGN_H
#define CLOCKS_ALIGN_H

#include "engine/exchange.h"
#include "run/run.h"

/* The result is kept with the run, so only the first command reads events for it. All `processes`
 * must call it, unless that is NULL. Nothing changes the run after this. */
void clocks_align(struct run *run, struct exchange *processes);

#endif
