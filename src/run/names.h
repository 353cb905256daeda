/* Makes the names of functions fit for the screen. */
#ifndef RUN_NAMES_H
#define RUN_NAMES_H

/* A C++ name without its return type, template arguments and parameters, for g_free():
 * "void Foam::reduce<double>(double&) const" becomes "Foam::reduce". Other names stay whole. */
char *name_shortened(const char *name);

#endif
