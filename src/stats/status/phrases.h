/* A rank's state as text with its numbers held apart, so that ranks can be told to be alike. */
#ifndef STATS_STATUS_PHRASES_H
#define STATS_STATUS_PHRASES_H

#include "stats/status/words.h"

/* Each stands in the text for the next number. Escaped names hold no such character. */
enum blank {
    BLANK_RANK = 1, /* to be read as "rank 3" */
    BLANK_PEER,     /* a rank or a tag, as a bare number */
    BLANK_NUMBER,
    BLANK_DURATION,
    BLANK_LIMIT
};

struct phrases {
    GString *text;   /* lines, with nothing after the last */
    GArray *numbers; /* int64_t */
};

/* Appends to both. */
void phrases_of_rank(struct phrases *out, const struct job_status *status, int rank, bool whole);

#endif
