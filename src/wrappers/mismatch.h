/* Notices a program that uses another MPI than the library was built for. Their handles differ, so
 * its calls cannot even be forwarded. One that is linked with its MPI is started again without the
 * library, before main(). */
#ifndef WRAPPERS_MISMATCH_H
#define WRAPPERS_MISMATCH_H

#include <stdint.h>

/* For a program that loads its MPI late: if the code at `caller` has another, says so and exits. */
void mismatch_check(uintptr_t caller);

/* Says so, once, if a layer that comes ahead of this library defines `name` too: calls would go
 * missing unnoticed. `next` is the definition that this library forwards to. */
void mismatch_check_order(const char *name, const void *next);

#endif
