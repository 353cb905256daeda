/* The program and the libraries that are loaded into it, by address. */
#ifndef TRACER_MODULES_H
#define TRACER_MODULES_H

#include "format/definitions.h"

struct module {
    const char *name; /* as the loader has it: empty for the program */
    uintptr_t bias;
    uintptr_t start, end; /* of the segment that holds the address */
    struct bytes build_id;
};

/* False if the address is in none. The pointers hold while the module stays loaded. */
bool module_at(uintptr_t address, struct module *module);

/* Changes whenever a library is unloaded, after which an address may mean something else. */
uint64_t modules_generation(void);

/* Declares the module at `address` a part of MPI, or a layer on top of it. Not thread-safe. */
void modules_add_mpi(uintptr_t address);

enum caller {
    CALLER_PROGRAM,
    CALLER_MPI,
    CALLER_EITHER /* MPI is linked into the program itself */
};

/* Who made the call that returns to `address`, given that it was made inside another MPI call. */
enum caller modules_caller(uintptr_t address);

#endif
