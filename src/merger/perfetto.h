/* The Perfetto writer: a run as Trace Event JSON. */
#ifndef MERGER_PERFETTO_H
#define MERGER_PERFETTO_H

#include "merger/merger.h"

extern const struct writer perfetto_writer;

#endif
