/* The regions that a thread has open at some moment. */
#ifndef RUN_NESTING_H
#define RUN_NESTING_H

#include "base/table.h"
#include "run/run.h"

/* NULL stands for no region. The run keeps one copy of each nesting until it is closed. A pointer
 * means nothing to another process; a region's number does. */
struct nesting {
    struct entry entry;
    const struct text *region;   /* the innermost */
    const struct nesting *outer; /* the others, each of them once */
    bool recursive;              /* `region` is among the others too */
};

/* Returns the nesting after `region` has begun inside `outer`. Any thread may ask. */
const struct nesting *nesting_enter(const struct run *run, const struct nesting *outer,
                                    const struct text *region);

/* The key of the entry that nesting_enter() returns. */
static inline uint64_t nesting_key(const struct nesting *outer, const struct text *region)
{
    return table_key(outer && outer->recursive ? outer->outer->entry.key
                     : outer                   ? outer->entry.key
                                               : 0,
                     region->id + 1);
}

static inline bool nesting_has(const struct nesting *nesting, const struct text *region)
{
    while (nesting && nesting->region != region)
        nesting = nesting->outer;
    return nesting;
}

/* The innermost region as a number that all workers agree on, or 0 for none. */
static inline uint32_t region_number(const struct nesting *nesting)
{
    return nesting ? nesting->region->id + 1 : 0;
}

/* Returns NULL for 0. */
static inline const char *region_name(const struct run *run, uint32_t number)
{
    return number ? ((const struct text *)run->texts->pdata[number - 1])->text : NULL;
}

#endif
