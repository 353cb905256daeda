/* The processes that write one archive together. All of them must make the same calls here. */
#ifndef MERGER_TEAM_H
#define MERGER_TEAM_H

#include <otf2/otf2.h>

#include "run/run.h"

/* Member 0 leads. */
struct team {
    int member, size;
    OTF2_ErrorCode (*join)(OTF2_Archive *archive);   /* sets its collective callbacks */
    void (*maximum)(uint64_t *values, size_t count); /* of each over all members, for all */
    void (*broadcast)(void *bytes, size_t size, int from);
};

/* This process alone. */
extern const struct team team_of_one;

/* Gives every member the bytes that `from` has. */
void team_share(const struct team *team, GByteArray *bytes, int from);

/* The text of the first member that has one, for g_free(); NULL if none has. */
char *team_first_text(const struct team *team, const char *text);

#endif
