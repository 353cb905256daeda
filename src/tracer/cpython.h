/* Reads the calling thread's frames in CPython 3.9 to 3.14, without the GIL.
 *
 * That is safe because a thread's frames stand still while it is in an MPI call, they keep their
 * code objects alive, and the parts of a code object that are read here never change. Nothing is
 * written to the interpreter's memory. */
#ifndef TRACER_CPYTHON_H
#define TRACER_CPYTHON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Looks for an interpreter in the process. Returns an address in its code, or 0 if there is none or
 * its layout is not known. The other functions may be used once this has succeeded. */
uintptr_t cpython_attach(void);

/* A place in the bytecode. It is valid until the thread returns to Python. */
struct python_place {
    const void *code;
    size_t offset; /* in bytes */
};

/* Returns this thread's innermost frame, or NULL if it runs no Python code. */
const void *cpython_top_frame(void);

/* Gives the place of `*frame` or of the nearest caller that has one, and moves `*frame` on to the
 * caller of that. False at the end of the stack. */
bool cpython_next_place(const void **frame, struct python_place *place);

/* A hash of all that decides the place's file, function and line. No address goes into it, since a
 * new code object often gets the address of one that was freed. */
uint64_t cpython_key(struct python_place place);

/* Returns 0 for an instruction that belongs to no line. */
unsigned cpython_line(struct python_place place);

/* These return UTF-8 for free(), or NULL. A path's undecodable bytes come back as they were. */
char *cpython_file(struct python_place place);
char *cpython_function(struct python_place place);

#endif
