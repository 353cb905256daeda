/* The steps of opening a run, for a caller that divides its files among threads or processes. */
#ifndef RUN_OPENING_H
#define RUN_OPENING_H

#include "run/source.h"

struct opening {
    struct run *run;
    const GPtrArray *names; /* of all that is in RUN/raw, in the order of their ranks */
    GPtrArray *sources;     /* one for each events file among them */
};

/* Lists the run's folder, and opens no rank's file. After a failure there is nothing to end. */
bool opening_begin(struct opening *opening, const char *path, GError **error);
/* Likewise for files that have been listed. It takes `raw` over. */
void opening_begin_with(struct opening *opening, struct raw *raw);

/* Each source must have been looked at. `check` is called just before one is loaded, and must see
 * to it that it is checked, so only a few ranks' findings need be in memory at once. This reads no
 * file itself, so the same findings give every process the same run. */
void opening_load(const struct opening *opening,
                  void (*check)(struct source *source, void *context), void *context,
                  GError **error);

/* Returns the run, or NULL if no rank was loaded. */
struct run *opening_end(struct opening *opening);

#endif
