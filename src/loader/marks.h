/* The loader's side of mpitrace.h. It holds a program's marks until MPI and a tracer are loaded. */
#ifndef LOADER_MARKS_H
#define LOADER_MARKS_H

#include "mpitrace.h"

/* Passes the marks that were held, and all later ones, to `tracer`. */
void marks_connect(mpitrace_function tracer);

#endif
