/* Follows the ranks of one run while its job runs. As long as one of a few sentinels completes
 * calls, it looks at no other rank. Once they all stand still, it surveys every rank.
 *
 * Times are on the caller's clock, and a length is only ever what has been seen for sure. */
#ifndef CLI_WATCH_H
#define CLI_WATCH_H

#include <sys/types.h>

#include "run/run.h"

#define SECOND ((nanos)1000000000)

struct watch;

/* `job` is the user's command, and `survey_after` how long the sentinels must stand still. */
struct watch *watch_new(pid_t job, nanos survey_after);
void watch_free(struct watch *watch);

/* Call it at each tick, with the path that the run has now. */
void watch_look(struct watch *watch, const char *path, nanos now);

/* Looks at every rank. */
void watch_survey(struct watch *watch, nanos now);

/* For how long no rank has completed a call or been stopped. Only a survey confirms it. */
nanos watch_stall(const struct watch *watch, nanos now);

/* What the latest survey found. */
enum watch_state {
    WATCH_ENDED,   /* no rank is known to run */
    WATCH_OUTSIDE, /* a rank is before the end of MPI_Init or past MPI_Finalize, and the job goes on
                    */
    WATCH_UNSEEN,  /* some rank's calls cannot be seen from here */
    WATCH_AFAR,    /* all can be seen, but none runs on this host */
    WATCH_SEEN,
};
enum watch_state watch_state(const struct watch *watch);

/* What the ranks show of a deadlock that has lasted a given time. */
struct suspicion {
    nanos length;   /* for which a rank has been in one call; 0 if there is no suspicion */
    bool all_wait;  /* no rank does anything but wait in MPI */
    uint64_t bytes; /* about how many a diagnosis would read */
    int ranks;
};

/* Gives a suspicion of the same call again only once it has lasted twice as long. */
struct suspicion watch_suspect(struct watch *watch, nanos now, nanos least);

#endif
