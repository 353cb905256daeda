/* Says what a cause's ranks did in the time by which they were slower than the other ranks. */
#ifndef STATS_SAMPLES_EXCESS_H
#define STATS_SAMPLES_EXCESS_H

#include "stats/causes/causes.h"
#include "stats/samples/sampled.h"

/* Fills in each cause's activity and function. */
void excess_explain(const struct sampled *sampled, struct causes *causes);

#endif
