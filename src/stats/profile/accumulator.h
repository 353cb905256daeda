/* The parts of the profile's pass. Each sums up one subject, and then makes its tables. */
#ifndef STATS_PROFILE_ACCUMULATOR_H
#define STATS_PROFILE_ACCUMULATOR_H

#include "stats/profile/timing.h"

/* Sums depend on no option but the focus, so that those which a run keeps serve every command. */
struct accumulator {
    /* Returns empty sums, which it has made a part of the state. */
    void *(*open)(struct state *state, const struct run *run, const struct worker *worker);
    bool (*needs_steps)(const struct run *run); /* NULL if it always does */
    void (*step)(void *sums, const struct step *step);
    /* Takes calls that are not events, after their rank's last step. They have no place in time,
     * so only a focus on the whole run has them. It may be NULL. */
    void (*total)(void *sums, int rank, const struct call_total *total);
    /* Makes its sheets, which may point into `sums`. */
    void (*finish)(void *sums, struct profile *profile);
};

extern const struct accumulator calls_accumulator, ranks_accumulator, regions_accumulator,
    counters_accumulator, traffic_accumulator, windows_accumulator;

/* For figures that only events add to, in a run with OMITTED_FILTER. */
#define NOTE_FILTERED "The calls that the filter left out count as outside MPI."

/* Whether the sums of calls_accumulator have any function of MPI. */
bool calls_include_mpi(const void *sums);

/* Sets the profile's `split`, from the time of each function and that which was only counted. */
void split_time(struct profile *profile, const nanos *times, nanos only_counted);

/* Makes the sheets of the finished diagnosis. */
void diagnosis_sheets(struct profile *profile);

/* Makes the sheets of the causes and the critical path, and completes the efficiency. */
void cause_sheets(struct profile *profile);

/* The send or transfer that an action starts, or NULL; also NULL if it is in the totals. */
static inline const struct operation *started_by(const struct action *action)
{
    const struct operation *op = action->operation;
    if (action->kind != ACTION_START || op->unrecorded)
        return NULL;
    return op->kind == OP_SEND || is_transfer(op) ? op : NULL;
}

static inline void traffic_add(struct traffic *sum, struct traffic more)
{
    sum->sent += more.sent;
    sum->received += more.received;
}

#endif
