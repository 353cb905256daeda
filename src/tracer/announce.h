/* Names the run's folder in the output of a batch job. A batch system kills a job with all that it
 * started, so nothing can be said at the end. */
#ifndef TRACER_ANNOUNCE_H
#define TRACER_ANNOUNCE_H

/* Outside a batch job it says nothing. One rank of a job calls it. */
void announce_run(const char *folder);

#endif
