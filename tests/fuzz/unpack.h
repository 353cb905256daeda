/* Makes the files of a run from a fuzzer's input, which to_input.py makes from a run.
 *
 * An input is a series of pieces: PIECE_MARK, a byte that is 2 * rank + 1 for a live file, three
 * bytes of offset for a live file, and the contents. In an events file, a chunk reaches from one
 * magic to the next and gets its true size and checksum, so that changes to it are read. */
#ifndef FUZZ_UNPACK_H
#define FUZZ_UNPACK_H

#include <stddef.h>
#include <stdint.h>

#define PIECE_MARK "\xf5PC\xf5"

/* Replaces the rank files in the folder `raw`, a descriptor. */
void unpack(int raw, const uint8_t *data, size_t size);

#endif
