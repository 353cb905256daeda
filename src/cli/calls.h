/* Checks MPITRACE_CALLS against the functions that the installed library wraps. */
#ifndef CLI_CALLS_H
#define CLI_CALLS_H

#include <stdbool.h>

/* False, after saying why, if the library would not accept `selection`. */
bool calls_check(const char *selection);

#endif
