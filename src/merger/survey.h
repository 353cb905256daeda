/* Makes the view of a run that the writers are given. */
#ifndef MERGER_SURVEY_H
#define MERGER_SURVEY_H

#include "engine/engine.h"

/* `cut` is NULL for the whole run, and its ranks must outlive the view. This costs a pass over the
 * events up to its end, but for a whole run only if a pause or a filter has left messages out.
 * `processes` is as in a reading; all of them must call this, and must later read the same ranks.
 */
struct view *survey_view(const struct run *run, const struct cut *cut, struct exchange *processes);
void view_free(const struct run *run, struct view *view);

/* How many bytes one pass over the ranks of the view reads. */
uint64_t view_event_bytes(const struct run *run, const struct view *view);

#endif
