/* Keeps, of any number of orders, the tightest for each set of parties in each bin of time. Bins
 * widen as needed to keep within a budget, which grows with the hosts and the hours. A sample that
 * has let many orders break is too thin for these clocks, and may double. */
#ifndef CLOCKS_SAMPLE_H
#define CLOCKS_SAMPLE_H

#include "clocks/aligner.h"

/* Bins start at 2^shift nanoseconds. */
struct sampler *sampler_new(const struct aligner *aligner, unsigned shift);

/* Copies the order if it is the tightest so far. */
void sampler_offer(struct sampler *sampler, const struct order *order);

/* What a sampler keeps does not depend on the order of the offers, so samples can be merged.
 * `scratch` has room for any order. */
void sampler_save(const struct sampler *sampler, GByteArray *out);
void sampler_merge(struct sampler *sampler, struct byte_reader *in, struct order *scratch);

/* Moves what it has kept to the aligner's orders. Returns the least slack of an order that it did
 * not keep, or INT64_MAX. */
int64_t sampler_hand_over(struct sampler *sampler, struct aligner *aligner);
void sampler_free(struct sampler *sampler);

#endif
