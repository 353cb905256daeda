/* Writes a profile for people and for programs. */
#ifndef STATS_RENDER_RENDER_H
#define STATS_RENDER_RENDER_H

#include "stats/profile/call_counts.h"
#include "stats/profile/profile.h"

enum {
    JSON_SCHEMA = 1 /* it rises when a key goes, or changes its meaning */
};

/* One screen: the verdict, the top calls, and how to see more of the run at `path`. */
void render_screen(GString *out, const struct profile *profile, const char *path, bool colour);

/* The first line and the top calls of that screen, for a run that was not analysed. */
void render_counts(GString *out, const struct call_counts *counts, bool colour);

/* The verdict alone, with nothing left out. */
void render_verdict(GString *out, const struct profile *profile, bool colour);

/* Its parts, in their order. */
enum verdict_part {
    VERDICT_RUN,
    VERDICT_PREFACE, /* what bears on all the rest */
    VERDICT_CAUSES,
    VERDICT_EFFICIENCY,
    VERDICT_SPOTS,
    VERDICT_WARNINGS,
    VERDICT_PARTS
};

void render_verdict_part(GString *out, const struct profile *profile, enum verdict_part part,
                         bool colour);

/* A table with its title and notes, after a blank line unless `out` is empty. */
void render_table(GString *out, const struct sheet *sheet, bool colour);

/* The keys that say which run this is, and whether it is complete. The caller owns the object. */
json_t *run_json(const struct run *run);

/* One object, whose keys docs/stats.md describes. The caller owns it. */
json_t *profile_json(const struct profile *profile);

/* The same as text, with a line for each row, and without holding it all at once. */
void render_json(GString *out, const struct profile *profile);

#endif
