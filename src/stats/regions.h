/* Time by the program's own regions, and its named values, summed over all ranks and threads. */
#ifndef STATS_REGIONS_H
#define STATS_REGIONS_H

#include <jansson.h>

#include "reader/event.h"

struct regions *regions_new(const struct run *run);
void regions_free(struct regions *regions);

/* Takes every event. Each rank's must come in order; ranks may be mixed in any way. */
void regions_feed(struct regions *regions, const struct event *event);

/* Adds the keys "regions" and "values" to a JSON object. */
void regions_add_json(const struct regions *regions, json_t *object);

/* Appends a table of each, or a line that says that there are none. */
void regions_append_text(const struct regions *regions, GString *out);

#endif
