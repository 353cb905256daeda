/* Finds the function, file and line of many addresses in one pass over a binary's symbols and debug
 * information. */
#ifndef READER_RESOLVER_H
#define READER_RESOLVER_H

#include "reader/binaries.h"
#include "reader/frames.h"

/* `return_addresses` holds uint64_t, in any order and with repeats; this sorts it. Each gets at
 * least one frame, which is blank if the binary says nothing about it. */
struct frame_table *resolver_run(const struct binary *binary, GArray *return_addresses);

#endif
