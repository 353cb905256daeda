/* Keeps, of any number of orders, the tightest for each set of parties in each bin of time. Bins
 * widen as needed to keep within a budget, which grows with the hosts and the hours. A sample that
 * has let many orders break is too thin for these clocks, and may double. */
#ifndef CLOCKS_SAMPLE_H
#define CLOCKS_SAMPLE_H

#include "clocks/align.h"

/* Bins start at 2^shift nanoseconds. */
struct sampler *sampler_new(const struct aligner *aligner, unsigned shift);

/* Copies the order if it is the tightest so far. */
void sampler_offer(struct sampler *sampler, const struct order *order);

/* Adds what it has kept to the aligner's orders, and frees the sampler. Returns the least slack of
 * an order that it did not keep, or INT64_MAX. */
int64_t sampler_finish(struct sampler *sampler, struct aligner *aligner);

#endif
