/* Decides how much is recorded: which functions, and up to what size. Any thread may ask. */
#ifndef TRACER_VOLUME_H
#define TRACER_VOLUME_H

#include "settings/settings.h"
#include "tracer/tracer.h"

/* Call it once, when tracer_functions is set. */
void volume_setup(const struct settings *settings, size_t function_count);

/* What is wrong with the settings that only the list of functions could show, or NULL. */
const char *volume_complaint(void);

/* Whether MPITRACE_CALLS leaves this function out. */
bool volume_filters(uint32_t function);

/* Whether it leaves out every call of the family that could be an event. */
bool volume_filters_family(enum family family);

/* Whether a call that begins now is only to be counted, by a pause or the filter. */
bool volume_hides(uint32_t function);

/* The limit of MPITRACE_MAX_SIZE, or 0. */
uint64_t volume_max_size(void);

/* Counts bytes that were recorded. False once they reach the size limit, which stops events. */
bool volume_spend(size_t size);

/* Whether a definition of this size is still worth its place in the file. */
bool volume_admits(enum chunk_type type, const void *definition, size_t size);

#endif
