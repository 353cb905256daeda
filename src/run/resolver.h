/* Finds the function, file and line of many addresses in one pass over a binary's symbols and debug
 * information. */
#ifndef RUN_RESOLVER_H
#define RUN_RESOLVER_H

#include "run/binaries.h"
#include "run/frames.h"

/* `return_addresses` holds uint64_t, in any order and with repeats; this sorts it. Each gets at
 * least one frame, which is blank if the binary says nothing about it. */
struct frame_table *resolver_run(const struct binary *binary, GArray *return_addresses);

#endif
