/* Records where every thread of the process runs, and for how long it has or lacks a core.
 *
 * The kernel takes the samples. A thread of the library's own collects them a few times a second.
 * That thread blocks every signal, has none of the program's descriptors, and calls no MPI. The
 * callers of these functions take turns. */
#ifndef TRACER_SAMPLER_H
#define TRACER_SAMPLER_H

/* Notes the threads that exist, so that those which MPI adds can be told from them. */
void sampler_before_init(void);

/* Samples each thread so many times a second, until sampler_stop() or the end of the calling
 * thread. With a rate of 0 there is no thread, and times are read only now and at the stop. */
void sampler_start(unsigned rate);
void sampler_stop(void);

/* Call it when a pause begins, and when it ends. A signal handler may. */
void sampler_switch(void);

#endif
