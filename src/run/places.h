/* Finds the place in the program that a user should be told for a call: its caller above any layer
 * of wrappers around MPI. */
#ifndef RUN_PLACES_H
#define RUN_PLACES_H

#include "run/symbols.h"

/* The first frame of the site's stack that is not a wrapper's. A NULL site gives the label
 * "unknown". The first request resolves all sites; any thread may ask. */
const struct location *place_location(const struct run *run, const struct site *site);

/* The frame of the wrapper that is called there, or NULL if MPI is. */
const struct location *place_wrapper(const struct run *run, const struct site *site);

/* The short name of the place's function, where its label alone says too little: it has no line, or
 * that line has no MPI call. Otherwise NULL. Equal names have one address. */
const char *place_owner(const struct run *run, const struct site *site);

/* One site for all those whose place_location() is the same line, to fold results by. It is the
 * same in every process that opens the run. NULL gives NULL. */
const struct site *place_site(const struct run *run, const struct site *site);

/* Whether so much of a place's time rests on guessed stacks that the user must be told. */
static inline bool place_is_estimate(nanos guessed, nanos time)
{
    return guessed > time / 20;
}

#define PLACE_ESTIMATE_MARK " (estimated from sampled stacks)"

/* A sentence on how to get the names that stripped binaries withhold, for g_free(). NULL if
 * there are none, or if no place has been asked for. */
char *places_unnamed(const struct run *run);

#endif
