/* Turns the stack of a call into a site, without the frames of MPI and of the tracer.
 *
 * A call's origin is usually just its return address. That is not enough when more frames are asked
 * for, when it lies in MPI's bindings, or once an unloaded library has freed addresses for another.
 * Each of these sets DETOUR_CALLERS, and origins then come from here. */
#ifndef TRACER_CALLERS_H
#define TRACER_CALLERS_H

#include "format/definitions.h"

/* Sites have up to `wanted` frames from now on. Call it once. It prints nothing. */
void callers_setup(unsigned wanted);

/* Says what has gone wrong. One rank of a job calls it. */
void callers_report(void);

/* An origin that stands for the whole site of this thread's call that returns to `address`. */
uint64_t callers_origin(uint64_t address);

/* The site of any origin, as an id; 0 is no site. The first request writes its definition. */
uint32_t id_of_site(uint64_t origin);

#endif
