/* The call tree: each function with all the MPI calls that were made below it. */
#ifndef STATS_PROFILE_TREE_H
#define STATS_PROFILE_TREE_H

#include "stats/profile/accumulator.h"

struct tree_sums {
    uint64_t count, guessed_count; /* the latter are calls whose stack is a guess */
    nanos time, guessed_time, waiting;
    struct traffic traffic;
};

/* The state owns the result. */
struct tree *tree_new(struct state *state, const struct run *run);

/* Adds calls with this stack, which may be NULL. Sums wrap around, so calls can be taken away. */
void tree_add(struct tree *tree, const struct function *function, const struct site *stack,
              struct tree_sums sums);

/* Has a row for each node, after that of its caller. */
struct sheet tree_sheet(struct tree *tree, const struct profile *profile);

#endif
