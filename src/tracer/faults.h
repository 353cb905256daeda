/* Keeps the program alive when a buffer's page of the live file is gone, after a truncation, a
 * quota or an eviction. Touching such a page raises SIGBUS. The handler puts zeroed memory in the
 * buffer's place, which live_is_intact() then shows, and passes every other SIGBUS on to the action
 * that the program or MPI had set. The caller takes turns, except with the hooks. */
#ifndef TRACER_FAULTS_H
#define TRACER_FAULTS_H

#include <signal.h>

#include "format/live.h"

/* Adds a buffer that is about to be mapped from the file, and installs the handler. */
void faults_watch(struct live *buffer);

/* Installs the handler again if another has taken its place. */
void faults_rearm(void);

/* Restores the action that the handler stands in for, until faults_rearm(). */
void faults_disarm(void);

/* Replaces the buffer with zeroed memory that depends on no file. False if there is no memory. */
bool faults_detach(struct live *buffer);

/* What this handler is installed with. The loader sets it to a function that runs no hook. */
typedef int (*sigaction_function)(int, const struct sigaction *, struct sigaction *);
extern sigaction_function faults_set_action;

/* If `action` is this handler, replaces it with the action that the handler stands in for. */
void faults_hide(struct sigaction *action);

/* Call it when the program has set an action. It keeps errno. */
void faults_changed(void);

/* For the loader. Any thread may call the two functions, also from a signal handler. */
struct faults_hooks {
    sigaction_function *set_action;
    void (*hide)(struct sigaction *action);
    void (*changed)(void);
};

#endif
