/* Makes one run of the parts that its job left in several places. */
#ifndef RUN_JOIN_H
#define RUN_JOIN_H

#include "run/opening.h"

/* Like opening_begin(), for a list of paths that ends in NULL. It fails unless all are parts of one
 * run. A rank that several parts have is taken from the first. */
bool opening_join(struct opening *opening, char *const *paths, GError **error);

#endif
