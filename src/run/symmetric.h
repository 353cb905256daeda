/* OpenSHMEM's symmetric addresses, in a form that is the same on all PEs, and their names. */
#ifndef RUN_SYMMETRIC_H
#define RUN_SYMMETRIC_H

#include "run/run.h"

/* An address has a displacement in the window of symmetric memory. That of a variable is its
 * address in the program's file. The first block of the heap is here, and others are on either
 * side. */
#define HEAP_DISPLACEMENT (INT64_C(1) << 56)

static inline int64_t symmetric_displacement(const struct symmetric_definition *memory,
                                             uint64_t address)
{
    bool is_variable = address >= memory->begin && address < memory->end;
    return (int64_t)(address - (is_variable ? memory->bias : memory->heap - HEAP_DISPLACEMENT));
}

/* Where an address is in a block of the heap. */
struct in_block {
    uint64_t site; /* 1 + the id of the site that allocated it, or 0 if no block is known */
    int64_t offset;
};

/* The name is "table", or "heap(app.c:12)" for a block. It is the program's or "heap" where no more
 * is known. It lives as long as the run. */
struct symmetric_name {
    const char *name;
    int64_t offset;
};

/* Any thread may ask. */
struct symmetric_name symmetric_name(const struct run *run, int64_t displacement,
                                     struct in_block block);

/* Like "table+16", or without an offset of 0. It lives as long as the run. */
const char *symmetric_label(const struct run *run, int64_t displacement, struct in_block block);

/* Returns a new list of every name that an address of the run can have. */
GPtrArray *symmetric_names(const struct run *run);

#endif
