/* A PAPI of the tracer's own, in a link namespace apart from the program.
 *
 * PAPI runs one event set for each component and thread, and PAPI_shutdown() ends everyone's. With
 * two instances, the program may initialize, start and shut down its own whenever it likes. */
#ifndef TRACER_PAPI_H
#define TRACER_PAPI_H

#include <stdbool.h>

/* These return NULL, or else the reason for the failure, which lasts until the next call. */

/* Call it once, before any of the others. */
const char *papi_load(void);

/* Which component has this counter, and its code there: two names may have the same. */
const char *papi_find(const char *name, int *component, int *code);

/* `*set` is PAPI_NO_SET at first. All of its counters are of one component. */
const char *papi_add(int *set, const char *name);
const char *papi_start(int set);

enum {
    PAPI_NO_SET = -1
};

/* Stops and frees a set, in whatever state. */
void papi_drop(int *set);

/* A thread other than the one that loaded PAPI calls this before anything else. */
void papi_enter_thread(void);
void papi_leave_thread(void);

/* Whether this is the component of software-defined events, which the program itself counts. */
bool papi_is_software(int component);

/* PAPI_read(): 0, or a code for papi_reason(). */
extern int (*papi_read)(int set, long long *values) __attribute__((visibility("hidden")));
const char *papi_reason(int code);

#endif
