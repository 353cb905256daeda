/* Lists of world ranks, as GArrays of int, and how they are written for people. */
#ifndef RUN_RANK_LIST_H
#define RUN_RANK_LIST_H

#include "base/keyed.h"
#include "run/run.h"

enum {
    FEW_RANGES = 4 /* as many as suit a sentence */
};

static inline GArray *rank_list_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(int));
}

/* Adds the members that are ranks of this job. `group` may be NULL. */
void rank_list_add_group(GArray *ranks, const struct group *group);

/* Sorts, and drops repeats. The functions below need that. */
void rank_list_settle(GArray *ranks);
bool rank_list_has(const GArray *ranks, int rank);

/* Appends "0-3,8"; after `most` ranges, the rest are only counted. */
void ranks_append(GString *out, const int *ranks, size_t count, size_t most);
/* Likewise, after the word "rank" or "ranks". The second shows FEW_RANGES. */
void rank_list_append_most(GString *out, const GArray *ranks, size_t most);
void rank_list_append(GString *out, const GArray *ranks);

#endif
