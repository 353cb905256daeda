/* libmpitrace_below.so stands in for the PMPI_ names, under any layer that defines MPI_ ones. */
#ifndef WRAPPERS_BELOW_H
#define WRAPPERS_BELOW_H

#include "functions.h"

/* Where the library's MPI_ names lead: to a layer's definition, which they must not hide, or else
 * to the wrapper, since MPI's own definition would go past it. */
const union real_functions *layer_above(void);

#endif
