/* The size of a run's OTF2 archive, before it is written. */
#ifndef MERGER_OTF2_SIZE_H
#define MERGER_OTF2_SIZE_H

#include "run/run.h"

/* In bytes on disk; it errs on the high side. It reads every event once. */
uint64_t otf2_size_estimate(const struct run *run);

#endif
