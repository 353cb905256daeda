/* Serves a program that opens libmpitrace.so in place of its MPI and looks functions up in it. */
#ifndef LOADER_HANDLE_H
#define LOADER_HANDLE_H

/* From now on, dlsym() on `handle` searches `substitute` too, for the objects loaded so far. The
 * loader cannot simply depend on an MPI: that would choose the MPI of every process it is in. */
void handle_extend(void *handle, void *substitute);

#endif
