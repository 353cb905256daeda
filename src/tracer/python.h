/* Puts a Python script's lines in the place of the frames of mpi4py and of the interpreter. */
#ifndef TRACER_PYTHON_H
#define TRACER_PYTHON_H

#include "tracer/modules.h"

/* Whether the process has a Python interpreter whose frames can be read. */
extern _Atomic bool python_is_present __attribute__((visibility("hidden")));

/* Looks at a module that has a frame on the stack. True if it is mpi4py or libffi in such a
 * process: then its frames only stand for the script's. Any thread may ask. */
bool python_learn_module(const struct module *module);

/* Whether the address is in a module for which python_learn_module() has been true. */
bool python_is_binding(const void *address);

/* `frames` holds `count` return addresses of this thread, the innermost first, and has room for
 * `most`. Replaces all from the first one in a binding or in the interpreter by the script's lines,
 * as frame_of_line() gives them. Returns the new count, or 0 if it has changed nothing. */
unsigned python_replace_frames(void **frames, unsigned count, unsigned most);

#endif
