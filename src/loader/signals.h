/* Shows the tracer each change to the action for SIGBUS, as the program or a library makes it.
 *
 * The C library's functions are redirected as MPI's are, so no name is added. Each call goes on to
 * the definition that it would have reached, which may be a sanitizer's. */
#ifndef LOADER_SIGNALS_H
#define LOADER_SIGNALS_H

#include "tracer/faults.h"

/* The tracer's `struct faults_hooks`. Change the number with any change to that type. */
#define SIGNALS_SYMBOL mpitrace_plugin_signals_1

/* Call it once, while no other thread can load a library. */
void signals_redirect(const struct faults_hooks *tracer);

#endif
