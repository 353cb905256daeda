/* Writes a profile for people and for programs. */
#ifndef STATS_RENDER_H
#define STATS_RENDER_H

#include "stats/profile.h"

/* Appends a headline and a table. Functions after the first `most_rows` share one row. */
void render_text(GString *out, const struct profile *profile, size_t most_rows);

void render_json(GString *out, const struct profile *profile);

#endif
