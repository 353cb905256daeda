/* The source frames at a binary's addresses, as a table that is kept with the run. */
#ifndef RUN_FRAMES_H
#define RUN_FRAMES_H

#include "run/binaries.h"

/* Texts are the binary's own bytes, in any encoding. */
struct frame {
    uint64_t address;     /* a return address, as in the binary's file */
    const char *function; /* or NULL */
    const char *file;     /* or NULL */
    int line;
    /* Where the function has no name: how far `address` is from its start. 0 if that is unknown. */
    int offset;
};

/* Asking for this address adds the binary's variables to a table. Each has a frame with its name at
 * this plus its start, and a blank one at its end. */
#define FRAMES_OF_VARIABLES (UINT64_C(1) << 63)

struct frame_table {
    uint64_t detail; /* of the file that it was made from: see struct binary. 0 if there was none */
    GArray *frames;  /* by address; at one address the innermost comes first */
    GStringChunk *texts;
};

struct frame_table *frame_table_new(uint64_t detail);
void frame_table_free(struct frame_table *table);

/* Appends a frame, and copies its texts. Add frames in the order of the table. */
void frame_table_add(struct frame_table *table, struct frame frame);

/* Returns the number of frames at the address, which is 0 if it is not in the table. */
guint frame_table_find(const struct frame_table *table, uint64_t address,
                       const struct frame **first);

/* `return_addresses` holds uint64_t, in any order and with repeats; this sorts it. Each gets at
 * least one frame, which is blank if the binary says nothing about it. */
struct frame_table *frame_table_resolve(const struct binary *binary, GArray *return_addresses);

/* Returns an empty table if the run keeps no sound one for this module's binary. */
struct frame_table *frame_table_load(const struct run *run, const struct module *module);
bool frame_table_save(const struct frame_table *table, const struct run *run,
                      const struct module *module);

#endif
