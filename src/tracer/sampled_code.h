/* Finds the module of a sample's address, while the program goes on loading and unloading them.
 * Only the sampler calls these. */
#ifndef TRACER_SAMPLED_CODE_H
#define TRACER_SAMPLED_CODE_H

#include "format/definitions.h"

/* Call it once, before the sampler's thread exists. */
void sampled_code_setup(void);

/* Turns the samples' addresses into modules and offsets, both 0 where the code is not known. They
 * must have been taken since the last call. */
void sampled_code_locate(struct raw_sample *samples, size_t count);

#endif
