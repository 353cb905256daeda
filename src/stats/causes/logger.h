/* The pass that writes the wait log. */
#ifndef STATS_CAUSES_LOGGER_H
#define STATS_CAUSES_LOGGER_H

#include "engine/engine.h"
#include "stats/causes/log.h"

/* Its context is a struct wait_log. */
extern const struct pass_type logger_pass;

/* Gives the log the stretches and sums of the merged state, which must then outlive its readers. */
void logger_finish(void *state);

#endif
