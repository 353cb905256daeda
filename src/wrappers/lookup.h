/* Where calls are forwarded to. Each form of the library has its own definition of these. */
#ifndef WRAPPERS_LOOKUP_H
#define WRAPPERS_LOOKUP_H

/* Call it once, ahead of lookup_c(). */
void lookup_start(void);

/* The name of a library whose MPI calls go past the wrappers, or NULL. */
const char *lookup_bypass(void);

/* `function` is an enum function. */
void *lookup_c(unsigned function);

/* `name` is "mpi_put_" and `profiling_name` its twin, or both are the name of a variable. NULL if
 * the MPI has none. */
void *lookup_fortran(const char *name, const char *profiling_name);

#endif
