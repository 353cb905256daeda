/* A rank's state as text with placeholders for its numbers, so that similar ranks have one text. */
#ifndef STATS_STATUS_TEMPLATE_H
#define STATS_STATUS_TEMPLATE_H

#include "stats/status/words.h"

/* Each stands in the text for the next number. Escaped names hold no such character. */
enum placeholder {
    PLACEHOLDER_RANK = 1, /* to be read as "rank 3" */
    PLACEHOLDER_PEER,     /* a rank or a tag, as a bare number */
    PLACEHOLDER_NUMBER,
    PLACEHOLDER_DURATION,
    PLACEHOLDER_LIMIT
};

struct template
{
    GString *text;   /* lines, with nothing after the last */
    GArray *numbers; /* int64_t */
};

/* Appends to both. */
void template_of_rank(struct template *out, const struct job_status *status, int rank, bool whole);

#endif
